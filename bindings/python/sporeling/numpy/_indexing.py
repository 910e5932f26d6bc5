"""Picking elements by position or by condition, and applying functions along axes."""

import math
from collections.abc import Callable, Sequence

from sporeling import _arguments as check
from sporeling import _core, ops
from sporeling.common._types import Ints, MaybeOperand, Operand, Operands, ShapeLike, Tensors
from sporeling.common.tensor import Tensor
from sporeling.numpy._operands import along, as_indices, as_tensor, pair, unified
from sporeling.numpy._shapes import broadcast_arrays
from sporeling.ops.indexing._gather import _fitted
from sporeling.ops.machinery._numeric import require_rank
from sporeling.ops.shapes._shapes import _ints

_Pieces = Sequence[Operand | Callable[..., Operand]]


def where(condition: Operand, x: MaybeOperand = None, y: MaybeOperand = None) -> Tensor:
    """Return `x` where the condition is not zero, and `y` elsewhere.

    The three broadcast, and `x` and `y` get a common dtype. Both are needed: for the positions
    at which a condition holds, use `argwhere`.

    >>> x = Tensor([-1.0, 2.0, -3.0])
    >>> ms.numpy.where(x > 0, x, 0).tolist()
    [0.0, 2.0, 0.0]
    """
    if x is None or y is None:
        raise TypeError(check.rule("where", "'x' and 'y' are needed; `argwhere` gives positions"))
    return _core.where(as_tensor(condition, bool), *pair(x, y))


def argwhere(a: Operand) -> Tensor:
    """Return a row of coordinates for each element that is not zero."""
    return _core.nonzero(as_tensor(a))


def select(condlist: Operands, choicelist: Operands, default: Operand = 0) -> Tensor:
    """Return, at each place, the choice whose condition is the first to hold, or `default`."""
    if not 0 < len(condlist) == len(choicelist):
        found = f"each condition needs one choice, but got {len(condlist)} and {len(choicelist)}"
        raise ValueError(check.rule("select", found))
    choices = unified(*choicelist)
    result = _core.tensor_like(default, choices[0])
    for condition, choice in zip(list(condlist)[::-1], choices[::-1], strict=True):
        result = where(condition, choice, result)
    return result


def piecewise(
    x: Operand, condlist: Operands, funclist: _Pieces, *args: object, **kw: object
) -> Tensor:
    """Return the number or function of `x` whose condition holds first; an extra one, if none."""
    x = as_tensor(x)
    pieces = [piece(x, *args, **kw) if callable(piece) else piece for piece in funclist]
    conditions = [*condlist, True] if len(pieces) == len(condlist) + 1 else condlist
    return _core.clone(_core.broadcast_to(select(conditions, pieces), x.shape))


def choose(a: Operand, choices: Operands, mode: str = "clip") -> Tensor:
    """Take each element from that of the `choices` which `a` names at its place."""
    return as_tensor(a).choose(unified(*choices), mode)


def take(a: Operand, indices: Operand, axis: int | None = None, mode: str = "clip") -> Tensor:
    """Pick slices along `axis`, or elements. Positions outside 'clip', 'wrap' or 'raise'."""
    a, axis = along(a, axis)
    indices = as_tensor(indices)
    if mode == "clip":
        length = a.shape[_core.wrap_axis("take", axis, a.ndim)]
        indices = _core.where(indices < 0, indices + length, indices)
    return a.take(indices, axis, mode)


def take_along_axis(arr: Operand, indices: Operand, axis: int | None) -> Tensor:
    """Pick along `axis`, with its own positions for each vector. The other axes broadcast."""
    arr, axis = along(arr, axis)
    axis = _core.wrap_axis("take_along_axis", axis, arr.ndim)
    require_rank("take_along_axis", "indices", indices := as_tensor(indices), arr.ndim)
    others = [(*x.shape[:axis], 1, *x.shape[axis + 1 :]) for x in (arr, indices)]
    shape = _core.broadcast_shapes("take_along_axis", *others)
    arr, indices = (
        _core.broadcast_to(x, (*shape[:axis], x.shape[axis], *shape[axis + 1 :]))
        for x in (arr, indices)
    )
    return _core.take_along_axis(arr, indices, axis)


def searchsorted(a: Operand, v: Operand, side: str = "left", sorter: MaybeOperand = None) -> Tensor:
    """Return where the values would go in an ordered vector: before equal ones, or 'right'."""
    a, v = unified(a, v)
    require_rank("searchsorted", "a", a, 1)
    order = None if sorter is None else as_tensor(sorter)
    return ops.searchsorted(a, v, out_int32=True, side=side, sorter=order)


def digitize(x: Operand, bins: Operand, right: bool = False) -> Tensor:
    """Return the number of each value's bin. The edges rise or fall; `right` closes bins above."""
    require_rank("digitize", "bins", bins := as_tensor(bins), 1)
    side = "left" if right else "right"
    if bins.size and bins[0] > bins[-1]:
        return bins.size - searchsorted(_core.flip(bins, 0), x, side)
    return searchsorted(bins, x, side)


def _strides(op: str, sizes: list[int], order: str) -> list[int]:
    by_rows = check.one_of(op, "order", order, ("C", "F")) == "C"
    return [math.prod(sizes[i + 1 :] if by_rows else sizes[:i]) for i in range(len(sizes))]


def _within(op: str, positions: Tensor, length: int, mode: str) -> Tensor:
    if mode == "raise" and ((positions < 0) | (positions >= length)).any():
        found = f"the positions must be in [0, {length}), but got {positions}"
        raise ValueError(check.rule(op, found))
    return _fitted(op, positions, length, mode, positions)


def ravel_multi_index(
    multi_index: Operands, dims: ShapeLike, mode: str | Sequence[str] = "clip", order: str = "C"
) -> Tensor:
    """Return the flat positions of coordinates in the shape `dims`."""
    op, sizes, coordinates = "ravel_multi_index", _ints(dims), broadcast_arrays(*multi_index)
    modes = [mode] * len(sizes) if isinstance(mode, str) else mode
    if not len(coordinates) == len(sizes) == len(modes):
        found = f"one coordinate and mode per axis of {dims} is needed, but got {len(coordinates)}"
        raise ValueError(check.rule(op, f"{found} and {mode!r}"))
    axes = zip(coordinates, sizes, modes, _strides(op, sizes, order), strict=True)
    flat = ops.addn([_within(op, x, n, rule).long() * stride for x, n, rule, stride in axes])
    return as_indices(flat) if math.prod(sizes) <= 2**31 else flat


def unravel_index(indices: Operand, shape: ShapeLike, order: str = "C") -> Tensors:
    """Return the coordinates of flat positions in `shape`. Those outside are clipped."""
    op, sizes = "unravel_index", _ints(shape)
    given = as_tensor(indices)
    flat = _core.cast(_within(op, given, math.prod(sizes), "clip"), given.dtype)
    strides = _strides(op, sizes, order)
    return tuple(flat // step % n for step, n in zip(strides, sizes, strict=True))


def apply_along_axis(
    func1d: Callable[..., Operand], axis: int, arr: Operand, *args: object, **kwargs: object
) -> Tensor:
    """Call a function on each vector along `axis`. The axes of its result replace that axis."""
    arr = as_tensor(arr)
    axis = _core.wrap_axis("apply_along_axis", axis, arr.ndim)
    *outer, length = (moved := _core.move_axis(arr, axis, -1)).shape
    vectors = _core.unbind(_core.reshape(moved, (math.prod(outer), length)), 0)
    results = _core.stack([as_tensor(func1d(x, *args, **kwargs)) for x in vectors], 0)
    rank = results.ndim - 1
    results = _core.reshape(results, (*outer, *results.shape[1:]))
    return ops.movedim(results, list(range(-rank, 0)), list(range(axis, axis + rank)))


def apply_over_axes(func: Callable[..., Tensor], a: Operand, axes: Ints) -> Tensor:
    """Call `func(a, axis)` for each axis in turn, and put back an axis that it drops."""
    a = as_tensor(a)
    for axis in [_core.wrap_axis("apply_over_axes", axis, a.ndim) for axis in _ints(axes)]:
        result = func(a, axis)
        require_rank("apply_over_axes", "func(a, axis)", result, a.ndim - 1, a.ndim)
        a = result if result.ndim == a.ndim else _core.unsqueeze(result, axis)
    return a
