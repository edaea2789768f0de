"""Numbers in attributes that the tensor's integer type cannot hold."""

import numpy as np
import pytest

from mx2onnx.testing import layer

NUMBERS = [3e9, -3e9, 300.7, -1.5, 1e19]
TYPES = ["int32", "int8", "uint8", "int64"]


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("number", NUMBERS)
def test_they_are_converted_as_in_mxnet(roundtrip, number, dtype):
    x = np.arange(4).astype(dtype)
    filled = [
        layer("_full", shape=(2,), value=number, dtype=dtype),
        layer("_plus_scalar", x, scalar=number),
        layer("_slice_assign_scalar", x, scalar=number, begin=(1,), end=(3,)),
        layer("Reshape", layer("one_hot", x, depth=3, on_value=number, dtype=dtype), shape=(-1,)),
    ]
    roundtrip("Concat", *filled, dim=0, num_args=len(filled), dynamic=False)


@pytest.mark.parametrize("number", NUMBERS)
def test_in_numpy_mode(roundtrip, number):
    x = np.arange(4, dtype=np.int32)
    roundtrip("_npi_full_like", x, fill_value=number)
    roundtrip("_npi_pad", x[None], pad_width=((0, 0), (1, 1)), constant_value=number)
    roundtrip("_npi_ediff1d", x, to_begin_scalar=number)
