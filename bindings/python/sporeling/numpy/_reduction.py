"""Sums, extremes and statistics over axes. No axis means all of them."""

import math
from collections.abc import Callable

from sporeling import _arguments as check
from sporeling import _core, ops
from sporeling.common import dtype as mstype
from sporeling.common._modes import own_precision
from sporeling.common._types import Axes, MaybeDType, MaybeOperand, Operand, Outputs
from sporeling.common.tensor import Tensor
from sporeling.numpy._operands import as_floats, as_indices, as_tensor, converted, unified
from sporeling.ops.machinery._numeric import INEXACT, require_rank, wide
from sporeling.ops.machinery._precision import rounded_once
from sporeling.ops.reduction._vector_norm import length


def sum(
    a: Operand,
    axis: Axes = None,
    dtype: MaybeDType = None,
    keepdims: bool = False,
    initial: MaybeOperand = None,
) -> Tensor:
    """Return the sums over one axis, several or all, plus `initial`.

    The elements are converted to `dtype` first. Without one, integers and booleans are summed as
    int64. `keepdims` leaves the summed axes in place, with size 1.

    >>> ms.numpy.sum([[1, 2], [3, 4]], axis=1, keepdims=True).tolist()
    [[3], [7]]
    >>> ms.numpy.sum([True, False, True], initial=10).item()
    12
    """
    a = as_tensor(a, dtype)
    if dtype is None and a.dtype not in INEXACT:
        a = _core.cast(a, mstype.int64)
    total = _core.sum(a, axis, keepdims)
    return converted(total if initial is None else total + initial, dtype)


def trace(
    a: Operand, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: MaybeDType = None
) -> Tensor:
    """Return the sums of a diagonal of the matrices in two axes."""
    return sum(_core.diagonal(as_tensor(a), offset, axis1, axis2), -1, dtype)


def mean(a: Operand, axis: Axes = None, keepdims: bool = False, dtype: MaybeDType = None) -> Tensor:
    """Return the means, by default in the dtype of `a`: truncated, for integers."""
    return _core.mean(as_tensor(a, dtype), axis, keepdims)


@rounded_once
def average(
    x: Operand, axis: Axes = None, weights: MaybeOperand = None, returned: bool = False
) -> Outputs:
    """Return the weighted means, and if `returned` the sums of the weights too."""
    x = as_tensor(x)
    if weights is None:
        result = mean(x, axis)
        count = x.size // (result.size or 1)
        return (result, _core.full_like(result, count)) if returned else result
    x, weights = map(as_floats, unified(x, weights))
    if weights.shape != x.shape:
        if not isinstance(axis, int) or weights.ndim != 1:
            found = f"weights of another shape need one axis, but got {weights.shape} for {x.shape}"
            raise TypeError(check.rule("average", found))
        axis = _core.wrap_axis("average", axis, x.ndim)
        check.one_of("average", "len(weights)", len(weights), [x.shape[axis]])
        weights = _core.reshape(weights, weights.shape + (1,) * (x.ndim - axis - 1))
    total = _core.sum(_core.broadcast_to(weights, x.shape), axis, False)
    result = _core.sum(x * weights, axis, False) / total
    return (result, total) if returned else result


def var(x: Operand, axis: Axes = None, ddof: int = 0, keepdims: bool = False) -> Tensor:
    """Return the variances, with `ddof` fewer than the count as the divisor."""
    return _core.variance(as_floats(x), axis, keepdims, ddof)


def std(x: Operand, axis: Axes = None, ddof: int = 0, keepdims: bool = False) -> Tensor:
    """Return the square roots of `var`."""
    return ops.std(as_floats(x), axis, ddof, keepdims)


def amax(
    a: Operand,
    axis: Axes = None,
    keepdims: bool = False,
    initial: MaybeOperand = None,
    where: Operand = True,
) -> Tensor:
    """Return the largest of `initial` and the elements that `where` marks."""
    return ops.amax(as_tensor(a), axis, keepdims, initial=initial, where=where)


def amin(
    a: Operand,
    axis: Axes = None,
    keepdims: bool = False,
    initial: MaybeOperand = None,
    where: Operand = True,
) -> Tensor:
    """Return the smallest of `initial` and the elements that `where` marks."""
    return ops.amin(as_tensor(a), axis, keepdims, initial=initial, where=where)


max, min = amax, amin


def ptp(x: Operand, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Return the largest elements minus the smallest."""
    return amax(x, axis, keepdims) - amin(x, axis, keepdims)


def argmax(a: Operand, axis: int | None = None) -> Tensor:
    """Return, as int64, where the largest element first occurs along `axis`, or among all."""
    return ops.argmax(as_tensor(a), axis)


def argmin(a: Operand, axis: int | None = None) -> Tensor:
    """Return, as int32, where the smallest element first occurs along `axis`, or among all."""
    return as_indices(ops.argmin(as_tensor(a), axis))


def sometrue(a: Operand, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Return whether any element is not zero."""
    return _core.any(as_tensor(a, bool), axis, bool(keepdims))


def count_nonzero(x: Operand, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Return how many elements are not zero."""
    return as_indices(sum(as_tensor(x, bool), axis, keepdims=keepdims))


def norm(
    x: Operand, ord: float | str | None = None, axis: Axes = None, keepdims: bool = False
) -> Tensor:
    """Return a vector norm over one axis or a matrix norm over two. By default, that of all."""
    x = wide(as_tensor(x))
    if isinstance(ord, str) and len(_core.wrap_axes("norm", axis, x.ndim) or x.shape) < 2:
        raise ValueError(check.rule("norm", f"a vector's order is a number, but got {ord!r}"))
    return ops.norm(x, ord, axis, keepdims)


def nansum(
    a: Operand, axis: Axes = None, dtype: MaybeDType = None, keepdims: bool = False
) -> Tensor:
    """Return the sums of the elements that are not NaN."""
    a = as_tensor(a)
    return sum(_core.where(a == a, a, 0), axis, dtype or a.dtype, bool(keepdims))


def _nan_mean(x: Tensor, present: Tensor, axis: Axes, keepdims: bool, ddof: int = 0) -> Tensor:
    keepdims = bool(keepdims)
    count = _core.cast(sum(present, axis, keepdims=keepdims) - ddof, x.dtype)
    total = _core.sum(_core.where(present, x, 0), axis, keepdims)
    return _core.where(count > 0, total / _core.maximum(count, 1), math.nan)


@own_precision
def nanmean(
    a: Operand, axis: Axes = None, dtype: MaybeDType = None, keepdims: bool = False
) -> Tensor:
    """Return the means of the elements that are not NaN."""
    a = wide(as_tensor(a))
    return converted(_nan_mean(a, a == a, axis, keepdims), dtype)


@own_precision
def nanvar(
    a: Operand, axis: Axes = None, dtype: MaybeDType = None, ddof: int = 0, keepdims: bool = False
) -> Tensor:
    """Return the variances of the elements that are not NaN."""
    a = wide(as_tensor(a))
    deviations = _core.where(a == a, a - nanmean(a, axis, keepdims=True), 0)
    return converted(_nan_mean(_core.square(deviations), a == a, axis, keepdims, ddof), dtype)


@own_precision
def nanstd(
    a: Operand, axis: Axes = None, dtype: MaybeDType = None, ddof: int = 0, keepdims: bool = False
) -> Tensor:
    """Return the square roots of `nanvar`."""
    a, keepdims = wide(as_tensor(a)), bool(keepdims)
    deviations = _core.where(a == a, a - nanmean(a, axis, keepdims=True), 0)
    count = _core.cast(sum(a == a, axis, keepdims=keepdims) - ddof, a.dtype)
    spread = length(deviations, axis, keepdims) * _core.rsqrt(_core.maximum(count, 1))
    return converted(_core.where(count > 0, spread, math.nan), dtype)


def _nan_extreme(
    reduce: Callable[..., Tensor], loser: float, a: Tensor, axis: Axes, keepdims: bool
) -> Tensor:
    if not a.dtype.is_floating_point:
        return reduce(a, axis, bool(keepdims))
    best = reduce(_core.where(a == a, a, loser), axis, bool(keepdims))
    return _core.where(sometrue(a == a, axis, keepdims), best, math.nan)


def nanmax(
    a: Operand, axis: Axes = None, dtype: MaybeDType = None, keepdims: bool = False
) -> Tensor:
    """Return the largest of the elements that are not NaN."""
    return converted(_nan_extreme(_core.amax, -math.inf, as_tensor(a), axis, keepdims), dtype)


def nanmin(
    a: Operand, axis: Axes = None, dtype: MaybeDType = None, keepdims: bool = False
) -> Tensor:
    """Return the smallest of the elements that are not NaN."""
    return converted(_nan_extreme(_core.amin, math.inf, as_tensor(a), axis, keepdims), dtype)


@own_precision
def cov(
    m: Operand,
    y: MaybeOperand = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: MaybeOperand = None,
    aweights: MaybeOperand = None,
    dtype: MaybeDType = None,
) -> Tensor:
    """Return the covariances of the rows of `m` and `y`, or without `rowvar` of their columns."""
    parts = []
    for x in [wide(as_tensor(x)) for x in (m, y) if x is not None]:
        require_rank("cov", "m", x, 0, 2)
        parts.append(ops.atleast_2d(x) if rowvar or x.ndim < 2 else x.T)
    variables = _core.concat(parts, 0)
    correction = int(not bias) if ddof is None else check.typed("cov", "ddof", ddof, int)
    counts = None if fweights is None else as_tensor(fweights, int)
    weights = None if aweights is None else as_tensor(aweights, variables.dtype)
    result = ops.cov(variables, correction=correction, fweights=counts, aweights=weights)
    return converted(_core.squeeze(result, None), dtype)


@own_precision
def corrcoef(
    x: Operand, y: MaybeOperand = None, rowvar: bool = True, dtype: MaybeDType = None
) -> Tensor:
    """Return the correlations of the rows of `x` and `y`, or without `rowvar` of their columns."""
    matrix = ops.atleast_2d(cov(x, y, rowvar))
    spread = _core.sqrt(_core.diagonal(matrix, 0, 0, 1))
    result = _core.clamp(matrix / spread / spread[:, None], -1, 1)
    return converted(_core.squeeze(result, None), dtype)
