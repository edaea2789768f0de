"""Runs a symbol in MXNet. It is a script too, for an interpreter that has only MXNet and NumPy.

So it imports nothing of ours, and keeps to Python 3.6. As a script it answers requests, one JSON
line each, whose arrays travel in .npz files by position.
"""

import contextlib
import json
import os
import sys
import warnings
from typing import Any, Dict, Iterator, List, Optional, Tuple


def import_mxnet() -> Any:
    import numpy

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if not hasattr(numpy, "bool"):  # MXNet 1.9 needs it, and NumPy 1.24 to 1.26 lack it.
            numpy.bool = bool  # type: ignore[misc, assignment]
        import mxnet

    return mxnet


def run(
    symbol_json: str, arrays: Dict[str, Any], params_file: Optional[str] = None
) -> Tuple[List[str], List[Any]]:
    """The names and the values of the outputs. Labels, which have no array, are given zeros."""
    mx = import_mxnet()
    numpy_shapes = bool(json.loads(symbol_json).get("attrs", {}).get("is_np_shape", [0, 0])[1])
    with _unfused(), _shape_rules(mx, numpy_shapes):
        sym = (getattr(mx.sym, "load_json", None) or mx.sym.fromjson)(symbol_json)
        values = _stored_arrays(mx, params_file) if params_file else {}
        values.update({name: mx.nd.array(a, dtype=a.dtype) for name, a in arrays.items()})
        arguments, states = sym.list_arguments(), sym.list_auxiliary_states()
        if any(name not in values for name in arguments):
            known = [name for name in arguments if name in values]
            shapes = sym.infer_shape_partial(**{name: values[name].shape for name in known})[0]
            infer_types = getattr(sym, "infer_type_partial", sym.infer_type)
            dtypes = infer_types(**{name: values[name].dtype for name in known})[0]
            for name, shape, dtype in zip(arguments, shapes, dtypes):
                if name not in values:
                    values[name] = mx.nd.zeros(shape or (1,), dtype=dtype or "float32")
        bind = getattr(sym, "bind", None) or sym._bind
        executor = bind(
            mx.cpu(),
            args=[values[name] for name in arguments],
            aux_states=[values[name] for name in states],
            grad_req="null",
        )
        outputs = executor.forward(is_train=False)
        if numpy_shapes and mx.__version__ < "2" and any(out.shape == (0,) for out in outputs):
            # That is also how this executor returns a result whose shape depends on the values.
            shapes = sym.infer_shape_partial(**{name: values[name].shape for name in arguments})[1]
            if any(shape is None or -1 in shape for shape in shapes or [None]):
                cached = mx.nd.CachedOp(sym)(*(values[name] for name in sym.list_inputs()))
                outputs = cached if isinstance(cached, list) else [cached]
        return sym.list_outputs(), [output.asnumpy() for output in outputs]


@contextlib.contextmanager
def _shape_rules(mx: Any, numpy_shapes: bool) -> Iterator[None]:
    """Classic arrays, under NumPy's shape rules or not. Releases before 1.6 lack the switches."""
    with contextlib.ExitStack() as stack:
        for name, value in (("np_array", False), ("np_shape", numpy_shapes)):
            if hasattr(getattr(mx, "util", None), name):
                stack.enter_context(getattr(mx.util, name)(value))
        yield


@contextlib.contextmanager
def _unfused() -> Iterator[None]:
    """MKLDNN's fusions overwrite a layer's result with the next one's, even if it is an output."""
    name = "MXNET_SUBGRAPH_BACKEND"
    before, os.environ[name] = os.environ.get(name), "NONE"
    try:
        yield
    finally:
        del os.environ[name]
        os.environ.update({} if before is None else {name: before})


def _stored_arrays(mx: Any, path: str) -> Dict[str, Any]:
    """MXNet reads the file itself, so that our reader is checked too."""
    with open(path, "rb") as file:
        start = file.read(28)
    is_zip = start.startswith(b"PK")
    if is_zip and mx.__version__.startswith("1."):
        import numpy

        stored = {name: mx.nd.array(a, dtype=a.dtype) for name, a in numpy.load(path).items()}
    else:
        # It loads arrays only under the shape rules that they were saved with.
        with _shape_rules(mx, is_zip or start.endswith(b"\xca\xfa\x93\xf9")):
            stored = mx.nd.load(path) or {}
    return {
        name[4:] if name.startswith(("arg:", "aux:")) else name: (
            array.as_in_context(mx.cpu()).tostype("default")
        )
        for name, array in stored.items()
    }


def serve() -> None:
    # This folder is first on the path, and its modules must not hide others.
    sys.path[:] = [
        entry for entry in sys.path if entry != os.path.dirname(os.path.abspath(__file__))
    ]
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # MXNet prints.
    print(json.dumps({"version": import_mxnet().__version__}), file=replies, flush=True)
    import numpy

    for line in sys.stdin:
        request = json.loads(line)
        try:
            with numpy.load(request["inputs"]) as stored:
                arrays = {name: stored[f"arr_{i}"] for i, name in enumerate(request["names"])}
            names, outputs = run(request["symbol"], arrays, request["params"])
            numpy.savez(request["outputs"], *outputs)
            reply: Dict[str, Any] = {"names": names}
        except Exception as error:
            reply = {"error": str(error) or repr(error)}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    serve()
