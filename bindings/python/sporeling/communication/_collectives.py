"""Exchanges among all the members of a group, with their gradients.

The function that is differentiated is the sum of all the ranks' losses.
"""

from collections.abc import Callable

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common.tensor import Tensor
from sporeling.communication import _groups, _transport
from sporeling.communication._groups import Group

REDUCTIONS = ("sum", "max", "min", "prod", "avg")


def joined(owner: str, name: str | None, *tensors: Tensor) -> Group:
    """Return the group of that name, which this process must be in, and check the tensors."""
    for x in tensors:
        check.typed(owner, "the input", x, Tensor)
    group = _groups.find(owner, name)
    group.position(owner, _groups.world_rank())
    return group


def _with_gradient(name: str, x: Tensor, y: Tensor, rule: Callable[[Tensor], Tensor]) -> Tensor:
    return _core.attach_rule(name, [x], [y], lambda _x, _y, g, _needs: [rule(g[0])], False)[0]


def _share(owner: str, x: Tensor, axis: int, group: Group) -> int:
    """Return how much of an axis goes to each rank."""
    size = x.shape[_core.wrap_axis(owner, axis, x.ndim)] if x.ndim else 1
    if size % group.size or not x.ndim:
        rule = f"axis {axis} must divide among {group.size} ranks, but got shape {x.shape}"
        raise ValueError(check.rule(owner, rule))
    return size // group.size


def stacked(x: Tensor, group: Group) -> Tensor:
    """Return the ranks' tensors along a new first axis."""
    if group.size == 1:
        return _core.clone(_core.unsqueeze(x, 0))
    y = _transport.gather(x, group)
    return _with_gradient("AllGather", x, y, lambda g: reduce_scatter(g, "sum", group)[0])


def all_gather(x: Tensor, group: Group) -> Tensor:
    """Return the ranks' tensors joined along the first axis."""
    return _core.flatten(stacked(x, group), 0, 1) if x.ndim else stacked(x, group)


def all_reduce(x: Tensor, op: str, group: Group) -> Tensor:
    """Return the ranks' tensors combined element by element."""
    check.one_of("AllReduce", "op", op, REDUCTIONS)
    if group.size == 1:
        return _core.clone(x)

    def rule(inputs: tuple[Tensor, ...], outputs: tuple[Tensor, ...], g: Tensor) -> Tensor:
        total = all_reduce(g, "avg" if op == "avg" else "sum", group)
        if op == "prod":
            factors = _core.clone(stacked(inputs[0], group))
            factors[group.rank] = 1
            return total * _core.prod(factors, 0, False)
        if op in ("sum", "avg"):
            return total
        chosen = inputs[0] == outputs[0]
        ties = all_reduce(_core.cast(chosen, total.dtype), "sum", group)
        return _core.where(chosen, total / _core.maximum(ties, 1), 0)

    y = _transport.reduce(x, op, group)
    keeps_output = op in ("max", "min")
    return _core.attach_rule(
        "AllReduce", [x], [y], lambda xs, ys, gs, _needs: [rule(xs, ys, gs[0])], keeps_output
    )[0]


def reduce_scatter(x: Tensor, op: str, group: Group) -> Tensor:
    """Combine the ranks' tensors, and return this rank's share of the rows."""
    rows = _share("ReduceScatter", x, 0, group)
    if op != "sum" or group.size == 1:
        return _core.narrow(all_reduce(x, op, group), 0, group.rank * rows, rows)
    y = _transport.reduce(x, op, group, scatter=True)
    return _with_gradient("ReduceScatter", x, y, lambda g: all_gather(g, group))


def broadcast(x: Tensor, root: int, group: Group) -> Tensor:
    """Return the tensor of the member at position `root`."""
    if group.size == 1:
        return _core.clone(x)

    def rule(g: Tensor) -> Tensor:
        total = all_reduce(g, "sum", group)
        # A mask and not a branch, so that a second derivative makes the same calls on every rank.
        return _core.where(_core.full((), group.rank == root, bool, g), total, 0)

    return _with_gradient("Broadcast", x, _transport.broadcast(x, root, group), rule)


def _exchanged(pieces: Tensor, group: Group) -> Tensor:
    if group.size == 1:
        return pieces
    y = _transport.exchange(pieces, group)
    return _with_gradient("AlltoAll", pieces, y, lambda g: _exchanged(g, group))


def all_to_all(x: Tensor, split_axis: int, join_axis: int, group: Group) -> Tensor:
    """Cut `x` along one axis, send piece i to rank i, and join what arrives along another."""
    sizes = [_share("AlltoAll", x, split_axis, group)] * group.size
    _core.wrap_axis("AlltoAll", join_axis, x.ndim)
    pieces = _core.stack(_core.split(x, sizes, split_axis), 0)
    return _core.concat(_core.unbind(_exchanged(pieces, group), 0), join_axis)


def barrier(group: Group) -> None:
    """Wait until every member has called this."""
    if group.size > 1:
        _transport.barrier(group)
