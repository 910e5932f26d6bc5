"""Tensors as MPI buffers. Nothing here is differentiated, and `group` has two or more members."""

import math
from typing import Any

from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common.tensor import Tensor
from sporeling.communication._groups import Group
from sporeling.communication._job import Job, current_job


def _job() -> Job:
    job = current_job()
    assert job is not None
    return job


def _on_host(x: Tensor) -> Tensor:
    return _core.contiguous(_core.to_device(_core.stop_gradient(x), "CPU"))


def _bytes(x: Tensor) -> list[Any]:
    return [memoryview(_core.buffer_alias(x)), _job().mpi.BYTE]


def _finish(request: Any, group: Group) -> None:
    _job().wait(request, group.name, group.ranks)


def reducible(dtype: mstype.Type) -> mstype.Type:
    """Return the dtype in which values are combined: MPI has no arithmetic on halves or bools."""
    if dtype is mstype.bool_:
        return mstype.uint8
    return mstype.float32 if dtype.is_floating_point and dtype.itemsize == 2 else dtype


def _operation(op: str, dtype: mstype.Type) -> Any:
    if dtype is mstype.bool_:
        op = {"sum": "max", "prod": "min"}.get(op, op)
    return getattr(_job().mpi, op.upper())


def sum_in_place(x: Tensor, group: Group) -> None:
    """Add up over the ranks a contiguous tensor on the host, whose dtype is `reducible`."""
    _finish(group.mpi.Iallreduce(_job().mpi.IN_PLACE, memoryview(x)), group)


def reduce(x: Tensor, op: str, group: Group, scatter: bool = False) -> Tensor:
    """Combine the ranks' tensors. With `scatter`, each gets only its share of the rows."""
    sent = _on_host(_core.cast(_core.stop_gradient(x), reducible(x.dtype)))
    shape = (x.shape[0] // group.size, *x.shape[1:]) if scatter else x.shape
    result = _core.empty(shape, sent.dtype, "CPU")
    start = group.mpi.Ireduce_scatter_block if scatter else group.mpi.Iallreduce
    operation = _operation("sum" if op == "avg" else op, x.dtype)
    _finish(start(memoryview(sent), memoryview(result), operation), group)
    if op in ("max", "min") and x.dtype.is_floating_point:
        # MPI's comparisons may drop a NaN, which is how programs learn of an overflow.
        result = _core.where(reduce(sent != sent, "max", group, scatter), math.nan, result)
    return _core.to_device(_core.cast(result / group.size if op == "avg" else result, x.dtype), x)


def gather(x: Tensor, group: Group) -> Tensor:
    """Return the ranks' tensors along a new first axis."""
    result = _core.empty((group.size, *x.shape), x.dtype, "CPU")
    _finish(group.mpi.Iallgather(_bytes(_on_host(x)), _bytes(result)), group)
    return _core.to_device(result, x)


def exchange(x: Tensor, group: Group) -> Tensor:
    """Send row i to rank i, and return the rows that arrive."""
    result = _core.empty(x.shape, x.dtype, "CPU")
    _finish(group.mpi.Ialltoall(_bytes(_on_host(x)), _bytes(result)), group)
    return _core.to_device(result, x)


def broadcast(x: Tensor, root: int, group: Group) -> Tensor:
    """Return a copy of the tensor of the member at position `root`."""
    result = _core.empty(x.shape, x.dtype, "CPU")
    if group.rank == root:
        _core.copy_into(result, _core.to_device(_core.stop_gradient(x), "CPU"))
    _finish(group.mpi.Ibcast(_bytes(result), root), group)
    return _core.to_device(result, x)


def barrier(group: Group) -> None:
    _finish(group.mpi.Ibarrier(), group)


def send(x: Tensor, peer: int, tag: int, group: Group) -> None:
    request = group.mpi.Isend(_bytes(_on_host(x)), peer, tag)
    _job().wait(request, (group.name, group.rank, peer, tag), [group.ranks[peer]])


def receive(like: Tensor, peer: int, tag: int, group: Group) -> Tensor:
    result = _core.full(like.shape, 0, like.dtype, "CPU")
    request = group.mpi.Irecv(_bytes(result), peer, tag)
    _job().wait(request, (group.name, peer, group.rank, tag), [group.ranks[peer]])
    return _core.to_device(result, like)
