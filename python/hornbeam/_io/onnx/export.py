"""The whole graph, and its turning of the trees' sums into predictions."""

from functools import partial, reduce
from typing import Any

import numpy as np

from hornbeam import _native
from hornbeam._core.types import Array, Decision
from hornbeam._fitted.fitted import Fitted
from hornbeam._io.onnx.graph import Graph
from hornbeam._io.onnx.inputs import read_inputs
from hornbeam._io.onnx.thresholds import for_float32
from hornbeam._io.onnx.trees import tree_sums
from hornbeam._tasks.decision import costs_of


def to_onnx(fitted: Fitted, name: str, dtype: Any) -> Any:
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise ValueError(f"dtype must be float32 or float64, not {dtype!r}.")
    graph, dtype = Graph(name), np.dtype(dtype).type
    features, sides = read_inputs(graph, fitted.schema, dtype)
    narrowed = partial(for_float32, fitted.schema) if dtype == np.float32 else None
    sums = tree_sums(graph, fitted, features, narrowed or (lambda _, thresholds: thresholds))
    outputs = _transform(graph, fitted.native, sums, sides)
    if fitted.task.has_probabilities:
        labels = _labels(fitted.task.labels_of(np.arange(fitted.task.n_outputs)))
        decided = _decide(graph, outputs, fitted.decision, len(labels))
        graph.output(graph("Gather", labels, decided), "label", labels.dtype, [None])
        graph.output(outputs, "probabilities", float, [None, len(labels)])
    else:
        graph.output(graph("Reshape", outputs, [-1]), "prediction", float, [None])
    return graph.model


def _transform(graph: Graph, native: _native.Model, sums: str, sides: dict[str, str]) -> str:
    """The steps of the core's `OutputTransform`."""
    transform, scores = native.transform, sums
    if transform["aggregation"] == "mean":
        scores = graph("Div", scores, float(native.n_trees))
    if any(transform["base_score"]):
        scores = graph("Add", scores, np.array(transform["base_score"]))
    if "offset" in sides:
        scores = graph("Add", scores, sides["offset"])
    if transform["link"] == "logit":
        return graph("Softmax", graph("Mul", scores, np.array([0.0, 1.0])), axis=1)
    if transform["link"] == "softmax":
        return graph("Softmax", scores, axis=1)
    means = graph("Exp", scores) if transform["link"] == "log" else scores
    return graph("Mul", means, sides["exposure"]) if "exposure" in sides else means


def _decide(graph: Graph, proba: str, rule: Decision, n_classes: int) -> str:
    merits = proba
    if (costs := costs_of(rule)) is not None:
        # A matrix product may add in another order than the model, and so break ties otherwise.
        terms = (
            graph("Mul", graph("Gather", proba, [k], axis=1), -row) for k, row in enumerate(costs)
        )
        merits = reduce(partial(graph, "Add"), terms)
    elif isinstance(rule, dict) and "shares" in rule:
        merits = graph("Div", proba, np.array(rule["shares"]))
    elif isinstance(rule, dict):
        chosen, cutoff = rule["cutoff"]["class"], rule["cutoff"]["probability"]
        is_reached = graph("GreaterOrEqual", graph("Gather", proba, [chosen], axis=1), cutoff)
        # No probability reaches 2 or falls to -1, so the chosen class either wins or is out.
        own = graph("Where", is_reached, 2.0, -1.0)
        merits = graph("Where", np.arange(n_classes) == chosen, own, proba)
    return graph("ArgMax", merits, axis=1, keepdims=0)


def _labels(classes: Array) -> Array:
    if classes.dtype.kind in "biuf":
        return classes.astype({"b": bool, "f": float}.get(classes.dtype.kind, np.int64))
    return np.array([str(label) for label in classes], dtype=object)
