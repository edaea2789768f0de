"""Write docs/builder.md from the docstrings of the Builder's published members."""

import inspect
from pathlib import Path

from mx2onnx import Builder

TARGET = Path(__file__).parents[1] / "docs" / "builder.md"
INTRODUCTION = """\
# The builder

`make docs` writes this page from the docstrings. It lists every member of `g`, the
`mx2onnx.Builder` that a [converter](plugins.md) gets. The built-in converters use no others.

Axes may be negative. A size is an int, or a formula if it is dynamic: both take `+ - * // %`, and
both can be operands. A demand that a tensor cannot meet raises an `ExportError`.

## ONNX's operators

`g.Relu(x)`, `g.Conv(x, w, pads=[1] * 4)` and so on emit any ONNX operator. They return a Value, or
a tuple if the operator has several outputs (`outputs=3` sets how many). Numbers, lists and sizes
become constants of the right type, and None skips an input. Write an operator as the newest opset
has it: `axes` and the like move to where older opsets want them.

## Values

| Member | Is |
| --- | --- |
| `x.dtype`, `x.shape`, `x.rank`, `x.size` | The type, the sizes, their number and their product |
| `x.is_constant`, `x.numpy()` | Whether it depends on weights alone; and then its values |
| `x.nbytes` | The size of a constant, in bytes |
| `x.sizes` | If it is a list of sizes, as `g.Shape` gives: those sizes. Otherwise None. |
| `x.before_cast` | The value that it was cast from, or else `x` |
| `x + y`, `-`, `*`, `/`, `x[..., 0:2]` | ONNX's arithmetic, and NumPy's basic indexing |
"""
TITLES = {"Emitter": "Nodes and constants", "TensorBuilder": "Tensors", "Builder": "MXNet"}


def members(owner):
    return {name: member for name, member in vars(owner).items() if not name.startswith("_")}


def published():
    return {name for owner in Builder.__mro__ for name in members(owner)}


def usage(name, member):
    if isinstance(member, property):
        return f"g.{name}"
    _, *parameters = inspect.signature(member).parameters.values()
    bare = [parameter.replace(annotation=parameter.empty) for parameter in parameters]
    return f"g.{name}{inspect.Signature(bare)}".replace("<class 'numpy.int64'>", "numpy.int64")


def render():
    lines = [INTRODUCTION]
    for owner in reversed(Builder.__mro__[:-1]):
        lines += [f"## {TITLES[owner.__name__]}\n", "| Member | Does |", "| --- | --- |"]
        for name, member in members(owner).items():
            assert member.__doc__, f"g.{name} needs a docstring"
            lines.append(f"| `{usage(name, member)}` | {' '.join(member.__doc__.split())} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    TARGET.write_text(render(), "utf-8")
