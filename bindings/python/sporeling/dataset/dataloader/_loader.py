"""`DataLoader`."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from multiprocessing.context import BaseContext
from typing import Any, Generic, cast

import numpy as np

from sporeling import _arguments as check
from sporeling.dataset.dataloader._collating import default_collate, default_convert
from sporeling.dataset.dataloader._datasets import Dataset, IterableDataset, Sample
from sporeling.dataset.dataloader._samplers import (
    BatchSampler,
    RandomSampler,
    SequentialSampler,
    batch_count,
    in_batches,
    own_generator,
)
from sporeling.dataset.dataloader._workers import Made, WorkerInfo, Workers


class DataLoader(Generic[Sample]):
    """Reads `dataset` in batches, which `collate_fn` makes of lists of samples.

    The dataset has `__getitem__` and `__len__`, or is an `IterableDataset`. The first kind is read
    in order, at random with `shuffle`, or as `sampler` or `batch_sampler` says. A `batch_size` of
    None gives single samples.

    `num_workers` forked processes each work `prefetch_factor` batches ahead, with `random`, NumPy
    and the random ops seeded from `generator`. `pin_memory` and `multiprocessing_context` have no
    effect.

    >>> samples = [{"x": np.full(2, n), "y": n} for n in range(3)]
    >>> loader = dataset.dataloader.DataLoader(samples, batch_size=2)
    >>> [(batch["x"].shape, batch["y"].tolist()) for batch in loader]
    [((2, 2), [0, 1]), ((1, 2), [2])]
    """

    _workers: Workers | None = None

    def __init__(
        self,
        dataset: Dataset[Sample] | Sequence[Sample],
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[int] | None = None,
        batch_sampler: Iterable[Sequence[int]] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[..., object] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0.0,
        worker_init_fn: Callable[[int], object] | None = None,
        multiprocessing_context: BaseContext | str | None = None,
        generator: np.random.Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        in_order: bool = True,
    ) -> None:
        self.dataset, self.pin_memory = dataset, pin_memory
        self.num_workers = check.integer(self, "num_workers", num_workers)
        self.timeout = check.number(self, "timeout", timeout, 0)
        self.drop_last = check.typed(self, "drop_last", drop_last, bool)
        self.collate_fn = collate_fn and check.function(self, "collate_fn", collate_fn)
        self.worker_init_fn = worker_init_fn and check.function(
            self, "worker_init_fn", worker_init_fn
        )
        self.generator = own_generator(self, generator)
        self.persistent_workers, self.in_order = persistent_workers, in_order
        self.multiprocessing_context = multiprocessing_context
        if not num_workers and (prefetch_factor is not None or persistent_workers):
            raise self._clash("'prefetch_factor' and 'persistent_workers' need 'num_workers'")
        if num_workers:
            ahead = 2 if prefetch_factor is None else prefetch_factor
            prefetch_factor = check.integer(self, "prefetch_factor", ahead, 1)
        self.prefetch_factor = prefetch_factor
        if batch_size is not None:
            check.integer(self, "batch_size", batch_size, 1)
        has_sampler = shuffle or sampler is not None
        if shuffle and sampler is not None:
            raise self._clash("'sampler' excludes 'shuffle'")
        if batch_sampler is not None and (has_sampler or batch_size != 1 or drop_last):
            raise self._clash(
                "'batch_sampler' excludes 'batch_size', 'shuffle', 'sampler' and 'drop_last'"
            )
        self.batch_size = batch_size if batch_sampler is None else None
        if isinstance(dataset, IterableDataset):
            if has_sampler or batch_sampler is not None:
                raise self._clash("an IterableDataset takes no 'shuffle' and no sampler")
        else:
            if sampler is None:
                sized = cast(Sized, dataset)
                sampler = (
                    RandomSampler(sized, generator=self.generator)
                    if shuffle
                    else SequentialSampler(sized)
                )
            if self.batch_size:
                batch_sampler = BatchSampler(sampler, self.batch_size, drop_last)
        self.sampler, self.batch_sampler = sampler, batch_sampler

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_workers": None}

    def _clash(self, rule: str) -> ValueError:
        return ValueError(check.rule(self, rule))

    def _orders(self) -> Iterable[object] | None:
        return self.sampler if self.batch_sampler is None else self.batch_sampler

    def __len__(self) -> int:
        if (orders := self._orders()) is not None:
            return len(cast(Sized, orders))
        return batch_count(len(cast(Sized, self.dataset)), self.batch_size or 1, self.drop_last)

    def _maker(self) -> Callable[[], Callable[[object], Made]]:
        """Return what begins an epoch. It does not hold the loader, whose end ends the workers."""
        batches = self.batch_size is not None or self.batch_sampler is not None
        collate = self.collate_fn or (default_collate if batches else default_convert)
        if isinstance(self.dataset, IterableDataset):
            return functools.partial(
                _in_turn, self.dataset, self.batch_size, self.drop_last, collate
            )
        return functools.partial(_by_index, self.dataset, batches, collate)

    def _started(self) -> Workers:
        if not (self._workers and self._workers.close.alive):
            # From a child, so that the order of the samples does not depend on the workers.
            seed = int(self.generator.spawn(1)[0].integers(2**62))
            count = self.num_workers
            infos = [WorkerInfo(i, count, seed + i, self.dataset) for i in range(count)]
            workers = Workers(infos, self.worker_init_fn, self._maker())
            if not self.persistent_workers:
                return workers
            self._workers = workers
        return self._workers

    # What a batch is depends on `collate_fn`, and programs take it apart as they know it to be.
    def __iter__(self) -> Iterator[Any]:
        orders = self._orders()
        wanted = itertools.repeat(None) if orders is None else iter(orders)
        if not self.num_workers:
            for made in itertools.takewhile(bool, map(self._maker()(), wanted)):
                yield from made
            return
        workers = self._started()
        with contextlib.ExitStack() as cleanup:
            if not self.persistent_workers:
                cleanup.callback(workers.close)
            ahead = cast(int, self.prefetch_factor)
            yield from workers.batches(wanted, ahead, self.in_order, self.timeout or None)


def _in_turn(
    dataset: Iterable[object], size: int | None, drop_last: bool, collate: Callable[..., object]
) -> Callable[[object], Made]:
    batches = map(collate, in_batches(dataset, size, drop_last) if size else dataset)
    return lambda _: tuple(itertools.islice(batches, 1))


def _by_index(
    dataset: Dataset[object] | Sequence[object], batches: bool, collate: Callable[..., object]
) -> Callable[..., Made]:
    if not batches:
        return lambda index: (collate(dataset[index]),)
    read = getattr(dataset, "__getitems__", lambda indices: [dataset[i] for i in indices])
    return lambda indices: (collate(read(indices)),)
