"""What bagging, random forests and extra trees share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from hornbeam import _checks, _native
from hornbeam._averaging import CLASS_CRITERION, AveragingModel
from hornbeam._data.cells import Columns, n_rows_of, take_rows
from hornbeam._data.dates import last_dates
from hornbeam._data.training import TrainingSet
from hornbeam._docs import setting
from hornbeam._ensemble import Ensemble, EnsembleClassifier, EnsembleRegressor
from hornbeam._fitted import Fitted
from hornbeam._intervals import Residuals, oob_residuals
from hornbeam._messages import count_of, warn
from hornbeam._oob import ClassifierOutOfBag, RegressorOutOfBag
from hornbeam._quantiles import pilot_ranks, quantiles, ranks_of
from hornbeam._sampling import leaves_rows_out, plan_sampling
from hornbeam._types import Array, Floats, Query, Voting

BOOTSTRAP = "Whether rows are drawn with replacement."
_CLASSES_IN_SUMMARY = 30


@dataclass(repr=False, eq=False)
class Bagged(AveragingModel, Ensemble):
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the trees. Whole `groups` go in or out of a bag.

        `y`, `sample_weight` and `groups` may name columns of `X`, which are then not features.
        """
        return self._fit(self._read(X, y, sample_weight, groups), self._grow)

    def _fit(self, data: TrainingSet, grow: Callable[..., _native.Model]) -> Self:
        """`grow` takes the arguments of `_grow`."""
        n_trees = _checks.integer("n_estimators", self.n_estimators, 1, _native.MAX_TREES)
        bootstrap, n_jobs = _checks.flag("bootstrap", self.bootstrap), _checks.n_jobs(self.n_jobs)
        earlier = self._earlier_fit(self.warm_start, data)
        # Further trees must draw their bags as the earlier ones did.
        is_plain = earlier is not None and earlier.records.get("has_plain_bags", False)
        if (bootstrap or self.max_samples is not None) and not is_plain:
            data = data.with_repeats(n_jobs)
        sampling = plan_sampling(bootstrap, self.max_samples, data, by_weight=not is_plain)
        oob = leaves_out = leaves_rows_out(sampling, data)
        if self.oob_score is not None:
            if _checks.flag("oob_score", self.oob_score) and not oob:
                raise ValueError("oob_score needs rows left out; set bootstrap or max_samples.")
            oob = bool(self.oob_score)

        earlier_seed = earlier.settings["ensemble"]["seed"] if earlier else None
        per_tree = _checks.feature_count(
            "max_features_per_tree", self.max_features_per_tree, data.n_features
        )
        settings = self._settings(data)
        settings["rules"]["discount_levels"] = True
        settings["ensemble"] = {
            "seed": _checks.seed(self.random_state, earlier_seed),
            "features_per_tree": per_tree,
            "features_per_split": self._features_per_split(per_tree),
            "oob": oob,
        }
        native = grow(data, settings, sampling, n_trees, earlier.native if earlier else None)
        records = {"leaves_rows_out": leaves_out, "has_plain_bags": is_plain}
        fitted = Fitted.of(native, data, n_jobs, records | {"last_dates": last_dates(data)})
        if data.classes is None and not leaves_out:
            fitted.deferred["ranks"] = pilot_ranks(data, settings, n_trees, n_jobs)
        self._state = fitted
        return self

    def in_bag_counts(self) -> Array:
        """Training rows × trees: how often each row was drawn."""
        counts = _native.in_bag_counts(self._fitted.native, _checks.n_jobs(self.n_jobs))
        return self._fitted.restore_rows(counts.view(np.int32).T)

    def proximity(self, X: Any, *, oob: bool = False) -> Floats:
        """Rows × rows: the share of the trees in which two rows end in the same leaf.

        With `oob`, `X` is the training table, and only trees that left both rows out count. The
        result is NaN where there are none. A matrix too large for the memory raises MemoryError.
        """
        fitted, (cells, _) = self._fitted, self._rows(X)
        oob, n_jobs = _checks.flag("oob", oob), _checks.n_jobs(self.n_jobs)
        if oob and not fitted.records["leaves_rows_out"]:
            raise ValueError("oob=True needs rows left out; set bootstrap or max_samples.")
        rows = fitted.core_rows(n_rows_of(cells)) if oob else None
        if rows is None or np.array_equal(rows, np.arange(n_rows_of(cells))):
            return _native.proximity(fitted.native, cells, oob, n_jobs)
        shares = _native.proximity(fitted.native, take_rows(cells, rows), oob, n_jobs)
        return fitted.restore_rows(fitted.restore_rows(shares, np.nan).T, np.nan)

    def _features_per_split(self, per_tree: int) -> int:
        return per_tree

    def _oob_arrays(self) -> dict[str, Array]:
        if self._fitted.oob_arrays is not None:
            return self._fitted.oob_arrays
        if self._fitted.settings["ensemble"]["oob"]:
            raise AttributeError("Out-of-bag results were dropped by save(compact=True).")
        raise AttributeError(
            "This fit has no out-of-bag results. They need rows left out (by bootstrap or "
            "max_samples), and oob_score not False."
        )

    def _describe(self) -> tuple[dict[str, str], dict[str, pd.DataFrame]]:
        native, ensemble = self._fitted.native, self._fitted.settings["ensemble"]
        leaves = native.leaf_counts
        facts = {"Trees": str(native.n_trees), "Mean leaves per tree": f"{leaves.mean():.1f}"}
        if ensemble["features_per_tree"] < len(self._fitted.schema.positions):
            facts["Features per tree"] = str(ensemble["features_per_tree"])
        facts["Features per split"] = str(ensemble["features_per_split"])
        return facts, {}


@dataclass(repr=False, eq=False)
class BaggedClassifier(Bagged, EnsembleClassifier):
    criterion: str = setting("gini", CLASS_CRITERION)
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

    def _settings(self, data: TrainingSet) -> dict[str, Any]:
        voting = _checks.choice("voting", self.voting, ("soft", "hard"))
        decision = self._read_decision(data, isinstance(self.max_samples, str | Mapping))
        settings = super()._settings(data) | {"voting": voting, "decision": decision}
        if self.costs is not None and self._members_weigh_costs:
            settings["member_decision"] = decision
            if voting == "hard":
                settings["decision"] = "likeliest"
        return settings

    def _describe(self) -> tuple[dict[str, str], dict[str, pd.DataFrame]]:
        facts, tables = super()._describe()
        facts["Voting"] = self._fitted.settings["voting"]
        if self._fitted.oob_arrays is not None:
            oob = self.oob_
            facts["OOB error"] = f"{oob.score('error'):.2%}"
            if self._fitted.costs is not None:
                facts["OOB cost per row"] = f"{oob.score('cost'):.4g}"
            if self.n_classes_ <= _CLASSES_IN_SUMMARY:
                tables["OOB confusion table"] = oob.confusion(errors=True)
        return facts, tables


class BaggedRegressor(Bagged, EnsembleRegressor):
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
        shares = [_checks.number("q", share, 0, 1) for share in np.ravel(q).tolist()]
        if not shares:
            raise ValueError("q must hold at least one quantile.")
        fitted, query = self._fitted, self._query_within_dates(X, "quantiles")
        return quantiles(fitted, query, shares, ranks_of(fitted, _checks.n_jobs(self.n_jobs)))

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
        query = self._query_within_dates(X, "intervals")
        means, spreads = _native.means_and_spreads(self._fitted.native, query).T
        return residuals.interval(means, spreads, coverage)

    def _query_within_dates(self, X: Any, what: str) -> Query:
        fitted, rows = self._fitted, self._rows(X)
        for feature, last in fitted.records.get("last_dates", {}).items():
            if n_later := int((Columns(rows[0])[feature] > last).sum()):
                warn(
                    f"X has {count_of(n_later, 'row')} past the last date of "
                    f"{fitted.schema.names[feature]!r} in the training rows, where these {what} do "
                    "not hold: out-of-bag rows have neighbours on both sides in time, and later "
                    "rows have not. GradientBoostingRegressor calibrates on its latest dates."
                )
        return self._query(rows)

    def _describe(self) -> tuple[dict[str, str], dict[str, pd.DataFrame]]:
        facts, tables = super()._describe()
        if self._fitted.oob_arrays is not None and np.count_nonzero((oob := self.oob_).counts) > 1:
            facts["OOB mean squared error"] = f"{oob.score('mse'):.6g}"
            facts["OOB variance explained"] = f"{oob.score('r2'):.2%}"
        return facts, tables
