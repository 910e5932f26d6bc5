"""Reading any rows of some MindRecord files, with eight bytes of memory for each row."""

import contextlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar, cast

import numpy as np

from sporeling import _arguments as check
from sporeling._damage import damaged, decoded
from sporeling.mindrecord import _index
from sporeling.mindrecord._fields import Field, Records
from sporeling.mindrecord._header import Member, page_start

T = TypeVar("T")
FileName = str | os.PathLike[str]
# One file stands for its whole set, and a list for just those files.
Files = FileName | Sequence[FileName]
_RAW, _BLOB = range(2)
_NOTHING = memoryview(b"")


def file_names(owner: object, name: str, files: Files) -> list[str]:
    """Accept the name of a file, or a list of one or more."""
    if not (given := files if isinstance(files, list | tuple) else [files]):
        raise ValueError(check.rule(owner, f"'{name}' must not be empty"))
    return [os.fspath(cast(FileName, check.typed(owner, name, x, str, os.PathLike))) for x in given]


def existing(owner: object, name: str, files: Files, error: type[Exception]) -> Path | list[Path]:
    """Accept an argument that names files, each of which must have its index."""
    paths = [Path(file).absolute() for file in file_names(owner, name, files)]
    for path in paths:
        if not path.is_file():
            raise error(check.rule(owner, f"'{path}' does not exist or is not a file"))
        _index.require_index(path)
    return paths if isinstance(files, list | tuple) else paths[0]


def _group_table(member: Member) -> np.ndarray:
    """For each group with rows: the first, the starts of its two pages, and its raw offset."""
    header = member.header
    table = [
        (blob["start_row_id"], page_start(header, raw), page_start(header, blob), offset)
        for blob, raw, offset in member.groups
        if blob["end_row_id"] > blob["start_row_id"]
    ]
    return np.array(table, np.int64).reshape(-1, 4)


class RecordSet:
    """The rows of some files, numbered through."""

    def __init__(self, files: Path | list[Path]) -> None:
        members = [*map(Member, files)] if isinstance(files, list) else Member(files).with_its_set()
        first = members[0]
        for other in members:
            if other.layout.fields != first.layout.fields:
                raise RuntimeError(
                    f"The MindRecord files '{first.path}' and '{other.path}' must have one schema, "
                    f"but have {first.layout.schema()} and {other.layout.schema()}."
                )
            if other.header["version"] != first.header["version"]:
                raise damaged(other.path, f"its version is not that of '{first.path}'")
        self.layout, self.indexed = first.layout, first.indexed
        self.paths = [member.path for member in members]
        # The first row of each file, and then the number of rows
        self.bounds = np.cumsum([0, *(member.rows for member in members)])
        self._ends = np.concatenate([_index.record_ends(m.path, m.rows) for m in members])
        tables = list(map(_group_table, members))
        self._files = np.repeat(np.arange(len(members)), list(map(len, tables)))
        table = np.concatenate(tables)
        self._firsts = table[:, 0] + self.bounds[self._files]
        self._pages = table[:, 1:3]
        self._offsets = np.c_[table[:, 3], np.zeros(len(table), np.int64)]
        self._check_extents()

    def __len__(self) -> int:
        return len(self._ends)

    def _check_extents(self) -> None:
        """Find a cut file or a wrong index now, and not hours into an epoch."""
        sizes = np.array([path.stat().st_size for path in self.paths])
        for start in range(0, len(self), 4096):
            rows = np.arange(start, min(start + 4096, len(self)))
            files, starts, ends = self._extents(rows)
            for wrong, problem in (
                (ends - starts < 8, "its index leaves no room for the row"),
                (ends > sizes[files, None], "it is cut short"),
            ):
                if wrong.any():
                    raise self._damaged(rows[wrong.any(1).argmax()], problem)

    def _extents(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each row's file, and where its two records start and end."""
        groups = self._firsts.searchsorted(rows, "right") - 1
        leads = (rows == self._firsts[groups])[:, None]
        starts = np.where(leads, self._offsets[groups], self._ends[rows - 1])
        pages = self._pages[groups]
        return self._files[groups], pages + starts, pages + self._ends[rows]

    def _damaged(self, row: int, problem: object) -> RuntimeError:
        file = self.bounds.searchsorted(row, "right") - 1
        return damaged(self.paths[file], problem, f"row {row - self.bounds[file]}")

    def places(self, rows: np.ndarray) -> list[str]:
        """Say where some rows are."""
        files = self.bounds.searchsorted(rows, "right") - 1
        pairs = zip(files.tolist(), (rows - self.bounds[files]).tolist(), strict=True)
        return [f"{self.paths[file]}, row {row}" for file, row in pairs]

    def fields(self, owner: object, names: Sequence[str] | None) -> list[Field]:
        """Look up some columns, or all for None."""
        known = self.layout.fields
        if missing := [name for name in names or () if name not in known]:
            rule = f"there is no column '{missing[0]}'; the columns are {list(known)}"
            raise RuntimeError(check.rule(owner, rule))
        return [known[name] for name in names or known]

    def read(
        self, rows: np.ndarray, fields: Sequence[Field], decode: Callable[[Sequence[Records]], T]
    ) -> T:
        """Give `decode` the records of some rows that `fields` are in."""
        files, starts, ends = self._extents(rows)
        records = [[_NOTHING] * len(rows) for _ in (_RAW, _BLOB)]
        sides = sorted({_BLOB if field.is_blob else _RAW for field in fields})
        spans = {s: (starts[:, s].tolist(), (ends - starts)[:, s].tolist()) for s in sides}
        by_file: dict[int, list[int]] = {}
        for position, file in enumerate(files.tolist()):
            by_file.setdefault(file, []).append(position)
        for file, positions in by_file.items():
            with contextlib.ExitStack() as cleanup:
                cleanup.callback(os.close, handle := os.open(self.paths[file], os.O_RDONLY))
                for side, (offsets, sizes) in spans.items():
                    for i in positions:
                        content = bytearray(sizes[i])
                        size = os.preadv(handle, [content], offsets[i])
                        if not size == sizes[i] == 8 + int.from_bytes(content[:8], "little"):
                            raise self._damaged(rows[i], "its length is not what the index says")
                        records[side][i] = memoryview(content)[8:]
        pairs = list(zip(records[_RAW], records[_BLOB], strict=True))
        return decoded(decode, pairs, lambda i, error: self._damaged(rows[i], error))

    def column(self, field: Field) -> np.ndarray:
        """Return a scalar field of all rows, as text."""

        def decode(records: Sequence[Records]) -> np.ndarray:
            return np.array([str(value) for value in self.layout.decode(records, [field])[0]])

        if field.is_blob:
            raise RuntimeError(
                f"The classes must be numbers or strings, but '{field.name}' is not."
            )
        parts = np.array_split(np.arange(len(self)), len(self) // 4096 + 1)
        return np.concatenate([self.read(rows, [field], decode) for rows in parts])
