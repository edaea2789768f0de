"""Writes deployed-2.0.0b1.npz: small models as MXNet 2.0's tools fuse and quantize them."""

import mxnet as mx
import numpy
from deploy import SEED, save
from mxnet import np, npx
from mxnet.contrib.quantization import quantize_net
from mxnet.gluon import HybridBlock, nn

IMAGES, ROWS, TOKENS = (2, 4, 6, 6), (4, 12), (2, 5, 8)
npx.set_np()


class Network(HybridBlock):
    """`function(x, *layers)` as a block."""

    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.HybridSequential()
        self.layers.add(*layers)

    def forward(self, x):
        return self.function(x, *self.layers)


def conv():
    return Network(lambda x, a, b: b(a(x)), nn.Conv2D(8, 3, padding=1), nn.BatchNorm())


def dense(units=8, **arguments):
    return nn.Dense(units, flatten=False, **arguments)


def residual():
    def forward(x, first, second, third, last):
        x = npx.activation(first(x), "relu")
        x = npx.activation(third(npx.activation(second(x), "relu")) + x, "relu")
        return last(npx.pooling(x, kernel=(2, 2), stride=(2, 2)))

    return Network(forward, conv(), conv(), conv(), nn.Dense(8))


def perceptron(activation=None):
    def forward(x, first, second, third, last):
        x = first(x)
        terms = [term.as_nd_ndarray() for term in (third(second(x)), x)]
        return last(mx.nd.elemwise_add(*terms).as_np_ndarray())  # Only this sum is fused.

    first, last = dense(activation=activation), dense(activation="tanh")
    return Network(forward, first, dense(activation="relu"), dense(), last)


def attention():
    def forward(x, project, last):
        parts = np.split(project(x), 3, axis=-1)
        query, key, value = (np.swapaxes(npx.reshape(p, (-2, -2, 2, -1)), 1, 2) for p in parts)
        weights = npx.softmax(npx.batch_dot(query, key, transpose_b=True))
        context = np.transpose(npx.batch_dot(weights, value), axes=(0, 2, 1, 3))
        return last(npx.reshape(context, (-2, -2, -1)))

    return Network(forward, dense(24), dense())


def normalization():
    return Network(lambda x, norm: npx.activation(norm(x), "relu"), nn.BatchNorm(epsilon=0.1))


def batch_dot():
    def forward(x, left, right):
        return npx.batch_dot(left(x), right(x), transpose_b=True)

    return Network(forward, dense(), dense())


def built(build, shape):
    random = numpy.random.RandomState(SEED)
    net, data = build(), np.array(random.uniform(-1.6, 1.6, shape), "float32")
    net.initialize()
    net(data)
    for name, parameter in net.collect_params().items():
        middle = name.endswith(("gamma", "var"))
        parameter.set_data(np.array(middle + random.uniform(-0.4, 0.4, parameter.shape), "float32"))
    return net, data


def exported(net, data):
    symbol, params = net.export(None)
    return symbol, {"data": data, **{name[4:]: array for name, array in params.items()}}


def fused(build, shape):
    net, data = built(build, shape)
    net.optimize_for(data, backend="ONEDNN")
    return exported(net, data)


def quantized(build, shape, **settings):
    net, data = built(build, shape)
    batches = mx.gluon.data.DataLoader(data, batch_size=len(data))
    net = quantize_net(net, calib_data=batches, **{"calib_mode": "naive", **settings})
    net.hybridize()
    net(data)
    return exported(net, data)


MODELS = {
    "float-residual": fused(residual, IMAGES),
    "float-perceptron": fused(perceptron, ROWS),
    "float-attention": fused(attention, TOKENS),
    "float-batch-dot": fused(batch_dot, TOKENS),
    "normalization": fused(normalization, IMAGES),
    "unsigned-addend": quantized(lambda: perceptron("relu"), ROWS),
    "int8-residual": quantized(residual, IMAGES),
    "int8-perceptron": quantized(perceptron, ROWS),
    "int8-channel-wise": quantized(perceptron, ROWS, quantize_granularity="channel-wise"),
    "int8-attention": quantized(attention, TOKENS),
    "int8-batch-dot": quantized(batch_dot, TOKENS),
}

if __name__ == "__main__":
    save("2.0.0b1", MODELS)
