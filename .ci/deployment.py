"""What docs/deploying.md says of real models. It takes the corpus's folder."""

import re
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

import mx2onnx

CORPUS = Path(sys.argv[1])
PAGE = Path(__file__).parent.parent / "docs" / "deploying.md"
sys.path.insert(0, str(CORPUS))
from cases import Case  # noqa: E402


def exported(case, folder, name, **options):
    inputs = case.inputs()
    shapes = {key: array.shape for key, array in inputs.items()}
    return mx2onnx.export(*case.unpack(folder), shapes, Path(folder, name), **options)


def check_halving(folder):
    """For each trained model: the size of its file, and that no BatchNorm could still be folded."""
    for path in sorted((CORPUS / "wild").glob("*.npz")):
        case = Case(path)
        if "params_file" not in case.arrays:
            continue
        whole = exported(case, folder, "whole.onnx").stat().st_size
        half = exported(case, folder, "half.onnx", precision="float16").stat().st_size
        print(f"{path.stem}: {half / whole:.3f} of {whole:,} bytes")
        assert half <= 0.55 * whole or whole <= 100_000
        nodes = onnx.load(exported(case, folder, "folded.onnx", optimize=True)).graph.node
        read = [name for node in nodes for name in node.input]
        convolved = {n.output[0] for n in nodes if n.op_type == "Conv"}
        normalized = {n.input[0] for n in nodes if n.op_type == "BatchNormalization"}
        assert all(read.count(name) > 1 for name in convolved & normalized)


def check_quantizing(folder, name, output, bound):
    """The page's own recipe. A detector's scores are sorted, so near-ties do not move them."""
    recipe = {}
    exec(re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.S)[-1], recipe)
    case, target = Case(CORPUS / name), Path(folder, "int8.onnx")
    source = exported(case, folder, "float.onnx", optimize=True)
    recipe["quantize"](source, target, [case.inputs()])
    expected, got = (
        onnxruntime.InferenceSession(file).run(None, case.inputs())[output]
        for file in (source, target)
    )
    error = np.linalg.norm(got - expected) / np.linalg.norm(expected)
    print(f"{name}: quantized, it is off by {error:.1%}")
    assert error <= bound


def check_a_face_model(folder):
    files = Case(CORPUS / "wild" / "mtcnn-det2.npz").unpack(folder)
    steps = mx2onnx.Preprocess(uint8=True, nhwc=True, bgr=True, mean=127.5, std=128)
    path = Path(folder, "face.onnx")
    mx2onnx.export(*files, ("N", 3, 24, 24), path, preprocess=steps, target="opencv")
    report = mx2onnx.verify(*files, path)
    print(report)
    assert not report.failed and (report.target or not report.compared)


warnings.simplefilter("ignore", mx2onnx.ExportWarning)
with tempfile.TemporaryDirectory() as scratch:
    check_halving(scratch)
    check_quantizing(scratch, "zoo/nlp/distilbert.npz", output=0, bound=0.1)
    check_quantizing(scratch, "zoo/detection/ssd_512_mobilenet1_0_voc.npz", output=1, bound=0.1)
    check_a_face_model(scratch)
