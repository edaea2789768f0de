"""The stored results of MXNet, against their manifests."""

from pathlib import Path

import numpy as np
import pytest
from recording import TESTS, Recordings

STEMS = sorted({path.stem for path in TESTS.glob("recordings/*")})


def load(stem):
    *folders, name = stem.split("-")
    return Recordings(Path(TESTS, *folders, f"test_{name}.py"), is_recording=False)


@pytest.mark.parametrize("stem", STEMS)
def test_the_manifest_describes_the_arrays(stem):
    recordings = load(stem)
    assert recordings.path.exists() and recordings.manifest_path.exists(), "Run `make record`."
    written = recordings.manifest_path.read_text("utf-8")
    assert written.splitlines() == recordings.manifest().splitlines(), "Run `make record`."


def test_the_last_bit_of_the_last_value_changes_the_manifest():
    recordings = load("ops-convolution")
    before = recordings.manifest()
    array = next(iter(recordings.results.values())).arrays[0]
    array.flat[-1] = np.nextafter(array.flat[-1], array.dtype.type(np.inf))
    assert recordings.manifest() != before
