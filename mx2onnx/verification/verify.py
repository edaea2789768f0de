"""Proof that an ONNX file is the same model: MXNet and onnxruntime, run on the same inputs."""

import importlib.util
import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from .. import pipeline
from ..errors import ExportError, about_file
from ..sources.sample import read_sample
from .mxnet.oracle import HOW_TO_GET_MXNET, PYTHON_VARIABLE, LocalMXNet, MXNetFailure, find_mxnet
from .pairing import ExportedFile, Pair
from .reference import Reference
from .report import Difference, LayerDifference, Report
from .runtime import RuntimeFailure, Session
from .samples import make_samples
from .trial import Trial

log = logging.getLogger(__name__)


def verify(
    sym: Any,
    params: Any,
    path: str | os.PathLike[str],
    *,
    sample: Mapping[str, Any] | str | os.PathLike[str] | None = None,
    mxnet_python: str | os.PathLike[str] | None = None,
) -> Report:
    """Compare an exported file with MXNet. The report's `.ok` is true if their numbers agree.

    Args:
        sym, params: The model, as `export` took it. Cuts and renames are read from the file.
        path: The ONNX file.
        sample: Inputs by name, or an .npz file of them. By default they are seeded, and dynamic
            axes are tried at two sizes.
        mxnet_python: An interpreter that has MXNet. By default it is the one that
            MX2ONNX_MXNET_PYTHON names, or else this one. Live objects use this one.

    Raises:
        ExportError: The model, the file or the sample cannot be read, or they do not go together.
    """
    file = ExportedFile.read(Path(path))
    return pipeline.run(
        sym, params, file.options, lambda model: _verify(Pair(file, model), sample, mxnet_python)
    )


def _verify(pair: Pair, sample: Any, mxnet_python: str | os.PathLike[str] | None) -> Report:
    path, report = pair.path, Report()
    samples = _samples(pair, sample)
    try:
        log.info("Checking %s", path)
        onnx.checker.check_model(os.fspath(path), full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        report.fault = f"the file fails ONNX's checker: {error}"
        return report
    if importlib.util.find_spec("onnxruntime") is None:
        report.obstacle = "onnxruntime is not installed. Run `pip install onnxruntime`."
        return report
    try:
        log.info("Running onnxruntime")
        session = Session(path)
        results = [session.run(pair.feed(inputs)) for inputs in samples]
        report.runs = [
            {name: a.shape for name, a in pair.feed(inputs).items()} for inputs in samples
        ]
        del session
        _compare(pair, samples, results, mxnet_python, report)
    except RuntimeFailure as error:
        report.fault = f"onnxruntime cannot run the file: {error}"
    return report


def _compare(
    pair: Pair,
    samples: list[dict[str, np.ndarray]],
    results: list[list[np.ndarray]],
    python: str | os.PathLike[str] | None,
    report: Report,
) -> None:
    major = "2.0.0b1" if pair.plan.symbol.version >= (2, 0, 0) else "1.9.1"
    advice = (
        f"Make an environment that has it, and name its interpreter with --mxnet-python or "
        f"{PYTHON_VARIABLE}:\n  {HOW_TO_GET_MXNET.replace('1.9.1', major)}\n"
        f"  export {PYTHON_VARIABLE}=$PWD/mxnet-env/bin/python"
    )
    try:
        log.info("Starting MXNet")
        mxnet = (
            LocalMXNet()
            if pair.plan.model.source.is_live and python is None
            else find_mxnet(python)
        )
    except MXNetFailure as error:
        report.obstacle = f"{error}. {advice}"
        return
    report.mxnet_version, report.random_outputs = mxnet.version, pair.random_outputs()
    reference = Reference(pair, mxnet)
    outcome = _run_trials(reference, samples, results)
    restated = reference.layers_to_restate()
    if restated and (outcome.failure or not outcome.agrees):
        reference = Reference(pair, mxnet, restates=True)
        outcome = _run_trials(reference, samples, results)
        report.restated_layers = restated
    if outcome.failure and outcome.agrees:
        report.obstacle = f"MXNet {mxnet.version} cannot run the model: {outcome.failure}"
        if mxnet.version[0] != major[0]:
            report.obstacle += f"\nThe model needs MXNet {major}. {advice}"
        return
    report.compared, report.is_widened, report.layers = True, reference.is_widened, outcome.layers
    report.outputs = [
        max(same, key=lambda d: (not d.agrees, d.relative_error)) for same in zip(*outcome.runs)
    ]


@dataclass
class _Outcome:
    runs: list[list[Difference]] = field(default_factory=list)
    layers: list[LayerDifference] = field(default_factory=list)
    failure: MXNetFailure | None = None

    @property
    def agrees(self) -> bool:
        """As far as MXNet ran."""
        return all(output.agrees for run in self.runs for output in run)


def _run_trials(
    reference: Reference, samples: list[dict[str, np.ndarray]], results: list[list[np.ndarray]]
) -> _Outcome:
    outcome = _Outcome()
    try:
        for inputs, got in zip(samples, results):
            log.info("Running MXNet")
            trial = Trial(reference, inputs)
            outcome.runs.append(trial.compare_outputs(got))
            if not outcome.layers and not all(output.agrees for output in outcome.runs[-1]):
                log.info("Looking for the first layer that differs")
                outcome.layers = trial.compare_layers()
    except MXNetFailure as error:
        outcome.failure = error
    return outcome


def _samples(pair: Pair, sample: Any) -> list[dict[str, np.ndarray]]:
    if sample is None:
        if samples := make_samples(pair.translation):
            return samples
        raise ExportError(
            f"{pair.path}: no sizes were found that suit its dynamic axes. Give inputs of your "
            "own with `sample` (--sample FILE.npz).",
            file=pair.path,
        )
    with about_file(None if isinstance(sample, Mapping) else sample):
        return [_given_sample(pair, sample)]


def _given_sample(pair: Pair, sample: Any) -> dict[str, np.ndarray]:
    source = "`sample`" if isinstance(sample, Mapping) else os.fspath(sample)
    if not isinstance(sample, Mapping):
        sample = read_sample(sample)
    inputs = {}
    for name, expected in pair.translation.input_types.items():
        key, shown = pair.plan.key_in_sample(name, sample), pair.renamed.get(name, name)
        if key is None:
            raise ExportError(
                f"{source} has {list(sample)}, and lacks the input {shown!r}. Add it."
            )
        array = np.asarray(sample[key])
        sizes = zip(expected.shape, array.shape)
        if array.ndim != len(expected.shape) or any(
            isinstance(a, int) and a != b for a, b in sizes
        ):
            raise ExportError(
                f"{source} has {list(array.shape)} for {shown!r}. Give {list(expected.shape)}."
            )
        inputs[name] = array.astype(expected.dtype)
    return inputs
