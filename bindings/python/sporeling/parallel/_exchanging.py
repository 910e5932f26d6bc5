"""The exchanges of the split device. All ranks make each at once, and first compare their calls."""

import functools
import itertools
import zlib
from collections.abc import Sequence

from sporeling import _core
from sporeling.common.tensor import Tensor
from sporeling.communication import _groups, _transport

Digits = tuple[tuple[int, int], ...]


class Disagreement(RuntimeError):
    """Every rank has learnt that they do not make the same call."""


class _History:
    """A checksum of the strategies so far, since two of them may move the same shapes."""

    checksum = 0
    is_compared = True


_history = _History()


def note(*decision: object) -> None:
    """Have the next comparison include this."""
    _history.checksum = zlib.crc32(repr(decision).encode(), _history.checksum)
    _history.is_compared = False


def agree(owner: str, doing: str, tensors: Sequence[Tensor] = ()) -> None:
    """Raise on every rank unless all are here, with the same strategies behind them."""
    strategies = "" if _history.is_compared else f" after the strategies {_history.checksum:08x}"
    _history.checksum, _history.is_compared = 0, True
    try:
        _transport.agree(owner, tensors, _groups.find(owner), f" {doing}{strategies}")
    except ValueError as error:
        raise Disagreement(*error.args) from None


@functools.cache
def _members(digits: Digits) -> tuple[int, ...]:
    rank = _groups.world_rank()
    first = rank - sum(rank // stride % count * stride for stride, count in digits)
    steps = (range(0, stride * count, stride) for stride, count in digits)
    return tuple(first + sum(offsets) for offsets in itertools.product(*steps))


def _exchange(kind: str, op: str, x: Tensor, digits: Digits) -> Tensor:
    group, members = _groups.find(op), _members(digits)
    is_part = 1 < len(members) < group.size
    # Ranks that waited in different groups would never learn of each other.
    if is_part or not _history.is_compared:
        agree(op, f"{kind} by {digits}", [x])
    if is_part:
        group = _groups.create(op, f"ranks {members}", members)
    try:
        if kind == "gather":
            return _transport.gather(x, group)
        if kind == "swap":
            return _transport.exchange(x, group)
        if kind == "broadcast":
            return _transport.broadcast(x, 0, group)
        return _transport.reduce(x, "sum", group, kind == "sum_scatter")
    except ValueError as error:
        raise Disagreement(f"In '{op}': {error}") from None


@functools.cache
def connect() -> None:
    """Let the split device reach the other ranks."""
    _core.join_ranks(_groups.world_rank(), _exchange)


def from_first_rank(op: str, x: Tensor) -> Tensor:
    """Return the `x` of rank 0."""
    return _exchange("broadcast", op, x, ())
