"""The graph around the trees: encoding the inputs, and turning sums into predictions."""

from typing import Any

import numpy as np

from hornbeam._data.encoding import Encoding
from hornbeam._data.schema import Schema
from hornbeam._decision import costs_of
from hornbeam._fitted import Fitted
from hornbeam._onnx.graph import Graph
from hornbeam._onnx.trees import LEVEL_SHIFT, tree_sums
from hornbeam._types import Array, Decision


def to_onnx(fitted: Fitted, name: str, dtype: Any, votes_by_softmax: bool) -> Any:
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise ValueError(f"dtype must be float32 or float64, not {dtype!r}.")
    graph = Graph()
    features, sides = _inputs(graph, fitted.schema, dtype)
    outputs = tree_sums(graph, fitted, features)
    if fitted.is_booster:
        outputs = _respond(graph, fitted.settings, outputs, sides)
    elif votes_by_softmax:
        outputs = graph("Softmax", outputs, axis=1)
    else:
        outputs = graph("Div", outputs, float(fitted.n_rounds))

    if fitted.classes is None:
        graph.output(graph("Reshape", outputs, [-1]), "prediction", float, [None])
    else:
        labels = _labels(fitted.classes)
        decided = _decide(graph, outputs, fitted.decision, len(labels))
        graph.output(graph("Gather", labels, decided), "label", labels.dtype, [None])
        graph.output(outputs, "probabilities", float, [None, len(labels)])
    return graph.model(name)


def _inputs(graph: Graph, schema: Schema, dtype: Any) -> tuple[str, dict[str, str]]:
    """The features as one matrix, and the exposure and offset columns."""
    encodings = {schema.positions[feature]: coding for feature, coding in schema.encodings.items()}
    has_text = {p: any(isinstance(level, str) for level in e.levels) for p, e in encodings.items()}
    positions = [*schema.positions, *schema.side_columns.values()]
    if schema.labels is None and not any(has_text.values()):
        matrix = graph.double(graph.input("X", dtype, schema.n_columns))
        if len(schema.positions) == schema.n_columns and not encodings:
            return matrix, {}
        columns = {p: graph("Gather", matrix, [p], axis=1) for p in positions}
    elif schema.labels is None:
        raise ValueError("An array with text has no ONNX form; fit on a DataFrame instead.")
    else:
        columns = {}
        for p in sorted(set(positions)):
            column = graph.input(str(schema.labels[p]), object if has_text.get(p) else dtype, 1)
            columns[p] = column if has_text.get(p) else graph.double(column)
    encoded = [
        _level_indices(graph, columns[p], encodings[p], has_text[p], dtype)
        if p in encodings
        else columns[p]
        for p in schema.positions
    ]
    return graph("Concat", *encoded, axis=1), {
        role: columns[p] for role, p in schema.side_columns.items()
    }


def _level_indices(graph: Graph, column: str, encoding: Encoding, is_text: bool, dtype: Any) -> str:
    """Each level's position, NaN for a missing value, and the model's code for a new level."""
    if encoding.kind not in ("factor", "ordered"):
        return column
    if not encoding.levels:
        return graph("Mul", column, np.nan)
    if is_text:
        texts = [str(level) for level in encoding.levels]
        keys: dict[str, Any] = {"keys_strings": [*texts, _missing_marker(texts)]}
    else:
        numbers = np.array([*encoding.levels, np.nan], dtype=dtype).astype(float)
        keys = {"keys_tensor": graph.tensor(numbers)}
    n_levels = len(encoding.levels)
    indices = graph(
        "LabelEncoder", column, **keys, values_int64s=list(range(n_levels + 1)), default_int64=-1
    )
    shift = LEVEL_SHIFT if encoding.kind == "factor" else 0
    return graph("Gather", np.array([*range(n_levels), np.nan, encoding.new_code]) + shift, indices)


def _missing_marker(levels: list[str]) -> str:
    """The first of "", "<missing>", "<<missing>>" and so on that is not a level."""
    marker = ""
    while marker in levels:
        marker = f"<{marker or 'missing'}>"
    return marker


def _respond(graph: Graph, head: dict[str, Any], sums: str, sides: dict[str, str]) -> str:
    scores = graph("Add", sums, np.array(head["start"]))
    if "offset" in sides:
        scores = graph("Add", scores, sides["offset"])
    if head["link"] == "logit":
        return graph("Softmax", graph("Mul", scores, np.array([0.0, 1.0])), axis=1)
    if head["link"] == "softmax":
        return graph("Softmax", scores, axis=1)
    means = graph("Exp", scores) if head["link"] == "log" else scores
    return graph("Mul", means, sides["exposure"]) if "exposure" in sides else means


def _decide(graph: Graph, proba: str, rule: Decision, n_classes: int) -> str:
    merits = proba
    if (costs := costs_of(rule)) is not None:
        merits = graph("MatMul", proba, -costs)
    elif isinstance(rule, dict) and "shares" in rule:
        merits = graph("Div", proba, np.array(rule["shares"]))
    elif isinstance(rule, dict):
        chosen, cutoff = rule["from"]
        is_short = graph.double(graph("Less", graph("Gather", proba, [chosen], axis=1), cutoff))
        # No probability reaches 2 or falls to -2, so the chosen class either wins or is out.
        merits = graph(
            "Add",
            proba,
            graph("Mul", graph("Sub", 0.5, is_short), 4.0 * (np.arange(n_classes) == chosen)),
        )
    return graph("ArgMax", merits, axis=1, keepdims=0)


def _labels(classes: Array) -> Array:
    if classes.dtype.kind in "biuf":
        return classes.astype({"b": bool, "f": float}.get(classes.dtype.kind, np.int64))
    return np.array([str(label) for label in classes], dtype=object)
