"""Which results of earlier runs still hold."""

from typing import Any

from ..errors import ExportError
from ..sources.browser import Browser
from ..sources.estate import files_of
from ..write import TensorInfo
from . import advice
from .ledger import Ledger, digest, digest_of_converters, digest_of_keywords
from .results import ModelResult
from .settings import Settings
from .task import Outcome, Task

# These say where and whether code runs, and do not change the file.
_NOT_ABOUT_THE_FILE = ("mxnet_python", "trust_code")


class History:
    """A file is up to date while it, its model's files, the options and the plugins stay as is."""

    def __init__(self, ledger: Ledger, settings: Settings) -> None:
        self._ledger, self._settings = ledger, settings
        keywords = settings.export_keywords
        for name in _NOT_ABOUT_THE_FILE:
            keywords.pop(name, None)
        self._recipe = [digest_of_keywords(keywords), digest_of_converters()]
        verifying = settings.verifying
        self._verifier = None if verifying is None else digest_of_keywords(verifying)
        self._browser = Browser()
        self._sources: dict[str, str] = {}

    def earlier_result(self, task: Task) -> ModelResult | None:
        """Call it before the task runs, so that a model which changes meanwhile is not missed."""
        self._sources[task.key] = digest(self._recipe, self._source_files(task))
        entry = self._ledger.get("model", task.key)
        try:
            if entry["state"] != self._state(task, entry["files"]):
                return None
            return _result_from(task, entry)
        except (KeyError, TypeError, ValueError):  # There is no entry, or it was edited.
            return None

    def is_done(self, task: Task) -> bool:
        """Whether a task that has an earlier result needs no verifying either."""
        if task.earlier is None or self._verifier is None:
            return task.earlier is not None
        verifier = self._ledger.get("model", task.key).get("verifier")
        return task.earlier.status == "verified" and verifier == self._verifier

    def add(self, task: Task, outcome: Outcome) -> None:
        result = outcome.result
        if result.output is None or self._settings.out is None:
            return
        entry = {key: result.to_dict()[key] for key in _KEPT_FIELDS}
        # The model file may be a link, so its name comes first, whatever was written.
        names = [task.output.name, *(file.name for file in outcome.files[1:])]
        if task.earlier:
            names = self._ledger.get("model", task.key)["files"]
        entry.update(
            output=task.output.relative_to(self._settings.out).as_posix(),
            files=names,
            state=self._state(task, names),
            verifier=self._verifier,
        )
        self._ledger.add("model", task.key, entry)

    def _source_files(self, task: Task) -> list[str]:
        if task.archive:
            return [task.archive]
        try:
            files = files_of(task.path, self._settings.options.epoch, self._browser)
        except ExportError:
            return []
        return [str(file) for file in files.on_disk]

    def _state(self, task: Task, file_names: list[str]) -> str:
        return digest(self._sources[task.key], map(task.output.with_name, file_names))


_KEPT_FIELDS = ("status", "inputs", "outputs", "notes", "warnings", "verification")


def _result_from(task: Task, entry: dict[str, Any]) -> ModelResult:
    def tensors(key: str) -> tuple[TensorInfo, ...]:
        return tuple(TensorInfo(x["name"], x["dtype"], tuple(x["shape"])) for x in entry[key])

    return ModelResult(
        task.source,
        entry["status"],
        task.output,
        tensors("inputs"),
        tensors("outputs"),
        notes=tuple(entry["notes"]),
        warnings=tuple(entry["warnings"]),
        verification=entry["verification"],
        # A file that is known to be wrong stays a failure, even in a run that does not verify.
        blockers=(advice.MISMATCH,) if entry["status"] == "mismatch" else (),
        up_to_date=True,
    )
