"""Arrays that are read only when they are written, so that memory does not grow with the model."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import ml_dtypes
import numpy as np

# MXNet's types, in the order of the flags that stand for them in its files.
DTYPES = tuple(
    np.dtype(kind)
    for kind in (*"f4 f8 f2 u1 i4 i1 i8 bool i2 u2 u4 u8".split(), ml_dtypes.bfloat16)  # noqa: SIM905
)
DTYPE_OF_NAME = {dtype.name: dtype for dtype in DTYPES}
CHUNK_BYTES = 1 << 20
_STRIP_COLUMNS = 32


@dataclass(frozen=True, eq=False, slots=True)
class Tensor:
    """An array's type and shape, and a way to get its values as flat pieces in C order."""

    dtype: np.dtype
    shape: tuple[int, ...]
    chunks: Callable[[], Iterator[np.ndarray]]

    @classmethod
    def of(cls, array: np.ndarray) -> "Tensor":
        """An array that is in memory already. It is never changed."""
        return cls.computed(array.dtype.newbyteorder("="), array.shape, lambda: array)

    @classmethod
    def computed(
        cls, dtype: np.dtype, shape: tuple[int, ...], compute: Callable[[], np.ndarray]
    ) -> "Tensor":
        """An array that `compute` makes afresh each time it is needed."""
        return cls(dtype, shape, lambda: _pieces(np.asarray(compute(), dtype)))

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def load(self) -> np.ndarray:
        """All the values, in a new array."""
        flat = np.empty(math.prod(self.shape), self.dtype)
        filled = 0
        for chunk in self.chunks():
            flat[filled : filled + chunk.size] = chunk
            filled += chunk.size
        return flat.reshape(self.shape)


def join_spans(parts: Sequence[Tensor], spans: Sequence[range], shape: tuple[int, ...]) -> Tensor:
    """A tensor made of these spans of the elements of `parts`, which count as laid end to end."""
    edges = itertools.accumulate((math.prod(part.shape) for part in parts), initial=0)
    places = [range(start, stop) for start, stop in itertools.pairwise(edges)]

    def chunks() -> Iterator[np.ndarray]:
        # A part can be read only from its start, so reading starts anew only where it must.
        stream: Iterator[np.ndarray] = iter(())
        chunk, chunk_start, place = np.empty(0), 0, range(0)
        for span in spans:
            position = span.start
            while position < span.stop:
                if position < chunk_start or position not in place:
                    part, place = next(pair for pair in zip(parts, places) if position in pair[1])
                    stream, chunk, chunk_start = part.chunks(), np.empty(0), place.start
                while chunk_start + chunk.size <= position:
                    chunk_start, chunk = chunk_start + chunk.size, next(stream)
                piece = chunk[position - chunk_start : span.stop - chunk_start]
                position += piece.size
                yield piece

    return Tensor(parts[0].dtype, shape, chunks)


def regrouped(chunks: Iterator[np.ndarray], length: int) -> Iterator[np.ndarray]:
    """The same elements, in pieces that all but for the last have this length."""
    pending: list[np.ndarray] = []
    missing = length
    for chunk in chunks:
        while chunk.size >= missing:
            yield np.concatenate([*pending, chunk[:missing]])
            pending, chunk, missing = [], chunk[missing:], length
        pending.append(chunk)
        missing -= chunk.size
    if missing < length:
        yield np.concatenate(pending)


def map_rows(
    function: Callable[..., np.ndarray], tensor: Tensor, others: Sequence[Tensor]
) -> Tensor:
    """`function(rows, *others)`, block by block. `others` are scalars, or have an item per row."""
    count, *row_shape = tensor.shape
    width = math.prod(row_shape)

    def apply(rows: np.ndarray, start: int, arrays: Sequence[np.ndarray]) -> np.ndarray:
        column = (len(rows), *[1] * len(row_shape))
        parts = [a[start : start + len(rows)].reshape(column) if a.ndim else a for a in arrays]
        with np.errstate(all="ignore"):
            return function(rows, *parts)

    def chunks() -> Iterator[np.ndarray]:
        arrays = [other.load() for other in others]
        start, pending = 0, np.empty(0, tensor.dtype)
        for chunk in tensor.chunks():
            pending = np.concatenate([pending, chunk]) if pending.size else chunk
            if whole := pending.size // width:
                rows = pending[: whole * width].reshape(whole, *row_shape)
                yield apply(rows, start, arrays).ravel()
                start, pending = start + whole, pending[whole * width :].copy()

    no_rows = np.empty((0, *row_shape), tensor.dtype)
    sample = apply(no_rows, 0, [np.ones(other.shape, other.dtype) for other in others])
    shape = (count, *sample.shape[1:])
    if not width:
        return Tensor.of(np.zeros(shape, sample.dtype))
    return Tensor(sample.dtype, shape, chunks)


def _pieces(array: np.ndarray) -> Iterator[np.ndarray]:
    """Cut along the first axis, so that a transposed array is copied a piece at a time."""
    if array.nbytes <= CHUNK_BYTES:
        yield _in_c_order(array).ravel()
    elif len(array) == 1:
        yield from _pieces(array[0])
    else:
        rows = max(1, CHUNK_BYTES * len(array) // array.nbytes)
        for start in range(0, len(array), rows):
            yield from _pieces(array[start : start + rows])


def _in_c_order(array: np.ndarray) -> np.ndarray:
    """A transposed matrix is copied in strips that fit the cache, which is three times faster."""
    if array.ndim != 2 or array.strides[1] <= array.strides[0]:
        return array
    copy = np.empty(array.shape, array.dtype)
    for start in range(0, array.shape[1], _STRIP_COLUMNS):
        copy[:, start : start + _STRIP_COLUMNS] = array[:, start : start + _STRIP_COLUMNS]
    return copy
