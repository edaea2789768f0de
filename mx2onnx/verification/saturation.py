"""Whether agreeing on an output proves anything. It does not if any weights would give the same."""

from collections.abc import Collection

import numpy as np

from ..read.symbol import Entry
from .comparison import APPROXIMATION
from .outline import Outline


def says_something(outline: Outline, entry: Entry, array: np.ndarray) -> bool:
    """Whether the values would show a small change in the layers before them."""
    if _is_constant(outline, entry) and not is_all_nan(array):
        return True
    values = array[np.isfinite(array)].astype(np.float64)
    if not values.size or (array.size > 1 and (values == values[0]).all()):
        return False
    sizes = np.abs(values)
    floor = 100 * APPROXIMATION if entry.layer in outline.approximated else 0
    if entry.layer not in outline.saturating:
        return bool(sizes.max() > floor) or array.dtype.kind != "f" or entry.layer in outline.chosen
    from_the_limits = np.minimum(sizes, np.abs(sizes - 1))
    return bool((from_the_limits > max(floor, 1e-3 * min(1, sizes.max()))).any())


def is_all_nan(array: np.ndarray) -> bool:
    return array.size > 0 and bool(np.isnan(array).all())


def hides_weights(outline: Outline, head: Entry, proven: Collection[Entry]) -> bool:
    """Whether some weights reach the output with no `proven` result on the way.

    A result is proven if it was compared, and said something.
    """
    pending, seen = [head], {head}
    while pending:
        entry = pending.pop()
        if entry in proven:
            continue
        for source in entry.layer.inputs:
            if source.layer.is_variable and source.layer.name in outline.plan.weights:
                return True
            if source not in seen:
                seen.add(source)
                pending.append(source)
    return False


def _is_constant(outline: Outline, entry: Entry) -> bool:
    value = outline.value_of(entry)
    return value is not None and value.is_constant
