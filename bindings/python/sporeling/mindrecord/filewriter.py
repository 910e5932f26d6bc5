"""`FileWriter`, which makes a set of MindRecord files or adds to one."""

import contextlib
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from sporeling import _arguments as check
from sporeling import log
from sporeling._atomic import DraftFolder
from sporeling.mindrecord import _index
from sporeling.mindrecord._fields import Layout, Schema, Value
from sporeling.mindrecord._header import HEADER_SIZES, PAGE_SIZES, Header, Member
from sporeling.mindrecord._outcomes import (
    MRMDefineIndexError,
    MRMInvalidSchemaError,
    ParamTypeError,
    ParamValueError,
)
from sporeling.mindrecord._reading import FileName
from sporeling.mindrecord._writing import PageWriter, sync

__all__ = ["FileWriter"]

_Encoded = tuple[bytes, bytes, dict[str, Value]]
# Rows wait in memory until they come to this much for each file, as a flush opens them all.
_WAITING_BYTES = 1 << 18
_ROW_OVERHEAD_BYTES = 400
# SQLite limits a table's columns, and each indexed field takes two.
_MOST_INDEXED = 100


class FileWriter:
    """Writes rows to `shard_num` MindRecord files, each with an index `NAME.db` beside it.

    With several files, their numbers are added to `file_name`. Nothing appears under these names
    until `commit`, and only then does `overwrite` replace what was there.

    >>> writer = ms.mindrecord.FileWriter("rows.mindrecord")
    >>> writer.add_schema({"label": {"type": "int32"}, "ids": {"type": "int64", "shape": [-1]}})
    >>> writer.write_raw_data([{"label": 7, "ids": np.arange(3)}])
    >>> writer.commit()
    >>> list(ms.mindrecord.FileReader("rows.mindrecord").get_next())
    [{'ids': array([0, 1, 2]), 'label': 7}]
    """

    def __init__(self, file_name: FileName, shard_num: int = 1, overwrite: bool = False) -> None:
        if not isinstance(file_name, str | os.PathLike) or not os.path.basename(file_name):
            raise ParamValueError(check.rule(self, f"'file_name' names no file: {file_name!r}"))
        try:
            check.integer(self, "shard_num", shard_num, 1, 1000)
            self._overwrite = check.typed(self, "overwrite", overwrite, bool)
        except (TypeError, ValueError) as error:
            raise ParamValueError(str(error)) from None
        name, digits = Path(file_name).absolute(), len(str(shard_num - 1))
        numbered = [name.with_name(f"{name.name}{i:0{digits}}") for i in range(shard_num)]
        self._paths = numbered if shard_num > 1 else [name]
        self._layout: Layout | None = None
        self._description = ""
        self._indexed: list[str] = []
        self._header_size, self._page_size = 1 << 24, 1 << 25
        self._drafts: DraftFolder | None = None
        self._files: list[PageWriter] = []
        self._appends = self._ended = False
        self._turn = self._waiting = 0

    @classmethod
    def open_for_append(cls, file_name: FileName) -> "FileWriter":
        """Add rows to the set that `file_name` is one of. It keeps its old rows until `commit`."""
        writer = cls(file_name)
        members = Member(writer._paths[0]).with_its_set()
        writer._paths, writer._appends = [member.path for member in members], True
        writer._layout, writer._indexed = members[0].layout, members[0].indexed
        writer._page_size = members[0].header["page_size"]
        writer._drafts = DraftFolder(members[0].path.parent)
        for member in members:
            index = _index.path_of(writer._drafts.path / member.path.name)
            shutil.copy(_index.require_index(member.path), index)
            _index.keep_first(index, member.rows)
            last = member.groups[-1] if member.groups else None
            writer._files.append(PageWriter(member.path, index, member.header, last))
        return writer

    def _before_rows(self, method: str) -> None:
        if self._drafts:
            raise RuntimeError(check.rule(method, "it must come before the first rows are written"))

    def _schema(self) -> Layout:
        if self._layout is None:
            raise RuntimeError(check.rule(self, "'add_schema' must be called first"))
        return self._layout

    def add_schema(self, content: Schema, desc: str | None = None) -> None:
        """Give each field's name a dict of its `type` and, for an array, its `shape`.

        The types are "int32", "int64", "float32", "float64", "string" and "bytes". One size of a
        shape may be -1, and then differ between rows.
        """
        if self._layout:
            raise RuntimeError(check.rule("add_schema", "the files have a schema already"))
        self._description = check.typed("add_schema", "desc", desc or "", str)
        try:
            self._layout = Layout(content)
        except ValueError as error:
            raise MRMInvalidSchemaError(check.rule("add_schema", str(error))) from None

    def _indexable(self) -> list[str]:
        # SQLite does not tell the names of columns apart by case.
        fields = self._schema().fields.values()
        names = {f.name.lower(): f.name for f in fields if not (f.is_blob or f.name[0].isdigit())}
        return sorted(names.values())

    def add_index(self, index_fields: list[str]) -> None:
        """Choose the numbers and strings that the index holds too. By default it holds them all."""
        self._before_rows("add_index")
        if not (isinstance(index_fields, list) and index_fields):
            raise ParamTypeError(check.rule("add_index", f"it takes a list, not {index_fields!r}"))
        for name in index_fields:
            if name not in self._indexable():
                error = MRMDefineIndexError if name in self._schema().fields else RuntimeError
                rule = f"the fields must be among {self._indexable()}, but got {name!r}"
                raise error(check.rule("add_index", rule))
        self._indexed = list(dict.fromkeys(self._indexed + index_fields))

    def _size(self, method: str, size: int, limits: tuple[int, int]) -> int:
        self._before_rows(method)
        if check.integer(method, "size", size) % 4 or not limits[0] <= size <= limits[1]:
            rule = f"the size must be a multiple of 4 in {list(limits)}, but got {size}"
            raise RuntimeError(check.rule(method, rule))
        return int(size)

    def set_header_size(self, header_size: int) -> None:
        """Set the bytes kept for the header, from 2**14 to 2**27. The default is 2**24."""
        self._header_size = self._size("set_header_size", header_size, HEADER_SIZES)

    def set_page_size(self, page_size: int) -> None:
        """Set the bytes of a page, which limit a row, from 2**15 to 2**28. The default is 2**25."""
        self._page_size = self._size("set_page_size", page_size, PAGE_SIZES)

    def _begin(self, apart: bool) -> None:
        """Make the drafts. With `apart`, each file is a set of its own."""
        layout, folder = self._schema(), self._paths[0].parent
        if not folder.is_dir():
            raise RuntimeError(check.rule(self, f"the folder '{folder}' does not exist"))
        for path in *self._paths, *map(_index.path_of, self._paths):
            if path.is_dir() or (path.exists() and not self._overwrite):
                rule = f"the MindRecord files already exist: remove '{path}', or set 'overwrite'"
                raise RuntimeError(check.rule(self, rule))
        self._indexed = self._indexed or self._indexable()[:_MOST_INDEXED]
        self._drafts = DraftFolder(folder)
        names = [path.name for path in self._paths]
        for place, name in enumerate(names):
            header = Header(
                version="3.0",
                header_size=self._header_size,
                page_size=self._page_size,
                schema=[
                    {
                        "desc": self._description,
                        "schema": layout.schema(),
                        "blob_fields": layout.blobs,
                    }
                ],
                index_fields=[{"index_field": n, "schema_id": 0} for n in self._indexed] or None,
                page=None,
                shard_addresses=[name] if apart else names,
                shard_id=0 if apart else place,
                compression_size=0,
                statistics=None,
            )
            (data := self._drafts.path / name).touch()
            _index.create(_index.path_of(data), name, [layout.fields[n] for n in self._indexed])
            self._files.append(PageWriter(data, _index.path_of(data), header, None))

    @contextlib.contextmanager
    def _changing(self, apart: bool = False) -> Iterator[None]:
        """End the writer if the block fails, since the files may then lack part of a row."""
        if self._ended:
            raise RuntimeError(check.rule(self, "the writer has been committed, or has failed"))
        try:
            if not self._drafts:
                self._begin(apart)
            yield
        except BaseException:
            self._end()
            raise

    def _end(self) -> None:
        if self._drafts:
            self._ended = True
            self._drafts.remove()

    def write_raw_data(
        self, raw_data: list[Mapping[str, object]], parallel_writer: bool = False
    ) -> None:
        """Add rows, each a dict from field to value. One that does not fit is logged and left out.

        The rows are cut into a run for each file. With `parallel_writer`, each call's rows go to
        the next file, and each file is a set of its own.
        """
        if not isinstance(raw_data, list):
            rule = f"'raw_data' must be a list of dicts, but got {type(raw_data).__name__}"
            raise ParamTypeError(check.rule("write_raw_data", rule))
        layout, rows, fault = self._schema(), [], "the list is empty"
        for position, row in enumerate(raw_data):
            try:
                rows.append(layout.encode(row))
            except (TypeError, ValueError) as error:
                fault = f"row {position} is left out: {error}"
                log.warning(check.rule("write_raw_data", fault))
        if not rows:
            raise RuntimeError(check.rule("write_raw_data", f"there is no valid data; {fault}"))
        self._deal(rows, parallel_writer)

    def _deal(self, rows: Sequence[_Encoded], apart: bool = False) -> None:
        if (size := 8 + max(len(record) for row in rows for record in row[:2])) > self._page_size:
            rule = f"a row takes {size} bytes, but a page has {self._page_size}: call set_page_size"
            raise RuntimeError(check.rule(self, rule))
        count = len(self._paths)
        share, extra = (0, 1) if apart else divmod(len(rows), count)
        longer = {(self._turn + i) % count for i in range(extra)}
        waiting = iter(rows)
        with self._changing(apart):
            for place in range(count) if share else sorted(longer):
                for _ in range(len(rows) if apart else share + (place in longer)):
                    raw, blob, scalars = next(waiting)
                    self._files[place].add(raw, blob, [scalars[name] for name in self._indexed])
                    self._waiting += len(raw) + len(blob) + _ROW_OVERHEAD_BYTES
            self._turn += extra
            if self._waiting > _WAITING_BYTES * min(max(count, 4), 128):
                self._flush()

    def _flush(self) -> None:
        for file in self._files:
            file.flush()
        self._waiting = 0

    def commit(self) -> None:
        """Finish the files, and put them in place."""
        # From the first change that a reader can see to the last, some file lacks its index or
        # disagrees with it. So a kill leaves the old rows, or the new ones, or an error.
        with self._changing():
            self._flush()
            for file in self._files:
                file.header_bytes()  # raises before any old file has changed
                sync(file.data)
                sync(file.index)
            if self._appends:
                self._place_indexes()
            for file in self._files:
                file.write_header()
            if not self._appends:
                self._place_data()
                self._place_indexes()
        self._end()

    def _place_data(self) -> None:
        for file, path in zip(self._files, self._paths, strict=True):
            if path.exists():
                shutil.copymode(path, file.data)
                shutil.copymode(path, file.index)
            _index.path_of(path).unlink(missing_ok=True)
        for file, path in zip(self._files, self._paths, strict=True):
            os.replace(file.data, path)

    def _place_indexes(self) -> None:
        for file, path in zip(self._files, self._paths, strict=True):
            os.replace(file.index, _index.path_of(path))
