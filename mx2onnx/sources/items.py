"""Files and folders, which look the same whether they lie on a disk or in an archive."""

import abc
import contextlib
import functools
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .. import limits

# What archivers, editors and file servers add. Some of it carries the names of a model's files.
_CLUTTER = {"__MACOSX", ".AppleDouble", "@eaDir", ".ipynb_checkpoints", ".git"}


def is_clutter(name: str) -> bool:
    return name in _CLUTTER or name.startswith(("._", "PaxHeader"))


class Item(abc.ABC):
    """A file or a folder."""

    name: str
    label: str  # What messages call it. The command takes it as a path, too.
    on_disk: Path  # The item itself, or else the outermost archive that holds it.
    nesting = 0  # How many archives lie around it.
    link: str | None = None  # For a link in an archive, what it points to.

    def __str__(self) -> str:
        return self.label

    @property
    @abc.abstractmethod
    def parent(self) -> "Item": ...

    @property
    @abc.abstractmethod
    def is_folder(self) -> bool: ...

    @property
    @abc.abstractmethod
    def children(self) -> Mapping[str, "Item"]:
        """A folder's items by name, without clutter."""

    @abc.abstractmethod
    def start(self, count: int) -> bytes:
        """Up to `count` of a file's first bytes. It may raise OSError."""

    @abc.abstractmethod
    def local(self, resources: contextlib.ExitStack) -> Path:
        """A file on a disk that has this one's bytes, for as long as `resources` is open."""

    def beside(self, name: str) -> "Item | None":
        return self.parent.children.get(name)

    def json(self) -> Any:
        """A small file's content. It raises OSError or ValueError."""
        data = self.start(limits.SIDECAR_BYTES + 1)
        if len(data) > limits.SIDECAR_BYTES:
            raise ValueError(f"it is past the limit of {limits.SIDECAR_BYTES >> 20} MB")
        try:
            return json.loads(data)
        except RecursionError:
            raise ValueError("it nests too deeply") from None


class DiskItem(Item):
    """A folder is listed once, so an item shows it as it was at the first look."""

    def __init__(self, path: Path, parent: "DiskItem | None" = None) -> None:
        self.name, self.label, self.on_disk = path.name, str(path), path
        self._parent = parent
        self.listing_error: OSError | None = None

    @property
    def parent(self) -> "DiskItem":
        if self._parent is None:
            self._parent = DiskItem(self.on_disk.parent)
        return self._parent

    @functools.cached_property
    def is_folder(self) -> bool:
        return os.path.isdir(self.on_disk)

    @functools.cached_property
    def children(self) -> Mapping[str, Item]:
        try:
            names = sorted(os.listdir(self.on_disk))
        except OSError as error:
            self.listing_error, names = error, []
        return {name: DiskItem(self.on_disk / name, self) for name in names if not is_clutter(name)}

    def start(self, count: int) -> bytes:
        if not self.on_disk.is_file():  # Reading a pipe would wait, or use up its content.
            raise OSError("it is not a regular file")
        with self.on_disk.open("rb") as file:
            return file.read(count)

    def local(self, resources: contextlib.ExitStack) -> Path:
        return self.on_disk
