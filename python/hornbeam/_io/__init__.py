"""Other forms of a model: ONNX, and the files of earlier releases."""
