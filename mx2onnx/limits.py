"""Bounds far above any real model. Past them a file is refused before it costs time or memory."""

SYMBOL_FILE_BYTES = 256 << 20
NODES = 1_000_000
SUBGRAPH_NESTING = 16
RANK = 32
WEIGHT_BYTES = 64 << 30
OUTPUTS_OF_A_NODE = 100_000
COMPUTED_CONSTANT_BYTES = 1 << 30
