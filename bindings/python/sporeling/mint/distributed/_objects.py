"""Exchanges of Python objects. They travel as pickles, so the ranks must trust each other."""

import pickle
from collections.abc import Callable
from typing import Any

import numpy as np

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._types import DeviceLike
from sporeling.common.tensor import Tensor
from sporeling.communication._collectives import joined
from sporeling.mint.distributed._messages import recv, send
from sporeling.mint.distributed._tensors import broadcast, exchanged, gathered, per_member


def _packed(value: object) -> Tensor:
    return Tensor(np.frombuffer(pickle.dumps(value), np.uint8), device="CPU")


def _unpacked(data: Tensor) -> Any:
    return pickle.loads(data.get_bytes())


def _received(receive: Callable[..., object], src: int, group: str | None) -> Any:
    """Return the object whose size and then bytes `receive` writes into tensors."""
    receive(size := _core.empty((), mstype.int64, "CPU"), src, group)
    receive(data := _core.empty(int(size), mstype.uint8, "CPU"), src, group)
    return _unpacked(data)


def _sent(transmit: Callable[..., object], value: object, rank: int, group: str | None) -> None:
    data = _packed(value)
    transmit(Tensor(data.size, device="CPU"), rank, group)
    transmit(data, rank, group)


def _refill(owner: str, object_list: list[Any], values: list[Any]) -> None:
    check.one_of(owner, "the length of 'object_list'", len(object_list), [len(values)])
    object_list[:] = values


def all_gather_object(object_list: list[Any], obj: object, group: str | None = None) -> None:
    """Replace entry i of `object_list` with the object of member i."""
    members = joined("all_gather_object", group)
    per_member("all_gather_object", "object_list", object_list, members)
    object_list[:] = map(_unpacked, gathered(_packed(obj), members))


def gather_object(
    obj: object, object_gather_list: list[Any] | None = None, dst: int = 0, group: str | None = None
) -> None:
    """Do what `all_gather_object` does, but only for rank `dst`. The others need no list."""
    members = joined("gather_object", group)
    is_mine = members.position("gather_object", dst) == members.rank
    parts = gathered(_packed(obj), members)
    if is_mine:
        target = per_member("gather_object", "object_gather_list", object_gather_list, members)
        target[:] = map(_unpacked, parts)


def scatter_object_list(
    scatter_object_output_list: list[Any],
    scatter_object_input_list: list[Any] | None,
    src: int = 0,
    group: str | None = None,
) -> None:
    """Put entry i of the inputs of rank `src` first in the output list of member i."""
    owner = "scatter_object_list"
    members = joined(owner, group)
    root, values = members.position(owner, src), [None] * members.size
    if root == members.rank:
        values = per_member(owner, "scatter_object_input_list", scatter_object_input_list, members)
    arrived = exchanged(list(map(_packed, values)), members)
    scatter_object_output_list[:1] = [_unpacked(arrived[root])]


def broadcast_object_list(
    object_list: list[Any], src: int = 0, group: str | None = None, device: DeviceLike = None
) -> None:
    """Replace the entries of `object_list` with those of rank `src`."""
    members = joined("broadcast_object_list", group)
    if members.position("broadcast_object_list", src) == members.rank:
        _sent(broadcast, list(object_list), src, group)
    else:
        _refill("broadcast_object_list", object_list, _received(broadcast, src, group))


def send_object_list(
    object_list: list[Any], dst: int, group: str | None = None, device: DeviceLike = None
) -> None:
    """Send objects to rank `dst`, which calls `recv_object_list`."""
    _sent(send, list(object_list), dst, group)


def recv_object_list(
    object_list: list[Any], src: int = 0, group: str | None = None, device: DeviceLike = None
) -> None:
    """Replace the entries of `object_list` with those that rank `src` sends."""
    _refill("recv_object_list", object_list, _received(recv, src, group))
