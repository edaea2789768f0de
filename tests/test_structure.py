"""The rules of docs/architecture.md that import-linter cannot check."""

import ast
import runpy

from recording import TESTS

ROOT = TESTS.parent
PACKAGE = ROOT / "mx2onnx"
PAGE = runpy.run_path(str(ROOT / "scripts" / "list_builder.py"))


def attributes_in_converters():
    """Yields (where, what the attribute is taken from, its name)."""
    for path in PACKAGE.glob("ops/**/*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Attribute):
                yield f"{path.name}:{node.lineno}", ast.unparse(node.value), node.attr


def test_converters_use_only_the_published_builder():
    published = PAGE["published"]()
    used = [
        (where, name)
        for where, owner, name in attributes_in_converters()
        if owner in ("g", "self.g")
    ]
    assert len(used) > 1000
    assert [use for use in used if use[1] not in published and not use[1][0].isupper()] == []


def test_converters_do_not_look_at_their_neighbours():
    private = {"producer", "produced_by", "consumers", "tensor", "_builder", "_draft", "_attempt"}
    assert [use for use in attributes_in_converters() if use[2] in private] == []


def test_converters_leave_releases_to_the_table():
    assert [use for use in attributes_in_converters() if use[2] == "mxnet_version"] == []


def test_the_builders_page_is_current():
    assert (ROOT / "docs" / "builder.md").read_text("utf-8") == PAGE["render"](), "Run `make docs`."


def test_few_modules_lie_at_the_top():
    assert len([path for path in PACKAGE.glob("*.py") if not path.name.startswith("__")]) <= 14
