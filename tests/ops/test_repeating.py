import numpy as np
import pytest

from mx2onnx.testing import floats, layer

X = floats(2, 1, 3, 1)


@pytest.mark.parametrize(
    ("op", "attrs"),
    [
        ("broadcast_to", {"shape": (0, 4, 3, 0)}),
        ("broadcast_axis", {"axis": (1, 3), "size": (2, 3)}),
        ("_npi_broadcast_to", {"shape": (2, -2, 2, 3, -2)}),
    ],
)
def test_broadcast(roundtrip, op, attrs):
    assert roundtrip(op, X, **attrs).op_types == ["Expand"]


def test_broadcast_scalars_and_to_nothing(roundtrip):
    roundtrip("_npi_broadcast_to", floats(), shape=(2, 1))
    roundtrip("_npi_broadcast_to", floats(1, 2), shape=(0, 2))


def test_broadcast_like(roundtrip):
    roundtrip("broadcast_like", X, floats(2, 2, 3, 4))
    roundtrip("broadcast_like", X, floats(4, 2), lhs_axes=(-1, 1), rhs_axes=(0, -1))


@pytest.mark.parametrize("reps", [(), (2,), (2, 1), (1, 1, 1), (2, 1, 3)], ids=str)
def test_tile(roundtrip, reps):
    roundtrip("tile", floats(2, 3), reps=reps)


def test_numpy_tile(roundtrip):
    roundtrip("_npi_tile", floats(2, 3), reps=(0, 2))
    roundtrip("_npi_tile", floats(), reps=(3,))


@pytest.mark.parametrize("axis", [None, 0, 1, -2])
@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_repeat(roundtrip, axis, dtype):
    roundtrip("repeat", (X * 9).astype(dtype), repeats=3, axis=axis)


def test_no_repeats(roundtrip):
    roundtrip("_np_repeat", X, repeats=0, axis=2)


def test_upsampling_by_repeats_is_one_node(make_case, check_case):
    wide = layer("repeat", floats(1, 2, 3, 4), repeats=7, axis=-1)
    case = make_case("repeat", wide, repeats=2, axis=-2)
    assert check_case(case).op_types == ["Resize"]
    assert case.run([("N", 2, "H", "W")]).op_types == ["Resize"]


@pytest.mark.parametrize(("repeats", "axis"), [((2,), 0), ((0, 3), -2), ((1, 2, 0, 0, 3, 1), None)])
def test_repeats_for_each_item(roundtrip, repeats, axis):
    roundtrip("_npi_repeats", floats(2, 3), repeats=repeats, axis=axis, mxnet=2)


def test_misfits(refused):
    refused("cannot be broadcast", "broadcast_to", X, shape=(4, 1, 3, 1))
    refused("are 2 and 1", "broadcast_axis", X, axis=0, size=4)
    refused("are 3 and 1", "broadcast_like", X, floats(2, 1, 1, 1))
    refused("cannot be -2", "_npi_broadcast_to", floats(3), shape=(-2, 3))
    refused("scrambles", "_npi_repeats", X, repeats=(2,), axis=2)
    refused("cannot be -1", "tile", X, reps=(-1,))
