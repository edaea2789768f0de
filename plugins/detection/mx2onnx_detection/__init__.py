"""The layers of detection toolkits. Importing this package registers their converters."""

from . import dense, pooling, proposals, refining

__all__ = ["dense", "pooling", "proposals", "refining"]
