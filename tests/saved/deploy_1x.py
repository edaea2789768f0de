"""Writes deployed-1.9.1.npz: small models as MXNet 1.9.1's tools fuse and quantize them."""

import ctypes

import mxnet as mx
import numpy as np
from deploy import SEED, save
from mxnet import sym
from mxnet.contrib.quantization import quantize_model

IMAGES, ROWS, TOKENS = (2, 4, 6, 6), (4, 12), (5, 2, 8)


def conv(x, filters=8, kernel=3, norm=True, **attrs):
    window = {"kernel": (kernel, kernel), "pad": (kernel // 2, kernel // 2)}
    y = sym.Convolution(x, num_filter=filters, no_bias=norm, **window, **attrs)
    return sym.BatchNorm(y, fix_gamma=False) if norm else y


def relu(x):
    return sym.Activation(x, act_type="relu")


def dense(x, units=8, **attrs):
    return sym.FullyConnected(x, num_hidden=units, **attrs)


def residual(x):
    x = relu(conv(x))
    x = relu(conv(x, kernel=1) + conv(relu(conv(x))))
    x = relu(conv(relu(conv(x))) + x)
    return dense(sym.Pooling(x, global_pool=True, pool_type="avg", kernel=(1, 1)))


def branches(x):
    x = sym.clip(conv(x), 0, 6)
    depthwise = sym.clip(conv(x, num_group=8), 0, 6)
    leaky = sym.LeakyReLU(conv(x, kernel=1, norm=False), slope=0.1)
    return conv(sym.Pooling(sym.concat(depthwise, leaky), kernel=(2, 2), stride=(2, 2)))


def perceptron(x):
    return dense(sym.Activation(dense(relu(dense(x))), act_type="tanh"), no_bias=True)


def lenet(x):
    x = sym.Pooling(relu(conv(x, norm=False)), kernel=(2, 2), stride=(2, 2))
    return dense(relu(dense(sym.flatten(relu(conv(x, norm=False))))))


def gelu(x):
    return sym.LeakyReLU(conv(x), act_type="gelu")


def groups(x):
    return conv(x, num_group=2)


def unsigned_addend(x):
    x = relu(conv(x))
    return conv(relu(conv(x))) + x


def attention(x):
    projections = dense(x, 24, flatten=False)
    scores = sym.contrib.interleaved_matmul_selfatt_qk(projections, heads=2)
    context = sym.contrib.interleaved_matmul_selfatt_valatt(projections, scores.softmax(), heads=2)
    return dense(context, flatten=False)


def built(build, shape):
    """The symbol, its weights and its states."""
    with mx.name.NameManager():
        net = build(sym.var("data"))
    random = np.random.RandomState(SEED)
    shapes, _, state_shapes = net.infer_shape(data=shape)

    def draw(name, shape):
        middle = name.endswith(("gamma", "var"))
        return mx.nd.array(middle + random.uniform(-0.4, 0.4, shape))

    weights = {name: draw(name, s) for name, s in zip(net.list_arguments(), shapes)}
    weights["data"] *= 4
    return net, weights, {n: draw(n, s) for n, s in zip(net.list_auxiliary_states(), state_shapes)}


def fused(build, shape):
    net, weights, states = built(build, shape)
    return net.get_backend_symbol("MKLDNN"), {**weights, **states}


def partitioned(build, shape):
    """Each run of these operators becomes a `_CachedOp`."""
    net, weights, states = built(build, shape)
    names = ["Convolution", "BatchNorm", "clip"]
    handle = mx.base.SymbolHandle()
    arguments = len(names), mx.base.c_str_array(names), ctypes.byref(handle)
    mx.base.check_call(mx.base._LIB.MXBuildSubgraphByOpNames(net.handle, b"default", *arguments))
    return sym.Symbol(handle), {**weights, **states}


def quantized(build, shape, backend="MKLDNN_QUANTIZE", **settings):
    net, weights, states = built(build, shape)
    data = weights.pop("data")
    settings = {"calib_mode": "naive", "quantized_dtype": "auto", **settings}
    net, weights, states = quantize_model(
        net.get_backend_symbol(backend) if backend else net,
        weights,
        states,
        label_names=(),
        calib_data=mx.io.NDArrayIter(data, batch_size=len(data)),
        **settings,
    )
    return net.get_backend_symbol(backend) if backend else net, {"data": data, **weights, **states}


MODELS = {
    "float-residual": fused(residual, IMAGES),
    "float-branches": fused(branches, IMAGES),
    "float-perceptron": fused(perceptron, ROWS),
    "float-attention": fused(attention, TOKENS),
    "partitioned": partitioned(branches, IMAGES),
    "faulty-gelu": quantized(gelu, IMAGES),
    "meant-gelu": fused(gelu, IMAGES),
    "faulty-groups": quantized(groups, IMAGES),
    "meant-groups": fused(groups, IMAGES),
    "unsigned-addend": quantized(unsigned_addend, IMAGES),
    "int8-residual": quantized(residual, IMAGES),
    "int8-branches": quantized(branches, IMAGES, quantize_mode="full"),
    "int8-perceptron": quantized(perceptron, ROWS),
    "int8-channel-wise": quantized(perceptron, ROWS, quantize_granularity="channel-wise"),
    "int8-attention": quantized(attention, TOKENS),
    "int8-uncalibrated": quantized(lenet, IMAGES, calib_mode="none"),
    "int8-unfused": quantized(
        lenet, IMAGES, None, quantize_mode="full", excluded_op_names=["Convolution"]
    ),
}

if __name__ == "__main__":
    save("1.9.1", MODELS)
