"""The errors and the warning that an export can give."""

import contextlib
import copy
import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple


class Place(NamedTuple):
    """A node of the model, as messages name it."""

    node: str
    op: str

    def __str__(self) -> str:
        is_plain = self.op.replace(":", "_").isidentifier()
        return f"node {self.node!r} ({self.op if is_plain else repr(self.op)})"


class ExportError(Exception):
    """The model was refused. The message names the file or node, the cause, and what to do.

    Attributes:
        file: The path of the file that the error is about, or None.
        node: The name of the node that it is about, or None.
        op: That node's operator, such as "Convolution" or "Custom:proposal", or None.
        flags: The words to add to the command to get round it, where they are known.
    """

    flags: tuple[str, ...] = ()
    file: str | None = None
    node: str | None = None
    op: str | None = None

    def __init__(
        self,
        *args: object,
        file: str | os.PathLike[str] | None = None,
        node: str | None = None,
        op: str | None = None,
        flags: Sequence[str] = (),
    ) -> None:
        super().__init__(*args)
        self.file = None if file is None else os.fspath(file)
        self.node, self.op, self.flags = node, op, tuple(flags)

    def located(self, where: object, place: Place | None = None) -> "ExportError":
        """Return a copy whose message starts with `where`, and whose fields name `place`.

        An error that comes from inside a loop keeps the inner node in its fields.
        """
        error = copy.copy(self)
        error.args = (f"{where}: {self}",)
        if place is not None and error.op is None:
            error.node, error.op = place
        return error

    def at(self, place: Place) -> "ExportError":
        """Return a copy that names the node, in its message and in its fields."""
        return self.located(place, place)


class ConverterError(ExportError):
    """A converter crashed. That is a fault in mx2onnx or in a plugin, and not a refusal."""


class ShapeError(ExportError):
    """A tensor's shape or type does not fit the layer that takes it."""


class DynamicSizeError(ExportError):
    """A layer can be written only if a size that was left dynamic is known."""


class SampleError(ExportError):
    """The user's sample cannot be read, or the model does not take it."""


class OpsetError(ExportError):
    """A layer cannot be written at the chosen opset, and perhaps can at `needed`."""

    def __init__(self, message: str, needed: int = 0) -> None:
        super().__init__(message)
        self.needed = needed


class ExportWarning(UserWarning):
    """The model was exported, and something about it deserves a look."""


@contextlib.contextmanager
def about_file(file: str | os.PathLike[str] | None) -> Iterator[None]:
    """Fill in the `file` of any ExportError from this block that does not have one yet."""
    try:
        yield
    except ExportError as error:
        if error.file is None and file is not None:
            error.file = os.fspath(file)
        raise
