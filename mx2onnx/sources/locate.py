"""Finding a model's files from a folder, a prefix, or one of the two."""

import re
from pathlib import Path

from ..errors import ExportError
from .sidecars import read_sidecars
from .source import Source, model_name

_EPOCH = re.compile(r"(.*)-(\d+)\.params")


def locate(model: str, epoch: int | None = None) -> Source:
    path, params = Path(model), None
    if Path(f"{model}-symbol.json").is_file():
        symbol = Path(f"{model}-symbol.json")
    elif path.is_dir():
        symbol = _symbol_in(path)
    elif path.is_file() and path.suffix == ".params":
        prefix = match[1] if (match := _EPOCH.fullmatch(path.name)) else path.stem
        symbol, params = path.with_name(f"{prefix}-symbol.json"), path
    elif path.exists():
        symbol = path
    else:
        raise ExportError(
            f"{model}: there is no such file or folder, nor {model}-symbol.json. Check the path."
        )
    notes = [] if symbol == path else [f"Using the symbol {symbol}"]
    if params is None or epoch is not None:
        params, note = _params_beside(symbol, epoch)
        notes.append(note)
    stored = read_sidecars(symbol)
    return Source.of_files(
        symbol, params, notes=(*notes, *stored.notes), shapes=stored.shapes, dtypes=stored.dtypes
    )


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


def _params_beside(symbol: Path, epoch: int | None) -> tuple[Path | None, str]:
    """The params file, and a note that tells the user which one was chosen."""
    name, folder = model_name(symbol), symbol.parent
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
        chosen = max(epochs) if epoch is None else epoch
        latest = f", the latest of {len(epochs)}" if epoch is None and len(epochs) > 1 else ""
        return epochs[chosen], f"Using epoch {chosen}{latest}: {epochs[chosen]}"
    # The weights of another model in the folder are never this one's.
    others = [model_name(path) for path in folder.glob("*symbol.json") if path.name != symbol.name]
    files = [path for path in files if not any(path.name.startswith(f"{o}-") for o in others)]
    candidates = [path for path in files if path.stem == name] or files
    if len(candidates) > 1:
        raise ExportError(
            f"{symbol} fits several params files: {', '.join(map(str, candidates))}. Give the one "
            "to use as the second argument."
        )
    if not candidates:
        return None, "Found no params file"
    return candidates[0], f"Using the params {candidates[0]}"
