"""Making nodes compute in another float type, with casts only where the two types meet."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from ...graph.computing import RESHAPING_OPS
from ...graph.ir import Graph, Node, Value
from ...graph.operations import TensorBuilder
from ...tensor import Tensor
from ..editing import emit_like, measure_instead
from ..onnx_model import OnnxModel

_MOVING_OPS = (*RESHAPING_OPS, "Transpose", "Slice", "Split", "Concat")


class Retyper:
    """It puts casts around each node that it rewrites. Those between two such nodes cancel.

    Nodes must be given to it in the order in which they run.
    """

    def __init__(self, model: OnnxModel, old: Collection[np.dtype], new: type) -> None:
        self._model, self._old, self._new = model, old, np.dtype(new)
        self._constants: dict[Value, Value] = {}
        self._casts: dict[tuple[Value, Graph | None], Value] = {}
        self._results: dict[Value, Value] = {}  # By the cast that gives them their old type.

    def rewrite(self, node: Node, operands: Collection[Value], **attrs: Any) -> None:
        """Give the node these operands, and its results, in the new type."""
        with self._model.building(before=node) as g:
            inputs = [
                self.converted(g, value, node.graph) if value in operands else value
                for value in node.inputs
            ]
            results = emit_like(g, node, inputs, self.types_of(node.outputs), **attrs)
        self.replace(node, node.outputs, results)

    def replace(self, before: Node, olds: Sequence[Value], news: Sequence[Value]) -> None:
        """Make each new value, cast back, stand in for an old one."""
        with self._model.building(before=before) as g:
            restored = [
                new if new.dtype == old.dtype else g.emit("Cast", new, to=old.dtype)[0]
                for old, new in zip(olds, news)
            ]
        for old, new, cast in zip(olds, news, restored):
            if cast is not new:
                cast.shape, self._results[cast] = old.shape, new
                measure_instead(self._model, old, new)
                if new.producer is not None and not new.name:
                    new.name, old.name = old.name, ""
            self._model.graph.replace(old, cast)

    def finish(self) -> None:
        """Tell the graph which value now holds each layer's result, for `verify` to find."""
        graph = self._model.graph
        for cast, result in self._results.items():
            if cast not in graph.outputs:
                graph.replace(cast, result, keep=list(cast.consumers))

    def types_of(self, values: Sequence[Value]) -> list[tuple[np.dtype, Any]]:
        return [(self._new if v.dtype in self._old else v.dtype, v.shape) for v in values]

    def converted(self, g: TensorBuilder, value: Value | None, graph: Graph | None) -> Any:
        """The value in the new type, for a node of that graph to read."""
        if value is None or value.dtype not in self._old:
            return value
        if value in self._results:
            return self._results[value]
        if value.is_constant:
            return self._constant(g, value)
        known = self._casts.get((value, graph))
        if known is None or (known.producer is not None and known.producer.graph is None):
            known = self._casts[value, graph] = g.cast(value, self._new)
        return known

    def _constant(self, g: TensorBuilder, value: Value) -> Value:
        """A weight is converted where it is stored, so one that is tied is still stored once."""
        node = value.producer
        if node is None and value.tensor is not None:
            if value not in self._constants:
                self._constants[value] = g.constant(self._lazily(value.tensor), name=value.name)
            return self._constants[value]
        if node is None or node.op not in _MOVING_OPS:
            return g.cast(value, self._new)
        known = self._constants.get(value)
        if known is None or (known.producer is not None and known.producer.graph is None):
            inputs = [self.converted(g, operand, None) for operand in node.inputs]
            results = emit_like(g, node, inputs, self.types_of(node.outputs))
            self._constants.update(zip(node.outputs, results))
        return self._constants[value]

    def _lazily(self, tensor: Tensor) -> Tensor:
        def chunks() -> Iterator[np.ndarray]:
            for chunk in tensor.chunks():
                yield chunk.astype(self._new)

        return Tensor(self._new, tensor.shape, chunks)
