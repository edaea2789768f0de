"""Tensors that are filled with one value, or with their own positions."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from . import Builder, DType, ExportError, Ints, ShapeError, Size, Value, register

# None and the flag -1 both ask for the default type.
AnyDType: TypeAlias = DType | Literal[-1] | None
FLOAT32 = DType("float32")


def chosen(dtype: AnyDType, default: DTypeLike = FLOAT32) -> DType:
    return dtype if isinstance(dtype, DType) else DType(default)


def converted(numbers: Any, dtype: DType) -> np.ndarray:
    """As C++ converts numbers: to an integer type they are truncated, and then wrap around."""
    array = np.asarray(numbers)
    with np.errstate(all="ignore"):
        if array.dtype.kind == "f" and dtype.kind in "iu" and dtype.itemsize < 8:
            array = array.astype(np.int64)
        return array.astype(dtype)


def stated_shape(g: Builder, shape: Ints | None, numpy: bool = False) -> list[Size]:
    """A size of 0, or -1 under NumPy's rules, is one that MXNet infers from the layers after."""
    numpy = numpy or g.numpy_shapes
    if shape is None or not (shape or numpy):
        raise ExportError(
            "it has no shape, not even a rank. Give it one in the symbol file, or name the layer "
            "in `shapes` (--shape) to make it an input."
        )
    if min(shape, default=0) < -1:
        raise ExportError(f"its shape {shape} has a negative size. Check the symbol file.")
    return [g.open_size() if size < (0 if numpy else 1) else size for size in shape]


def _filled(
    g: Builder, shape: Ints | None, value: float, dtype: AnyDType, numpy: bool = False
) -> Value:
    return g.full(stated_shape(g, shape, numpy), converted(value, chosen(dtype)), chosen(dtype))


@register("_zeros")
def zeros(g: Builder, *, shape: Ints | None = (), dtype: AnyDType = None) -> Value:
    return _filled(g, shape, 0, dtype)


@register("_ones")
def ones(g: Builder, *, shape: Ints | None = (), dtype: AnyDType = None) -> Value:
    return _filled(g, shape, 1, dtype)


@register("_zeros_without_dtype")
def zeros_without_dtype(g: Builder, *, shape: Ints | None = None, dtype: AnyDType = -1) -> Value:
    return zeros(g, shape=shape, dtype=dtype)


@register("_full")
def full(g: Builder, *, shape: Ints | None = None, dtype: AnyDType = None, value: float) -> Value:
    return _filled(g, shape, value, dtype)


@register("_npi_zeros")
def np_zeros(g: Builder, *, shape: Ints | None = (), dtype: AnyDType = None) -> Value:
    return _filled(g, shape, 0, dtype, numpy=True)


@register("_npi_ones")
def np_ones(g: Builder, *, shape: Ints | None = (), dtype: AnyDType = None) -> Value:
    return _filled(g, shape, 1, dtype, numpy=True)


@register("_npi_full")
def np_full(
    g: Builder,
    *,
    shape: Ints | None = None,
    dtype: AnyDType = None,
    value: float | None = None,
    int_value: int | None = None,
    uint_value: int | None = None,
    double_value: float | None = None,
    value_type: Literal[0, 1, 2] = 2,
) -> Value:
    """1.x writes `value`. 2.0 writes three, and `value_type` says which one counts."""
    fill = (int_value, uint_value, double_value)[value_type] if value is None else value
    if fill is None:
        raise ExportError("its attribute 'value' is missing. Add it to the symbol file.")
    return _filled(g, shape, fill, dtype, numpy=True)


@register("zeros_like")
def zeros_like(g: Builder, x: Value, *, dtype: str = "") -> Value:
    """MXNet accepts a `dtype`, and ignores it."""
    return g.full(x.shape, 0, x.dtype)


@register("ones_like")
def ones_like(g: Builder, x: Value, *, dtype: str = "") -> Value:
    """MXNet accepts a `dtype`, and ignores it."""
    return g.full(x.shape, 1, x.dtype)


@register("_npi_full_like")
def full_like(g: Builder, x: Value, *, fill_value: float | bool, dtype: AnyDType = None) -> Value:
    dtype = chosen(dtype, x.dtype)
    return g.full(x.shape, converted(fill_value, dtype), dtype)


def grid(g: Builder, vectors: Sequence[Value]) -> list[Value]:
    """As NumPy's meshgrid with "ij": each vector lies along its own axis, and fills the others."""
    shape = [vector.size for vector in vectors]
    return [g.broadcast_to(g.along(v, axis, len(shape)), shape) for axis, v in enumerate(vectors)]


@register("_contrib_index_array")
def index_array(g: Builder, x: Value, *, axes: Ints | None = None) -> Value:
    positions = grid(g, [g.arange(size) for size in x.shape])
    if axes is not None:
        positions = [positions[g.axis(x, axis)] for axis in axes]
    return g.stack(positions, -1) if positions else g.full([*x.shape, 0], 0, np.int64)


@register("_npi_indices")
def indices(g: Builder, *, dimensions: Ints, dtype: AnyDType = None) -> Value:
    dtype = chosen(dtype, np.int32 if g.mxnet_version < (2,) else np.int64)
    if min(dimensions, default=0) < 0:
        raise ShapeError(f"its dimensions {dimensions} are negative. Check the symbol file.")
    positions = grid(g, [g.arange(size, dtype) for size in dimensions])
    return g.stack(positions, 0) if positions else g.full([0], 0, dtype)
