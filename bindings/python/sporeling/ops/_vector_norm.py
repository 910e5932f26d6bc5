"""Norms of vectors, and the distances and similarities that come from them."""

import math
from typing import Any

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common.tensor import Tensor
from sporeling.ops._numeric import (
    converted,
    floating,
    narrowed,
    positions,
    promoted,
    require_rank,
    require_room,
    root,
    wide,
)
from sporeling.ops.primitive import _primitive

__all__ = [
    "Cdist", "EuclideanNorm", "L2Loss", "L2Normalize", "LpNorm", "Pdist", "SquareSumAll", "cdist",
    "cosine_similarity", "dist", "pdist", "vector_norm",
]  # fmt: skip

# How many differences `cdist` holds at a time.
_DIFFERENCES_PER_STEP = 1 << 22


def lp_norm(input: Tensor, order: float, axis: Any = None, keep_dims: bool = False) -> Tensor:
    """Return the norms of any order over `axis`. The gradient at a zero vector is zero."""
    if isinstance(input, Tensor) and input.dtype.is_complex:
        input = _core.abs(input)
    if order == 2:
        return narrowed(root(_core.sum_of_squares(input, axis, keep_dims)), input)
    x = wide(input)
    if order == 0:
        norm = _core.sum(_core.cast(x != 0, x.dtype), axis, keep_dims)
    elif order == 1 or (order == math.inf and x.size == 0):
        norm = _core.sum(_core.abs(x), axis, keep_dims)
    elif math.isinf(order):
        norm = (_core.amax if order > 0 else _core.amin)(_core.abs(x), axis, keep_dims)
    elif order < 0:
        norm = _core.sum(_core.abs(x) ** order, axis, keep_dims) ** (1 / order)
    else:
        powers = root(_core.abs(x), 1 / order) if order < 1 else _core.abs(x) ** order
        norm = root(_core.sum(powers, axis, keep_dims), order)
    return narrowed(norm, input)


def vector_norm(
    x: Tensor, ord: float = 2, axis: Any = None, keepdims: bool = False, *, dtype: Any = None
) -> Tensor:
    """Return the norms of order `ord` over `axis`. Order 0 counts the elements that are not 0."""
    return lp_norm(converted(x, dtype), check.number("vector_norm", "ord", ord), axis, keepdims)


@_primitive
def LpNorm(
    input: Tensor,
    *,
    axis: int | tuple[int, ...],
    p: int = 2,
    keep_dims: bool = False,
    epsilon: float = 1e-12,
) -> Tensor:
    """Return the `p`-norms over `axis`, but no less than `epsilon`."""
    return _core.maximum(lp_norm(floating("LpNorm", input), p, axis, keep_dims), epsilon)


@_primitive
def EuclideanNorm(x: Tensor, axes: Any, *, keep_dims: bool = False) -> Tensor:
    """Return the 2-norms over `axes`, in the dtype of `x`."""
    return _core.cast(lp_norm(x, 2, axes, keep_dims), x.dtype)


@_primitive
def L2Normalize(x: Tensor, *, axis: int | tuple[int, ...] = 0, epsilon: float = 1e-4) -> Tensor:
    """Divide by the 2-norm over `axis`. `epsilon` is the least that its square counts as."""
    squares = _core.sum_of_squares(floating("L2Normalize", x), axis, True)
    return narrowed(x * _core.rsqrt(_core.clamp(squares, epsilon, math.inf)), x)


def _sum_of_squares(x: Tensor) -> Tensor:
    return _core.sum_of_squares(x, None, False)


@_primitive
def L2Loss(input_x: Tensor) -> Tensor:
    """Return half the sum of the squares."""
    return narrowed(_sum_of_squares(floating("L2Loss", input_x)) / 2, input_x)


@_primitive
def SquareSumAll(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Return the sum of the squares of each input."""
    return narrowed(_sum_of_squares(x), x), narrowed(_sum_of_squares(y), y)


def dist(input: Tensor, other: Tensor, p: float = 2) -> Tensor:
    """Return the `p`-norm of `input - other`."""
    return lp_norm(_core.sub(input, other), p)


def cdist(x1: Tensor, x2: Tensor, p: float = 2.0) -> Tensor:
    """Return the `p`-norm distance from each row of `x1` to each row of `x2`."""
    require_rank("Cdist", "x1", floating("Cdist", x1), 2, math.inf)
    require_rank("Cdist", "x2", floating("Cdist", x2), 2, math.inf)
    if x1.shape[-1] != x2.shape[-1]:
        found = f"{x1.shape} and {x2.shape}"
        raise ValueError(check.rule("Cdist", f"the rows must have one length, but got {found}"))
    p = check.number("Cdist", "p", p, 0)
    step = _DIFFERENCES_PER_STEP // (x2.size + 1) + 1 if x1.size else x1.shape[-2] + 1
    whole, rest = divmod(x1.shape[-2], step)
    if whole:
        batch = _core.broadcast_shapes("Cdist", x1.shape[:-2], x2.shape[:-2])
        require_room((*batch, x1.shape[-2], x2.shape[-2]), x1.dtype, x1)
    blocks = _core.split(_core.unsqueeze(wide(x1), -2), [step] * whole + [rest], -3)
    others = _core.unsqueeze(wide(x2), -3)
    return narrowed(_core.concat([lp_norm(rows - others, p, -1) for rows in blocks], -2), x1)


def pdist(input: Tensor, p: float = 2.0) -> Tensor:
    """Return the `p`-norm distance from each row to each later one, in one list."""
    distances = cdist(input, input, p)
    rows = positions(input.shape[-2], input)
    return distances[..., rows[:, None] < rows]


@_primitive
def Pdist(x: Tensor, *, p: float = 2.0) -> Tensor:
    """Return the `p`-norm distance from each row to each later one, in one list."""
    return pdist(x, p)


def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-08) -> Tensor:
    """Return the cosines between the vectors along `dim`. No length counts as less than `eps`."""
    x1, x2 = promoted(x1, x2)
    shape = _core.broadcast_shapes("cosine_similarity", x1.shape, x2.shape)
    a, b = (_core.broadcast_to(wide(x), shape) for x in (x1, x2))
    lengths = _core.maximum(lp_norm(a, 2, dim), eps) * _core.maximum(lp_norm(b, 2, dim), eps)
    return narrowed(_core.sum(a * b, dim, False) / lengths, x1)


Cdist = _primitive(cdist, "Cdist", attributes_from="p")
