"""Input axes that only a broadcast tells the size of, such as the colours under a mean per channel.

MXNet would also take 1 there, and repeat it. So the layers alone leave the axis dynamic.
"""

from collections.abc import Collection

from ..graph.shapes.sizes import Atom, Dim, Size
from ..read.aliases import canonical
from .attempt import Attempt

_BROADCASTING = (
    *("broadcast_add", "broadcast_sub", "broadcast_mul", "broadcast_div"),
    *("_npi_add", "_npi_subtract", "_npi_multiply", "_npi_true_divide"),
)


def broadcast_sizes(attempt: Attempt, inputs: Collection[str]) -> dict[Atom, Size]:
    """For the axes of these inputs but the batch: the size of a constant that they meet."""
    sizes = [size for name in inputs for size in attempt.types[name].shape[1:]]
    axes = {size.atom for size in sizes if isinstance(size, Dim)}
    found: dict[Atom, set[int]] = {}
    for layer in attempt.results:
        if canonical(layer.op) not in _BROADCASTING:
            continue
        data, constant = sorted(map(attempt.value_of, layer.inputs), key=lambda x: x.is_constant)
        if not constant.is_constant:
            continue
        for size, other in zip(reversed(data.shape), reversed(constant.shape)):
            axis = size.atom if isinstance(size, Dim) else None
            if axis and axis in axes and isinstance(other, int) and other > 1:
                found.setdefault(axis, set()).add(other)
    return {axis: max(others) for axis, others in found.items() if len(others) == 1}
