"""Exact gamma and Poisson draws, which no formula gives from uniform numbers.

Everything here is float64. With parameters near a million, the tests for acceptance compare small
differences of huge terms, which float32 would round away.
"""

from collections.abc import Callable

import numpy as np

from .. import Builder, Shape, Value
from ..common.log_gamma import log_gamma_of_positive
from .noise import FLOAT64, normal, uniform

# A round accepts at least 3 candidates in 4, so only an invalid parameter lasts for this many.
_MOST_ROUNDS = 64
# The least rate for which Hörmann's method is valid.
_LARGE_RATE = 10
# Below that rate, a count above this has a chance of less than 1e-30.
_LARGEST_SMALL_COUNT = 64


def gamma(g: Builder, shape: Shape, alpha: Value, scale: Value) -> Value:
    """Marsaglia and Tsang's method (2000). `d`, `z` and `v` are named as in their paper."""
    alpha, scale = g.cast(alpha, FLOAT64), g.cast(scale, FLOAT64)
    # The method needs alpha >= 1. Below that, Gamma(alpha) is Gamma(alpha + 1) * U ** (1 / alpha).
    is_small = g.cast(g.Less(alpha, 1), FLOAT64)
    d = alpha + is_small - 1 / 3
    spread = 3 * g.Sqrt(d)

    def propose() -> tuple[Value, Value]:
        z = normal(g, shape, FLOAT64)
        root = 1 + z / spread
        v = root * root * root
        log_ratio = 0.5 * z * z + d * (1 - v + g.Log(v))
        is_below = g.Less(g.Log(uniform(g, shape, FLOAT64)), log_ratio)
        return d * v, g.And(g.Greater(v, 0), is_below)

    standard = _first_accepted(g, propose, g.full(shape, np.nan, FLOAT64))
    return standard * g.Exp(g.Log(uniform(g, shape, FLOAT64)) * is_small / alpha) * scale


def poisson(g: Builder, shape: Shape, rate: Value) -> Value:
    """Invert the CDF for small rates, and use Hörmann's transformed rejection (1993) for others."""
    rate = g.cast(rate, FLOAT64)
    is_small = g.Less(rate, _LARGE_RATE)
    small_counts = _poisson_by_inversion(g, shape, g.Where(is_small, rate, 0))
    # The hat function's constants, named as in the paper.
    b = 0.931 + 2.53 * g.Sqrt(rate)
    a = -0.059 + 0.02483 * b
    hat_scale = 1.1239 + 1.1328 / (b - 3.4)
    log_rate = g.Log(rate)

    def propose() -> tuple[Value, Value]:
        u = uniform(g, shape, FLOAT64, -0.5, 0.5)
        from_edge = 0.5 - g.Abs(u)
        count = g.Floor((2 * a / from_edge + b) * u + rate + 0.43)
        height = uniform(g, shape, FLOAT64) * hat_scale / (a / (from_edge * from_edge) + b)
        log_chance = count * log_rate - rate - log_gamma_of_positive(g, count + 1)
        return count, g.And(g.Greater(count, -1), g.Less(g.Log(height), log_chance))

    return _first_accepted(g, propose, g.Where(is_small, small_counts, np.nan))


def _poisson_by_inversion(g: Builder, shape: Shape, rate: Value) -> Value:
    """Subtract the chances of 0, 1, 2, ... from a uniform number, until it is used up."""

    def step(index: Value, count: Value, chance: Value, left: Value) -> list[Value]:
        left -= chance
        goes_on = g.Greater(left, 0)
        next_chance = chance * rate / g.cast(index + 1, FLOAT64)
        return [_any(g, goes_on), count + g.cast(goes_on, FLOAT64), next_chance, left]

    state = [g.full(shape, 0, FLOAT64), g.Exp(-rate), uniform(g, shape, FLOAT64)]
    return g.loop(step, state, _LARGEST_SMALL_COUNT, g.constant(True))[0]


def _first_accepted(g: Builder, propose: Callable[[], tuple[Value, Value]], start: Value) -> Value:
    """Replace each NaN in `start` with the first candidate that is accepted at its position.

    `propose` returns a fresh candidate for every position, and which of them are accepted.
    """

    def is_missing(sample: Value) -> Value:
        return g.IsNaN(g.cast(sample, np.float32))

    def step(_: Value, sample: Value) -> list[Value]:
        candidate, is_accepted = propose()
        sample = g.Where(g.And(is_missing(sample), is_accepted), candidate, sample)
        return [_any(g, is_missing(sample)), sample]

    return g.loop(step, [start], _MOST_ROUNDS, _any(g, is_missing(start)))[0]


def _any(g: Builder, flags: Value) -> Value:
    return g.Greater(g.reduce("ReduceSum", g.cast(flags, np.float32), range(flags.rank)), 0)
