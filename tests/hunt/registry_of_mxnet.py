"""MXNet's own list of operators and their arguments. This runs in MXNet's interpreter."""

import ctypes
import functools

from mxnet.base import _LIB, check_call


@functools.cache
def handle_of(op):
    handle = ctypes.c_void_p()
    check_call(_LIB.NNGetOpHandle(op.encode(), ctypes.byref(handle)))
    return handle


@functools.cache
def describe(op):
    """The operator's own name, its arguments, and the attribute that counts its inputs if any."""
    name, text, counter, result = (ctypes.c_char_p() for _ in range(4))
    names, types, texts = (ctypes.POINTER(ctypes.c_char_p)() for _ in range(3))
    count = ctypes.c_uint()
    outputs = name, text, count, names, types, texts, counter, result
    check_call(_LIB.MXSymbolGetAtomicSymbolInfo(handle_of(op), *map(ctypes.byref, outputs)))
    arguments = [(names[i].decode(), types[i].decode()) for i in range(count.value)]
    return name.value.decode(), arguments, (counter.value or b"").decode()


def all_names():
    count, names = ctypes.c_uint(), ctypes.POINTER(ctypes.c_char_p)()
    check_call(_LIB.MXListAllOpNames(ctypes.byref(count), ctypes.byref(names)))
    return sorted(names[i].decode() for i in range(count.value))
