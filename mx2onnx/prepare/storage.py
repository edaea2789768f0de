"""Telling the `_scatter_*` layers how their input is stored, since they skip absent entries."""

from collections.abc import Sequence

from ..read.aliases import canonical
from ..read.symbol import Layer

_SCATTERS = {"_scatter_elemwise_div", "_scatter_minus_scalar", "_scatter_plus_scalar"}
_DECLARED = {"1": "row_sparse", "2": "csr"}
# These give a dense result, however their inputs are stored.
_ALWAYS_DENSE = {"Convolution", "Embedding", "FullyConnected", "_contrib_SparseEmbedding"}


def mark_storage(layers: Sequence[Layer]) -> None:
    """Set `stype` on each of those layers. `layers` lists each layer after its inputs."""
    if not any(layer.op in _SCATTERS for layer in layers):
        return
    storage: dict[Layer, str] = {}
    for layer in layers:
        of_inputs = [storage.get(entry.layer, "unknown") for entry in layer.inputs]
        storage[layer] = _storage_of(layer, of_inputs)
        if layer.op in _SCATTERS and of_inputs:
            layer.attrs["stype"] = of_inputs[0]


def declared_storage(variable: Layer) -> str:
    return _DECLARED.get(variable.attrs.get("__storage_type__", ""), "default")


def _storage_of(layer: Layer, of_inputs: Sequence[str]) -> str:
    """Only a variable or a cast is sure to store just its nonzero entries."""
    op = canonical(layer.op)
    if layer.is_variable:
        return declared_storage(layer)
    if op == "cast_storage":
        wanted = layer.attrs.get("stype", "unknown")
        return of_inputs[0] if wanted != "default" and of_inputs == ["unknown"] else wanted
    asks_for_sparse = layer.attrs.get("forward_stype") in _DECLARED.values()
    if op in _ALWAYS_DENSE or (set(of_inputs) <= {"default"} and not asks_for_sparse):
        return "default"
    return "unknown"
