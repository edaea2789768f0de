"""Finding a model's files from a folder, a prefix, or one of the two."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import ExportError

_EPOCH = re.compile(r"(.*)-(\d+)\.params")


@dataclass
class Located:
    symbol: Path
    params: Path | None
    # What was chosen, for the user to read.
    notes: list[str] = field(default_factory=list)
    shapes: dict[str, list[Any]] = field(default_factory=dict)
    dtypes: dict[str, str] = field(default_factory=dict)


def model_name(symbol: Path) -> str:
    return re.sub(r"([-_.]symbol)?\.json$", "", symbol.name) or "model"


def locate(model: str, epoch: int | None = None) -> Located:
    path = Path(model)
    if Path(f"{model}-symbol.json").is_file():
        found = Located(Path(f"{model}-symbol.json"), None)
    elif path.is_dir():
        found = Located(_symbol_in(path), None)
    elif path.is_file() and path.suffix == ".params":
        prefix = match[1] if (match := _EPOCH.fullmatch(path.name)) else path.stem
        found = Located(path.with_name(f"{prefix}-symbol.json"), path)
    elif path.exists():
        found = Located(path, None)
    else:
        raise ExportError(
            f"{model}: there is no such file or folder, nor {model}-symbol.json. Check the path."
        )
    if found.symbol != path:
        found.notes.append(f"Using the symbol {found.symbol}")
    if found.params is None or epoch is not None:
        _find_params(found, epoch)
    _read_stored_inputs(found)
    return found


def _symbol_in(folder: Path) -> Path:
    for pattern in ("*symbol.json", "*/*symbol.json", "*/*/*symbol.json"):
        symbols = sorted(path for path in folder.glob(pattern) if not path.name.startswith("."))
        if len(symbols) == 1:
            return symbols[0]
        if symbols:
            raise ExportError(
                f"{folder} holds several models: {', '.join(map(str, symbols))}. Name one of them."
            )
    if any(folder.glob("*-network.json")):
        raise ExportError(
            f"{folder} is a GluonTS predictor that was saved as Python classes, without a graph. "
            "Save it again with `predictor.as_symbol_block_predictor(dataset=...).serialize(path)`."
        )
    raise ExportError(
        f"{folder} holds no NAME-symbol.json. Unpack the model's archive, or name its two files."
    )


def _find_params(found: Located, epoch: int | None) -> None:
    name, folder = model_name(found.symbol), found.symbol.parent
    files = sorted(path for path in folder.glob("*.params") if not path.name.startswith("."))
    epochs = {
        int(match[2]): path
        for path in files
        if (match := _EPOCH.fullmatch(path.name)) and match[1] == name
    }
    if epoch is not None and epoch not in epochs:
        raise ExportError(
            f"{folder / f'{name}-{epoch:04}.params'} does not exist. The saved epochs are "
            f"{sorted(epochs)}: choose one with --epoch."
        )
    if epochs:
        found.params = epochs[max(epochs) if epoch is None else epoch]
        latest = f", the latest of {len(epochs)}" if epoch is None and len(epochs) > 1 else ""
        found.notes.append(
            f"Using epoch {max(epochs) if epoch is None else epoch}{latest}: {found.params}"
        )
        return
    # The weights of another model in the folder are never this one's.
    owners = [
        model_name(path) for path in folder.glob("*symbol.json") if path.name != found.symbol.name
    ]
    files = [path for path in files if not any(path.name.startswith(f"{o}-") for o in owners)]
    candidates = [path for path in files if path.stem == name] or files
    if len(candidates) > 1:
        raise ExportError(
            f"{found.symbol} fits several params files: {', '.join(map(str, candidates))}. "
            "Name one after the symbol file."
        )
    found.params = candidates[0] if candidates else None
    found.notes.append(f"Using the params {found.params}" if candidates else "Found no params file")


def _read_stored_inputs(found: Located) -> None:
    """SageMaker's NAME-shapes.json, a model server's signature.json, GluonTS's parameters.json."""
    shapes = found.symbol.with_name(f"{model_name(found.symbol)}-shapes.json")
    for path in (
        shapes,
        found.symbol.with_name("signature.json"),
        found.symbol.with_name("parameters.json"),
    ):
        try:
            document = json.loads(path.read_bytes())
        except FileNotFoundError:
            continue
        except (OSError, ValueError, RecursionError) as error:
            found.notes.append(f"Ignoring {path}, which cannot be read: {error}")
            continue
        match document:
            case {"input_names": [*names]} if len(names) > 1:
                meanings = ", ".join(f"data{index} is {name!r}" for index, name in enumerate(names))
                found.notes.append(f"{path} says that {meanings}")
            case {"inputs": [*entries]} | [*entries] if not found.shapes:
                for entry in entries:
                    _add_input(found, entry)
                if found.shapes:
                    found.notes.append(f"Using the input shapes in {path}; --shape overrides them")


def _add_input(found: Located, entry: Any) -> None:
    match entry:
        case {"name": str(name) | [str(name)], "shape": [*shape]} | {
            "data_name": str(name),
            "data_shape": [*shape],
        }:
            # A model server writes 0 for a size that varies.
            found.shapes[name] = [None if size == 0 else size for size in shape]
            if isinstance(entry.get("data_type"), str):
                found.dtypes[name] = entry["data_type"]
