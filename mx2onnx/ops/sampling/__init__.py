"""Operators that draw random numbers at inference."""
