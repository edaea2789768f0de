"""Registering converters, and finding installed ones."""

import json
import os
import subprocess
import sys
import threading
from typing import Literal

import numpy as np
import onnx
import pytest
from models import Net, run

import mx2onnx
from mx2onnx import Builder, ExportError, Ints, Value, registry, testing
from mx2onnx.testing import floats, weight


@pytest.fixture(autouse=True)
def scope():
    with mx2onnx.local_converters():
        yield


def single(op, **attrs):
    net = Net()
    net.op(op, "node", net.var("data"), **attrs)
    return net


def op_types(net):
    return [node.op_type for node in mx2onnx.convert(net.json(), net.params, (2, 3)).graph.node]


def test_five_lines():
    @mx2onnx.register("my_op", "my_alias")
    def my_op(g: mx2onnx.Builder, x: mx2onnx.Value, *, alpha: float = 1.0) -> mx2onnx.Value:
        return g.Mul(g.Tanh(x), alpha)

    testing.roundtrip("my_op", floats(2, 3), reference=np.tanh)
    model = testing.roundtrip(
        "my_alias", floats(2), alpha=3, reference=lambda x: 3 * np.tanh(x)
    ).model
    assert json.loads({e.key: e.value for e in model.metadata_props}["mx2onnx.plugins"]) == [
        __name__
    ]


def test_custom_nodes_with_optional_and_variadic_inputs_and_several_outputs():
    @mx2onnx.register("Custom:mix", outputs=("low", "high"))
    def mix(
        g: Builder,
        x: Value,
        scale: "Value | None" = None,
        *rest: Value,
        axes: Ints,
        lambda_: float = 0,
        mode: Literal["sum", "max"] = "sum",
    ) -> tuple[Value, Value]:
        assert (axes, mode) == ((0, 1), "sum")
        factor = g.constant(scale.numpy() * 2, name="doubled") if scale is not None else 1
        return g.Sum(x * factor, *rest), g.call("clip", x, a_min=lambda_, a_max="1")

    x, w, y = floats(2, 3), floats(3), floats(2, 3, seed=1)
    options = {"outputs": 2, "attrs": {"axes": "[0,1]", "lambda": 0.5}}
    testing.roundtrip("Custom:mix", x, reference=lambda x: (x, x.clip(0.5, 1)), **options)
    graph = testing.roundtrip(
        "Custom:mix",
        x,
        weight(w),
        y,
        y,
        reference=lambda x, w, y: (2 * (x * w + y), x.clip(0.5, 1)),
        **options,
    ).model.graph
    assert [output.name for output in graph.output] == ["node3_low", "node3_high"]
    assert "doubled" in [tensor.name for tensor in graph.initializer]


def test_a_node_in_another_domain():
    @mx2onnx.register("quick_gelu")
    def quick_gelu(g, x):
        (y,) = g.emit("QuickGelu", x, alpha=1.5, domain="com.microsoft", types=[(x.dtype, x.shape)])
        return g.Neg(y)

    model = testing.roundtrip(
        "quick_gelu", floats(2, 3), reference=lambda x: -x / (1 + np.exp(-1.5 * x))
    ).model
    assert [(o.domain, o.version) for o in model.opset_import] == [("", 17), ("com.microsoft", 1)]


def test_a_taken_name_is_an_error_that_names_both_owners():
    for name in ("relu", "_Plus"):
        with pytest.raises(
            ExportError, match=f"from mx2onnx already.*from {__name__}.*override=True"
        ):
            mx2onnx.register("fresh", name)(lambda g, x: x)
    assert registry.find("fresh") is None
    mx2onnx.register("fresh")(lambda g, x: x)
    with pytest.raises(ValueError, match="already"):
        mx2onnx.register("fresh")(lambda g, x: x)


def test_an_override_can_build_on_what_it_replaces():
    mx2onnx.register("Flatten", override=True)(lambda g, x: g.Abs(g.call("Flatten", x)))
    assert op_types(single("flatten")) == ["Abs"]


def test_a_local_converter_holds_for_its_block_and_thread_only():
    elsewhere = []
    with mx2onnx.local_converters():
        mx2onnx.register("relu", override=True)(lambda g, x: g.Abs(x))
        thread = threading.Thread(target=lambda: elsewhere.extend(op_types(single("relu"))))
        thread.start()
        thread.join()
        assert op_types(single("relu")) == ["Abs"]
    assert elsewhere == op_types(single("relu")) == ["Relu"]


def no_builder(x: Value): ...
def positional_attribute(g, x, alpha: float = 1.0): ...
def untyped_attribute(g, x, *, alpha): ...
def unreadable_attribute(g, x, *, options: dict): ...
def catch_all(g, x, **attrs): ...
def unknown_name(g, x: "Tensor"): ...  # noqa: F821


@pytest.mark.parametrize(
    "function",
    [
        lambda: 0,
        no_builder,
        positional_attribute,
        untyped_attribute,
        unreadable_attribute,
        catch_all,
        unknown_name,
    ],
)
def test_a_bad_signature_fails_at_the_decorator(function):
    with pytest.raises(TypeError, match="cannot convert 'bad'"):
        mx2onnx.register("bad")(function)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda g, x: 1 / 0, ZeroDivisionError),
        (lambda g, x: None, TypeError),
        (lambda g, x: (x, np.ones(2)), TypeError),
        (lambda g, x: g.relu(x), AttributeError),
        (lambda g, x: g.Relux(x), ExportError),
        (lambda g, x: g.Relu(x, slope=1), ExportError),
        (lambda g, x: g.call("relu", x, slope=1), ExportError),
        (lambda g, x: x.numpy(), ExportError),
    ],
)
def test_a_failing_converter_is_named_with_its_node(function, cause):
    mx2onnx.register("faulty")(function)
    with pytest.raises(
        ExportError, match=rf"node 'node' \(faulty\), converted by {__name__}"
    ) as caught:
        op_types(single("faulty"))
    assert isinstance(caught.value.__cause__, cause)


def test_the_round_trip_helper_notices_wrong_results(monkeypatch):
    mx2onnx.register("twice")(lambda g, x: x * 2)
    with pytest.raises(AssertionError, match="differs in 6 of 6"):
        testing.roundtrip("twice", floats(2, 3), reference=lambda x: x * 2.01)
    with pytest.raises(AssertionError, match=r"should be float32\[3, 2\]"):
        testing.roundtrip("twice", floats(2, 3), reference=lambda x: 2 * x.T)
    monkeypatch.setenv("MX2ONNX_MXNET_PYTHON", "no-such-python")
    with pytest.raises(AssertionError, match="Nothing to compare with"):
        testing.roundtrip("twice", floats(2, 3))


@pytest.mark.parametrize("hostile", ["", '"); raise SystemExit("ran")\n#\x1b\u2028'])
def test_the_skeleton_imports_as_it_is_and_fits_the_node(hostile):
    net = Net()
    attrs = {"scales": "(4, 8.5)", "stride": 16, "flip": True, "in": f"fast{hostile}", "g": 1.0}
    x = net.op(
        "Custom",
        "rois",
        net.var(f"data{hostile}"),
        net.weight("rois_gain", 3),
        op_type=f"warp{hostile}",
        **attrs,
    )
    net.op("class", "other", [x[0], 1, 0], **({hostile: 1} if hostile else {}))
    with pytest.raises(ExportError) as caught:
        op_types(net)
    skeleton = "import mx2onnx" + str(caught.value).partition("\nimport mx2onnx")[2]
    for part in (
        "gain: mx2onnx.Value",
        "scales: mx2onnx.Floats",
        "stride: int",
        "flip: bool",
        "in_: str",
        "tuple[",
    ):
        assert part in skeleton
    exec(skeleton, {"__name__": "pasted"})
    with pytest.raises(ExportError, match="is unknown" if hostile else "NotImplementedError"):
        op_types(net)


def test_refused_operators_are_grouped_by_cause_and_get_no_skeleton():
    net = Net()
    x = net.var("data")
    for index, op in enumerate(["sgd_update", "adam_update"] * 25):
        x = net.op(op, f"step{index}", x)
    with pytest.raises(ExportError) as caught:
        op_types(net)
    heading, summary, reason = str(caught.value).split("\n")
    assert summary == "  sgd_update, adam_update: 50 nodes, such as 'step0'"
    assert "2 operators" in heading and "optimizers" in reason

    net.op("Custom", "mine", x, op_type="swish")
    with pytest.raises(ExportError) as caught:
        op_types(net)
    assert str(caught.value).count("@mx2onnx.register(") == 1


CONVERTER = (
    "import mx2onnx\nmx2onnx.register({op!r}, override={override})(lambda g, x: g.{onnx}(x))\n"
)


@pytest.fixture
def site(tmp_path):
    """A folder of installed packages, and Python run beside them."""

    class Site:
        def install(self, name, op="blur", onnx="Abs", override=False, then=""):
            (tmp_path / f"{name}_ops.py").write_text(
                CONVERTER.format(op=op, onnx=onnx, override=override) + then
            )
            info = tmp_path / f"{name}_pkg-1.2.dist-info"
            info.mkdir()
            (info / "METADATA").write_text(
                f"Metadata-Version: 2.1\nName: {name}-pkg\nVersion: 1.2\n"
            )
            (info / "entry_points.txt").write_text(f"[mx2onnx.converters]\n{name} = {name}_ops\n")

        def python(self, *words):
            path = os.pathsep.join([str(tmp_path), *sys.path])
            environment = {**os.environ, "PYTHONPATH": path}
            words = [sys.executable, *map(str, words)]
            return subprocess.run(
                words, env=environment, cwd=tmp_path, capture_output=True, text=True
            )

        def export(self, op, *flags):
            done = self.python("-m", "mx2onnx", *single(op).save(tmp_path), "--shape=2", *flags)
            self.model = None if done.returncode else onnx.load(tmp_path / "net.onnx")
            return done

    return Site()


def test_an_installed_plugin_is_found_at_first_need(site):
    site.install("soft")
    assert site.export("blur").stderr == ""
    assert site.model.metadata_props[-1].value == '["soft (soft-pkg 1.2)"]'
    assert site.export("blur", "--no-plugins").returncode == 1
    assert site.export("blur", "--no-plugins", "--plugin", "soft_ops").returncode == 0
    listing = site.python("-m", "mx2onnx", "--list-plugins", "--list-ops").stdout
    assert "soft (soft-pkg 1.2), module soft_ops: blur" in listing
    rows = {tuple(line.split()[:2]) for line in listing.splitlines()}
    assert {("blur", "soft"), ("Pad", "mx2onnx"), ("pad", "mx2onnx")} <= rows
    code = (
        "import sys, mx2onnx; mx2onnx.register, mx2onnx.convert;"
        "assert 'soft_ops' not in sys.modules;"
        "mx2onnx.convert('net-symbol.json', None, (2,))"
    )
    assert site.python("-c", code).returncode == 0


def test_a_broken_plugin_warns_once_and_is_mentioned_where_it_matters(site):
    site.install("broken", then="import no_such_module")
    done = site.export("relu")
    assert done.returncode == 0 and done.stderr.count("broken (broken-pkg 1.2)") == 1
    assert "The plugin broken (broken-pkg 1.2) may have one" in site.export("blur").stderr
    assert "no_such_module" in site.python("-m", "mx2onnx", "--list-plugins").stdout


def test_two_plugins_that_claim_one_operator_clash_only_when_it_is_needed(site):
    site.install("one")
    site.install("two", onnx="Neg")
    assert site.export("relu").stderr == ""
    assert "both one (one-pkg 1.2) and two (two-pkg 1.2)" in site.export("blur").stderr
    for first in ("one", "two"):
        done = site.python(
            "-c", f"import {first}_ops, mx2onnx; mx2onnx.convert('net-symbol.json', None, (2,))"
        )
        assert "claimed by both" in done.stderr


@pytest.mark.parametrize("name", ["a", "z"])
def test_an_override_wins_in_any_order(site, name):
    site.install("m")
    site.install(
        name, onnx="Neg", override=True, then=CONVERTER.format(op="relu", onnx="Neg", override=True)
    )
    for op in ("blur", "relu"):
        assert site.export(op).stderr == ""
        assert [node.op_type for node in site.model.graph.node] == ["Neg"]


def test_plugin_files(command, tmp_path):
    files = single("blur").save(tmp_path)
    (tmp_path / "json.py").write_text(CONVERTER.format(op="blur", onnx="Abs", override=False))
    assert command(*files, "--shape=2", "--plugin", tmp_path / "json.py")[0] == 0
    assert run("net.onnx", data=np.float32([-1, 2]))[0].tolist() == [1, 2]
    assert command(*files, "--shape=2")[0] == 1
    (tmp_path / "typo.py").write_text("def (")
    for plugin in (tmp_path / "typo.py", "gone.py", "no_such_module"):
        status, _, err = command(*files, "--plugin", plugin)
        assert status == 1 and f"The plugin {plugin} failed to import" in err
