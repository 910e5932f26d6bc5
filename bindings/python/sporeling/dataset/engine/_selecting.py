"""Stages that select, reorder or join rows and columns without changing any value."""

import collections
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from sporeling import _arguments as check
from sporeling.dataset import _blocks, _random, config
from sporeling.dataset._blocks import Block, Wanted
from sporeling.dataset._workers import Job, Run, Task, reported
from sporeling.dataset.engine._stage import Names, Stage, name_list, worker_count
from sporeling.dataset.engine.samplers import DistributedSampler

# How many rows wait to be mixed in a part of a split that can only be read in order
_SPLIT_BUFFER_ROWS = 10_000
# The most rows that are taken from one of several inputs at once
_STRETCH_ROWS = 64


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


def _gathered(
    parts: np.ndarray, rows: np.ndarray, read: Callable[[int, np.ndarray], Iterator[Block]]
) -> Iterator[Block]:
    """Give row `rows[i]` of part `parts[i]` for each i, with one `read` of each part."""
    begins = (np.diff(parts, prepend=-1) != 0) | (np.arange(len(parts)) % _STRETCH_ROWS == 0)
    starts = np.flatnonzero(begins)
    owners, lengths = parts[starts], np.diff(starts, append=len(parts))
    left = collections.Counter(owners.tolist())
    streams: dict[int, Iterator[tuple[list[Block], bool]]] = {}
    for part in owners.tolist():
        if part not in streams:
            sizes = iter(lengths[owners == part].tolist())
            streams[part] = _blocks.groups(read(part, rows[parts == part]), sizes)
        yield from next(streams[part])[0]
        left[part] -= 1
        if not left[part]:
            next(streams.pop(part), None)  # lets it end its workers


class ShuffleStage(Stage):
    """The work of `Dataset.shuffle`."""

    _shuffles = True

    def __init__(self, input_dataset: Stage, buffer_size: int) -> None:
        super().__init__(input_dataset)
        self.buffer_size = check.integer("shuffle", "buffer_size", buffer_size, 2)

    def _blocks(self, run: Run, epoch: int, wanted: Wanted = 0) -> Iterator[Block]:
        random = np.random.default_rng(self._key(run, epoch))
        (child,) = self.children
        if isinstance(wanted, int) and not (wanted and self._is_indexed()):
            blocks = _blocks.shuffled(child._blocks(run, epoch), self.buffer_size, random)
            return _blocks.after(blocks, wanted)
        rows = range(self._size())
        numbers: Iterator[Block] = ([list(rows[start : start + 4096])] for start in rows[::4096])
        shuffled = _blocks.shuffled(numbers, self.buffer_size, random)
        order = np.fromiter((number for (column,) in shuffled for number in column), int)
        return child._blocks(run, epoch, _blocks.select(order, wanted))


class RepeatStage(Stage):
    """The work of `Dataset.repeat`."""

    def __init__(self, input_dataset: Stage, count: int | None) -> None:
        super().__init__(input_dataset)
        self.count = -1 if count is None else _count_or_all("repeat", count)

    @property
    def _goes_to_rows(self) -> bool:  # type: ignore[override]
        return self.count > 0

    def _is_endless(self) -> bool:
        return self.count < 0 or super()._is_endless()

    def _blocks(self, run: Run, epoch: int, wanted: Wanted = 0) -> Iterator[Block]:
        (child,) = self.children
        turns = self.count if self.count > 0 else 2**32
        first = epoch * turns
        if not isinstance(wanted, int):
            parts, rows = np.divmod(wanted, child.get_dataset_size())
            return _gathered(parts, rows, lambda part, rows: child._blocks(run, first + part, rows))
        if wanted and child._is_indexed():
            done, start = divmod(wanted, max(child.get_dataset_size(), 1))
            return self._turns(run, range(first + done, first + turns), start)
        return _blocks.after(self._turns(run, range(first, first + turns), 0), wanted)

    def _turns(self, run: Run, turns: range, start: int) -> Iterator[Block]:
        for turn in turns:
            block = None
            for block in self.children[0]._blocks(run, turn, start if turn == turns[0] else 0):
                yield block
            if block is None:
                return

    def _size(self) -> int:
        return super()._size() * abs(self.count)

    def get_repeat_count(self) -> int:
        """Return the count, which is -1 for no end."""
        return self.count


class TakeStage(Stage):
    """The work of `Dataset.take`."""

    def __init__(self, input_dataset: Stage, count: int) -> None:
        super().__init__(input_dataset)
        self.count = _count_or_all("take", count)

    def _blocks(self, run: Run, epoch: int, wanted: Wanted = 0) -> Iterator[Block]:
        (child,) = self.children
        if self.count < 0 or not isinstance(wanted, int):
            return child._blocks(run, epoch, wanted)
        return _blocks.between(child._blocks(run, epoch, wanted), 0, max(self.count - wanted, 0))

    def _is_endless(self) -> bool:
        return self.count < 0 and super()._is_endless()

    def _size(self) -> int:
        if self.count < 0:
            return super()._size()
        # What is being cut short may have no end, and so no size to ask for.
        if any(getattr(stage, "_may_be_endless", False) for stage in self._lineage()):
            return self._count()
        if super()._is_endless():
            return self.count
        return min(self.count, super()._size())


class SkipStage(Stage):
    """The work of `Dataset.skip`."""

    def __init__(self, input_dataset: Stage, count: int) -> None:
        super().__init__(input_dataset)
        self.count = check.integer("skip", "count", count)

    def _blocks(self, run: Run, epoch: int, wanted: Wanted = 0) -> Iterator[Block]:
        return self.children[0]._blocks(run, epoch, wanted + self.count)

    def _size(self) -> int:
        return max(super()._size() - self.count, 0)


class SubsetStage(Stage):
    """Gives one part of `Dataset.split` on a dataset that is not read through a sampler."""

    _mixes = False

    def __init__(self, input_dataset: Stage, positions: np.ndarray, mixes: bool) -> None:
        super().__init__(input_dataset)
        self._keep = np.zeros(input_dataset.get_dataset_size() + 1, bool)
        self._keep[positions] = True
        self._seed, self._mixes = config.get_seed(), mixes

    def _blocks(self, run: Run, epoch: int, wanted: Wanted = 0) -> Iterator[Block]:
        # Shuffling before the split must repeat itself, or rows would wander between the parts. So
        # it is made up for here.
        (child,), pinned = self.children, run.in_fixed_order(self._seed)
        anew = any(stage._shuffles for stage in self._lineage())
        random = np.random.default_rng(self._key(run if anew else pinned, epoch))
        if self._is_indexed():
            rows = np.flatnonzero(self._keep)
            rows = random.permutation(rows) if anew or self._mixes else rows
            return child._blocks(pinned, epoch, _blocks.select(rows, wanted))
        blocks = _where(child._blocks(pinned, epoch), lambda at: self._keep.take(at, mode="clip"))
        if anew or self._mixes:
            blocks = _blocks.shuffled(blocks, _SPLIT_BUFFER_ROWS, random)
        return _blocks.after(blocks, wanted)

    def _size(self) -> int:
        return int(self._keep.sum())


class FilterStage(Stage):
    """The work of `Dataset.filter`."""

    _goes_to_rows = False

    def __init__(
        self,
        input_dataset: Stage,
        predicate: Callable[..., bool],
        input_columns: Names | None = None,
        num_parallel_workers: int | None = None,
    ) -> None:
        super().__init__(input_dataset)
        self.predicate = check.function("filter", "predicate", predicate)
        self.input_columns = input_columns and name_list("filter", "input_columns", input_columns)
        self._job = Job(self._judge, worker_count("filter", num_parallel_workers))

    def _called(self) -> list[object]:
        return [self.predicate]

    def _judge(self, task: Task) -> Block:
        inputs = [task.block[i] for i in self._positions(self.input_columns or self._names())]
        verdicts = []
        with reported("filter"):
            for position, row in zip(task.positions, _blocks.rows([inputs]), strict=True):
                _random.enter_row(task.key, position)
                verdicts.append(bool(self.predicate(*row)))
        return [*task.block, verdicts]

    def _blocks(self, run: Run, epoch: int, wanted: Wanted = 0) -> Iterator[Block]:
        return _blocks.after(self._passing(run, epoch), wanted)

    def _passing(self, run: Run, epoch: int) -> Iterator[Block]:
        blocks = self.children[0]._blocks(run, epoch)
        for *block, keep in self._process(run, blocks, 0, epoch, self._key(run, epoch)):
            yield from _kept(block, np.array(keep))

    def _size(self) -> int:
        return self._count()


class ProjectStage(Stage):
    """The work of `Dataset.project`."""

    def __init__(self, input_dataset: Stage, columns: Names) -> None:
        super().__init__(input_dataset)
        self.columns = name_list("project", "columns", columns)

    def _names(self) -> list[str]:
        return self.columns

    def _blocks(self, run: Run, epoch: int, wanted: Wanted = 0) -> Iterator[Block]:
        positions = self._positions(self.columns)
        blocks = self.children[0]._blocks(run, epoch, wanted)
        return ([block[i] for i in positions] for block in blocks)


class RenameStage(Stage):
    """The work of `Dataset.rename`."""

    def __init__(self, input_dataset: Stage, input_columns: Names, output_columns: Names) -> None:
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

    def _blocks(self, run: Run, epoch: int, wanted: Wanted = 0) -> Iterator[Block]:
        return self.children[0]._blocks(run, epoch, wanted)

    def _sources_of(self, columns: set[str]) -> set[str]:
        old = dict(zip(self._new, self._old, strict=True))
        return {old.get(name, name) for name in columns}


class ZipStage(Stage):
    """The work of `zip`."""

    def __init__(self, datasets: Sequence[Stage]) -> None:
        if len(check.typed("zip", "datasets", datasets, tuple, list)) < 2:
            raise ValueError(check.rule("zip", f"it takes 2 or more datasets, not {len(datasets)}"))
        super().__init__(*datasets)

    def _names(self) -> list[str]:
        return [name for child in self.children for name in child._names()]

    def _blocks(self, run: Run, epoch: int, wanted: Wanted = 0) -> Iterator[Block]:
        streams = [
            _blocks.rows(child._blocks(run.in_branch(index), epoch, wanted))
            for index, child in enumerate(self.children)
        ]
        for parts in zip(*streams, strict=False):
            yield [[value] for part in parts for value in part]

    def _is_endless(self) -> bool:
        return all(child._is_endless() for child in self.children)

    def _size(self) -> int:
        finite = [child for child in self.children if not child._is_endless()]
        return min(child.get_dataset_size() for child in finite or self.children)


class ConcatStage(Stage):
    """The work of `Dataset.concat` and of `+`."""

    def __init__(self, datasets: Sequence[Stage]) -> None:
        super().__init__(*datasets)
        self._shard, self._shards = 0, 1
        # Adding datasets up one by one must not nest them.
        given, self.children = self.children, []
        for child in given:
            plain = isinstance(child, ConcatStage) and child._shards == 1
            self.children += child.children if plain else [child]

    def use_sampler(self, sampler: DistributedSampler) -> None:
        """Deal the rows out to shards in turn, as an unshuffled `DistributedSampler` says."""
        check.typed("use_sampler", "sampler", sampler, DistributedSampler)
        if sampler.shuffle or sampler.num_samples:
            raise ValueError(
                check.rule(self, "the sampler must have shuffle=False and no 'num_samples'")
            )
        self._shard, self._shards = sampler.shard_id, sampler.num_shards
        self.dataset_size = None

    def _jobs(self) -> list[Job]:
        return self.children[0]._jobs()

    def _blocks(self, run: Run, epoch: int, wanted: Wanted = 0) -> Iterator[Block]:
        names = self._names()
        for child in self.children:
            if sorted(child._names()) != sorted(names):
                raise RuntimeError(
                    check.rule("concat", f"the columns {names} and {child._names()} must agree")
                )
        if self._shards > 1:
            # All shards must see one order, or they would overlap.
            run = run.in_fixed_order(config.get_seed(), epoch)
            if not self._is_indexed():
                blocks = self._in_turn(run, epoch, 0)
                ours = _where(blocks, lambda positions: positions % self._shards == self._shard)
                return _blocks.after(ours, wanted)
            wanted = _blocks.select(np.arange(self._size()), wanted) * self._shards + self._shard
        if isinstance(wanted, int):
            return self._in_turn(run, epoch, wanted)
        starts = np.cumsum([0, *(child.get_dataset_size() for child in self.children)])
        parts = np.searchsorted(starts, wanted, "right") - 1
        return _gathered(parts, wanted - starts[parts], functools.partial(self._part, run, epoch))

    def _in_turn(self, run: Run, epoch: int, start: int) -> Iterator[Block]:
        def rest(first: int) -> Iterator[Block]:
            for index in range(first, len(self.children)):
                yield from self._part(run, epoch, index, 0)

        for index, child in enumerate(self.children):
            if not (start and child._is_indexed()):
                return _blocks.after(rest(index), start)
            if start < child.get_dataset_size():
                return itertools.chain(self._part(run, epoch, index, start), rest(index + 1))
            start -= child.get_dataset_size()
            run.release(child._jobs())
        return iter(())

    def _part(self, run: Run, epoch: int, index: int, wanted: Wanted) -> Iterator[Block]:
        child = self.children[index]
        yield from child.project(self._names())._blocks(run.in_branch(index), epoch, wanted)
        run.release(stage._job for stage in child._lineage() if stage._job)

    def _size(self) -> int:
        total = sum(child.get_dataset_size() for child in self.children)
        return len(range(self._shard, total, self._shards))
