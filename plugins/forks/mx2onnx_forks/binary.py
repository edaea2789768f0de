"""BMXNet's binary and low-bit layers, of both its generations.

ONNX has no XNOR kernels, so signs are the floats -1 and 1. A binary layer gives the number of signs
that agree, which is (n + their dot product) / 2.
"""

import math
from typing import Literal, TypeAlias

import numpy as np

from mx2onnx import Builder, ExportError, Ints, Value, Weight, register

UpdateMode: TypeAlias = Literal["bb", "bf", "ff"] | None
Layout: TypeAlias = Literal["NCW", "NCHW", "NCDHW"] | None
_UNQUANTIZED = 32


@register("det_sign", "approx_sign")
def det_sign(g: Builder, x: Value) -> Value:
    """Unlike `sign`, it takes 0 to 1. `approx_sign` differs only in its gradient."""
    return 1 - 2 * g.cast(g.Less(x, 0), x.dtype)


@register("round_ste")
def round_ste(g: Builder, x: Value) -> Value:
    return g.call("round", x)


@register("_contrib_gradcancel")
def cancel_gradient(g: Builder, x: Value, *, threshold: float = 1.0) -> Value:
    return x


@register("QActivation")
def activation(g: Builder, x: Value, *, act_bit: int = 1, backward_only: bool = False) -> Value:
    _check_bits(act_bit)
    return x if backward_only else _quantized_input(g, x, act_bit)


@register("QConvolution", "QConvolution_v1")
def convolution(
    g: Builder,
    x: Value,
    weight: Weight,
    bias: Weight | None = None,
    *,
    kernel: Ints,
    num_filter: int,
    stride: Ints = (),
    dilate: Ints = (),
    pad: Ints = (),
    num_group: int = 1,
    no_bias: bool = True,
    layout: Layout = None,
    act_bit: int = 1,
    weight_bit: int | None = None,
    binarized_weights_only: bool = False,
    scaling_mode: Literal["none", "forward", "backward"] | None = "none",
    scaling_factor: bool = False,
    gradient_update_mode: UpdateMode = "bb",
) -> Value:
    """It pads before it quantizes, so binary padding is 1."""
    is_packed = binarized_weights_only
    act_bit, weight_bit = _bits(g, act_bit, weight_bit, is_packed)
    is_binary = act_bit == weight_bit == 1
    is_scaled = is_binary and scaling_mode == "forward"
    if scaling_factor or (is_packed and (is_scaled or num_group != 1)):
        raise ExportError(
            "it has `scaling_factor`, or groups or scaling with packed weights, which BMXNet's "
            "kernels get wrong or ignore. Check the symbol file, or export the unpacked model."
        )
    g.need_rank(x, len(kernel) + 2)
    if is_packed:
        filters = _unpacked(g, _words(weight).ravel(), [num_filter, -1, *kernel], x.dtype)
    else:
        filters = _quantized_weight(g, weight, weight_bit)
    if any(pad):
        x = g.Pad(x, [0, 0, *pad] * 2)
    y = g.call(
        "Convolution",
        x if act_bit == _UNQUANTIZED else _quantized_input(g, x, act_bit),
        filters,
        kernel=kernel,
        num_filter=num_filter,
        stride=stride,
        dilate=dilate,
        num_group=num_group,
        no_bias=True,
    )
    y = _with_bias(g, _agreements(y, filters) if is_binary else y, bias, no_bias)
    return y * g.reduce("ReduceMean", g.Abs(weight), range(weight.rank)) if is_scaled else y


@register("QFullyConnected")
def fully_connected(
    g: Builder,
    x: Value,
    weight: Weight,
    bias: Weight | None = None,
    *,
    num_hidden: int,
    no_bias: bool = True,
    act_bit: int = 1,
    weight_bit: int | None = None,
    binarized_weights_only: bool = False,
    gradient_update_mode: UpdateMode = "bb",
) -> Value:
    act_bit, weight_bit = _bits(g, act_bit, weight_bit, binarized_weights_only)
    if binarized_weights_only:
        # Whatever their shape says, the words lie as [words of a row, rows].
        words = _reshaped(_words(weight), [-1, num_hidden]).T
        rows = _unpacked(g, words.ravel(), [num_hidden, -1], x.dtype)
    else:
        rows = _quantized_weight(g, weight, weight_bit)
    x = x if act_bit == _UNQUANTIZED else _quantized_input(g, x, act_bit)
    y = g.call("FullyConnected", x, rows, num_hidden=num_hidden, no_bias=True)
    return _with_bias(g, _agreements(y, rows) if act_bit == weight_bit == 1 else y, bias, no_bias)


@register("BinaryInferenceConvolution")
def packed_convolution(
    g: Builder,
    x: Value,
    weight: Weight,
    *,
    kernel: Ints,
    num_filter: int,
    stride: Ints = (),
    dilate: Ints = (),
    pad: Ints = (),
    num_group: int = 1,
    no_bias: bool = True,
    layout: Layout = None,
) -> Value:
    return convolution(
        g,
        x,
        weight,
        kernel=kernel,
        num_filter=num_filter,
        stride=stride,
        dilate=dilate,
        pad=pad,
        num_group=num_group,
        no_bias=no_bias,
        binarized_weights_only=True,
    )


@register("BinaryInferenceFullyConnected")
def packed_fully_connected(
    g: Builder,
    x: Value,
    weight: Weight,
    *,
    num_hidden: int,
    no_bias: bool = True,
    flatten: bool = True,
) -> Value:
    if not flatten:  # Its kernel flattens all the same.
        g.need_rank(x, 2)
    return fully_connected(
        g, x, weight, num_hidden=num_hidden, no_bias=no_bias, binarized_weights_only=True
    )


def _check_bits(bits: int) -> None:
    if not 1 <= bits <= _UNQUANTIZED:
        raise ExportError(f"it has {bits} bits, but takes 1 to 32. Check the symbol file.")


def _bits(g: Builder, act_bit: int, weight_bit: int | None, is_packed: bool) -> tuple[int, int]:
    """Return the bits of the input and of the weight."""
    if is_packed:
        return 1, 1
    if weight_bit is None:
        weight_bit = 1
        if act_bit != 1:
            g.warn(
                "it has no weight_bit, so its weights get 1 bit. Until January 2018, BMXNet gave "
                f"them act_bit={act_bit}. If the model is that old, add that weight_bit to the "
                "symbol file."
            )
    _check_bits(act_bit)
    _check_bits(weight_bit)
    return act_bit, weight_bit


def _to_levels(g: Builder, x: Value, bits: int) -> Value:
    """Round numbers from 0 to 1 to 2 ** bits even levels."""
    steps = 2.0**bits - 1
    return g.call("round", x * steps) / steps


def _quantized_input(g: Builder, x: Value, bits: int) -> Value:
    return det_sign(g, x) if bits == 1 else _to_levels(g, g.Clip(x, 0, 1), bits)


def _quantized_weight(g: Builder, weight: Value, bits: int) -> Value:
    if bits == _UNQUANTIZED:
        return weight
    if bits == 1:
        return det_sign(g, weight)
    squashed = g.Tanh(weight)
    largest = g.reduce("ReduceMax", g.Abs(squashed), range(weight.rank))
    return 2 * _to_levels(g, squashed / (2 * largest) + 0.5, bits) - 1


def _words(weight: Value) -> np.ndarray:
    """The words of a packed weight. The params give them any type that has their size."""
    if not weight.is_constant:
        raise ExportError("its packed weight must be in the params. Do not give it a shape.")
    return weight.numpy().view(f"<u{weight.dtype.itemsize}")


def _unpacked(g: Builder, words: np.ndarray, shape: list[int], dtype: np.dtype) -> Value:
    """A word holds its first sign in its lowest bit. The file gets a byte for each sign."""
    bits = np.unpackbits(words.view(np.uint8), bitorder="little").astype(np.int8)
    return g.cast(g.constant(_reshaped(2 * bits - 1, shape), name="signs"), dtype)


def _reshaped(array: np.ndarray, shape: list[int]) -> np.ndarray:
    known = math.prod(size for size in shape if size != -1)
    if known < 1 or array.size % known:
        raise ExportError(
            "its packed weight does not fit its attributes. Give the params that BMXNet's "
            "converter wrote with this symbol file."
        )
    return array.reshape(shape)


def _agreements(products: Value, weight: Value) -> Value:
    return (products + weight.size // weight.shape[0]) * 0.5


def _with_bias(g: Builder, y: Value, bias: Value | None, no_bias: bool) -> Value:
    if no_bias != (bias is None):
        raise ExportError(f"no_bias={no_bias} does not fit its inputs. Check the symbol file.")
    if bias is None:
        return y
    g.need_shape(bias, [y.shape[1]], "its bias")
    return y + g.along(bias, 1, y.rank)
