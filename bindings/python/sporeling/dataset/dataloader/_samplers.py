"""The orders in which a `DataLoader` reads."""

import itertools
from collections.abc import Iterable, Iterator, Sized
from typing import Generic, TypeVar, cast

import numpy as np

from sporeling import _arguments as check
from sporeling.communication import management
from sporeling.dataset import config

T = TypeVar("T")
Index = TypeVar("Index", covariant=True)


def own_generator(owner: object, generator: np.random.Generator | None) -> np.random.Generator:
    """Accept a `generator` argument. Without one, the seed decides, if there is one."""
    if generator is None:
        return np.random.default_rng(config._chosen_seed())
    return check.typed(owner, "generator", generator, np.random.Generator)


def in_batches(items: Iterable[T], size: int, drop_last: bool) -> Iterator[list[T]]:
    """Give lists of `size` items, and a shorter last one unless it is dropped."""
    left = iter(items)
    while len(batch := list(itertools.islice(left, size))) >= (size if drop_last else 1):
        yield batch


def batch_count(items: int, size: int, drop_last: bool) -> int:
    """Return how many lists `in_batches` gives."""
    return items // size if drop_last else -(-items // size)


class Sampler(Generic[Index]):
    """The base of samplers. A subclass gives `__iter__`, and `__len__` if the loader needs one.

    >>> class Backwards(dataset.dataloader.Sampler):
    ...     def __iter__(self):
    ...         return iter([1, 0])
    >>> list(dataset.dataloader.DataLoader(["a", "b"], batch_size=2, sampler=Backwards()))
    [['b', 'a']]
    """

    def __init__(self, data_source: Sized | None = None) -> None:
        pass

    def __iter__(self) -> Iterator[Index]:
        raise NotImplementedError(check.rule(self, "a subclass must define __iter__"))


class SequentialSampler(Sampler[int]):
    """Gives the indices in order.

    >>> list(dataset.dataloader.SequentialSampler("abc"))
    [0, 1, 2]
    """

    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    """Gives `num_samples` indices at random, by default as many as there are.

    Without `replacement`, none comes again before all have come.

    >>> sorted(dataset.dataloader.RandomSampler("abc"))
    [0, 1, 2]
    """

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: np.random.Generator | None = None,
    ) -> None:
        self.data_source, self._count = data_source, num_samples
        self.replacement = check.typed(self, "replacement", replacement, bool)
        self.generator = own_generator(self, generator)
        check.integer(self, "num_samples", self.num_samples, 1)

    @property
    def num_samples(self) -> int:
        """The number of indices in an epoch."""
        return len(self.data_source) if self._count is None else self._count

    def __iter__(self) -> Iterator[int]:
        size = check.integer(self, "the length of data_source", len(self.data_source), 1)
        for start in range(0, len(self), size):
            count = min(size, len(self) - start)
            if self.replacement:
                yield from self.generator.integers(0, size, count).tolist()
            else:
                yield from self.generator.permutation(size)[:count].tolist()

    def __len__(self) -> int:
        return self.num_samples


class BatchSampler(Sampler[list[int]]):
    """Gives the indices of `sampler` in lists of `batch_size`.

    >>> list(dataset.dataloader.BatchSampler(range(5), 2, drop_last=True))
    [[0, 1], [2, 3]]
    """

    def __init__(self, sampler: Iterable[int], batch_size: int, drop_last: bool) -> None:
        self.sampler = check.typed(self, "sampler", sampler, Iterable)
        self.batch_size = check.integer(self, "batch_size", batch_size, 1)
        self.drop_last = check.typed(self, "drop_last", drop_last, bool)

    def __iter__(self) -> Iterator[list[int]]:
        return in_batches(self.sampler, self.batch_size, self.drop_last)

    def __len__(self) -> int:
        return batch_count(len(cast(Sized, self.sampler)), self.batch_size, self.drop_last)


class DistributedSampler(Sampler[int]):
    """Gives every `num_replicas`th index, from `rank` on. Both default to those of the job.

    The shares are filled up from the start to one length, or cut to it with `drop_last`. The order
    depends on `seed` and on the number given to `set_epoch`, which a loop calls in each epoch.

    >>> list(dataset.dataloader.DistributedSampler(range(5), 2, rank=1, shuffle=False))
    [1, 3, 0]
    """

    def __init__(
        self,
        dataset: Sized,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        joined = management.GlobalComm.INITED
        if num_replicas is None:
            num_replicas = management.get_group_size() if joined else 1
        if rank is None:
            rank = management.get_rank() if joined else 0
        self.dataset, self.epoch = dataset, 0
        self.num_replicas = check.integer(self, "num_replicas", num_replicas, 1)
        self.rank = check.integer(self, "rank", rank, 0, num_replicas - 1)
        self.shuffle = check.typed(self, "shuffle", shuffle, bool)
        self.seed = check.integer(self, "seed", seed)
        self.drop_last = check.typed(self, "drop_last", drop_last, bool)
        self.num_samples = batch_count(len(dataset), num_replicas, drop_last)
        self.total_size = self.num_samples * num_replicas

    def set_epoch(self, epoch: int) -> None:
        """Choose the order of the next epoch."""
        self.epoch = check.integer(self, "epoch", epoch)

    def __iter__(self) -> Iterator[int]:
        order = np.arange(len(self.dataset))
        if self.shuffle:
            order = np.random.default_rng(self.seed + self.epoch).permutation(order)
        return iter(np.resize(order, self.total_size)[self.rank :: self.num_replicas].tolist())

    def __len__(self) -> int:
        return self.num_samples
