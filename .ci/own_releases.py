"""With no MXNet installed, verify a model of each of four releases against that very release."""

import subprocess
import sys
import tempfile
from pathlib import Path

corpus = Path(sys.argv[1]).absolute()
sys.path.append(str(corpus))

from cases import Case  # noqa: E402

for name in ("0.11.0-checkpoint", "1.3.1-export", "1.9.1-export", "2.0.0b1-export"):
    case = Case(corpus / "formats" / f"{name}.npz")
    shapes = [f"--shape={key}={','.join(map(str, a.shape))}" for key, a in case.inputs().items()]
    with tempfile.TemporaryDirectory() as folder:
        words = [*case.unpack(folder), *shapes, "--verify", "--install-mxnet"]
        done = subprocess.run(
            [sys.executable, "-m", "mx2onnx", *words], cwd=folder, stdout=subprocess.PIPE, text=True
        )
    print(done.stdout)
    if done.returncode or f"Verified against MXNet {name.split('-')[0]}" not in done.stdout:
        sys.exit(f"{name} was not verified against its own release.")
