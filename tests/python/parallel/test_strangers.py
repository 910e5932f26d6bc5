"""A rank's port is open to other programs, which must get nothing and cost little."""

import contextlib
import queue
import socket
import threading
import time
import types

import pytest

from sporeling.communication._sockets import Network


@pytest.fixture
def rank():
    network = Network(types.SimpleNamespace(rank=0, size=1), lambda mine: mine)
    served = queue.Queue()
    network.listen(lambda connection, caller: served.put(caller))
    return network, ("127.0.0.1", network._doors[0][0]), served


def test_a_wrong_token_is_not_served(rank):
    network, address, served = rank
    with socket.create_connection(address, 60) as stranger:
        stranger.sendall(bytes(25))
        assert stranger.recv(1) == b""
    assert served.empty()
    with network.connect(0):
        assert served.get(timeout=60) == 0


def test_silent_callers_do_not_pile_up(rank):
    network, address, served = rank
    before = threading.active_count()
    with contextlib.ExitStack() as kept:
        callers = [kept.enter_context(socket.create_connection(address, 60)) for _ in range(200)]
        assert all(caller.recv(1) == b"" for caller in callers[:150])
        with network.connect(0):
            assert served.get(timeout=60) == 0
        deadline = time.monotonic() + 60
        while threading.active_count() > before + 50:
            assert time.monotonic() < deadline
            time.sleep(0.01)
