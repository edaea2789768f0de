import numpy as np
import pytest

from mx2onnx.testing import floats, layer, weight


def affine(channels, dtype=np.float32):
    return [weight(floats(channels, seed=seed, dtype=dtype)) for seed in (1, 2)]


def statistics(channels, dtype=np.float32):
    mean, variance = floats(channels, dtype=dtype), floats(channels, low=0.01, seed=3, dtype=dtype)
    return [*affine(channels, dtype), weight(mean), weight(variance)]


@pytest.mark.parametrize("shape", [(2, 3), (2, 3, 4), (2, 3, 2, 2), (1, 3, 2, 1, 2)])
@pytest.mark.parametrize("attrs", [{}, {"fix_gamma": False, "eps": 0.1}], ids=str)
def test_batch_norm(roundtrip, shape, attrs):
    model = roundtrip("BatchNorm", floats(*shape), *statistics(3), **attrs)
    assert model.op_types == ["BatchNormalization"]


@pytest.mark.parametrize(("shape", "axis"), [((3,), 0), ((3, 2), 0), ((2, 2, 3, 2), -2)])
def test_batch_norm_on_another_axis(roundtrip, shape, axis):
    model = roundtrip("BatchNorm", floats(*shape), *statistics(3), axis=axis, fix_gamma=False)
    assert model.op_types == ["Mul", "Add"]


@pytest.mark.parametrize("axis", [1, -1])
@pytest.mark.parametrize(("dtype", "wide"), [("float16", "float32"), ("float64", "float64")])
def test_batch_norm_types_and_further_outputs(roundtrip, dtype, wide, axis):
    inputs = floats(2, 3, 2, 3, dtype=dtype), *statistics(3, wide)
    roundtrip("BatchNorm", *inputs, axis=axis, output_mean_var=True, outputs=3)


def test_variance_too_large_for_float16(roundtrip, mxnet_result):
    """MXNet's CPU kernel overflows here, unlike cuDNN, so the result in float32 is expected."""
    *others, _ = statistics(3)
    x = floats(2, 3, 2, low=-3000, high=3000, dtype=np.float16)
    weights = *others, weight(np.full(3, 1e6, np.float32))
    (y,) = mxnet_result("BatchNorm", x.astype(np.float32), *weights)
    roundtrip("BatchNorm", x, *weights, expected=[y.astype(np.float16)])


def test_batch_norms_that_share_weights(roundtrip):
    shared = statistics(3)
    first = layer("BatchNorm", floats(2, 3, 2), *shared, fix_gamma=False)
    model = roundtrip("BatchNorm", first, *shared, fix_gamma=False)
    assert len(model.model.graph.initializer) == 4


def test_normalized_constants_are_folded(roundtrip):
    x = weight(floats(2, 3, 2, 3))
    for constant in (
        layer("BatchNorm", x, *statistics(3), fix_gamma=False, momentum=0.5),
        layer("LayerNorm", x, *affine(3)),
        layer("InstanceNorm", x, *affine(3)),
    ):
        roundtrip("elemwise_add", floats(2, 3, 2, 3), constant)


def test_batch_norm_v1(roundtrip):
    roundtrip("BatchNorm_v1", floats(2, 3, 2, 2), *statistics(3), output_mean_var=True, outputs=3)
    roundtrip("BatchNorm_v1", floats(2, 3, 2, 2), *statistics(3), eps=0.3, fix_gamma=False)


@pytest.mark.parametrize("fix_gamma", [False, True])
def test_batch_norm_variants(roundtrip, mxnet_result, fix_gamma):
    inputs = floats(2, 3, 2, 2), *statistics(3)
    roundtrip("_contrib_SyncBatchNorm", *inputs, fix_gamma=fix_gamma, eps=0.3, key="a", ndev=2)
    roundtrip("_contrib_BatchNormWithReLU", *inputs, fix_gamma=fix_gamma, eps=0.3)
    # It ran only on a GPU, by the same cuDNN call as BatchNorm, on the same arguments.
    expected = mxnet_result("BatchNorm", *inputs, fix_gamma=fix_gamma)
    roundtrip("CuDNNBatchNorm", *inputs, fix_gamma=fix_gamma, expected=expected)


def test_batch_norm_with_relu_along_another_axis(roundtrip, mxnet_result):
    """MXNet's only kernel for it takes axis 1."""
    inputs = floats(2, 3, 2, 3), *statistics(3)
    (normalized,) = mxnet_result("BatchNorm", *inputs, axis=3)
    roundtrip("_contrib_BatchNormWithReLU", *inputs, axis=3, expected=[normalized.clip(0)])


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_layer_norm(roundtrip, axis, dtype):
    x = floats(3, 4, 5, dtype=dtype)
    weights = affine(x.shape[axis], dtype)
    roundtrip("LayerNorm", x, *weights, axis=axis, eps=0.01, output_mean_var=True, outputs=3)


@pytest.mark.parametrize("source", ["uint8", "int32", "float16", "float64"])
def test_layer_norm_after_a_cast(roundtrip, source):
    x = floats(2, 5, low=0, high=9).astype(source)
    roundtrip("LayerNorm", layer("Cast", x, dtype="float32"), *affine(5))


def test_layer_norm_after_a_comparison(roundtrip):
    roundtrip("LayerNorm", layer("_lesser_scalar", floats(2, 5), scalar=0), *affine(5))


def test_layer_norm_is_one_node_from_opset_17(roundtrip, make_case):
    inputs = floats(2, 3, 4), *affine(4)
    assert roundtrip("LayerNorm", *inputs).op_types == ["LayerNormalization"]
    fusable = ["ReduceMean", "Sub", "Pow", "ReduceMean", "Add", "Sqrt", "Div", "Mul", "Add"]
    assert make_case("LayerNorm", *inputs).run(opset=13).op_types == fusable


@pytest.mark.parametrize("shape", [(2, 3, 4), (2, 3, 2, 3), (1, 3, 2, 2, 2)])
def test_instance_norm(roundtrip, shape):
    roundtrip("InstanceNorm", floats(*shape) / 10, *affine(3))


@pytest.mark.parametrize(("mxnet", "length"), [(1, 2), (2, 6)])
@pytest.mark.parametrize("shape", [(2, 6, 3), (1, 6, 2, 3)])
def test_group_norm(roundtrip, shape, mxnet, length):
    attrs = {"num_groups": 2, "eps": 0.01, "output_mean_var": True}
    roundtrip(
        "GroupNorm",
        floats(*shape),
        *affine(length),
        mxnet=mxnet,
        numpy=mxnet == 2,
        outputs=3,
        **attrs,
    )


@pytest.mark.parametrize("mode", ["channel", "instance", "spatial"])
def test_l2_normalization(roundtrip, mode):
    x = floats(2, 3, 2, 2)
    x[0] = 0
    roundtrip("L2Normalization", x, mode=mode)
    roundtrip("L2Normalization", x.astype(np.float16), mode=mode, eps=0.5)


def test_l2_normalization_of_a_vector(roundtrip):
    roundtrip("L2Normalization", floats(3), eps=1)


@pytest.mark.parametrize(
    "attrs",
    [{"nsize": 3}, {"nsize": 7, "alpha": 0.5, "beta": 0.4, "knorm": 1}, {"nsize": 3, "beta": -1}],
    ids=str,
)
def test_lrn(roundtrip, attrs):
    roundtrip("LRN", floats(2, 5, 2, 2) * 30, **attrs)
    roundtrip("LRN", floats(2, 5) * 30, **attrs)


def test_misfits(refused):
    refused(r"must be \[4\]", "BatchNorm", floats(2, 4), *statistics(3))
    refused("both float64 and float32", "BatchNorm", floats(2, 3, dtype="f8"), *[floats(3)] * 4)
    refused("at least 3 axes", "InstanceNorm", floats(2, 3), *affine(3))
    refused("2 groups", "GroupNorm", floats(2, 3, 2), *affine(2), num_groups=2)
    refused("only odd", "LRN", floats(1, 3, 2, 2), nsize=2)


def test_instance_norm_of_nothing(roundtrip):
    roundtrip("InstanceNorm", floats(2, 3, 0, 2), floats(3), floats(3, seed=1), numpy=True)


def test_instance_norm_with_a_large_eps(roundtrip):
    roundtrip("InstanceNorm", floats(2, 3, 4), *affine(3), eps=0.5)


def test_an_empty_axis_beside_dynamic_ones(roundtrip):
    operands = floats(3, 2, 0), weight(floats(0)), weight(floats(0))
    roundtrip("LayerNorm", *operands, output_mean_var=True, outputs=3, numpy=True)
