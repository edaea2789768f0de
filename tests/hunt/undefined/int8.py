"""The int8 operators."""

import numpy as np

from .rules import rule


@rule(".*(quantize|intgemm).*")
def number_that_no_integer_stands_for(attrs, inputs, outputs):
    """What NaN becomes depends on the CPU's instructions, and an infinite range gives NaN."""
    return not all(np.isfinite(x).all() for x in inputs)


@rule("_contrib_quantize(_v2)?")
def half_that_the_last_digit_decides(attrs, inputs, outputs):
    """MXNet multiplies by the scale, and ONNX divides by its reciprocal."""
    extent = max(abs(float(bound[0])) for bound in outputs[1:])
    levels = np.iinfo(outputs[0].dtype).max + (0.5 if len(inputs) == 1 else 0)
    if inputs[0].dtype.kind != "f":
        return False
    return not extent or np.isclose(inputs[0] * (levels / extent) % 1, 0.5, atol=1e-4).any()
