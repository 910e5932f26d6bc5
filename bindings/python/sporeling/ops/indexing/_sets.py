"""Distinct values, and arithmetic on positions."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, overload

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._conversion import to_tensor
from sporeling.common._methods import TensorMethods
from sporeling.common._types import DTypeLike, Operand, Pair, Tensors
from sporeling.common.tensor import Tensor
from sporeling.ops.indexing._gather import _require_indices
from sporeling.ops.indexing._sorting import _bisect
from sporeling.ops.machinery._numeric import positions, require_rank, require_room, runs
from sporeling.ops.primitive import _primitive
from sporeling.ops.shapes._shapes import _ints

_Format = Literal["NHWC", "NCHW"]
_Grouping = Callable[[Tensor, bool], Tensors]


def _as_rows(x: Tensor, dim: int | None) -> Tensor:
    """Return a row for each slice along `dim`, or for each element."""
    moved = _core.reshape(x, -1) if dim is None else _core.move_axis(x, dim, 0)
    return _core.reshape(_core.stop_gradient(moved), (len(moved), math.prod(moved.shape[1:])))


def _runs(rows: Tensor, in_full: bool = True) -> Tensors:
    """Return where each run of equal rows starts, the run of each row, and each run's length.

    Unless `in_full`, the last two are empty.
    """
    # One more run begins after the last row.
    begins = _core.full(len(rows) + 1, True, mstype.bool_, rows)
    differs = rows[1:] != rows[:-1]
    begins[1:-1] = differs[:, 0] if rows.shape[1] == 1 else _core.any(differs, 1, False)
    borders = _core.reshape(_core.nonzero(begins), -1)
    starts = borders[:-1]
    if not in_full:
        return starts, starts[:0], starts[:0]
    begins[0] = False
    return starts, _core.cumsum(_core.cast(begins[:-1], mstype.int64), 0), borders[1:] - starts


def _inverse(order: Tensor) -> Tensor:
    result = _core.full_like(order, 0)
    result[order] = positions(order.size, order)
    return result


def _row_order(rows: Tensor) -> Tensor:
    """Return the stable order that sorts rows by their first column, then their second..."""
    order = positions(len(rows), rows)
    for column in reversed(_core.unbind(rows, 1)):
        order = order[_core.sort(column[order], 0, False)[1]]
    return order


def _groups(rows: Tensor, in_full: bool = True) -> Tensors:
    """Like `_runs`, for all the equal rows wherever they lie. The groups come in sorted order."""
    if rows.shape[1] == 1:
        rows, order = _core.sort(rows, 0, False)
        order = order[:, 0]
    else:
        rows = rows[order := _row_order(rows)]
    starts, members, sizes = _runs(rows, in_full)
    if in_full:
        members[order] = _core.clone(members)
    return order[starts], members, sizes


def _distinct(x: Tensor, dim: int | None, grouping: _Grouping, inverse: bool, counts: bool) -> Any:
    firsts, members, sizes = grouping(_as_rows(x, dim), inverse or counts)
    if dim is None:
        values = _core.reshape(x, -1)[firsts]
        members = _core.reshape(members, x.shape) if inverse else members
    else:
        values = _core.take(x, firsts, dim)
    extras = [members] * bool(inverse) + [sizes] * bool(counts)
    return (values, *extras) if extras else values


@overload
def _sorted_unique(input: Tensor, sorted: bool = True, *, dim: int | None = None) -> Tensor: ...
@overload
def _sorted_unique(input: Tensor, *flags: int | None, **named: int | None) -> Any: ...
def _sorted_unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """Return the distinct elements or slices in order, and if asked who went where and how many."""
    return _distinct(input, dim, _groups, return_inverse, return_counts)


@overload
def unique_consecutive(input: Tensor, *, dim: int | None = None) -> Tensor: ...
@overload
def unique_consecutive(input: Tensor, *flags: int | None, **named: int | None) -> Any: ...
@check.renamed(x="input", return_idx="return_inverse", axis="dim")
def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Any:
    """Keep one of each run of equal elements or slices; if asked, who went where and how many."""
    return _distinct(input, dim, _runs, return_inverse, return_counts)


def unique(input: Tensor) -> Pair:
    """Return the distinct elements in order of appearance, and each element's place among them."""
    firsts, members, _ = _groups(_as_rows(input, None))
    firsts, order = _core.sort(firsts, 0, False)
    places = _core.reshape(_inverse(order)[members], input.shape)
    index_type = mstype.int64 if input.dtype is mstype.int64 else mstype.int32
    return _core.reshape(input, -1)[firsts], _core.cast(places, index_type)


def unique_with_pad(x: Tensor, pad_num: Operand) -> Pair:
    """Like `unique` for a vector, with the values padded to its length by `pad_num`."""
    values, places = unique(require_rank("UniqueWithPad", "x", x, 1))
    return _core.pad(values, 0, x.size - values.size, pad_num), places


def _isin(x: Tensor, members: Tensor) -> Tensor:
    """Return whether each element of `x` equals one of `members`."""
    ordered = _core.sort(_core.reshape(members, -1), 0, False)[0]
    return (_bisect(ordered, x, True) > _bisect(ordered, x, False)) & (x == x)


def combinations(input: Tensor, r: int = 2, with_replacement: bool = False) -> Tensor:
    """Return a row for each way to choose `r` elements of a vector."""
    length = require_rank("combinations", "input", input, 1).size
    if check.integer("combinations", "r", r) == 0:
        return input[:0]
    count = math.comb(length + r - 1 if with_replacement else length, r)
    require_room((count, r), mstype.int64, input)
    if count == 0:
        return _core.reshape(input[:0], (0, r))
    # Each choice so far is continued by every position that leaves room for the rest.
    gap = int(not with_replacement)
    latest = positions(length - gap * (r - 1), input)
    levels = [(latest, latest)]
    for rest in range(r - 2, -1, -1):
        lengths = length - gap * (rest + 1) - latest
        parents, latest = (
            runs(positions(latest.size, input), lengths, 0),
            runs(latest + gap, lengths),
        )
        levels.append((parents, latest))
    columns, choices = [], positions(count, input)
    for parents, places in reversed(levels):
        columns.append(input[places[choices]])
        choices = parents[choices]
    return _core.stack(columns[::-1], 1)


@_primitive(renamed={"return_idx": "return_inverse", "axis": "dim"})
def UniqueConsecutive(
    input: Tensor,
    *,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Tensors:
    """Return one of each run of equal elements or slices, who went where, and how many did."""
    return unique_consecutive(input, True, True, dim)


@_primitive
def ListDiff(x: Tensor, y: Tensor, *, out_idx: DTypeLike = mstype.int32) -> Pair:
    """Return the elements of the vector `x` that are not in `y`, and their positions."""
    for name, vector in (("x", x), ("y", y)):
        require_rank("ListDiff", name, vector, 1)
    places = _core.reshape(_core.nonzero(~_isin(x, y)), -1)
    return x[places], _core.cast(places, out_idx)


@_primitive
def InvertPermutation(input_x: Sequence[int]) -> tuple[int, ...]:
    """Return the permutation that undoes a tuple of positions."""
    order = _ints(check.typed("InvertPermutation", "input_x", input_x, tuple, list))
    if sorted(order) != list(range(len(order))):
        found = f"each position from 0 on must occur once, but got {input_x}"
        raise ValueError(check.rule("InvertPermutation", found))
    return tuple(sorted(range(len(order)), key=order.__getitem__))


@_primitive
def UnravelIndex(indices: Tensor, dims: Tensor) -> Tensor:
    """Return the coordinates of row-major positions in the shape `dims`, an axis per row."""
    flat, sizes = _require_indices("UnravelIndex", indices), _ints(dims)
    if _core.any((flat < 0) | (flat >= math.prod(sizes)), None, False):
        found = f"the positions must lie within {sizes}, but got {indices}"
        raise ValueError(check.rule("UnravelIndex", found))
    rows = [flat // math.prod(sizes[axis + 1 :]) % size for axis, size in enumerate(sizes)]
    return _core.cast(_core.stack(rows, 0), indices.dtype)


@_primitive
def DataFormatDimMap(
    input_x: Tensor, *, src_format: _Format = "NHWC", dst_format: _Format = "NCHW"
) -> Tensor:
    """Return where the axes `input_x` of `dst_format` lie in `src_format`."""
    places = to_tensor([src_format.index(axis) for axis in dst_format], input_x.dtype, input_x)
    return _core.take(places, input_x, 0)


@_primitive
def DataFormatVecPermute(
    input_x: Tensor, *, src_format: _Format = "NHWC", dst_format: _Format = "NCHW"
) -> Tensor:
    """Put four rows, one per axis of an image, into the order of another format."""
    check.one_of("DataFormatVecPermute", "input_x.shape", input_x.shape, [(4,), (4, 2)])
    return input_x[[src_format.index(axis) for axis in dst_format]]


Unique = _primitive(unique, "Unique")
UniqueWithPad = _primitive(unique_with_pad, "UniqueWithPad")


class _Methods(TensorMethods):
    unique = _sorted_unique
    unique_consecutive = unique_consecutive
    unique_with_pad = unique_with_pad
