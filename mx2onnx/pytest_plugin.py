"""The `roundtrip` fixture. pytest loads this in every project, so it imports nothing heavy."""

from collections.abc import Callable
from typing import Any

import pytest


@pytest.fixture
def roundtrip() -> Callable[..., Any]:
    """`mx2onnx.testing.roundtrip`: export one operator, run it, and compare."""
    from .testing import roundtrip

    return roundtrip
