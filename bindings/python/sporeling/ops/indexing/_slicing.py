"""Regular parts of a tensor, and the orders that reverse or rotate it."""

import builtins
from typing import Any

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common._methods import TensorMethods
from sporeling.common._types import OMITTED, Axes, Ints, ShapeLike
from sporeling.common.tensor import Tensor
from sporeling.ops.indexing._gather import _require_indices
from sporeling.ops.machinery._numeric import positions, require_rank
from sporeling.ops.primitive import _primitive
from sporeling.ops.shapes._shapes import _ints


def narrow(input: Tensor, axis: int, start: int, length: int) -> Tensor:
    """Return a view of `length` positions along `axis`, from `start` on."""
    return _core.narrow(input, axis, start, length)


def slice(input_x: Tensor, begin: Ints, size: ShapeLike) -> Tensor:
    """Return a view of the box at `begin`. A size of -1 reaches to the end of its axis.

    `begin` and `size` have an int for every axis.

    >>> x = Tensor([[1, 2, 3], [4, 5, 6]])
    >>> ops.slice(x, (0, 1), (2, -1)).tolist()
    [[2, 3], [5, 6]]
    >>> ops.Slice()(x, (1, 0), (1, 2)).tolist()
    [[4, 5]]
    """
    starts, lengths = (_ints(check.whole(values)) for values in (begin, size))
    shape = check.typed("Slice", "input_x", input_x, Tensor).shape
    if not len(starts) == len(lengths) == len(shape) or min(starts, default=0) < 0:
        found = f"begin {starts} and size {lengths}"
        rule = f"each axis of {shape} needs a size and a start from 0 on, but got {found}"
        raise ValueError(check.rule("Slice", rule))
    for axis, (start, length) in enumerate(zip(starts, lengths, strict=True)):
        if start or length != shape[axis]:
            kept = shape[axis] - start if length == -1 else length
            input_x = _core.narrow(input_x, axis, start, kept)
    return input_x


def _subscripts(rank: int, begin: Ints, end: Ints, strides: Ints, *masks: int) -> tuple:
    """Return what goes between brackets for the arguments of StridedSlice."""
    starts, stops, steps = (_ints(check.whole(values)) for values in (begin, end, strides))
    open_start, open_stop, ellipsis, new_axis, shrink = masks
    if not len(starts) == len(stops) == len(steps) or 0 in steps:
        found = f"{starts}, {stops} and {steps}"
        rule = f"begin, end and strides must be equally long, with no stride 0, but got {found}"
        raise ValueError(check.rule("StridedSlice", rule))
    if min(masks) < 0 or ellipsis & (ellipsis - 1):
        found = f"no mask may be negative or name two ellipses, but got {masks}"
        raise ValueError(check.rule("StridedSlice", found))
    if not any(masks) and len(steps) <= rank:
        return tuple(map(builtins.slice, starts, stops, steps))
    key: list[object] = []
    for i, (start, stop, step) in enumerate(zip(starts, stops, steps, strict=True)):
        bit = 1 << i
        if (ellipsis | new_axis) & bit:
            key.append(... if ellipsis & bit else None)
            continue
        rank -= 1
        bounds = (None if open_start & bit else start, None if open_stop & bit else stop)
        key.append((bounds[0] or 0) if shrink & bit else builtins.slice(*bounds, step))
    if rank < 0:
        found = f"there may be one range per axis at most, but got {-rank} more"
        raise ValueError(check.rule("StridedSlice", found))
    return tuple(key)


def strided_slice(
    input_x: Tensor,
    begin: Ints,
    end: Ints,
    strides: Ints,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Tensor:
    """Index with ranges. Bit i of a mask opens range i, or makes it `...`, None or one position.

    Range i is `begin[i]:end[i]:strides[i]`, and axes without one stay whole. `begin_mask` and
    `end_mask` leave out that bound. `shrink_axis_mask` takes the position `begin[i]` and drops the
    axis. For the primitive, the masks go to the constructor.

    >>> x = Tensor([[1, 2, 3], [4, 5, 6]])
    >>> ops.strided_slice(x, (0, 0), (2, 3), (1, 2)).tolist()  # x[0:2, 0:3:2]
    [[1, 3], [4, 6]]
    >>> ops.StridedSlice(shrink_axis_mask=1)(x, (1, 1), (2, 3), (1, 1)).tolist()  # x[1, 1:3]
    [5, 6]
    """
    rank = check.typed("StridedSlice", "input_x", input_x, Tensor).ndim
    masks = (begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    return input_x[_subscripts(rank, begin, end, strides, *masks)]


def _overwrite(op: str, part: Tensor, src: Tensor) -> None:
    if check.typed(op, "src", src, Tensor).shape != part.shape:
        raise ValueError(check.rule(op, f"'src' must have shape {part.shape}, but got {src.shape}"))
    _core.copy_into(part, src)


def select_scatter(input: Tensor, src: Tensor, axis: int, index: int) -> Tensor:
    """Return a copy in which `src` takes position `index` along `axis`."""
    result = _core.clone(input)
    _overwrite("select_scatter", _core.select(result, axis, index), src)
    return result


def slice_scatter(
    input: Tensor,
    src: Tensor,
    axis: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
) -> Tensor:
    """Return a copy in which `src` takes the range `start:end:step` along `axis`."""
    result = _core.clone(input)
    span = builtins.slice(start, end, check.integer("slice_scatter", "step", step, 1))
    whole = (builtins.slice(None),) * _core.wrap_axis("slice_scatter", axis, input.ndim)
    _overwrite("slice_scatter", result[(*whole, span)], src)
    return result


def flip(input: Tensor, dims: Ints) -> Tensor:
    """Reverse the order along the axes `dims`."""
    return _core.flip(input, dims)


def reverse(x: Tensor, axis: Axes) -> Tensor:
    """Reverse the order along the axes `axis`."""
    return _core.flip(x, axis)


def fliplr(input: Tensor) -> Tensor:
    """Reverse the order along the second axis."""
    return _core.flip(input, 1)


def flipud(input: Tensor) -> Tensor:
    """Reverse the order along the first axis."""
    return _core.flip(input, 0)


def rot90(input: Tensor, k: int, dims: Ints) -> Tensor:
    """Turn by `k` quarters, from the first of the two axes `dims` towards the second."""
    check.typed("rot90", "dims", dims, tuple, list)
    axes = _core.wrap_axes("rot90", dims, check.typed("rot90", "input", input, Tensor).ndim)
    if len(axes) != 2:
        raise ValueError(check.rule("rot90", f"'dims' must name two axes, but got {dims}"))
    turns = check.typed("rot90", "k", k, int) % 4
    flipped = _core.flip(input, ((), axes[1], axes, axes[0])[turns])
    return _core.transpose(flipped, *axes) if turns % 2 else flipped


def roll(input: Tensor, shifts: Ints, dims: Axes = None) -> Tensor:
    """Shift along `dims`, or in row-major order. What leaves one end enters at the other."""
    if dims is None:
        return _core.reshape(roll(_core.reshape(input, -1), shifts, 0), input.shape)
    check.typed("Roll", "input", input, Tensor)
    steps, axes = _ints(shifts), _ints(dims)
    if len(steps) != len(axes):
        rule = f"each axis needs one shift, but got {shifts} for {dims}"
        raise ValueError(check.rule("Roll", rule))
    for step, axis in zip(steps, axes, strict=True):
        length = input.shape[_core.wrap_axis("Roll", axis, input.ndim)]
        moved = step % max(length, 1)
        input = _core.concat(_core.split(input, (length - moved, moved), axis)[::-1], axis)
    return input


def reverse_sequence(x: Tensor, seq_lengths: Tensor, seq_dim: int, batch_dim: int = 0) -> Tensor:
    """Reverse the first `seq_lengths[i]` steps along `seq_dim` of each sample i of `batch_dim`."""
    op = "ReverseSequence"
    axes = _core.wrap_axes(op, (batch_dim, seq_dim), check.typed(op, "x", x, Tensor).ndim)
    samples, steps = (positions(x.shape[axis], x) for axis in axes)
    lengths = _require_indices(op, require_rank(op, "seq_lengths", seq_lengths, 1))[:, None]
    if len(lengths) != len(samples) or _core.any((lengths < 0) | (lengths > len(steps)), (), False):
        found = f"{len(samples)} lengths in [0, {len(steps)}] are needed, but got {seq_lengths}"
        raise _core.OperatorValueError(check.rule(op, found))
    lengths, steps = lengths.int(), steps.int()
    sources = _core.where(steps < lengths, lengths - 1 - steps, steps)
    rows = x.movedim(axes, (0, 1))
    if x.ndim == 2:
        result = _core.take_along_axis(rows, sources, 1)
    else:
        result = _core.gather(rows, [samples[:, None], sources], 0, False, False)
    return result.movedim((0, 1), axes)


@_primitive
def ReverseV2(input: Tensor, *, axis: tuple[int, ...]) -> Tensor:
    """Reverse the order along the axes `axis`.

    `axis` is a tuple or a list. The result is a copy.

    >>> x = Tensor([[1, 2, 3], [4, 5, 6]])
    >>> ops.ReverseV2(axis=[1])(x).tolist()
    [[3, 2, 1], [6, 5, 4]]
    """
    return _core.flip(input, axis)


@_primitive(renamed={"shift": "shifts", "axis": "dims"})
def Roll(input: Tensor, *, shifts: int | tuple[int, ...], dims: Axes = None) -> Tensor:
    """Shift along `dims`, or in row-major order. What leaves one end enters at the other."""
    return roll(input, shifts, dims)


Slice = _primitive(slice, "Slice")
StridedSlice = _primitive(strided_slice, "StridedSlice", attributes_from="begin_mask")
ReverseSequence = _primitive(reverse_sequence, "ReverseSequence", attributes_from="seq_dim")
tensor_slice = slice


class _Methods(TensorMethods):
    def narrow(
        self: Tensor,
        dim: int = OMITTED,
        start: int = OMITTED,
        length: int = OMITTED,
        *,
        axis: int = OMITTED,
    ) -> Tensor:
        """Return a view of `length` positions along `dim`, from `start` on."""
        return _core.narrow(self, axis if dim is None else dim, start, length)

    def select(
        self: Tensor, dim: Any = None, index: Any = None, *, condition: Any = None, y: Any = None
    ) -> Tensor:
        """Return position `index` along `dim`. With `(condition, y)`, this tensor or else `y`."""
        if condition is None and not isinstance(dim, Tensor):
            return _core.select(self, dim, index)
        return _core.where(dim if condition is None else condition, self, index if y is None else y)

    flip = flip
    fliplr = fliplr
    flipud = flipud
    reverse = reverse
    roll = roll
    rot90 = rot90
    select_scatter = select_scatter
    slice_scatter = slice_scatter

    def reverse_sequence(
        self: Tensor, seq_lengths: Tensor, seq_dim: int = 0, batch_dim: int = 0
    ) -> Tensor:
        """Reverse the first `seq_lengths[i]` steps along `seq_dim` of each sample i."""
        return reverse_sequence(self, seq_lengths, seq_dim, batch_dim)
