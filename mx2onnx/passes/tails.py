"""Exact forms of the activations whose small errors a later logarithm or division would magnify.

Runtimes approximate these functions to about 1e-7 absolutely. That is enough for a layer, but
onnxruntime's sigmoid of -20 is 0, so its logarithm is minus infinity where MXNet gives -20. The
exact forms round as MXNet's own formulas do, so `1 - p` and `p + eps` come out the same too.
"""

from collections.abc import Iterator
from enum import Enum, auto

import numpy as np

from ..graph.ir import Graph, Node, Value
from ..graph.operations import TensorBuilder
from .onnx_model import OnnxModel

# The values of their first input reach the result unchanged, scaled, or summed with their like.
_MOVING = {
    *("Cast", "Flatten", "Reshape", "Squeeze", "Unsqueeze", "Transpose", "Expand", "Tile", "Pad"),
    *("Slice", "Split", "Gather", "GatherElements", "GatherND", "Compress", "TopK", "Trilu"),
    *("DepthToSpace", "SpaceToDepth", "Resize", "Abs", "Neg", "Relu", "Clip", "CumSum"),
    *("MaxPool", "AveragePool", "GlobalMaxPool", "GlobalAveragePool"),
    *("ReduceMax", "ReduceMin", "ReduceProd", "ReduceSum", "ReduceMean", "ReduceL1"),
    *("Div", "Pow", "Sqrt"),
}
# The same holds for each of their inputs.
_COMBINING = {"Mul", "Max", "Min", "Where", "Concat", "ScatterElements", "ScatterND"}
# These can cancel a value of nearly 1, and leave only its error.
_CANCELLING = {"Add", "Sub", "Sum", "Loop", "Scan", "If"}
_COMPARISONS = ("Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Equal")
# Added to a value, a smaller number does not hide an error of 1e-7.
_SMALL = 1e-2
# A threshold closer than this to 0 or 1 is within the reach of that error.
_EXTREME = 1e-4
_SELU_ALPHA, _SELU_GAMMA = 1.6732632423543772, 1.0507009873554805


class _Tail(Enum):
    """Where a value must be exact."""

    NEAR_ZERO = auto()
    NEAR_ONE = auto()


# Where each is inexact. A runtime's Tanh is exact near 0, and Elu and Selu are exact far from it.
_INEXACT = {
    "Sigmoid": (_Tail.NEAR_ZERO, _Tail.NEAR_ONE),
    "Tanh": (_Tail.NEAR_ONE,),
    "Elu": (_Tail.NEAR_ZERO,),
    "Selu": (_Tail.NEAR_ZERO,),
}


def keep_tails_exact(model: OnnxModel) -> None:
    """Log(Reshape(Sigmoid(x)))  ->  Log(Reshape(1 / (1 + Exp(-x))))"""
    activations = [*model.graph.nodes_of(*_INEXACT)]
    magnified = _magnified(model.graph) if activations else set()
    for node in activations:
        if any((node.output, tail) in magnified for tail in _INEXACT[node.op]):
            with model.building(before=node) as g:
                x = node.operands[0]
                wide = g.cast(x, np.float64 if x.dtype == np.float64 else np.float32)
                exact = g.cast(_exact_form(g, node, wide), x.dtype)
            model.graph.replace(node.output, exact)


def _exact_form(g: TensorBuilder, node: Node, x: Value) -> Value:
    if node.op == "Sigmoid":
        return g.Reciprocal(g.Exp(-x) + 1)
    if node.op == "Tanh":
        tail = g.Sign(x) * (1 - 2 / (g.Exp(g.Abs(x) * 2) + 1))
        return g.Where(g.Greater(g.Abs(x), 1), tail, g.Tanh(x))
    # Exp(x) - 1 alone would lose the digits of a small x.
    below_zero = g.Where(g.Less(x, -1), g.Exp(x) - 1, g.Tanh(x * 0.5) * (g.Exp(x) + 1))
    alpha = node.attrs.get("alpha", _SELU_ALPHA if node.op == "Selu" else 1.0)
    elu = g.Where(g.Less(x, 0), below_zero * alpha, x)
    return elu * node.attrs.get("gamma", _SELU_GAMMA) if node.op == "Selu" else elu


def _magnified(graph: Graph) -> set[tuple[Value, _Tail]]:
    """Follow each sensitive operand back, as far as an error would carry forward."""
    found: set[tuple[Value, _Tail]] = set()
    pending = [item for node in graph.all_nodes() for item in _sensitive_operands(node)]
    while pending:
        value, tail = pending.pop()
        node = value.producer
        if node is None or node.domain or value.is_constant or value.dtype.kind in "iub":
            continue
        if (value, tail) in found:
            continue
        found.add((value, tail))
        if node.op in _CANCELLING:
            pending += [(operand, _Tail.NEAR_ONE) for operand in node.reads]
            constants = [operand for operand in node.operands if operand.is_constant]
            if node.subgraphs or all(abs(_number(constant)) < _SMALL for constant in constants):
                pending += [(operand, tail) for operand in node.reads]
        elif node.op in _COMBINING:
            pending += [(operand, tail) for operand in node.operands]
        elif node.op in _MOVING and not _is_norm(node):
            pending.append((node.operands[0], tail))
    return found


def _sensitive_operands(node: Node) -> Iterator[tuple[Value, _Tail]]:
    """The operands in which an error of 1e-7 can change the node's result by much more."""
    if node.domain:
        return
    if node.op in ("Log", "Reciprocal", "Sqrt", "ArgMax", "ArgMin"):
        yield node.operands[0], _Tail.NEAR_ZERO
    if node.op in ("Atanh", "Asin", "Acos", "ArgMax", "ArgMin"):
        yield node.operands[0], _Tail.NEAR_ONE
    if node.op == "Div":
        yield node.operands[1], _Tail.NEAR_ZERO
    if node.op == "Pow":
        base, exponent = node.operands
        if not exponent.is_constant or exponent.size != 1 or _number(exponent) < 1:
            yield base, _Tail.NEAR_ZERO
    if node.op in _COMPARISONS:
        for value, threshold in (node.operands, node.operands[::-1]):
            if abs(_number(threshold)) < _EXTREME:
                yield value, _Tail.NEAR_ZERO
            elif abs(_number(threshold) - 1) < _EXTREME:
                yield value, _Tail.NEAR_ONE


def _is_norm(node: Node) -> bool:
    """A sum of squares, as normalization layers divide by. Its large terms decide it."""
    if node.op not in ("ReduceSum", "ReduceMean"):
        return False
    terms = node.operands[0].before_cast
    if product := terms.produced_by("Mul"):
        return product.operands[0] is product.operands[1]
    power = terms.produced_by("Pow")
    return power is not None and _number(power.operands[1]) == 2


def _number(value: Value) -> float:
    """The value of a constant that has one item, or else NaN."""
    return float(value.numpy().item()) if value.is_constant and value.size == 1 else np.nan
