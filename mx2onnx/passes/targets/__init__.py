"""The passes of `target`: forms that suit a runtime, and a refusal of what it cannot run."""

import dataclasses

from ...graph.ir import Node
from ..onnx_model import OnnxModel
from . import opencv, openvino, tensorrt
from .opencv4_forms import rewrite_for_opencv4
from .refusing import Obstacle, refusal

_RULES = {
    "tensorrt": tensorrt.obstacle,
    "openvino": openvino.obstacle,
    "opencv": opencv.obstacle_in_5,
    "opencv4": opencv.obstacle_in_4,
}


def suit_target(model: OnnxModel) -> None:
    """Rewrite what the target runs only in another form."""
    if model.options.target == "tensorrt":
        tensorrt.pool_in_two_dimensions(model)
        tensorrt.warn_of_float64(model)
    elif model.options.target == "opencv4":
        rewrite_for_opencv4(model)
        model.options = dataclasses.replace(model.options, int32_io=True)


def check_target(model: OnnxModel) -> None:
    """Refuse the finished graph if the target cannot run it. onnxruntime-web runs them all."""
    rule = _RULES.get(model.options.target or "")
    if rule is None:
        return
    found: dict[Node, Obstacle] = {}
    for node in model.graph.all_nodes():
        if node.domain:
            model.translation.warnings.append(
                f"{node.op!r} is an operator of the domain {node.domain!r}, so it was not checked "
                "for the target, which needs an extension for it."
            )
        elif obstacle := rule(node, model.graph):
            found[node] = obstacle
    if found:
        raise refusal(model, found)
    if model.options.target == "opencv4":
        opencv.check_outputs_in_4(model)
