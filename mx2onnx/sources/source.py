"""Where a model lies, and what lies beside it."""

import contextlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Source:
    """A model's two halves, found and not yet read."""

    symbol: Path | str  # A file, or JSON text.
    params: Path | Mapping[str, Any] | None  # A file, or arrays by name.
    # What messages call the two.
    symbol_label: str
    params_label: str
    # What was chosen on the user's behalf, for them to read.
    notes: tuple[str, ...] = ()
    # The inputs' shapes and types, where a toolkit stored them beside the model.
    shapes: Mapping[str, Any] = field(default_factory=dict)
    dtypes: Mapping[str, str] = field(default_factory=dict)
    # For a Gluon block: its inputs in the order of its arguments, and the variable that each
    # name in a `save_parameters` file stands for.
    input_order: tuple[str, ...] | None = None
    stored_names: Mapping[str, str] = field(default_factory=dict)
    # Whether it is an object of this process's own MXNet.
    is_live: bool = False
    # Whether the user gave a symbol file and no params, and none have been looked for.
    is_symbol_alone: bool = False
    # What must stay open while the model is in use. It is closed when `find_source` ends.
    resources: contextlib.ExitStack = field(default_factory=contextlib.ExitStack, compare=False)

    @classmethod
    def of_files(cls, symbol: Path, params: Path | None, **others: Any) -> "Source":
        return cls(symbol, params, str(symbol), str(params or NO_PARAMS), **others)

    @property
    def symbol_file(self) -> str | None:
        return self.symbol_label if isinstance(self.symbol, Path) else None

    @property
    def params_file(self) -> str | None:
        return self.params_label if isinstance(self.params, Path) else None

    @property
    def files(self) -> list[Path]:
        """The files that an export must not overwrite."""
        return [part for part in (self.symbol, self.params) if isinstance(part, Path)]

    @property
    def name(self) -> str:
        """The model's name, as for the exported file."""
        return model_name(self.symbol) if isinstance(self.symbol, Path) else "model"


NO_PARAMS = "no params were given"


def model_name(symbol: Path) -> str:
    return re.sub(r"([-_.]symbol)?\.json$", "", symbol.name) or "model"
