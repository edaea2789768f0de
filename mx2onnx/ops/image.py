"""The operators behind Gluon's image transforms. An image is HWC, and a batch of them NHWC."""

from collections.abc import Callable

import numpy as np

from ..graph.sizes import smaller
from . import Builder, ExportError, Floats, Ints, ShapeError, Size, Value, refuse, register
from .normalization import accumulator
from .resizing import resize

refuse(
    "_image_random_brightness _image_random_color_jitter _image_random_contrast _image_random_crop "
    "_image_random_flip_left_right _image_random_flip_top_bottom _image_random_hue "
    "_image_random_lighting _image_random_resized_crop _image_random_saturation",
    "It is a random augmentation, meant for training. Cut it off by naming the layer after it in "
    "`shapes` (--shape).",
)

# The principal components of ImageNet's colours, as columns, each times its eigenvalue.
_LIGHTING = np.array(
    [[-0.5675, 0.7192, 0.4009], [-0.5808, -0.0045, -0.8140], [-0.5836, -0.6948, 0.4203]]
) * [55.46, 4.794, 1.148]

# MXNet resizes with OpenCV, and these are its codes.
_NEAREST, _LINEAR, _CUBIC, _AREA, _LANCZOS = range(5)


@register("_image_to_tensor")
def to_tensor(g: Builder, x: Value) -> Value:
    g.need_rank(x, 3, 4)
    return g.move_axis(g.cast(x, np.float32), -1, -3) / 255


@register("_image_normalize")
def normalize(
    g: Builder, x: Value, *, mean: Floats = (0, 0, 0, 0), std: Floats = (1, 1, 1, 1)
) -> Value:
    """Unlike the others, it takes channels first."""
    g.need_rank(x, 3, 4)
    y = g.cast(x, accumulator(x))

    def per_channel(values: Floats) -> Value:
        if len(set(values)) == 1:
            return g.constant(np.float32(values[0]), y.dtype)
        g.same_size(x.shape[-3], len(values), f"the channels of {x} and the length of {values}")
        return g.constant(np.array(values, np.float32).reshape(-1, 1, 1), y.dtype)

    return g.cast((y - per_channel(mean)) / per_channel(std), x.dtype)


@register("_image_flip_left_right")
def flip_left_right(g: Builder, x: Value) -> Value:
    g.need_rank(x, 3)
    return g.flip(x, 1)


@register("_image_flip_top_bottom")
def flip_top_bottom(g: Builder, x: Value) -> Value:
    g.need_rank(x, 3)
    return g.flip(x, 0)


@register("_image_crop")
def crop(g: Builder, image: Value, *, x: int, y: int, width: int, height: int) -> Value:
    g.need_rank(image, 3, 4)
    return g.narrow(g.narrow(image, -3, y, height), -2, x, width)


@register("_image_adjust_lighting")
def adjust_lighting(g: Builder, x: Value, *, alpha: tuple[float, float, float]) -> Value:
    g.need_rank(x, 3)
    if x.shape[2] == 1:
        return x
    g.same_size(x.shape[2], 3, f"the channels of {x} and 3")
    y = g.cast(x, np.float32) + (_LIGHTING @ alpha).astype(np.float32)
    return g.cast(g.Clip(y, 0, 255) if x.dtype == np.uint8 else y, x.dtype)


@register("_image_resize")
def image_resize(
    g: Builder, x: Value, *, size: Ints = (), keep_ratio: bool = False, interp: int = 1
) -> Value:
    """`size` is the width and then the height, or one number for both or for the shorter side.

    Limits: area and Lanczos interpolation (`interp` 3 and 4) need a fixed height and width. With
    those and with cubic interpolation, a uint8 pixel may be off by one, and a warning says so.
    """
    g.need_rank(x, 3, 4)
    if len(size) not in (1, 2) or min(size) < 1 or interp not in range(5):
        raise ExportError(
            f"it has size={size} and interp={interp}, and takes one or two positive sizes and an "
            "interp from 0 to 4. Check the symbol file."
        )
    old = x.shape[-3:-1]
    new: list[Size] = [size[-1], size[0]]
    if keep_ratio and len(size) == 1:
        new = [side * size[0] // smaller(*old) for side in old]
    if tuple(new) == old:
        return x
    if interp == _NEAREST:
        for axis, count in zip((x.rank - 3, x.rank - 2), new):
            sources = g.arange(count, np.float64) * _step(g, x.shape[axis], count)
            x = g.Gather(x, g.cast(sources, np.int64), axis=axis)
        return x
    if x.dtype.kind != "f" and x.dtype != np.uint8:
        raise ShapeError(f"MXNet cannot interpolate {x}. Make it uint8 or a float with `dtypes`.")
    if x.dtype.kind == "f":
        return _interpolate(g, x, new, interp)
    if interp == _LINEAR:
        return _interpolate_bytes(g, x, new)
    g.warn(f"with interp={interp}, a uint8 pixel may differ from MXNet's by one.")
    y = _interpolate(g, g.cast(x, np.float32), new, interp)
    return g.cast(g.Clip(g.Round(y), 0, 255), x.dtype)


def _step(g: Builder, old: Size, new: Size) -> Value:
    """old / new, rounded as OpenCV rounds it, which decides between two pixels at a tie."""
    return 1 / (g.as_value(new, np.float64) / g.as_value(old, np.float64))


def _interpolate(g: Builder, x: Value, new: list[Size], interp: int) -> Value:
    y = g.move_axis(x if x.rank == 4 else g.unsqueeze(x, 0), 3, 1)
    if interp in (_LINEAR, _CUBIC):
        y = resize(g, y, new, mode="linear" if interp == _LINEAR else "cubic")
    else:
        pairs = [(int(old), int(count)) for old, count in zip(y.shape[2:], new)]
        weights: Callable[[int, int], np.ndarray] = _lanczos_weights
        if interp == _AREA:
            shrinks = all(old >= count for old, count in pairs)
            weights = _area_weights if shrinks else _enlarging_area_weights
        for old, count in reversed(pairs):
            y = g.move_axis(g.MatMul(y, weights(old, count).astype(y.dtype)), 3, 2)
    y = g.move_axis(y, 1, 3)
    return y if x.rank == 4 else g.squeeze(y, 0)


def _area_weights(old: int, new: int) -> np.ndarray:
    """How much of each old pixel (a row) each new one (a column) covers."""
    edges, pixels = np.arange(new + 1) * old / new, np.arange(old)[:, None]
    shares = np.minimum(edges[1:], pixels + 1) - np.maximum(edges[:-1], pixels)
    return np.where(shares > 1e-3, shares, 0) * new / old  # OpenCV ignores slivers.


def _enlarging_area_weights(old: int, new: int) -> np.ndarray:
    """If either side grows, OpenCV blends just two neighbours along both."""
    targets = np.arange(new)
    first = np.floor(targets * (1 / (new / old)))
    share = np.maximum(targets + 1 - (first + 1) * (new / old), 0).astype(np.float32) % 1
    return _as_matrix(old, np.stack([first, first + 1]), np.stack([1 - share, share]))


def _lanczos_weights(old: int, new: int) -> np.ndarray:
    centres = (np.arange(new) + 0.5) * old / new - 0.5
    taps = np.floor(centres) + np.arange(-3, 5)[:, None]
    weights = np.sinc(taps - centres) * np.sinc((taps - centres) / 4)
    return _as_matrix(old, taps, weights / weights.sum(0))


def _as_matrix(old: int, taps: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A tap beyond the image reads the pixel at its edge."""
    matrix = np.zeros((old, taps.shape[1]))
    np.add.at(matrix, (taps.clip(0, old - 1).astype(int), np.arange(taps.shape[1])), weights)
    return matrix


def _interpolate_bytes(g: Builder, x: Value, new: list[Size]) -> Value:
    """OpenCV's fixed-point arithmetic, bit for bit: 11-bit weights, and shifts that truncate."""
    left, right = _weighted_neighbours(g, x, x.rank - 2, new[1], clamp=True)
    above, below = _weighted_neighbours(g, (left + right) / 2**4, x.rank - 3, new[0], clamp=False)
    return g.cast((above / 2**16 + below / 2**16 + 2) / 4, np.uint8)


def _weighted_neighbours(g: Builder, x: Value, axis: int, new: Size, clamp: bool) -> list[Value]:
    last = g.as_value(x.shape[axis] - 1, np.float32)
    centres = (g.arange(new, np.float64) + 0.5) * _step(g, x.shape[axis], new) - 0.5
    centres = g.cast(centres, np.float32)
    centres = g.Clip(centres, 0, last) if clamp else centres
    first = g.Floor(centres)
    terms = []
    for index, share in ((first, 1 - (centres - first)), (first + 1, centres - first)):
        pixels = g.Gather(x, g.cast(g.Clip(index, 0, last), np.int64), axis=axis)
        weight = g.cast(g.Round(share * 2**11), np.int32)
        terms.append(g.cast(pixels, np.int32) * g.along(weight, axis, x.rank))
    return terms
