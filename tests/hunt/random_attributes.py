"""Random values for an attribute, from its type in MXNet's registry and from its name.

Many draws make no sense. MXNet rejects those, and the next is tried.
"""

import re

WINDOW = {"kernel": (1, 3), "stride": (1, 3), "dilate": (1, 2), "pad": (0, 2), "adj": (0, 1)}
PAIRS = {"h_w", "offset", "pooled_size", "output_size", "size"}
AXIS = re.compile(r"axis.?|dim\d?|[lr]hs_(begin|end)")
AXES = re.compile(r"axis|(a_|[lr]hs_)?axes|source|destination|._axes_summed")
SIGNED = {"k", "offset", "begin", "end", "start", "stop", "step", "decimals", "int_ind", "shift"}
# MXNet crashes on a 0 here, and each crash costs as much as ten graphs.
DIVISORS = {"num_group", "num_groups", "num_outputs", "heads"}
TEXTS = {
    "order": ["C"],
    "msg": ["failed"],
    "reflect_type": ["even", "odd"],
    "subscripts": [
        "ij,jk->ik",
        "ij->ji",
        "i,i",
        "...i,...i->...",
        "bij,bjk->bik",
        "ii->i",
        "ijk->k",
    ],
}
# They choose a device, a kernel or a storage type, and say nothing about values.
LEFT_OUT = {"ctx", "workspace", "cudnn_tune", "cudnn_off", "key", "forward_stype", "sparse_grad"}


def is_tensor(kind):
    return "Symbol" in kind or "NDArray" in kind


def draw_attributes(random, arguments, shape):
    """`shape` is that of the operator's first input."""
    attrs, share = {}, random.choice([0.2, 0.5, 0.8])
    for name, kind in arguments:
        if is_tensor(kind) or name in LEFT_OUT or name == "num_args":
            continue
        if "required" in kind or not kind or random.random() < share:
            attrs[name] = str(draw(random, name, kind.split(", optional")[0], shape))
    return attrs


def draw(random, name, kind, shape):
    rank = len(shape)
    if kind.startswith("{"):
        choices = re.findall(r"'([^']*)'", kind) + ["None"] * ("None," in kind)
        return random.choice([c for c in choices if c != "bfloat16"])  # Neither side can return it.
    if " or None" in kind and random.random() < 0.15:
        return None
    if kind.startswith("boolean"):
        return random.random() < 0.5
    if kind.startswith("string"):
        return random.choice(TEXTS.get(name, [""]))
    if kind.startswith(("float", "double")):
        return draw_number(random, name)
    if kind.startswith("tuple of <Shape"):
        return tuple((random.randint(0, 2), random.randint(0, 2)) for _ in shape)
    if kind.startswith("tuple of <float"):
        count = random.choice([1, 2, 3, 4])
        return tuple(random.choice([0.1, 0.25, 0.5, 1, 2]) for _ in range(count))
    if kind.startswith(("Shape", "tuple")):
        return draw_tuple(random, name, kind, shape)
    if AXIS.fullmatch(name):
        return random.randint(-rank, max(rank - 1, 0))
    if name in SIGNED:
        return random.randint(-3, 4)
    if name in DIVISORS:
        return random.choice([*filter(None, shape), 1, 1, 2, 2, 3, 4])
    return random.choice([*shape, 0, 1, 1, 2, 2, 3, 4, *[-1] * ("non-negative" not in kind)])


def draw_number(random, name):
    if name in ("eps", "rtol", "atol"):
        return random.choice([1e-5, 1e-3, 0.1])
    if re.search("thresh|momentum|^p$|_bound|spatial_scale", name):
        return random.choice([0.1, 0.25, 0.5, 0.7, 1.0])
    return random.choice([0, 1, 2, 3, -1, -2, 0.5, 1.5, -0.75, 0.3, 2.7])


def draw_tuple(random, name, kind, shape):
    rank = len(shape)
    if name in WINDOW:
        return tuple(random.randint(*WINDOW[name]) for _ in shape[2:])
    if name == "pad_width":
        return tuple(random.randint(0, 2) * (axis > 3) for axis in range(2 * rank))
    if AXES.fullmatch(name):
        axes = random.sample(range(rank), random.choice([rank, random.randint(0, rank)]))
        return tuple(axis - rank * (random.random() < 0.3) for axis in axes)
    if name in PAIRS and random.random() < 0.8:
        return random.randint(name != "offset", 4), random.randint(name != "offset", 4)
    count = random.choice([rank, rank, random.randint(0, rank + 1)])
    if name in SIGNED:
        choices = [1, 1, 2, -1, -2] if name == "step" else [0, 0, 1, 2, 3, 5, -1, -2]
        return tuple(random.choice(choices + [None] * 4 * ("<>" in kind)) for _ in range(count))
    if name == "indices":
        return (0, *sorted(random.randint(0, 4) for _ in range(count % 3 + 1)))
    if name in ("shape", "newshape") and random.random() < 0.4:  # Reshape's codes.
        return tuple(random.choice([0, 0, -1, -1, -2, -3, -4, -5, -6, 1, 2]) for _ in range(count))
    if name in ("shape", "newshape") and random.random() < 0.6:
        return tuple(size if size > 1 else random.randint(1, 3) for size in shape)
    return tuple(random.randint(1, 5) for _ in range(count))
