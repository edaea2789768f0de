"""The forms that `shapes` and `dtypes` take, brought to one: a dict by input name."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from . import limits
from .errors import ExportError
from .read.attributes import DTYPE_OF_NAME

ShapeLike: TypeAlias = Sequence[int | str | None]
Shapes: TypeAlias = Mapping[str, ShapeLike | None] | Sequence[ShapeLike | None] | ShapeLike | None
DTypes: TypeAlias = Mapping[str, DTypeLike | None] | Sequence[DTypeLike | None] | DTypeLike | None
# An int is fixed, a str names a dynamic axis, and None is a dynamic axis without a name.
GivenShape: TypeAlias = tuple[int | str | None, ...]


def listed_shapes(shapes: Shapes, inputs: int) -> Sequence[Any] | None:
    """The shapes in input order, if they were not given by name."""
    if shapes is None or isinstance(shapes, Mapping):
        return None
    if not _is_sequence(shapes):
        raise ExportError(
            f"`shapes` is {shapes!r:.60}. Give a shape such as ('N', 3, 224, 224), a list of "
            "shapes, or a dict of them by input name."
        )
    is_flat = not any(_is_sequence(item) for item in shapes)
    if is_flat and (inputs == 1 or any(item is not None for item in shapes)):
        return [shapes]
    return shapes


def shapes_by_name(shapes: Shapes, names: Sequence[str]) -> dict[str, GivenShape]:
    named = _by_name(shapes, listed_shapes(shapes, len(names)), names, "shape")
    return {name: _shape(name, shape) for name, shape in named.items()}


def dtypes_by_name(dtypes: DTypes, names: Sequence[str]) -> dict[str, np.dtype]:
    listed: Any = dtypes
    if dtypes is None or isinstance(dtypes, Mapping):
        listed = None
    elif not _is_sequence(dtypes):
        listed = [dtypes] * len(names)
    return {name: _dtype(name, t) for name, t in _by_name(dtypes, listed, names, "dtype").items()}


def _is_sequence(value: object) -> bool:
    is_array = isinstance(value, np.ndarray) and value.ndim > 0
    return is_array or (isinstance(value, Sequence) and not isinstance(value, str | bytes))


def _by_name(
    given: Any, listed: Sequence[Any] | None, names: Sequence[str], what: str
) -> dict[str, Any]:
    if listed is not None and len(listed) != len(names):
        raise ExportError(
            f"The model's inputs are {list(names)}, and the number of {what}s given is "
            f"{len(listed)}. Give one for each in that order, or name them (--{what} NAME=...)."
        )
    named = (given or {}) if listed is None else dict(zip(names, listed))
    return {name: named[name] for name in names if named.get(name) is not None}


def _shape(name: str, shape: Any) -> GivenShape:
    def size_of(size: Any) -> int | str | None:
        if isinstance(size, int | np.integer) and not isinstance(size, bool) and -1 <= size < 2**63:
            return None if size == -1 else int(size)
        if size is None or (isinstance(size, str) and size == "?"):
            return None
        if isinstance(size, str) and size.strip() and size.isprintable():
            return int(size) if size.isdecimal() else size
        raise ExportError(
            f"The shape of {name!r} holds {size!r:.40}. A size is a whole number, a name for a "
            "dynamic axis, or None or -1 for one without a name."
        )

    if not _is_sequence(shape) or len(shape) > limits.RANK:
        raise ExportError(
            f"The shape of {name!r} is {shape!r:.60}. Give up to {limits.RANK} sizes, such as "
            "('N', 3, 224, 224), or () for a scalar."
        )
    return tuple(size_of(size) for size in shape)


def _dtype(name: str, dtype: Any) -> np.dtype:
    try:
        return DTYPE_OF_NAME[np.dtype(dtype).name]
    except (TypeError, ValueError, KeyError, SyntaxError):
        raise ExportError(
            f"The dtype of {name!r} is {dtype!r:.40}. Use one of {', '.join(DTYPE_OF_NAME)}."
        ) from None
