"""The references follow each fork's kernel, one element at a time."""

import mx2onnx_forks  # noqa: F401 (importing it registers the converters)
import numpy as np
import pytest

from mx2onnx import ExportError
from mx2onnx.testing import floats, roundtrip, weight

OPERATOR = "_contrib_ChannelOperator"
MAPS = floats(3, 8, 2, 3)
GROUPS = MAPS.reshape(3, 4, 2, 2, 3)


def test_channelwise_convolution():
    def reference(x, filters, bias):
        x, y = np.pad(x, [(0, 0), (0, 0), (1, 1), (0, 0)]), np.zeros((2, 3, 3, 4))
        for image, channel, row, column in np.ndindex(y.shape):
            window = x[image, channel, 2 * row : 2 * row + 3, column : column + 3 : 2]
            y[image, channel, row, column] = (window * filters[channel, 0]).sum() + bias[channel]
        return y

    inputs = floats(2, 3, 5, 6), weight(floats(3, 1, 3, 2)), weight(floats(3))
    attrs = {"kernel": (3, 2), "stride": (2, 1), "dilate": (1, 2), "pad": (1, 0), "num_filter": 3}
    result = roundtrip("ChannelwiseConvolution", *inputs, reference=reference, num_group=3, **attrs)
    assert result.op_types == ["Conv"]
    with pytest.raises(ExportError, match="a group for each filter"):
        roundtrip("ChannelwiseConvolution", *inputs, reference=reference, **attrs)


def test_the_maximum_and_the_softmax_of_each_group():
    roundtrip(OPERATOR, MAPS, op_type="Group_Max", group=4, reference=lambda _: GROUPS.max(2))
    shares = (np.exp(GROUPS) / np.exp(GROUPS).sum(2, keepdims=True)).reshape(MAPS.shape)
    roundtrip(OPERATOR, MAPS, op_type="Group_Softmax", group=4, reference=lambda _: shares)


def test_a_label_outside_the_groups_picks_zeros():
    labels = np.float32([-1, 2, 4]).reshape(3, 1, 1, 1)
    picked = GROUPS[:, 2] * np.float32([0, 1, 0]).reshape(3, 1, 1, 1)
    roundtrip(OPERATOR, MAPS, labels, op_type="Group_Pick", group=4, reference=lambda *_: picked)


def test_scores_never_pick_the_background():
    scores = np.float32([[9, 1, 3, 2], [0, 5, 5, 1], [0, 1, 2, 3]]).reshape(3, 4, 1, 1)
    attrs = {"op_type": "Group_Pick", "pick_type": "Score_Pick", "group": 4}
    roundtrip(OPERATOR, MAPS, scores, reference=lambda *_: GROUPS[range(3), [2, 1, 3]], **attrs)


def test_moon_output_needs_no_label():
    result = roundtrip("MoonOutput", floats(2, 4), src_dist_path="./a.txt", reference=lambda x: x)
    assert len(result.model.graph.input) == 1


def test_depth_dot():
    def reference(shares, image):
        y = np.zeros(image.shape)
        for column, shift in np.ndindex(6, 5):
            source = np.clip(column - (shift - 2), 0, 5)
            y[..., column] += image[..., source] * shares[:, None, shift + 1, :, column]
        return y

    inputs = floats(2, 6, 4, 6), floats(2, 3, 4, 6)
    roundtrip("DepthDot", *inputs, scale=(2**32 - 2, 3), reference=reference)
