"""Reductions, scans and norms."""

from collections.abc import Callable
from typing import TypeAlias, overload

from sporeling import _core, ops
from sporeling.common import dtype as mstype
from sporeling.common._types import Axes, MaybeDType, Outputs, Pair
from sporeling.common.tensor import Tensor
from sporeling.ops.reduction._extrema import LARGEST, SMALLEST, _Extreme
from sporeling.ops.reduction._reduction import summable
from sporeling.ops.reduction._statistics import middle

# An axis, or the tensor to compare with.
_Along: TypeAlias = int | Tensor | None
_Order: TypeAlias = float | str | None


def mean(
    input: Tensor, dim: Axes = None, keepdim: bool = False, *, dtype: MaybeDType = None
) -> Tensor:
    """Return the means over `dim`."""
    return _core.mean(input if dtype is None else _core.cast(input, dtype), dim, keepdim)


def prod(
    input: Tensor, dim: Axes = None, keepdim: bool = False, *, dtype: MaybeDType = None
) -> Tensor:
    """Return the products over `dim`. Integers and booleans give int64."""
    return _core.prod(summable(input, dtype), dim, keepdim)


def nansum(
    input: Tensor, dim: Axes = None, keepdim: bool = False, *, dtype: MaybeDType = None
) -> Tensor:
    """Return the sums over `dim`, counting NaN as zero. Integers and booleans give int64."""
    return ops.nansum(summable(input, None), dim, keepdim, dtype=dtype)


def all(input: Tensor, dim: Axes = None, keepdim: bool = False) -> Tensor:
    """Return whether every element over `dim` is true."""
    return _core.all(input, dim, keepdim)


def any(input: Tensor, dim: Axes = None, keepdim: bool = False) -> Tensor:
    """Return whether some element over `dim` is true."""
    return _core.any(input, dim, keepdim)


def count_nonzero(input: Tensor, dim: Axes = None) -> Tensor:
    """Return how many elements over `dim` are not zero, as int64."""
    return ops.count_nonzero(input, dim, False, mstype.int64)


def amax(input: Tensor, dim: Axes = (), keepdim: bool = False) -> Tensor:
    """Return the largest elements over `dim`."""
    return _core.amax(input, dim, keepdim)


def amin(input: Tensor, dim: Axes = (), keepdim: bool = False) -> Tensor:
    """Return the smallest elements over `dim`."""
    return _core.amin(input, dim, keepdim)


def _extreme(end: _Extreme, x: Tensor, dim: _Along, keepdim: bool, other: Tensor | None) -> Outputs:
    if other is not None:
        return end.choose(x, other)
    if isinstance(dim, Tensor):
        return end.choose(x, dim)
    return end.reduce(x, None, False) if dim is None else end.with_position(x, dim, keepdim)


@overload
def max(input: Tensor, dim: int, keepdim: bool = False) -> Pair: ...
@overload
def max(input: Tensor, dim: Tensor | None = None, *, other: Tensor | None = None) -> Tensor: ...
def max(
    input: Tensor, dim: _Along = None, keepdim: bool = False, *, other: Tensor | None = None
) -> Outputs:
    """Return the largest element, (values, positions) along `dim`, or `maximum` with a Tensor."""
    return _extreme(LARGEST, input, dim, keepdim, other)


@overload
def min(input: Tensor, dim: int, keepdim: bool = False) -> Pair: ...
@overload
def min(input: Tensor, dim: Tensor | None = None, *, other: Tensor | None = None) -> Tensor: ...
def min(
    input: Tensor, dim: _Along = None, keepdim: bool = False, *, other: Tensor | None = None
) -> Outputs:
    """Return the smallest element, (values, positions) along `dim`, or `minimum` with a Tensor."""
    return _extreme(SMALLEST, input, dim, keepdim, other)


def argmin(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """Return the int64 position of the first smallest element along `dim`, or among all."""
    return SMALLEST.position(input, dim, keepdim)


def median(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Outputs:
    """Return the lower middle element, or (values, positions) along `dim`."""
    return ops.Median(True)(input)[0] if dim is None else middle(input, dim, keepdim)


def var(input: Tensor, dim: Axes = None, *, correction: float = 1, keepdim: bool = False) -> Tensor:
    """Return the variances over `dim`, dividing by the count less `correction`."""
    return _core.variance(input, dim, keepdim, correction)


def std(input: Tensor, dim: Axes = None, *, correction: float = 1, keepdim: bool = False) -> Tensor:
    """Return the standard deviations over `dim`, dividing by the count less `correction`."""
    return ops.std(input, dim, correction, keepdim)


def var_mean(
    input: Tensor, dim: Axes = None, *, correction: float = 1, keepdim: bool = False
) -> Pair:
    """Return `var` and the means."""
    return ops.var_mean(input, dim, correction, keepdim)


def std_mean(
    input: Tensor, dim: Axes = None, *, correction: float = 1, keepdim: bool = False
) -> Pair:
    """Return `std` and the means."""
    return ops.std_mean(input, dim, correction, keepdim)


def cumsum(input: Tensor, dim: int, dtype: MaybeDType = None) -> Tensor:
    """Return the running sums along `dim`. Integers and booleans give int64."""
    return _core.cumsum(summable(input, dtype), dim)


def cummax(input: Tensor, dim: int) -> Pair:
    """Return the largest element so far along `dim`, and its int64 position."""
    return ops.cummax(input, dim)


def cummin(input: Tensor, dim: int) -> Pair:
    """Return the smallest element so far along `dim`, and its int64 position."""
    return _core.cummin(input, dim)


def diff(
    input: Tensor,
    n: int = 1,
    dim: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
) -> Tensor:
    """Return the differences of neighbours along `dim`, taken `n` times."""
    return ops.diff(input, n, dim, prepend, append)


def norm(
    input: Tensor,
    p: _Order = "fro",
    dim: Axes = None,
    keepdim: bool = False,
    *,
    dtype: MaybeDType = None,
) -> Tensor:
    """Return the `p`-norms of the elements over `dim`, or for 'nuc' the nuclear norms."""
    measure: Callable[..., Tensor] = ops.norm if p == "nuc" else ops.vector_norm
    return measure(input, 2 if p in ("fro", None) else p, dim, keepdim, dtype=dtype)
