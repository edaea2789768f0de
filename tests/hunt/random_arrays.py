"""Random shapes and values for an operator's inputs, within the domain that MXNet defines."""

import re

import numpy as np

DTYPES = ["float64", "float16", "int32", "int64", "int8", "uint8"]
INDICES = re.compile(r"ind(ex|ices|ex_vector)?|label|matches|obj")
LENGTHS = re.compile(r"(sequence_|valid_)?length")
SQUARE = re.compile(r".*(inverse|det|potr.|cholesky|solve|trsm|trmm|sumlogdiag|tensorinv)")
IMAGES = re.compile(
    r".*(Conv|conv|Pool|ROI|Sampl|Resize|Crop|LRN|Correl|Spatial|MultiBoxPr|_to_[sd]|im2col)"
)


def draw_dtype(random, numpy_mode):
    return "float32" if random.random() < 0.7 else random.choice(DTYPES + ["bool"] * numpy_mode)


def draw_shape(random, op, numpy_mode, empty_share=0.0):
    shape = [*_draw_full_shape(random, op, numpy_mode)]
    if shape and random.random() < empty_share:
        shape[random.randrange(len(shape))] = 0
    if SQUARE.fullmatch(op) and len(shape) > 1:
        shape[-1] = shape[-2]
    return tuple(shape)


def _draw_full_shape(random, op, numpy_mode):
    rank = random.choice([1, 2, 2, 3, 3, 4, 5, *[0] * numpy_mode])
    if IMAGES.match(op):
        rank = random.choice([3, 4, 4, 4, 4, 5])
        return (
            random.randint(1, 2),
            random.randint(1, 4),
            *(random.randint(1, 8) for _ in range(rank - 2)),
        )
    sizes = [1, 2, 3, 4] if rank > 3 else [1, 2, 2, 3, 3, 4, 5, 6]
    return [random.choice(sizes) for _ in range(rank)]


def draw_related_shape(random, op, name, shape, numpy_mode):
    """For a further input whose shape MXNet does not infer."""
    if name == "rois":
        return (random.randint(1, 3), 6 if "RROI" in op else 5)
    shapes = [
        shape,
        shape,
        tuple(random.choice([1, size]) for size in shape)[random.randint(0, 1) :],
        (*shape[:-2], *shape[-1:], random.randint(1, 4)),
        (*shape[:-2], *shape[:-3:-1]),
        shape[:-1],
        shape[:1],
        shape[1:2],
        draw_shape(random, op, numpy_mode, 0.04 * numpy_mode),
    ]
    return random.choice(shapes) or (() if numpy_mode else (1,))


def draw_values(generator, op, name, shape, dtype, first_shape):
    """Finite values, with ties, zeros and halves among them."""
    dtype = np.dtype(dtype)
    values = np.asarray(generator.uniform(-3, 3, shape))
    values = np.where(generator.uniform(size=shape) < 0.3, np.round(values * 2) / 2 + 0.0, values)
    bound = max(1, min(first_shape, default=1))
    if _is_index(op, name):
        values = generator.integers(0, bound, shape)
    elif LENGTHS.fullmatch(name):
        values = generator.integers(1, bound + 1, shape)
    elif name in ("condition", "mask") and generator.random() < 0.8:
        values = values > 0
    elif name == "rois" and len(shape) == 2:
        values = np.sort(np.abs(values) * 2.3, axis=1)
        values[:, 0] = generator.integers(0, bound, shape[0])
    elif SQUARE.fullmatch(op) and len(shape) > 1 and shape[-1] == shape[-2] and name in ("A", "a"):
        values = values @ np.swapaxes(values, -1, -2) / 9 + 2 * np.eye(shape[-1])
    elif name.endswith("var") or dtype.kind == "u" or generator.random() < 0.2:
        values = np.abs(values) + name.endswith("var")
    if dtype.kind in "iu" and values.dtype.kind == "f":
        values = values * 2
    return np.asarray(values).astype(dtype)


def with_non_finite(generator, op, name, values):
    """With NaN or infinities in a few places, or in most. Indices and lengths stay as they are."""
    if values.dtype.kind != "f" or _is_index(op, name) or LENGTHS.fullmatch(name):
        return values
    choices = [[np.nan], [np.inf], [-np.inf], [np.inf, -np.inf], [np.nan, np.inf, -np.inf]]
    special = generator.choice(choices[generator.integers(len(choices))], values.shape)
    share = generator.choice([0, 0.05, 0.2, 0.2, 0.8])
    return np.where(generator.random(values.shape) < share, special, values).astype(values.dtype)


def _is_index(op, name):
    return INDICES.fullmatch(name) or (name == "data" and op in ("Embedding", "one_hot"))
