"""An input that is declared uint8 or float16, though the model takes another type.

The model is converted with the type that it takes. A pass then declares the other, and casts.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np

from ..errors import ShapeError
from ..prepare import Plan
from ..read.symbol import Layer
from ..tensor import DTYPES
from .attempt import Attempt
from .known_inputs import best_attempt
from .weight_types import with_fitting_weights

_CAST_ON_ENTRY = (np.uint8, np.float16)


def with_fitting_types(plan: Plan, layers: Sequence[Layer] | None = None) -> tuple[Plan, Attempt]:
    """The plan, with the types of inputs and weights that its layers take, and its best attempt."""
    fitted, attempt = with_fitting_weights(plan, layers)
    narrow = [name for name in plan.dtypes if _may_be_cast(plan, name)]
    if not narrow or (fitted is plan and not isinstance(attempt.error, ShapeError)):
        return fitted, attempt
    others = {name: dtype for name, dtype in plan.dtypes.items() if name not in narrow}
    free = dataclasses.replace(plan, options=dataclasses.replace(plan.options, dtypes=others))
    if attempt.error is None:  # It took cast weights, and a cast input loses less.
        retried = best_attempt(free, layers=layers)
    else:
        free, retried = with_fitting_weights(free, layers)
    if retried.error and len(retried.results) <= len(attempt.results):
        return fitted, attempt
    own = {name: retried.types[name].dtype for name in narrow}
    options = dataclasses.replace(plan.options, model_dtypes={**plan.options.model_dtypes, **own})
    warnings = list(free.warnings)
    if not plan.weights:  # Nothing then shows that the model was made for the other type.
        warnings += [
            f"The layers cannot be exported for {plan.dtypes[name]}, so {name!r} is cast to "
            f"{dtype} first. If MXNet ran them on {plan.dtypes[name]}, its results may differ."
            for name, dtype in own.items()
            if dtype != plan.dtypes[name]
        ]
    return dataclasses.replace(free, options=options, warnings=warnings), retried


def _may_be_cast(plan: Plan, name: str) -> bool:
    """Not if the symbol itself states that type, since then it is the weights that do not fit."""
    dtype = plan.dtypes[name]
    is_stated = plan.variables[name].attrs.get("__dtype__") == str(DTYPES.index(dtype))
    return dtype in _CAST_ON_ENTRY and not is_stated and name not in plan.options.model_dtypes
