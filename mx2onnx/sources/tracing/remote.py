"""Tracing a block in another interpreter, which needs MXNet and nothing of ours."""

import contextlib
import dataclasses
import json
import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...errors import ExportError
from ...options import Options
from ..objects import given_params, tracing_request
from ..source import Example, Source

log = logging.getLogger(__name__)


def of_function(
    options: Options, params: Any, examples: Mapping[str, Example], resources: contextlib.ExitStack
) -> Source:
    """The block that the function of `options.block` returns."""
    assert options.block is not None
    place, _, function = options.block.rpartition(":")
    is_file = place.endswith(".py")
    if is_file and not os.path.isfile(place):
        raise ExportError(f"{place}: there is no such file. Check the path.", file=place)
    request = {"place": place, "function": function, "inputs": tracing_request(options, examples)}
    source = _traced(request, options.block, params, options, resources)
    return dataclasses.replace(
        source,
        notes=() if params else (f"Using the weights that {options.block} gives its block",),
        other_files=(Path(place),) if is_file else (),
        given_name=Path(place).stem if is_file else function,
    )


def of_predictor(
    files: Mapping[str, Path], label: str, options: Options, resources: contextlib.ExitStack
) -> Source:
    """The network of a GluonTS predictor, from its files by the names that GluonTS reads."""
    folder = files["parameters.json"].parent
    if any(path != folder / name for name, path in files.items()):  # They came out of an archive.
        folder = _temporary_folder(resources)
        for name, path in files.items():
            path.rename(folder / name)
    request = {"predictor": str(folder), "inputs": {"dtypes": None, "example_shapes": {}}}
    return _traced(request, label, None, options, resources)


def _traced(
    request: dict[str, Any],
    label: str,
    params: Any,
    options: Options,
    resources: contextlib.ExitStack,
) -> Source:
    arrays, params_label = given_params(params)
    folder = _temporary_folder(resources)
    (folder / "request.json").write_text(json.dumps({**request, "wants_arrays": params is None}))
    python = options.mxnet_python or os.environ.get("MX2ONNX_MXNET_PYTHON") or sys.executable
    log.info("Tracing %s in %s", label, python)
    reply = _run_worker(python, folder)
    if "error" in reply:
        raise ExportError(f"{label}: {reply['error']}")
    if params is None:
        arrays, params_label = folder / "arrays.npz", f"{label} (no params were given)"
    drawn = (
        f"{label} left {reply['drawn']} of its weights without values, to be drawn at random. To "
        "export a trained model, give its params file too."
    )
    return Source(
        (folder / "symbol.json").read_text("utf-8"),
        arrays,
        label,
        params_label,
        warnings=(drawn,) if reply["drawn"] else (),
        input_order=tuple(reply["names"]),
        stored_names={} if params is None else reply["stored_names"],
    )


def _run_worker(python: str, folder: Path) -> dict[str, Any]:
    words = [python, str(Path(__file__).with_name("worker.py")), str(folder)]
    try:
        done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True)
    except OSError as error:
        return {"error": f"{python} cannot be started: {error.strerror}. Check --mxnet-python."}
    try:
        return json.loads((folder / "reply.json").read_text())
    except (OSError, ValueError):
        last_words = " ".join(done.stderr.decode(errors="replace").split())[-400:]
        return {
            "error": f"{python} stopped with status {done.returncode}: "
            f"{last_words or 'it said nothing'}. It must be Python 3.6 or later, with MXNet."
        }


def _temporary_folder(resources: contextlib.ExitStack) -> Path:
    return Path(resources.enter_context(tempfile.TemporaryDirectory(prefix="mx2onnx-")))
