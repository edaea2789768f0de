"""A model from any of the forms that it is given in."""

import inspect
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import ExportError
from ..tensor import Tensor
from .attributes import DTYPE_OF_NAME
from .params import read_params
from .symbol import Symbol, read_symbol


@dataclass(frozen=True)
class Params:
    arrays: dict[str, Tensor]
    source: str

    def get(self, variable: str) -> Tensor | None:
        stored_names = (f"arg:{variable}", f"aux:{variable}", variable)
        return next((self.arrays[name] for name in stored_names if name in self.arrays), None)


def symbol_json(symbol: Any) -> str:
    """Some releases leave mixed precision's casts out of the JSON, unless told not to."""
    drops_casts = "remove_amp_cast" in inspect.signature(symbol.tojson).parameters
    return symbol.tojson(remove_amp_cast=False) if drops_casts else symbol.tojson()


def load_symbol(sym: Any) -> Symbol:
    if isinstance(sym, str | os.PathLike):
        return read_symbol(sym)
    if callable(getattr(sym, "tojson", None)):
        return read_symbol(symbol_json(sym))
    raise ExportError(
        f"`sym` is a {type(sym).__name__}. Give the path of a symbol file, its JSON text, a "
        "Symbol or a HybridBlock."
    )


def load_params(params: Any) -> Params:
    if params is None:
        return Params({}, "no params were given")
    if isinstance(params, str | os.PathLike):
        return Params(read_params(params), os.fspath(params))
    parts = params if isinstance(params, tuple | list) else [params]
    if not all(part is None or hasattr(part, "items") for part in parts):
        raise ExportError(
            f"`params` is a {type(params).__name__}. Give the path of a params file, a dict of "
            "arrays, or an (arg_params, aux_params) pair."
        )
    named: Mapping[str, Any] = {
        name: array for part in parts if part for name, array in part.items()
    }
    return Params({name: _tensor(name, array) for name, array in named.items()}, "`params`")


def _tensor(name: str, array: Any) -> Tensor:
    if isinstance(array, Tensor):
        return array
    if hasattr(array, "list_data"):  # A Gluon Parameter, as in `collect_params()`.
        if array._data is None:
            raise ExportError(f"The parameter {name!r} has no values yet. Initialize or load it.")
        array = array._data[0]
    if hasattr(array, "asnumpy"):  # An NDArray is copied out only when it is written.
        return Tensor.computed(np.dtype(array.dtype), tuple(array.shape), array.asnumpy)
    try:
        values = np.asarray(array)
    except ValueError:
        values = np.array(None)
    if values.dtype.name not in DTYPE_OF_NAME:
        raise ExportError(
            f"`params` holds a {type(array).__name__} for {name!r}. Give an array of numbers."
        )
    return Tensor.of(values)
