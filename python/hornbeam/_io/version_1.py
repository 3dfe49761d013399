"""The migration of a model that was saved or pickled in format version 1.

It restates what that release would answer in today's records, so that no other code needs to know
of it. The core migrates the trees, in `rust/format/version_1.rs`.
"""

import sys
from dataclasses import replace
from typing import Any

import numpy as np

from hornbeam._core.files import native_bytes, native_model
from hornbeam._core.messages import name_of
from hornbeam._core.types import Decision
from hornbeam._data.classes import ClassView
from hornbeam._data.schema import Schema
from hornbeam._data.version_1 import migrate_encoding
from hornbeam._explain.shap import ShapValues
from hornbeam._fitted.fitted import Fitted
from hornbeam._fitted.intervals import Residuals, oob_residuals
from hornbeam._tasks.classification import Classification
from hornbeam._tasks.decision import cutoff_rule, read_decision, settings_for
from hornbeam._tasks.regression import Regression

# Its pickles of SHAP values name this module.
sys.modules["hornbeam._shap"] = sys.modules[ShapValues.__module__]


def migrate(model: Any, fitted: Fitted) -> Fitted:
    """The fit as it is held today. `model` has the settings that were saved with it."""
    task, records, row_records = fitted.task, dict(fitted.records), dict(fitted.row_records)
    for name in row_records.keys() & {"unpruned", "noise_model"}:
        row_records[name] = native_bytes(native_model(row_records[name]))
    # Intervals reached equally far to both sides, and stopped at 0 only under a log link.
    residuals = None
    match fitted.native.learner:
        case "gradient_boosting":
            records["loss"] = name_of(model.loss)
            if "ratios" in row_records:
                ratios, floor = row_records.pop("ratios"), row_records.pop("noise_floor")
                least = 0.0 if fitted.native.transform["link"] == "log" else -np.inf
                residuals = Residuals(ratios, np.ones(len(ratios)), 1.0, floor, least)
        case "bagging":
            records["has_plain_bags"] = True
            if isinstance(task, Regression) and (of_oob := oob_residuals(fitted)):
                residuals = replace(of_oob, least=-np.inf)
    if residuals is not None:
        row_records["residuals"] = vars(residuals.mirrored())
    if isinstance(task, Classification):
        task, rule = replace(task, class_weight=model.class_weight), fitted.native.decision
        in_force = fitted.native.member_decision if rule == "likeliest" else rule
        _restore_decision(model, in_force, task.view)
    return replace(fitted, task=task, records=records, row_records=row_records)


def migrate_baseline(model: Any) -> None:
    """The baseline has no file, and was pickled with the rule of its fit."""
    model._task, rule = Classification(ClassView.of(model.classes_)), vars(model).pop("_decision")
    _restore_decision(
        model, cutoff_rule(*rule["from"]) if "from" in rule else rule, model._task.view
    )
    encodings = {f: migrate_encoding(**vars(old)) for f, old in model._schema.encodings.items()}
    old = model._schema
    model._schema = Schema(old.n_columns, old.labels, old.positions, encodings, old.side_columns)
    model._is_sparse = False


def _restore_decision(model: Any, rule: Decision, view: ClassView) -> None:
    """Costs or a cutoff that were set after the fit had no effect, so they must not gain one."""
    try:
        agrees = read_decision(model.costs, model.cutoff, view) == rule
    except TypeError, ValueError:
        agrees = False
    if not agrees:
        model.set_params(**settings_for(rule, view.labels))
