"""The Python `proposal` layer of Faster R-CNN checkpoints, built on MXNet's own Proposal."""

import numpy as np

from mx2onnx import Builder, ExportError, Floats, Value, register


@register("Custom:proposal", outputs=("output", "score"))
def proposal(
    g: Builder,
    cls_prob: Value,
    bbox_pred: Value,
    im_info: Value,
    *,
    feat_stride: int = 16,
    scales: Floats = (8.0, 16.0, 32.0),
    ratios: Floats = (0.5, 1.0, 2.0),
    output_score: bool = False,
    rpn_pre_nms_top_n: int | None = None,
    rpn_post_nms_top_n: int | None = None,
    threshold: float | None = None,
    rpn_min_size: int | None = None,
    is_train: bool = False,
) -> Value | tuple[Value, Value]:
    """Limits: survivors are repeated in order, where the Python layer repeats random ones."""
    if is_train:
        raise ExportError(
            "it has is_train=True, so this is the training symbol. Export the test symbol with "
            "these params."
        )
    if feat_stride < 1 or min(scales, default=0) <= 0 or min(ratios, default=0) <= 0:
        raise ExportError(
            "its feat_stride, scales and ratios must be positive. Check the symbol file."
        )
    is_from_2016 = {rpn_pre_nms_top_n, rpn_post_nms_top_n, threshold, rpn_min_size} == {None}
    if is_from_2016:
        g.warn(
            "it has none of rpn_pre_nms_top_n, rpn_post_nms_top_n, threshold and rpn_min_size, so "
            "it is taken for the layer of 2016, with that example's settings: 6000, 300, 0.7, 16."
        )
        threshold = 0.7
    extents = _anchor_extents(feat_stride, scales, ratios)
    if cls_prob.rank != 4 or bbox_pred.rank != 4 or _differs(bbox_pred.shape[1], 4 * len(extents)):
        raise ExportError(
            f"its scores are {cls_prob} and its deltas {bbox_pred}, which do not fit "
            f"{len(extents)} anchors. Check the inputs' shapes."
        )

    # Proposal leaves out the cells past im_info / stride. With a stride of 1 there are none.
    stride = 1 if is_from_2016 else feat_stride
    wanted = 300 if rpn_post_nms_top_n is None else rpn_post_nms_top_n
    rois, scores = g.call(
        "_contrib_MultiProposal",
        cls_prob,
        _deltas_from_squares(g, bbox_pred, extents, stride, feat_stride),
        im_info,
        feature_stride=stride,
        scales=(1.0,) * len(extents),
        ratios=(1.0,),
        rpn_pre_nms_top_n=6000 if rpn_pre_nms_top_n is None else rpn_pre_nms_top_n,
        rpn_post_nms_top_n=wanted,
        threshold=0.3 if threshold is None else threshold,
        rpn_min_size=16 if rpn_min_size is None else rpn_min_size,
        output_score=True,
    )
    rows = _rows_of_real_boxes(g, scores, wanted)
    rois = g.Gather(rois, rows, axis=0)
    return (rois, g.Gather(scores, rows, axis=0)) if output_score else rois


def _differs(size: object, wanted: int) -> bool:
    return isinstance(size, int) and size != wanted


def _anchor_extents(stride: int, scales: Floats, ratios: Floats) -> np.ndarray:
    """Each anchor's width and height. NumPy rounds halves to even, and Proposal rounds them up."""
    widths = np.round(np.sqrt(stride**2 / np.array(ratios)))
    heights = np.round(widths * ratios)
    if min(widths.min(), heights.min()) < 1:
        raise ExportError(f"its ratios {ratios} leave an anchor empty. Check the symbol file.")
    return np.array([(w * scale, h * scale) for w, h in zip(widths, heights) for scale in scales])


def _deltas_from_squares(
    g: Builder, deltas: Value, extents: np.ndarray, side: int, stride: int
) -> Value:
    """Deltas that give the same boxes when the anchors are squares of `side`, laid edge to edge."""

    def by_channel(shift: object, growth: object) -> Value:
        table = np.hstack([np.broadcast_to(part, extents.shape) for part in (shift, growth)])
        return g.constant(table.reshape(-1, 1, 1), deltas.dtype)

    moved = deltas * by_channel(extents / side, 1) + by_channel(0, np.log(extents / side))
    if side == stride:
        return moved
    sizes = g.Shape(deltas)
    ys, xs = (g.cast(g.Range(0, sizes[axis], 1), deltas.dtype) + 0.5 for axis in (2, 3))
    lag = (stride - side) / side
    return moved + xs * by_channel((lag, 0), 0) + ys[:, None] * by_channel((0, lag), 0)


def _rows_of_real_boxes(g: Builder, scores: Value, count: int) -> Value:
    """The Python layer drops the boxes that Proposal only marks, with the score -1.

    Those sort last and suppress no real box, so each image's rows go round the ones before them.
    """
    scores = g.Reshape(scores, [-1, count])
    places = g.constant(np.arange(count), np.int64)
    real = g.ReduceMin(g.Where(g.Equal(scores, -1), places, count), [1], keepdims=1)
    first_rows = g.Range(0, g.Shape(scores)[0], 1)[:, None] * count
    return g.Reshape(first_rows + g.Mod(places, g.Max(real, 1)), [-1])
