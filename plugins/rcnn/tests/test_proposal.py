import itertools
import math

import mx2onnx_rcnn  # noqa: F401 (importing it registers the converter)
import numpy as np
import pytest

from mx2onnx import ExportError
from mx2onnx.testing import floats, roundtrip

ANCHORS = {"feat_stride": 16, "scales": (1, 2, 4), "ratios": (0.5, 1, 2)}
SETTINGS = {
    "rpn_pre_nms_top_n": 100,
    "rpn_post_nms_top_n": 12,
    "threshold": 0.7,
    "rpn_min_size": 16,
}
SETTINGS_OF_2016 = {**SETTINGS, "rpn_pre_nms_top_n": 6000, "rpn_post_nms_top_n": 300}


def overlap(a, b):
    def area(low, high):
        return np.maximum(high - low + 1, 0).prod()

    shared = area(np.maximum(a[:2], b[:2]), np.minimum(a[2:], b[2:]))
    return shared / (area(a[:2], a[2:]) + area(b[:2], b[2:]) - shared)


def python_layer(scores, deltas, info, settings, skips_padding=True):
    """One box at a time, with survivors repeated in order rather than at random."""
    stride, (height, width, zoom) = settings["feat_stride"], info[0]
    kinds = list(itertools.product(settings["ratios"], settings["scales"]))
    cells = (int(height / stride), int(width / stride)) if skips_padding else scores.shape[2:]
    candidates = []
    for y, x, kind in np.ndindex(*cells, len(kinds)):
        ratio, scale = kinds[kind]
        side = round(math.sqrt(stride**2 / ratio))
        extent = np.array([side, round(side * ratio)]) * scale
        shift, growth = deltas[0, 4 * kind : 4 * kind + 4, y, x].reshape(2, 2)
        centre = np.array([x, y]) * stride + (stride - 1) / 2 + shift * extent
        reach = (np.exp(growth) * extent - 1) / 2
        box = np.clip([centre - reach, centre + reach], 0, [width - 1, height - 1])
        if min(box[1] - box[0] + 1) >= settings["rpn_min_size"] * zoom:
            candidates.append((scores[0, len(kinds) + kind, y, x], box.ravel()))
    candidates.sort(key=lambda candidate: -candidate[0])
    kept = []
    for score, box in candidates[: max(settings["rpn_pre_nms_top_n"], 0) or None]:
        if all(overlap(box, other) <= settings["threshold"] for _, other in kept):
            kept.append((score, box))
    rows = list(itertools.islice(itertools.cycle(kept), settings["rpn_post_nms_top_n"]))
    return np.array([[0, *box] for _, box in rows]), np.array([[score] for score, _ in rows])


def inputs(stride=16, zoom=1.0):
    """The map has a row and a column that the image only partly covers."""
    info = np.float32([[3.5 * stride, 4.25 * stride, zoom]])
    return floats(1, 18, 4, 5, low=0, high=1), floats(1, 36, 4, 5) / 4, info


@pytest.mark.parametrize(
    "changes",
    [
        {},
        # Heights of 22.5 and 2.5, which the built-in operator rounds the other way.
        {"feat_stride": 32},
        {"feat_stride": 8, "ratios": (0.1, 1, 3), "rpn_min_size": 2},
        # Too few survive, so the built-in operator would return small and outside boxes.
        {"rpn_post_nms_top_n": 150, "rpn_pre_nms_top_n": -1, "rpn_min_size": 20},
        {"threshold": 0.1, "rpn_min_size": 0, "rpn_pre_nms_top_n": 20},
    ],
    ids=str,
)
@pytest.mark.parametrize("opset", [11, 17])
def test_proposal(changes, opset):
    settings = {**ANCHORS, **SETTINGS, **changes}
    result = roundtrip(
        "Custom:proposal",
        *inputs(settings["feat_stride"], zoom=1.25),
        reference=lambda *arrays: python_layer(*arrays, settings),
        outputs=2,
        opset=opset,
        output_score=True,
        **settings,
    )
    assert not result.warnings
    assert "Shape" not in result.op_types
    assert [output.name for output in result.model.graph.output] == ["node3_output", "node3_score"]


@pytest.mark.parametrize("scales", ["(1, 2, 4)", "[1, 2, 4]", "(1.0, 2.0, 4.0)"])
def test_spellings_and_defaults(scales):
    settings = {**ANCHORS, **SETTINGS_OF_2016, "threshold": 0.3}
    roundtrip(
        "Custom:proposal",
        *inputs(),
        reference=lambda *arrays: python_layer(*arrays, settings)[0],
        scales=scales,
        output_score="False",
        rpn_min_size="16",
    )


def test_the_layer_of_2016_reads_every_cell():
    settings = {**ANCHORS, **SETTINGS_OF_2016}
    result = roundtrip(
        "Custom:proposal",
        *inputs(),
        reference=lambda *arrays: python_layer(*arrays, settings, skips_padding=False)[0],
        is_train=False,
        **ANCHORS,
    )
    assert "6000, 300, 0.7, 16" in result.warnings[0]


def test_each_image_of_a_batch_has_its_own_rows():
    settings = {**ANCHORS, **SETTINGS, "rpn_post_nms_top_n": 60}
    scores, deltas, info = inputs()
    images = [(scores, deltas, info), (1 - scores, -deltas, info * np.float32([0.7, 0.8, 1.5]))]
    rois = [python_layer(*image, settings)[0] for image in images]
    rois[1][:, 0] = 1
    batch = map(np.concatenate, zip(*images))
    roundtrip("Custom:proposal", *batch, reference=lambda *_: np.vstack(rois), **settings)


@pytest.mark.parametrize(
    ("match", "changes"),
    [
        ("training symbol", {"is_train": True}),
        ("6 anchors", {"scales": (8, 16)}),
        ("positive", {"ratios": (0, 1, 2)}),
    ],
)
def test_refusals(match, changes):
    with pytest.raises(ExportError, match=match):
        roundtrip("Custom:proposal", *inputs(), reference=lambda *_: [], **{**ANCHORS, **changes})
