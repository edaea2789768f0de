"""Write docs/operators.md from the registry. A converter's docstring states its limits."""

import inspect
import itertools
from pathlib import Path

from mx2onnx import registry
from mx2onnx.read.aliases import ALIASES

TARGET = Path(__file__).parents[1] / "docs" / "operators.md"
INTRODUCTION = """\
# Operators

`make docs` writes this page from the registry. It covers every operator of MXNet 1.9.1 and 2.0.0b1:
{converted} are converted, and {refused} are [refused](#refused). `Custom` (`_npi_Custom`) operators
need a [plugin](plugins.md).

Each takes all its attributes and dynamic axes, within the limits shown. "Opset" is the lowest
that it can be written at. Anything past a limit is refused, with the node's name.
"""


def named(op):
    aliases = ", ".join(f"`{alias}`" for alias in ALIASES.get(op, ()))
    return f"`{op}`" + (f" ({aliases})" if aliases else "")


def limits(converter):
    function = getattr(converter.function, "func", converter.function)
    text = " ".join((inspect.getdoc(function) or "").partition("Limits:")[2].split())
    is_name = text.startswith(
        ("onnx", "int8", "int32", "int64", "uint", "float1", "float3", "float6", "arg")
    )
    return (text if is_name else text[:1].upper() + text[1:]).replace("|", r"\|")


def family(converter):
    name = converter.module.removeprefix("mx2onnx.ops.").removeprefix("common.")
    return name.replace("_", " ").replace(".", ": ").capitalize()


def render():
    converters, refusals = registry.built_in(), registry.refusals()
    lines = [INTRODUCTION.format(converted=len(converters), refused=len(refusals))]
    for title, members in itertools.groupby(sorted(converters.values(), key=family), family):
        rows = {}
        for converter in members:
            rows.setdefault((converter.opset, limits(converter)), []).append(named(converter.name))
        lines += [
            f"## {title}\n",
            "| Operators (aliases) | Opset | Limits |",
            "| --- | --- | --- |",
        ]
        lines += [
            f"| {', '.join(names)} | {opset} | {text} |"
            for (opset, text), names in sorted(rows.items())
        ]
        lines.append("")
    lines += [
        "## Refused\n",
        "| Operators (aliases) | Reason, and the way round it |",
        "| --- | --- |",
    ]
    for reason, names in itertools.groupby(
        sorted(refusals, key=lambda op: (refusals[op], op)), refusals.get
    ):
        lines.append(f"| {', '.join(map(named, names))} | {reason} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    TARGET.write_text(render(), "utf-8")
