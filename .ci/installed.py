"""Run by a clean environment's Python, outside the checkout: the wheel, then the two plugins."""

import json
import subprocess
import sys
from importlib import resources
from pathlib import Path

import onnx

BIN = Path(sys.executable).parent
MODELS = {
    "example": ("scaled_tanh", {"alpha": "0.5"}, {"data": "N,3,8", "gain": "3"}),
    "rcnn": (
        "proposal",
        {"feat_stride": "16", "scales": "(8, 16, 32)", "ratios": "(0.5, 1, 2)", "threshold": "0.7"},
        {"cls_prob": "1,18,H,W", "bbox_pred": "1,36,H,W", "im_info": "1,3"},
    ),
}


def export(name, *flags):
    op_type, attrs, shapes = MODELS[name]
    nodes = [{"op": "null", "name": key, "inputs": []} for key in shapes]
    inputs = [[index, 0, 0] for index in range(len(nodes))]
    nodes.append(
        {"op": "Custom", "name": "layer", "attrs": {"op_type": op_type, **attrs}, "inputs": inputs}
    )
    Path(f"{name}-symbol.json").write_text(
        json.dumps({"nodes": nodes, "heads": [[len(inputs), 0, 0]]})
    )
    words = [
        BIN / "mx2onnx",
        name,
        *(f"--shape={key}={shape}" for key, shape in shapes.items()),
        *flags,
    ]
    return subprocess.run(words, capture_output=True, text=True)


assert resources.files("mx2onnx").joinpath("py.typed").is_file()
for name in MODELS:
    refusal = export(name)
    assert refusal.returncode == 1, refusal
    Path("skeleton.py").write_text(refusal.stderr[refusal.stderr.index("\nimport mx2onnx") :])
    assert "NotImplementedError" in export(name, "--plugin", "skeleton.py").stderr

subprocess.run([BIN / "pip", "install", "-q", *sys.argv[1:]], check=True)
for name in MODELS:
    done = export(name)
    assert done.returncode == 0, done
    onnx.checker.check_model(f"{name}.onnx", full_check=True)
    assert f"mx2onnx-{name}" in str(onnx.load(f"{name}.onnx").metadata_props)
    print(f"{name}: refused with a skeleton, and exported once its plugin is installed")
