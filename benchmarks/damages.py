"""Ways to damage an ONNX model. Each changes one place, which `random` picks, in the model itself.

A damage returns False if the model has no place for it.
"""

import numpy as np
from onnx import external_data_helper, helper, numpy_helper

WEIGHTED = ("Conv", "ConvTranspose", "Gemm", "MatMul", "LSTM", "GRU")
NORMS = ("BatchNormalization", "InstanceNormalization", "LayerNormalization")
ACTIVATIONS = ("Relu", "PRelu", "LeakyRelu", "Sigmoid", "Tanh", "HardSigmoid", "Clip")


class Patient:
    """A model whose weights may lie in a file in `folder`."""

    def __init__(self, model, folder, random):
        self.graph, self.folder, self.random = model.graph, folder, random
        self.weights = {tensor.name: tensor for tensor in model.graph.initializer}

    def pick(self, ops, suits=lambda node: True):
        nodes = [node for node in self.graph.node if node.op_type in ops and suits(node)]
        return self.random.choice(nodes) if nodes else None

    def change_weight(self, ops, position, change, suits=lambda shape: True):
        def has_one(node):
            tensor = self.weights.get(node.input[position]) if len(node.input) > position else None
            return tensor is not None and suits(list(tensor.dims))

        if node := self.pick(ops, has_one):
            tensor = self.weights[node.input[position]]
            if external_data_helper.uses_external_data(tensor):
                external_data_helper.load_external_data_for_tensor(tensor, str(self.folder))
                tensor.ClearField("data_location")
            array = numpy_helper.to_array(tensor)
            changed = np.ascontiguousarray(change(array.copy()), array.dtype)
            tensor.CopyFrom(numpy_helper.from_array(changed, tensor.name))
        return node is not None

    def drop(self, ops):
        if node := self.pick(ops):
            source, result = node.input[0], node.output[0]
            node.CopyFrom(helper.make_node("Identity", [source], [result]))
        return node is not None


def attribute(node, name, default=None):
    found = (helper.get_attribute_value(a) for a in node.attribute if a.name == name)
    return next(found, default)


def set_attribute(node, name, value):
    kept = [a for a in node.attribute if a.name != name]
    del node.attribute[:]
    node.attribute.extend(kept if value is None else [*kept, helper.make_attribute(name, value)])


def scaled_weight(patient):
    """a weight scaled by 5%"""
    return patient.change_weight(WEIGHTED, 1, lambda w: w * 1.05)


def transposed_kernel(patient):
    """a transposed kernel or matrix"""

    def is_square(shape):
        return shape[-1] == shape[-2] > 1

    return patient.change_weight(WEIGHTED, 1, lambda w: w.swapaxes(-1, -2), is_square)


def swapped_filters(patient):
    """two filters swapped"""

    def swap(weight):
        weight[[0, -1]] = weight[[-1, 0]]
        return weight

    return patient.change_weight(WEIGHTED, 1, swap, lambda shape: shape[0] > 1)


def negated_number(patient):
    """one number in a weight negated"""

    def negate(weight):
        weight.flat[patient.random.randrange(weight.size)] *= -1
        return weight

    return patient.change_weight(WEIGHTED, 1, negate)


def lost_bias(patient):
    """a bias set to 0"""
    return patient.change_weight(("Conv", "Gemm", *NORMS), 2, np.zeros_like)


def wrong_epsilon(patient):
    """an epsilon of 1e-3 for 1e-5, or the reverse"""
    if node := patient.pick(NORMS):
        set_attribute(node, "epsilon", 1e-3 if attribute(node, "epsilon", 1e-5) < 1e-4 else 1e-5)
    return node is not None


def wrong_padding(patient):
    """padding moved to one side"""
    if node := patient.pick(("Conv",), lambda node: any(attribute(node, "pads", ()))):
        before, after = np.split(np.array(attribute(node, "pads")), 2)
        set_attribute(node, "pads", [0] * len(before) + (before + after).tolist())
    return node is not None


def dropped_activation(patient):
    """an activation dropped"""
    return patient.drop(ACTIVATIONS)


def dropped_normalization(patient):
    """a normalization dropped"""
    return patient.drop((*NORMS, "LRN"))


def wrong_pooling(patient):
    """an average for a maximum, or the reverse"""
    other = {"MaxPool": "AveragePool", "GlobalAveragePool": "GlobalMaxPool"}
    if node := patient.pick(other):
        node.op_type = other[node.op_type]
    return node is not None


def swapped_operands(patient):
    """a Concat's or a Sub's operands swapped"""

    def holds_data(node):
        return len({*node.input}) > 1 and patient.weights.keys().isdisjoint(node.input)

    if node := patient.pick(("Concat", "Sub"), holds_data):
        node.input[:] = list(node.input)[::-1]
    return node is not None


def swapped_names(patient):
    """two outputs' names swapped"""
    if len(patient.graph.output) < 2:
        return False
    first, second = patient.random.sample(list(patient.graph.output), 2)
    names = {first.name: second.name, second.name: first.name}
    for node in patient.graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]
    first.name, second.name = second.name, first.name
    return True


DAMAGES = (
    *(scaled_weight, transposed_kernel, swapped_filters, negated_number, lost_bias, wrong_epsilon),
    *(wrong_padding, dropped_activation, dropped_normalization, wrong_pooling, swapped_operands),
    swapped_names,
)
