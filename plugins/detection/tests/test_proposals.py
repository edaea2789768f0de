import functools
import importlib
import sys

import by_hand
import mx2onnx_detection  # noqa: F401 (importing it registers the converters)
import numpy as np
import pytest

import mx2onnx
from mx2onnx.testing import floats, layer, roundtrip

SETTINGS = {
    "scales": (1, 3),
    "ratios": (0.5, 1, 2),
    "rpn_pre_nms_top_n": 150,
    "rpn_post_nms_top_n": 20,
    "threshold": 0.6,
}
FEW_SURVIVE = {"rpn_pre_nms_top_n": 5000, "rpn_post_nms_top_n": 90, "threshold": 0.05}


def pyramid(strides):
    """Every level has cells that the image does not fill."""
    sizes = [(-(-72 // stride), -(-88 // stride)) for stride in strides]
    scores = [floats(1, 12, *size, low=0, high=1) for size in sizes]
    return *scores, *(floats(1, 24, *size) / 4 for size in sizes), np.float32([[66, 83, 1.25]])


@pytest.mark.parametrize(
    "changes", [{}, FEW_SURVIVE, {"rpn_min_size": 40}, {"rpn_min_size": 99}], ids=str
)
@pytest.mark.parametrize("opset", [11, 17])
def test_pyramid_proposal(changes, opset):
    strides, attrs = (4, 8, 16, 32, 64), {**SETTINGS, "rpn_min_size": 4, **changes}
    expected = by_hand.pyramid_proposal(
        pyramid(strides), strides, [attrs["rpn_min_size"]] * 5, attrs
    )
    result = roundtrip(
        "Custom:pyramid_proposal",
        *pyramid(strides),
        reference=lambda *_: expected,
        feat_stride=strides,
        output_score=True,
        outputs=2,
        opset=opset,
        **attrs,
    )
    assert result.model.graph.output[1].name.endswith("_score")


def test_each_level_has_its_own_least_size():
    strides, least_sizes = (32, 16, 8), (40, 20, 8)
    roundtrip(
        "Custom:proposal_fpn",
        *pyramid(strides),
        reference=lambda *inputs: by_hand.pyramid_proposal(inputs, strides, least_sizes, SETTINGS)[
            0
        ],
        feat_stride=list(strides),
        rpn_min_size=least_sizes,
        **SETTINGS,
    )


def test_strides_that_the_python_layer_misreads_are_refused():
    with pytest.raises(mx2onnx.ExportError, match="works only with feat_stride"):
        roundtrip("Custom:pyramid_proposal", *pyramid((64, 32, 16, 8, 4)), reference=lambda *_: [])


def one_level():
    """One delta is past the limit on growth, and shifts the box far enough for that to show."""
    scores, deltas = floats(2, 12, 4, 5, low=0, high=1), floats(2, 24, 4, 5) / 2
    scores[0, 6, 1, 1], deltas[0, :4, 1, 1] = 1, (-31, 0, 5, 0)
    return scores, deltas, np.float32([[110, 140, 1.5], [128, 100, 0.75]])


@pytest.mark.parametrize("changes", [{}, FEW_SURVIVE, {"rpn_pre_nms_top_n": 9}], ids=str)
@pytest.mark.parametrize("version", [2, 3])
def test_simpledet_proposals(version, changes):
    """At the stride 32, a side of 22.5 is rounded up by one and down by the other."""
    attrs = {**SETTINGS, "feature_stride": 32, "rpn_min_size": 14, **changes}
    inputs = one_level()
    if version == 2:
        inputs, attrs = (*inputs, np.float32([[30, 70], [0, 50]])), {**attrs, "filter_scales": True}
    expected = by_hand.batched(
        functools.partial(by_hand.simpledet_proposal, version, attrs), *inputs
    )
    op = f"_contrib_Proposal_v{version}"
    roundtrip(op, *inputs, reference=lambda *_: expected, output_score=True, outputs=2, **attrs)


def test_simpledets_own_proposal_is_asked_for_by_name(monkeypatch):
    attrs = {**SETTINGS, **FEW_SURVIVE, "feature_stride": 32, "rpn_min_size": 14}
    module, (scores, deltas, info) = "mx2onnx_detection.simpledet_proposal", one_level()
    proposal = layer("_contrib_Proposal", scores, deltas, info, **attrs)
    with pytest.raises(mx2onnx.ExportError, match=f"--plugin {module}"):
        roundtrip("_contrib_DecodeBBox", proposal, floats(2, 90, 8), info, reference=lambda *_: [])

    boxes, _ = by_hand.batched(
        functools.partial(by_hand.simpledet_proposal, 1, attrs), *one_level()
    )
    monkeypatch.delitem(sys.modules, module, raising=False)
    with mx2onnx.local_converters():
        importlib.import_module(module)
        roundtrip("_contrib_Proposal", *one_level(), reference=lambda *_: boxes, **attrs)


def test_top_proposals():
    boxes, scores = floats(2, 9, 4), floats(2, 9, 1)
    order = np.argsort(-scores, axis=1)[:, :4]
    expected = [np.take_along_axis(values, order, 1) for values in (boxes, scores)]
    op = "Custom:get_top_proposal"
    roundtrip(op, boxes, scores, top_n=4, outputs=2, reference=lambda *_: expected)
