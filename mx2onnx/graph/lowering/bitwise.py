"""The bitwise operators, which ONNX has from opset 18 on."""

import functools
from typing import Any

import numpy as np

from .. import schemas
from ..ir import Value
from ..operations import TensorBuilder
from . import rewrite


@rewrite("BitwiseNot")
def bitwise_not(g: TensorBuilder, x: Value) -> Value | None:
    if schemas.exists("BitwiseNot", g.opset):
        return None
    all_ones = ~np.zeros((), x.dtype)
    return all_ones - x


def _from_shared_bits(op: str, g: TensorBuilder, a: Any, b: Any) -> Value | None:
    """Compute `a & b` a bit at a time. Then `a | b` is `a + b - (a & b)`, and so on for `^`."""
    if schemas.exists(op, g.opset):
        return None
    dtype = (a if isinstance(a, Value) else b).dtype
    unsigned = np.dtype(np.uint64 if dtype.itemsize > 4 else np.uint32)
    a, b = (g.cast(g.as_value(x, dtype), unsigned) for x in (a, b))
    places = np.arange(8 * dtype.itemsize, dtype=unsigned)
    ours, theirs = (g.Mod(g.BitShift(x[..., None], places, direction="RIGHT"), 2) for x in (a, b))
    shared = g.squeeze(g.MatMul(ours * theirs, 2 ** places[:, None]), -1)
    if op == "BitwiseAnd":
        return g.cast(shared, dtype)
    return g.cast(a + b - (shared if op == "BitwiseOr" else shared * 2), dtype)


for _op in ("BitwiseAnd", "BitwiseOr", "BitwiseXor"):
    rewrite(_op)(functools.partial(_from_shared_bits, _op))
