"""When two results count as the same."""

from collections.abc import Sequence

import numpy as np

_TOLERANCES = {"float16": 1e-2, "bfloat16": 5e-2}
DEFAULT_TOLERANCE = 1e-4


def tolerance_for(*dtypes: np.dtype) -> float:
    """The coarsest of the types decides."""
    return max([DEFAULT_TOLERANCE, *(_TOLERANCES.get(dtype.name, 0) for dtype in dtypes)])


def relative_errors(got: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Each element's error, as a share of its own size plus the array's typical size.

    Equal infinities and NaNs have no error. Integers have none or an infinite one.
    """
    if expected.dtype.kind in "iub":
        return np.where(got == expected, 0.0, np.inf)
    got, expected = got.astype(np.float64), expected.astype(np.float64)
    sizes = np.abs(expected[np.isfinite(expected) & (expected != 0)])
    # Runtimes approximate a saturated sigmoid or softmax, whose typical value is almost 0.
    typical = max(np.median(sizes), 0.01 * min(1.0, sizes.max())) if sizes.size else 1.0
    with np.errstate(all="ignore"):
        errors = np.abs(got - expected) / (np.abs(expected) + typical)
    is_same = (got == expected) | (np.isnan(got) & np.isnan(expected))
    return np.where(is_same, 0.0, np.where(np.isnan(errors), np.inf, errors))


def matching_rows(
    got: Sequence[np.ndarray], expected: Sequence[np.ndarray], tolerance: float
) -> float:
    """The share of detections that have a partner of their own, in any order.

    The arrays are (batch, detection, ...). Padding, which is -1 throughout, does not count.
    """
    matched = total = 0
    for image in range(len(expected[0])):
        ours, theirs = (
            np.hstack(
                [array[image].reshape(array.shape[1], -1).astype(np.float64) for array in arrays]
            )
            for arrays in (got, expected)
        )
        ours, theirs = (rows[(rows != -1).any(axis=1)] for rows in (ours, theirs))
        slack = tolerance * np.abs(theirs).max(axis=0, initial=0)
        is_free = np.ones(len(ours), bool)
        for row in theirs:
            partners = np.flatnonzero(is_free & (np.abs(ours - row) <= slack).all(axis=1))
            is_free[partners[:1]] = False
        matched, total = matched + int((~is_free).sum()), total + max(len(ours), len(theirs))
    return matched / total if total else 1.0
