"""Forms that onnxruntime's optimizer leaves alone, where it would break the plain one."""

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


@rewrite("MatMul")
def matmul(g: GraphBuilder, a: Any, b: Any) -> Value | None:
    """1.23 fuses a Transpose into it, and then has no float64 kernel. A copy parts the two."""
    if not (_is_transposed_float64(a) or _is_transposed_float64(b)):
        return None
    a, b = (g.emit("Concat", x, axis=0)[0] if _is_transposed_float64(x) else x for x in (a, b))
    return g.emit("MatMul", a, b)[0]


def _is_transposed_float64(x: Any) -> bool:
    if not isinstance(x, Value) or x.dtype != np.float64 or x.is_constant:
        return False
    source = x.node.operands[0] if x.node and x.node.op == "Cast" else x
    return source.node is not None and source.node.op == "Transpose"
