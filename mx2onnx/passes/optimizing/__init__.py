"""The passes of `optimize`. They may change weights, and the results of inner layers."""

from ..onnx_model import OnnxModel
from .reshapes import cancel_reshapes
from .scales import fold_scales_after_layers, fold_scales_before_layers
from .transposes import cancel_transposes


def optimize(model: OnnxModel) -> None:
    """Transposes go first, since they may stand between a layer and its BatchNorm."""
    if model.options.optimize:
        cancel_transposes(model)
        cancel_reshapes(model)
        fold_scales_after_layers(model)
        fold_scales_before_layers(model)
