"""The `mx2onnx` command."""

import gc
from collections.abc import Sequence

from . import arguments
from .terminal import forgiving_streams


def main(argv: Sequence[str] | None = None) -> int:
    with forgiving_streams():
        flags = arguments.parse(argv)
        from . import commands  # Only now, so that --help need not wait for onnx.

        if argv is None:  # The process is the command's own.
            gc.freeze()  # The modules stay, so the garbage collector need not visit them again.
        return commands.run(flags)
