"""A quick, seeded run of the differential tester. `make hunt` is the long one."""

import os

import pytest
from hunt.run import PYTHON_VARIABLES, describe, hunt


@pytest.mark.parametrize(("major", "count"), [(1, 150), (2, 50)])
def test_random_graphs_are_right_or_refused(major, count):
    if not os.environ.get(PYTHON_VARIABLES[major]):
        pytest.skip("needs real MXNet")
    outcomes = list(hunt(major, range(10 * count), count))
    assert [(describe(graph), why) for graph, outcome, why in outcomes if outcome == "fault"] == []
    assert sum(outcome == "right" for _, outcome, _ in outcomes) > 0.85 * count
