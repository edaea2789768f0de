"""Export the classifier that train_digits.py trained in MXNet, and run it in onnxruntime."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime

import mx2onnx

DIGITS = Path(__file__).parent / "digits"


def main():
    held_out = np.load(DIGITS / "held-out.npz")
    with tempfile.TemporaryDirectory() as folder:
        path = mx2onnx.export(
            DIGITS / "digits-symbol.json",
            DIGITS / "digits-0020.params",
            ("N", 1, 8, 8),
            Path(folder, "digits.onnx"),
        )
        (scores,) = onnxruntime.InferenceSession(path).run(None, {"data": held_out["data"]})
    accuracy = np.mean(scores.argmax(axis=1) == held_out["labels"])
    difference = np.abs(scores - held_out["mxnet_scores"]).max()
    print(f"Accuracy in onnxruntime, on {len(scores)} held-out digits: {accuracy:.1%}")
    print(f"Largest difference from MXNet's stored outputs: {difference:.1e}")
    return 0 if difference < 1e-4 else 1


if __name__ == "__main__":
    sys.exit(main())
