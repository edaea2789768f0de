"""Cutting a graph at layers that the user names."""

import difflib
import re
from collections.abc import Iterable

from . import registry
from .errors import ExportError
from .read.symbol import Entry, Layer, Symbol


class LayerIndex:
    """Finds outputs by `fc1`, `fc1_output` or `split0_output2`. `fc1#2` is the second fc1."""

    def __init__(self, symbol: Symbol) -> None:
        self._layers = symbol.layers()
        self._used: dict[Layer, set[int]] = {layer: {0} for layer in self._layers}
        for entry in [*symbol.heads, *(e for layer in self._layers for e in layer.inputs)]:
            self._used[entry.layer].add(entry.output)

    def find(self, name: str, role: str) -> list[Entry]:
        matches = self._matches(name)
        if not matches and (numbered := re.fullmatch(r"(.+)#([1-9]\d*)", name, re.DOTALL)):
            matches = self._matches(numbered[1])[int(numbered[2]) - 1 :][:1]
        if not matches:
            known = list(dict.fromkeys(layer.name for layer in self._layers))
            near = difflib.get_close_matches(name.removesuffix("_output"), known, n=4, cutoff=0.5)
            raise ExportError(
                f"{role} {name!r} is no input or layer of the model. "
                + (f"The nearest are {', '.join(map(repr, near))}. " if near else "")
                + "`mx2onnx --inspect --layers` lists them all."
            )
        if len(matches) > 1:
            raise ExportError(
                f"{role} {name!r} is the name of {len(matches)} layers. Choose one, from "
                f"{name + '#1'!r} to {f'{name}#{len(matches)}'!r}."
            )
        return matches[0]

    def _matches(self, name: str) -> list[list[Entry]]:
        operators: list[list[Entry]] = []
        variables: list[list[Entry]] = []
        for layer in self._layers:
            if layer.name == name:
                whole = [Entry(layer, index) for index in sorted(self._used[layer])]
                (variables if layer.is_variable else operators).append(whole)
            elif not layer.is_variable and name.startswith(f"{layer.name}_"):
                index = _output_index(layer, name[len(layer.name) + 1 :])
                operators += [] if index is None else [[Entry(layer, index)]]
        return operators or variables[:1]


def _output_index(layer: Layer, suffix: str) -> int | None:
    if numbered := re.fullmatch(r"output(\d{0,6})", suffix):
        return int(numbered[1] or 0)
    converter = registry.find(registry.operator_of(layer))
    named = converter.suffixes(layer) if converter else None
    return named.index(suffix) if isinstance(named, tuple | list) and suffix in named else None


def cut(symbol: Symbol, outputs: Iterable[str] | None, inputs: Iterable[str]) -> None:
    """Make `outputs` the heads, and turn the inner layers named in `inputs` into variables."""
    inputs = list(inputs)
    if outputs is None and not inputs:
        return
    index = LayerIndex(symbol)
    replaced = {}
    for name in inputs:
        entries = index.find(name, "The shape or type of")
        if len(entries) > 1:
            raise ExportError(
                f"{entries[0].layer} has several outputs. Name the one that is to be an input, "
                f"such as {f'{entries[0].layer.name}_output0'!r}."
            )
        replaced[entries[0]] = Entry(Layer("null", name), 0)
    if outputs is not None:
        symbol.heads = [entry for name in outputs for entry in index.find(name, "The output")]
        if not symbol.heads:
            raise ExportError("`outputs` is empty. Name a layer, or leave it out.")
    for layer in symbol.layers():
        layer.inputs = [replaced.get(entry, entry) for entry in layer.inputs]
    symbol.heads = [replaced.get(entry, entry) for entry in symbol.heads]
