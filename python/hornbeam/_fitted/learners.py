"""What differs between the learners once their trees are grown."""

from typing import ClassVar

import numpy as np
import pandas as pd

from hornbeam import _native
from hornbeam._core.types import Decision, Floats
from hornbeam._fitted.nodes import Nodes
from hornbeam._tasks.regression import Regression
from hornbeam._tasks.task import Task


class Learner:
    """The algorithm that fitted a model, as far as its results depend on that.

    The core names it, so the same one serves a new fit and a model from a file. This class suits
    independent trees whose leaves each hold a whole prediction, and the others say how they differ.
    """

    name: ClassVar[str]
    """The core's `Model.learner`."""
    is_sequential: ClassVar[bool] = False
    """Whether each tree corrects the earlier ones, so that the trees are no sample to average."""

    def leaf_decision(self, native: _native.Model, task: Task) -> Decision:
        """The rule by which a node picks its prediction."""
        return native.member_decision

    def member_task(self, task: Task) -> Task:
        """What each of `estimators_` predicts."""
        return task

    def members_per_round(self, native: _native.Model) -> int:
        return 1

    def importance_weights(self, native: _native.Model, total_gains: Floats) -> Floats:
        """Each tree's weight in `feature_importances_`. scikit-learn scales each to a sum of 1."""
        return np.array(native.tree_weights) / np.where(total_gains > 0, total_gains, 1)

    def node_columns(self, native: _native.Model, task: Task, nodes: Nodes) -> list[pd.DataFrame]:
        """The columns of `to_frame` that follow the splits'."""
        ids, order = np.arange(len(nodes.left)), task.output_order
        predicted = nodes.decided(ids, task, self.leaf_decision(native, task))
        own = {"impurity": nodes.impurity / nodes.weight, "prediction": task.labels_of(predicted)}
        if not task.has_probabilities:
            return [pd.DataFrame(own, copy=False)]
        # One block, since with many classes it is nearly all of the frame.
        shares = task.outputs_of_nodes(nodes.values[:, order].toarray(), nodes.weight)
        names = pd.Index(task.output_names)[order]
        return [pd.DataFrame(own, copy=False), pd.DataFrame(shares, columns=names, copy=False)]

    def margins(self, scores: Floats) -> Floats:
        """Rows × margins: the scale that SHAP values add up on, and `decision_function`'s."""
        return scores

    def parts_of_margins(self, native: _native.Model, parts: Floats) -> Floats:
        """Turns each feature's part in the scores into its part in the margins, maybe in place."""
        return parts


class SingleTree(Learner):
    name = "tree"

    def leaf_decision(self, native: _native.Model, task: Task) -> Decision:
        """The model's own, so it follows costs or a cutoff that were set after the fit."""
        return task.decision


class Bagging(Learner):
    name = "bagging"


class AdaBoost(Learner):
    name = "adaboost"
    is_sequential = True

    def margins(self, scores: Floats) -> Floats:
        """As in scikit-learn, a vote counts 1 for its class and -1/(K - 1) for each other."""
        shares = scores / np.maximum(scores.sum(axis=1, keepdims=True), np.finfo(float).tiny)
        return _contrast(shares - (1 - shares) / max(scores.shape[1] - 1, 1))

    def parts_of_margins(self, native: _native.Model, parts: Floats) -> Floats:
        parts *= (1 + 1 / max(native.n_outputs - 1, 1)) / (np.sum(native.tree_weights) or 1)
        return _contrast(parts)


class GradientBoosting(Learner):
    name = "gradient_boosting"
    is_sequential = True

    def member_task(self, task: Task) -> Task:
        return Regression()

    def members_per_round(self, native: _native.Model) -> int:
        """One for each score, even where the scores share a tree."""
        return native.n_outputs

    def importance_weights(self, native: _native.Model, total_gains: Floats) -> Floats:
        return np.array(native.tree_weights)

    def node_columns(self, native: _native.Model, task: Task, nodes: Nodes) -> list[pd.DataFrame]:
        """An inner node's step is the mean of its rows' leaf values."""
        own = {"round": nodes.tree // native.trees_per_round + 1}
        if native.trees_per_round < native.n_outputs:
            names = [f"step_{task.output_label(output)}" for output in range(native.n_outputs)]
            steps = pd.DataFrame(nodes.values.toarray(), columns=names, copy=False)
            return [pd.DataFrame(own), steps]
        if native.trees_per_round > 1:
            own["class"] = task.labels_of(nodes.values.indices)
        return [pd.DataFrame(own | {"step": nodes.values.data}, copy=False)]

    def margins(self, scores: Floats) -> Floats:
        return _contrast(scores)

    def parts_of_margins(self, native: _native.Model, parts: Floats) -> Floats:
        return _contrast(parts)


def _contrast(by_class: Floats) -> Floats:
    """Two classes have a single margin: the second's value less the first's."""
    return np.diff(by_class) if by_class.shape[-1] == 2 else by_class


LEARNERS = {own.name: own() for own in (SingleTree, Bagging, AdaBoost, GradientBoosting)}
