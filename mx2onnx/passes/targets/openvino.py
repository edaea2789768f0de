"""OpenVINO, by what its 2026.5 release ran on a CPU."""

import numpy as np

from ...graph.ir import Graph, Node
from .refusing import Obstacle

_MISSING = frozenset({"Det"})


def obstacle(node: Node, graph: Graph) -> Obstacle | None:
    if node.op in _MISSING:
        return Obstacle(f"needs {node.op}, an operator that it lacks")
    if node.op == "BitShift" and node.output.dtype in (np.uint32, np.uint64):
        return Obstacle(f"needs every bit of a {node.output.dtype}, which it computes in int32")
    return None
