import pytest

from mx2onnx.testing import floats

X = floats(2, 3, 4)


@pytest.mark.parametrize(
    ("op", "mxnet", "axes"),
    [
        ("transpose", 1, ()),
        ("transpose", 1, (1, 2, 0)),
        ("_np_transpose", 1, None),
        ("_npi_transpose", 2, (-1, 0, 1)),
    ],
)
def test_transpose(roundtrip, op, mxnet, axes):
    assert roundtrip(op, X, axes=axes, mxnet=mxnet).op_types == ["Transpose"]


@pytest.mark.parametrize("dims", [{}, {"dim1": 2}, {"dim1": -1, "dim2": 1}], ids=str)
def test_swap_axes(roundtrip, dims):
    roundtrip("SwapAxis", X, **dims)


def test_move_axes(roundtrip):
    roundtrip("_np_moveaxis", X, source=(0,), destination=(-1,))
    roundtrip("_npi_moveaxis", floats(2, 3, 4, 1), source=(3, -4), destination=(1, 2), mxnet=2)


@pytest.mark.parametrize(("axis", "start"), [(2, 0), (0, 3), (0, -1), (-2, 1)])
def test_roll_axis(roundtrip, axis, start):
    roundtrip("_npi_rollaxis", X, axis=axis, start=start, mxnet=2)


@pytest.mark.parametrize(
    ("op", "axis"),
    [("reverse", 1), ("reverse", (0, 2)), ("_npi_flip", None), ("_npi_flip", (2, 0))],
)
def test_flip(roundtrip, op, axis):
    assert set(roundtrip(op, X, axis=axis).op_types) == {"Gather"}


@pytest.mark.parametrize(("k", "axes"), [(1, (0, 1)), (2, (2, 0)), (-1, (-1, 1)), (4, (0, 2))])
def test_rotate(roundtrip, k, axes):
    roundtrip("_npi_rot90", X, k=k, axes=axes)


@pytest.mark.parametrize(
    ("shift", "axis"),
    [(5, None), (-29, None), (1, 2), (3, (1, -1)), ((-1, 6), (1, 2))],
)
def test_roll(roundtrip, shift, axis):
    roundtrip("_np_roll", X, shift=shift, axis=axis)


def test_roll_of_nothing(roundtrip):
    roundtrip("_npi_roll", floats(2, 0), shift=1, axis=1, mxnet=2)


def test_misfits(refused):
    refused("does not name each axis", "transpose", X, axes=(1, 0))
    refused("axis 3 is out of range", "SwapAxis", X, dim1=3)
    refused("cannot move", "_np_moveaxis", X, source=(0, 1), destination=(2, 2))
    refused("two different axes", "_npi_rot90", X, axes=(1, -2))
    refused("one for each axis", "_np_roll", X, shift=(1, 2), axis=(0, 1, 2))
