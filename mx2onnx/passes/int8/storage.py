"""Which 8-bit type each tensor has.

Before VNNI, x86 multiplies uint8 by int8 in pairs whose sum saturates at 16 bits, so signed weights
give wrong results there. Two uint8 tensors are exact on every CPU.
"""

import numpy as np

from ...graph.ir import Value
from ...graph.operations import TensorBuilder
from ..onnx_model import OnnxModel
from .linear import DEQUANTIZE, QUANTIZE, Linear, dequantized

_OFFSET = 128


def store_unsigned(model: OnnxModel) -> None:
    """DQ(int8 x, zero point 0)  ->  DQ(uint8 x + 128, zero point 128)"""
    graph = model.graph
    unsigned: dict[Value, Value] = {}
    for node in graph.nodes_of(DEQUANTIZE):
        linear = Linear.of(node, DEQUANTIZE)
        if linear is None or linear.source.dtype != np.int8 or linear.zero:
            continue
        signed = linear.source
        written = Linear.of(signed.producer, QUANTIZE)
        if written and not written.zero and signed not in unsigned:
            with model.building(before=written.node) as g:
                unsigned[signed] = g.QuantizeLinear(written.source, written.step, np.uint8(_OFFSET))
        with model.building(before=node) as g:
            values = unsigned[signed] if signed in unsigned else _shifted(g, signed)
            real = dequantized(g, values, linear.step, _OFFSET)
        graph.replace(node.output, real)
    for signed, values in unsigned.items():
        if not signed.consumers and signed not in graph.outputs:
            graph.replace(signed, values)  # So that `verify` still finds the layer's result.


def _shifted(g: TensorBuilder, signed: Value) -> Value:
    if signed.is_constant and signed.rank:
        return g.map_rows(_shifted_rows, signed)
    return g.cast(g.cast(signed, np.int32) + _OFFSET, np.uint8)


def _shifted_rows(rows: np.ndarray) -> np.ndarray:
    return rows.view(np.uint8) ^ np.uint8(_OFFSET)
