"""Times whole processes: mx2onnx, mx.onnx 1.9.1, and the floor.

    python benchmarks/run.py --corpus FOLDER --mx-onnx-python PYTHON [--chart docs/performance.svg]

FOLDER holds the conformance cases and their check.py. It prints Markdown tables.
"""

import argparse
import json
import os
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).parent
EXPORTS = ["classification/mobilenet0_5", "classification/resnet50_v1", "nlp/bert_12_768_12"]
FLOOR = "import onnx, shutil, sys; shutil.copyfile(*sys.argv[1:])"
SHAPES = """import json, sys, numpy
print(json.dumps({name: array.shape for name, array in numpy.load(sys.argv[1]).items()}))"""
MX_ONNX = """import json, sys, mxnet as mx
symbol, params, target, shapes = sys.argv[1:]
shapes = json.loads(shapes)
ordered = [tuple(shapes[name]) for name in mx.sym.load(symbol).list_inputs() if name in shapes]
mx.onnx.export_model(symbol, params, ordered, onnx_file_path=target)"""
REPEATS = 5


def measure(*words, target=None, repeats=REPEATS):
    """The least seconds and the most megabytes of some runs. A first run fills the caches."""
    seconds, megabytes = [], []
    for _ in range(repeats + 1):
        if target is not None:
            target.unlink(missing_ok=True)
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, words)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, words)
        seconds.append(time.perf_counter() - start)
        megabytes.append(usage.ru_maxrss / 1024)
    return min(seconds[1:] or seconds), max(megabytes)


class Model:
    def __init__(self, corpus, case, scratch):
        self.name, self.folder = Path(case).name, scratch / Path(case).name
        words = [
            sys.executable,
            corpus / "check.py",
            corpus / "zoo" / f"{case}.npz",
            "--unpack",
            self.folder,
        ]
        printed = subprocess.run(
            words, capture_output=True, text=True, check=True
        ).stdout.splitlines()
        self.symbol, self.params = map(Path, printed[:2])
        # In a process of its own, since a child's peak memory starts at its parent's.
        self.shapes = json.loads(
            subprocess.check_output([sys.executable, "-c", SHAPES, self.folder / "inputs.npz"])
        )
        self.ours, self.theirs = self.folder / "ours.onnx", self.folder / "theirs.onnx"

    def export(self, shapes=None, **options):
        flags = [f"--shape={k}={','.join(map(str, s))}" for k, s in (shapes or self.shapes).items()]
        return export(self.symbol, self.params, self.ours, *flags, **options)

    def export_with_mx_onnx(self, python, repeats):
        words = (
            python,
            "-c",
            MX_ONNX,
            self.symbol,
            self.params,
            self.theirs,
            json.dumps(self.shapes),
        )
        return measure(*words, target=self.theirs, repeats=repeats)


def export(symbol, params, target, *flags, **options):
    return measure(
        sys.executable,
        "-m",
        "mx2onnx",
        symbol,
        params,
        "-o",
        target,
        *flags,
        target=target,
        **options,
    )


def table(header, rows):
    for row in [header, ["---"] * len(header), *rows]:
        print(f"| {' | '.join(row)} |")
    print(flush=True)


def cost(measured):
    return "{:.2f} s, {:,.0f} MB".format(*measured)


def time_exports(models, python):
    rows, bars = [], {}
    for model in models:
        copy = model.folder / "copy"
        floor = measure(sys.executable, "-c", FLOOR, model.params, copy, target=copy)
        theirs = model.export_with_mx_onnx(python, repeats=2)
        dynamic = model.export(
            {
                k: ["N", 3, "H", "W"] if len(s) == 4 else ["N", "T"][: len(s)]
                for k, s in model.shapes.items()
            }
        )
        ours = model.export()
        bars[model.name] = {"mx.onnx 1.9.1": theirs, "mx2onnx": ours, "floor": floor}
        size = f"{model.name}, {model.params.stat().st_size / 1e6:.0f} MB"
        rows.append(
            [
                size,
                cost(theirs),
                cost(ours),
                f"{floor[0]:.2f} s",
                f"{theirs[0] / ours[0]:.1f}×",
                f"{dynamic[0] / ours[0]:.2f}×",
            ]
        )
    table(["Model", "`mx.onnx`", "mx2onnx", "Floor", "Faster by", "Dynamic / static"], rows)
    return bars


def write_chain(folder, ops, width=0):
    """A chain of operators. With a width they are dense layers, whose weights are a sparse file."""
    nodes, names = [{"op": "null", "name": "data", "inputs": []}], []
    for index, op in enumerate(ops):
        inputs, attrs = [[len(nodes) - 1, 0, 0]], {}
        if width:
            names.append(f"fc{index}_weight".encode())
            nodes.append({"op": "null", "name": names[-1].decode(), "inputs": []})
            inputs, attrs = (
                [*inputs, [len(nodes) - 1, 0, 0]],
                {"num_hidden": str(width), "no_bias": "True"},
            )
        nodes.append({"op": op, "name": f"layer{index}", "attrs": attrs, "inputs": inputs})
    symbol, params = folder / "chain-symbol.json", folder / "chain-0000.params"
    symbol.write_text(json.dumps({"nodes": nodes, "heads": [[len(nodes) - 1, 0, 0]]}))
    with params.open("wb") as file:
        file.write(struct.pack("<QQQ", 0x112, 0, len(names)))
        for _ in names:
            file.write(struct.pack("<Iiiqqiii", 0xF993FAC9, 0, 2, width, width, 1, 0, 0))
            file.seek(4 * width**2, os.SEEK_CUR)
        file.write(struct.pack("<Q", len(names)))
        file.writelines(struct.pack("<Q", len(name)) + name for name in names)
    return symbol, params, folder / "chain.onnx"


def time_extremes(scratch):
    short, long = (
        export(*write_chain(scratch, ["tanh", "sin"] * (n // 2)), "--shape=N,8", repeats=2)
        for n in (5000, 50_000)
    )
    large = export(*write_chain(scratch, ["FullyConnected"] * 8, width=10_000), repeats=0)
    rows = [
        ["`--help`", f"{measure(sys.executable, '-m', 'mx2onnx', '--help')[0]:.2f} s"],
        ["3.2 GB of weights, in 8 layers", cost(large)],
        ["a chain of 5,000 nodes", cost(short)],
        ["a chain of 50,000 nodes", f"{cost(long)}: {long[0] / short[0]:.1f} times as long"],
    ]
    table(["Job", "mx2onnx"], rows)


def draw(bars, path):
    from matplotlib import pyplot

    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9})
    figure, panels = pyplot.subplots(1, 2, figsize=(9, 2.8), sharey=True, layout="constrained")
    for column, (axes, title, form) in enumerate(
        zip(panels, ("Seconds to export", "Peak megabytes"), ("{:.2f}", "{:,.0f}"))
    ):
        for place, (who, colour) in enumerate(
            (("mx.onnx 1.9.1", "#c8803c"), ("mx2onnx", "#2b6cb0"), ("floor", "#a0aec0"))
        ):
            lengths = [measured[who][column] for measured in bars.values()]
            drawn = axes.barh(
                [row + 0.28 * (place - 1) for row in range(len(bars))],
                lengths,
                0.26,
                color=colour,
                label=who,
            )
            axes.bar_label(drawn, fmt=form, padding=3)
        axes.set(title=title, yticks=range(len(bars)), yticklabels=list(bars), xticks=[])
        axes.margins(x=0.1)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    panels[0].invert_yaxis()
    panels[1].legend(frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--corpus", type=Path, required=True)
    parser.add_argument("--mx-onnx-python", required=True)
    parser.add_argument("--chart", type=Path)
    parser.add_argument("--only", choices=("export", "extremes"))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if options.only in (None, "export"):
            bars = time_exports(
                [Model(options.corpus, c, scratch) for c in EXPORTS], options.mx_onnx_python
            )
        if options.only in (None, "extremes"):
            time_extremes(scratch)
    if options.chart and options.only in (None, "export"):
        draw(bars, options.chart)


if __name__ == "__main__":
    main()
