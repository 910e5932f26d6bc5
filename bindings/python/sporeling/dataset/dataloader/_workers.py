"""The processes that make the batches of a `DataLoader`."""

import collections
import concurrent.futures
import itertools
import os
import random
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import NamedTuple

import numpy as np

from sporeling import _arguments as check
from sporeling.common import _streams
from sporeling.dataset._pool import Pool

# The number of the epoch, and what to read
_Order = tuple[int, object]
# One batch, or none from a worker whose stream has ended
Made = tuple[object, ...]


class WorkerInfo(NamedTuple):
    """What a worker process knows of itself. `dataset` is its own copy."""

    id: int
    num_workers: int
    seed: int
    dataset: object


_this_worker: WorkerInfo | None = None


def get_worker_info() -> WorkerInfo | None:
    """Return the `id`, `num_workers`, `seed` and `dataset` of this worker, or None outside one.

    >>> class Ids(dataset.dataloader.IterableDataset):
    ...     def __iter__(self):
    ...         yield dataset.dataloader.get_worker_info().id
    >>> list(dataset.dataloader.DataLoader(Ids(), batch_size=None, num_workers=2))
    [0, 1]
    """
    return _this_worker


def _serving(
    info: WorkerInfo,
    start: Callable[[int], object] | None,
    begin_epoch: Callable[[], Callable[[object], Made]],
) -> Callable[[_Order], Made]:
    """Return the function that one worker process runs for each order."""
    makers: dict[int, Callable[[object], Made]] = {}

    def serve(order: _Order) -> Made:
        global _this_worker
        epoch, wanted = order
        if _this_worker is not info:
            _this_worker = info
            random.seed(info.seed)
            np.random.seed(np.random.SeedSequence(info.seed).generate_state(4))
            _streams.enter_row(info.seed)
            if start:
                start(info.id)
        if epoch not in makers:
            makers.clear()
            makers[epoch] = begin_epoch()
        return makers[epoch](wanted)

    return serve


def _end(pools: list[Pool[_Order, Made]], owner: int) -> None:
    for pool in pools if os.getpid() == owner else ():
        pool.close()


class Workers:
    """Forked processes, which get their orders in turn. They end with this object at the latest."""

    def __init__(
        self,
        infos: list[WorkerInfo],
        start: Callable[[int], object] | None,
        begin_epoch: Callable[[], Callable[[object], Made]],
    ) -> None:
        self._pools: list[Pool[_Order, Made]] = []
        self.close = weakref.finalize(self, _end, self._pools, os.getpid())
        self._pools += (Pool(_serving(info, start, begin_epoch), 1, forks=True) for info in infos)
        self._epochs = itertools.count()

    def batches(
        self, orders: Iterator[object], ahead: int, in_order: bool, timeout: float | None
    ) -> Iterator[object]:
        """Give the batches of one epoch, with `ahead` orders waiting at each worker."""
        epoch = next(self._epochs)
        pending: collections.OrderedDict[Future[Made], Pool[_Order, Made]] = (
            collections.OrderedDict()
        )

        def order_from(pool: Pool[_Order, Made]) -> None:
            for wanted in itertools.islice(orders, 1):
                pending[pool.submit((epoch, wanted))] = pool

        for pool in self._pools * ahead:
            order_from(pool)
        while pending:
            awaited = list(itertools.islice(pending, 1 if in_order else None))
            done, _ = concurrent.futures.wait(awaited, timeout, concurrent.futures.FIRST_COMPLETED)
            if not done:
                self.close()
                raise RuntimeError(
                    check.rule("DataLoader", f"it timed out after {timeout} seconds")
                )
            pool = pending.pop(future := next(each for each in awaited if each in done))
            try:
                made = future.result()
            except RuntimeError as error:
                self.close()
                raise RuntimeError(check.rule("DataLoader", f"a worker failed: {error}")) from None
            if made:
                order_from(pool)
            yield from made
