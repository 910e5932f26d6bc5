"""The threads and processes behind one pass over a pipeline, and their shutdown."""

import collections
import contextlib
import copy
import multiprocessing
import os
import queue
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

from sporeling.dataset import _blocks, _random, config
from sporeling.dataset._blocks import Block

# A task should outweigh its hand-over, yet leave others some work and stay small in memory.
_TASK_SECONDS = 0.02
_TASK_BYTES = 1 << 20
_TASK_ROWS = 256
# Rows cheaper than this are bound by the interpreter lock, so more threads only slow them.
_CHEAP_ROW_SECONDS = 2e-4
_STOP_SECONDS = 5


@dataclass(eq=False)
class Job:
    """A stage's work: `function(block, epoch, key, position of the block's first row)`."""

    function: Callable[[Block, int, int, int], Block]
    workers: int | None = None
    processes: bool = False
    built_in: bool = False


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


def _timed(job: Job, *task: Any) -> tuple[Block, float]:
    start = time.perf_counter()
    return job.function(*task), time.perf_counter() - start


def _serve(job: Job, connection: Connection, parent_end: Connection) -> None:
    parent_end.close()  # so that the parent's death reads as the end of the pipe
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _random.own_globals()
    with contextlib.suppress(EOFError, OSError):
        while True:
            task = connection.recv()
            try:
                connection.send(_timed(job, *task))
            except Exception as error:
                connection.send(f"{error}\n\nIn the worker process:\n{traceback.format_exc()}")
            sys.stdout.flush()


class _Pool:
    """Threads that run a job, or that each wait on a forked process which does."""

    def __init__(self, job: Job, size: int) -> None:
        self.job, self.size = job, size
        self.threads = ThreadPoolExecutor(size, "sporeling-data-worker")
        self.processes = []
        self.idle: queue.SimpleQueue[Connection] = queue.SimpleQueue()
        for _ in range(size if job.processes else 0):
            ours, theirs = multiprocessing.Pipe()
            process = multiprocessing.get_context("fork").Process(
                target=_serve, args=(job, theirs, ours), daemon=True
            )
            process.start()
            theirs.close()
            self.processes.append(process)
            self.idle.put(ours)

    def submit(self, *task: Any) -> Future[tuple[Block, float]]:
        if self.processes:
            return self.threads.submit(self._ask, task)
        return self.threads.submit(_timed, self.job, *task)

    def _ask(self, task: tuple[Any, ...]) -> tuple[Block, float]:
        connection = self.idle.get()
        try:
            connection.send(task)
            answer = connection.recv()
        except (EOFError, OSError):
            raise RuntimeError(
                "A dataset worker process ended without a result. It may have crashed or run out "
                "of memory; num_parallel_workers=1 runs the same code in this process."
            ) from None
        finally:
            self.idle.put(connection)
        if isinstance(answer, str):
            raise RuntimeError(answer)
        return answer

    def kill(self) -> None:
        for process in self.processes:
            process.kill()

    def close(self) -> None:
        self.kill()
        self.threads.shutdown(cancel_futures=True)
        for process in self.processes:
            process.join()


class Run:
    """One pass over a pipeline, made by a thread of its own that works ahead of the reader."""

    def __init__(self, jobs: Iterable[Job], produce: Callable[["Run"], Iterable[Any]]) -> None:
        self.seed = config._chosen_seed()
        self._order: tuple[int, int] | None = None
        self._stopped = threading.Event()
        self._process = os.getpid()
        self._pools: dict[Job, _Pool | None] = {}
        # Forking is safest now, while neither the reader nor the pipeline is computing.
        for job in jobs:
            self._pool(job)
        # Unlike Queue, SimpleQueue may be used from a finalizer.
        self._ready: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._taken: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._thread = threading.Thread(
            target=self._fill, args=(produce,), name="sporeling-data", daemon=True
        )
        self._thread.start()

    def _fill(self, produce: Callable[["Run"], Iterable[Any]]) -> None:
        ahead = config.get_prefetch_size()
        ending: BaseException = StopIteration()
        try:
            for count, item in enumerate(produce(self), 1):
                self._ready.put(item)
                if count >= ahead:
                    self._taken.get()
                self.check()
        except BaseException as error:
            ending = error
        self._ready.put(ending)
        for pool in filter(None, self._pools.values()):
            pool.close()

    def __iter__(self) -> "Run":
        return self

    def __next__(self) -> Any:
        item = self._ready.get()
        if isinstance(item, BaseException):
            self.close()
            raise item
        self._taken.put(None)
        return item

    def close(self) -> None:
        """Stop the workers, and wait so that they leave the source alone for the next pass."""
        if self._stopped.is_set() or os.getpid() != self._process:
            return
        self._stopped.set()
        self._taken.put(None)
        for pool in filter(None, list(self._pools.values())):
            pool.kill()
        if not threading.current_thread().name.startswith("sporeling-data"):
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

    def order(self, epoch: int) -> tuple[int | None, int]:
        """Return the seed and the epoch that shuffling follows."""
        return self._order or (self.seed, epoch)

    def _pool(self, job: Job) -> _Pool | None:
        if job not in self._pools:
            size = config._worker_count(job.workers, job.built_in)
            self._pools[job] = _Pool(job, size) if size > 1 else None
        return self._pools[job]

    def process(self, job: Job, blocks: Iterable[Block], epoch: int, key: int) -> Iterator[Block]:
        """Pass `blocks` through `job` on its workers, keeping their order."""
        pool, pace = self._pool(job), Pace()
        pending: collections.deque[Future[tuple[Block, float]]] = collections.deque()
        position = 0
        for block in blocks:
            while len(block[0]):
                self.check()
                head, block = _blocks.cut(block, 0, pace.rows), _blocks.cut(block, pace.rows)
                task = head, epoch, key, position
                position += len(head[0])
                if pool is None or (job.built_in and pace.cheap):
                    while pending:
                        yield pending.popleft().result()[0]
                    yield pace.observe(*_timed(job, *task))
                    continue
                pending.append(pool.submit(*task))
                if len(pending) >= 2 * pool.size:
                    yield pace.observe(*pending.popleft().result())
        while pending:
            yield pending.popleft().result()[0]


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
