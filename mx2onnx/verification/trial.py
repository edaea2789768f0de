"""One set of inputs, through MXNet and through the file.

Some layers cannot simply be compared. One that sorts, rounds or selects turns a last-digit
difference into another choice, and one that samples never agrees. So the file is given MXNet's
values there, and what it computes between those points must still agree.
"""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from ..graph.schemas import RANDOM_OPS
from ..read.aliases import canonical
from ..read.symbol import Entry
from .comparison import matching_rows, relative_errors, tolerance_for
from .probing import probe
from .reference import Reference
from .report import Difference, LayerDifference

# Errors add up over hundreds of layers, so a whole model gets more room than one operator.
_ROOM = 10
_RANKING_OPS = frozenset({"TopK", "NonMaxSuppression"})
_CHOOSING_OPS = _RANKING_OPS | {
    *("ArgMax", "ArgMin", "Ceil", "Floor", "Round", "Sign", "Mod"),
    *("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"),
}
_ROWS_NEEDED = 0.95


class Trial:
    def __init__(self, reference: Reference, inputs: Mapping[str, np.ndarray]) -> None:
        self.reference, self.pair, self.inputs = reference, reference.pair, inputs
        pair = self.pair
        self.tolerance = min(_ROOM * tolerance_for(*pair.dtypes), 0.05)
        self.sampling = pair.layers_that_emit(RANDOM_OPS)
        self.choosing = pair.layers_that_emit(_CHOOSING_OPS)
        self._draws = [entry for entry in pair.used_results() if entry.layer in self.sampling]
        read = {entry for layer in self.choosing | self.sampling for entry in layer.inputs}
        self._checkpoints = [
            entry
            for entry in pair.used_results()
            if (entry in read or _is_order(entry)) and entry not in self._draws
        ]

    def compare_outputs(self, got: Sequence[np.ndarray]) -> list[Difference]:
        pair, heads = self.pair, self.pair.plan.symbol.heads
        expected = self.reference.run(self.inputs, heads)
        plain = [
            self._difference(n, a, expected[h]) for n, a, h in zip(pair.output_names, got, heads)
        ]
        is_random = pair.heads_after(self.sampling)
        is_excusable = pair.heads_after(self.choosing | self.sampling)
        if not any(is_random) and all(d.agrees or not e for d, e in zip(plain, is_excusable)):
            return plain

        expected, computed = self._guided([*heads, *self._checkpoints])
        checkpoints = self._differences(self._checkpoints, expected, computed).values()
        is_sound = all(checkpoint.agrees for checkpoint in checkpoints)
        guided = [computed[name] for name in pair.output_names]
        is_ranked = pair.heads_after(pair.layers_that_emit(_RANKING_OPS))
        results = []
        for index, (name, head) in enumerate(zip(pair.output_names, heads)):
            difference = self._compared(name, head, guided[index], expected)
            if head in self._draws and guided[index].shape == expected[head].shape:
                difference = Difference(name, is_sound, 0, 0, "random: its values are draws")
            elif is_random[index]:
                remark = "random, so it was compared on MXNet's draws"
                difference = dataclasses.replace(
                    difference, agrees=difference.agrees and is_sound, remark=remark
                )
            elif plain[index].agrees or not is_sound:
                difference = plain[index]
            elif difference.agrees:
                difference = dataclasses.replace(difference, remark="apart from near-ties")
            elif is_ranked[index] and self._rows_match(guided, expected, index):
                difference = Difference(
                    name, True, 0, 0, "the same detections, with ties reordered"
                )
            results.append(difference)
        return results

    def compare_layers(self) -> list[LayerDifference]:
        entries = [entry for entry in self.pair.used_results() if entry not in self._draws]
        differences = self._differences(entries, *self._guided(entries))
        steps = self.pair.translation.steps
        return [
            LayerDifference(
                e.layer.name, steps[e.layer].converter.name, steps[e.layer].converter.owner, d
            )
            for e, d in differences.items()
        ]

    def _guided(
        self, entries: Sequence[Entry]
    ) -> tuple[dict[Entry, np.ndarray], dict[str, np.ndarray]]:
        """MXNet's results, and the file's when it is given MXNet's at each choice and draw."""
        pair, guides = self.pair, [*self._checkpoints, *self._draws]
        sorted_ones = [entry.layer.inputs[0] for entry in guides if _is_order(entry)]
        expected = self.reference.run(self.inputs, [*entries, *guides, *sorted_ones])
        forced = {}
        for entry in guides:
            name, value = pair.name_in_file(entry), pair.translation.value_of(entry)
            array = expected[entry]
            sizes = zip(value.shape, array.shape)
            fits = value.rank == array.ndim and all(
                not isinstance(a, int) or a == b for a, b in sizes
            )
            if name and fits and value.dtype == array.dtype:
                forced[name] = array
        watched = [*pair.output_names, *filter(None, map(pair.name_in_file, entries))]
        return expected, probe(pair.path, pair.feed(self.inputs), watched, forced)

    def _differences(
        self,
        entries: Sequence[Entry],
        expected: Mapping[Entry, np.ndarray],
        computed: Mapping[str, np.ndarray],
    ) -> dict[Entry, Difference]:
        return {
            entry: self._compared(
                self.pair.translation.name_of(entry), entry, computed[name], expected
            )
            for entry in entries
            if (name := self.pair.name_in_file(entry))
        }

    def _compared(
        self, name: str, entry: Entry, got: np.ndarray, expected: Mapping[Entry, np.ndarray]
    ) -> Difference:
        """Two orders are the same if they pick equal values, since MXNet's sort is not stable."""
        difference = self._difference(name, got, expected[entry])
        if difference.agrees or not _is_order(entry) or got.shape != expected[entry].shape:
            return difference
        axis = self.pair.translation.steps[entry.layer].arguments.get("axis", -1)
        values = expected[entry.layer.inputs[0]]
        try:
            picked = [
                np.take_along_axis(values, a.astype(int), axis) for a in (got, expected[entry])
            ]
        except (IndexError, ValueError):
            return difference
        return Difference(name, True, 0, 0) if np.array_equal(picked[0], picked[1]) else difference

    def _difference(self, name: str, got: np.ndarray, expected: np.ndarray) -> Difference:
        dtype = (
            np.dtype(np.int64)
            if self.pair.is_narrowed(name) and got.dtype == np.int32
            else got.dtype
        )
        if (got.shape, dtype) != (expected.shape, expected.dtype):
            types = [f"{array.dtype}{list(array.shape)}" for array in (got, expected)]
            return Difference(name, False, np.inf, np.inf, f"it is {types[0]}, not {types[1]}")
        errors = relative_errors(got, expected)
        with np.errstate(all="ignore"):
            gaps = np.abs(got.astype(np.float64) - expected.astype(np.float64))
        largest = float(
            np.where(errors > 0, np.nan_to_num(gaps, nan=np.inf, posinf=np.inf), 0).max(initial=0)
        )
        worst = float(errors.max(initial=0))
        is_flat = not worst and expected.size > 16 and (expected == expected.flat[0]).all()
        remark = (
            f"it is {expected.flat[0]} throughout, so try real data with --sample"
            if is_flat
            else ""
        )
        return Difference(name, worst <= self.tolerance, largest, worst, remark)

    def _rows_match(
        self, got: Sequence[np.ndarray], expected: Mapping[Entry, np.ndarray], index: int
    ) -> bool:
        """Outputs with the same first two sizes describe the same detections, a row to each."""
        wanted = [expected[head] for head in self.pair.plan.symbol.heads]
        rows = wanted[index].shape[:2]
        together = [(a, b) for a, b in zip(got, wanted) if b.shape[:2] == rows]
        if len(rows) < 2 or any(a.shape != b.shape for a, b in together):
            return False
        ours, theirs = zip(*together)
        return matching_rows(ours, theirs, self.tolerance) >= _ROWS_NEEDED


def _is_order(entry: Entry) -> bool:
    """Whether it holds the positions of sorted values."""
    op, kind = canonical(entry.layer.op), entry.layer.attrs.get("ret_typ", "indices")
    return op == "argsort" or (
        op == "topk" and (kind, entry.output) in (("indices", 0), ("both", 1))
    )
