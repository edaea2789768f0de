"""What toolkits store about a model's inputs, in files beside its symbol."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .source import model_name


@dataclass
class StoredInputs:
    shapes: dict[str, list[Any]] = field(default_factory=dict)
    dtypes: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def read_sidecars(symbol: Path) -> StoredInputs:
    """SageMaker's NAME-shapes.json, a model server's signature.json, GluonTS's parameters.json."""
    stored = StoredInputs()
    for name in (f"{model_name(symbol)}-shapes.json", "signature.json", "parameters.json"):
        path = symbol.with_name(name)
        try:
            document = json.loads(path.read_bytes())
        except FileNotFoundError:
            continue
        except (OSError, ValueError, RecursionError) as error:
            stored.notes.append(f"Ignoring {path}, which cannot be read: {error}")
            continue
        match document:
            case {"input_names": [*names]} if len(names) > 1:
                meanings = ", ".join(f"data{index} is {name!r}" for index, name in enumerate(names))
                stored.notes.append(f"{path} says that {meanings}")
            case {"inputs": [*entries]} | [*entries] if not stored.shapes:
                for entry in entries:
                    _add_input(stored, entry)
                if stored.shapes:
                    stored.notes.append(f"Using the input shapes in {path}; --shape overrides them")
    return stored


def _add_input(stored: StoredInputs, entry: Any) -> None:
    match entry:
        case {"name": str(name) | [str(name)], "shape": [*shape]} | {
            "data_name": str(name),
            "data_shape": [*shape],
        }:
            # A model server writes 0 for a size that varies.
            stored.shapes[name] = [None if size == 0 else size for size in shape]
            if isinstance(entry.get("data_type"), str):
                stored.dtypes[name] = entry["data_type"]
