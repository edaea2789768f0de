import numpy as np
import pytest

EDGES = np.float32([0, 0.3, -0.7, 1, -1, 1.5, -2.5, 9, np.inf, -np.inf, np.nan])
REAL_FUNCTIONS = (
    "exp expm1 log log1p log2 log10 sqrt cbrt sin cos tan arcsin arccos arctan sinh cosh tanh "
    "arcsinh arccosh arctanh degrees radians floor ceil rint trunc fix"
)
OTHER_FUNCTIONS = (
    "abs _npi_absolute negative _npi_negative sign _npi_sign _contrib_sign_ste square _npi_square "
    "reciprocal _npi_reciprocal rsqrt rcbrt _contrib_round_ste"
)


@pytest.mark.parametrize("op", REAL_FUNCTIONS.split() + OTHER_FUNCTIONS.split())
def test_floats(roundtrip, op):
    roundtrip(op, EDGES, dynamic=False)


def test_erf(roundtrip):
    roundtrip("erf", EDGES[:-1])  # onnxruntime 1.23 turns NaN into 1.


@pytest.mark.parametrize("name", REAL_FUNCTIONS.split())
def test_integers_give_floats_in_2_0(roundtrip, name):
    roundtrip(f"_npi_{name}", np.int32([0, 1, -1, 2, 9]), mxnet=2, dynamic=False)


def test_result_types_by_version(roundtrip):
    roundtrip("_npi_sqrt", np.uint8([0, 2, 200]), mxnet=2)
    roundtrip("_npi_sqrt", np.uint8([0, 2, 200]))


@pytest.mark.parametrize("op", ["round", "rint", "trunc", "_npi_around"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_halves(roundtrip, op, dtype):
    below_half = np.nextafter(dtype(0.5), dtype(0))
    x = np.array([0.5, 1.5, 2.5, below_half, 1 / np.finfo(dtype).eps + 1], dtype)
    roundtrip(op, np.concatenate([x, -x]), tolerance=0)


@pytest.mark.parametrize("decimals", [2, -1])
def test_around(roundtrip, decimals):
    x = np.float32([0.125, 1.005, 2.675, -0.375, 25, -35, 19])
    roundtrip("_npi_around", x, decimals=decimals, tolerance=1e-6)
    roundtrip("_npi_around", x.astype(np.int32), decimals=decimals)


@pytest.mark.parametrize("op", ["expm1", "log1p"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-6), (np.float64, 1e-14)])
def test_accuracy_near_0(roundtrip, op, dtype, tolerance):
    x = np.array([1e-20, -1e-20, 1e-20, 1e-20, 1e-7, -1e-5, 1e-3], dtype)
    roundtrip(op, x, tolerance=tolerance)


def test_whole_results_are_exact(roundtrip):
    roundtrip("log2", np.float32([2.0**k for k in range(-40, 40)]), tolerance=0)
    roundtrip("log10", np.int64([10**k for k in range(15)]))
    roundtrip("cbrt", np.int32([0, 8, -27, 64, 125, 1000, 999]))


@pytest.mark.parametrize("op", ["sign", "abs", "negative", "floor"])
def test_large_integers(roundtrip, op):
    roundtrip(op, np.int64([0, 2**31 + 5, -(2**40) - 1]))


def test_integers_are_squared_as_float32(roundtrip):
    roundtrip("square", np.int32([-3, 4097]))


def test_float16(roundtrip):
    roundtrip("round", np.float16([0.4998, 1025, -2.5]), tolerance=0)


@pytest.mark.parametrize("attrs", [{}, {"scalar": 0.7}, {"scalar": 3}], ids=str)
def test_smooth_l1(roundtrip, attrs):
    roundtrip("smooth_l1", np.append(EDGES, np.float32(0.1)), **attrs)


@pytest.mark.parametrize("op", ["sinh", "cosh"])
def test_hyperbolic_functions_keep_the_digits_of_float64(roundtrip, op):
    roundtrip(op, np.int64([0, 1, -20, 25]))
    roundtrip(op, np.float64([0, 1e-9, -0.3, 30, -710.2, 711, -np.inf, np.nan]), tolerance=1e-14)


def test_tanh_of_integers(roundtrip):
    roundtrip("tanh", np.int32([-20, -19, 0, 18, 19, 20]))
