"""Whether agreeing on an output proves anything. It does not if any weights would give the same."""

from collections.abc import Collection

import numpy as np

from ..read.symbol import Entry, walk
from .comparison import APPROXIMATION
from .outline import Outline


def says_something(outline: Outline, entry: Entry, array: np.ndarray) -> bool:
    """Whether the values would show a small change in the layers before them."""
    if _is_constant(outline, entry) and not np.isnan(array).all():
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


def has_no_numbers(array: np.ndarray) -> bool:
    """Whether it is NaN or infinite throughout."""
    return array.size > 0 and not np.isfinite(array).any()


def hides_weights(outline: Outline, head: Entry, proven: Collection[Entry]) -> bool:
    """Whether the output has weights before it that no `proven` result has.

    A result is proven if it was compared, and said something.
    """
    shown = set(walk(list(proven)))
    return any(
        source.layer.is_variable and source.layer.name in outline.plan.weights
        for layer in walk([head])
        if layer not in shown
        for source in layer.inputs
    )


def _is_constant(outline: Outline, entry: Entry) -> bool:
    value = outline.value_of(entry)
    return value is not None and value.is_constant
