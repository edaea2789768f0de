"""The passes of `precision`: a float32 model in float16, or a float16 model in float32."""

from ..onnx_model import OnnxModel
from .halving import compute_in_float16
from .widening import compute_in_float32


def set_precision(model: OnnxModel) -> None:
    """Run the pass of this package that suits the options."""
    if model.options.precision == "float16":
        compute_in_float16(model)
    elif model.options.precision == "float32":
        compute_in_float32(model)
