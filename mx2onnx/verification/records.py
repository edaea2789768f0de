"""MXNet's side of a comparison in an .npz file, for a machine where MXNet does not run.

`about` is JSON text. Every other array is named RUN/KIND/NAME, such as `0/values/fc1_output`.
"""

import json
import os
import secrets
import zipfile
import zlib
from collections import defaultdict
from pathlib import Path
from urllib.parse import quote, unquote

import numpy as np

from ..errors import ExportError
from .evidence import Detail, Evidence, Observation, Values
from .outline import Outline
from .samples import has_shape

FORMAT = 1
RECORDED_VALUES = 400_000  # Of the inner layers, for each set of inputs.
_ADVICE = "Record it with `mx2onnx MODEL --record FILE.npz`, and the same flags as the export."


def save_record(evidence: Evidence, outline: Outline, path: Path) -> None:
    """The file appears whole or not at all."""
    about = {
        "mx2onnx_record": FORMAT,
        "mxnet_version": evidence.mxnet_version,
        "notes": evidence.notes,
        "is_widened": evidence.is_widened,
        "restated_layers": evidence.restated_layers,
        "has_overflow": evidence.has_overflow,
        "is_extra": [observation.is_extra for observation in evidence.observations],
    }
    arrays = {"about": np.array(json.dumps(about))}
    for run, observation in enumerate(evidence.observations):
        kinds: list[Detail] = ["noise"]
        if outline.draws and not observation.is_extra:
            kinds += ["layer_draws", "output_draws"]
        groups: dict[str, Values] = {kind: observation.detail(kind) for kind in kinds}
        groups["values"] = observation.values
        arrays.update({f"{run}/inputs/{quote(n)}": a for n, a in observation.inputs.items()})
        for kind, values in groups.items():
            arrays.update({f"{run}/{kind}/{quote(outline.names[e])}": a for e, a in values.items()})
    staged = path.parent / f".mx2onnx-{secrets.token_hex(6)}.tmp"
    try:
        with staged.open("xb") as file:
            np.savez_compressed(file, **arrays)  # type: ignore[arg-type]
        os.replace(staged, path)
    except OSError as error:
        raise ExportError(
            f"{path}: cannot write the record: {error.strerror}. Choose another path.", file=path
        ) from error
    finally:
        if os.path.exists(staged):
            staged.unlink()


def load_record(path: Path, outline: Outline) -> Evidence:
    """Only the runs whose inputs the file can take are kept."""
    runs: dict[int, dict[str, dict[str, np.ndarray]]] = defaultdict(lambda: defaultdict(dict))
    try:
        with path.open("rb") as file:
            if not zipfile.is_zipfile(file):
                raise ValueError("it is not an .npz file")
            file.seek(0)
            arrays = dict(np.load(file))
        about = json.loads(str(arrays.pop("about", "{}")))
        if about.get("mx2onnx_record") != FORMAT:
            raise ValueError("it is not a record that this version of mx2onnx wrote")
        for key, array in arrays.items():
            run, kind, name = key.split("/", 2)
            runs[int(run)][kind][unquote(name)] = array
        found = [(runs[run], bool(is_extra)) for run, is_extra in enumerate(about["is_extra"])]
        evidence = Evidence(
            about["mxnet_version"],
            [],
            [f"MXNet's results are those recorded in {path}.", *about["notes"]],
            about["is_widened"],
            about["restated_layers"],
            about.get("has_overflow", False),
        )
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise ExportError(f"{path} cannot be read: {reason}. {_ADVICE}", file=path) from error

    reasons = [_misfit(groups, outline) for groups, _ in found]
    fitting = [run for run, reason in zip(found, reasons) if not reason]
    if all(is_extra for _, is_extra in fitting):
        reason = next(filter(None, reasons), "holds no runs")
        raise ExportError(f"{path} {reason}. {_ADVICE}", file=path)
    evidence.observations = [_observation(groups, outline, extra) for groups, extra in fitting]
    return evidence


def _misfit(groups: dict[str, dict[str, np.ndarray]], outline: Outline) -> str:
    for name, kind in outline.translation.input_types.items():
        array = groups["inputs"].get(name)
        if array is None:
            return f"lacks the input {name!r}"
        if not has_shape(array, kind.shape) or array.dtype != kind.dtype:
            return (
                f"has {array.dtype}{list(array.shape)} for {name!r}, and the file takes "
                f"{kind.dtype}{list(kind.shape)}"
            )
    lacking = [outline.names[e] for e in outline.heads if outline.names[e] not in groups["values"]]
    return f"lacks the output {lacking[0]!r}" if lacking else ""


def _observation(
    groups: dict[str, dict[str, np.ndarray]], outline: Outline, is_extra: bool
) -> Observation:
    def by_entry(kind: str) -> Values:
        return {e: groups[kind][name] for e, name in outline.names.items() if name in groups[kind]}

    inputs = {name: groups["inputs"][name] for name in outline.translation.input_types}
    return Observation(inputs, by_entry("values"), by_entry, is_extra)
