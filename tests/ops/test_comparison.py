import numpy as np
import pytest

from mx2onnx.testing import floats, weight

EDGES = np.float32([0, 0.5, -2, 2, np.inf, -np.inf, np.nan])
INTEGERS = np.int32([0, 1, 2, 3, -2, -3])
LOGIC = ["logical_and", "logical_or", "logical_xor"]
PREDICATES = (
    "logical_not _npi_logical_not _npi_isnan _npi_isinf _npi_isposinf _npi_isneginf _npi_isfinite"
)


@pytest.mark.parametrize(
    "name", ["equal", "not_equal", "greater", "greater_equal", "lesser", "lesser_equal", *LOGIC]
)
def test_classic(roundtrip, name):
    roundtrip(f"broadcast_{name}", EDGES[:, None], EDGES)
    roundtrip(f"_{name}", INTEGERS, np.int32([0, 2, 2, 0, -3, 1]), dynamic=False)
    roundtrip(f"_{name}_scalar", INTEGERS, scalar=2.5, dynamic=False)


@pytest.mark.parametrize(
    "name", ["equal", "not_equal", "greater", "greater_equal", "less", "less_equal", *LOGIC]
)
def test_numpy(roundtrip, name):
    roundtrip(f"_npi_{name}", EDGES[:, None], INTEGERS, mxnet=2, dynamic=False)
    roundtrip(f"_npi_{name}_scalar", INTEGERS, scalar=2.5, is_int=False, mxnet=2, dynamic=False)


def test_mixed_types_compare_exactly(roundtrip):
    roundtrip("_npi_equal", np.int32([2**24, 2**24 + 1]), np.float32([2**24]), mxnet=2)


def test_truth_values_are_ordered(roundtrip):
    roundtrip("_npi_less", np.array([[False], [True]]), np.array([False, True]))


@pytest.mark.parametrize("op", PREDICATES.split())
def test_predicates(roundtrip, op):
    roundtrip(op, EDGES)


@pytest.mark.parametrize("op", ["_npi_isnan", "_npi_isfinite"])
def test_integers_are_finite(roundtrip, op):
    roundtrip(op, INTEGERS)


@pytest.mark.parametrize(
    ("other", "attrs"),
    [
        (EDGES, {}),
        (EDGES, {"equal_nan": False}),
        (EDGES + 0.1, {"atol": 0.2}),
        (EDGES * 1.1, {"rtol": 0.095}),
        (EDGES / 1.1, {"rtol": 0.095}),
    ],
)
def test_allclose(roundtrip, other, attrs):
    roundtrip("_contrib_allclose", EDGES, other, numpy=True, **attrs)


def test_constraint_check(roundtrip, make_case, refused):
    roundtrip("_npx_constraint_check", np.ones((2, 3), bool), msg="positive")
    with pytest.raises(Exception, match="out of data bounds"):
        make_case("_npx_constraint_check", np.array([True, False])).run()
    refused("positive", "_npx_constraint_check", weight([True, False]), msg="positive")


@pytest.mark.parametrize("condition", [EDGES[:3], np.int8([[1, 0, 0]] * 3)], ids=["rows", "items"])
def test_where(roundtrip, condition):
    roundtrip("where", condition, floats(3, 3), floats(3, 3, seed=1))


def test_where_does_not_broadcast(refused):
    refused("are 2 and 3", "where", floats(3), floats(2, 3), floats(2, 3))
    refused("must be", "where", floats(1, 3), floats(2, 3), floats(2, 3))


def test_numpy_where(roundtrip):
    condition = np.array([[True], [False]])
    roundtrip("_npi_where", condition, floats(3), floats(2, 1, 1))
    roundtrip("_npi_where", condition, INTEGERS > 0, INTEGERS < 2)
    roundtrip("_npi_where_lscalar", condition, INTEGERS, scalar=-1e18)
    roundtrip("_npi_where_rscalar", condition, floats(3, dtype="f2"), scalar=-1e18)
    roundtrip("_npi_where_scalar2", EDGES, x=1.5, y=-2)


def test_clip(roundtrip):
    assert roundtrip("clip", EDGES, a_min=0, a_max=1.5).op_types == ["Clip"]


@pytest.mark.parametrize(
    ("x", "low", "high"),
    [
        (EDGES, 1, -1),
        (EDGES, 0, np.inf),
        (EDGES.astype(np.float64), -0.1, 0.1),
        (INTEGERS, -2.5, 1.5),
        (np.uint8([0, 7, 255]), -5, 1000),
        (np.int64([2**62 + 1, -5]), 0, np.inf),
    ],
)
def test_clip_bounds(roundtrip, x, low, high):
    roundtrip("clip", x, a_min=low, a_max=high, tolerance=0)


def test_nan_to_num(roundtrip):
    roundtrip("_npi_nan_to_num", EDGES, tolerance=0)
    roundtrip("_npi_nan_to_num", EDGES.astype(np.float16), nan=1, posinf=2, neginf=3, copy=False)
    roundtrip("_npi_nan_to_num", INTEGERS)
