import numpy as np
import pytest

from mx2onnx.testing import floats

KNOTS, HEIGHTS = np.float64([-1, 0.5, 0.5, 3]), np.float64([4, -2, 1, 7])
POINTS = np.float64([[-5, -1, 0, 0.5], [2, 3, 3.5, 11]])


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_quadratic(roundtrip, dtype):
    roundtrip("_contrib_quadratic", (floats(2, 3) * 4).astype(dtype), a=0.5, b=-2, c=1.25)


@pytest.mark.parametrize("count", [1, 4, 20])
def test_polyval(roundtrip, count):
    roundtrip("_npi_polyval", floats(count), floats(2, 3, low=-1, high=1))


@pytest.mark.parametrize("attrs", [{}, {"left": 9, "right": -9}], ids=str)
def test_interp(roundtrip, attrs):
    roundtrip("_npi_interp", KNOTS, HEIGHTS, POINTS, mxnet=2, **attrs)


@pytest.mark.parametrize("period", [2.5, -2.5])
def test_periodic_interp(roundtrip, period):
    knots = np.float64([4, -0.2, 1, 0.4])
    roundtrip("_npi_interp", knots, HEIGHTS, POINTS, period=period, mxnet=2)


def test_interp_of_a_scalar(roundtrip):
    roundtrip("_npi_interp", KNOTS, HEIGHTS, x_scalar=1.5, x_is_scalar=True, mxnet=2)


def test_interp_with_one_knot(roundtrip):
    roundtrip("_npi_interp", KNOTS[:1], HEIGHTS[:1], POINTS, mxnet=2)


def test_interp_misfits(refused):
    refused("its list of heights", "_npi_interp", KNOTS, HEIGHTS[:2], POINTS)
    refused("period must not be 0", "_npi_interp", KNOTS, HEIGHTS, POINTS, period=0)
