"""Running an exported model in onnxruntime."""

import os
from collections.abc import Mapping

import numpy as np


class Session:
    def __init__(self, model: bytes | str | os.PathLike[str], threads: int = 0) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = threads
        self._session = onnxruntime.InferenceSession(
            model if isinstance(model, bytes) else os.fspath(model),
            options,
            providers=["CPUExecutionProvider"],
        )

    def run(self, feed: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        return self._session.run(None, dict(feed))
