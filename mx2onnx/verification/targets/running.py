"""Starting the process that runs a file in its target, and reading its reply."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..exported_file import load_model
from ..runtime import RuntimeFailure
from .worker import read_array, write_array

_LONGEST_SECONDS = 1800


class TargetResults(NamedTuple):
    version: str
    outputs: list[dict[str, np.ndarray]]  # By name, for each feed.


def run_in_target(
    target: str, path: Path, feeds: Sequence[Mapping[str, np.ndarray]]
) -> TargetResults | None:
    """None if the runtime is not installed. It may raise RuntimeFailure."""
    program = shutil.which("node") if target == "web" else sys.executable
    if program is None:
        return None
    script = Path(__file__).with_name("web.cjs" if target == "web" else "worker.py")
    names, data_files = _outputs_and_data_files(path)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        entries = [
            {
                name: write_array(folder, f"in{number}-{i}", feed[name])
                for i, name in enumerate(feed)
            }
            for number, feed in enumerate(feeds)
        ]
        request = {"target": target, "model": os.path.abspath(path), "data_files": data_files}
        text = json.dumps({**request, "outputs": names, "feeds": entries})
        (folder / "request.json").write_text(text)
        _run([program, str(script), scratch])
        reply = json.loads((folder / "reply.json").read_bytes())
        if "error" in reply:
            raise RuntimeFailure(" ".join(reply["error"].split()))
        if not reply:
            return None
        arrays = [[read_array(folder, entry) for entry in run] for run in reply["results"]]
    return TargetResults(reply["version"], [dict(zip(names, run)) for run in arrays])


def _outputs_and_data_files(path: Path) -> tuple[list[str], list[str]]:
    graph = load_model(path).graph
    entries = [entry for tensor in graph.initializer for entry in tensor.external_data]
    files = {entry.value for entry in entries if entry.key == "location"}
    return [output.name for output in graph.output], sorted(files)


def _run(command: list[str]) -> None:
    environment = {**os.environ, "CI": "true"}  # Or importing OpenVINO sends telemetry.
    try:
        done = subprocess.run(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_LONGEST_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise RuntimeFailure(f"it had not finished after {_LONGEST_SECONDS} seconds") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().splitlines()[-1:]
        raise RuntimeFailure(" ".join([f"it crashed, with the status {done.returncode}.", *said]))
