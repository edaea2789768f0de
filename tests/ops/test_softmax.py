import numpy as np
import pytest

from mx2onnx.testing import floats, layer, weight


@pytest.mark.parametrize("op", ["softmax", "softmin", "log_softmax"])
@pytest.mark.parametrize("attrs", [{}, {"axis": 0}, {"axis": -2, "temperature": 0.4}], ids=str)
def test_softmax(roundtrip, op, attrs):
    roundtrip(op, floats(2, 3, 4), **attrs)


@pytest.mark.parametrize(
    ("given", "wanted"), [("float16", "float32"), ("float32", "float64"), ("float64", "float16")]
)
def test_result_type(roundtrip, given, wanted):
    roundtrip("softmax", floats(2, 3, dtype=given), dtype=wanted)


def test_low_temperature_does_not_overflow_float16(roundtrip):
    roundtrip("softmax", np.array([[900, 899.5, 0]], np.float16), temperature=0.01)


@pytest.mark.parametrize(
    ("shape", "axis", "length"),
    [((4,), 0, [2]), ((3, 4), -1, [0, 4, 1]), ((2, 3, 2), 1, [[1, 2], [3, 0]])],
)
def test_length(roundtrip, shape, axis, length):
    length = np.array(length, np.int32)
    roundtrip("softmax", floats(*shape), length, axis=axis, use_length=True, temperature=2)


@pytest.mark.parametrize("op", ["masked_softmax", "masked_log_softmax"])
@pytest.mark.parametrize("attrs", [{}, {"axis": 1, "temperature": 2, "normalize": False}], ids=str)
def test_mask(roundtrip, op, attrs):
    mask = np.array([[[1, 0, 1], [0, 0, 0], [1, 1, 1]]], bool)
    roundtrip(op, floats(2, 3, 3), mask, mxnet=2, numpy=True, **attrs)


@pytest.mark.parametrize("shape", [(2, 0), ()])
def test_empty_array_and_scalar(roundtrip, shape):
    roundtrip("softmax", floats(*shape), axis=0, numpy=True)


@pytest.mark.parametrize("mode", ["instance", "channel"])
def test_softmax_activation(roundtrip, mode):
    roundtrip("SoftmaxActivation", floats(2, 3, 2, 2), mode=mode)


@pytest.mark.parametrize(
    ("shape", "label", "attrs"),
    [
        ((2, 3), (2,), {"use_ignore": True, "normalization": "valid", "smooth_alpha": 0.1}),
        ((2, 3, 4), (2, 3), {}),
        ((2, 3, 4), (2, 4), {"multi_output": True}),
        ((2, 3, 4), (2, 3), {"preserve_shape": True}),
        ((2, 3, 4), (2, 4), {"multi_output": True, "preserve_shape": True}),
    ],
    ids=str,
)
def test_softmax_output(roundtrip, shape, label, attrs):
    label = layer("_zeros", shape=label)
    roundtrip("SoftmaxOutput", floats(*shape), label, **attrs)


@pytest.mark.parametrize(
    "op", ["LinearRegressionOutput", "LogisticRegressionOutput", "MAERegressionOutput", "SVMOutput"]
)
def test_heads_leave_their_labels_out(mxnet_result, roundtrip, op):
    x = floats(3, 1)
    expected = mxnet_result(op, x, floats(3))
    model = roundtrip(op, x, layer("_zeros", shape=(3,)), expected=expected)
    assert len(model.op_types) == 1


def test_losses_pass_their_input_on(roundtrip):
    roundtrip("MakeLoss", floats(2, 3), grad_scale=2, normalization="batch")
    roundtrip("make_loss", floats(2, 3))
    roundtrip("IdentityAttachKLSparseReg", floats(2, 3), weight(floats(3)), penalty=0.1)


def test_misfits(refused):
    x = floats(2, 3)
    refused("must be positive", "masked_softmax", x, x > 0, temperature=-1)
    refused("does not fit its inputs", "softmax", x, use_length=True)
    refused("its length", "softmax", x, np.ones(3, np.int32), use_length=True)


def test_cross_entropy_is_capped(roundtrip):
    x = np.array([[1, 2, 3], [50, 0, -50], [0, 1, 0]], np.float32)
    roundtrip("softmax_cross_entropy", x, np.array([0, 2, 1], np.float32))


def test_masked_softmax_takes_floats(refused):
    refused("takes floats", "masked_softmax", np.ones(3, bool), np.ones(3, bool))


def test_a_temperature_of_zero(refused):
    refused("temperature is 0", "log_softmax", floats(3), temperature=0)
