"""Operators on the patches of an image: im2col, col2im and Correlation."""

import math

from ..graph.shapes.sizes import product
from . import Builder, ExportError, Ints, Size, Value, register
from .common.windows import Window


@register("im2col")
def im2col(
    g: Builder,
    x: Value,
    *,
    kernel: tuple[int, int],
    stride: Ints = (),
    dilate: Ints = (),
    pad: Ints = (),
) -> Value:
    """MXNet runs it in two dimensions only."""
    window = Window.of(kernel, stride, dilate, pad)
    g.need_rank(x, 4)
    window.need_fit(g, x.shape[2:])
    counts = window.positions(x.shape[2:])
    y = g.Pad(x, [0, 0, *window.pad] * 2) if any(window.pad) else x
    for i in (1, 0):
        y = _shifted_runs(g, y, 2 + i, kernel[i], window.dilate[i], counts[i], window.stride[i])
    y = g.transpose(y, [0, 1, 2, 4, 3, 5])
    return g.reshape(y, [x.shape[0], x.shape[1] * math.prod(kernel), product(counts)])


@register("col2im")
def col2im(
    g: Builder,
    x: Value,
    *,
    output_size: tuple[int, int],
    kernel: tuple[int, int],
    stride: Ints = (),
    dilate: Ints = (),
    pad: Ints = (),
) -> Value:
    """MXNet runs it in two dimensions only.

    Limits: before opset 18, an infinity or NaN spreads through its patch.
    """
    window = Window.of(kernel, stride, dilate, pad)
    batch, rows, _ = g.need_shape(x, [None, None, product(window.positions(output_size))])
    channels = rows // math.prod(kernel)
    g.same_size(rows, channels * math.prod(kernel), f"axis 1 of {x} and a whole number of kernels")
    y = g.Col2Im(
        x, output_size, kernel, strides=window.stride, dilations=window.dilate, pads=window.pad * 2
    )
    return g.with_shape(y, [batch, channels, *output_size])


@register("Correlation", outputs=("output",))
def correlation(
    g: Builder,
    a: Value,
    b: Value,
    *,
    kernel_size: int = 1,
    max_displacement: int = 1,
    stride1: int = 1,
    stride2: int = 1,
    pad_size: int = 0,
    is_multiply: bool = True,
) -> Value:
    """Give a channel for each displacement of `b`, with each patch's mean product or distance.

    One row of displacements is taken at a time, which bounds both the nodes and the memory.
    """
    if kernel_size % 2 == 0 or min(kernel_size, stride1, stride2) < 1 or max_displacement < 0:
        raise ExportError(
            "it needs an odd kernel_size and positive strides. Check the symbol file."
        )
    g.need_rank(a, 4)
    batch, _, *sizes = g.need_shape(b, a.shape, "its second input")
    height, width = (size + 2 * (pad_size - max_displacement) for size in sizes)
    Window.of((kernel_size,) * 2).need_fit(g, (height, width))
    radius, unused = divmod(max_displacement, stride2)
    side = 2 * radius + 1

    a = g.unsqueeze(_framed(g, a, pad_size - max_displacement), 3)
    b = _shifted_runs(g, _framed(g, b, pad_size - unused), 3, side, stride2, width)
    rows = []
    for row in range(side):
        shifted = g.narrow(b, 2, row * stride2, height)
        pairs = a * shifted if is_multiply else g.Abs(a - shifted)
        rows.append(g.reduce("ReduceMean", pairs, [1], keepdims=True))
    y = g.with_shape(g.Concat(*rows, axis=1), [batch, side, height, side, width])
    y = g.reshape(g.move_axis(y, 3, 2), [batch, side * side, height, width])
    if kernel_size == 1:
        return y[:, :, ::stride1, ::stride1]
    return g.AveragePool(y, kernel_shape=[kernel_size] * 2, strides=[stride1] * 2)


def _shifted_runs(
    g: Builder, x: Value, axis: int, runs: int, shift: int, length: Size, step: int = 1
) -> Value:
    """Replaces an axis by two: item [i, j] is the old item i * shift + j * step."""
    starts = g.unsqueeze(g.arange(runs) * shift, 1)
    return g.Gather(x, starts + g.arange(length) * step, axis=axis)


def _framed(g: Builder, x: Value, width: int) -> Value:
    """Add a frame of zeros to an image. A negative width cuts its edges off instead."""
    if width < 0:
        for axis in (2, 3):
            x = g.narrow(x, axis, -width, x.shape[axis] + 2 * width)
    return g.Pad(x, [0, 0, width, width] * 2) if width > 0 else x
