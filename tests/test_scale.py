"""Large graphs and large claims, each in a process with a cap on memory and time."""

import struct
import subprocess
import sys

import onnx
import pytest
from models import Net, params_bytes

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")

# The cap is on top of what the imports take, which depends on the machine.
CAPPED = """if True:
    import resource, sys
    from mx2onnx import registry
    from mx2onnx.cli import commands, main
    registry.names()
    cap = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    cap += int(sys.argv.pop(1)) << 20
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    sys.exit(main())"""


def export(files, *flags, megabytes=100):
    words = [
        sys.executable,
        "-c",
        CAPPED,
        megabytes,
        *files,
        "-o",
        files[0].with_name("m.onnx"),
        *flags,
    ]
    return subprocess.run(list(map(str, words)), capture_output=True, text=True, timeout=200)


def dense_header(*shape):
    return struct.pack(f"<Iii{len(shape)}qiii", 0xF993FAC9, 0, len(shape), *shape, 1, 0, 0)


@pytest.mark.parametrize(
    "data",
    [
        params_bytes({"w": dense_header(10**5, 10**5)}),
        params_bytes({"w": dense_header(2**62, 2**62)}),
        params_bytes({"w": struct.pack("<Iii", 0xF993FAC9, 0, 2**30)}),
        struct.pack("<QQQ", 0x112, 0, 2**60),
        params_bytes({"w": dense_header(0)})[:-9] + struct.pack("<Q", 2**60),
    ],
    ids=["values", "overflow", "rank", "arrays", "name"],
)
def test_a_header_that_claims_too_much_allocates_nothing(tmp_path, data):
    net = Net()
    net.op("relu", "relu", net.var("w"))
    files = net.save(tmp_path)
    files[1].write_bytes(data)
    done = export(files)
    assert (
        done.returncode == 1
        and "net-0000.params: " in done.stderr
        and "Traceback" not in done.stderr
    )


def test_a_trillion_zeros_are_not_computed(tmp_path):
    net = Net()
    zeros = net.op(
        "_plus_scalar", "plus", net.op("_zeros", "zeros", shape=(10**6, 10**6)), scalar=1
    )
    net.op("broadcast_add", "sum", net.var("data"), net.op("sum", "total", zeros))
    assert export(net.save(tmp_path), "--shape", "2").returncode == 0
    assert (tmp_path / "m.onnx").stat().st_size < 2000


def test_weights_stream(tmp_path):
    net = Net()
    net.op(
        "FullyConnected",
        "fc",
        net.var("data"),
        net.var("w"),
        num_hidden=10**4,
        no_bias=True,
        flatten=False,
    )
    files = net.save(tmp_path)
    with files[1].open("wb") as file:  # 200 MB of zeros, which take no room on most disks.
        file.write(struct.pack("<QQQ", 0x112, 0, 1) + dense_header(10**4, 5000))
        file.seek(2 * 10**8, 1)
        file.write(struct.pack("<QQ", 1, 1) + b"w")
    assert export(files, "--shape", "N,T,5000", megabytes=60).returncode == 0
    assert (tmp_path / "m.onnx").stat().st_size > 2 * 10**8
    (tmp_path / "m.onnx").unlink()


def test_weights_stream_while_they_are_scaled_and_halved(tmp_path):
    net = Net()
    y = net.op("FullyConnected", "fc", net.var("data"), net.var("w"), num_hidden=5000, no_bias=True)
    net.op("_mul_scalar", "scaled", y, scalar=3)
    files = net.save(tmp_path)
    with files[1].open("wb") as file:
        file.write(struct.pack("<QQQ", 0x112, 0, 1) + dense_header(5000, 5000))
        file.seek(10**8, 1)
        file.write(struct.pack("<QQ", 1, 1) + b"w")
    assert export(files, "--precision", "float16", megabytes=60).returncode == 0
    assert 5 * 10**7 < (tmp_path / "m.onnx").stat().st_size < 5.1 * 10**7
    (tmp_path / "m.onnx").unlink()


@pytest.mark.parametrize(
    ("op", "attrs", "left"),
    [("LeakyReLU", {"act_type": "gelu"}, ["Add"]), ("softmax", {}, ["Softmax", "Add"])],
)
def test_folding_a_large_weight_takes_little_memory(tmp_path, op, attrs, left):
    net = Net()
    folded = net.op(op, "of_weight", net.weight("w", 3000, 3000), **attrs)
    net.op("broadcast_add", "sum", net.var("data"), folded)
    assert export(net.save(tmp_path), "--shape", "1,1", megabytes=100).returncode == 0
    assert [node.op_type for node in onnx.load(tmp_path / "m.onnx").graph.node] == left


def test_a_chain_of_50000_nodes(tmp_path):
    net = Net()
    x = net.var("data")
    for index in range(50_000):
        x = net.op("tanh" if index % 2 else "sin", "step", x)
    assert export(net.save(tmp_path), "--shape", "N,3", megabytes=1000).returncode == 0
    assert len(onnx.load(tmp_path / "m.onnx").graph.node) == 50_000
