"""Gamma and Poisson draws, over the whole range of their parameters."""

import numpy as np
import pytest
from distributions import FALSE_ALARM, draws, p_value, with_mean
from scipy import stats

from mx2onnx.testing import layer

# Each method changes course at a shape of 1 and at a rate of 10.
SIZES = [0.01, 0.3, 0.99, 1, 2.5, 9.99, 10, 37, 1e3, 1e6]


@pytest.mark.parametrize(
    ("op", "law", "rows"),
    [
        (
            "_sample_gamma",
            lambda alpha, scale: stats.gamma(alpha, 0, scale),
            [*zip(SIZES, reversed(SIZES)), (0.01, 0.01), (1e6, 1e6)],
        ),
        ("_sample_poisson", stats.poisson, [(rate,) for rate in SIZES]),
        (
            "_sample_negative_binomial",
            stats.nbinom,
            [(0.01, 0.01), (0.01, 0.9), (1, 1e-5), (7, 0.4), (1e6, 0.5), (1e6, 0.99999)],
        ),
        (
            "_sample_generalized_negative_binomial",
            with_mean,
            [(0.01, 0.01), (0.01, 100), (10, 1e-6), (1e6, 1e-6), (1e6, 0.01), (1e3, 100)],
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_parameters_from_a_hundredth_to_a_million(make_case, op, law, rows):
    """MXNet's own float32 arithmetic is too coarse for the largest, so scipy alone is the judge."""
    rows = np.float32(rows)
    (runs,) = draws(make_case(op, *rows.T, shape=20_000), repeats=2)
    for index, row in enumerate(rows.tolist()):
        assert p_value(runs[:, index], law(*row)) > FALSE_ALARM, row


def test_students_t_as_gluonts_builds_it(make_case):
    nu, zeros = np.full(20_000, 2.5, np.float32), np.zeros(20_000, np.float32)
    precision = layer("_sample_gamma", nu / 2, 2 / nu)
    (runs,) = draws(make_case("_sample_normal", zeros, layer("rsqrt", precision)), True, repeats=3)
    assert p_value(runs, stats.t(2.5)) > FALSE_ALARM


def test_degenerate_parameters_give_zeros_and_nan_gives_nan(make_case, mxnet_result):
    zero, one, nan = np.float32([[0], [1], [np.nan]])
    for op, inputs in [
        ("_sample_gamma", [zero, one]),
        ("_sample_gamma", [one, zero]),
        ("_sample_poisson", [zero]),
        ("_sample_negative_binomial", [one + 2, one]),
        ("_sample_generalized_negative_binomial", [zero, one]),
    ]:
        make_case(op, *inputs, shape=50).check(mxnet_result(op, *inputs, shape=50))
        assert np.isnan(make_case(op, nan, *inputs[1:]).run().outputs[0]).all()


@pytest.mark.parametrize("rate", [3, 30])
def test_poisson_where_one_method_has_no_places(make_case, rate):
    (runs,) = draws(make_case("_sample_poisson", np.full(1, rate, np.float32)), True, repeats=3000)
    assert p_value(runs, stats.poisson(rate)) > FALSE_ALARM
