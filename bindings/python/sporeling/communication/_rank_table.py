"""A job whose processes were started one by one, and find each other by HCCL's rank table.

HCCL introduces them. They then compare their calls over TCP, so that no exchange waits for a card.
"""

import collections
import contextlib
import os
import pickle
import queue
import socket
import struct
import threading
from collections.abc import Hashable, Iterator, Sequence
from typing import NoReturn

import numpy as np

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.communication._notices import Notice
from sporeling.communication._peers import Bytes, Job, Wire, everyones
from sporeling.communication._sockets import Network

# The lengths of a message's pickled lane, and of its data
_HEADER = struct.Struct("<qq")
_NOTICES = None


class SocketWire(Wire):
    """Sends never wait for the receiver's program, since a thread of its process takes them."""

    job: "TableJob"

    def _trade(self, lane: Hashable, sent: dict[int, Bytes], senders: Sequence[int]) -> list[bytes]:
        for peer, data in sent.items():
            self.job.post(self.ranks[peer], lane, data)
        ranks = [self.ranks[peer] for peer in senders]
        arrived: list[bytes] = []

        def has_ended() -> bool:
            with contextlib.suppress(queue.Empty):
                while len(arrived) < len(ranks):
                    arrived.append(self.job.inbox(ranks[len(arrived)], lane).get(timeout=0.005))
            return len(arrived) == len(ranks)

        self.job.wait(has_ended, lane, ranks)
        return arrived

    def share(self, mine: bytes) -> bytes:
        arrived = self._trade(self.name, dict.fromkeys(self.others, mine), sorted(self.others))
        return b"".join([*arrived[: self.rank], mine, *arrived[self.rank :]])

    def swap(self, sent: Sequence[Bytes], arriving: Sequence[np.ndarray]) -> None:
        messages = self._trade(self.name, dict(zip(self.others, sent, strict=True)), self.others)
        for data, message in zip(arriving, messages, strict=True):
            data.data[:] = message

    def broadcast(self, data: np.ndarray, root: int) -> None:
        if root == self.rank:
            self._trade(self.name, dict.fromkeys(self.others, data), [])
        else:
            data.data[:] = self._trade(self.name, {}, [root])[0]

    def send(self, data: Bytes, peer: int, tag: int) -> None:
        self._trade(self.lane(self.rank, peer, tag), {peer: data}, [])

    def receive(self, data: np.ndarray, peer: int, tag: int) -> None:
        data.data[:] = self._trade(self.lane(peer, self.rank, tag), {}, [peer])[0]

    def subset(self, name: str, ranks: tuple[int, ...]) -> "SocketWire":
        return SocketWire(self.job, name, ranks)


def _number(variable: str, default: str = "") -> int:
    if not (given := os.environ.get(variable) or default).isdecimal():
        rule = f"a launch by rank table needs a number in {variable}, but got '{given}'"
        raise RuntimeError(check.rule("init", rule))
    return int(given)


class TableJob(Job):
    """Joins the processes of the table at `path`, on the card that the program has chosen."""

    def __init__(self, world_name: str, path: str) -> None:
        if not os.path.isfile(path):
            raise RuntimeError(check.rule("init", f"the rank table '{path}' is no file"))
        rank, card = _number("RANK_ID"), _core.device_name("Ascend")
        hccl = _core.Communicator.listed(card, path, rank)
        super().__init__(rank, hccl.size())
        if (announced := _number("RANK_SIZE", str(self.size))) != self.size:
            hccl.close()
            rule = f"RANK_SIZE must be the {self.size} ranks of '{path}', but got {announced}"
            raise RuntimeError(check.rule("init", rule))

        def share(mine: bytes) -> bytes:
            sent = _core.copy_array(np.frombuffer(mine, np.uint8), mstype.uint8, card)
            return hccl.gather(sent).asnumpy().tobytes()

        self._inboxes: dict[tuple[int, Hashable], queue.SimpleQueue[bytes]] = {}
        self._connections: dict[int, socket.socket] = {}
        self._sending = collections.defaultdict[int, threading.Lock](threading.Lock)
        self._network = Network(self, share)
        self._network.listen(self._read)
        self._network.tie_lifeline()
        self.world = SocketWire(self, world_name, tuple(range(self.size)))
        self.world.communicators[tuple(everyones(share, card))] = hccl
        self._settle(share, self._network.ranks_on_host)

    def inbox(self, rank: int, lane: Hashable) -> queue.SimpleQueue[bytes]:
        """Return the messages that have arrived from a rank of the world."""
        return self._inboxes.setdefault((rank, lane), queue.SimpleQueue())

    def post(self, rank: int, lane: Hashable, data: Bytes) -> None:
        """Send a message to a rank of the world."""
        name = pickle.dumps(lane)
        with self._sending[rank]:
            if rank not in self._connections:
                self._connections[rank] = self._network.connect(rank)
            self._connections[rank].sendall(_HEADER.pack(len(name), len(data)) + name)
            self._connections[rank].sendall(data.data if isinstance(data, np.ndarray) else data)

    def _read(self, connection: socket.socket, rank: int) -> None:
        # The lifelines see to a connection that breaks.
        with contextlib.suppress(OSError), connection.makefile("rb") as stream:
            while len(header := stream.read(_HEADER.size)) == _HEADER.size:
                name, data = map(stream.read, lengths := _HEADER.unpack(header))
                if (len(name), len(data)) == lengths:
                    self.inbox(rank, pickle.loads(name)).put(data)

    def _tell_all(self, notice: Notice) -> None:
        for rank in self.world.others:
            self.post(rank, _NOTICES, pickle.dumps(notice))

    def _heard(self) -> Iterator[Notice]:
        for rank in range(self.size):
            while not (inbox := self.inbox(rank, _NOTICES)).empty():
                yield pickle.loads(inbox.get())

    def _hang_up(self) -> None:
        self._network.untie(in_order=True)

    def _kill(self) -> NoReturn:
        os._exit(1)
