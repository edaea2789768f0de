"""Convolutions, deconvolutions and dense layers, and how a scale enters their weights."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...graph.folding import as_tensor
from ...graph.ir import Node, Value
from ...tensor import Tensor, map_rows
from ..editing import stored_sources

LAYER_OPS = ("Conv", "ConvTranspose", "DeformConv", "Gemm", "MatMul")


@dataclass(frozen=True)
class LinearLayer:
    """Its weight counts as [rows, columns, kernel...], with the rows in equal groups.

    The rows stand for the output's channels and the columns for one group of the input's, or
    the other way round.
    """

    node: Node
    weight: Value
    bias: Value | None
    has_output_rows: bool

    @classmethod
    def of(cls, node: Node) -> "LinearLayer | None":
        """None unless its weight and bias are constant floats."""
        attrs, weight = node.attrs, node.operands[1]
        bias = next(iter(node.inputs[_bias_position(node) :]), None)
        if not weight.is_constant or weight.dtype.kind != "f" or node.output.is_constant:
            return None
        if node.op == "MatMul" and weight.rank != 2:
            return None
        if attrs.get("transA") or attrs.get("alpha", 1) != 1 or attrs.get("beta", 1) != 1:
            return None
        has_output_rows = node.op in ("Conv", "DeformConv") or bool(attrs.get("transB"))
        layer = cls(node, weight, bias, has_output_rows)
        has_plain_bias = bias is None or (bias.is_constant and bias.shape == (layer.outputs,))
        return layer if has_plain_bias and weight.size else None

    @property
    def axis(self) -> int:
        """That of the channels, in both its input and its output."""
        return self.node.output.rank - 1 if self.node.op == "MatMul" else 1

    @property
    def groups(self) -> int:
        return self.node.attrs.get("group", 1)

    @property
    def outputs(self) -> int:
        rows, columns = map(int, self.weight.shape[:2])
        return rows if self.has_output_rows else columns * self.groups

    @property
    def sees_only_its_input(self) -> bool:
        """False if it adds zeros around or between the pixels, which a shift would not reach."""
        attrs = self.node.attrs
        is_padded = any(attrs.get("pads", ())) or attrs.get("auto_pad", "NOTSET") != "NOTSET"
        return self.node.op in ("Conv", "Gemm", "MatMul") and not is_padded

    @property
    def shares_its_weight(self) -> bool:
        stored = max(stored_sources(self.weight), key=lambda value: value.nbytes)
        return len(self.weight.consumers) > 1 or len(stored.consumers) > 1

    def inputs_with(self, x: Value, weight: Value, bias: Value | None) -> list[Value | None]:
        """MatMul has no place for a bias."""
        if self.node.op == "MatMul":
            return [x, weight]
        position, old = _bias_position(self.node), self.node.inputs
        return [x, weight, *old[2:position], bias, *old[position + 1 :]]

    def bias_values(self) -> np.ndarray:
        return np.zeros(self.outputs) if self.bias is None else self.bias.numpy().astype(np.float64)

    def scaled_weight(self, scale: np.ndarray, of_outputs: bool) -> Tensor:
        """`scale` has an item for each channel of the output, or else of the input."""
        dtype = self.weight.dtype

        def multiply(block: np.ndarray, row_numbers: np.ndarray) -> np.ndarray:
            return (block * self._factors(scale, of_outputs, row_numbers)).astype(dtype)

        return map_rows(multiply, as_tensor(self.weight), [self._row_numbers()])

    def response_to(self, shift: np.ndarray) -> np.ndarray:
        """What each output channel gains if each input channel is raised by its `shift`."""
        total = np.zeros(self.outputs)
        for row_numbers, block in self._blocks():
            products = block * self._factors(shift, False, row_numbers)
            if self.has_output_rows:
                total[row_numbers.ravel()] = products.reshape(len(block), -1).sum(axis=1)
            else:
                total += products.sum(axis=0)
        return total

    def _factors(self, vector: np.ndarray, of_outputs: bool, row_numbers: np.ndarray) -> np.ndarray:
        """The vector, shaped to multiply these rows of the weight."""
        if of_outputs == self.has_output_rows:
            return vector[row_numbers]
        rows, columns, *kernel = map(int, self.weight.shape)
        groups = row_numbers.ravel() // (rows // self.groups)
        by_group = vector.reshape(self.groups, columns, *[1] * len(kernel))
        return by_group if self.groups == 1 else by_group[groups]

    def _row_numbers(self) -> Tensor:
        return Tensor.of(np.arange(int(self.weight.shape[0])))

    def _blocks(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """A few whole rows at a time, after their numbers."""
        weight, start = as_tensor(self.weight), 0
        for chunk in map_rows(lambda block: block, weight, []).chunks():
            count = chunk.size // math.prod(weight.shape[1:])
            numbers = np.arange(start, start + count).reshape(-1, *[1] * (self.weight.rank - 1))
            yield numbers, chunk.reshape(count, *weight.shape[1:])
            start += count


def _bias_position(node: Node) -> int:
    return 3 if node.op == "DeformConv" else 2
