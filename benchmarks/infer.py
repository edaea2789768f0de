"""Times inference on one thread, and prints JSON.

infer.py onnxruntime INPUTS.npz FIRST.onnx [SECOND.onnx]
infer.py mxnet INPUTS.npz SYMBOL PARAMS
"""

import contextlib
import functools
import json
import os
import sys
import tempfile
import time

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np

SECONDS = 6
FUSED = ("Attention", "Gelu", "LayerNormalization", "FusedMatMul", "LSTM")


def least_seconds(runs):
    """The runs take turns, so that a busy moment slows them alike."""
    best, deadline = [np.inf] * len(runs), time.perf_counter() + SECONDS
    while time.perf_counter() < deadline:
        for index, run in enumerate(runs):
            start = time.perf_counter()
            run()
            best[index] = min(best[index], time.perf_counter() - start)
    return best


def in_onnxruntime(feed, *paths):
    import onnx
    import onnxruntime

    def session(path, optimized=""):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        options.optimized_model_filepath = optimized
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])

    with tempfile.TemporaryDirectory() as folder:
        session(paths[0], optimized := os.path.join(folder, "optimized.onnx"))
        ops = [node.op_type for node in onnx.load(optimized).graph.node]
    runs = []
    for path in paths:
        with contextlib.suppress(Exception):  # Some of mx.onnx's files do not load or run.
            run = functools.partial(session(path).run, None, feed)
            run()
            runs.append(run)
        assert runs, f"{path} does not run"
    return {"seconds": least_seconds(runs), "fused": [op for op in ops if op.endswith(FUSED)]}


def in_mxnet(feed, symbol, params):
    import mxnet as mx

    block = mx.gluon.SymbolBlock.imports(symbol, list(feed), params)
    block.hybridize(static_alloc=True, static_shape=True)
    arrays = [mx.nd.array(array) for array in feed.values()]

    def run():
        block(*arrays)
        mx.nd.waitall()

    return {"seconds": least_seconds([run])}


if __name__ == "__main__":
    runtime, inputs, *files = sys.argv[1:]
    print(
        json.dumps(
            {"onnxruntime": in_onnxruntime, "mxnet": in_mxnet}[runtime](
                dict(np.load(inputs)), *files
            )
        )
    )
