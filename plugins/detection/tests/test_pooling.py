import json

import by_hand
import mx2onnx_detection  # noqa: F401 (importing it registers the converters)
import numpy as np
import onnxruntime
import pytest

import mx2onnx
from mx2onnx.testing import floats, roundtrip, weight

STRIDES = (4, 8, 16, 32)
# Sides of 112 and just below, and of 448 and beyond. In Deformable ConvNets, none has level 2.
ROIS = np.float32(
    [
        [0, 10, 5, 700, 480],
        [0, 20.5, 30.25, 90, 61],
        [0, 3, 7, 114, 118],
        [0, 3, 7, 113, 118],
        [0, 40, 8, 200.5, 170],
        [0, 0, 0, 447, 447],
    ]
)


def pyramid(channels):
    return [floats(1, channels, 256 // stride, 320 // stride) for stride in STRIDES]


def built_in(op, *arrays, **attrs):
    """Run a built-in converter, which mx2onnx's own tests hold to MXNet's results."""
    feed = {f"x{index}": np.float32(array) for index, array in enumerate(arrays)}
    nodes = [{"op": "null", "name": name, "inputs": []} for name in feed]
    inputs, attrs = [[i, 0, 0] for i in range(len(feed))], {k: str(v) for k, v in attrs.items()}
    nodes.append({"op": op, "name": "layer", "attrs": attrs, "inputs": inputs})
    symbol = json.dumps({"nodes": nodes, "heads": [[len(feed), 0, 0]]})
    model = mx2onnx.convert(symbol, {}, {name: array.shape for name, array in feed.items()})
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)[0]


def level_of(roi):
    side = np.sqrt(by_hand.sides(roi[1:]).prod())
    return int(np.clip(np.floor(2 + np.log2(side / 224)), 0, 3))


def test_each_region_is_pooled_at_its_level():
    def pooled(roi):
        attrs = {"pooled_size": (7, 7), "spatial_scale": 1 / STRIDES[level_of(roi)]}
        return built_in("ROIPooling", pyramid(2)[level_of(roi)], roi[None], **attrs)[0]

    assert [*map(level_of, ROIS)] == [3, 0, 1, 0, 1, 3]
    expected = np.stack([*map(pooled, ROIS)])
    roundtrip("Custom:fpn_roi_pooling", *pyramid(2), ROIS, reference=lambda *_: expected)


def test_deformable_pooling():
    maps, op = pyramid(256), "_contrib_DeformablePSROIPooling"
    dense = [(floats(98, 49 * 256, seed=level) / 100, floats(98, seed=level)) for level in range(4)]

    def pooled(roi):
        level = level_of(roi)
        attrs = {"group_size": 1, "pooled_size": 7, "sample_per_part": 4, "output_dim": 256}
        attrs["spatial_scale"] = 1 / STRIDES[level]
        plain = built_in(op, maps[level], roi[None], no_trans=True, **attrs)
        offsets = (dense[level][0] @ plain.ravel() + dense[level][1]).reshape(1, 2, 7, 7)
        return built_in(op, maps[level], roi[None], offsets, trans_std=0.1, **attrs)[0]

    expected = np.stack([*map(pooled, ROIS[:3])])
    inputs = *maps, *(weight(array) for pair in dense for array in pair), ROIS[:3]
    attrs = {"with_deformable": True, "dynamic": False}
    roundtrip("Custom:fpn_roi_pooling", *inputs, reference=lambda *_: expected, **attrs)


@pytest.mark.parametrize("count", [4, 2])
def test_mask_rcnns_pooling(count):
    strides, maps = STRIDES[::-1][:count], pyramid(2)[::-1][:count]
    rois = np.vstack(
        [ROIS, np.float32([[0, 0, 0, 112, 112], [0, 9, 9, 9, 9], [0, 0, 0, 250, 300]])]
    )

    def pooled(box):
        side = np.sqrt((box[2:] - box[:2]).prod())
        level = min(sum(side < least for least in (448, 224, 112)), count - 1)
        return by_hand.align(maps[level][0], box / strides[level], (3, 2), is_simpledet=False)

    expected = np.stack([*map(pooled, rois[:, 1:])])
    attrs = {"rcnn_strides": list(strides), "pool_h": 3, "pool_w": 2}
    result = roundtrip("Custom:fpn_roi_pool", *maps, rois, reference=lambda *_: expected, **attrs)
    assert "ROIAlign" in result.warnings[0]


@pytest.mark.parametrize("opset", [11, 17])
def test_simpledets_align(opset):
    """Regions inside, across the edges, tiny, empty, inverted and outside."""
    boxes = [[3, 2, 21, 15], [-9, -4, 70, 30], [8, 8, 8.1, 8.1], [0] * 4, [9, 9, 2, 20], [50] * 4]
    maps, rois = floats(2, 3, 6, 8), np.float32([boxes, boxes[::-1]])
    expected = [
        [by_hand.align(image, box / 4, (2, 3), is_simpledet=True) for box in own]
        for image, own in zip(maps, rois)
    ]
    attrs = {"pooled_size": (2, 3), "spatial_scale": 0.25, "opset": opset}
    roundtrip("_contrib_ROIAlign_v2", maps, rois, reference=lambda *_: np.array(expected), **attrs)


def test_assigning_levels():
    rois = ROIS[None, :, 1:]
    levels = np.array([*map(level_of, ROIS)])[:, None]
    result = roundtrip(
        "Custom:assign_layer_fpn",
        rois,
        reference=lambda _: [rois * (levels == level) for level in range(4)],
        rcnn_stride=STRIDES,
        roi_canonical_scale=224,
        roi_canonical_level=4,
        outputs=4,
    )
    assert result.model.graph.output[3].name.endswith("_rois_s32")
