"""What a model holds, as far as that can be told without exporting it."""

import math
from collections import Counter
from typing import Any

from . import registry
from .builder import Builder
from .conversion import DEFAULT_OPSET
from .deduction import Deduction
from .errors import ExportError
from .graph.ir import Value
from .plan import Plan
from .read.symbol import Entry, Layer, with_subgraphs
from .translation import Translator


def inspect(plan: Plan, opset: int = DEFAULT_OPSET, with_layers: bool = False) -> dict[str, Any]:
    """Plain data, ready for JSON. A shape or dtype is None where it cannot be worked out."""
    selection, heads = plan.selection, plan.symbol.heads
    g, problems = _convert_what_can_be(plan, opset)

    def describe(entry: Entry) -> dict[str, Any]:
        layer = entry.layer
        if g is not None and entry.output < len(g.results.get(layer, ())):
            return {"name": g.name_of(entry), **_type_of(g.value_of(entry))}
        name = layer.name if layer.is_variable else f"{layer.name}_output{entry.output or ''}"
        return {"name": name, "shape": None, "dtype": None}

    report = {
        "mxnet_version": ".".join(map(str, plan.symbol.version)),
        "inputs": [describe(Entry(plan.variables[name], 0)) for name in plan.inputs],
        "outputs": [describe(head) for head in heads],
        "weights": {
            "arrays": len(plan.weights),
            "values": sum(math.prod(tensor.shape) for tensor in plan.weights.values()),
            "bytes": sum(tensor.nbytes for tensor in plan.weights.values()),
            "missing": plan.missing,
        },
        "operators": _counts(selection.all_operators),
        "unsupported": _counts(selection.unsupported()),
        "problems": [*plan.warnings, *problems],
    }
    if with_layers:
        report["layers"] = [
            {**describe(Entry(layer, 0)), "name": layer.name, "op": registry.operator_of(layer)}
            for layer in selection.layers
            if not layer.is_variable
        ]
    return report


def _convert_what_can_be(plan: Plan, opset: int) -> tuple[Builder | None, list[str]]:
    """Converts the layers that need no missing converter and no missing weight."""
    blocked: set[Layer] = set()
    unsupported, missing = {*plan.selection.unsupported()}, {*plan.missing}
    for layer in plan.selection.layers:
        lacks_weight = layer.is_variable and layer.name in missing
        lacks_converter = not unsupported.isdisjoint(with_subgraphs([layer]))
        if lacks_weight or lacks_converter or any(e.layer in blocked for e in layer.inputs):
            blocked.add(layer)
    try:
        translator = Translator(plan, opset)
        translator.layers = [layer for layer in translator.layers if layer not in blocked]
        translation = Deduction(translator).best()
        has_shapes = all(name in plan.shapes for name in plan.inputs)
    except ExportError as error:
        return None, [str(error)]
    if translation.error is None:
        return translation.builder, []
    return translation.builder if has_shapes else None, [str(translation.error)]


def _counts(layers: list[Layer]) -> dict[str, int]:
    return dict(Counter(map(registry.operator_of, layers)).most_common())


def _type_of(value: Value) -> dict[str, Any]:
    shape = [size if isinstance(size, int) else str(size) for size in value.shape]
    return {"shape": shape, "dtype": value.dtype.name}
