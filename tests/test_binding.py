"""Telling a model's inputs from its weights, and naming its outputs."""

import itertools

import numpy as np
import onnx
import pytest
from models import Net, assert_same, classifier, run, signature

import mx2onnx
from mx2onnx import ExportWarning
from mx2onnx.testing import floats

IMAGES = floats(2, 3, 6, 5)


@pytest.mark.parametrize("shapes", [None, ("N", 3, "H", "W"), {"data": ("N", 3, "H", "W")}])
def test_a_stored_input_is_still_an_input(mxnet_outputs, shapes):
    net = classifier()
    expected = mxnet_outputs(net, data=IMAGES)
    arg_dict = {**net.params, "data": floats(8, 3, 9, 9), "softmax_label": floats(8)}
    with pytest.warns(ExportWarning, match="'data', but no layer learns it. It is an input"):
        model = mx2onnx.convert(net.json(), arg_dict, shapes)
    assert signature(model.graph.input) == {"data": ["N", 3, "H", "W"]}
    assert_same(run(model, data=IMAGES), expected.arrays)


def test_a_stored_input_gives_its_rank_and_type():
    net = Net()
    net.op("elemwise_add", "sum", net.weight("data0", 2, 3, 4, dtype=np.int32), net.var("data0"))
    with pytest.warns(ExportWarning, match="'data0', but no layer learns it"):
        (declared,) = mx2onnx.convert(net.json(), net.params).graph.input
    assert declared.type.tensor_type.elem_type == onnx.TensorProto.INT32
    assert len(declared.type.tensor_type.shape.dim) == 3


def test_a_weight_with_the_name_of_an_input_stays_a_weight():
    net = Net()
    inputs = net.var("x"), net.weight("data", 4, 3)
    net.op("FullyConnected", "fc", *inputs, num_hidden=4, no_bias=True)
    assert [*signature(mx2onnx.convert(net.json(), net.params).graph.input)] == ["x"]


def test_a_file_without_inputs_is_warned_about():
    net = Net()
    net.dense("fc", net.weight("image", 2, 3), 3, 4)
    with pytest.warns(ExportWarning, match="has no inputs.*'image' is really an input"):
        assert not mx2onnx.convert(net.json(), net.params).graph.input


@pytest.mark.parametrize("second_input", ["abs_output", "data_1"])
@pytest.mark.parametrize("rename", [{}, {"data": "image"}])
def test_an_input_that_is_also_a_head_gives_no_name_twice(second_input, rename):
    net = Net()
    data, second = net.var("data"), net.var(second_input)
    values = {"data": floats(2), second_input: floats(2, seed=1)}
    results = [*values.values(), abs(values["data"])]
    choices = list(zip([data, second, net.op("abs", "abs", data)], results))
    for picked in itertools.product(choices, repeat=2):
        heads, expected = zip(choices[0], *picked, choices[1])
        shapes = dict.fromkeys(values, (2,))
        model = mx2onnx.convert(net.json(*heads), None, shapes, rename=rename)
        onnx.checker.check_model(model, full_check=True)
        assert len(signature(model.graph.output)) == len(heads)
        assert_same(run(model, **{rename.get(k, k): v for k, v in values.items()}), expected)


def test_a_narrowed_input_that_is_a_head_gets_an_output_name_of_its_own():
    net = Net()
    net.var("ids")
    model = mx2onnx.convert(net.json(), None, (2,), dtypes="int64", int32_io=True)
    assert [*signature(model.graph.input), *signature(model.graph.output)] == ["ids", "ids_1"]
