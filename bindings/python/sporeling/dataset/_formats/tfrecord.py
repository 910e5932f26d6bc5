"""The TFRecord format: records with checksums, each a protobuf `Example`."""

import functools
import io
import itertools
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from sporeling._damage import damaged
from sporeling._extras import require
from sporeling.dataset import _blocks
from sporeling.dataset._formats.columns import TYPES, Column
from sporeling.parallel._protobuf import message_classes

if TYPE_CHECKING:
    from google.protobuf.message import Message

# A length and its checksum come before a record's content, and the content's checksum after it.
_HEAD, _TAIL = struct.Struct("<QI"), 4
MAX_RECORD_BYTES = 1 << 30
_TYPES = {"bytes_list": "uint8", "float_list": "float32", "int64_list": "int64"}
# A Feature is one of three lists, so its first byte is the tag of that one.
_KINDS = {b"\x0a": "bytes_list", b"\x12": "float_list", b"\x1a": "int64_list"}
_READS_AS = {
    "bytes_list": {"uint8", "int8", "string"},
    "float_list": {"float16", "float32", "float64"},
    "int64_list": {*TYPES} - {"string"},
}


class _Unpacked(io.RawIOBase):
    """A file compressed by gzip or zlib, read from its start."""

    def __init__(self, path: Path) -> None:
        self._path, self._file = path, open(path, "rb")  # noqa: SIM115
        self._stream = zlib.decompressobj(zlib.MAX_WBITS | 32)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        while True:
            left = self._stream.unused_data if self._stream.eof else self._stream.unconsumed_tail
            data = left or self._file.read(1 << 16)
            if self._stream.eof:
                if not data:
                    return 0
                self._stream = zlib.decompressobj(zlib.MAX_WBITS | 32)
            if content := self._stream.decompress(data, len(buffer)):
                buffer[: len(content)] = content
                return len(content)
            if not data:
                raise zlib.error("it is cut short")

    def close(self) -> None:
        self._file.close()
        super().close()


def checksummer() -> Callable[[bytes], int]:
    """Return the function for a record's checksums, which are CRC-32C, rotated and shifted."""
    crc32c = require("google_crc32c", "records").value

    def checksum(data: bytes) -> int:
        crc = crc32c(data)
        return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF

    return checksum


def _walk(path: Path, file: BinaryIO, whole: bool) -> Iterator[tuple[int, bytes]]:
    """Yield where each record ends, and the record if it is wanted `whole`."""
    crc, end, size = checksummer(), 0, path.stat().st_size
    for row in itertools.count():
        try:
            if not (head := file.read(_HEAD.size)):
                return
            length, claimed = _HEAD.unpack(head.ljust(_HEAD.size))
            if len(head) == _HEAD.size and crc(head[:8]) != claimed:
                hint = ". If it is compressed, pass 'compression_type'" * (not (row or whole))
                raise ValueError(f"the checksum of the record's length is wrong{hint}")
            if len(head) == _HEAD.size and length > MAX_RECORD_BYTES:
                raise ValueError(f"a record may have {MAX_RECORD_BYTES} bytes, but has {length}")
            end += _HEAD.size + length + _TAIL
            rest = file.read(length + _TAIL) if whole and len(head) == _HEAD.size else b""
            if len(rest) < length + _TAIL if whole else end > size:
                raise ValueError("it is cut short")
            if not whole:
                file.seek(end)
        except (ValueError, zlib.error) as error:
            raise damaged(path, error, f"row {row}") from error
        yield end, head + rest


def record_ends(path: Path, compressed: bool) -> Iterator[int]:
    """Yield where each record ends, in the unpacked content."""
    with _opened(path, compressed) as file:
        yield from (end for end, _ in _walk(path, file, whole=compressed))


def records(path: Path, compressed: bool) -> Iterator[bytes]:
    """Yield each record, with its length and checksums."""
    with _opened(path, compressed) as file:
        yield from (record for _, record in _walk(path, file, whole=True))


def _opened(path: Path, compressed: bool) -> BinaryIO:
    return io.BufferedReader(_Unpacked(path), 1 << 16) if compressed else open(path, "rb")


@functools.cache
def _messages() -> dict[str, type["Message"]]:
    """Return the classes that read an Example in two steps.

    An Example maps names to Features. Declared as here, the entries of all records that are merged
    into one message form two flat lists, and no Python object is made for a record or an entry.
    """
    require("google.protobuf", "records")
    return message_classes(
        Example=["1 optional Features features"],
        Features=["1 optional Entries feature"],
        Entries=["1 repeated bytes key", "2 repeated bytes value"],
        Feature=[
            "1 optional Bytes bytes_list",
            "2 optional Floats float_list",
            "3 optional Integers int64_list",
        ],
        Bytes=["1 repeated bytes value"],
        Floats=["1 repeated float value"],
        Integers=["1 repeated int64 value"],
    )


def _merged(message: "Message", parts: Iterable[bytes], growing: Sized) -> list[int]:
    """Merge `parts` into `message`, and return 0 and the length of one of its lists after each."""
    merge, ends = message.MergeFromString, [0]
    try:
        for part in parts:
            merge(part)
            ends.append(len(growing))
    except require("google.protobuf.message", "records").DecodeError as error:
        raise ValueError("the record is not an Example") from error
    return ends


def _features(records: Sequence[bytes]) -> list[dict[bytes, bytes]]:
    crc, contents = checksummer(), [record[_HEAD.size : -_TAIL] for record in records]
    if list(map(crc, contents)) != [
        int.from_bytes(record[-_TAIL:], "little") for record in records
    ]:
        raise ValueError("the checksum of the record is wrong")
    example = _messages()["Example"]()
    entries = example.features.feature
    entries.SetInParent()
    ends = _merged(example, contents, entries.key)
    if len(entries.key) != len(entries.value):
        raise ValueError("a feature lacks its name or its value")
    pairs = list(zip(entries.key[:], entries.value[:], strict=True))
    return [dict(pairs[start:end]) for start, end in itertools.pairwise(ends)]


def columns_of(record: bytes) -> dict[str, Column]:
    """Return the columns that a record has, by name, as vectors of the types that it stores."""
    (features,) = _features([record])
    types = {k.decode(): _TYPES[_KINDS.get(v[:1], "float_list")] for k, v in features.items()}
    if not types:
        raise ValueError("the record has no features")
    return {name: Column(name, types[name], None) for name in sorted(types)}


def _text_or_bytes(column: Column, values: Sequence[bytes]) -> np.ndarray:
    if column.type == "string":
        try:
            return np.array([value.decode() for value in values], str)
        except UnicodeDecodeError:
            return np.array(values, bytes)
    # As in MindSpore, several strings of bytes are filled up with spaces to one length.
    width = max(map(len, values), default=0)
    if width * len(values) > MAX_RECORD_BYTES:
        raise ValueError(f"'{column.name}' may have {MAX_RECORD_BYTES} bytes when it is filled up")
    return np.frombuffer(bytearray().join(value.ljust(width) for value in values), column.type)


def _column(column: Column, features: list[bytes]) -> _blocks.Column:
    if len(tags := {feature[:1] for feature in features}) > 1:
        return [row for feature in features for row in _blocks.values(_column(column, [feature]))]
    if (tag := tags.pop()) not in _KINDS:
        if tag:
            raise ValueError(f"'{column.name}' is a feature of no known kind")
        dtype = str if column.type == "string" else column.type
        return np.empty((len(features), *column.shape_of(0)), dtype)
    kind = _KINDS[tag]
    if column.type not in _READS_AS[kind]:
        raise TypeError(f"'{column.name}' is a {kind}, which cannot be read as {column.type}")
    held = getattr(message := _messages()["Feature"](), kind)
    held.SetInParent()
    spans = list(itertools.pairwise(_merged(message, features, held.value)))
    if kind == "bytes_list":
        rows = [_text_or_bytes(column, held.value[start:end]) for start, end in spans]
        return [row.reshape(column.shape_of(row.size)) for row in rows]
    flat = np.array(held.value, _TYPES[kind]).astype(column.type, copy=False)
    if len({end - start for start, end in spans}) == 1:
        return flat.reshape(len(spans), *column.shape_of(spans[0][1]))
    return [flat[start:end].reshape(column.shape_of(end - start)).copy() for start, end in spans]


def decode(records: Sequence[bytes], columns: Sequence[Column]) -> _blocks.Block:
    """Return `columns` of some records."""
    rows, block = _features(records), []
    for column in columns:
        key = column.name.encode()
        try:
            features = [row[key] for row in rows]
        except KeyError:
            raise ValueError(f"it has no feature '{column.name}'") from None
        block.append(_column(column, features))
    return block
