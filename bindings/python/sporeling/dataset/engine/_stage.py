"""What every source and stage of a pipeline does for the one that reads it."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sporeling import _arguments as check
from sporeling.dataset import _blocks, _random, config
from sporeling.dataset._blocks import Block, Wanted
from sporeling.dataset._workers import Job, Run

Names = str | Sequence[str]


def name_list(owner: object, argument: str, names: Names) -> list[str]:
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


class Stage:
    """Gives blocks of rows, and tells their names and number. `Dataset` adds the ways to chain it.

    A subclass gives `_blocks`, and whichever of `_names` and `_size` differ from its input's.
    """

    # Whether it can give any rows without reading others, provided that its inputs can
    _goes_to_rows = True
    # Whether it gives its rows in a new order in each epoch
    _shuffles = False
    # Whether its rows wait for the reader, so that no later stage may take any ahead of time
    _holds_back = False
    # What it has read from its files, which a pickle leaves out
    _rebuilt: tuple[str, ...] = ()

    def __init__(self, *children: Stage) -> None:
        self.children = list(children)
        self.dataset_size: int | None = None
        self._init_step: int = children[0]._init_step if children else 0
        self._job: Job | None = None
        # Sets the random streams of a pipeline's stages apart, the same way in every process.
        self._depth: int = max((child._depth + 1 for child in children), default=0)

    def __getstate__(self) -> dict[str, Any]:
        # As plain values, so that a pickle names no private class.
        kept = {name: value for name, value in vars(self).items() if name not in self._rebuilt}
        return kept | {"_job": self._job and vars(self._job)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if isinstance(self._job, dict):
            self._job = Job(**self._job)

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

    def _lineage(self) -> Iterator[Stage]:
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
        in_step = config.get_debug_mode() or any(stage._holds_back for stage in self._lineage())
        process = run.process_in_step if in_step else run.process
        return process(self._job, blocks, wanted, epoch, key, self._depth)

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

    def project(self, columns: Names) -> Stage:
        """Keep `columns`, in that order."""
        raise NotImplementedError

    def get_dataset_size(self) -> int:
        """Return the number of rows (batches, after `batch`) in an epoch.

        `len` gives the same. After `filter`, or for a source without a length, the first call reads
        a whole epoch to count.

        >>> rows = dataset.NumpySlicesDataset([0, 1, 2, 3, 4], "x", shuffle=False)
        >>> rows.get_dataset_size(), rows.batch(2).get_dataset_size()
        (5, 3)
        """
        if self.dataset_size is None:
            self.dataset_size = self._size()
        return self.dataset_size

    def get_col_names(self) -> list[str]:
        """Return the column names."""
        names = list(self._names())
        if len(set(names)) < len(names):
            raise RuntimeError(check.rule(self, f"the column names must differ, but got {names}"))
        return names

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
