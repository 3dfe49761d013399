"""What the boosted classifier and regressor share."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from hornbeam import _checks, _native
from hornbeam._boosting import constraints, defaults, losses, noise
from hornbeam._boosting.choice import train
from hornbeam._boosting.rounds import Shared, Trainer
from hornbeam._data.training import TrainingSet, read_labelled_rows
from hornbeam._docs import setting
from hornbeam._ensemble import Ensemble
from hornbeam._fitted import Fitted
from hornbeam._folds import CV, Folds, folds_of
from hornbeam._scoring import Scoring, read_metric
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
        None, "{column: 1 or -1}: the prediction never falls, or never rises, with that column."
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
    scoring: Scoring | None = setting(None, "The metric that picks the round. None uses the loss.")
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
            validation = read_labelled_rows(
                X_val,
                y_val,
                sample_weight_val,
                data.schema,
                data.classes,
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
        loss, typical = self._loss(data), shared[1] if shared else data
        if validation:
            losses.check_domain(self.loss, loss, validation, "y_val")
        earlier = self._earlier_fit(self.warm_start, data)
        seed = _checks.seed(self.random_state, earlier.records["seed"] if earlier else None)
        fixed = {"loss": loss, "seed": seed, "decision": self._decision(data)}
        given = {name: getattr(self, name, "auto") for name in _AUTOMATIC}
        candidates = defaults.candidates(given, typical)
        trainers = [
            replace(self._trainer(candidate, fixed, typical), shared=shared)
            for candidate in candidates
        ]
        folds = self._folds(data, seed) if validation is None and self._splits_rows else None
        result = train(trainers, data, self._max_rounds(earlier), validation, folds, earlier)

        chosen = defaults.resolve(candidates[result.choice], typical, losses.power_of(loss))
        chosen["n_estimators"] = result.n_rounds
        settings = {name: value for name, value in chosen.items() if hasattr(self, name)}
        records = {"history": result.history, "seed": seed, "settings": settings}
        row_records: dict[str, Any] = {}
        held_out = result.held_out
        if held_out is not None and folds:
            row_records["held_out"] = held_out
        if held_out is not None and data.classes is None:
            judged = validation or data
            predictions = held_out[judged.kept, 0]
            row_records |= noise.calibrate(judged, predictions, seed, _checks.n_jobs(self.n_jobs))
        self._state = Fitted(
            result.model, data.schema, data.classes, data.dropped, records, row_records
        )
        return self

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
        """Each training row's prediction or probabilities, from the folds that left it out."""
        if "held_out" not in self._fitted.row_records:
            raise AttributeError(
                "cv_predictions_ needs a fit with cv, not saved with compact=True."
            )
        outputs = np.array(self._fitted.row_records["held_out"])
        return outputs[:, 0] if self._fitted.classes is None else outputs

    @property
    def _splits_rows(self) -> bool:
        has_patience = _checks.is_integer(self.n_iter_no_change)
        return self.cv is not None or isinstance(self.n_estimators, str) or has_patience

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
            "monotone": constraints.directions(self.monotonic_cst, data.schema, n_scores),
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
        self, candidate: dict[str, Any], fixed: dict[str, Any], data: TrainingSet
    ) -> Trainer:
        def resolve(rows: TrainingSet) -> dict[str, Any]:
            return defaults.resolve(candidate, rows, losses.power_of(fixed["loss"]))

        return Trainer(
            lambda rows: self._core_settings(resolve(rows), fixed["loss"], rows) | fixed,
            self.loss if callable(self.loss) else None,
            None if self.scoring is None else read_metric(self.scoring),
            _checks.limit("n_iter_no_change", resolve(data)["n_iter_no_change"], 1),
            _checks.n_jobs(self.n_jobs),
            self.progress,
        )

    def _max_rounds(self, earlier: Fitted | None) -> int:
        if isinstance(self.n_estimators, str):
            _checks.choice("n_estimators", self.n_estimators, ["auto"])
            return defaults.MAX_AUTO_ROUNDS
        fewest = earlier.n_rounds if earlier else 1
        return _checks.integer("n_estimators", self.n_estimators, fewest, _native.MAX_TREES)

    def _folds(self, data: TrainingSet, seed: int) -> Folds:
        if self.cv is not None:
            return folds_of(data, self.cv, seed)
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
        history, loss = self.history_, self.loss
        leaves = self._fitted.native.split_counts(_checks.n_jobs(self.n_jobs)).sum(axis=1) + 1
        tried = f" (the best of {len(history)})" if history.shape[1] > 1 else ""
        facts = {
            "Loss": getattr(loss, "__name__", str(loss)),
            "Rounds": f"{self.n_estimators_}{tried}",
            "Learning rate": f"{self.learning_rate_:.3g}",
            "Mean leaves per tree": f"{leaves.mean():.1f}",
        }
        titles = {"train": "Training", "validation": "Validation", "cv": "CV"}
        for name, value in history.iloc[min(self.n_estimators_, len(history)) - 1].items():
            source, _, measure = str(name).partition("_")
            if not measure.endswith("_std_error"):
                facts[f"{titles[source]} {measure}"] = f"{value:.6g}"
        influence = self.importance().head(10)[["importance"]]
        return facts, {"Relative influence": influence}
