"""Loops and branches around random bodies.

Each step of a body is first run an operator at a time, so that the same draws are discarded as
outside it. MXNet's own loop or branch must then give those results.
"""

import numpy as np
from calls import Rejected
from random_graph import Graph, Operand


def add_control_flow(graph, op, depth=0):
    """Add the operator, if one of several draws for it works."""
    kind = op.removeprefix("_npx").removeprefix("_")
    add = {"foreach": _add_foreach, "while_loop": _add_while_loop, "cond": _add_cond}[kind]
    return graph.attempt(lambda: add(graph, op, depth), times=5)


class _Body(Graph):
    def __init__(self, setting):
        super().__init__(setting)
        self.outer = {}  # For a variable's entry, what the graph around it passes in.

    def receive(self, outer, array=None, is_computed=True):
        variable = self.variable(outer.array if array is None else array, is_computed)
        self.outer[variable.entry] = outer
        return variable

    def fill(self, source, op, depth):
        """Grow from `source`, at times by another loop or branch."""
        self.results = [source]
        if depth == 0 and self.random.random() < 0.15:
            prefix = "_npx" if op.startswith("_npx") else ""
            inner = self.random.choice(["_foreach", "_while_loop", "_cond"])
            add_control_flow(self, prefix + inner, depth + 1)
        self.grow_any(self.random.randint(1, 2))

    def latest_like(self, array):
        """The last result that has this shape and type."""
        alike = [r for r in self.results if _type(r.array) == _type(array)]
        return alike[-1]

    def copy(self, operand):
        """MXNet demands that each result of a body is a node of its own, and no input."""
        return self.apply("_copy", {}, operand)[0]

    def passed_in(self, variables):
        return [self.outer.get(x.entry, Operand(x.array)) for x in variables]


def _type(array):
    return array.shape, array.dtype


def _places(variables, among):
    entries = [x.entry for x in among]
    return [entries.index(x.entry) for x in variables]


def _apply(graph, op, attrs, inputs, subgraphs, evaluate):
    count = len(inputs) + (0 if op.startswith("_npx") else len(subgraphs))
    attrs = {"num_args": count, "num_outputs": len(subgraphs[-1]["heads"]), **attrs}
    return graph.apply(op, attrs, *inputs, evaluate=evaluate, subgraphs=subgraphs)


def _add_foreach(graph, op, depth):
    random, sequence = graph.random, graph.draw_source(op)
    if sequence.array.ndim == 0 or not 0 < len(sequence.array) <= 8:
        raise Rejected
    body = _Body(graph.setting)
    item = source = body.receive(sequence, np.atleast_1d(sequence.array[0]))
    states = []
    if random.random() < 0.75:
        states = [body.receive(graph.draw_array(op, "state", *_type(item.array)))]
        mix = random.choice(["elemwise_add", "elemwise_sub", "broadcast_maximum"])
        (source,) = body.apply(mix, {}, *random.sample([item, *states], 2))
    body.fill(source, op, depth)
    rows = [*body.heads] or [body.copy(source)]
    heads = rows + [body.copy(body.latest_like(state.array)) for state in states]
    variables = body.inputs_of(heads)
    carried = [item, *states]
    rest = [x for x in variables if all(x is not other for other in carried)]
    places = _places(carried + rest, variables)

    def evaluate(arrays, _computed):
        current, steps = arrays[1 : len(carried)], []
        for row in arrays[0]:
            given = dict(zip(places, [np.atleast_1d(row), *current, *arrays[len(carried) :]]))
            results = body.evaluate(heads, [given[place] for place in sorted(given)])
            steps.append(results[: len(rows)])
            current = results[len(rows) :]
        return [*map(np.stack, zip(*steps)), *current]

    attrs = {
        "num_out_data": len(rows),
        "in_data_locs": places[:1],
        "in_state_locs": places[1 : len(carried)],
        "remain_locs": places[len(carried) :],
    }
    if op.startswith("_npx"):
        attrs["in_state_index"] = [*range(len(states))]
    _apply(graph, op, attrs, body.passed_in(carried + rest), [body.document(heads)], evaluate)


def _add_while_loop(graph, op, depth):
    """It counts from an input up to a limit, or stops at `max_iterations`."""
    random, start = graph.random, graph.draw_source(op)
    wanted, most = random.choice([0, 1, 2, 2, 3, 3]), random.randint(1, 4)
    steps = min(wanted, most)
    first = Operand(np.float32([3 - wanted]))
    condition = _Body(graph.setting)
    test = condition.apply("_lesser_scalar", {"scalar": 3}, condition.variable(first.array))

    body = _Body(graph.setting)
    counter, state = body.receive(first, is_computed=False), body.receive(start)
    body.fill(state, op, depth)
    rows = [*body.heads] if steps else []
    after = body.copy(body.latest_like(state.array))
    heads = [*rows, *body.apply("_plus_scalar", {"scalar": 1}, counter), after]
    variables = body.inputs_of(heads)
    places = _places([counter, state], variables)

    def evaluate(arrays, _computed):
        arrays, taken = [*arrays], []
        for _ in range(steps):
            results = body.evaluate(heads, arrays)
            taken.append(results[: len(rows)])
            arrays[places[0]], arrays[places[1]] = results[len(rows) :]
        stacks = [
            np.stack([*row, *[np.zeros_like(row[0])] * (most - steps)]) for row in zip(*taken)
        ]
        return [*stacks, *(arrays[place] for place in places)]

    attrs = {
        "num_out_data": len(rows),
        "max_iterations": most,
        "cond_input_locs": places[:1],
        "func_input_locs": [*range(len(variables))],
        "func_var_locs": places,
    }
    subgraphs = [condition.document(test), body.document(heads)]
    outputs = _apply(graph, op, attrs, body.passed_in(variables), subgraphs, evaluate)
    if steps < most:  # MXNet does not write the rows past the last step.
        for stack in outputs[: len(rows)]:
            graph.hide(stack)
            graph.apply("slice_axis", {"axis": 0, "begin": 0, "end": steps}, stack)


def _add_cond(graph, op, depth):
    """The two branches end in results of one shape and type, as MXNet demands."""
    random, source = graph.random, graph.draw_source(op)
    condition = _Body(graph.setting)
    tested = source if random.random() < 0.5 else graph.draw_array(op, "data", (2,), "float32")
    (total,) = condition.apply("sum", {}, condition.receive(tested))
    test = condition.apply("_greater_scalar", {"scalar": 0.25}, total)

    first, second = _Body(graph.setting), _Body(graph.setting)
    first.fill(first.receive(source), op, depth)
    result = first.copy(first.results[-1])
    is_alike = _type(result.array) == _type(source.array)
    other = source if is_alike else graph.draw_array(op, "data", *_type(result.array))
    second.fill(second.receive(other), op, depth)
    branches = [(first, [result]), (second, [second.copy(second.latest_like(result.array))])]
    parts = [(condition, test), *random.sample(branches, 2)]

    inputs, places = [], []
    for body, heads in parts:
        passed = body.passed_in(body.inputs_of(heads))
        inputs += [x for x in passed if all(x is not known for known in inputs)]
        places.append([[known is x for known in inputs].index(True) for x in passed])

    def evaluate(arrays, _computed):
        def run(part):
            body, heads = parts[part]
            return body.evaluate(heads, [arrays[place] for place in places[part]])

        return run(1 if run(0)[0].item() else 2)

    attrs = dict(zip(["cond_input_locs", "then_input_locs", "else_input_locs"], places))
    _apply(graph, op, attrs, inputs, [body.document(heads) for body, heads in parts], evaluate)
