"""The last stage: an OnnxModel to a file, or to a ModelProto in memory."""

from .result import ExportResult, TensorInfo
from .stage import to_proto, write

__all__ = ["ExportResult", "TensorInfo", "to_proto", "write"]
