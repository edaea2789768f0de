"""Run by a clean environment's Python, outside the checkout: the wheel, then the plugins."""

import json
import subprocess
import sys
import zipfile
from importlib import resources
from pathlib import Path

import onnx

BIN = Path(sys.executable).parent
MODELS = {
    "example": ("Custom:scaled_tanh", {"alpha": "0.5"}, {"data": "N,3,8", "gain": "3"}),
    "rcnn": (
        "Custom:proposal",
        {"feat_stride": "16", "scales": "(8, 16, 32)", "ratios": "(0.5, 1, 2)", "threshold": "0.7"},
        {"cls_prob": "1,18,H,W", "bbox_pred": "1,36,H,W", "im_info": "1,3"},
    ),
    "detection": ("Custom:get_top_proposal", {"top_n": "5"}, {"bbox": "N,9,4", "score": "N,9,1"}),
    "forks": ("det_sign", {}, {"data": "N,8"}),
}


def export(name, *flags):
    full_name, attrs, shapes = MODELS[name]
    op, _, op_type = full_name.partition(":")
    attrs = {"op_type": op_type, **attrs} if op_type else attrs
    nodes = [{"op": "null", "name": key, "inputs": []} for key in shapes]
    inputs = [[index, 0, 0] for index in range(len(nodes))]
    nodes.append({"op": op, "name": "layer", "attrs": attrs, "inputs": inputs})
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
    if name == "example":
        Path("skeleton.py").write_text(refusal.stderr[refusal.stderr.index("\nimport mx2onnx") :])
        assert "NotImplementedError" in export(name, "--plugin", "skeleton.py").stderr
    else:
        assert f"mx2onnx-{name}" in refusal.stderr, refusal

survey = [BIN / "mx2onnx", "example.zip", "--all", "--inspect", "--report", "report.html"]
with zipfile.ZipFile("example.zip", "w") as archive:
    archive.write("example-symbol.json")
subprocess.run(survey, check=True, capture_output=True)
assert "No converter for Custom:scaled_tanh" in Path("report.html").read_text("utf-8")

subprocess.run([BIN / "pip", "install", "-q", *sys.argv[1:]], check=True)
for name in MODELS:
    done = export(name)
    assert done.returncode == 0, done
    onnx.checker.check_model(f"{name}.onnx", full_check=True)
    assert f"mx2onnx-{name}" in str(onnx.load(f"{name}.onnx").metadata_props)
    print(f"{name}: refused with the way round, and exported once its plugin is installed")
