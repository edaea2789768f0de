"""Converts the Custom operator `scaled_tanh`: gain * tanh(alpha * x), with a gain per channel."""

import mx2onnx


@mx2onnx.register("Custom:scaled_tanh")
def scaled_tanh(
    g: mx2onnx.Builder, x: mx2onnx.Value, gain: mx2onnx.Value, *, alpha: float = 1.0
) -> mx2onnx.Value:
    # ONNX broadcasts from the last axis, and the channels are axis 1.
    per_channel = g.Reshape(gain, [-1] + [1] * (x.rank - 2))
    return per_channel * g.Tanh(x * alpha)
