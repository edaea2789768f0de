"""What an old symbol file meant, said in today's operators."""

from .attributes import Ints, parser_for
from .control_flow import restore_attributes
from .symbol import Entry, Layer, Symbol, with_subgraphs

# Before 0.9 a node did not list its auxiliary states: (inputs before them, their names).
_UNLISTED_STATES = {
    "BatchNorm": (3, ("moving_mean", "moving_var")),
    "CuDNNBatchNorm": (3, ("moving_mean", "moving_inv_var")),
    "IdentityAttachKLSparseReg": (1, ("moving_avg",)),
}


def upgrade(symbol: Symbol) -> list[str]:
    """Rewrite the layers in place. Returns a warning wherever MXNet 1.9.1 would misread them."""
    pools, norms, restored = [], [], []
    for layer in with_subgraphs(symbol.layers()):
        restored += restore_attributes(layer)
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
    return restored + [
        f"{layers[0]}{f' and {len(layers) - 1} more' if layers[1:] else ''}: the file is from "
        f"before {change}. The export follows the release that wrote the file, so its results "
        "may differ from those of MXNet 1.9.1."
        for layers, change in (
            (pools, "mid-2016, when Pooling still rounded its output size up"),
            (norms, "December 2015, when BatchNorm still always applied its gamma"),
        )
        if layers
    ]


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
