"""The last layers of mxnet-face's attribute model and of Deep3D."""

from mx2onnx import Builder, ExportError, Label, Value, register


@register("MoonOutput")
def moon_output(
    g: Builder,
    x: Value,
    label: Label = None,
    *,
    grad_scale: float = 1.0,
    src_dist_path: str = "src_dist.txt",
) -> Value:
    """A loss, which passes its input on."""
    return x


@register("DepthDot")
def depth_dot(
    g: Builder, shares: Value, image: Value, *, scale: tuple[int, int], upsample: int = 1
) -> Value:
    """Blend copies of the image that are shifted sideways by each amount in `range(*scale)`.

    Channel 0 of `shares` is not used, and each later one weighs one shift.
    """
    if upsample != 1:
        raise ExportError(
            f"it has upsample={upsample}, and only 1 is converted. Resize the shares to the "
            "image's size before this layer."
        )
    # The file holds a negative number as an unsigned one.
    shifts = range(*(bound - 2**32 if bound >= 2**31 else bound for bound in scale))
    if not shifts:
        raise ExportError(f"its scale {scale} holds no shift. Check the symbol file.")
    batch, _, height, width = g.need_shape(image, [None] * 4, "its image")
    g.need_shape(shares, [batch, len(shifts) + 1, height, width], "its shares")
    left, right = max(shifts[-1], 0), max(-shifts[0], 0)
    padded = g.Pad(image, [0, 0, 0, left, 0, 0, 0, right], mode="edge")
    copies = [
        g.narrow(padded, 3, left - shift, width) * g.narrow(shares, 1, channel, 1)
        for channel, shift in enumerate(shifts, 1)
    ]
    return sum(copies[1:], copies[0])
