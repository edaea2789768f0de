"""Reading and writing QuantizeLinear and DequantizeLinear nodes."""

from typing import NamedTuple

import numpy as np

from ...graph.ir import Node, Value
from ...graph.operations import TensorBuilder

QUANTIZE, DEQUANTIZE = "QuantizeLinear", "DequantizeLinear"


class Linear(NamedTuple):
    """One of those nodes. Its step is a scalar, or a vector along the first axis."""

    node: Node
    step: Value
    zero: int

    @classmethod
    def of(cls, node: Node | None, op: str) -> "Linear | None":
        """None for any other node, and for the forms that only a plugin would write."""
        if node is None or node.op != op or node.domain or node.attrs not in ({}, {"axis": 0}):
            return None
        _, step, *zero = node.operands
        if not all(value.is_constant for value in (step, *zero)) or (step.rank and not node.attrs):
            return None
        if step.dtype != np.float32 or (op == QUANTIZE and step.rank):
            return None
        zeros = np.unique(zero[0].numpy()) if zero else [0]
        return cls(node, step, int(zeros[0])) if len(zeros) == 1 else None

    @property
    def source(self) -> Value:
        return self.node.operands[0]

    @property
    def integers(self) -> Value:
        return self.node.output if self.node.op == QUANTIZE else self.source

    def limits(self) -> tuple[float, float]:
        """The least and the greatest real value that the integers can stand for."""
        kind, step = np.iinfo(self.integers.dtype), float(self.step.numpy())
        return (kind.min - self.zero) * step, (kind.max - self.zero) * step


def dequantized(g: TensorBuilder, integers: Value, step: Value, zero: int = 0) -> Value:
    zeros = np.full(step.shape, zero, integers.dtype)
    point = None if integers.dtype == np.int32 else g.constant(zeros)
    return g.DequantizeLinear(integers, step, point, axis=0 if step.rank else None)
