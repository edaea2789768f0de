"""What a model holds, as far as that can be told without exporting it."""

import dataclasses
import functools
import math
from collections import Counter
from typing import Any

from . import pipeline, registry
from .options import Options
from .passes import OnnxModel
from .read.symbol import Entry, Layer
from .translate import Translation
from .write import TensorInfo


def inspect(sym: Any, params: Any, options: Options, with_layers: bool = False) -> dict[str, Any]:
    """Plain data, ready for JSON. A shape or dtype is None where it cannot be worked out."""
    # The report is about the model itself, and what could be renamed may be missing from it.
    options = dataclasses.replace(options, rename={}, toolkit_names=False)
    report = functools.partial(_report, with_layers=with_layers)
    return pipeline.run(sym, params, options, report, partial=True)


def _report(model: OnnxModel, with_layers: bool) -> dict[str, Any]:
    translation, plan = model.translation, model.translation.plan
    describe = functools.partial(_describe, translation)
    report = {
        "mxnet_version": ".".join(map(str, plan.symbol.version)),
        "inputs": [describe(Entry(plan.variables[name], 0)) for name in plan.inputs],
        "outputs": [describe(head) for head in plan.symbol.heads],
        "weights": {
            "arrays": len(plan.weights),
            "values": sum(math.prod(tensor.shape) for tensor in plan.weights.values()),
            "bytes": sum(tensor.nbytes for tensor in plan.weights.values()),
            "missing": plan.missing,
        },
        "operators": _counts(plan.selection.all_operators),
        "unsupported": _counts(plan.selection.unsupported()),
        "problems": [*plan.warnings, *translation.problems],
    }
    if with_layers:
        report["layers"] = [
            {**describe(Entry(layer, 0)), "name": layer.name, "op": registry.operator_of(layer)}
            for layer in plan.selection.layers
            if not layer.is_variable
        ]
    return report


def _describe(translation: Translation, entry: Entry) -> dict[str, Any]:
    layer = entry.layer
    if entry.output < len(translation.results.get(layer, ())):
        info = TensorInfo.of(translation.name_of(entry), translation.value_of(entry))
        return {"name": info.name, "shape": list(info.shape), "dtype": info.dtype}
    name = layer.name if layer.is_variable else f"{layer.name}_output{entry.output or ''}"
    return {"name": name, "shape": None, "dtype": None}


def _counts(layers: list[Layer]) -> dict[str, int]:
    return dict(Counter(map(registry.operator_of, layers)).most_common())
