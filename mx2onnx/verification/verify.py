"""Proof that an ONNX file is the same model: MXNet and onnxruntime, run on the same inputs."""

import importlib.util
import logging
import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from ..errors import ExportError
from .oracle import HOW_TO_GET_MXNET, PYTHON_VARIABLE, LocalMXNet, MXNetFailure, find_mxnet
from .pairing import Pair
from .reference import Reference
from .report import Difference, Report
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
    pair, report = Pair(sym, params, Path(path)), Report()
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
        mxnet = LocalMXNet() if pair.is_live and python is None else find_mxnet(python)
    except MXNetFailure as error:
        report.obstacle = f"{error}. {advice}"
        return
    report.mxnet_version, report.random_outputs = mxnet.version, pair.random_outputs()
    reference = Reference(pair, mxnet)
    runs: list[list[Difference]] = []
    try:
        for inputs, got in zip(samples, results):
            log.info("Running MXNet")
            trial = Trial(reference, inputs)
            runs.append(trial.compare_outputs(got))
            if not report.layers and not all(output.agrees for output in runs[-1]):
                log.info("Looking for the first layer that differs")
                report.layers = trial.compare_layers()
    except MXNetFailure as error:
        if not any(not output.agrees for run in runs for output in run):
            is_other_release = mxnet.version[0] != major[0]
            report.obstacle = f"MXNet {mxnet.version} cannot run the model: {error}" + (
                f"\nThe model needs MXNet {major}. {advice}" if is_other_release else ""
            )
            return
    report.compared, report.is_widened = True, reference.is_widened
    report.outputs = [
        max(same, key=lambda d: (not d.agrees, d.relative_error)) for same in zip(*runs)
    ]


def _samples(pair: Pair, sample: Any) -> list[dict[str, np.ndarray]]:
    if sample is None:
        if samples := make_samples(pair.translator, pair.conversion.translation):
            return samples
        raise ExportError(
            f"{pair.path}: no sizes were found that suit its dynamic axes. Give inputs of your "
            "own with `sample` (--sample FILE.npz)."
        )
    source = "`sample`" if isinstance(sample, Mapping) else os.fspath(sample)
    try:
        if not isinstance(sample, Mapping):
            with np.load(sample, allow_pickle=False) as stored:
                sample = dict(stored)
    except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise ExportError(
            f"{source} cannot be read: {error}. Save it with numpy.savez(FILE, NAME=array)."
        ) from error
    inputs = {}
    for name, expected in pair.conversion.translation.types.items():
        keys = [pair.renamed.get(name, name), name]
        keys += list(sample) if len(sample) == len(pair.plan.inputs) == 1 else []
        array = next((np.asarray(sample[key]) for key in keys if key in sample), None)
        if array is None:
            raise ExportError(
                f"{source} has {list(sample)}, and lacks the input {keys[0]!r}. Add it."
            )
        sizes = zip(expected.shape, array.shape)
        if array.ndim != len(expected.shape) or any(
            isinstance(a, int) and a != b for a, b in sizes
        ):
            raise ExportError(
                f"{source} has {list(array.shape)} for {keys[0]!r}. Give {list(expected.shape)}."
            )
        inputs[name] = array.astype(expected.dtype)
    return [inputs]
