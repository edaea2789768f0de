"""Modules and their checkpoints, which only MXNet 1.x has."""

import mxnet as mx
import numpy as np
import pytest
from models import assert_same, run, signature

import mx2onnx
from mx2onnx.testing import floats

pytestmark = pytest.mark.skipif(mx.__version__.startswith("2"), reason="2.0 has no Module")


def bound(symbol, data):
    module = mx.mod.Module(symbol, label_names=None)
    module.bind([mx.io.DataDesc("data", data.shape, data.dtype)], for_training=False)
    module.init_params(mx.init.Uniform(0.5))
    return module


def predict(module, data):
    module.forward(mx.io.DataBatch([mx.nd.array(data, dtype=data.dtype)]))
    return [output.asnumpy() for output in module.get_outputs()]


def test_a_module_that_is_bound_or_only_loaded(tmp_path):
    x = mx.sym.BatchNorm(mx.sym.Convolution(mx.sym.var("data"), kernel=(3, 3), num_filter=2))
    data = floats(2, 3, 6, 7)
    module = bound(mx.sym.FullyConnected(x, num_hidden=4), data)
    path = mx2onnx.export(module, path=tmp_path / "net.onnx")
    assert signature(mx2onnx.convert(module).graph.input) == {"data": ["N", 3, 6, 7]}
    assert_same(run(path, data=data), predict(module, data))
    assert mx2onnx.verify(module, None, path).ok
    module.save_checkpoint(str(tmp_path / "net"), 1)
    loaded = mx.mod.Module.load(str(tmp_path / "net"), 1, label_names=None)
    assert_same(run(mx2onnx.convert(loaded), data=data), predict(module, data))
    with pytest.raises(mx2onnx.ExportError, match="is it initialized"):
        mx2onnx.convert(mx.mod.Module(module.symbol, label_names=None))


@pytest.mark.parametrize("is_fused", [True, False])
@pytest.mark.parametrize("mode", ["lstm", "gru", "rnn_tanh"])
def test_an_rnn_checkpoint(tmp_path, mode, is_fused):
    cell = mx.rnn.FusedRNNCell(4, num_layers=2, mode=mode, bidirectional=True, prefix="rnn_")
    cell = cell if is_fused else cell.unfuse()
    symbol, _ = cell.unroll(3, mx.sym.var("data"), layout="NTC", merge_outputs=True)
    data = floats(2, 3, 5)
    module = bound(symbol, data)
    weights = {k: mx.nd.random.uniform(-1, 1, v.shape) for k, v in module.get_params()[0].items()}
    module.set_params(weights, {})
    mx.rnn.save_rnn_checkpoint(cell, str(tmp_path / "net"), 0, symbol, weights, {})
    path = mx2onnx.export(tmp_path / "net", shapes=("N", 3, 5), path=tmp_path / "net.onnx")
    assert_same(run(path, data=data), predict(module, data))
    if mode == "gru" and is_fused:  # MXNet cannot read these params itself, so it is given ours.
        assert mx2onnx.verify(tmp_path / "net", None, path).ok


def test_weights_are_cast_as_a_module_casts_them():
    half = mx.sym.Cast(mx.sym.var("data"), dtype="float16")
    scale = mx.sym.var("scale_weight", shape=(2, 3))
    symbol, data = mx.sym.Cast(half * scale, dtype="float32"), floats(2, 3)
    module, widened = bound(symbol, data), {"scale_weight": mx.nd.array(floats(2, 3, seed=1))}
    module.set_params(widened, {})
    assert module._exec_group.execs[0].arg_dict["scale_weight"].dtype == np.float16
    with pytest.warns(mx2onnx.ExportWarning, match="from float32 to float16"):
        model = mx2onnx.convert(symbol, widened, (2, 3))
    assert_same(run(model, data=data), predict(module, data), tolerance=2e-3)


def test_a_widened_table_is_cast_too():
    symbol = mx.sym.Embedding(mx.sym.var("data"), input_dim=4, output_dim=2, dtype="float16")
    ids, widened = np.array([[3, 0]], "f4"), {symbol.list_arguments()[1]: mx.nd.array(floats(4, 2))}
    module = bound(symbol, ids)
    module.set_params(widened, {})
    with pytest.warns(mx2onnx.ExportWarning, match="from float32 to float16"):
        model = mx2onnx.convert(symbol, widened, (1, 2))
    assert_same(run(model, data=ids), predict(module, ids), tolerance=0)
