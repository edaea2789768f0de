"""Our side of the hunt: export a record's graph, run it, and compare it with MXNet's outputs."""

import itertools
import multiprocessing
import signal
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from random import Random
from typing import NamedTuple

import numpy as np

from mx2onnx import ConverterError, ExportError
from mx2onnx.graph.schemas import NEWEST_OPSET, OLDEST_OPSET
from mx2onnx.testing import Case
from mx2onnx.verification.comparison import tolerance_for
from mx2onnx.verification.runtime import RuntimeFailure

from .records import decoded

# Errors add up along a graph, and random inputs are worse conditioned than chosen ones.
ROOM = {False: 10, True: 3}
RECORDS_PER_TASK = 50
SECONDS_PER_GRAPH = 60


class Verdict(NamedTuple):
    outcome: str  # "right", "refused", "fault", or "no graph".
    message: str = ""
    reason: str = ""  # Of a refusal: the kind of error and the operator, which outlast its wording.


def judge(record):
    if "symbol" not in record:
        return Verdict("no graph")
    random = Random(f"export {record['seed']}")
    arrays = {name: decoded(array) for name, array in record["arrays"].items()}
    inputs = [name for name in arrays if name not in record["weights"]]
    share = random.choice([0, 0, 0.5, 1])
    shapes = [
        [None if size and random.random() < share else size for size in arrays[name].shape]
        for name in inputs
    ]
    opset = random.choice([17, 17, random.randint(OLDEST_OPSET, NEWEST_OPSET)])
    expected = [decoded(array) for array in record["outputs"]]
    has_halves = record["has_halves"]
    tolerance = ROOM[has_halves] * tolerance_for(np.dtype("float16" if has_halves else "float32"))
    case, where = Case(record["symbol"], arrays, inputs), f"{shapes}, opset {opset}"
    try:
        result = case.check(expected, shapes if share else None, opset, tolerance)
    except Exception as error:
        if _is_refusal(error):
            return Verdict("refused", f"{where}: {error}", _reason(error))
        if isinstance(error, RuntimeFailure) and share and (refusal := _refusal_of(case, opset)):
            # The file checks at run time what the export checks where the sizes are fixed.
            return Verdict("refused", f"{where}: {refusal}", f"{_reason(refusal)}, at run time")
        return Verdict("fault", f"{where}: {type(error).__name__}: {error}")
    names = [output.name for output in result.model.graph.output]
    if names != record["names"]:
        return Verdict("fault", f"the outputs are {names}, and should be {record['names']}")
    return Verdict("right")


def _is_refusal(error):
    return isinstance(error, ExportError) and not isinstance(error, ConverterError)


def _reason(refusal):
    return f"{type(refusal).__name__} in {refusal.op or 'the model'}"


def _refusal_of(case, opset):
    """The error with which an export with fixed sizes is refused, or None."""
    try:
        case.convert(opset=opset)
    except ExportError as error:
        return error if _is_refusal(error) else None
    return None


def judged(records):
    """Yields (record, verdict). The work is done in another process, since a runtime can crash."""
    judges = _Judges()
    try:
        while batch := list(itertools.islice(records, RECORDS_PER_TASK)):
            yield from zip(batch, judges.verdicts(batch))
    finally:
        judges.pool.shutdown()


class _Judges:
    def __init__(self):
        self._start()

    def _start(self):
        self.pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))

    def verdicts(self, records):
        try:
            return self.pool.submit(_judge_all, records).result()
        except BrokenProcessPool:
            self._start()
        if len(records) == 1:
            return [Verdict("fault", "the process died or hung, probably in onnxruntime")]
        return [verdict for record in records for verdict in self.verdicts([record])]


def _judge_all(records):
    verdicts = []
    for record in records:
        signal.setitimer(signal.ITIMER_PROF, SECONDS_PER_GRAPH)  # It ends the process.
        verdicts.append(judge(record))
    return verdicts
