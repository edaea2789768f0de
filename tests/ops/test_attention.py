import numpy as np
import onnx
import onnxruntime
import pytest

from mx2onnx.testing import floats, layer, weight

PREFIX = "_contrib_interleaved_matmul_"


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4"])
def test_div_sqrt_dim(roundtrip, dtype):
    roundtrip("_contrib_div_sqrt_dim", floats(2, 7, low=-9, high=9, dtype=dtype))


@pytest.mark.parametrize("heads", [1, 2])
def test_self_attention(roundtrip, heads):
    x = floats(4, 3, 12)
    roundtrip(PREFIX + "selfatt_qk", x, heads=heads)
    roundtrip(PREFIX + "selfatt_valatt", x, floats(3 * heads, 4, 4), heads=heads)


def test_projections_are_split_once(roundtrip):
    x = floats(4, 3, 12)
    scores = layer(PREFIX + "selfatt_qk", x, heads=2)
    model = roundtrip(PREFIX + "selfatt_valatt", x, scores, heads=2, dynamic=[("T", "N", 12)])
    assert model.op_types.count("Split") == 1


def test_attention_to_memory(roundtrip):
    memory = floats(5, 3, 12)
    roundtrip(PREFIX + "encdec_qk", floats(4, 3, 6), memory, heads=2)
    roundtrip(PREFIX + "encdec_valatt", memory, floats(6, 4, 5), heads=2)


@pytest.mark.parametrize("symmetric", [False, True])
def test_sliding_window(roundtrip, symmetric):
    attrs = {"w": 2, "symmetric": symmetric, "mxnet": 2, "numpy": True}
    x, score = floats(2, 6, 2, 3), floats(2, 6, 2, 5 if symmetric else 3, seed=1)
    dilation = np.array([1, 2], "i4")
    roundtrip("_contrib_sldwin_atten_score", x, floats(2, 6, 2, 3, seed=2), dilation, **attrs)
    roundtrip("_contrib_sldwin_atten_context", score, x, weight(dilation), **attrs)
    roundtrip("_contrib_sldwin_atten_mask_like", score, dilation, np.array([6, 3], "i4"), **attrs)


def test_width_that_does_not_fit(refused):
    refused("must be equal", PREFIX + "selfatt_qk", floats(4, 3, 10), heads=2)


def test_heads_of_no_depth(roundtrip):
    roundtrip(PREFIX + "selfatt_qk", floats(4, 2, 0), heads=2, mxnet=2, numpy=True, dynamic=False)


@pytest.mark.parametrize("opset", [13, 17])
def test_onnxruntime_fuses_an_encoder(make_case, check_case, tmp_path, opset):
    def dense(x, inputs, width):
        parameters = weight(floats(width, inputs) / 4), weight(floats(width))
        return layer("FullyConnected", x, *parameters, num_hidden=width, flatten=False)

    x, norm = floats(4, 3, 8), (weight(floats(8, seed=1)), weight(floats(8, seed=2)))
    projections = dense(x, 8, 24)
    attention = layer("softmax", layer(PREFIX + "selfatt_qk", projections, heads=2))
    context = layer(PREFIX + "selfatt_valatt", projections, attention, heads=2)
    middle = layer("LayerNorm", layer("elemwise_add", dense(context, 8, 8), x), *norm)
    hidden = layer("LeakyReLU", dense(middle, 8, 16), act_type="gelu")
    last = layer("LayerNorm", layer("elemwise_add", dense(hidden, 16, 8), middle), *norm)
    case, shapes = make_case("_copy", last), [("T", 3, 8)]
    check_case(case, dynamic=shapes)

    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "fused.onnx")
    model = case.run(shapes, opset).model.SerializeToString()
    onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    ops = [node.op_type for node in onnx.load(tmp_path / "fused.onnx").graph.node]
    counts = [ops.count(op) for op in ("FusedMatMul", "BiasGelu", "SkipLayerNormalization")]
    assert counts == [1, 1, 2]
