"""The model as MXNet is asked to run it: the graph as it was read, never as it was prepared.

Otherwise a rewrite would be checked against itself. The graph is only cut where the export was,
and cleared of what keeps MXNet from running it on a CPU.
"""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from ..prepare.releases import numbers
from ..prepare.upgrade import reads_otherwise
from ..read.symbol import Entry, Layer, Symbol, walk, with_subgraphs
from .mxnet.oracle import LocalMXNet, MXNetFailure, RemoteMXNet
from .mxnet.serialize import to_json
from .pairing import Pair

_IDS = (np.int32, np.int64)
# By the mark on a params file's first array.
_FIRST_READERS = {
    b"\xc8\xfa\x93\xf9": (0, 11),
    b"\xc9\xfa\x93\xf9": (0, 12),
    b"\xca\xfa\x93\xf9": (1, 5),
}


class Reference:
    def __init__(self, pair: Pair, mxnet: LocalMXNet | RemoteMXNet, restates: bool = False) -> None:
        """With `restates`, the layers that MXNet would misread are given in today's terms."""
        self.pair, self.mxnet = pair, mxnet
        # MXNet has no float16 convolution or product on a CPU, and seldom takes ids as integers
        # if the model was trained on floats. It then gets float32 for both.
        self.is_widened = False
        plan = pair.plan
        self._prepared = {x.origin: x for x in with_subgraphs(plan.symbol.layers()) if x.origin}
        self._restated = frozenset(self._misread() if restates else ())
        self._cuts = {entry: Entry(Layer("null", name), 0) for name, entry in plan.cuts.items()}

    def layers_to_restate(self) -> list[str]:
        return [layer.name for layer in self._misread()]

    def _misread(self) -> list[Layer]:
        plan, running = self.pair.plan, numbers(self.mxnet.version)
        return [
            layer
            for layer, prepared in self._prepared.items()
            if layer in plan.completed
            or (reads_otherwise(layer, plan.release, running) and not prepared.former)
        ]

    def run(
        self, inputs: Mapping[str, np.ndarray], entries: Sequence[Entry]
    ) -> dict[Entry, np.ndarray]:
        entries = list(dict.fromkeys(entries))
        try:
            arrays = self._run(inputs, entries)
        except MXNetFailure:
            has_integers = any(array.dtype in _IDS for array in inputs.values())
            if self.is_widened or not (has_integers or np.dtype(np.float16) in self.pair.dtypes):
                raise
            self.is_widened = True
            arrays = self._run(inputs, entries)
        return {entry: self._narrowed(entry, array) for entry, array in zip(entries, arrays)}

    def _narrowed(self, entry: Entry, array: np.ndarray) -> np.ndarray:
        dtype = self.pair.translation.value_of(entry).dtype
        if not self.is_widened or array.dtype != np.float32:
            return array
        is_whole = dtype in _IDS and np.array_equal(array, np.round(array))
        return array.astype(dtype) if dtype == np.float16 or is_whole else array

    def _run(self, inputs: Mapping[str, np.ndarray], entries: Sequence[Entry]) -> list[np.ndarray]:
        model, arrays = self.pair.plan.model, dict(inputs)
        heads = self._copied([Entry(layer.origin or layer, output) for layer, output in entries])
        # MXNet reads a params file itself where it can, so that our reader is checked too.
        file, source = None, model.source
        is_plain = not (
            source.stored_names or self.pair.plan.has_adapted_weights or self.is_widened
        )
        if is_plain and isinstance(source.params, Path) and _reads(self.mxnet, source.params):
            file = os.path.abspath(source.params)
        else:
            arrays.update({name: tensor.load() for name, tensor in self.pair.plan.weights.items()})
        if self.is_widened:
            for name, array in arrays.items():
                if array.dtype == np.float16 or (name in inputs and array.dtype in _IDS):
                    arrays[name] = array.astype(np.float32)
        return self.mxnet.run(
            to_json(model.symbol, heads, self.mxnet.operators), arrays, file
        ).arrays

    def _copied(self, heads: Sequence[Entry]) -> list[Entry]:
        """The part of the saved graph that gives these entries, in new layers."""
        heads = [self._cuts.get(head, head) for head in heads]
        inputs: dict[Layer, list[Entry]] = {}

        def inputs_of(layer: Layer) -> list[Entry]:
            inputs[layer] = [self._cuts.get(entry, entry) for entry in layer.inputs]
            # MXNet infers a label's shape only where it feeds the loss head directly.
            for position in self._label_positions(layer):
                inputs[layer][position] = Entry(Layer("null", f"unused label {len(inputs)}"), 0)
            return inputs[layer]

        copies: dict[Layer, Layer] = {}
        for layer in walk(heads, inputs_of):
            copied_inputs = [Entry(copies[source], output) for source, output in inputs[layer]]
            copies[layer] = self._copy(layer, copied_inputs)
        return [Entry(copies[layer], output) for layer, output in heads]

    def _label_positions(self, layer: Layer) -> list[int]:
        step = self.pair.translation.steps.get(self._prepared.get(layer, layer))
        if step is None:
            return []
        return [i for i in range(len(layer.inputs)) if step.converter.signature.role(i) == "label"]

    def _copy(self, layer: Layer, inputs: list[Entry]) -> Layer:
        meant = self._prepared.get(layer, layer) if layer in self._restated else layer
        attrs = dict(meant.attrs)
        if layer in self._restated and attrs.get("pooling_convention") == "original":
            attrs["pooling_convention"] = "full"  # The same, unless a stride exceeds its kernel.
        if self.is_widened and attrs.get("dtype") == "float16":
            attrs["dtype"] = "float32"
        subgraphs = [Symbol(self._copied(body.heads), body.source) for body in layer.subgraphs]
        copy = Layer(meant.op, layer.name, attrs, inputs, subgraphs)
        return _with_skipped_rows_zeroed(copy) if layer.op == "_contrib_ROIAlign" else copy


def _reads(mxnet: LocalMXNet | RemoteMXNet, params: Path) -> bool:
    """Whether that release knows the file's format."""
    with params.open("rb") as file:
        start = file.read(28)
    first = (2,) if start.startswith(b"PK") else _FIRST_READERS.get(start[24:], ())
    return numbers(mxnet.version) >= first


def _with_skipped_rows_zeroed(align: Layer) -> Layer:
    """A negative image index means zeros, but MXNet's CPU kernel writes one, in another row."""

    def apply(op: str, *inputs: Entry, **attrs: str) -> Entry:
        return Entry(Layer(op, f"{align.name}_{op}", attrs, list(inputs)), 0)

    features, regions = align.inputs
    images = apply("slice_axis", regions, axis="1", begin="0", end="1")
    corners = apply("slice_axis", regions, axis="1", begin="1", end="None")
    align.inputs = [features, apply("Concat", apply("relu", images), corners, num_args="2")]
    is_used = apply("_greater_scalar", apply("Reshape", images, shape="-1"), scalar="-1")
    return apply("where", is_used, Entry(align, 0), apply("zeros_like", Entry(align, 0))).layer
