"""Deciding which constants the file stores, and which it leaves the runtime to compute."""

from ..graph.folding import LARGEST_FOLDED_BYTES, RESHAPING_OPS, SMALL_BYTES, as_tensor
from ..graph.ir import Graph, Node
from .onnx_model import OnnxModel

# A weight that other nodes need as it is, such as a tied embedding, is not stored twice.
_LARGEST_COPIED_BYTES = 1 << 20


def drop_unused_nodes(model: OnnxModel) -> None:
    """Remove the nodes that earlier passes emitted and did not use."""
    model.graph.drop_unused()


def fold_constants(model: OnnxModel) -> None:
    """Store the results of nodes whose inputs are all constant, and list the file's weights.

    MatMul(x, Transpose(w))  ->  MatMul(x, w'), where w' is computed while it is written
    """
    graph = model.graph
    folded = _folded_nodes(graph)
    graph.drop_unused(stored=folded)
    used = [value for node in graph.all_nodes() for value in node.reads] + graph.outputs
    model.weights = {
        value: as_tensor(value)
        for value in dict.fromkeys(used)
        if value.is_constant and (value.producer is None or value.producer in folded)
    }


def _folded_nodes(graph: Graph) -> set[Node]:
    """The constant nodes whose results take no more room in the file than their inputs."""
    is_constant = {node: node.output.is_constant for node in graph.all_nodes()}
    stored_anyway = {v for node, fixed in is_constant.items() if not fixed for v in node.reads}
    folded: set[Node] = set()
    for node in graph.nodes:
        operands = node.operands
        if not is_constant[node] or any(v.producer and v.producer not in folded for v in operands):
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
