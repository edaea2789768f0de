"""The errors and the warning that an export can give."""

import copy


class ExportError(Exception):
    """The model was refused. The message names the file or node, the cause, and what to do."""

    def located(self, where: object) -> "ExportError":
        """The same error, saying first in which file or node it is."""
        error = copy.copy(self)
        error.args = (f"{where}: {self}",)
        return error


class ShapeError(ExportError):
    """A tensor's shape or type does not fit the layer that takes it."""


class DynamicSizeError(ExportError):
    """A layer can be written only if a size that was left dynamic is known."""


class OpsetError(ExportError):
    """A layer cannot be written at the chosen opset, and perhaps can at `needed`."""

    def __init__(self, message: str, needed: int = 0) -> None:
        super().__init__(message)
        self.needed = needed


class ExportWarning(UserWarning):
    """The model was exported, and something about it deserves a look."""
