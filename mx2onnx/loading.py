"""From the arguments that users give to a plan."""

from collections.abc import Sequence
from typing import Any

from .inputs import DTypes, Shapes
from .plan import Plan
from .read.model import load_params, load_symbol


def make_plan(
    sym: Any,
    params: Any = None,
    shapes: Shapes = None,
    dtypes: DTypes = None,
    outputs: Sequence[str] | None = None,
) -> Plan:
    return Plan(load_symbol(sym), load_params(params), shapes, dtypes, outputs)
