"""Sources made from Python objects."""

import copy
import itertools
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from typing import Any, Protocol

import numpy as np

from sporeling import _arguments as check
from sporeling.common.dtype import Type, dtype_to_nptype
from sporeling.common.tensor import Tensor
from sporeling.dataset import _blocks, _random
from sporeling.dataset._blocks import Block, Row, Wanted, runs_once
from sporeling.dataset._formats.columns import Schema, as_schema
from sporeling.dataset._workers import WATCHED_ROWS, Job, Pace, Run, Task, reported
from sporeling.dataset.engine._base import Dataset
from sporeling.dataset.engine._batching import stack
from sporeling.dataset.engine._source import ArraySource, MappableDataset
from sporeling.dataset.engine._stage import Names, name_list, worker_count
from sporeling.dataset.engine.samplers import Indices, Shuffle, select_sampler

__all__ = ["GeneratorDataset", "NumpySlicesDataset", "PaddedDataset"]


class _Indexable(Protocol):
    def __getitem__(self, index: int, /) -> object: ...


class GeneratorDataset(MappableDataset):
    """Rows from a Python object: one with `__getitem__` and `__len__`, an iterable, or a function.

    A row is a tuple with an array, number or string for each of `column_names`, or one bare value.
    A function is called in each epoch, and returns an iterable of rows.

    Only the first kind can be sampled, sharded, read by several workers or shuffled, and it is
    shuffled unless `shuffle` is False. The workers are processes unless `python_multiprocessing` is
    False. `batch_sampler` gives the indices of each batch, and `collate_fn` may join its samples.

    >>> samples = [(np.full(2, label, np.float32), label) for label in range(3)]
    >>> rows = dataset.GeneratorDataset(samples, ["data", "label"], shuffle=False)
    >>> data, labels = next(iter(rows.batch(3)))
    >>> data.shape, labels.tolist()
    ((3, 2), [0, 1, 2])
    """

    _failure = ""

    def __init__(
        self,
        source: _Indexable | Iterable[object] | Callable[[], Iterable[object]],
        column_names: Names | None = None,
        column_types: Sequence[Type] | None = None,
        schema: Schema | str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = 1,
        shuffle: bool | Shuffle | None = None,
        sampler: Indices | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        python_multiprocessing: bool = True,
        max_rowsize: int | None = None,
        batch_sampler: Iterable[Sequence[int]] | None = None,
        collate_fn: Callable[[list[Any]], Any] | None = None,
    ) -> None:
        if column_names is None:
            if schema is None:
                raise ValueError(check.rule(self, "'column_names' or 'schema' must be given"))
            column_names = list(as_schema(schema)._columns)
        self._indexed = hasattr(source, "__getitem__") and isinstance(source, Sized)
        if not (callable(source) or isinstance(source, Iterable) or hasattr(source, "__getitem__")):
            raise TypeError(
                check.rule(self, f"'source' must be iterable or callable, but got {source!r}")
            )
        if not self._indexed and any(x is not None for x in (sampler, batch_sampler, num_shards)):
            raise ValueError(
                check.rule(self, "samplers and shards need a source with __getitem__ and __len__")
            )
        if batch_sampler is None and collate_fn is not None:
            raise ValueError(check.rule(self, "'collate_fn' needs a 'batch_sampler'"))
        if batch_sampler is not None and (shuffle or sampler or num_samples or num_shards):
            raise ValueError(check.rule(self, "'batch_sampler' excludes other ways of sampling"))
        if not self._indexed and shuffle not in (None, False, Shuffle.FALSE):
            rule = "a source without __getitem__ and __len__ is read in order; call `shuffle` on it"
            warnings.warn(check.rule(self, rule), stacklevel=2)
        workers = worker_count(self, num_parallel_workers) if self._indexed else 1
        super().__init__(
            name_list(self, "column_names", column_names),
            select_sampler(num_samples, sampler, shuffle, num_shards, shard_id),
            Job(self._read, workers, python_multiprocessing),
        )
        self.source: Any = source
        self._may_be_endless = not isinstance(source, Sized)
        self._types = column_types and [np.dtype(dtype_to_nptype(kind)) for kind in column_types]
        self._batches = list(batch_sampler) if runs_once(batch_sampler) else batch_sampler
        self._collate = collate_fn
        # A generator or a file cannot start again, so its rows are kept for the later epochs.
        self._kept = itertools.tee(map(self._row, source), 1)[0] if runs_once(source) else None

    def _row(self, result: object) -> Row:
        row = _blocks.to_row(result, len(self.column_names))
        if self._types and (found := [value.dtype for value in row]) != self._types:
            raise TypeError(f"'column_types' are {self._types}, but got {found}")
        return row

    def _rows(self) -> int:
        return len(self.source)

    def _read(self, task: Task) -> Block:
        rows = []
        with reported("GeneratorDataset"):
            for position, index in zip(task.positions, task.block[0], strict=True):
                _random.enter_row(task.key, position)
                if self._batches is None:
                    rows.append(self._row(self.source[int(index)]))
                else:
                    rows.append(self._read_batch(index))
        return _blocks.from_rows(rows)

    def _read_batch(self, indices: Sequence[int]) -> Row:
        samples = (self.source[int(index)] for index in indices)
        if self._collate:
            return self._row(self._collate(list(samples)))
        columns = _blocks.from_rows(map(self._row, samples))
        return [stack(name, [rows]) for name, rows in zip(self.column_names, columns, strict=True)]

    @property
    def _by_sampler(self) -> bool:
        return self._indexed and self._batches is None

    @property
    def _goes_to_rows(self) -> bool:  # type: ignore[override]
        return self._by_sampler and super()._goes_to_rows

    @property
    def _shuffles(self) -> bool:  # type: ignore[override]
        return self._by_sampler and super()._shuffles

    def _blocks(self, run: Run, epoch: int, wanted: Wanted = 0) -> Iterator[Block]:
        if self._by_sampler:
            return super()._blocks(run, epoch, wanted)
        key = _random.key(run.seed, epoch, 0, _random.STAGE)
        if self._batches is None:
            # The rows that are kept are made once, in whichever epoch this process begins with.
            turn = epoch if self._kept is None else 0
            blocks = run.drawing(self._in_order(run, key), turn, _random.STAGE)
            return _blocks.after(blocks, wanted)
        batches = run.drawing(self._batch_indices(), epoch, _random.SAMPLER)
        return self._process(run, _blocks.after(batches, wanted), wanted, epoch, key)

    def _called(self) -> list[object]:
        return [self.source, self._collate]

    def _users_code(self) -> list[object]:
        return [*super()._users_code(), self._batches]

    def _batch_indices(self) -> Iterator[Block]:
        for indices in () if self._batches is None else self._batches:
            yield [[list(indices)]]

    def _kept_rows(self, kept: Iterator[Row]) -> Iterator[Row]:
        # A generator that has raised is finished, and would pass for a shorter one.
        if self._failure:
            raise ValueError(f"the source cannot start again after {self._failure}")
        try:
            yield from map(copy.deepcopy, copy.copy(kept))
        except Exception as error:
            self._failure = repr(error)
            raise

    def _in_order(self, run: Run, key: int) -> Iterator[Block]:
        def read() -> Iterator[Row]:
            _random.enter_transform(key, 0)
            if self._kept is not None:
                rows: Iterator[Row] = self._kept_rows(self._kept)
            else:
                source = self.source
                starts = callable(source) and not isinstance(source, Iterable)
                rows = map(self._row, source() if starts else source)
            for position, row in enumerate(itertools.islice(rows, limit), 1):
                yield row
                _random.enter_transform(key, position)

        limit = self.sampler.num_samples or None
        rows, pace = read(), Pace()
        pace.rows = 1 if run.seed is None else WATCHED_ROWS
        while True:
            run.check()
            start = time.perf_counter()
            with reported("GeneratorDataset"):
                block = _blocks.from_rows(itertools.islice(rows, pace.rows))
            if not block:
                return
            yield pace.observe(block, time.perf_counter() - start)

    def _size(self) -> int:
        if self._batches is not None:
            batches = self._batches
            return len(batches) if isinstance(batches, Sized) else sum(1 for _ in batches)
        if self._indexed:
            return super()._size()
        if isinstance(self.source, Sized):
            return len(range(len(self.source))[: self.sampler.num_samples or None])
        return self._count()

    def _subset(self, positions: np.ndarray, mixes: bool) -> Dataset:
        return (MappableDataset if self._by_sampler else Dataset)._subset(self, positions, mixes)

    def use_sampler(self, new_sampler: Indices) -> None:
        """Replace the sampler of a source that has `__getitem__` and `__len__`."""
        if not self._by_sampler:
            raise ValueError(check.rule(self, "this source is not read through a sampler"))
        super().use_sampler(new_sampler)


class NumpySlicesDataset(ArraySource):
    """Rows along the first axis of an array, or of each array in a tuple or dict."""

    def __init__(
        self,
        data: np.ndarray | Tensor | Sequence[object] | dict[str, Any],
        column_names: Names | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = 1,
        shuffle: bool | Shuffle | None = None,
        sampler: Indices | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
    ) -> None:
        worker_count(self, num_parallel_workers)
        if not isinstance(data, dict):
            parts = data if isinstance(data, tuple) else (data,)
            data = {f"column_{i}": part for i, part in enumerate(parts)}
        names = name_list(self, "column_names", column_names or list(data))
        super().__init__(names, select_sampler(num_samples, sampler, shuffle, num_shards, shard_id))
        self._arrays = [
            x if isinstance(x, np.ndarray) and x.dtype != object else _blocks.to_value(x)
            for x in data.values()
        ]
        shapes = [array.shape for array in self._arrays]
        lengths = {shape[:1] for shape in shapes}
        if len(names) != len(shapes) or len(lengths) != 1 or lengths & {(), (0,)}:
            raise ValueError(
                f"For 'NumpySlicesDataset', the columns {names} need one array each, of one "
                f"positive length, but got the shapes {shapes}."
            )


class PaddedDataset(GeneratorDataset):
    """Rows given as a list of dicts, to fill up another dataset so that its shards are equal."""

    def __init__(self, padded_samples: list[dict[str, Any]]) -> None:
        if not check.typed(self, "padded_samples", padded_samples, list):
            raise ValueError(check.rule(self, "'padded_samples' must not be empty"))
        names = list(check.typed(self, "padded_samples", padded_samples[0], dict))
        rows = [tuple(sample[name] for name in names) for sample in padded_samples]
        super().__init__(rows, names, shuffle=False)
