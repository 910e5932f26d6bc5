"""The SQLite file beside each MindRecord file, which says where each row's records are."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sporeling._damage import MALFORMED, damaged
from sporeling.mindrecord._fields import Field, Value

# Python may be built without SQLite, and the other sources must work there.
if TYPE_CHECKING:
    import sqlite3

_PLACES = """
    ROW_ID PAGE_ID_RAW PAGE_OFFSET_RAW PAGE_OFFSET_RAW_END ROW_GROUP_ID PAGE_ID_BLOB
    PAGE_OFFSET_BLOB PAGE_OFFSET_BLOB_END
""".split()
_SQL_TYPES = {"int": "INTEGER", "float": "REAL", "string": "TEXT"}
# The values of `_PLACES`, then a zero and the value for each indexed field
Entry = Sequence[Value]


def path_of(data: Path) -> Path:
    """Return the index of a data file."""
    return data.with_name(f"{data.name}.db")


def require_index(data: Path) -> Path:
    """Return the index of a data file, which must exist."""
    if not (path := path_of(data)).is_file():
        raise RuntimeError(f"The MindRecord file '{data}' has no index '{path.name}' beside it.")
    return path


@contextlib.contextmanager
def _drafting(path: Path) -> Iterator["sqlite3.Connection"]:
    import sqlite3

    try:
        with contextlib.closing(sqlite3.connect(path)) as database, database:
            # Nobody reads a draft, so it needs no journal.
            database.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
            yield database
    except sqlite3.Error as error:
        raise RuntimeError(f"The index '{path.name}' cannot be written: {error}.") from error


def create(path: Path, data_name: str, fields: Sequence[Field]) -> None:
    """Make an index without rows."""
    columns, keys = [f"{name} INT NOT NULL" for name in _PLACES], ["ROW_ID"]
    for i, field in enumerate(fields):
        columns += f"INC_{i} INT", f'"{field.name}_0" {_SQL_TYPES[field.kind]}'
        keys.append(f"INC_{i}")
    with _drafting(path) as database:
        database.execute("CREATE TABLE SHARD_NAME(NAME TEXT NOT NULL)")
        database.execute("INSERT INTO SHARD_NAME VALUES (?)", [data_name])
        database.execute(
            f"CREATE TABLE INDEXES({', '.join(columns)}, PRIMARY KEY({', '.join(keys)}))"
        )


def keep_first(path: Path, rows: int) -> None:
    """Forget the rows of a commit that was interrupted before it reached the data file."""
    with _drafting(path) as database:
        database.execute("DELETE FROM INDEXES WHERE ROW_ID >= ?", [rows])


def add(path: Path, entries: Sequence[Entry]) -> None:
    """Add one or more rows."""
    with _drafting(path) as database:
        marks = ", ".join("?" * len(entries[0]))
        database.executemany(f"INSERT INTO INDEXES VALUES ({marks})", entries)


def record_ends(data: Path, rows: int) -> np.ndarray:
    """Return where in its page each row's raw record ends, and where its blob record does."""
    import sqlite3

    path = require_index(data)
    query = "SELECT PAGE_OFFSET_RAW_END, PAGE_OFFSET_BLOB_END FROM INDEXES ORDER BY ROW_ID LIMIT ?"
    try:
        address = f"{path.absolute().as_uri()}?mode=ro&immutable=1"
        with contextlib.closing(sqlite3.connect(address, uri=True)) as database:
            ends = np.fromiter(database.execute(query, [rows + 1]), np.dtype("u4, u4"))
    except (sqlite3.Error, *MALFORMED) as error:
        raise damaged(path, error) from error
    if len(ends) > rows:
        hint = "If appending was interrupted, `open_for_append` and `commit` mend the set"
        raise damaged(path, f"it has more than the {rows} rows of its data file. {hint}")
    if len(ends) < rows:
        raise damaged(path, f"it has {len(ends)} of the {rows} rows of its data file")
    return ends.view(np.uint32).reshape(rows, 2)
