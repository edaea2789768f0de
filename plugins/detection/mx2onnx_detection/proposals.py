"""Region proposals: the Python layers of feature pyramids, and SimpleDet's operators."""

from collections.abc import Sequence

import numpy as np

from mx2onnx import Builder, ExportError, Floats, Ints, Value, register

from .boxes import (
    MOST_GROWTH,
    anchors_over,
    areas_of,
    base_anchors,
    best,
    clip,
    decode,
    either,
    extents,
    image_sizes,
    in_padding,
    levels_of,
    objectness,
    round_half_up,
    survivors,
    take,
    too_small,
    zeroed,
)

_OUTPUTS = ("output", "score")
_SCALES, _RATIOS = (4.0, 8.0, 16.0, 32.0), (0.5, 1.0, 2.0)
# Without a single box, Mask R-CNN's layer gives this one.
_STAND_IN_BOX, _STAND_IN_SCORE = (1.0, 1.0, 2.0, 2.0), 0.9


@register("Custom:pyramid_proposal", outputs=_OUTPUTS)
def pyramid_proposal(
    g: Builder,
    *inputs: Value,
    feat_stride: Ints = (64, 32, 16, 8, 4),
    scales: Floats = (8.0,),
    ratios: Floats = _RATIOS,
    output_score: bool = False,
    rpn_pre_nms_top_n: int = 12000,
    rpn_post_nms_top_n: int = 2000,
    threshold: float = 0.3,
    rpn_min_size: int = 16,
    output_pyramid_rois: bool = False,
) -> Value | tuple[Value, Value]:
    if feat_stride != (4, 8, 16, 32, 64) or output_pyramid_rois:
        raise ExportError(
            "the Python layer works only with feat_stride=(4, 8, 16, 32, 64), and without "
            "output_pyramid_rois. Check the symbol file."
        )
    return proposal_fpn(
        g,
        *inputs,
        feat_stride=feat_stride,
        scales=scales,
        ratios=ratios,
        output_score=output_score,
        rpn_pre_nms_top_n=rpn_pre_nms_top_n,
        rpn_post_nms_top_n=rpn_post_nms_top_n,
        threshold=threshold,
        rpn_min_size=(rpn_min_size,) * len(feat_stride),
    )


@register("Custom:proposal_fpn", outputs=_OUTPUTS)
def proposal_fpn(
    g: Builder,
    *inputs: Value,
    feat_stride: Ints = (64, 32, 16, 8, 4),
    scales: Floats = (8.0,),
    ratios: Floats = _RATIOS,
    output_score: bool = False,
    rpn_pre_nms_top_n: int = 6000,
    rpn_post_nms_top_n: int = 300,
    threshold: float = 0.3,
    rpn_min_size: Ints = (64, 32, 16, 8, 4),
) -> Value | tuple[Value, Value]:
    """All levels' boxes compete in one suppression."""
    levels = levels_of(inputs, feat_stride)
    if len(rpn_min_size) < len(levels):
        raise ExportError("it needs an rpn_min_size for each stride. Check the symbol file.")
    im_info, all_boxes, all_scores = inputs[-1], [], []
    g.need_shape(im_info, [1, 3], "its im_info")
    for (stride, cls_prob, bbox_pred), least in zip(levels, rpn_min_size):
        g.need_shape(cls_prob, [1, None, None, None], "its scores")
        base = base_anchors(stride, scales, ratios)
        scores, deltas = objectness(g, cls_prob, bbox_pred, len(base))
        boxes = decode(g, anchors_over(g, cls_prob, base, stride), deltas)
        boxes = clip(g, boxes, image_sizes(g, im_info))
        is_dropped = g.Or(
            too_small(g, boxes, im_info[:, 2:] * least),
            in_padding(g, cls_prob, len(base), stride, im_info),
        )
        all_boxes.append(boxes)
        all_scores.append(g.Where(is_dropped, -np.inf, scores))
    boxes, scores = g.concat(all_boxes, 1), g.concat(all_scores, 1)
    order, exists = best(g, scores, rpn_pre_nms_top_n)
    kept, exists = survivors(g, take(g, boxes, order), exists, threshold, rpn_post_nms_top_n)

    found = g.reduce("ReduceSum", g.cast(exists, np.int64), [1], keepdims=True)
    repeated = g.Mod(g.arange(rpn_post_nms_top_n), g.Max(found, 1))
    order = take(g, order, take(g, kept, repeated))
    boxes = g.Where(g.Greater(found, 0), take(g, boxes, order)[0], list(_STAND_IN_BOX))
    scores = g.Where(g.Greater(found, 0), take(g, scores, order), _STAND_IN_SCORE)
    rois = g.Pad(boxes, [0, 1, 0, 0])
    return (rois, g.reshape(scores, [rpn_post_nms_top_n, 1])) if output_score else rois


@register("_contrib_Proposal_v2", outputs=_OUTPUTS)
def proposal_v2(
    g: Builder,
    cls_prob: Value,
    bbox_pred: Value,
    im_info: Value,
    valid_ranges: Value | None = None,
    *,
    rpn_pre_nms_top_n: int = 6000,
    rpn_post_nms_top_n: int = 300,
    threshold: float = 0.7,
    rpn_min_size: int = 16,
    scales: Floats = _SCALES,
    ratios: Floats = _RATIOS,
    feature_stride: int = 16,
    output_score: bool = False,
    iou_loss: bool = False,
    is_train: bool = False,
    filter_scales: bool = False,
) -> Value | tuple[Value, Value]:
    """SimpleDet's Proposal, which can also reject boxes whose size is outside `valid_ranges`.

    As in MXNet's own operator, a rejected box stays in with the score -1.
    """
    _check_mode(iou_loss, is_train)
    base = base_anchors(feature_stride, scales, ratios, round_half_up, floors_area=True)
    scores, deltas = objectness(g, cls_prob, bbox_pred, len(base))
    g.need_shape(im_info, [scores.shape[0], 3], "its im_info")
    boxes = decode(g, anchors_over(g, cls_prob, base, feature_stride), deltas)
    boxes = clip(g, boxes, image_sizes(g, im_info))
    least = im_info[:, 2:] * rpn_min_size
    is_small = too_small(g, boxes, least)
    is_rejected = g.Or(is_small, in_padding(g, cls_prob, len(base), feature_stride, im_info))
    if filter_scales:
        if valid_ranges is None:
            raise ExportError("it has filter_scales, but no valid_ranges. Check the symbol file.")
        g.need_shape(valid_ranges, [scores.shape[0], 2], "its valid_ranges")
        limits, sizes = valid_ranges * valid_ranges, areas_of(boxes)
        is_outside = g.Or(g.Less(sizes, limits[:, :1]), g.Greater(sizes, limits[:, 1:]))
        is_rejected = g.Or(is_rejected, is_outside)
    boxes, scores = _enlarged(g, boxes, is_small, least), g.Where(is_rejected, -1, scores)
    order, exists = best(g, scores, rpn_pre_nms_top_n)
    boxes, scores = take(g, boxes, order), take(g, scores, order)
    results = _suppressed(g, boxes, scores, exists, threshold, rpn_post_nms_top_n)
    return results if output_score else results[0]


@register("_contrib_Proposal_v3", outputs=_OUTPUTS)
def proposal_v3(
    g: Builder,
    cls_prob: Value,
    bbox_pred: Value,
    im_info: Value,
    *,
    rpn_pre_nms_top_n: int = 6000,
    rpn_post_nms_top_n: int = 300,
    threshold: float = 0.7,
    rpn_min_size: int = 16,
    scales: Floats = _SCALES,
    ratios: Floats = _RATIOS,
    feature_stride: int = 16,
    output_score: bool = False,
    iou_loss: bool = False,
    is_train: bool = False,
) -> Value | tuple[Value, Value]:
    """It rejects boxes only after it has sorted them, so they keep their places."""
    _check_mode(iou_loss, is_train)
    base = base_anchors(feature_stride, scales, ratios, floors_area=True)
    scores, deltas = objectness(g, cls_prob, bbox_pred, len(base))
    g.need_shape(im_info, [scores.shape[0], 3], "its im_info")
    sizes, anchors = image_sizes(g, im_info), anchors_over(g, cls_prob, base, feature_stride)
    order, exists = best(g, scores, rpn_pre_nms_top_n)
    boxes = decode(g, g.Gather(anchors, order), take(g, deltas, order), MOST_GROWTH)
    boxes = clip(g, boxes, sizes)

    least = max(rpn_min_size, 1)
    unzoomed = (boxes[..., 2:] - boxes[..., :2]) / im_info[:, None, 2:] + 1
    is_outside = g.GreaterOrEqual(boxes[..., :2] + extents(boxes) / 2, sizes)
    is_rejected = either(g, g.Or(g.Less(unzoomed, least), is_outside))
    boxes = _enlarged(g, boxes, is_rejected, g.constant([[least]], boxes.dtype))
    scores = g.Where(is_rejected, -1, take(g, scores, order))
    # Here an overlap that equals the threshold suppresses too.
    just_below = float(np.nextafter(np.float32(threshold), np.float32(0)))
    results = _suppressed(g, boxes, scores, exists, just_below, rpn_post_nms_top_n)
    return results if output_score else results[0]


@register("Custom:get_top_proposal", outputs=("bbox", "score"))
def top_proposals(g: Builder, boxes: Value, scores: Value, *, top_n: int) -> Sequence[Value]:
    g.need_shape(scores, [*g.need_shape(boxes, [None, None, 4])[:2], 1], "its scores")
    order, exists = best(g, scores[..., 0], top_n)
    return tuple(zeroed(g, take(g, values, order), exists) for values in (boxes, scores))


def _check_mode(iou_loss: bool, is_train: bool) -> None:
    if iou_loss or is_train:
        raise ExportError(
            "it has iou_loss or is_train, which SimpleDet's test symbols never set. Export the "
            "symbol that detection_test.py saves."
        )


def _enlarged(g: Builder, boxes: Value, is_chosen: Value, amount: Value) -> Value:
    growth = g.cast(is_chosen, boxes.dtype) * amount
    return boxes + growth[..., None] * [-0.5, -0.5, 0.5, 0.5]


def _suppressed(
    g: Builder, boxes: Value, scores: Value, exists: Value, threshold: float, count: int
) -> tuple[Value, Value]:
    """The surviving boxes and scores of each image, followed by zeros."""
    kept, exists = survivors(g, boxes, exists, threshold, count)
    scores = take(g, scores, kept)[..., None]
    return zeroed(g, take(g, boxes, kept), exists), zeroed(g, scores, exists)
