"""Whole models as MXNet fused and quantized them. tests/saved/deploy_*.py wrote them."""

import json

import numpy as np
import onnx
import pytest
from models import assert_same, run
from quantizing import LAST_OPSET, deployed, named, relative_rms, weights_of

import mx2onnx
from mx2onnx.testing import Case

# The file rounds the convolution before its sum, which MXNet does not. See `round_before_sums`.
ROUNDED_TWICE = "int8-residual"


def any_batch(case):
    shape = [*case.arrays["data"].shape]
    shape[0] = "N"
    return [shape]


def edited(case, edit):
    document = json.loads(case.symbol_json)
    edit(next(node for node in document["nodes"] if "subgraphs" in node))
    return Case(json.dumps(document), case.arrays, case.input_names)


def convert(case, **options):
    shapes = {"data": case.arrays["data"].shape}
    return mx2onnx.convert(case.symbol_json, weights_of(case), shapes, **options)


@pytest.mark.parametrize("mxnet, name", named("float"))
def test_float_models(check_case, mxnet, name):
    case = deployed(mxnet)[name]
    result = check_case(case, mxnet=mxnet, dynamic=any_batch(case))
    assert result.warnings == []
    assert "Identity" not in result.op_types


@pytest.mark.parametrize("mxnet, name", [m for m in named("int8") if m[1] != ROUNDED_TWICE])
def test_int8_models(check_case, mxnet, name):
    case = deployed(mxnet)[name]
    checks = {"mxnet": f"emulated {mxnet}", "dynamic": any_batch(case), "last_opset": LAST_OPSET}
    assert check_case(case, **checks).warnings == []


@pytest.mark.parametrize("mxnet", [1, 2])
def test_an_int8_convolution_with_a_sum(recordings, mxnet):
    case = deployed(mxnet)[ROUNDED_TWICE]
    (expected,) = recordings.run(case.symbol_json, case.arrays, f"emulated {mxnet}").arrays
    assert relative_rms(case.run(any_batch(case)).outputs[0], expected) < 0.02
    case.check([expected], opset=11)


@pytest.mark.parametrize("mxnet, name", named("int8"))
def test_dequantize_writes_floats_with_the_same_rounding(recordings, mxnet, name):
    case = deployed(mxnet)[name]
    model = convert(case, dequantize=True)
    onnx.checker.check_model(model, full_check=True)
    types = {tensor.data_type for tensor in model.graph.initializer}
    types |= {value.type.tensor_type.elem_type for value in model.graph.value_info}
    assert types.isdisjoint({onnx.TensorProto.INT8, onnx.TensorProto.UINT8})
    expected = recordings.run(case.symbol_json, case.arrays, f"emulated {mxnet}").arrays
    assert_same(run(model, data=case.arrays["data"]), expected)


@pytest.mark.parametrize("mxnet, name", named("faulty"))
def test_where_mxnet_is_faulty_the_export_follows_the_float_model(recordings, mxnet, name):
    case, meant = deployed(mxnet)[name], deployed(mxnet)[name.replace("faulty", "meant")]
    (expected,) = recordings.run(meant.symbol_json, meant.arrays, mxnet).arrays
    (faulty,) = recordings.run(case.symbol_json, case.arrays, f"emulated {mxnet}").arrays
    result = case.run()
    assert relative_rms(result.outputs[0], expected) < 0.03 < relative_rms(faulty, expected)
    assert "MXNet's CPU kernel" in result.warnings[0]


def test_a_signed_sum_in_a_uint8_tensor_loses_its_negatives(recordings):
    case = deployed(1)["unsigned-addend"]
    (expected,) = recordings.run(case.symbol_json, case.arrays, "emulated 1").arrays
    result = case.run()
    has_wrapped = expected < 0
    assert has_wrapped.sum() <= 1
    assert_same([result.outputs[0][~has_wrapped]], [expected[~has_wrapped]])
    assert "negative values become 0" in result.warnings[0]


def test_a_dense_layer_that_adds_a_uint8_tensor_gets_the_steps_of_its_label(recordings):
    case = deployed(2)["unsigned-addend"]
    document = json.loads(case.symbol_json)
    sums = [i for i, node in enumerate(document["nodes"]) if "with_sum" in node.get("attrs", {})]
    case = Case(json.dumps({**document, "heads": [[*sums, 0, 0]]}), case.arrays, ["data"])
    (mislabelled,) = recordings.run(case.symbol_json, case.arrays, "emulated 2").arrays
    result = case.run()
    np.testing.assert_allclose(result.outputs[0].clip(0), mislabelled.view("uint8") / 2, atol=1)
    assert "for the type of the input that it adds" in result.warnings[0]


def test_dequantize_leaves_a_float_model_as_it_is():
    case = deployed(1)["float-residual"]
    assert convert(case, dequantize=True).graph == convert(case).graph


def test_inner_layers_keep_their_names(recordings):
    case = deployed(1)["float-perceptron"]
    model = convert(case, outputs=["fullyconnected0"])
    assert [output.name for output in model.graph.output] == ["fullyconnected0_output"]
    assert [node.name for node in model.graph.node] == ["fullyconnected0"]


@pytest.mark.parametrize("op", ["_CachedOp", "_CachedOpThreadSafe"])
def test_cached_op(check_case, recordings, op):
    """MXNet cannot load this file of its own, so the measure is the same network, fused."""
    fused = deployed(1)["float-branches"]
    expected = recordings.run(fused.symbol_json, fused.arrays).arrays
    case = edited(deployed(1)["partitioned"], lambda node: node.update(op=op))
    check_case(case, expected=expected, dynamic=any_batch(case))


def test_batch_norm_with_relu_gets_its_attributes_back(check_case, mxnet_result):
    case = deployed(2)["normalization"]
    (x, *vectors) = case.arrays.values()
    (normalized,) = mxnet_result("BatchNorm", x, *vectors, eps=0.1, fix_gamma=False, mxnet=2)
    result = check_case(case, expected=[np.maximum(normalized, 0)], dynamic=False)
    assert "saved it without its attributes" in result.warnings[0]


def add_a_layer(node):
    graph = node["subgraphs"][0]
    graph["nodes"].append({"op": "Concat", "name": "extra", "inputs": graph["heads"] * 2})
    graph["heads"] = [[len(graph["nodes"]) - 1, 0, 0]]


@pytest.mark.parametrize(
    "name, edit, message",
    [
        ("float-residual", lambda node: node.pop("subgraphs"), "has 0 subgraphs"),
        ("float-residual", lambda node: node["inputs"].pop(), "but its subgraph takes 6"),
        ("int8-residual", lambda node: node["inputs"].pop(), "its attributes call for 8"),
        ("int8-residual", lambda node: node["attrs"].update(quantized="?"), "'quantized'"),
        ("int8-residual", lambda node: node["attrs"].update(max_calib_range="inf"), "Calibrate"),
        ("int8-residual", add_a_layer, "which MXNet does not fuse"),
    ],
)
def test_damaged_nodes(name, edit, message):
    with pytest.raises(mx2onnx.ExportError, match=message):
        edited(deployed(1)[name], edit).convert()
