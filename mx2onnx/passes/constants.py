"""Deciding which constants the file stores, and which it leaves the runtime to compute."""

from ..graph.computing import RESHAPING_OPS, scratch_bytes
from ..graph.folding import LARGEST_FOLDED_BYTES, SMALL_BYTES, as_tensor, streams
from ..graph.ir import Graph, Node, Value
from .onnx_model import OnnxModel

# A weight that other nodes need as it is, such as a tied embedding, is not stored twice.
_LARGEST_COPIED_BYTES = 1 << 20
# Enough to transpose the largest weight that is folded. With it, an export stays under 200 MB.
_MOST_MEMORY = 2 * LARGEST_FOLDED_BYTES


def drop_unused_nodes(model: OnnxModel) -> None:
    """Remove the nodes that earlier passes emitted and did not use."""
    model.graph.drop_unused()


def fold_constants(model: OnnxModel) -> None:
    """Store the results of nodes whose inputs are all constant, and list the file's weights.

    MatMul(x, Transpose(w))  ->  MatMul(x, w'), where w' is computed while it is written
    """
    graph = model.graph
    folded = _folded_nodes(graph, _LARGEST_COPIED_BYTES // (2 if model.is_halved else 1))
    graph.drop_unused(stored=folded)
    used = [value for node in graph.all_nodes() for value in node.reads] + graph.outputs
    model.weights = {
        value: as_tensor(value)
        for value in dict.fromkeys(used)
        if value.is_constant and (value.producer is None or value.producer in folded)
    }


def _folded_nodes(graph: Graph, largest_copied: int) -> set[Node]:
    """The constant nodes whose results take no more room in the file than their inputs."""
    is_constant = _can_be_folded(graph)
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
            if value not in stored_anyway or value.nbytes <= largest_copied
        )
        largest = max([made, *(value.nbytes for value in operands)])
        fits = largest <= LARGEST_FOLDED_BYTES or node.op in RESHAPING_OPS
        if fits and made <= max(freed, SMALL_BYTES):
            folded.add(node)
    return folded


def _can_be_folded(graph: Graph) -> dict[Node, bool]:
    """For each node, whether it is constant and can be computed in the memory that is allowed."""
    memory = _Memory()
    answers: dict[Node, bool] = {}
    for node in graph.all_nodes():
        answers[node] = (
            node.output.is_constant
            and all(answers[x.producer] for x in node.operands if x.producer)
            and memory.to_write(node) <= _MOST_MEMORY
        )
    return answers


class _Memory:
    """Estimates the peak memory of folding. Ask about each node after its operands."""

    def __init__(self) -> None:
        self._whole: dict[Value, int] = {}  # To have all of a result at once.
        self._held: dict[Value, set[Value]] = {}  # What is kept whole while a result is streamed.

    def to_write(self, node: Node) -> int:
        operands, result = {*node.operands}, node.output
        given = sum(x.nbytes for x in operands)
        peaks = [self._peak(x) + given - x.nbytes for x in operands]
        if node.op in RESHAPING_OPS:
            source = node.operands[0]
            self._whole[result] = self._peak(source)
            self._held[result] = self._held_for(source)
        else:
            made = sum(x.nbytes for x in node.outputs)
            peak = max([*peaks, given + made + scratch_bytes(node)])
            self._whole.update(dict.fromkeys(node.outputs, peak))
            if streams(result):
                parts = [self._held_for(x) if x.shape == result.shape else {x} for x in operands]
                self._held[result] = set().union(*parts)
        return sum(map(self._peak, self._held_for(result)))

    def _peak(self, value: Value) -> int:
        return self._whole.get(value, value.nbytes)

    def _held_for(self, value: Value) -> set[Value]:
        return self._held.get(value, {value} if value in self._whole else set())
