"""OpenCV's dnn module, by what its releases 5.1 and 4.14 ran."""

from ...errors import ExportError
from ...graph.ir import Graph, Node
from ...graph.shapes.sizes import is_static
from ..onnx_model import OnnxModel
from .refusing import Obstacle

_MISSING_IN_5 = frozenset({"BitShift", "DeformConv", "MaxRoiPool"})
_OPERATORS_OF_4 = frozenset(
    """Abs Acos Acosh Add ArgMax ArgMin Asin Asinh Atan Atanh AveragePool BatchNormalization Cast
    Ceil Clip Concat ConstantOfShape Conv ConvTranspose Cos Cosh CumSum DepthToSpace Div Elu Equal
    Erf Exp Expand Flatten Floor Gather GatherElements Gemm GlobalAveragePool GlobalMaxPool Greater
    GreaterOrEqual GRU HardSigmoid HardSwish Identity InstanceNormalization LayerNormalization
    LeakyRelu Less LessOrEqual Log LogSoftmax LRN LSTM MatMul Max MaxPool Min Mod Mul Neg Pad Pow
    PRelu Reciprocal ReduceL1 ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum Relu
    Reshape Resize Round ScatterElements ScatterND Selu Sigmoid Sign Sin Sinh Slice Softmax Softplus
    Softsign SpaceToDepth Split Sqrt Squeeze Sub Tan Tanh Tile TopK Transpose Unsqueeze Where
    """.split()  # noqa: SIM905
)
_MAPPING = "coordinate_transformation_mode"
_INT8_OPS = ("QuantizeLinear", "DequantizeLinear", "ConvInteger", "MatMulInteger")
# OpenCV 4 works out every shape as it loads, with 0 for a dynamic size. These survive that.
_TAKING_ANY_SIZE_IN_4 = frozenset(
    """Add BatchNormalization Cast Clip Conv Div Elu HardSigmoid HardSwish LeakyRelu Mul PRelu Relu
    Sigmoid Sub Tanh""".split()  # noqa: SIM905
)


def obstacle_in_5(node: Node, graph: Graph) -> Obstacle | None:
    if node.op in _MISSING_IN_5:
        return Obstacle(f"needs {node.op}, an operator that it lacks")
    return None


def obstacle_in_4(node: Node, graph: Graph) -> Obstacle | None:
    if node.op in _INT8_OPS:
        return Obstacle("is quantized in a form that it miscomputes", "dequantize")
    has_dynamic_size = not all(is_static(*value.shape[1:]) for value in node.operands)
    if node.op == "Shape" or (has_dynamic_size and node.op not in _TAKING_ANY_SIZE_IN_4):
        return Obstacle(f"has a {node.op} of a tensor whose size is dynamic", "shapes")
    if node.op not in _OPERATORS_OF_4:
        return Obstacle(f"needs {node.op}, an operator that it lacks")
    if any(value.dtype == bool and value.is_constant for value in node.operands):
        return Obstacle("needs a constant of the type bool")
    if node.op == "Div" and node.output.dtype.kind in "iu":
        return Obstacle("divides integers, which it does as if they were floats")
    if node.op in ("Conv", "ConvTranspose") and not node.operands[1].is_constant:
        return Obstacle("has a weight that is not stored in the params")
    if node.attrs.get(_MAPPING) == "pytorch_half_pixel" and 1 in node.output.shape[2:]:
        return Obstacle("resizes to a single row or column, which it miscomputes")
    if node.op == "ConvTranspose" and node.output.rank != 4:
        return Obstacle("is a deconvolution of something other than images")
    if (
        node.op == "Pad"
        and node.attrs.get("mode", "constant") != "constant"
        and node.output.rank != 4
    ):
        return Obstacle("repeats the border of something other than images")
    return None


def check_outputs_in_4(model: OnnxModel) -> None:
    for name, value in zip(model.output_names, model.graph.outputs):
        if value.is_constant:
            raise ExportError(
                f"OpenCV 4 cannot return the output {name!r}, which is a constant. Name the others "
                "with `outputs` (--outputs).",
                node=name,
            )
