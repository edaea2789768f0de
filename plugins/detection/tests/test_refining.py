import functools

import by_hand
import mx2onnx_detection  # noqa: F401 (importing it registers the converters)
import numpy as np
import pytest

from mx2onnx.testing import floats, roundtrip, weight

MEANS, STDS = (0.1, 0, -0.1, 0.2), (0.2, 0.1, 0.3, 0.4)
INFO = np.float32([[40, 55, 1], [50, 35, 2]])


def boxes(*shape):
    corners = floats(*shape, 2, low=0, high=30)
    return np.concatenate([corners, corners + floats(*shape, 2, low=10, high=30, seed=1)], -1)


ROIS, SCORES, DELTAS = np.pad(boxes(9), [(0, 0), (1, 0)]), floats(9, 3), floats(9, 12)


@pytest.mark.parametrize(("clips", "is_agnostic"), [(True, False), (False, True)])
def test_box_parser(clips, is_agnostic):
    def parsed(roi, scores, deltas):
        label = 1 if is_agnostic else scores[1:].argmax() + 1
        box = by_hand.moved(roi[1:], deltas.reshape(-1, 4)[label] * STDS + MEANS)
        return [0, *(by_hand.clipped(box, INFO[0]) if clips else box)]

    roundtrip(
        "Custom:BoxParser",
        *(ROIS, DELTAS, SCORES, INFO[:1]),
        reference=lambda *_: np.array([*map(parsed, ROIS, SCORES, DELTAS)]),
        b_clip_boxes=clips,
        bbox_class_agnostic=is_agnostic,
        bbox_means=MEANS,
        bbox_stds=STDS,
    )


def test_mask_roi():
    def refined(roi, scores, deltas):
        box = by_hand.moved(roi[1:], deltas.reshape(-1, 4)[scores.argmax()])
        return [0, *by_hand.clipped(box, (40, 55))]

    expected = np.array([*map(refined, ROIS, SCORES, DELTAS)])
    inputs = ROIS, DELTAS[None], floats(1, 3, 40, 55), SCORES[None]
    roundtrip("Custom:mask_roi", *inputs, num_classes=3, reference=lambda *_: expected)


@pytest.mark.parametrize(
    ("kind", "is_agnostic"), [("xywh", True), ("xywh", False), ("xyxy", False)]
)
def test_decoding(kind, is_agnostic):
    rois, deltas, expected = boxes(2, 5), floats(2, 5, 12), np.zeros((2, 5, 3, 4))
    for image, row, label in np.ndindex(2, 5, 3):
        roi, delta = rois[image, row], deltas[image, row].reshape(3, 4)[label] * STDS + MEANS
        corners = roi + delta * np.tile(by_hand.sides(roi), 2)
        box = by_hand.moved(roi, delta) if kind == "xywh" else corners
        expected[image, row, label] = by_hand.clipped(box, INFO[image])
    roundtrip(
        "_contrib_DecodeBBox",
        *(rois, deltas, INFO),
        reference=lambda *_: expected[:, :, 1] if is_agnostic else expected.reshape(2, 5, 12),
        bbox_mean=MEANS,
        bbox_std=STDS,
        class_agnostic=is_agnostic,
        bbox_decode_type=kind,
    )


@pytest.mark.parametrize(("width", "most"), [(4, 6), (16, 6), (16, 40)])
def test_post_processing(width, most):
    scores, found = floats(2, 12, 4, low=0, high=1), boxes(2, 12, width // 4).reshape(2, 12, width)
    attrs = {"max_det_per_image": most, "min_det_score": 0.4, "nms_type": "nms", "nms_thr": 0.3}
    expected = by_hand.batched(functools.partial(by_hand.post_process, attrs), scores, found)
    roundtrip(
        "Custom:BboxPostProcessing",
        *(scores, found),
        reference=lambda *_: expected,
        dynamic=[("N", "R", 4), ("N", "R", width)],
        outputs=3,
        **attrs,
    )


def test_deep_feature_flow():
    def unnormalized(deltas):
        return (deltas.reshape(2, 4, 9).T * np.array(STDS)[:, None] + np.array(MEANS)[:, None]).T

    attrs = {"num_anchors": 2, "bbox_mean": list(MEANS), "bbox_std": list(STDS)}
    expected = unnormalized(floats(1, 8, 3, 3)).reshape(1, 8, 3, 3)
    roundtrip("Custom:rpn_inv_normalize", floats(1, 8, 3, 3), reference=lambda _: expected, **attrs)
    inputs = floats(1, 2, 3, 4), floats(5, 1, 2, 2)
    roundtrip("Custom:tile_as", *inputs, reference=lambda x, _: np.tile(x, (5, 1, 1, 1)))


def test_group_norm():
    def reference(x, gamma, beta):
        groups = x.reshape(2, 3, -1)
        deviation = np.sqrt(groups.var(2, keepdims=True) + 0.1)
        normalized = ((groups - groups.mean(2, keepdims=True)) / deviation).reshape(x.shape)
        return normalized * gamma[:, None, None] + beta[:, None, None]

    inputs = floats(2, 6, 3, 2), weight(floats(6)), weight(floats(6, seed=1))
    roundtrip("_contrib_GroupNorm", *inputs, num_group=3, eps=0.1, reference=reference)
