"""Arithmetic where MXNet's differs from ONNX's, for other formulas to build on."""

import functools
from collections.abc import Sequence

import numpy as np

from .. import Builder, Value
from .dtypes import Function, is_float


def on_numbers(function: Function) -> Function:
    """ONNX has no arithmetic on bool. As in C++, it is done on integers and compared with 0."""

    @functools.wraps(function)
    def apply(g: Builder, a: Value, b: Value) -> Value:
        if a.dtype != bool:
            return function(g, a, b)
        return g.cast(function(g, g.cast(a, np.int32), g.cast(b, np.int32)), bool)

    return apply


def is_never(divisor: Value, *numbers: int) -> bool:
    """Whether a guard against these divisors can be left out. Large weights are not read."""
    is_known = divisor.is_constant and divisor.size == 1
    return is_known and divisor.numpy().item() not in numbers


def remainder(g: Builder, a: Value, b: Value, signed_as_divisor: bool) -> Value:
    """Dividing by 0 leaves 0."""
    if not is_float(a.dtype):
        # 1 leaves 0 too. It also stands for -1, on which the lowest integer would overflow.
        for trap in (0, -1) if a.dtype.kind == "i" else (0,):
            b = b if is_never(b, trap) else g.Where(g.Equal(b, trap), 1, b)
        return g.Mod(a, b) if signed_as_divisor else a - a / b * b
    rest = g.Mod(a, b, fmod=1)
    if signed_as_divisor:
        rest = g.Where(g.Less(rest * g.Sign(b), 0), rest + b, rest)
    return rest if is_never(b, 0) else g.Where(g.Equal(b, 0), 0, rest)


@on_numbers
def mod(g: Builder, a: Value, b: Value) -> Value:
    """Limits: integers past 2**53 give the exact remainder, where MXNet rounds them first."""
    return remainder(g, a, b, signed_as_divisor=True)


def _picking(op: str, comparison: str) -> Function:
    def pick(g: Builder, a: Value, b: Value) -> Value:
        if a.dtype == np.int64:  # onnxruntime 1.23's Max and Min go wrong from 2**31 on.
            return g.Where(getattr(g, comparison)(a, b), a, b)
        return getattr(g, op)(a, b)

    return on_numbers(pick)


maximum = _picking("Max", "Greater")


minimum = _picking("Min", "Less")


def horner(x: Value, coefficients: Sequence[float]) -> Value:
    """The polynomial with these two or more coefficients, the highest power's first."""
    total = x * coefficients[0] + coefficients[1]
    for coefficient in coefficients[2:]:
        total = total * x + coefficient
    return total
