"""Exchanges as functions. `src` and `dst` are ranks of the world.

Each has finished when it returns. Those with `async_op` return (result, handle), where the handle
is None unless `async_op` is set.
"""

from typing import Any

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common.tensor import Tensor
from sporeling.communication import _collectives, _transport
from sporeling.communication._collectives import joined as _joined
from sporeling.communication._groups import WORLD as _WORLD
from sporeling.communication._groups import Group as _Group

__all__ = [
    "all_gather_into_tensor", "all_reduce", "barrier", "broadcast", "gather_into_tensor", "recv",
    "reduce", "reduce_scatter_tensor", "scatter_tensor", "send",
]  # fmt: skip


class _Finished:
    def wait(self) -> None:
        """Return at once: the result is ready."""


# None without `async_op`. `Any` in its place spares those who set it a test before `wait`.
_Handle = _Finished | Any
_Result = tuple[Tensor, _Handle]


def all_reduce(
    tensor: Tensor, op: str = "sum", group: str = _WORLD, async_op: bool = False
) -> _Result:
    """Combine the ranks' tensors element by element."""
    result = _collectives.all_reduce(tensor, op, _joined("all_reduce", group, tensor))
    return result, _Finished() if async_op else None


def all_gather_into_tensor(tensor: Tensor, group: str = _WORLD, async_op: bool = False) -> _Result:
    """Join the ranks' tensors along the first axis."""
    result = _collectives.all_gather(tensor, _joined("all_gather_into_tensor", group, tensor))
    return result, _Finished() if async_op else None


def reduce_scatter_tensor(
    tensor: Tensor, op: str = "sum", group: str = _WORLD, async_op: bool = False
) -> _Result:
    """Combine the ranks' tensors, and give each its share of the rows."""
    members = _joined("reduce_scatter_tensor", group, tensor)
    return _collectives.reduce_scatter(tensor, op, members), _Finished() if async_op else None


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


def _route(owner: str, tensor: Tensor, peer: int, tag: int, group: str) -> tuple[int, int, _Group]:
    members = _joined(owner, group, tensor)
    if (position := members.position(owner, peer)) == members.rank:
        raise ValueError(check.rule(owner, f"the peer must be another rank, but got {peer}"))
    if _core.is_tracked(tensor):
        raise NotImplementedError(check.rule(owner, "there is no gradient. Use a collective"))
    # Every MPI allows tags up to this.
    return position, check.integer(owner, "tag", tag, 0, 32767), members


def send(tensor: Tensor, dst: int = 0, group: str = _WORLD, tag: int = 0) -> None:
    """Send a tensor to rank `dst`, which calls `recv`."""
    _transport.send(tensor, *_route("send", tensor, dst, tag, group))


def recv(tensor: Tensor, src: int = 0, group: str = _WORLD, tag: int = 0) -> Tensor:
    """Return what rank `src` sends, which has the shape and dtype of `tensor`."""
    return _transport.receive(tensor, *_route("recv", tensor, src, tag, group))
