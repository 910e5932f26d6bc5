"""A job that `mpirun` has started."""

import functools
import os
import time
import warnings
from collections.abc import Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, NoReturn

import numpy as np

from sporeling._extras import require
from sporeling.communication._notices import Notice
from sporeling.communication._peers import Bytes, Job, Wire
from sporeling.communication._sockets import Network

if TYPE_CHECKING:
    from mpi4py import MPI

# Before MPI 4 a count is a C int, so no message is longer than this.
_MOST_BYTES = 1 << 30


def _pieces(data: Bytes) -> Sequence[Bytes]:
    if len(data) <= _MOST_BYTES:
        return (data,)
    return [data[i : i + _MOST_BYTES] for i in range(0, len(data), _MOST_BYTES)]


class MpiWire(Wire):
    """It leaves no arithmetic to MPI, which may drop a NaN or saturate a sum of integers."""

    job: "MpiJob"

    def __init__(
        self, job: "MpiJob", name: str, ranks: tuple[int, ...], communicator: "MPI.Intracomm"
    ) -> None:
        super().__init__(job, name, ranks)
        # Two, since the program may use every tag.
        self._collectives, self._messages = communicator, communicator.Dup()

    def _finish(self, requests: "list[MPI.Request]", lane: Hashable, ranks: Sequence[int]) -> None:
        self.job.wait(functools.partial(self.job.mpi.Request.Testall, requests), lane, ranks)

    def share(self, mine: bytes) -> bytearray:
        joined = bytearray(len(mine) * self.size)
        self.job.wait(self._collectives.Iallgather(mine, joined).Test, self.name, self.ranks)
        return joined

    def swap(self, sent: Sequence[Bytes], arriving: Sequence[np.ndarray]) -> None:
        requests = []
        for peer, leaving, coming in zip(self.others, sent, arriving, strict=True):
            for piece in _pieces(coming):
                requests.append(self._collectives.Irecv(piece, peer, 0))
            for piece in _pieces(leaving):
                requests.append(self._collectives.Isend(piece, peer, 0))
        self._finish(requests, self.name, self.ranks)

    def broadcast(self, data: np.ndarray, root: int) -> None:
        requests = [self._collectives.Ibcast(piece, root) for piece in _pieces(data)]
        self._finish(requests, self.name, self.ranks)

    def send(self, data: Bytes, peer: int, tag: int) -> None:
        requests = [self._messages.Isend(piece, peer, tag) for piece in _pieces(data)]
        self._finish(requests, self.lane(self.rank, peer, tag), [self.ranks[peer]])

    def receive(self, data: np.ndarray, peer: int, tag: int) -> None:
        requests = [self._messages.Irecv(piece, peer, tag) for piece in _pieces(data)]
        self._finish(requests, self.lane(peer, self.rank, tag), [self.ranks[peer]])

    def subset(self, name: str, ranks: tuple[int, ...]) -> "MpiWire":
        return MpiWire(self.job, name, ranks, self.job.connect(ranks))

    def close(self) -> None:
        self._collectives.Free()
        self._messages.Free()
        super().close()


class MpiJob(Job):
    """Joins the `launched` processes."""

    def __init__(self, world_name: str, launched: int) -> None:
        self.mpi = require("mpi4py.MPI", "mpi")
        self._notices: MPI.Intracomm = self.mpi.COMM_WORLD.Dup()
        super().__init__(self._notices.rank, self._notices.size)
        if self.size < launched:
            raise RuntimeError(
                f"For 'init', {launched} processes were launched, but MPI connected "
                f"{self.size}. Use the mpirun of the MPI library that mpi4py loads."
            )
        self._sent: list[MPI.Request] = []
        self._groups_parent: MPI.Intracomm = self._notices.Dup()
        self.world = MpiWire(self, world_name, tuple(range(self.size)), self._notices.Dup())
        self._network = Network(self, self.world.share)
        # The launcher sees a process end, but not a host fall silent.
        if len(self._network.ranks_on_host) < self.size:
            self._network.listen()
            try:
                self._network.tie_lifeline()
            except ConnectionError as error:
                warnings.warn(f"{error} If its host is cut off, the job will hang.", stacklevel=1)
        self._settle(self.world.share, self._network.ranks_on_host)

    def connect(self, ranks: tuple[int, ...]) -> "MPI.Intracomm":
        """Return a new communicator of some ranks, which all call this."""
        # MPI would wait for ever for a member that does not come.
        others, tag = [rank for rank in ranks if rank != self.rank], 1 + hash(ranks) % 32767
        requests = [self._groups_parent.Isend(b"", rank, tag) for rank in others]
        requests += [self._groups_parent.Irecv(bytearray(), rank, tag) for rank in others]
        self.wait(
            functools.partial(self.mpi.Request.Testall, requests),
            f"{list(ranks)}, in the making",
            ranks,
        )
        return self._groups_parent.Create_group(self._groups_parent.group.Incl(ranks))

    def _is_connected(self) -> bool:
        return super()._is_connected() and not self.mpi.Is_finalized()

    def _tell_all(self, notice: Notice) -> None:
        self._sent = [request for request in self._sent if not request.Test()]
        self._sent += [self._notices.isend(notice, rank) for rank in self.world.others]

    def _heard(self) -> Iterator[Notice]:
        while self._notices.Iprobe():
            yield self._notices.recv()

    def _hang_up(self) -> None:
        self.mpi.Request.waitall(self._sent)
        self._network.untie(in_order=True)

    def _kill(self) -> NoReturn:
        # The launcher drops the output that it has not read by the time of the abort.
        time.sleep(0.2)
        self._network.untie(in_order=False)
        self.mpi.COMM_WORLD.Abort(1)
        os._exit(1)
