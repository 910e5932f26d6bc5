"""Tensors as MPI buffers. Nothing here is differentiated, and `group` has two or more members."""

import math
import zlib
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common.tensor import Tensor
from sporeling.communication._groups import Group
from sporeling.communication._job import Job, current_job

if TYPE_CHECKING:
    from mpi4py import MPI

# Before MPI 4 a count is a C int, so no call moves more than this to or from a rank.
_MOST_BYTES = 1 << 30
_LABEL_BYTES = 160


def _job() -> Job:
    job = current_job()
    assert job is not None
    return job


def _on_host(x: Tensor) -> Tensor:
    return _core.contiguous(_core.to_device(_core.stop_gradient(x), "CPU"))


def _bytes(x: Tensor) -> list[Any]:
    return [memoryview(_core.buffer_alias(x)), _job().mpi.BYTE]


def _finish(request: "MPI.Request", group: Group) -> None:
    _job().wait(request, group.name, group.ranks)


def _label(call: str, tensors: Sequence[Tensor]) -> bytes:
    """Describe a call in a fixed number of bytes. A long description ends with its checksum."""
    text = f"{call} {', '.join(f'{x.dtype} {x.shape}' for x in tensors)}".encode()
    if len(text) > _LABEL_BYTES:
        ending = f"... ({zlib.crc32(text):08x})".encode()
        text = text[: _LABEL_BYTES - len(ending)] + ending
    return text.ljust(_LABEL_BYTES)


def _disagreement(owner: str, labels: dict[int, bytes | bytearray]) -> ValueError:
    calls = " and ".join(f"rank {rank} has '{labels[rank].decode().strip()}'" for rank in labels)
    rule = f"the ranks must make the same call with the same dtypes and shapes, but {calls}"
    return ValueError(check.rule(owner, rule))


def agree(owner: str, tensors: Sequence[Tensor], group: Group, options: str = "") -> None:
    """Raise on every member unless all make the same call. MPI would mix whatever bytes come."""
    mine, everyones = _label(owner + options, tensors), bytearray(_LABEL_BYTES * group.size)
    _finish(group.mpi.Iallgather(mine, everyones), group)
    if everyones != mine * group.size:
        labels = [everyones[i : i + _LABEL_BYTES] for i in range(0, len(everyones), _LABEL_BYTES)]
        odd = next(i for i, label in enumerate(labels) if label != labels[0])
        raise _disagreement(owner, {group.ranks[i]: labels[i] for i in (0, odd)})


def _pieces(x: Tensor, rows: int, group: Group) -> Sequence[Tensor]:
    """Take a contiguous `x` as `rows` rows, and return runs of columns that MPI can count."""
    width, most = x.size // rows, _MOST_BYTES // (group.size * x.itemsize)
    matrix = _core.reshape(x, (rows, width))
    return [_core.narrow(matrix, 1, i, min(most, width - i)) for i in range(0, width, most)]


def _move(
    start: Callable[[Tensor, Tensor], "MPI.Request"],
    sent: Sequence[Tensor],
    results: Sequence[Tensor],
    group: Group,
) -> None:
    """Make the exchange that `start` begins, for each pair of pieces."""
    for piece, target in zip(sent, results, strict=True):
        direct = target.is_contiguous()
        arriving = target if direct else _core.empty(target.shape, target.dtype, "CPU")
        _finish(start(_core.contiguous(piece), arriving), group)
        if not direct:
            _core.copy_into(target, arriving)


def reducible(dtype: mstype.Type) -> mstype.Type:
    """Return the dtype in which values are combined.

    MPI has no arithmetic on halves or bools, and Open MPI's sums of narrow integers may saturate.
    """
    if dtype is mstype.bool_:
        return mstype.uint8
    if dtype.itemsize > 2:
        return dtype
    return mstype.float32 if dtype.is_floating_point else mstype.int32


def _operation(op: str, dtype: mstype.Type) -> "MPI.Op":
    if dtype is mstype.bool_:
        op = {"sum": "max", "prod": "min"}.get(op, op)
    return getattr(_job().mpi, op.upper())


def sum_in_place(x: Tensor, parts: Sequence[Tensor], group: Group) -> None:
    """Add up over the ranks `x`: `parts` packed on the host, in a dtype that is `reducible`."""
    agree("DistributedGradReducer", parts, group)
    for piece in _pieces(x, 1, group):
        _finish(group.mpi.Iallreduce(_job().mpi.IN_PLACE, memoryview(piece)), group)


def reduce(x: Tensor, op: str, group: Group, scatter: bool = False) -> Tensor:
    """Combine the ranks' tensors. With `scatter`, each gets only its share of the rows."""
    agree("ReduceScatter" if scatter else "AllReduce", [x], group, f"({op})")
    x = _core.stop_gradient(x)
    if op != "avg":
        result = _combined(x, op, group, scatter)
    elif x.dtype.is_floating_point or x.is_complex():
        result = _combined(x, "sum", group, scatter) / group.size
    else:
        result = _integer_mean(x, group, scatter)
    if op in ("max", "min") and x.dtype.is_floating_point:
        # MPI's comparisons may drop a NaN, which is how programs learn of an overflow.
        result = _core.where(_combined(x != x, "max", group, scatter) != 0, math.nan, result)
    return _core.to_device(_core.cast(result, x.dtype), x)


def _combined(x: Tensor, op: str, group: Group, scatter: bool) -> Tensor:
    sent = _on_host(_core.cast(x, reducible(x.dtype)))
    shape = (x.shape[0] // group.size, *x.shape[1:]) if scatter else x.shape
    result = _core.empty(shape, sent.dtype, "CPU")
    start = group.mpi.Ireduce_scatter_block if scatter else group.mpi.Iallreduce
    operation = _operation(op, x.dtype)
    _move(
        lambda piece, target: start(memoryview(piece), memoryview(target), operation),
        _pieces(sent, group.size if scatter else 1, group),
        _pieces(result, 1, group),
        group,
    )
    return result


def _integer_mean(x: Tensor, group: Group, scatter: bool) -> Tensor:
    """Round towards zero, exactly. Quotients and remainders have sums that cannot overflow."""
    if x.dtype is mstype.bool_:
        return _combined(x, "sum", group, scatter)
    x = _core.cast(x, reducible(x.dtype))
    quotients = _combined(x // group.size, "sum", group, scatter)
    remainders = _combined(x % group.size, "sum", group, scatter)
    floor = quotients + remainders // group.size
    return _core.where((floor < 0) & (remainders % group.size != 0), floor + 1, floor)


def _from_each(
    start: Callable[..., "MPI.Request"], x: Tensor, rows: int, shape: Sequence[int], group: Group
) -> Tensor:
    """Send `x` as `rows` rows, and return in `shape` the row that arrives from each member."""
    result = _core.empty(shape, x.dtype, "CPU")
    sent, targets = _pieces(_on_host(x), rows, group), _pieces(result, group.size, group)
    _move(lambda piece, target: start(_bytes(piece), _bytes(target)), sent, targets, group)
    return _core.to_device(result, x)


def gather(x: Tensor, group: Group) -> Tensor:
    """Return the ranks' tensors along a new first axis."""
    agree("AllGather", [x], group)
    return _from_each(group.mpi.Iallgather, x, 1, (group.size, *x.shape), group)


def exchange(x: Tensor, group: Group) -> Tensor:
    """Send row i to rank i, and return the rows that arrive."""
    agree("AlltoAll", [x], group)
    return _from_each(group.mpi.Ialltoall, x, group.size, x.shape, group)


def broadcast(x: Tensor, root: int, group: Group) -> Tensor:
    """Return a copy of the tensor of the member at position `root`."""
    agree("Broadcast", [x], group, f"(from rank {group.ranks[root]})")
    result = _core.empty(x.shape, x.dtype, "CPU")
    if group.rank == root:
        _core.copy_into(result, _core.to_device(_core.stop_gradient(x), "CPU"))
    for piece in _pieces(result, 1, group):
        _finish(group.mpi.Ibcast(_bytes(piece), root), group)
    return _core.to_device(result, x)


def barrier(group: Group) -> None:
    agree("Barrier", [], group)


def send(x: Tensor, peer: int, tag: int, group: Group) -> None:
    """Send a label, which ends with the number of pieces that follow, and the pieces."""
    pieces = _pieces(_on_host(x), 1, group)
    for message in _label("", [x]) + b"%16d" % len(pieces), *map(_bytes, pieces):
        request = group.mpi.Isend(message, peer, tag)
        _job().wait(request, (group.name, group.rank, peer, tag), [group.ranks[peer]])


def receive(like: Tensor, peer: int, tag: int, group: Group) -> Tensor:
    def fill(message: bytearray | list[Any]) -> None:
        request = group.mpi.Irecv(message, peer, tag)
        _job().wait(request, (group.name, peer, group.rank, tag), [group.ranks[peer]])

    fill(header := bytearray(_LABEL_BYTES + 16))
    theirs, mine = header[:_LABEL_BYTES], _label("", [like])
    if theirs != mine:
        # The sender is waiting, and the next message must find none of this one left.
        for _ in range(int(header[_LABEL_BYTES:])):
            fill(_bytes(_core.empty(_MOST_BYTES // group.size, mstype.uint8, "CPU")))
        raise _disagreement("recv", {group.ranks[peer]: theirs, group.ranks[group.rank]: mine})
    result = _core.empty(like.shape, like.dtype, "CPU")
    for piece in _pieces(result, 1, group):
        fill(_bytes(piece))
    return _core.to_device(result, like)
