"""The int8 operators."""

import numpy as np

from .rules import rule


@rule(".*(quantize|intgemm).*")
def number_that_no_integer_stands_for(attrs, inputs, outputs):
    """What NaN becomes depends on the CPU's instructions, and an infinite range gives NaN."""
    return not all(np.isfinite(x).all() for x in inputs)
