"""Gelu, which ONNX has from opset 20 on."""

import math

from .. import schemas
from ..ir import Value
from ..operations import TensorBuilder
from . import rewrite


@rewrite("Gelu")
def gelu(g: TensorBuilder, x: Value, *, approximate: str = "none") -> Value | None:
    """The nodes are in the order that onnxruntime recognizes and fuses."""
    if schemas.exists("Gelu", g.opset):
        return None
    if approximate == "tanh":
        return x * 0.5 * (g.Tanh((x + g.Pow(x, 3.0) * 0.044715) * math.sqrt(2 / math.pi)) + 1)
    return x * (g.Erf(x / math.sqrt(2)) + 1) * 0.5
