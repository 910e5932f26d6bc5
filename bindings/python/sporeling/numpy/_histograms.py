"""Counts of values in bins. They are floats, as in MindSpore."""

import math
from collections.abc import Sized
from typing import Any

from sporeling import _arguments as check
from sporeling import _core, ops
from sporeling.common import dtype as mstype
from sporeling.common._modes import own_precision
from sporeling.common._types import MaybeOperand, Operand, Pair
from sporeling.common.tensor import Tensor
from sporeling.numpy._grids import ix_, linspace
from sporeling.numpy._indexing import searchsorted
from sporeling.numpy._operands import as_tensor, as_vector
from sporeling.ops.machinery._numeric import require_rank, wide
from sporeling.ops.reduction._statistics import _counts, _tally


def bincount(
    x: Operand, weights: MaybeOperand = None, minlength: int = 0, length: int | None = None
) -> Tensor:
    """Return how often each of 0, 1, 2... occurs, or its weight. Negative numbers count as 0."""
    weights = None if weights is None else as_tensor(weights)
    counts = ops.bincount(_core.maximum(as_tensor(x), 0), weights, length or minlength)
    return counts[:length]


@own_precision
def histogram_bin_edges(
    a: Operand, bins: Operand = 10, range: MaybeOperand = None, weights: MaybeOperand = None
) -> Tensor:
    """Return the edges of so many equal bins over `range` or the values, or the edges given."""
    op = "histogram_bin_edges"
    if isinstance(bins, str):
        raise NotImplementedError(check.rule(op, f"'bins' is a count or edges, but got {bins!r}"))
    if as_tensor(bins).ndim:
        require_rank(op, "bins", edges := as_tensor(bins), 1)
        if edges.size < 2 or (edges[1:] < edges[:-1]).any():
            raise ValueError(check.rule(op, f"two or more edges must rise, but got {edges}"))
        return edges
    a = wide(as_tensor(a))
    ends: Any = ((a.min(), a.max()) if a.size else (0, 1)) if range is None else range
    low, high = map(float, ends)
    if not 0 <= high - low < math.inf:
        raise ValueError(check.rule(op, f"the range must be finite and rise, but got {low, high}"))
    margin = 0.5 * (low == high)
    count = check.integer(op, "bins", as_tensor(bins).item(), 1)
    return linspace(low - margin, high + margin, count + 1, dtype=a.dtype)


def _per_coordinate(name: str, value: Any, count: int) -> list[Any]:
    if value is None or isinstance(value, int | str):
        return [value] * count
    check.one_of("histogramdd", f"len({name})", len(value), [count])
    return list(value)


@own_precision
def histogramdd(
    sample: Operand,
    bins: Operand = 10,
    range: MaybeOperand = None,
    weights: MaybeOperand = None,
    density: bool = False,
) -> tuple[Tensor, list[Tensor]]:
    """Count points, given as rows or as a list of coordinates, in cells. Return the edges too."""
    if isinstance(sample, tuple | list):
        sample = _core.stack([as_vector(x) for x in sample], 1)
    require_rank("histogramdd", "sample", sample := as_tensor(sample), 1, 2)
    columns = [sample] if sample.ndim == 1 else _core.unbind(sample, 1)
    count = len(columns)
    options = _per_coordinate("bins", bins, count), _per_coordinate("range", range, count)
    edges = [histogram_bin_edges(*given) for given in zip(columns, *options, strict=True)]
    shape = [len(ends) - 1 for ends in edges]
    cell = _core.full(len(sample), 0, mstype.int64, sample)
    inside = _core.full(len(sample), True, mstype.bool_, sample)
    for x, ends, count in zip(columns, edges, shape, strict=True):
        cell = cell * count + searchsorted(ends[1:-1], x, "right")
        inside = inside & (x >= ends[0]) & (x <= ends[-1])
    cell = _core.where(inside, cell, total := math.prod(shape))
    if weights is None:
        counts = wide(_counts(cell, total))
    else:
        check.one_of("histogramdd", "weights.size", as_tensor(weights).size, [len(sample)])
        counts = _tally(cell, total, wide(as_tensor(weights)))
    counts = _core.reshape(counts, shape)
    if density:
        counts = counts / counts.sum()
        for widths in ix_(*map(ops.diff, edges)):
            counts = counts / widths
    return counts, edges


def histogram(
    a: Operand,
    bins: Operand = 10,
    range: MaybeOperand = None,
    weights: MaybeOperand = None,
    density: bool = False,
) -> Pair:
    """Return the count, weight or density in each bin, and the edges. The last bin is closed."""
    counts, edges = histogramdd([a], [bins], None if range is None else [range], weights, density)
    return counts, edges[0]


def histogram2d(
    x: Operand,
    y: Operand,
    bins: Operand = 10,
    range: MaybeOperand = None,
    weights: MaybeOperand = None,
    density: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    """Count points in the cells of a plane. Return the edges along each axis too."""
    shared = isinstance(bins, Sized) and len(bins) != 2
    counts, edges = histogramdd([x, y], [bins] * 2 if shared else bins, range, weights, density)
    return counts, edges[0], edges[1]
