"""The two checkpoint formats, as dicts of arrays and strings. docs/training.md states them."""

import functools
import itertools
import math
import os
import warnings
import zlib
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

import numpy as np

from sporeling._extras import require
from sporeling._protobuf import message_classes

Entries = dict[str, np.ndarray | str]

# Protobuf cannot hold 2 GiB in a message, so a tensor is cut into records of at most this size.
_RECORD_BYTES = 1 << 29
_MAX_RECORD_BYTES = 2**31 - 1
_MAX_RANK = 32
_RECORD_TAG = b"\x0a"
_CRC_TAG = b"crc_num"
_CRC_BYTES = 10
_TYPE_NAMES = {
    name.lower(): name
    for name in (
        *("Bool", "BFloat16", "Float16", "Float32", "Float64"),
        *(f"{kind}{bits}" for kind in ("Int", "UInt") for bits in (8, 16, 32, 64)),
    )
}


@functools.cache
def _messages() -> tuple[Any, Any]:
    """Build the classes of a whole checkpoint and of one record in it."""
    classes = message_classes(
        Tensor=["1 repeated int64 dims", "2 required string type", "3 required bytes content"],
        Record=["1 required string name", "2 required Tensor tensor"],
        Checkpoint=["1 repeated Record records"],
    )
    return classes["Checkpoint"], classes["Record"]


def _raw(array: np.ndarray) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def write_ckpt(path: str, entries: Entries, crc_check: bool) -> None:
    """Write MindSpore's format."""
    crc = 0
    with open(path, "wb") as file:
        for name, value in entries.items():
            if isinstance(value, str):
                dims, kind, content = [0], "str", _raw(np.array(value))
            elif value.dtype.name in _TYPE_NAMES:
                dims, kind, content = list(value.shape), _TYPE_NAMES[value.dtype.name], _raw(value)
            else:
                raise TypeError(f"A .ckpt file cannot hold '{name}', which is {value.dtype}.")
            for start in range(0, max(len(content), 1), _RECORD_BYTES):
                piece = bytes(content[start : start + _RECORD_BYTES])
                record = {"name": name, "tensor": {"dims": dims, "type": kind, "content": piece}}
                encoded = _messages()[0](records=[record]).SerializeToString()
                file.write(encoded)
                crc = zlib.crc32(encoded, crc) if crc_check else 0
        if crc_check:
            file.write(_CRC_TAG + crc.to_bytes(_CRC_BYTES, "big"))


def _frames(file: BinaryIO, crc_check: bool) -> Iterator[bytes]:
    """Cut the file into its records, none of which may claim more bytes than are left."""
    size, crc = os.fstat(file.fileno()).st_size, 0
    while left := size - (start := file.tell()):
        head = file.read(len(_CRC_TAG) + _CRC_BYTES)
        if head.startswith(_CRC_TAG) and left == len(_CRC_TAG) + _CRC_BYTES:
            if crc_check and int.from_bytes(head[len(_CRC_TAG) :], "big") != crc:
                raise ValueError("its CRC does not match its content")
            return
        if not head.startswith(_RECORD_TAG):
            hint = "" if start else _foreign_hint(head)
            raise ValueError(f"no record begins at byte {start}{hint}")
        digits = 1 + len(list(itertools.takewhile(lambda byte: byte & 0x80, head[1:])))
        length = sum((byte & 0x7F) << 7 * i for i, byte in enumerate(head[1 : 1 + digits]))
        if 1 + digits + length > min(left, _MAX_RECORD_BYTES):
            raise ValueError(f"it is cut short: the record at byte {start} claims {length} bytes")
        file.seek(start + 1 + digits)
        body = file.read(length)
        crc = zlib.crc32(body, zlib.crc32(head[: 1 + digits], crc)) if crc_check else 0
        yield body
    if crc_check:
        warnings.warn("The checkpoint was saved without a CRC, so none was checked.", stacklevel=2)


def _foreign_hint(head: bytes) -> str:
    signs = {
        "a zip archive, as PyTorch writes": head.startswith(b"PK"),
        "a pickle, which is never loaded": head.startswith(b"\x80"),
        "a Git LFS pointer in place of the download": head.startswith(b"version https"),
        "safetensors": head[8:9] == b"{",
    }
    return next((f" (it looks like {kind})" for kind, seen in signs.items() if seen), "")


def _parse(body: bytes) -> Any:
    record = _messages()[1]()
    try:
        record.ParseFromString(body)
    except require("google.protobuf.message", "checkpoint").DecodeError as error:
        raise ValueError("a record cannot be decoded") from error
    if not record.IsInitialized() or not isinstance(record.name, str):
        raise ValueError(f"the record {record.name[:80]!r} is not a named, plain tensor")
    return record


def _value(name: str, tensors: list[Any]) -> np.ndarray | str:
    kind, dims = tensors[0].type, list(tensors[0].dims)
    if any(tensor.type != kind or list(tensor.dims) != dims for tensor in tensors[1:]):
        raise ValueError(f"the records of '{name}' differ in shape or type")
    content = b"".join(tensor.content for tensor in tensors)
    if kind == "str":
        return content.decode("utf-32-le").rstrip("\0")
    if kind not in _TYPE_NAMES.values():
        raise ValueError(f"'{name}' has the unsupported type {kind[:80]!r}")
    is_bfloat16 = kind == "BFloat16"
    dtype = np.dtype(require("ml_dtypes", "bfloat16").bfloat16 if is_bfloat16 else kind.lower())
    dims = [] if dims == [0] and content else dims  # how 1.x marks a scalar
    possible = len(dims) <= _MAX_RANK and min(dims, default=0) >= 0
    if not possible or math.prod(dims) * dtype.itemsize != len(content):
        raise ValueError(f"'{name}' is {kind} {dims[:_MAX_RANK]}, but has {len(content)} bytes")
    array = np.frombuffer(content, np.uint8 if kind == "Bool" else dtype).reshape(dims)
    return array.astype(dtype, copy=False)


def read_ckpt(
    path: str, wanted: Callable[[str], bool], crc_check: bool
) -> Iterator[tuple[str, Any]]:
    """Read MindSpore's format, one entry at a time."""
    with open(path, "rb") as file:
        records = map(_parse, _frames(file, crc_check))
        for name, run in itertools.groupby(records, lambda record: record.name):
            if wanted(name):
                yield name, _value(name, [record.tensor for record in run])


def _safetensors_crc(arrays: Iterator[tuple[str, np.ndarray]]) -> str:
    crc = 0
    for name, array in arrays:
        crc = zlib.crc32(_raw(array), zlib.crc32(name.encode(), crc))
    return str(crc)


def write_safetensors(path: str, entries: Entries, crc_check: bool) -> None:
    """Write safetensors with MindSpore's metadata."""
    arrays = {}
    for name, value in entries.items():
        if isinstance(value, str):
            raise TypeError(f"A safetensors file cannot hold '{name}', which is a string.")
        arrays[name] = np.asarray(value, order="C")
    metadata = {"format": "ms"}
    if crc_check:
        metadata["crc_num"] = _safetensors_crc((name, arrays[name]) for name in sorted(arrays))
    try:
        require("safetensors.numpy", "checkpoint").save_file(arrays, path, metadata)
    except require("safetensors", "checkpoint").SafetensorError as error:
        raise OSError(f"The checkpoint could not be written: {error}") from error


def read_safetensors(
    path: str, wanted: Callable[[str], bool], crc_check: bool
) -> Iterator[tuple[str, Any]]:
    """Read safetensors, one entry at a time."""
    library = require("safetensors", "checkpoint")

    def read(name: str) -> tuple[str, np.ndarray]:
        kind = file.get_slice(name).get_dtype()
        if name in metadata and metadata.get("format") == "ms":
            raise ValueError(f"'{name}' has the unsupported type {metadata[name]!r}")
        if kind.startswith(("F4", "F6_", "F8")):
            raise ValueError(f"'{name}' has the unsupported type {kind!r}")
        if kind == "BF16":
            require("ml_dtypes", "bfloat16")  # which teaches NumPy the name
        return name, file.get_tensor(name)

    try:
        with library.safe_open(path, "np") as file:
            metadata, names = file.metadata() or {}, sorted(file.keys())
            if crc_check and "crc_num" not in metadata:
                warnings.warn("The checkpoint has no CRC, so none was checked.", stacklevel=2)
            elif crc_check and metadata["crc_num"] != _safetensors_crc(map(read, names)):
                raise ValueError("its CRC does not match its content")
            yield from map(read, filter(wanted, names))
    except library.SafetensorError as error:
        raise ValueError(str(error)) from error


FORMATS = {"ckpt": (read_ckpt, write_ckpt), "safetensors": (read_safetensors, write_safetensors)}
