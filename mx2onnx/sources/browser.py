"""Following a path through folders and archives."""

import contextlib
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from .items import DiskItem, Item

if TYPE_CHECKING:
    from .archives import Archive

_ARCHIVE_SUFFIX = re.compile(r"\.(tar(\.gz|\.bz2|\.xz)?|tgz|tbz2|txz|zip|mar)$", re.IGNORECASE)
# Other programs use these names too, for files that are not archives.
_MAYBE_ARCHIVE = re.compile(r"\.model$|^model_algo-\d+$", re.IGNORECASE)
_ARCHIVE_STARTS = (b"PK\3\4", b"\x1f\x8b", b"BZh", b"\xfd7zXZ")


def is_archive(item: Item, *, is_named: bool = False) -> bool:
    """A file that the user named is taken for what it holds, unless its name is a model's."""
    if item.is_folder or item.link is not None:
        return False
    if _ARCHIVE_SUFFIX.search(item.name):
        return True
    is_model_file = item.name.endswith((".json", ".npz")) or "params" in item.name.split(".")
    if not _MAYBE_ARCHIVE.search(item.name) and (is_model_file or not is_named):
        return False
    try:
        start = item.start(512)
    except OSError:
        return False
    return start.startswith(_ARCHIVE_STARTS) or start[257:262] == b"ustar"


def archive_stem(name: str) -> str:
    return _ARCHIVE_SUFFIX.sub("", name).removesuffix(".model") or "model"


class Browser(contextlib.ExitStack):
    """Lists each folder and opens each archive once. Closing it closes the archives."""

    def __init__(self) -> None:
        super().__init__()
        self._folders: dict[Path, DiskItem] = {}
        self._archives: dict[str, Archive] = {}

    def close_archives(self) -> None:
        self._archives.clear()
        self.close()

    def find(self, path: Path) -> Item | None:
        """The path may lead into archives, as in `zoo.zip/resnet/net-symbol.json`."""
        if os.path.exists(path):
            folder = self._folders.setdefault(path.parent, DiskItem(path.parent))
            return self._folders.get(path) or DiskItem(path, folder)
        outer = self.find(path.parent) if path.parent != path else None
        if outer is not None and is_archive(outer, is_named=True):
            outer = self.unpacked(outer)
        return outer.children.get(path.name) if outer and outer.nesting else None

    def unpacked(self, file: Item) -> Item:
        """An archive's content, as a folder."""
        from .archives import Archive  # Only now: most exports need no tarfile.

        if file.label not in self._archives:
            outer = self._archives.get(str(file.on_disk))
            self._archives[file.label] = Archive(file, self, outer)
        return self._archives[file.label].root
