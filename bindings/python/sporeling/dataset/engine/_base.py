"""`Dataset`, whose methods chain the stages, and the dataset that each of them returns."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sporeling import _arguments as check
from sporeling.dataset import config
from sporeling.dataset.engine import _batching, _map_modes, _saving, _selecting, _syncing
from sporeling.dataset.engine._batching import BatchInfo, PadInfo
from sporeling.dataset.engine._stage import Names, Stage
from sporeling.dataset.engine.iterators import DictIterator, TupleIterator
from sporeling.dataset.text.utils import SentencePieceModel, SentencePieceVocab, Vocab
from sporeling.dataset.transforms._base import Operation, Operations


class Dataset(Stage):
    """A sequence of rows with named columns. Its methods return new datasets that read from it."""

    def __init__(self, *children: Dataset) -> None:
        super().__init__(*(check.typed(self, "dataset", child, Dataset) for child in children))

    def __iter__(self) -> TupleIterator:
        return self.create_tuple_iterator()

    def __len__(self) -> int:
        return self.get_dataset_size()

    def __bool__(self) -> bool:
        return True

    def __add__(self, datasets: Dataset | Sequence[Dataset]) -> ConcatDataset:
        return self.concat(datasets)

    def create_tuple_iterator(
        self,
        columns: list[str] | None = None,
        num_epochs: int = -1,
        output_numpy: bool = False,
        do_copy: bool = False,
    ) -> TupleIterator:
        """Iterate over rows as lists of Tensors, or of arrays with `output_numpy`.

        `columns` selects and orders the columns. A loop that runs to its end reads one epoch, and
        the next loop over the same iterator reads the next. After `num_epochs` of them it raises,
        and -1 sets no limit. `do_copy` has no effect.

        >>> rows = dataset.NumpySlicesDataset({"x": [1, 2], "y": [3, 4]}, shuffle=False)
        >>> [(y.item(), x.item()) for y, x in rows.create_tuple_iterator(["y", "x"])]
        [(3, 1), (4, 2)]
        """
        return TupleIterator(self, columns, num_epochs, output_numpy, do_copy)

    def create_dict_iterator(
        self, num_epochs: int = -1, output_numpy: bool = False, do_copy: bool = False
    ) -> DictIterator:
        """Iterate over rows as dicts of Tensors, or of arrays with `output_numpy`.

        A loop that runs to its end reads one epoch, and the next loop over the same iterator reads
        the next. After `num_epochs` of them it raises, and -1 sets no limit. `do_copy` has no
        effect.

        >>> rows = dataset.NumpySlicesDataset({"x": [1, 2], "y": [3, 4]}, shuffle=False)
        >>> [row["y"].item() for row in rows.create_dict_iterator(num_epochs=1)]
        [3, 4]
        """
        return DictIterator(self, num_epochs, output_numpy, do_copy)

    def map(
        self,
        operations: Operation | Operations,
        input_columns: Names | None = None,
        output_columns: Names | None = None,
        num_parallel_workers: int | None = None,
        **kwargs: Any,
    ) -> Dataset:
        """Pass `input_columns` (by default the first) of each row through `operations` in turn.

        An operation is a transform or a function. It receives a NumPy array for each column, and
        returns a value or a tuple of them. The results replace the inputs, under the names
        `output_columns` if these are given. Nothing runs until the dataset is read.

        Your own functions run on one worker, unless you ask for more with `num_parallel_workers`.
        The keyword `python_multiprocessing=True` makes the workers processes, and `column_order`
        selects and orders the resulting columns.

        >>> rows = dataset.NumpySlicesDataset([0, 1, 2, 3, 4], "x", shuffle=False)
        >>> [x.item() for (x,) in rows.map([np.square, lambda x: x + 1], "x")]
        [1, 2, 5, 10, 17]
        >>> rows.map(lambda x: (x, -x), "x", ["plus", "minus"]).get_col_names()
        ['plus', 'minus']
        """
        order = kwargs.pop("column_order", None) or kwargs.pop("columns_order", None)
        mapped = MapDataset(
            self, operations, input_columns, output_columns, num_parallel_workers, **kwargs
        )
        return mapped if order is None else mapped.project(order)

    def batch(
        self,
        batch_size: int | Callable[[BatchInfo], int],
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        **kwargs: Any,
    ) -> Dataset:
        """Stack consecutive rows, which gives each column a new first axis.

        The rows of a column must agree in shape and dtype. `drop_remainder` leaves out a last batch
        that is short. `batch_size` may be a function of a `BatchInfo`.

        The keyword `per_batch_map` is called as `per_batch_map(*columns, batch_info)`. It receives
        each of `input_columns` as a list of rows, and returns the `output_columns` to stack in
        their place.

        >>> rows = dataset.NumpySlicesDataset([0, 1, 2, 3, 4], "x", shuffle=False)
        >>> [x.tolist() for (x,) in rows.batch(2)]
        [[0, 1], [2, 3], [4]]
        >>> [x.tolist() for (x,) in rows.batch(2, drop_remainder=True)]
        [[0, 1], [2, 3]]
        """
        order = kwargs.pop("column_order", None)
        batched = BatchDataset(self, batch_size, drop_remainder, num_parallel_workers, **kwargs)
        return batched if order is None else batched.project(order)

    def padded_batch(
        self,
        batch_size: int | Callable[[BatchInfo], int],
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        pad_info: PadInfo | None = None,
    ) -> Dataset:
        """Pad rows and stack them. `pad_info` maps a column to `(shape, value)`.

        A size of None is the largest in the batch, and an empty dict pads every column so.
        """
        return PaddedBatchDataset(
            self, batch_size, drop_remainder, num_parallel_workers, pad_info=pad_info
        )

    def bucket_batch_by_length(
        self,
        column_names: list[str],
        bucket_boundaries: list[int],
        bucket_batch_sizes: list[int],
        element_length_function: Callable[..., int] | None = None,
        pad_info: PadInfo | None = None,
        pad_to_bucket_boundary: bool = False,
        drop_remainder: bool = False,
    ) -> Dataset:
        """Make padded batches of rows whose lengths lie between the same two boundaries."""
        buckets = column_names, bucket_boundaries, bucket_batch_sizes, element_length_function
        return BucketBatchByLengthDataset(
            self, *buckets, pad_info, pad_to_bucket_boundary, drop_remainder
        )

    def shuffle(self, buffer_size: int) -> Dataset:
        """Give out rows at random from a buffer of `buffer_size`.

        The order is new in each epoch. `buffer_size` is at least 2, and only one as large as the
        dataset mixes all of it. A source's own `shuffle=True` does that without holding any rows.

        >>> rows = dataset.NumpySlicesDataset([0, 1, 2, 3, 4], "x", shuffle=False)
        >>> sorted(x.item() for (x,) in rows.shuffle(5))
        [0, 1, 2, 3, 4]
        """
        if self.is_sync():
            raise RuntimeError(check.rule("shuffle", "it must come before 'sync_wait'"))
        return ShuffleDataset(self, buffer_size)

    def repeat(self, count: int | None = None) -> Dataset:
        """Read the dataset `count` times in each epoch, or without end for None or -1.

        A shuffle or a random transform that comes before it draws anew each time.

        >>> rows = dataset.NumpySlicesDataset([0, 1, 2, 3, 4], "x", shuffle=False)
        >>> [x.item() for (x,) in rows.take(2).repeat(3)]
        [0, 1, 0, 1, 0, 1]
        """
        return RepeatDataset(self, count)

    def take(self, count: int = -1) -> Dataset:
        """Keep the first `count` rows, or all for -1."""
        return TakeDataset(self, count)

    def skip(self, count: int) -> Dataset:
        """Leave out the first `count` rows."""
        return SkipDataset(self, count)

    def filter(
        self,
        predicate: Callable[..., bool],
        input_columns: Names | None = None,
        num_parallel_workers: int | None = None,
    ) -> Dataset:
        """Keep the rows whose `input_columns` (by default all) satisfy `predicate`."""
        return FilterDataset(self, predicate, input_columns, num_parallel_workers)

    def project(self, columns: Names) -> Dataset:
        """Keep `columns`, in that order.

        >>> rows = dataset.NumpySlicesDataset({"x": [1], "y": [2], "z": [3]})
        >>> rows.project(["z", "x"]).get_col_names()
        ['z', 'x']
        """
        return ProjectDataset(self, columns)

    def rename(self, input_columns: Names, output_columns: Names) -> Dataset:
        """Give columns new names."""
        return RenameDataset(self, input_columns, output_columns)

    def zip(self, datasets: Dataset | Sequence[Dataset]) -> Dataset:
        """Add the columns of other datasets, as far as the shortest goes."""
        return ZipDataset([self, *_several(datasets)])

    def concat(self, datasets: Dataset | Sequence[Dataset]) -> ConcatDataset:
        """Follow this dataset with others that have the same columns."""
        return ConcatDataset([self, *_several(datasets)])

    def flat_map(self, func: Callable[..., Dataset]) -> ConcatDataset:
        """Call `func` on the columns of each row, and concatenate the datasets that it returns."""
        check.function("flat_map", "func", func)
        rows = self.create_tuple_iterator(output_numpy=True)
        return ConcatDataset([func(*row) for row in rows])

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
        return Subset(self, positions, mixes)

    def sync_wait(
        self, condition_name: str, num_batch: int = 1, callback: Callable[..., object] | None = None
    ) -> Dataset:
        """Let `num_batch` batches pass in each epoch, and more only after a `sync_update`.

        So the loop can steer the stages after this one. The update first calls `callback(data)`.
        If none comes within `config.get_callback_timeout()` seconds, the waiting ends for good.

        >>> shifts = [0]
        >>> rows = dataset.NumpySlicesDataset([1, 2, 3, 4], shuffle=False)
        >>> rows = rows.sync_wait("step", callback=shifts.append)
        >>> batches = rows.map(lambda x: x + shifts[-1]).batch(2)
        >>> for (x,) in batches:
        ...     print(x)
        ...     batches.sync_update("step", data=10)
        [1 2]
        [13 14]
        """
        return SyncWaitDataset(self, condition_name, num_batch, callback)

    def sync_update(
        self, condition_name: str, num_batch: int | None = None, data: object = None
    ) -> None:
        """Give `data` to the callback of a `sync_wait`, and let `num_batch` more batches pass."""
        if num_batch is not None:
            check.integer("sync_update", "num_batch", num_batch, 1)
        if condition_name not in (stages := _syncing.conditions(self)):
            rule = f"no 'sync_wait' is named {condition_name!r}; the names are {list(stages)}"
            raise RuntimeError(check.rule("sync_update", rule))
        stages[condition_name].update(num_batch, data)

    def is_sync(self) -> bool:
        """Tell whether the pipeline has a `sync_wait`."""
        return bool(_syncing.conditions(self))

    def disable_sync(self) -> None:
        """Make every `sync_wait` of the pipeline let all rows pass."""
        for stage in _syncing.conditions(self).values():
            stage.enabled = False

    def save(
        self, file_name: str | os.PathLike[str], num_files: int = 1, file_type: str = "mindrecord"
    ) -> None:
        """Write one epoch as MindRecord, dealt out row by row to `num_files` files.

        Numbers are widened to int32, int64, float32 or float64, and the rows of a column may differ
        in their first size only. Nothing is written unless all rows fit.

        >>> dataset.NumpySlicesDataset({"x": np.float32([[1, 2], [3, 4]])}).save("rows")
        >>> dataset.MindDataset("rows").batch(2).output_shapes()
        [[2, 2]]
        """
        check.one_of("save", "file_type", file_type, ["mindrecord"])
        _saving.save(self, file_name, check.integer("save", "num_files", num_files, 1, 1000))

    def build_vocab(
        self,
        columns: Names | None,
        freq_range: tuple[int | None, int | None] | None,
        top_k: int | None,
        special_tokens: list[str] | None,
        special_first: bool,
    ) -> Vocab:
        """Do as `text.Vocab.from_dataset`."""
        return Vocab.from_dataset(self, columns, freq_range, top_k, special_tokens, special_first)

    def build_sentencepiece_vocab(
        self,
        columns: list[str],
        vocab_size: int,
        character_coverage: float,
        model_type: SentencePieceModel,
        params: dict[str, str],
    ) -> SentencePieceVocab:
        """Do as `text.SentencePieceVocab.from_dataset`."""
        options = vocab_size, character_coverage, model_type, params
        return SentencePieceVocab.from_dataset(self, columns, *options)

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

    def reset(self) -> None:
        """Do nothing: a new iterator always starts afresh."""


class MapDataset(_map_modes.ModalMapStage, Dataset):
    """The result of `Dataset.map`."""


class BatchDataset(_batching.BatchStage, Dataset):
    """The result of `Dataset.batch`."""


class PaddedBatchDataset(BatchDataset):
    """The result of `Dataset.padded_batch`."""


class BucketBatchByLengthDataset(_batching.BucketStage, Dataset):
    """The result of `Dataset.bucket_batch_by_length`."""


class ShuffleDataset(_selecting.ShuffleStage, Dataset):
    """The result of `Dataset.shuffle`."""


class RepeatDataset(_selecting.RepeatStage, Dataset):
    """The result of `Dataset.repeat`."""


class TakeDataset(_selecting.TakeStage, Dataset):
    """The result of `Dataset.take`."""


class SkipDataset(_selecting.SkipStage, Dataset):
    """The result of `Dataset.skip`."""


class Subset(_selecting.SubsetStage, Dataset):
    """One part of `Dataset.split` on a dataset that is not read through a sampler."""


class FilterDataset(_selecting.FilterStage, Dataset):
    """The result of `Dataset.filter`."""


class ProjectDataset(_selecting.ProjectStage, Dataset):
    """The result of `Dataset.project`."""


class RenameDataset(_selecting.RenameStage, Dataset):
    """The result of `Dataset.rename`."""


class SyncWaitDataset(_syncing.SyncStage, Dataset):
    """The result of `Dataset.sync_wait`."""


class ZipDataset(_selecting.ZipStage, Dataset):
    """The result of `zip`."""


class ConcatDataset(_selecting.ConcatStage, Dataset):
    """The result of `Dataset.concat` and of `+`."""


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
