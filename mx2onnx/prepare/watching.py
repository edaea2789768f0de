"""Noticing NaN and infinity in weights as they stream past, so that none is read twice."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from ..tensor import Tensor


class WeightWatch:
    def __init__(self, params_label: str) -> None:
        self._params_label = params_label
        self._non_finite: dict[str, None] = {}

    def watched(self, name: str, tensor: Tensor) -> Tensor:
        def chunks() -> Iterator[np.ndarray]:
            for chunk in tensor.chunks():
                if chunk.dtype.kind not in "iub" and not np.isfinite(chunk).all():
                    self._non_finite[name] = None
                yield chunk

        return dataclasses.replace(tensor, chunks=chunks)

    def warnings(self) -> list[str]:
        """About the weights that have been read so far."""
        if not self._non_finite:
            return []
        names = ", ".join(map(repr, self._non_finite))
        return [
            f"{self._params_label}: NaN or infinity in the weights {names}. Did training diverge?"
        ]
