"""A symbol as JSON again, for MXNet to run after it was cut."""

import json
from collections.abc import Sequence
from typing import Any

from ...read.aliases import canonical
from ...read.attributes import is_hint
from ...read.symbol import Entry, Layer, Symbol, walk


def to_json(symbol: Symbol, heads: Sequence[Entry]) -> str:
    major, minor, patch = symbol.version
    attrs = {"mxnet_version": ["int", major * 10000 + minor * 100 + patch]}
    if symbol.numpy_shapes:
        attrs["is_np_shape"] = ["int", 1]
    return json.dumps({**_graph(heads), "attrs": attrs}, ensure_ascii=False)  # MXNet reads no \u.


def _graph(heads: Sequence[Entry]) -> dict[str, Any]:
    index = {layer: position for position, layer in enumerate(walk(heads))}

    def entries(items: Sequence[Entry]) -> list[list[int]]:
        return [[index[layer], output, 0] for layer, output in items]

    return {
        "nodes": [{**_node(layer), "inputs": entries(layer.inputs)} for layer in index],
        "arg_nodes": [position for layer, position in index.items() if layer.is_variable],
        "heads": entries(heads),
    }


def _node(layer: Layer) -> dict[str, Any]:
    # A variable's hints are often stale, and the arrays say it all.
    attrs = {
        name: text
        for name, text in layer.attrs.items()
        if not layer.is_variable and (name == "num_args" or not is_hint(name))
    }
    node: dict[str, Any] = {"op": canonical(layer.op), "name": layer.name, "attrs": attrs}
    if layer.subgraphs:
        node["subgraphs"] = [_graph(subgraph.heads) for subgraph in layer.subgraphs]
    return node
