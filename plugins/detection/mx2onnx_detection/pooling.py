"""Pooling each region from the level of a feature pyramid that suits its size."""

from collections.abc import Callable, Sequence

import numpy as np

from mx2onnx import Builder, ExportError, Ints, Value, register

from .boxes import areas_of, zeroed

# Mask R-CNN's layer pools a region at a stride if the root of its area is at least this.
_LEAST_SIDE = {32: 448, 16: 224, 8: 112, 4: 0}
# Whatever their attributes say, Deformable ConvNets' layer has these.
_BINS, _OFFSET_CHANNELS = 7, 256
# The kernels step through a bin by a third of it, and by no less than this.
_LEAST_STEP = 0.01


@register("Custom:fpn_roi_pooling")
def fpn_roi_pooling(
    g: Builder,
    *inputs: Value,
    feat_strides: Ints = (4, 8, 16, 32),
    pooled_height: int = 7,
    pooled_width: int = 7,
    with_deformable: str = "False",
    output_dim: int = 256,
) -> Value:
    """The inputs are the levels' maps, then perhaps each one's offset weight and bias, and rois."""
    count, is_deformable = len(feat_strides), with_deformable == "True"
    if not count or len(inputs) != (3 if is_deformable else 1) * count + 1:
        raise ExportError(f"its {len(inputs)} inputs do not fit {count} strides. Check the symbol.")
    if (pooled_height, pooled_width) != (_BINS, _BINS) or min(feat_strides) < 1:
        raise ExportError("it needs 7 by 7 bins and positive strides. Check the symbol file.")

    def pool(level: int, rois: Value) -> Value:
        maps, scale = inputs[level], 1 / feat_strides[level]
        if not is_deformable:
            return g.call("ROIPooling", maps, rois, pooled_size=(_BINS, _BINS), spatial_scale=scale)
        op = "_contrib_DeformablePSROIPooling"
        attrs = {
            "group_size": 1,
            "pooled_size": _BINS,
            "sample_per_part": 4,
            "spatial_scale": scale,
        }
        plain = g.call(op, maps, rois, no_trans=True, output_dim=_OFFSET_CHANNELS, **attrs)
        weight, bias = inputs[count + 2 * level : count + 2 * level + 2]
        offsets = g.call("FullyConnected", plain, weight, bias, num_hidden=2 * _BINS**2)
        offsets = g.reshape(offsets, [rois.shape[0], 2, _BINS, _BINS])
        return g.call(op, maps, rois, offsets, trans_std=0.1, output_dim=output_dim, **attrs)

    g.need_shape(inputs[-1], [None, 5], "its regions")
    least_sides = [112 * 2**level for level in range(count - 1)]
    levels = _levels(g, areas_of(inputs[-1][:, 1:]), least_sides)
    return _pooled_by_level(g, inputs[-1], levels, count, pool)


@register("Custom:fpn_roi_pool", outputs=("fpn_pool_feature",))
def fpn_roi_pool(
    g: Builder,
    *inputs: Value,
    rcnn_strides: Ints = (32, 16, 8, 4),
    pool_h: int = 7,
    pool_w: int = 7,
) -> Value:
    count = len(rcnn_strides)
    if not count or rcnn_strides != tuple(_LEAST_SIDE)[:count] or len(inputs) != count + 1:
        raise ExportError(
            "it needs the strides 32, 16, 8 and 4, or the first few of them, and maps for each. "
            "Check the symbol file."
        )
    g.warn(
        "mx-maskrcnn's config.py chooses between ROIAlign and ROIPooling, and the symbol file does "
        "not say which. The export uses ROIAlign, which is the default."
    )
    finest_first = list(zip(rcnn_strides, inputs))[::-1]

    def pool(level: int, rois: Value) -> Value:
        stride, maps = finest_first[level]
        g.need_shape(maps, [1, None, None, None], "its maps")
        boxes = rois[None, :, 1:] / stride
        return _align(g, maps, boxes, (pool_h, pool_w), is_simpledet=False)[0]

    g.need_shape(inputs[-1], [None, 5], "its regions")
    sides = inputs[-1][:, 3:] - inputs[-1][:, 1:3]
    least_sides = [_LEAST_SIDE[stride] for stride, _ in finest_first[1:]]
    levels = _levels(g, sides[:, 0] * sides[:, 1], least_sides)
    return _pooled_by_level(g, inputs[-1], levels, count, pool)


@register("_contrib_ROIAlign_v2")
def roi_align_v2(
    g: Builder, x: Value, rois: Value, *, pooled_size: tuple[int, int], spatial_scale: float
) -> Value:
    """Each image has its own regions, and the result is [images, regions, channels, *bins]."""
    need_simpledet_boxes(g, rois, x.shape[g.axis(x, 0)])
    return _align(g, x, rois * spatial_scale, pooled_size, is_simpledet=True)


def _stride_names(attrs: dict[str, str]) -> list[str]:
    strides = attrs.get("rcnn_stride", "").strip("()[] ").split(",")
    return [f"rois_s{stride.strip()}" for stride in strides]


@register("Custom:assign_layer_fpn", outputs=_stride_names)
def assign_levels(
    g: Builder,
    rois: Value,
    *,
    rcnn_stride: Ints,
    roi_canonical_scale: int,
    roi_canonical_level: int,
) -> Sequence[Value]:
    """Return the regions once for each stride, with zeros in place of the other strides'."""
    if not rcnn_stride or not set(rcnn_stride) <= {2**level for level in range(8)}:
        raise ExportError("its strides must be powers of 2, up to 128. Check the symbol file.")
    need_simpledet_boxes(g, rois, None)
    levels = np.log2(rcnn_stride)
    wanted = range(int(levels.min()) + 1, int(levels.max()) + 1)
    least_sides = [roi_canonical_scale * (2.0 ** (k - roi_canonical_level) - 1e-6) for k in wanted]
    found = _levels(g, areas_of(rois), least_sides)
    return tuple(zeroed(g, rois, g.Equal(found, int(level - levels.min()))) for level in levels)


def need_simpledet_boxes(g: Builder, rois: Value, batch: object) -> None:
    if rois.rank == 2:
        raise ExportError(
            f"its regions are {rois}, as MXNet's own Proposal gives them. SimpleDet replaces that "
            "operator, so add --plugin mx2onnx_detection.simpledet_proposal, or import that module."
        )
    g.need_shape(rois, [batch, None, 4], "its regions")


def _levels(g: Builder, areas: Value, least_sides: Sequence[float]) -> Value:
    """Count how many of these sides the root of each area reaches."""
    levels = g.full(areas.shape, 0, np.int64)
    for side in least_sides:
        levels += g.cast(g.GreaterOrEqual(areas, float(side**2)), np.int64)
    return levels


def _pooled_by_level(
    g: Builder, rois: Value, levels: Value, count: int, pool: Callable[[int, Value], Value]
) -> Value:
    """Pool each region at its own level only, and return the results in the regions' order."""
    places = [g.squeeze(g.NonZero(g.Equal(levels, level)), 0) for level in range(count)]
    # A level may have no regions, which not every kernel takes. So each gets one more.
    pooled = [
        pool(level, g.Pad(g.Gather(rois, chosen), [0, 0, 1, 0]))[:-1]
        for level, chosen in enumerate(places)
    ]
    numbers = g.arange(rois.shape[0])
    order = g.ScatterElements(numbers, g.with_shape(g.concat(places, 0), numbers.shape), numbers)
    return g.Gather(g.concat(pooled, 0), order)


def _align(g: Builder, x: Value, boxes: Value, bins: tuple[int, int], is_simpledet: bool) -> Value:
    """The ROIAlign of TuSimple's toolkits: the largest of four samples, at a bin's thirds.

    `boxes` is [images, regions, 4], in the pixels of `x`. A bin outside the map gives 0.
    """
    batch, channels, height, width = g.need_shape(x, [None] * 4)
    count = boxes.shape[1]
    if min(bins) < 1:
        raise ExportError(f"its bins {bins} must be positive. Check the symbol file.")

    def samples(axis: int, size: object, parts: int) -> tuple[Value, Value]:
        """Two positions for each bin along one axis, from -1 to 1, and which bins are not empty."""
        last = g.as_value(size, x.dtype) - 1
        start = boxes[..., axis : axis + 1]
        extent = boxes[..., axis + 2 : axis + 3] - start
        extent = extent if is_simpledet else g.Max(extent, 1)
        edges = g.Relu(g.arange(parts + 1, x.dtype) * (extent / parts) + start)
        edges = g.Min(edges, last if is_simpledet else last + 1)
        step = (edges[..., 1:] - edges[..., :-1]) / 3
        first = edges[..., :-1] + step
        at = g.Min(g.stack([first, first + g.Max(step, _LEAST_STEP)], -1), last)
        at = g.reshape(at, [batch, count, 2 * parts])
        return at * (2 / g.Max(last, 1)) - 1, g.Greater(step, 0)

    (ys, has_rows), (xs, has_columns) = samples(1, height, bins[0]), samples(0, width, bins[1])
    shape = [batch, count, 2 * bins[0], 2 * bins[1]]
    grid = g.stack([g.broadcast_to(xs[:, :, None], shape), g.broadcast_to(ys[..., None], shape)], 1)
    grid = g.reshape(grid, [batch, 2, count * 2 * bins[0], 2 * bins[1]])
    y = g.MaxPool(g.call("BilinearSampler", x, grid), kernel_shape=[2, 2], strides=[2, 2])
    y = g.move_axis(g.reshape(y, [batch, channels, count, *bins]), 1, 2)
    is_filled = g.And(has_rows[..., None], has_columns[:, :, None])
    return g.with_shape(y * g.cast(is_filled, x.dtype)[:, :, None], y.shape)
