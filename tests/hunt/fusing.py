"""Layers that MXNet's CPU backend fuses into one node, and the symbol that it then saves."""

import json

import mxnet as mx
from calls import IS_MXNET_2, Discarded

FOLLOWERS = [
    *("BatchNorm", "Activation", "LeakyReLU", "elemwise_add") * 3,
    *("clip", "relu", "square", "sqrt", "exp", "abs", "Convolution", "FullyConnected"),
]


def add_fusable_layers(graph):
    """Add a convolution or a dense layer and some that may follow it, each reading the last."""
    if not graph.grow(graph.random.choice(["Convolution", "Convolution", "FullyConnected"])):
        return False
    for op in graph.random.choices(FOLLOWERS, k=graph.random.randint(1, 3)):
        graph.results = graph.results[-1:]
        graph.grow(op)
    return True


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
