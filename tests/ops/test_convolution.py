import numpy as np
import pytest

from mx2onnx.testing import floats, weight

WINDOWS = [
    {"kernel": (3,)},
    {"kernel": (2,), "stride": (3,), "pad": (1,), "dilate": (2,)},
    {"kernel": (3, 2), "stride": (), "pad": ()},
    {"kernel": (3, 2), "stride": (2, 1), "pad": (2, 1), "dilate": (2, 3)},
    {"kernel": (2, 3, 1), "stride": (1, 2, 2), "pad": (1, 0, 1)},
    {"kernel": (2, 2, 2), "dilate": (2, 1, 2)},
]


def arrays(kernel, groups):
    return floats(2, 4, *(7, 6, 5)[: len(kernel)]), floats(8, 4 // groups, *kernel), floats(8)


@pytest.mark.parametrize("window", WINDOWS, ids=str)
@pytest.mark.parametrize("groups", [1, 2, 4])
def test_convolution(roundtrip, window, groups):
    x, w, b = arrays(window["kernel"], groups)
    model = roundtrip(
        "Convolution", x, weight(w), weight(b), num_filter=8, num_group=groups, **window
    )
    assert model.op_types == ["Conv"]


@pytest.mark.parametrize("window", WINDOWS[1::2], ids=str)
def test_channels_last(roundtrip, mxnet_result, window):
    """MXNet runs these layouts only on a GPU, so its channels-first result is transposed."""
    x, w, b = arrays(window["kernel"], 2)
    attrs = {"num_filter": 8, "num_group": 2, **window}
    (y,) = mxnet_result("Convolution", x, w, b, **attrs)
    x, w, y = (np.ascontiguousarray(np.moveaxis(array, 1, -1)) for array in (x, w, y))
    layout = ["NWC", "NHWC", "NDHWC"][x.ndim - 3]
    model = roundtrip("Convolution", x, weight(w), weight(b), layout=layout, expected=[y], **attrs)
    assert model.op_types == ["Transpose", "Conv", "Transpose"]


@pytest.mark.parametrize("op", ["Convolution", "Convolution_v1"])
def test_weight_as_input_and_no_bias(roundtrip, op):
    x, w, _ = arrays((3, 3), 1)
    roundtrip(op, x, w, kernel=(3, 3), num_filter=8, no_bias=True, pad=(1, 1), workspace=256)


def test_float64_is_computed_in_float32_with_a_warning(roundtrip):
    x, w, b = (array.astype(np.float64) for array in arrays((3, 3), 1))
    model = roundtrip("Convolution", x, weight(w), weight(b), kernel=(3, 3), num_filter=8)
    assert "computed in float32" in model.warnings[0]


def test_misfits(refused):
    x, w, b = arrays((3, 3), 1)
    attrs = {"kernel": (3, 3), "num_filter": 8}
    refused("are 3 and 4", "Convolution", x[:, :3], weight(w), weight(b), **attrs)
    refused("must have 4 axes", "Convolution", x[0], weight(w), weight(b), **attrs)
    refused("exceeds", "Convolution", x[..., :2], weight(w), weight(b), **attrs)
    refused("its weight 'w1'", "Convolution", x, weight(w[:4]), weight(b), **attrs)
    refused(
        "both float16 and float32", "Convolution", x.astype("f2"), weight(w), weight(b), **attrs
    )
