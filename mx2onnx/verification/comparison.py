"""When two results count as the same."""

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
