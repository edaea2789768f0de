import numpy as np
import pytest

from mx2onnx.testing import floats, layer

ODD = np.float32([[np.nan, np.inf, -1]])


@pytest.mark.parametrize(
    ("op", "attrs"),
    [
        ("_zeros", {"shape": (2, 3)}),
        ("_zeros_without_dtype", {"shape": (2,), "dtype": 4}),
        ("_ones", {"shape": 3, "dtype": "float16"}),
        ("_full", {"shape": (2, 1), "value": -2.7, "dtype": "int32"}),
        ("_full", {"shape": (2,), "value": 300, "dtype": "uint8"}),
        ("_full", {"shape": (2,), "value": "-inf"}),
        ("_npi_zeros", {"shape": (2, 0)}),
        ("_npi_ones", {"shape": (), "dtype": "bool"}),
        ("_npi_full", {"shape": (2,), "value": 0.1, "dtype": "float64"}),
    ],
    ids=str,
)
def test_filled(roundtrip, op, attrs):
    roundtrip(op, **attrs)


@pytest.mark.parametrize("kind", [0, 1, 2])
def test_full_of_mxnet_2(roundtrip, kind):
    values = {"int_value": -(2**60) - 1, "uint_value": 7, "double_value": 2.5}
    roundtrip("_npi_full", shape=(2,), dtype="int64", value_type=kind, mxnet=2, **values)


def test_unknown_size_comes_from_the_consumer(roundtrip):
    roundtrip("Concat", floats(3, 2), layer("_ones", shape=(0, 4)), num_args=2)
    state = layer("_npi_zeros", shape=(-1, 4))
    roundtrip("Concat", floats(3, 2), state, num_args=2, numpy=True)


def test_a_trillion_zeros_allocate_nothing(make_case):
    model = make_case("_zeros", shape=(10**6, 10**6)).convert()
    assert [node.op for node in model.graph.nodes] == ["ConstantOfShape"]


@pytest.mark.parametrize("op", ["zeros_like", "ones_like"])
def test_like_reads_no_values_and_ignores_dtype(roundtrip, op):
    roundtrip(op, ODD, dtype="int32")
    roundtrip(op, floats(2, dtype=np.int8))


@pytest.mark.parametrize("dtype", [None, "int32", "bool"])
def test_full_like(roundtrip, dtype):
    roundtrip("_npi_full_like", ODD, fill_value=-2.5, dtype=dtype)


@pytest.mark.parametrize("axes", [None, (1,), (-1, 0, 0)])
def test_index_array(roundtrip, axes):
    roundtrip("_contrib_index_array", floats(2, 3, 2), axes=axes)


@pytest.mark.parametrize("mxnet", [1, 2])
def test_indices(roundtrip, mxnet):
    roundtrip("_npi_indices", dimensions=(2, 3), mxnet=mxnet)
    roundtrip("_npi_indices", dimensions=(2, 0), dtype="float32", mxnet=mxnet)


def test_misfits(refused):
    refused("no later layer settles it", "_zeros", shape=(0, 3))
    refused("not even a rank", "_zeros")
    refused("negative size", "_npi_ones", shape=(-2,))
    refused("'value' is missing", "_npi_full", shape=(2,))


def test_the_type_of_numpys_zeros(roundtrip):
    roundtrip("_npi_zeros", shape=(2, 3), dtype="int32")
