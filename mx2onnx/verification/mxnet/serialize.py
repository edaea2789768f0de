"""A symbol as JSON again, for MXNet to run after it was cut."""

import json
from collections.abc import Collection, Sequence
from typing import Any

from ...read.aliases import canonical
from ...read.attributes import is_hint
from ...read.symbol import Entry, Layer, Symbol, walk


def to_json(symbol: Symbol, heads: Sequence[Entry], operators: Collection[str]) -> str:
    """`operators` are the names that the MXNet knows. Each layer keeps its own if it can."""
    major, minor, patch = symbol.version
    attrs = {"mxnet_version": ["int", major * 10000 + minor * 100 + patch]}
    if symbol.numpy_shapes:
        attrs["is_np_shape"] = ["int", 1]
    # MXNet reads no \u escapes.
    return json.dumps({**_graph(heads, operators), "attrs": attrs}, ensure_ascii=False)


def _graph(heads: Sequence[Entry], operators: Collection[str]) -> dict[str, Any]:
    index = {layer: position for position, layer in enumerate(walk(heads))}

    def entries(items: Sequence[Entry]) -> list[list[int]]:
        return [[index[layer], output, 0] for layer, output in items]

    return {
        "nodes": [{**_node(layer, operators), "inputs": entries(layer.inputs)} for layer in index],
        "arg_nodes": [position for layer, position in index.items() if layer.is_variable],
        "heads": entries(heads),
    }


def _node(layer: Layer, operators: Collection[str]) -> dict[str, Any]:
    # A variable's hints are often stale, and the arrays say it all.
    attrs = {
        name: text
        for name, text in layer.attrs.items()
        if not layer.is_variable and (name == "num_args" or not is_hint(name))
    }
    op = layer.op if layer.op in operators else canonical(layer.op)
    node: dict[str, Any] = {"op": op, "name": layer.name, "attrs": attrs}
    if layer.subgraphs:
        node["subgraphs"] = [_graph(subgraph.heads, operators) for subgraph in layer.subgraphs]
    return node
