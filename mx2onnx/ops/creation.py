"""Tensors that are filled with one value."""

from . import Builder, DType, Ints, Value, register


@register("_zeros", "_npi_zeros")
def zeros(g: Builder, *, shape: Ints = (), dtype: DType | None = None) -> Value:
    unknown = -1 if g.numpy_shapes else 0
    return g.full([g.open_size() if s == unknown else s for s in shape], 0, dtype or "float32")


@register("zeros_like")
def zeros_like(g: Builder, x: Value, *, dtype: str = "") -> Value:
    return g.full(x.shape, 0, x.dtype)


@register("ones_like")
def ones_like(g: Builder, x: Value, *, dtype: str = "") -> Value:
    return g.full(x.shape, 1, x.dtype)
