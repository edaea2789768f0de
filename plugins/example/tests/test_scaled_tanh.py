import numpy as np
import pytest

from mx2onnx.testing import floats, weight

SHAPES = [(2, 3), (2, 3, 4, 3)]


@pytest.mark.parametrize("shape", SHAPES)
def test_against_numpy(roundtrip, shape):
    def reference(x, gain):
        return np.einsum("c,nc...->nc...", gain, np.tanh(0.5 * x))

    inputs = floats(*shape), weight(floats(3))
    model = roundtrip("Custom:scaled_tanh", *inputs, alpha=0.5, reference=reference)
    assert model.op_types == ["Mul", "Tanh", "Mul"]


@pytest.fixture(scope="module")
def custom_op():
    """The operator as a model's authors would have written it."""
    mx = pytest.importorskip("mxnet")

    class ScaledTanh(mx.operator.CustomOp):
        def __init__(self, alpha):
            super().__init__()
            self.alpha = alpha

        def forward(self, is_train, req, in_data, out_data, aux):
            x, gain = in_data
            gain = gain.reshape((1, -1) + (1,) * (x.ndim - 2))
            self.assign(out_data[0], req[0], mx.nd.broadcast_mul(gain, mx.nd.tanh(self.alpha * x)))

    @mx.operator.register("scaled_tanh")
    class ScaledTanhProp(mx.operator.CustomOpProp):
        def __init__(self, alpha="1.0"):
            super().__init__()
            self.alpha = float(alpha)

        def list_arguments(self):
            return ["data", "gain"]

        def infer_shape(self, in_shape):
            return [in_shape[0], [in_shape[0][1]]], [in_shape[0]], []

        def create_operator(self, ctx, shapes, dtypes):
            return ScaledTanh(self.alpha)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("attrs", [{}, {"alpha": 0.5}])
def test_against_mxnet(roundtrip, custom_op, monkeypatch, shape, attrs):
    monkeypatch.delenv("MX2ONNX_MXNET_PYTHON", raising=False)  # Only this interpreter has the op.
    model = roundtrip("Custom:scaled_tanh", floats(*shape), weight(floats(3)), **attrs)
    assert model.outputs[0].shape == shape
