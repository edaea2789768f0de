"""An ONNX file beside the MXNet model that it came from, and which value is which layer's."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from ..errors import ExportError
from ..graph import schemas
from ..graph.ir import Value
from ..options import Options
from ..passes import OnnxModel
from ..read.symbol import Entry, Layer, walk
from ..write.assembly import assemble
from .probing import inner_names


@dataclass(frozen=True)
class ExportedFile:
    """An ONNX file, and the options that it was exported with."""

    path: Path
    options: Options
    output_names: list[str]
    inner_names: set[str]

    @classmethod
    def read(cls, path: Path) -> "ExportedFile":
        try:
            model = onnx.load(path, load_external_data=False, format="protobuf")
            options = _options_of(model)
        except (OSError, ValueError, DecodeError, StopIteration, ExportError) as error:
            raise ExportError(
                f"{path} cannot be read as an ONNX file: {error!r}. Export it again.", file=path
            ) from error
        return cls(path, options, [info.name for info in model.graph.output], inner_names(model))


def _options_of(model: onnx.ModelProto) -> Options:
    """The metadata holds most of them. The graph itself states the inputs' types and the opset."""
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    stored = Options.from_metadata(metadata)
    original_names = {new: old for old, new in stored.rename.items()}
    weights = {tensor.name for tensor in model.graph.initializer}
    shapes, dtypes = {}, {}
    for info in model.graph.input:
        if info.name in weights:
            continue
        name, tensor = original_names.get(info.name, info.name), info.type.tensor_type
        shapes[name] = [
            dim.dim_value if dim.HasField("dim_value") else dim.dim_param or None
            for dim in tensor.shape.dim
        ]
        is_narrowed = name in _narrowed(stored)
        dtypes[name] = np.dtype(np.int64) if is_narrowed else schemas.numpy_type(tensor.elem_type)
    opset = next(entry.version for entry in model.opset_import if not entry.domain)
    opset = min(max(opset, schemas.OLDEST_OPSET), schemas.NEWEST_OPSET)
    return Options.from_metadata(metadata, shapes=shapes, dtypes=dtypes, opset=opset)


def _narrowed(options: Options) -> Collection[str]:
    return () if isinstance(options.int32_io, bool) else options.int32_io


class Pair:
    """`model` is the same export made again, which tells each layer's name in the file."""

    def __init__(self, file: ExportedFile, model: OnnxModel) -> None:
        self.path, self.output_names = file.path, file.output_names
        self.translation, self.plan = model.translation, model.translation.plan
        if len(model.output_names) != len(file.output_names) or any(
            name not in file.options.shapes for name in self.plan.inputs
        ):
            raise ExportError(
                f"{file.path} has other inputs or outputs than {self.plan.symbol.source}. Give the "
                "model that it was exported from.",
                file=file.path,
            )
        self.renamed, self._narrowed = file.options.rename, _narrowed(file.options)
        self.dtypes = {v.dtype for values in self.translation.results.values() for v in values}
        self._names, self._inner_names = assemble(model).names, file.inner_names

    def feed(self, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """The model's inputs, under the names and in the types that the file takes."""
        feed = {}
        for name, array in inputs.items():
            is_narrowed = name in self._narrowed
            feed[self.renamed.get(name, name)] = array.astype(np.int32) if is_narrowed else array
        return feed

    def is_narrowed(self, output_name: str) -> bool:
        return any(self.renamed.get(name, name) == output_name for name in self._narrowed)

    def name_in_file(self, entry: Entry) -> str | None:
        """None if the result was folded, or merged into a neighbour's."""
        name = self._names.get(self.translation.graph.current(self.translation.value_of(entry)))
        return name if name in self._inner_names else None

    def used_results(self) -> list[Entry]:
        """The results of operators that something reads, in the order that they are computed."""
        layers = self.plan.selection.layers
        used = {*self.plan.symbol.heads, *(entry for layer in layers for entry in layer.inputs)}
        return [
            Entry(layer, index)
            for layer in layers
            if not layer.is_variable
            for index in range(len(self.translation.results[layer]))
            if Entry(layer, index) in used
        ]

    def layers_that_emit(self, ops: Collection[str]) -> set[Layer]:
        """The layers whose own ONNX nodes include one of these operators."""
        found, seen = set(), set[Value]()
        for layer in self.plan.selection.layers:
            pending = list(self.translation.results[layer])
            while pending:
                value = pending.pop()
                if value not in seen and value.producer is not None and not value.is_constant:
                    seen.add(value)
                    inside = [n for graph in value.producer.subgraphs for n in graph.all_nodes()]
                    if any(node.op in ops for node in (value.producer, *inside)):
                        found.add(layer)
                    pending += value.producer.operands
        return found

    def heads_after(self, layers: Collection[Layer]) -> list[bool]:
        return [any(x in layers for x in walk([head])) for head in self.plan.symbol.heads]

    def random_outputs(self) -> list[str]:
        is_random = self.heads_after(self.layers_that_emit(schemas.RANDOM_OPS))
        return [name for name, random in zip(self.output_names, is_random) if random]
