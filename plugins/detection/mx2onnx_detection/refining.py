"""The second stage: moving regions by their deltas, and choosing the final detections."""

from typing import Literal

import numpy as np

from mx2onnx import Builder, ExportError, Value, Weight, register

from .boxes import best, clip, decode, extents, image_sizes, survivors, take, zeroed
from .pooling import need_simpledet_boxes

Four = tuple[float, float, float, float]
_MEANS, _STDS = (0.0, 0.0, 0.0, 0.0), (0.1, 0.1, 0.2, 0.2)


@register("Custom:BoxParser")
def box_parser(
    g: Builder,
    rois: Value,
    deltas: Value,
    cls_prob: Value,
    im_info: Value,
    *,
    b_clip_boxes: bool,
    bbox_class_agnostic: bool,
    bbox_means: Four = _MEANS,
    bbox_stds: Four = _STDS,
) -> Value:
    """FCIS moves each region by the deltas of its likeliest class, other than the background."""
    count, _ = g.need_shape(rois, [None, 5], "its regions")
    g.need_shape(deltas, [count, None], "its deltas")
    if bbox_class_agnostic:
        chosen = g.narrow(deltas, 1, 4, 4)
    else:
        g.need_shape(cls_prob, [count, None], "its scores")
        chosen = _of_class(g, deltas, g.ArgMax(cls_prob[:, 1:], axis=1) + 1)
    boxes = decode(g, rois[:, 1:], chosen * list(bbox_stds) + list(bbox_means))
    if b_clip_boxes:
        boxes = clip(g, boxes, image_sizes(g, im_info)[0])
    return g.concat([rois[:, :1], boxes], 1)


@register("Custom:mask_roi", outputs=("mask_rois",))
def mask_roi(
    g: Builder, rois: Value, deltas: Value, image: Value, cls_prob: Value, *, num_classes: int
) -> Value:
    """Mask R-CNN moves each region by the deltas of its likeliest class, even the background."""
    count, _ = g.need_shape(rois, [None, 5], "its regions")
    g.need_shape(cls_prob, [1, count, num_classes], "its scores")
    g.need_shape(deltas, [1, count, 4 * num_classes], "its deltas")
    *_, height, width = g.need_shape(image, [None] * 4, "its image")
    boxes = decode(g, rois[:, 1:], _of_class(g, deltas[0], g.ArgMax(cls_prob[0], axis=1)))
    return g.Pad(clip(g, boxes, g.as_value([width, height], boxes.dtype)), [0, 1, 0, 0])


def _of_class(g: Builder, deltas: Value, classes: Value) -> Value:
    columns = classes * 4 + np.arange(4)
    return g.with_shape(g.GatherElements(deltas, columns, axis=1), [deltas.shape[0], 4])


@register("_contrib_DecodeBBox")
def decode_boxes(
    g: Builder,
    rois: Value,
    deltas: Value,
    im_info: Value,
    *,
    bbox_mean: Four = _MEANS,
    bbox_std: Four = _STDS,
    class_agnostic: bool = True,
    bbox_decode_type: Literal["xywh", "xyxy"] = "xywh",
) -> Value:
    need_simpledet_boxes(g, rois, None)
    batch, count, width = g.need_shape(deltas, [*rois.shape[:2], None], "its deltas")
    g.need_shape(im_info, [batch, 3], "its im_info")
    if class_agnostic:
        deltas, width = g.narrow(deltas, 2, 4, 4), 4
    moves = g.reshape(deltas, [batch, count, width // 4, 4]) * list(bbox_std) + list(bbox_mean)
    regions = rois[:, :, None]
    if bbox_decode_type == "xywh":
        boxes = decode(g, regions, moves)
    else:
        boxes = regions + moves * g.concat([extents(regions)] * 2, -1)
    return g.reshape(clip(g, boxes, image_sizes(g, im_info)[:, None]), [batch, count, width])


@register("Custom:BboxPostProcessing", outputs=("post_score", "post_bbox_xyxy", "post_cls"))
def post_process(
    g: Builder,
    cls_prob: Value,
    boxes: Value,
    *,
    max_det_per_image: int,
    min_det_score: float,
    nms_type: Literal["nms"],
    nms_thr: float,
) -> tuple[Value, Value, Value]:
    """Suppress within each class. The classes count from 0 without the background."""
    batch, count, columns = g.need_shape(cls_prob, [None] * 3, "its scores")
    classes, most = columns - 1, max_det_per_image
    if int(g.need_shape(boxes, [batch, count, None], "its boxes")[2]) == 4:
        boxes = g.broadcast_to(boxes[:, None], [batch, classes, count, 4])
    else:
        boxes = g.move_axis(g.reshape(boxes, [batch, count, columns, 4])[:, :, 1:], 2, 1)
    boxes = g.reshape(boxes, [batch * classes, count, 4])
    scores = g.reshape(g.move_axis(cls_prob[..., 1:], 2, 1), [batch * classes, count])

    order, exists = best(g, g.Where(g.Greater(scores, min_det_score), scores, -np.inf), 0)
    kept, exists = survivors(g, take(g, boxes, order), exists, nms_thr, most)
    order = take(g, order, kept)
    boxes = g.reshape(take(g, boxes, order), [batch, classes * most, 4])
    scores = g.reshape(g.Where(exists, take(g, scores, order), -np.inf), [batch, classes * most])

    order, exists = best(g, scores, most)
    ids = g.Where(exists, g.cast(order / most, scores.dtype), -1)
    scores = zeroed(g, take(g, scores, order)[..., None], exists)
    return scores, zeroed(g, take(g, boxes, order), exists), ids[..., None]


@register("Custom:rpn_inv_normalize", outputs=("out_bbox_pred",))
def unnormalize_deltas(
    g: Builder, deltas: Value, *, num_anchors: int, bbox_mean: Four = _MEANS, bbox_std: Four
) -> Value:
    """Deep Feature Flow's layer. Its default `bbox_std` is misspelled, so none is assumed."""
    if num_anchors < 1:
        raise ExportError(f"it has {num_anchors} anchors. Check the symbol file.")
    g.need_shape(deltas, [None, 4 * num_anchors, None, None])
    std, mean = (np.tile(four, num_anchors)[:, None, None] for four in (bbox_std, bbox_mean))
    return deltas * std + mean


@register("Custom:tile_as", outputs=("data_tiled",))
def tile_as(g: Builder, x: Value, frames: Value) -> Value:
    """Deep Feature Flow repeats the key frame's maps for each of the other frames."""
    _, *rest = g.need_shape(x, [1, None, None, None])
    return g.broadcast_to(x, [frames.shape[g.axis(frames, 0)], *rest])


@register("_contrib_GroupNorm")
def group_norm(
    g: Builder, x: Value, gamma: Weight, beta: Weight, *, num_group: int = 32, eps: float = 1e-5
) -> Value:
    """SimpleDet's has a gamma and a beta for each channel, unlike that of MXNet 1.x."""
    channels = g.need_shape(x, [None] * 4)[1]
    for vector in (gamma, beta):
        (channels,) = g.need_shape(vector, [channels], "its weight")
    if num_group < 1 or int(channels) % num_group:
        raise ExportError(f"the channels of {x} do not form {num_group} groups. Check its shape.")
    return g.GroupNormalization(x, gamma, beta, num_groups=num_group, epsilon=eps)
