"""Train the demo's classifier in MXNet 1.9.1, and store it with its results on held-out images.

The images are scikit-learn's copy of "Optical Recognition of Handwritten Digits", by E. Alpaydin
and C. Kaynak (UCI Machine Learning Repository, CC BY 4.0).

    pip install mxnet==1.9.1 'numpy<1.24' scikit-learn && python examples/train_digits.py
"""

from pathlib import Path

import mxnet as mx
import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

FOLDER = Path(__file__).parent / "digits"
EPOCHS = 20


def network():
    x = mx.sym.var("data")
    for index, channels in enumerate((12, 24), 1):
        x = mx.sym.Convolution(
            x, kernel=(3, 3), pad=(1, 1), num_filter=channels, name=f"conv{index}"
        )
        x = mx.sym.BatchNorm(x, fix_gamma=False, name=f"bn{index}")
        x = mx.sym.Activation(x, act_type="relu", name=f"relu{index}")
    x = mx.sym.Pooling(x, kernel=(2, 2), stride=(2, 2), pool_type="max", name="pool")
    x = mx.sym.FullyConnected(mx.sym.Dropout(x, p=0.3, name="dropout"), num_hidden=10, name="fc")
    return mx.sym.SoftmaxOutput(x, name="softmax")


def main():
    mx.random.seed(0)
    np.random.seed(0)
    digits = load_digits()
    images = (digits.images[:, None] / 16).astype(np.float32)
    train, test, train_labels, test_labels = train_test_split(
        images, digits.target, test_size=360, random_state=0
    )
    module = mx.mod.Module(network())
    module.fit(
        mx.io.NDArrayIter(train, train_labels, batch_size=40, shuffle=True),
        optimizer="adam",
        optimizer_params={"learning_rate": 0.003},
        initializer=mx.init.Xavier(),
        num_epoch=EPOCHS,
    )
    FOLDER.mkdir(exist_ok=True)
    module.save_checkpoint(str(FOLDER / "digits"), EPOCHS)
    scores = module.predict(mx.io.NDArrayIter(test, test_labels, batch_size=40)).asnumpy()
    np.savez_compressed(FOLDER / "held-out.npz", data=test, labels=test_labels, mxnet_scores=scores)


if __name__ == "__main__":
    main()
