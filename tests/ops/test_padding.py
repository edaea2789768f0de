import pytest

from mx2onnx.testing import floats


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect"])
@pytest.mark.parametrize(
    ("shape", "widths"), [((2, 3, 5, 4), (1, 2, 3, 0)), ((1, 2, 3, 5, 4), (2, 1, 0, 3, 1, 1))]
)
def test_pad(roundtrip, mode, shape, widths):
    model = roundtrip(
        "Pad", floats(*shape), mode=mode, pad_width=(0, 0, 0, 0, *widths), constant_value=1.5
    )
    assert model.op_types == ["Pad"]


def test_unknown_mode(refused):
    refused("must be one of", "Pad", floats(1, 1, 2, 2), mode="wrap", pad_width=(0,) * 8)


@pytest.mark.parametrize("dtype", ["float16", "float64"])
def test_other_floats(roundtrip, dtype):
    x = floats(1, 2, 2, 3, dtype=dtype)
    roundtrip("Pad", x, mode="constant", pad_width=(0, 0, 0, 0, 1, 0, 0, 2), constant_value=0.1)


def test_reflection_wider_than_the_input(refused):
    widths = (0, 0, 0, 0, 2, 0, 0, 0)
    refused("too small", "Pad", floats(1, 1, 2, 3), mode="reflect", pad_width=widths)
