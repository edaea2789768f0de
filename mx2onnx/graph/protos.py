"""Pieces of the graph as ONNX's protobuf messages."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto, helper, numpy_helper

from . import schemas
from .ir import Node

_COERCIONS: dict[int, Any] = {
    AttributeProto.INT: int,
    AttributeProto.FLOAT: float,
    AttributeProto.INTS: lambda values: [int(value) for value in values],
    AttributeProto.FLOATS: lambda values: [float(value) for value in values],
}


def plain_attribute(value: Any, kind: int | None) -> Any:
    """The value in the Python type that its schema declares. A dtype becomes its ONNX code."""
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic)):
        return schemas.element_type(np.dtype(value))
    return _COERCIONS[kind](value) if kind in _COERCIONS else value


def node_proto(node: Node, inputs: Sequence[str], outputs: Sequence[str]) -> onnx.NodeProto:
    """The node without its subgraphs."""
    proto = onnx.NodeProto(op_type=node.op, input=inputs, output=outputs)
    if node.domain:
        proto.domain = node.domain
    kinds: dict[str, Any] = {} if node.domain else schemas.operator(node.op, node.opset).attributes
    subgraphs = node.subgraphs
    for name, value in sorted(node.attrs.items()):
        if isinstance(value, np.ndarray):
            proto.attribute.append(helper.make_attribute(name, numpy_helper.from_array(value)))
        elif not any(value is subgraph for subgraph in subgraphs):
            proto.attribute.append(helper.make_attribute(name, value, attr_type=kinds.get(name)))
    return proto


def standalone_node(node: Node) -> onnx.NodeProto:
    """The node with its inputs and outputs named by position, for ONNX to look at it alone."""
    inputs = ["" if value is None else f"in{i}" for i, value in enumerate(node.inputs)]
    return node_proto(node, inputs, [f"out{i}" for i in range(len(node.outputs))])


def type_proto(dtype: np.dtype, shape: Sequence[int | str | None]) -> onnx.TypeProto:
    return helper.make_tensor_type_proto(schemas.element_type(dtype), shape)
