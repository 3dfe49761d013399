"""Export to ONNX. `docs/deployment.md` describes the inputs and outputs."""

from hornbeam._io.onnx.export import to_onnx

__all__ = ["to_onnx"]
