"""Joining tensors, and splitting them."""

from collections.abc import Sequence

from . import Builder, Value, register


@register("Concat")
def concat(g: Builder, first: Value, *others: Value, dim: int | None = 1) -> Value:
    if dim is None:
        return g.concat([g.reshape(x, [x.size]) for x in (first, *others)], 0)
    return g.concat([first, *others], dim)


@register("stack", "_npi_stack")
def stack(g: Builder, first: Value, *others: Value, axis: int = 0) -> Value:
    return g.stack([first, *others], axis)


@register("SliceChannel", outputs="output{}")
def split(
    g: Builder, x: Value, *, num_outputs: int, axis: int = 1, squeeze_axis: bool = False
) -> Sequence[Value]:
    return (
        g.split(x, axis, num_outputs)
        if not squeeze_axis
        else [g.squeeze(p, axis) for p in g.split(x, axis, [1] * num_outputs)]
    )
