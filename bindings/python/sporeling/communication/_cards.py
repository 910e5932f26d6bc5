"""The HCCL communicators of a group, each made when its cards first exchange something."""

import os

from sporeling import _core
from sporeling.communication._peers import Wire, everyones


def communicator(wire: Wire, devices: tuple[str, ...]) -> _core.Communicator | None:
    """Return what connects the members' `devices`, or None if their tensors must use the host."""
    if devices not in wire.communicators:
        wire.communicators[devices] = None if "CPU" in devices else _connect(wire, devices)
    return wire.communicators[devices]


def _connect(wire: Wire, devices: tuple[str, ...]) -> _core.Communicator | None:
    card = devices[wire.rank]
    number = card.partition(":")[2]
    if visible := os.environ.get("ASCEND_RT_VISIBLE_DEVICES"):
        number = visible.split(",")[int(number)].strip()
    # HCCL allows a card only one rank.
    if len(set(everyones(wire.share, (os.uname().nodename, number)))) < wire.size:
        return None
    mine = _core.Communicator.invitation(card) if wire.rank == 0 else b""
    return _core.Communicator.invited(card, everyones(wire.share, mine)[0], wire.size, wire.rank)
