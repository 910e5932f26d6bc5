"""The stages that stack rows into batches."""

import bisect
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from sporeling import _arguments as check
from sporeling.dataset import _blocks, _random, _tensors
from sporeling.dataset._blocks import Block, Column, Deferred, Row, Wanted
from sporeling.dataset._workers import Job, Run, Task, reported
from sporeling.dataset.engine._mapping import MapStage, replaced
from sporeling.dataset.engine._selecting import ProjectStage, RepeatStage, ShuffleStage
from sporeling.dataset.engine._stage import Names, Stage, name_list, worker_count
from sporeling.dataset.transforms._values import Filler, padded_to

_Sizes = Sequence[int | None] | None
# For a column: the shape to pad it to, and the value to pad with
PadInfo = Mapping[str, tuple[_Sizes, Filler | None] | None]
# Rows from this size on, which every `Deferred` one has, are worth writing one by one.
_LARGE_ROW_VALUES = 1 << 13


class BatchInfo:
    """Tells a `batch_size` function or a `per_batch_map` where the pipeline is."""

    def __init__(self, epoch_num: int, batch_num: int) -> None:
        self._epoch_num, self._batch_num = epoch_num, batch_num

    def get_epoch_num(self) -> int:
        """Return the epoch, from 0."""
        return self._epoch_num

    def get_batch_num(self) -> int:
        """Return the batch's place in its epoch, from 0."""
        return self._batch_num


def stack(name: str, pieces: Sequence[Column]) -> Any:
    """Join the pieces of the column `name` into one batch."""
    if isinstance(pieces[0], list) and isinstance(first := pieces[0][0], dict):
        entries = [entry for piece in pieces for entry in piece]
        if any(entry.keys() != first.keys() for entry in entries):
            raise RuntimeError(check.rule("batch", f"the dicts in column '{name}' differ in keys"))
        return {key: _stack_entries([entry[key] for entry in entries]) for key in first}
    kinds = set()
    for piece in pieces:
        rows = piece if isinstance(piece, list) else [piece[0, ...]]
        kinds |= {(row.shape, row.dtype) for row in rows}
    shapes = {shape for shape, _ in kinds}
    dtypes = {dtype.kind if dtype.kind in "SU" else dtype for _, dtype in kinds}
    if len(shapes) > 1 or len(dtypes) > 1:
        found = sorted(map(str, shapes if len(shapes) > 1 else dtypes))
        raise RuntimeError(
            f"For 'batch', the rows of column '{name}' must agree in shape and dtype, but got "
            f"{found[0]} and {found[1]}. Resize, pad or cast them first."
        )
    (shape,), (dtype,) = shapes, dtypes
    if isinstance(dtype, str) or math.prod(shape) < _LARGE_ROW_VALUES:
        return np.asarray(pieces[0]) if len(pieces) == 1 else np.concatenate(pieces)
    batch = _tensors.empty((sum(map(len, pieces)), *shape), dtype)
    for i, row in enumerate(itertools.chain.from_iterable(pieces)):
        if isinstance(row, Deferred):
            row.write(batch[i : i + 1])
        else:
            batch[i] = row
    return batch


def _jobs_that_feed_only(batch: Stage) -> list[Job | None]:
    """List the maps whose result no stage looks at before `batch`."""
    jobs, stage, read = [], batch.children[0], set[str]()
    while isinstance(stage, MapStage | ShuffleStage | RepeatStage | ProjectStage):
        if isinstance(stage, MapStage):
            jobs += [stage._job] if read.isdisjoint(stage._outputs()) else []
            read.update(stage._inputs())
        stage = stage.children[0]
    return jobs


def _stack_entries(entries: list[Any]) -> object:
    if all(isinstance(entry, dict) for entry in entries):
        return stack("dict", [entries])
    numeric = np.ndarray | np.generic | int | float | str
    if all(isinstance(entry, numeric) for entry in entries) and len({*map(np.shape, entries)}) == 1:
        return np.array(entries)
    return entries


def _padded(
    name: str, rows: list[np.ndarray], shape: _Sizes, fill: Filler | None, size: int
) -> list[np.ndarray]:
    """Pad or cut rows to `shape`, where None means `size`, or the largest if that is 0."""
    shape = [None] * rows[0].ndim if shape is None else shape
    if any(row.ndim != len(shape) for row in rows):
        raise RuntimeError(
            check.rule("batch", f"the rows of column '{name}' must have rank {len(shape)} to pad")
        )
    target = [
        wanted or size or max(row.shape[axis] for row in rows) for axis, wanted in enumerate(shape)
    ]
    return [padded_to(row, target, fill) for row in rows]


def _pad_and_stack(
    names: list[str], pieces: list[Block], pad_info: PadInfo | None, size: int = 0
) -> Block:
    batch: Block = []
    for name, parts in zip(names, zip(*pieces, strict=True), strict=True):
        if pad_info is not None and (not pad_info or name in pad_info):
            shape, fill = pad_info.get(name) or (None, None)
            rows = [row for part in parts for row in _blocks.values(part)]
            parts = (_padded(name, rows, shape, fill, size),)
        batch.append([stack(name, parts)])
    return batch


class BatchStage(Stage):
    """The work of `Dataset.batch`."""

    def __init__(
        self,
        input_dataset: Stage,
        batch_size: int | Callable[[BatchInfo], int],
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        per_batch_map: Callable[..., Any] | None = None,
        input_columns: Names | None = None,
        output_columns: Names | None = None,
        python_multiprocessing: bool = False,
        max_rowsize: int | None = None,
        pad_info: PadInfo | None = None,
    ) -> None:
        super().__init__(input_dataset)
        if not callable(batch_size):
            batch_size = check.integer("batch", "batch_size", batch_size, 1)
        self.batch_size = batch_size
        self.drop_remainder = check.typed("batch", "drop_remainder", drop_remainder, bool)
        self.pad_info = check.typed("batch", "pad_info", pad_info, dict, type(None))
        self.input_columns = input_columns and name_list("batch", "input_columns", input_columns)
        self.output_columns = output_columns and name_list(
            "batch", "output_columns", output_columns
        )
        workers = worker_count("batch", num_parallel_workers)
        if per_batch_map is not None:
            self.per_batch_map = check.function("batch", "per_batch_map", per_batch_map)
            self._job = Job(self._map_groups, workers, python_multiprocessing)
        elif input_columns or output_columns:
            raise ValueError(check.rule("batch", "column names need a 'per_batch_map'"))

    def _inputs(self) -> list[str]:
        return list(self.input_columns or super()._names())

    def _names(self) -> list[str]:
        outputs = list(self.output_columns or self._inputs())
        return replaced(super()._names(), self._positions(self._inputs()), outputs)

    def _sizes(self, epoch: int, start: int = 0) -> Iterator[int]:
        for index in itertools.count(start):
            size = self.batch_size
            if callable(size):
                with reported("batch"):
                    size = check.integer("batch", "batch_size", size(BatchInfo(epoch, index)), 1)
            yield size

    @property
    def _goes_to_rows(self) -> bool:  # type: ignore[override]
        return not callable(self.batch_size)

    def _called(self) -> list[object]:
        return [self.per_batch_map]

    def _rows_of(self, wanted: Wanted, epoch: int) -> tuple[Wanted, Iterator[int]]:
        """Return the rows of the input that the `wanted` batches take, and how many each does."""
        size = self.get_batch_size()
        if isinstance(wanted, int):
            before = (
                sum(itertools.islice(self._sizes(epoch), wanted)) if size < 0 else wanted * size
            )
            return before, self._sizes(epoch, wanted)
        rows = wanted[:, None] * size + np.arange(size)
        exist = rows < self.children[0].get_dataset_size()
        return rows[exist], iter(exist.sum(1).tolist())

    def _blocks(self, run: Run, epoch: int, wanted: Wanted = 0) -> Iterator[Block]:
        self._positions(list(self.pad_info or ()))
        rows, sizes = self._rows_of(wanted, epoch)
        only_stacks = not self._job and self.pad_info is None
        below = run.deferring(_jobs_that_feed_only(self) if only_stacks else ())
        grouped = _blocks.groups(self.children[0]._blocks(below, epoch, rows), sizes)
        groups = (pieces for pieces, whole in grouped if whole or not self.drop_remainder)
        if self._job:
            tasks: Iterator[Block] = ([[pieces]] for pieces in groups)
            key = _random.key(run.seed, epoch, self._depth, _random.STAGE)
            return self._process(run, tasks, wanted, epoch, key)
        names = self._names()
        return (_pad_and_stack(names, pieces, self.pad_info) for pieces in groups)

    def _map_groups(self, task: Task) -> Block:
        (pieces,), (position,) = task.block[0], task.positions
        columns = _blocks.from_rows(_blocks.rows(pieces))
        names, places = self._names(), self._positions(self._inputs())
        width = len(self.output_columns or places)
        _random.enter_row(task.key, position)
        with reported("batch"):
            info = BatchInfo(task.epoch, position)
            result = self.per_batch_map(*(columns[i] for i in places), info)
            several = isinstance(result, tuple) or (isinstance(result, list) and width > 1)
            results = list(result) if several else [result]
            if len(results) != width:
                raise ValueError(f"there are {width} output columns, but got {len(results)} values")
            return [
                [stack(name, [[_blocks.to_value(row) for row in column]])]
                if isinstance(column, list | tuple)
                else [_blocks.to_value(column)]
                for name, column in zip(names, replaced(columns, places, results), strict=True)
            ]

    def _size(self) -> int:
        rows = super()._size()
        if not callable(self.batch_size):
            return rows // self.batch_size if self.drop_remainder else -(-rows // self.batch_size)
        ends = itertools.accumulate(self._sizes(0), initial=0)
        count, end = next((count, end) for count, end in enumerate(ends) if end >= rows)
        return count - (self.drop_remainder and end > rows)

    def get_batch_size(self) -> int:
        """Return the batch size, or -1 if a function gives it."""
        return -1 if callable(self.batch_size) else self.batch_size


class BucketStage(Stage):
    """The work of `Dataset.bucket_batch_by_length`."""

    _goes_to_rows = False

    def __init__(
        self,
        input_dataset: Stage,
        column_names: list[str],
        bucket_boundaries: list[int],
        bucket_batch_sizes: list[int],
        element_length_function: Callable[..., int] | None,
        pad_info: PadInfo | None,
        pad_to_bucket_boundary: bool,
        drop_remainder: bool,
    ) -> None:
        super().__init__(input_dataset)
        self._columns = name_list(self, "column_names", column_names)
        self._bounds = [check.integer(self, "bucket_boundaries", n, 1) for n in bucket_boundaries]
        self._sizes = [check.integer(self, "bucket_batch_sizes", n, 1) for n in bucket_batch_sizes]
        if self._bounds != sorted(set(self._bounds)) or len(self._sizes) != len(self._bounds) + 1:
            raise ValueError(
                f"For 'bucket_batch_by_length', the boundaries must rise and be one fewer than the "
                f"batch sizes, but got {bucket_boundaries} and {bucket_batch_sizes}."
            )
        self._length = element_length_function or len
        self._pad_info, self._to_boundary = pad_info or {}, pad_to_bucket_boundary
        self._drop_remainder = drop_remainder

    def _blocks(self, run: Run, epoch: int, wanted: Wanted = 0) -> Iterator[Block]:
        return _blocks.after(self._batches(run, epoch), wanted)

    def _batches(self, run: Run, epoch: int) -> Iterator[Block]:
        places = self._positions(self._columns)
        buckets: list[list[Row]] = [[] for _ in self._sizes]
        for row in _blocks.rows(self.children[0]._blocks(run, epoch)):
            with reported("bucket_batch_by_length"):
                index = bisect.bisect(self._bounds, self._length(*(row[i] for i in places)))
            buckets[index].append(row)
            if len(buckets[index]) == self._sizes[index]:
                yield self._batch(index, buckets[index])
                buckets[index] = []
        if not self._drop_remainder:
            yield from (self._batch(index, rows) for index, rows in enumerate(buckets) if rows)

    def _batch(self, index: int, rows: list[Row]) -> Block:
        if self._to_boundary and index == len(self._bounds):
            raise RuntimeError(check.rule(self, "a row is too long to be padded to a boundary"))
        size = self._bounds[index] - 1 if self._to_boundary else 0
        return _pad_and_stack(self._names(), [_blocks.from_rows(rows)], self._pad_info, size)

    def _size(self) -> int:
        return self._count()
