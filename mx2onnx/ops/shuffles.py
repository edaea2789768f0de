"""Moving elements between the channels and the pixels, or among the channels."""

from collections.abc import Sequence

import numpy as np

from ..graph.sizes import is_static
from . import Builder, ExportError, Size, Value, register

# How each of DepthToSpace's modes orders the axes of the split input, and where its block lies.
_PIXEL_SHUFFLES = {(0, 1, 4, 2, 5, 3): ("CRD", 2), (0, 3, 4, 1, 5, 2): ("DCR", 1)}


@register("depth_to_space")
def depth_to_space(g: Builder, x: Value, *, block_size: int) -> Value:
    _need_blocks(g, x, block_size, [1], block_size**2)
    return g.DepthToSpace(x, blocksize=block_size)


@register("space_to_depth")
def space_to_depth(g: Builder, x: Value, *, block_size: int) -> Value:
    _need_blocks(g, x, block_size, [2, 3], block_size)
    return g.SpaceToDepth(x, blocksize=block_size)


def _need_blocks(g: Builder, x: Value, block_size: int, axes: list[int], divisor: int) -> None:
    if block_size < 1:
        raise ExportError(f"its block_size is {block_size}. Make it positive in the symbol file.")
    g.need_rank(x, 4)
    for axis in axes:
        size = x.shape[axis]
        g.same_size(size, size // divisor * divisor, f"axis {axis} of {x} and its whole blocks")


def as_shuffle(g: Builder, x: Value, shape: Sequence[Size]) -> Value | None:
    """One node for a Reshape, a Transpose that gave `x`, and a Reshape to `shape`, if there is one.

    Models spell pixel and channel shuffles that way, in more axes than some runtimes take, and
    with dynamic sizes both Reshapes would need their targets computed.
    """
    if x.node is None or x.node.op != "Transpose":
        return None
    order, split = tuple(x.node.attrs["perm"]), x.node.operands[0]
    source = split
    while source.node is not None and source.node.op == "Reshape":
        source = source.node.operands[0]

    if order in _PIXEL_SHUFFLES and x.dtype.kind == "f":
        mode, block_axis = _PIXEL_SHUFFLES[order]
        batch, channels, height, block, width, _ = x.shape
        if (
            isinstance(block, int)
            and split.shape[block_axis : block_axis + 2] == (block, block)
            and source.shape == (batch, channels * block * block, height, width)
            and _fits(shape, (batch, channels, height * block, width * block))
        ):
            return g.DepthToSpace(source, blocksize=block, mode=mode)

    # With static sizes, runtimes recognize the three nodes of a channel shuffle as they are.
    if order == (0, 2, 1, 3, 4) and is_static(*split.shape[1:3]) and not is_static(*x.shape[3:]):
        batch, groups, members, *pixels = split.shape
        if source.shape == (batch, groups * members, *pixels) and _fits(shape, source.shape):
            channel_order = np.arange(int(groups * members), dtype=np.int64).reshape(groups, -1).T
            return g.Gather(source, channel_order.ravel(), axis=1)
    return None


def _fits(target: Sequence[Size], shape: Sequence[Size]) -> bool:
    return (
        len(target) == len(shape)
        and list(target).count(-1) <= 1
        and all(wanted in (size, -1) for wanted, size in zip(target, shape))
    )
