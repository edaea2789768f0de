"""Which detections count as the same."""

import numpy as np
import pytest

from mx2onnx.verification.comparison import matching_rows

CAT, DOG, PADDING = [0, 0.9, 10, 20], [1, 0.8, 30, 40], [-1, -1, -1, -1]


@pytest.mark.parametrize(
    ("ours", "theirs", "share"),
    [
        ([DOG, CAT, PADDING], [CAT, DOG, PADDING], 1),
        ([CAT, PADDING], [CAT, DOG], 0.5),
        ([CAT, DOG], [CAT, PADDING], 0.5),
        ([CAT, DOG], [CAT, CAT], 0.5),
        ([CAT, CAT], [CAT, DOG], 0.5),
        ([PADDING], [PADDING], 1),
    ],
    ids=["reordered", "missed", "invented", "theirs twice", "ours twice", "none"],
)
def test_each_detection_of_either_side_needs_its_own_partner(ours, theirs, share):
    assert matching_rows([np.float32([ours])], [np.float32([theirs])], 1e-4) == share
