"""Converting a plan's layers, again and again until the dynamic sizes have settled."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from .builder import Builder
from .errors import DynamicSizeError, ExportError, ShapeError
from .graph.equations import Equation
from .graph.sizes import Atom, Dim, Shape, Size, substitute, symbols_in
from .plan import Plan
from .read.symbol import Layer
from .selection import Step


@dataclass(frozen=True)
class InputType:
    dtype: np.dtype
    shape: Shape

    def substituted(self, sizes: Mapping[Atom, Size]) -> "InputType":
        return InputType(self.dtype, tuple(substitute(size, sizes) for size in self.shape))


@dataclass
class Translation:
    """One try at a model. If it has an `error`, `builder` holds the layers before that."""

    builder: Builder
    types: dict[str, InputType]
    error: ExportError | None = None
    # The input axes that the layers fixed, with their sizes and the equations that did it.
    fixed: dict[Atom, tuple[Size, Equation]] = field(default_factory=dict)

    def restrictions(self) -> dict[Atom, Equation]:
        """The axes that are still dynamic, though they cannot have just any size."""
        equations = reversed(self.builder.equations)
        return {atom: equation for equation in equations for atom in equation.restricted()}


class Translator:
    def __init__(self, plan: Plan, opset: int, int32_inputs: bool = False) -> None:
        self.plan, self.opset, self.int32_inputs = plan, opset, int32_inputs
        self.steps: Mapping[Layer, Step] = plan.selection.steps()
        self.layers = plan.selection.layers
        self.anonymous: set[Atom] = set()  # Axes that the user gave no name.

    def translate(self, types: Mapping[str, InputType]) -> Translation:
        fixed: dict[Atom, tuple[Size, Equation]] = {}
        settled: dict[Atom, Size] = {}
        while True:
            result = self._once(dict(types), settled)
            result.fixed = fixed
            if result.error and not isinstance(result.error, DynamicSizeError):
                return result
            try:
                solved = self._solve(result.builder.equations)
            except ShapeError as error:
                result.error = error
                return result
            axes = {atom: found for atom, found in solved.items() if atom.kind == "input"}
            if axes:
                fixed.update(axes)
                settled = {}
                sizes = {atom: size for atom, (size, _) in axes.items()}
                types = {name: t.substituted(sizes) for name, t in types.items()}
            elif solved:
                settled.update({atom: size for atom, (size, _) in solved.items()})
            else:
                for layer in [] if result.error else result.builder.open_sizes.values():
                    result.error = ShapeError(
                        f"{layer}: its shape has an unknown size, and no later layer settles it. "
                        "Name the layer in `shapes` (--shape) to make it an input."
                    )
                return result

    def _solve(self, equations: list[Equation]) -> dict[Atom, tuple[Size, Equation]]:
        solved: dict[Atom, tuple[Size, Equation]] = {}
        relied_on: set[Atom] = set()
        distinct = {(e.left, e.right): e for e in reversed(equations)}.values()
        for equation in distinct:
            solution = equation.solution(distinct) or self._merger(equation)
            if solution is None:
                continue
            atom, size = solution
            others = {*symbols_in(size)}
            # Whatever builds on another finding of this round waits for the next.
            if atom.kind == "free" or (atom not in relied_on and not others & solved.keys()):
                solved[atom] = size, equation
                relied_on |= others if atom.kind == "input" else set()
        return solved

    def _merger(self, equation: Equation) -> tuple[Atom, Size] | None:
        """An unnamed axis takes the name of the one that it must equal."""
        sides = [side for side in (equation.left, equation.right) if isinstance(side, Dim)]
        if len(sides) == 2 and all(side.atom and side.atom.kind == "input" for side in sides):
            sides.sort(key=str)
            for this, other in (sides[::-1], sides):
                if this.atom in self.anonymous:
                    return this.atom, other
        return None

    def _once(self, types: dict[str, InputType], settled: Mapping[Atom, Size]) -> Translation:
        g = Builder(self.opset, self.plan.symbol, self.steps, settled)
        values = {name: g.constant(tensor, name=name) for name, tensor in self.plan.weights.items()}
        for name in self.plan.inputs:
            dtype, shape = types[name].dtype, types[name].shape
            declared = np.int32 if self.int32_inputs and dtype == np.int64 else dtype
            g.layer_name = name
            values[name] = g.cast(g.input(name, declared, shape), dtype)
        layers = self.layers
        g.results.update({layer: [values[layer.name]] for layer in layers if layer.is_variable})
        try:
            g.convert(layers)
        except ExportError as error:
            return Translation(g, types, error)
        return Translation(g, types)
