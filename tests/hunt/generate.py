"""Builds random graphs that MXNet runs, one for each seed. This runs in MXNet's interpreter.

It reads {"operators": [...], "seeds": [...]} and prints a JSON line for each graph.
"""

import base64
import ctypes
import io
import itertools
import json
import os
import signal
import sys
import warnings
from pathlib import Path
from random import Random

os.environ.update(MXNET_ENGINE_TYPE="NaiveEngine", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
os.environ.update(DMLC_LOG_STACK_TRACE_DEPTH="0")  # Most draws end in an error.
VERIFICATION = Path(__file__).parents[2] / "mx2onnx" / "verification"
sys.path += [str(VERIFICATION), str(VERIFICATION / "mxnet")]

import mxnet as mx
import numpy as np
import worker
from comparison import relative_errors, tolerance_for
from mxnet._ctypes.symbol import _symbol_creator
from random_arrays import draw_dtype, draw_related_shape, draw_shape, draw_values
from random_attributes import draw_attributes, is_tensor
from registry_of_mxnet import all_names, describe, handle_of
from undefined import is_undefined

VERSION = 20000 if mx.__version__.startswith("2") else 10901
ATTEMPTS = 60
LARGEST_OUTPUT = 20_000
M_PERTURB = -6


class Rejected(Exception):
    pass


class Graph:
    def __init__(self, random, numpy_mode):
        self.random, self.numpy_mode = random, numpy_mode
        self.nodes, self.arrays, self.weights = [], {}, []
        self.results = []  # (entry, array) of every operator's output.
        self.heads = []

    def grow(self, op):
        for _ in range(ATTEMPTS):
            try:
                with mx.util.np_shape(self.numpy_mode):
                    return self.add(op)
            except (Rejected, mx.MXNetError, ValueError, TypeError, IndexError, KeyError):
                continue
        return False

    def add(self, op):
        random = self.random
        usable = [(entry, array) for entry, array in self.results if np.isfinite(array).all()]
        source = random.choice(usable[-2:]) if usable else None
        shape = source[1].shape if source else draw_shape(random, op, self.numpy_mode)
        dtype = source[1].dtype.name if source else draw_dtype(random, self.numpy_mode)
        _, arguments, counter = describe(op)
        attrs = draw_attributes(random, arguments, shape)
        operands = []
        if counter or any(is_tensor(kind) and kind.endswith("[]") for _, kind in arguments):
            operands = [mx.sym.var(f"n_arg{index}") for index in range(random.randint(1, 3))]
            attrs.update({counter: str(len(operands))} if counter else {})
        flags = [False] * (_symbol_creator.__code__.co_argcount - 6)
        symbol = _symbol_creator(
            handle_of(op).value, operands, None, [*attrs], [*attrs.values()], "n", *flags
        )

        names = symbol.list_inputs()
        inputs = []  # (entry or None, array)
        for position, name in enumerate(names):
            if position == 0 and source:
                inputs.append(source)
                continue
            known = dict(zip(names, (array for _, array in inputs)))
            wanted, kind = (shape, dtype) if position == 0 else self.expected(symbol, name, known)
            wanted = (
                draw_related_shape(random, op, name[2:], shape, self.numpy_mode)
                if wanted is None
                else wanted
            )
            alike = [r for r in usable if (r[1].shape, r[1].dtype.name) == (wanted, kind)]
            if alike and name[2:] in ("rhs", "arg1") and random.random() < 0.4:
                inputs.append(random.choice(alike))
            elif np.prod(wanted) > LARGEST_OUTPUT:
                raise Rejected
            else:
                inputs.append((None, draw_values(random, op, name[2:], wanted, kind, shape)))

        outputs = self.run_alone(op, attrs, inputs, len(symbol.list_outputs()))
        entries = [
            entry or self.variable(array, position)
            for position, (entry, array) in enumerate(inputs)
        ]
        self.nodes.append(
            {"op": op, "name": f"node{len(self.nodes)}", "attrs": attrs, "inputs": entries}
        )
        made = [[len(self.nodes) - 1, index, 0] for index in range(len(outputs))]
        self.results += zip(made, outputs)
        self.heads = [head for head in self.heads if head not in entries] + made
        return True

    def expected(self, symbol, name, known):
        """The shape of a further input if MXNet infers one, and a type for it."""
        names = [*symbol.list_arguments(), *symbol.list_auxiliary_states()]
        known = {key: array for key, array in known.items() if key in symbol.list_arguments()}
        shapes, _, states = symbol.infer_shape_partial(**{k: a.shape for k, a in known.items()})
        shape = dict(zip(names, [*(shapes or ()), *(states or ())])).get(name)
        dtype = next(iter(known.values())).dtype.name
        if self.random.random() < 0.15:
            dtype = self.random.choice(
                ["float32", "int32", "int64", "bool" if self.numpy_mode else dtype]
            )
        return (shape if shape and min(shape) > 0 else None), dtype

    def variable(self, array, position):
        name = f"x{len(self.arrays)}"
        self.arrays[name] = array
        if self.random.random() < (0.5 if position else 0.05):
            self.weights.append(name)
        self.nodes.append({"op": "null", "name": name, "inputs": []})
        return [len(self.nodes) - 1, 0, 0]

    def run_alone(self, op, attrs, inputs, count):
        """The operator's results, if they are defined, and do not hang on an input's last digit."""
        nodes = [{"op": "null", "name": f"x{index}", "inputs": []} for index in range(len(inputs))]
        entries = [[index, 0, 0] for index in range(len(inputs))]
        nodes.append({"op": op, "name": "node", "attrs": attrs, "inputs": entries})
        text = self.json(nodes, [[len(inputs), index, 0] for index in range(count)])

        def run(arrays):
            return worker.run(text, {f"x{i}": array for i, array in enumerate(arrays)})[1]

        arrays = [array for _, array in inputs]
        outputs = run(arrays)
        if any(a.size > LARGEST_OUTPUT for a in outputs) or is_undefined(
            op, attrs, arrays, outputs
        ):
            raise Rejected
        # One at a time: two inputs that nearly tie would still do so after the same nudge.
        for computed, sign in itertools.product([entry for entry, _ in inputs if entry], (1, -1)):
            moved = [nudged(a, sign) if entry == computed else a for entry, a in inputs]
            check_alike(outputs, run(moved))
        return outputs

    def json(self, nodes, heads):
        attrs = {"mxnet_version": ["int", VERSION], "is_np_shape": ["int", int(self.numpy_mode)]}
        variables = [index for index, node in enumerate(nodes) if node["op"] == "null"]
        return json.dumps({"nodes": nodes, "arg_nodes": variables, "heads": heads, "attrs": attrs})

    def finish(self):
        """Fresh memory is filled with other bytes in each run, which shows reads of it."""
        text, runs = self.json(self.nodes, self.heads), []
        for filler in (0x3B, 0xA4):
            ctypes.CDLL(None).mallopt(M_PERTURB, filler)
            runs.append(worker.run(text, self.arrays))
        check_alike(runs[0][1], runs[1][1])
        # A few operators overwrite their input, or its shape, for whatever else reads it.
        alone = {tuple(entry): array for entry, array in self.results}
        check_alike([alone[tuple(head)] for head in self.heads], runs[0][1])
        everything = [*self.arrays.values(), *alone.values()]
        return {
            "symbol": text,
            "arrays": {name: encoded(array) for name, array in self.arrays.items()},
            "weights": self.weights,
            "has_halves": any(array.dtype == np.float16 for array in everything),
            "names": runs[0][0],
            "outputs": [encoded(array) for array in runs[0][1]],
        }


def nudged(array, sign):
    """With an error like that of another implementation of the operator that computed it."""
    if array.dtype.kind != "f":
        return array
    signs = sign * np.random.RandomState(0).choice([-1, 1], array.shape)
    error = (2e-3 if array.dtype == np.float16 else 4e-6) * (np.abs(array) + 0.1)
    return np.asarray(array + signs * error).astype(array.dtype)


def check_alike(first, second):
    for a, b in zip(first, second):
        if a.shape != b.shape or (relative_errors(a, b) > tolerance_for(a.dtype)).any():
            raise Rejected


def encoded(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return base64.b64encode(stream.getvalue()).decode()


def build(seed, operators):
    random = Random(seed)
    first = random.choice(operators)
    numpy_mode = first.startswith("_np") or (VERSION >= 20000 and random.random() < 0.5)
    others = [op for op in operators if numpy_mode or not op.startswith("_np")]
    graph = Graph(random, numpy_mode)
    if not graph.grow(first):
        raise Rejected
    for op in itertools.islice(
        iter(lambda: random.choice(others), None), random.choice([0, 0, 1, 2, 3])
    ):
        graph.grow(op)
    return {"seed": seed, **graph.finish()}


def main():
    warnings.simplefilter("ignore")
    request = json.loads(sys.stdin.read())
    known = set(all_names())
    operators = [op for op in request["operators"] if op in known and describe(op)[0] == op]
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    mx.nd.ones(1).asnumpy()
    for seed in request["seeds"]:
        # MXNet crashes on some of these, and corrupts its memory on others.
        if (child := os.fork()) == 0:
            try:
                signal.alarm(20)
                print(json.dumps(build(seed, operators)), file=replies, flush=True)
            finally:
                os._exit(0)
        os.waitpid(child, 0)


if __name__ == "__main__":
    main()
