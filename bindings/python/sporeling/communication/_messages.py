"""Tensors from one rank to another. They go through the host, since HCCL has no tags."""

from collections.abc import Sequence
from typing import TypeVar

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common.tensor import Tensor
from sporeling.communication import _transport
from sporeling.communication._collectives import joined
from sporeling.communication._handles import Handle, Running

_Operation = TypeVar("_Operation")


class Route:
    """The checked way of `tensor` to or from `peer`, which is a rank of the world."""

    def __init__(self, owner: str, tensor: Tensor, peer: int, group: str | None, tag: int) -> None:
        self._tensor, self._group = tensor, joined(owner, group, tensor)
        self._peer = self._group.position(owner, peer)
        if self._peer == self._group.rank:
            raise ValueError(check.rule(owner, f"the peer must be another rank, but got {peer}"))
        if _core.is_tracked(tensor):
            raise NotImplementedError(check.rule(owner, "there is no gradient. Use a collective"))
        # Every MPI allows tags up to this.
        self._tag = check.integer(owner, "tag", tag, 0, 32767)

    def send(self) -> None:
        _transport.send(self._tensor, self._peer, self._tag, self._group)

    def receive(self) -> Tensor:
        """Return a new tensor like the one given."""
        like = self._tensor
        arrived = _transport.receive(like.dtype, like.shape, self._peer, self._tag, self._group)
        return _core.to_device(arrived, like)

    def start_sending(self) -> Handle:
        peer, tag, group = self._peer, self._tag, self._group

        def send(x: Tensor) -> Sequence[Tensor]:
            _transport.send(x, peer, tag, group)
            return ()

        lane = _transport.wire_of(group).lane(group.rank, peer, tag)
        return Running(lane, [self._tensor], [], send)

    def start_receiving(self) -> Handle:
        """The tensor is overwritten."""
        arguments = self._tensor.dtype, self._tensor.shape, self._peer, self._tag, self._group
        lane = _transport.wire_of(self._group).lane(self._peer, self._group.rank, self._tag)
        return Running(lane, [], [self._tensor], lambda: [_transport.receive(*arguments)])


def sends(op: object, isend: object, irecv: object) -> bool:
    """Tell which way a `P2POp` goes. `op` is one of the two functions, or its name."""
    if op not in (isend, irecv, "isend", "irecv"):
        error = ValueError if isinstance(op, str) or callable(op) else TypeError
        raise error(check.rule("P2POp", f"'op' must be isend or irecv, but got {op!r}"))
    return op in (isend, "isend")


def listed(operations: Sequence[_Operation], kind: type) -> list[_Operation]:
    """Check the argument of `batch_isend_irecv`."""
    owner = "batch_isend_irecv"
    check.typed(owner, "p2p_op_list", operations, list, tuple)
    return [check.typed(owner, "each of p2p_op_list", each, kind) for each in operations]


def start_all(routes: Sequence[Route], outgoing: Sequence[bool]) -> list[Handle]:
    """Start the messages of a batch. The sends come first, since a receive may overwrite them."""
    sent = {i: route.start_sending() for i, route in enumerate(routes) if outgoing[i]}
    return [sent[i] if outgoing[i] else route.start_receiving() for i, route in enumerate(routes)]
