"""The stages of an export, in order. Everything that users call goes through `run`."""

import contextlib
import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from .errors import ExportError, about_file
from .options import Options
from .passes import OnnxModel, apply_passes
from .prepare import Plan, prepare
from .prepare.heads import label_inputs, output_choices
from .read import read
from .sources import find_source
from .translate import translate

Result = TypeVar("Result")


def run(
    sym: Any,
    params: Any,
    options: Options,
    finish: Callable[[OnnxModel], Result],
    *,
    partial: bool = False,
) -> Result:
    """Take a model through the stages. The last is `finish`: `write`, or a look at the model.

    Weights stay in the model's files, which are open until `finish` returns. With `partial`, what
    cannot be converted is left out and not refused.
    """
    with find_source(sym, params, options) as source, about_file(source.symbol_file):
        plan = prepare(read(source), options)
        if plan.missing and source.is_symbol_alone:
            with find_source(sym, params, options, search=True) as found:
                return run(found, None, options, finish, partial=partial)
        if partial:
            return finish(apply_passes(translate(plan, partial=True)))
        return finish(_converted(plan, options))


def _converted(plan: Plan, options: Options) -> OnnxModel:
    """For a training graph, the error or a warning gives the `outputs` that leave out its loss."""
    try:
        translation = translate(plan)
    except ExportError as error:
        if flags := _flags_for_inference(plan, options):
            advice = f"The model exports without that part. Add {_shown(flags)}"
            error.args, error.flags = (_with_advice(str(error), advice),), flags
        raise
    labels = [name for name in label_inputs(plan) if name not in plan.shapes]
    if labels and options.outputs is None and (flags := _flags_for_inference(plan, options)):
        translation.warnings.append(
            f"The file takes {labels[0]!r} as an input, as in training. For predictions that need "
            f"no label, add {_shown(flags)}"
        )
    return apply_passes(translation)


def _flags_for_inference(plan: Plan, options: Options) -> tuple[str, ...]:
    """The first choice of outputs that exports, with all else as the user asked."""
    for outputs in output_choices(plan):
        with contextlib.suppress(ExportError):
            apply_passes(translate(prepare(plan.model, replace(options, outputs=outputs))))
            return tuple(word for name in outputs for word in ("--outputs", name))
    return ()


def _with_advice(message: str, advice: str) -> str:
    """A message may end in code to save, after a line that introduces it. Advice goes before."""
    text, gap, code = message.partition("\n\n")
    lines = text.split("\n")
    lines.insert(len(lines) - 1 if code else len(lines), advice)
    return "\n".join(lines) + gap + code


def _shown(flags: Sequence[str]) -> str:
    words = [word if word.isprintable() else repr(word) for word in flags]
    return f"{shlex.join(words)} (in Python, outputs={list(flags[1::2])})."
