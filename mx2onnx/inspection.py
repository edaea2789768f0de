"""What a model holds, as far as that can be told without exporting it."""

import dataclasses
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from . import pipeline, registry
from .options import Options, Shapes
from .passes import OnnxModel
from .read.symbol import Entry, Layer
from .translate import Translation
from .write import TensorInfo


@dataclass(frozen=True)
class TensorFacts:
    """An input or an output. Its shape and dtype are None where they cannot be worked out."""

    name: str
    shape: tuple[int | str, ...] | None
    dtype: str | None

    @property
    def type(self) -> str:
        return "?" if self.shape is None else f"{self.dtype}[{', '.join(map(str, self.shape))}]"


@dataclass(frozen=True)
class LayerFacts(TensorFacts):
    """A layer, with the shape and dtype of its first output."""

    op: str


@dataclass(frozen=True)
class WeightFacts:
    arrays: int
    values: int
    bytes: int
    missing: tuple[str, ...]


@dataclass(frozen=True)
class Inspection:
    """What `inspect` found."""

    mxnet_version: str
    inputs: tuple[TensorFacts, ...]
    outputs: tuple[TensorFacts, ...]
    weights: WeightFacts
    # How many layers each operator has, the most common first.
    operators: Mapping[str, int]
    unsupported: Mapping[str, int]
    problems: tuple[str, ...]
    layers: tuple[LayerFacts, ...]

    def to_dict(self, with_layers: bool = True) -> dict[str, Any]:
        """As `--inspect --json` prints it."""
        facts = dataclasses.asdict(self)
        if not with_layers:
            del facts["layers"]
        return facts


def inspect(sym: Any, params: Any = None, shapes: Shapes = None, **options: Any) -> Inspection:
    """Describe a model, even one that cannot be exported. It takes `convert`'s arguments.

    Raises:
        ExportError: The model's files cannot be found or read.
    """
    return inspect_with(sym, params, Options(shapes=shapes, **options))


def inspect_with(sym: Any, params: Any, options: Options) -> Inspection:
    # The report is about the model itself, and what could be renamed may be missing from it.
    options = dataclasses.replace(options, rename={}, toolkit_names=False)
    return pipeline.run(sym, params, options, describe, partial=True)


def describe(model: OnnxModel) -> Inspection:
    translation, plan = model.translation, model.translation.plan
    layers = []
    for layer in plan.selection.layers:
        if not layer.is_variable:
            first = _facts(translation, Entry(layer, 0))
            op = registry.operator_of(layer)
            layers.append(LayerFacts(layer.name, first.shape, first.dtype, op))
    return Inspection(
        mxnet_version=".".join(map(str, plan.symbol.version)),
        inputs=tuple(_facts(translation, Entry(plan.variables[name], 0)) for name in plan.inputs),
        outputs=tuple(_facts(translation, head) for head in plan.symbol.heads),
        weights=WeightFacts(
            arrays=len(plan.weights),
            values=sum(math.prod(tensor.shape) for tensor in plan.weights.values()),
            bytes=sum(tensor.nbytes for tensor in plan.weights.values()),
            missing=tuple(plan.missing),
        ),
        operators=_counts(plan.selection.all_operators),
        unsupported=_counts(plan.selection.unsupported()),
        problems=(*plan.warnings, *translation.problems),
        layers=tuple(layers),
    )


def _facts(translation: Translation, entry: Entry) -> TensorFacts:
    layer = entry.layer
    if entry.output < len(translation.results.get(layer, ())):
        info = TensorInfo.of(translation.name_of(entry), translation.value_of(entry))
        return TensorFacts(info.name, info.shape, info.dtype)
    name = layer.name if layer.is_variable else f"{layer.name}_output{entry.output or ''}"
    return TensorFacts(name, None, None)


def _counts(layers: list[Layer]) -> dict[str, int]:
    return dict(Counter(map(registry.operator_of, layers)).most_common())
