"""The builder that converters get, and the loop that takes layers through them."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from . import registry
from .errors import ExportError, OpsetError
from .graph import rewrites
from .graph.builder import GraphBuilder
from .graph.ir import Value
from .graph.sizes import Atom, Size, of_atom
from .read.symbol import Entry, Layer, Symbol
from .selection import Step, needed_layers

rewrites.load()


class Builder(GraphBuilder):
    """The `g` of a converter. docs/plugins.md lists the members that are public."""

    def __init__(
        self, opset: int, symbol: Symbol, steps: Mapping[Layer, Step], settled: Mapping[Atom, Size]
    ) -> None:
        super().__init__(opset)
        self.mxnet_version = symbol.version
        self.numpy_shapes = symbol.numpy_shapes
        self.layer = Layer("null", "")
        self.results: dict[Layer, Sequence[Value]] = {}
        self.open_sizes: dict[Atom, Layer] = {}
        self.converters_used: set[registry.Converter] = set()
        self._steps = steps
        self._settled = settled
        self._open_serials = itertools.count()
        self._active: list[registry.Converter] = []

    def warn(self, message: str) -> None:
        """Give the user an ExportWarning about the layer that is being converted."""
        self.warnings.append(f"{self.layer}: {message}")

    def call(self, op: str, /, *inputs: Value | None, **attrs: Any) -> Any:
        """Convert an MXNet operator. An override that calls its own operator gets the one below."""
        converter = next((c for c in registry.candidates(op) if c not in self._active), None)
        if converter is None:
            raise ExportError(f"its converter calls {op!r}, which has no converter.")
        try:
            converter.signature.check_count(len(inputs))
            arguments = converter.signature.parse(attrs)
        except ExportError as error:
            raise ExportError(f"its converter calls {op!r} wrongly: {error}") from error
        return self._apply(converter, inputs, arguments)

    def open_size(self) -> Size:
        """A size that the model leaves for later layers to settle, through `same_size`.

        Once they have, the whole model is converted again, and this returns the answer.
        """
        atom = Atom(f"open_{next(self._open_serials)}", "free")
        if atom in self._settled:
            return self._settled[atom]
        self.open_sizes[atom] = self.layer
        self.main.sources[of_atom(atom)] = (
            Value(self, self.constant(0).dtype, (of_atom(atom),)),
            0,
        )
        return of_atom(atom)

    def inline(self, subgraph: Symbol, inputs: Sequence[Value]) -> list[Value]:
        """Convert one of the layer's subgraphs. `inputs` are in the order of its variables."""
        variables, outer = subgraph.variables(), self.layer
        if len(variables) != len(inputs):
            raise ExportError(
                f"a subgraph has {len(variables)} inputs, and is given {len(inputs)}. Check the "
                "symbol file."
            )
        self.results.update({layer: [value] for layer, value in zip(variables, inputs)})
        self.convert(needed_layers(subgraph.heads, self._steps))
        self._enter(outer)
        return [self.value_of(head) for head in subgraph.heads]

    def convert(self, layers: Iterable[Layer]) -> None:
        """The variables among `layers` must be in `results` already."""
        for layer in layers:
            if layer.is_variable:
                continue
            self._enter(layer)
            step = self._steps[layer]
            try:
                inputs = [
                    None if step.converter.signature.role(i) == "label" else self.value_of(entry)
                    for i, entry in enumerate(layer.inputs)
                ]
                values = _as_values(self._apply(step.converter, inputs, step.arguments), self)
            except ExportError as error:
                raise error.located(step) from error
            except Exception as error:
                raise ExportError(
                    f"{step}: its converter failed with {type(error).__name__}: {error}. Check "
                    "the layer's attributes and inputs; if MXNet runs it, report this to "
                    f"the authors of {step.converter.owner}."
                ) from error
            self.results[layer] = values
            for index, value in enumerate(values):
                if not value.name and value.node is not None:
                    value.name = self.name_of(Entry(layer, index))

    def value_of(self, entry: Entry) -> Value:
        values = self.results[entry.layer]
        if entry.output >= len(values):
            raise ExportError(
                f"output {entry.output} of {entry.layer} is used, an index out of range: its "
                f"converter gives {len(values)}. Check the symbol file, or return the others too."
            )
        return values[entry.output]

    def name_of(self, entry: Entry) -> str:
        layer = entry.layer
        if layer.is_variable:
            return layer.name
        return self._steps[layer].converter.output_name(
            layer, entry.output, len(self.results[layer])
        )

    def _enter(self, layer: Layer) -> None:
        self.layer, self.layer_name, self.where = layer, layer.name, str(layer)

    def _apply(
        self, converter: registry.Converter, inputs: Sequence[Any], arguments: Mapping[str, Any]
    ) -> Any:
        if self.opset < converter.opset:
            raise OpsetError(f"{converter.name} needs opset {converter.opset}", converter.opset)
        self.converters_used.add(converter)
        self._active.append(converter)
        try:
            return converter.function(self, *inputs, **arguments)
        finally:
            self._active.pop()


def _as_values(result: Any, builder: Builder) -> Sequence[Value]:
    values = result if isinstance(result, tuple | list) else [result]
    if not values or not all(isinstance(v, Value) and v._builder is builder for v in values):
        raise TypeError(f"it returned {result!r:.80}, not a Value of this graph or a tuple of them")
    return values
