"""Layers that skip the absent entries of a sparse input, where a dense 0 would not give 0."""

from collections.abc import Sequence

from ..read.aliases import canonical
from ..read.symbol import Entry, Layer

_SCATTERS = {"_scatter_elemwise_div", "_scatter_minus_scalar", "_scatter_plus_scalar"}
_DIVISION = "broadcast_div"
_DECLARED = {"1": "row_sparse", "2": "csr"}
# These give a dense result, however their inputs are stored.
_ALWAYS_DENSE = {"Convolution", "Embedding", "FullyConnected", "_contrib_SparseEmbedding"}


def apply_storage_rules(layers: Sequence[Layer]) -> None:
    """Set `stype` on the `_scatter_*` layers, and guard the divisions of a csr matrix.

    `layers` lists each layer after its inputs.
    """
    if not any(layer.op in _SCATTERS or canonical(layer.op) == _DIVISION for layer in layers):
        return
    storage: dict[Layer, str] = {}
    for layer in layers:
        of_inputs = [storage.get(entry.layer, "unknown") for entry in layer.inputs]
        storage[layer] = _storage_of(layer, of_inputs)
        if layer.op in _SCATTERS and of_inputs:
            layer.attrs["stype"] = of_inputs[0]
        if canonical(layer.op) == _DIVISION and of_inputs == ["csr", "default"]:
            _divide_absent_entries_by_one(layer)


def _divide_absent_entries_by_one(division: Layer) -> None:
    """So that they stay 0 where the divisor is 0, as for a feature that never occurs."""

    def apply(op: str, *inputs: Entry) -> Entry:
        return Entry(Layer(op, f"{division.name}_{op}", {}, list(inputs)), 0)

    matrix, divisor = division.inputs
    ones = apply("ones_like", matrix)
    division.inputs = [matrix, apply("where", matrix, apply("broadcast_mul", ones, divisor), ones)]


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
