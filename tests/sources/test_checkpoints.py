"""Checkpoints in whatever state they were saved, and what a sample says of the inputs."""

import shlex
from pathlib import Path

import numpy as np
import onnx
import pytest
from models import Net, assert_same, classifier, run, signature

import mx2onnx
from mx2onnx.testing import floats

IMAGE = floats(2, 3, 6, 7)


def unrolled_cell(gates):
    net = Net()
    net.dense("l0_i2h", net.var("data"), 3, 2 * len(gates))
    return net


def per_gate(params, gates):
    """As `save_rnn_checkpoint` splits a cell's arrays. tests/live checks it with MXNet's own."""
    return {
        f"l0_i2h_{gate}_{name.rpartition('_')[2]}": part
        for name, array in params.items()
        for gate, part in zip(gates, np.split(array, len(gates)))
    }


@pytest.mark.parametrize("gates", ["ifco", "rzo"])
def test_weights_for_each_gate_are_packed(mxnet_outputs, gates):
    net, data = unrolled_cell(gates), floats(4, 3)
    model = mx2onnx.convert(net.json(), per_gate(net.params, gates))
    assert_same(run(model, data=data), mxnet_outputs(net, data=data).arrays)


def test_a_missing_gate_is_named():
    net = unrolled_cell("ifco")
    params = per_gate(net.params, "ifco")
    del params["l0_i2h_c_weight"]
    with pytest.raises(mx2onnx.ExportError, match="'l0_i2h_c_weight' is missing"):
        mx2onnx.convert(net.json(), params)


def with_prefixes(*prefixes):
    net = Net()
    x = net.var("data")
    for number, prefix in enumerate(prefixes):
        x = net.dense(f"{prefix}dense{number}", x, 3, 3)
    return net, {name.partition("_")[2]: array for name, array in net.params.items()}


def test_a_stripped_prefix_is_put_back(mxnet_outputs):
    (net, stripped), data = with_prefixes("net0_", "net0_"), floats(2, 3)
    with pytest.warns(mx2onnx.ExportWarning, match="lack the prefix 'net0_'"):
        model = mx2onnx.convert(net.json(), stripped)
    assert_same(run(model, data=data), mxnet_outputs(net, data=data).arrays)


def test_no_prefix_is_guessed_unless_one_fits_all():
    net, stripped = with_prefixes("net0_", "net1_")
    with pytest.raises(mx2onnx.ExportError, match="missing weights"):
        mx2onnx.convert(net.json(), stripped)


def test_widened_weights_are_cast_to_their_layers_type():
    net = Net()
    x = net.op("Cast", "half", net.var("data"), dtype="float16")
    x = net.op("Cast", "single", net.dense("a", x, 3, 4, np.float16), dtype="float32")
    net.dense("b", x, 4, 2)
    widened = {name: array.astype(np.float32) for name, array in net.params.items()}
    with pytest.warns(mx2onnx.ExportWarning, match="2 weights.*from float32 to float16"):
        model = mx2onnx.convert(net.json(), widened)
    assert model.graph == mx2onnx.convert(net.json(), net.params).graph


def training_graph(loss, with_prediction=False, **dense_attrs):
    net = Net()
    scores = net.dense("scores", net.var("data"), 3, 4, **dense_attrs)
    heads = [net.op("softmax", "prob", scores)] if with_prediction else []
    target = net.op(loss, "target", scores, net.var("truth"), op_type="focal")
    return net, [net.op("MakeLoss", "loss", target), *heads]


@pytest.mark.parametrize("loss", ["Custom", "CTCLoss", "_contrib_MultiBoxTarget"])
@pytest.mark.parametrize(("with_prediction", "output"), [(True, "prob"), (False, "scores")])
def test_a_refused_head_gives_the_outputs_to_pass(command, tmp_path, loss, with_prediction, output):
    net, heads = training_graph(loss, with_prediction)
    files = net.save(tmp_path, *heads)
    status, _, err = command(*files)
    assert status == 1 and f"Add --outputs {output} (in Python" in err
    assert command(*files, "--outputs", output)[0] == 0
    assert [*signature(onnx.load("net.onnx").graph.input)] == ["data"]


def test_the_advice_asks_for_a_shape_too_if_the_rest_needs_one(command, tmp_path):
    net, heads = training_graph("CTCLoss", flatten=False)
    files = net.save(tmp_path, *heads)
    with pytest.raises(mx2onnx.ExportError) as refusal:
        mx2onnx.convert(*files)
    flags = refusal.value.flags
    assert flags[:3] == ("--outputs", "scores", "--shape") and shlex.join(flags) in str(
        refusal.value
    )
    assert command(*files, *flags)[0] == 0


def test_outputs_that_would_not_export_are_not_advised(command, tmp_path):
    net, heads = training_graph("CTCLoss")
    net.params["scores_bias"] = floats(9)
    assert "Add --outputs" not in command(*net.save(tmp_path, *heads))[2]


def test_a_label_that_became_an_input_gets_a_warning():
    net = Net()
    scores = net.dense("scores", net.var("data"), 3, 4)
    net.op("elemwise_sub", "error", scores, net.var("label"))
    with pytest.warns(mx2onnx.ExportWarning, match="'label' as an input.*--outputs scores"):
        mx2onnx.convert(net.json(), net.params)


def test_gluoncvs_preprocessing_keeps_its_channels(mxnet_outputs):
    net, image = Net(), IMAGE.transpose(0, 2, 3, 1)
    x = net.op("broadcast_minus", "centred", net.var("data"), net.weight("init_mean", 1, 1, 1, 3))
    x = net.op("broadcast_div", "scaled", x, net.weight("init_scale", 1, 1, 1, 3, low=1, high=2))
    net.conv("conv", net.op("transpose", "nchw", x, axes=(0, 3, 1, 2)), 3, 4)
    model = mx2onnx.convert(net.json(), net.params)
    assert signature(model.graph.input) == {"data": ["N", "H", "W", 3]}
    assert_same(run(model, data=image), mxnet_outputs(net, data=image).arrays)


def embedder():
    net = Net()
    net.op("Embedding", "e", net.var("ids"), net.weight("table", 9, 4), input_dim=9, output_dim=4)
    return net


def test_a_sample_gives_the_rank_and_the_type(command, tmp_path):
    files = embedder().save(tmp_path)
    assert command(*files)[0] == 1
    np.savez("batch.npz", ids=np.zeros((2, 5), np.int32))
    assert command(*files, "--sample", "batch.npz")[0] == 0
    (ids,) = onnx.load("net.onnx").graph.input
    assert signature([ids]) == {"ids": ["N", 5]}
    assert ids.type.tensor_type.elem_type == onnx.TensorProto.INT32
    model = mx2onnx.convert(*files, shapes=("B", "T"), sample={"ids": np.zeros((2, 5), np.int32)})
    assert signature(model.graph.input) == {"ids": ["B", "T"]}


def test_a_sample_fixes_only_the_sizes_that_the_model_fixes():
    net, sample = classifier(), {"data": IMAGE.astype(np.float64)}
    (data,) = mx2onnx.convert(net.json(), net.params, sample=sample).graph.input
    assert signature([data]) == {"data": ["N", 3, "H", "W"]}
    assert data.type.tensor_type.elem_type == onnx.TensorProto.FLOAT
    net = Net()
    net.dense("fc", net.conv("conv", net.var("data"), 3, 2), 2 * 4 * 5, 3)
    model = mx2onnx.convert(net.json(), net.params, sample=sample)
    assert signature(model.graph.input) == {"data": ["N", 3, 6, 7]}


def test_a_sample_that_does_not_suit_is_refused(command, tmp_path):
    files = classifier().save(tmp_path)
    np.savez("grey.npz", data=IMAGE[:, :1])
    np.savez("other.npz", a=IMAGE, b=IMAGE)
    assert "grey.npz has 'data' as [2, 1, 6, 7]" in command(*files, "--sample", "grey.npz")[2]
    assert "inputs are ['data']" in command(*files, "--sample", "other.npz")[2]


@pytest.mark.parametrize("verifying", [[], ["--verify"]])
def test_a_sample_that_is_no_npz_gets_no_advice_about_pickles(command, tmp_path, verifying):
    Path("photo.jpg").write_bytes(b"\xff\xd8\xff\xe0\0\x10JFIF" + bytes(100))
    np.savez("objects.npz", data=np.array([{}]))
    for name in ("photo.jpg", "objects.npz"):
        status, _, err = command(*classifier().save(tmp_path), "--sample", name, *verifying)
        assert status == (4 if verifying else 1) and f"{name} cannot be read" in err
        assert "numpy.savez" in err and "pickle" not in err.replace(str(tmp_path), "")
