"""The ONNX graph, and how nodes are added to it. Nothing here knows of MXNet."""
