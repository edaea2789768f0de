"""Write mx2onnx/graph/kernels.json: the types that onnxruntime's CPU kernels take.

Run it with the oldest onnxruntime that setup.cfg allows, so that exports load there too.
"""

import json
from collections import defaultdict
from pathlib import Path

from onnxruntime.capi.onnxruntime_pybind11_state import get_all_opkernel_def

TYPES = "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 bfloat16 float double"
TARGET = Path(__file__).parents[1] / "mx2onnx" / "graph" / "kernels.json"


def kernels():
    """{operator: {first opset: {type parameter: "its types"}}}"""
    found = defaultdict(lambda: defaultdict(lambda: defaultdict(set)))
    for kernel in get_all_opkernel_def():
        first, last = kernel.version_range
        if kernel.provider == "CPUExecutionProvider" and kernel.domain == "" and last >= 11:
            for parameter, types in kernel.type_constraints.items():
                found[kernel.op_name][first][parameter].update(types)
    table = {}
    for op, versions in sorted(found.items()):
        previous = None
        for first, parameters in sorted(versions.items()):
            current = {
                parameter: " ".join(name for name in TYPES.split() if f"tensor({name})" in types)
                for parameter, types in sorted(parameters.items())
            }
            if current != previous:
                table.setdefault(op, {})[first] = previous = current
    return table


if __name__ == "__main__":
    lines = [f"{json.dumps(op)}: {json.dumps(versions)}" for op, versions in kernels().items()]
    TARGET.write_text("{\n" + ",\n".join(lines) + "\n}\n")
