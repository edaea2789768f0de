import pytest

from mx2onnx.testing import floats, layer, weight

AFFINE = {"transform_type": "affine", "target_shape": (3, 4)}


@pytest.mark.parametrize("shape", [(2, 3, 4, 5), (2, 1, 1, 2)])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_sampler_gives_zeros_outside(roundtrip, shape, dtype):
    grid = floats(2, 2, 3, 4, dtype=dtype)
    grid[0, :, 0] = [[-1, 1, 1e4, 0], [1, -1, 0, -1e4]]
    assert "GridSample" in roundtrip("BilinearSampler", floats(*shape, dtype=dtype), grid).op_types


def test_sampling_of_constants_is_folded(roundtrip):
    sampled = layer("BilinearSampler", weight(floats(1, 2, 3, 3)), weight(floats(1, 2, 2, 2)))
    assert roundtrip("elemwise_add", floats(1, 2, 2, 2), sampled).op_types == ["Add"]


def test_grids(roundtrip):
    roundtrip("GridGenerator", floats(2, 6), **AFFINE)
    roundtrip("GridGenerator", floats(2, 2, 3, 4), transform_type="warp")


def test_spatial_transformer(roundtrip):
    inputs = floats(2, 2, 5, 4), floats(2, 6) / 2
    roundtrip("SpatialTransformer", *inputs, sampler_type="bilinear", **AFFINE)


def test_misfits(refused):
    refused("target_shape", "GridGenerator", floats(2, 6), transform_type="affine")
    refused("its grid", "BilinearSampler", floats(1, 1, 2, 2), floats(1, 3, 2, 2))


def test_sampling_an_empty_image_is_refused(refused):
    refused("no values", "BilinearSampler", floats(1, 2, 0, 2), floats(1, 2, 2, 1), numpy=True)
