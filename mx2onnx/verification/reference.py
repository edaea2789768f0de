"""The model as MXNet is asked to run it: the same numbers, without what would get in the way."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..read.serialize import to_json
from ..read.symbol import Entry, Layer, walk
from .oracle import LocalMXNet, MXNetFailure, RemoteMXNet
from .pairing import Pair

_IDS = (np.int32, np.int64)


class Reference:
    def __init__(self, pair: Pair, mxnet: LocalMXNet | RemoteMXNet) -> None:
        self.pair, self.mxnet = pair, mxnet
        # MXNet has no float16 convolution or product on a CPU, and seldom takes ids as integers
        # if the model was trained on floats. It then gets float32 for both.
        self.is_widened = False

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
        dtype = self.pair.builder.value_of(entry).dtype
        if not self.is_widened or array.dtype != np.float32:
            return array
        is_whole = dtype in _IDS and np.array_equal(array, np.round(array))
        return array.astype(dtype) if dtype == np.float16 or is_whole else array

    def _run(self, inputs: Mapping[str, np.ndarray], entries: Sequence[Entry]) -> list[np.ndarray]:
        plan = self.pair.plan
        arrays, file = dict(inputs), None if self.is_widened else self.pair.params_file
        if file is None:
            arrays.update({name: tensor.load() for name, tensor in plan.weights.items()})
        for name, array in arrays.items() if self.is_widened else ():
            if array.dtype == np.float16 or (name in inputs and array.dtype in _IDS):
                arrays[name] = array.astype(np.float32)
        return self.mxnet.run(to_json(plan.symbol, self._copied(entries)), arrays, file).arrays

    def _copied(self, entries: Sequence[Entry]) -> list[Entry]:
        copies: dict[Layer, Layer] = {}
        steps = self.pair.translator.steps
        for layer in walk(entries):
            inputs = [Entry(copies[source], output) for source, output in layer.inputs]
            for position in range(len(inputs)) if layer in steps else ():
                # MXNet infers a label's shape only where it feeds the loss head directly.
                if steps[layer].converter.signature.role(position) == "label":
                    inputs[position] = Entry(Layer("null", f"unused label {len(copies)}"), 0)
            attrs = dict(layer.attrs)
            if self.is_widened and attrs.get("dtype") == "float16":
                attrs["dtype"] = "float32"
            copy = Layer(layer.op, layer.name, attrs, inputs, layer.subgraphs)
            copies[layer] = (
                _with_skipped_rows_zeroed(copy) if layer.op == "_contrib_ROIAlign" else copy
            )
        return [Entry(copies[layer], output) for layer, output in entries]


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
