"""Nodes that compute `x * scale + shift`, with a constant scale and shift for each channel."""

from typing import NamedTuple

import numpy as np

from ...graph.ir import Node, Value

_ARITHMETIC = ("Add", "Sub", "Mul", "Div")


class Affine(NamedTuple):
    """Both are float64 vectors, so that a run of nodes is rounded only once."""

    scale: np.ndarray
    shift: np.ndarray

    @classmethod
    def identity(cls, channels: int) -> "Affine":
        return cls(np.ones(channels), np.zeros(channels))

    def then(self, later: "Affine") -> "Affine":
        return Affine(self.scale * later.scale, self.shift * later.scale + later.shift)


def data_of(node: Node) -> Value | None:
    """The one operand that is not constant, if the node is of a kind that may be affine."""
    if node.domain or node.op not in ("BatchNormalization", *_ARITHMETIC) or node.outputs[1:]:
        return None
    data = [value for value in node.operands if not value.is_constant]
    if len(data) != 1 or data[0].shape != node.output.shape or data[0].dtype.kind != "f":
        return None
    return data[0] if data[0] is node.operands[0] or node.op in ("Add", "Sub", "Mul") else None


def affine_of(node: Node, axis: int) -> Affine | None:
    """None unless the node is affine, with finite constants that vary along `axis` at most."""
    x = data_of(node)
    if x is None or not isinstance(channels := x.shape[axis], int):
        return None
    with np.errstate(all="ignore"):
        if node.op == "BatchNormalization":
            found = _of_batch_norm(node) if axis == 1 else None
        else:
            found = _of_arithmetic(node, x, axis, channels)
    return found if found is not None and np.isfinite(found).all() else None


def _of_batch_norm(node: Node) -> Affine:
    gamma, beta, mean, variance = (v.numpy().astype(np.float64) for v in node.operands[1:])
    scale = gamma / np.sqrt(variance + node.attrs.get("epsilon", 1e-5))
    return Affine(scale, beta - mean * scale)


def _of_arithmetic(node: Node, x: Value, axis: int, channels: int) -> Affine | None:
    (constant,) = (value for value in node.operands if value is not x)
    shape = (1,) * (x.rank - constant.rank) + constant.shape
    if constant.size != shape[axis]:
        return None
    vector = np.broadcast_to(constant.numpy().astype(np.float64).ravel(), channels)
    ones, zeros = Affine.identity(channels)
    if node.op == "Add":
        return Affine(ones, vector)
    if node.op == "Sub":
        return Affine(ones, -vector) if x is node.operands[0] else Affine(-ones, vector)
    return Affine(vector if node.op == "Mul" else 1 / vector, zeros)
