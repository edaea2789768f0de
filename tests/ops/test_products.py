import pytest

from mx2onnx.testing import floats, layer, weight


@pytest.mark.parametrize(
    ("a", "b", "transpose_a", "transpose_b"),
    [
        ((3,), (3,), False, False),
        ((2, 3), (3,), False, False),
        ((3,), (3, 2), False, False),
        ((3, 2), (4, 3), True, True),
        ((2, 4, 3), (3, 2, 5), False, False),
        ((3, 2, 4), (5, 2, 3), True, True),
        ((3,), (2, 3), True, True),
    ],
)
def test_dot(roundtrip, a, b, transpose_a, transpose_b):
    attrs = {"transpose_a": transpose_a, "transpose_b": transpose_b}
    roundtrip("dot", floats(*a), floats(*b, seed=1), **attrs)


def test_dot_with_a_weight_is_one_node(roundtrip):
    assert roundtrip("dot", floats(2, 4, 3), weight(floats(3, 5))).op_types == ["MatMul"]
    model = roundtrip("dot", floats(2, 3), weight(floats(5, 3)), transpose_b=True)
    assert model.op_types == ["Gemm"]


def test_batch_dot(roundtrip):
    assert roundtrip("batch_dot", floats(2, 3, 4), floats(2, 4, 5)).op_types == ["MatMul"]
    roundtrip("batch_dot", floats(2, 2, 4, 3), floats(2, 2, 5, 4), transpose_a=1, transpose_b=1)


@pytest.mark.parametrize("side", ["transpose_a", "transpose_b"])
def test_transposed_float64_loads_in_every_onnxruntime(roundtrip, side):
    a, b = floats(2, 3, 3).astype("float64"), floats(2, 3, 3, seed=1).astype("float64")
    roundtrip("batch_dot", a, b, **{side: True})


@pytest.mark.parametrize("shape", [(5, 3), (2, 5, 3), (5, 5)])
def test_a_transposed_matrix_times_a_vector(roundtrip, shape):
    """onnxruntime's own fusion of the two nodes ignores the transpose."""
    matrix = layer("SwapAxis", floats(*shape), dim1=len(shape) - 2, dim2=len(shape) - 1)
    roundtrip("_npi_matmul", matrix, floats(5, seed=1), mxnet=2)


@pytest.mark.parametrize(("op", "mxnet"), [("_np_dot", 1), ("_npi_dot", 2), ("_npi_matmul", 2)])
@pytest.mark.parametrize(
    ("a", "b"), [((3,), (3,)), ((3,), (2, 3, 4)), ((2, 1, 2, 3), (4, 3, 2)), ((2, 0), (0, 3))]
)
def test_numpy_products(roundtrip, op, mxnet, a, b):
    roundtrip(op, floats(*a), floats(*b, seed=1), mxnet=mxnet)


def test_tensordot(roundtrip):
    a, b = floats(2, 3, 4), floats(4, 5, 2)
    roundtrip("_npi_tensordot", a, b, a_axes_summed=(-1, 0), b_axes_summed=(0, 2))
    roundtrip("_npi_tensordot_int_axes", a, b, axes=1)
    roundtrip("_npi_tensordot_int_axes", floats(2, 3), floats(2), axes=0)
    roundtrip("_npi_tensordot_int_axes", a, floats(2, 3, 4, seed=1), axes=3)
    roundtrip("_np_dot", floats(), a)


@pytest.mark.parametrize(("a", "b"), [((2, 3), (3, 2)), ((3,), (2, 1, 2)), ((2, 2), ())])
def test_kron(roundtrip, a, b):
    roundtrip("_npi_kron", floats(*a), floats(*b), mxnet=2)


def test_khatri_rao(roundtrip):
    roundtrip("khatri_rao", floats(2, 3), floats(4, 3), floats(3, 3), num_args=3)


@pytest.mark.parametrize(("m", "n"), [(2, 2), (2, 3), (3, 2), (3, 3)])
def test_cross(roundtrip, m, n):
    a, b, dynamic = floats(m, 4, 1), floats(1, 5, n), [(m, "A", 1), (1, "B", n)]
    roundtrip("_npi_cross", a, b, axisa=0, axisc=0, mxnet=2, dynamic=dynamic)


def test_sizes_that_do_not_fit(refused):
    refused("are 3 and 4", "dot", floats(2, 3), floats(4, 2))
    refused("must be", "batch_dot", floats(2, 3, 4), floats(1, 4, 5))
    refused("2 or 3", "_npi_cross", floats(4), floats(4))


def test_cross_along_the_first_axis_of_the_second_input(roundtrip):
    a, b = floats(4, 3), floats(3, 4)
    roundtrip("_npi_cross", a, b, axisb=0, mxnet=2, dynamic=[("N", 3), (3, "N")])
