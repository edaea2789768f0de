"""The inputs' shapes that SageMaker and the model server store beside a symbol."""

from dataclasses import dataclass, field
from typing import Any

from .items import Item
from .layouts import layout_of
from .source import model_name


@dataclass
class StoredInputs:
    shapes: dict[str, list[Any]] = field(default_factory=dict)
    dtypes: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def sidecars_of(symbol: Item) -> list[Item]:
    name, layout = model_name(symbol.name), layout_of(symbol.parent)
    files = [symbol.beside(f"{name}-shapes.json"), layout.signature]
    # SageMaker calls it model-shapes.json whatever the model is called.
    if name == "image-classification" or len(layout.symbols) == 1:
        files.append(symbol.beside("model-shapes.json"))
    return [file for file in dict.fromkeys(files) if file]


def read_sidecars(symbol: Item) -> StoredInputs:
    """The first that states any shapes is used."""
    stored = StoredInputs()
    for file in sidecars_of(symbol):
        try:
            document = file.json()
        except (OSError, ValueError) as error:
            stored.notes.append(f"Ignoring {file}, which cannot be read: {error}")
            continue
        match document:
            case {"inputs": [*entries]} | [*entries]:
                for entry in entries:
                    _add_input(stored, entry)
        if stored.shapes:
            stored.notes.append(f"Using the input shapes in {file}; --shape overrides them")
            break
        stored.notes.append(f"Ignoring {file}, which states no input shapes")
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
