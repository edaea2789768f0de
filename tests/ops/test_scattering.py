import numpy as np
import pytest

from mx2onnx.testing import floats, layer


def test_scatter_nd(roundtrip):
    pairs = np.float32([[0, 2, 1.5], [3, 0, 1]])
    roundtrip("scatter_nd", floats(3), pairs, shape=(3, 4), dynamic=[("K",), (2, "K")])
    rows, values = np.int32([[[3], [0]]]), floats(2, 1, 3, high=9, dtype=np.int32)
    roundtrip("scatter_nd", values, rows, shape=(4, 3), dynamic=[("K", 1, 3), (1, "K", 1)])


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_index_copy(roundtrip, dtype):
    roundtrip("_contrib_index_copy", floats(4, 3), np.array([3, 1], dtype), floats(2, 3))


@pytest.mark.parametrize("op", ["_npx_index_add", "_npx_index_update"])
@pytest.mark.parametrize(
    ("indices", "shape"),
    [(1, (4, 2)), ([2, 0], (2, 1, 2)), ([[0, 2], [3, 1]], ()), ([[0, 2], [3, 1], [1, 0]], (2,))],
    ids=str,
)
def test_index_add_and_update(roundtrip, op, indices, shape):
    arrays = floats(3, 4, 2), np.array(indices, np.int32), floats(*shape)
    first_opset = 16 if op == "_npx_index_add" else 11
    roundtrip(op, *arrays, dynamic=[("A", "B", "C"), None, None], mxnet=2, first_opset=first_opset)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int64])
def test_repeated_positions_add_up(roundtrip, dtype):
    x, values = floats(3, 2, high=9, dtype=dtype), floats(4, 2, high=9, dtype=dtype)
    roundtrip("_npx_index_add", x, np.int64([1, 1, 0, 1]), values, mxnet=2, first_opset=16)


def test_misfits(refused):
    refused("its update", "scatter_nd", floats(2), floats(2, 3), shape=(3, 4))
    refused("do not fit", "_npx_index_add", floats(3), np.zeros((2, 1), np.int32), floats())


def test_scatter_into_an_array(roundtrip):
    """MXNet assigns only to an array that it may overwrite, which an input is not."""
    x, indices = layer("negative", floats(4, 3, 2)), np.float32([[0, 3], [2, 1]])
    roundtrip("_scatter_set_nd", x, floats(2, 2), indices, shape=(4, 3, 2), dynamic=False)
