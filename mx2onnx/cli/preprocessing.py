"""--preprocess, --mean and --std, which together give the one option `preprocess`."""

import argparse
from typing import Any


def steps(text: str) -> tuple[str, dict[str, bool]]:
    name, _, listed = text.rpartition("=")
    words = [word.strip().lower() for word in listed.split(",")]
    for word in words:
        if word not in ("uint8", "nhwc", "bgr"):
            raise argparse.ArgumentTypeError(
                f"{word!r} is not a step. Write any of uint8, nhwc and bgr, with commas"
            )
    return name, dict.fromkeys(words, True)


def numbers(text: str) -> tuple[str, list[float]]:
    name, _, listed = text.rpartition("=")
    try:
        return name, [float(word) for word in listed.strip("()[] ").split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"{listed!r} is not a number, nor one for each channel, as in 123.68,116.78,103.94"
        ) from None


def gathered(parser: argparse.ArgumentParser, flags: argparse.Namespace) -> dict[str, Any] | None:
    """The fields of one Preprocess, or of one for each input that was named."""
    by_name: dict[str, dict[str, Any]] = {}
    for name, asked in flags.preprocess:
        by_name.setdefault(name, {}).update(asked)
    for field in ("mean", "std"):
        for name, values in getattr(flags, field):
            if field in by_name.setdefault(name, {}):
                parser.error(f"--{field} is given twice for one input")
            by_name[name][field] = values
    if "" in by_name and len(by_name) > 1:
        parser.error("give every --preprocess, --mean and --std a NAME=, or none of them")
    return by_name.get("", by_name) or None
