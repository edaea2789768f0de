"""What the command prints about a model, its operators and the plugins."""

from collections.abc import Mapping, Sequence
from typing import Any

from .. import registry
from ..read.aliases import ALIASES
from ..write import ExportResult
from .terminal import plain, table


def summary(result: ExportResult) -> str:
    rows = [("input", tensor.name, tensor.type) for tensor in result.inputs]
    rows += [("output", tensor.name, tensor.type) for tensor in result.outputs]
    files = " and ".join(map(str, result.files))
    size = _megabytes(sum(file.stat().st_size for file in result.files))
    return f"Wrote {files}: opset {result.options.opset}, {size}\n{table(rows, '  ')}"


def inspection(report: Mapping[str, Any]) -> str:
    weights = report["weights"]
    version = report["mxnet_version"]
    parts = [
        f"Saved by MXNet {version}{' or earlier' if version == '0.8.0' else ''}",
        _section("Inputs", [(item["name"], _type(item)) for item in report["inputs"]]),
        _section("Outputs", [(item["name"], _type(item)) for item in report["outputs"]]),
        f"Weights: {weights['arrays']} arrays, {weights['values']:,} values, "
        + _megabytes(weights["bytes"]),
        _section("Operators", list(report["operators"].items())),
        _section("Unsupported operators", list(report["unsupported"].items())),
    ]
    if weights["missing"]:
        parts.append(
            f"Missing weights: {len(weights['missing'])}, such as {weights['missing'][0]!r}"
        )
    if "layers" in report:
        parts.append(_section("Layers", [(x["name"], x["op"], _type(x)) for x in report["layers"]]))
    return "\n".join([*parts, *(f"Note: {problem}" for problem in report["problems"])])


def operators() -> str:
    rows = []
    for name in registry.names():
        owners = [converter.owner for converter in registry.claims(name)]
        try:
            registry.find(name)
            provider = owners[0]
        except registry.RegistrationError:
            provider = f"in conflict: {', '.join(owners)}"
        rows += [(name, provider, "")]
        rows += [(alias, provider, f"alias of {name}") for alias in ALIASES.get(name, ())]
    return table(sorted(rows))


def plugins() -> str:
    broken = registry.broken_plugins()
    lines = []
    for plugin in registry.plugins_in_use():
        names = [n for n in registry.names() if any(c.plugin is plugin for c in registry.claims(n))]
        state = f"failed to import: {broken[plugin]!r}" if plugin in broken else ", ".join(names)
        lines.append(plain(f"{plugin}, module {plugin.module}: {state}"))
    return "\n".join(lines) or "No plugins are in use."


def _section(title: str, rows: Sequence[Sequence[object]]) -> str:
    return f"{title}:\n{table(rows, '  ')}" if rows else f"{title}: none"


def _type(item: Mapping[str, Any]) -> str:
    if item["shape"] is None:
        return "?"
    return f"{item['dtype']}[{', '.join(map(str, item['shape']))}]"


def _megabytes(count: int) -> str:
    return f"{count / 1e6:,.1f} MB" if count >= 1e5 else f"{count / 1e3:.1f} kB"
