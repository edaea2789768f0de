"""The depthwise convolution of early MobileNets and CRU-Nets, and FCIS's channel groups."""

from typing import Literal

import numpy as np

from mx2onnx import Builder, ExportError, Ints, Value, Weight, register


@register("ChannelwiseConvolution")
def channelwise_convolution(
    g: Builder,
    x: Value,
    weight: Weight,
    bias: Weight | None = None,
    *,
    kernel: tuple[int, int],
    num_filter: int,
    num_group: int = 1,
    stride: Ints = (1, 1),
    dilate: Ints = (1, 1),
    pad: Ints = (0, 0),
    no_bias: bool = False,
) -> Value:
    if num_filter != num_group:
        raise ExportError(
            f"it has {num_filter} filters in {num_group} groups, but needs a group for each "
            "filter. Check the symbol file."
        )
    g.need_shape(x, [None, num_filter, None, None])
    return g.call(
        "Convolution",
        *([x, weight] if bias is None else [x, weight, bias]),
        kernel=kernel,
        num_filter=num_filter,
        num_group=num_group,
        stride=stride,
        dilate=dilate,
        pad=pad,
        no_bias=no_bias,
    )


@register("_contrib_ChannelOperator", "ChannelOperator")
def channel_operator(
    g: Builder,
    x: Value,
    pick: Value | None = None,
    *,
    op_type: Literal["Group_Max", "Group_Pick", "Group_Softmax"],
    group: int,
    pick_type: Literal["Label_Pick", "Score_Pick"] = "Label_Pick",
) -> Value:
    """The channels form `group` groups, one after the other, and usually one for each class."""
    batch, channels, height, width = g.need_shape(x, [None] * 4)
    if group < 1 or (isinstance(channels, int) and channels % group):
        raise ExportError(f"the channels of {x} do not form {group} groups. Check its shape.")
    if (op_type == "Group_Pick") != (pick is not None):
        raise ExportError(f"op_type={op_type!r} does not fit its inputs. Check the symbol file.")
    groups = g.reshape(x, [batch, group, channels // group, height, width])
    if op_type == "Group_Max":
        return g.reduce("ReduceMax", groups, [2])
    if op_type == "Group_Softmax":
        return g.reshape(g.Softmax(groups, axis=2), x.shape)

    if pick_type == "Score_Pick":  # Group 0 is the background, and is never picked.
        chosen = g.ArgMax(g.reshape(pick, [batch, group])[:, 1:], axis=1, keepdims=0) + 1
    else:
        chosen = g.cast(g.reshape(pick, [batch]), np.int64)
    inside = g.Min(g.Max(chosen, 0), group - 1)
    picked = g.GatherND(groups, g.stack([g.arange(batch), inside], 1))
    picked = g.Where(g.along(g.Equal(chosen, inside), 0, 4), picked, 0)
    return g.with_shape(picked, [batch, channels // group, height, width])
