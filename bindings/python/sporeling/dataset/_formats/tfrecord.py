"""The TFRecord format: records with checksums, each a protobuf `Example`."""

import functools
import io
import itertools
import struct
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, Protocol, cast

import numpy as np

from sporeling._damage import damaged
from sporeling._extras import require
from sporeling.dataset import _blocks
from sporeling.dataset._formats.columns import Column
from sporeling.parallel._protobuf import message_classes

# A length and its checksum come before a record's content, and the content's checksum after it.
_HEAD, _TAIL = struct.Struct("<QI"), 4
MAX_RECORD_BYTES = 1 << 30
_TYPES = {"bytes_list": "uint8", "float_list": "float32", "int64_list": "int64"}


class _Message(Protocol):
    def __getattr__(self, name: str) -> "_Message": ...
    def __iter__(self) -> Iterator["_Message"]: ...
    def HasField(self, name: str) -> bool: ...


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


def _masked(crc: int) -> int:
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def _checksummer() -> Callable[[bytes], int]:
    return require("google_crc32c", "records").value


def _walk(path: Path, file: BinaryIO, whole: bool) -> Iterator[tuple[int, bytes]]:
    """Yield where each record ends, and the record if it is wanted `whole`."""
    crc, end, size = _checksummer(), 0, path.stat().st_size
    for row in itertools.count():
        try:
            if not (head := file.read(_HEAD.size)):
                return
            length, claimed = _HEAD.unpack(head.ljust(_HEAD.size))
            if len(head) == _HEAD.size and _masked(crc(head[:8])) != claimed:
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
def _parser() -> tuple[Callable[[bytes], _Message], type[Exception]]:
    error = require("google.protobuf.message", "records").DecodeError
    example = message_classes(
        Example=["1 optional Features features"],
        Features=["1 repeated Entry feature"],
        Entry=["1 optional bytes key", "2 optional Feature value"],
        Feature=[
            "1 optional Bytes bytes_list",
            "2 optional Floats float_list",
            "3 optional Integers int64_list",
        ],
        Bytes=["1 repeated bytes value"],
        Floats=["1 repeated float value"],
        Integers=["1 repeated int64 value"],
    )["Example"]
    return example.FromString, error


def _features(records: Sequence[bytes]) -> Iterator[dict[bytes, _Message]]:
    crc, (parse, failure) = _checksummer(), _parser()
    for record in records:
        content = record[_HEAD.size : -_TAIL]
        if _masked(crc(content)) != int.from_bytes(record[-_TAIL:], "little"):
            raise ValueError("the checksum of the record is wrong")
        try:
            entries = parse(content).features.feature
        except failure as error:
            raise ValueError("the record is not an Example") from error
        yield {cast(bytes, entry.key): entry.value for entry in entries}


def _kind(feature: _Message) -> str:
    return next((kind for kind in _TYPES if feature.HasField(kind)), "")


def columns_of(record: bytes) -> dict[str, Column]:
    """Return the columns that a record has, by name, as vectors of the types that it stores."""
    (features,) = _features([record])
    types = {key.decode(): _TYPES.get(_kind(value), "float32") for key, value in features.items()}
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


def _column(column: Column, features: list[_Message]) -> _blocks.Column:
    kind = _kind(features[0])
    lists = [getattr(feature, kind or "float_list").value for feature in features]
    if not all(lists) and any(_kind(feature) != kind for feature in features):
        return [row for feature in features for row in _blocks.values(_column(column, [feature]))]
    if kind == "bytes_list" and column.type in ("uint8", "int8", "string"):
        rows = [_text_or_bytes(column, list(values)) for values in lists]
        return [row.reshape(column.shape_of(row.size)) for row in rows]
    fits = {"": True, "int64_list": column.type != "string", "float_list": "float" in column.type}
    if not fits.get(kind):
        raise TypeError(f"'{column.name}' is a {kind}, which cannot be read as {column.type}")
    counts = list(map(len, lists))
    dtype = np.dtype(column.type.removesuffix("ing"))
    flat = np.concatenate([np.asarray(values) for values in lists if values] or [np.zeros(0)])
    flat = flat.astype(dtype, copy=False)
    if len(set(counts)) == 1:
        return flat.reshape(len(counts), *column.shape_of(counts[0]))
    return [
        flat[end - count : end].reshape(column.shape_of(count)).copy()
        for count, end in zip(counts, itertools.accumulate(counts), strict=True)
    ]


def decode(records: Sequence[bytes], columns: Sequence[Column]) -> _blocks.Block:
    """Return `columns` of some records."""
    rows = list(_features(records))
    block = []
    for column in columns:
        key = column.name.encode()
        if not all(key in features for features in rows):
            raise ValueError(f"it has no feature '{column.name}'")
        block.append(_column(column, [features[key] for features in rows]))
    return block
