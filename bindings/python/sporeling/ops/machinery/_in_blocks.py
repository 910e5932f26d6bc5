"""Compositions whose inner values are far larger than their inputs, a few rows at a time."""

from collections.abc import Callable, Sequence

from sporeling import _core
from sporeling.common._modes import _no_grad
from sporeling.common._types import Tensors
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._layer_support import pull_back

# How many elements an inner value may always have.
_BLOCK_ELEMENTS = 1 << 19


def blocks_of(tensors: Sequence[Tensor], axis: int, per_row: int, room: int = 0) -> list[Tensors]:
    """Cut tensors alike along `axis`, where each position needs `per_row` inner elements."""
    length = tensors[0].shape[axis]
    step = max(room, _BLOCK_ELEMENTS) // per_row + 1 if per_row else length + 1
    whole, rest = divmod(length, step)
    sizes = [step] * whole + [rest] * (rest > 0 or whole == 0)
    return list(zip(*(_core.split(x, sizes, axis) for x in tensors), strict=True))


def in_blocks(
    name: str, function: Callable[..., Tensor], rows: Tensors, shared: Tensors, per_row: int
) -> Tensor:
    """Return `function(*rows, *shared)`, which treats each position of axis 0 of `rows` by itself.

    The backward pass runs it again, so that no block's inner values are kept.
    """
    # Each block reads all of `shared`, which smaller blocks would not repay.
    room = 2 * sum(x.size for x in shared)
    if len(rows[0]) * per_row <= max(room, _BLOCK_ELEMENTS):
        return function(*rows, *shared)
    count = len(rows)

    def rule(inputs: Tensors, _: Tensors, arriving: Tensors, __: object) -> list[Tensor]:
        of_rows, totals = [], [_core.full_like(x, 0) for x in inputs[count:]]
        for g, *block in blocks_of((*arriving, *inputs[:count]), 0, per_row, room):
            gradients = pull_back(function, g, *block, *inputs[count:])
            of_rows.append(gradients[:count])
            totals = list(map(_core.add, totals, gradients[count:]))
        return [*(_core.concat(parts, 0) for parts in zip(*of_rows, strict=True)), *totals]

    with _no_grad():
        parts = [function(*block, *shared) for block in blocks_of(rows, 0, per_row, room)]
    return _core.attach_rule(name, rows + shared, [_core.concat(parts, 0)], rule, False)[0]
