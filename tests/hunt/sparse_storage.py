"""An operator whose inputs are stored as sparse matrices, so that MXNet takes another kernel."""

import functools

import numpy as np
from calls import Rejected, checked_call
from random_attributes import draw_attributes, is_tensor
from random_graph import Operand
from registry_of_mxnet import all_names, describe

SPARSE_ONLY = {
    *("_contrib_SparseEmbedding", "_contrib_getnnz", "_sparse_retain", "_square_sum"),
    *("_scatter_elemwise_div", "_scatter_minus_scalar", "_scatter_plus_scalar", "cast_storage"),
}


@functools.cache
def with_sparse_kernels(operators):
    """MXNet gives each an alias in `mx.sym.sparse`. Those made for sparse storage weigh more."""
    aliased = {describe(name)[0] for name in all_names() if name.startswith("_sparse_")}
    special = sorted(SPARSE_ONLY.intersection(operators))
    return special * 10 + [op for op in operators if op in aliased and _input_names(op)]


def add_on_sparse_inputs(graph, op):
    """Add the operator and a `cast_storage` before its inputs, if one of several draws works."""
    return graph.attempt(functools.partial(_add, graph, op), times=30)


def _input_names(op):
    return [name for name, kind in describe(op)[1] if is_tensor(kind)]


def _add(graph, op):
    random = graph.random
    shape = random.randint(1, 5), random.randint(1, 5)
    attrs = draw_attributes(random, describe(op)[1], shape)
    if op.endswith("Embedding"):
        attrs.update(input_dim=str(shape[0]), output_dim=str(shape[1]))
    dtype = random.choice(["float32"] * 4 + ["float64", "int32"])
    arrays, storages = [], []
    for name in _input_names(op):
        if name == "indices" or (name == "data" and op.endswith("Embedding")):
            rows = random.sample(range(shape[0]), random.randint(1, shape[0]))
            arrays.append(np.array(sorted(rows), dtype))
            storages.append("default")
        else:
            sizes = random.choice([shape, shape, shape[::-1], (1, shape[1])]) if arrays else shape
            sizes = shape if op.endswith("Embedding") else sizes
            arrays.append(_with_zeros(graph, graph.draw_array(op, name, sizes, dtype).array))
            storages.append(random.choice(["csr", "row_sparse", "csr", "row_sparse", "default"]))
    if set(storages) == {"default"}:
        raise Rejected
    outputs = checked_call(op, attrs, arrays, [None] * len(arrays), storages)

    inputs = [Operand(array) for array in arrays]
    for position, storage in enumerate(storages):
        if storage != "default":
            (inputs[position],) = graph.apply(
                "cast_storage", {"stype": storage}, inputs[position], evaluate=lambda same, _: same
            )
    graph.apply(op, attrs, *inputs, evaluate=lambda *_: outputs)


def _with_zeros(graph, matrix):
    """Zeros in single places, and in whole rows."""
    generator = graph.setting.generator
    is_zero = (generator.random(matrix.shape) < 0.4) | (generator.random((len(matrix), 1)) < 0.3)
    return np.where(is_zero, 0, matrix).astype(matrix.dtype)
