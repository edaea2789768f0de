"""A form of integer division that onnxruntime's optimizer leaves alone."""

from typing import Any

import numpy as np

from ..builder import GraphBuilder
from ..ir import Value
from . import rewrite


@rewrite("Div")
def divide(g: GraphBuilder, a: Any, b: Any) -> Value | None:
    """It turns `1 / b * c` into `c / b`, for integers too. There 1 / b is b if |b| = 1, or 0."""
    if not isinstance(b, Value) or b.dtype.kind not in "iu" or b.is_constant:
        return None
    a = g.as_value(a, b.dtype)
    if not (a.is_constant and a.size == 1 and np.all(a.numpy() == 1)):
        return None
    return g.Where(g.Equal(b if b.dtype.kind == "u" else g.Abs(b), a), b, 0)
