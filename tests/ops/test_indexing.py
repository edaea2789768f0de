import numpy as np
import pytest

from mx2onnx.testing import floats, weight

X = floats(3, 4, 2)
STRAY = np.float32([[-5, -1, -0.5], [1.9, 3, 9]])
TYPES = [np.float32, np.int32, np.int64]


@pytest.mark.parametrize("mode", ["clip", "wrap"])
@pytest.mark.parametrize(("axis", "dtype"), list(zip([0, 1, -1], TYPES)))
def test_take(roundtrip, mode, axis, dtype):
    roundtrip("take", X, STRAY.astype(dtype), axis=axis, mode=mode)


def test_take_a_scalar_or_nothing(roundtrip):
    roundtrip("_npi_take", X, np.array(2, np.int64), axis=1, mode="raise")
    roundtrip("_npi_take", X, np.zeros((0, 2), np.int64), axis=1)


def test_stored_indices_are_clipped_while_exporting(roundtrip):
    assert roundtrip("take", X, weight(STRAY)).op_types == ["Gather"]


@pytest.mark.parametrize("dtype", [*TYPES, np.int8, np.float16])
def test_embedding(roundtrip, dtype):
    model = roundtrip(
        "Embedding", STRAY.astype(dtype), weight(floats(4, 2)), input_dim=4, output_dim=2
    )
    assert model.op_types[-3:] == ["Max", "Min", "Gather"]


def test_embedding_has_the_type_of_its_weight(roundtrip):
    table = weight(floats(4, 2, dtype=np.float16))
    roundtrip("Embedding", STRAY, table, input_dim=4, output_dim=2, dtype="float32")


@pytest.mark.parametrize("mode", ["clip", "wrap"])
@pytest.mark.parametrize(
    ("shape", "index_shape", "attrs"),
    [
        ((2, 3, 4), (2, 3), {}),
        ((2, 4, 3), (2, 1, 3), {"axis": 1}),
        ((4, 6), (6,), {"axis": 0, "keepdims": True}),
    ],
)
def test_pick(roundtrip, mode, shape, index_shape, attrs):
    roundtrip("pick", floats(*shape), STRAY.reshape(index_shape), mode=mode, **attrs)


@pytest.mark.parametrize("numpy", [False, True])
def test_pick_from_a_vector(roundtrip, numpy):
    roundtrip("pick", floats(4), np.float32([2]), numpy=numpy)


@pytest.mark.parametrize(("shape", "index_shape"), [((6, 4), (6,)), ((6, 1, 4), (2, 3))])
def test_batch_take(roundtrip, shape, index_shape):
    roundtrip("batch_take", floats(*shape), STRAY.astype(np.int32).reshape(index_shape))


@pytest.mark.parametrize(
    "attrs",
    [
        {},
        {"on_value": 0.9, "off_value": "-inf"},
        {"on_value": 2.7, "off_value": -1.5, "dtype": "int8"},
        {"on_value": 3, "dtype": "float16"},
    ],
    ids=str,
)
def test_one_hot(roundtrip, attrs):
    roundtrip("one_hot", STRAY, depth=4, **attrs)


@pytest.mark.parametrize(
    "indices",
    [
        np.float32([[0, 1.5, -1, -1.5]]),
        np.int32([[[0, 2]], [[-4, 3]]]),
        np.int64([[2], [1], [-1]]),
    ],
    ids=["rows", "pairs", "elements"],
)
def test_gather_nd(roundtrip, indices):
    shapes = [("A", "B", "C"), (*indices.shape[:-1], "K")]
    roundtrip("gather_nd", X, indices, dynamic=shapes)


def test_advanced_indexing(roundtrip):
    roundtrip("_npi_advanced_indexing", X, np.array([True, False, True]), mxnet=2)
    roundtrip("_npi_advanced_indexing", X, np.int32([[2, 0], [1, 1]]), mxnet=2)
    pairs, shapes = np.int64([[2, -1], [0, 3]]), [("A", "B", "C"), (2, "K")]
    roundtrip("_npi_advanced_indexing_multiple", X, pairs, dynamic=shapes, mxnet=2)


@pytest.mark.parametrize(
    "mask", [np.float32([0.5, 0, np.nan]), np.int32([0, -1, 0]), np.zeros(3, bool)], ids=str
)
def test_boolean_mask(roundtrip, mask):
    roundtrip("_npi_boolean_mask", X, mask, mxnet=2)


def test_stored_mask_is_a_gather(roundtrip):
    assert roundtrip("_contrib_boolean_mask", X, weight(np.float32([1, 0, 1]))).op_types == [
        "Gather"
    ]


@pytest.mark.parametrize(
    "x",
    [np.float64([[0, 1e-300], [np.nan, 0]]), np.zeros(3, bool), np.array(2.0), np.zeros((2, 0))],
    ids=["matrix", "none", "scalar", "empty"],
)
def test_nonzero(roundtrip, x):
    roundtrip("_npx_nonzero", x, mxnet=2)


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_ravel_and_unravel(roundtrip, dtype):
    roundtrip("_ravel_multi_index", np.array([[7, 0], [2, 1], [3, 0]], dtype), shape=(-1, 3, 4))
    roundtrip("_unravel_index", np.array([0, 23, 50, -7], dtype), shape=(2, 3, 4))


def test_unravel_a_matrix(roundtrip, refused):
    roundtrip("_unravel_index", np.int64([[1], [4]]), shape=(2, 3))
    refused("element counts", "_unravel_index", np.int64([[1, 5], [4, 2]]), shape=(2, 3))
    roundtrip("_unravel_index", np.int64([[1, 5], [4, 2]]), shape=(2, 3), mxnet=2, numpy=True)


def test_misfits(refused):
    refused("its weight", "Embedding", STRAY, weight(floats(4, 2)), input_dim=5, output_dim=2)
    refused("its index", "pick", X, STRAY)
    refused("without an axis", "pick", X, STRAY, axis=None)
    refused("more than 3 axes", "gather_nd", X, floats(4, 2))
    refused("its mask", "_contrib_boolean_mask", X, floats(4))
    refused("positive sizes", "_unravel_index", STRAY[0], shape=(2, 0))


def test_a_mask_along_another_axis(roundtrip, mxnet_result):
    """MXNet's kernel takes only axis 0."""
    x, mask = floats(2, 3), np.float32([1, 0, 1])
    (rows,) = mxnet_result("take", x, np.float32([0, 2]), axis=1)
    roundtrip("_contrib_boolean_mask", x, mask, axis=1, expected=[rows])
