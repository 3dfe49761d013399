"""Writing an ONNX graph as a sequence of calls."""

from typing import Any

import numpy as np

from hornbeam._core.extras import require

MAX_BYTES = 2**31 - 1
"""Protobuf can neither write nor read a longer message."""

_OPSETS = {"": 21, "ai.onnx.ml": 5}
_IR_VERSION = 10
_ML_OPERATORS = ("LabelEncoder", "TreeEnsemble")


class Graph:
    """Values are named by strings. Any other argument of an operator becomes a constant.

    Each part is written straight into the `model`, since onnx's helpers would copy it twice.
    """

    def __init__(self, name: str) -> None:
        self._onnx = onnx = require("onnx", "onnx")
        opsets = [onnx.helper.make_opsetid(domain, version) for domain, version in _OPSETS.items()]
        self.model = onnx.ModelProto(
            opset_import=opsets, ir_version=_IR_VERSION, producer_name="hornbeam"
        )
        self._graph = self.model.graph
        self._graph.name = name
        self._input_names: set[str] = set()
        self._n_bytes = 0

    def tensor(self, values: Any, name: str = "") -> Any:
        return self._onnx.numpy_helper.from_array(np.asarray(values), name)

    def input(self, name: str, dtype: Any, width: int) -> str:
        if not name or name in self._input_names:
            raise ValueError(f"ONNX needs a name of its own for each column; rename {name!r}.")
        self._input_names.add(name)
        self._graph.input.append(self._declare(name, dtype, [None, width]))
        return name

    def output(self, value: str, name: str, dtype: Any, shape: list[int | None]) -> None:
        # A column may have the name that an output wants.
        while name in self._input_names:
            name += "_"
        self._graph.node.add(op_type="Identity", input=[value], output=[name])
        self._graph.output.append(self._declare(name, dtype, shape))

    def __call__(self, operator: str, *arguments: Any, **attributes: Any) -> str:
        """An attribute that is an array is a list of integers."""
        names = [a if isinstance(a, str) else self._constant(a) for a in arguments]
        result = f"hornbeam/{operator}/{len(self._graph.node)}"
        domain = "ai.onnx.ml" if operator in _ML_OPERATORS else ""
        node = self._graph.node.add(op_type=operator, input=names, output=[result], domain=domain)
        for name, value in attributes.items():
            if isinstance(value, np.ndarray):
                attribute = node.attribute.add(name=name, type=self._onnx.AttributeProto.INTS)
                attribute.ints.extend(value.astype(np.int64, copy=False))
            else:
                node.attribute.append(self._onnx.helper.make_attribute(name, value))
        self._n_bytes += node.ByteSize()
        refuse_oversized(self._n_bytes)
        return result

    def cast(self, value: str, dtype: Any) -> str:
        return self("Cast", value, to=self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def _constant(self, values: Any) -> str:
        name = f"hornbeam/constant/{len(self._graph.initializer)}"
        self._graph.initializer.append(self.tensor(values, name))
        return name

    def _declare(self, name: str, dtype: Any, shape: list[int | None]) -> Any:
        kind = self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return self._onnx.helper.make_tensor_value_info(name, kind, shape)


def refuse_oversized(n_bytes: int) -> None:
    if n_bytes > MAX_BYTES:
        raise ValueError(
            f"In ONNX this model would take at least {n_bytes / 2**30:.1f} GB, and the format's "
            "limit is 2 GB. Use fewer trees, or smaller ones by min_samples_leaf or max_depth."
        )
