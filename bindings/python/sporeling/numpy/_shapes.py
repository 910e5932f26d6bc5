"""The same elements in another shape or order."""

from collections.abc import Callable, Sequence

from sporeling import _arguments as check
from sporeling import _core, ops
from sporeling.common._types import Axes, Ints, Operand, Operands, Outputs, ShapeLike
from sporeling.common.tensor import Tensor
from sporeling.numpy._operands import as_tensor, as_vector
from sporeling.ops.shapes._shapes import _ints


def size(a: Operand, axis: int | None = None) -> int:
    """Return the number of elements, in all or along an axis."""
    a = as_tensor(a)
    return a.size if axis is None else a.shape[_core.wrap_axis("size", axis, a.ndim)]


def reshape(x: Operand, new_shape: ShapeLike) -> Tensor:
    """Return the elements, in row-major order, in a new shape. One size may be -1, for the rest.

    >>> ms.numpy.reshape(ms.numpy.arange(6), (2, -1)).tolist()
    [[0, 1, 2], [3, 4, 5]]
    """
    return _core.reshape(as_tensor(x), new_shape)


def ravel(x: Operand) -> Tensor:
    """Return the elements in one axis."""
    return as_vector(x)


def expand_dims(a: Operand, axis: int | tuple[int, ...] | list[int]) -> Tensor:
    """Insert one axis of size 1, or several, at the given places of the result.

    >>> ms.numpy.expand_dims(ms.numpy.ones((2, 3)), (0, -1)).shape
    (1, 2, 3, 1)
    """
    a = as_tensor(a)
    if not isinstance(axis, tuple | list):
        return _core.unsqueeze(a, axis)
    for place in sorted(_core.wrap_axes("expand_dims", axis, a.ndim + len(axis))):
        a = _core.unsqueeze(a, place)
    return a


def squeeze(a: Operand, axis: Axes = None) -> Tensor:
    """Drop those of the given axes, or of all, that have size 1."""
    return ops.squeeze(as_tensor(a), axis)


def transpose(a: Operand, axes: Axes = None) -> Tensor:
    """Return the axes in the given order, or reversed."""
    a = as_tensor(a)
    return _core.permute(a, list(range(a.ndim))[::-1] if axes is None else axes)


def swapaxes(x: Operand, axis1: int, axis2: int) -> Tensor:
    """Swap two axes."""
    return _core.transpose(as_tensor(x), axis1, axis2)


def moveaxis(a: Operand, source: Ints, destination: Ints) -> Tensor:
    """Move the axes `source` to the places `destination`. The others keep their order."""
    return ops.movedim(as_tensor(a), source, destination)


def rollaxis(x: Operand, axis: int, start: int = 0) -> Tensor:
    """Move an axis to just before the axis `start`."""
    x = as_tensor(x)
    axis = _core.wrap_axis("rollaxis", axis, x.ndim)
    start = check.integer("rollaxis", "start", start, -x.ndim, x.ndim) + x.ndim * (start < 0)
    return _core.move_axis(x, axis, start - (axis < start))


def diagonal(a: Operand, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """Return a diagonal of the matrices in two axes, as the last axis."""
    return _core.diagonal(as_tensor(a), offset, axis1, axis2)


def _each(function: Callable[[Tensor], Tensor], arrays: Operands) -> Outputs:
    results = [function(as_tensor(x)) for x in arrays]
    return results[0] if len(results) == 1 else results


def atleast_1d(*arys: Operand) -> Outputs:
    """Return each input with one axis or more; several as a list."""
    return _each(ops.atleast_1d, arys)


def atleast_2d(*arys: Operand) -> Outputs:
    """Return each input with two axes or more; several as a list. A vector becomes a row."""
    return _each(ops.atleast_2d, arys)


def atleast_3d(*arys: Operand) -> Outputs:
    """Return each input with three axes or more; several as a list."""
    return _each(ops.atleast_3d, arys)


def broadcast_to(array: Operand, shape: ShapeLike) -> Tensor:
    """Repeat axes of size 1, without a copy, to reach `shape`."""
    return _core.broadcast_to(as_tensor(array), shape)


def broadcast_arrays(*args: Operand) -> list[Tensor]:
    """Return the inputs broadcast to their common shape."""
    tensors = [as_tensor(x) for x in args]
    shape: tuple[int, ...] = ()
    for x in tensors:
        shape = _core.broadcast_shapes("broadcast_arrays", shape, x.shape)
    return [_core.broadcast_to(x, shape) for x in tensors]


def flip(m: Operand, axis: Axes = None) -> Tensor:
    """Reverse the order along the given axes, or along all."""
    m = as_tensor(m)
    return _core.flip(m, list(range(m.ndim)) if axis is None else axis)


def flipud(m: Operand) -> Tensor:
    """Reverse the order along the first axis."""
    return flip(m, 0)


def fliplr(m: Operand) -> Tensor:
    """Reverse the order along the second axis."""
    return flip(m, 1)


def rot90(a: Operand, k: int = 1, axes: Sequence[int] = (0, 1)) -> Tensor:
    """Turn by `k` quarters, from the first of two axes towards the second."""
    return ops.rot90(as_tensor(a), k, axes)


def roll(a: Operand, shift: Ints, axis: Axes = None) -> Tensor:
    """Shift along axes, or in row-major order. What leaves one end enters at the other."""
    shifts = _ints(shift)
    if axis is None:
        return ops.roll(as_tensor(a), sum(shifts))
    axes = _ints(axis)
    (count,) = _core.broadcast_shapes("roll", len(shifts), len(axes))
    return ops.roll(as_tensor(a), (shifts * count)[:count], (axes * count)[:count])
