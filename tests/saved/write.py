"""Write this folder's params files. Run it once with MXNet 1.9.1 and once with 2.0.0b1."""

from pathlib import Path

import mxnet as mx

matrix = mx.nd.array([[0, 0, 0], [1, 0, 2], [0, 0, 0], [0, 3, 0]])
arrays = {
    "dense": matrix,
    "half": matrix.astype("float16"),
    "csr": matrix.tostype("csr"),
    "rows": matrix.tostype("row_sparse"),
    "no rows": mx.nd.sparse.zeros("row_sparse", matrix.shape),
    "no values": mx.nd.sparse.zeros("csr", matrix.shape),
}
mx.nd.waitall()  # Or a sparse array may be saved before its size is known.
if mx.__version__.startswith("1."):
    mx.nd.save(str(Path(__file__).with_name("1.9.1-list.params")), arrays)
else:
    mx.npx.savez(str(Path(__file__).with_name("2.0.0b1-zip.params")), **arrays)
