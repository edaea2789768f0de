import numpy as np
import pytest

from mx2onnx.testing import floats

WINDOWS = [
    {"kernel": (2, 3)},
    {"kernel": (2, 2), "stride": (3, 2), "dilate": (2, 1), "pad": (1, 2)},
]


@pytest.mark.parametrize("window", WINDOWS, ids=str)
def test_im2col_and_back(roundtrip, window):
    (columns,) = roundtrip("im2col", floats(2, 2, 6, 5), **window).outputs
    roundtrip("col2im", floats(*columns.shape), output_size=(6, 5), **window)


@pytest.mark.parametrize(
    "attrs",
    [
        {},
        {"max_displacement": 0, "pad_size": 1, "stride1": 2},
        {"max_displacement": 2, "pad_size": 2, "stride2": 2, "is_multiply": False},
        {"kernel_size": 3, "max_displacement": 3, "pad_size": 2, "stride1": 2, "stride2": 2},
        {"kernel_size": 3, "max_displacement": 1, "stride2": 3},
    ],
    ids=str,
)
def test_correlation(roundtrip, attrs):
    roundtrip("Correlation", floats(2, 2, 6, 7), floats(2, 2, 6, 7, seed=1), **attrs)


@pytest.mark.parametrize("width", [64, 71])
def test_correlation_of_rows_that_are_cut_into_tiles(roundtrip, width):
    a, b = floats(1, 3, 3, width), floats(1, 3, 3, width, seed=1)
    b[0, 1, 1, 33] = np.inf
    roundtrip("Correlation", a, b, max_displacement=2, pad_size=2, stride2=2)


def test_misfits(refused):
    x = floats(1, 1, 3, 3)
    refused("exceeds", "im2col", x, kernel=(4, 1))
    refused("exceeds", "Correlation", x, x, max_displacement=2)
    refused("odd kernel_size", "Correlation", x, x, kernel_size=2)
    refused("whole number of kernels", "col2im", floats(1, 3, 2), kernel=(1, 2), output_size=(1, 3))
