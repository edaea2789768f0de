"""The differential tester: random graphs, run in real MXNet and, exported, in onnxruntime.

python tests/hunt/run.py --graphs 20000                  # what `make hunt` runs
python tests/hunt/run.py --only 'Pool.*' --graphs 300    # operators that match
python tests/hunt/run.py --again 1234 1299 --show        # those graphs again, in full
"""

import argparse
import base64
import collections
import contextlib
import io
import itertools
import json
import multiprocessing
import os
import re
import subprocess
import sys
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from pathlib import Path
from random import Random

import numpy as np

from mx2onnx import ConverterError, ExportError, registry
from mx2onnx.graph.schemas import NEWEST_OPSET, OLDEST_OPSET
from mx2onnx.testing import Case
from mx2onnx.verification.comparison import tolerance_for

PYTHON_VARIABLES = {1: "MX2ONNX_MXNET_PYTHON", 2: "MX2ONNX_MXNET2_PYTHON"}
# Those that sample, and those that hold subgraphs, have tests of their own.
LEFT_OUT = re.compile(
    r"_(random(?!_pdf)|sample|shuffle).*|.*(foreach|while_loop|cond)|_npi_(bernoulli|choice|exponential"
    r"|gamma|gumbel|laplace|logistic|multinomial|normal.*|pareto|powerd|rayleigh|uniform.*|weibull)"
)
# Errors add up along a graph, and random inputs are worse conditioned than chosen ones.
ROOM = {False: 10, True: 3}


def graphs(major, seeds, pattern):
    """Some seeds give no graph that MXNet runs."""
    operators = [
        op for op in registry.built_in() if re.fullmatch(pattern, op) and not LEFT_OUT.fullmatch(op)
    ]
    request = {"operators": operators, "seeds": list(seeds)}
    words = [os.environ[PYTHON_VARIABLES[major]], Path(__file__).with_name("generate.py")]
    with subprocess.Popen(
        words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        try:
            process.stdin.write(json.dumps(request).encode())
            process.stdin.close()
            yield from map(json.loads, process.stdout)
            if process.wait():
                raise RuntimeError(f"{words[1]} failed")
        finally:
            process.kill()


def decoded(text):
    return np.load(io.BytesIO(base64.b64decode(text)))


def judge(graph):
    """The outcome, "right", "refused" or "fault", and the reason."""
    random = Random(graph["seed"])
    arrays = {name: decoded(text) for name, text in graph["arrays"].items()}
    case = Case(graph["symbol"], arrays, [name for name in arrays if name not in graph["weights"]])
    share = random.choice([0, 0, 0.5, 1])
    shapes = [
        [None if size and random.random() < share else size for size in arrays[name].shape]
        for name in case.input_names
    ]
    opset = random.choice([17, 17, random.randint(OLDEST_OPSET, NEWEST_OPSET)])
    expected = [decoded(text) for text in graph["outputs"]]
    has_halves = graph["has_halves"]
    tolerance = ROOM[has_halves] * tolerance_for(np.dtype("float16" if has_halves else "float32"))
    try:
        result = case.check(expected, shapes if share else None, opset, tolerance)
    except ExportError as error:
        return "fault" if isinstance(error, ConverterError) else "refused", f"{shapes} {error}"
    except Exception as error:
        return "fault", f"{shapes} opset {opset}: {type(error).__name__}: {error}"
    names = [output.name for output in result.model.graph.output]
    return (
        ("right", "") if names == graph["names"] else ("fault", f"{names} is not {graph['names']}")
    )


def describe(graph, in_full=False):
    arrays = {name: decoded(text) for name, text in graph["arrays"].items()}
    nodes = json.loads(graph["symbol"])["nodes"]

    def operand(entry):
        name = nodes[entry[0]]["name"]
        kind = "weight " * (name in graph["weights"])
        return f"{kind}{arrays[name].dtype}{list(arrays[name].shape)}" if name in arrays else name

    def call(node):
        arguments = [*map(operand, node["inputs"]), *map("=".join, node["attrs"].items())]
        return f"{node['op']}({', '.join(arguments)})"

    text = "; ".join(call(node) for node in nodes if node["op"] != "null")
    mode = "NumPy mode, " * json.loads(graph["symbol"])["attrs"]["is_np_shape"][1]
    outputs = [decoded(text) for text in graph["outputs"]]
    return f"seed {graph['seed']}: {mode}{text}" + (
        f"\n{arrays}\nMXNet: {outputs}" if in_full else ""
    )


def hunt(major, seeds, count=None, pattern=".*"):
    """Yields (graph, outcome, reason)."""
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    with contextlib.closing(graphs(major, seeds, pattern)) as source:
        for graph in itertools.islice(source, count):
            try:
                yield graph, *pool.submit(judge, graph).result()
            except BrokenProcessPool:
                pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
                yield graph, "fault", "the process died, probably in onnxruntime"
    pool.shutdown()


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--graphs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="the first one")
    parser.add_argument("--again", type=int, nargs="+", metavar="SEED", help="just these seeds")
    parser.add_argument("--mxnet", type=int, choices=(1, 2), default=1)
    parser.add_argument(
        "--only", default=".*", metavar="PATTERN", help="seeds then mean other graphs"
    )
    parser.add_argument("--refusals", action="store_true", help="print those too")
    parser.add_argument("--show", action="store_true", help="print the arrays too")
    options = parser.parse_args()
    counts, covered = collections.Counter(), set()
    seeds = options.again or range(options.seed, options.seed + 10 * options.graphs)
    for graph, outcome, reason in hunt(options.mxnet, seeds, options.graphs, options.only):
        counts[outcome] += 1
        if outcome == "right":
            covered |= {node["op"] for node in json.loads(graph["symbol"])["nodes"]} - {"null"}
        if outcome == "fault" or options.show or (options.refusals and outcome == "refused"):
            reason = " ".join(reason.split())[:400]
            print(f"{outcome} {describe(graph, options.show)}\n    {reason}", flush=True)
    print(
        f"{counts.total()} tried: {counts['right']} right, {counts['refused']} refused, "
        f"{counts['fault']} faults; {len(covered)} operators were in a right graph"
    )
    return 1 if counts["fault"] else 0


if __name__ == "__main__":
    sys.exit(main())
