"""Sizes that may be dynamic, what layers demand of them, and the shapes of results."""
