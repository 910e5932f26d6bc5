"""Reductions and scans."""

from typing import Any

from sporeling import _core, ops
from sporeling.common import dtype as mstype
from sporeling.common.tensor import Tensor
from sporeling.ops.reduction._extrema import LARGEST, SMALLEST
from sporeling.ops.reduction._reduction import summable
from sporeling.ops.reduction._scan import running_extreme
from sporeling.ops.reduction._statistics import middle

_Pair = tuple[Tensor, Tensor]


def mean(input: Tensor, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """Return the means over `dim`."""
    return _core.mean(input if dtype is None else _core.cast(input, dtype), dim, keepdim)


def prod(input: Tensor, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """Return the products over `dim`. Integers and booleans give int64."""
    return _core.prod(summable(input, dtype), dim, keepdim)


def nansum(input: Tensor, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """Return the sums over `dim`, counting NaN as zero. Integers and booleans give int64."""
    return ops.nansum(summable(input, None), dim, keepdim, dtype=dtype)


def all(input: Tensor, dim: Any = None, keepdim: bool = False) -> Tensor:
    """Return whether every element over `dim` is true."""
    return _core.all(input, dim, keepdim)


def any(input: Tensor, dim: Any = None, keepdim: bool = False) -> Tensor:
    """Return whether some element over `dim` is true."""
    return _core.any(input, dim, keepdim)


def count_nonzero(input: Tensor, dim: Any = None) -> Tensor:
    """Return how many elements over `dim` are not zero, as int64."""
    return ops.count_nonzero(input, dim, False, mstype.int64)


def amax(input: Tensor, dim: Any = (), keepdim: bool = False) -> Tensor:
    """Return the largest elements over `dim`."""
    return _core.amax(input, dim, keepdim)


def amin(input: Tensor, dim: Any = (), keepdim: bool = False) -> Tensor:
    """Return the smallest elements over `dim`."""
    return _core.amin(input, dim, keepdim)


def _extreme(extreme: Any, x: Tensor, dim: Any, keepdim: bool, other: Tensor | None) -> Any:
    if other is not None or isinstance(dim, Tensor):
        return extreme.choose(x, dim if other is None else other)
    return extreme.reduce(x, None, False) if dim is None else extreme.with_position(x, dim, keepdim)


def max(input: Tensor, dim: Any = None, keepdim: bool = False, *, other: Any = None) -> Any:
    """Return the largest element, (values, positions) along `dim`, or `maximum` with a Tensor."""
    return _extreme(LARGEST, input, dim, keepdim, other)


def min(input: Tensor, dim: Any = None, keepdim: bool = False, *, other: Any = None) -> Any:
    """Return the smallest element, (values, positions) along `dim`, or `minimum` with a Tensor."""
    return _extreme(SMALLEST, input, dim, keepdim, other)


def argmin(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """Return the int64 position of the first smallest element along `dim`, or among all."""
    return SMALLEST.position(input, dim, keepdim)


def median(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """Return the lower middle element, or (values, positions) along `dim`."""
    if dim is None:
        return ops.Median(True)(input)[0]
    return middle(input, dim, keepdim)


def var(input: Tensor, dim: Any = None, *, correction: float = 1, keepdim: bool = False) -> Tensor:
    """Return the variances over `dim`, dividing by the count less `correction`."""
    return _core.variance(input, dim, keepdim, correction)


def std(input: Tensor, dim: Any = None, *, correction: float = 1, keepdim: bool = False) -> Tensor:
    """Return the standard deviations over `dim`, dividing by the count less `correction`."""
    return ops.std(input, dim, correction, keepdim)


def var_mean(
    input: Tensor, dim: Any = None, *, correction: float = 1, keepdim: bool = False
) -> _Pair:
    """Return `var` and the means."""
    return ops.var_mean(input, dim, correction, keepdim)


def std_mean(
    input: Tensor, dim: Any = None, *, correction: float = 1, keepdim: bool = False
) -> _Pair:
    """Return `std` and the means."""
    return ops.std_mean(input, dim, correction, keepdim)


def cumsum(input: Tensor, dim: int, dtype: Any = None) -> Tensor:
    """Return the running sums along `dim`. Integers and booleans give int64."""
    return _core.cumsum(summable(input, dtype), dim)


def cummax(input: Tensor, dim: int) -> _Pair:
    """Return the largest element so far along `dim`, and its int64 position."""
    return ops.cummax(input, dim)


def cummin(input: Tensor, dim: int) -> _Pair:
    """Return the smallest element so far along `dim`, and its int64 position."""
    return running_extreme("Cummin", input, dim, _core.less)


def diff(
    input: Tensor,
    n: int = 1,
    dim: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
) -> Tensor:
    """Return the differences of neighbours along `dim`, taken `n` times."""
    return ops.diff(input, n, dim, prepend, append)
