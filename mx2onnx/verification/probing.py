"""Looking at the values inside an ONNX file, and putting MXNet's in their place."""

from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np
import onnx

from ..graph import schemas
from .runtime import Session


def inner_names(model: onnx.ModelProto) -> set[str]:
    return {name for node in model.graph.node for name in node.output}


def probe(
    path: Path,
    feed: Mapping[str, np.ndarray],
    watched: Collection[str],
    forced: Mapping[str, np.ndarray],
) -> dict[str, np.ndarray]:
    """The `watched` values, as computed. Whatever reads a `forced` one reads the array given."""
    model = onnx.load(path, load_external_data=False)
    graph = model.graph
    stand_in = {name: f"{name}:forced" for name in forced}
    _redirect(graph, stand_in)
    for name, array in forced.items():
        kind = schemas.element_type(array.dtype)
        graph.input.append(onnx.helper.make_tensor_value_info(stand_in[name], kind, array.shape))
    del graph.output[:]
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in dict.fromkeys(watched))
    session = Session(model.SerializeToString(), data_folder=path.parent)
    results = session.run({**feed, **{stand_in[name]: array for name, array in forced.items()}})
    return {output.name: result for output, result in zip(graph.output, results)}


def _redirect(graph: onnx.GraphProto, names: Mapping[str, str]) -> None:
    for node in graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _redirect(attribute.g, names)
