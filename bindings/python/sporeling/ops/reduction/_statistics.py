"""Variances, order statistics and histograms."""

import math
from collections.abc import Callable

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._methods import TensorMethods
from sporeling.common._modes import own_precision
from sporeling.common._types import Axes, Operand, Pair
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._layer_support import shaped, zeros
from sporeling.ops.machinery._numeric import floating, keeps, narrowed, require_rank, tensor, wide
from sporeling.ops.primitive import _primitive
from sporeling.ops.reduction._reduction import count_nonzero


def var(input: Tensor, axis: Axes = None, ddof: float = 0, keepdims: bool = False) -> Tensor:
    """Return the variances over `axis`, dividing by the count less `ddof`."""
    return _core.variance(input, axis, keepdims, ddof)


def _std_of_1x(
    input_x: Tensor, axis: Axes = (), unbiased: bool = True, keep_dims: bool = False
) -> Pair:
    return std_mean(input_x, axis, check.typed("std", "unbiased", unbiased, bool), keep_dims)


@check.formerly(_std_of_1x, "input_x unbiased keep_dims")
def std(input: Tensor, axis: Axes = None, ddof: float = 0, keepdims: bool = False) -> Tensor:
    """Return the standard deviations over `axis`, dividing by the count less `ddof`."""
    return _core.deviation(input, axis, keepdims, ddof)


def var_mean(input: Tensor, axis: Axes = None, ddof: float = 0, keepdims: bool = False) -> Pair:
    """Return `var` and the means."""
    return var(input, axis, ddof, keepdims), _core.mean(narrowed(input, input), axis, keepdims)


def std_mean(input: Tensor, axis: Axes = None, ddof: float = 0, keepdims: bool = False) -> Pair:
    """Return `std` and the means."""
    return std(input, axis, ddof, keepdims), _core.mean(narrowed(input, input), axis, keepdims)


@_primitive
def ReduceStd(
    x: Tensor, *, axis: int | tuple[int, ...] = (), unbiased: bool = True, keep_dims: bool = False
) -> Pair:
    """Return the standard deviations and the means over `axis`."""
    return std_mean(floating("ReduceStd", x), axis, unbiased, keep_dims)


@own_precision
def cov(
    input: Tensor,
    *,
    correction: float = 1,
    fweights: Tensor | None = None,
    aweights: Tensor | None = None,
) -> Tensor:
    """Return the covariances of the rows. Columns repeat `fweights` times and weigh `aweights`."""
    require_rank("cov", "input", input, 0, 2)
    x = wide(input) if input.ndim == 2 else _core.reshape(wide(input), (1, -1))
    ones = _core.full(x.shape[1], 1, x.dtype, x)
    repeats, trust = (ones if w is None else _core.cast(w, x.dtype) for w in (fweights, aweights))
    if not repeats.shape == trust.shape == ones.shape:
        rule = f"the weights must have shape {ones.shape}, but got {repeats.shape}, {trust.shape}"
        raise ValueError(check.rule("cov", rule))
    weights = repeats * trust
    total = weights.sum()
    centred = x - (x * weights).sum(1, keepdims=True) / total
    freedom = _core.maximum(total - correction * (weights * trust).sum() / total, 0)
    covariance = _core.matmul(centred * weights, centred, False, True) / freedom
    return narrowed(_core.squeeze(covariance, None), input)


def middle(x: Tensor, axis: int, keep_dims: bool, ignore_nan: bool = False) -> Pair:
    """Return the lower middle element along `axis`, or else the first NaN, and its position."""
    keep_dims = keeps("Median", keep_dims)
    if tensor("Median", x).ndim == 0:
        return middle(x[None], axis, False, ignore_nan)
    order = _core.sort(_core.stop_gradient(x), axis, False)[1]
    if x.shape[axis] == 0:
        raise ValueError(check.rule("Median", f"axis {axis} is empty in the shape {x.shape}"))
    numbers = count_nonzero(x == x, axis, True, mstype.int64)
    rank = _core.trunc_div(numbers - 1, 2)
    if not ignore_nan:
        rank = _core.where(numbers < x.shape[axis], numbers, rank)
    index = _core.take_along_axis(order, rank, axis)
    value = _core.take_along_axis(x, index, axis)
    return (value, index) if keep_dims else (_core.squeeze(value, axis), _core.squeeze(index, axis))


def _median_of_1x(
    x: Tensor, global_median: bool = False, axis: int = 0, keep_dims: bool = False
) -> Pair:
    return Median(global_median, axis, keep_dims)(x)


@check.formerly(_median_of_1x, "x global_median keep_dims")
def median(input: Tensor, axis: int = -1, keepdims: bool = False) -> Pair:
    """Return the lower middle element along `axis`, and its position."""
    return middle(input, axis, keepdims)


def nanmedian(input: Tensor, axis: int = -1, keepdims: bool = False) -> Pair:
    """Return the lower middle element along `axis` of those that are not NaN, and its position."""
    return middle(input, axis, keepdims, ignore_nan=True)


@_primitive
def Median(
    x: Tensor,
    *,
    global_median: bool = False,
    axis: int = 0,
    keep_dims: bool = False,
    ignore_nan: bool = False,
) -> Pair:
    """Return the lower middle element along `axis` and its position, or that of all and 0."""
    if not global_median:
        return middle(x, axis, keep_dims, ignore_nan)
    if tensor("Median", x).size == 0:
        return _core.mean(x, None, False), _core.full((), 0, mstype.int64, x)
    value, index = middle(_core.reshape(x, -1), 0, False, ignore_nan)
    return value, _core.full_like(index, 0)


@_primitive
@own_precision
def Quantile(
    input: Tensor,
    q: Operand,
    *,
    dim: int | None = None,
    keep_dims: bool = False,
    ignore_nan: bool = False,
) -> Tensor:
    """Return the values that the fractions `q` of the elements lie below, interpolated linearly."""
    x = wide(floating("Quantile", input))
    q = _core.tensor_like(q, _core.empty(0, mstype.float64, x))
    require_rank("Quantile", "q", q, 0, 1)
    if x.size == 0 or not ((q >= 0) & (q <= 1)).all():
        rule = f"elements and 'q' in [0, 1] are needed, but got shape {x.shape} and {q}"
        raise ValueError(check.rule("Quantile", rule))
    shape = _core.sum(x, dim, keep_dims).shape
    lines = _core.reshape(x, -1) if dim is None or x.ndim == 0 else _core.move_axis(x, dim, -1)
    ordered = _core.sort(lines, -1, False)[0]
    numbers = count_nonzero(lines == lines, -1, True, mstype.int64)
    rank = _core.reshape(q, -1) * _core.maximum(numbers - 1, 0)
    if not ignore_nan:
        rank = _core.where(numbers < lines.shape[-1], numbers, rank)
    low, high = (
        _core.take_along_axis(ordered, _core.cast(whole, mstype.int64), -1)
        for whole in (_core.floor(rank), _core.ceil(rank))
    )
    step = _core.where(low == high, 0, high - low)
    result = low + step * _core.cast(rank - _core.floor(rank), x.dtype)
    return narrowed(_core.reshape(_core.move_axis(result, -1, 0), q.shape + shape), input)


def quantile(input: Tensor, q: Operand, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """Return the values that the fractions `q` of the elements lie below, interpolated linearly."""
    return Quantile(axis, keepdims)(input, q)


def nanquantile(
    input: Tensor, q: Operand, axis: int | None = None, keepdims: bool = False
) -> Tensor:
    """Return `quantile` of the elements that are not NaN."""
    return Quantile(axis, keepdims, ignore_nan=True)(input, q)


def _tally(bins: Tensor, count: int, weights: Tensor) -> Tensor:
    """Sum the weights that fall in each of `count` bins. The bin after those is thrown away."""
    totals = _core.full(count + 1, 0, weights.dtype, bins)
    index = _core.reshape(
        bins if bins.dtype is mstype.int32 else _core.cast(bins, mstype.int64), -1
    )
    _core.scatter_into(totals, [index], _core.reshape(weights, -1), 0, False, False, "add")
    return totals[:count]


def _counts(bins: Tensor, count: int) -> Tensor:
    return _tally(
        bins, count, _core.broadcast_to(_core.full((), 1, mstype.int64, bins), bins.shape)
    )


@own_precision
def occurrences(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """Return how often each of 0, 1, 2... occurs, as int64, or the sum of its weights."""
    require_rank("bincount", "input", input, 1)
    if input.dtype.is_floating_point:
        raise TypeError(check.rule("bincount", f"integers are needed, but got {input.dtype}"))
    if input.size and input.min() < 0:
        rule = f"no element may be negative, but got {input.min()}"
        raise ValueError(check.rule("bincount", rule))
    count = check.integer("bincount", "minlength", minlength)
    count = max(count, int(input.max()) + 1 if input.size else 0)
    if weights is None:
        return _counts(input, count)
    if tensor("bincount", weights).shape != input.shape:
        rule = f"one weight per element is needed, but got {weights.shape} and {input.shape}"
        raise ValueError(check.rule("bincount", rule))
    return _tally(input, count, wide(weights))


def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """Return how often each of 0, 1, 2... occurs, as float32, or the sum of its weights."""
    return wide(occurrences(input, weights, minlength))


@_primitive
def Bincount(array: Tensor, size: int | Tensor, weights: Tensor) -> Tensor:
    """Return the sum of the weights of each number below `size`. No weights means ones."""
    count = check.integer("Bincount", "size", int(size))
    if weights.size == 0:
        weights = _core.full(array.shape, 1, weights.dtype, array)
    return _tally(_core.minimum(array, count), count, weights)


@_primitive(check=lambda op: check.integer(op, "num_classes", op.num_classes, 1))
def ConfusionMatrix(
    labels: Tensor,
    predictions: Tensor,
    weights: Tensor | None = None,
    *,
    num_classes: int,
    dtype: str = "int32",
) -> Tensor:
    """Count, or sum the weights of, the samples of each label (row) and prediction (column)."""
    op = "ConfusionMatrix"
    shaped(op, "predictions", predictions, require_rank(op, "labels", labels, 1).shape)
    if weights is None:
        weights = _core.full(labels.shape, 1, mstype.int64, labels)
    totals = zeros((num_classes, num_classes), shaped(op, "weights", weights, labels.shape))
    _core.scatter_into(totals, [labels, predictions], weights, 0, False, False, "add")
    return _core.cast(totals, dtype)


def _bin_of(x: Tensor, bins: int, low: float | Tensor, high: float | Tensor) -> Tensor:
    return _core.clamp(_core.floor((x - low) * bins / (high - low)), 0, bins - 1)


@own_precision
def histc(input: Tensor, bins: int = 100, min: float = 0.0, max: float = 0.0) -> Tensor:
    """Count the elements in equal bins from `min` to `max`, or over their range if those agree."""
    bins = check.integer("histc", "bins", bins, 1)
    low = check.number("histc", "min", min)
    high = check.number("histc", "max", max, low)
    x = _core.cast(_core.stop_gradient(input), mstype.float64)
    if low == high and x.size:
        low, high = float(x.min()), float(x.max())
    if low == high:
        low, high = low - 1, high + 1
    if not math.isfinite(high - low):
        raise ValueError(check.rule("histc", f"the range must be finite, but got [{low}, {high}]"))
    index = _core.where((x >= low) & (x <= high), _bin_of(x, bins, low, high), bins)
    # 16-bit floats could not hold the counts.
    like = wide(input) if input.dtype.is_floating_point else input
    return _core.cast(_counts(index, bins), like.dtype)


@_primitive
def Histogram(x: Tensor, *, bins: int = 100, min: float = 0.0, max: float = 0.0) -> Tensor:
    """Count the elements in equal bins from `min` to `max`, or over their range if those agree."""
    return histc(x, bins, min, max)


@_primitive
@own_precision
def HistogramFixedWidth(x: Tensor, range: Tensor, *, nbins: int, dtype: str = "int32") -> Tensor:
    """Count the elements in equal bins over `range`. Those outside it go to the end bins."""
    nbins = check.integer("HistogramFixedWidth", "nbins", nbins, 1)
    index = _bin_of(_core.cast(x, mstype.float64), nbins, *_core.cast(range, mstype.float64))
    return _core.cast(_counts(_core.where(index != index, nbins, index), nbins), dtype)


def _spread_method(statistic: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def overloads(
        self: Tensor,
        axis: Axes = None,
        ddof: float = 0,
        keepdims: bool = False,
        *,
        dim: Axes = None,
        correction: float | None = None,
        keepdim: bool | None = None,
    ) -> Tensor:
        if dim is None and correction is None and keepdim is None:
            return statistic(self, axis, ddof, keepdims)
        axis, ddof = axis if dim is None else dim, 1 if correction is None else correction
        return statistic(self, axis, ddof, False if keepdim is None else keepdim)

    overloads.__name__ = overloads.__qualname__ = statistic.__name__
    overloads.__doc__ = f"{statistic.__doc__} With the keywords of `mint`, that is 1 by default."
    return overloads


class _Methods(TensorMethods):
    var = _spread_method(var)
    std = _spread_method(std)
    cov = cov
    nanmedian = nanmedian
    quantile = quantile
    nanquantile = nanquantile
    bincount = bincount
    histc = histc

    def median(
        self: Tensor,
        axis: int = -1,
        keepdims: bool = False,
        *,
        dim: int | None = None,
        keepdim: bool = False,
    ) -> Pair:
        """Return the lower middle element along `axis`, and its position."""
        keep = keepdim if keepdims is False else keepdims
        return middle(self, axis if dim is None else dim, keep)
