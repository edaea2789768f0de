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
    refused("both float64 and float32", "Convolution", x.astype("f8"), w, b, **attrs)


@pytest.mark.parametrize(
    "attrs",
    [
        {"kernel": (3,), "stride": (2,), "pad": (1,), "adj": (1,)},
        {"kernel": (3, 2), "num_group": 2},
        {"kernel": (2, 3), "stride": (3, 2), "dilate": (2, 1), "pad": (0, 2), "adj": (2, 1)},
        {"kernel": (4, 4), "stride": (2, 2), "pad": (1, 1), "target_shape": (0, 0), "num_group": 4},
        {"kernel": (2, 1, 3), "stride": (2, 1, 2), "pad": (1, 0, 1), "adj": (1, 0, 0)},
    ],
    ids=str,
)
def test_deconvolution(roundtrip, attrs):
    kernel = attrs["kernel"]
    x = floats(2, 4, *(3, 4, 2)[: len(kernel)])
    w = weight(floats(4, 4 // attrs.get("num_group", 1), *kernel))
    model = roundtrip("Deconvolution", x, w, weight(floats(4)), num_filter=4, no_bias=0, **attrs)
    assert model.op_types == ["ConvTranspose"]


def test_target_shape_replaces_pad_and_adj(roundtrip):
    """In float64, since MXNet's MKLDNN kernel for float32 cannot run it."""
    x, w = floats(1, 2, 3, 4, dtype="float64"), weight(floats(2, 1, 3, 3, dtype="float64"))
    attrs = {"kernel": (3, 3), "stride": (2, 2), "pad": (9, 9), "adj": (1, 1), "num_filter": 1}
    roundtrip("Deconvolution", x, w, target_shape=(6, 7), **attrs)


def test_strided_and_dilated_deconvolution_in_float64(roundtrip, mxnet_result):
    """MXNet 1.x is wrong here, so its float32 result is the reference."""
    x, w = floats(1, 2, 2, 3), floats(2, 3, 2, 1)
    attrs = {"kernel": (2, 1), "stride": (2, 3), "dilate": (2, 2), "num_filter": 3}
    (y,) = mxnet_result("Deconvolution", x, w, **attrs)
    x, w, y = (array.astype("float64") for array in (x, w, y))
    model = roundtrip("Deconvolution", x, weight(w), expected=[y], **attrs)
    assert any("misplaces float64 values" in warning for warning in model.warnings)


def test_deconvolution_has_no_bias_by_default(roundtrip):
    x, w = floats(1, 2, 3, 3), floats(2, 3, 2, 2)
    roundtrip(
        "Deconvolution", x, w, kernel=(2, 2), num_filter=3, target_shape=None, mxnet=2, numpy=True
    )


def test_deconvolution_with_channels_last(roundtrip, mxnet_result):
    x, w = floats(1, 2, 3, 4), floats(2, 3, 2, 3)
    attrs = {"kernel": (2, 3), "num_filter": 3, "stride": (2, 1)}
    (y,) = mxnet_result("Deconvolution", x, w, **attrs)
    x, w, y = (np.ascontiguousarray(np.moveaxis(array, 1, -1)) for array in (x, w, y))
    roundtrip("Deconvolution", x, weight(w), layout="NHWC", expected=[y], **attrs)


def test_deconvolution_misfits(refused):
    inputs = "Deconvolution", floats(1, 2, 3), weight(floats(2, 1, 2))
    refused("cannot give the target_shape", *inputs, kernel=2, num_filter=1, target_shape=5)
    refused("less than its stride", *inputs, kernel=2, num_filter=1, adj=1)


def test_deconvolution_padded_to_nothing(refused):
    inputs = floats(2, 3, 2), weight(floats(3, 1, 1))
    refused("leaves nothing", "Deconvolution", *inputs, kernel=(1,), pad=(1,), num_filter=1)


def test_int8_saturates(roundtrip):
    x = np.int8([[[[20, 20, 1, -20, -20]]]])
    filters, bias = weight(np.int8([[[[5, 6]]]])), weight(np.int8([3]))
    roundtrip("Convolution", x, filters, bias, kernel=(1, 2), num_filter=1)
