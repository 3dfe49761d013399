"""A booster's settings, and the trainers that they stand for."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

from hornbeam import _native
from hornbeam._core import checks
from hornbeam._core.docs import setting
from hornbeam._core.types import Decision
from hornbeam._ensemble import Ensemble
from hornbeam._fitted.fitted import Fitted
from hornbeam._fitted.learners import GradientBoosting
from hornbeam._tasks.folds import CV
from hornbeam._tasks.scoring import Metric, Scoring, read_metric
from hornbeam._tasks.training import TrainingSet
from hornbeam.boosting import _constraints as constraints
from hornbeam.boosting import _defaults as defaults
from hornbeam.boosting._distributed import Worker
from hornbeam.boosting._losses import Loss
from hornbeam.boosting._rounds import RANKING, Trainer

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
)
_TUNED = "With n_estimators='auto', 'auto' follows the table's shape; otherwise it is"


class FitRows(NamedTuple):
    """The rows of one fit."""

    training: TrainingSet
    validation: TrainingSet | None = None
    worker: Worker | None = None
    """If `training` is one process's part of the rows."""

    @property
    def typical(self) -> TrainingSet:
        """Rows that stand for those of all processes."""
        return self.worker.sample if self.worker else self.training


@dataclass(repr=False, eq=False)
class BoostingSettings(Ensemble):
    n_estimators: int | Auto = setting(
        "auto",
        "The number of rounds, or the most with `cv` or validation data. 'auto' chooses it on an "
        "inner split, and then fits all rows.",
        positional=True,
    )
    loss: Any = setting(None, "Each subclass has its own.")
    learning_rate: float | Auto = setting(
        "auto", f"Multiplies each tree's leaf values. {_TUNED} 0.1."
    )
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
    l1_regularization: float = setting(0.0, "The penalty on the size of a leaf's value.")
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

    _learner_type = GradientBoosting

    @property
    def _side_columns(self) -> dict[str, Hashable]:
        return {} if self.offset is None else {"offset": self.offset}

    def _member_settings(self) -> dict[str, Any]:
        return {
            name: getattr(self, name) for name in ("features", "categorical_features", "n_jobs")
        }

    @property
    def _splits_rows(self) -> bool:
        has_patience = checks.is_integer(self.n_iter_no_change)
        return self.cv is not None or isinstance(self.n_estimators, str) or has_patience

    @property
    def _draws_folds(self) -> bool:
        """Whether any folds are hornbeam's own, rather than a splitter's or a list."""
        return self.cv is None or checks.is_integer(self.cv)

    def _loss(self, data: TrainingSet) -> Loss:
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

    def _automatic_settings(self) -> dict[str, Any]:
        """Those that may be "auto". Without classes there is one score, and so one tree a round."""
        return {name: getattr(self, name) for name in _AUTOMATIC} | {"multiclass": "auto"}

    def _directions(self, data: TrainingSet, loss: Loss) -> list[int]:
        return constraints.directions(self.monotonic_cst, data.schema)

    def _core_settings(
        self, chosen: dict[str, Any], loss: Loss, data: TrainingSet
    ) -> dict[str, Any]:
        """`chosen` has the values that the automatic settings take on these rows."""
        per_tree = checks.feature_count(
            "max_features_per_tree", self.max_features_per_tree, data.n_features
        )
        rules = {
            "rows": self._row_limits(data),
            "min_child_weight": checks.number(
                "min_child_weight", chosen["min_child_weight"], low=0
            ),
            "min_split_gain": checks.number("min_split_gain", self.min_split_gain, low=0),
            "penalty": {
                "l1": checks.number("l1_regularization", self.l1_regularization, low=0),
                "l2": checks.number("l2_regularization", chosen["l2_regularization"], 0, 1e100),
            },
            "features_per_split": checks.feature_count(
                "max_features", chosen["max_features"], per_tree
            ),
            "max_thresholds": checks.limit("max_thresholds", chosen["max_thresholds"], 1),
            "monotone": self._directions(data, loss),
            **constraints.interaction_rules(self.interaction_cst, data.schema),
        }
        multiclass = checks.choice("multiclass", chosen["multiclass"], ("per_class", "shared"))
        return {
            "shares_trees": multiclass == "shared",
            "learning_rate": checks.positive("learning_rate", chosen["learning_rate"]),
            "size": self._size_limits(chosen["max_depth"]),
            "rules": rules,
            "max_bins": checks.limit("max_bins", self.max_bins, 2),
            "subsample": checks.positive("subsample", chosen["subsample"], 1),
            "features_per_tree": per_tree,
        }

    def _trainer(
        self, candidate: dict[str, Any], loss: Loss, fixed: dict[str, Any], rows: FitRows
    ) -> Trainer:
        """`fixed` has the core's settings that are the same for every candidate and fold."""
        resolve = partial(defaults.resolve, candidate, loss)
        return Trainer(
            settings_for=lambda data: self._core_settings(resolve(data), loss, data) | fixed,
            loss=loss,
            metric=self._metric(rows.typical),
            patience=checks.limit("n_iter_no_change", resolve(rows.typical)["n_iter_no_change"], 1),
            n_jobs=checks.n_jobs(self.n_jobs),
            progress=self.progress,
            worker=rows.worker,
        )

    def _metric(self, data: TrainingSet) -> Metric | None:
        """What picks the round, unless the loss does."""
        if self.scoring is not None:
            return read_metric(self.scoring)
        if callable(self.loss):
            return None
        return RANKING if data.task.weighs_labels and isinstance(self.n_estimators, str) else None

    def _max_rounds(self, earlier: Fitted | None) -> int:
        if isinstance(self.n_estimators, str):
            checks.choice("n_estimators", self.n_estimators, ["auto"])
            return defaults.MAX_AUTO_ROUNDS
        fewest = earlier.n_rounds if earlier else 1
        return checks.integer("n_estimators", self.n_estimators, fewest, _native.MAX_TREES)
