"""The two checkpoint formats, as dicts of tensors and strings. docs/training.md states them.

Elements pass straight between the file and a tensor's memory. The formats' libraries copy them
several times on the way, and end the process when one of those copies does not fit.
"""

import itertools
import json
import math
import os
import warnings
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import BinaryIO, NamedTuple

import numpy as np

from sporeling import _core
from sporeling._extras import require
from sporeling.common import dtype as mstype
from sporeling.common.tensor import Tensor

Entries = dict[str, Tensor | str]
Chooser = Callable[[str], bool]

# Protobuf cannot hold 2 GiB in a message, so a tensor is cut into records of at most this size.
_RECORD_BYTES = 1 << 29
_MAX_RANK = 32
_CRC_TAG = b"crc_num"
_CRC_BYTES = 10
_CRC_POLYNOMIAL = 0xEDB88320
# Protobuf's keys: a field's number times 8, plus 2 if it has a length or 0 if it is an integer.
_RECORD = _NAME = _PACKED_DIMS = 0x0A
_TENSOR = _TYPE = 0x12
_CONTENT = 0x1A
_DIM = 0x08
# A field of our own in the first record, which MindSpore skips: how many entries come after it.
_FOLLOWERS = 1000 << 3

_SAFETENSORS_TYPES = {
    "BOOL": mstype.bool_,
    "BF16": mstype.bfloat16,
    "C64": mstype.complex64,
    **{f"F{bits}": getattr(mstype, f"float{bits}") for bits in (16, 32, 64)},
    **{f"I{bits}": getattr(mstype, f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"U{bits}": getattr(mstype, f"uint{bits}") for bits in (8, 16, 32, 64)},
}
_CKPT_TYPES = {str(dtype): dtype for dtype in _SAFETENSORS_TYPES.values() if not dtype.is_complex}


class _Stored(NamedTuple):
    """Where in a file the bytes of an entry lie, or of one record of it."""

    name: str
    kind: str
    dims: list[int]
    spans: list[range]


def _raw(x: Tensor) -> np.ndarray:
    """Return the bytes in row-major order. Those of a contiguous tensor on the CPU are shared."""
    return x.asnumpy().reshape(-1).view(np.uint8)


def _bytes(file: BinaryIO, span: range) -> bytes:
    file.seek(span.start)
    return file.read(len(span))


def _tensor(file: BinaryIO, stored: _Stored, types: dict[str, mstype.Type]) -> Tensor:
    name, kind, dims, spans = stored
    if kind not in types:
        raise ValueError(f"'{name}' has the unsupported type {kind[:80]!r}")
    size = sum(map(len, spans))
    possible = len(dims) <= _MAX_RANK and all(0 <= dim < 2**63 for dim in dims)
    if not possible or math.prod(dims) * types[kind].itemsize != size:
        raise ValueError(f"'{name}' is {kind} {dims[:_MAX_RANK]}, but has {size} bytes")
    x = _core.empty(dims, types[kind], "CPU")
    raw = rest = _raw(x)
    for span in spans:
        file.seek(span.start)
        if file.readinto(rest[: len(span)]) != len(span):  # type: ignore[attr-defined]
            raise ValueError(f"it is cut short within '{name}'")
        rest = rest[len(span) :]
    if x.dtype is mstype.bool_:
        # Kernels rely on a boolean being 0 or 1.
        np.minimum(raw, 1, out=raw)
    return x


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)


def _field(key: int, start: bytes, more: int = 0) -> bytes:
    """Return the beginning of a field that holds `start` and `more` further bytes."""
    return _varint(key) + _varint(len(start) + more) + start


def _ckpt_pieces(name: str, value: Tensor | str, followers: int) -> Iterator[bytes | memoryview]:
    if isinstance(value, str):
        dims, kind, content = [0], "str", np.array([value]).view(np.uint8)
    elif str(value.dtype) in _CKPT_TYPES:
        dims, kind, content = list(value.shape), str(value.dtype), _raw(value)
    else:
        raise TypeError(f"A .ckpt file cannot hold '{name}', which is {value.dtype!r}.")
    layout = b"".join(_varint(_DIM) + _varint(dim) for dim in dims) + _field(_TYPE, kind.encode())
    for start in range(0, max(len(content), 1), _RECORD_BYTES):
        piece = content[start : start + _RECORD_BYTES].data
        count = _varint(_FOLLOWERS) + _varint(followers) if followers and not start else b""
        tensor = _field(_TENSOR, layout + _field(_CONTENT, b"", len(piece)), len(piece))
        yield _field(_RECORD, _field(_NAME, name.encode()) + tensor, len(piece) + len(count))
        yield piece
        yield count


def write_ckpt(file: BinaryIO, entries: Entries, crc_check: bool) -> None:
    """Write MindSpore's format."""
    crc = 0
    for i, (name, value) in enumerate(entries.items()):
        for piece in _ckpt_pieces(name, value, 0 if i else len(entries) - 1):
            file.write(piece)
            crc = zlib.crc32(piece, crc) if crc_check else 0
    if crc_check:
        file.write(_CRC_TAG + crc.to_bytes(_CRC_BYTES, "big"))


def _read_varint(file: BinaryIO, end: int) -> int:
    value = 0
    for shift in range(0, 70, 7):
        if file.tell() >= end or not (byte := file.read(1)):
            break
        value |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return value
    raise ValueError(f"it is cut short or damaged at byte {file.tell()}")


def _fields(file: BinaryIO, message: range) -> Iterator[tuple[int, range]]:
    """Yield the key of each field, and where its value lies."""
    position = message.start
    while position < message.stop:
        file.seek(position)
        key, start = _read_varint(file, message.stop), file.tell()
        if key & 7 not in (0, 2):
            raise ValueError(f"the field at byte {position} cannot be decoded")
        number = _read_varint(file, message.stop)
        value = range(file.tell(), file.tell() + number) if key & 7 else range(start, file.tell())
        if value.stop > message.stop:
            raise ValueError(f"it is cut short: the field at byte {position} claims {number} bytes")
        yield key, value
        position = value.stop


def _integers(file: BinaryIO, span: range) -> Iterator[int]:
    file.seek(span.start)
    while file.tell() < span.stop:
        yield _read_varint(file, span.stop)


def _record(file: BinaryIO, span: range) -> tuple[_Stored, int]:
    """Return what a record holds, and how many entries it says come after it."""
    outer = {key: x for key, x in _fields(file, span) if key in (_NAME, _TENSOR, _FOLLOWERS)}
    if _NAME not in outer:
        raise ValueError(f"the record at byte {span.start} has no name")
    dims: list[int] = []
    kind, spans = "" if _TENSOR in outer else "map tensor", []
    for key, value in _fields(file, outer.get(_TENSOR, range(0))):
        if key in (_DIM, _PACKED_DIMS) and len(dims) <= _MAX_RANK:
            dims += itertools.islice(_integers(file, value), _MAX_RANK + 1)
        elif key == _TYPE:
            kind = _bytes(file, value).decode()
        elif key == _CONTENT:
            spans = [value]
    followers = next(_integers(file, outer.get(_FOLLOWERS, range(0))), 0)
    return _Stored(_bytes(file, outer[_NAME]).decode(), kind, dims, spans), followers


def _ckpt_entries(file: BinaryIO, whole: range) -> tuple[list[_Stored], int]:
    """Return the entries, and where the last one ends. Only a CRC may come after it."""
    entries: list[_Stored] = []
    promised = end = 0
    trailer = whole[-len(_CRC_TAG) - _CRC_BYTES :]
    for key, span in _fields(file, whole):
        if key != _RECORD:
            raise ValueError(f"no record begins before byte {span.start}")
        record, followers = _record(file, span)
        if not entries or record.name != entries[-1].name:
            entries.append(record)
        elif (record.kind, record.dims) == (entries[-1].kind, entries[-1].dims):
            entries[-1].spans.extend(record.spans)
        else:
            raise ValueError(f"the records of '{record.name}' differ in shape or type")
        promised = max(promised, len(entries) + followers)
        if (end := span.stop) == trailer.start and _bytes(file, trailer).startswith(_CRC_TAG):
            break
    if len(entries) < promised:
        raise ValueError(f"it is cut short: it has {len(entries)} of its {promised} entries")
    return entries, end


def _foreign_hint(head: bytes) -> str:
    signs = {
        "a zip archive, as PyTorch writes": head.startswith(b"PK"),
        "a pickle, which is never loaded": head.startswith(b"\x80"),
        "a Git LFS pointer in place of the download": head.startswith(b"version https"),
        "safetensors": head[8:9] == b"{",
    }
    return next((f" (it looks like {kind})" for kind, seen in signs.items() if seen), "")


def _crc_of(file: BinaryIO, span: range) -> int:
    crc = 0
    for start in span[:: 1 << 20]:
        crc = zlib.crc32(_bytes(file, range(start, min(start + (1 << 20), span.stop))), crc)
    return crc


def _check_crc(stated: str | None, accepted: Iterable[int]) -> None:
    if stated is None:
        warnings.warn("The checkpoint was saved without a CRC, so none was checked.", stacklevel=2)
    elif stated not in map(str, accepted):
        raise ValueError("its CRC does not match its content")


def read_ckpt(path: str, wanted: Chooser, crc_check: bool) -> Iterator[tuple[str, Tensor | str]]:
    """Read MindSpore's format, one entry at a time."""
    with open(path, "rb") as file:
        whole = range(os.fstat(file.fileno()).st_size)
        if (head := file.read(16)) and head[0] != _RECORD:
            raise ValueError(f"no record begins at byte 0{_foreign_hint(head)}")
        entries, end = _ckpt_entries(file, whole)
        if crc_check:
            digits = _bytes(file, whole[end + len(_CRC_TAG) :])
            stated = str(int.from_bytes(digits, "big")) if digits else None
            _check_crc(stated, [_crc_of(file, whole[:end])] if stated else [])
        for entry in entries:
            if not wanted(entry.name):
                continue
            if entry.kind == "str":
                content = b"".join(_bytes(file, span) for span in entry.spans)
                yield entry.name, content.decode("utf-32-le").rstrip("\0")
            else:
                # This is how 1.x marks a scalar.
                dims = [] if entry.dims == [0] and any(entry.spans) else entry.dims
                yield entry.name, _tensor(file, entry._replace(dims=dims), _CKPT_TYPES)


def _crc_after_zeros(crc: int, count: int) -> int:
    """Return `zlib.crc32(bytes(count), crc)`, in a time that follows the digits of `count`."""

    def product(a: int, b: int) -> int:
        total = 0
        for bit in reversed(range(32)):
            total ^= b if a >> bit & 1 else 0
            b = b >> 1 ^ (_CRC_POLYNOMIAL if b & 1 else 0)
        return total

    # A zero byte multiplies the register by x**8. The highest bit stands for x**0.
    register, power = crc ^ 0xFFFFFFFF, 1 << 23
    for bit in range(count.bit_length()):
        register = product(register, power) if count >> bit & 1 else register
        power = product(power, power)
    return register ^ 0xFFFFFFFF


def _safetensors_crcs(tensors: Iterable[tuple[str, Tensor]]) -> tuple[int, int]:
    """Return the CRC of the names and values as MindSpore computes it, and that of their bytes.

    They differ in an integer n without axes, for which MindSpore takes n zero bytes.
    """
    theirs = plain = 0
    for name, x in tensors:
        agreed, label, raw = theirs == plain, name.encode(), _raw(x).data
        plain = zlib.crc32(raw, zlib.crc32(label, plain))
        if not x.ndim and isinstance(x.dtype, mstype.Int | mstype.UInt) and x.item() >= 0:
            theirs = _crc_after_zeros(zlib.crc32(label, theirs), x.item())
        else:
            theirs = plain if agreed else zlib.crc32(raw, zlib.crc32(label, theirs))
    return theirs, plain


def write_safetensors(file: BinaryIO, entries: Entries, crc_check: bool) -> None:
    """Write safetensors with MindSpore's metadata. Entries of one width keep their order."""
    kinds = {dtype: kind for kind, dtype in _SAFETENSORS_TYPES.items()}
    tensors: dict[str, Tensor] = {}
    for name, value in entries.items():
        if isinstance(value, str) or value.dtype not in kinds or name == "__metadata__":
            found = "a string" if isinstance(value, str) else value.dtype
            raise TypeError(f"A safetensors file cannot hold '{name}', which is {found}.")
        tensors[name] = value
    metadata = {"format": "ms"}
    if crc_check:
        metadata["crc_num"] = str(_safetensors_crcs((n, tensors[n]) for n in sorted(tensors))[0])
    # The widest first, which keeps each one aligned for readers that map the file.
    tensors = dict(sorted(tensors.items(), key=lambda item: -item[1].dtype.itemsize))
    # MindSpore needs the header in the order of the offsets.
    bounds = itertools.accumulate((x.nbytes for x in tensors.values()), initial=0)
    fields = {
        name: {"dtype": kinds[x.dtype], "shape": x.shape, "data_offsets": offsets}
        for (name, x), offsets in zip(tensors.items(), itertools.pairwise(bounds), strict=True)
    }
    header = json.dumps({"__metadata__": metadata, **fields}, separators=(",", ":")).encode()
    header += b" " * (-len(header) % 8)
    file.write(len(header).to_bytes(8, "little") + header)
    for x in tensors.values():
        file.write(_raw(x).data)


def read_safetensors(path: str, wanted: Chooser, crc_check: bool) -> Iterator[tuple[str, Tensor]]:
    """Read safetensors, one entry at a time."""
    library = require("safetensors", "checkpoint")

    def read(name: str) -> tuple[str, Tensor]:
        fields = header[name]
        # MindSpore notes there the types that the format lacks.
        noted = metadata.get(name) if metadata.get("format") == "ms" else None
        kind = fields["dtype"] if noted is None or name in ("format", "crc_num") else noted
        span = range(*(start + offset for offset in fields["data_offsets"]))
        return name, _tensor(file, _Stored(name, kind, fields["shape"], [span]), _SAFETENSORS_TYPES)

    with open(path, "rb") as file:
        try:
            # Opening checks the header against the size of the file.
            with library.safe_open(path, "np"):
                pass
        except library.SafetensorError as error:
            raise ValueError(str(error)) from error
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        start, metadata = file.tell(), header.pop("__metadata__", None) or {}
        if crc_check:
            stated = metadata.get("crc_num")
            _check_crc(stated, _safetensors_crcs(map(read, sorted(header))) if stated else [])
        yield from map(read, filter(wanted, header))


FORMATS = {"ckpt": (read_ckpt, write_ckpt), "safetensors": (read_safetensors, write_safetensors)}
