"""The probability densities of samples. The parameters' shape leads that of the samples."""

import math

import numpy as np

from . import Builder, ShapeError, Value, register
from .elementwise import shared_shape
from .promotion import Function, need_floats, shared_type
from .special import log_gamma


def _aligned(g: Builder, sample: Value, *parameters: Value, event_rank: int = 0) -> list[Value]:
    """The operands, made to broadcast. The last `event_rank` axes hold one draw."""
    rank = len(shared_shape(g, *parameters))
    if not 0 < rank <= sample.rank:
        raise ShapeError(f"{parameters[0]} cannot describe {sample}. Check the inputs' shapes.")
    start, end = rank - event_rank, sample.rank - event_rank
    g.need_shape(parameters[0], sample.shape[:start] + sample.shape[end:], "a parameter")
    return [sample, *(g.unsqueeze(parameter, *range(start, end)) for parameter in parameters)]


def _density(
    g: Builder, log_density: Function, operands: list[Value], is_log: bool, wide: bool
) -> Value:
    """`wide` is for sums of large log-gamma terms, which cancel."""
    need_floats(operands[-1])
    dtype = shared_type(g, *operands)
    working = np.float64 if wide or dtype == np.float64 else np.float32
    y = log_density(g, *(g.cast(operand, working) for operand in operands))
    return g.cast(y if is_log else g.Exp(y), dtype)


def _normal(g: Builder, x: Value, mean: Value, deviation: Value) -> Value:
    score = (x - mean) / deviation
    return score * score * -0.5 - g.Log(deviation * math.sqrt(2 * math.pi))


def _gamma(g: Builder, x: Value, shape: Value, rate: Value) -> Value:
    return shape * g.Log(rate) + (shape - 1) * g.Log(x) - rate * x - log_gamma(g, shape)


def _exponential(g: Builder, x: Value, rate: Value) -> Value:
    return g.Log(rate) - rate * x


def _poisson(g: Builder, x: Value, rate: Value) -> Value:
    return x * g.Log(rate) - log_gamma(g, x + 1) - rate


def _negative_binomial(g: Builder, x: Value, limit: Value, p: Value) -> Value:
    ways = log_gamma(g, x + limit) - log_gamma(g, x + 1) - log_gamma(g, limit)
    return ways + limit * g.Log(p) + x * g.Log(1 - p)


def _generalized_negative_binomial(g: Builder, x: Value, mean: Value, dispersion: Value) -> Value:
    return _negative_binomial(g, x, 1 / dispersion, 1 / (mean * dispersion + 1))


def _dirichlet(g: Builder, x: Value, alpha: Value) -> Value:
    def total(terms: Value) -> Value:
        return g.reduce("ReduceSum", terms, [-1], keepdims=x.rank == 1)

    return total((alpha - 1) * g.Log(x) - log_gamma(g, alpha)) + log_gamma(g, total(alpha))


def _with_one_parameter(name: str, log_density: Function, wide: bool = True) -> None:
    @register(f"_random_pdf_{name}")
    def convert(g: Builder, sample: Value, parameter: Value, *, is_log: bool = False) -> Value:
        y = _density(g, log_density, _aligned(g, sample, parameter), is_log, wide)
        return g.with_shape(y, sample.shape)


def _with_two_parameters(name: str, log_density: Function, wide: bool = True) -> None:
    @register(f"_random_pdf_{name}")
    def convert(g: Builder, sample: Value, a: Value, b: Value, *, is_log: bool = False) -> Value:
        y = _density(g, log_density, _aligned(g, sample, a, b), is_log, wide)
        return g.with_shape(y, sample.shape)


_with_one_parameter("exponential", _exponential, wide=False)
_with_one_parameter("poisson", _poisson)
_with_two_parameters("normal", _normal, wide=False)
_with_two_parameters("gamma", _gamma)
_with_two_parameters("negative_binomial", _negative_binomial)
_with_two_parameters("generalized_negative_binomial", _generalized_negative_binomial)


@register("_random_pdf_uniform")
def uniform(g: Builder, sample: Value, low: Value, high: Value, *, is_log: bool = False) -> Value:
    """MXNet gives the same density outside the interval as within."""
    need_floats(low)
    _, low, high = _aligned(g, sample, low, high)
    return g.broadcast_to(-g.Log(high - low) if is_log else 1 / (high - low), sample.shape)


@register("_random_pdf_dirichlet")
def dirichlet(g: Builder, sample: Value, alpha: Value, *, is_log: bool = False) -> Value:
    y = _density(g, _dirichlet, _aligned(g, sample, alpha, event_rank=1), is_log, wide=True)
    return g.with_shape(y, sample.shape[:-1] or (1,))
