"""Printing: text from a model stays text, and progress shows on a terminal only."""

import contextlib
import logging
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TextIO

_CLEAR_LINE = "\r\x1b[K"


def plain(text: str) -> str:
    """With control characters spelled out, so that none can steer the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def show(text: str, stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    _progress("")
    lines = "\n".join(plain(line) for line in text.split("\n"))
    encoding = stream.encoding or "utf-8"
    print(lines.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def table(rows: Iterable[Sequence[object]], indent: str = "") -> str:
    cells = [[plain(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    lines = ("  ".join(cell.ljust(width) for cell, width in zip(row, widths)) for row in cells)
    return "\n".join(f"{indent}{line}".rstrip() for line in lines)


@contextlib.contextmanager
def reporting() -> Iterator[None]:
    """Turns the library's log into a progress line, and its warnings into plain lines."""

    def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
        show(f"warning: {message}", sys.stderr)

    class Progress(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            _progress(f"{plain(record.getMessage())[:76]}...")

    logger, handler = logging.getLogger("mx2onnx"), Progress()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = show_warning
            yield
    finally:
        _progress("")
        logger.removeHandler(handler)
        logger.setLevel(level)


def _progress(text: str) -> None:
    if sys.stderr.isatty():
        print(_CLEAR_LINE + text, end="", file=sys.stderr, flush=True)
