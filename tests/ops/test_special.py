import math

import numpy as np
import pytest

from mx2onnx.testing import floats

POINTS = [0.01, 0.5, 1, 2, 3.7, 9.99, 10, 30.5, -0.3, -1.5, -4.001, -12.25]
POLES = [0, -0.0, -3, np.inf, -np.inf, np.nan]


@pytest.mark.parametrize("op", ["gamma", "gammaln"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-6), (np.float64, 1e-13)])
def test_gamma(roundtrip, op, dtype, tolerance):
    roundtrip(op, np.array(POINTS + POLES, dtype), tolerance=tolerance, dynamic=False)


def test_factorials_are_exact(roundtrip):
    roundtrip("gamma", np.arange(1, 13, dtype=np.int64))


def test_gammaln_near_its_roots_and_far_out(roundtrip):
    roundtrip("gammaln", np.float32([0.99999, 1.00001, 1.99999, 2.00001]), tolerance=1e-6)
    roundtrip("gammaln", np.float64([1e-300, 1e300, -1e-300]), tolerance=1e-13)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_digamma(roundtrip, dtype):
    roundtrip("digamma", np.array(POINTS + POLES, dtype), mxnet=2, numpy=True, tolerance=1e-6)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-6), (np.float64, 1e-13)])
def test_erfinv(roundtrip, dtype, tolerance):
    x = np.array([0, 1e-9, 0.1, -0.5, 0.9, -0.999, 1 - 2**-23, 1, -1, 1.5, np.nan], dtype)
    roundtrip("erfinv", x, tolerance=tolerance)


def test_erfinv_in_the_far_tail(make_case):
    """MXNet itself loses digits here, so the result is taken back through erfc."""
    gaps = 2.0 ** -np.arange(1, 54)
    (y,) = make_case("erfinv", 1 - gaps).run().outputs
    np.testing.assert_allclose([math.erfc(value) for value in y], gaps, rtol=1e-11)


def positive(*shape, seed=0):
    return floats(*shape, low=0.1, high=0.9, seed=seed)


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("uniform", 2),
        ("normal", 2),
        ("gamma", 2),
        ("exponential", 1),
        ("poisson", 1),
        ("negative_binomial", 2),
        ("generalized_negative_binomial", 2),
    ],
)
def test_densities(roundtrip, name, count):
    parameters = [positive(2) + 1, positive(2, seed=1)][:count]
    roundtrip(f"_random_pdf_{name}", positive(2, 3) * 5, *parameters, dynamic=False)


@pytest.mark.parametrize("name", ["uniform", "normal"])
@pytest.mark.parametrize("shape", [(2, 3), (2, 3, 1, 2)])
def test_log_densities(roundtrip, name, shape):
    parameters = positive(2, 3), positive(2, 3, seed=1) + 1
    roundtrip(f"_random_pdf_{name}", floats(*shape), *parameters, is_log=True)


@pytest.mark.parametrize(("samples", "alphas"), [((3,), (3,)), ((2, 4, 3), (2, 3))])
def test_dirichlet(roundtrip, samples, alphas):
    roundtrip("_random_pdf_dirichlet", positive(*samples), positive(*alphas, seed=1) * 4)


def test_parameters_that_do_not_fit(refused):
    refused("must be", "_random_pdf_poisson", positive(2, 3), positive(3))
    refused("does not fit the samples", "_random_pdf_poisson", positive(2), positive(2, 3))


def test_negative_scales_give_negative_densities(roundtrip):
    roundtrip("_random_pdf_normal", floats(2, 3), floats(2), np.float32([-1.5, 2]))
    roundtrip("_random_pdf_exponential", floats(2, 3), np.float32([-1.5, 0]))


def test_integers(roundtrip, refused):
    x = np.arange(-7, 8, dtype=np.int32)
    roundtrip("erf", x)
    roundtrip("digamma", x, mxnet=2, numpy=True)
    refused("takes floats", "erfinv", x)


def test_the_logarithms_of_densities_with_one_parameter(roundtrip):
    roundtrip("_random_pdf_dirichlet", positive(2, 4, 3), positive(2, 3) * 4, is_log=True)
    roundtrip("_random_pdf_exponential", positive(2, 3), positive(2), is_log=True)
