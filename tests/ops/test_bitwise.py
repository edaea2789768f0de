import numpy as np
import pytest

from mx2onnx.testing import floats

NUMBERS = np.int64([0, 1, -1, 12, -18, 90, 2**62 + 2**31 + 5, -(2**40) - 3])
COUNTS = np.int64([0, 1, 7, 8, 31, 40, 63, 64, -1])


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("and", "int64"), ("or", "int32"), ("xor", "int8"), ("xor", "uint8")],
)
def test_bits(roundtrip, name, dtype):
    x = NUMBERS.astype(dtype)
    roundtrip(f"_npi_bitwise_{name}", x[:, None], x)
    roundtrip(f"_npi_bitwise_{name}_scalar", x, scalar=-6)


def test_bits_of_truth_values(roundtrip):
    roundtrip("_npi_bitwise_or", np.array([[False], [True]]), np.array([False, True]), mxnet=2)


def test_rank_0(roundtrip):
    roundtrip("_npi_bitwise_and", np.int32(-3), np.int32(14))


@pytest.mark.parametrize("dtype", ["int64", "uint8", "bool"])
def test_not(roundtrip, dtype):
    roundtrip("_npi_bitwise_not", NUMBERS.astype(dtype))


@pytest.mark.parametrize("side", ["left", "right"])
def test_shifts(roundtrip, side):
    for dtype in ("int64", "int8"):
        x, counts = NUMBERS[:, None].astype(dtype), COUNTS.astype(dtype)
        roundtrip(f"_npi_bitwise_{side}_shift", x, counts, mxnet=2)


@pytest.mark.parametrize("side", ["left", "right"])
def test_shifts_with_a_scalar(roundtrip, mxnet_result, side):
    """MXNet cannot bind these symbols, as their gradients are broken, so it shifts by tensors."""
    op, x, counts = f"bitwise_{side}_shift", NUMBERS.astype("uint8"), np.int32([0, 3, 31])
    expected = mxnet_result(f"_npi_{op}", x, np.uint8([3]), mxnet=2)
    roundtrip(f"_npi_{op}_scalar", x, scalar=3, mxnet=2, expected=expected)
    expected = mxnet_result(f"_npi_{op}", np.int32([-77]), counts, mxnet=2)
    roundtrip(f"_npi_r{op}_scalar", counts, scalar=-77, mxnet=2, expected=expected)


@pytest.mark.parametrize("name", ["gcd", "lcm"])
def test_common_divisors(roundtrip, name):
    x = np.int32([0, 1, 12, -18, 90, 6765, 10946])
    roundtrip(f"_npi_{name}", x[:, None], x, mxnet=2)
    roundtrip(f"_npi_{name}_scalar", x, scalar=-30, mxnet=2)


def test_floats_are_refused(refused):
    refused("takes integers", "_npi_bitwise_and", floats(2), floats(2))
    refused("takes integers", "_npi_lcm_scalar", floats(2), scalar=2)
