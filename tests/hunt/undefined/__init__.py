"""Calls that MXNet accepts, though it defines no result for them. Each rule says why.

A rule takes the attributes, the input arrays and MXNet's outputs, and is true for such a call.
"""

from . import structure, values  # noqa: F401 (they add their rules)
from .rules import RULES


def is_undefined(op, attrs, inputs, outputs):
    return any(pattern.fullmatch(op) and holds(attrs, inputs, outputs) for pattern, holds in RULES)
