"""Telling which kind of thing the user gave as a model."""

import contextlib
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..errors import ExportError, about_file
from ..options import Options
from . import gluon
from .locate import locate
from .objects import given_params, is_symbol, symbol_json
from .source import Source

log = logging.getLogger(__name__)


@contextlib.contextmanager
def find_source(
    sym: Any, params: Any, options: Options, *, search: bool = False
) -> Iterator[Source]:
    """The model that `sym` and `params` stand for, usable inside this block.

    A folder or a prefix is always searched. A symbol file without params is taken alone, unless
    `search` is true. A Source is passed on as it is, and stays open.
    """
    if isinstance(sym, Source):
        yield sym
        return
    source = _source(sym, params, options, search)
    for note in source.notes:
        log.info("%s", note)
    with source.resources:
        yield source


def _source(sym: Any, params: Any, options: Options, search: bool) -> Source:
    is_path = isinstance(sym, str | os.PathLike) and not _is_json_text(sym)
    if is_path and params is None:
        is_symbol_file = os.path.isfile(sym) and Path(sym).suffix != ".params"
        if search or options.epoch is not None or not is_symbol_file:
            with about_file(sym):
                return locate(os.fspath(sym), options.epoch)
    if options.epoch is not None:
        raise ExportError("`epoch` chooses a params file, so give only the model's path or prefix.")
    if gluon.is_block(sym):
        return gluon.trace(sym, params, options)

    arrays, params_label = given_params(params)
    if is_path:
        is_alone = params is None
        return Source(Path(sym), arrays, os.fspath(sym), params_label, is_symbol_alone=is_alone)
    if isinstance(sym, str):
        return Source(sym, arrays, "`sym`", params_label)
    if is_symbol(sym):
        return Source(symbol_json(sym), arrays, "`sym`", params_label, is_live=True)
    raise ExportError(
        f"`sym` is a {type(sym).__name__}. Give the path of a symbol file, its JSON text, a "
        "Symbol or a HybridBlock."
    )


def _is_json_text(sym: object) -> bool:
    if not isinstance(sym, str):
        return False
    return sym.lstrip("\ufeff \t\r\n").startswith("{") and not os.path.exists(sym)
