import numpy as np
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
