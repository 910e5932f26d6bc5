"""Saving and loading, the bytes of the format, and files that are cut, foreign or lying."""

import contextlib
import io
import json
import os
import pickle
import struct
import subprocess
import sys
import tracemalloc
import zipfile
import zlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from safetensors import safe_open
from safetensors.numpy import save_file

import sporeling as ms
from sporeling import Parameter, Tensor, nn
from sporeling.train import _formats

formats = pytest.mark.parametrize("format", ["ckpt", "safetensors"])
DTYPES = "bool_ int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64"


def varint(n):
    return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)


def field(number, content):
    return varint(number << 3 | 2) + varint(len(content)) + content


def record(name, dims, kind, content, more=b""):
    """One record, encoded by hand from the protobuf wire format."""
    sizes = b"".join(b"\x08" + varint(size % 2**64) for size in dims)
    return field(1, field(1, name) + field(2, sizes + field(2, kind) + field(3, content)) + more)


def safetensors(shape, end, content):
    header = json.dumps({"w": {"dtype": "F32", "shape": shape, "data_offsets": [0, end]}}).encode()
    return struct.pack("<Q", len(header)) + header + content


def loaded(path, content, **options):
    path.write_bytes(content)
    return ms.load_checkpoint(path, **options)


@formats
def test_every_dtype_comes_back_bit_for_bit(tmp_path, format):
    bits = Tensor(np.random.default_rng(0).integers(0, 256, (3, 16), np.uint8))
    saved = {
        name: bits > 99 if name == "bool_" else ms._core.bitcast(bits, getattr(ms, name))
        for name in DTYPES.split()
    }
    saved |= {"strided": bits.T[::2], "scalar": Tensor(1.5), "空": ms.ops.zeros((0, 2))}
    ms.save_checkpoint(saved, str(tmp_path / "modèle 模型"), crc_check=True, format=format)
    values = ms.load_checkpoint(tmp_path / f"modèle 模型.{format}", crc_check=True, format=format)
    assert values.keys() == saved.keys()
    for name, value in values.items():
        assert isinstance(value, Parameter) and value.name == name
        assert (value.dtype, value.shape) == (saved[name].dtype, saved[name].shape)
        assert value.asnumpy().tobytes() == saved[name].asnumpy().tobytes()


def test_the_bytes_are_mindspores(tmp_path):
    entries = [{"name": "w", "data": Tensor([[1.0, 2.0]])}]
    extras = {"epoch": 3, "note": "hé"}
    ms.save_checkpoint(entries, tmp_path / "a.ckpt", append_dict=extras, crc_check=True)
    body = record(b"w", [1, 2], b"Float32", struct.pack("<2f", 1, 2), varint(1000 << 3) + b"\2")
    body += record(b"epoch", [], b"Int64", struct.pack("<q", 3))
    body += record(b"note", [0], b"str", "hé".encode("utf-32-le"))
    trailer = b"crc_num" + zlib.crc32(body).to_bytes(10, "big")
    assert (tmp_path / "a.ckpt").read_bytes() == body + trailer
    assert ms.load_checkpoint(tmp_path / "a.ckpt")["note"] == "hé"
    with pytest.raises(ValueError, match="CRC"):
        loaded(tmp_path / "b.ckpt", body.replace(b"w", b"v") + trailer, crc_check=True)


def test_old_scalars_and_tensors_in_pieces(tmp_path, monkeypatch):
    pieces = record(b"w", [3], b"Int16", b"\1\0\2\0") + record(b"w", [3], b"Int16", b"\3\0")
    values = loaded(tmp_path / "a.ckpt", record(b"n", [0], b"Int8", b"\7") + pieces)
    assert (values["n"].tolist(), values["w"].tolist()) == (7, [1, 2, 3])
    monkeypatch.setattr(_formats, "_RECORD_BYTES", 4)
    ms.save_checkpoint([values["w"]], tmp_path / "b.ckpt")
    assert (tmp_path / "b.ckpt").read_bytes() == pieces


@formats
def test_a_file_cut_anywhere_is_refused(tmp_path, format):
    path = tmp_path / f"a.{format}"
    values = {"w": Tensor(np.arange(20.0)), "b": Tensor([1])}
    ms.save_checkpoint(values, path, append_dict={"epoch": 2})
    content = path.read_bytes()
    for size in range(len(content)):
        with pytest.raises(ValueError, match=rf"a\.{format}"):
            loaded(path, content[:size])


def test_a_checkpoints_bytes_inside_another_are_no_trailer(tmp_path):
    inner = np.frombuffer(b"crc_num" + bytes(10), np.uint8)
    ms.save_checkpoint({"inner": Tensor(inner)}, tmp_path / "a.ckpt")
    assert_array_equal(ms.load_checkpoint(tmp_path / "a.ckpt")["inner"].asnumpy(), inner)


def test_a_map_tensor_is_refused_only_if_it_is_chosen(tmp_path):
    content = field(1, field(1, b"ids") + field(3, b"")) + record(b"w", [1], b"Int8", b"\5")
    assert loaded(tmp_path / "a.ckpt", content, filter_prefix="ids")["w"].item() == 5
    with pytest.raises(ValueError, match="map tensor"):
        loaded(tmp_path / "a.ckpt", content)


def test_the_crc_of_safetensors_takes_a_count_as_that_many_zeros(tmp_path):
    path = tmp_path / "a.safetensors"
    extras = {"debt": -1, "step": 70001}
    ms.save_checkpoint({"w": Tensor([1], ms.uint8)}, path, append_dict=extras, crc_check=True)
    theirs = zlib.crc32(b"debt" + b"\xff" * 8 + b"step" + bytes(70001) + b"w\1")
    with safe_open(path, "np") as file:
        assert file.metadata()["crc_num"] == str(theirs)
        arrays = {name: file.get_tensor(name) for name in ("debt", "step", "w")}
    plain = zlib.crc32(b"debt" + b"\xff" * 8 + b"step" + struct.pack("<q", 70001) + b"w\1")
    for crc in theirs, plain:
        save_file(arrays, path, {"format": "ms", "crc_num": str(crc)})
        assert ms.load_checkpoint(path, crc_check=True)["step"].item() == 70001
    save_file(arrays | {"step": np.array(2**62)}, path, {"crc_num": str(theirs)})
    with pytest.raises(ValueError, match="CRC"):
        ms.load_checkpoint(path, crc_check=True)


@formats
def test_a_generator_is_saved_as_its_state(tmp_path, format):
    generator = ms.Generator().manual_seed(11)
    ms.save_checkpoint([], tmp_path / f"a.{format}", append_dict={"noise": generator})
    assert ms.load_checkpoint(tmp_path / f"a.{format}")["noise"].tolist() == [11] + [0] * 15


def zipped():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("data.pkl", pickle.dumps({}))
    return file.getvalue()


BAD_FILES = {
    "huge shape": ("ckpt", record(b"w", [2**40], b"Float32", bytes(4)), "has 4 bytes"),
    "overflowing shape": ("ckpt", record(b"w", [2**32, 2**32], b"Int8", b""), "has 0 bytes"),
    "huge and empty": ("ckpt", record(b"w", [0, 2**62, 2**62], b"Int8", b""), "cannot be read"),
    "negative sizes": ("ckpt", record(b"w", [-2, -2], b"Int8", bytes(4)), "has 4 bytes"),
    "too much": ("ckpt", record(b"w", [1], b"Int8", bytes(2)), "has 2 bytes"),
    "unknown type": ("ckpt", record(b"w", [1], b"object", bytes(8)), "unsupported type"),
    "bad text": ("ckpt", record(b"w", [0], b"str", b"abc"), "cannot be read"),
    "bad name": ("ckpt", record(b"\xff", [1], b"Int8", b"1"), "cannot be read"),
    "huge record": ("ckpt", b"\x0a" + varint(2**31 - 9) + bytes(9), "cut short"),
    "pickle": ("ckpt", pickle.dumps({"w": 1}), "pickle"),
    "pytorch": ("ckpt", zipped(), "PyTorch"),
    "pointer": ("ckpt", b"version https://git-lfs", "Git LFS"),
    "web page": ("ckpt", b"\n<!DOCTYPE html>" + b" " * 99, "cannot be read"),
    "other format": ("ckpt", safetensors([1], 4, bytes(4)), "safetensors"),
    "huge tensor": ("safetensors", safetensors([2**38], 2**40, bytes(4)), "cannot be read"),
    "wrong shape": ("safetensors", safetensors([2**38], 4, bytes(4)), "cannot be read"),
    "huge header": ("safetensors", struct.pack("<Q", 2**40) + b"{}", "cannot be read"),
}


@pytest.mark.parametrize(("format", "content", "words"), BAD_FILES.values(), ids=BAD_FILES)
def test_foreign_and_lying_files(tmp_path, format, content, words):
    with pytest.raises(ValueError, match=words):
        loaded(tmp_path / f"a.{format}", content)


@formats
def test_mutated_files_load_or_are_refused_in_little_memory(tmp_path, format):
    path, random = tmp_path / f"a.{format}", np.random.default_rng(0)
    ms.save_checkpoint({"w": Tensor(np.ones((2, 3))), "b": Tensor([True])}, path)
    content = np.frombuffer(path.read_bytes(), np.uint8)
    tracemalloc.start()
    try:
        for _ in range(300):
            mutated = content.copy()
            mutated[random.integers(len(content), size=2)] = random.integers(256, size=2)
            with contextlib.suppress(ValueError):
                values = loaded(path, mutated.tobytes()).values()
                assert sum(value.nbytes for value in values) < len(content)
        assert tracemalloc.get_traced_memory()[1] < 16 << 20
    finally:
        tracemalloc.stop()


@formats
@pytest.mark.parametrize("reaction", ["SIG_IGN", "SIG_DFL"], ids=["full disk", "kill"])
def test_a_failed_save_leaves_the_previous_file(tmp_path, format, reaction):
    path = tmp_path / f"a.{format}"
    ms.save_checkpoint({"w": Tensor(1.0)}, path)
    program = f"""
import resource, signal, sporeling as ms
save = ms.save_checkpoint
signal.signal(signal.SIGXFSZ, signal.{reaction})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
try:
    save({{"w": ms.ops.ones(9999)}}, {str(path)!r})
except OSError:
    raise SystemExit(3)
"""
    status = subprocess.run([sys.executable, "-Bc", program], timeout=120).returncode
    assert status == 3 if reaction == "SIG_IGN" else status < 0
    assert ms.load_checkpoint(path)["w"].item() == 1
    assert status < 0 or os.listdir(tmp_path) == [path.name]


def test_a_save_in_the_background_takes_the_values_of_its_call(tmp_path):
    weight = Parameter([1.0], "w")
    ms.save_checkpoint([weight], tmp_path / "a.ckpt", async_save=True)
    weight[0] = 2
    assert ms.load_checkpoint(tmp_path / "a.ckpt")["w"].item() == 1
    assert not ms.async_ckpt_thread_status()


def test_choosing_entries(tmp_path):
    path = tmp_path / "a.ckpt"
    ms.save_checkpoint(
        dict.fromkeys(["a.x", "a.y", "b", "c"], Tensor(1)), path, choice_func="c".__ne__
    )
    assert list(ms.load_checkpoint(path, filter_prefix="a.")) == ["b"]
    assert list(ms.load_checkpoint(path, specify_prefix="a", choice_func="a.x".__ne__)) == ["a.y"]
    with pytest.raises(ValueError, match="does not exist"):
        ms.load_checkpoint(tmp_path / "b.ckpt")
    with pytest.raises(ValueError, match=r"a\.ckpt' does"):
        ms.load_checkpoint(tmp_path / "a")
    with pytest.raises(ValueError, match="is a folder"):
        ms.load_checkpoint(tmp_path)


@formats
def test_saving_again_keeps_a_files_permissions(tmp_path, format):
    path = tmp_path / f"a.{format}"
    path.touch()
    path.chmod(0o640)
    ms.save_checkpoint({"w": Tensor(1.0)}, path)
    assert path.stat().st_mode & 0o777 == 0o640


def test_loading_into_a_network():
    net = nn.Dense(1, 1, "zeros", "zeros")
    values = {"moments.net.weight": Tensor([[9.0]]), "net.weight": Tensor([[2.0]], ms.float16)}
    with pytest.warns(UserWarning, match="not loaded: bias"):
        missing, _ = ms.load_param_into_net(net, values)
    assert (missing, net.weight.item(), net.weight.dtype) == (["bias"], 2, ms.float32)
    for bias in Tensor([1.0, 1.0]), Tensor([1]):
        with pytest.raises(RuntimeError, match="'bias' must have the same shape and type"):
            ms.load_param_into_net(net, {"weight": Tensor([[5.0]]), "bias": bias})
    assert net.weight.item() == 2


def test_parameters_of_one_name_are_kept_apart(tmp_path):
    def pair():
        both = nn.Cell(auto_prefix=False)
        both.first, both.second = nn.Dense(2, 2), nn.Dense(2, 2)
        return both

    saved, restored = pair(), pair()
    ms.save_checkpoint(saved, tmp_path / "a.ckpt")
    ms.load_checkpoint(tmp_path / "a.ckpt", restored)
    for a, b in zip(saved.get_parameters(), restored.get_parameters(), strict=True):
        assert_array_equal(a.asnumpy(), b.asnumpy())
