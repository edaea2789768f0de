"""Finding every model below a folder, or in an archive."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ..errors import ExportError
from . import gluonts
from .browser import Browser, archive_stem, is_archive
from .items import DiskItem, Item
from .layouts import is_params, layout_of, weights_alone
from .locate import graphs_in
from .model_files import ModelFiles
from .source import model_name


class Found(NamedTuple):
    """A model, or something that may be one and cannot be read."""

    path: str  # Of its symbol file, or else of the thing at fault. It may lead into archives.
    # The folders and archives between the top and the model, and then the model's name.
    names: tuple[str, ...]


@dataclass
class Estate:
    models: list[Found] = field(default_factory=list)
    archives: list[Found] = field(default_factory=list)  # These are not opened yet.
    linked_folders: list[str] = field(default_factory=list)  # These are not followed.


def walk_disk(root: Path) -> Estate:
    top, estate = DiskItem(root), Estate()
    if not top.is_folder:
        if not is_archive(top, is_named=True):
            cause = "it is no folder or archive" if root.exists() else "there is no such folder"
            raise ExportError(f"{root}: {cause}. Name the folder that holds the models.", file=root)
        return Estate(archives=[Found(top.label, (top.name,))])
    pending: list[tuple[Item, tuple[str, ...]]] = [(top, ())]
    while pending:
        folder, names = pending.pop()
        estate.models += _models_in(folder, names)
        if _listing_error(folder):
            estate.models.append(Found(folder.label, names or ("model",)))
        for item in folder.children.values():
            if item.is_folder and os.path.islink(item.on_disk):
                estate.linked_folders.append(item.label)
            elif item.is_folder:
                pending.append((item, (*names, item.name)))
            elif is_archive(item):
                estate.archives.append(Found(item.label, (*names, item.name)))
    return estate


def walk_archive(archive: Item, browser: Browser, names: tuple[str, ...] = ()) -> Iterator[Found]:
    """An archive that cannot be opened is listed itself, and `files_of` gives the reason."""
    try:
        pending = [(browser.unpacked(archive), names)]
    except ExportError:
        yield Found(archive.label, names)
        return
    while pending:
        folder, names = pending.pop(0)
        yield from _models_in(folder, names)
        for item in folder.children.values():
            if item.is_folder:
                pending.append((item, (*names, item.name)))
            elif is_archive(item):
                yield from walk_archive(item, browser, (*names, archive_stem(item.name)))


def files_of(path: str, epoch: int | None, browser: Browser) -> ModelFiles:
    """The files of a model that was found, or an error that says why it cannot be read."""
    item = browser.find(Path(path))
    if item is None:
        raise ExportError(f"{path} is gone, or is a broken link. Put the file back.", file=path)
    if error := _listing_error(item):
        raise ExportError(
            f"{path} cannot be listed: {error.strerror}. Check its permissions.", file=path
        )
    if is_archive(item, is_named=True):
        browser.unpacked(item)
    if is_params(item):
        raise weights_alone(item)
    return ModelFiles.of(item, epoch)


def _models_in(folder: Item, names: tuple[str, ...]) -> list[Found]:
    graphs = graphs_in(folder)
    found = [Found(graph.label, (*names, _name_of(graph))) for graph in graphs]
    # Sockeye keeps a copy of its model's last params in a folder of that name.
    if not any(map(gluonts.is_network, graphs)) and folder.name != "training_state":
        orphans = layout_of(folder).without_symbol()
        found += [Found(params.label, (*names, prefix)) for prefix, params in orphans.items()]
    return found


def _name_of(graph: Item) -> str:
    return gluonts.MODEL_NAME if gluonts.is_network(graph) else model_name(graph.name)


def _listing_error(item: Item) -> OSError | None:
    if isinstance(item, DiskItem) and item.is_folder and not item.children:
        return item.listing_error
    return None
