"""Exchanges of tensors. With `async_op` they return a handle, and otherwise None."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common.tensor import Tensor
from sporeling.communication import _collectives, _handles, _transport
from sporeling.communication._collectives import joined
from sporeling.communication._groups import Group
from sporeling.communication.comm_func import _Handle

_Tensors = Sequence[Tensor]
_Sizes = Sequence[int] | None


def _run(
    exchange: _handles.Exchange,
    sources: _Tensors,
    targets: _Tensors,
    write: _handles.Write,
    members: Group,
    async_op: bool,
) -> _Handle:
    """Call `exchange` on `sources`, and `write` each of its results to a target."""
    if async_op and _handles.can_run_behind(members, *sources, *targets):
        return _handles.Running(members.name, sources, targets, exchange, write)
    for target, values in zip(targets, exchange(*sources), strict=True):
        write(target, values)
    return _handles.Handle() if async_op else None


def per_member(owner: str, name: str, values: Any, members: Group) -> Any:
    """Require a list with one entry for each member of the group."""
    if len(check.typed(owner, name, values, list, tuple)) != members.size:
        rule = f"'{name}' needs an entry for each of {members.size} ranks, but got {len(values)}"
        raise ValueError(check.rule(owner, rule))
    return values


def _listed(owner: str, name: str, tensors: _Tensors | None, members: Group) -> _Tensors:
    given = per_member(owner, name, tensors, members)
    return [check.typed(owner, f"each of {name}", x, Tensor) for x in given]


def _rows(owner: str, x: Tensor, sizes: _Sizes, members: Group) -> _Tensors:
    """Return a view of each member's rows of `x`: `sizes` of them, or equal shares."""
    sizes = sizes or [_collectives._share(owner, x, 0, members)] * members.size
    return _core.split(x, per_member(owner, "the sizes", sizes, members), 0)


def _write(owner: str, target: Tensor, values: Tensor) -> None:
    if target.dtype is not values.dtype:
        rule = f"the output must be {values.dtype} like the input, but got {target.dtype}"
        raise TypeError(check.rule(owner, rule))
    if target.size != values.size:
        rule = f"the output must have {values.size} elements, but got shape {target.shape}"
        raise ValueError(check.rule(owner, rule))
    _core.copy_into(target, _core.reshape(values, target.shape))


def _refuse_gradient(owner: str, tensors: _Tensors) -> None:
    """The ranks would differ in whether they take part in the backward exchange."""
    if any(map(_core.is_tracked, tensors)):
        raise NotImplementedError(check.rule(owner, "there is no gradient. Use 'all_to_all'"))


def _write_part(owner: str, target: Tensor, part: Tensor) -> None:
    """Only axes of one element, and flattening, may set the shapes apart."""
    wanted, arrived = (tuple(size for size in x.shape if size != 1) for x in (target, part))
    if wanted != arrived and min(len(wanted), len(arrived)) > 1 and part.size:
        rule = f"the output must have the shape that is sent, {arrived}, but got {target.shape}"
        raise ValueError(check.rule(owner, rule))
    _write(owner, target, part)


def _shapes_of_all(parts: _Tensors, members: Group) -> list[list[list[int]]]:
    """Return for each member the shapes of its parts, led by ones up to the highest rank."""
    highest = Tensor(max(1, *(x.ndim for x in parts)), device="CPU")
    most = int(_collectives.all_reduce(highest, "max", members))
    shapes = Tensor([(1,) * (most - x.ndim) + x.shape for x in parts], mstype.int64, device="CPU")
    return _collectives.stacked(shapes, members).tolist()


def _padded(x: Tensor, size: int) -> Tensor:
    return _core.pad(_core.reshape(x, -1), 0, size - x.size, 0)


def _unpadded(rows: Tensor, shapes: Sequence[list[int]]) -> _Tensors:
    return [_core.reshape(rows[i, : math.prod(shape)], shape) for i, shape in enumerate(shapes)]


def gathered(x: Tensor, members: Group) -> _Tensors:
    """Return each member's tensor. Their shapes may differ."""
    shapes = [shape for (shape,) in _shapes_of_all([x], members)]
    longest = max(map(math.prod, shapes))
    return _unpadded(_collectives.stacked(_padded(x, longest), members), shapes)


def _gather(owner: str, targets: _Tensors, x: Tensor, members: Group, async_op: bool) -> _Handle:
    """Take part in gathering `x`. A member that wants no result has no `targets`."""
    write, count = functools.partial(_write_part, owner), len(targets)
    return _run(lambda x: gathered(x, members)[:count], [x], targets, write, members, async_op)


def exchanged(parts: _Tensors, members: Group) -> _Tensors:
    """Send part i to member i, and return those that arrive. Their shapes may differ."""
    shapes = _shapes_of_all(parts, members)
    longest = max(math.prod(shape) for row in shapes for shape in row)
    sent = _core.stack([_padded(x, longest) for x in parts], 0)
    rows = _collectives.all_to_all(sent, 0, 0, members)
    return _unpadded(rows, [row[members.rank] for row in shapes])


def _exchange(
    owner: str, targets: _Tensors, parts: _Tensors, members: Group, async_op: bool
) -> _Handle:
    write = functools.partial(_write_part, owner)
    return _run(lambda *xs: exchanged(xs, members), parts, targets, write, members, async_op)


def _reduce_parts(
    owner: str, target: Tensor, parts: _Tensors, op: str, members: Group, async_op: bool
) -> _Handle:
    def own_part(*parts: Tensor) -> _Tensors:
        if members.size > 1:
            _transport.agree(owner, parts, members)
        longest = max(x.size for x in parts)
        sent = _core.stack([_padded(x, longest) for x in parts], 0)
        (mine,) = _collectives.reduce_scatter(sent, op, members)
        return [mine[: parts[members.rank].size]]

    return _run(own_part, parts, [target], functools.partial(_write, owner), members, async_op)


def _replace(
    owner: str,
    target: Tensor,
    x: Tensor,
    exchange: Callable[[Tensor], Tensor],
    members: Group,
    async_op: bool,
) -> _Handle:
    """Overwrite `target` with the result of `exchange` on `x`."""
    write = functools.partial(_write, owner)
    return _run(lambda x: [exchange(x)], [x], [target], write, members, async_op)


def barrier(
    group: str | None = None, async_op: bool = False, device_ids: Sequence[int] | None = None
) -> _Handle:
    """Wait until every member has called this."""
    members = joined("barrier", group)

    def meet() -> _Tensors:
        _collectives.barrier(members)
        return ()

    return _run(meet, (), (), _core.copy_into, members, async_op)


def broadcast(
    tensor: Tensor, src: int, group: str | None = None, async_op: bool = False
) -> _Handle:
    """Overwrite `tensor` with that of rank `src`."""
    members = joined("broadcast", group, tensor)
    root = members.position("broadcast", src)
    exchange = functools.partial(_collectives.broadcast, root=root, group=members)
    return _replace("broadcast", tensor, tensor, exchange, members, async_op)


def all_reduce(
    tensor: Tensor, op: str = "sum", group: str | None = None, async_op: bool = False
) -> _Handle:
    """Overwrite `tensor` with the members' tensors, combined element by element."""
    members = joined("all_reduce", group, tensor)
    exchange = functools.partial(_collectives.all_reduce, op=op, group=members)
    return _replace("all_reduce", tensor, tensor, exchange, members, async_op)


def reduce(
    tensor: Tensor, dst: int, op: str = "sum", group: str | None = None, async_op: bool = False
) -> _Handle:
    """Do what `all_reduce` does, but overwrite only the tensor of rank `dst`."""
    members = joined("reduce", group, tensor)
    # A mask and not a branch, so that the gradient makes the same calls on every rank.
    is_mine = _core.full((), members.position("reduce", dst) == members.rank, bool, tensor)

    def exchange(x: Tensor) -> Tensor:
        return _core.where(is_mine, _collectives.all_reduce(x, op, members), x)

    return _replace("reduce", tensor, tensor, exchange, members, async_op)


def all_gather(
    tensor_list: list[Tensor], tensor: Tensor, group: str | None = None, async_op: bool = False
) -> _Handle:
    """Overwrite entry i of `tensor_list` with the tensor of member i. Their shapes may differ."""
    members = joined("all_gather", group, tensor)
    targets = _listed("all_gather", "tensor_list", tensor_list, members)
    return _gather("all_gather", targets, tensor, members, async_op)


def gather(
    tensor: Tensor,
    gather_list: list[Tensor] | None,
    dst: int = 0,
    group: str | None = None,
    async_op: bool = False,
) -> _Handle:
    """Do what `all_gather` does, but only for rank `dst`. The others need no list."""
    members = joined("gather", group, tensor)
    is_mine = members.position("gather", dst) == members.rank
    targets = _listed("gather", "gather_list", gather_list, members) if is_mine else ()
    _refuse_gradient("gather", [tensor])
    return _gather("gather", targets, tensor, members, async_op)


def all_gather_into_tensor(
    output_tensor: Tensor, input_tensor: Tensor, group: str | None = None, async_op: bool = False
) -> _Handle:
    """Overwrite `output_tensor` with the members' tensors, joined or stacked."""
    owner = "all_gather_into_tensor"
    members = joined(owner, group, output_tensor, input_tensor)
    exchange = functools.partial(_collectives.stacked, group=members)
    return _replace(owner, output_tensor, input_tensor, exchange, members, async_op)


def all_gather_into_tensor_uneven(
    output: Tensor,
    input: Tensor,
    output_split_sizes: _Sizes = None,
    group: str | None = None,
    async_op: bool = False,
) -> _Handle:
    """Overwrite `output` with the members' rows, of which each has its entry in the sizes."""
    owner = "all_gather_into_tensor_uneven"
    members = joined(owner, group, output, input)
    return _gather(
        owner, _rows(owner, output, output_split_sizes, members), input, members, async_op
    )


def scatter(
    tensor: Tensor,
    scatter_list: list[Tensor] | None,
    src: int = 0,
    group: str | None = None,
    async_op: bool = False,
) -> _Handle:
    """Overwrite member i's `tensor` with entry i of the list of rank `src`. Others need none."""
    members = joined("scatter", group, tensor)
    root = members.position("scatter", src)
    parts: _Tensors = [_core.empty(0, tensor.dtype, tensor)] * members.size
    if root == members.rank:
        parts = _listed("scatter", "scatter_list", scatter_list, members)
        for x in parts:
            check.one_of("scatter", "the dtype of each entry", x.dtype, [tensor.dtype])
    _refuse_gradient("scatter", parts)
    write = functools.partial(_write_part, "scatter")
    return _run(
        lambda *xs: [exchanged(xs, members)[root]], parts, [tensor], write, members, async_op
    )


def reduce_scatter(
    output: Tensor,
    input_list: list[Tensor],
    op: str = "sum",
    group: str | None = None,
    async_op: bool = False,
) -> _Handle:
    """Overwrite member i's `output` with entry i of all the lists, combined."""
    members = joined("reduce_scatter", group, output)
    parts = _listed("reduce_scatter", "input_list", input_list, members)
    return _reduce_parts("reduce_scatter", output, parts, op, members, async_op)


def reduce_scatter_tensor(
    output: Tensor, input: Tensor, op: str = "sum", group: str | None = None, async_op: bool = False
) -> _Handle:
    """Combine the members' inputs, and overwrite each one's `output` with its share of the rows."""
    members = joined("reduce_scatter_tensor", group, output, input)
    exchange = functools.partial(_collectives.reduce_scatter, op=op, group=members)
    return _replace("reduce_scatter_tensor", output, input, exchange, members, async_op)


def reduce_scatter_tensor_uneven(
    output: Tensor,
    input: Tensor,
    input_split_sizes: _Sizes = None,
    op: str = "sum",
    group: str | None = None,
    async_op: bool = False,
) -> _Handle:
    """Do what `reduce_scatter_tensor` does, with shares of `input_split_sizes` rows."""
    owner = "reduce_scatter_tensor_uneven"
    members = joined(owner, group, output, input)
    return _reduce_parts(
        owner, output, _rows(owner, input, input_split_sizes, members), op, members, async_op
    )


def all_to_all(
    output_tensor_list: list[Tensor],
    input_tensor_list: list[Tensor],
    group: str | None = None,
    async_op: bool = False,
) -> _Handle:
    """Send input i to member i, and overwrite output i with what member i sends."""
    members = joined("all_to_all", group)
    targets = _listed("all_to_all", "output_tensor_list", output_tensor_list, members)
    parts = _listed("all_to_all", "input_tensor_list", input_tensor_list, members)
    return _exchange("all_to_all", targets, parts, members, async_op)


def all_to_all_single(
    output: Tensor,
    input: Tensor,
    output_split_sizes: _Sizes = None,
    input_split_sizes: _Sizes = None,
    group: str | None = None,
    async_op: bool = False,
) -> _Handle:
    """Do what `all_to_all` does, on runs of rows: of these sizes, or equal ones."""
    owner = "all_to_all_single"
    members = joined(owner, group, output, input)
    targets = _rows(owner, output, output_split_sizes, members)
    return _exchange(
        owner, targets, _rows(owner, input, input_split_sizes, members), members, async_op
    )
