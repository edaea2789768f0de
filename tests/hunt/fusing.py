"""Layers that MXNet's CPU backend fuses into one node, and the symbol that it then saves."""

import json

import mxnet as mx
from calls import IS_MXNET_2, Discarded

FOLLOWERS = [
    *("BatchNorm", "Activation", "LeakyReLU", "elemwise_add") * 3,
    *("clip", "relu", "square", "sqrt", "exp", "abs", "Convolution", "FullyConnected"),
]


def add_fusable_layers(graph):
    """Add a convolution or a dense layer and some that may follow it, or else attention."""
    if graph.random.random() < 0.15:
        return graph.attempt(lambda: _add_attention(graph), times=1)
    if not graph.grow(graph.random.choice(["Convolution", "Convolution", "FullyConnected"])):
        return False
    for op in graph.random.choices(FOLLOWERS, k=graph.random.randint(1, 3)):
        graph.results = graph.results[-1:]
        graph.grow(op)
    return True


def _add_attention(graph):
    """1.x fuses its interleaved products. The nodes of 2.0 are written as it would fuse them."""
    first, second, heads, width = (graph.random.randint(1, 4) for _ in range(4))
    shape, attrs = (first, second, 3 * heads * width), {"heads": heads}
    projections = graph.variable(graph.draw_array("attention", "data", shape, "float32").array)
    prefix = "_sg_onednn_selfatt" if IS_MXNET_2 else "_contrib_interleaved_matmul_selfatt"
    (scores,) = graph.apply(f"{prefix}_qk", attrs, projections)
    (weights,) = graph.apply("softmax", {}, scores)
    operands = (weights, projections) if IS_MXNET_2 else (projections, weights)
    graph.apply(f"{prefix}_valatt", attrs, *operands)


def fused(text):
    load = mx.sym.fromjson if IS_MXNET_2 else mx.sym.load_json
    backend = "ONEDNN" if IS_MXNET_2 else "MKLDNN"
    try:
        document = json.loads(load(text).get_backend_symbol(backend).tojson())
    except mx.MXNetError:
        raise Discarded("mxnet_fails_to_fuse") from None
    document["attrs"] = json.loads(text)["attrs"]
    if not any(node["op"].startswith("_sg_") for node in document["nodes"]):
        raise Discarded("mxnet_fuses_nothing")
    return json.dumps(document)
