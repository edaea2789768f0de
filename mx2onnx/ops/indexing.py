"""Reading elements at the positions that another tensor holds."""

from typing import Literal, TypeAlias

import numpy as np

from . import Builder, DType, Size, Value, Weight, register

Mode: TypeAlias = Literal["clip", "wrap", "raise"]


def as_indices(g: Builder, indices: Value) -> Value:
    """In a type that ONNX indexes with. Floats are truncated, as in MXNet."""
    return indices if indices.dtype == np.int32 else g.cast(indices, np.int64)


def within(g: Builder, indices: Value, size: Size, mode: Mode) -> Value:
    """Indices brought into an axis. With "raise" it is the runtime that rejects the others."""
    indices = as_indices(g, indices)
    if mode == "clip":
        return g.Clip(indices, 0, size - 1)
    return g.Mod(indices, size) if mode == "wrap" else indices


@register("take")
def take(g: Builder, x: Value, indices: Value, *, axis: int = 0, mode: Mode = "clip") -> Value:
    axis = g.axis(x, axis)
    return g.Gather(x, within(g, indices, x.shape[axis], mode), axis=axis)


@register("Embedding")
def embedding(
    g: Builder,
    ids: Value,
    weight: Weight,
    *,
    input_dim: int,
    output_dim: int,
    dtype: DType = DType("float32"),
    sparse_grad: bool = False,
) -> Value:
    """Ids outside the table are clipped. The weight's own type overrules `dtype`."""
    g.need_shape(weight, [input_dim, output_dim], "its weight")
    return take(g, weight, ids)
