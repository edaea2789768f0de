"""Calls that MXNet accepts, though it defines no result for them. Each rule says why.

A rule takes the attributes, the input arrays and MXNet's outputs, and is true for such a call.
"""

import re

import numpy as np

RULES = []


def rule(operators):
    return lambda function: RULES.append((re.compile(operators), function))


def is_undefined(op, attrs, inputs, outputs):
    return any(pattern.fullmatch(op) and holds(attrs, inputs, outputs) for pattern, holds in RULES)


@rule("Cast|amp_cast")
def float_outside_the_integer_type(attrs, inputs, outputs):
    """C++ leaves that conversion undefined."""
    if inputs[0].dtype.kind != "f" or outputs[0].dtype.kind not in "iu":
        return False
    limits = np.iinfo(outputs[0].dtype)
    return ((inputs[0] <= limits.min - 1) | (inputs[0] >= limits.max + 1)).any()
