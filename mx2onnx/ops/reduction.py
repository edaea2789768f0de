"""Sums, products, means and extremes along axes, classic and in NumPy mode."""

import functools
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ..graph.sizes import bounds, product
from . import Builder, DType, ExportError, Ints, ShapeError, Size, Value, register
from .ordering import flat_if_no_axis, need_values
from .promotion import is_float

Reducer: TypeAlias = Callable[[Builder, Value, Ints, bool], Value]

_MOST_UNROLLED_FACTORS = 8


def numpy_axes(g: Builder, x: Value, axis: Ints | None) -> Ints:
    """None means every axis, and () none. A scalar is taken to have an axis 0 that does nothing."""
    if axis is None or (x.rank == 0 and axis in ((0,), (-1,))):
        return tuple(range(x.rank))
    axes = tuple(g.axis(x, item) for item in axis)
    if len(set(axes)) < len(axes):
        raise ShapeError(f"{axis} names an axis of {x} twice. Check the inputs' shapes.")
    return axes


def count_along(x: Value, axes: Ints) -> Size:
    return product([x.shape[axis] for axis in axes])


def _may_be_zero(count: Size) -> bool:
    return bounds(count)[0] <= 0


def reduced_shape(x: Value, axes: Ints, keepdims: bool) -> list[Size]:
    return [1 if i in axes else size for i, size in enumerate(x.shape) if keepdims or i not in axes]


def reduced_axes_first(g: Builder, x: Value, axes: Ints) -> Value:
    """They become one axis."""
    kept = [axis for axis in range(x.rank) if axis not in axes]
    shape = [count_along(x, axes), *reduced_shape(x, axes, keepdims=False)]
    return g.reshape(g.transpose(x, [*axes, *kept]), shape)


def _accumulated(
    g: Builder, op: str, x: Value, axes: Ints, keepdims: bool, dtype: DType | None
) -> Value:
    """MXNet accumulates in a wide type of the input's kind, and casts only the result."""
    dtype = dtype or x.dtype
    if count_along(x, axes) == 0:
        return g.full(reduced_shape(x, axes, keepdims), int(op == "ReduceProd"), dtype)
    if is_float(x.dtype):
        is_wide = np.float64 in (x.dtype, dtype) or not is_float(dtype)
        x = x if dtype == x.dtype else g.cast(x, np.float64 if is_wide else np.float32)
    elif axes and (op == "ReduceProd" or (op == "ReduceSum" and _may_be_huge(x))):
        return g.cast(_exactly(g, op, g.cast(x, np.int64), axes, keepdims), dtype)
    else:
        x = g.cast(x, np.int64)
    return g.cast(g.reduce(op, x, axes, keepdims), dtype)


def _may_be_huge(x: Value) -> bool:
    source = x.node.operands[0] if x.node is not None and x.node.op == "Cast" else x
    return x.dtype.itemsize == 8 and source.dtype != bool


def _exactly(g: Builder, op: str, x: Value, axes: Ints, keepdims: bool) -> Value:
    """onnxruntime reduces integers as float64, which drops digits and does not wrap around."""
    rows = reduced_axes_first(g, x, axes)
    count, *rest = rows.shape
    if op == "ReduceSum":
        padded = g.Pad(rows, [1] + [0] * (2 * rows.rank - 1)) if _may_be_zero(count) else rows
        y = g.CumSum(padded, 0)[-1]
    elif isinstance(count, int) and count <= _MOST_UNROLLED_FACTORS:
        y = functools.reduce(g.Mul, (rows[i] for i in range(count)))
    else:
        (y,) = g.loop(lambda i, y: [y * g.Gather(rows, i)], [g.full(rest, 1, x.dtype)], count)
    return g.reshape(y, reduced_shape(x, axes, keepdims))


def total(g: Builder, x: Value, axes: Ints, keepdims: bool, dtype: DType | None = None) -> Value:
    return _accumulated(g, "ReduceSum", x, axes, keepdims, dtype)


def multiplied(
    g: Builder, x: Value, axes: Ints, keepdims: bool, dtype: DType | None = None
) -> Value:
    return _accumulated(g, "ReduceProd", x, axes, keepdims, dtype)


def mean(
    g: Builder, x: Value, axes: Ints, keepdims: bool, dtype: DType | None = None, ddof: int = 0
) -> Value:
    """With an integer result, the sum and the count both wrap around before they are divided."""
    dtype, count = dtype or x.dtype, count_along(x, axes)
    if count == ddof == 0:
        return g.full(reduced_shape(x, axes, keepdims), np.nan if is_float(dtype) else 0, dtype)
    if is_float(x.dtype) and is_float(dtype) and not ddof and not _may_be_zero(count):
        return _accumulated(g, "ReduceMean", x, axes, keepdims, dtype)
    return total(g, x, axes, keepdims, dtype) / g.cast(g.as_value(count - ddof), dtype)


def _extreme(op: str) -> Reducer:
    def reduce(g: Builder, x: Value, axes: Ints, keepdims: bool) -> Value:
        need_values(x, count_along(x, axes))
        y = g.reduce(op, x, axes, keepdims)
        if not axes or not is_float(x.dtype):
            return y
        # Runtimes skip NaN here, and MXNet returns it. The L1 norm is never smaller, or it is NaN.
        return g.Min(y, g.reduce("ReduceL1", x, axes, keepdims))

    return reduce


largest, smallest = _extreme("ReduceMax"), _extreme("ReduceMin")


def _skipping_nan(reduce: Reducer, neutral: int) -> Reducer:
    def skip(g: Builder, x: Value, axes: Ints, keepdims: bool) -> Value:
        x = g.Where(g.IsNaN(x), neutral, x) if is_float(x.dtype) else x
        return reduce(g, x, axes, keepdims)

    return skip


def _classic(
    g: Builder, reduce: Reducer, x: Value, axis: Ints | None, keepdims: bool, exclude: bool = False
) -> Value:
    """No axis means all, even with `exclude`, and a result has at least one axis."""
    axes = numpy_axes(g, x, axis or None)
    if exclude and axis:
        axes = tuple(i for i in range(x.rank) if i not in axes)
    if len(axes) == x.rank and not keepdims:
        return g.reshape(reduce(g, x, axes, True), [1])
    return reduce(g, x, axes, keepdims)


def _register_classic(name: str, reduce: Reducer) -> None:
    @register(name)
    def convert(
        g: Builder,
        x: Value,
        *,
        axis: Ints | None = None,
        keepdims: bool = False,
        exclude: bool = False,
    ) -> Value:
        return _classic(g, reduce, x, axis, keepdims, exclude)


_register_classic("sum", total)
_register_classic("mean", mean)
_register_classic("prod", multiplied)
_register_classic("max", largest)
_register_classic("min", smallest)
_register_classic("nansum", _skipping_nan(total, 0))
_register_classic("nanprod", _skipping_nan(multiplied, 1))


@register("norm")
def norm(
    g: Builder,
    x: Value,
    *,
    ord: int = 2,
    axis: Ints | None = None,
    out_dtype: DType | None = None,
    keepdims: bool = False,
) -> Value:
    """Limits: `ord=2` takes no integers, and overflows where the squares do (1e19 in float32)."""
    if ord not in (1, 2):
        raise ExportError(f"its ord is {ord}, and MXNet takes only 1 or 2. Check the symbol file.")
    if ord == 2 and not is_float(x.dtype):
        raise ShapeError(f"MXNet's L2 norm of {x} truncates at every step. Cast it to a float.")

    def reduce(g: Builder, x: Value, axes: Ints, keepdims: bool) -> Value:
        x = x if axes else g.Abs(x)
        return _accumulated(g, f"ReduceL{ord}", x, axes, keepdims, out_dtype)

    return _classic(g, reduce, x, axis, keepdims)


def squared_deviations(g: Builder, x: Value, axes: Ints) -> Value:
    centered = x - mean(g, x, axes, True)
    return centered * centered


@register("moments")
def moments(
    g: Builder, x: Value, *, axes: Ints | None = None, keepdims: bool = False
) -> tuple[Value, Value]:
    squares = squared_deviations(g, x, numpy_axes(g, x, axes or None))
    return _classic(g, mean, x, axes, keepdims), _classic(g, mean, squares, axes, keepdims)


def _check_no_initial(initial: float | None) -> None:
    if initial is not None:
        raise ExportError("MXNet cannot run it with `initial`. Remove that from the model.")


def _register_accumulation(names: str, reduce: Callable[..., Value]) -> None:
    @register(*names.split())
    def convert(
        g: Builder,
        x: Value,
        *,
        axis: Ints | None = None,
        dtype: DType | None = None,
        keepdims: bool = False,
        initial: float | None = None,
    ) -> Value:
        _check_no_initial(initial)
        if dtype is None and reduce is mean and not is_float(x.dtype):
            dtype = np.dtype(np.float32)
        elif dtype is None and x.dtype == bool:
            dtype = np.dtype(np.int64)
        axes = numpy_axes(g, x, axis)
        y, count = reduce(g, x, axes, keepdims, dtype), count_along(x, axes)
        if g.mxnet_version < (2,) and reduce is not total and _may_be_zero(count):
            return g.Where(g.Equal(count, 0), 0, y)  # Even the product of nothing was 0.
        return y


def _register_extreme(names: str, reduce: Reducer) -> None:
    @register(*names.split())
    def convert(
        g: Builder,
        x: Value,
        *,
        axis: Ints | None = None,
        keepdims: bool = False,
        initial: float | None = None,
    ) -> Value:
        _check_no_initial(initial)
        return reduce(g, x, numpy_axes(g, x, axis), keepdims)


def _register_truth(names: str, is_all: bool) -> None:
    @register(*names.split())
    def convert(g: Builder, x: Value, *, axis: Ints | None = None, keepdims: bool = False) -> Value:
        """It counts the exceptions, since runtimes differ on the extremes of an empty axis."""
        truth = g.cast(x, bool)
        exceptions = g.cast(g.Not(truth) if is_all else truth, np.float32)
        count = total(g, exceptions, numpy_axes(g, x, axis), keepdims)
        return g.Equal(count, 0) if is_all else g.Greater(count, 0)


_register_accumulation("_np_sum _npi_sum", total)
_register_accumulation("_np_prod _npi_prod", multiplied)
_register_accumulation("_npi_mean", mean)
_register_extreme("_np_max _npi_max", largest)
_register_extreme("_np_min _npi_min", smallest)
_register_truth("_np_all _npi_all", is_all=True)
_register_truth("_np_any _npi_any", is_all=False)


@register("_np_cumsum", "_npi_cumsum")
def cumsum(g: Builder, x: Value, *, axis: int | None = None, dtype: DType | None = None) -> Value:
    """Unlike `sum`, it casts each element before adding."""
    x = g.cast(x, dtype or (np.int64 if x.dtype == bool else x.dtype))
    return g.CumSum(*flat_if_no_axis(g, x, axis))
