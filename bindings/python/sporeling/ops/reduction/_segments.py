"""Reductions over the rows that share a segment id."""

import math

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._methods import TensorMethods
from sporeling.common._modes import autocast, own_precision
from sporeling.common._types import Ints
from sporeling.common.tensor import Tensor
from sporeling.ops.indexing._gather import _require_indices
from sporeling.ops.machinery._numeric import finite_range, floating, narrowed, require_rank, wide
from sporeling.ops.primitive import _Described, _primitive
from sporeling.ops.shapes._creation import _count

_Count = Ints | None


def _combined(x: Tensor, slots: Tensor, count: int, mode: str, start: float) -> Tensor:
    result = x.new_full((count, *x.shape[slots.ndim :]), start)
    _core.scatter_into(result, [slots], x, 0, False, False, mode)
    return result


def _sizes(x: Tensor, slots: Tensor, count: int) -> Tensor:
    """Return the number of rows in each segment, shaped to broadcast with their results."""
    sizes = _combined(_core.full_like(slots, 1), slots, count, "add", 0)
    return _core.reshape(sizes, (count,) + (1,) * (x.ndim - slots.ndim))


@autocast(None)
def _reduced(
    op: str, x: Tensor, ids: Tensor, count: Ints, mode: str, empty: int | None = None
) -> Tensor:
    """Reduce each segment. `empty` is the maximum or minimum of none, by default a finite limit."""
    ids, count = _require_indices(op, ids), _count(op, "num_segments", count)
    if check.typed(op, "x", x, Tensor).shape[: ids.ndim] != ids.shape:
        found = f"the ids must have the leading sizes of {x.shape}, but got {ids.shape}"
        raise ValueError(check.rule(op, found))
    # Negative ids all go to a spare first segment, which is then dropped.
    slots = _core.maximum(ids, -1) + 1
    if mode in ("add", "mul"):
        return _combined(x, slots, count + 1, mode, int(mode == "mul"))[1:]
    limit = finite_range(x.dtype)[mode == "min"]
    start = math.copysign(math.inf, limit) if x.dtype.is_floating_point else limit
    extremes = _combined(x, slots, count + 1, mode, start)
    vacant = _sizes(x, slots, count + 1) == 0
    return extremes.masked_fill(vacant, limit if empty is None else empty)[1:]


def unsorted_segment_sum(input_x: Tensor, segment_ids: Tensor, num_segments: Ints) -> Tensor:
    """Sum the rows of each segment. Rows with a negative id are left out."""
    return _reduced("UnsortedSegmentSum", input_x, segment_ids, num_segments, "add")


def unsorted_segment_prod(x: Tensor, segment_ids: Tensor, num_segments: Ints) -> Tensor:
    """Multiply the rows of each segment. Rows with a negative id are left out."""
    return _reduced("UnsortedSegmentProd", x, segment_ids, num_segments, "mul")


def unsorted_segment_max(x: Tensor, segment_ids: Tensor, num_segments: Ints) -> Tensor:
    """Return each segment's maximum, or the dtype's lowest finite value for an empty one."""
    return _reduced("UnsortedSegmentMax", x, segment_ids, num_segments, "max")


def unsorted_segment_min(x: Tensor, segment_ids: Tensor, num_segments: Ints) -> Tensor:
    """Return each segment's minimum, or the dtype's highest finite value for an empty one."""
    return _reduced("UnsortedSegmentMin", x, segment_ids, num_segments, "min")


def _in_order(op: str, x: Tensor, segment_ids: Tensor, mode: str, count: _Count = None) -> Tensor:
    ids = _require_indices(op, require_rank(op, "segment_ids", segment_ids, 1))
    if _core.any(ids < _core.pad(ids, 1, -1, 0), None, False):
        raise ValueError(check.rule(op, f"the ids must ascend from 0 or more, but got {ids}"))
    if count is None:
        count = ids[-1] + 1 if ids.size else 0
    return _reduced(op, x, ids, count, mode, empty=0)


def _ascending(op: str, mode: str, summary: str) -> type[_Described[Tensor]]:
    def run(input_x: Tensor, segment_ids: Tensor) -> Tensor:
        return _in_order(op, input_x, segment_ids, mode)

    run.__doc__ = f"{summary} The ids ascend."
    return _primitive(run, op)


@_primitive
@own_precision
def SegmentMean(input_x: Tensor, segment_ids: Tensor) -> Tensor:
    """Return each segment's mean, or 0 for an empty one. The ids ascend."""
    is_float = check.typed("SegmentMean", "input_x", input_x, Tensor).dtype.is_floating_point
    rows = _core.cast(input_x, mstype.float64 if is_float else mstype.int64)
    sums = _in_order("SegmentMean", rows, segment_ids, "add")
    sizes = _core.maximum(_sizes(rows, _core.cast(segment_ids, mstype.int64), len(sums)), 1)
    return _core.cast((_core.div if is_float else _core.trunc_div)(sums, sizes), input_x.dtype)


def sparse_segment_mean(x: Tensor, indices: Tensor, segment_ids: Tensor) -> Tensor:
    """Return the mean of the rows `indices` in each segment. The ids ascend."""
    return SegmentMean()(_core.gather(x, [indices], 0, False, False), segment_ids)


def _over_picked_rows(kind: str, power: float) -> tuple[type[_Described[Tensor]], ...]:
    """Make the two operators that divide each segment's sum by its size to the `power`."""
    name = f"SparseSegment{kind}"

    def counted(x: Tensor, indices: Tensor, segment_ids: Tensor, num_segments: _Count) -> Tensor:
        rows = _core.gather(floating(name, x) if power else x, [indices], 0, False, False)
        sums = _in_order(name, wide(rows) if power else rows, segment_ids, "add", num_segments)
        if not power:
            return sums
        sizes = _core.maximum(_sizes(rows, _core.cast(segment_ids, mstype.int64), len(sums)), 1)
        return narrowed(sums / _core.cast(sizes, sums.dtype) ** power, x)

    def plain(x: Tensor, indices: Tensor, segment_ids: Tensor) -> Tensor:
        return counted(x, indices, segment_ids, None)

    divisor = {0: "", 0.5: ", over the root of their number", 1: ", over their number"}[power]
    counted.__doc__ = plain.__doc__ = f"Sum the rows `indices` by ascending segment id{divisor}."
    return _primitive(plain, name), _primitive(counted, f"{name}WithNumSegments")


SegmentSum = _ascending("SegmentSum", "add", "Sum the rows of each segment.")
SegmentProd = _ascending("SegmentProd", "mul", "Multiply the rows of each segment.")
SegmentMax = _ascending("SegmentMax", "max", "Return each segment's maximum, or 0 if it is empty.")
SegmentMin = _ascending("SegmentMin", "min", "Return each segment's minimum, or 0 if it is empty.")
SparseSegmentSum, SparseSegmentSumWithNumSegments = _over_picked_rows("Sum", 0)
SparseSegmentMean, SparseSegmentMeanWithNumSegments = _over_picked_rows("Mean", 1)
SparseSegmentSqrtN, SparseSegmentSqrtNWithNumSegments = _over_picked_rows("SqrtN", 0.5)
UnsortedSegmentMax = _primitive(unsorted_segment_max, "UnsortedSegmentMax")
UnsortedSegmentMin = _primitive(unsorted_segment_min, "UnsortedSegmentMin")
UnsortedSegmentProd = _primitive(unsorted_segment_prod, "UnsortedSegmentProd")
UnsortedSegmentSum = _primitive(unsorted_segment_sum, "UnsortedSegmentSum")


class _Methods(TensorMethods):
    unsorted_segment_max = unsorted_segment_max
    unsorted_segment_min = unsorted_segment_min
    unsorted_segment_prod = unsorted_segment_prod
