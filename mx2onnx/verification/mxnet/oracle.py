"""Real MXNet: in this interpreter, in another, or a wheel from the cache in a child process."""

import contextlib
import importlib.util
import json
import os
import re
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from ...prepare.releases import Version, numbers, released
from . import worker
from .cache import Wheel, installed, nearest_first

PYTHON_VARIABLE = "MX2ONNX_MXNET_PYTHON"
HOW_TO_GET_MXNET = (
    "python3.11 -m venv mxnet-env && mxnet-env/bin/pip install mxnet==1.9.1 'numpy<1.24'"
)
_WITHOUT_MKLDNN = {"MXNET_MKLDNN_ENABLED": "0", "MXNET_ONEDNN_ENABLED": "0"}
_DEBIAN_PACKAGES = {
    "libgomp.so.1": "libgomp1",
    "libquadmath.so.0": "libquadmath0",
    "libstdc++.so.6": "libstdc++6",
}


class MXNetFailure(Exception):
    """MXNet is not there, or could not run the model."""


class MissingLibrary(MXNetFailure):
    def __init__(self, name: str, owner: str) -> None:
        package = f" ({_DEBIAN_PACKAGES[name]} on Debian)" if name in _DEBIAN_PACKAGES else ""
        super().__init__(
            f"{owner} needs the system library {name}, which is missing. Install it with the "
            f"system's package manager{package}"
        )
        self.name = name


class Outputs(NamedTuple):
    names: list[str]
    arrays: list[np.ndarray]


class Oracle(Protocol):
    def run(self, symbol_json: str, arrays: Mapping[str, np.ndarray]) -> Outputs: ...


class LocalMXNet:
    """The MXNet of this interpreter, which knows the Custom operators registered in it."""

    def __init__(self, imports: Sequence[str] = ()) -> None:
        try:
            self._package, self._imports = worker.Package(imports), imports
        except Exception as error:
            raise MXNetFailure(f"MXNet cannot be started here: {error!r}") from error
        self.version: str = self._package.version
        self.operators = frozenset(self._package.operators())

    def run(
        self,
        symbol_json: str,
        arrays: Mapping[str, np.ndarray],
        params_file: str | None = None,
        samples: bool = False,
    ) -> Outputs:
        """With `samples`, each output is an array of [draw, element], from many runs."""
        try:
            return Outputs(
                *worker.run(self._package, symbol_json, dict(arrays), params_file, samples)
            )
        except Exception as error:
            raise MXNetFailure(_last_words(str(error))) from error

    def without_mkldnn(self) -> "RemoteMXNet":
        """MXNet reads that setting only once, so it takes a new process."""
        return RemoteMXNet(sys.executable, self._imports, _WITHOUT_MKLDNN)


class RemoteMXNet:
    """The MXNet of an interpreter or a wheel, which is kept running, and restarted if it dies."""

    def __init__(
        self,
        home: str | os.PathLike[str] | Wheel,
        imports: Sequence[str] = (),
        settings: Mapping[str, str] | None = None,
    ) -> None:
        self.home = home if isinstance(home, Wheel) else os.fspath(home)
        self._label = f"MXNet {home.version}" if isinstance(home, Wheel) else os.fspath(home)
        self._imports, self._settings = imports, settings or {}
        self._start()

    def without_mkldnn(self) -> "RemoteMXNet":
        return RemoteMXNet(self.home, self._imports, _WITHOUT_MKLDNN)

    def _start(self) -> None:
        environment, folder = {**os.environ, **self._settings}, None
        if isinstance(self.home, Wheel):
            files = map(str, [self.home.library, *self.home.borrowed])
            command = [sys.executable, "-m", f"{__package__}.library", self.home.version, *files]
            # `-m` searches the working folder first, so that must not be the user's.
            folder = self.home.folder
            environment["PYTHONPATH"] = os.pathsep.join(
                map(os.path.abspath, filter(None, sys.path))
            )
        else:
            command = [self.home, worker.__file__, *self._imports]
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the process)
        try:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                env=environment,
                cwd=folder,
            )
        except OSError as error:
            self._log.close()
            raise MXNetFailure(f"{self._label} cannot be started: {error.strerror}") from error
        self.close = weakref.finalize(self, _stop, self._process, self._log)
        greeting = self._reply()
        self.version: str = greeting["version"]
        self.operators = frozenset(greeting["operators"])

    def run(
        self,
        symbol_json: str,
        arrays: Mapping[str, np.ndarray],
        params_file: str | None = None,
        samples: bool = False,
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
                "samples": samples,
            }
            with contextlib.suppress(BrokenPipeError):  # The lack of a reply tells why.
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
            log = self._log.read().decode(errors="replace")
        self.close()
        if missing := re.search(r"(\S+): cannot open shared object|not loaded: (\S+)", log):
            raise MissingLibrary(missing[1] or missing[2], self._label)
        raise MXNetFailure(f"{self._label} stopped: {_last_words(log) or 'it said nothing'}")


MXNet: TypeAlias = LocalMXNet | RemoteMXNet


def named_python(python: str | os.PathLike[str] | None = None) -> str | None:
    """The interpreter that the user named, here or in the environment."""
    return os.fspath(python or os.environ.get(PYTHON_VARIABLE, "")) or None


def find_mxnet(
    python: str | os.PathLike[str] | None = None,
    release: Version = (1, 9, 1),
    imports: Sequence[str] = (),
    needs_package: bool = False,
) -> MXNet:
    """The first there is of: a named interpreter's, that release in the cache, this interpreter's,
    and the nearest release in the cache.

    Custom operators run only in the Python package, which `needs_package` and `imports` ask for.
    """
    if python := named_python(python):
        return RemoteMXNet(python, imports)
    cached = [] if needs_package or imports else [wheel.release for wheel in installed()]
    nearest = next(iter(nearest_first(cached, release)), None)
    has_package = importlib.util.find_spec("mxnet") is not None
    if nearest and (numbers(nearest) == released(release) or not has_package):
        return RemoteMXNet(Wheel.of(nearest))
    if has_package:
        return LocalMXNet(imports)
    if needs_package or imports:
        raise MXNetFailure("Custom operators need MXNet's Python package, which is not installed")
    raise MXNetFailure("MXNet is not installed")


def _stop(process: subprocess.Popen, log: Any) -> None:
    process.kill()
    process.communicate()
    log.close()


def _last_words(text: str) -> str:
    """MXNet's errors come wrapped in stack traces."""
    noise = ("Traceback", "Stack trace", "File ", "[bt]")
    lines = [line.strip() for line in text.splitlines()]
    lines = [line for line in lines if line and not line.startswith(noise)]
    is_error = re.compile(r"Error:|Error in|Check failed").search
    first = next((i for i, line in enumerate(lines) if is_error(line)), max(0, len(lines) - 3))
    return " ".join(lines[first : first + 3])[:600]
