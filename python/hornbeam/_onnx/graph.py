"""Writing an ONNX graph as a sequence of calls."""

from typing import Any

import numpy as np

from hornbeam._extras import require

_OPSETS = {"": 18, "ai.onnx.ml": 4}
_IR_VERSION = 9
_ML_OPERATORS = ("LabelEncoder", "TreeEnsembleRegressor")


class Graph:
    """Values are named by strings. Any other argument of an operator becomes a constant."""

    def __init__(self) -> None:
        self._onnx = require("onnx", "onnx")
        self._nodes: list[Any] = []
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []
        self._constants: list[Any] = []

    def tensor(self, values: Any, name: str = "") -> Any:
        return self._onnx.numpy_helper.from_array(np.asarray(values), name)

    def input(self, name: str, dtype: Any, width: int) -> str:
        self._inputs.append(self._declare(name, dtype, [None, width]))
        return name

    def output(self, value: str, name: str, dtype: Any, shape: list[int | None]) -> None:
        # A column may have the name that an output wants.
        while any(declared.name == name for declared in self._inputs):
            name += "_"
        self._nodes.append(self._onnx.helper.make_node("Identity", [value], [name]))
        self._outputs.append(self._declare(name, dtype, shape))

    def __call__(self, operator: str, *arguments: Any, **attributes: Any) -> str:
        names = [a if isinstance(a, str) else self._constant(a) for a in arguments]
        result = f"hornbeam/{operator}/{len(self._nodes)}"
        domain = "ai.onnx.ml" if operator in _ML_OPERATORS else ""
        self._nodes.append(
            self._onnx.helper.make_node(operator, names, [result], domain=domain, **attributes)
        )
        return result

    def double(self, value: str) -> str:
        return self("Cast", value, to=self._onnx.TensorProto.DOUBLE)

    def model(self, name: str) -> Any:
        helper = self._onnx.helper
        graph = helper.make_graph(self._nodes, name, self._inputs, self._outputs, self._constants)
        opsets = [helper.make_opsetid(domain, version) for domain, version in _OPSETS.items()]
        return helper.make_model(
            graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="hornbeam"
        )

    def _constant(self, values: Any) -> str:
        self._constants.append(self.tensor(values, f"hornbeam/constant/{len(self._constants)}"))
        return str(self._constants[-1].name)

    def _declare(self, name: str, dtype: Any, shape: list[int | None]) -> Any:
        kind = self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return self._onnx.helper.make_tensor_value_info(name, kind, shape)
