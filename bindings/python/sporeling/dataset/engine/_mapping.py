"""The `map` stage."""

import collections
import functools
import itertools
import zlib
from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np

from sporeling import _arguments as check
from sporeling.dataset import _blocks, _random, config
from sporeling.dataset._blocks import Block, Column, Row, Wanted
from sporeling.dataset._workers import Job, Run, Task, reported
from sporeling.dataset.engine._stage import Names, Stage, name_list, worker_count
from sporeling.dataset.engine.cache_client import DatasetCache, accept_cache
from sporeling.dataset.transforms import _base as transforms
from sporeling.dataset.transforms._base import Operation, Operations
from sporeling.dataset.transforms._levels import Tabulated, tabulated

T = TypeVar("T")
Step = tuple[Any, int]

# Larger rows gain nothing from being stacked, and would push each other out of the cache.
_STACKED_ROW_BYTES = 1 << 15
_ARRAYS = np.ndarray, _blocks.Deferred


def replaced(columns: list[T], positions: list[int], results: list[T]) -> list[T]:
    """Put a stage's results in place of its inputs, or first if their numbers differ."""
    if len(results) == len(positions):
        new = dict(zip(positions, results, strict=True))
        return [new.get(i, column) for i, column in enumerate(columns)]
    return results + [column for i, column in enumerate(columns) if i not in positions]


def _as_stack(block: Block) -> np.ndarray | None:
    """Return a block of one column of small, like arrays as a single array."""
    column = block[0]
    if len(block) > 1:
        return None
    if isinstance(column, np.ndarray):
        return column
    first = column[0]
    alike = all(
        type(value) is np.ndarray and value.shape == first.shape and value.dtype == first.dtype
        for value in column
    )
    return np.array(column) if alike and first.nbytes <= _STACKED_ROW_BYTES else None


class MapStage(Stage):
    """The work of `Dataset.map`."""

    def __init__(
        self,
        input_dataset: Stage,
        operations: Operation | Operations | None = None,
        input_columns: Names | None = None,
        output_columns: Names | None = None,
        num_parallel_workers: int | None = None,
        python_multiprocessing: bool = False,
        cache: DatasetCache | None = None,
        callbacks: None = None,
        max_rowsize: int | None = None,
        offload: bool | None = None,
    ) -> None:
        super().__init__(input_dataset)
        accept_cache("map", cache)
        check.unset("map", callbacks=callbacks)
        self.operations = transforms.flattened("map", operations)
        self.input_columns = input_columns and name_list("map", "input_columns", input_columns)
        self.output_columns = output_columns and name_list("map", "output_columns", output_columns)
        built_in = all(map(transforms.is_built_in, self.operations))
        workers = worker_count("map", num_parallel_workers)
        self._job = Job(self._apply, workers, python_multiprocessing and not built_in, built_in)
        if self._taken_over:
            jobs = self._job, self._taken_over._job
            if len(counts := {job.workers for job in jobs if job}) > 1:
                self._job.workers = max(n or config.get_num_parallel_workers() for n in counts)

    def __getstate__(self) -> dict[str, Any]:
        return {name: x for name, x in super().__getstate__().items() if name != "_plan"}

    def _inputs(self) -> list[str]:
        return list(self.input_columns or super()._names()[:1])

    def _outputs(self) -> list[str]:
        return list(self.output_columns or self._inputs())

    def _names(self) -> list[str]:
        return replaced(super()._names(), self._positions(self._inputs()), self._outputs())

    @functools.cached_property
    def _layout(self) -> tuple[list[int], int]:
        """The positions of the input columns, and the number of output columns."""
        return self._positions(self._inputs()), len(self._outputs())

    def _called(self) -> list[object]:
        return self.operations

    def _sources_of(self, columns: set[str]) -> set[str]:
        made = columns.intersection(self._outputs())
        return columns - made | set(self._inputs() if made else ())

    def _keeps_its_column(self) -> bool:
        """Tell whether it runs only built-in transforms, from one column to the same."""
        inputs = self._inputs()
        return (
            bool(self._job and self._job.built_in)
            and len(inputs) == 1
            and inputs == self._outputs()
        )

    @functools.cached_property
    def _taken_over(self) -> "MapStage | None":
        """The `map` before, if this one does its work too, which spares each row a hand-over."""
        before = self.children[0]
        if not (isinstance(before, MapStage) and before._keeps_its_column()):
            return None
        # A map turns the Pillow images that it ends with into arrays.
        if any(map(transforms.makes_pillow_images, before.operations)):
            return None
        return before if self._keeps_its_column() and self._inputs() == before._inputs() else None

    @functools.cached_property
    def _steps(self) -> list[Step]:
        """Each operation that this stage runs, with a number that says what it draws from.

        The nth transform of one kind has the same number in every column, which under a seed keeps
        a mask with its image.
        """
        seen: collections.Counter[str] = collections.Counter()
        waiting = [(self.children[0], set(self._inputs()))]
        while waiting:
            stage, columns = waiting.pop()
            if isinstance(stage, MapStage) and not columns.isdisjoint(stage._outputs()):
                seen.update(map(transforms.random_kind, stage.operations))
            waiting += [(child, stage._sources_of(columns)) for child in stage.children]

        def number(operation: Operation) -> int:
            seen[kind := transforms.random_kind(operation)] += 1
            return _random.mix(zlib.crc32(kind.encode()), seen[kind])

        own = [(operation, number(operation)) for operation in self.operations]
        return (self._taken_over._steps if self._taken_over else []) + own

    @functools.cached_property
    def _plan(self) -> list[tuple[bool, list[Step]]]:
        """The steps in runs, and for each run whether it takes stacks."""
        steps = tabulated(self._steps)
        runs = itertools.groupby(steps, lambda step: transforms.takes_stacks(step[0]))
        plan: list[tuple[bool, list[Step]]] = []
        for stacks, run in runs:
            # One transform on all the rows in turn finds its code in the cache. The user's own
            # code may count on getting each row before the next one is begun.
            apart = not stacks and self._job and self._job.built_in
            plan += [(stacks, [step]) for step in run] if apart else [(stacks, list(run))]
        return plan

    def _blocks(self, run: Run, epoch: int, wanted: Wanted = 0) -> Iterator[Block]:
        first = self
        while first._taken_over:
            first = first._taken_over
        blocks = first.children[0]._blocks(run, epoch, wanted)
        key = _random.key(run.seed, epoch, 0, _random.MAP)
        return self._process(run, blocks, wanted, epoch, key)

    def _apply(self, task: Task) -> Block:
        places, width = self._layout
        inputs = columns = [task.block[i] for i in places]
        failing: list[Any] = []
        with reported("map", failing):
            for index, (stacks, steps) in enumerate(self._plan):
                is_last = index == len(self._plan) - 1
                defers = is_last and task.defers
                if stacks and (stack := _as_stack(columns)) is not None:
                    columns = [_stack_through(steps, stack, defers)]
                    continue
                finish = _blocks.to_value if is_last else _blocks.detached
                # Built-in transforms never reuse a buffer, so their arrays need no copy.
                kept = _ARRAYS if all(transforms.is_built_in(step[0]) for step in steps) else ()
                results = []
                for i, row in enumerate(_blocks.rows([columns])):
                    failing[:] = [column[i] for column in inputs]
                    if stacks and len(row) == 1 and type(row[0]) is np.ndarray:
                        row = _blocks.values(_stack_through(steps, row[0][None], defers))
                    else:
                        row = _through(steps, task.key, tuple(row), task.positions[i])
                    results.append([x if type(x) in kept else finish(x) for x in row])
                failing.clear()
                columns = _blocks.from_rows(results)
            if len(columns) != width:
                raise ValueError(f"there are {width} output columns, but got {len(columns)} values")
        return replaced(task.block, places, columns)


def _stack_through(steps: list[Step], stack: np.ndarray, defers: bool) -> Column:
    for operation, _ in steps:
        if defers and operation is steps[-1][0] and isinstance(operation, Tabulated):
            return operation.deferred(stack)
        stack = operation._apply_stack(stack)
    return stack


def _through(steps: list[Step], key: int, row: tuple[Any, ...], position: int) -> Row:
    enter = _random.enter_row
    for operation, number in steps:
        enter(key ^ number, position)
        row, enter = transforms.run_chain((operation,), row), _random.enter_transform
    return row
