"""The fit and the results that the boosted classifier and regressor share."""

from typing import Any, Self

import numpy as np
import pandas as pd

from hornbeam import _native
from hornbeam._core import checks
from hornbeam._core.types import Floats
from hornbeam._ensemble import warn_if_constant
from hornbeam._fitted.fitted import Fitted
from hornbeam._tasks.folds import Folds, folds_of
from hornbeam._tasks.training import TrainingSet, read_labelled_rows
from hornbeam.boosting import _defaults as defaults
from hornbeam.boosting import _warm_start as warm_start
from hornbeam.boosting._distributed import Worker
from hornbeam.boosting._losses import Loss
from hornbeam.boosting._rounds import Trainer, balanced
from hornbeam.boosting._selection import DriftCheck, Selection, train_on_folds, train_once
from hornbeam.boosting._settings import BoostingSettings, FitRows

NO_SPLIT_REMEDY = "Lower min_child_weight, min_samples_leaf, min_split_gain or the penalties."


class Booster(BoostingSettings):
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Grow the trees. Whole `groups` go in or out of a fold.

        `y`, `sample_weight` and `groups` may name columns of `X`, which are then not features.
        The same names then serve for `X_val`, whose score picks the round.
        """
        data = self._read(X, y, sample_weight, groups, keeps_table=callable(self.scoring))
        validation = None
        if X_val is not None:
            y_val = y if y_val is None and isinstance(y, str) else y_val
            if sample_weight_val is None and isinstance(sample_weight, str):
                sample_weight_val = sample_weight
            if sample_weight_val is None and data.scoring_weights is not None:
                raise ValueError(
                    "X_val needs sample_weight_val beside sample_weight, or the round would be "
                    "picked for another population. Pass 1 if its rows all count the same."
                )
            validation = read_labelled_rows(
                X_val,
                y_val,
                sample_weight_val,
                data.schema,
                data.task,
                suffix="_val",
                keeps_table=callable(self.scoring),
            )
        elif y_val is not None or sample_weight_val is not None:
            raise ValueError("y_val and sample_weight_val need X_val.")

        self._refuse_idle_settings(validation is not None, groups is not None)
        return self._fit(FitRows(data, validation))

    def _fit(self, rows: FitRows) -> Self:
        loss, n_jobs = self._loss(rows.training), checks.n_jobs(self.n_jobs)
        if rows.validation:
            loss.check_domain(rows.validation.y, "y_val")
        earlier = self._earlier_fit(self.warm_start, rows.training)
        seed = checks.seed(self.random_state, earlier.records["seed"] if earlier else None)
        rows = self._with_repeats(rows)
        data, typical = rows.training, rows.typical
        loss, fixed = self._adapt_loss(loss, rows), {"seed": seed, "decision": self._decision(data)}
        candidates = defaults.candidates(self._automatic_settings(), typical)
        trainers = [self._trainer(candidate, loss, fixed, rows) for candidate in candidates]
        records = warm_start.records(data, trainers[0].settings_for(typical), loss.core, n_jobs)
        if earlier and self._max_rounds(earlier) == earlier.n_rounds:
            warm_start.refuse_idle_refit(earlier, records)

        model, selection = self._train(trainers, rows, earlier, seed)
        if loss.power is not None and isinstance(self.n_estimators, str):
            model = balanced(model, data, rows.worker, n_jobs)

        chosen = defaults.resolve(candidates[selection.trainer], loss, typical)
        records |= {"seed": seed, "loss": loss.name} | self._selection_records(chosen, selection)
        # One process's held-out rows need not be typical.
        row_records = {} if rows.worker else self._row_records(model, rows, selection, seed)
        fitted = Fitted.of(model, typical, n_jobs, records, row_records)
        if not rows.worker:
            warn_if_constant(fitted, data, self.max_depth, NO_SPLIT_REMEDY)
        self._state = fitted
        return self

    def _with_repeats(self, rows: FitRows) -> FitRows:
        """Copies and counts matter only where the fit itself picks rows to hold out."""
        if rows.validation or not (self._splits_rows and self._draws_folds):
            return rows
        if rows.worker:
            training, worker = rows.worker.with_repeats(rows.training)
            return FitRows(training, worker=worker)
        return FitRows(rows.training.with_repeats(checks.n_jobs(self.n_jobs)))

    def _adapt_loss(self, loss: Loss, rows: FitRows) -> Loss:
        """The loss, adjusted to the rows that it is about to be fitted to."""
        return loss

    def _train(
        self, trainers: list[Trainer], rows: FitRows, earlier: Fitted | None, seed: int
    ) -> tuple[_native.Model, Selection]:
        data, max_rounds = rows.training, self._max_rounds(earlier)
        if self._splits_rows and not rows.validation:
            if folds := self._folds(data, seed, rows.worker):
                may_drift = self._draws_folds and data.given_groups is None and not rows.worker
                check = DriftCheck(is_wanted=may_drift, picks_round=self.cv is None)
                return train_on_folds(trainers, data, max_rounds, folds, check)
            max_rounds = min(max_rounds, defaults.ROUNDS_FOR_TOO_FEW_ROWS)
        return train_once(trainers, data, max_rounds, rows.validation, earlier)

    def _selection_records(self, chosen: dict[str, Any], selection: Selection) -> dict[str, Any]:
        chosen = chosen | {"n_estimators": selection.n_rounds}
        settings = {name: item for name, item in chosen.items() if hasattr(self, name)}
        records: dict[str, Any] = {"settings": settings, "history": selection.history}
        if selection.latest:
            records["latest_dates"] = self._uses_of_latest_dates()
        return records

    def _uses_of_latest_dates(self) -> list[str]:
        return ["they picked the round"] if self.cv is None else []

    def _row_records(
        self, model: _native.Model, rows: FitRows, selection: Selection, seed: int
    ) -> dict[str, Any]:
        records = self._interval_records(model, rows, selection, seed)
        if selection.held_out and not rows.validation:
            outputs = selection.held_out.outputs
            if self.cv is not None or not np.isnan(outputs).any():
                records["held_out"] = rows.training.for_given_rows(outputs)
        return records

    def _interval_records(
        self, model: _native.Model, rows: FitRows, selection: Selection, seed: int
    ) -> dict[str, Any]:
        """What `predict_interval` needs, for an estimator that has it."""
        return {}

    @property
    def n_estimators_(self) -> int:
        """The number of rounds kept."""
        return self._fitted.n_rounds

    @property
    def settings_(self) -> dict[str, Any]:
        """The values that the fit used for the settings that can be 'auto'."""
        return dict(self._fitted.records["settings"])

    @property
    def learning_rate_(self) -> float:
        return float(self.settings_["learning_rate"])

    @property
    def history_(self) -> pd.DataFrame:
        """A row for each round that was tried: the training loss, and the held-out loss and metric.

        Under cross-validation these are the folds' means, with standard errors.
        """
        return self._fitted.history()

    @property
    def cv_predictions_(self) -> Floats:
        """Each training row's prediction or probabilities, from the folds that left it out.

        From 5,000 rows the inner split holds out only some of them, so this needs `cv`.
        """
        if "held_out" not in self._fitted.row_records:
            raise AttributeError(
                "cv_predictions_ needs every row held out. Pass cv, such as cv=5, and do not save "
                "with compact=True."
            )
        outputs = np.array(self._fitted.row_records["held_out"])
        return outputs if self._fitted.task.has_probabilities else outputs[:, 0]

    def _folds(self, data: TrainingSet, seed: int, worker: Worker | None) -> Folds:
        if self.cv is not None:
            return folds_of(data, self.cv, seed)
        if worker:
            return worker.folds(data, seed)
        n_parts, n_tested = defaults.inner_folds(data)
        return folds_of(data, n_parts, seed)[:n_tested] if n_parts > 1 else []

    def _describe(self) -> tuple[dict[str, str], dict[str, pd.DataFrame]]:
        history, records = self.history_, self._fitted.records
        leaves = self._fitted.native.leaf_counts
        tried = f" (the best of {len(history)})" if history.shape[1] > 1 else ""
        facts = {
            "Loss": records["loss"],
            "Rounds": f"{self.n_estimators_}{tried}",
            "Learning rate": f"{self.learning_rate_:.3g}",
            "Mean leaves per tree": f"{leaves.mean():.1f}",
        }
        titles = {"train": "Training", "validation": "Validation", "cv": "CV"}
        for name, value in history.iloc[min(self.n_estimators_, len(history)) - 1].items():
            source, _, measure = str(name).partition("_")
            if not measure.endswith("_std_error"):
                facts[f"{titles[source]} {measure}"] = f"{value:.6g}"
        if not self._fitted.native.has_splits:
            facts["Splits"] = "none, so the model predicts a constant"
        if "latest_dates" in records:
            uses = " and ".join(records["latest_dates"]) or "the CV scores flatter the model"
            facts["Latest dates"] = f"predicted clearly worse than random folds, so {uses}"
        influence = self.importance().head(10)[["importance"]].rename_axis(columns=None)
        return facts, {"Relative influence": influence}
