"""From a plan to a finished model: inputs and outputs named, metadata, and what to warn about."""

import json
import logging
import numbers
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from .deduction import Deduction
from .errors import ExportError, OpsetError
from .graph.model import Model, Names, assemble
from .graph.schemas import NEWEST_OPSET, OLDEST_OPSET
from .graph.sizes import Atom
from .plan import Plan
from .translation import Translation, Translator
from .version import __version__

log = logging.getLogger(__name__)

DEFAULT_OPSET = 17
# Keys of the model's metadata. `verify` reads the cuts and renames back from them.
CUT_OUTPUTS, CUT_INPUTS, RENAMED = "mx2onnx.outputs", "mx2onnx.inputs", "mx2onnx.rename"
NARROWED = "mx2onnx.int32_io"


@dataclass(frozen=True)
class Conversion:
    model: Model
    translation: Translation
    warnings: list[str]


def convert_plan(
    plan: Plan,
    opset: int = DEFAULT_OPSET,
    rename: Mapping[str, str] | None = None,
    int32_io: bool = False,
) -> Conversion:
    if not isinstance(opset, numbers.Integral) or not OLDEST_OPSET <= opset <= NEWEST_OPSET:
        raise ExportError(
            f"The opset is {opset!r}. Choose one from {OLDEST_OPSET} to {NEWEST_OPSET}."
        )
    plan.check()
    log.info("Converting %d layers", len(plan.selection.all_operators))
    try:
        translation = Deduction(Translator(plan, int(opset), int32_io)).best()
        if isinstance(translation.error, OpsetError):
            raise _with_working_opset(plan, opset, translation.error)
        if translation.error:
            raise translation.error
        g, heads = translation.builder, plan.symbol.heads
        results = [g.value_of(head) for head in heads]
    except ExportError as error:
        raise error.located(plan.symbol.source) from error.__cause__

    # An output may have an input's name only if it is that input.
    passed = {
        g.name_of(h)
        for h, value in zip(heads, results)
        if value in g.main.inputs and h.layer.is_variable
    }
    names = Names({*plan.inputs} - passed)
    output_names = [names.claim(g.name_of(head)) for head in heads]
    narrowed = [
        value.name for value in g.main.inputs if value.dtype != translation.types[value.name].dtype
    ]
    if int32_io:
        narrowed += [name for name, value in zip(output_names, results) if value.dtype == np.int64]
        results = [
            g.cast(value, np.int32) if value.dtype == np.int64 else value for value in results
        ]
    renamed = _checked_renames(rename or {}, [*plan.inputs, *output_names])
    for value in g.main.inputs:
        value.name = renamed.get(value.name, value.name)
    g.main.outputs = results
    model = assemble(g.main, [renamed.get(name, name) for name in output_names], g.opset, "model")

    model.proto.producer_name, model.proto.producer_version = "mx2onnx", __version__
    plugins = sorted({c.owner for c in g.converters_used if not c.is_built_in})
    metadata = {
        "mx2onnx.version": __version__,
        "mxnet.version": ".".join(map(str, plan.symbol.version)),
    }
    optional = {
        "mx2onnx.plugins": plugins,
        CUT_OUTPUTS: list(plan.outputs or ()),
        CUT_INPUTS: plan.inner_inputs,
        RENAMED: renamed,
        NARROWED: narrowed,
    }
    metadata.update({key: json.dumps(value) for key, value in optional.items() if value})
    for key, text in metadata.items():
        model.proto.metadata_props.add(key=key, value=text)
    warnings = [*plan.warnings, *_dynamic_axis_warnings(plan, translation), *g.warnings]
    return Conversion(model, translation, list(dict.fromkeys(warnings)))


def _with_working_opset(plan: Plan, opset: int, error: OpsetError) -> OpsetError:
    """Other layers may object too, so the nearest opset that works is tried out."""
    step = -1 if 0 < error.needed < opset else 1
    nearest, latest = opset, error
    while OLDEST_OPSET <= nearest + step <= NEWEST_OPSET:
        nearest += step * max(1, step * (latest.needed - nearest))
        failure = Deduction(Translator(plan, nearest)).best().error
        if not isinstance(failure, OpsetError):
            return OpsetError(
                f"{str(error).rstrip('.')}, so it cannot be written at opset {opset}. The "
                f"{'lowest' if step > 0 else 'highest'} that works for this model is opset "
                f"{nearest}: pass opset={nearest} (--opset {nearest}).",
                nearest,
            )
        latest = failure
    return error


def _checked_renames(rename: Mapping[str, str], names: list[str]) -> dict[str, str]:
    renamed = {}
    for old, new in rename.items():
        known = old if old in names else f"{old}_output"
        if known not in names:
            raise ExportError(f"{old!r} cannot be renamed. The inputs and outputs are {names}.")
        if not isinstance(new, str) or not new:
            raise ExportError(f"{old!r} cannot be renamed to {new!r}. Give a name.")
        renamed[known] = new
    final = [renamed.get(name, name) for name in dict.fromkeys(names)]
    for name in renamed.values():
        if final.count(name) > 1:
            raise ExportError(f"Renaming would give the name {name!r} twice. Choose another.")
    return renamed


def _dynamic_axis_warnings(plan: Plan, translation: Translation) -> Iterator[str]:
    """Only for the axes that the user asked to be dynamic."""
    restricted = translation.restrictions()
    for name, shape in plan.shapes.items():
        for axis, size in enumerate(shape):
            if isinstance(size, int):
                continue
            atom = Atom(size or f"{name}_{axis}", "input")
            label = f"axis {axis} of {name!r}" if size is None else f"the axis {size!r}"
            if atom in translation.fixed and isinstance(translation.fixed[atom][0], int):
                value, equation = translation.fixed[atom]
                yield f"{equation.where} fixes {label} at {value}, so it is not dynamic."
            elif atom in restricted:
                equation = restricted[atom]
                yield (
                    f"{equation.where} runs only where {equation.left} = {equation.right}, so "
                    f"{label} is dynamic in the file, but takes only some sizes."
                )
