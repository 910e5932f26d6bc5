"""The class that every source and stage of a pipeline derives from."""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from sporeling import _arguments as check
from sporeling.dataset import _blocks, _random, config, engine
from sporeling.dataset._blocks import Block, Wanted
from sporeling.dataset._workers import Job, Run
from sporeling.dataset.engine.iterators import DictIterator, TupleIterator

Names = str | Sequence[str]


def name_list(owner: object, argument: str, names: Any) -> list[str]:
    """Accept one column name or several different ones."""
    check.typed(owner, argument, names, str, list, tuple)
    result = [names] if isinstance(names, str) else list(names)
    for name in result:
        check.typed(owner, argument, name, str)
    if not result or not all(result) or len(set(result)) < len(result):
        raise ValueError(
            check.rule(owner, f"'{argument}' must hold different, non-empty names, but got {names}")
        )
    return result


def worker_count(owner: object, workers: int | None) -> int | None:
    """Accept a `num_parallel_workers` argument."""
    if workers is None:
        return None
    return check.integer(owner, "num_parallel_workers", workers, 1, 256)


class Dataset:
    """A sequence of rows with named columns. Its methods return new datasets that read from it.

    A subclass gives `_blocks`, and whichever of `_names` and `_size` differ from its input's.
    """

    # Whether it can give any rows without reading others, provided that its inputs can
    _goes_to_rows = True
    # Whether it gives its rows in a new order in each epoch
    _shuffles = False

    def __init__(self, *children: Dataset) -> None:
        self.children = [check.typed(self, "dataset", child, Dataset) for child in children]
        self.dataset_size: int | None = None
        self._init_step: int = children[0]._init_step if children else 0
        self._job: Job | None = None
        # Sets the random streams of a pipeline's stages apart, the same way in every process.
        self._depth: int = max((child._depth + 1 for child in children), default=0)

    def _blocks(self, run: Run, epoch: int, wanted: Wanted = 0) -> Iterator[Block]:
        """Give the `wanted` rows, which are positions only if `_is_indexed`."""
        raise NotImplementedError(check.rule(self, "wrap your own data in a GeneratorDataset"))

    @functools.cached_property
    def _input_names(self) -> list[str]:
        return self.children[0]._names()

    def _names(self) -> list[str]:
        return self._input_names

    def _sources_of(self, columns: set[str]) -> set[str]:
        """Return the columns of the input that `columns` are made from."""
        return columns

    def _size(self) -> int:
        return self.children[0].get_dataset_size()

    def _count(self) -> int:
        """Find the size by reading an epoch."""
        run = Run(self._jobs(), lambda run: (len(block[0]) for block in self._blocks(run, 0)))
        with contextlib.closing(run):
            return sum(run)

    def _lineage(self) -> Iterator[Dataset]:
        waiting = [self]
        while waiting:
            yield (stage := waiting.pop())
            waiting += reversed(stage.children)

    def _is_indexed(self) -> bool:
        return all(stage._goes_to_rows for stage in self._lineage())

    def _is_endless(self) -> bool:
        """Tell whether an epoch repeats its rows for ever."""
        return any(child._is_endless() for child in self.children)

    def _jobs(self) -> list[Job]:
        """Return the jobs that an epoch begins with."""
        jobs = [job for child in self.children for job in child._jobs()]
        return [self._job, *jobs] if self._job else jobs

    def _users_code(self) -> list[object]:
        """Return the objects of the user's that this stage calls in this process."""
        job = self._job
        return [] if job is None or job.built_in or job.forks() else self._called()

    def _called(self) -> list[object]:
        return []

    def _process(
        self, run: Run, blocks: Iterable[Block], wanted: Wanted, epoch: int, key: int
    ) -> Iterator[Block]:
        assert self._job
        return run.process(self._job, blocks, wanted, epoch, key, self._depth)

    def _key(self, run: Run, epoch: int) -> int:
        return _random.key(*run.order(epoch), self._depth, _random.STAGE)

    def _positions(self, wanted: Sequence[str]) -> list[int]:
        """Find columns of this stage's input."""
        names = self._input_names
        if missing := [name for name in wanted if name not in names]:
            raise RuntimeError(
                check.rule(self, f"there is no column '{missing[0]}'; the columns are {names}")
            )
        return [names.index(name) for name in wanted]

    def _first_row(self) -> Sequence[Any]:
        def produce(run: Run) -> Iterator[Sequence[Any]]:
            return itertools.islice(_blocks.rows(self._blocks(run, 0)), 1)

        with contextlib.closing(Run(self._jobs(), produce)) as run:
            return next(run, [])

    def __iter__(self) -> TupleIterator:
        return self.create_tuple_iterator()

    def __len__(self) -> int:
        return self.get_dataset_size()

    def __bool__(self) -> bool:
        return True

    def __add__(self, datasets: Dataset | Sequence[Dataset]) -> engine.ConcatDataset:
        return self.concat(datasets)

    def create_tuple_iterator(
        self,
        columns: list[str] | None = None,
        num_epochs: int = -1,
        output_numpy: bool = False,
        do_copy: bool = False,
    ) -> TupleIterator:
        """Iterate over rows as lists of Tensors, or of arrays with `output_numpy`."""
        return TupleIterator(self, columns, num_epochs, output_numpy, do_copy)

    def create_dict_iterator(
        self, num_epochs: int = -1, output_numpy: bool = False, do_copy: bool = False
    ) -> DictIterator:
        """Iterate over rows as dicts of Tensors, or of arrays with `output_numpy`."""
        return DictIterator(self, num_epochs, output_numpy, do_copy)

    def map(
        self,
        operations: Any,
        input_columns: Names | None = None,
        output_columns: Names | None = None,
        num_parallel_workers: int | None = None,
        **kwargs: Any,
    ) -> Dataset:
        """Pass `input_columns` (by default the first) of each row through `operations` in turn.

        `python_multiprocessing=True` makes the workers processes. `column_order` selects and
        orders the resulting columns.
        """
        order = kwargs.pop("column_order", None) or kwargs.pop("columns_order", None)
        mapped = engine.MapDataset(
            self, operations, input_columns, output_columns, num_parallel_workers, **kwargs
        )
        return mapped if order is None else mapped.project(order)

    def batch(
        self,
        batch_size: int | Callable[[engine.BatchInfo], int],
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        **kwargs: Any,
    ) -> Dataset:
        """Stack consecutive rows.

        `per_batch_map(*columns, batch_info)` receives each of `input_columns` as a list of rows,
        and returns the `output_columns` to stack in their place.
        """
        order = kwargs.pop("column_order", None)
        batched = engine.BatchDataset(
            self, batch_size, drop_remainder, num_parallel_workers, **kwargs
        )
        return batched if order is None else batched.project(order)

    def padded_batch(
        self,
        batch_size: int | Callable[[engine.BatchInfo], int],
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        pad_info: dict[str, Any] | None = None,
    ) -> engine.PaddedBatchDataset:
        """Pad rows and stack them. `pad_info` maps a column to `(shape, value)`.

        A size of None is the largest in the batch, and an empty dict pads every column so.
        """
        return engine.PaddedBatchDataset(
            self, batch_size, drop_remainder, num_parallel_workers, pad_info=pad_info
        )

    def bucket_batch_by_length(
        self,
        column_names: list[str],
        bucket_boundaries: list[int],
        bucket_batch_sizes: list[int],
        element_length_function: Callable[..., int] | None = None,
        pad_info: dict[str, Any] | None = None,
        pad_to_bucket_boundary: bool = False,
        drop_remainder: bool = False,
    ) -> engine.BucketBatchByLengthDataset:
        """Make padded batches of rows whose lengths lie between the same two boundaries."""
        return engine.BucketBatchByLengthDataset(
            self,
            column_names,
            bucket_boundaries,
            bucket_batch_sizes,
            element_length_function,
            pad_info,
            pad_to_bucket_boundary,
            drop_remainder,
        )

    def shuffle(self, buffer_size: int) -> engine.ShuffleDataset:
        """Give out rows at random from a buffer of `buffer_size`."""
        return engine.ShuffleDataset(self, buffer_size)

    def repeat(self, count: int | None = None) -> engine.RepeatDataset:
        """Read the dataset `count` times in each epoch, or without end for None or -1."""
        return engine.RepeatDataset(self, count)

    def take(self, count: int = -1) -> engine.TakeDataset:
        """Keep the first `count` rows, or all for -1."""
        return engine.TakeDataset(self, count)

    def skip(self, count: int) -> engine.SkipDataset:
        """Leave out the first `count` rows."""
        return engine.SkipDataset(self, count)

    def filter(
        self,
        predicate: Callable[..., bool],
        input_columns: Names | None = None,
        num_parallel_workers: int | None = None,
    ) -> engine.FilterDataset:
        """Keep the rows whose `input_columns` (by default all) satisfy `predicate`."""
        return engine.FilterDataset(self, predicate, input_columns, num_parallel_workers)

    def project(self, columns: Names) -> engine.ProjectDataset:
        """Keep `columns`, in that order."""
        return engine.ProjectDataset(self, columns)

    def rename(self, input_columns: Names, output_columns: Names) -> engine.RenameDataset:
        """Give columns new names."""
        return engine.RenameDataset(self, input_columns, output_columns)

    def zip(self, datasets: Dataset | Sequence[Dataset]) -> engine.ZipDataset:
        """Add the columns of other datasets, as far as the shortest goes."""
        return engine.ZipDataset([self, *_several(datasets)])

    def concat(self, datasets: Dataset | Sequence[Dataset]) -> engine.ConcatDataset:
        """Follow this dataset with others that have the same columns."""
        return engine.ConcatDataset([self, *_several(datasets)])

    def flat_map(self, func: Callable[..., Dataset]) -> engine.ConcatDataset:
        """Call `func` on the columns of each row, and concatenate the datasets that it returns."""
        check.function("flat_map", "func", func)
        rows = self.create_tuple_iterator(output_numpy=True)
        return engine.ConcatDataset([func(*row) for row in rows])

    def apply(self, apply_func: Callable[[Dataset], Dataset]) -> Dataset:
        """Return `apply_func(self)`, which must be a dataset."""
        result = check.function("apply", "apply_func", apply_func)(self)
        return check.typed("apply", "the result of apply_func", result, Dataset)

    def split(self, sizes: Sequence[float], randomize: bool = True) -> tuple[Dataset, ...]:
        """Divide the rows into disjoint datasets, by counts or by fractions that sum to 1."""
        counts = _split_counts(sizes, self.get_dataset_size())
        order = np.arange(sum(counts))
        if check.typed("split", "randomize", randomize, bool):
            order = np.random.default_rng(config.get_seed()).permutation(order)
        return tuple(
            self._subset(part, randomize) for part in np.split(order, np.cumsum(counts)[:-1])
        )

    def _subset(self, positions: np.ndarray, mixes: bool) -> Dataset:
        return engine._selecting.Subset(self, positions, mixes)

    def get_dataset_size(self) -> int:
        """Return the number of rows (batches, after `batch`) in an epoch."""
        if self.dataset_size is None:
            self.dataset_size = self._size()
        return self.dataset_size

    def get_col_names(self) -> list[str]:
        """Return the column names."""
        names = list(self._names())
        if len(set(names)) < len(names):
            raise RuntimeError(check.rule(self, f"the column names must differ, but got {names}"))
        return names

    def output_shapes(self, estimate: bool = False) -> list[list[Any]]:
        """Return the first row's shapes. With `estimate`, sizes that vary in ten rows are None."""
        if not estimate:
            return [list(np.shape(value)) for value in self._first_row()]
        columns = zip(*self.take(10).create_tuple_iterator(output_numpy=True), strict=True)
        axes = [zip(*map(np.shape, column), strict=False) for column in columns]
        return [[sizes[0] if len(set(sizes)) == 1 else None for sizes in axis] for axis in axes]

    def output_types(self) -> list[np.dtype]:
        """Return the NumPy dtypes of the first row."""
        return [np.asarray(value).dtype for value in self._first_row()]

    def get_batch_size(self) -> int:
        """Return the size given to the last `batch`: 1 without one, -1 for a function."""
        return self.children[0].get_batch_size() if self.children else 1

    def get_repeat_count(self) -> int:
        """Return the count given to the last `repeat`, or 1."""
        return self.children[0].get_repeat_count() if self.children else 1

    def num_classes(self) -> int | None:
        """Return the number of classes, if the source knows it."""
        return self.children[0].num_classes() if self.children else None

    def get_class_indexing(self) -> dict[str, int]:
        """Return the label of each class name, if the source knows them."""
        return self.children[0].get_class_indexing() if self.children else {}

    def set_init_step(self, init_step: int) -> None:
        """Make new iterators go on after `init_step` rows, counted over epochs, to resume."""
        self._init_step = check.integer("set_init_step", "init_step", init_step)

    def get_init_step(self) -> int:
        """Return the step at which new iterators begin."""
        return self._init_step

    def reset(self) -> None:
        """Do nothing: a new iterator always starts afresh."""


def _several(datasets: Dataset | Sequence[Dataset]) -> Sequence[Dataset]:
    return datasets if isinstance(datasets, list | tuple) else [datasets]  # type: ignore[list-item]


def _split_counts(sizes: Sequence[float], total: int) -> list[int]:
    check.typed("split", "sizes", sizes, list, tuple)
    if sizes and all(isinstance(size, float) for size in sizes):
        if not math.isclose(sum(sizes), 1, abs_tol=1e-5):
            raise ValueError(check.rule("split", f"the fractions must sum to 1, but got {sizes}"))
        counts = [round(check.positive("split", "sizes", size) * total) for size in sizes]
        # As in MindSpore, rounding adds to the last part or takes from the first that can spare it.
        excess = sum(counts) - total
        spare = [i for i, count in enumerate(counts) if count > excess]
        counts[spare[0] if excess > 0 and spare else -1] -= excess
    else:
        counts = [check.integer("split", "sizes", size, 1) for size in sizes]
    if sum(counts) != total or min(counts, default=0) < 1:
        raise RuntimeError(
            check.rule("split", f"{total} rows cannot be divided into non-empty parts of {counts}")
        )
    return counts
