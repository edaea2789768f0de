"""From the arguments that users give to a plan."""

from collections.abc import Mapping, Sequence
from typing import Any

from . import inputs
from .plan import Plan
from .read import gluon
from .read.model import load_params, load_symbol
from .read.symbol import read_symbol


def make_plan(
    sym: Any,
    params: Any = None,
    shapes: inputs.Shapes = None,
    dtypes: inputs.DTypes = None,
    outputs: Sequence[str] | None = None,
) -> Plan:
    if not gluon.is_block(sym):
        return Plan(load_symbol(sym), load_params(params), shapes, dtypes, outputs)

    block = gluon.Block(sym)
    listed = inputs.listed_shapes(shapes, 1)
    keys = list(shapes) if isinstance(shapes, Mapping) else []
    names = block.input_names(keys, None if listed is None else len(listed))
    # Lists follow the order of the block's arguments, which need not be that of the symbol.
    named_shapes = inputs.shapes_by_name(shapes, names)
    named_dtypes = inputs.dtypes_by_name(dtypes, names)
    text, arrays = block.trace(names, named_shapes, named_dtypes, params)
    symbol = read_symbol(text)
    symbol.source = block.name
    unused = {*names} - {variable.name for variable in symbol.variables()}

    def of_used_inputs(given: Any, named: Mapping[str, Any]) -> dict[str, Any]:
        entries = (given if isinstance(given, Mapping) else named).items()
        return {name: value for name, value in entries if name not in unused}

    shapes, dtypes = of_used_inputs(shapes, named_shapes), of_used_inputs(dtypes, named_dtypes)
    plan = Plan(symbol, arrays, shapes, dtypes, outputs)
    plan.inputs.sort(key=lambda name: names.index(name) if name in names else len(names))
    return plan
