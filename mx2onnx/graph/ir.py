"""The graph in memory: values, the nodes that make them, and graphs of nodes."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..tensor import Tensor
from .sizes import Dim, Shape, Size, product


def _binary(op: str, reflected: bool = False) -> Callable[["Value", Any], "Value"]:
    def method(self: "Value", other: Any) -> "Value":
        return getattr(self._builder, op)(*((other, self) if reflected else (self, other)))

    return method


class Value:
    """A tensor of the graph, with its dtype and shape.

    `+ - * /` emit ONNX's operators, and `x[..., 0:2]` is NumPy's basic indexing.
    """

    __slots__ = ("_builder", "dtype", "is_constant", "name", "node", "shape", "sizes", "tensor")
    __array_ufunc__ = None  # So that `array * value` comes here too.
    __iter__ = None

    def __init__(self, builder: Any, dtype: np.dtype, shape: Shape, name: str = "") -> None:
        self._builder = builder
        self.dtype = dtype
        self.shape = shape
        self.name = name  # A wish: names are made unique when the graph is written.
        self.node: Node | None = None
        self.tensor: Tensor | None = None
        # A weight, a literal, or anything computed from those alone.
        self.is_constant = False
        # The elements, for a list of sizes that some dynamic ones are part of.
        self.sizes: Shape | None = None

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Size:
        return product(self.shape)

    @property
    def nbytes(self) -> int:
        return int(self.size) * self.dtype.itemsize

    def numpy(self) -> np.ndarray:
        """The values of a weight or other constant, in an array of the caller's own."""
        return self._builder.evaluate(self)

    __add__, __radd__ = _binary("Add"), _binary("Add", reflected=True)
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", reflected=True)
    __mul__, __rmul__ = _binary("Mul"), _binary("Mul", reflected=True)
    __truediv__, __rtruediv__ = _binary("Div"), _binary("Div", reflected=True)

    def __neg__(self) -> "Value":
        return self._builder.Neg(self)

    def __getitem__(self, key: Any) -> "Value":
        return self._builder.index(self, key)

    def __bool__(self) -> bool:
        raise TypeError("a Value has no truth value while exporting; test `is None`, or use Where")

    def __repr__(self) -> str:
        return f"{self.dtype}{list(self.shape)}"


@dataclass(eq=False, repr=False, slots=True)
class Node:
    op: str
    inputs: tuple[Value | None, ...]
    attrs: dict[str, Any]
    opset: int
    domain: str = ""
    layer: str = ""  # The name of the layer that it was emitted for.
    outputs: tuple[Value, ...] = ()

    @property
    def operands(self) -> list[Value]:
        return [value for value in self.inputs if value is not None]

    @property
    def subgraphs(self) -> list["Graph"]:
        return [value for value in self.attrs.values() if isinstance(value, Graph)]


@dataclass(eq=False, repr=False)
class Graph:
    """The main graph, or the body of a loop or branch, which sees the values around it."""

    inputs: list[Value] = field(default_factory=list)
    outputs: list[Value] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    # What has been emitted here, so that nothing is computed twice.
    emitted: dict[Hashable, tuple[Value, ...]] = field(default_factory=dict)
    # A value and an axis from which each dynamic size can be read.
    sources: dict[Dim, tuple[Value, int]] = field(default_factory=dict)
