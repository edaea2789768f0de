"""What the command does."""

import argparse
import importlib
import importlib.util
import json
import os
import sys
from pathlib import Path
from typing import Any

from .. import registry
from ..api import write_plan
from ..errors import ExportError
from ..inspection import inspect
from ..loading import make_plan
from ..read.locate import Located, locate, model_name
from ..read.symbol import read_symbol
from . import reports
from .terminal import reporting, show

REFUSED, MISMATCH, NOT_COMPARED, INTERRUPTED = 1, 3, 4, 130


def run(options: argparse.Namespace) -> int:
    try:
        with reporting(), registry.local_converters(plugins=not options.no_plugins):
            for plugin in options.plugin:
                _import_plugin(plugin)
            if options.list_plugins:
                show(reports.plugins())
            if options.list_ops:
                show(reports.operators())
            return 0 if options.list_plugins or options.list_ops else _handle_model(options)
    except ExportError as error:
        show(f"error: {error}", sys.stderr)
        return REFUSED
    except KeyboardInterrupt:
        show("interrupted", sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:  # As in `--list-ops | head`. Python would complain again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return REFUSED


def _handle_model(options: argparse.Namespace) -> int:
    if options.params is None:
        found = locate(options.model, options.epoch)
    else:
        found = Located(Path(options.model), Path(options.params))
    for note in found.notes:
        show(note, sys.stderr if options.json else sys.stdout)
    shapes, dtypes = _with_stored_inputs(found, options.shapes, options.dtypes)
    plan = make_plan(found.symbol, found.params, shapes, dtypes, options.outputs)
    if options.inspect:
        report = inspect(plan, options.opset, options.layers)
        show(json.dumps(report, indent=2) if options.json else reports.inspection(report))
        return 0

    path = Path(options.output or f"{model_name(found.symbol)}.onnx")
    conversion, files = write_plan(
        plan,
        path,
        [found.symbol, found.params, options.sample],
        opset=options.opset,
        rename=options.rename,
        int32_io=options.int32_io,
        external_data=options.external_data,
    )
    show(reports.summary(conversion, files))
    return _verify(found, path, options) if options.verify else 0


def _with_stored_inputs(found: Located, shapes: Any, dtypes: Any) -> tuple[Any, Any]:
    """The user's word goes first."""
    if not found.shapes:
        return shapes, dtypes
    variables = {variable.name for variable in read_symbol(found.symbol).variables()}
    for name in found.shapes.keys() - variables:
        show(f"warning: the stored shape of {name!r} is for no input of the model", sys.stderr)

    def merged(stored: dict[str, Any], given: Any) -> Any:
        usable = {name: value for name, value in stored.items() if name in variables}
        return {**usable, **(given or {})} if isinstance(given, dict | None) else given

    return merged(found.shapes, shapes), merged(found.dtypes, dtypes)


def _verify(found: Located, path: Path, options: argparse.Namespace) -> int:
    from ..verification.verify import verify

    try:
        report = verify(
            found.symbol,
            found.params,
            path,
            sample=options.sample,
            mxnet_python=options.mxnet_python,
        )
    except ExportError as error:
        show(f"error: {error}\nNothing was compared. {path} is kept.", sys.stderr)
        return NOT_COMPARED
    show(str(report))
    return 0 if report.ok else MISMATCH if report.failed else NOT_COMPARED


def _import_plugin(name: str) -> None:
    try:
        if name.endswith(".py") or os.path.isfile(name):
            _import_file(Path(name))
        else:
            sys.path.append(os.getcwd())  # As `python -m` would find it.
            importlib.import_module(name)
    except (Exception, SystemExit) as error:
        raise ExportError(
            f"The plugin {name} failed to import: {type(error).__name__}: {error}. Correct it, or "
            "leave out --plugin."
        ) from error


def _import_file(path: Path) -> None:
    module_name = path.stem if path.stem not in sys.modules else f"{path.stem}_plugin"
    spec = importlib.util.spec_from_file_location(module_name, path)
    if spec is None or spec.loader is None:
        raise ImportError("it is not a .py file")
    sys.path.append(str(path.absolute().parent))  # It may import its neighbours.
    sys.modules[module_name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
