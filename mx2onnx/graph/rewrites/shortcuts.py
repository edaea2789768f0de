"""Nodes that do nothing, or undo the one before, are never emitted."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...errors import ShapeError
from .. import schemas
from ..builder import GraphBuilder
from ..ir import Value
from ..sizes import is_static
from . import rewrite


@rewrite("Identity")
def identity(g: GraphBuilder, x: Any) -> Value:
    return g.as_value(x)


@rewrite("Cast")
def cast(g: GraphBuilder, x: Any, *, to: Any, **attrs: Any) -> Value:
    x, dtype = g.as_value(x), schemas.numpy_type(to) if isinstance(to, int) else np.dtype(to)
    if x.dtype != dtype and x.node is not None and x.node.op == "Cast":
        source = x.node.operands[0]
        if source.dtype == bool or (source.dtype == dtype and schemas.is_exact(dtype, x.dtype)):
            x = source
    return x if x.dtype == dtype else g.emit("Cast", x, to=dtype, **attrs)[0]


@rewrite("Transpose")
def transpose(g: GraphBuilder, x: Any, *, perm: Sequence[int] | None = None) -> Value:
    x = g.as_value(x)
    order = list(range(x.rank))[::-1] if perm is None else list(perm)
    if sorted(order) != list(range(x.rank)):
        raise ShapeError(f"{order} is no order of the axes of {x}. Check the inputs' shapes.")
    if x.node is not None and x.node.op == "Transpose":
        x, order = x.node.operands[0], [x.node.attrs["perm"][axis] for axis in order]
    return x if order == sorted(order) else g.emit("Transpose", x, perm=order)[0]


@rewrite("Concat")
def concat(g: GraphBuilder, *values: Any, axis: int) -> Value | None:
    return g.as_value(values[0]) if len(values) == 1 else None


@rewrite("Shape")
def shape(g: GraphBuilder, x: Value, *, start: int = 0, end: int | None = None) -> Value:
    sizes = x.shape[start:end]
    if is_static(*sizes):
        return g.constant(sizes, np.int64)
    result = g.emit("Shape", x)[0][start:end]
    result.sizes = sizes
    return result
