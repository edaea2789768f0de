import numpy as np
import pytest

from mx2onnx.testing import floats


def test_gemm(roundtrip):
    roundtrip("_linalg_gemm", floats(2, 3), floats(3, 4), floats(2, 4))
    inputs = floats(3, 5, 2), floats(4, 5, 3), floats(2, 5, 4)
    roundtrip("_linalg_gemm", *inputs, transpose_a=1, transpose_b=1, alpha=2, beta=-0.5, axis=0)
    roundtrip("_linalg_gemm", floats(2, 3), floats(3, 2), np.full((2, 2), np.nan, "f4"), beta=0)
    roundtrip("_linalg_gemm2", floats(2, 3, 2, 4), floats(2, 5, 2, 4), transpose_b=1, axis=-3)


@pytest.mark.parametrize("transpose", [False, True])
def test_syrk(roundtrip, transpose):
    roundtrip("_linalg_syrk", floats(2, 3, 4), transpose=transpose, alpha=0.5)


@pytest.mark.parametrize("flag", ["transpose", "rightside", "lower"])
def test_trmm(roundtrip, flag):
    attrs = {"lower": False, flag: True}
    roundtrip("_linalg_trmm", floats(2, 3, 3), floats(2, 3, 3, seed=1), alpha=2, **attrs)


@pytest.mark.parametrize("shape", [(3, 3), (2, 3, 3)])
def test_sumlogdiag(roundtrip, shape):
    roundtrip("_linalg_sumlogdiag", floats(*shape, low=0.1))


@pytest.mark.parametrize("offset", [-1, 0, 2])
def test_diagonals(roundtrip, offset):
    roundtrip("_linalg_extractdiag", floats(2, 4, 4), offset=offset)
    roundtrip("_linalg_makediag", np.array([[1, np.inf], [np.nan, 2]], "f4"), offset=offset)


@pytest.mark.parametrize(("offset", "lower"), [(0, True), (0, False), (1, True), (-2, False)])
def test_triangles(roundtrip, offset, lower):
    roundtrip("_linalg_extracttrian", floats(2, 4, 4), offset=offset, lower=lower)
    roundtrip("_linalg_maketrian", floats(2, 6), offset=offset, lower=lower)


@pytest.mark.parametrize("offset", [-1, 0, 2, 7])
def test_trace(roundtrip, offset):
    roundtrip("_np_trace", floats(3, 4), offset=offset)
    roundtrip("_npi_trace", floats(3, 2, 4), offset=offset, axis1=-1, axis2=0, mxnet=2)


@pytest.mark.parametrize("ord", [0, 1, 2, 3, 0.5, -1])
def test_vector_norms(roundtrip, ord):
    x = np.array([[1, -2, 0], [0, 0, 0], [3e15, 4e15, 1e15]], "f4")
    roundtrip("_npi_norm", x, ord=ord, axis=(-1,), mxnet=2)


@pytest.mark.parametrize(
    "attrs",
    [
        {"flag": -2},
        {"flag": -2, "keepdims": True},
        {"flag": 1, "axis": (1, 2)},
        {"ord": 1, "axis": (2, 1), "keepdims": True},
        {"ord": -1},
    ],
)
def test_matrix_norms(roundtrip, attrs):
    roundtrip("_npi_norm", floats(2, 3, 4), **attrs)


def test_refusals(refused):
    refused("singular values", "_npi_norm", floats(3, 3), ord=2, axis=(0, 1), flag=0)
    refused("rows and columns", "_linalg_extractdiag", floats(3, 4))
    refused("triangle", "_linalg_maketrian", floats(5))


def test_gemm2_transposes_and_scales(roundtrip):
    roundtrip("_linalg_gemm2", floats(2, 4, 3), floats(2, 4, 5), transpose_a=True, alpha=-2.5)
