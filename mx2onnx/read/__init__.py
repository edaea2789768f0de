"""MXNet's files and objects. Nothing here knows of ONNX, and nothing imports MXNet."""
