"""The migration of a model that was saved or pickled in format version 1.

It restates what that release would answer in today's records, so that no other code needs to know
of it. The core migrates the trees, in `rust/format/version_1.rs`.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from hornbeam._data.classes import ClassView
from hornbeam._data.schema import Schema
from hornbeam._data.version_1 import migrate_encoding
from hornbeam._decision import read_decision, settings_for
from hornbeam._files import native_bytes, native_model
from hornbeam._fitted import Fitted
from hornbeam._intervals import Residuals, oob_residuals
from hornbeam._types import Decision


def migrate(model: Any, fitted: Fitted) -> Fitted:
    """The fit as it is held today. `model` has the settings that were saved with it."""
    records, row_records = dict(fitted.records), dict(fitted.row_records)
    records["class_weight"] = getattr(model, "class_weight", None)
    if fitted.is_booster:
        records["loss"] = getattr(model.loss, "__name__", str(model.loss))
    elif fitted.settings["ensemble"] is not None:
        records["has_plain_bags"] = True
    for name in row_records.keys() & {"unpruned", "noise_model"}:
        row_records[name] = native_bytes(native_model(row_records[name]))
    if (residuals := _symmetric_residuals(fitted, row_records)) is not None:
        row_records["residuals"] = vars(residuals)
    if fitted.class_view is not None:
        rule = fitted.settings["decision"]
        in_force = fitted.settings.get("member_decision", rule) if rule == "likeliest" else rule
        _restore_decision(model, in_force, fitted.class_view)
    return replace(fitted, records=records, row_records=row_records)


def migrate_baseline(model: Any) -> None:
    """The baseline has no file, and was pickled with the rule of its fit."""
    model._class_view, rule = ClassView.of(model.classes_), model.__dict__.pop("_decision")
    _restore_decision(model, rule, model._class_view)
    encodings = {f: migrate_encoding(**vars(old)) for f, old in model._schema.encodings.items()}
    old = model._schema
    model._schema = Schema(old.n_columns, old.labels, old.positions, encodings, old.side_columns)
    model._is_sparse = False


def _symmetric_residuals(fitted: Fitted, row_records: dict[str, Any]) -> Residuals | None:
    """Intervals reached equally far to both sides, and stopped at 0 only under a log link."""
    if "ratios" in row_records:
        ratios, floor = row_records.pop("ratios"), row_records.pop("noise_floor")
        least = 0.0 if fitted.settings["link"] == "log" else -np.inf
        return Residuals(ratios, np.ones(len(ratios)), 1.0, floor, least).mirrored()
    if fitted.is_booster or fitted.classes is not None:
        return None
    residuals = oob_residuals(fitted)
    return residuals and replace(residuals.mirrored(), least=-np.inf)


def _restore_decision(model: Any, rule: Decision, view: ClassView) -> None:
    """Costs or a cutoff that were set after the fit had no effect, so they must not gain one."""
    try:
        agrees = read_decision(model.costs, model.cutoff, view) == rule
    except TypeError, ValueError:
        agrees = False
    if not agrees:
        model.set_params(**settings_for(rule, view.labels))
