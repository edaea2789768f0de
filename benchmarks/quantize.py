"""Quantizes a model with MXNet 1.9.1, calibrated on its inputs.

quantize.py SYMBOL PARAMS INPUTS.npz NEW_PREFIX
"""

import sys

import mxnet as mx
import numpy as np
from mxnet.contrib.quantization import quantize_model

symbol_path, params_path, inputs_path, prefix = sys.argv[1:]
feed = dict(np.load(inputs_path))
stored = mx.nd.load(params_path)
weights, states = (
    {name[4:]: array for name, array in stored.items() if name.startswith(kind)}
    for kind in ("arg:", "aux:")
)
symbol, weights, states = quantize_model(
    mx.sym.load(symbol_path).get_backend_symbol("MKLDNN_QUANTIZE"),
    weights,
    states,
    data_names=list(feed),
    label_names=(),
    calib_mode="naive",
    calib_data=mx.io.NDArrayIter(feed, batch_size=min(map(len, feed.values()))),
    quantized_dtype="auto",
    quantize_mode="full",  # Otherwise an embedding stays in floats.
)
mx.model.save_checkpoint(prefix, 0, symbol.get_backend_symbol("MKLDNN_QUANTIZE"), weights, states)
