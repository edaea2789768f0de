import numpy as np
import pytest

from mx2onnx.testing import floats

TIES = np.array([[1, 3, 3, 0, 0], [2, 2, 2, 2, 2], [-np.inf, 4, np.inf, 4, np.inf]], "f4")


@pytest.mark.parametrize("op", ["argmax", "argmin", "_npi_argmax", "_npi_argmin"])
@pytest.mark.parametrize(
    ("axis", "keepdims"), [(None, False), (None, True), (-1, False), (0, True)]
)
def test_first_extreme(roundtrip, op, axis, keepdims):
    roundtrip(op, TIES, axis=axis, keepdims=keepdims)


@pytest.mark.parametrize("op", ["argmax", "_npi_argmax"])
def test_vector_of_integers(roundtrip, op):
    roundtrip(op, np.array([1, 7, 3], "i4"), axis=0)


def test_scalar(roundtrip):
    roundtrip("_npi_argmin", floats(), axis=0)


@pytest.mark.parametrize("shape", [(2, 5), (2, 3, 4)])
def test_argmax_channel(roundtrip, shape):
    roundtrip("argmax_channel", floats(*shape))


@pytest.mark.parametrize("op", ["sort", "argsort"])
@pytest.mark.parametrize(("axis", "is_ascend"), [(None, True), (0, False), (-1, False)])
def test_sorting(roundtrip, op, axis, is_ascend):
    roundtrip(op, TIES, axis=axis, is_ascend=is_ascend)


@pytest.mark.parametrize("ret_typ", ["value", "indices", "mask", "both"])
@pytest.mark.parametrize(
    ("axis", "k", "is_ascend"), [(None, 3, False), (1, 2, True), (-1, 0, False)]
)
def test_topk(roundtrip, ret_typ, axis, k, is_ascend):
    attrs = {"axis": axis, "k": k, "is_ascend": is_ascend, "ret_typ": ret_typ}
    roundtrip("topk", floats(2, 3, 4), outputs=1 + (ret_typ == "both"), **attrs)


@pytest.mark.parametrize("dtype", ["uint8", "int64", "float64"])
def test_types(roundtrip, dtype):
    x = np.array([[9, 200, 4], [7, 1, 30]], dtype)
    roundtrip("topk", x, k=2, ret_typ="both", dtype="int32", outputs=2)


def test_sorting_nothing(roundtrip):
    roundtrip("argsort", floats(2, 0), numpy=True)


def test_too_few_values(refused):
    refused("picks 4 of the 3", "topk", floats(2, 3), k=4)
    refused("no values", "_npi_argmax", floats(2, 0), axis=1)


def test_the_type_of_sorted_indices(roundtrip):
    roundtrip("argsort", floats(2, 5), dtype="int32")
