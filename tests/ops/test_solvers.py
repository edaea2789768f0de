import itertools

import numpy as np
import pytest

from mx2onnx.testing import floats, weight

# The first needs a swap at once, and the second loses its digits without one.
NEED_PIVOTS = np.array(
    [[[0, 2, 1], [1, 0, 3], [4, 1, 0]], [[1e-7, 1, 2], [1, 1, 0], [2, -1, 1]]], "f4"
)
DOMINANT = floats(2, 3, 3, low=-1, high=1) + 4 * np.eye(3, dtype="f4")


@pytest.mark.parametrize(
    ("transpose", "rightside", "lower"), [*itertools.product([0, 1], repeat=3)]
)
def test_trsm(roundtrip, transpose, rightside, lower):
    b = floats(2, 4, 3) if rightside else floats(2, 3, 4)
    attrs = {"transpose": transpose, "rightside": rightside, "lower": lower}
    roundtrip("_linalg_trsm", DOMINANT, b, alpha=2, **attrs)


@pytest.mark.parametrize("op", ["_linalg_potrf", "_linalg_potri", "_npi_cholesky"])
@pytest.mark.parametrize("lower", [False, True])
def test_cholesky_reads_one_triangle(roundtrip, op, lower):
    roundtrip(op, DOMINANT, lower=lower)


@pytest.mark.parametrize("op", ["_linalg_inverse", "_linalg_det", "_linalg_slogdet"])
@pytest.mark.parametrize("x", [NEED_PIVOTS, NEED_PIVOTS[0].astype("f8")])
def test_pivoting(roundtrip, op, x):
    roundtrip(op, x, outputs=1 + (op == "_linalg_slogdet"))


def test_singular_determinant(roundtrip):
    x = np.array([[0, 1, 2], [0, 3, 4], [0, 5, 7]], "f8")
    roundtrip("_linalg_det", x, numpy=True)
    roundtrip("_linalg_slogdet", x, numpy=True, outputs=2)


def test_solve(roundtrip):
    roundtrip("_npi_solve", NEED_PIVOTS, floats(2, 3, 4))
    roundtrip("_npi_solve", weight(NEED_PIVOTS), floats(2, 3, dtype="f8"))
    roundtrip("_npi_solve", floats(0, 3, 3), floats(0, 3, 1))


def test_tensors(roundtrip):
    a = floats(6, 6, low=-1, high=1) + 4 * np.eye(6, dtype="f4")
    roundtrip("_npi_tensorinv", a.reshape(6, 2, 3), ind=1)
    roundtrip("_npi_tensorsolve", a.reshape(2, 3, 6), floats(2, 3))
    roundtrip("_npi_tensorsolve", a.reshape(6, 2, 3).transpose(1, 0, 2), floats(6), a_axes=(0, -1))


@pytest.mark.parametrize("x", [floats(2, 4, 3), floats(2, 4), NEED_PIVOTS, np.triu(-DOMINANT)])
def test_qr(roundtrip, x):
    roundtrip("_npi_qr", x, outputs=2, mxnet=2)


def test_lq(roundtrip):
    roundtrip("_linalg_gelqf", floats(2, 3, 4), outputs=2)


@pytest.mark.parametrize("op", ["_linalg_syevd", "_npi_svd", "_npi_pinv_scalar_rcond"])
def test_decompositions_are_refused(refused, op):
    refused("numpy.linalg", op, DOMINANT)


def test_qr_of_integers(roundtrip):
    roundtrip("_npi_qr", np.int32([[1, 2], [3, 4]]), outputs=2, mxnet=2)
