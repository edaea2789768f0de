"""The references count the signs that agree, as BMXNet's XNOR kernels do."""

import mx2onnx_forks  # noqa: F401 (importing it registers the converters)
import numpy as np
import pytest

from mx2onnx import ExportError
from mx2onnx.testing import floats, roundtrip, weight

IMAGES, FILTERS = floats(2, 64, 3, 4), floats(3, 64, 2, 2)
WINDOW = {"kernel": (2, 2), "pad": (1, 0), "stride": (1, 2), "num_filter": 3}
ROWS, TABLE = floats(2, 2, 64), floats(5, 128)


def slide(images, filters, combine):
    """Apply `combine` to each window of WINDOW and each filter."""
    padded, y = np.pad(images, [(0, 0), (0, 0), (1, 1), (0, 0)]), np.zeros((2, 3, 4, 2))
    for image, unit, row, column in np.ndindex(y.shape):
        window = padded[image, :, row : row + 2, 2 * column : 2 * column + 2]
        y[image, unit, row, column] = combine(window, filters[unit])
    return y


def agreements(a, b):
    return ((a >= 0) == (b >= 0)).sum(dtype=float)


def to_levels(x, steps):
    return np.floor(np.clip(x, 0, 1) * steps + 0.5) / steps


def packed(values, dtype):
    """Put each run of signs along the last axis into one word, with the first in the lowest bit."""
    size = np.dtype(dtype).itemsize
    runs = (values >= 0).reshape(-1, 8 * size).tolist()
    words = [sum(bit << place for place, bit in enumerate(run)) for run in runs]
    return np.array(words, f"u{size}").reshape(len(values), -1)


@pytest.mark.parametrize("op", ["det_sign", "approx_sign", "QActivation"])
def test_the_sign_of_0_is_1(op):
    roundtrip(op, np.float32([-2, -0.0, 0, 3]), reference=lambda _: np.float32([-1, 1, 1, 1]))


def test_activations():
    x = np.float32([-1.5, 0.1, 0.2, 0.5, 0.9, 2.5])
    roundtrip("round_ste", x, reference=lambda _: np.float32([-2, 0, 0, 1, 1, 3]))
    roundtrip("QActivation", x, act_bit=2, reference=lambda x: to_levels(x, 3))
    roundtrip("QActivation", x, backward_only=True, reference=lambda x: x)
    roundtrip("_contrib_gradcancel", x, threshold=0.3, reference=lambda x: x)


@pytest.mark.parametrize("op", ["QConvolution", "QConvolution_v1"])
def test_binary_convolution(op):
    def reference(images, filters):
        return slide(images, filters, agreements)

    roundtrip(op, IMAGES, weight(FILTERS), reference=reference, **WINDOW)


def test_the_scale_applies_to_the_bias_too():
    def reference(images, filters, bias):
        return (slide(images, filters, agreements) + bias[:, None, None]) * np.abs(filters).mean()

    inputs, attrs = (IMAGES, weight(FILTERS), weight(floats(3))), {"scaling_mode": "forward"}
    roundtrip("QConvolution", *inputs, reference=reference, no_bias=False, **attrs, **WINDOW)


def test_low_bit_convolution():
    def reference(images, filters):
        squashed = np.tanh(filters)
        levels = 2 * to_levels(squashed / (2 * np.abs(squashed).max()) + 0.5, 7) - 1
        return slide(to_levels(images, 3), levels, np.vdot)

    attrs = {"act_bit": 2, "weight_bit": 3, **WINDOW}
    roundtrip("QConvolution", IMAGES, weight(FILTERS), reference=reference, **attrs)


@pytest.mark.parametrize("dtype", ["int32", "float32", "int64", "float64"])
def test_packed_weights(dtype):
    """Some of the words are NaN if they are read as floats."""
    filters, table = FILTERS.copy(), TABLE.copy()
    filters[0], table[0] = 1, 1
    first_generation = {"binarized_weights_only": True}

    words, counts = packed(filters, dtype).view(dtype), slide(IMAGES, filters, agreements)
    for op, attrs in [("QConvolution", first_generation), ("BinaryInferenceConvolution", {})]:
        roundtrip(op, IMAGES, weight(words), reference=lambda *_: counts, **attrs, **WINDOW)

    words = packed(table, dtype).T.reshape(5, -1).view(dtype)
    sums = np.array([[agreements(row.ravel(), unit) for unit in table] for row in ROWS])
    for op, attrs in [("QFullyConnected", first_generation), ("BinaryInferenceFullyConnected", {})]:
        roundtrip(op, ROWS, weight(words), reference=lambda *_: sums, num_hidden=5, **attrs)


def test_only_the_weights_are_binary():
    def reference(rows, table, bias):
        return rows.reshape(2, -1) @ np.where(table < 0, -1, 1).T + bias

    inputs, attrs = (ROWS, weight(TABLE), weight(floats(5))), {"num_hidden": 5, "no_bias": False}
    result = roundtrip("QFullyConnected", *inputs, reference=reference, act_bit=32, **attrs)
    assert "no weight_bit" in result.warnings[0]


@pytest.mark.parametrize(
    ("match", "attrs"),
    [
        ("takes 1 to 32", {"act_bit": 0, "weight_bit": 1}),
        ("groups or scaling", {"binarized_weights_only": True, "scaling_mode": "forward"}),
        ("does not fit its attributes", {"binarized_weights_only": True, "num_filter": 7}),
    ],
)
def test_refusals(match, attrs):
    with pytest.raises(ExportError, match=match):
        roundtrip(
            "QConvolution", IMAGES, weight(FILTERS), reference=lambda *_: [], **WINDOW | attrs
        )
