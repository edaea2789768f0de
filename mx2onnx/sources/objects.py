"""Symbols and arrays that the user holds in memory."""

import inspect
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..errors import ExportError
from .source import NO_PARAMS


def is_symbol(sym: object) -> bool:
    return callable(getattr(sym, "tojson", None))


def symbol_json(symbol: Any) -> str:
    """Some releases leave mixed precision's casts out of the JSON, unless told not to."""
    drops_casts = "remove_amp_cast" in inspect.signature(symbol.tojson).parameters
    return symbol.tojson(remove_amp_cast=False) if drops_casts else symbol.tojson()


def given_params(params: Any) -> tuple[Path | Mapping[str, Any] | None, str]:
    """The user's `params` as a file or as one dict, and what messages call it."""
    if params is None:
        return None, NO_PARAMS
    if isinstance(params, str | os.PathLike):
        return Path(params), os.fspath(params)
    parts = params if isinstance(params, tuple | list) else [params]
    if not all(part is None or hasattr(part, "items") for part in parts):
        raise ExportError(
            f"`params` is a {type(params).__name__}. Give the path of a params file, a dict of "
            "arrays, or an (arg_params, aux_params) pair."
        )
    return {name: array for part in parts if part for name, array in part.items()}, "`params`"
