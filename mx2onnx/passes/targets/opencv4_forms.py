"""Equivalent forms for what OpenCV 4 misreads."""

from ...graph.shapes.sizes import is_static
from ..editing import ELEMENTWISE_OPS, emit_like
from ..onnx_model import OnnxModel


def rewrite_for_opencv4(model: OnnxModel) -> None:
    spell_out_broadcasts(model)
    spell_out_resizing(model)
    reshape_after_lookups(model)
    subtract_in_place_of_adding_videos(model)
    reshape_in_place_of_squeezing(model)


def spell_out_broadcasts(model: OnnxModel) -> None:
    """x[N, C] + v[C]  ->  x + Reshape(v)[1, C], since OpenCV 4 takes a vector for a column"""
    for node in model.graph.nodes_of(*ELEMENTWISE_OPS):
        result = node.output
        vectors = [v for v in node.operands if v.rank == 1 and not v.is_constant]
        if vectors and result.rank > 1:
            row = [1] * (result.rank - 1) + [-1]
            with model.building(before=node) as g:
                inputs = [g.Reshape(v, row) if v in vectors else v for v in node.inputs]
                (spelled,) = emit_like(g, node, inputs, [(result.dtype, result.shape)])
            model.graph.replace(result, spelled)


def spell_out_resizing(model: OnnxModel) -> None:
    """Resize(x, linear)  ->  Resize(x, linear, half_pixel), since OpenCV 4 lacks that default"""
    for node in model.graph.nodes_of("Resize"):
        if node.attrs.get("mode") == "linear":
            node.attrs.setdefault("coordinate_transformation_mode", "half_pixel")


def reshape_after_lookups(model: OnnxModel) -> None:
    """Gather(table, ids[N])  ->  Reshape(Gather(table, ids)), since ids count as a column"""
    for node in model.graph.nodes_of("Gather"):
        indices, result = node.operands[1], node.output
        if indices.rank == 1 and not indices.is_constant and is_static(*result.shape[1:]):
            with model.building(before=node) as g:
                (found,) = emit_like(g, node, node.inputs, [(result.dtype, result.shape)])
                reshaped = g.with_shape(g.Reshape(found, [-1, *result.shape[1:]]), result.shape)
            model.graph.replace(result, reshaped)


def subtract_in_place_of_adding_videos(model: OnnxModel) -> None:
    """a + b  ->  a - (b * -1) on 5 axes, or OpenCV 4 fuses it into a convolution and fails"""
    for node in model.graph.nodes_of("Add"):
        a, b = node.operands
        if node.output.rank == 5 and a.dtype.kind == "f" and a.shape == b.shape:
            with model.building(before=node) as g:
                difference = a - g.Mul(b, -1)
            model.graph.replace(node.output, difference)


def reshape_in_place_of_squeezing(model: OnnxModel) -> None:
    """Unsqueeze(x, [1, 2])  ->  Reshape(x)

    OpenCV 4 inserts only one axis at a time, and holds a vector as a column.
    """
    for node in model.graph.nodes_of("Unsqueeze"):
        x, result = node.operands[0], node.output
        is_misread = x.rank <= 1 or result.rank > x.rank + 1
        if is_misread and is_static(*result.shape) and not result.is_constant:
            with model.building(before=node) as g:
                reshaped = g.Reshape(x, list(result.shape))
            model.graph.replace(result, reshaped)
