"""Exchanges as functions. `src` and `dst` are ranks of the world.

Those with `async_op` return (result, handle), where the handle is None unless `async_op` is set.
Then they return at once. The input may be overwritten, and whatever uses the result waits for it.
"""

from collections.abc import Callable, Sequence
from typing import Any

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common.tensor import Tensor
from sporeling.communication import _collectives, _handles, _messages
from sporeling.communication._collectives import joined as _joined
from sporeling.communication._groups import WORLD as _WORLD
from sporeling.communication._groups import Group as _Group

__all__ = [
    "P2POp", "all_gather_into_tensor", "all_reduce", "barrier", "batch_isend_irecv", "broadcast",
    "gather_into_tensor", "irecv", "isend", "recv", "reduce", "reduce_scatter_tensor",
    "scatter_tensor", "send",
]  # fmt: skip

# None without `async_op`. `Any` in its place spares those who set it a test before `wait`.
_Handle = _handles.Handle | Any
_Result = tuple[Tensor, _Handle]


def _run(
    exchange: Callable[[Tensor], Tensor],
    x: Tensor,
    shape: Sequence[int],
    members: _Group,
    async_op: bool,
) -> _Result:
    """Make an exchange whose result has `shape`."""
    if not (async_op and _handles.can_run_behind(members, x)):
        return exchange(x), _handles.Handle() if async_op else None
    result = _core.full(shape, 0, x.dtype, x)
    return result, _handles.Running(members.name, [x], [result], lambda copy: [exchange(copy)])


def all_reduce(
    tensor: Tensor, op: str = "sum", group: str = _WORLD, async_op: bool = False
) -> _Result:
    """Combine the ranks' tensors element by element."""
    members = _joined("all_reduce", group, tensor)
    check.one_of("all_reduce", "op", op, _collectives.REDUCTIONS)
    return _run(
        lambda x: _collectives.all_reduce(x, op, members), tensor, tensor.shape, members, async_op
    )


def all_gather_into_tensor(tensor: Tensor, group: str = _WORLD, async_op: bool = False) -> _Result:
    """Join the ranks' tensors along the first axis."""
    members = _joined("all_gather_into_tensor", group, tensor)
    shape = (members.size * (len(tensor) if tensor.ndim else 1), *tensor.shape[1:])
    return _run(lambda x: _collectives.all_gather(x, members), tensor, shape, members, async_op)


def reduce_scatter_tensor(
    tensor: Tensor, op: str = "sum", group: str = _WORLD, async_op: bool = False
) -> _Result:
    """Combine the ranks' tensors, and give each its share of the rows."""
    members = _joined("reduce_scatter_tensor", group, tensor)
    check.one_of("reduce_scatter_tensor", "op", op, _collectives.REDUCTIONS)
    shape = (_collectives._share("ReduceScatter", tensor, 0, members), *tensor.shape[1:])
    return _run(
        lambda x: _collectives.reduce_scatter(x, op, members), tensor, shape, members, async_op
    )


def broadcast(tensor: Tensor, src: int = 0, group: str = _WORLD) -> Tensor:
    """Return the tensor of rank `src`."""
    members = _joined("broadcast", group, tensor)
    return _collectives.broadcast(tensor, members.position("broadcast", src), members)


def reduce(tensor: Tensor, dst: int, op: str = "sum", group: str = _WORLD) -> Tensor:
    """Combine the ranks' tensors for rank `dst`. The other ranks get the result too."""
    members = _joined("reduce", group, tensor)
    members.position("reduce", dst)
    return _collectives.all_reduce(tensor, op, members)


def gather_into_tensor(tensor: Tensor, dst: int = 0, group: str = _WORLD) -> Tensor:
    """Join the ranks' tensors along the first axis for rank `dst`. The others get that too."""
    members = _joined("gather_into_tensor", group, tensor)
    members.position("gather_into_tensor", dst)
    return _collectives.all_gather(tensor, members)


def scatter_tensor(tensor: Tensor, src: int = 0, group: str = _WORLD) -> Tensor:
    """Give each rank its share of the rows of the tensor of rank `src`."""
    members = _joined("scatter_tensor", group, tensor)
    rows = _collectives._share("scatter_tensor", tensor, 0, members)
    return _core.narrow(broadcast(tensor, src, group), 0, members.rank * rows, rows)


def barrier(group: str = _WORLD) -> None:
    """Wait until every member of the group has called this."""
    _collectives.barrier(_joined("barrier", group))


def send(tensor: Tensor, dst: int = 0, group: str = _WORLD, tag: int = 0) -> None:
    """Send a tensor to rank `dst`, which calls `recv` or `irecv`."""
    _messages.Route("send", tensor, dst, group, tag).send()


def recv(tensor: Tensor, src: int = 0, group: str = _WORLD, tag: int = 0) -> Tensor:
    """Return what rank `src` sends, which has the shape and dtype of `tensor`."""
    return _messages.Route("recv", tensor, src, group, tag).receive()


def isend(tensor: Tensor, dst: int = 0, group: str = _WORLD, tag: int = 0) -> _handles.Handle:
    """Start to send a tensor to rank `dst`, and return a handle.

    The tensor may be overwritten at once. Here each rank but the last sends to the next:

    >>> rank, size = ms.communication.get_rank(), ms.communication.get_group_size()
    >>> if rank + 1 < size:
    ...     ms.communication.comm_func.isend(Tensor([rank]), rank + 1).wait()
    """
    return _messages.Route("isend", tensor, dst, group, tag).start_sending()


def irecv(
    tensor: Tensor, src: int = 0, group: str = _WORLD, tag: int = 0
) -> tuple[Tensor, _handles.Handle]:
    """Start to receive from rank `src` a tensor like `tensor`. Return it, and a handle.

    Whatever uses the result waits for it. Here each rank but the first hears from the one before:

    >>> if (rank := ms.communication.get_rank()) > 0:
    ...     result, handle = ms.communication.comm_func.irecv(Tensor([0]), rank - 1)
    ...     handle.wait()
    """
    check.typed("irecv", "the input", tensor, Tensor)
    result = _core.full(tensor.shape, 0, tensor.dtype, tensor)
    return result, _messages.Route("irecv", result, src, group, tag).start_receiving()


class P2POp:
    """One message for `batch_isend_irecv`.

    `op` is `isend` or `irecv`, or its name. For a receive, `tensor` may be a shape, and
    `recv_dtype` is then the dtype, or float32 by default.

    >>> ms.communication.comm_func.P2POp("irecv", (2, 3), 1, recv_dtype=ms.int32).peer
    1
    """

    def __init__(
        self,
        op: str | Callable[..., object],
        tensor: Tensor | tuple[int, ...],
        peer: int,
        group: str | None = None,
        tag: int = 0,
        recv_dtype: mstype.Type | None = None,
    ) -> None:
        kinds = (Tensor,) if _messages.sends(op, isend, irecv) else (Tensor, tuple)
        self.op, self.tensor = op, check.typed(self, "tensor", tensor, *kinds)
        self.peer, self.group, self.tag, self.recv_dtype = peer, group, tag, recv_dtype

    def _subject(self) -> Tensor:
        """Return what is sent, or a new tensor to receive into."""
        x = self.tensor
        if not isinstance(x, Tensor):
            return _core.full(x, 0, self.recv_dtype or mstype.float32, None)
        is_sent = _messages.sends(self.op, isend, irecv)
        return x if is_sent else _core.full(x.shape, 0, x.dtype, x)


def batch_isend_irecv(p2p_op_list: Sequence[P2POp]) -> tuple[Tensor, ...]:
    """Send and receive several messages at once, so that their order cannot hold the ranks up.

    It returns when all have ended, with what each receive brought and a zero for each send. Here
    the ranks pass their numbers round a ring, if there are several:

    >>> comm_func, size = ms.communication.comm_func, ms.communication.get_group_size()
    >>> rank = ms.communication.get_rank()
    >>> ring = [
    ...     comm_func.P2POp("isend", Tensor([rank]), (rank + 1) % size),
    ...     comm_func.P2POp("irecv", Tensor([0]), (rank - 1) % size),
    ... ]
    >>> comm_func.batch_isend_irecv(ring if size > 1 else [])
    ()
    """
    operations = _messages.listed(p2p_op_list, P2POp)
    outgoing = [_messages.sends(each.op, isend, irecv) for each in operations]
    tensors = [each._subject() for each in operations]
    routes = [
        _messages.Route("batch_isend_irecv", x, each.peer, each.group, each.tag)
        for each, x in zip(operations, tensors, strict=True)
    ]
    for handle in _messages.start_all(routes, outgoing):
        handle.wait()
    return tuple(
        _core.full((), 0, x.dtype, x) if is_sent else x
        for x, is_sent in zip(tensors, outgoing, strict=True)
    )
