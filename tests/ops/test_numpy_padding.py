import numpy as np
import pytest

from mx2onnx.testing import floats

MODES = ["constant", "edge", "reflect", "symmetric", "maximum", "minimum"]


@pytest.mark.parametrize("mode", MODES)
def test_wider_than_the_array(roundtrip, mode):
    roundtrip("_npi_pad", floats(1, 3, 2), pad_width=((1, 2), (7, 0), (1, 5)), mode=mode)


@pytest.mark.parametrize("mode", MODES)
def test_vector_of_integers(roundtrip, mode):
    x = np.int32([4, -7, 9])
    roundtrip("_npi_pad", x, pad_width=(2, 1), mode=mode, constant_values=-1.5, mxnet=2)


def test_fill_of_mxnet_1(roundtrip):
    roundtrip("_npi_pad", floats(2, 2), pad_width=((0, 1), (2, 0)), constant_value=1.5)


def test_reflected_image_is_one_node(make_case, check_case):
    widths = ((0, 0), (0, 0), (1, 2), (2, 1))
    case = make_case(
        "_npi_pad", floats(1, 2, 3, 4), pad_width=widths, mode="reflect", reflect_type="odd"
    )
    assert check_case(case).op_types == ["Pad"]
    assert case.run([("N", 2, "H", "W")]).op_types == ["Pad"]


def test_extremes_skip_nan_unless_it_is_first(roundtrip):
    x = np.float32([[np.nan, 1, 2], [3, np.nan, 0]])
    roundtrip("_npi_pad", x, pad_width=((1, 0), (1, 1)), mode="maximum")


def test_misfit(refused):
    refused("two widths", "_npi_pad", floats(2, 2), pad_width=((1, 1),))


def test_an_empty_axis_has_no_edge(refused):
    refused("nothing to pad", "_npi_pad", floats(2, 0), pad_width=((0, 0), (1, 1)), mode="edge")
