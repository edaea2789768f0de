"""Times GluonTS's DeepAR, sampling included, in onnxruntime and in MXNet.

    python benchmarks/forecast.py --corpus FOLDER --mxnet-python PYTHON

FOLDER holds the conformance cases. It prints a Markdown table.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
from infer import compare, in_mxnet, in_onnxruntime
from run import table

import mx2onnx

PREDICTORS = {"deepar": "Student's t", "deepar-counts": "negative binomial"}
BATCH_SIZES = (4, 32)


def time_predictor(folder, batch_size, mxnet_python, scratch):
    saved = folder / "symbol"
    files = saved / "prediction_net-symbol.json", saved / "prediction_net-0000.params"
    names = json.loads((saved / "parameters.json").read_text("utf-8"))["input_names"]
    batch = np.load(folder / "batch.npz")
    feed = {
        f"data{index}": np.resize(batch[name], (batch_size, *batch[name].shape[1:]))
        for index, name in enumerate(names)
    }
    inputs, exported = scratch / "inputs.npz", scratch / "model.onnx"
    np.savez(inputs, **feed)
    mx2onnx.export(*files, {name: array.shape for name, array in feed.items()}, exported)
    sides = {
        "ours": in_onnxruntime(inputs, exported),
        "MXNet": in_mxnet(mxnet_python, inputs, *files),
    }
    costs = compare(sides, seconds=6)
    return costs["ours"].seconds, costs["MXNet"].seconds


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--corpus", type=Path, required=True)
    parser.add_argument("--mxnet-python", required=True)
    options = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for name, output in PREDICTORS.items():
            folder = options.corpus / "forecasters" / name
            for size in BATCH_SIZES:
                ours, theirs = time_predictor(folder, size, options.mxnet_python, Path(scratch))
                times = [f"{ours * 1e3:.2f} ms", f"{theirs * 1e3:.2f} ms", f"{ours / theirs:.2f}"]
                rows.append([output, str(size), *times])
    table(["Output", "Series", "onnxruntime", "MXNet", "Ratio"], rows)


if __name__ == "__main__":
    main()
