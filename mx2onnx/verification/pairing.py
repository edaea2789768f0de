"""An ONNX file beside the MXNet model that it came from, and which value is which layer's."""

import json
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from .. import conversion
from ..errors import ExportError
from ..graph import schemas
from ..graph.ir import Value
from ..graph.tidy import nested_nodes
from ..loading import make_plan
from ..read import gluon
from ..read.symbol import Entry, Layer, walk
from ..translation import Translator
from .probing import inner_names


class Pair:
    def __init__(self, sym: Any, params: Any, path: Path) -> None:
        self.path = path
        try:
            model = onnx.load(path, load_external_data=False, format="protobuf")
            metadata = {entry.key: entry.value for entry in model.metadata_props}
            outputs, self.renamed, self._narrowed = (
                json.loads(metadata.get(key, default))
                for key, default in (
                    (conversion.CUT_OUTPUTS, "null"),
                    (conversion.RENAMED, "{}"),
                    (conversion.NARROWED, "[]"),
                )
            )
            opset = next(entry.version for entry in model.opset_import if not entry.domain)
        except (OSError, ValueError, DecodeError, StopIteration) as error:
            raise ExportError(
                f"{path} is no readable ONNX file: {error!r}. Export again."
            ) from error
        self.output_names = [output.name for output in model.graph.output]
        self._inner_names = inner_names(model)

        original = {new: old for old, new in self.renamed.items()}
        stored = {tensor.name for tensor in model.graph.initializer}
        tensors = {
            original.get(info.name, info.name): info.type.tensor_type
            for info in model.graph.input
            if info.name not in stored
        }
        shapes = {
            name: [
                d.dim_value if d.HasField("dim_value") else d.dim_param or None for d in t.shape.dim
            ]
            for name, t in tensors.items()
        }
        dtypes = {
            name: np.dtype(np.int64) if name in self._narrowed else schemas.numpy_type(t.elem_type)
            for name, t in tensors.items()
        }
        self.plan = make_plan(sym, params, shapes, dtypes, outputs)
        if len(self.plan.symbol.heads) != len(self.output_names) or {*self.plan.inputs} - {
            *tensors
        }:
            raise ExportError(
                f"{path} has other inputs or outputs than {self.plan.symbol.source}. Give the "
                "model that it was exported from."
            )
        # Exporting again, in memory, tells the name that each layer's result has in the file.
        opset = min(max(opset, schemas.OLDEST_OPSET), schemas.NEWEST_OPSET)
        self.conversion = conversion.convert_plan(
            self.plan, opset, self.renamed, bool(self._narrowed)
        )
        self.translator = Translator(self.plan, opset)
        self.builder = self.conversion.translation.builder
        self.dtypes = {value.dtype for values in self.builder.results.values() for value in values}
        self.is_live = not isinstance(sym, str | os.PathLike)
        # MXNet reads a params file itself, so that our reader is checked too.
        is_file = isinstance(params, str | os.PathLike) and not gluon.is_block(sym)
        self.params_file = os.path.abspath(params) if is_file else None

    def feed(self, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        return {
            self.renamed.get(name, name): array.astype(np.int32)
            if name in self._narrowed
            else array
            for name, array in inputs.items()
        }

    def is_narrowed(self, output_name: str) -> bool:
        return any(self.renamed.get(name, name) == output_name for name in self._narrowed)

    def name_in_file(self, entry: Entry) -> str | None:
        """None if the result was folded, or merged into a neighbour's."""
        name = self.conversion.model.names.get(self.builder.value_of(entry))
        return name if name in self._inner_names else None

    def used_results(self) -> list[Entry]:
        """The results of operators that something reads, in the order that they are computed."""
        layers = self.plan.selection.layers
        used = {*self.plan.symbol.heads, *(entry for layer in layers for entry in layer.inputs)}
        return [
            Entry(layer, index)
            for layer in layers
            if not layer.is_variable
            for index in range(len(self.builder.results[layer]))
            if Entry(layer, index) in used
        ]

    def layers_that_emit(self, ops: Collection[str]) -> set[Layer]:
        """The layers whose own ONNX nodes include one of these operators."""
        found, seen = set(), set[Value]()
        for layer in self.plan.selection.layers:
            pending = list(self.builder.results[layer])
            while pending:
                value = pending.pop()
                if value not in seen and value.node is not None and not value.is_constant:
                    seen.add(value)
                    inside = [n for graph in value.node.subgraphs for n in nested_nodes(graph)]
                    if any(node.op in ops for node in (value.node, *inside)):
                        found.add(layer)
                    pending += value.node.operands
        return found

    def heads_after(self, layers: Collection[Layer]) -> list[bool]:
        return [any(x in layers for x in walk([head])) for head in self.plan.symbol.heads]

    def random_outputs(self) -> list[str]:
        is_random = self.heads_after(self.layers_that_emit(schemas.RANDOM_OPS))
        return [name for name, random in zip(self.output_names, is_random) if random]
