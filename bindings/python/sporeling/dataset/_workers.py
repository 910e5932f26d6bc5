"""One pass over a pipeline: its thread, the work of its stages, and its end."""

import collections
import contextlib
import copy
import itertools
import os
import queue
import random
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from sporeling.common import _streams
from sporeling.dataset import _blocks, _random, config
from sporeling.dataset._blocks import Block, Wanted
from sporeling.dataset._generators import Loan, Salt
from sporeling.dataset._pool import Pool

T = TypeVar("T")

# A task should outweigh its hand-over, yet leave others some work and stay small in memory.
_TASK_SECONDS = 0.02
_TASK_BYTES = 1 << 21
_TASK_ROWS = 256
# Rows cheaper than this are bound by the interpreter lock, so more threads only slow them.
_CHEAP_ROW_SECONDS = 2e-4
_STOP_SECONDS = 5
# How many of its first rows show whether the user's code draws from the global generators
WATCHED_ROWS = 16


class Task(NamedTuple):
    """Some rows for a job, and their places in the epoch."""

    block: Block
    positions: Sequence[int]
    epoch: int
    key: int
    # What sets the draws of the user's code apart: see `_random.row`
    stage: int | None
    salt: int
    # Whether only `batch` reads the result, which may then be `Deferred`
    defers: bool = False


@dataclass(eq=False)
class Job:
    """A stage's work, which turns a task into a block."""

    function: Callable[[Task], Block]
    workers: int | None = None
    processes: bool = False
    built_in: bool = False
    draws_from_globals: bool = False

    def forks(self) -> bool:
        """Tell whether it runs in other processes."""
        return self.processes and config._worker_count(self.workers, self.built_in) > 1

    def timed(self, task: Task) -> tuple[Block, float]:
        """Do `task`, and tell how long it took."""
        _random.row.stage, _random.row.salt = task.stage, task.salt
        start = time.perf_counter()
        return self.function(task), time.perf_counter() - start


def in_pipeline() -> bool:
    """Tell whether this thread works for a pipeline."""
    return threading.current_thread().name.startswith("sporeling-data")


class Stopped(BaseException):
    """Unwinds the pipeline when its reader has gone."""


class Pace:
    """Chooses how many rows to take at once from what the last ones cost."""

    def __init__(self) -> None:
        self.rows = 1
        self.cheap = False

    def observe(self, block: Block, seconds: float) -> Block:
        """Learn from a finished block, and return it."""
        rows = len(block[0])
        share = max(seconds / _TASK_SECONDS, _blocks.byte_size(block) / _TASK_BYTES, 1e-6)
        self.rows = max(1, min(2 * self.rows, _TASK_ROWS, int(rows / share)))
        self.cheap = seconds < rows * _CHEAP_ROW_SECONDS
        return block


@dataclass
class _Progress:
    """What changes during a pass, and is shared by its variants."""

    # Whether the program's generators are still to move on, so that its next iterator draws anew
    owes_draw: bool
    given: int = 0
    asked: int = 0
    pools: dict[Job, Pool[Task, tuple[Block, float]] | None] = field(default_factory=dict)
    readers: collections.Counter[Job] = field(default_factory=collections.Counter)


class Run:
    """One pass over a pipeline, made by a thread of its own that works ahead of the reader."""

    def __init__(
        self,
        jobs: Iterable[Job],
        produce: Callable[["Run"], Iterable[Any]],
        salt: Salt | None = None,
        begins: bool = False,
    ) -> None:
        self.seed = config._chosen_seed()
        self._salt = salt or Salt()
        self._order: tuple[int, int] | None = None
        self._branch = 0
        self._deferring: Sequence[Job | None] = ()
        self._progress = _Progress(owes_draw=begins)
        self._stopped = threading.Event()
        self._process = os.getpid()
        # For each stage that waits for the reader, what it advances before it gives a row
        self.turnstiles: dict[object, Iterator[None]] = {}
        # Forking is safest now, while neither the reader nor the pipeline is computing.
        for job in jobs:
            self._pool(job)
        # Unlike Queue, SimpleQueue may be used from a finalizer.
        self._ready: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._requests: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._thread = threading.Thread(
            target=self._fill, args=(produce,), name="sporeling-data", daemon=True
        )
        self._thread.start()

    def _fill(self, produce: Callable[["Run"], Iterable[Any]]) -> None:
        ahead = 0 if config.get_debug_mode() else config.get_prefetch_size()
        ending: BaseException = StopIteration()
        try:
            for item in produce(self):
                self._ready.put(item)
                self._progress.given += 1
                self._wait_for_reader(ahead)
        except BaseException as error:
            ending = error
        self._ready.put(ending)
        for pool in filter(None, self._progress.pools.values()):
            pool.close()

    def _wait_for_reader(self, ahead: int = 0) -> None:
        """Wait until fewer than `ahead` items lie ready. With 0, the reader is waiting for one."""
        progress = self._progress
        self.check()
        while progress.given - progress.asked >= ahead:
            self._requests.get()
            progress.asked += 1
            self.check()

    def __iter__(self) -> "Run":
        return self

    def __next__(self) -> Any:
        self._requests.put(None)
        item = self._ready.get()
        if isinstance(item, BaseException):
            self.close()
            try:
                raise item
            finally:
                del item  # or its traceback would keep the iterator alive after its loop
        return item

    def close(self) -> None:
        """Stop the workers, and wait so that they leave the source alone for the next pass."""
        if self._stopped.is_set() or os.getpid() != self._process:
            return
        self._stopped.set()
        self._requests.put(None)
        for pool in filter(None, list(self._progress.pools.values())):
            pool.kill()
        if not in_pipeline():
            self._thread.join(_STOP_SECONDS)

    def check(self) -> None:
        """Unwind the pipeline if the reader has gone."""
        if self._stopped.is_set():
            raise Stopped

    def in_fixed_order(self, seed: int, epoch: int = 0) -> "Run":
        """Return this pass with all shuffling pinned to that of `seed` and `epoch`."""
        pinned = copy.copy(self)
        pinned._order = self._order or (seed, epoch)
        return pinned

    def in_branch(self, index: int) -> "Run":
        """Return this pass for one of a stage's inputs, whose code must not draw as the others'."""
        branch = copy.copy(self)
        branch._branch = _random.mix(self._branch, index)
        return branch

    def deferring(self, jobs: Sequence[Job | None]) -> "Run":
        """Return this pass for the input of a `batch`, which alone reads the results of `jobs`."""
        below = copy.copy(self)
        below._deferring = jobs
        return below

    def order(self, epoch: int) -> tuple[int | None, int]:
        """Return the seed and the epoch that shuffling follows."""
        return self._order or (self.seed, epoch)

    def _pool(self, job: Job) -> Pool[Task, tuple[Block, float]] | None:
        pools = self._progress.pools
        if job not in pools:
            size = config._worker_count(job.workers, job.built_in)
            pools[job] = Pool(job.timed, size, job.processes) if size > 1 else None
        return pools[job]

    def release(self, jobs: Iterable[Job]) -> None:
        """End the workers of those `jobs` that nothing is reading from."""
        for job in jobs:
            if not self._progress.readers[job] and (pool := self._progress.pools.pop(job, None)):
                pool.close()

    @contextlib.contextmanager
    def _borrowing(self, loan: Loan, by_row: bool) -> Iterator[None]:
        """Have the global generators to this thread, while the reader cannot draw from them."""
        self._wait_for_reader()
        _random.row.reseed = loan.seed if by_row else None
        try:
            with loan:
                yield
        finally:
            _random.row.reseed = None
        if loan.used and self._progress.owes_draw:
            self._progress.owes_draw = False
            random.random(), np.random.random()

    def drawing(self, items: Iterator[T], epoch: int, kind: int) -> Iterator[T]:
        """Read `items`, which the user's code makes in turn, with random streams of their own."""
        pinned = self._order if kind == _random.SAMPLER else None
        seed, epoch = pinned or (self.seed, epoch)
        if seed is None:
            yield from items
            return
        key, salt = _random.key(seed, epoch, self._branch, kind), Salt() if pinned else self._salt
        loan, streams = Loan(salt), None
        while True:
            borrows = loan.used or streams is None
            with self._borrowing(loan, by_row=False) if borrows else contextlib.nullcontext():
                if streams is None:
                    loan.seed(key)
                    _streams.enter_row(_random.mix(key, salt.ops))
                else:
                    _streams.resume_row(streams)
                item = next(items, None)
                if borrows:
                    loan.keep()
                streams = _streams.row_state()
                _streams.enter_row(None)
            if item is None:
                return
            yield item

    def process(
        self, job: Job, blocks: Iterable[Block], wanted: Wanted, epoch: int, key: int, depth: int
    ) -> Iterator[Block]:
        """Pass `blocks`, which hold the `wanted` rows, through `job` and keep their order."""
        if job.forks() and job not in self._progress.pools:
            self._wait_for_reader()
            self._pool(job)
        pace, stage, in_threads = Pace(), None, False
        if job.forks():
            stage = self._branch
        elif self.seed is not None and not job.built_in:
            stage, in_threads = _random.mix(self._branch, depth), True

        def cut() -> Iterator[Task]:
            done, defers = 0, job in self._deferring
            for block in blocks:
                while len(block[0]):
                    self.check()
                    head, block = _blocks.cut(block, 0, pace.rows), _blocks.cut(block, pace.rows)
                    positions = _blocks.positions(wanted, done, done := done + len(head[0]))
                    salt = self._salt.ops * in_threads
                    yield Task(head, positions, epoch, key, stage, salt, defers)

        self._progress.readers[job] += 1
        try:
            yield from self._results(job, cut(), pace, in_threads)
        finally:
            self._progress.readers[job] -= 1

    def process_in_step(
        self, job: Job, blocks: Iterable[Block], wanted: Wanted, epoch: int, key: int, depth: int
    ) -> Iterator[Block]:
        """Do as `process`, but take each row only when the one before has been passed on."""
        for index, row in enumerate(_blocks.rows(blocks)):
            position = np.array(_blocks.positions(wanted, index, index + 1))
            yield from self.process(job, [_blocks.from_rows([row])], position, epoch, key, depth)

    def _results(
        self, job: Job, tasks: Iterator[Task], pace: Pace, borrows: bool
    ) -> Iterator[Block]:
        if borrows and not job.draws_from_globals:
            yield from self._watched(job, list(itertools.islice(tasks, WATCHED_ROWS)))
        if borrows and job.draws_from_globals:
            for task in tasks:
                with self._borrowing(Loan(self._salt, used=True), by_row=True):
                    result = job.timed(task)
                yield pace.observe(*result)
        pool = self._pool(job)
        pending: collections.deque[Future[tuple[Block, float]]] = collections.deque()
        for task in tasks:
            if pool is None or (job.built_in and pace.cheap):
                while pending:
                    yield pending.popleft().result()[0]
                yield pace.observe(*job.timed(task))
                continue
            pending.append(pool.submit(task))
            if len(pending) >= 2 * pool.size:
                yield pace.observe(*pending.popleft().result())
        while pending:
            yield pending.popleft().result()[0]

    def _watched(self, job: Job, tasks: list[Task]) -> list[Block]:
        """Do a job's first tasks, and learn whether it draws from the global generators."""
        loan = Loan(self._salt)
        with self._borrowing(loan, by_row=True):
            if pool := self._pool(job):
                loan.seed(0)
                wait(futures := [pool.submit(task) for task in tasks])
                results = [future.result()[0] for future in futures]
            # Threads that drew have raced for the numbers, so their work is done again.
            if not pool or loan.check():
                results = [job.timed(task)[0] for task in tasks]
        job.draws_from_globals = loan.used
        return results


@contextlib.contextmanager
def reported(stage: str, inputs: Iterable[Any] = ()) -> Iterator[None]:
    """Turn a failure into the RuntimeError that MindSpore programs expect from a pipeline.

    `inputs` is read only then, to name the file that the failing row came from.
    """
    try:
        yield
    except Exception as error:
        paths = [item.path for item in inputs if isinstance(item, _blocks.FileBytes)]
        place = f" on the file '{paths[0]}'" if paths else ""
        raise RuntimeError(f"'{stage}' failed{place}: {type(error).__name__}: {error}") from error
