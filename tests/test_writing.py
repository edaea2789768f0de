"""Whatever happens while writing, nothing is lost."""

import os
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from models import Net, classifier, run

import mx2onnx
from mx2onnx import ExportError
from mx2onnx.testing import floats
from mx2onnx.write import streaming

X = floats(2, 300)


def wide(seed):
    net = Net()
    net.dense("fc", net.var("data"), 300, 40)
    net.params["fc_weight"] += seed
    return net


def results(net):
    return run(mx2onnx.convert(net.json(), net.params), data=X)[0].tobytes()


def script(code, *arguments):
    return subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True
    )


def test_the_same_inputs_give_the_same_bytes(tmp_path):
    files = classifier().save(tmp_path)
    for seed in "12":
        words = [sys.executable, "-m", "mx2onnx", *files, "-o", tmp_path / seed]
        subprocess.run(
            words, env={**os.environ, "PYTHONHASHSEED": seed}, check=True, capture_output=True
        )
    assert (tmp_path / "1").read_bytes() == (tmp_path / "2").read_bytes()


def test_past_protobufs_limit_the_weights_go_beside_the_model(tmp_path, monkeypatch):
    net, expected = wide(0), results(wide(0))
    monkeypatch.setattr(streaming, "PROTOBUF_LIMIT", 10_000)
    for _ in range(2):
        path = mx2onnx.export(net.json(), net.params, path=tmp_path / "m.onnx")
        assert sorted(os.listdir(tmp_path)) == ["m.onnx", "m.onnx.data"]
    onnx.checker.check_model(path, full_check=True)
    assert path.stat().st_size < 1000 and run(path, data=X)[0].tobytes() == expected
    with pytest.raises(ExportError, match="Use `export`"):
        results(net)


@pytest.mark.parametrize("external", [False, True])
def test_a_full_disk_leaves_the_old_model(tmp_path, external):
    path = tmp_path / "out" / "m.onnx"
    path.parent.mkdir()
    mx2onnx.export(*wide(0).save(tmp_path), path=path, external_data=external)
    before = {file.name: file.read_bytes() for file in path.parent.iterdir()}
    code = (
        "import resource, sys; from mx2onnx.cli import commands, main;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)); sys.exit(main())"
    )
    done = script(code, *wide(1).save(tmp_path), "-o", path, *["--external-data"] * external)
    assert done.returncode == 1 and "m.onnx: cannot write the model" in done.stderr
    assert {file.name: file.read_bytes() for file in path.parent.iterdir()} == before


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize(
    ("external", "renames"), [(False, 0), *((True, count) for count in range(4))]
)
def test_being_stopped_at_any_step_leaves_a_whole_model(tmp_path, stop, external, renames):
    path = tmp_path / "m.onnx"
    mx2onnx.export(*wide(0).save(tmp_path), path=path, external_data=external)
    code = f"""if True:
        import itertools, os, signal, sys
        from mx2onnx.cli import commands, main
        replace, calls = os.replace, itertools.count()
        def stopping(*paths):
            if next(calls) == {renames}:
                signal.raise_signal({int(stop)})
            replace(*paths)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        os.replace = stopping
        sys.exit(main())"""
    done = script(code, *wide(1).save(tmp_path), "-o", path, *["--external-data"] * external)
    assert (
        done.returncode == (130 if stop == signal.SIGINT else -stop)
        and "Traceback" not in done.stderr
    )
    assert run(path, data=X)[0].tobytes() == results(wide(0 if renames < 2 else 1))


def test_unwritable_targets(tmp_path):
    files = classifier().save(tmp_path)
    for path in (tmp_path, tmp_path / "nowhere" / "m.onnx", files[0] / "m.onnx", ""):
        with pytest.raises(ExportError, match="cannot write the model"):
            mx2onnx.export(*files, path=path)


def test_the_models_own_files_are_never_overwritten(command, tmp_path):
    symbol, params = classifier().save(tmp_path)
    before = symbol.read_bytes(), params.read_bytes()
    os.symlink(params, "link.onnx")
    os.link(params, "m.onnx.data")
    for target in (symbol, params, "link.onnx", "m.onnx"):
        status, _, err = command(symbol, params, "-o", target, "--external-data")
        assert status == 1 and "own files" in err
    assert (symbol.read_bytes(), params.read_bytes()) == before


def test_permissions_are_the_usual_ones_or_those_of_the_old_file(tmp_path):
    files = classifier().save(tmp_path)
    path = mx2onnx.export(*files, path=tmp_path / "m.onnx")
    assert path.stat().st_mode == files[0].stat().st_mode
    path.chmod(0o640)
    assert stat.S_IMODE(mx2onnx.export(*files, path=path).stat().st_mode) == 0o640


def test_threads_do_not_disturb_each_other_nor_the_callers_arrays(tmp_path):
    nets = [wide(seed) for seed in range(8)]
    for array in (array for net in nets for array in net.params.values()):
        array.flags.writeable = False

    def export(index):
        net = nets[index]
        mx2onnx.export(net.json(), net.params, path=tmp_path / "shared.onnx")
        return mx2onnx.export(net.json(), net.params, path=tmp_path / f"{index}.onnx")

    with ThreadPoolExecutor(8) as pool:
        written = [run(path, data=X)[0].tobytes() for path in pool.map(export, range(8))]
    assert written == [results(net) for net in nets]
    assert run(tmp_path / "shared.onnx", data=X)[0].tobytes() in written
    assert np.array_equal(nets[3].params["fc_weight"], wide(3).params["fc_weight"])
