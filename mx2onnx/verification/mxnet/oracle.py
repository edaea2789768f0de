"""Real MXNet, in this interpreter or in another."""

import importlib.util
import json
import os
import subprocess
import tempfile
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from . import worker

PYTHON_VARIABLE = "MX2ONNX_MXNET_PYTHON"
HOW_TO_GET_MXNET = (
    "python3.11 -m venv mxnet-env && mxnet-env/bin/pip install mxnet==1.9.1 'numpy<1.24'"
)


class MXNetFailure(Exception):
    """MXNet is not there, or could not run the model."""


class Outputs(NamedTuple):
    names: list[str]
    arrays: list[np.ndarray]


class Oracle(Protocol):
    def run(self, symbol_json: str, arrays: Mapping[str, np.ndarray]) -> Outputs: ...


class LocalMXNet:
    """The MXNet of this interpreter, which knows the Custom operators registered in it."""

    def __init__(self) -> None:
        try:
            self.version: str = worker.import_mxnet().__version__
        except Exception as error:
            raise MXNetFailure(f"MXNet cannot be imported here: {error!r}") from error

    def run(
        self, symbol_json: str, arrays: Mapping[str, np.ndarray], params_file: str | None = None
    ) -> Outputs:
        try:
            return Outputs(*worker.run(symbol_json, dict(arrays), params_file))
        except Exception as error:
            raise MXNetFailure(_last_words(str(error))) from error


class RemoteMXNet:
    """The MXNet of another interpreter, kept running between calls and restarted if it dies."""

    def __init__(self, python: str | os.PathLike[str]) -> None:
        self.python = os.fspath(python)
        self._start()

    def _start(self) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the process)
        try:
            self._process = subprocess.Popen(
                [self.python, worker.__file__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
            )
        except OSError as error:
            self._log.close()
            raise MXNetFailure(f"{self.python} cannot be started: {error.strerror}") from error
        self.close = weakref.finalize(self, _stop, self._process, self._log)
        self.version: str = self._reply()["version"]

    def run(
        self, symbol_json: str, arrays: Mapping[str, np.ndarray], params_file: str | None = None
    ) -> Outputs:
        if self._process.poll() is not None:
            self._start()
        assert self._process.stdin is not None
        with tempfile.TemporaryDirectory() as folder:
            inputs, outputs = Path(folder, "inputs.npz"), Path(folder, "outputs.npz")
            np.savez(inputs, *arrays.values())
            request = {
                "symbol": symbol_json,
                "params": params_file,
                "names": list(arrays),
                "inputs": str(inputs),
                "outputs": str(outputs),
            }
            self._process.stdin.write(json.dumps(request).encode() + b"\n")
            self._process.stdin.flush()
            reply = self._reply()
            if "error" in reply:
                raise MXNetFailure(_last_words(reply["error"]))
            with np.load(outputs) as stored:
                return Outputs(reply["names"], [stored[f"arr_{i}"] for i in range(len(stored))])

    def _reply(self) -> dict[str, Any]:
        assert self._process.stdout is not None
        try:
            return json.loads(self._process.stdout.readline())
        except ValueError:
            self._log.seek(0)
            words = _last_words(self._log.read().decode(errors="replace"))
            self.close()
            raise MXNetFailure(f"{self.python} stopped: {words or 'it said nothing'}") from None


def find_mxnet(python: str | os.PathLike[str] | None = None) -> LocalMXNet | RemoteMXNet:
    """In `python`, else in the interpreter that the environment names, else in this one."""
    if python := python or os.environ.get(PYTHON_VARIABLE):
        return RemoteMXNet(python)
    if importlib.util.find_spec("mxnet") is None:
        raise MXNetFailure("MXNet is not installed")
    return LocalMXNet()


def _stop(process: subprocess.Popen, log: Any) -> None:
    process.kill()
    process.communicate()
    log.close()


def _last_words(text: str) -> str:
    """MXNet's errors come wrapped in stack traces."""
    noise = ("Traceback", "Stack trace", "File ", "[bt]")
    lines = [line.strip() for line in text.splitlines()]
    lines = [line for line in lines if line and not line.startswith(noise)]
    first = next((i for i, line in enumerate(lines) if "Error" in line), max(0, len(lines) - 3))
    return " ".join(lines[first : first + 3])[:600]
