"""Norms of vectors, and the distances and similarities that come from them."""

import math
from collections.abc import Iterator

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common._modes import _no_grad, own_precision
from sporeling.common._types import Axes, MaybeDType, Pair, Tensors
from sporeling.common.tensor import Tensor
from sporeling.ops.linalg._einsum import dots
from sporeling.ops.machinery._in_blocks import blocks_of
from sporeling.ops.machinery._numeric import (
    converted,
    floating,
    narrowed,
    positions,
    promoted,
    require_rank,
    require_room,
    root,
    runs,
    wide,
)
from sporeling.ops.machinery._precision import rounded_once
from sporeling.ops.primitive import _primitive


def length(x: Tensor, axis: Axes = None, keep_dims: bool = False) -> Tensor:
    """Return the 2-norms over `axis`, as float32 unless `x` is float64."""
    return _core.norm(x, axis, keep_dims, 1, 0)


@own_precision
def _norm_by_powers(x: Tensor, order: float, axis: Axes, keep_dims: bool) -> Tensor:
    sizes = _core.abs(x)
    if order == 0:
        return _core.sum(_core.cast(x != 0, x.dtype), axis, keep_dims)
    if order == 1 or (order > 0 and x.size == 0):
        return _core.sum(sizes, axis, keep_dims)
    extreme = _core.amax if order > 0 else _core.amin
    if math.isinf(order):
        return extreme(sizes, axis, keep_dims)
    # In units of the element that counts most, no power leaves the range.
    unit = (extreme if x.size else _core.sum)(_core.stop_gradient(sizes), axis, True)
    unit = _core.where((unit > 0) & (unit < math.inf), unit, 1)
    powers = root(sizes / unit, 1 / order) if 0 < order < 1 else (sizes / unit) ** order
    total = _core.sum(powers, axis, keep_dims)
    norm = root(total, order) if order > 0 else total ** (1 / order)
    return norm * _core.reshape(unit, norm.shape)


def lp_norm(input: Tensor, order: float, axis: Axes = None, keep_dims: bool = False) -> Tensor:
    """Return the norms of any order over `axis`. The gradient at a zero vector is zero."""
    if isinstance(input, Tensor) and input.dtype.is_complex:
        input = _core.abs(input)
    if order == 2:
        return narrowed(length(input, axis, keep_dims), input)
    return narrowed(_norm_by_powers(wide(input), order, axis, keep_dims), input)


def vector_norm(
    x: Tensor,
    ord: float = 2,
    axis: Axes = None,
    keepdims: bool = False,
    *,
    dtype: MaybeDType = None,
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
def EuclideanNorm(x: Tensor, axes: Axes, *, keep_dims: bool = False) -> Tensor:
    """Return the 2-norms over `axes`, in the dtype of `x`."""
    return _core.cast(lp_norm(x, 2, axes, keep_dims), x.dtype)


def bounded_length(x: Tensor, axis: Axes, least_square: float) -> Tensor:
    """Return what `L2Normalize` divides by."""
    return _core.clamp(length(x, axis, True), math.sqrt(max(least_square, 0)), math.inf)


@_primitive
@own_precision
def L2Normalize(x: Tensor, *, axis: int | tuple[int, ...] = 0, epsilon: float = 1e-4) -> Tensor:
    """Divide by the 2-norm over `axis`. `epsilon` is the least that its square counts as.

    The shape and the dtype stay. `axis` is 0 by default, so a batch of row vectors needs `axis=1`.

    >>> normalize = ops.L2Normalize(axis=1)
    >>> print(normalize(Tensor([[3.0, 4.0], [0.0, 0.0]])).asnumpy().round(3))
    [[0.6 0.8]
     [0.  0. ]]
    """
    return narrowed(x / bounded_length(floating("L2Normalize", x), axis, epsilon), x)


def _sum_of_squares(x: Tensor) -> Tensor:
    return _core.sum_of_squares(x, None, False)


@_primitive
@own_precision
def L2Loss(input_x: Tensor) -> Tensor:
    """Return half the sum of the squares."""
    return narrowed(_sum_of_squares(floating("L2Loss", input_x)) / 2, input_x)


@_primitive
def SquareSumAll(x: Tensor, y: Tensor) -> Pair:
    """Return the sum of the squares of each input."""
    return narrowed(_sum_of_squares(x), x), narrowed(_sum_of_squares(y), y)


@rounded_once
def dist(input: Tensor, other: Tensor, p: float = 2) -> Tensor:
    """Return the `p`-norm of `input - other`."""
    return lp_norm(_core.sub(input, other), p)


def _differences(x1: Tensor, x2: Tensor, *alike: Tensor) -> Iterator[Tensors]:
    """Yield some rows of `x1` less every row of `x2`, with the same rows of `alike`."""
    batch = _core.broadcast_shapes("Cdist", x1.shape[:-2], x2.shape[:-2])
    others = _core.unsqueeze(wide(x2), -3)
    for rows, *rest in blocks_of((x1, *alike), -2, math.prod(batch + x2.shape[-2:])):
        yield _core.unsqueeze(wide(rows), -2) - others, *(wide(x)[..., None] for x in rest)


@own_precision
def distance_gradients(g: Tensor, x1: Tensor, x2: Tensor, distances: Tensor, p: float) -> Tensors:
    """Return the gradients of both inputs of `cdist`, from its result and the gradient of that."""
    if p in (1, 2) and x1.device == "CPU" and not _core.is_recording():
        of_x1, of_x2 = _core.distance_gradients(g, x1, x2, distances, p)
        return _core.sum_to_shape(of_x1, x1.shape), _core.sum_to_shape(of_x2, x2.shape)
    of_rows, of_others = [], _core.full_like(wide(x2), 0)
    for gaps, weight, apart in _differences(x1, x2, g, distances):
        if p in (0, 1):
            slopes = _core.sign(gaps) * p
        elif p == math.inf:
            largest = _core.cast(_core.abs(gaps) == apart, gaps.dtype)
            slopes = _core.sign(gaps) * largest / _core.maximum(_core.sum(largest, -1, True), 1)
        elif p == 2:
            slopes, weight = gaps, weight / _core.where(apart == 0, math.inf, apart)
        else:
            slopes = gaps / _core.where(apart == 0, math.inf, apart)
            slopes = _core.sign(slopes) * _core.where(slopes == 0, 1, abs(slopes)) ** (p - 1)
        pulls = slopes * weight
        of_rows.append(_core.sum(pulls, -2, False))
        of_others = of_others - _core.sum(pulls, -3, False)
    of_x1 = _core.sum_to_shape(_core.concat(of_rows, -2), x1.shape)
    return of_x1, _core.sum_to_shape(of_others, x2.shape)


@own_precision
def cdist(x1: Tensor, x2: Tensor, p: float = 2.0) -> Tensor:
    """Return the `p`-norm distance from each row of `x1` to each row of `x2`."""
    require_rank("Cdist", "x1", floating("Cdist", x1), 2, math.inf)
    require_rank("Cdist", "x2", floating("Cdist", x2), 2, math.inf)
    if x1.shape[-1] != x2.shape[-1]:
        found = f"{x1.shape} and {x2.shape}"
        raise ValueError(check.rule("Cdist", f"the rows must have one length, but got {found}"))
    p = check.number("Cdist", "p", p, 0)
    batch = _core.broadcast_shapes("Cdist", x1.shape[:-2], x2.shape[:-2])
    require_room((*batch, x1.shape[-2], x2.shape[-2]), x1.dtype, x1)
    with _no_grad():
        if p in (1, 2, math.inf) and x1.device == "CPU":
            result = _core.distances(x1, x2, p)
        else:
            result = _core.concat([lp_norm(gaps, p, -1) for (gaps,) in _differences(x1, x2)], -2)

    def rule(inputs: Tensors, outputs: Tensors, arriving: Tensors, _: object) -> Tensors:
        return distance_gradients(arriving[0], inputs[0], inputs[1], outputs[0], p)

    return narrowed(_core.attach_rule("Cdist", [x1, x2], [result], rule, True)[0], x1)


def later_rows(x: Tensor, band: int | None = None) -> Tensor:
    """Return the row-major positions, among all pairs of rows, of those that `pdist` lists.

    With `band`, only that many rows come first in a pair.
    """
    count = x.shape[-2]
    rows = positions(count if band is None else band, x)
    return runs(rows * (count + 1) + 1, count - 1 - rows)


def _to_later_rows(band: Tensor, x: Tensor, p: float) -> Tensor:
    distances = _core.flatten(cdist(band, x, p), -2, -1)
    return _core.take(distances, later_rows(x, band.shape[-2]), -1)


def pdist(input: Tensor, p: float = 2.0) -> Tensor:
    """Return the `p`-norm distance from each row to each later one, in one list."""
    count = require_rank("Pdist", "input", input, 2, math.inf).shape[-2]
    # A band of rows need not meet the earlier ones, which spares nearly half the pairs.
    band = max(count // 8, 192)
    if count < 2 * band or _core.is_interpreted():
        return _to_later_rows(input, input, p)
    require_room((*input.shape[:-2], math.comb(count, 2)), input.dtype, input)
    rests = (input[..., first:, :] for first in range(0, count, band))
    return _core.concat([_to_later_rows(x[..., :band, :], x, p) for x in rests], -1)


@_primitive
def Pdist(x: Tensor, *, p: float = 2.0) -> Tensor:
    """Return the `p`-norm distance from each row to each later one, in one list."""
    return pdist(x, p)


@rounded_once
def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-08) -> Tensor:
    """Return the cosines between the vectors along `dim`. No length counts as less than `eps`."""
    x1, x2 = promoted(x1, x2)
    shape = _core.broadcast_shapes("cosine_similarity", x1.shape, x2.shape)
    axis = _core.wrap_axis("cosine_similarity", dim, max(len(shape), 1)) - max(len(shape), 1)

    def vectors(x: Tensor) -> Tensor:
        x = _core.move_axis(_core.reshape(wide(x), (1,) * (-axis - x.ndim) + x.shape), axis, -1)
        return _core.broadcast_to(x, (*x.shape[:-1], shape[axis] if shape else 1))

    a, b = sorted((vectors(x1), vectors(x2)), key=lambda x: x.size)
    # With one of them at unit length, no product leaves the range.
    projections = dots(a / _core.maximum(length(a, -1, True), eps), b)
    return narrowed(projections / _core.maximum(length(b, -1), eps), x1)


Cdist = _primitive(cdist, "Cdist", attributes_from="p")
