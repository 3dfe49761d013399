"""What bagging, random forests and extra trees share."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from hornbeam import _native
from hornbeam._base.classifier import Classifier
from hornbeam._base.regressor import Regressor
from hornbeam._core import checks
from hornbeam._core.docs import setting
from hornbeam._core.messages import count_of, warn
from hornbeam._core.types import Array, Cells, Floats, ForestJob, Voting
from hornbeam._data.cells import Columns, n_rows_of, take_rows
from hornbeam._ensemble import Ensemble
from hornbeam._fitted.fitted import Fitted
from hornbeam._fitted.intervals import Residuals, oob_residuals
from hornbeam._fitted.learners import Bagging
from hornbeam._tasks.classification import Classification
from hornbeam._tasks.dates import last_dates
from hornbeam._tasks.regression import Regression
from hornbeam._tasks.training import TrainingSet
from hornbeam.forest._oob import ClassifierOutOfBag, RegressorOutOfBag
from hornbeam.forest._quantiles import cross_validated_ranks, quantiles
from hornbeam.forest._sampling import leaves_rows_out, plan_sampling
from hornbeam.tree._cart import MIN_WEIGHT_FRACTION_LEAF, forest_job, forest_settings, grow

BOOTSTRAP = "Whether rows are drawn with replacement."
_CLASSES_IN_SUMMARY = 30

type GrowTrees = Callable[[TrainingSet, ForestJob, _native.Model | None], _native.Model]
"""Runs a job, here or on a cluster, and adds its trees to any earlier ones."""


class TreeOptions(NamedTuple):
    """How the trees of bagging, random forests and extra trees differ. The values are unchecked."""

    max_features: Any = None
    keep_drawing: Any = True
    cp: Any = None
    random_splits: bool = False


@dataclass(repr=False, eq=False)
class Bagged(Ensemble):
    criterion: str = setting(None, "Each task has its own.")
    min_weight_fraction_leaf: float = setting(0.0, MIN_WEIGHT_FRACTION_LEAF)
    max_bins: int | None = setting(
        256, "The most groups that a node forms of its range of a column. None searches exactly."
    )
    bootstrap: bool = setting(True, BOOTSTRAP)
    max_samples: float | str | Mapping[Any, float] | None = setting(
        None,
        "The rows drawn for each tree (the groups, if `fit` is given groups): a count, a share, a "
        "dict by class, or 'balanced' for as many of each class as the rarest has. None is all.",
    )
    max_features_per_tree: float | str | None = setting(
        None, "The features drawn once for each tree: a count, a share, 'sqrt' or 'log2'."
    )
    oob_score: bool | None = setting(
        None, "Whether to gather out-of-bag results. None does wherever rows are left out."
    )
    warm_start: bool = setting(False, "Whether another `fit` adds trees, up to `n_estimators`.")

    _learner_type = Bagging

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the trees. Whole `groups` go in or out of a bag.

        `y`, `sample_weight` and `groups` may name columns of `X`, which are then not features.
        """
        return self._fit(self._read(X, y, sample_weight, groups), partial(grow, self))

    def _fit(self, data: TrainingSet, grow_trees: GrowTrees) -> Self:
        n_trees = checks.integer("n_estimators", self.n_estimators, 1, _native.MAX_TREES)
        bootstrap, n_jobs = checks.flag("bootstrap", self.bootstrap), checks.n_jobs(self.n_jobs)
        earlier = self._earlier_fit(self.warm_start, data)
        # Further trees must draw their bags as the earlier ones did.
        is_plain = earlier is not None and earlier.records.get("has_plain_bags", False)
        if (bootstrap or self.max_samples is not None) and not is_plain:
            data = data.with_repeats(n_jobs)
        sampling = plan_sampling(bootstrap, self.max_samples, data, by_weight=not is_plain)
        leaves_out = leaves_rows_out(sampling, data)
        earlier_seed = earlier.forest_settings["kind"]["seed"] if earlier else None
        settings = self._settings(
            data, checks.seed(self.random_state, earlier_seed), self._gathers_oob(leaves_out)
        )
        job = forest_job(data, settings, sampling, n_trees)
        native = grow_trees(data, job, earlier.native if earlier else None)
        records = {"leaves_rows_out": leaves_out, "has_plain_bags": is_plain}
        fitted = Fitted.of(native, data, n_jobs, records | {"last_dates": last_dates(data)})
        if not leaves_out:
            fitted.deferred.update(self._in_place_of_oob(data, job))
        self._state = fitted
        return self

    def _gathers_oob(self, leaves_out: bool) -> bool:
        if self.oob_score is None:
            return leaves_out
        if (wanted := checks.flag("oob_score", self.oob_score)) and not leaves_out:
            raise ValueError("oob_score needs rows left out; set bootstrap or max_samples.")
        return wanted

    def _settings(self, data: TrainingSet, seed: int, oob: bool) -> dict[str, Any]:
        options = self._tree_options()
        per_tree = checks.feature_count(
            "max_features_per_tree", self.max_features_per_tree, data.n_features
        )
        bagging = {
            "name": "bagging",
            "seed": seed,
            "features_per_tree": per_tree,
            "features_per_split": checks.feature_count(
                "max_features", options.max_features, per_tree
            ),
            "oob": oob,
        }
        settings = forest_settings(self, data, bagging)
        settings["cp"] = None if options.cp is None else checks.number("cp", options.cp, low=0)
        settings["rules"] |= {
            "discount_levels": True,
            "draws_once": not checks.flag("keep_drawing", options.keep_drawing),
            "random_splits": options.random_splits,
        }
        return settings

    def _tree_options(self) -> TreeOptions:
        raise NotImplementedError

    def _in_place_of_oob(self, data: TrainingSet, job: ForestJob) -> dict[str, Callable[[], Any]]:
        """Deferred records that a forest needs if it leaves no row out."""
        return {}

    def in_bag_counts(self) -> Array:
        """Training rows × trees: how often each row was drawn."""
        counts = _native.in_bag_counts(self._fitted.native, checks.n_jobs(self.n_jobs))
        return self._fitted.restore_rows(counts.view(np.int32).T)

    def proximity(self, X: Any, *, oob: bool = False) -> Floats:
        """Rows × rows: the share of the trees in which two rows end in the same leaf.

        With `oob`, `X` is the training table, and only trees that left both rows out count. The
        result is NaN where there are none. A matrix too large for the memory raises MemoryError.
        """
        fitted, cells = self._fitted, self._predictor.rows(X).cells
        oob, n_jobs = checks.flag("oob", oob), checks.n_jobs(self.n_jobs)
        if oob and not fitted.records["leaves_rows_out"]:
            raise ValueError("oob=True needs rows left out; set bootstrap or max_samples.")
        rows = fitted.core_rows(n_rows_of(cells)) if oob else None
        if rows is None or np.array_equal(rows, np.arange(n_rows_of(cells))):
            return _native.proximity(fitted.native, cells, oob, n_jobs)
        shares = _native.proximity(fitted.native, take_rows(cells, rows), oob, n_jobs)
        return fitted.restore_rows(fitted.restore_rows(shares, np.nan).T, np.nan)

    def _pruned(self, cp: float, training: TrainingSet | None) -> Self:
        """What a fit with this higher cp would give. OOB results need the `training` rows."""
        data = self._fitted.as_trained(training).dataset if training else None
        native = _native.prune(self._fitted.native, cp, data, checks.n_jobs(self.n_jobs))
        pruned = self._copy(cp=cp)
        pruned._state = replace(self._fitted, native=native)
        return pruned

    def _oob_arrays(self) -> dict[str, Array]:
        if self._fitted.oob_arrays is not None:
            return self._fitted.oob_arrays
        if self._fitted.forest_settings["kind"]["oob"]:
            raise AttributeError("Out-of-bag results were dropped by save(compact=True).")
        raise AttributeError(
            "This fit has no out-of-bag results. They need rows left out (by bootstrap or "
            "max_samples), and oob_score not False."
        )

    def _describe(self) -> tuple[dict[str, str], dict[str, pd.DataFrame]]:
        native, bagging = self._fitted.native, self._fitted.forest_settings["kind"]
        leaves = native.leaf_counts
        facts = {"Trees": str(native.n_trees), "Mean leaves per tree": f"{leaves.mean():.1f}"}
        if bagging["features_per_tree"] < len(self._fitted.schema.positions):
            facts["Features per tree"] = str(bagging["features_per_tree"])
        facts["Features per split"] = str(bagging["features_per_split"])
        return facts, {}


@dataclass(repr=False, eq=False)
class BaggedClassifier(Classifier, Bagged):
    criterion: str = setting("gini", Classification.describe_criteria())
    voting: Voting = setting(
        "soft", "'soft' averages the leaves' probabilities. 'hard' counts votes and gives shares."
    )

    _members_weigh_costs: ClassVar[bool] = False

    @property
    def oob_(self) -> ClassifierOutOfBag:
        """The out-of-bag results."""
        return ClassifierOutOfBag(self._fitted, self._oob_arrays())

    @property
    def oob_score_(self) -> float:
        """The out-of-bag accuracy."""
        return 1 - self.oob_.score("error")

    @property
    def oob_decision_function_(self) -> Floats:
        """The out-of-bag probabilities; NaN for rows never left out."""
        return self.oob_.predict_proba()

    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        """The probabilities after each round."""
        return self._staged_outputs(X)

    def _settings(self, data: TrainingSet, seed: int, oob: bool) -> dict[str, Any]:
        voting = checks.choice("voting", self.voting, ("soft", "hard"))
        decision = self._read_decision(data, isinstance(self.max_samples, str | Mapping))
        settings = super()._settings(data, seed, oob)
        settings["task"] |= {"voting": voting, "decision": decision}
        if self.costs is not None and self._members_weigh_costs:
            settings["task"]["member_decision"] = decision
            if voting == "hard":
                settings["task"]["decision"] = "likeliest"
        return settings

    def _describe(self) -> tuple[dict[str, str], dict[str, pd.DataFrame]]:
        facts, tables = super()._describe()
        facts["Voting"] = self._fitted.native.voting
        if self._fitted.oob_arrays is not None:
            oob = self.oob_
            facts["OOB error"] = f"{oob.score('error'):.2%}"
            if self._task.costs is not None:
                facts["OOB cost per row"] = f"{oob.score('cost'):.4g}"
            if self.n_classes_ <= _CLASSES_IN_SUMMARY:
                tables["OOB confusion table"] = oob.confusion(errors=True)
        return facts, tables


@dataclass(repr=False, eq=False)
class BaggedRegressor(Regressor, Bagged):
    criterion: str = setting("squared_error", Regression.describe_criteria())

    @property
    def oob_(self) -> RegressorOutOfBag:
        """The out-of-bag results."""
        return RegressorOutOfBag(self._fitted, self._oob_arrays())

    @property
    def oob_score_(self) -> float:
        """The out-of-bag R²."""
        return self.oob_.score("r2")

    @property
    def oob_prediction_(self) -> Floats:
        """The out-of-bag predictions; NaN for rows never left out."""
        return self.oob_.predict()

    def predict_quantiles(self, X: Any, q: Any) -> Floats:
        """Rows × quantiles of a new target, from the training targets that share its leaves.

        They are calibrated so that about the share `q` of new targets falls below each: out of bag,
        or on folds if the trees leave no row out. `oob_score=False` keeps nothing to calibrate on.
        """
        shares = [checks.number("q", share, 0, 1) for share in np.ravel(q).tolist()]
        if not shares:
            raise ValueError("q must hold at least one quantile.")
        return quantiles(self._predictor, self._cells_within_dates(X, "quantiles"), shares)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Floats:
        """Rows × 2: bounds that hold about this share of new targets, wider where noise is high.

        Each of the two is calibrated on the out-of-bag residuals.
        """
        stored = self._fitted.row_records.get("residuals")
        residuals = Residuals(**stored) if stored else oob_residuals(self._fitted)
        if residuals is None:
            raise ValueError(
                "predict_interval needs out-of-bag residuals. Fit with bootstrap=True or "
                "max_samples, keep oob_score on, and do not save with compact=True."
            )
        cells, n_jobs = self._cells_within_dates(X, "intervals"), checks.n_jobs(self.n_jobs)
        means, spreads = _native.means_and_spreads(self._fitted.native, cells, n_jobs).T
        return residuals.interval(means, spreads, coverage)

    def _in_place_of_oob(self, data: TrainingSet, job: ForestJob) -> dict[str, Callable[[], Any]]:
        return {"ranks": cross_validated_ranks(data, job, checks.n_jobs(self.n_jobs))}

    def _cells_within_dates(self, X: Any, what: str) -> Cells:
        fitted, cells = self._fitted, self._predictor.rows(X).cells
        for feature, last in fitted.records.get("last_dates", {}).items():
            if n_later := int((Columns(cells)[feature] > last).sum()):
                warn(
                    f"X has {count_of(n_later, 'row')} past the last date of "
                    f"{fitted.schema.names[feature]!r} in the training rows, where these {what} do "
                    "not hold: out-of-bag rows have neighbours on both sides in time, and later "
                    "rows have not. GradientBoostingRegressor calibrates on its latest dates."
                )
        return cells

    def _describe(self) -> tuple[dict[str, str], dict[str, pd.DataFrame]]:
        facts, tables = super()._describe()
        if self._fitted.oob_arrays is not None and np.count_nonzero((oob := self.oob_).counts) > 1:
            facts["OOB mean squared error"] = f"{oob.score('mse'):.6g}"
            facts["OOB variance explained"] = f"{oob.score('r2'):.2%}"
        return facts, tables
