"""Reading a pipeline, epoch by epoch."""

import collections
import contextlib
import functools
import weakref
from collections.abc import Iterator as _Stream
from typing import Any, Generic, TypeVar, cast

import numpy as np

from sporeling import _arguments as check
from sporeling.dataset import _blocks, config
from sporeling.dataset._resuming import Bookmark
from sporeling.dataset._tensors import to_tensor
from sporeling.dataset._workers import Run
from sporeling.dataset.engine._stage import Stage
from sporeling.dataset.engine._syncing import set_turnstiles

__all__ = ["DictIterator", "TupleIterator"]

_Row = TypeVar("_Row")
# Columns whose names begin so reach the reader only if they are renamed.
_HIDDEN = "_meta-"


def _produce(dataset: Stage, epoch: int, start: int, drop: int, run: Run) -> _Stream[list[Any]]:
    set_turnstiles(dataset, run)
    for row in _blocks.rows(_blocks.after(dataset._blocks(run, epoch, start), drop)):
        yield [value if isinstance(value, dict) else np.asarray(value, order="C") for value in row]


def _end(run: Run, bookmark: Bookmark | None) -> None:
    run.close()
    if bookmark:
        bookmark.end()


class Iterator(Generic[_Row]):
    """Rows of a dataset. Each `for` loop that runs to its end reads one epoch."""

    _bookmark: Bookmark | None = None

    def __init__(
        self,
        dataset: Stage,
        num_epochs: int = -1,
        output_numpy: bool = False,
        do_copy: bool = False,
    ) -> None:
        names = dataset.get_col_names()
        self._names = [name for name in names if not name.startswith(_HIDDEN)]
        self.dataset = dataset if self._names == names else dataset.project(self._names)
        self._num_epochs = check.integer(self, "num_epochs", num_epochs, -1)
        self._output_numpy = check.typed(self, "output_numpy", output_numpy, bool)
        self._run: Run | None = None
        self._epoch = self._skip = 0
        if step := dataset.get_init_step():
            self._seek(step)

    def _seek(self, step: int) -> None:
        """Go on as if `step` rows had been read since the first epoch began."""
        self.stop()
        if self.dataset._is_endless():
            self._epoch, self._skip = 0, step
        else:
            self._epoch, self._skip = divmod(step, max(self.dataset.get_dataset_size(), 1))

    def _pass(self, epoch: int, start: int = 0, drop: int = 0, begins: bool = False) -> Run:
        if self._bookmark:
            self._bookmark.begin(epoch)
        produce = functools.partial(_produce, self.dataset, epoch, start, drop)
        salt = self._bookmark.salt if self._bookmark else None
        return Run(self.dataset._jobs(), produce, salt, begins)

    def _begin(self) -> Run:
        resumes = bool(self._epoch or self._skip)
        if self._bookmark is None and config._chosen_seed() is not None:
            code = [item for stage in self.dataset._lineage() for item in stage._users_code()]
            self._bookmark = Bookmark(code, resumes)
            # A generator of the code's own reaches its place only by drawing what came before.
            if resumes and (first := self._bookmark.rewind(self._epoch)) is not None:
                if first < self._epoch:
                    with contextlib.closing(self._pass(first)) as run:
                        collections.deque(run, 0)
                return self._pass(self._epoch, drop=self._skip)
        return self._pass(self._epoch, self._skip, begins=not resumes)

    def __iter__(self) -> "Iterator[_Row]":
        return self

    def __next__(self) -> _Row:
        if self._run is None:
            if 0 <= self._num_epochs <= self._epoch:
                raise RuntimeError(
                    check.rule(self, f"all {self._num_epochs} epochs ('num_epochs') have been read")
                )
            self._run = self._begin()
            self._close = weakref.finalize(self, _end, self._run, self._bookmark)
        try:
            row = next(self._run)
        except BaseException:
            self.stop()
            raise
        return self._pack(row if self._output_numpy else [to_tensor(value) for value in row])

    def _pack(self, row: list[Any]) -> _Row:
        return cast(_Row, row)

    def get_next(self) -> _Row:
        """Return the next row, as `next` does."""
        return next(self)

    _get_next = get_next

    def get_col_names(self) -> list[str]:
        """Return the column names."""
        return list(self._names)

    def stop(self) -> None:
        """End the current epoch and release its workers."""
        if self._run is not None:
            self._close()
            self._run, self._epoch, self._skip = None, self._epoch + 1, 0

    release = stop


class DictIterator(Iterator[dict[str, Any]]):
    """Gives each row as a dict from column name to value."""

    def _pack(self, row: list[Any]) -> dict[str, Any]:
        return dict(zip(self._names, row, strict=True))


class TupleIterator(Iterator[list[Any]]):
    """Gives each row as a list of values, in the order of the columns or of `columns`."""

    def __init__(
        self,
        dataset: Stage,
        columns: list[str] | None = None,
        num_epochs: int = -1,
        output_numpy: bool = False,
        do_copy: bool = False,
    ) -> None:
        chosen = dataset if columns is None else dataset.project(columns)
        super().__init__(chosen, num_epochs, output_numpy, do_copy)
