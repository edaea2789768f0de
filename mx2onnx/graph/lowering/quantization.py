"""DequantizeLinear has a scale for each channel only from opset 13 on."""

from typing import Any

from ..ir import Value
from ..operations import TensorBuilder
from . import rewrite


@rewrite("DequantizeLinear")
def dequantize(
    g: TensorBuilder, x: Any, scale: Any, zero: Any = None, *, axis: int | None = None, **attrs: Any
) -> Value | None:
    if g.opset >= 13 or axis is None or attrs or not g.as_value(scale).rank:
        return None
    x, scale = g.as_value(x), g.as_value(scale)
    levels = g.DequantizeLinear(x, 1.0, None if zero is None else g.constant(0, x.dtype))
    if zero is not None and not g.is_zero(zero := g.as_value(zero, x.dtype)):
        levels -= g.along(g.cast(zero, levels.dtype), axis, x.rank)
    return levels * g.along(scale, axis, x.rank)
