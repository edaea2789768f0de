"""Keeping onnxruntime from merging a Pad into a pooling where that goes wrong.

It adds a Pad of zeros to the pooling's own `pads`. But those take no part in a maximum, so the
result changes (in 1.23; no longer in 1.32), and it refuses to load `pads` that have grown as large
as the kernel. It leaves a Pad alone whose fill has any bit set, and -0.0 has one.
"""

import functools
from typing import Any

from ..ir import Value
from ..operations import TensorBuilder
from . import rewrite


def _pool(op: str, g: TensorBuilder, x: Value, **attrs: Any) -> Any:
    source = x.before_cast
    pad = source.produced_by("Pad")
    if pad is None or pad.attrs.get("mode", "constant") != "constant":
        return None
    data, widths, *fill = pad.operands
    if len(fill) > 1 or source.dtype.kind != "f" or not widths.is_constant:
        return None
    if fill and (not fill[0].is_constant or any(fill[0].numpy().tobytes())):
        return None
    kernel = attrs["kernel_shape"]
    merged = widths.numpy().reshape(2, -1)[:, 2:].ravel() + attrs.get("pads", 0)
    if op == "AveragePool" and all(merged < [*kernel, *kernel]):
        return None
    return getattr(g, op)(g.cast(g.Pad(data, widths, -0.0), x.dtype), **attrs)


for _op in ("MaxPool", "AveragePool"):
    rewrite(_op)(functools.partial(_pool, _op))
