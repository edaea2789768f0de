"""The `mx2onnx` command."""

from collections.abc import Sequence

from . import arguments
from .terminal import forgiving_streams


def main(argv: Sequence[str] | None = None) -> int:
    with forgiving_streams():
        flags = arguments.parse(argv)
        from . import commands  # Only now, so that --help need not wait for onnx.

        return commands.run(flags)
