"""What the toolkits share. A box is (x1, y1, x2, y2) and includes both ends, so its width is
x2 - x1 + 1. Tensors are [images, boxes, ...], and `im_info` holds each image's height, width and
zoom.
"""

import math
from collections.abc import Callable

import numpy as np

from mx2onnx import Builder, ExportError, Floats, Value

# Detectron's limit on the logarithm of a box's growth.
MOST_GROWTH = math.log(1000 / 16)


def round_half_up(values: np.ndarray) -> np.ndarray:
    return np.floor(values + 0.5)


def base_anchors(
    stride: int,
    scales: Floats,
    ratios: Floats,
    rounded: Callable[[np.ndarray], np.ndarray] = np.round,
    floors_area: bool = False,
) -> np.ndarray:
    """The anchors of the first cell. The toolkits differ in how they round their sides."""
    if stride < 1 or min(scales, default=0) <= 0 or min(ratios, default=0) <= 0:
        raise ExportError("its strides, scales and ratios must be positive. Check the symbol file.")
    shapes = np.array(ratios, np.float32 if floors_area else np.float64)
    areas = stride**2 / shapes
    widths = rounded(np.sqrt(np.floor(areas) if floors_area else areas))
    sides = np.stack([widths, rounded(widths * shapes)], -1)
    reach = (sides[:, None] * np.array(scales)[:, None] - 1).reshape(-1, 2) / 2
    return (stride - 1) / 2 + np.hstack([-reach, reach])


def cells_of(g: Builder, maps: Value, kinds: int) -> Value:
    """The (x, y) of the cell of each anchor, where a cell has `kinds` of them."""
    _, _, height, width = g.need_shape(maps, [None] * 4)
    xs = g.broadcast_to(g.arange(width, maps.dtype)[:, None], [height, width, kinds])
    ys = g.broadcast_to(g.arange(height, maps.dtype)[:, None, None], [height, width, kinds])
    return g.reshape(g.stack([xs, ys], -1), [height * width * kinds, 2])


def anchors_over(g: Builder, maps: Value, base: np.ndarray, stride: int) -> Value:
    """Repeat the anchors of the first cell in every cell, and return them as [anchors, 4]."""
    origins, count = cells_of(g, maps, 1) * stride, maps.shape[2] * maps.shape[3]
    anchors = g.concat([origins, origins], -1)[:, None] + g.constant(base, maps.dtype)
    return g.reshape(anchors, [count * len(base), 4])


def by_anchor(g: Builder, maps: Value, kinds: int) -> Value:
    """From [images, kinds * values, height, width] to [images, anchors, values]."""
    batch, channels, height, width = g.need_shape(maps, [None] * 4)
    return g.reshape(g.move_axis(maps, 1, -1), [batch, height * width * kinds, channels // kinds])


def objectness(g: Builder, cls_prob: Value, bbox_pred: Value, kinds: int) -> tuple[Value, Value]:
    """Return a proposal network's scores, as [images, anchors], and its deltas."""
    batch, _, *size = g.need_shape(cls_prob, [None, 2 * kinds, None, None], "its scores")
    g.need_shape(bbox_pred, [batch, 4 * kinds, *size], "its deltas")
    return by_anchor(g, cls_prob[:, kinds:], kinds)[..., 0], by_anchor(g, bbox_pred, kinds)


def extents(boxes: Value) -> Value:
    return boxes[..., 2:] - boxes[..., :2] + 1


def areas_of(boxes: Value) -> Value:
    return extents(boxes)[..., 0] * extents(boxes)[..., 1]


def decode(g: Builder, boxes: Value, deltas: Value, most_growth: float | None = None) -> Value:
    """Move each box by a share of its size, and resize it by a logarithm."""
    growth = deltas[..., 2:] if most_growth is None else g.Min(deltas[..., 2:], most_growth)
    centres = (boxes[..., :2] + boxes[..., 2:]) * 0.5 + deltas[..., :2] * extents(boxes)
    reach = (g.Exp(growth) * extents(boxes) - 1) * 0.5
    return g.concat([centres - reach, centres + reach], -1)


def image_sizes(g: Builder, im_info: Value) -> Value:
    """Each image's width and height, as [images, 1, 2]."""
    g.need_shape(im_info, [None, 3], "its im_info")
    return g.Gather(im_info, [1, 0], axis=1)[:, None]


def clip(g: Builder, boxes: Value, sizes: Value) -> Value:
    return g.Relu(g.Min(boxes, g.concat([sizes, sizes], -1) - 1))


def either(g: Builder, flags: Value) -> Value:
    """Whether the flag for x or the flag for y is set."""
    return g.Or(flags[..., 0], flags[..., 1])


def in_padding(g: Builder, maps: Value, kinds: int, stride: int, im_info: Value) -> Value:
    """Which anchors lie in a cell that the image does not fill."""
    return either(g, g.Greater(cells_of(g, maps, kinds) + 1, image_sizes(g, im_info) / stride))


def too_small(g: Builder, boxes: Value, least: Value) -> Value:
    """`least` has the shape [images, 1]."""
    return either(g, g.Less(extents(boxes), least[..., None]))


def take(g: Builder, values: Value, order: Value) -> Value:
    """Pick boxes, or their numbers, for each image. `order` is [images, count]."""
    shape = [*order.shape, *values.shape[2:]]
    indices = g.broadcast_to(order[..., None], shape) if values.rank == 3 else order
    return g.with_shape(g.GatherElements(values, indices, axis=1), shape)


def best(g: Builder, scores: Value, count: int) -> tuple[Value, Value]:
    """Return the places of the `count` highest scores, or of all if it is below 1, and which exist.

    A score of minus infinity marks a box that is left out. Equal scores keep their order.
    """
    present = scores.shape[1]
    if count < 1:
        count = present
    elif not isinstance(present, int) or present < count:
        scores = g.Pad(scores, [0, 0, 0, count], -np.inf)
    top, order = g.TopK(scores, [count], axis=1)
    return g.Min(order, present - 1), g.Greater(top, -np.inf)


def survivors(
    g: Builder, boxes: Value, exists: Value, threshold: float, count: int
) -> tuple[Value, Value]:
    """Return, as `best` does, the first `count` boxes that no earlier survivor overlaps by more
    than `threshold`. The boxes must be sorted, with the best first.
    """
    if not 0 <= threshold <= 1 or count < 1:
        raise ExportError(
            f"it keeps {count} boxes at the overlap {threshold}, but needs a positive count and an "
            "overlap from 0 to 1. Check the symbol file."
        )
    batch, present = exists.shape
    # ONNX is given ranks, since runtimes differ on equal scores.
    ranks = g.cast(exists, np.float32) * (present - g.arange(present, np.float32))
    corners = g.cast(boxes, np.float32) + np.float32([0, 0, 1, 1])
    selected = g.NonMaxSuppression(corners, ranks[:, None], [count], [float(threshold)], [0.5])
    nothing = g.full([batch, present], -np.inf, np.float32)
    places = g.Gather(selected, [0, 2], axis=1)
    return best(g, g.ScatterND(nothing, places, -g.cast(selected[:, 2], np.float32)), count)


def zeroed(g: Builder, rows: Value, exists: Value) -> Value:
    return g.with_shape(g.Where(exists[..., None], rows, 0), rows.shape)


def one_hot(g: Builder, scores: Value, classes: Value, count: int) -> Value:
    """Put each score in its class's column, among zeros."""
    is_its_class = g.Equal(classes[..., None], g.arange(count))
    return g.with_shape(g.Where(is_its_class, scores[..., None], 0), [*scores.shape, count])


def levels_of(
    inputs: tuple[Value, ...], strides: tuple[int, ...]
) -> list[tuple[int, Value, Value]]:
    """Pair up a pyramid's inputs: each level's scores, then each level's deltas, then im_info."""
    count = len(strides)
    if not count or len(inputs) != 2 * count + 1:
        raise ExportError(f"its {len(inputs)} inputs do not fit {count} strides. Check the symbol.")
    return list(zip(strides, inputs[:count], inputs[count:-1]))
