"""What an export made."""

from dataclasses import dataclass
from pathlib import Path

from ..graph.ir import Value
from ..options import Options


@dataclass(frozen=True)
class TensorInfo:
    """An input or an output. A dynamic size is its name or its formula, as text."""

    name: str
    dtype: str
    shape: tuple[int | str, ...]

    @classmethod
    def of(cls, name: str, value: Value) -> "TensorInfo":
        shape = tuple(size if isinstance(size, int) else str(size) for size in value.shape)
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
