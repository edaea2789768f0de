"""Operators that forks of MXNet added. Importing this package registers their converters."""

from . import binary, channels, heads

__all__ = ["binary", "channels", "heads"]
