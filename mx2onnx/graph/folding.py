"""Computing the nodes whose inputs are all constant."""

import dataclasses
import functools
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import limits
from ..errors import ExportError
from ..tensor import Tensor
from . import protos
from .ir import Node, Value

# Results up to this size are kept once computed, and are always folded into the file.
SMALL_BYTES = 64 << 10
# Folding holds a node's inputs and outputs in memory, so larger ones are left to the runtime.
LARGEST_FOLDED_BYTES = 48 << 20
RESHAPING_OPS = frozenset({"Reshape", "Squeeze", "Unsqueeze", "Flatten", "Identity"})

# Whole layers are left to the runtime: ONNX's reference code for them is slow, and some is wrong.
NEVER_FOLDED = frozenset(
    {"Conv", "ConvTranspose", "DeformConv", "Col2Im", "LRN", "LSTM", "GRU", "RNN"}
    | {"AveragePool", "MaxPool", "LpPool", "MaxRoiPool", "RoiAlign", "NonMaxSuppression"}
    | {"DequantizeLinear"}  # Or an 8-bit weight would be stored as floats.
)


def need_constant(value: Value) -> None:
    if not value.is_constant:
        raise ExportError(
            f"it needs the values of {value.name or 'an input'!r} while exporting, but they "
            "depend on the model's inputs. Store that array in the params."
        )


def evaluate(value: Value) -> np.ndarray:
    need_constant(value)
    nodes = _nodes_to_run(value)
    uses = Counter(operand for node in nodes for operand in node.operands)
    arrays: dict[Value, np.ndarray] = {}

    def take(operand: Value) -> np.ndarray:
        uses[operand] -= 1
        if operand.tensor is not None:
            return operand.tensor.load()
        return arrays[operand] if uses[operand] > 0 else arrays.pop(operand)

    for node in nodes:
        for output in node.outputs:
            limits.check_constant(*static_shape(output), itemsize=output.dtype.itemsize)
        results = run(node, [None if v is None else take(v) for v in node.inputs])
        for output, result in zip(node.outputs, results):
            array = np.asarray(result, output.dtype).reshape(static_shape(output))
            if array.nbytes <= SMALL_BYTES:
                output.tensor = Tensor.of(array.copy())
            else:
                arrays[output] = array
    return take(value)


def static_shape(value: Value) -> tuple[int, ...]:
    return tuple(int(size) for size in value.shape)


def as_tensor(value: Value) -> Tensor:
    """A constant's values, to be read when they are needed. A reshaped weight still streams."""
    source = value
    while source.tensor is None and source.producer and source.producer.op in RESHAPING_OPS:
        source = source.producer.operands[0]
    if source.tensor is not None:
        return dataclasses.replace(source.tensor, shape=static_shape(value))
    return Tensor.computed(value.dtype, static_shape(value), source.numpy)


def stored_parts(value: Value) -> list[Tensor]:
    """The arrays that, laid end to end, hold the elements of a constant."""
    node = value.producer
    if value.tensor is None and node is not None:
        if node.op in RESHAPING_OPS:
            return stored_parts(node.operands[0])
        if node.op == "Concat" and node.attrs["axis"] == 0:
            return [part for operand in node.operands for part in stored_parts(operand)]
    return [as_tensor(value)]


def _nodes_to_run(value: Value) -> list[Node]:
    order: dict[Node, None] = {}
    stack = [(value, False)]
    while stack:
        current, is_ready = stack.pop()
        if (
            current.tensor is None
            and current.producer is not None
            and current.producer not in order
        ):
            if is_ready:
                order[current.producer] = None
            else:
                stack += [
                    (current, True),
                    *((operand, False) for operand in current.producer.operands),
                ]
    return list(order)


def run(node: Node, arrays: list[Any]) -> list[np.ndarray]:
    try:
        return _run(node, arrays)
    except (IndexError, ValueError, TypeError, ArithmeticError, RuntimeError) as error:
        raise ExportError(
            f"node {node.layer!r} has only constant inputs, and its {node.op} fails on them: "
            f"{error}. Check that the params belong to this symbol.",
            node=node.layer,
        ) from error


def _run(node: Node, arrays: list[Any]) -> list[np.ndarray]:
    """ONNX's reference implementation is slow to import, so the usual operators are done here."""
    with np.errstate(all="ignore"):
        if node.op in RESHAPING_OPS:
            return [arrays[0]]
        if node.op in _ELEMENTWISE:
            return [_ELEMENTWISE[node.op](*arrays)]
        if node.op in _STRUCTURAL:
            return [_STRUCTURAL[node.op](node, *arrays)]
        if node.op == "Resize" and node.attrs.get("mode", "nearest") == "nearest":
            # The reference multiplies neighbours by 0, which would spread an infinity as NaN.
            x, *others = arrays
            positions = np.arange(x.size, dtype=np.float64).reshape(x.shape)
            (picked,) = _run_reference(node, [positions, *others])
            return [x.ravel()[picked.astype(np.int64)]]
        return _run_reference(node, arrays)


def _run_reference(node: Node, arrays: list[Any]) -> list[np.ndarray]:
    from onnx.reference import ReferenceEvaluator

    proto = protos.standalone_node(node)
    feed = {name: array for name, array in zip(proto.input, arrays) if name}
    results: Any = ReferenceEvaluator(proto, opsets={"": node.opset}).run(None, feed)
    return list(results)


def _divide(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (a - np.fmod(a, b)) // b if a.dtype.kind in "iu" else a / b  # ONNX truncates.


def _slice(
    _: Node, x: np.ndarray, starts: Any, ends: Any, axes: Any = None, steps: Any = None
) -> Any:
    key = [slice(None)] * x.ndim
    for i, (start, end) in enumerate(zip(starts.tolist(), ends.tolist())):
        key[i if axes is None else axes[i]] = slice(start, end, None if steps is None else steps[i])
    return x[tuple(key)]


_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "Abs": np.abs,
    "Add": np.add,
    "And": np.logical_and,
    "Ceil": np.ceil,
    "Clip": lambda x, low=None, high=None: x if low is high is None else np.clip(x, low, high),
    "Cos": np.cos,
    "Div": _divide,
    "Equal": np.equal,
    "Exp": np.exp,
    "Floor": np.floor,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Log": np.log,
    "Max": lambda *arrays: functools.reduce(np.maximum, arrays),
    "Min": lambda *arrays: functools.reduce(np.minimum, arrays),
    "Mul": np.multiply,
    "Neg": np.negative,
    "Not": np.logical_not,
    "Or": np.logical_or,
    "Reciprocal": np.reciprocal,
    "Sin": np.sin,
    "Sqrt": np.sqrt,
    "Sub": np.subtract,
    "Where": np.where,
}
_STRUCTURAL: dict[str, Callable[..., Any]] = {
    "Cast": lambda node, x: x.astype(node.outputs[0].dtype),
    "Concat": lambda node, *arrays: np.concatenate(arrays, node.attrs["axis"]),
    "ConstantOfShape": lambda node, shape: np.full(shape, node.attrs.get("value", [0])[0]),
    "Expand": lambda node, x, _: np.broadcast_to(x, static_shape(node.outputs[0])).copy(),
    "Gather": lambda node, x, indices: np.take(x, indices, node.attrs.get("axis", 0)),
    "Mod": lambda node, a, b: (np.fmod if node.attrs.get("fmod") else np.mod)(a, b),
    "Range": lambda node, start, _, step: start + np.arange(int(node.outputs[0].size)) * step,
    "Slice": _slice,
    "Tile": lambda _, x, repeats: np.tile(x, repeats),
    "Transpose": lambda node, x: x.transpose(node.attrs.get("perm")),
}
