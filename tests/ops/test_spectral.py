"""MXNet runs these operators only on a GPU, so their definitions go through its `dot`."""

import numpy as np
import pytest

from mx2onnx.testing import floats, weight


def fourier_matrix(length):
    """From real values to interleaved complex ones."""
    angles = 2 * np.pi * np.outer(np.arange(length), np.arange(length)) / length
    return np.stack([np.cos(angles), -np.sin(angles)], -1).reshape(length, -1).astype("f4")


@pytest.mark.parametrize("shape", [(2, 8), (2, 1, 3, 6)])
def test_fft(roundtrip, mxnet_result, shape):
    x = floats(*shape)
    expected = mxnet_result("dot", x, fourier_matrix(shape[-1]))
    roundtrip("_contrib_fft", x, expected=expected, first_opset=17)


@pytest.mark.parametrize("shape", [(2, 8), (2, 1, 3, 6)])
def test_ifft_is_not_normalized(roundtrip, mxnet_result, shape):
    x = floats(*shape)
    expected = mxnet_result("dot", x, fourier_matrix(shape[-1] // 2), transpose_b=True)
    roundtrip("_contrib_ifft", x, expected=expected, first_opset=17)


@pytest.mark.parametrize("shape", [(2, 5), (2, 1, 3, 5)])
def test_count_sketch(roundtrip, mxnet_result, shape):
    x, bins, signs = (
        floats(*shape),
        np.array([[2, 0, 2, 3, 0]]),
        np.array([[1, -1, -1, 1, 1]], "f4"),
    )
    expected = mxnet_result("dot", x, np.eye(4, dtype="f4")[bins[0]] * signs.T)
    inputs = x, weight(bins.astype("f4")), weight(signs)
    roundtrip("_contrib_count_sketch", *inputs, out_dim=4, expected=expected)
