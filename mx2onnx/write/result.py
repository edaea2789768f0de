"""What an export made."""

from dataclasses import dataclass
from pathlib import Path

from ..graph.ir import Value
from ..graph.shapes.sizes import Size, symbols_in
from ..options import Options


def declared(size: Size) -> int | str | None:
    """A size that only the values decide gets no name, since tract would hold it to that name."""
    if any(atom.kind == "found" for atom in symbols_in(size)):
        return None
    return size if isinstance(size, int) else str(size)


@dataclass(frozen=True)
class TensorInfo:
    """An input or an output. A dynamic size is its name or its formula, as text, or else "?"."""

    name: str
    dtype: str
    shape: tuple[int | str, ...]

    @classmethod
    def of(cls, name: str, value: Value) -> "TensorInfo":
        shape = tuple("?" if size is None else size for size in map(declared, value.shape))
        return cls(name, value.dtype.name, shape)

    @property
    def type(self) -> str:
        return f"{self.dtype}[{', '.join(map(str, self.shape))}]"


@dataclass(frozen=True)
class ExportResult:
    files: tuple[Path, ...]  # The model, and then its external data if it has any.
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]
    options: Options
    warnings: tuple[str, ...]
