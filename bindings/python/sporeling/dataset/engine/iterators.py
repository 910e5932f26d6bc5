"""Reading a pipeline, epoch by epoch."""

import functools
import weakref
from collections.abc import Iterator as _Stream
from typing import TYPE_CHECKING, Any

import numpy as np

from sporeling import _arguments as check
from sporeling.common.tensor import Tensor
from sporeling.dataset import _blocks
from sporeling.dataset._workers import Run

if TYPE_CHECKING:
    from sporeling.dataset.engine._base import Dataset

__all__ = ["DictIterator", "TupleIterator"]


def _finish(value: Any) -> Any:
    if isinstance(value, dict):
        return value
    return np.asarray(value, order="C")


def _produce(dataset: "Dataset", epoch: int, skip: int, run: Run) -> _Stream[list[Any]]:
    for row in _blocks.rows(_blocks.between(dataset._blocks(run, epoch), skip, None)):
        yield [_finish(value) for value in row]


def _to_tensor(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _to_tensor(entry) for key, entry in value.items()}
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind not in "OSU":
        return Tensor(value)
    return Tensor(np.asarray(value)) if isinstance(value, int | float) else value


class Iterator:
    """Rows of a dataset. Each `for` loop that runs to its end reads one epoch."""

    def __init__(
        self,
        dataset: "Dataset",
        num_epochs: int = -1,
        output_numpy: bool = False,
        do_copy: bool = False,
    ) -> None:
        self.dataset = dataset
        self._num_epochs = check.integer(self, "num_epochs", num_epochs, -1)
        self._output_numpy = check.typed(self, "output_numpy", output_numpy, bool)
        self._names = dataset.get_col_names()
        self._run: Run | None = None
        self._epoch = self._skip = 0
        if step := dataset.get_init_step():
            self._seek(step)

    def _seek(self, step: int) -> None:
        """Go on as if `step` rows had been read since the first epoch began."""
        self.stop()
        self._epoch, self._skip = divmod(step, max(self.dataset.get_dataset_size(), 1))

    def __iter__(self) -> "Iterator":
        return self

    def __next__(self) -> Any:
        if self._run is None:
            if 0 <= self._num_epochs <= self._epoch:
                raise RuntimeError(
                    check.rule(self, f"all {self._num_epochs} epochs ('num_epochs') have been read")
                )
            produce = functools.partial(_produce, self.dataset, self._epoch, self._skip)
            self._run = Run(self.dataset._jobs(), produce)
            self._close = weakref.finalize(self, self._run.close)
        try:
            row = next(self._run)
        except BaseException:
            self.stop()
            raise
        return self._pack(row if self._output_numpy else [_to_tensor(value) for value in row])

    def _pack(self, row: list[Any]) -> Any:
        return row

    def get_next(self) -> Any:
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


class DictIterator(Iterator):
    """Gives each row as a dict from column name to value."""

    def _pack(self, row: list[Any]) -> dict[str, Any]:
        return dict(zip(self._names, row, strict=True))


class TupleIterator(Iterator):
    """Gives each row as a list of values, in the order of the columns or of `columns`."""

    def __init__(
        self,
        dataset: "Dataset",
        columns: list[str] | None = None,
        num_epochs: int = -1,
        output_numpy: bool = False,
        do_copy: bool = False,
    ) -> None:
        chosen = dataset if columns is None else dataset.project(columns)
        super().__init__(chosen, num_epochs, output_numpy, do_copy)
