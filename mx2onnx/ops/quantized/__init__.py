"""The operators of int8 models. Their results are MXNet's own integers, mins and maxes.

Each computes in floats, between DequantizeLinear and QuantizeLinear. `passes/int8` then brings the
graph into the forms that runtimes have integer kernels for.
"""
