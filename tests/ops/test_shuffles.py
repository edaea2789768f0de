import numpy as np
import pytest

from mx2onnx.testing import floats, layer


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_depth_and_space(roundtrip, dtype):
    roundtrip("depth_to_space", floats(2, 8, 2, 3, high=99, dtype=dtype), block_size=2)
    roundtrip("space_to_depth", floats(1, 2, 3, 6, high=99, dtype=dtype), block_size=3)


@pytest.mark.parametrize("op", ["depth_to_space", "space_to_depth"])
def test_incomplete_blocks(refused, op):
    refused("whole blocks", op, floats(1, 6, 3, 4), block_size=2)
    refused("block_size is 0", op, floats(1, 6, 3, 4), block_size=0)


def test_gluon_pixel_shuffle_is_one_node(make_case, check_case):
    x = layer("Reshape", floats(2, 8, 3, 2), shape=(0, -4, -1, 4, 0, 0))
    x = layer("Reshape", x, shape=(0, 0, -4, 2, 2, 0, 0))
    case = make_case(
        "Reshape", layer("transpose", x, axes=(0, 1, 4, 2, 5, 3)), shape=(0, 0, -3, -3)
    )
    assert check_case(case).op_types == ["DepthToSpace"]
    assert case.run([("N", 8, "H", "W")]).op_types == ["DepthToSpace"]


@pytest.mark.parametrize(
    ("split", "order", "merged", "is_one_node"),
    [
        ((2, 2, 2, 2, 3, 2), (0, 3, 4, 1, 5, 2), (0, 0, -1, 4), True),
        ((2, 2, 1, 4, 3, 2), (0, 1, 4, 2, 5, 3), (0, 0, -3, -3), False),
        ((2, 2, 2, 2, 2, 3), (0, 1, 4, 2, 5, 3), (0, 0, -3, -3), False),
        ((2, 2, 2, 2, 3, 2), (0, 1, 4, 2, 5, 3), (0, 0, 4, 6), False),
    ],
)
def test_patterns_like_a_pixel_shuffle(roundtrip, split, order, merged, is_one_node):
    x = layer("transpose", layer("Reshape", floats(2, 8, 3, 2), shape=split), axes=order)
    assert (roundtrip("Reshape", x, shape=merged).op_types == ["DepthToSpace"]) == is_one_node


def test_channel_shuffle(make_case, check_case):
    x = layer("Reshape", floats(2, 6, 2, 3), shape=(0, -4, 2, -1, -2))
    case = make_case("Reshape", layer("SwapAxis", x, dim1=1, dim2=2), shape=(0, -3, -2))
    shapes = [("N", 6, "H", "W")]
    assert check_case(case, dynamic=shapes).op_types == ["Reshape", "Transpose", "Reshape"]
    assert case.run(shapes).op_types == ["Gather"]
