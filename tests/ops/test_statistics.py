import numpy as np
import pytest

from mx2onnx.testing import floats, weight


@pytest.mark.parametrize("op", ["_npi_var", "_npi_std"])
def test_spread(roundtrip, op):
    roundtrip(op, floats(2, 3, 4))
    roundtrip(op, floats(2, 3, 4), axis=(0, -1), ddof=1, keepdims=True, dtype="float64", mxnet=2)
    roundtrip(op, np.array([[1, 9, 4], [-7, 2, 0]], "i4"), axis=1)


@pytest.mark.parametrize("returned", [False, True])
@pytest.mark.parametrize(("shape", "axis"), [(None, (1,)), ((3,), (-2,)), ((2, 3, 4), (0, 2))])
def test_average(roundtrip, shape, axis, returned):
    weights = [floats(*shape, low=0.1, seed=1)] if shape else []
    attrs = {"axis": axis, "weighted": bool(shape), "returned": returned}
    roundtrip("_npi_average", floats(2, 3, 4), *weights, outputs=1 + returned, **attrs)


@pytest.mark.parametrize("interpolation", ["linear", "lower", "higher", "midpoint", "nearest"])
def test_percentile(roundtrip, interpolation):
    q = np.array([0, 10, 30, 40, 77, 100], "f4")
    roundtrip("_npi_percentile", floats(2, 4, 3), q, axis=(0, 2), interpolation=interpolation)


@pytest.mark.parametrize("interpolation", ["linear", "midpoint"])
def test_percentile_beside_infinities(roundtrip, interpolation):
    x, q = np.float32([2, -np.inf, 1, np.inf, 3]), np.float32([0, 10, 25, 50, 75, 90, 100])
    roundtrip("_npi_percentile", x, q, interpolation=interpolation)


def test_scalar_percentile(roundtrip):
    roundtrip("_npi_percentile", np.array([[5, 1], [9, 2]], "i4"), q_scalar=40, keepdims=True)


@pytest.mark.parametrize("minlength", [0, 9])
def test_bincount(roundtrip, minlength):
    x = np.array([1, 5, 1, 0, 3], "i4")
    roundtrip("_npi_bincount", x, minlength=minlength, mxnet=2)
    roundtrip("_npi_bincount", x, floats(5), minlength=minlength, mxnet=2, has_weights=True)


@pytest.mark.parametrize("bounds", [(0, 1), (0.5, 0.5), (-0.3, 0.7)])
def test_even_bins(roundtrip, bounds):
    x = np.array([*np.arange(-2, 12) / 10, np.nan, np.inf], "f4").reshape(4, 4)
    roundtrip("_histogram", x, bin_cnt=10, range=bounds, outputs=2)


@pytest.mark.parametrize("edges", [[0, 1, 1, 2.5, 4], [0, 4]])
def test_given_bins(roundtrip, edges):
    x = np.array([-1, 0, 0.5, 1, 2.5, 3, 5, np.nan], "f4")
    roundtrip("_histogram", x, weight(np.array(edges, "f4")), outputs=2)


@pytest.mark.parametrize(("axis", "dtype"), [(None, "f4"), (0, "i4"), (-1, "f8")])
def test_unique(roundtrip, axis, dtype):
    x = np.array([[3, 1, 3, -2], [0, 5, 0, 5], [3, 1, 3, -2]], dtype)
    flags = {"return_index": True, "return_inverse": True, "return_counts": True}
    roundtrip("_npi_unique", x, axis=axis, mxnet=2, outputs=4, **flags)
    roundtrip("_npi_unique", x, axis=axis, mxnet=2, outputs=2, return_counts=True)


def test_unique_of_nothing(roundtrip):
    roundtrip("_npi_unique", floats(2, 0), return_inverse=True, mxnet=2, outputs=2)


def test_variance_of_nothing_with_degrees_of_freedom(roundtrip):
    roundtrip("_npi_var", floats(0, 5), ddof=3, mxnet=2, dynamic=False)


def test_percentile_of_nothing(refused):
    refused("no values", "_npi_percentile", floats(0, 3), q_scalar=40)


def test_more_degrees_of_freedom_than_values(refused):
    refused("exceeds", "_npi_std", floats(2), ddof=3)
