"""Exchanges that go on while the program does. Those of one lane run in order, on one thread.

MPI moves data only while it is being called, so something must keep asking it.
"""

import collections
import os
import threading
import time
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

_Result = TypeVar("_Result", covariant=True)
# About 200 microseconds. On a busy host, a core that is given up returns milliseconds later.
_EAGER_ATTEMPTS = 300
# About a third of a second. Another rank is then evaluating or saving, and may want the core.
_WAKEFUL_ATTEMPTS = 200_000


class _Thread(threading.local):
    is_lane = False


class _Program:
    # The lane that it is waiting for
    awaited: Hashable = None
    # Whether several of its threads make exchanges
    is_threaded = False


_thread = _Thread()
_lock = threading.Lock()
_lanes: "dict[Hashable, collections.deque[Task[object]]]" = {}
# Set while the program has nothing to do but wait for a lane
_hurry = threading.Event()
# The errors that nobody has been told of
unreported: "dict[Task[object], Exception]" = {}


class Task(Generic[_Result]):
    """Runs `work` after all that `lane` has been given before."""

    def __init__(self, lane: Hashable, work: Callable[[], _Result]) -> None:
        _note_thread()
        self._lane, self._work, self._ended = lane, work, threading.Event()
        self.error: Exception | None = None
        with _lock:
            if lane not in _lanes:
                threading.Thread(target=_serve, args=(lane,), daemon=True).start()
                _lanes[lane] = collections.deque()
            _lanes[lane].append(self)

    def _run(self) -> None:
        try:
            self._result = self._work()
        except Exception as error:
            self.error = unreported[self] = error
        del self._work
        self._ended.set()

    def has_ended(self) -> bool:
        return self._ended.is_set()

    def join(self) -> None:
        """Wait until it has ended."""
        if _thread.is_lane or self.has_ended():
            self._ended.wait()
            return
        _Program.awaited = self._lane
        _hurry.set()
        try:
            self._ended.wait()
        finally:
            _Program.awaited = None
            _hurry.clear()

    def result(self) -> _Result:
        """Wait, and return or raise what `work` did."""
        self.join()
        if self.error is not None:
            unreported.pop(self, None)
            raise self.error
        return self._result


def _serve(lane: Hashable) -> None:
    _thread.is_lane = True
    while True:
        with _lock:
            if not _lanes[lane]:
                del _lanes[lane]
                return
            task = _lanes[lane][0]
        task._run()
        with _lock:
            _lanes[lane].popleft()


def _note_thread() -> None:
    if not (_thread.is_lane or threading.current_thread() is threading.main_thread()):
        _Program.is_threaded = True


def holds_up_program(lane: Hashable) -> bool:
    """Tell whether this process can start nothing until the calling thread's exchange ends."""
    return not _Program.is_threaded and (not _thread.is_lane or _Program.awaited == lane)


def busy() -> frozenset[Hashable]:
    """Return the lanes that have work."""
    with _lock:
        return frozenset(_lanes)


def finish(lane: Hashable) -> None:
    """Wait for a lane's work, so that an exchange on the calling thread comes after it."""
    _note_thread()
    if lane in _lanes and not _thread.is_lane:
        with _lock:
            tasks = list(_lanes.get(lane, ()))
        for task in tasks:
            task.join()


def pause(attempts: int) -> None:
    """Pass the time after that many looks at an exchange. A lane leaves the core to the program."""
    if _thread.is_lane and not _hurry.is_set():
        _hurry.wait(min(attempts * 1e-4, 2e-3))
    elif attempts > _WAKEFUL_ATTEMPTS:
        time.sleep(2e-4)
    elif attempts > _EAGER_ATTEMPTS:
        os.sched_yield()
