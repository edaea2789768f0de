import numpy as np
import pytest

from mx2onnx import tensor
from mx2onnx.testing import floats, layer, weight

GATES = {"lstm": 4, "gru": 3, "rnn_tanh": 1, "rnn_relu": 1}
TIME, BATCH, FEATURES, HIDDEN = 4, 3, 5, 3


def make(mode, layers=1, directions=1, projected=None, dtype="f4"):
    """The data, the parameters, the states, and the attributes with the number of outputs."""
    width, rows = projected or HIDDEN, GATES[mode] * HIDDEN
    inputs = [FEATURES] + [directions * width] * (layers - 1)
    size = directions * sum(rows * (n + width + 2) + (projected or 0) * HIDDEN for n in inputs)
    widths = [width, HIDDEN] if mode == "lstm" else [width]
    states = [
        floats(layers * directions, BATCH, n, dtype=dtype, seed=i) for i, n in enumerate(widths)
    ]
    attrs = {
        "mode": mode,
        "state_size": HIDDEN,
        "num_layers": layers,
        "bidirectional": directions == 2,
        "projection_size": projected,
        "state_outputs": True,
        "outputs": 1 + len(states),
    }
    x = floats(TIME, BATCH, FEATURES, dtype=dtype)
    return x, floats(size, low=-0.6, high=0.6, dtype=dtype), states, attrs


@pytest.mark.parametrize("mode", GATES)
@pytest.mark.parametrize(("layers", "directions"), [(1, 1), (2, 2)])
def test_native(roundtrip, mode, layers, directions):
    x, parameters, states, attrs = make(mode, layers, directions)
    result = roundtrip("RNN", x, weight(parameters), *states, p=0.5, **attrs)
    cells = [
        node for node in result.model.graph.node if node.op_type == mode[:4].strip("_").upper()
    ]
    stored = {initializer.name for initializer in result.model.graph.initializer}
    assert len(cells) == layers
    assert all(stored.issuperset(cell.input[1:4]) for cell in cells)


@pytest.mark.parametrize("mode", GATES)
def test_float64(roundtrip, mode):
    x, parameters, states, attrs = make(mode, 1, 2, dtype="f8")
    assert not roundtrip("RNN", x, weight(parameters), *states, **attrs).warnings


@pytest.mark.parametrize(("layers", "directions"), [(1, 1), (2, 2)])
def test_projection(roundtrip, layers, directions):
    x, parameters, states, attrs = make("lstm", layers, directions, projected=2)
    roundtrip("RNN", x, weight(parameters), *states, **attrs)


def test_parameters_as_an_input(roundtrip):
    x, parameters, states, attrs = make("gru", 2)
    dynamic = [("T", "N", FEATURES), None, (2, "N", HIDDEN)]
    roundtrip("RNN", x, parameters, *states, dynamic=dynamic, **attrs)


def test_constant_data(roundtrip):
    x, parameters, (state,), attrs = make("rnn_relu")
    roundtrip("RNN", weight(x), weight(parameters), weight(state), **attrs)


def test_as_gluon_writes_it(roundtrip, monkeypatch):
    monkeypatch.setattr(tensor, "CHUNK_BYTES", 28)  # So that gates straddle the pieces.
    x, parameters, _, attrs = make("lstm")
    parts = [weight(part) for part in np.split(parameters, [60, 96, 108])]
    joined = layer("_rnn_param_concat", *parts, dim=0, num_args=4)
    zeros = [layer("_zeros", shape=(1, 0, HIDDEN), dtype="float32") for _ in range(2)]
    attrs.update(state_outputs=False, outputs=1)
    assert roundtrip("RNN", x, joined, *zeros, **attrs).op_types == ["LSTM", "Squeeze"]


@pytest.mark.parametrize(
    ("mode", "dtype"), [("lstm", "f4"), ("gru", "f4"), ("rnn_tanh", "f4"), ("lstm", "f8")]
)
def test_sequence_lengths(roundtrip, mxnet_result, mode, dtype):
    """MXNet takes lengths only on a GPU, so it runs each sequence by itself here."""
    x, parameters, states, attrs = make(mode, 2, 2, dtype=dtype)
    lengths, alone = np.array([2, TIME, 1], "i4"), []
    for i, length in enumerate(lengths):
        own = [state[:, i : i + 1] for state in states]
        y, *last = mxnet_result("RNN", x[:length, i : i + 1], parameters, *own, **attrs)
        alone.append([np.pad(y, [(0, TIME - length), (0, 0), (0, 0)]), *last])
    expected = [np.concatenate(parts, 1) for parts in zip(*alone)]
    inputs = x, weight(parameters), *states, lengths
    roundtrip("RNN", *inputs, use_sequence_length=True, expected=expected, **attrs)


@pytest.mark.parametrize("clip_nan", [False, True])
def test_state_clipping(roundtrip, mxnet_result, clip_nan):
    """MXNet clips only on a GPU, so it runs one step at a time here, and is clipped in between."""
    x, parameters, states, attrs = make("lstm")
    (hidden, memory), outputs = states, []
    for step in x:
        _, hidden, free = mxnet_result("RNN", step[None], parameters, hidden, memory, **attrs)
        memory = np.clip(free, -0.2, 0.3)
        hidden = hidden / np.tanh(free) * np.tanh(memory)
        outputs.append(hidden)
    attrs.update(lstm_state_clip_min=-0.2, lstm_state_clip_max=0.3, lstm_state_clip_nan=clip_nan)
    expected = [np.concatenate(outputs), hidden, memory]
    result = roundtrip("RNN", x, weight(parameters), *states, expected=expected, **attrs)
    assert "On a CPU MXNet ignores the clipping" in result.warnings[0]


def test_refusals(refused):
    x, parameters, states, attrs = make("gru")
    refused("number of its parameters", "RNN", x, weight(parameters[1:]), *states, **attrs)
    refused("its state", "RNN", x, weight(parameters), states[0][:, 1:], **attrs)
    refused("only an LSTM", "RNN", x, weight(parameters), *states, **attrs | {"projection_size": 2})


def test_parameters_joined_without_an_axis(roundtrip):
    roundtrip("_rnn_param_concat", floats(1, 2), floats(2, 2), dim=None, num_args=2, mxnet=2)
