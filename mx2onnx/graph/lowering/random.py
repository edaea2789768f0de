"""Keeping the random nodes of one model independent of each other.

onnxruntime seeds a node with the time plus its position in its own graph. So nodes of two
subgraphs can draw the very same numbers. Its generator is also linear in the seed: the first
numbers of any two nodes are nearly equal, and two nodes' numbers determine those of a third.
A fixed seed would give the same numbers in every process. So each random node but the model's first
becomes the sum, modulo 1, of a draw with a seed of its own and a draw without one.
"""

import functools
import math
import zlib
from typing import Any

import numpy as np

from .. import schemas
from ..ir import Value
from ..operations import TensorBuilder
from . import rewrite


def _needs_own_seed(g: TensorBuilder, attrs: dict[str, Any]) -> bool:
    if attrs.get("seed") is not None:
        return False
    if len(g._draft.scopes) > 1:
        return True
    return any(node.op in schemas.RANDOM_OPS for node in g._draft.scopes[0].nodes)


def _unit_draw(g: TensorBuilder, op: str, *like: Value, **attrs: Any) -> Value:
    place = (g._draft.place.node, [len(scope.nodes) for scope in g._draft.scopes])
    seed = float(zlib.crc32(repr(place).encode()) % 2**24)
    total = g.emit(op, *like, **attrs)[0] + g.emit(op, *like, seed=seed, **attrs)[0]
    # The sum is rounded, so it can be whole. A small positive result keeps its logarithm finite.
    least = np.finfo(total.dtype).eps / 4
    at_least = (
        g.Clip if total.dtype == np.float32 else g.Max
    )  # Clip is faster, but has fewer types.
    # With fixed shapes, OpenVINO 2026 gets `total - Floor(total)` wrong for random numbers.
    return at_least(g.Mod(total, 1, fmod=1), least)


def _uniform(
    op: str, g: TensorBuilder, *like: Value, low: float = 0.0, high: float = 1.0, **attrs: Any
) -> Value | None:
    if not _needs_own_seed(g, attrs):
        return None
    unit = _unit_draw(g, op, *like, **attrs)
    is_unit_range = high == 1 and 0 <= low <= np.finfo(unit.dtype).eps / 4
    return unit if is_unit_range else unit * (high - low) + low


def _normal(
    op: str, g: TensorBuilder, *like: Value, mean: float = 0.0, scale: float = 1.0, **attrs: Any
) -> Value | None:
    """The Box-Muller transform."""
    if not _needs_own_seed(g, attrs):
        return None
    radius, turn = (_unit_draw(g, op, *like, **attrs) for _ in range(2))
    standard = g.Sqrt(-2 * g.Log(radius)) * g.Sin(turn * math.tau)
    return standard if (mean, scale) == (0, 1) else standard * scale + mean


for _suffix in ("", "Like"):
    rewrite(f"RandomUniform{_suffix}")(functools.partial(_uniform, f"RandomUniform{_suffix}"))
    rewrite(f"RandomNormal{_suffix}")(functools.partial(_normal, f"RandomUniform{_suffix}"))
