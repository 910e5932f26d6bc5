"""Stages that select, reorder or join rows and columns without changing any value."""

import itertools
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from sporeling import _arguments as check
from sporeling.dataset import _blocks, config
from sporeling.dataset._blocks import Block
from sporeling.dataset._workers import Job, Run, reported
from sporeling.dataset.engine._base import Dataset, Names, name_list, worker_count
from sporeling.dataset.engine.samplers import DistributedSampler


def _count_or_all(owner: object, count: int) -> int:
    if check.integer(owner, "count", count, -1) == 0:
        raise ValueError(check.rule(owner, "'count' must be positive or -1, but got 0"))
    return int(count)


def _kept(block: Block, keep: np.ndarray) -> Iterator[Block]:
    if keep.any():
        yield [
            list(itertools.compress(column, keep)) if isinstance(column, list) else column[keep]
            for column in block
        ]


def _where(blocks: Iterator[Block], keep: Callable[[np.ndarray], np.ndarray]) -> Iterator[Block]:
    """Keep rows by their positions."""
    position = 0
    for block in blocks:
        yield from _kept(block, keep(np.arange(position, position + len(block[0]))))
        position += len(block[0])


class ShuffleDataset(Dataset):
    """The result of `Dataset.shuffle`."""

    def __init__(self, input_dataset: Dataset, buffer_size: int) -> None:
        super().__init__(input_dataset)
        self.buffer_size = check.integer("shuffle", "buffer_size", buffer_size, 2)

    def _blocks(self, run: Run, epoch: int) -> Iterator[Block]:
        random = np.random.default_rng(self._key(run, epoch))
        return _blocks.shuffled(self.children[0]._blocks(run, epoch), self.buffer_size, random)


class RepeatDataset(Dataset):
    """The result of `Dataset.repeat`."""

    def __init__(self, input_dataset: Dataset, count: int | None) -> None:
        super().__init__(input_dataset)
        self.count = -1 if count is None else _count_or_all("repeat", count)

    def _blocks(self, run: Run, epoch: int) -> Iterator[Block]:
        turns = self.count if self.count > 0 else 2**32
        for turn in range(epoch * turns, (epoch + 1) * turns):
            block = None
            for block in self.children[0]._blocks(run, turn):
                yield block
            if block is None:
                return

    def _size(self) -> int:
        return super()._size() * abs(self.count)

    def get_repeat_count(self) -> int:
        """Return the count, which is -1 for no end."""
        return self.count


class TakeDataset(Dataset):
    """The result of `Dataset.take`."""

    def __init__(self, input_dataset: Dataset, count: int) -> None:
        super().__init__(input_dataset)
        self.count = _count_or_all("take", count)

    def _blocks(self, run: Run, epoch: int) -> Iterator[Block]:
        stop = self.count if self.count > 0 else None
        return _blocks.between(self.children[0]._blocks(run, epoch), 0, stop)

    def _size(self) -> int:
        if self.count < 0:
            return super()._size()
        # What is being cut short may have no end, and so no size to ask for.
        if any(getattr(stage, "_may_be_endless", False) for stage in self._lineage()):
            return self._count()
        if self.get_repeat_count() < 0:
            return self.count
        return min(self.count, super()._size())


class SkipDataset(Dataset):
    """The result of `Dataset.skip`."""

    def __init__(self, input_dataset: Dataset, count: int) -> None:
        super().__init__(input_dataset)
        self.count = check.integer("skip", "count", count)

    def _blocks(self, run: Run, epoch: int) -> Iterator[Block]:
        return _blocks.between(self.children[0]._blocks(run, epoch), self.count, None)

    def _size(self) -> int:
        return max(super()._size() - self.count, 0)


class Subset(Dataset):
    """One part of `Dataset.split` on a dataset that can only be read in order."""

    def __init__(self, input_dataset: Dataset, positions: np.ndarray) -> None:
        super().__init__(input_dataset)
        self._keep = np.zeros(input_dataset.get_dataset_size() + 1, bool)
        self._keep[positions] = True
        self._seed = config.get_seed()

    def _blocks(self, run: Run, epoch: int) -> Iterator[Block]:
        # Shuffling before the split must repeat itself, or rows would wander between the parts.
        blocks = self.children[0]._blocks(run.in_fixed_order(self._seed), epoch)
        return _where(blocks, lambda positions: self._keep.take(positions, mode="clip"))

    def _size(self) -> int:
        return int(self._keep.sum())


class FilterDataset(Dataset):
    """The result of `Dataset.filter`."""

    def __init__(
        self,
        input_dataset: Dataset,
        predicate: Callable[..., bool],
        input_columns: Names | None = None,
        num_parallel_workers: int | None = None,
    ) -> None:
        super().__init__(input_dataset)
        self.predicate = check.function("filter", "predicate", predicate)
        self.input_columns = input_columns and name_list("filter", "input_columns", input_columns)
        self._job = Job(self._judge, worker_count("filter", num_parallel_workers))

    def _judge(self, block: Block, epoch: int, key: int, position: int) -> Block:
        inputs = [block[i] for i in self._positions(self.input_columns or self._names())]
        with reported("filter"):
            return [*block, [bool(self.predicate(*row)) for row in _blocks.rows([inputs])]]

    def _blocks(self, run: Run, epoch: int) -> Iterator[Block]:
        assert self._job
        for *block, keep in run.process(self._job, self.children[0]._blocks(run, epoch), epoch, 0):
            yield from _kept(block, np.array(keep))

    def _size(self) -> int:
        return self._count()


class ProjectDataset(Dataset):
    """The result of `Dataset.project`."""

    def __init__(self, input_dataset: Dataset, columns: Names) -> None:
        super().__init__(input_dataset)
        self.columns = name_list("project", "columns", columns)

    def _names(self) -> list[str]:
        return self.columns

    def _blocks(self, run: Run, epoch: int) -> Iterator[Block]:
        positions = self._positions(self.columns)
        return ([block[i] for i in positions] for block in self.children[0]._blocks(run, epoch))


class RenameDataset(Dataset):
    """The result of `Dataset.rename`."""

    def __init__(self, input_dataset: Dataset, input_columns: Names, output_columns: Names) -> None:
        super().__init__(input_dataset)
        self._old = name_list("rename", "input_columns", input_columns)
        self._new = name_list("rename", "output_columns", output_columns)
        if len(self._old) != len(self._new):
            raise ValueError(
                check.rule("rename", f"each of {self._old} needs one name, but got {self._new}")
            )

    def _names(self) -> list[str]:
        new = dict(zip(self._positions(self._old), self._new, strict=True))
        return [new.get(i, name) for i, name in enumerate(super()._names())]

    def _blocks(self, run: Run, epoch: int) -> Iterator[Block]:
        return self.children[0]._blocks(run, epoch)


class ZipDataset(Dataset):
    """The result of `zip`."""

    def __init__(self, datasets: Sequence[Dataset]) -> None:
        if len(check.typed("zip", "datasets", datasets, tuple, list)) < 2:
            raise ValueError(check.rule("zip", f"it takes 2 or more datasets, not {len(datasets)}"))
        super().__init__(*datasets)

    def _names(self) -> list[str]:
        return [name for child in self.children for name in child._names()]

    def _blocks(self, run: Run, epoch: int) -> Iterator[Block]:
        streams = [_blocks.rows(child._blocks(run, epoch)) for child in self.children]
        for parts in zip(*streams, strict=False):
            yield [[value] for part in parts for value in part]

    def _size(self) -> int:
        return min(child.get_dataset_size() for child in self.children)


class ConcatDataset(Dataset):
    """The result of `Dataset.concat` and of `+`."""

    def __init__(self, datasets: Sequence[Dataset]) -> None:
        super().__init__(*datasets)
        self._shard, self._shards = 0, 1

    def use_sampler(self, sampler: DistributedSampler) -> None:
        """Deal the rows out to shards in turn, as an unshuffled `DistributedSampler` says."""
        check.typed("use_sampler", "sampler", sampler, DistributedSampler)
        if sampler.shuffle or sampler.num_samples:
            raise ValueError(
                check.rule(self, "the sampler must have shuffle=False and no 'num_samples'")
            )
        self._shard, self._shards = sampler.shard_id, sampler.num_shards
        self.dataset_size = None

    def _blocks(self, run: Run, epoch: int) -> Iterator[Block]:
        if self._shards == 1:
            return self._joined(run, epoch)
        # All shards must see one order, or they would overlap.
        blocks = self._joined(run.in_fixed_order(config.get_seed(), epoch), epoch)
        return _where(blocks, lambda positions: positions % self._shards == self._shard)

    def _joined(self, run: Run, epoch: int) -> Iterator[Block]:
        names = self._names()
        for child in self.children:
            if sorted(child._names()) != sorted(names):
                raise RuntimeError(
                    check.rule("concat", f"the columns {names} and {child._names()} must agree")
                )
        for child in self.children:
            yield from child.project(names)._blocks(run, epoch)

    def _size(self) -> int:
        total = sum(child.get_dataset_size() for child in self.children)
        return len(range(self._shard, total, self._shards))
