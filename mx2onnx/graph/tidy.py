"""Deciding what the file holds: which nodes are folded into weights, and which are dead."""

import dataclasses
from collections.abc import Iterable, Iterator

from ..tensor import Tensor
from .folding import RESHAPING_OPS, SMALL_BYTES, static_shape
from .ir import Graph, Node, Value

# Folding holds a node's inputs and outputs in memory, so larger ones are left to the runtime.
LARGEST_FOLDED_BYTES = 48 << 20
# A weight that other nodes need as it is, such as a tied embedding, is not stored twice.
_LARGEST_COPIED_BYTES = 1 << 20


def nested_nodes(graph: Graph) -> Iterator[Node]:
    for node in graph.nodes:
        for subgraph in node.subgraphs:
            yield from nested_nodes(subgraph)
        yield node


def tidy(graph: Graph) -> dict[Value, Tensor]:
    """Drop the dead and the folded nodes. Returns the initializers that the rest need."""
    _keep(graph, _live_nodes(graph.outputs, set()))
    folded = _folded_nodes(graph)
    _keep(graph, _live_nodes(graph.outputs, folded))
    used = [value for node in nested_nodes(graph) for value in _needs(node)] + graph.outputs
    return {
        value: _as_tensor(value)
        for value in dict.fromkeys(used)
        if value.is_constant and (value.node is None or value.node in folded)
    }


def _needs(node: Node) -> list[Value]:
    return node.operands + [value for subgraph in node.subgraphs for value in subgraph.outputs]


def _live_nodes(outputs: Iterable[Value], folded: set[Node]) -> set[Node]:
    live: set[Node] = set()
    pending = list(outputs)
    while pending:
        node = pending.pop().node
        if node is not None and node not in live and node not in folded:
            live.add(node)
            pending += _needs(node)
    return live


def _keep(graph: Graph, live: set[Node]) -> None:
    graph.nodes = [node for node in graph.nodes if node in live]
    for node in graph.nodes:
        for subgraph in node.subgraphs:
            _keep(subgraph, live)


def _folded_nodes(graph: Graph) -> set[Node]:
    """The constant nodes whose results take no more room in the file than their inputs."""
    is_constant = {node: node.outputs[0].is_constant for node in nested_nodes(graph)}
    stored_anyway = {v for node, fixed in is_constant.items() if not fixed for v in _needs(node)}
    folded: set[Node] = set()
    for node in graph.nodes:
        operands = node.operands
        if not is_constant[node] or any(v.node and v.node not in folded for v in operands):
            continue
        made = sum(value.nbytes for value in node.outputs)
        freed = sum(
            value.nbytes
            for value in {*operands}
            if value not in stored_anyway or value.nbytes <= _LARGEST_COPIED_BYTES
        )
        largest = max([made, *(value.nbytes for value in operands)])
        fits = largest <= LARGEST_FOLDED_BYTES or node.op in RESHAPING_OPS
        if fits and made <= max(freed, SMALL_BYTES):
            folded.add(node)
    return folded


def _as_tensor(value: Value) -> Tensor:
    source = value
    while source.tensor is None and source.node is not None and source.node.op in RESHAPING_OPS:
        source = source.node.operands[0]
    if source.tensor is not None:  # The same bytes, so they can stream.
        return dataclasses.replace(source.tensor, shape=static_shape(value))
    return Tensor.computed(value.dtype, static_shape(value), source.numpy)
