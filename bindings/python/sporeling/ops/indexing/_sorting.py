"""Sorting, ranks and searches in sorted data. Sorts are stable, and NaN is above every number."""

import math
from typing import Any

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._conversion import to_tensor
from sporeling.common._methods import TensorMethods
from sporeling.common._modes import own_precision
from sporeling.common._types import DTypeLike, Ints, Operand, Pair
from sporeling.common.tensor import Tensor
from sporeling.ops.indexing._gather import _require_indices
from sporeling.ops.machinery._numeric import keeps, require_rank
from sporeling.ops.primitive import _primitive
from sporeling.ops.shapes._creation import _count


def sort(input_x: Tensor, axis: int = -1, descending: bool = False) -> Pair:
    """Return the values in order along `axis`, and their int32 positions."""
    values, positions = _core.sort(input_x, axis, descending)
    return values, _core.cast(positions, mstype.int32)


def argsort(input: Tensor, axis: int = -1, descending: bool = False) -> Tensor:
    """Return the int32 positions that put the values in order along `axis`."""
    return sort(input, axis, descending)[1]


def msort(input: Tensor) -> Tensor:
    """Return the values in order along the first axis."""
    return _core.sort(input, 0, False)[0]


def topk(
    input: Tensor, k: int, dim: int | None = None, largest: bool = True, sorted: bool = True
) -> Pair:
    """Return the `k` largest or smallest values along `dim` in order, and their int32 positions."""
    values, positions = _core.topk(input, k, -1 if dim is None else dim, largest)
    return values, _core.cast(positions, mstype.int32)


def top_k(input_x: Tensor, k: int, sorted: bool = True) -> Pair:
    """Return the `k` largest values along the last axis in order, and their int32 positions."""
    return topk(input_x, k)


def _kthvalue(input: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> Pair:
    """Return the `k`th smallest value along `dim`, counted from 1, and its position."""
    smallest = _core.topk(input, check.integer("kthvalue", "k", k, 1), dim, False)
    values, positions = (_core.narrow(x, dim, -1, 1) if x.ndim else x for x in smallest)
    if keeps("kthvalue", keepdim):
        return values, positions
    return values.squeeze(dim), positions.squeeze(dim)


def intopk(x1: Tensor, x2: Tensor, k: int) -> Tensor:
    """Return, per row of scores, whether fewer than `k` beat that of the class in `x2`."""
    rows, classes = require_rank("InTopK", "x1", x1, 2).shape
    labels = _require_indices("InTopK", require_rank("InTopK", "x2", x2, 1)).reshape(rows, 1)
    known = (labels >= 0) & (labels < classes)
    scores = _core.take_along_axis(x1, _core.where(known, labels, 0), 1)
    beaten_by = _core.sum(_core.cast(x1 > scores, mstype.int32), 1, True)
    return _core.squeeze(known & (beaten_by < k) & (scores == scores), 1)


# Up to this many, comparing every pair costs less than the calls of a bisection.
_FEW_PAIRS = 8192


def _bisect(ordered: Tensor, values: Tensor, right: bool) -> Tensor:
    """Count, by bisection, the elements of each ordered row that come before each value."""
    length = require_rank("SearchSorted", "sorted_sequence", ordered, 1, math.inf).shape[-1]
    check.typed("SearchSorted", "values", values, Tensor)
    if ordered.ndim > 1 and ordered.shape[:-1] != values.shape[:-1]:
        found = f"all but the last axis must agree, but got {ordered.shape} and {values.shape}"
        raise ValueError(check.rule("SearchSorted", found))
    ordered = _core.stop_gradient(ordered)
    wanted = _core.reshape(values, -1) if ordered.ndim == 1 else values
    is_nan = wanted != wanted

    def precede(found: Tensor, wanted: Tensor, is_nan: Tensor) -> Tensor:
        if right:
            return (found <= wanted) | is_nan
        return (found < wanted) | (is_nan & (found == found))

    if length * wanted.size <= _FEW_PAIRS and not _core.is_interpreted():
        marks = precede(ordered[..., None, :], wanted[..., None], is_nan[..., None])
        return _core.reshape(_core.sum(_core.cast(marks, mstype.int64), -1, False), values.shape)
    count = _core.full(wanted.shape, 0, mstype.int64, wanted)
    for bit in reversed(range(length.bit_length())):
        probe = _core.minimum(count + (1 << bit), length)
        found_value = _core.take_along_axis(ordered, probe - 1, -1)
        count = _core.where(precede(found_value, wanted, is_nan), probe, count)
    return _core.reshape(count, values.shape)


def searchsorted(
    sorted_sequence: Tensor,
    values: Operand,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """Return where the values would go in each ordered row: before equal ones, or `right` after."""
    sides = (None, "right") if right else (None, "left", "right")
    check.one_of("searchsorted", "side", side, sides)
    if sorter is not None:
        sorted_sequence = _core.take_along_axis(sorted_sequence, sorter, -1)
    if not isinstance(values, Tensor):
        exact = isinstance(values, float) and sorted_sequence.dtype.is_floating_point
        values = to_tensor(values, sorted_sequence.dtype if exact else None, sorted_sequence)
    places = _bisect(sorted_sequence, values, right or side == "right")
    return _core.cast(places, mstype.int32) if out_int32 else places


@own_precision
def bucketize(input: Tensor, boundaries: Operand, *, right: bool = False) -> Tensor:
    """Return the int32 number of boundaries below each element, or with `right` not above it."""
    dtype = check.typed("bucketize", "input", input, Tensor).dtype
    edges = to_tensor(boundaries, dtype if dtype.is_floating_point else mstype.float64, input)
    require_rank("bucketize", "boundaries", edges, 1)
    return searchsorted(edges, _core.cast(input, edges.dtype), out_int32=True, right=right)


@_primitive
def Sort(x: Tensor, *, axis: int = -1, descending: bool = False) -> Pair:
    """Return the values in order along `axis`, and their int32 positions.

    Equal values keep their order, and NaN is above every number.

    >>> values, positions = ops.Sort(descending=True)(Tensor([2.0, 3.0, 1.0]))
    >>> values.tolist(), positions.tolist()
    ([3.0, 2.0, 1.0], [1, 0, 2])
    """
    return sort(x, axis, descending)


@_primitive
def TopK(input_x: Tensor, k: int, *, sorted: bool = True) -> Pair:
    """Return the `k` largest values along the last axis in order, and their int32 positions.

    The largest comes first, whatever `sorted` says. For another axis or for the smallest values,
    see `ops.topk`.

    >>> values, positions = ops.TopK()(Tensor([[1.0, 5.0, 3.0]]), 2)
    >>> values.tolist(), positions.tolist()
    ([[5.0, 3.0]], [[1, 2]])
    """
    return topk(input_x, k)


@_primitive
def NthElement(input: Tensor, n: Ints, *, reverse: bool = False) -> Tensor:
    """Return the value at position `n` of each last axis in ascending, or reverse, order."""
    require_rank("NthElement", "input", input, 1, math.inf)
    return _core.topk(input, _count("NthElement", "n", n) + 1, -1, reverse)[0][..., -1]


def _check_search(op: Any) -> None:
    # MindSpore 1.x had the flag `out_int32` in the place of the dtype.
    if isinstance(op.dtype, bool):
        op.dtype = op.attrs["dtype"] = mstype.int32 if op.dtype else mstype.int64


@_primitive(check=_check_search, renamed={"out_int32": "dtype"})
def SearchSorted(
    sorted_sequence: Tensor,
    values: Tensor,
    sorter: Tensor | None = None,
    *,
    dtype: DTypeLike | bool = mstype.int64,
    right: bool = False,
) -> Tensor:
    """Return where the values would go in each ordered row: before equal ones, or `right` after."""
    return _core.cast(searchsorted(sorted_sequence, values, right=right, sorter=sorter), dtype)


@_primitive
def LowerBound(sorted_x: Tensor, values: Tensor, *, out_type: DTypeLike = mstype.int32) -> Tensor:
    """Return the first place where each value could go in its ordered row."""
    return _core.cast(_bisect(sorted_x, values, False), out_type)


@_primitive
def UpperBound(sorted_x: Tensor, values: Tensor, *, out_type: DTypeLike = mstype.int32) -> Tensor:
    """Return the last place where each value could go in its ordered row."""
    return _core.cast(_bisect(sorted_x, values, True), out_type)


@_primitive
def Bucketize(input: Tensor, *, boundaries: tuple[float, ...]) -> Tensor:
    """Return the int32 number of boundaries that are not above each element."""
    return bucketize(input, boundaries, right=True)


InTopK = _primitive(intopk, "InTopK", attributes_from="k")


class _Methods(TensorMethods):
    def sort(
        self: Tensor,
        dim: int = -1,
        descending: bool = False,
        stable: bool = False,
        *,
        axis: int | None = None,
    ) -> Pair:
        """Return the values in order along `dim`, and their int32 positions."""
        return sort(self, dim if axis is None else axis, descending)

    def argsort(
        self: Tensor,
        dim: int = -1,
        descending: bool = False,
        stable: bool = False,
        *,
        axis: int | None = None,
    ) -> Tensor:
        """Return the int32 positions that put the values in order along `dim`."""
        return argsort(self, dim if axis is None else axis, descending)

    def searchsorted(
        self: Tensor, v: Operand, side: str = "left", sorter: Tensor | None = None
    ) -> Tensor:
        """Return, as int32, where the values `v` would go in this ordered tensor."""
        return searchsorted(self, v, out_int32=True, side=side, sorter=sorter)

    kthvalue = _kthvalue
    msort = msort
    top_k = top_k
    topk = topk
