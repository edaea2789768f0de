"""Reading params files of every age and kind."""

import io
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
from models import TYPE_FLAGS, array_bytes, params_bytes

from mx2onnx import ExportError, tensor
from mx2onnx.read import params as reader
from mx2onnx.read import sparse
from mx2onnx.read.params import read_params
from mx2onnx.testing import floats

SAVED = Path(__file__).parent / "saved"
MATRIX = np.array([[0, 0, 0], [1, 0, 2], [0, 0, 0], [0, 3, 0]], np.float32)


def loaded(path, data=None):
    if data is not None:
        path.write_bytes(data)
    return {name: array.load() for name, array in read_params(path).items()}


def assert_equal(got, expected):
    assert got.keys() == expected.keys()
    for name, array in expected.items():
        np.testing.assert_array_equal(got[name], array, strict=True)


@pytest.mark.parametrize("version", [0, 1, 2, 3])
def test_each_layout_and_type(tmp_path, version):
    arrays = {f"arg:a:{name}é": floats(2, 3, low=0, high=9, dtype=name) for name in TYPE_FLAGS}
    assert_equal(loaded(tmp_path / "p", params_bytes(arrays, version)), arrays)


def test_scalars_and_placeholders(tmp_path):
    stored = {
        "empty in 0.9": struct.pack("<I", 0),
        "empty in 1.x": struct.pack("<Iii", 0xF993FAC9, 0, 0),
        "unknown": struct.pack("<Iii", 0xF993FACA, 0, -1),
        "scalar": array_bytes(np.array(2.5), version=3),
    }
    assert_equal(loaded(tmp_path / "p", params_bytes(stored)), {"scalar": np.array(2.5)})


@pytest.mark.parametrize("name", ["1.9.1-list.params", "2.0.0b1-zip.params"])
@pytest.mark.parametrize("chunk_bytes", [8, 1 << 20])
def test_files_that_mxnet_wrote(monkeypatch, name, chunk_bytes):
    """tests/saved/write.py stored MATRIX in each way."""
    for module in (reader, sparse, tensor):
        monkeypatch.setattr(module, "CHUNK_BYTES", chunk_bytes)
    expected = {"dense": MATRIX, "half": MATRIX.astype(np.float16), "csr": MATRIX, "rows": MATRIX}
    assert_equal(loaded(SAVED / name), {**expected, "no rows": 0 * MATRIX, "no values": 0 * MATRIX})


def test_archives_that_numpy_wrote(tmp_path):
    arrays = {"arg:a": MATRIX.T, "aux:b": MATRIX.astype(">f8"), "c": np.array(3)}
    np.savez_compressed(tmp_path / "p.npz", **arrays)
    assert_equal(loaded(tmp_path / "p.npz"), {**arrays, "aux:b": MATRIX.astype(np.float64)})


def test_a_pickle_in_an_archive_is_never_opened(tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    np.savez(tmp_path / "p.npz", w=np.array([Touch()]))
    with pytest.raises(ExportError, match="pickled"):
        loaded(tmp_path / "p.npz")
    assert not (tmp_path / "ran").exists()


def test_every_truncation_is_refused(tmp_path):
    for name in ("1.9.1-list.params", "2.0.0b1-zip.params"):
        data = (SAVED / name).read_bytes()
        for length in range(0, len(data), 7):
            with pytest.raises(ExportError, match=r"cut\.params: "):
                loaded(tmp_path / "cut.params", data[:length])


def test_a_header_that_claims_more_than_the_archive_holds(tmp_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f4", "fortran_order": False, "shape": (10**9,)}
    )
    with zipfile.ZipFile(tmp_path / "p", "w") as archive:
        archive.writestr("w.npy", header.getvalue())
    with pytest.raises(ExportError, match="truncated"):
        read_params(tmp_path / "p")
