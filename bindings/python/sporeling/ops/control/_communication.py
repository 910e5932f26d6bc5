"""Operators that exchange tensors among the processes of a group."""

from collections.abc import Sequence
from typing import Any, Literal

from sporeling import _arguments as check
from sporeling.common._types import Tensors
from sporeling.common.tensor import Tensor
from sporeling.communication import _collectives, _groups, comm_func
from sporeling.communication._collectives import joined
from sporeling.communication._groups import WORLD
from sporeling.ops.primitive import _primitive

_Reduction = Literal["sum", "max", "min", "prod", "avg"]


class ReduceOp:
    """The ways to combine the ranks' values."""

    SUM, MAX, MIN, PROD, AVG = _collectives.REDUCTIONS


def _note_size(operator: Any) -> None:
    operator.rank_size = _groups.find(operator, operator.group).size


def _world_rank(owner: str, group: str, position: int) -> int:
    ranks = _groups.find(owner, group).ranks
    return ranks[check.integer(owner, "the rank", position, 0, len(ranks) - 1)]


@_primitive
def AllReduce(input_x: Tensor, *, op: _Reduction = "sum", group: str = WORLD) -> Tensor:
    """Combine the ranks' tensors element by element.

    Every member of `group` calls it with a tensor of one shape and dtype, after
    `communication.init`, and each gets the result. `op` is "sum", "max", "min", "prod" or "avg",
    which `ops.ReduceOp` also names. In a single process, the values come back as they are.

    >>> ms.communication.init()
    >>> ops.AllReduce(ops.ReduceOp.SUM)(Tensor([1.0, 2.0])).tolist()
    [1.0, 2.0]
    """
    return _collectives.all_reduce(input_x, op, joined("AllReduce", group, input_x))


@_primitive(check=_note_size)
def AllGather(input_x: Tensor, *, group: str = WORLD) -> Tensor:
    """Join the ranks' tensors along the first axis."""
    return _collectives.all_gather(input_x, joined("AllGather", group, input_x))


@_primitive(check=_note_size)
def ReduceScatter(input_x: Tensor, *, op: _Reduction = "sum", group: str = WORLD) -> Tensor:
    """Combine the ranks' tensors, and give each its share of the rows."""
    return _collectives.reduce_scatter(input_x, op, joined("ReduceScatter", group, input_x))


@_primitive
def Broadcast(input_x: Sequence[Tensor], *, root_rank: int, group: str = WORLD) -> Tensors:
    """Return the tuple of tensors that the member at position `root_rank` passed."""
    check.typed("Broadcast", "input_x", input_x, tuple, list)
    source = _world_rank("Broadcast", group, root_rank)
    return tuple(comm_func.broadcast(x, source, group) for x in input_x)


@_primitive
def AlltoAll(
    input_x: Tensor, *, split_count: int, split_dim: int, concat_dim: int, group: str = WORLD
) -> Tensor:
    """Cut a tensor along one axis, send piece i to rank i, and join what arrives along another."""
    members = joined("AlltoAll", group, input_x)
    check.one_of("AlltoAll", "split_count", split_count, [members.size])
    return _collectives.all_to_all(input_x, split_dim, concat_dim, members)


@_primitive
def Reduce(
    input_x: Tensor, *, dest_rank: int, op: _Reduction = "sum", group: str = WORLD
) -> Tensor:
    """Combine the ranks' tensors for the member at `dest_rank`. The others get the result too."""
    return comm_func.reduce(input_x, _world_rank("Reduce", group, dest_rank), op, group)


@_primitive
def CollectiveGather(input_x: Tensor, *, dest_rank: int, group: str = WORLD) -> Tensor:
    """Join the ranks' tensors for the member at `dest_rank`. The others get the result too."""
    target = _world_rank("CollectiveGather", group, dest_rank)
    return comm_func.gather_into_tensor(input_x, target, group)


@_primitive
def CollectiveScatter(input_x: Tensor, *, src_rank: int = 0, group: str = WORLD) -> Tensor:
    """Give each rank its share of the rows of the tensor of the member at `src_rank`."""
    source = _world_rank("CollectiveScatter", group, src_rank)
    return comm_func.scatter_tensor(input_x, source, group)


@_primitive
def Barrier(*, group: str = WORLD) -> None:
    """Wait until every member of the group has called this."""
    comm_func.barrier(group)
