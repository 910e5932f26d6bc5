"""This process's place in an MPI job: joining it, waiting for the others, and leaving it."""

import atexit
import collections
import contextlib
import functools
import os
import sys
import time
from collections.abc import Callable, Hashable, Iterable
from typing import TYPE_CHECKING

from sporeling import _core
from sporeling._extras import require

if TYPE_CHECKING:
    from mpi4py import MPI

# Set by the launchers of MPICH and Open MPI. One that speaks PMIx alone gives only PMIX_RANK.
_SIZE_VARIABLES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE")


def announced_size(*variables: str) -> int:
    """Return the most processes that any of these environment variables speaks of."""
    return max(int(os.environ.get(name) or 1) for name in variables)


class Job:
    """The connection to the other processes.

    A process that ends tells the others how many of each kind of exchange it took part in. So one
    that waits for it in vain raises, where MPI alone would wait for ever.
    """

    def __init__(self) -> None:
        self.mpi = require("mpi4py.MPI", "mpi")
        self.world = self.mpi.COMM_WORLD.Dup()
        if self.world.size < (launched := announced_size(*_SIZE_VARIABLES)):
            raise RuntimeError(
                f"For 'init', {launched} processes were launched, but MPI connected "
                f"{self.world.size}. Use the mpirun of the MPI library that mpi4py loads."
            )
        self._notices = self.world.Dup()
        self._exchanges: collections.Counter[Hashable] = collections.Counter()
        self._departed: dict[int, collections.Counter[Hashable]] = {}
        self._unfinished: list[MPI.Request] = []
        self._pid = os.getpid()
        host = self.world.Split_type(self.mpi.COMM_TYPE_SHARED)
        self.ranks_on_host: list[int] = host.allgather(self.world.rank)
        _share_cores(host)
        # MindSpore's launchers set these, and training scripts read them.
        os.environ.update(RANK_ID=str(self.world.rank), RANK_SIZE=str(self.world.size))
        os.environ.setdefault("DEVICE_ID", str(host.rank))
        host.Free()
        sys.excepthook = functools.partial(self._abort, sys.excepthook)
        atexit.register(self._leave)

    def wait(self, request: "MPI.Request", kind: Hashable, ranks: Iterable[int]) -> None:
        """Finish the next exchange of one `kind`, in which the `ranks` of the world take part."""
        self._exchanges[kind] += 1
        # If this raises, MPI may still write to the buffers, which the request keeps alive.
        self._unfinished.append(request)
        while not request.Test():
            self._read_notices()
            for rank in self._departed.keys() & ranks if self._departed else ():
                if self._departed[rank][kind] < self._exchanges[kind]:
                    raise RuntimeError(
                        f"Rank {rank} has ended, but rank {self.world.rank} is waiting for it. "
                        "All ranks must take the same number of steps."
                    )
            os.sched_yield()
        self._unfinished.pop()

    def _read_notices(self) -> None:
        while self._notices.Iprobe():
            rank, exchanges = self._notices.recv()
            self._departed[rank] = exchanges

    def _leave(self) -> None:
        if os.getpid() != self._pid or self.mpi.Is_finalized():
            return
        others = [rank for rank in range(self.world.size) if rank != self.world.rank]
        sent = [self._notices.isend((self.world.rank, self._exchanges), rank) for rank in others]
        # Asleep, since MPI_Finalize would spin while another rank evaluates or saves.
        while len(self._departed) < len(others):
            self._read_notices()
            time.sleep(0.01)
        self.mpi.Request.waitall(sent)

    def _abort(self, report: Callable[..., object], *error: object) -> None:
        report(*error)
        if os.getpid() == self._pid and not self.mpi.Is_finalized():
            print(f"Rank {self.world.rank} failed, which ends the job.", file=sys.stderr)
            with contextlib.suppress(OSError, ValueError):
                sys.stderr.flush()
                sys.stdout.flush()
            # The launcher drops the output that it has not read by the time of the abort.
            time.sleep(0.2)
            self.mpi.COMM_WORLD.Abort(1)


def _share_cores(host: "MPI.Comm") -> None:
    """Divide the threads by the number of ranks that may run on this rank's cores."""
    mine = os.sched_getaffinity(0)
    rivals = sum(not mine.isdisjoint(cores) for cores in host.allgather(mine))
    if "SPORELING_NUM_THREADS" not in os.environ:
        _core.set_num_threads(max(1, _core.num_threads() // rivals))


@functools.cache
def current_job() -> Job | None:
    """Join the job that launched this process. A process that is alone needs no MPI."""
    launched = announced_size(*_SIZE_VARIABLES) > 1 or "PMIX_RANK" in os.environ
    return Job() if launched else None
