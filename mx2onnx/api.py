"""`export` and `convert`."""

import logging
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import onnx

from .conversion import DEFAULT_OPSET, Conversion, convert_plan
from .errors import ExportError, ExportWarning
from .graph import writer
from .inputs import DTypes, Shapes
from .loading import make_plan
from .plan import Plan

log = logging.getLogger(__name__)


def export(
    sym: Any,
    params: Any = None,
    shapes: Shapes = None,
    path: str | os.PathLike[str] = "model.onnx",
    *,
    dtypes: DTypes = None,
    opset: int = DEFAULT_OPSET,
    outputs: Sequence[str] | None = None,
    rename: Mapping[str, str] | None = None,
    int32_io: bool = False,
    external_data: bool = False,
) -> Path:
    """Write an MXNet model to an ONNX file, and return the file's path.

    Args:
        sym: The path of a symbol file, its JSON text, a Symbol, or a Gluon HybridBlock.
        params: The path of a params file, a dict of arrays, an (arg, aux) pair, or None.
        shapes: The inputs' shapes: a dict by name, a list in input order, or one shape. A size is
            an int, a name for a dynamic axis, or None or -1. What is left out is worked out.
        path: The file to write. It appears whole or not at all.
        dtypes: The inputs' types, in the same forms as `shapes`.
        opset: The ONNX opset, from 11 on.
        outputs: Layers to end the model at, such as "fc1" or "fc1_output".
        rename: New names for inputs and outputs, by their old ones.
        int32_io: Declare int32 in place of every int64 input and output.
        external_data: Put the weights in PATH.data. Past 2 GB, that happens anyway.

    Raises:
        ExportError: The model cannot be exported faithfully. The message says what to do.
    """
    plan = make_plan(sym, params, shapes, dtypes, outputs)
    write_plan(plan, Path(path), [sym, params], opset, rename, int32_io, external_data)
    return Path(path)


def write_plan(
    plan: Plan,
    path: Path,
    sources: Iterable[Any],
    opset: int,
    rename: Mapping[str, str] | None,
    int32_io: bool,
    external_data: bool,
) -> tuple[Conversion, list[Path]]:
    """The work of `export`, with its results in full. No file among `sources` is overwritten."""
    _check_is_no_source(path, sources)
    conversion = convert_plan(plan, opset, rename, int32_io)
    _warn(conversion.warnings, stacklevel=4)
    log.info("Writing %s", path)
    files = writer.write(conversion.model, path, external_data)
    _warn(_weight_warnings(plan), stacklevel=4)
    return conversion, files


def convert(
    sym: Any,
    params: Any = None,
    shapes: Shapes = None,
    *,
    dtypes: DTypes = None,
    opset: int = DEFAULT_OPSET,
    outputs: Sequence[str] | None = None,
    rename: Mapping[str, str] | None = None,
    int32_io: bool = False,
) -> onnx.ModelProto:
    """The model that `export` would write, in memory. It takes the same arguments."""
    plan = make_plan(sym, params, shapes, dtypes, outputs)
    conversion = convert_plan(plan, opset, rename, int32_io)
    proto = writer.as_proto(conversion.model)
    _warn([*conversion.warnings, *_weight_warnings(plan)])
    return proto


def _check_is_no_source(path: Path, sources: Iterable[Any]) -> None:
    files = [s for s in sources if isinstance(s, str | os.PathLike) and os.path.isfile(s)]
    for target in [path, writer.data_path(path)] if path.name else []:
        if os.path.isfile(target) and any(target.samefile(file) for file in files):
            raise ExportError(f"{target} is one of the model's own files. Choose another output.")


def _weight_warnings(plan: Plan) -> list[str]:
    names = ", ".join(map(repr, plan.non_finite))
    message = f"{plan.params.source}: NaN or infinity in the weights {names}. Did training diverge?"
    return [message] if names else []


def _warn(messages: Iterable[str], stacklevel: int = 3) -> None:
    for message in messages:
        warnings.warn(message, ExportWarning, stacklevel=stacklevel)
