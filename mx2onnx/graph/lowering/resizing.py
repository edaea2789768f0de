"""Resize, for the opsets in which none of its inputs could be left out."""

from typing import Any

import numpy as np

from ..ir import Value
from ..operations import TensorBuilder
from . import rewrite


@rewrite("Resize")
def resize(
    g: TensorBuilder, x: Value, roi: Any = None, scales: Any = None, sizes: Any = None, **attrs: Any
) -> Value:
    if g.opset < 13:
        roi, scales = (np.empty(0, np.float32) if item is None else item for item in (roi, scales))
    return g.emit("Resize", x, roi, scales, sizes, **attrs)[0]
