"""Running totals and extremes along one axis, and differences and integrals along it."""

import math
from collections.abc import Callable

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._methods import TensorMethods
from sporeling.common._modes import own_precision
from sporeling.common._types import MaybeDType, Pair
from sporeling.common.tensor import Tensor
from sporeling.ops.elementwise._composed_math import logaddexp
from sporeling.ops.machinery._numeric import (
    LIMITS,
    converted,
    floating,
    narrowed,
    require_rank,
    tensor,
    wide,
)
from sporeling.ops.primitive import _primitive
from sporeling.ops.reduction._reduction import summable

_Op = Callable[..., Tensor]


def _shifted(x: Tensor, axis: int, distance: int, fill: float) -> Tensor:
    """Return `x` moved by `distance` towards the end of `axis`, with `fill` in the gap."""
    before = [0] * x.ndim
    before[axis] = min(distance, x.shape[axis])
    return _core.pad(x, before, [-n for n in before], fill)


def _distances(length: int) -> list[int]:
    """Return the steps 1, 2, 4... with which a scan by doubling covers `length` elements."""
    return [1 << step for step in range(max(length - 1, 0).bit_length())]


def _scan(scan: _Op, start: float, x: Tensor, axis: int, exclusive: bool, reverse: bool) -> Tensor:
    axis = _core.item(axis) if isinstance(axis, Tensor) else axis
    if tensor("scan", x).ndim == 0:
        return _core.squeeze(_scan(scan, start, x[None], axis, exclusive, reverse), 0)
    result = scan(_core.flip(x, axis) if reverse else x, axis)
    if exclusive:
        result = _shifted(result, axis, 1, start)
    return _core.flip(result, axis) if reverse else result


def cumsum(x: Tensor, axis: int, dtype: MaybeDType = None) -> Tensor:
    """Return the running sums along `axis`, by default in the dtype of `x`."""
    return _core.cumsum(converted(x, dtype), axis)


def cumprod(input: Tensor, dim: int, dtype: MaybeDType = None) -> Tensor:
    """Return the running products along `dim`. Integers and booleans give int64."""
    return _core.cumprod(summable(input, dtype), dim)


@own_precision
def logcumsumexp(input: Tensor, axis: int) -> Tensor:
    """Return `log(cumsum(exp(input)))` along `axis`, without overflow."""
    total = _core.clone(wide(input))
    axis = _core.wrap_axis("logcumsumexp", axis, max(total.ndim, 1))
    for distance in _distances(total.shape[axis] if total.ndim else 1):
        total = logaddexp(total, _shifted(total, axis, distance, -math.inf))
    return narrowed(total, input)


@_primitive
def CumSum(input: Tensor, axis: int, *, exclusive: bool = False, reverse: bool = False) -> Tensor:
    """Return the running sums: without each element if `exclusive`, from the end if `reverse`."""
    return _scan(_core.cumsum, 0, input, axis, exclusive, reverse)


@_primitive
def CumProd(x: Tensor, axis: int, *, exclusive: bool = False, reverse: bool = False) -> Tensor:
    """Return the running products, with the options of `CumSum`."""
    return _scan(_core.cumprod, 1, x, axis, exclusive, reverse)


@_primitive
def CumulativeLogsumexp(
    x: Tensor, axis: int, *, exclusive: bool = False, reverse: bool = False
) -> Tensor:
    """Return `log(cumsum(exp(x)))`, with the options of `CumSum`."""
    lowest = -LIMITS[floating("CumulativeLogsumexp", x).dtype][1]
    return _scan(logcumsumexp, lowest, x, axis, exclusive, reverse)


def cummax(input: Tensor, axis: int) -> Pair:
    """Return the largest element so far along `axis`, and its int64 position."""
    return _core.cummax(input, axis)


def cummin(input: Tensor, axis: int) -> Pair:
    """Return the smallest element so far along `axis`, and its int32 position."""
    values, index = _core.cummin(input, axis)
    return values, _core.cast(index, mstype.int32)


def _neighbours(op: str, x: Tensor, axis: int) -> Pair:
    """Return `x` without its last element along `axis`, and without its first."""
    length = x.shape[_core.wrap_axis(op, axis, x.ndim)]
    kept = max(length - 1, 0)
    return _core.narrow(x, axis, 0, kept), _core.narrow(x, axis, length - kept, kept)


def diff(
    x: Tensor,
    n: int = 1,
    axis: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
) -> Tensor:
    """Return the differences of neighbours along `axis`, taken `n` times."""
    require_rank("diff", "x", x, 1, math.inf)
    if prepend is not None or append is not None or n == 0:
        x = _core.concat([part for part in (prepend, x, append) if part is not None], axis)
    for _ in range(
        min(check.integer("diff", "n", n), x.shape[_core.wrap_axis("diff", axis, x.ndim)])
    ):
        before, after = _neighbours("diff", x, axis)
        x = after - before
    return x


@own_precision
def trapz(y: Tensor, x: Tensor | None = None, *, dx: float = 1.0, dim: int = -1) -> Tensor:
    """Integrate along `dim` by trapezoids, over the points `x` or in steps of `dx`."""
    left, right = _neighbours("trapz", _core.move_axis(wide(y), dim, -1), -1)
    step = check.number("trapz", "dx", dx)
    if x is None:
        return narrowed((_core.sum(left, -1, False) + _core.sum(right, -1, False)) * (step / 2), y)
    widths = diff(_core.move_axis(wide(x), dim if x.ndim > 1 else 0, -1))
    return narrowed(_core.sum((left + right) * widths, -1, False) / 2, y)


Cummax = _primitive(cummax, "Cummax", attributes_from="axis")
Cummin = _primitive(cummin, "Cummin", attributes_from="axis")


class _Methods(TensorMethods):
    cumprod = cumprod
    logcumsumexp = logcumsumexp
    cummax = cummax
    cummin = cummin
    diff = diff

    def cumsum(
        self: Tensor, axis: int | None = None, dtype: MaybeDType = None, *, dim: int | None = None
    ) -> Tensor:
        """Return the running sums along `axis` or over all. Narrow integers give int32."""
        axis = axis if dim is None else dim
        if dtype is None and self.itemsize < 4 and not self.dtype.is_floating_point:
            dtype = mstype.int32
        return cumsum(_core.reshape(self, -1) if axis is None else self, axis or 0, dtype)
