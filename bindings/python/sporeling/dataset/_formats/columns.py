"""`Schema`, which gives the columns of a source their types and shapes."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from sporeling import _arguments as check
from sporeling._damage import MALFORMED, damaged
from sporeling.common import dtype as mstype

TYPES = """
    bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 string
""".split()
_Described = Mapping[str, object]


class Column(NamedTuple):
    """A column. Without a shape it is a vector of any length."""

    name: str
    type: str
    shape: tuple[int, ...] | None

    def shape_of(self, count: int) -> tuple[int, ...]:
        """Return the shape of a row that has `count` values."""
        shape = (-1,) if self.shape is None else self.shape
        known = abs(math.prod(shape))
        if count % max(known, 1) if -1 in shape else count != known:
            raise ValueError(f"'{self.name}' has {count} values, but the shape {list(shape)}")
        return tuple(count // max(known, 1) if size < 0 else size for size in shape)


class Schema:
    """The names, types and shapes of columns, added one by one or read from a JSON file.

    The file's `columns` maps each name to its `type`, `rank` and `shape`, and its `numRows` limits
    the rows that are read.

    >>> schema = dataset.Schema()
    >>> schema.add_column("image", ms.uint8, [2, 3])
    >>> dataset.RandomDataset(5, schema).output_shapes()
    [[2, 3]]
    """

    def __init__(self, schema_file: str | os.PathLike[str] | None = None) -> None:
        self.schema_file = schema_file or ""
        self._columns: dict[str, Column] = {}
        self._extras: dict[str, object] = {}
        if schema_file is not None:
            path = Path(check.typed(self, "schema_file", schema_file, str, os.PathLike))
            if not path.is_file():
                raise ValueError(check.rule(self, f"'{path}' does not exist or is not a file"))
            try:
                self.from_json(json.loads(path.read_bytes()))
            except MALFORMED as error:
                raise damaged(path, error) from error

    def __getstate__(self) -> dict[str, object]:
        return json.loads(self.to_json())

    def __setstate__(self, state: _Described) -> None:
        self.schema_file = ""
        self.from_json(state)

    def add_column(
        self, name: str, de_type: mstype.Type | str, shape: Sequence[int] | None = None
    ) -> None:
        """Add a column. A size of -1 may differ between rows, and no shape means a vector."""
        if de_type == mstype.string:
            de_type = "string"
        elif isinstance(de_type, mstype.Type):
            de_type = np.dtype(mstype.dtype_to_nptype(de_type)).name
        if de_type not in TYPES:
            raise TypeError(check.rule(self, f"the type must be one of {TYPES}, not {de_type!r}"))
        if check.typed(self, "name", name, str) in self._columns:
            raise ValueError(check.rule(self, f"there is a column '{name}' already"))
        if shape is not None:
            sizes = check.typed(self, "shape", shape, list, tuple)
            shape = tuple(check.integer(self, "shape", size, -1) for size in sizes)
        self._columns[name] = Column(name, de_type, shape)

    def parse_columns(self, columns: Mapping[str, _Described] | Sequence[_Described]) -> None:
        """Replace the columns by those of a dict by name, or of a list of dicts with a `name`."""
        if isinstance(columns, Mapping):
            columns = [{**columns[name], "name": name} for name in sorted(columns)]
        self._columns = {}
        for column in columns:
            shape = column.get("shape", () if column.get("rank") == 0 else None)
            kind = cast(str, column["type"])
            self.add_column(cast(str, column["name"]), kind, cast(Sequence[int] | None, shape))

    def from_json(self, json_obj: _Described) -> None:
        """Take the content of a schema file."""
        self.parse_columns(cast(Sequence[_Described], json_obj["columns"]))
        self._extras = {key: json_obj[key] for key in ("datasetType", "numRows") if key in json_obj}
        check.integer(self, "numRows", self._extras.get("numRows", 0), -1)

    def to_json(self) -> str:
        """Return the text of a schema file."""
        columns = [
            {"name": name, "type": kind, "rank": 1}
            | ({} if shape is None else {"shape": shape, "rank": len(shape)})
            for name, kind, shape in self._columns.values()
        ]
        return json.dumps({"columns": columns, **self._extras}, indent=2, sort_keys=True)

    @staticmethod
    def get_num_rows(schema: "Schema | str | os.PathLike[str]") -> int:
        """Return the `numRows` of a schema or of its file, or 0 if there is none."""
        return max(cast(int, as_schema(schema)._extras.get("numRows", 0)), 0)


def as_schema(schema: Schema | str | os.PathLike[str]) -> Schema:
    """Accept a schema or the name of its file."""
    return schema if isinstance(schema, Schema) else Schema(schema)


def chosen(owner: object, columns: Mapping[str, Column], names: Sequence[str]) -> list[Column]:
    """Look up `names`, or take all columns if there are none."""
    if missing := [name for name in names if name not in columns]:
        rule = f"there is no column '{missing[0]}'; the columns are {list(columns)}"
        raise RuntimeError(check.rule(owner, rule))
    return [columns[name] for name in names or columns]
