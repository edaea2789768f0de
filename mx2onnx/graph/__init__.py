"""Building, tidying and writing an ONNX graph. Nothing here knows of MXNet."""
