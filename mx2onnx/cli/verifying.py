"""The command's verifying."""

import argparse
import sys
from pathlib import Path

from ..errors import ExportError
from ..sources import Source
from .terminal import show

MISMATCH, NOT_COMPARED = 3, 4


def verify_file(source: Source, path: Path, flags: argparse.Namespace) -> int:
    """Compare the file with MXNet, print the report, and return the exit status."""
    from ..verification.verify import verify  # Only now: a plain export does not need it.

    try:
        report = verify(source, None, path, sample=flags.sample, mxnet_python=flags.mxnet_python)
    except ExportError as error:
        show(f"error: {error}\nNothing was compared. {path} is kept.", sys.stderr)
        return NOT_COMPARED
    show(str(report))
    if report.ok:
        return 0
    return MISMATCH if report.failed else NOT_COMPARED
