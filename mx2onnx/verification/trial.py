"""One set of inputs through the file, held against what MXNet gave for them.

The outputs are compared as the file computes them. Then each layer is compared alone, by feeding
it MXNet's values, which shows a fault that the outputs hide. A layer that sorts, rounds or selects
turns a last-digit difference into another choice, and one that samples never agrees. So an output
after such a layer may instead agree when MXNet's values are fed in at just those layers.
"""

import dataclasses
import functools
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from ..read.symbol import Entry, Layer, walk
from .distributions import compare_draws
from .evidence import Observation, Values
from .int8 import converted, excused
from .judging import Judge
from .mxnet.worker import sampled
from .pairing import Pair
from .report import Difference
from .runtime import RuntimeFailure
from .samples import has_shape

Differences = dict[Entry, Difference]
_SHORT_CHAIN = 10


class Trial:
    """`outputs` has a difference for each output, and `layers` for each result that was seen."""

    def __init__(self, pair: Pair, observation: Observation) -> None:
        self.pair, self.outline, self.observation = pair, pair.outline, observation
        self.expected, self._feed = observation.values, pair.feed(observation.inputs)
        self._judge = Judge(pair, observation, self.expected)
        self.outputs: list[Difference] = []
        self.layers: Differences = {}
        # What follows from a draw that MXNet's cannot replace has only a distribution to compare.
        hidden = [e.layer for e in self.outline.draws if not self._forced([e], self.expected)]
        self._beyond_control = self.outline.after(hidden)

    def run(self, got: Mapping[str, np.ndarray]) -> None:
        """`got` holds the outputs of the file as it is."""
        outline = self.outline
        plain = self._compare_outputs(got)
        self._compare_layers_alone()
        self.layers.update(self._compare_samplers())
        self.outputs = list(plain)
        is_excusable = [
            head.layer in outline.random or (head.layer in outline.chosen and not output.agrees)
            for head, output in zip(outline.heads, plain)
        ]
        if not any(is_excusable):
            return
        guided, is_sound = self._compare_with_guidance()
        for position, head in enumerate(outline.heads):
            if head.layer in outline.random:
                self.outputs[position] = self._random_output(head, guided[position])
            elif is_excusable[position] and is_sound and guided[position].agrees:
                remark = guided[position].remark or "apart from near-ties"
                self.outputs[position] = dataclasses.replace(guided[position], remark=remark)
                name, theirs = plain[position].name, self.expected[head]
                if (
                    head.layer in outline.rounded - outline.ranked
                    and got[name].shape == theirs.shape
                ):
                    self.outputs[position] = excused(name, got[name], theirs)

    def run_layers_alone(self) -> None:
        """For inputs at an unusual scale, where errors may grow from one layer to the next."""
        if computed := self._compare_layers_alone():
            self.outputs = self._compare_outputs(computed, excuses_ties=True)

    def table(self) -> Differences:
        """Every layer, with the error as it grows from one to the next."""
        expected = self.observation.detail("all_layers") or self.expected
        entries = self._comparable(expected)
        computed = self._probe(entries, self._guides(), expected, optimize=True)
        judge = Judge(self.pair, self.observation, expected)
        grown = {
            entry: judge.layer(entry, computed[self.pair.names[entry]], self.pair.tolerance)
            for entry in (entries if computed else ())
        }
        # A layer before the first that differs alone has only rounding to show.
        first = next((e for e in self.outline.results if self._differs_alone(e)), None)
        before = self.outline.results[: self.outline.results.index(first)] if first else []
        grown.update({e: self.layers[e] for e in before if e in self.layers})
        grown.update({e: d for e, d in self.layers.items() if not d.agrees or e not in grown})
        return {entry: grown[entry] for entry in self.outline.results if entry in grown}

    def _differs_alone(self, entry: Entry) -> bool:
        return entry in self.layers and not self.layers[entry].agrees

    def _compare_outputs(
        self, got: Mapping[str, np.ndarray], excuses_ties: bool = False
    ) -> list[Difference]:
        named = list(zip(self.pair.output_names, self.outline.heads))
        differences = []
        for name, head in named:
            if head.layer in self._beyond_control and self.observation.is_extra:
                differences.append(Difference(name, True, 0, 0))
                continue
            difference = self._judge.output(name, head, got[name])
            if excuses_ties:
                # Outputs with the same first two sizes describe the same detections, a row to each.
                rows = self.expected[head].shape[:2]
                others = [
                    (n, h) for n, h in named if h != head and self.expected[h].shape[:2] == rows
                ]
                names, heads = zip((name, head), *others)
                difference = self._judge.with_ties_excused(
                    difference, heads, [got[n] for n in names]
                )
            differences.append(difference)
        return differences

    def _compare_layers_alone(self) -> dict[str, np.ndarray]:
        entries = self._comparable(self.expected)
        if not entries and not self.observation.is_extra:
            return {}
        computed = self._probe(entries, [*entries, *self.outline.draws], self.expected)
        far = self._far_from(set(entries))
        for entry in entries if computed else ():
            tolerance = self.pair.tolerance if entry.layer in far else self.pair.layer_tolerance
            got, expected = computed[self.pair.names[entry]], self.expected[entry]
            # Another tool may hold a value in another form. A wrong shape shows at the outputs.
            if (got.shape, got.dtype) == (expected.shape, expected.dtype):
                self.layers[entry] = self._judge.layer(entry, got, tolerance)
        return computed

    def _far_from(self, forced: Collection[Entry]) -> set[Layer]:
        """The layers that lie so far behind the forced values that errors add up."""
        depths: dict[Layer, int] = {}
        for layer in self.outline.layers:
            computed = [entry.layer for entry in layer.inputs if entry not in forced]
            depths[layer] = 1 + max((depths.get(source, 0) for source in computed), default=0)
        return {layer for layer, depth in depths.items() if depth > _SHORT_CHAIN}

    def _compare_with_guidance(self) -> tuple[list[Difference], bool]:
        """The outputs when the file gets MXNet's values at each choice and draw, and whether the
        file had computed those same values."""
        pair, comparable = self.pair, set(self._comparable(self.expected))
        checkpoints = [entry for entry in self.outline.checkpoints if entry in comparable]
        computed = self._probe(checkpoints, self._guides(), self.expected, optimize=True)
        if not computed:
            return self.outputs, False
        is_sound = all(
            self._judge.layer(entry, computed[pair.names[entry]], pair.tolerance).agrees
            for entry in checkpoints
        )
        return self._compare_outputs(computed, excuses_ties=True), is_sound

    def _compare_samplers(self) -> Differences:
        draws = [entry for entry in self.outline.draws if entry.layer not in self._beyond_control]
        if not draws:
            return {}
        # A sampler may read another's draw, so the draws are forced too.
        forced = self._forced(self._guides(), self.expected)
        names = {entry: self.pair.names[entry] for entry in draws}
        return self._compare_draws(names, self.observation.detail("layer_draws"), forced)

    @functools.cached_property
    def _output_distributions(self) -> Differences:
        named = zip(self.outline.heads, self.pair.output_names)
        names = {head: name for head, name in named if head.layer in self.outline.random}
        return self._compare_draws(names, self.observation.detail("output_draws"), {})

    def _random_output(self, head: Entry, guided: Difference) -> Difference:
        """`guided` is its difference when the file gets MXNet's draws, as far as it can."""
        name, before = guided.name, set(walk([head]))
        draws = [entry for entry in self.outline.draws if entry.layer in before]
        if any(self._differs_alone(entry) for entry in draws if entry != head):
            remark = "random, and a sampler before it has another distribution"
            return dataclasses.replace(guided, agrees=False, remark=remark)
        is_seen = all(entry in self.layers for entry in draws)
        if not is_seen:
            lacking = Difference(name, False, np.inf, np.inf, "random, and MXNet gave no draws")
            return dataclasses.replace(self._output_distributions.get(head, lacking), name=name)
        # Two samplers may each be right, and yet give the same draws.
        together = self._output_distributions.get(head) if len(draws) > 1 else None
        if together and not together.agrees:
            return dataclasses.replace(together, name=name)
        if head in draws:
            return dataclasses.replace(self.layers[head], name=name)
        return dataclasses.replace(guided, remark="random, so it was compared on MXNet's draws")

    def _compare_draws(
        self, names: Mapping[Entry, str], theirs: Values, forced: Mapping[str, np.ndarray]
    ) -> Differences:
        names = {entry: name for entry, name in names.items() if entry in theirs}
        shapes: dict[Entry, set[tuple[int, ...]]] = {entry: set() for entry in names}

        def draw() -> list[np.ndarray]:
            computed = self.pair.prober.run(self._feed, names.values(), forced, optimize=not forced)
            for entry, name in names.items():
                shapes[entry].add(computed[name].shape)
            return [computed[name] for name in names.values()]

        differences = {}
        count = max((len(theirs[entry]) for entry in names), default=0)
        for entry, ours in zip(names, sampled(draw, count) if names else ()):
            agrees, gap = compare_draws(ours, theirs[entry], self.pair.tolerance)
            remark = f"random, so that is the gap between the distributions of {count} draws"
            expected, (shape, *other_shapes) = self.expected[entry], shapes[entry]
            has_other_shape = shape != expected.shape and not other_shapes  # It may be random too.
            if has_other_shape or ours.dtype.kind != expected.dtype.kind:
                agrees = False
                remark = f"it is {ours.dtype}{[*shape]}, not {expected.dtype}{[*expected.shape]}"
            differences[entry] = Difference(self.outline.names[entry], agrees, gap, gap, remark)
        return differences

    def _guides(self) -> list[Entry]:
        return [*self.outline.checkpoints, *self.outline.draws]

    def _comparable(self, expected: Values) -> list[Entry]:
        """The results that both sides show. Runtimes differ on what follows from a NaN."""
        outline = self.outline
        with_nan = {entry for entry, array in expected.items() if np.isnan(array).any()}
        readers = [x for x in outline.layers if not with_nan.isdisjoint(x.inputs)]
        left_out = outline.after(readers) | self._beyond_control | outline.sampling
        return [
            entry
            for entry in outline.results
            if entry in expected and entry in self.pair.names and entry.layer not in left_out
        ]

    def _probe(
        self,
        watched: Sequence[Entry],
        forced: Collection[Entry],
        expected: Values,
        optimize: bool = False,
    ) -> dict[str, np.ndarray]:
        """Empty if the file does not run that way, as when MXNet's values do not fit it."""
        names = [*self.pair.output_names, *(self.pair.names[entry] for entry in watched)]
        try:
            found = self.pair.prober.run(
                self._feed, names, self._forced(forced, expected), optimize
            )
        except RuntimeFailure:
            return {}
        for entry in self.pair.recast.keys() & watched:
            name = self.pair.names[entry]
            found[name] = converted(found[name], expected[entry].dtype)
        for name in {self.pair.names[entry] for entry in self.pair.swapped.intersection(watched)}:
            found[name] = found[name].swapaxes(0, 1)
        return found

    def _forced(self, entries: Collection[Entry], expected: Values) -> dict[str, np.ndarray]:
        forced = {}
        for entry in entries:
            if entry in expected and entry in self.pair.names:
                value, array = self.outline.translation.value_of(entry), expected[entry]
                if value.dtype == array.dtype and has_shape(array, value.shape):
                    if entry in self.pair.recast:
                        array = converted(array, self.pair.recast[entry])
                    if entry in self.pair.swapped:
                        array = np.ascontiguousarray(array.swapaxes(0, 1))
                    forced[self.pair.names[entry]] = array
        return forced
