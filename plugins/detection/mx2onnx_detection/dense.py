"""SimpleDet's decoders for detectors with one stage: RetinaNet and FCOS."""

import numpy as np

from mx2onnx import Builder, ExportError, Floats, Ints, Value, register

from .boxes import (
    MOST_GROWTH,
    anchors_over,
    base_anchors,
    best,
    by_anchor,
    cells_of,
    clip,
    decode,
    image_sizes,
    in_padding,
    levels_of,
    one_hot,
    take,
    too_small,
    zeroed,
)

Four = tuple[float, float, float, float]
# FCOS's last layer has a column for each of COCO's classes and the background, whatever the model.
_FCOS_COLUMNS = 81


@register("_contrib_GenAnchor")
def generate_anchors(
    g: Builder,
    maps: Value,
    *,
    scales: Floats = (4.0, 8.0, 16.0, 32.0),
    ratios: Floats = (0.5, 1.0, 2.0),
    feature_stride: int = 16,
) -> Value:
    return anchors_over(g, maps, base_anchors(feature_stride, scales, ratios), feature_stride)


@register("_contrib_GenProposalRetina", outputs=("output", "scores"))
def retina_proposals(
    g: Builder,
    cls_prob: Value,
    bbox_pred: Value,
    im_info: Value,
    anchors: Value,
    *,
    num_anchors: int,
    rpn_pre_nms_top_n: int = 6000,
    rpn_min_size: int = 16,
    feature_stride: int = 16,
    thresh: float = 0.0,
    anchor_mean: Four = (0.0, 0.0, 0.0, 0.0),
    anchor_std: Four = (1.0, 1.0, 1.0, 1.0),
    iou_loss: bool = False,
    output_one_hot: bool = True,
    batch_wise_anchor: bool = False,
) -> tuple[Value, Value]:
    """Return the best pairs of an anchor and a class on one level, followed by zeros."""
    if iou_loss or batch_wise_anchor or thresh < 0:
        raise ExportError(
            "iou_loss, batch_wise_anchor and a negative thresh are not converted. Cut the model "
            "before this layer with `outputs` (--outputs)."
        )
    scores, deltas = _by_class(g, cls_prob, bbox_pred, num_anchors, rpn_pre_nms_top_n)
    batch, count, classes = scores.shape
    g.need_shape(anchors, [count, 4], "its anchors")
    g.need_shape(im_info, [batch, 3], "its im_info")
    boxes = decode(g, anchors, deltas * list(anchor_std) + list(anchor_mean))
    boxes = clip(g, boxes, image_sizes(g, im_info))
    is_dropped = g.Or(
        too_small(g, boxes, im_info[:, 2:] * rpn_min_size),
        in_padding(g, cls_prob, num_anchors, feature_stride, im_info),
    )
    scores = g.Where(is_dropped[..., None], -np.inf, scores)
    boxes, scores, ids, exists = _best_pairs(g, boxes, scores, thresh, rpn_pre_nms_top_n)
    scores = one_hot(g, scores, ids + 1, classes + 1) if output_one_hot else scores[..., None]
    return zeroed(g, boxes, exists), zeroed(g, scores, exists)


@register("Custom:decode_retina", outputs=("boxes", "scores"))
def decode_retina(
    g: Builder,
    *inputs: Value,
    stride: Ints,
    scales: Floats,
    ratios: Floats,
    per_level_top_n: int,
    thresh: float,
) -> tuple[Value, Value]:
    """Return each level's best pairs of an anchor and a class, and after all of them zeros."""
    levels = []
    for step, cls_prob, bbox_pred in levels_of(inputs, stride):
        g.need_shape(cls_prob, [1, inputs[0].shape[1], None, None], "its scores")
        base = base_anchors(step, scales, ratios)
        scores, deltas = _by_class(g, cls_prob, bbox_pred, len(base), per_level_top_n)
        boxes = decode(g, anchors_over(g, cls_prob, base, step), deltas, MOST_GROWTH)
        least = 0.0 if step == max(stride) else thresh
        levels.append(_best_pairs(g, boxes, scores, least, per_level_top_n))
    columns = scores.shape[2] + 1
    boxes, scores, ids, exists = (g.concat(parts, 1) for parts in zip(*levels))
    order, exists = best(g, g.Where(exists, g.constant(0.0), -np.inf), 0)
    boxes = clip(g, take(g, boxes, order), image_sizes(g, inputs[-1])[:1])
    scores = one_hot(g, take(g, scores, order), take(g, ids, order) + 1, columns)
    return zeroed(g, boxes, exists), zeroed(g, scores, exists)


def _by_class(
    g: Builder, cls_prob: Value, bbox_pred: Value, kinds: int, top_n: int
) -> tuple[Value, Value]:
    """Return the scores, as [images, anchors, classes], and the deltas."""
    if min(kinds, top_n) < 1:
        raise ExportError(
            "its counts of anchors and boxes must be positive. Check the symbol file."
        )
    batch, _, *size = g.need_shape(cls_prob, [None] * 4, "its scores")
    g.need_shape(bbox_pred, [batch, 4 * kinds, *size], "its deltas")
    return by_anchor(g, cls_prob, kinds), by_anchor(g, bbox_pred, kinds)


def _best_pairs(
    g: Builder, boxes: Value, scores: Value, least: float, top_n: int
) -> tuple[Value, Value, Value, Value]:
    """Return the boxes, scores and classes of the best scores above `least`, and which exist."""
    batch, count, classes = scores.shape
    scores = g.reshape(scores, [batch, count * classes])
    order, exists = best(g, g.Where(g.Greater(scores, least), scores, -np.inf), top_n)
    return (
        take(g, boxes, order / classes),
        take(g, scores, order),
        g.Mod(order, classes),
        exists,
    )


@register("Custom:get_proposal_single_stage", outputs=("res_bbox",))
def fcos_level(
    g: Builder,
    centreness: Value,
    cls_prob: Value,
    offsets: Value,
    im_info: Value,
    *,
    pre_nms_top_n: int,
    stride: int,
    pre_nms_thresh: float,
) -> Value:
    """Return rows of a class, a score and a box, followed by rows of -1.

    With enough scores above the threshold, it takes the best after weighing them by centreness.
    With too few, it takes those in their order.
    """
    batch, classes, height, width = g.need_shape(cls_prob, [None] * 4, "its scores")
    g.need_shape(centreness, [batch, 1, height, width], "its centreness")
    g.need_shape(offsets, [batch, 4, height, width], "its offsets")
    g.need_shape(im_info, [batch, 3], "its im_info")
    flat = [batch, classes * height * width]
    is_candidate = g.reshape(g.Greater(cls_prob, pre_nms_thresh), flat)
    scores = g.reshape(cls_prob * centreness, flat)
    candidates = g.reduce("ReduceSum", g.cast(is_candidate, np.int64), [1], keepdims=True)
    in_order = g.Where(is_candidate, g.constant(0, scores.dtype), -np.inf)
    keys = g.Where(g.Less(candidates, pre_nms_top_n), in_order, scores)
    order, exists = best(g, keys, pre_nms_top_n)

    cells = g.Mod(order, height * width)
    centres = g.Gather(cells_of(g, cls_prob, 1), cells) * stride + stride / 2
    reach = take(g, by_anchor(g, offsets, 1), cells)
    boxes = g.concat([centres - reach[..., :2], centres + reach[..., 2:]], -1)
    boxes = g.Relu(g.Min(boxes, g.concat([image_sizes(g, im_info)] * 2, -1)))
    ids, scores = g.cast(order / (height * width) + 1, scores.dtype), take(g, scores, order)
    # The layer means to drop empty boxes, but compares the class with x1 and the score with y1.
    is_kept = g.And(exists, g.Or(g.Less(ids, boxes[..., 0]), g.Less(scores, boxes[..., 1])))
    rows = g.concat([ids[..., None], scores[..., None], boxes], -1)
    return g.with_shape(g.Where(is_kept[..., None], rows, -1), rows.shape)


@register("Custom:get_batch_proposal", outputs=("res_bbox", "score", "cls_id"))
def fcos_detections(g: Builder, rows: Value) -> tuple[Value, Value, Value]:
    """Sort all levels' rows by their scores. The class -1 stands for the last column."""
    g.need_shape(rows, [None, None, 6])
    rows = take(g, rows, best(g, rows[..., 1], 0)[0])
    columns = g.Mod(g.cast(rows[..., 0], np.int64), _FCOS_COLUMNS)
    scores = one_hot(g, g.Sqrt(g.Clip(rows[..., 1], 1e-20, 1)), columns, _FCOS_COLUMNS)
    return rows[..., 2:], scores, rows[..., :1]
