"""The built-in converters, a file to a family, and the names that they all import."""

import importlib
import pkgutil

from numpy import dtype as DType

from ..errors import DynamicSizeError, ExportError, OpsetError, ShapeError
from ..graph.ir import Value
from ..graph.shapes.sizes import Dim, Shape, Size
from ..read.attributes import Floats, Ints
from ..registry import refuse, register
from ..signature import Label, Weight
from ..translate.builder import Body, Builder

__all__ = [
    "Body",
    "Builder",
    "DType",
    "Dim",
    "DynamicSizeError",
    "ExportError",
    "Floats",
    "Ints",
    "Label",
    "OpsetError",
    "Shape",
    "ShapeError",
    "Size",
    "Value",
    "Weight",
    "refuse",
    "register",
]


def load() -> None:
    for module in pkgutil.walk_packages(__path__, f"{__name__}."):
        importlib.import_module(module.name)
