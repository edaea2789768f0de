"""Sparse weights, made dense a few rows at a time."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from ..tensor import CHUNK_BYTES, Tensor

_DAMAGED = "it is damaged: a sparse array's indices do not fit its shape"


def from_rows(shape: tuple[int, ...], values: Tensor, rows: np.ndarray) -> Tensor:
    """Row-sparse storage: whole rows, and their numbers."""
    if not shape or values.nbytes != rows.size * math.prod(shape[1:]) * values.dtype.itemsize:
        raise ValueError(_DAMAGED)
    _check_indices(rows, shape[0])

    def fill(block: np.ndarray, first: int, stored: np.ndarray) -> None:
        inside = (rows >= first) & (rows < first + len(block))
        block[rows[inside] - first] = stored.reshape(rows.size, block.shape[1])[inside]

    return _dense(shape, values, fill)


def from_csr(
    shape: tuple[int, ...], values: Tensor, starts: np.ndarray, columns: np.ndarray
) -> Tensor:
    """Compressed rows: where each row's values start, and each value's column."""
    if len(shape) != 2 or values.nbytes != columns.size * values.dtype.itemsize:
        raise ValueError(_DAMAGED)
    if not columns.size:
        return _dense(shape, values, lambda *_: None)
    _check_indices(columns, shape[1])
    _check_indices(starts, columns.size + 1)
    if starts.size != shape[0] + 1 or (np.diff(starts) < 0).any():
        raise ValueError(_DAMAGED)

    def fill(block: np.ndarray, first: int, stored: np.ndarray) -> None:
        bounds = starts[first : first + len(block) + 1]
        rows = np.repeat(np.arange(len(block)), np.diff(bounds))
        block[rows, columns[bounds[0] : bounds[-1]]] = stored.ravel()[bounds[0] : bounds[-1]]

    return _dense(shape, values, fill)


def _check_indices(indices: np.ndarray, bound: int) -> None:
    if indices.ndim != 1 or indices.dtype.kind != "i" or ((indices < 0) | (indices >= bound)).any():
        raise ValueError(_DAMAGED)


def _dense(
    shape: tuple[int, ...], values: Tensor, fill: Callable[[np.ndarray, int, np.ndarray], None]
) -> Tensor:
    width = math.prod(shape[1:])
    step = max(1, CHUNK_BYTES // max(1, width * values.dtype.itemsize))

    def chunks() -> Iterator[np.ndarray]:
        stored = values.load()
        for first in range(0, shape[0], step):
            block = np.zeros((min(step, shape[0] - first), width), values.dtype)
            fill(block, first, stored)
            yield block.ravel()

    return Tensor(values.dtype, shape, chunks)
