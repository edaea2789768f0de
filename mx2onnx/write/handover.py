"""Putting a finished model in the place of the old one, so that a whole model is always there."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from ..errors import ExportError
from .assembly import Assembly
from .streaming import Layout, write_external_data


def data_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.data")


def save(model: Assembly, path: Path, external_data: bool = False) -> list[Path]:
    """Returns the files written. Whatever stops it, the model at `path` stays a whole one."""
    try:
        if path.exists() and not path.is_file():
            raise OSError("it is a folder or a device")
        path = path.resolve() if path.is_symlink() else path
        layout = Layout(model)
        if external_data or not layout.fits_one_file:
            _write_with_data(model, path)
            return [path, data_path(path)]
        with _replacing(path) as file:
            layout.write(file)
        return [path]
    except OSError as error:
        raise ExportError(
            f"{path}: cannot write the model: {error.strerror or error}. Choose another path, or "
            "make this one writable.",
            file=path,
        ) from error


def _write_with_data(model: Assembly, path: Path) -> None:
    """Two files cannot be replaced in one step, so the new weights first get a name of their own.

    The model is switched to that name, then the weights take the usual one, then the model does.
    """
    data, interim = data_path(path), _temporary(path)
    with _replacing(interim) as file:
        offsets = write_external_data(model, file)
    try:
        with _replacing(path) as file:
            Layout(model, interim.name, offsets).write(file)
    except BaseException:
        interim.unlink()
        raise
    twin = _temporary(path)
    try:
        try:
            os.link(interim, twin)
        except OSError:  # The file system has no hard links.
            shutil.copyfile(interim, twin)
        os.replace(twin, data)
    finally:
        twin.unlink(missing_ok=True)
    with _replacing(path) as file:
        Layout(model, data.name, offsets).write(file)
    interim.unlink()


def _temporary(path: Path) -> Path:
    return path.with_name(f".mx2onnx-{secrets.token_hex(6)}.tmp")


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    temporary = _temporary(path)
    try:
        with temporary.open("xb") as file:  # Unlike `tempfile`, this gives the usual permissions.
            yield file
        if path.exists():
            shutil.copymode(path, temporary)
        os.replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)
