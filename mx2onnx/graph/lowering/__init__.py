"""Better forms for what converters emit, and older forms for what an opset lacks.

A rewrite takes the arguments of `g.Op(...)`, and returns the result, or None to let the node be
emitted as it is. Converters are written for the newest opset and never look at the version.
"""

import importlib
import pkgutil
from collections.abc import Callable

from ..emitter import REWRITES, Rewrite


def rewrite(*ops: str) -> Callable[[Rewrite], Rewrite]:
    def add(function: Rewrite) -> Rewrite:
        for op in ops:
            assert op not in REWRITES, op
            REWRITES[op] = function
        return function

    return add


def load() -> None:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
