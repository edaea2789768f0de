"""The manual's examples run, and its links lead somewhere."""

import re
import subprocess
import sys

from recording import TESTS

import mx2onnx

ROOT = TESTS.parent


def test_the_plugin_guides_examples():
    blocks = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs" / "plugins.md").read_text("utf-8"), re.S
    )
    assert len(blocks) == 4
    with mx2onnx.local_converters():
        exec("\n".join(blocks), {"__name__": "my_ops"})


def test_the_demo():
    done = subprocess.run(
        [sys.executable, ROOT / "examples" / "demo.py"], capture_output=True, text=True
    )
    assert done.returncode == 0 and "99.2%" in done.stdout


def test_links():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("plugins/*/README.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
