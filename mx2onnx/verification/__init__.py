"""Running MXNet and onnxruntime side by side. Nothing else in the package touches either."""
