"""The `mx2onnx` command."""

from collections.abc import Sequence

from . import arguments


def main(argv: Sequence[str] | None = None) -> int:
    flags = arguments.parse(argv)
    from . import commands  # Only now, so that --help need not wait for onnx.

    return commands.run(flags)
