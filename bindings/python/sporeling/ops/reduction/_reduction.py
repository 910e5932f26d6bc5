"""Sums, means, products and truth over axes. No axes, as None or (), means all of them."""

import math
from typing import Any

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._methods import TensorMethods
from sporeling.common._modes import own_precision
from sporeling.common._types import Axes, DTypeLike, MaybeDType, MaybeOperand, ShapeLike
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._numeric import FLOATS, INEXACT, converted, floating, narrowed, wide
from sporeling.ops.primitive import _primitive


def summable(x: Tensor, dtype: MaybeDType) -> Tensor:
    """Return `x` as `dtype`. Without one, integers and booleans become int64."""
    if dtype is None and isinstance(x, Tensor) and (x.dtype in INEXACT or x.dtype is mstype.uint64):
        return x
    return _core.cast(x, mstype.int64 if dtype is None else dtype)


@_primitive
def ReduceSum(
    x: Tensor, axis: Axes = (), *, keep_dims: bool = False, skip_mode: bool = False
) -> Tensor:
    """Return the sums over `axis`, in the dtype of `x`. With `skip_mode`, no axes means none.

    `axis` is an int or several, and `()` means all axes. They go from the shape, or with
    `keep_dims` stay with size 1.

    >>> x = Tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
    >>> ops.ReduceSum()(x).item()
    21.0
    >>> ops.ReduceSum(keep_dims=True)(x, 1).tolist()
    [[6.0], [15.0]]
    """
    if skip_mode and not _core.wrap_axes("ReduceSum", axis, max(x.ndim, 1)):
        return x
    return _core.sum(x, axis, keep_dims)


@_primitive
def ReduceMean(x: Tensor, axis: Axes = (), *, keep_dims: bool = False) -> Tensor:
    """Return the means over `axis`, in the dtype of `x`.

    `axis` is an int or several, and `()` means all axes. They go from the shape, or with
    `keep_dims` stay with size 1.

    >>> x = Tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
    >>> ops.ReduceMean()(x).item()
    3.5
    >>> ops.ReduceMean(keep_dims=True)(x, 0).tolist()
    [[2.5, 3.5, 4.5]]
    """
    return _core.mean(x, axis, keep_dims)


@_primitive
def ReduceProd(x: Tensor, axis: Axes = (), *, keep_dims: bool = False) -> Tensor:
    """Return the products over `axis`, in the dtype of `x`."""
    return _core.prod(x, axis, keep_dims)


@_primitive
def ReduceAll(input: Tensor, axis: Axes = None, *, keep_dims: bool = False) -> Tensor:
    """Return whether every element over `axis` is true."""
    return _core.all(input, axis, keep_dims)


@_primitive
def ReduceAny(x: Tensor, axis: Axes = (), *, keep_dims: bool = False) -> Tensor:
    """Return whether some element over `axis` is true."""
    return _core.any(x, axis, keep_dims)


def reduce_sum(x: Tensor, axis: Axes = ()) -> Tensor:
    """Return the sums over `axis`, in the dtype of `x`."""
    return _core.sum(x, axis, False)


def reduce_mean(x: Tensor, axis: Axes = ()) -> Tensor:
    """Return the means over `axis`, in the dtype of `x`."""
    return _core.mean(x, axis, False)


def sum(
    input: Tensor, dim: Axes = None, keepdim: bool = False, *, dtype: MaybeDType = None
) -> Tensor:
    """Return the sums over `dim`. Integers and booleans give int64.

    `dim` is an int or several, and None means all axes. They go from the shape, or with `keepdim`
    stay with size 1. With `dtype`, the input is converted first.

    >>> x = Tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
    >>> ops.sum(x, 1).tolist(), ops.sum(x > 2).item()
    ([6.0, 15.0], 4)
    """
    return _core.sum(summable(input, dtype), dim, keepdim)


def mean(x: Tensor, axis: Axes = None, keep_dims: bool = False) -> Tensor:
    """Return the means over `axis`, in the dtype of `x`.

    `axis` is an int or several, and None means all axes. They go from the shape, or with
    `keep_dims` stay with size 1. Convert integers to floats first, or the fraction is lost.

    >>> x = Tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
    >>> ops.mean(x, 0).tolist(), ops.mean(x, 1, keep_dims=True).shape
    ([2.5, 3.5, 4.5], (2, 1))
    """
    return _core.mean(x, axis, keep_dims)


def prod(
    input: Tensor, axis: Axes = None, keep_dims: bool = False, dtype: MaybeDType = None
) -> Tensor:
    """Return the products over `axis`. Integers and booleans give int64."""
    return _core.prod(summable(input, dtype), axis, keep_dims)


def all(input: Tensor, axis: Axes = None, keep_dims: bool = False) -> Tensor:
    """Return whether every element over `axis` is true."""
    return _core.all(input, axis, keep_dims)


def any(input: Tensor, axis: Axes = None, keep_dims: bool = False) -> Tensor:
    """Return whether some element over `axis` is true."""
    return _core.any(input, axis, keep_dims)


def count_nonzero(
    x: Tensor, axis: Axes = (), keep_dims: bool = False, dtype: DTypeLike = mstype.int32
) -> Tensor:
    """Return how many elements over `axis` are not zero."""
    return _core.sum(_core.cast(_core.cast(x, mstype.bool_), dtype), axis, keep_dims)


@_primitive
def CountNonZero(x: Tensor, *, dims: int | tuple[int, ...] | None = None) -> Tensor:
    """Return how many elements over `dims` are not zero, as int64."""
    return count_nonzero(x, dims, False, mstype.int64)


def nansum(
    input: Tensor, axis: Axes = None, keepdims: bool = False, *, dtype: MaybeDType = None
) -> Tensor:
    """Return the sums over `axis`, counting NaN as zero."""
    if check.typed("nansum", "input", input, Tensor).dtype in FLOATS:
        numbers = _core.nan_to_num(input, 0, math.inf, -math.inf)
    else:
        numbers = _core.where(input != input, False, input)
    if dtype in FLOATS or input.dtype not in FLOATS:
        numbers = converted(numbers, dtype)
    return converted(_core.sum(numbers, axis, keepdims), dtype)


@own_precision
def nanmean(
    input: Tensor, axis: Axes = None, keepdims: bool = False, *, dtype: MaybeDType = None
) -> Tensor:
    """Return the means over `axis` of the elements that are not NaN."""
    x = converted(floating("nanmean", input), dtype)
    return narrowed(nansum(wide(x), axis, keepdims) / sum(x == x, axis, keepdims), x)


@check.renamed(x="input", axis="dim", keep_dims="keepdim")
@own_precision
def logsumexp(input: Tensor, dim: Axes, keepdim: bool = False) -> Tensor:
    """Return `log(sum(exp(input)))` over `dim`, without overflow."""
    x = wide(input)
    peak = _core.stop_gradient((_core.amax if x.size else _core.sum)(x, dim, True))
    peak = _core.where(_core.abs(peak) == math.inf, 0, peak)
    total = _core.sum(_core.exp(x - peak), dim, keepdim)
    # A line of -inf gets a gradient of zero, not 0 / 0.
    total = _core.where(total == 0, -math.inf, _core.log(_core.where(total == 0, 1, total)))
    return narrowed(total + _core.reshape(peak, total.shape), input)


class _Methods(TensorMethods):
    """Each takes the keywords of both its forms: `axis` or `dim`, and either way to keep axes."""

    nanmean = nanmean
    logsumexp = logsumexp

    def sum(
        self: Tensor,
        axis: Axes = None,
        *rest: Any,
        dtype: MaybeDType = None,
        keepdims: bool = False,
        initial: MaybeOperand = None,
        dim: Axes = None,
        keepdim: bool = False,
    ) -> Tensor:
        """Return the sums over `axis`, plus `initial`.

        After the axis come, by position, either `keepdim` or `dtype, keepdims, initial`.

        `axis` is an int or several, and None means all axes. They go from the shape, or with
        `keepdims` stay with size 1. `dim` and `keepdim` are other names for the two. Integers and
        booleans give int64, unless `dtype` is given.

        >>> x = Tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
        >>> x.sum().item(), x.sum(axis=1).tolist(), x.sum(dim=0, keepdim=True).shape
        (21.0, [6.0, 15.0], (1, 3))
        """
        if len(rest) == 1 and isinstance(rest[0], bool):
            keepdim = rest[0]
        elif rest:
            named = dtype, keepdims, initial
            if len(rest) > 3 or named[: len(rest)] != (None, False, None)[: len(rest)]:
                rule = f"after the axis come dtype, keepdims and initial, each once, but got {rest}"
                raise TypeError(check.rule("sum", rule))
            dtype, keepdims, initial = rest + named[len(rest) :]
        x = self if dtype is None and self.dtype in FLOATS else summable(self, dtype)
        total = _core.sum(
            x, axis if dim is None else dim, keepdim if keepdims is False else keepdims
        )
        return total if initial is None else total + _core.tensor_like(initial, total)

    def mean(
        self: Tensor,
        axis: Axes = None,
        keep_dims: bool = False,
        *,
        dim: Axes = None,
        keepdim: bool = False,
        dtype: MaybeDType = None,
    ) -> Tensor:
        """Return the means over `axis`.

        `axis` is an int or several, and None means all axes. They go from the shape, or with
        `keep_dims` stay with size 1. `dim` and `keepdim` are other names for the two. The result
        has this tensor's dtype, so give integers a floating `dtype`.

        >>> x = Tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
        >>> x.mean().item(), x.mean(axis=0).tolist(), x.mean(dim=1, keepdim=True).shape
        (3.5, [2.5, 3.5, 4.5], (2, 1))
        """
        x = self if dtype is None else _core.cast(self, dtype)
        return _core.mean(
            x, axis if dim is None else dim, keepdim if keep_dims is False else keep_dims
        )

    def prod(
        self: Tensor,
        axis: Axes = None,
        keep_dims: bool = False,
        dtype: MaybeDType = None,
        *,
        dim: Axes = None,
        keepdim: bool = False,
    ) -> Tensor:
        """Return the products over `axis`. Integers and booleans give int64."""
        keep = keepdim if keep_dims is False else keep_dims
        return prod(self, axis if dim is None else dim, keep, dtype)

    def all(
        self: Tensor,
        axis: Axes = None,
        keep_dims: bool = False,
        *,
        dim: Axes = None,
        keepdim: bool = False,
    ) -> Tensor:
        """Return whether every element over `axis` is true."""
        keep = keepdim if keep_dims is False else keep_dims
        return _core.all(self, axis if dim is None else dim, keep)

    def any(
        self: Tensor,
        axis: Axes = None,
        keep_dims: bool = False,
        *,
        dim: Axes = None,
        keepdim: bool = False,
    ) -> Tensor:
        """Return whether some element over `axis` is true."""
        keep = keepdim if keep_dims is False else keep_dims
        return _core.any(self, axis if dim is None else dim, keep)

    def count_nonzero(
        self: Tensor,
        axis: Axes = (),
        keep_dims: bool = False,
        dtype: MaybeDType = None,
        *,
        dim: Axes = None,
    ) -> Tensor:
        """Return how many elements over `axis` are not zero, by default as int32."""
        return count_nonzero(self, axis if dim is None else dim, keep_dims, dtype or mstype.int32)

    def nansum(
        self: Tensor,
        axis: Axes = None,
        keepdims: bool = False,
        *,
        dim: Axes = None,
        keepdim: bool = False,
        dtype: MaybeDType = None,
    ) -> Tensor:
        """Return the sums over `axis`, counting NaN as zero."""
        keep = keepdim if keepdims is False else keepdims
        return nansum(self, axis if dim is None else dim, keep, dtype=dtype)

    def sum_to_size(self: Tensor, *size: ShapeLike) -> Tensor:
        """Undo a broadcast from the shape `size` by summing. Integers give int64."""
        return _core.sum_to_shape(summable(self, None), size[0] if len(size) == 1 else size)
