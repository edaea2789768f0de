"""Opening a model's files, and saying what a file is when it is not what it should be."""

import contextlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from ..errors import ExportError

PARAMS_MAGIC = (0x112).to_bytes(8, "little")
ZIP_MAGIC = b"PK"


@contextlib.contextmanager
def opened(path: Path, role: str) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as file:
            if stat.S_ISCHR(os.fstat(file.fileno()).st_mode):  # It may never end.
                raise OSError("it is a device")
            yield file
    except OSError as error:
        raise ExportError(
            f"{path}: cannot read the {role} file: {error.strerror or error}. Check the path.",
            file=path,
        ) from error


def describe_impostor(start: bytes) -> str | None:
    """What a file that could not be parsed turns out to be, going by its first bytes."""
    text = start.lstrip(b"\xef\xbb\xbf \t\r\n").lower()
    if not start:
        return "it is empty"
    if text.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer; `git lfs pull` fetches the real file"
    if text.startswith(b"<"):
        return "it is an HTML page, probably from a download that failed"
    if start.startswith(PARAMS_MAGIC):
        return "it is a params file, so the arguments may be swapped (the symbol comes first)"
    if start.startswith(ZIP_MAGIC):
        return "it is a zip archive: unpack it, or if it holds the params, give the symbol first"
    if start.startswith(b"\x1f\x8b"):
        return "it is a gzip archive, which must be unpacked first"
    if start.startswith((b"\x80", b"(dp", b"((dp")):
        return "it is a Python pickle, such as an optimizer's .states file, and is not opened"
    return None
