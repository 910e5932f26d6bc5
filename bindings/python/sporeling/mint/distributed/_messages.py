"""Tensors from one rank to another."""

from collections.abc import Callable, Sequence

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common.tensor import Tensor
from sporeling.communication._handles import Handle
from sporeling.communication._messages import Route, listed, sends, start_all


def send(tensor: Tensor, dst: int = 0, group: str | None = None, tag: int = 0) -> None:
    """Send a tensor to rank `dst`, which calls `recv` or `irecv`."""
    Route("send", tensor, dst, group, tag).send()


def recv(tensor: Tensor, src: int = 0, group: str | None = None, tag: int = 0) -> int:
    """Overwrite `tensor` with what rank `src` sends, and return 0."""
    _core.copy_into(tensor, Route("recv", tensor, src, group, tag).receive())
    return 0


def isend(tensor: Tensor, dst: int = 0, group: str | None = None, tag: int = 0) -> Handle:
    """Start to send a tensor to rank `dst`, and return a handle.

    The tensor may be overwritten at once. Here each rank but the last sends to the next:

    >>> dist = ms.mint.distributed
    >>> if (rank := dist.get_rank()) + 1 < dist.get_world_size():
    ...     dist.isend(Tensor([rank]), rank + 1).wait()
    """
    return Route("isend", tensor, dst, group, tag).start_sending()


def irecv(tensor: Tensor, src: int = 0, group: str | None = None, tag: int = 0) -> Handle:
    """Start to overwrite `tensor` with what rank `src` sends, and return a handle.

    Whatever uses the tensor waits for that. Here each rank but the first hears from the one before:

    >>> dist, x = ms.mint.distributed, Tensor([0])
    >>> if (rank := dist.get_rank()) > 0:
    ...     dist.irecv(x, rank - 1).wait()
    """
    return Route("irecv", tensor, src, group, tag).start_receiving()


class P2POp:
    """One message for `batch_isend_irecv`. `op` is `isend` or `irecv`, or its name.

    >>> dist = ms.mint.distributed
    >>> dist.P2POp(dist.isend, Tensor([1.0]), 1).peer
    1
    """

    def __init__(
        self,
        op: str | Callable[..., object],
        tensor: Tensor,
        peer: int,
        group: str | None = None,
        tag: int = 0,
    ) -> None:
        sends(op, isend, irecv)
        self.op, self.tensor = op, check.typed(self, "tensor", tensor, Tensor)
        self.peer, self.group, self.tag = peer, group, tag


def batch_isend_irecv(p2p_op_list: Sequence[P2POp]) -> list[Handle]:
    """Start several messages, and return a handle for each.

    Here the ranks pass their numbers round a ring, if there are several:

    >>> dist, x = ms.mint.distributed, Tensor([0])
    >>> rank, size = dist.get_rank(), dist.get_world_size()
    >>> ring = [
    ...     dist.P2POp(dist.isend, Tensor([rank]), (rank + 1) % size),
    ...     dist.P2POp(dist.irecv, x, (rank - 1) % size),
    ... ]
    >>> for handle in dist.batch_isend_irecv(ring if size > 1 else []):
    ...     handle.wait()
    """
    operations = listed(p2p_op_list, P2POp)
    routes = [Route("batch_isend_irecv", it.tensor, it.peer, it.group, it.tag) for it in operations]
    return start_all(routes, [sends(each.op, isend, irecv) for each in operations])
