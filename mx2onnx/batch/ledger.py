"""The output folder's record of earlier runs, which tells a later one what is up to date.

It has a line of JSON for each model and each archive, added as soon as that is done. So a run that
is stopped loses nothing. Deleting the file only makes the next run do everything again.
"""

import contextlib
import hashlib
import json
import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from .. import registry
from ..version import __version__

FILE_NAME = ".mx2onnx-done.jsonl"


class Ledger:
    """One that has no folder, as in a survey, remembers nothing."""

    def __init__(self, folder: Path | None) -> None:
        self._file = folder and folder / FILE_NAME
        self._entries: dict[tuple[str, str], dict[str, Any]] = {}
        lines = []
        if self._file:
            with contextlib.suppress(OSError):
                lines = self._file.read_bytes().splitlines()
        for line in lines:
            with contextlib.suppress(ValueError, RecursionError):  # A kill may cut a line short.
                match json.loads(line):
                    case [str(kind), str(name), dict(entry)]:
                        self._entries[kind, name] = entry

    def get(self, kind: str, name: str) -> dict[str, Any]:
        return self._entries.get((kind, name), {})

    def add(self, kind: str, name: str, entry: dict[str, Any]) -> None:
        if self._file and entry != self.get(kind, name):
            self._entries[kind, name] = entry
            with contextlib.suppress(OSError), self._file.open("a") as file:
                file.write(f"\n{json.dumps([kind, name, entry])}")


def digest(facts: object, files: Iterable[str | os.PathLike[str]] = ()) -> str:
    """Changes when the facts do, or when one of the files is written, replaced or removed."""
    text = json.dumps([__version__, facts, [_state(file) for file in files]], default=repr)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def digest_of_keywords(keywords: Mapping[str, Any]) -> str:
    """A keyword that names a file, such as `sample`, stands for that file as it is now."""
    values = [x for v in keywords.values() for x in (v if isinstance(v, list | tuple) else [v])]
    paths = [value for value in values if isinstance(value, str | os.PathLike)]
    return digest(sorted(keywords.items()), filter(os.path.isfile, paths))


def digest_of_converters() -> str:
    """Of the converters that come from plugins and scripts, and of their source files."""
    added = [c for name in registry.names() for c in registry.claims(name) if not c.is_built_in]
    files = [getattr(sys.modules.get(converter.module), "__file__", None) for converter in added]
    names = [(converter.name, converter.override) for converter in added]
    return digest(names, filter(None, files))


def _state(file: str | os.PathLike[str]) -> tuple[int, ...]:
    try:
        status = os.stat(file)
    except OSError:
        return ()
    # Unpacking and `cp -p` can give a new file the old one's size and mtime, but not its ctime.
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
