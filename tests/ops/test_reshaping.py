import numpy as np
import pytest

from mx2onnx.testing import floats, layer, weight


@pytest.mark.parametrize(
    ("shape", "reverse"),
    [
        ((4, 0, 2), False),
        ((6, 1, -1), False),
        ((-1, 0), False),
        ((-1, 0), True),
        ((-2, 1, 1), False),
        ((0, -3), False),
        ((-2, -3), True),
        ((0, 0, -4, -1, 2), False),
        ((-4, 1, 2, -2), False),
        ((-2, -1, 2, -4), True),
        ((2, 3, 4, 1, 1), False),
    ],
    ids=str,
)
def test_codes(roundtrip, shape, reverse):
    model = roundtrip("Reshape", floats(2, 3, 4), shape=shape, reverse=reverse)
    assert model.op_types == ["Reshape"]


def test_dynamic_axes_keep_their_names_and_need_no_shape_node(make_case):
    result = make_case("Reshape", floats(2, 3, 4, 5), shape=(0, 0, -1)).run([("N", 3, "H", "W")])
    assert result.op_types == ["Reshape"]
    dims = result.model.graph.output[0].type.tensor_type.shape.dim
    assert [dim.dim_param or dim.dim_value for dim in dims] == ["N", 3, "H*W"]


def test_literal_shape_fixes_a_dynamic_axis(make_case):
    result = make_case("Reshape", floats(2, 6), shape=(4, 3)).run([("N", 6)])
    assert "fixes the axis 'N' at 2" in result.warnings[0]


@pytest.mark.parametrize(
    ("target", "keep"), [((4, 6), False), ((0, 8), False), ((0, 0), True), ((9, 6, 0), True)]
)
def test_old_target_shape(roundtrip, target, keep):
    roundtrip("Reshape", floats(2, 3, 4), shape=(), target_shape=target, keep_highest=keep)


@pytest.mark.parametrize(
    ("message", "shape"),
    [
        ("does not fit", (0, 0, 0)),
        ("does not fit", (0, -3)),
        ("does not fit", (-4, 2)),
        ("cannot be reshaped", (-1, -1)),
        ("cannot be reshaped", (-1, 5)),
        ("are 12 and 10", (2, 5)),
        ("are 6 and 4", (0, -4, -1, 4)),
        ("cannot be split", (-4, -1, -1, 0)),
        ("not a valid size or code", (-5,)),
        ("no target shape", ()),
    ],
)
def test_bad_targets(refused, message, shape):
    refused(message, "Reshape", floats(2, 6), shape=shape)


@pytest.mark.parametrize(
    ("source", "target", "reverse"),
    [
        ((2, 3, 8), (-2, -2, 2, -1), False),
        ((1, 3, 1, 2), (-3, -2, -3, -1), False),
        ((2, 3, 4), (-5, -4), False),
        ((2, 3, 4), (-4, -5), True),
        ((8, 3), (-6, 2, -1, -4), False),
        ((1, 1), (), False),
        ((2, 0, 3), (0, 5), False),
    ],
)
def test_numpy_codes(roundtrip, source, target, reverse):
    roundtrip("_npx_reshape", floats(*source), newshape=target, reverse=reverse, mxnet=2)


@pytest.mark.parametrize(
    ("source", "target"), [((2, 3), (3, -1)), ((), (1, 1)), ((1,), ()), ((0, 3), (-1, 2))]
)
def test_numpy_reshape(roundtrip, source, target):
    roundtrip("_np_reshape", floats(*source), newshape=target)


def test_dynamic_reshape(roundtrip):
    x, op, mode = floats(2, 3, 4), "_contrib_dynamic_reshape", {"mxnet": 2, "numpy": True}
    roundtrip(op, x, np.int32([0, -1, 2]), dynamic=[("N", 3, "W"), None], **mode)
    roundtrip(op, x, weight(np.float32([-3, -2])), **mode)
    roundtrip(op, x, layer("shape_array", floats(4, 6)), **mode)


@pytest.mark.parametrize(
    ("like", "ranges"),
    [
        ((6, 4), {}),
        ((5, 3, 2), {"lhs_begin": 0, "lhs_end": 2, "rhs_begin": 1, "rhs_end": None}),
        ((2, 2, 7), {"lhs_begin": -1, "rhs_end": -1}),
    ],
)
def test_reshape_like(roundtrip, like, ranges):
    roundtrip("reshape_like", floats(2, 3, 4), floats(*like), **ranges)


def test_reshape_like_misfits(refused):
    refused("no axes from 1 to 3", "reshape_like", floats(2, 3), floats(3), lhs_begin=1, lhs_end=3)
    refused("are 6 and 5", "reshape_like", floats(2, 3), floats(5))


@pytest.mark.parametrize("shape", [(3,), (2, 3), (2, 3, 1, 2)])
def test_flatten(roundtrip, shape):
    roundtrip("Flatten", floats(*shape))


@pytest.mark.parametrize("axis", [0, 2, -1, -3])
def test_expand_dims(roundtrip, axis):
    assert roundtrip("expand_dims", floats(2, 3), axis=axis).op_types == ["Unsqueeze"]


@pytest.mark.parametrize(("op", "mxnet"), [("squeeze", 1), ("_np_squeeze", 1), ("_npi_squeeze", 2)])
def test_squeeze(roundtrip, op, mxnet):
    roundtrip(op, floats(1, 3, 1, 1), axis=(-1, 0), mxnet=mxnet)
    roundtrip(op, floats(2, 1, 3, 1), dynamic=False, mxnet=mxnet)
    roundtrip(op, floats(1, 1), dynamic=False, mxnet=mxnet)


def test_squeeze_of_a_scalar(roundtrip):
    roundtrip("_npi_squeeze", floats(), axis=-1, mxnet=2)


@pytest.mark.parametrize("length", [1, 3])
def test_squeeze_to_a_dynamic_vector(roundtrip, length):
    roundtrip("squeeze", floats(1, length, 1), dynamic=[(1, "N", 1)])


def test_squeeze_keeps_a_dynamic_axis_that_cannot_be_one(roundtrip):
    doubled = layer("tile", floats(1, 3, 1), reps=(2, 1, 1))
    roundtrip("squeeze", doubled, dynamic=[("N", 3, 1)])


def test_squeeze_to_an_unknown_rank(refused):
    refused("rank of its result", "squeeze", floats(2, 3, 1), dynamic=[("N", 3, 1)])
    refused("rank of its result", "_np_squeeze", floats(2, 1), dynamic=[("N", 1)])


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize(("prefix", "mxnet"), [("_np", 1), ("_npi", 2)])
def test_at_least(roundtrip, rank, prefix, mxnet):
    arrays = floats(), floats(2), floats(2, 3), floats(2, 1, 3, 2)
    roundtrip(f"{prefix}_atleast_{rank}d", *arrays, num_args=4, outputs=4, mxnet=mxnet)


@pytest.mark.parametrize("op", ["shape_array", "size_array"])
def test_shape_and_size(roundtrip, op):
    assert "Shape" not in roundtrip(op, floats(2, 3, 4)).op_types


@pytest.mark.parametrize("mxnet", [1, 2])
def test_an_inferred_size_after_a_split_is_misplaced(roundtrip, refused, mxnet):
    model = roundtrip("Reshape", floats(2, 5), shape=(-4, 1, 2, -1, 1), mxnet=mxnet)
    assert model.outputs[0].shape == (1, 2, 1, 5)
    refused("misplaces", "Reshape", floats(6, 5, 4), shape=(-4, 2, 3, -1, 4), mxnet=mxnet)
