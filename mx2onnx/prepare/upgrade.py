"""What an old symbol file meant, said in today's operators."""

from typing import NamedTuple

from ..read.attributes import Ints, parser_for
from ..read.symbol import Entry, Layer, Symbol, with_subgraphs
from .npx_attributes import restore_attributes

# Before 0.9 a node did not list its auxiliary states: (inputs before them, their names).
_UNLISTED_STATES = {
    "BatchNorm": (3, ("moving_mean", "moving_var")),
    "CuDNNBatchNorm": (3, ("moving_mean", "moving_inv_var")),
    "IdentityAttachKLSparseReg": (1, ("moving_avg",)),
}


class Upgraded(NamedTuple):
    symbol: Symbol
    warnings: list[str]
    # The layers, as they were read, that today's MXNet cannot load or reads in another way.
    restated: frozenset[Layer]


def upgrade(saved: Symbol) -> Upgraded:
    """Return a copy of the graph that means to the converters what this one meant when saved."""
    symbol = saved.copy()
    pools, norms, completed, warnings = [], [], [], []
    for layer in with_subgraphs(symbol.layers()):
        attribute_count = len(layer.attrs)
        warnings += restore_attributes(layer)
        if len(layer.attrs) > attribute_count:
            completed.append(layer)
        if symbol.version < (0, 9, 0):
            _add_states(layer)
        is_arg_reduction = layer.op in ("argmax", "argmin")
        if symbol.version < (0, 9, 5) and is_arg_reduction and layer.attrs.get("axis") == "-1":
            del layer.attrs["axis"]  # It meant all axes.
        if not layer.lists_all_attrs:
            continue
        if layer.op in ("BatchNorm", "CuDNNBatchNorm") and "fix_gamma" not in layer.attrs:
            layer.attrs["fix_gamma"] = "False"
            norms.append(layer)
        if layer.op == "Pooling" and _pools_the_first_way(layer):
            layer.op = "Pooling_v1"
            layer.attrs["pooling_convention"] = "original"
            pools.append(layer)
    if pools:
        warnings.append(_warning(pools, "mid-2016, when Pooling still rounded its output size up"))
    if norms:
        warnings.append(
            _warning(norms, "December 2015, when BatchNorm still always applied its gamma")
        )
    restated = frozenset(layer.origin for layer in (*pools, *norms, *completed) if layer.origin)
    return Upgraded(symbol, warnings, restated)


def _warning(layers: list[Layer], change: str) -> str:
    others = f" and {len(layers) - 1} more" if len(layers) > 1 else ""
    return (
        f"{layers[0]}{others}: the file is from before {change}. The export follows the release "
        "that wrote the file, so its results may differ from those of MXNet 1.9.1."
    )


def _add_states(layer: Layer) -> None:
    listed, states = _UNLISTED_STATES.get(layer.op, (-1, ()))
    if len(layer.inputs) == listed:
        prefix = f"{layer.name}_" if layer.name else ""
        layer.inputs += [Entry(Layer("null", prefix + state), 0) for state in states]


def _pools_the_first_way(layer: Layer) -> bool:
    """Whether the layer predates `global_pool`, and has the strides or pads that show it."""
    if layer.attrs.keys() & {"global_pool", "pooling_convention"}:
        return False
    parse = parser_for(Ints)
    try:
        stride, pad = parse(layer.attrs.get("stride", "()")), parse(layer.attrs.get("pad", "()"))
    except ValueError:
        return False  # The converter reports it, with the node's name.
    return any(step != 1 for step in stride) or any(pad)
