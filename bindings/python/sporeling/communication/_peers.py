"""What every kind of job does: waiting for the other processes, and ending with them."""

import abc
import atexit
import collections
import contextlib
import functools
import os
import pickle
import sys
import threading
import time
import traceback
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NoReturn, TypeAlias, TypeVar

import numpy as np

from sporeling import _core
from sporeling.communication import _lanes
from sporeling.communication._notices import Awaited, Board, Notice, described

Bytes: TypeAlias = bytes | bytearray | np.ndarray
Share = Callable[[bytes], bytes | bytearray]
_Value = TypeVar("_Value")
# Most exchanges among ranks in step end within this many looks.
_PATIENCE = 32
# After this long, a rank tells the others what it is waiting for.
_STUCK_SECONDS = 2


def everyones(share: Share, value: _Value) -> list[_Value]:
    """Return each rank's `value`, by a function that joins their equally long bytes."""
    mine = pickle.dumps(value)
    longest = int(np.frombuffer(share(len(mine).to_bytes(8, "little")), "<i8").max())
    joined = share(mine.ljust(longest))
    return [pickle.loads(joined[i : i + longest]) for i in range(0, len(joined), longest)]


class Wire(abc.ABC):
    """Moves the host's bytes among the members of a group, who go by their positions in it."""

    def __init__(self, job: "Job", name: str, ranks: tuple[int, ...]) -> None:
        self.job, self.name, self.ranks = job, name, ranks
        self.rank, self.size = ranks.index(job.rank), len(ranks)
        self.others = [(self.rank + i) % self.size for i in range(1, self.size)]
        # By the members' devices. None where HCCL cannot serve them.
        self.communicators: dict[tuple[str, ...], _core.Communicator | None] = {}
        job.wires.append(self)

    def lane(self, sender: int, receiver: int, tag: int) -> Hashable:
        """Name the messages that must stay in order. The group's collectives go by its name."""
        return self.name, sender, receiver, tag

    def has_lane(self, lane: Hashable) -> bool:
        return (lane[0] if isinstance(lane, tuple) else lane) == self.name

    @abc.abstractmethod
    def share(self, mine: bytes) -> bytes | bytearray:
        """Return the members' equally long bytes, joined."""

    @abc.abstractmethod
    def swap(self, sent: Sequence[Bytes], arriving: Sequence[np.ndarray]) -> None:
        """Send to, and receive from, each of `others`."""

    @abc.abstractmethod
    def broadcast(self, data: np.ndarray, root: int) -> None:
        """Overwrite `data` with that of `root`."""

    @abc.abstractmethod
    def send(self, data: Bytes, peer: int, tag: int) -> None:
        """Return once `data` may be overwritten."""

    @abc.abstractmethod
    def receive(self, data: np.ndarray, peer: int, tag: int) -> None:
        """Overwrite `data` with a message of its length."""

    @abc.abstractmethod
    def subset(self, name: str, ranks: tuple[int, ...]) -> "Wire":
        """Connect some ranks of the world, which this wire must be. Only they call."""

    def close(self) -> None:
        """Let go of what it holds."""
        self.job.wires.remove(self)
        self.close_communicators()

    def close_communicators(self) -> None:
        while self.communicators:
            if (communicator := self.communicators.popitem()[1]) is not None:
                communicator.close()


class Job(abc.ABC):
    """The connection to the other processes.

    A process that ends, or has long been waiting, tells the others how many exchanges it has taken
    part in. So one that waits in vain raises, where MPI alone would wait for ever.
    """

    world: Wire

    def __init__(self, rank: int, size: int) -> None:
        self.rank, self.size = rank, size
        self.wires: list[Wire] = []
        self.ranks_on_host = [rank]
        self._exchanges: collections.Counter[Hashable] = collections.Counter()
        self._board = Board()
        self._reading = threading.Lock()
        self._abandoned: dict[Hashable, object] = {}
        self._pid = os.getpid()

    def _settle(self, share: Share, ranks_on_host: list[int]) -> None:
        """Take this process's place, once it can reach the others."""
        self.ranks_on_host = ranks_on_host
        _share_cores(share)
        # MindSpore's launchers set these, and training scripts read them.
        os.environ.update(RANK_ID=str(self.rank), RANK_SIZE=str(self.size))
        os.environ.setdefault("DEVICE_ID", str(ranks_on_host.index(self.rank)))
        sys.excepthook = functools.partial(self._fail, sys.excepthook)
        atexit.register(self._leave)

    @abc.abstractmethod
    def _tell_all(self, notice: Notice) -> None:
        """Send a notice to the others, without waiting for them to read it."""

    @abc.abstractmethod
    def _heard(self) -> Iterable[Notice]:
        """Return the notices that have arrived since the last call."""

    @abc.abstractmethod
    def _hang_up(self) -> None:
        """Close the connections, now that all ranks have ended."""

    @abc.abstractmethod
    def _kill(self) -> NoReturn:
        """End this process with a failure, in a way that ends the others too."""

    def _is_connected(self) -> bool:
        return os.getpid() == self._pid

    def take_turn(self, lane: Hashable) -> None:
        """Wait until the calling thread may start an exchange on a lane."""
        _lanes.finish(lane)
        if lane in self._abandoned:
            raise RuntimeError(
                f"Rank {self.rank} gave up an earlier exchange in {described(lane)}, which the "
                "next would be mistaken for."
            )

    def wait(self, has_ended: Callable[[], bool], lane: Hashable, ranks: Sequence[int]) -> None:
        """Finish the next exchange of a lane, in which the `ranks` of the world take part."""
        self._exchanges[lane] += 1
        attempts, start, is_stuck = 0, time.monotonic(), False
        try:
            while not has_ended():
                attempts += 1
                if attempts % _PATIENCE == 0:
                    mine = self._notice((lane, tuple(ranks)))
                    if time.monotonic() > start + _STUCK_SECONDS and _lanes.holds_up_program(lane):
                        if not is_stuck:
                            self._tell_all(mine)
                        is_stuck = True
                    self._read_notices().require_hope(mine, is_stuck)
                _lanes.pause(attempts)
        except BaseException:
            # MPI may still write to the buffers, which this keeps alive.
            self._abandoned[lane] = has_ended
            raise
        if is_stuck:
            self._tell_all(Notice(self.rank, {}, frozenset(), None, False))

    def _notice(self, awaited: Awaited | None) -> Notice:
        # First, so that the counts of all other lanes are final.
        busy = _lanes.busy()
        return Notice(self.rank, dict(self._exchanges), busy, awaited, has_ended=awaited is None)

    def _read_notices(self) -> Board:
        with self._reading:
            self._board.notices.update((notice.rank, notice) for notice in list(self._heard()))
        return self._board

    def _leave(self) -> None:
        if not self._is_connected():
            return
        told = None
        while True:
            mine = self._notice(None)
            for error in () if mine.busy else _lanes.unreported.values():
                traceback.print_exception(error)
                self.abort(f"An exchange that rank {self.rank} never waited for has failed")
            if mine.busy != told:
                self._tell_all(mine)
                told = mine.busy
            if self._read_notices().count_done() == self.size - 1 and not mine.busy:
                break
            # Asleep, since MPI_Finalize would spin while another rank evaluates or saves.
            time.sleep(0.01)
        self._hang_up()
        for wire in self.wires:
            wire.close_communicators()

    def _fail(self, report: Callable[..., object], *error: object) -> None:
        report(*error)
        if self._is_connected():
            self.abort(f"Rank {self.rank} failed")

    def abort(self, reason: str) -> NoReturn:
        """End the whole job, from any thread."""
        with contextlib.suppress(OSError, ValueError):
            print(f"{reason}, which ends the job.", file=sys.stderr, flush=True)
        with contextlib.suppress(OSError, ValueError):
            sys.stdout.flush()
        self._kill()


def _share_cores(share: Share) -> None:
    """Divide the threads by the number of ranks that may run on this rank's cores."""
    host, mine = os.uname().nodename, os.sched_getaffinity(0)
    places = everyones(share, (host, mine))
    rivals = sum(other == host and not mine.isdisjoint(cores) for other, cores in places)
    if "SPORELING_NUM_THREADS" not in os.environ:
        _core.set_num_threads(max(1, _core.num_threads() // rivals))
