"""A graph's inputs, and their encoding as the matrix that the trees read."""

from typing import Any

import numpy as np

from hornbeam._data.encoding import Encoding
from hornbeam._data.schema import Schema
from hornbeam._io.onnx.graph import Graph
from hornbeam._io.onnx.trees import LEVEL_SHIFT


def read_inputs(graph: Graph, schema: Schema, dtype: Any) -> tuple[str, dict[str, str]]:
    """The features as one matrix, and the exposure and offset columns."""
    factors = {f: own for f, own in schema.encodings.items() if own.kind in ("factor", "ordered")}
    types = {schema.positions[f]: _type_for(encoding, dtype) for f, encoding in factors.items()}
    if schema.labels is None:
        return _from_matrix(graph, schema, factors, types, dtype)
    columns = {}
    for position in sorted({*schema.positions, *schema.side_columns.values()}):
        own = types.get(position, dtype)
        column = graph.input(str(schema.labels[position]), own, 1)
        columns[position] = graph.cast(column, float) if own == np.float32 else column
    encoded = [
        _encoded(graph, columns[position], schema, feature, types.get(position))
        for feature, position in enumerate(schema.positions)
    ]
    sides = {role: columns[position] for role, position in schema.side_columns.items()}
    return graph("Concat", *encoded, axis=1), sides


def _from_matrix(
    graph: Graph, schema: Schema, factors: dict[int, Encoding], types: dict[int, Any], dtype: Any
) -> tuple[str, dict[str, str]]:
    if odd := [position for position, own in types.items() if own != dtype]:
        raise ValueError(
            f"The levels of column {odd[0]} are text, or too long for {np.dtype(dtype)}, so one "
            "matrix cannot hold them in ONNX. Fit on a DataFrame instead."
        )
    features = matrix = graph.cast(graph.input("X", dtype, schema.n_columns), float)

    def column(position: int) -> str:
        return graph("Gather", matrix, [position], axis=1)

    # Encoded columns are added at the end, and then picked in the place of the raw ones.
    changed, places = [*factors, *schema.decimals], np.array(schema.positions)
    if changed:
        added = [_encoded(graph, column(int(places[f])), schema, f, dtype) for f in changed]
        features = graph("Concat", matrix, *added, axis=1)
        places[changed] = schema.n_columns + np.arange(len(changed))
    if changed or len(places) < schema.n_columns:
        features = graph("Gather", features, places, axis=1)
    return features, {role: column(position) for role, position in schema.side_columns.items()}


def _type_for(encoding: Encoding, dtype: Any) -> Any:
    """The first type that keeps a factor's levels apart, from one another and from new ones."""
    levels: Any = encoding.levels
    if any(isinstance(level, str) for level in levels):
        return object
    integers = [level for level in levels if isinstance(level, int)]
    largest = max(map(abs, integers), default=0)
    with np.errstate(over="ignore"):
        n_distinct = len(np.unique(np.array(levels, dtype=float).astype(dtype)))
    if largest < 2 ** (np.finfo(dtype).nmant + 1) and n_distinct == len(levels):
        return dtype
    if largest < 2**53:
        return np.float64
    return np.int64 if largest < 2**63 and len(integers) == len(levels) else object


def _encoded(graph: Graph, column: str, schema: Schema, feature: int, dtype: Any) -> str:
    encoding = schema.encoding(feature)
    if encoding.kind in ("factor", "ordered"):
        return _level_codes(graph, column, encoding, dtype)
    if feature not in schema.decimals:
        return column
    factor = 10.0 ** schema.decimals[feature]
    return graph("Div", graph("Round", graph("Mul", column, factor)), factor)


def _level_codes(graph: Graph, column: str, encoding: Encoding, dtype: Any) -> str:
    """Each level's position, NaN for a missing value, and the model's code for a new level."""
    missing = len(encoding.levels)
    keys: dict[str, Any]
    if dtype is object:
        places = {str(level): place for place, level in enumerate(encoding.levels)}
        places |= {text: places[level] for text, level in encoding.spellings}
        places |= dict.fromkeys([*encoding.gaps, _missing_marker(places)], missing)
        keys = {"keys_strings": list(places), "values_int64s": list(places.values())}
    elif dtype == np.int64:
        keys = {"keys_int64s": np.array(encoding.levels), "values_int64s": np.arange(missing)}
    else:
        numbers = np.array([*encoding.levels, np.nan], dtype=dtype).astype(float)
        keys = {"keys_tensor": graph.tensor(numbers), "values_int64s": np.arange(missing + 1)}
    indices = graph("LabelEncoder", column, **keys, default_int64=-1)
    shift = LEVEL_SHIFT if encoding.kind == "factor" else 0
    return graph("Gather", np.array([*range(missing), np.nan, encoding.new_code]) + shift, indices)


def _missing_marker(levels: dict[str, int]) -> str:
    """The first of "", "<missing>", "<<missing>>" and so on that is not a level."""
    marker = ""
    while marker in levels:
        marker = f"<{marker or 'missing'}>"
    return marker
