import numpy as np
import pytest

from mx2onnx.testing import floats

LENGTHS = np.array([4, 1, 2.7], "f4")


@pytest.mark.parametrize("op", ["SequenceMask", "SequenceLast"])
@pytest.mark.parametrize(("shape", "axis"), [((4, 3), 0), ((4, 3, 2), 0), ((3, 4, 2, 2), 1)])
def test_lengths(roundtrip, op, shape, axis):
    roundtrip(op, floats(*shape), LENGTHS, use_sequence_length=True, axis=axis)


@pytest.mark.parametrize("op", ["SequenceMask", "SequenceLast", "SequenceReverse"])
def test_without_lengths(roundtrip, op):
    roundtrip(op, floats(4, 3, 2))


def test_last_without_lengths_along_the_second_axis(roundtrip):
    roundtrip("SequenceLast", floats(4, 3, 2), axis=1)


@pytest.mark.parametrize(("dtype", "value"), [("f4", -np.inf), ("i4", -2.5), ("f2", -1e18)])
def test_mask_replaces_whatever_is_there(roundtrip, dtype, value):
    x = floats(4, 3).astype(dtype)
    x[3, 0] = np.nan if dtype != "i4" else 1
    roundtrip("SequenceMask", x, np.array([0, 9, 2], "i4"), use_sequence_length=True, value=value)


@pytest.mark.parametrize("shape", [(4, 3), (4, 3, 2)])
@pytest.mark.parametrize("lengths", [LENGTHS, np.array([0, 3, 4], "i4")])
def test_reverse(roundtrip, shape, lengths):
    roundtrip("SequenceReverse", floats(*shape), lengths, use_sequence_length=True)


def test_lengths_that_do_not_fit(refused):
    refused(r"must be \[2\]", "SequenceLast", floats(4, 2), LENGTHS, use_sequence_length=True)
    refused("no input", "SequenceMask", floats(4, 2), use_sequence_length=True)
