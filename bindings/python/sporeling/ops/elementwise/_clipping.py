"""Limits on the values of tensors and on their norms."""

import math
from collections.abc import Callable, Sequence

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._methods import TensorMethods
from sporeling.common._modes import own_precision
from sporeling.common._types import MaybeDType, MaybeOperand, OneOrMore
from sporeling.common.sparse_tensor import RowTensor, by_rows, held
from sporeling.common.tensor import Tensor, _in_place
from sporeling.ops.elementwise._comparison import isfinite
from sporeling.ops.machinery._numeric import (
    FLOATS,
    converted,
    floating,
    narrowed,
    require_rank,
    tensor,
    wide,
)
from sporeling.ops.primitive import _primitive
from sporeling.ops.reduction._vector_norm import length, lp_norm


def clamp(input: Tensor, min: MaybeOperand = None, max: MaybeOperand = None) -> Tensor:
    """Return `input` kept from `min` to `max`, of which one may be None."""
    if min is not None and max is not None:
        return _core.clamp(input, min, max)
    if min is None and max is None:
        raise ValueError(check.rule("clamp", "'min' or 'max' must be given"))
    if _core.result_type(input, max if min is None else min) in FLOATS:
        low, high = -math.inf if min is None else min, math.inf if max is None else max
        return _core.clamp(input, low, high)
    return _core.maximum(input, min) if max is None else _core.minimum(input, max)


def clamp_(input: Tensor, min: MaybeOperand = None, max: MaybeOperand = None) -> Tensor:
    """Overwrite `input` with the result of `clamp`, and return it."""
    return tensor("clamp_", input).clamp_(min, max)


def _members(op: str, x: Tensor | Sequence[Tensor]) -> list[Tensor]:
    tensors = [x] if isinstance(x, Tensor) else check.typed(op, "x", x, Tensor, tuple, list)
    return [check.typed(op, "x", member, Tensor) for member in tensors]


def _each(op: str, function: Callable[[Tensor], Tensor], x: OneOrMore) -> OneOrMore:
    """Apply `function` to a Tensor, or to each of a sequence of them to make a tuple."""
    return function(x) if isinstance(x, Tensor) else tuple(map(function, _members(op, x)))


def clip_by_value(
    x: OneOrMore, clip_value_min: MaybeOperand = None, clip_value_max: MaybeOperand = None
) -> OneOrMore:
    """Keep a Tensor, or each of several, within bounds that are converted to its dtype.

    A bound is a number or a tensor that broadcasts, and one of the two may be None. Several tensors
    come back as a tuple.

    >>> ops.clip_by_value(Tensor([-3.0, 0.5, 3.0]), -1, 1).tolist()
    [-1.0, 0.5, 1.0]
    """

    def limit(member: Tensor) -> Tensor:
        low = None if clip_value_min is None else _core.tensor_like(clip_value_min, member)
        high = None if clip_value_max is None else _core.tensor_like(clip_value_max, member)
        return clamp(member, low, high)

    def limit_rows(member: Tensor) -> Tensor:
        zero = limit(_core.full((1,) * member.ndim, 0, member.dtype, member.device))
        keeps_zero = zero.size == 1 and zero.ndim == member.ndim and not zero
        return by_rows(limit, member) if keeps_zero else limit(member)

    return _each(
        "clip_by_value", lambda x: limit_rows(x) if isinstance(x, RowTensor) else limit(x), x
    )


def _joint_norm(op: str, x: Tensor | Sequence[Tensor], order: float) -> Tensor:
    members = _members(op, x)
    if order > 0:
        # No rows would have no maximum.
        members = [held(x) if order < math.inf or held(x).size else x for x in members]
    norms = [length(x) if order == 2 else lp_norm(wide(x), order) for x in members]
    if any(norm.dtype is mstype.float64 for norm in norms):
        norms = [_core.cast(norm, mstype.float64) for norm in norms]
    return lp_norm(_core.stack(norms, 0), order)


def _scaled(op: str, x: OneOrMore, factor: Tensor) -> OneOrMore:
    return _each(op, lambda member: by_rows(lambda y: narrowed(y * factor, y), member), x)


@own_precision
def clip_by_global_norm(
    x: OneOrMore, clip_norm: float | Tensor = 1.0, use_norm: None = None
) -> OneOrMore:
    """Scale tensors by one factor, so that the 2-norm of all together is at most `clip_norm`.

    This is the usual way to clip gradients: their direction stays, and so do gradients that are
    short enough. A sequence comes back as a tuple, and each tensor keeps its dtype. `use_norm` must
    be None.

    >>> grads = Tensor([6.0]), Tensor([8.0])  # Their norm is 10.
    >>> [round(g.item(), 3) for g in ops.clip_by_global_norm(grads, 5.0)]
    [3.0, 4.0]
    """
    op = "clip_by_global_norm"
    if use_norm is not None:
        raise ValueError(check.rule(op, f"'use_norm' must be None, but got {use_norm}"))
    if not isinstance(clip_norm, Tensor):
        clip_norm = check.positive(op, "clip_norm", clip_norm)
    if not isinstance(x, Tensor) and not _members(op, x):
        return ()
    return _scaled(op, x, clip_norm / _core.maximum(_joint_norm(op, x, 2), clip_norm))


@own_precision
def clip_by_norm(
    x: OneOrMore, max_norm: float, norm_type: float = 2.0, error_if_nonfinite: bool = False
) -> OneOrMore:
    """Scale tensors by one factor, so that the norm of all together is at most `max_norm`."""
    op = "clip_by_norm"
    if not isinstance(x, Tensor) and not _members(op, x):
        return ()
    norm = _joint_norm(op, x, 2.0 if norm_type is None else float(norm_type))
    if error_if_nonfinite and not isfinite(norm):
        raise RuntimeError(check.rule(op, f"the norm must be finite, but got {norm}"))
    return _scaled(op, x, clamp(max_norm / (norm + 1e-6), None, 1.0))


@_primitive
@own_precision
def ClipByNorm(
    x: Tensor, clip_norm: float | Tensor, *, axis: int | tuple[int, ...] | None = None
) -> Tensor:
    """Scale down the vectors over `axis` whose 2-norm exceeds `clip_norm`."""

    def limit(values: Tensor) -> Tensor:
        values = wide(values)
        return values * (clip_norm / _core.maximum(length(values, axis, True), clip_norm))

    return by_rows(limit, x) if axis is None and getattr(clip_norm, "size", 1) == 1 else limit(x)


@own_precision
def renorm(input: Tensor, p: float, axis: int, maxnorm: float) -> Tensor:
    """Scale down the slices along `axis` whose `p`-norm exceeds `maxnorm`."""
    require_rank("Renorm", "input", floating("Renorm", input), 1, math.inf)
    # The added axis keeps a vector's list of other axes from being empty, which would mean all.
    slices = _core.unsqueeze(wide(input), -1)
    axis = _core.wrap_axis("Renorm", axis, input.ndim)
    others = [i for i in range(slices.ndim) if i != axis]
    norms = lp_norm(slices, check.positive("Renorm", "p", p), others, True)
    maxnorm = check.number("Renorm", "maxnorm", maxnorm, 0)
    factor = _core.where(norms > maxnorm, maxnorm / (norms + 1e-7), 1)
    return narrowed(_core.squeeze(slices * factor, -1), input)


@_primitive
def Renorm(x: Tensor, *, p: float, dim: int, maxnorm: float) -> Tensor:
    """Scale down the slices along `dim` whose `p`-norm exceeds `maxnorm`."""
    return renorm(x, p, dim, maxnorm)


clip = clamp


class _Methods(TensorMethods):
    clamp = clamp
    renorm = renorm

    def clip(
        self: Tensor,
        min: MaybeOperand = None,
        max: MaybeOperand = None,
        dtype: MaybeDType = None,
        *,
        xmin: MaybeOperand = None,
        xmax: MaybeOperand = None,
    ) -> Tensor:
        """Return the values kept from `min` to `max`, formerly called `xmin` and `xmax`."""
        limited = clamp(self, min if xmin is None else xmin, max if xmax is None else xmax)
        return converted(limited, dtype)

    clamp_ = _in_place(clamp)
