import numpy as np
import pytest

from mx2onnx.testing import floats, weight

X = floats(4, 5, 3)
SLICES = [
    {"begin": (1,), "end": (3,)},
    {"begin": (None, 1), "end": (2, None), "step": None},
    {"begin": (-9, -3, 0), "end": (99, -1, 3), "step": (3, None, 2)},
    {"begin": (None, 9), "end": (None, 0), "step": (-1, -2)},
    {"begin": (-2, 3), "end": (-9, -4), "step": (-1, -1)},
]


@pytest.mark.parametrize("attrs", SLICES, ids=str)
def test_slice(roundtrip, attrs):
    roundtrip("slice", X, **attrs)


def test_empty_slice(roundtrip):
    roundtrip("_npi_slice", X, begin=(3, 7), end=(1, 9))
    roundtrip("_npi_slice", X, begin=(-6,), end=(None,), step=(-2,))


@pytest.mark.parametrize(
    ("axis", "begin", "end"), [(1, 1, 3), (-1, 1, None), (0, -3, -1), (1, -4, 4), (1, 0, -2)]
)
def test_slice_axis(roundtrip, axis, begin, end):
    assert roundtrip("slice_axis", X, axis=axis, begin=begin, end=end).op_types == ["Slice"]


@pytest.mark.parametrize(
    ("like", "axes"), [((2, 3, 3), ()), ((2, 3), (0, 1)), ((9, 9, 2, 9), (-1,))]
)
def test_slice_like(roundtrip, like, axes):
    assert roundtrip("slice_like", X, floats(*like), axes=axes).op_types == ["Slice"]


def test_stored_anchors_are_cut_while_exporting(roundtrip):
    model = roundtrip("slice_like", weight(floats(1, 1, 8, 8)), floats(2, 3, 2, 4), axes=(2, 3))
    assert "Slice" not in model.op_types


@pytest.mark.parametrize("attrs", SLICES[::2], ids=str)
def test_slice_assign(roundtrip, mxnet_result, attrs):
    (part,) = mxnet_result("slice", X, **attrs)
    roundtrip("_slice_assign", X, floats(*part.shape, seed=1), **attrs)
    roundtrip("_slice_assign_scalar", X.astype(np.int32), scalar=-7.5, **attrs)


def test_misfits(refused):
    refused("no step may be 0", "slice", X, begin=(0,), end=(2,), step=(0,))
    refused("fewer axes than it is indexed along", "slice", X, begin=(0,) * 4, end=(1,) * 4)
    refused("do not lie within", "slice_axis", X, axis=0, begin=2, end=5)
    refused("exceeds", "slice_like", X, floats(4, 6, 3))
    refused(r"must be \[2, 5, 3\]", "_slice_assign", X, floats(1, 5, 3), begin=(1,), end=(3,))


def test_a_scalar_has_no_slices(refused):
    refused("at least 1 axis", "_slice_assign_scalar", floats(), begin=(), end=(), numpy=True)
    refused("at least 1 axis", "slice_like", floats(), floats(), numpy=True)
