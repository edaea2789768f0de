"""Elementwise operators, reductions, sequences and linear algebra."""

import numpy as np

from .rules import rule


@rule("Cast|amp_cast")
def float_outside_the_integer_type(attrs, inputs, outputs):
    """C++ leaves that conversion undefined."""
    if inputs[0].dtype.kind != "f" or outputs[0].dtype.kind not in "iu":
        return False
    limits = np.iinfo(outputs[0].dtype)
    return ((inputs[0] <= limits.min - 1) | (inputs[0] >= limits.max + 1)).any()
