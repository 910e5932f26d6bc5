"""The threads or forked processes that work for one stage."""

import contextlib
import multiprocessing
import queue
import signal
import sys
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.connection import Connection
from multiprocessing.context import ForkProcess
from typing import Generic, TypeVar

from sporeling.dataset import _generators, _random

Task = TypeVar("Task")
Result = TypeVar("Result")


class _Worker(ForkProcess):
    # `multiprocessing` terminates its children at exit and waits, and SIGTERM may not end this one.
    terminate = ForkProcess.kill


def _leave_signals_to_the_program() -> None:
    """Outlive the signals that the program handles, so that it decides what they mean."""
    signal.set_wakeup_fd(-1)
    for number in signal.valid_signals():
        if callable(signal.getsignal(number)):
            # Not SIG_IGN, which the programs that a transform starts would inherit.
            signal.signal(number, lambda *_: None)
    signal.signal(signal.SIGINT, signal.SIG_IGN)


class Pool(Generic[Task, Result]):
    """Threads that call `work`, or that each wait on a forked process which does."""

    def __init__(self, work: Callable[[Task], Result], size: int, forks: bool) -> None:
        self._work, self.size = work, size
        self._threads = ThreadPoolExecutor(size, "sporeling-data-worker")
        self._processes: list[_Worker] = []
        self._idle: queue.SimpleQueue[Connection] = queue.SimpleQueue()
        if forks:
            self._fork()

    def _fork(self) -> None:
        def serve() -> None:
            ours.close()  # so that the parent's death reads as the end of the pipe
            _leave_signals_to_the_program()
            signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
            _random.row.reseed = _generators.worker_seeder(generators)
            self._answer(theirs)

        generators = _generators.own_generators()
        # Until a child has put the program's handlers away, its signals wait.
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        try:
            for _ in range(self.size):
                ours, theirs = multiprocessing.Pipe()
                process = _Worker(target=serve, daemon=True)
                process.start()
                theirs.close()
                self._processes.append(process)
                self._idle.put(ours)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, blocked)

    def _answer(self, connection: Connection) -> None:
        with contextlib.suppress(EOFError, OSError):
            while True:
                task = connection.recv()
                try:
                    connection.send(self._work(task))
                except Exception as error:
                    connection.send(f"{error}\n\nIn the worker process:\n{traceback.format_exc()}")
                sys.stdout.flush()

    def submit(self, task: Task) -> Future[Result]:
        """Hand `task` to the next worker that is free."""
        return self._threads.submit(self._ask if self._processes else self._work, task)

    def _ask(self, task: Task) -> Result:
        connection = self._idle.get()
        try:
            connection.send(task)
            answer = connection.recv()
        except (EOFError, OSError):
            raise RuntimeError(
                "A dataset worker process ended without a result. It may have crashed or run out "
                "of memory; num_parallel_workers=1 runs the same code in this process."
            ) from None
        finally:
            self._idle.put(connection)
        if isinstance(answer, str):
            raise RuntimeError(answer)
        return answer

    def kill(self) -> None:
        """End the processes, without waiting."""
        for process in self._processes:
            process.kill()

    def close(self) -> None:
        """End the workers, and wait for them."""
        self.kill()
        self._threads.shutdown(cancel_futures=True)
        for process in self._processes:
            process.join()
