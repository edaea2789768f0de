"""Shapes, indexing, layers and detection."""
