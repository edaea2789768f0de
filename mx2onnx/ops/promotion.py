"""The types that MXNet's elementwise operators compute in, and give their results in."""

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from . import Builder, DType, ShapeError, Value

# Takes the builder and its operands, which are of one type.
Function: TypeAlias = Callable[..., Value]

_CHECK_TYPES = "Check the inputs' types, and set them with `dtypes` (--dtype)."


def is_float(dtype: DType) -> bool:
    return dtype.kind not in "iub"  # The kind of bfloat16 is not "f".


def need_integers(x: Value) -> None:
    if is_float(x.dtype):
        raise ShapeError(f"it takes integers, and is given {x}. {_CHECK_TYPES}")


def need_floats(x: Value) -> None:
    if not is_float(x.dtype):
        raise ShapeError(f"it takes floats, and is given {x}. {_CHECK_TYPES}")


def shared_type(g: Builder, *operands: Value) -> DType:
    """The type of operands that MXNet wants to be of one type.

    Ids and lengths may be declared as integers though the model took them as floats. They become
    floats again where they meet one.
    """
    types = {x.dtype for x in operands}
    if len(types) > 1:
        declared = {x.dtype for x in g.main.inputs if x.dtype.kind in "iu"}
        types = {x.dtype for x in operands if x.is_constant or x.dtype not in declared}
        if len(types) != 1 or not all(map(is_float, types)):
            listed = " and ".join(dict.fromkeys(x.dtype.name for x in operands))
            raise ShapeError(f"it is given both {listed}. {_CHECK_TYPES}")
    return types.pop()


def promoted(g: Builder, a: DType, b: DType) -> DType:
    """NumPy mode's common type. Unlike in NumPy itself, an integer never widens a float."""
    if a == b:
        return a
    if is_float(a) != is_float(b):
        return a if is_float(a) else b
    if is_float(a):
        return DType(f"f{max(a.itemsize, b.itemsize, 4)}")
    common = np.promote_types(a, b)
    if is_float(common):
        raise ShapeError(f"no integer type holds both {a} and {b}. {_CHECK_TYPES}")
    return DType(np.int32) if common == np.int16 and g.mxnet_version < (2,) else common


def promoted_by_scalar(dtype: DType, is_int: bool) -> DType:
    """Classic symbols leave `is_int` true for every scalar, so an integer times 1.5 truncates."""
    if is_float(dtype):
        return dtype
    if not is_int:
        return DType(np.float64)
    return DType(np.int64) if dtype.kind == "b" else dtype


def converted(scalar: float, dtype: DType) -> np.ndarray:
    """A double as C++ converts it on x86-64: truncated, and the lowest integer if out of range."""
    if dtype.kind not in "iu":
        with np.errstate(over="ignore"):
            return np.array(scalar).astype(dtype)
    lowest = -(2**31) if np.can_cast(dtype, np.int32) else -(2**63)
    return np.array(int(scalar) if lowest <= scalar < -lowest else lowest, np.int64).astype(dtype)


def computed_in(
    *, integers: DTypeLike | None = None, halves: DTypeLike | None = None
) -> Callable[[Function], Function]:
    """Decorates a function to work in wider types, and to round or truncate its result once."""

    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def widened(g: Builder, *operands: Value, **attrs: Any) -> Value:
            dtype = operands[0].dtype
            wider = integers if not is_float(dtype) else halves if dtype.itemsize < 4 else None
            result = function(g, *(g.cast(x, wider or dtype) for x in operands), **attrs)
            return g.cast(result, dtype)

        return widened

    return decorate


# MXNet takes integers to the C library's functions as doubles, but to its own formulas as floats.
c_function = computed_in(integers=np.float64, halves=np.float32)
formula = computed_in(integers=np.float32, halves=np.float32)
