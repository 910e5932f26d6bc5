"""Sources that read text files."""

import csv
import functools
import io
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from sporeling import _arguments as check
from sporeling._damage import damaged
from sporeling.dataset._blocks import Block, Column
from sporeling.dataset._formats.text_files import content, numbered_lines
from sporeling.dataset.engine._file_rows import FileRows, matching
from sporeling.dataset.engine._stage import name_list
from sporeling.dataset.engine.cache_client import DatasetCache, accept_cache
from sporeling.dataset.engine.samplers import Shuffle, select_sampler
from sporeling.mindrecord._reading import Files

__all__ = ["CSVDataset", "TextFileDataset"]

MAX_FIELD_CHARACTERS = 1 << 24


class _TextRows(FileRows):
    """A record is a row's lines, with the blank ones before it."""

    # Whether a carriage return alone always ends a line
    _any_break = False

    def _place(self, file: int, row: int) -> str:
        end = self._offsets[file][row + 1]
        lines = numbered_lines(self._paths[file], self._any_break)
        return next((f"line {number}" for number, _, at in lines if at >= end), "its end")


class TextFileDataset(_TextRows):
    """The lines of UTF-8 files that are not empty, as the column `text`.

    The files are given by names or patterns, and read in the order of their names. The rows are
    shuffled unless `shuffle` is False. `num_shards` and `shard_id` deal out equal runs of rows.

    >>> with open("lines.txt", "w") as file:
    ...     print("one\\n\\ntwo", file=file)
    >>> [str(text) for (text,) in dataset.TextFileDataset("lines.txt", shuffle=False)]
    ['one', 'two']
    """

    def __init__(
        self,
        dataset_files: Files,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle | None = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        accept_cache(self, cache)
        sampler = select_sampler(num_samples, None, shuffle, num_shards, shard_id, by_block=True)
        super().__init__(matching(self, dataset_files), ["text"], sampler, num_parallel_workers)

    def _scan(self, path: Path) -> Iterator[int]:
        return itertools.chain([0], (end for _, line, end in numbered_lines(path) if content(line)))

    def _decode(self, records: Sequence[bytes]) -> Block:
        return [[np.array(content(record.decode())) for record in records]]


def _whole(text: str) -> int:
    """Read an integer, also as a spreadsheet or pandas writes it among floats."""
    if not (number := float(text)).is_integer() or not -(2**31) <= number < 2**31:
        raise ValueError
    return int(number)


def _trimmed(cells: list[str], least: int) -> list[str]:
    """Drop the empty cells that a spreadsheet leaves after the last column."""
    count = len(cells)
    while count > least and not cells[count - 1]:
        count -= 1
    return cells[:count]


def _csv_column(name: str, default: float | str, cells: Sequence[str]) -> Column:
    if isinstance(default, str):
        return [np.array(cell.replace("\r\n", "\n").replace("\r", "\n")) for cell in cells]
    parse, dtype = (float, "float32") if isinstance(default, float) else (_whole, "int32")
    try:
        with np.errstate(over="raise"):
            return np.array(list(map(parse, cells)), dtype)
    except (ValueError, FloatingPointError):
        raise ValueError(f"column '{name}' must be {dtype}, but has {cells[0]!r:.80}") from None


class CSVDataset(_TextRows):
    """The rows of CSV files in UTF-8. The first names the columns, unless `column_names` does.

    A column is int32, float32 or a string, as its entry in `column_defaults` is, and a string if it
    has none. The files are given by names or patterns, and read in the order of their names. The
    rows are shuffled unless `shuffle` is False. `num_shards` and `shard_id` deal out equal runs.

    >>> with open("pets.csv", "w") as file:
    ...     print('name,age\\n"Rex, the dog",3', file=file)
    >>> pets = dataset.CSVDataset("pets.csv", column_defaults=["", 0])
    >>> [(str(row["name"]), row["age"].item()) for row in pets.create_dict_iterator()]
    [('Rex, the dog', 3)]
    """

    _any_break = True

    def __init__(
        self,
        dataset_files: Files,
        field_delim: str | None = ",",
        column_defaults: list[float | str] | None = None,
        column_names: list[str] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle | None = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        accept_cache(self, cache)
        self.field_delim = check.typed(self, "field_delim", field_delim or ",", str)
        if len(self.field_delim) > 1 or self.field_delim in '"\r\n':
            rule = (
                f"'field_delim' must be one character, and no quote or line break: {field_delim!r}"
            )
            raise ValueError(check.rule(self, rule))
        self.column_defaults = check.typed(self, "column_defaults", column_defaults or [], list)
        for default in self.column_defaults:
            check.typed(self, "column_defaults", default, int, float, str)
        names = name_list(self, "column_names", column_names) if column_names else []
        sampler = select_sampler(num_samples, None, shuffle, num_shards, shard_id, by_block=True)
        super().__init__(matching(self, dataset_files), names, sampler, num_parallel_workers)

    def _is_blank(self, line: str) -> bool:
        return not content(line).replace(self.field_delim, "").strip()

    def _parsed(self, lines: Iterator[str]) -> Iterator[list[str]]:
        # The limit is the whole process's, so it is only ever raised.
        csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD_CHARACTERS))
        return csv.reader(lines, delimiter=self.field_delim, strict=True)

    def _table(self, path: Path) -> Iterator[tuple[int, list[str], int]]:
        """Yield each row's first line, its cells, and the byte at which it ends."""
        first = end = 0

        def lines() -> Iterator[str]:
            nonlocal first, end
            for number, line, end in numbered_lines(path, self._any_break):  # noqa: B007
                if first or not self._is_blank(line):
                    first = first or number
                    yield line

        try:
            for cells in self._parsed(lines()):
                yield first, cells, end
                first = 0
        except csv.Error as error:
            problem = f"a quote is not closed, or is out of place ({error})"
            raise damaged(path, problem, f"line {first}") from error

    @functools.cached_property
    def _header(self) -> list[str]:
        for path in self._paths:
            for number, cells, _ in self._table(path):
                names = _trimmed(cells, 1)
                others = set(",;\t|").intersection(names[0]) - {self.field_delim}
                if len(names) == 1 and others:
                    problem = f"its header has no {self.field_delim!r}, but has {min(others)!r}"
                    raise damaged(path, f"{problem}. Pass that as 'field_delim'", f"line {number}")
                if len(set(names)) < len(names):
                    problem = f"it must begin with a header of different names, not {names!r:.200}"
                    raise damaged(path, problem, f"line {number}")
                return names
        raise RuntimeError(check.rule(self, f"there are no rows in '{self._paths[0]}'"))

    def _names(self) -> list[str]:
        return self.column_names or self._header

    def _scan(self, path: Path) -> Iterator[int]:
        names, rows, start = self._names(), self._table(path), 0
        if len(self.column_defaults) > len(names):
            rule = (
                f"there are {len(self.column_defaults)} 'column_defaults' for the columns {names}"
            )
            raise RuntimeError(check.rule(self, f"{rule}, by the first line of '{path}'"))
        if not self.column_names:
            number, header, start = next(rows, (0, names, 0))
            if _trimmed(header, 1) != names:
                problem = f"its header must be {names}, as in the other files, but is {header}"
                raise damaged(path, problem, f"line {number}")
        yield start
        for number, cells, end in rows:
            if len(_trimmed(cells, len(names))) != len(names):
                problem = f"it has {len(cells)} cells between {self.field_delim!r}"
                raise damaged(path, f"{problem} for the columns {names}", f"line {number}")
            yield end

    def _cells(self, record: bytes) -> list[str]:
        lines = io.StringIO(record.decode("utf-8-sig"), newline="")
        filled = itertools.dropwhile(self._is_blank, lines)
        return next(self._parsed(filled), [])[: len(self._names())]

    def _decode(self, records: Sequence[bytes]) -> Block:
        columns = zip(self._names(), zip(*map(self._cells, records), strict=True), strict=True)
        defaults = itertools.chain(self.column_defaults, itertools.repeat(""))
        return [_csv_column(name, next(defaults), cells) for name, cells in columns]
