"""Writing a model while holding only a piece of one weight at a time.

A model is protobuf field 7 (graph), in it field 5 (initializer), in it field 9 (raw_data). We
serialize everything but the weights, frame those fields ourselves, and stream the values in.
"""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
import onnx

from ..errors import ExportError
from ..tensor import Tensor
from . import schemas
from .model import Model

PROTOBUF_LIMIT = 2**31 - 1
_GRAPH, _INITIALIZER, _RAW_DATA = 7, 5, 9
# Small tensors stay inside the model, since shape inference must read them.
_SMALLEST_EXTERNAL_BYTES = 1024
_EXTERNAL_ALIGNMENT = 4096


def as_proto(model: Model) -> onnx.ModelProto:
    if _Layout(model).size > PROTOBUF_LIMIT:
        raise ExportError(
            "The model is larger than the 2 GB that a ModelProto can hold. Use `export`, which "
            "puts the weights in a file beside it."
        )
    proto = onnx.ModelProto()
    proto.CopyFrom(model.proto)
    for name, tensor in model.weights.items():
        proto.graph.initializer.append(_header(name, tensor))
        proto.graph.initializer[-1].raw_data = b"".join(_bytes(tensor))
    return proto


def data_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.data")


def write(model: Model, path: Path, external_data: bool = False) -> list[Path]:
    """Returns the files written. Whatever stops it, the model at `path` stays a whole one."""
    try:
        if path.exists() and not path.is_file():
            raise OSError("it is a folder or a device")
        path = path.resolve() if path.is_symlink() else path
        layout = _Layout(model)
        if external_data or layout.size > PROTOBUF_LIMIT:
            _write_with_data(model, path)
            return [path, data_path(path)]
        with _replacing(path) as file:
            layout.write(file)
        return [path]
    except OSError as error:
        raise ExportError(
            f"{path}: cannot write the model: {error.strerror or error}. Choose another path, or "
            "make this one writable."
        ) from error


def _write_with_data(model: Model, path: Path) -> None:
    """Two files cannot be replaced in one step, so the new weights first get a name of their own.

    The model is switched to that name, then the weights take the usual one, then the model does.
    """
    data, interim = data_path(path), _temporary(path)
    offsets = {}
    with _replacing(interim) as file:
        for name, tensor in model.weights.items():
            if tensor.nbytes >= _SMALLEST_EXTERNAL_BYTES:
                file.write(bytes(-file.tell() % _EXTERNAL_ALIGNMENT))
                offsets[name] = file.tell()
                file.writelines(_bytes(tensor))
    try:
        with _replacing(path) as file:
            _Layout(model, interim.name, offsets).write(file)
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
        _Layout(model, data.name, offsets).write(file)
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


class _Layout:
    """The model's bytes in order, with a Tensor standing for each run of values."""

    def __init__(
        self, model: Model, location: str = "", offsets: dict[str, int] | None = None
    ) -> None:
        graph: list[bytes | Tensor] = [model.proto.graph.SerializeToString()]
        for name, tensor in model.weights.items():
            header = _header(name, tensor)
            if offsets and name in offsets:
                header.data_location = onnx.TensorProto.EXTERNAL
                entries = {"location": location, "offset": offsets[name], "length": tensor.nbytes}
                for key, value in entries.items():
                    header.external_data.add(key=key, value=str(value))
                graph += _field(_INITIALIZER, [header.SerializeToString()])
            else:
                graph += _field(
                    _INITIALIZER, [header.SerializeToString(), *_field(_RAW_DATA, [tensor])]
                )
        rest = onnx.ModelProto()
        rest.CopyFrom(model.proto)
        rest.ClearField("graph")
        self.parts = [rest.SerializeToString(), *_field(_GRAPH, graph)]
        self.size = _length(self.parts)

    def write(self, file: BinaryIO) -> None:
        for part in self.parts:
            file.writelines([part] if isinstance(part, bytes) else _bytes(part))


def _header(name: str, tensor: Tensor) -> onnx.TensorProto:
    return onnx.TensorProto(
        name=name, dims=tensor.shape, data_type=schemas.element_type(tensor.dtype)
    )


def _bytes(tensor: Tensor) -> Iterator[memoryview]:
    for chunk in tensor.chunks():
        yield np.ascontiguousarray(chunk).view(np.uint8).data


def _length(parts: list[bytes | Tensor]) -> int:
    return sum(len(part) if isinstance(part, bytes) else part.nbytes for part in parts)


def _field(number: int, parts: list[bytes | Tensor]) -> list[bytes | Tensor]:
    """A length-delimited field: its tag, its length as a varint, and its content."""
    prefix, length = bytearray([number << 3 | 2]), _length(parts)
    while length >= 0x80:
        prefix.append(length & 0x7F | 0x80)
        length >>= 7
    return [bytes([*prefix, length]), *parts]
