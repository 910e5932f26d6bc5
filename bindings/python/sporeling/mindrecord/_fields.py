"""A schema's fields, and the two records that hold a row: its scalars, and its arrays and bytes."""

import itertools
import math
import numbers
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple, cast

import numpy as np

from sporeling._extras import require
from sporeling.mindrecord import _integers

Scalar = int | float | str
Value = Scalar | bytes | np.ndarray
Schema = Mapping[str, Mapping[str, object]]
# The raw record and the blob record
Records = tuple[memoryview, memoryview]
# Arrays of one shape come stacked.
Values = Sequence[Scalar] | Sequence[memoryview] | list[np.ndarray] | np.ndarray

_NUMBERS = "int32", "int64", "float32", "float64"
# What MessagePack may give for each type. MindSpore stores a whole float as an integer.
_UNPACKED: dict[str, set[type]] = {"int": {int}, "float": {int, float}, "string": {str}}


class Field(NamedTuple):
    """One column. `shape` is None for a scalar, a string or bytes."""

    name: str
    type: str
    shape: tuple[int, ...] | None

    @property
    def is_blob(self) -> bool:
        return self.type == "bytes" or self.shape is not None

    @property
    def kind(self) -> str:
        """The type without its width."""
        return self.type.rstrip("2346")

    def accept(self, value: object) -> Value:
        """Return `value` as this field holds it, or raise if more than rounding would be lost."""
        if self.shape is not None:
            if isinstance(value, np.ndarray) and np.can_cast(value.dtype, self.type, "same_kind"):
                return self._narrowed(value).reshape(self._shape_of(value.size))
        elif self.type == "bytes":
            if isinstance(value, bytes | bytearray):
                return bytes(value)
        elif self.type == "string":
            if isinstance(value, str):
                return str(value)
        elif self.kind == "float":
            if isinstance(value, numbers.Real) and not isinstance(value, bool):
                return float(value)
        elif isinstance(value, numbers.Integral) and not isinstance(value, bool):
            limit = 2**31 if self.type == "int32" else 2**63
            if not -limit <= int(value) < limit:
                raise ValueError(f"'{self.name}' is {self.type}, which cannot hold {value}")
            return int(value)
        found = f"an array of {value.dtype}" if isinstance(value, np.ndarray) else type(value)
        wanted = self.type if self.shape is None else f"an array of {self.type}"
        raise TypeError(f"'{self.name}' must be {wanted}, but got {found}")

    def _narrowed(self, array: np.ndarray) -> np.ndarray:
        result = array.astype(self.type, copy=False)
        if self.kind == "int" and result is not array and (result != array).any():
            raise ValueError(f"'{self.name}' is {self.type}, which cannot hold all its values")
        return result

    def _shape_of(self, count: int) -> tuple[int, ...]:
        assert self.shape is not None
        known = abs(math.prod(self.shape))
        if count % known if -1 in self.shape else count != known:
            raise ValueError(f"'{self.name}' has the shape {[*self.shape]}, but {count} values")
        return tuple(count // known if size < 0 else size for size in self.shape)

    def arrays(self, parts: Sequence[memoryview], compressed: bool) -> Values:
        """Decode this field's array in each of some rows."""
        if compressed and self.kind == "int":
            flat, counts = _integers.expand(parts)
            flat = self._narrowed(flat)
        else:
            dtype = np.dtype(self.type)
            counts = [len(part) // dtype.itemsize for part in parts]
            if any(len(part) % dtype.itemsize for part in parts):
                raise ValueError(f"'{self.name}' does not hold whole values of {self.type}")
            flat = np.frombuffer(bytearray().join(parts), dtype)
        if len(set(counts)) == 1:
            return flat.reshape(len(counts), *self._shape_of(counts[0]))
        # Copies, so that a row which waits in a buffer does not keep the others alive.
        return [
            flat[end - count : end].reshape(self._shape_of(count)).copy()
            for count, end in zip(counts, itertools.accumulate(counts), strict=True)
        ]


def _field(name: object, entry: object) -> Field:
    if not (isinstance(name, str) and re.fullmatch(r"[0-9A-Za-z_]+", name)):
        raise ValueError(f"a field's name takes letters, digits and '_', but got {name!r}")
    if not (isinstance(entry, dict) and {"type"} <= entry.keys() <= {"type", "shape"}):
        raise ValueError(f"'{name}' must be a dict of 'type' and maybe 'shape', but got {entry}")
    types = _NUMBERS if "shape" in entry else (*_NUMBERS, "string", "bytes")
    if entry["type"] not in types:
        raise ValueError(f"the type of '{name}' must be one of {[*types]}, but got {entry}")
    if "shape" not in entry:
        return Field(name, entry["type"], None)
    shape = entry["shape"]
    whole = isinstance(shape, list | tuple) and all(isinstance(n, numbers.Integral) for n in shape)
    if not whole or [n for n in shape if n < 1] not in ([], [-1]):
        raise ValueError(f"'{name}' takes positive sizes and at most one -1, but got {shape}")
    return Field(name, entry["type"], tuple(map(int, shape)))


class Layout:
    """How the rows of one schema are stored. Version 3.0 of the format compresses integers."""

    def __init__(self, schema: Schema, compresses: bool = True) -> None:
        if not (isinstance(schema, dict) and schema):
            raise ValueError(f"a schema must be a dict of one or more fields, but got {schema!r}")
        self.fields = {f.name: f for f in sorted(itertools.starmap(_field, schema.items()))}
        self.blobs = [name for name, field in self.fields.items() if field.is_blob]
        self._compresses = compresses

    def schema(self) -> dict[str, dict[str, object]]:
        """Return the schema as a header has it."""
        return {
            name: {"type": f.type} if f.shape is None else {"shape": [*f.shape], "type": f.type}
            for name, f in self.fields.items()
        }

    def encode(self, row: Mapping[str, object]) -> tuple[bytes, bytes, dict[str, Value]]:
        """Return a row's two records, and its scalars."""
        if not isinstance(row, Mapping):
            raise TypeError(f"a row must be a dict, but got {type(row).__name__}")
        if missing := [name for name in self.fields if name not in row]:
            raise ValueError(f"'{missing[0]}' is missing")
        values = {name: field.accept(row[name]) for name, field in self.fields.items()}
        parts = [self._stored(values.pop(name)) for name in self.blobs]
        if len(parts) > 1:
            parts = [piece for part in parts for piece in (len(part).to_bytes(8, "big"), part)]
        raw = require("msgpack", "records").packb(values or {"id": 0})
        return raw, b"".join(parts) if self.blobs else bytes(4), values

    def _stored(self, value: Value) -> bytes:
        if not isinstance(value, np.ndarray):
            return cast(bytes, value)
        is_compressed = self._compresses and value.dtype.kind == "i"
        return _integers.compress(value) if is_compressed else value.tobytes()

    def _parts(self, blobs: list[memoryview]) -> dict[str, list[memoryview]]:
        if len(self.blobs) == 1:
            return {self.blobs[0]: blobs}
        columns: list[list[memoryview]] = [[] for _ in self.blobs]
        for blob in blobs:
            end = 0
            for column in columns:
                start = end + 8
                end = start + int.from_bytes(blob[end:start], "big")
                column.append(blob[start:end])
            if end != len(blob):
                raise ValueError(f"its arrays and bytes claim {end} bytes, but have {len(blob)}")
        return dict(zip(self.blobs, columns, strict=True))

    def decode(self, rows: Sequence[Records], fields: Sequence[Field]) -> list[Values]:
        """Return a column for each of `fields`. A record that none of them is in may be empty."""
        unpack = require("msgpack", "records").unpackb
        maps = [] if all(f.is_blob for f in fields) else [unpack(raw) for raw, _ in rows]
        parts = self._parts([blob for _, blob in rows]) if any(f.is_blob for f in fields) else {}
        columns: list[Values] = []
        for field in fields:
            if field.shape is not None:
                columns.append(field.arrays(parts[field.name], self._compresses))
            elif field.is_blob:
                columns.append(parts[field.name])
            else:
                columns.append(scalars := [values[field.name] for values in maps])
                if wrong := set(map(type, scalars)) - _UNPACKED[field.kind]:
                    raise TypeError(f"'{field.name}' must be {field.type}, but is {wrong.pop()}")
        return columns
