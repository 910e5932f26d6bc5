"""Tensors among the members of a group, of which there are two or more. Nothing is differentiated.

The members first compare their calls on the host. Then HCCL moves the tensors if each has a card of
its own, and otherwise the group's wire does.
"""

import functools
import zlib
from collections.abc import Sequence

import numpy as np

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._modes import own_precision
from sporeling.common.tensor import Tensor
from sporeling.communication import _cards
from sporeling.communication._combining import combined
from sporeling.communication._combining import reducible as reducible
from sporeling.communication._groups import Group
from sporeling.communication._peers import Wire

_LABEL_BYTES, _DEVICE_BYTES = 160, 16
# Up to here, sending all to all costs less than a second round of messages.
_SHORT_BYTES = 1 << 16


def wire_of(group: Group) -> Wire:
    assert group.wire is not None
    return group.wire


def _on_host(x: Tensor) -> Tensor:
    return _core.contiguous(_core.to_device(x, "CPU"))


def _bytes(x: Tensor) -> np.ndarray:
    return np.frombuffer(memoryview(_core.buffer_alias(x)), np.uint8)


@functools.lru_cache(1024)
def _label(call: str, device: str, *kinds: tuple[mstype.Type, tuple[int, ...]]) -> bytes:
    """Describe a call in a fixed number of bytes. A long description ends with its checksum."""
    text = f"{call} {', '.join(f'{dtype} {shape}' for dtype, shape in kinds)}".encode()
    if len(text) > _LABEL_BYTES:
        ending = f"... ({zlib.crc32(text):08x})".encode()
        text = text[: _LABEL_BYTES - len(ending)] + ending
    return text.ljust(_LABEL_BYTES) + device.encode().ljust(_DEVICE_BYTES)


def _disagreement(owner: str, labels: dict[int, bytes | bytearray]) -> ValueError:
    texts = {rank: label[:_LABEL_BYTES].decode(errors="ignore") for rank, label in labels.items()}
    calls = " and ".join(f"rank {rank} has '{text.strip()}'" for rank, text in texts.items())
    rule = f"the ranks must make the same call with the same dtypes and shapes, but {calls}"
    return ValueError(check.rule(owner, rule))


def _route(
    owner: str, tensors: Sequence[Tensor], group: Group, options: str, device: str
) -> _core.Communicator | None:
    """Do what `agree` does, and return HCCL's communicator if the members' devices have one."""
    wire = wire_of(group)
    wire.job.take_turn(wire.name)
    mine = _label(owner + options, device, *[(x.dtype, x.shape) for x in tensors])
    everyones = wire.share(mine)
    if device == "CPU" and everyones == mine * wire.size:
        return None
    labels = [everyones[i : i + len(mine)] for i in range(0, len(everyones), len(mine))]
    for i, label in enumerate(labels):
        if label[:_LABEL_BYTES] != labels[0][:_LABEL_BYTES]:
            raise _disagreement(owner, {wire.ranks[0]: labels[0], wire.ranks[i]: label})
    return _cards.communicator(wire, tuple(x[_LABEL_BYTES:].decode().strip() for x in labels))


def agree(owner: str, tensors: Sequence[Tensor], group: Group, options: str = "") -> None:
    """Raise on every member unless all make the same call. A wire would mix whatever bytes come."""
    _route(owner, tensors, group, options, "CPU")


def _arriving(sent: Sequence[np.ndarray], own: Tensor, wire: Wire) -> list[Tensor]:
    """Send to each of the wire's others. Return every member's tensor, which is like `own`."""
    parts = [own] * wire.size
    for peer in wire.others:
        parts[peer] = _core.empty(own.shape, own.dtype, "CPU")
    wire.swap(sent, [_bytes(parts[peer]) for peer in wire.others])
    return parts


def _own_share(shares: Sequence[Tensor], op: str, wire: Wire) -> Tensor:
    """Combine what all the members have for this one."""
    sent = [_bytes(shares[peer]) for peer in wire.others]
    return combined(_arriving(sent, shares[wire.rank], wire), op)


def _spread(own: Tensor, slots: Sequence[Tensor], wire: Wire) -> None:
    """Write each member's tensor to its slot."""
    _core.copy_into(slots[wire.rank], own)
    sent = [_bytes(slots[wire.rank])] * (wire.size - 1)
    wire.swap(sent, [_bytes(slots[peer]) for peer in wire.others])


def _reduced_on_host(x: Tensor, op: str, wire: Wire, scatter: bool) -> Tensor:
    if scatter:
        return _own_share(_core.split(x, [len(x) // wire.size] * wire.size, 0), op, wire)
    if wire.size == 2 or x.size * x.itemsize * wire.size <= _SHORT_BYTES:
        return combined(_arriving([_bytes(x)] * (wire.size - 1), x, wire), op)
    sizes = [(x.size + i) // wire.size for i in range(wire.size)]
    result = _core.empty(x.shape, x.dtype, "CPU")
    shares, slots = (_core.split(_core.reshape(each, -1), sizes, 0) for each in (x, result))
    _spread(_own_share(shares, op, wire), slots, wire)
    return result


@own_precision
def _reduced_on_cards(x: Tensor, op: str, hccl: _core.Communicator, scatter: bool) -> Tensor:
    """HCCL lacks some dtypes, and promises nothing of an integer's overflow or a maximum's NaN."""
    if reducible(x.dtype) is mstype.float32 and op not in ("max", "min"):
        wide = _core.contiguous(_core.cast(x, mstype.float32))
        total = hccl.reduce(wide, op == "prod", scatter)
        return _core.cast(total / hccl.size() if op == "avg" else total, x.dtype)
    x = _core.contiguous(x)
    if scatter:
        return combined(_core.split(hccl.exchange(x), [len(x) // hccl.size()] * hccl.size(), 0), op)
    return combined(_core.unbind(hccl.gather(x), 0), op)


def _reduced(
    x: Tensor, op: str, group: Group, hccl: _core.Communicator | None, scatter: bool
) -> Tensor:
    if hccl is not None:
        return _reduced_on_cards(x, op, hccl, scatter)
    return _core.to_device(_reduced_on_host(_on_host(x), op, wire_of(group), scatter), x)


def reduce(x: Tensor, op: str, group: Group, scatter: bool = False) -> Tensor:
    """Combine the ranks' tensors. With `scatter`, each gets only its share of the rows."""
    hccl = _route("ReduceScatter" if scatter else "AllReduce", [x], group, f"({op})", x.device)
    return _reduced(_core.stop_gradient(x), op, group, hccl, scatter)


def sum_bucket(packed: Tensor, parts: Sequence[Tensor], group: Group) -> Tensor:
    """Add up over the ranks a vector that holds tensors of the dtypes and shapes of `parts`."""
    hccl = _route("DistributedGradReducer", parts, group, "", packed.device)
    return _reduced(packed, "sum", group, hccl, False)


def gather(x: Tensor, group: Group) -> Tensor:
    """Return the ranks' tensors along a new first axis."""
    x = _core.stop_gradient(x)
    if hccl := _route("AllGather", [x], group, "", x.device):
        return hccl.gather(_core.contiguous(x))
    result = _core.empty((group.size, *x.shape), x.dtype, "CPU")
    _spread(_core.to_device(x, "CPU"), _core.unbind(result, 0), wire_of(group))
    return _core.to_device(result, x)


def exchange(x: Tensor, group: Group) -> Tensor:
    """Send row i to rank i, and return the rows that arrive."""
    x, wire = _core.stop_gradient(x), wire_of(group)
    if hccl := _route("AlltoAll", [x], group, "", x.device):
        return hccl.exchange(_core.contiguous(x))
    result = _core.empty(x.shape, x.dtype, "CPU")
    sent, arriving = (_bytes(each).reshape(wire.size, -1) for each in (_on_host(x), result))
    arriving[wire.rank] = sent[wire.rank]
    wire.swap([sent[peer] for peer in wire.others], [arriving[peer] for peer in wire.others])
    return _core.to_device(result, x)


def broadcast(x: Tensor, root: int, group: Group) -> Tensor:
    """Return a copy of the tensor of the member at position `root`."""
    hccl = _route("Broadcast", [x], group, f"(from rank {group.ranks[root]})", x.device)
    result = _core.empty(x.shape, x.dtype, x if hccl else "CPU")
    if group.rank == root:
        _core.copy_into(result, _core.to_device(_core.stop_gradient(x), result))
    hccl.broadcast(result, root) if hccl else wire_of(group).broadcast(_bytes(result), root)
    return _core.to_device(result, x)


def barrier(group: Group) -> None:
    agree("Barrier", [], group)


def send(x: Tensor, peer: int, tag: int, group: Group) -> None:
    """Send a label, which ends with the number of bytes that follow, and those bytes."""
    wire, data = wire_of(group), _bytes(_on_host(_core.stop_gradient(x)))
    wire.job.take_turn(wire.lane(wire.rank, peer, tag))
    wire.send(_label("", "", (x.dtype, x.shape))[:_LABEL_BYTES] + b"%16d" % len(data), peer, tag)
    wire.send(data, peer, tag)


def receive(dtype: mstype.Type, shape: Sequence[int], peer: int, tag: int, group: Group) -> Tensor:
    """Return on the host what `send` sent."""
    wire, header = wire_of(group), np.empty(_LABEL_BYTES + 16, np.uint8)
    wire.job.take_turn(wire.lane(peer, wire.rank, tag))
    wire.receive(header, peer, tag)
    theirs, mine = header.tobytes(), _label("", "", (dtype, tuple(shape)))
    if theirs[:_LABEL_BYTES] != mine[:_LABEL_BYTES]:
        # The sender is waiting, and the next message must find none of this one left.
        wire.receive(np.empty(int(theirs[_LABEL_BYTES:]), np.uint8), peer, tag)
        raise _disagreement("recv", {wire.ranks[peer]: theirs, wire.ranks[wire.rank]: mine})
    result = _core.empty(shape, dtype, "CPU")
    wire.receive(_bytes(result), peer, tag)
    return result
