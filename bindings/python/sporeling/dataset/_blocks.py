"""What flows through a pipeline: blocks of consecutive rows, stored by column.

A column is one array whose first axis runs over the rows, or a list with a value for each row.
The first form lets a stage treat many small rows in one NumPy call. Where blocks begin and end
never shows in the results.
"""

import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeGuard

import numpy as np

Column = np.ndarray | list[Any]
Block = list[Column]
Row = Sequence[Any]
# Which rows of an epoch a stage is asked for: all from a position on, or those at some positions
Wanted = int | np.ndarray


class FileBytes(np.ndarray):
    """A file's content, which remembers its path so that a later error can name it."""

    path = ""

    @classmethod
    def named(cls, content: np.ndarray, path: str) -> "FileBytes":
        """Attach `path` to `content`."""
        result = content.view(cls)
        result.path = path
        return result

    def __reduce__(self) -> tuple[Any, ...]:
        return FileBytes.named, (np.asarray(self), self.path)


@dataclass
class Deferred:
    """A row's array, still held in `nbytes`, that `batch` will `write` into a slice of one row."""

    shape: tuple[int, ...]
    dtype: np.dtype
    nbytes: int
    write: Callable[[np.ndarray], None]


def runs_once(source: object) -> TypeGuard[Iterator[Any]]:
    """Tell a generator, an open file or the like, whose `__iter__` is native and never rewinds."""
    return isinstance(source, Iterator) and not inspect.isfunction(type(source).__iter__)


def to_value(item: object) -> Any:
    """Copy what a user's code returned into an array, since that code may reuse its buffer."""
    if isinstance(item, dict):
        return {key: detached(entry) for key, entry in item.items()}
    if isinstance(item, FileBytes) and item.path:
        return item
    array = np.array(item.asnumpy() if hasattr(item, "asnumpy") else item, order="C")
    if array.dtype == object:
        if not all(isinstance(entry, str) for entry in array.flat):
            raise TypeError(
                "a column takes numbers, strings, arrays or a dict, but got "
                f"{type(item).__name__} holding other objects"
            )
        return array.astype(str)
    return array


def detached(entry: object) -> object:
    """Copy an array, whose buffer its maker may reuse."""
    return entry.copy() if isinstance(entry, np.ndarray) else entry


def to_row(result: object, width: int) -> Row:
    """Split what a source returned into `width` columns."""
    if isinstance(result, tuple) or (isinstance(result, list) and (width > 1 or len(result) == 1)):
        if len(result) != width:
            raise ValueError(f"there are {width} column names, but got {len(result)} values")
        return [to_value(item) for item in result]
    if width != 1:
        raise ValueError(f"there are {width} column names, but got one {type(result).__name__}")
    return [to_value(result)]


def values(column: Column) -> list[Any]:
    """Return a column's rows, with scalars as 0-d arrays."""
    if isinstance(column, list):
        return column
    return list(column) if column.ndim > 1 else [column[i, ...] for i in range(len(column))]


def rows(blocks: Iterable[Block]) -> Iterator[Row]:
    """Take blocks apart."""
    for block in blocks:
        yield from zip(*map(values, block), strict=True)


def from_rows(some_rows: Iterable[Row]) -> Block:
    """Put one or more rows together."""
    return [list(column) for column in zip(*some_rows, strict=True)]


def cut(block: Block, start: int, stop: int | None = None) -> Block:
    """Return a range of a block's rows."""
    return [column[start:stop] for column in block]


def byte_size(block: Block) -> int:
    """Estimate the memory that a block holds from its first row."""
    return len(block[0]) * sum(getattr(column[0], "nbytes", 0) for column in block)


def between(blocks: Iterable[Block], start: int, stop: int | None) -> Iterator[Block]:
    """Keep the rows from `start` up to `stop`, and read no further."""
    position = 0
    for block in blocks:
        part = cut(block, max(start - position, 0), None if stop is None else stop - position)
        position += len(block[0])
        if len(part[0]):
            yield part
        if stop is not None and position >= stop:
            return


def positions(wanted: Wanted, start: int, stop: int) -> Sequence[int]:
    """Return where in the epoch a range of the `wanted` rows lies."""
    if isinstance(wanted, int):
        return range(wanted + start, wanted + stop)
    return wanted[start:stop].tolist()


def select(array: np.ndarray, wanted: Wanted) -> np.ndarray:
    """Return the `wanted` entries."""
    return array[wanted:] if isinstance(wanted, int) else array[wanted]


def after(blocks: Iterator[Block], wanted: Wanted) -> Iterator[Block]:
    """Read and drop the first rows, in a stage that cannot go to a position."""
    assert isinstance(wanted, int)
    return between(blocks, wanted, None) if wanted else blocks


def groups(blocks: Iterable[Block], sizes: Iterator[int]) -> Iterator[tuple[list[Block], bool]]:
    """Regroup rows by `sizes`. Yields the pieces of each group, and whether it is complete."""
    pieces: list[Block] = []
    missing = 0
    for block in blocks:
        start, length = 0, len(block[0])
        while start < length:
            missing = missing or next(sizes)
            taken = min(missing, length - start)
            pieces.append(cut(block, start, start + taken))
            start, missing = start + taken, missing - taken
            if not missing:
                yield pieces, True
                pieces = []
    if pieces:
        yield pieces, False


def shuffled(blocks: Iterable[Block], size: int, random: np.random.Generator) -> Iterator[Block]:
    """Keep `size` rows, and give out one of them at random for each row that comes in."""
    kept: list[Row] = []
    for block in blocks:
        # A row that waits must not keep its whole block alive.
        columns = [c if isinstance(c, list) else [v.copy() for v in values(c)] for c in block]
        arriving: list[Row] = list(zip(*columns, strict=True))
        room = size - len(kept)
        kept += arriving[:room]
        if passing := arriving[room:]:
            for i, slot in enumerate((random.random(len(passing)) * size).astype(int).tolist()):
                passing[i], kept[slot] = kept[slot], passing[i]
            yield from_rows(passing)
    order = random.permutation(len(kept)).tolist()
    for start in range(0, len(order), 256):
        yield from_rows(kept[i] for i in order[start : start + 256])
