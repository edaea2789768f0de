import functools
import math

import by_hand
import mx2onnx_detection  # noqa: F401 (importing it registers the converters)
import numpy as np
import pytest

from mx2onnx.testing import floats, layer, roundtrip

SCALES, RATIOS, CLASSES = (2, 3.5), (0.5, 2), 3
INFO = np.float32([[60, 75, 1.5], [48, 80, 0.5]])


def level(batch, stride):
    size = 64 // stride, 80 // stride
    return floats(batch, 4 * CLASSES, *size, low=0, high=1), floats(batch, 16, *size) / 2


@pytest.mark.parametrize(("count", "thresh"), [(10, 0), (300, 0.6)])
@pytest.mark.parametrize("one_hot", [True, False])
def test_retina_proposals(count, thresh, one_hot):
    means, stds = np.float32([0.1, 0, -0.1, 0.2]), np.float32([0.5, 0.25, 1, 2])

    def reference(scores, deltas, info):
        deltas = deltas * np.tile(stds, 4)[:, None, None] + np.tile(means, 4)[:, None, None]
        found = by_hand.decoded_anchors(deltas, info, 16, SCALES, RATIOS)
        found = [row for row in found if row[2] and by_hand.sides(row[1]).min() >= 12 * info[2]]
        rows = by_hand.retina_level(scores.reshape(4, CLASSES, 4, 5), found, thresh, count)
        boxes, columns = by_hand.retina_outputs(rows, count, CLASSES + 1)
        return boxes, columns if one_hot else columns.sum(1, keepdims=True)

    scores, deltas = level(2, 16)
    expected = by_hand.batched(reference, scores, deltas, INFO)
    anchors = layer("_contrib_GenAnchor", scores, scales=SCALES, ratios=RATIOS)
    roundtrip(
        "_contrib_GenProposalRetina",
        *(scores, deltas, INFO, anchors),
        reference=lambda *_: expected,
        outputs=2,
        num_anchors=4,
        rpn_pre_nms_top_n=count,
        rpn_min_size=12,
        thresh=thresh,
        anchor_mean=means.tolist(),
        anchor_std=stds.tolist(),
        output_one_hot=one_hot,
    )


@pytest.mark.parametrize("count", [5, 60])
def test_decode_retina(count):
    """The coarsest level has no threshold."""
    levels, rows = {8: level(1, 8), 16: level(1, 16)}, []
    for stride, (scores, deltas) in levels.items():
        found = by_hand.decoded_anchors(deltas[0], INFO[0], stride, SCALES, RATIOS, math.log(62.5))
        by_kind = scores.reshape(4, CLASSES, *scores.shape[2:])
        rows += by_hand.retina_level(by_kind, found, 0.98 if stride == 8 else 0, count)
    expected = [array[None] for array in by_hand.retina_outputs(rows, 2 * count, CLASSES + 1)]
    scores, deltas = zip(*levels.values())
    attrs = {"scales": SCALES, "ratios": RATIOS, "per_level_top_n": count, "thresh": 0.98}
    inputs = *scores, *deltas, INFO[:1]
    op = "Custom:decode_retina"
    roundtrip(op, *inputs, reference=lambda *_: expected, stride=(8, 16), outputs=2, **attrs)


@pytest.mark.parametrize(("count", "thresh"), [(12, 0.3), (80, 0.3), (12, 0.9), (12, 1)])
def test_fcos(count, thresh):
    inputs = [floats(2, channels, 4, 5, low=0, high=1) for channels in (1, CLASSES)]
    inputs += [floats(2, 4, 4, 5, low=0, high=25), INFO]
    attrs = {"pre_nms_top_n": count, "stride": 16, "pre_nms_thresh": thresh}
    (rows,) = by_hand.batched(functools.partial(by_hand.fcos_level, attrs), *inputs)
    roundtrip("Custom:get_proposal_single_stage", *inputs, reference=lambda *_: rows, **attrs)

    ordered = np.array([sorted(image, key=lambda row: -row[1]) for image in rows])
    scores = np.eye(81)[ordered[..., 0].astype(int)] * np.sqrt(ordered[..., 1:2].clip(1e-20, 1))
    expected = ordered[..., 2:], scores, ordered[..., :1]
    roundtrip(
        "Custom:get_batch_proposal", np.float32(rows), outputs=3, reference=lambda _: expected
    )
