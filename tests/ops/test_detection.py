import numpy as np
import pytest

from mx2onnx.testing import floats, weight


def boxes(*shape, seed=0):
    """Corners of boxes that often overlap. A few are inverted, or start below 0."""
    low = floats(*shape, 2, low=-0.1, high=0.4, seed=seed)
    return np.concatenate([low, low + floats(*shape, 2, low=-0.05, high=0.7, seed=seed + 1)], -1)


def detections(*shape):
    """Rows of an id from -1 to 2, a score that is often tied, and a box."""
    ids = np.floor(floats(*shape, 1, low=-1, high=3))
    scores = floats(*shape, 1, low=-0.2, high=1, seed=1).round(1)
    return np.concatenate([ids, scores, boxes(*shape)], -1)


def any_rows(x):
    return [(*[None] * (x.ndim - 1), x.shape[-1])]


@pytest.mark.parametrize(
    "attrs",
    [
        {},
        {"id_index": 0, "overlap_thresh": 0.2},
        {"id_index": 0, "overlap_thresh": 0.1, "topk": 9, "background_id": 1, "valid_thresh": 0.3},
        {"id_index": 0, "overlap_thresh": 0, "force_suppress": True, "topk": 100},
        {"overlap_thresh": 0.3, "in_format": "center", "valid_thresh": -1},
        {"overlap_thresh": 0.3, "out_format": "center"},
        {"overlap_thresh": 1.5, "topk": 1},
        {"valid_thresh": 2},
        {"topk": 0, "out_format": "center"},
    ],
    ids=str,
)
def test_nms(roundtrip, attrs):
    x = detections(2, 24)
    model = roundtrip("_contrib_box_nms", x, dynamic=any_rows(x), **attrs)
    assert not {"Loop", "Unique"} & {*model.op_types}


@pytest.mark.parametrize("shape", [(12,), (2, 2, 7), (1, 1)], ids=str)
def test_nms_of_other_ranks_and_columns(roundtrip, shape):
    x = detections(*shape)[..., [2, 3, 4, 5, 0, 0, 1]]
    attrs = {"coord_start": 0, "score_index": 6, "id_index": 4, "out_format": "center"}
    roundtrip("_contrib_box_nms", x, overlap_thresh=0.2, **attrs)


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_nms_types(roundtrip, dtype):
    model = roundtrip("_contrib_box_nms", detections(1, 12).astype(dtype), overlap_thresh=0.25)
    assert bool(model.warnings) == (dtype == np.float64)


def test_nms_edge_values(roundtrip):
    x = np.float32(
        [
            [1e6, 0.9, 0, 0, 0.002, 0.001],
            [1e6, 0.8, 0, 0, 0.001, 0.001],  # An overlap of just the threshold.
            [1e6 + 0.5, 0.7, 0, 0, 0.002, 0.001],  # Ids are truncated.
            [0, np.nan, 0, 0, 1, 1],
            [0, np.inf, 0, 0, 1, 1],
            [0, 0.5, 1, 1, 0, 0],  # Inverted.
            [0, 0.4, 1, 1, 0, 0],
            [0, 0.3, 0, 0, np.inf, 1],
        ]
    )
    roundtrip("_contrib_box_nms", x, id_index=0, dynamic=any_rows(x))


def test_nms_of_a_batch_needs_no_pairs_of_ids(roundtrip):
    x = detections(3, 320)
    x[1, :, 0] *= 1e6
    x[2, :, 1] = 0
    model = roundtrip("_contrib_box_nms", x, id_index=0, overlap_thresh=0.2, dynamic=any_rows(x))
    assert not {"ArgMax", "Unique"} & {*model.op_types}


def test_nms_misfits(refused):
    refused("distinct columns", "_contrib_box_nms", floats(3, 5))
    refused("distinct columns", "_contrib_box_nms", floats(3, 6), score_index=2)
    refused("2 axes", "_contrib_box_nms", floats(6))
    refused("no negative", "_contrib_box_nms", floats(3, 6), overlap_thresh=-1)


@pytest.mark.parametrize("format", ["corner", "center"])
def test_iou(roundtrip, format):
    lhs, rhs = boxes(2, 3), boxes(5, seed=2)
    lhs[0, 0] = rhs[0] = 0
    roundtrip("_contrib_box_iou", lhs, rhs, format=format)
    roundtrip("_contrib_box_iou", rhs, lhs, format=format)


@pytest.mark.parametrize(
    "attrs",
    [{}, {"format": "corner", "clip": 0.3, "std0": 0.1, "std1": 0.2, "std2": 0.4, "std3": 0.5}],
    ids=str,
)
def test_decode(roundtrip, attrs):
    roundtrip("_contrib_box_decode", floats(2, 5, 4), boxes(1, 5), **attrs)


def test_encode(roundtrip):
    samples, matches = np.float32([[1, 0, -1], [1, 1, 0.5]]), np.float32([[1, 0, 0], [0, 1, 1]])
    anchors, refs = boxes(2, 3) + [0, 0, 1, 1], boxes(2, 2) + [0, 0, 1, 1]  # noqa: RUF005
    inputs = samples, matches, anchors.astype("f4"), refs.astype("f4")
    roundtrip("_contrib_box_encode", *inputs, weight(floats(4)), floats(4, low=1), outputs=2)


@pytest.mark.parametrize(
    ("shape", "attrs"),
    [
        ((4, 3), {"threshold": -5}),
        ((2, 3, 5), {"threshold": 1}),
        ((2, 1, 5, 4), {"threshold": 0, "is_ascend": True, "topk": 1}),
    ],
    ids=str,
)
def test_bipartite_matching(roundtrip, shape, attrs):
    roundtrip("_contrib_bipartite_matching", floats(*shape).round(), outputs=2, **attrs)


def test_bipartite_matching_of_nothing(refused):
    refused("no result", "_contrib_bipartite_matching", floats(3, 0), threshold=1, numpy=True)


@pytest.mark.parametrize(
    "attrs",
    [
        {},
        {"sizes": (0.3, 0.9), "ratios": (2, 1, 0.5), "clip": True},
        {"sizes": (0.2,), "ratios": (1, 3), "steps": (0.1, 0.3), "offsets": (0.25, 1)},
    ],
    ids=str,
)
def test_prior(roundtrip, attrs):
    model = roundtrip("_contrib_MultiBoxPrior", floats(2, 1, 3, 5), **attrs)
    assert set(model.op_types) <= {"Identity", "Constant"}


@pytest.mark.parametrize(
    "attrs",
    [
        {"nms_threshold": 0.2},
        {"nms_threshold": 0.1, "threshold": 0.7, "nms_topk": 4, "background_id": 1},
        {"force_suppress": True, "clip": False, "variances": (0.2, 0.1, 0.3, 0.4), "nms_topk": 99},
        {"nms_threshold": 0, "threshold": 0.7},
        {"threshold": 2},
    ],
    ids=str,
)
def test_multibox_detection(roundtrip, attrs):
    scores = floats(2, 4, 16, low=0, high=1).round(1)
    roundtrip("_contrib_MultiBoxDetection", scores, floats(2, 64), boxes(1, 16), **attrs)


@pytest.mark.parametrize(("classes", "threshold"), [(2, 0.5), (2, 1), (1, 0.5)])
def test_multibox_suppresses_at_the_threshold(roundtrip, classes, threshold):
    anchors = np.float32([[[0, 0, 1, 1], [0, 0, 1, 0.5], [0, 0, 1, 1]]])
    inputs = np.ones((1, classes, 3), "f4"), np.zeros((1, 12), "f4"), weight(anchors)
    dynamic = [("N", classes, 3), ("N", 12)]
    roundtrip("_contrib_MultiBoxDetection", *inputs, nms_threshold=threshold, dynamic=dynamic)


@pytest.mark.parametrize(
    ("op", "batch", "attrs"),
    [
        ("_contrib_Proposal", 1, {"rpn_post_nms_top_n": 8, "rpn_pre_nms_top_n": 30}),
        ("_contrib_Proposal", 1, {"rpn_post_nms_top_n": 90, "rpn_min_size": 12, "threshold": 0.4}),
        ("_contrib_MultiProposal", 2, {"rpn_post_nms_top_n": 20, "threshold": 0.1}),
        ("_contrib_MultiProposal", 2, {"rpn_pre_nms_top_n": -1, "iou_loss": True}),
    ],
    ids=str,
)
def test_proposal(roundtrip, op, batch, attrs):
    scores, deltas = floats(batch, 12, 3, 4, low=0, high=1).round(1), floats(batch, 24, 3, 4) / 4
    info = np.float32([[96, 120, 1.5], [70, 128, 0.5]])[:batch]
    anchors = {"scales": (0.5, 2), "ratios": (0.5, 1, 3), "feature_stride": 32}
    roundtrip(op, scores, deltas, info, output_score=True, outputs=2, **anchors, **attrs)


def test_proposal_without_scores(roundtrip):
    inputs = floats(1, 24, 2, 2), floats(1, 48, 2, 2) / 4, np.float32([[32, 32, 1]])
    roundtrip("_contrib_Proposal", *inputs, rpn_post_nms_top_n=5)
