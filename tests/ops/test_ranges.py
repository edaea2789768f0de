import numpy as np
import pytest

from mx2onnx.testing import floats, layer


@pytest.mark.parametrize(
    "attrs",
    [
        {"start": 5},
        {"start": 1, "stop": 2, "step": 0.3, "repeat": 2},
        {"start": 3, "stop": -2, "step": -1.5, "dtype": "int32"},
        {"start": 0.9, "stop": 3, "step": 0.5, "dtype": "int64"},
        {"start": 5, "stop": -4, "step": -2, "dtype": "uint8"},
        {"start": 0.1, "stop": 2, "step": 0.3, "dtype": "float16"},
        {"start": 0.1, "stop": 2, "step": 0.3, "dtype": "float64"},
    ],
    ids=str,
)
def test_arange(roundtrip, attrs):
    assert "Range" not in roundtrip("_arange", **attrs).op_types


def test_numpy_arange(roundtrip):
    roundtrip("_npi_arange", start=3, stop=1)
    roundtrip("_npi_arange", start=-4, stop=7, step=5, mxnet=2)


def test_inferred_range(roundtrip):
    roundtrip("elemwise_add", floats(5), layer("_arange", start=2, step=3, infer_range=True))


@pytest.mark.parametrize(
    ("dtype", "attrs"),
    [
        (np.float32, {}),
        (np.float32, {"axis": -1, "start": 1, "step": -0.5, "repeat": 2}),
        (np.int32, {"axis": 0, "start": 2.5, "step": 1.5}),
    ],
)
def test_arange_like(roundtrip, dtype, attrs):
    roundtrip("_contrib_arange_like", floats(2, 5, dtype=dtype), **attrs)


@pytest.mark.parametrize("op", ["_linspace", "_npi_linspace", "_npi_logspace"])
@pytest.mark.parametrize(
    "attrs", [{"num": 1}, {"num": 5, "endpoint": False}, {"num": 7, "dtype": "int32"}], ids=str
)
def test_spaced(roundtrip, op, attrs):
    roundtrip(op, start=-1.5, stop=3.2, **attrs)


def test_logspace_base(roundtrip):
    roundtrip("_npi_logspace", start=0, stop=5, num=6, base=2, dtype="int64", mxnet=2)


@pytest.mark.parametrize(("kind", "num"), [(0, 4), (1, 1), (2, 50), (2, 0)])
def test_linspace_of_mxnet_2(roundtrip, kind, num):
    starts = {"start_int": -3, "start_uint": 4, "start_double": 0}
    stops = {"stop_int": 2**53 + 1, "stop_uint": 9, "stop_double": 1}
    roundtrip("_npi_linspace", num=num, value_type=kind, dtype="int64", mxnet=2, **starts, **stops)


@pytest.mark.parametrize("op", ["_npi_hanning", "_npi_hamming", "_npi_blackman"])
@pytest.mark.parametrize("length", [0, 1, 6])
def test_windows(roundtrip, op, length):
    roundtrip(op, M=length)


def test_windows_round_each_term(roundtrip):
    roundtrip("_npi_hanning", M=3, dtype="uint8")
    roundtrip("_npi_blackman", M=2)
    roundtrip("_npi_blackman", M=2, dtype="float16")


def test_misfits(refused):
    refused("never gets", "_arange", start=0, stop=1, step=0)
    refused("never gets", "_arange", start=0, stop="inf")
    refused("its repeat is 0", "_arange", start=3, repeat=0)
    refused("asks for", "_linspace", start=0, stop=1, num=10**12)
