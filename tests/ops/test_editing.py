import numpy as np
import pytest

from mx2onnx.testing import floats, weight

X = floats(3, 4)


@pytest.mark.parametrize(
    "attrs",
    [
        {"int_ind": 0, "axis": 0},
        {"int_ind": -2},
        {"start": 1, "step": 2, "axis": -1},
        {"start": -2, "stop": 2, "step": -3},
        {"start": 2, "stop": 1, "step": 1, "axis": 0},
    ],
    ids=str,
)
def test_delete(roundtrip, attrs):
    roundtrip("_npi_delete", X, mxnet=2, **attrs)


@pytest.mark.parametrize("indices", [np.int64([3, 1, 3, -1, 4, 9]), np.float32([[-0.5, 2.5]])])
def test_delete_by_a_tensor(roundtrip, indices):
    roundtrip("_npi_delete", X, indices, axis=1, mxnet=2)
    assert roundtrip("_npi_delete", X, weight(indices), axis=1, mxnet=2).op_types == ["Gather"]


@pytest.mark.parametrize(
    ("shape", "attrs"),
    [
        ((3,), {"int_ind": 1, "axis": 1}),
        ((2, 3), {"int_ind": -1, "axis": 1}),
        ((2, 1), {"int_ind": 3, "axis": 0}),
        ((2,), {"int_ind": 0}),
    ],
    ids=str,
)
def test_insert_at_a_number(roundtrip, shape, attrs):
    roundtrip("_npi_insert_scalar", X, floats(*shape, high=9, dtype=np.int32), **attrs)


@pytest.mark.parametrize(
    ("shape", "attrs"),
    [((3, 2), {"step": -2}), ((3, 2), {"start": 1, "stop": 2, "step": 1}), ((), {"step": 3})],
    ids=str,
)
def test_insert_at_a_slice(roundtrip, shape, attrs):
    roundtrip("_npi_insert_slice", X, floats(*shape), axis=1, **attrs)


def test_insert_at_an_empty_slice_whose_length_broadcasts_to_0(roundtrip):
    roundtrip("_npi_insert_slice", floats(4, 6, 3), floats(1), start=1, stop=-3, step=-3, mxnet=2)


@pytest.mark.parametrize(
    ("shape", "indices"), [((3, 3), -1), ((3, 2), [2]), ((4,), [4, 1, -3, 0]), ((3, 1), [2, 2])]
)
def test_insert_at_a_tensor(roundtrip, shape, indices):
    roundtrip("_npi_insert_tensor", X, floats(*shape), np.array(indices, np.int64), axis=1)


def test_insert_ignores_the_other_kinds_of_place(roundtrip, refused):
    roundtrip("_npi_insert_slice", X, floats(1), start=1, step=4, int_ind=2)
    refused("what to insert", "_npi_insert_scalar", X, val=3, step=-2)


def test_insert_a_number(roundtrip):
    roundtrip("_npi_insert_scalar", X, val=2.5, int_ind=1)
    roundtrip("_npi_insert_tensor", X.astype(np.int32), np.int64([5]), val=-2.5)


@pytest.mark.parametrize(("n", "axis"), [(0, 0), (1, -1), (3, 1), (4, 0)])
def test_diff(roundtrip, n, axis):
    roundtrip("_npi_diff", X, n=n, axis=axis)


def test_ediff1d(roundtrip):
    roundtrip("_npi_ediff1d", X)
    roundtrip("_npi_ediff1d", X, floats(2, 1), to_end_arr_given=True, to_begin_scalar=7)
    roundtrip("_npi_ediff1d", floats(1), floats(), to_begin_arr_given=True, to_end_scalar=-1)


def test_misfits(refused):
    refused("do not lie within", "_npi_delete", X, int_ind=3, axis=0)
    refused("what to delete", "_npi_delete", X)
    refused("do not lie within", "_npi_insert_scalar", X, val=0, int_ind=4, axis=0)
    refused("what to insert", "_npi_insert_tensor", X, floats(3))
    refused("do not match", "_npi_ediff1d", X, to_end_arr_given=True)
