"""A model that was trained in float16 or bfloat16, in float32."""

from typing import Any

import numpy as np

from ...graph import schemas
from ...graph.ir import Graph, Node, Value
from ...tensor import DTYPE_OF_NAME
from ..onnx_model import OnnxModel
from .retyping import Retyper

_NARROW = (DTYPE_OF_NAME["float16"], DTYPE_OF_NAME["bfloat16"])


def compute_in_float32(model: OnnxModel) -> None:
    """Cast(Conv(Cast(x, float16), w), float32)  ->  Conv(x, w in float32)

    The outputs keep their type only if an input is still narrow, because the user asked for that.
    """
    graph = model.graph
    retyper = Retyper(model, _NARROW, np.float32)
    _widen_nodes(model, graph, retyper)
    if not any(value.dtype in _NARROW for value in graph.inputs):
        _widen_outputs(model, graph, retyper)
    retyper.finish()


def _widen_nodes(model: OnnxModel, graph: Graph, retyper: Retyper) -> None:
    for node in list(graph.nodes):
        if node.graph is None or node.domain:
            continue
        for subgraph in node.subgraphs:
            _widen_subgraph(model, subgraph, retyper)
        operands = [value for value in node.operands if value.dtype in _NARROW]
        if not operands and not any(value.dtype in _NARROW for value in node.outputs):
            continue
        if node.op == "Cast":
            _widen_cast(model, node, retyper)
        else:
            retyper.rewrite(node, operands, **_widened_attributes(node))


def _widen_cast(model: OnnxModel, node: Node, retyper: Retyper) -> None:
    ((dtype, _),) = retyper.types_of(node.outputs)
    with model.building(before=node) as g:
        result = g.cast(retyper.converted(g, node.operands[0], node.graph), dtype)
    if result is not node.output:
        retyper.replace(node, node.outputs, [result])


def _widened_attributes(node: Node) -> dict[str, Any]:
    """Those that state the type of a node's result."""
    if node.op == "ConstantOfShape":
        return {"value": np.asarray(node.attrs["value"], np.float32)}
    if "dtype" in node.attrs and schemas.numpy_type(node.attrs["dtype"]) in _NARROW:
        return {"dtype": np.dtype(np.float32)}
    return {}


def _widen_subgraph(model: OnnxModel, body: Graph, retyper: Retyper) -> None:
    """Its holder is rewritten next, so that it hands in and takes back the wide values."""
    for position, old in enumerate(body.inputs):
        if old.dtype in _NARROW:
            with model.building(before=body.holder) as g:
                body.inputs[position] = wide = Value(g, np.dtype(np.float32), old.shape, old.name)
            if body.nodes:
                retyper.replace(body.nodes[0], [old], [wide])
            else:
                model.graph.replace(old, wide)
    _widen_nodes(model, body, retyper)
    _widen_outputs(model, body, retyper)


def _widen_outputs(model: OnnxModel, graph: Graph, retyper: Retyper) -> None:
    for position, old in enumerate(graph.outputs):
        if old.dtype not in _NARROW:
            continue
        with model.building(before=graph.holder) as g:
            graph.outputs[position] = wide = retyper.converted(g, old, None)
        if graph.holder is not None:
            old.consumers.remove(graph.holder)
            wide.consumers.append(graph.holder)
