"""What the user asks of an export."""

from .fields import (
    DEFAULT_OPSET,
    DTypes,
    GivenShape,
    Options,
    ShapeLike,
    Shapes,
    checked_release,
)
from .preprocess import Preprocess

__all__ = [
    "DEFAULT_OPSET",
    "DTypes",
    "GivenShape",
    "Options",
    "Preprocess",
    "ShapeLike",
    "Shapes",
    "checked_release",
]
