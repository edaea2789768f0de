"""Which files of a folder belong together, under the names that MXNet and its toolkits use.

MXNet, SageMaker    NAME-symbol.json, NAME-0007.params
Sockeye             symbol.json, and params.best, params.00007 or params
by hand             NAME.json or NAME-symbol.json, NAME.params
the model server    whichever two its manifest names
"""

import contextlib
import functools
import os
import re
from typing import NamedTuple

from ..errors import ExportError
from .items import Item
from .source import model_name

_EPOCH = re.compile(r"(.*)-(\d+)\.params")
_SOCKEYE_EPOCH = re.compile(r"params\.(\d+)")


class ParamsChoiceError(ExportError):
    """The user must choose the params file."""


class WeightsAloneError(ExportError):
    """A params file has no symbol file beside it."""


class Choice(NamedTuple):
    """A file that was chosen on the user's behalf, and what to tell them."""

    file: Item | None
    note: str
    warnings: tuple[str, ...] = ()


def is_params(item: Item) -> bool:
    is_sockeyes = item.name in ("params", "params.best") or _SOCKEYE_EPOCH.fullmatch(item.name)
    return bool(is_sockeyes or item.name.endswith(".params")) and not item.is_folder


def prefix_of(params: Item) -> str:
    if params.name.split(".")[0] == "params":  # Sockeye's, which go with symbol.json.
        return "symbol"
    match = _EPOCH.fullmatch(params.name)
    return match[1] if match else params.name.removesuffix(".params")


@functools.lru_cache(maxsize=1)  # A folder of many models is sorted out once for them all.
def layout_of(folder: Item) -> "Layout":
    return Layout(folder)


class Layout:
    def __init__(self, folder: Item) -> None:
        self._folder = folder
        self._files = {name: item for name, item in folder.children.items() if name[0] != "."}
        self.params = [item for item in self._files.values() if is_params(item)]
        self._epochs: dict[str, dict[int, Item]] = {}
        for item in self.params:
            if match := _EPOCH.fullmatch(item.name):
                self._epochs.setdefault(match[1], {})[int(match[2])] = item
            elif match := _SOCKEYE_EPOCH.fullmatch(item.name):
                self._epochs.setdefault("symbol", {})[int(match[1])] = item
        served = self._named_by_manifest()
        self.served_symbol = self._files.get(served.get("Symbol", ""))
        self._served_params = self._files.get(served.get("Parameters", ""))
        self.signature = self._files.get(served.get("Signature", "signature.json"))
        self.symbols = self._symbols()

    def _symbols(self) -> list[Item]:
        symbols = [item for name, item in self._files.items() if name.endswith("symbol.json")]
        unclaimed = {*map(prefix_of, self.params)} - {model_name(item.name) for item in symbols}
        renamed = [self._files.get(f"{prefix}.json") for prefix in sorted(unclaimed)]
        found = dict.fromkeys([*symbols, *filter(_may_be_symbol, renamed), self.served_symbol])
        return [item for item in found if item is not None and not item.is_folder]

    def _named_by_manifest(self) -> dict[str, str]:
        """A `.model` has MANIFEST.json, and a `.mar` has MAR-INF/MANIFEST.json."""
        folder = self._files.get("MAR-INF", self._folder)
        if manifest := folder.children.get("MANIFEST.json"):
            with contextlib.suppress(OSError, ValueError):
                match manifest.json():
                    case {"Model": dict(files)}:
                        return {role: name for role, name in files.items() if isinstance(name, str)}
                    case {"model": {"modelName": str(name)}}:
                        return {"Symbol": f"{name}-symbol.json"}
        return {}

    def params_for(self, symbol: Item, epoch: int | None) -> Choice:
        name = model_name(symbol.name)
        epochs = self._epochs.get(name, {})
        if epoch is not None and epoch not in epochs:
            wanted = f"params.{epoch:05}" if name == "symbol" else f"{name}-{epoch:04}.params"
            raise ParamsChoiceError(
                f"{os.path.join(self._folder.label, wanted)} does not exist. The saved epochs are "
                f"{sorted(epochs)}: choose one with --epoch."
            )
        if epoch is None and (preferred := self._preferred_params(symbol)):
            return Choice(preferred, f"Using the params {preferred}")
        if epochs:
            chosen = max(epochs) if epoch is None else epoch
            latest = f", the latest of {len(epochs)}" if epoch is None and len(epochs) > 1 else ""
            return Choice(epochs[chosen], f"Using epoch {chosen}{latest}: {epochs[chosen]}")
        return self._other_params(symbol)

    def _preferred_params(self, symbol: Item) -> Item | None:
        if self.served_symbol and symbol.name == self.served_symbol.name and self._served_params:
            return self._served_params
        best = self._files.get("params.best") if symbol.name == "symbol.json" else None
        # Sockeye's `params.best` is a link. In an archive, it only tells which epoch was the best.
        if best and best.link and (match := _SOCKEYE_EPOCH.fullmatch(best.link)):
            return self._epochs.get("symbol", {}).get(int(match[1]), best)
        return best

    def _other_params(self, symbol: Item) -> Choice:
        name = model_name(symbol.name)
        # The weights of another model in the folder are never this one's.
        others = [model_name(item.name) for item in self.symbols if item.name != symbol.name]
        theirs = tuple(f"{other}{mark}" for other in others for mark in ("-", ".params"))
        own = self._files.get(f"{name}.params")
        files = [own] if own else [x for x in self.params if not x.name.startswith(theirs)]
        if len(files) > 1:
            raise ParamsChoiceError(
                f"{symbol} fits several params files: {listed(files)}. Give the one to use as the "
                "second argument."
            )
        if not files:
            return Choice(None, "Found no params file")
        return Choice(files[0], f"Using the params {files[0]}", _if_unlike(symbol, files[0]))

    def without_symbol(self) -> dict[str, Item]:
        """By prefix, the last params file of each model whose symbol is not in the folder."""
        if not self.symbols:
            return {prefix_of(item): item for item in self.params}
        # Beside a symbol, only the epochs of another prefix are plainly another model's.
        names = {model_name(item.name) for item in self.symbols}
        chosen = set()
        for symbol in self.symbols:
            with contextlib.suppress(ParamsChoiceError):
                chosen.add(self.params_for(symbol, None).file)
        return {
            prefix: epochs[max(epochs)]
            for prefix, epochs in self._epochs.items()
            if prefix not in names and chosen.isdisjoint(epochs.values())
        }

    def symbol_for(self, params: Item) -> Choice:
        own = [item for item in self.symbols if model_name(item.name) == prefix_of(params)]
        symbols = own or self.symbols
        if not symbols:
            raise weights_alone(params)
        if len(symbols) > 1:
            raise ExportError(
                f"{params} holds weights alone, and several symbols lie beside it: "
                f"{listed(symbols)}. Give the one to use as the first argument."
            )
        return Choice(symbols[0], f"Using the symbol {symbols[0]}", _if_unlike(symbols[0], params))


def _may_be_symbol(item: Item | None) -> bool:
    """NAME.json beside NAME.params may as well hold the settings of a training run."""
    try:
        return item is not None and b'"nodes"' in item.start(4096).replace(b"\0", b"")
    except OSError:
        return False


def _if_unlike(symbol: Item, params: Item) -> tuple[str, ...]:
    name = model_name(symbol.name)
    if name == "symbol" or params.name.startswith((f"{name}-", f"{name}.")):
        return ()
    return (
        f"{params} has another prefix than {symbol}. They were paired because they lie side by "
        "side. If they do not belong together, name both files.",
    )


def weights_alone(params: Item) -> ExportError:
    return WeightsAloneError(
        f"{params} holds weights alone, and no symbol file lies beside it. Give the model's symbol "
        "file first. If the model is a Gluon class, name a function that builds it: "
        "--block FILE.py:FUNCTION.",
        file=params.label,
    )


def listed(items: list[Item]) -> str:
    more = f" and {len(items) - 8} more" if len(items) > 8 else ""
    return ", ".join(map(str, items[:8])) + more
