"""Which variables are weights, which are inputs, and which are weights that are missing."""

import difflib
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ..errors import ExportError
from ..options import Options
from ..read import MXNetModel
from ..read.symbol import Layer
from ..tensor import Tensor
from .inputs import given_names
from .selection import Selection

_STATISTICS = ("moving_mean", "moving_var", "running_mean", "running_var")
_WEIGHT_ENDINGS = ("weight", "bias", "gamma", "beta", "_parameters", *_STATISTICS)


@dataclass(frozen=True)
class Binding:
    variables: dict[str, Layer]
    weights: dict[str, Tensor]
    inputs: list[str]
    missing: list[str]
    warnings: list[str]


def bind(model: MXNetModel, selection: Selection, options: Options) -> Binding:
    # MXNet binds variables by name, so several of one name are one variable.
    variables = {layer.name: layer for layer in selection.layers if layer.is_variable}
    shaped = {*options.inputs, *given_names(options.shapes)}
    weights, warnings = {}, []
    for name in variables:
        tensor = model.array_of(name)
        if tensor is not None and name in shaped:
            warnings.append(f"A shape was given for {name!r}, so its stored array is not used.")
        elif tensor is not None:
            weights[name] = tensor

    unbound = [name for name in variables if name not in weights]
    learned = {variable.name for variable in selection.learned_variables()}
    missing = {
        name: None
        for name in unbound
        if name not in shaped and (name in learned or _looks_learned(variables[name]))
    }
    # A list with a shape for every unbound variable makes them all inputs.
    if len(options.shapes_in_order(len(unbound) - len(missing)) or ()) == len(unbound):
        missing = {}
    inputs = [name for name in unbound if name not in missing]
    if order := model.source.input_order:
        inputs.sort(key=lambda name: order.index(name) if name in order else len(order))
    return Binding(variables, weights, inputs, list(missing), warnings)


def _looks_learned(variable: Layer) -> bool:
    return variable.name.endswith(_WEIGHT_ENDINGS) or "__init__" in variable.attrs


def missing_weights_error(
    model: MXNetModel, missing: Sequence[str], found: Collection[str]
) -> ExportError:
    source = model.source
    shown = ", ".join(map(repr, missing[:5]))
    shown += f" and {len(missing) - 5} more" if len(missing) > 5 else ""
    message = f"{source.params_label}: missing weights: {shown}. {_advice(model, missing, found)}"
    return ExportError(message, file=source.params_file, node=missing[0])


def _advice(model: MXNetModel, missing: Sequence[str], found: Collection[str]) -> str:
    stored = [name.removeprefix("arg:").removeprefix("aux:") for name in model.arrays]
    is_by_attribute = stored == [*model.arrays] and all(
        "." in name or "_" not in name.removeprefix("running_") for name in stored
    )
    if stored and not found and is_by_attribute:
        return (
            f"Its arrays have names like {stored[0]!r}, so Gluon's `save_parameters` wrote it, and "
            "only the model's Python class links those to the symbol. With that class at hand, "
            "run:\n"
            f"    net.load_parameters({model.source.params_label!r})\n"
            '    mx2onnx.export(net, shapes=("N", 3, 224, 224))  # with your input\'s shape\n'
            'or, after `net.hybridize()` and one forward pass, `net.export("model")`, which '
            "writes a symbol file and a params file that match."
        )
    clue = ""
    if stored and not found:
        clue = f"None of its {len(stored)} arrays is in the symbol: it is another model's. "
    elif near := difflib.get_close_matches(missing[0], {*stored} - {*found}, n=1):
        clue = f"It has {near[0]!r}, which the symbol does not use. "
    return (
        f"{clue}Give the params that were saved with {model.symbol.source}. If one of these is an "
        "input after all, give its shape in `shapes` (--shape NAME=...)."
    )
