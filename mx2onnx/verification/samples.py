"""Seeded inputs that make sense for a model: sizes that it takes, ids within its vocabulary."""

import itertools
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ..errors import ExportError, about_file
from ..graph.shapes.sizes import Atom, Dim, Shape, substitute, symbols_in
from ..read.aliases import canonical
from ..read.symbol import Layer
from ..sources.sample import read_sample
from ..translate import Translation
from ..translate.attempt import Attempt
from ..translate.sizing import Translator
from .outline import CARRIERS

Inputs: TypeAlias = Mapping[str, np.ndarray]

_IMAGE_SIZES = (64, 96, 128, 160, 224, 256, 320, 512, 32, 16)
_LENGTHS = (8, 13, 16, 24, 32, 64, 128, 4)
_MOST_TRIES = 24

_LENGTH_AXIS = {"SequenceMask": 0, "SequenceLast": 0, "SequenceReverse": 0, "softmax": -1}


@dataclass(frozen=True)
class Sample:
    inputs: Inputs
    # The seeded inputs that may hold any float. They lie between 0 and 1.
    free_inputs: frozenset[str] = frozenset()

    def scaled(self, low: float, high: float) -> Inputs:
        """The inputs, with the free ones between these bounds."""
        return {
            name: np.asarray(low + (high - low) * a, a.dtype) if name in self.free_inputs else a
            for name, a in self.inputs.items()
        }


def samples_for(translation: Translation, given: Any) -> list[Sample]:
    """`given` is the user's: arrays by name, or an .npz file. With None, they are seeded."""
    if given is None:
        if samples := make_samples(translation):
            return samples
        raise ExportError(
            f"{translation.plan.symbol.source}: no sizes were found that suit its dynamic axes. "
            "Give inputs of your own with `sample` (--sample FILE.npz)."
        )
    if isinstance(given, Mapping):
        return [Sample(fitted(translation, given, "`sample`"))]
    with about_file(given):
        return [Sample(fitted(translation, read_sample(given), os.fspath(given)))]


def fitted(translation: Translation, arrays: Mapping[str, Any], source: str) -> Inputs:
    """The arrays under the names and in the types of the model's inputs."""
    plan, inputs = translation.plan, {}
    for name, expected in translation.input_types.items():
        key, shown = plan.key_in_sample(name, arrays), plan.options.rename.get(name, name)
        if key is None:
            raise ExportError(
                f"{source} has {list(arrays)}, and lacks the input {shown!r}. Add it."
            )
        array = np.asarray(arrays[key])
        if not has_shape(array, expected.shape):
            raise ExportError(
                f"{source} has {list(array.shape)} for {shown!r}. Give {list(expected.shape)}."
            )
        inputs[name] = array.astype(expected.dtype)
    return inputs


def has_shape(array: np.ndarray, shape: Shape) -> bool:
    """A dynamic axis may have any size."""
    sizes = zip(shape, array.shape)
    return array.ndim == len(shape) and all(not isinstance(a, int) or a == b for a, b in sizes)


def make_samples(dynamic: Translation) -> list[Sample]:
    """One set of inputs, or two of different sizes if the model has dynamic axes."""
    converted = [layer for layer in dynamic.plan.selection.layers if layer in dynamic.results]
    translator = Translator(dynamic.plan, layers=converted)
    samples: list[Sample] = []
    used: list[dict[Atom, int]] = []
    for second in (False, True):
        for sizes in itertools.islice(_fitting_sizes(dynamic, used, second), _MOST_TRIES):
            types = {name: t.substituted(sizes) for name, t in dynamic.input_types.items()}
            static = translator.translate(types)
            if static.error is None:
                samples.append(_seeded(static, translator, seed=len(samples)))
                used.append(sizes)
                break
    return samples


def _fitting_sizes(
    dynamic: Translation, used: list[dict[Atom, int]], second: bool
) -> Iterator[dict[Atom, int]]:
    """Sizes for the dynamic axes that satisfy the model's equations, the likeliest first."""
    shapes = [t.shape for t in dynamic.input_types.values()]
    atoms = list(dict.fromkeys(a for shape in shapes for size in shape for a in symbols_in(size)))
    restricted = dynamic.restrictions
    # A first axis gets a batch's small size, unless the model restricts it. Sequences may have
    # the time first, so there the batch is the axis that some vector has too, such as the lengths.
    batches = {a for s in shapes for a in symbols_in(s[0] if s else 1) if a not in restricted}
    if len(atoms) > 1 and all(len(shape) < 4 for shape in shapes):
        batches &= {a for shape in shapes if len(shape) == 1 for a in symbols_in(shape[0])}
    usual = _IMAGE_SIZES if any(len(shape) > 3 for shape in shapes) else _LENGTHS
    equations = {e.left - e.right for e in dynamic.draft.equations}
    extents = dynamic.dynamic_sizes

    seen = list(used)
    taken = {size for sizes in used for size in sizes.values()}
    ordered = sorted([*usual, *range(1, 1025)], key=lambda size: size in taken)
    for size, spread, batch in itertools.product(
        ordered, (usual[0] // 2, 0), (3, 1) if second else (2, 1)
    ):
        others = itertools.count(size, spread)
        sizes = {atom: batch if atom in batches else next(others) for atom in atoms}
        if sizes in seen:
            continue
        if all(
            _holds(substitute(difference, sizes), zero=True) for difference in equations
        ) and all(_holds(substitute(extent, sizes), zero=False) for extent in extents):
            seen.append(sizes)
            yield sizes


def _holds(size: int | Dim, zero: bool) -> bool:
    return isinstance(size, Dim) or (size == 0 if zero else size > 0)


def _seeded(static: Attempt, translator: Translator, seed: int) -> Sample:
    random, inputs, free = np.random.RandomState(seed), {}, set()
    for name, kind in static.types.items():
        values = _bounded_values(name, static, translator, random)
        if values is None:
            free.add(name)
            values = np.asarray(random.uniform(0, 1, [*map(int, kind.shape)])).astype(kind.dtype)
        inputs[name] = values
    return Sample(inputs, frozenset(free))


def _bounded_values(
    name: str, static: Attempt, translator: Translator, random: np.random.RandomState
) -> np.ndarray | None:
    """For an input that holds whole numbers, or an image's size."""
    dtype, shape = static.types[name].dtype, tuple(map(int, static.types[name].shape))
    carried = {layer for layer in translator.layers if layer.is_variable and layer.name == name}
    ranges = []
    for layer in translator.layers:
        for position, entry in enumerate(layer.inputs):
            if entry.layer not in carried:
                continue
            op = canonical(layer.op)
            if op in CARRIERS and (position == 0 or op in ("Concat", "stack")):
                carried.add(layer)
            elif op.endswith(("Proposal", "Custom")) and position == 2 and shape[1:] == (3,):
                image = max((t.shape for t in static.types.values()), key=len)
                return np.broadcast_to([*image[-2:], 1], shape).astype(dtype)
            elif whole := _whole_range(layer, position, static, translator.steps[layer].arguments):
                ranges.append(whole)
    if ranges:
        high = max(1, min(high for _, high in ranges))
        low = min(max(low for low, _ in ranges), high - 1)
        return np.asarray(random.randint(low, high, shape)).astype(dtype)
    if dtype.kind in "iub":
        return np.asarray(random.randint(0, 256 if dtype == np.uint8 else 2, shape)).astype(dtype)
    return None


def _whole_range(
    layer: Layer, position: int, static: Attempt, attrs: Mapping[str, object]
) -> tuple[int, int] | None:
    """The range of whole numbers that an input takes, if it holds indices or lengths."""
    op, shape = canonical(layer.op), static.value_of(layer.inputs[0]).shape
    is_integer = static.value_of(layer.inputs[position]).dtype.kind in "iu"

    def setting(name: str, default: int = 0) -> int:
        value = attrs.get(name)
        return value if isinstance(value, int) else default

    def size(axis: int) -> int:
        extent = shape[axis]
        return extent if isinstance(extent, int) else 1

    match op, position:
        case "Embedding", 0:
            return 0, setting("input_dim")
        case "one_hot", 0:
            return 0, setting("depth")
        case "take", 1:
            return 0, size(setting("axis"))
        case "pick" | "batch_take", 1:
            return 0, size(setting("axis", -1))
        case "gather_nd", 1:
            return 0, min(map(size, range(int(static.value_of(layer.inputs[1]).shape[0]))))
        case "_ravel_multi_index", 0 if isinstance(sizes := attrs.get("shape"), tuple):
            return 0, min(sizes)
        case _, 1 if op.endswith(("div", "mod")) and is_integer:
            return 1, 8  # Runtimes stop at a division by 0.
        case "RNN", _ if attrs.get("use_sequence_length") and position == len(layer.inputs) - 1:
            return 1, size(0) + 1
        case _, 1 if op in _LENGTH_AXIS:
            return 1, size(setting("axis", _LENGTH_AXIS[op])) + 1
    return None
