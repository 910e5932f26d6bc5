"""Joining tensors, cutting them into pieces and repeating them."""

from collections.abc import Sequence

from sporeling import _arguments as check
from sporeling import _core, ops
from sporeling.common._types import Ints, Operand, Operands
from sporeling.common.tensor import Tensor
from sporeling.numpy._operands import along, as_tensor, as_vector


def _parts(arrays: Operands) -> list[Tensor]:
    return [as_tensor(x) for x in arrays]


def concatenate(arrays: Operands, axis: int | None = 0) -> Tensor:
    """Join tensors along an axis that they have, or with None all their elements.

    The sizes of their other axes must agree.

    >>> a, b = Tensor([[1, 2]]), Tensor([[3, 4]])
    >>> ms.numpy.concatenate([a, b]).tolist()
    [[1, 2], [3, 4]]
    >>> ms.numpy.concatenate([a, b], axis=None).tolist()
    [1, 2, 3, 4]
    """
    if axis is None:
        return _core.concat([as_vector(x) for x in arrays], 0)
    return _core.concat(_parts(arrays), axis)


def append(arr: Operand, values: Operand, axis: int | None = None) -> Tensor:
    """Return `arr` followed by `values` along an axis, or all their elements in one."""
    return concatenate((arr, values), axis)


def stack(arrays: Operands, axis: int = 0) -> Tensor:
    """Join tensors of one shape along a new axis."""
    return _core.stack(_parts(arrays), axis)


def hstack(tup: Operands) -> Tensor:
    """Join vectors end to end, and others along their second axis. A lone tensor is returned."""
    return tup if isinstance(tup, Tensor) else ops.hstack(_parts(tup))


def vstack(tup: Operands) -> Tensor:
    """Join along the first axis, with vectors as rows. A lone tensor is returned."""
    return tup if isinstance(tup, Tensor) else ops.vstack(_parts(tup))


def dstack(tup: Operands) -> Tensor:
    """Join along the third axis. A lone tensor is returned."""
    return tup if isinstance(tup, Tensor) else ops.dstack(_parts(tup))


def column_stack(tup: Operands) -> Tensor:
    """Join along the second axis, with vectors as columns. A lone tensor is returned."""
    return tup if isinstance(tup, Tensor) else ops.column_stack(_parts(tup))


def array_split(x: Operand, indices_or_sections: Ints, axis: int = 0) -> Sequence[Tensor]:
    """Cut an axis into a tuple of so many nearly equal pieces, or into a list at the positions."""
    pieces = ops.tensor_split(as_tensor(x), indices_or_sections, axis)
    return list(pieces) if isinstance(indices_or_sections, tuple | list) else pieces


def split(x: Operand, indices_or_sections: Ints, axis: int = 0) -> Sequence[Tensor]:
    """Return what `array_split` does, but a number of pieces must divide the axis."""
    pieces = array_split(x, indices_or_sections, axis)
    if isinstance(pieces, tuple) and pieces[0].shape != pieces[-1].shape:
        found = f"{len(pieces)} pieces must divide axis {axis}, but got shape {as_tensor(x).shape}"
        raise ValueError(check.rule("split", found))
    return pieces


def vsplit(x: Operand, indices_or_sections: Ints) -> Sequence[Tensor]:
    """Apply `split` to the first axis."""
    return split(x, indices_or_sections, 0)


def hsplit(x: Operand, indices_or_sections: Ints) -> Sequence[Tensor]:
    """Apply `split` to the second axis."""
    return split(x, indices_or_sections, 1)


def dsplit(x: Operand, indices_or_sections: Ints) -> Sequence[Tensor]:
    """Apply `split` to the third axis."""
    return split(x, indices_or_sections, 2)


def tile(a: Operand, reps: Ints) -> Tensor:
    """Repeat the whole tensor `reps` times along each axis, counted from the last.

    More counts than axes add axes in front. `repeat` repeats each element instead.

    >>> ms.numpy.tile([1, 2], (2, 2)).tolist()
    [[1, 2, 1, 2], [1, 2, 1, 2]]
    """
    return _core.tile(as_tensor(a), reps)


def repeat(a: Operand, repeats: Ints, axis: int | None = None) -> Tensor:
    """Repeat each slice along `axis`, or each element, a number of times or its own number."""
    a, axis = along(a, axis)
    return ops.repeat_interleave(a, repeats, axis)
