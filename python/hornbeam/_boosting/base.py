"""What the boosted classifier and regressor share."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from hornbeam import _checks, _native
from hornbeam._boosting import constraints, custom, defaults, losses, noise, warm_start
from hornbeam._boosting.choice import Choice, Dates, train_on_folds, train_once
from hornbeam._boosting.rounds import LOSS_CHANGE, RANKING, CoreMetric, Shared, Trainer, balanced
from hornbeam._data.training import TrainingSet, read_labelled_rows
from hornbeam._docs import setting
from hornbeam._ensemble import Ensemble, warn_if_constant
from hornbeam._fitted import Fitted
from hornbeam._folds import CV, Folds, fold_by_hash, folds_of
from hornbeam._scoring import Metric, Scoring, read_metric
from hornbeam._types import Decision, Floats, Rows

type Auto = Literal["auto"]

_AUTOMATIC = (
    "n_estimators",
    "learning_rate",
    "max_depth",
    "max_leaf_nodes",
    "subsample",
    "max_features",
    "max_thresholds",
    "l2_regularization",
    "min_child_weight",
    "n_iter_no_change",
    "multiclass",
)
NO_SPLIT_REMEDY = "Lower min_child_weight, min_samples_leaf, min_split_gain or the penalties."
_TUNED = "With n_estimators='auto', 'auto' follows the table's shape; otherwise it is"


@dataclass(repr=False, eq=False)
class GradientBoosting(Ensemble):
    n_estimators: int | Auto = setting(
        "auto",
        "The number of rounds, or the most with `cv` or validation data. 'auto' chooses it on an "
        "inner split, and then fits all rows.",
        positional=True,
    )
    loss: Any = setting(None, "Each subclass has its own.")
    learning_rate: float | Auto = setting("auto", f"Multiplies each tree's steps. {_TUNED} 0.1.")
    max_depth: Any = setting(
        "auto", f"The depth of each tree. {_TUNED} 6, unless leaves are limited."
    )
    max_bins: int | None = setting(255, "The most bins in a column. None searches exactly.")
    subsample: float | Auto = setting(
        "auto", f"The share of rows drawn for each round. {_TUNED} 1."
    )
    max_features: float | str | None = setting(
        "auto",
        f"The features drawn at each split: a count, a share, 'sqrt' or 'log2'. {_TUNED} all.",
    )
    max_features_per_tree: float | str | None = setting(None, "The features drawn for each tree.")
    max_thresholds: int | Auto | None = setting(
        "auto",
        "The random thresholds that a split tries in each feature. A few give smoother models. "
        f"{_TUNED} None, which tries all.",
    )
    min_child_weight: float | Auto = setting(
        "auto",
        f"The sum of weighted Hessians that a leaf needs. {_TUNED} 1, or less for tiny tables "
        "and weights.",
    )
    l1_regularization: float = setting(0.0, "The penalty on the size of a leaf's step.")
    l2_regularization: float | Auto = setting(
        "auto", f"The penalty on half its square. {_TUNED} 1, or less for tiny weights."
    )
    min_split_gain: float = setting(0.0, "The gain that a split must exceed: XGBoost's gamma.")
    monotonic_cst: Mapping[Hashable, int] | Sequence[int] | None = setting(
        None,
        "{column: 1 or -1}: the prediction, or the probability of `positive`, never falls or never "
        "rises with that column.",
    )
    interaction_cst: Sequence[Sequence[Hashable]] | str | None = setting(
        None,
        "Lists of columns that may meet on a tree's path; the others form one more list. "
        "Or 'pairwise', or 'no_interactions'.",
    )
    offset: Hashable | None = setting(
        None, "A column that is added to the score, and is no feature."
    )
    cv: Any = setting(None, f"Picks the round by cross-validation, and then fits all rows. {CV}")
    scoring: Scoring | None = setting(
        None,
        "The metric that picks the round; the loss breaks its ties. None uses the loss. Under "
        "`class_weight`, n_estimators='auto' also goes on while the average precision rises.",
    )
    n_iter_no_change: int | Auto | None = setting(
        "auto",
        f"Stops after this many rounds without a better score: on `cv`, on `X_val`, or else "
        f"on an inner split. {_TUNED} None.",
    )
    warm_start: bool = setting(False, "Whether another `fit` adds rounds, up to `n_estimators`.")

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
        data = self._read(X, y, sample_weight, groups)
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
            )
        elif y_val is not None or sample_weight_val is not None:
            raise ValueError("y_val and sample_weight_val need X_val.")

        self._refuse_idle_settings(validation is not None, groups is not None)
        return self._fit(data, validation)

    def _fit(
        self, data: TrainingSet, validation: TrainingSet | None, shared: Shared | None = None
    ) -> Self:
        loss, n_jobs = self._loss(data), _checks.n_jobs(self.n_jobs)
        if validation:
            losses.check_domain(self.loss, loss, validation, "y_val")
        earlier = self._earlier_fit(self.warm_start, data)
        seed = _checks.seed(self.random_state, earlier.records["seed"] if earlier else None)
        splits_rows = validation is None and self._splits_rows
        if splits_rows and self._draws_folds and not shared:
            data = data.with_repeats(n_jobs)
        typical = shared[1] if shared else data
        if self.loss == "squared_error" and (splits_rows or validation) and not shared:
            losses.warn_of_outliers(data)

        fixed = {"loss": loss, "seed": seed, "decision": self._decision(data)}
        given = {name: getattr(self, name, "auto") for name in _AUTOMATIC}
        candidates = defaults.candidates(given, typical)
        trainers = [self._trainer(candidate, fixed, typical, shared) for candidate in candidates]
        records: dict[str, Any] = {
            "seed": seed,
            "loss": getattr(self.loss, "__name__", str(self.loss)),
            "fingerprint": warm_start.fingerprint(data, n_jobs),
            "core_settings": repr(trainers[0].settings_for(typical) | {"decision": None}),
        }
        max_rounds = self._max_rounds(earlier)
        if earlier and max_rounds == earlier.n_rounds:
            warm_start.refuse_idle_refit(earlier, records["fingerprint"], records["core_settings"])

        if folds := self._folds(data, seed, shared) if splits_rows else []:
            checks_dates = self._draws_folds and data.given_groups is None and not shared
            dates = Dates(checks_dates, pick_rounds=self.cv is None)
            model, choice = train_on_folds(trainers, data, max_rounds, folds, dates)
        else:
            most = min(max_rounds, defaults.ROUNDS_FOR_TOO_FEW_ROWS) if splits_rows else max_rounds
            model, choice = train_once(trainers, data, most, validation, earlier)
        if losses.power_of(loss) is not None and isinstance(self.n_estimators, str):
            model = balanced(model, data, shared, n_jobs)

        trainer = trainers[choice.trainer]
        chosen = self._resolve(candidates[choice.trainer], loss, trainer.loss_function, typical)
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
        row_records = {} if shared else self._row_records(data, validation, choice, seed)
        fitted = Fitted.of(model, typical, n_jobs, records, row_records)
        if not shared:
            warn_if_constant(fitted, data, self.max_depth, NO_SPLIT_REMEDY)
        self._state = fitted
        return self

    def _row_records(
        self, data: TrainingSet, validation: TrainingSet | None, choice: Choice, seed: int
    ) -> dict[str, Any]:
        records: dict[str, Any] = {}
        if choice.held_out and not validation:
            outputs = choice.held_out.outputs
            if self.cv is not None or not np.isnan(outputs).any():
                records["held_out"] = data.for_given_rows(outputs)
        if data.classes is None and (held_out := choice.latest or choice.held_out):
            n_jobs = _checks.n_jobs(self.n_jobs)
            records |= noise.calibrate(data, validation or data, held_out, seed, n_jobs)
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

    @property
    def _splits_rows(self) -> bool:
        has_patience = _checks.is_integer(self.n_iter_no_change)
        return self.cv is not None or isinstance(self.n_estimators, str) or has_patience

    @property
    def _draws_folds(self) -> bool:
        """Whether any folds are hornbeam's own, rather than a splitter's or a list."""
        return self.cv is None or _checks.is_integer(self.cv)

    def _loss(self, data: TrainingSet) -> losses.CoreLoss:
        raise NotImplementedError

    def _decision(self, data: TrainingSet) -> Decision:
        return "likeliest"

    def _refuse_idle_settings(self, has_validation: bool, has_groups: bool) -> None:
        ways = "cv, n_iter_no_change or n_estimators='auto'"
        splits_rows = self._splits_rows and not has_validation
        if has_validation and self.cv is not None:
            raise ValueError("cv and X_val are two ways to pick the round; give only one of them.")
        if has_groups and not splits_rows:
            raise ValueError(f"groups has no effect unless the rows are split, by {ways}.")
        if self.warm_start is True and (splits_rows or isinstance(self.n_estimators, str)):
            raise ValueError("warm_start needs an integer n_estimators, and no split of the rows.")
        if self.scoring is not None and not (has_validation or splits_rows):
            raise ValueError(f"scoring has no effect without X_val, {ways}.")

    def _core_settings(
        self, chosen: dict[str, Any], loss: losses.CoreLoss, data: TrainingSet
    ) -> dict[str, Any]:
        n_scores = len(data.classes) if loss == "softmax" and data.classes is not None else 1
        if self.offset is not None and loss == "softmax":
            raise ValueError("offset needs a single score, so it does not suit multiclass models.")
        per_tree = _checks.feature_count(
            "max_features_per_tree", self.max_features_per_tree, data.n_features
        )
        rules = self._row_limits(data) | {
            "min_child_weight": _checks.number(
                "min_child_weight", chosen["min_child_weight"], low=0
            ),
            "min_split_gain": _checks.number("min_split_gain", self.min_split_gain, low=0),
            "penalty": {
                "l1": _checks.number("l1_regularization", self.l1_regularization, low=0),
                "l2": _checks.number("l2_regularization", chosen["l2_regularization"], 0, 1e100),
            },
            "features_per_split": _checks.feature_count(
                "max_features", chosen["max_features"], per_tree
            ),
            "max_thresholds": _checks.limit("max_thresholds", chosen["max_thresholds"], 1),
            "monotone": constraints.directions(self.monotonic_cst, data, n_scores),
            "interactions": constraints.interaction_groups(self.interaction_cst, data.schema),
        }
        return {
            "shares_trees": _checks.choice(
                "multiclass", chosen["multiclass"], ("per_class", "shared")
            )
            == "shared",
            "learning_rate": _checks.positive("learning_rate", chosen["learning_rate"]),
            "size": self._size_limits(chosen["max_depth"]),
            "rules": rules,
            "max_bins": _checks.limit("max_bins", self.max_bins, 2),
            "subsample": _checks.positive("subsample", chosen["subsample"], 1),
            "features_per_tree": per_tree,
        }

    def _trainer(
        self,
        candidate: dict[str, Any],
        fixed: dict[str, Any],
        data: TrainingSet,
        shared: Shared | None,
    ) -> Trainer:
        function = custom.with_sound_hessians(self.loss, data) if callable(self.loss) else None

        def resolve(rows: TrainingSet) -> dict[str, Any]:
            return self._resolve(candidate, fixed["loss"], function, rows)

        return Trainer(
            lambda rows: self._core_settings(resolve(rows), fixed["loss"], rows) | fixed,
            function,
            self._metric(data),
            _checks.limit("n_iter_no_change", resolve(data)["n_iter_no_change"], 1),
            _checks.n_jobs(self.n_jobs),
            self.progress,
            shared,
        )

    @staticmethod
    def _resolve(
        candidate: dict[str, Any],
        loss: losses.CoreLoss,
        function: custom.LossFunction | None,
        data: TrainingSet,
    ) -> dict[str, Any]:
        hessian = 1.0
        if function is not None and data.classes is None:
            hessian = custom.mean_hessian(function, data)
        elif (power := losses.power_of(loss)) is not None:
            hessian = float(np.average(data.y, weights=data.weights)) ** (2 - power)
        return defaults.resolve(candidate, data, hessian)

    def _metric(self, data: TrainingSet) -> Metric | CoreMetric | None:
        """What picks the round, unless the loss does."""
        if self.scoring is not None:
            return read_metric(self.scoring)
        if callable(self.loss):
            return LOSS_CHANGE
        return RANKING if data.class_weight and isinstance(self.n_estimators, str) else None

    def _max_rounds(self, earlier: Fitted | None) -> int:
        if isinstance(self.n_estimators, str):
            _checks.choice("n_estimators", self.n_estimators, ["auto"])
            return defaults.MAX_AUTO_ROUNDS
        fewest = earlier.n_rounds if earlier else 1
        return _checks.integer("n_estimators", self.n_estimators, fewest, _native.MAX_TREES)

    def _folds(self, data: TrainingSet, seed: int, shared: Shared | None) -> Folds:
        if self.cv is not None:
            return folds_of(data, self.cv, seed)
        n_parts, n_tested = defaults.inner_folds(data)
        folds = folds_of(data, n_parts, seed)[:n_tested] if n_parts > 1 else []
        if not shared:
            return folds
        n_jobs = _checks.n_jobs(self.n_jobs)
        if shared[1].with_repeats(n_jobs).repeats.copies is not None:
            folds = fold_by_hash(data, seed, n_jobs) or folds
        # Every process must run as many trials, however few rows it has.
        return folds[:1] or [(np.arange(data.n_rows),) * 2]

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
        leaves = self._fitted.native.split_counts(_checks.n_jobs(self.n_jobs)).sum(axis=1) + 1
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
