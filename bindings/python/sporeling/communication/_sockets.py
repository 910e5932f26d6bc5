"""TCP connections among the ranks, and the lifelines that notice when one is cut off."""

import contextlib
import fcntl
import hmac
import math
import os
import socket
import struct
import threading
from collections.abc import Callable
from typing import NamedTuple

from sporeling import _arguments as check
from sporeling.communication._peers import Job, Share, everyones

# The listener's token, the caller's rank, and whether the connection is a lifeline
_GREETING = struct.Struct("<16sq?")
_CONNECT_SECONDS = 3
# Room for callers that have not greeted yet, besides the ranks' own
_MOST_STRANGERS = 32
_SIOCGIFADDR = 0x8915


class _Host(NamedTuple):
    """Processes with an equal one reach each other by the loopback interface."""

    name: str
    namespace: int
    addresses: tuple[str, ...]


def _this_host() -> _Host:
    addresses = []
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as asking:
        for _, interface in socket.if_nameindex():
            # One without an address refuses.
            with contextlib.suppress(OSError):
                answer = fcntl.ioctl(asking, _SIOCGIFADDR, struct.pack("40s", interface.encode()))
                addresses.append(socket.inet_ntoa(answer[20:24]))
    outward = tuple(address for address in addresses if not address.startswith("127."))
    return _Host(os.uname().nodename, os.stat("/proc/self/ns/net").st_ino, outward)


def _distance(a: str, b: str) -> int:
    """Addresses of one subnet differ only in their low bits."""
    first, second = (int.from_bytes(socket.inet_aton(each), "big") for each in (a, b))
    return first ^ second


def _silence_seconds() -> int:
    given = os.environ.get("SPORELING_LINK_TIMEOUT") or "6"
    if not (given.isdecimal() and 2 <= int(given) <= 86400):
        rule = f"SPORELING_LINK_TIMEOUT must be from 2 to 86400 seconds, but got '{given}'"
        raise ValueError(check.rule("init", rule))
    return int(given)


class Network:
    """Finds out which ranks share a host. After `listen`, it connects them.

    A lifeline is a connection that carries nothing. The kernels probe it and answer for their
    processes, so it breaks when a process dies or a link fails, and never because one is busy.
    """

    def __init__(self, job: Job, share: Share) -> None:
        self._job, self._share = job, share
        self._hosts = everyones(share, _this_host())
        self._host = self._hosts[job.rank]
        self.ranks_on_host = [rank for rank, host in enumerate(self._hosts) if host == self._host]
        self._silence = _silence_seconds()
        self._sockets: list[socket.socket] = []
        self._lifelines: list[socket.socket] = []
        self._ungreeted: dict[socket.socket, None] = {}
        self._is_watching = True

    def listen(self, serve: Callable[[socket.socket, int], None] | None = None) -> None:
        """Accept the other ranks. `serve` gets each that is no lifeline, on a thread of its own."""
        is_alone = len(self.ranks_on_host) == self._job.size
        listener = socket.create_server(("127.0.0.1" if is_alone else "", 0), backlog=4096)
        self._sockets.append(listener)
        self._serve, self._token = serve, os.urandom(16)
        threading.Thread(target=self._accept, args=(listener,), daemon=True).start()
        # A data worker would keep them open after its rank has died.
        os.register_at_fork(after_in_child=self._close_copies)
        self._doors = everyones(self._share, (listener.getsockname()[1], self._token))

    def _close_copies(self) -> None:
        while self._sockets:
            if (descriptor := self._sockets.pop().detach()) >= 0:
                os.close(descriptor)

    def _accept(self, listener: socket.socket) -> None:
        while True:
            connection, _ = listener.accept()
            self._ungreeted[connection] = None
            # A time limit would also turn away a rank that is stopped before it greets.
            for oldest in list(self._ungreeted)[: -(_MOST_STRANGERS + 2 * self._job.size)]:
                with contextlib.suppress(OSError):
                    oldest.shutdown(socket.SHUT_RDWR)
            threading.Thread(target=self._admit, args=(connection,), daemon=True).start()

    def _admit(self, connection: socket.socket) -> None:
        with connection:
            try:
                greeting = connection.recv(_GREETING.size, socket.MSG_WAITALL)
                token, rank, is_lifeline = _GREETING.unpack(greeting)
            except (OSError, struct.error):
                return
            finally:
                del self._ungreeted[connection]
            if hmac.compare_digest(token, self._token):
                self._sockets.append(connection)
                if is_lifeline:
                    self._watch(connection, rank)
                elif self._serve is not None:
                    self._serve(connection, rank)

    def connect(self, rank: int, is_lifeline: bool = False) -> socket.socket:
        """Open a connection. The other kernel accepts it, however busy its process is."""
        (port, token), ours = self._doors[rank], self._host.addresses
        addresses = ["127.0.0.1"]
        if self._hosts[rank] != self._host:
            # Every host may have the same one for its containers.
            addresses = [each for each in self._hosts[rank].addresses if each not in ours]
            addresses.sort(key=lambda each: min((_distance(each, it) for it in ours), default=0))
        problems = []
        for address in addresses:
            try:
                connection = socket.create_connection((address, port), _CONNECT_SECONDS)
            except OSError as error:
                problems.append(f"{address}:{port} ({error})")
                continue
            self._sockets.append(connection)
            connection.settimeout(None)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.sendall(_GREETING.pack(token, self._job.rank, is_lifeline))
            return connection
        tried = ", ".join(problems) or "any IPv4 address"
        raise ConnectionError(f"Rank {self._job.rank} cannot reach rank {rank} at {tried}.")

    def tie_lifeline(self) -> None:
        """Join the ranks in a ring, along which the end of any of them spreads to all."""
        rank = (self._job.rank + 1) % self._job.size
        arguments = self.connect(rank, is_lifeline=True), rank
        threading.Thread(target=self._watch, args=arguments, daemon=True).start()

    def _watch(self, lifeline: socket.socket, rank: int) -> None:
        self._lifelines.append(lifeline)
        interval = math.ceil(self._silence / 10)
        try:
            lifeline.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for option, value in (
                (socket.TCP_KEEPIDLE, interval),
                (socket.TCP_KEEPINTVL, interval),
                (socket.TCP_KEEPCNT, math.ceil(self._silence / interval) - 1),
            ):
                lifeline.setsockopt(socket.IPPROTO_TCP, option, value)
            if lifeline.recv(1):
                return
            problem = "it has gone"
        except ConnectionResetError:
            problem = "it has gone"
        except OSError:
            problem = f"its host has not answered for {self._silence} seconds"
        if self._is_watching:
            self._job.abort(f"Rank {self._job.rank} has lost rank {rank}: {problem}")

    def untie(self, in_order: bool) -> None:
        """Let go of the lifelines. Unless all is `in_order`, that ends the ranks that hold them."""
        self._is_watching = False
        for lifeline in self._lifelines:
            with contextlib.suppress(OSError):
                lifeline.sendall(b".") if in_order else lifeline.shutdown(socket.SHUT_WR)
