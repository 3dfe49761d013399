"""The fit and the results that the boosted classifier and regressor share."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd

from hornbeam import _checks, _native
from hornbeam._boosting import custom, defaults, losses, noise, warm_start
from hornbeam._boosting.choice import Choice, Dates, train_on_folds, train_once
from hornbeam._boosting.peers import Peers
from hornbeam._boosting.rounds import balanced
from hornbeam._boosting.settings import BoostingSettings
from hornbeam._data.training import TrainingSet, read_labelled_rows
from hornbeam._ensemble import warn_if_constant
from hornbeam._fitted import Fitted
from hornbeam._folds import Folds, folds_of
from hornbeam._types import Floats, Rows

NO_SPLIT_REMEDY = "Lower min_child_weight, min_samples_leaf, min_split_gain or the penalties."


class GradientBoosting(BoostingSettings):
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
                data.class_view,
                data.class_weight,
                "_val",
                keeps_table=callable(self.scoring),
            )
        elif y_val is not None or sample_weight_val is not None:
            raise ValueError("y_val and sample_weight_val need X_val.")

        self._refuse_idle_settings(validation is not None, groups is not None)
        return self._fit(data, validation)

    def _fit(
        self, data: TrainingSet, validation: TrainingSet | None, peers: Peers | None = None
    ) -> Self:
        loss, n_jobs = self._loss(data), _checks.n_jobs(self.n_jobs)
        if validation:
            losses.check_domain(self.loss, loss, validation, "y_val")
        earlier = self._earlier_fit(self.warm_start, data)
        seed = _checks.seed(self.random_state, earlier.records["seed"] if earlier else None)
        splits_rows = validation is None and self._splits_rows
        if splits_rows and peers:
            data, peers = peers.with_repeats(data)
        elif splits_rows and self._draws_folds:
            data = data.with_repeats(n_jobs)
        typical = peers.sample if peers else data
        if self.loss == "squared_error" and (splits_rows or validation) and not peers:
            losses.warn_of_outliers(data)

        fixed = {"loss": loss, "seed": seed, "decision": self._decision(data)}
        candidates = self._candidates(typical)
        function = None
        if callable(self.loss):
            function = custom.with_sound_hessians(self.loss, typical, peers.add if peers else None)
        trainers = [
            self._trainer(candidate, fixed, function, typical, peers) for candidate in candidates
        ]
        records: dict[str, Any] = {
            "seed": seed,
            "loss": getattr(self.loss, "__name__", str(self.loss)),
            "fingerprint": warm_start.fingerprint(data, n_jobs),
            "core_settings": warm_start.digest_of_settings(trainers[0].settings_for(typical)),
        }
        max_rounds = self._max_rounds(earlier)
        if earlier and max_rounds == earlier.n_rounds:
            warm_start.refuse_idle_refit(earlier, records["fingerprint"], records["core_settings"])

        if folds := self._folds(data, seed, peers) if splits_rows else []:
            checks_dates = self._draws_folds and data.given_groups is None and not peers
            dates = Dates(checks_dates, pick_rounds=self.cv is None)
            model, choice = train_on_folds(trainers, data, max_rounds, folds, dates)
        else:
            most = min(max_rounds, defaults.ROUNDS_FOR_TOO_FEW_ROWS) if splits_rows else max_rounds
            model, choice = train_once(trainers, data, most, validation, earlier)
        if losses.power_of(loss) is not None and isinstance(self.n_estimators, str):
            model = balanced(model, data, peers, n_jobs)

        chosen = self._resolve(candidates[choice.trainer], loss, function, typical)
        chosen["n_estimators"] = choice.n_rounds
        records["settings"] = {name: item for name, item in chosen.items() if hasattr(self, name)}
        records["history"] = choice.history
        if choice.latest:
            uses = {
                "they picked the round": self.cv is None,
                "they calibrate the intervals": data.classes is None,
            }
            records["latest_dates"] = [use for use, applies in uses.items() if applies]
        # One process's held-out rows need not be typical.
        row_records = {} if peers else self._row_records(model, data, validation, choice, seed)
        fitted = Fitted.of(model, typical, n_jobs, records, row_records)
        if not peers:
            warn_if_constant(fitted, data, self.max_depth, NO_SPLIT_REMEDY)
        self._state = fitted
        return self

    def _row_records(
        self,
        model: _native.Model,
        data: TrainingSet,
        validation: TrainingSet | None,
        choice: Choice,
        seed: int,
    ) -> dict[str, Any]:
        records: dict[str, Any] = {}
        if choice.held_out and not validation:
            outputs = choice.held_out.outputs
            if self.cv is not None or not np.isnan(outputs).any():
                records["held_out"] = data.for_given_rows(outputs)
        if data.classes is None and (held_out := choice.latest or choice.held_out):
            n_jobs = _checks.n_jobs(self.n_jobs)
            records |= noise.calibrate(model, data, validation or data, held_out, seed, n_jobs)
        return records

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
        return outputs[:, 0] if self._fitted.classes is None else outputs

    def _folds(self, data: TrainingSet, seed: int, peers: Peers | None) -> Folds:
        if self.cv is not None:
            return folds_of(data, self.cv, seed)
        if peers:
            return peers.folds(data, seed)
        n_parts, n_tested = defaults.inner_folds(data)
        return folds_of(data, n_parts, seed)[:n_tested] if n_parts > 1 else []

    def _outputs(self, rows: Rows, n_estimators: int | None = None) -> Floats:
        return _native.boosted(self._fitted.native, self._query(rows, n_estimators), rows[1], True)

    def _from_sums(self, sums: Floats, offsets: Floats | None, n_trees: int) -> Floats:
        return _native.boosted_from_sums(self._fitted.native, sums, offsets, True)

    def _scores(self, rows: Rows, n_estimators: int | None = None) -> Floats:
        return _native.boosted(self._fitted.native, self._query(rows, n_estimators), rows[1], False)

    def _raw_from_sums(self, values: Floats, base: Floats, rows: Rows) -> tuple[Floats, Floats]:
        base = _native.boosted_from_sums(self._fitted.native, base, rows[1], False)
        return (np.diff(values), np.diff(base)) if base.shape[1] == 2 else (values, base)

    def _staged_outputs(self, X: Any, responds: bool = True) -> Iterator[Floats]:
        native, rows = self._fitted.native, self._rows(X)
        return (
            _native.boosted_from_sums(native, sums, rows[1], responds)
            for _, sums in self._staged_sums(rows)
        )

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
