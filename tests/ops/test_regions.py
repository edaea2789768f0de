import numpy as np
import onnxruntime
import pytest

from mx2onnx.testing import floats, weight

# Inside, tiny, on halves, partly outside, wholly outside, and inverted.
ROIS = np.float32(
    [
        [0, 1.2, 2.3, 11.7, 9.1],
        [1, 4.1, 4.2, 4.6, 4.9],
        [1, 2.5, 0.5, 9, 7],
        [0, -5.5, -3.2, 19.3, 6.4],
        [1, 30, 30, 40, 40],
        [0, 8.2, 7.1, 3.3, 2.4],
    ]
)


def fixed_channels(x, *others):
    return [("N", x.shape[1], "H", "W"), *(("R", *other.shape[1:]) for other in others)]


@pytest.mark.parametrize(
    "attrs",
    [{}, {"sample_ratio": 2}, {"aligned": True}, {"position_sensitive": True, "sample_ratio": 1}],
    ids=str,
)
def test_align(roundtrip, attrs):
    x, rois = floats(2, 12, 6, 7), ROIS[:5] if "aligned" in attrs else ROIS
    opsets = {"first_opset": 16 if "aligned" in attrs else 11, "last_opset": 21}
    roundtrip(
        "_contrib_ROIAlign", x, rois, pooled_size=(2, 3), spatial_scale=0.5, **attrs, **opsets
    )


@pytest.mark.parametrize("aligned", [False, True])
def test_position_sensitive_bins_of_whole_pixels(roundtrip, aligned):
    """A bin of just 1 or 2 pixels takes that many samples, however its edges are rounded."""
    low = floats(40, 2, low=-1, high=9)
    rois = np.hstack([np.zeros((40, 1)), low, low + np.float32([3, 6])]).astype(np.float32)
    attrs = {"pooled_size": (3, 3), "spatial_scale": 1, "position_sensitive": True}
    opsets = {"first_opset": 16 if aligned else 11, "last_opset": 21}
    roundtrip("_contrib_ROIAlign", floats(1, 9, 12, 11), rois, aligned=aligned, **attrs, **opsets)


def test_align_gives_zeros_for_a_negative_image(roundtrip, mxnet_result):
    """MXNet's CPU kernel skips such a row and leaves it as it was. Its GPU kernel writes zeros."""
    x, attrs = floats(2, 2, 6, 7), {"pooled_size": (2, 2), "spatial_scale": 0.5}
    (y,) = mxnet_result("_contrib_ROIAlign", x, ROIS, **attrs)
    rois, y = ROIS.copy(), y.copy()
    rois[1], y[1] = -1, 0
    roundtrip("_contrib_ROIAlign", x, rois, expected=[y], last_opset=21, **attrs)


def test_aligned_needs_opset_16(refused):
    attrs = {"pooled_size": (2, 2), "spatial_scale": 1, "aligned": True}
    refused("opset 16", "_contrib_ROIAlign", floats(2, 1, 4, 4), ROIS, opset=13, **attrs)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_pooling(roundtrip, dtype):
    rois = np.vstack([ROIS, [[-1, 0, 0, 4, 4], [2, 0, 0, 4, 4]]]).astype(dtype)
    x = floats(2, 2, 6, 7, dtype=dtype)
    roundtrip("ROIPooling", x, rois, pooled_size=(2, 4), spatial_scale=0.5, last_opset=21)


@pytest.mark.parametrize(
    ("bins", "groups", "batch", "spare"), [(3, 0, 2, 0), (3, 2, 1, 0), (2, 3, 2, 1)]
)
def test_position_sensitive(roundtrip, bins, groups, batch, spare):
    x, rois = floats(batch, 2 * (groups or bins) ** 2 + spare, 6, 7), ROIS[ROIS[:, 0] < batch]
    attrs = {"output_dim": 2, "pooled_size": bins, "group_size": groups, "spatial_scale": 0.5}
    roundtrip("_contrib_PSROIPooling", x, rois, **attrs)


@pytest.mark.parametrize(
    ("trans", "attrs"),
    [
        (None, {"group_size": 2, "no_trans": True, "sample_per_part": 2}),
        ((2, 3, 3), {"group_size": 1, "trans_std": 0.1}),
        ((4, 2, 2), {"group_size": 3, "trans_std": 0.2, "part_size": 2, "sample_per_part": 3}),
    ],
    ids=str,
)
def test_deformable_pooling(roundtrip, trans, attrs):
    inputs = [floats(2, 4 * attrs["group_size"] ** 2, 6, 7), ROIS]
    inputs += [floats(len(ROIS), *trans)] if trans else []
    attrs = {"output_dim": 4, "pooled_size": 3, "spatial_scale": 0.45, **attrs}
    roundtrip("_contrib_DeformablePSROIPooling", *inputs, dynamic=fixed_channels(*inputs), **attrs)


@pytest.mark.parametrize("ratio", [-1, 2])
def test_rotated_align(roundtrip, ratio):
    rois = np.hstack([ROIS, floats(len(ROIS), 1, low=-180, high=180)])
    attrs = {"pooled_size": (2, 3), "spatial_scale": 0.5, "sampling_ratio": ratio}
    roundtrip("_contrib_RROIAlign", floats(2, 2, 6, 7), rois, **attrs)
    # So flat and so narrow that the regions cross the far edges.
    roundtrip("_contrib_RROIAlign", floats(2, 2, 2, 7), rois, **attrs)
    roundtrip("_contrib_RROIAlign", floats(2, 2, 7, 2), rois, **attrs)


WINDOWS = [
    ({"kernel": (3, 3), "pad": (1, 1)}, (5, 6)),
    ({"kernel": (2, 3), "stride": (2, 1), "dilate": (1, 2), "num_deformable_group": 2}, (2, 2)),
    ({"kernel": (1, 2), "num_group": 2, "num_deformable_group": 4, "no_bias": True}, (5, 5)),
]
HAS_DEFORM_CONV = tuple(map(int, onnxruntime.__version__.split(".")[:2])) >= (1, 26)


@pytest.mark.parametrize(("window", "sizes"), WINDOWS, ids=str)
@pytest.mark.parametrize(
    ("op", "mxnet"),
    [
        ("_contrib_DeformableConvolution", 1),
        ("_contrib_ModulatedDeformableConvolution", 1),
        ("_npx_deformable_convolution", 2),
        ("_npx_modulated_deformable_convolution", 2),
    ],
)
def test_deformable_convolution(make_case, mxnet_result, recordings, op, mxnet, window, sizes):
    taps = np.prod(window["kernel"]) * window.get("num_deformable_group", 1)
    # Quarters land on the image's very edges too.
    inputs = [floats(2, 4, 5, 6), (floats(2, 2 * taps, *sizes) * 4).round() / 4]
    inputs += [floats(2, taps, *sizes)] if "modulated" in op.lower() else []
    inputs += [weight(floats(4, 4 // window.get("num_group", 1), *window["kernel"]))]
    inputs += [] if window.get("no_bias") else [weight(floats(4))]
    arguments = {"num_filter": 4, "mxnet": mxnet, **window}
    expected, case = mxnet_result(op, *inputs, **arguments), make_case(op, *inputs, **arguments)
    recordings.note_operators(case.symbol_json)
    assert "DeformConv" not in case.check(expected).op_types
    case.check(expected, dynamic=True, opset=11)
    if HAS_DEFORM_CONV:
        assert "DeformConv" in case.check(expected, dynamic=True, opset=19).op_types


def test_misfits(refused):
    x, w = floats(1, 2, 4, 4), weight(floats(2, 2, 3, 3))
    attrs = {"kernel": (3, 3), "num_filter": 2, "no_bias": True}
    refused("its offset", "_contrib_DeformableConvolution", x, floats(1, 18, 4, 4), w, **attrs)
    refused("its regions", "ROIPooling", x, floats(3, 4), pooled_size=(2, 2), spatial_scale=1)
    refused("positive", "ROIPooling", x, ROIS, pooled_size=(0, 2), spatial_scale=1)
