"""Running totals, differences, integrals and interpolation along an axis."""

import math
from collections.abc import Callable

from sporeling import _arguments as check
from sporeling import _core, ops
from sporeling.common._modes import own_precision
from sporeling.common._types import Axes, MaybeDType, MaybeOperand, Operand, Outputs
from sporeling.common.tensor import Tensor
from sporeling.numpy._creation import promote_types
from sporeling.numpy._indexing import searchsorted
from sporeling.numpy._operands import along, as_floats, as_tensor, as_vector, unified
from sporeling.ops.machinery._numeric import require_rank, wide


def _accumulated(scan: Callable[..., Tensor], a: Tensor, axis: int, dtype: MaybeDType) -> Tensor:
    dtype = dtype or (a.dtype if a.dtype.is_floating_point or a.itemsize > 2 else int)
    return as_tensor(scan(as_tensor(a, promote_types(a.dtype, dtype)), axis), dtype)


def cumsum(a: Operand, axis: int | None = None, dtype: MaybeDType = None) -> Tensor:
    """Return the running sums along `axis`, or of all elements. Narrow integers become int32."""
    return _accumulated(_core.cumsum, *along(a, axis), dtype)


def cumprod(a: Operand, axis: int | None = None, dtype: MaybeDType = None) -> Tensor:
    """Return the running products along `axis`, or of all. Narrow integers become int32."""
    return _accumulated(_core.cumprod, *along(a, axis), dtype)


def nancumsum(a: Operand, axis: int | None = None, dtype: MaybeDType = None) -> Tensor:
    """Return `cumsum`, with NaN counted as zero."""
    a = as_tensor(a)
    return cumsum(_core.where(a == a, a, False), axis, dtype)


def diff(
    a: Operand,
    n: int = 1,
    axis: int = -1,
    prepend: MaybeOperand = None,
    append: MaybeOperand = None,
) -> Tensor:
    """Return each element minus the one before, `n` times over, after extending the ends."""
    a = as_tensor(a)
    axis = _core.wrap_axis("diff", axis, a.ndim)
    edge = (*a.shape[:axis], 1, *a.shape[axis + 1 :])
    if check.integer("diff", "n", n) == 0:
        return a
    parts = unified(*(x for x in (prepend, a, append) if x is not None))
    a = _core.concat([x if x.ndim else _core.broadcast_to(x, edge) for x in parts], axis)
    return ops.diff(a, n, axis)


def ediff1d(ary: Operand, to_end: MaybeOperand = None, to_begin: MaybeOperand = None) -> Tensor:
    """Return the differences of all the elements, between `to_begin` and `to_end`."""
    steps = ops.diff(as_vector(ary))
    parts = [as_tensor(x, steps.dtype) for x in (to_begin, steps, to_end) if x is not None]
    return _core.concat([as_vector(x) for x in parts], 0)


def _slopes(y: Tensor, spacing: Operand, edge_order: int) -> Tensor:
    """Differentiate along the last axis, through the parabola of each three neighbours."""
    length = check.integer("gradient", "the axis' size", y.shape[-1], edge_order + 1)
    spacing = as_tensor(spacing, y.dtype)
    if spacing.ndim:
        check.one_of("gradient", "the coordinates' shape", spacing.shape, [(length,)])
    gaps = ops.diff(spacing) if spacing.ndim else _core.broadcast_to(spacing, length - 1)
    chords = ops.diff(y) / gaps
    bends = ops.diff(chords) / (gaps[1:] + gaps[:-1])
    first, last = chords[..., :1], chords[..., -1:]
    if edge_order == 2:
        first, last = first - bends[..., :1] * gaps[0], last + bends[..., -1:] * gaps[-1]
    return _core.concat([first, chords[..., :-1] + bends * gaps[:-1], last], -1)


@own_precision
def gradient(f: Operand, *varargs: Operand, axis: Axes = None, edge_order: int = 1) -> Outputs:
    """Estimate the slopes along each axis, given a spacing or coordinates. Several are a list."""
    f = wide(as_tensor(f))
    axes = _core.wrap_axes("gradient", axis, f.ndim) or range(f.ndim)
    if len(varargs) not in (0, 1, len(axes)):
        found = f"0, 1 or {len(axes)} spacings are needed, but got {len(varargs)}"
        raise TypeError(check.rule("gradient", found))
    check.one_of("gradient", "edge_order", edge_order, (1, 2))
    slopes = [
        _core.move_axis(_slopes(_core.move_axis(f, i, -1), spacing, edge_order), -1, i)
        for i, spacing in zip(axes, (varargs or (1,)) * len(axes), strict=False)
    ]
    return slopes[0] if len(slopes) == 1 else slopes


def trapz(y: Operand, x: MaybeOperand = None, dx: float = 1.0, axis: int = -1) -> Tensor:
    """Integrate along `axis` by the trapezoid rule, at the points `x` or `dx` apart."""
    return ops.trapz(as_floats(y), None if x is None else as_floats(x), dx=float(dx), dim=axis)


@own_precision
def unwrap(p: Operand, discont: float = math.pi, axis: int = -1) -> Tensor:
    """Add whole turns to angles, so that no step along `axis` exceeds pi and `discont`."""
    p = wide(as_tensor(p))
    steps = diff(p, axis=axis, prepend=ops.tensor_split(p, [1], axis)[0])
    turns = _core.sign(steps) * _core.ceil(_core.abs(steps) / math.tau - 0.5)
    return p - math.tau * _core.cumsum(_core.where(_core.abs(steps) < discont, 0, turns), axis)


@own_precision
def interp(
    x: Operand, xp: Operand, fp: Operand, left: MaybeOperand = None, right: MaybeOperand = None
) -> Tensor:
    """Join the points (`xp`, `fp`) by lines and read them at `x`. `xp` must rise."""
    x, xp, fp = map(wide, unified(x, xp, fp))
    require_rank("interp", "xp", xp, 1)
    check.one_of("interp", "fp.shape", fp.shape, [xp.shape])
    last = check.integer("interp", "len(xp)", len(xp), 1) - 1
    below = _core.clamp(searchsorted(xp, x, "right") - 1, 0, last)
    above = _core.minimum(below + 1, last)
    gap = xp[above] - xp[below]
    share = (_core.clamp(x, xp[0], xp[-1]) - xp[below]) / _core.where(gap == 0, 1, gap)
    result = fp[below] + share * (fp[above] - fp[below])
    result = _core.where(x < xp[0], fp[0] if left is None else left, result)
    return result if right is None else _core.where(x > xp[-1], right, result)
