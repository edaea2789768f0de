import numpy as np
import pytest

from mx2onnx.testing import floats, weight


@pytest.mark.parametrize("shape", [(3,), (2, 6), (2, 3, 2), (2, 1, 3, 2)])
@pytest.mark.parametrize("no_bias", [False, True])
def test_flattening(roundtrip, shape, no_bias):
    width = int(np.prod(shape[1:]))
    weights = [weight(floats(4, width)), weight(floats(4))][: 1 if no_bias else 2]
    model = roundtrip("FullyConnected", floats(*shape), *weights, num_hidden=4, no_bias=no_bias)
    assert model.op_types == (["Gemm"] if len(shape) == 2 else ["Flatten", "Gemm"])


@pytest.mark.parametrize("shape", [(5,), (2, 3, 5), (2, 2, 3, 5)])
def test_last_axis(roundtrip, shape):
    weights = weight(floats(4, 5)), weight(floats(4))
    model = roundtrip("FullyConnected", floats(*shape), *weights, num_hidden=4, flatten=False)
    assert model.op_types == ["MatMul", "Add"]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_weights_as_inputs(roundtrip, dtype):
    arrays = [floats(*shape, dtype=dtype) for shape in ((2, 5), (4, 5), (4,))]
    roundtrip("FullyConnected", *arrays, num_hidden=4)


def test_weight_that_does_not_fit(refused):
    weights = weight(floats(4, 6)), weight(floats(4))
    refused("are 5 and 6", "FullyConnected", floats(2, 5), *weights, num_hidden=4)
    refused(r"must be \[3", "FullyConnected", floats(2, 6), *weights, num_hidden=3)
