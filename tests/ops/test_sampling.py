"""Samples are compared with one recorded draw of MXNet's, by the largest gap between their CDFs."""

import numpy as np
import pytest

from mx2onnx.testing import floats, layer, weight
from mx2onnx.verification.runtime import Session

COUNT = 1500
# By the DKW inequality, a fresh sample of 20 * COUNT strays 0.025 from its distribution with a
# chance of 1e-16. The recorded ones are fixed, and leave that much room.
REPEATS, LARGEST_GAP = 20, 0.075
PAIR = (COUNT, 2)
LOW, HIGH = np.float32([-1, 2]), np.float32([0.5, 3])
CHANCES = np.float32([[0.1, 0, 0.6, 0.3], [0.5, 0.25, 0.25, 0]])
VARIANTS = [(None, 17), (True, 11), (None, 21)]


def draws(case, dynamic=None, opset=17, repeats=REPEATS):
    """Each output's values in several runs of one session, along a new first axis."""
    model = case.run(dynamic, opset).model
    session = Session(model.SerializeToString(), threads=1)
    feed = {value.name: case.arrays[value.name] for value in model.graph.input}
    return [np.stack(runs) for runs in zip(*(session.run(feed) for _ in range(repeats)))]


def gap(ours, theirs):
    ours, theirs = np.sort(ours, axis=None), np.sort(theirs, axis=None)
    points = np.concatenate([ours, theirs])
    a, b = (np.searchsorted(side, points, "right") / side.size for side in (ours, theirs))
    return np.abs(a - b).max()


@pytest.fixture
def same_distribution(make_case, mxnet_result):
    """The axis of size COUNT holds samples, and each place along the others is a distribution."""

    def check(op, *inputs, **arguments):
        expected = mxnet_result(op, *inputs, is_random=True, **arguments)
        for dynamic, opset in VARIANTS:
            found = draws(make_case(op, *inputs, **arguments), dynamic, opset)
            for ours, theirs in zip(found, expected, strict=True):
                assert (ours.dtype, ours.shape[1:]) == (theirs.dtype, theirs.shape)
                assert np.isfinite(ours).all()
                assert not np.array_equal(ours[0], ours[1])
                axis = theirs.shape.index(COUNT)
                ours, theirs = np.moveaxis(ours, axis + 1, 1), np.moveaxis(theirs, axis, 0)
                for place in np.ndindex(theirs.shape[1:]):
                    a, b = ours[(..., *place)], theirs[(..., *place)]
                    if a.dtype.kind == "f":  # Logarithms of equal numbers differ in the last bit.
                        a, b = (side.astype(np.float64).round(3) for side in (a, b))
                    assert gap(a, b) < LARGEST_GAP
        return found

    return check


@pytest.mark.parametrize(
    ("op", "attrs"),
    [
        ("_random_uniform", {}),
        ("_random_uniform", {"low": -3, "high": 5, "dtype": "float16"}),
        ("_random_normal", {"loc": 2, "scale": 3, "dtype": "None"}),
        ("_random_normal", {"dtype": "float64"}),
        ("_random_exponential", {"lam": 4}),
        ("_random_randint", {"low": -2, "high": 3}),
        ("_random_randint", {"low": 2**40, "high": 2**41, "dtype": "int64"}),
        ("_random_binomial", {"n": 7, "p": 0.3, "mxnet": 2}),
    ],
    ids=str,
)
def test_with_a_stated_shape(same_distribution, op, attrs):
    same_distribution(op, shape=(COUNT,), **attrs)


@pytest.mark.parametrize(
    ("op", "attrs"),
    [
        ("_random_uniform_like", {"low": 1, "high": 4}),
        ("_random_normal_like", {"loc": -1, "scale": 0.5}),
        ("_random_exponential_like", {"lam": 0.5}),
    ],
    ids=str,
)
def test_like(same_distribution, op, attrs):
    same_distribution(op, np.zeros((COUNT, 1), np.float16), **attrs)


def test_per_element(same_distribution):
    same_distribution("_sample_uniform", LOW, HIGH, shape=(COUNT,))
    same_distribution("_sample_normal", LOW[None], HIGH[None], shape=(COUNT, 1), dtype="float16")
    same_distribution("_sample_normal", np.ones(COUNT), np.full(COUNT, 2.0))
    same_distribution("_sample_exponential", HIGH, shape=COUNT)
    same_distribution("_sample_binomial", np.float32([3, 9]), HIGH / 4, shape=COUNT, mxnet=2)


@pytest.mark.parametrize(
    ("op", "inputs", "attrs"),
    [
        ("_npi_uniform", [HIGH], {"low": -1, "high": None, "size": PAIR}),
        ("_npi_uniform", [], {"low": 1, "high": -1, "size": COUNT, "dtype": "float16"}),
        ("_npi_uniform_n", [LOW, HIGH], {"low": None, "high": None, "size": COUNT}),
        ("_npi_normal", [LOW], {"loc": None, "scale": 2, "size": (-2, COUNT), "mxnet": 2}),
        ("_npi_normal", [np.zeros((COUNT, 1)), HIGH.astype("f8")], {"loc": None, "scale": None}),
        ("_npi_normal_n", [HIGH], {"loc": 1, "scale": None, "size": COUNT}),
        ("_npi_laplace", [HIGH], {"loc": 1, "scale": None, "size": PAIR, "mxnet": 2}),
        ("_npi_gumbel", [LOW], {"loc": None, "scale": 2, "size": PAIR}),
        ("_npi_logistic", [], {"loc": 1, "scale": 2, "size": COUNT}),
        ("_npi_exponential", [HIGH], {"scale": None, "size": PAIR}),
        ("_npi_rayleigh", [], {"scale": 2, "size": COUNT}),
        ("_npi_pareto", [], {"a": 3, "size": COUNT}),
        ("_npi_weibull", [HIGH], {"size": PAIR}),
        ("_npi_powerd", [], {"a": 3, "size": COUNT}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_numpy_mode(same_distribution, op, inputs, attrs):
    same_distribution(op, *inputs, **attrs)


def test_bernoulli(same_distribution):
    attrs = {"prob": None, "logit": None, "size": PAIR}
    same_distribution("_npi_bernoulli", HIGH / 4, **attrs, is_logit=False, dtype="bool")
    same_distribution("_npi_bernoulli", LOW, **attrs, is_logit=True, dtype="int32")
    same_distribution("_npi_bernoulli", **{**attrs, "prob": 0.2}, is_logit=False)
    same_distribution("_npi_bernoulli", **{**attrs, "logit": 0.9}, is_logit=True)


@pytest.mark.parametrize(("op", "mxnet"), [("_sample_multinomial", 1), ("_sample_categorical", 2)])
def test_classes_and_their_probabilities(same_distribution, op, mxnet):
    classes, logs = same_distribution(
        op, CHANCES, shape=COUNT, get_prob=True, outputs=2, mxnet=mxnet
    )
    np.testing.assert_allclose(np.exp(logs), CHANCES[[[0], [1]], classes], rtol=1e-5)
    same_distribution(op, np.tile(CHANCES[0], (COUNT, 1)), dtype="float32", mxnet=mxnet)


def test_counts(same_distribution):
    (counts,) = same_distribution(
        "_sample_multinomial", np.float32([4, 9]), CHANCES, shape=COUNT, mxnet=2
    )
    assert (counts.sum(-1) == [[4], [9]]).all()
    same_distribution("_npi_multinomial", n=6, pvals=(0.2, 0.3, 0.1), size=COUNT)
    same_distribution("_npi_multinomial", CHANCES[1], n=3, size=COUNT)


def test_choice_with_replacement(same_distribution):
    same_distribution("_npi_choice", a=5, size=COUNT)
    same_distribution("_npi_choice", floats(3), a=None, size=COUNT)
    same_distribution("_npi_choice", CHANCES[0], a=4, size=COUNT, weighted=True)


@pytest.mark.parametrize("weighted", [False, True])
def test_choice_without_replacement(same_distribution, weighted):
    weights = np.linspace(0, 1, 2 * COUNT, dtype=np.float32) / COUNT
    (chosen,) = same_distribution(
        "_npi_choice",
        *[weights] * weighted,
        a=2 * COUNT,
        size=COUNT,
        replace=False,
        weighted=weighted,
    )
    assert all(len(set(run)) == COUNT for run in chosen)


def test_shuffle_moves_whole_rows_to_every_place_alike(make_case, mxnet_result):
    x = np.arange(8, dtype=np.int32).reshape(4, 2)
    (expected,) = mxnet_result("_shuffle", x, is_random=True)
    (runs,) = draws(make_case("_shuffle", x), True, repeats=2000)
    assert runs.dtype == expected.dtype
    assert (np.sort(runs, 1) == np.sort(expected, 0)).all()
    assert (runs[..., 1] == runs[..., 0] + 1).all()
    assert max(gap(runs[:, place, 0], x[:, 0]) for place in range(4)) < 0.1


@pytest.mark.parametrize(
    ("op", "inputs", "attrs"),
    [
        ("_npi_uniform", [], {"low": 0, "high": 1}),
        ("_npi_normal", [], {"loc": 0, "scale": 1, "size": (0, 3)}),
        ("_npi_choice", [], {"a": 3, "size": None}),
        ("_npi_multinomial", [], {"n": 3, "pvals": (1.0,)}),
        ("_random_randint", [], {"low": 0, "high": 4, "shape": (), "numpy": True}),
        ("_sample_multinomial", [CHANCES[0]], {}),
        ("_sample_multinomial", [CHANCES[0]], {"shape": (2, 3), "dtype": "uint8"}),
    ],
)
def test_small_shapes(make_case, mxnet_result, op, inputs, attrs):
    (expected,) = mxnet_result(op, *inputs, is_random=True, **attrs)
    (found,) = make_case(op, *inputs, **attrs).run().outputs
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)


def test_a_batch_of_0_is_settled_by_later_layers(make_case):
    noise = layer("_random_normal", shape=(0, 3))
    result = make_case("elemwise_add", floats(5, 3), noise).run([("N", 3)])
    assert result.outputs[0].shape == (5, 3)
    assert "RandomNormalLike" in result.op_types


@pytest.mark.parametrize("op", ["_random_uniform_like", "_random_normal_like"])
@pytest.mark.parametrize("dynamic", [None, True])
def test_equal_layers_are_neither_folded_nor_merged(make_case, op, dynamic):
    x = floats(4000) if dynamic else weight(floats(4000))
    (runs,) = draws(make_case("stack", layer(op, x), layer(op, x), num_args=2), dynamic, repeats=2)
    correlations = np.corrcoef(runs.reshape(4, -1))
    assert np.abs(correlations - np.eye(4)).max() < 0.15


def test_the_first_numbers_of_small_draws_differ(make_case):
    """onnxruntime's own would all lie within 0.001."""
    layers = [layer("_random_uniform", shape=(1,)) for _ in range(12)]
    (numbers,) = make_case("Concat", *layers, dim=0, num_args=12).run().outputs
    assert np.ptp(numbers) > 0.3


def test_one_draw_is_one_node(make_case):
    assert make_case("_random_normal", shape=(1, 4), scale=2).run().op_types == ["RandomNormal"]


def test_refusals(refused):
    refused("no formula", "_random_gamma", shape=(2,))
    refused("no formula", "_sample_poisson", HIGH)
    refused("no shape", "_random_normal")
    refused("2\\*\\*53", "_random_randint", low=0, high=2**62, shape=(2,), dtype="int64")
    refused("cannot choose 4 of 3", "_npi_choice", a=3, size=4, replace=False)
    refused("cannot be broadcast", "_npi_normal", LOW, loc=None, scale=1, size=(3,))
    refused("parameters open", "_npi_normal", LOW, loc=0, scale=1)
