"""Losses on distances and margins, and the reductions that all losses share."""

import math
from typing import Literal

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._modes import own_precision
from sporeling.common.tensor import Tensor
from sporeling.ops.indexing._sorting import _bisect
from sporeling.ops.machinery._layer_support import shaped
from sporeling.ops.machinery._numeric import (
    FLOATS,
    floating,
    narrowed,
    positions,
    precise,
    require_rank,
    wide,
)
from sporeling.ops.machinery._precision import rounded_once
from sporeling.ops.primitive import _primitive
from sporeling.ops.reduction._vector_norm import cosine_similarity, lp_norm

Reduction = Literal["none", "mean", "sum"]


def reduced(op: str, losses: Tensor, reduction: str) -> Tensor:
    """Return the "mean" or the "sum" of the losses, or for "none" all of them."""
    if reduction == "mean":
        return _core.mean(losses, None, False)
    check.one_of(op, "reduction", reduction, ("none", "mean", "sum"))
    return _core.sum(losses, None, False) if reduction == "sum" else losses


def paired(op: str, prediction: Tensor, target: Tensor) -> Tensor:
    """Require floats and a target of their shape, and return the target in their dtype."""
    shaped(op, "target", target, floating(op, prediction).shape)
    return _core.cast(target, prediction.dtype)


def widened_for(op: str, prediction: Tensor, other: Tensor | None) -> Tensor:
    """Require floats. Halves become float32 if `other` is, as labels are under mixed precision."""
    is_half = floating(op, prediction).dtype.itemsize == 2
    is_mixed = is_half and getattr(other, "dtype", None) is mstype.float32
    return wide(prediction) if is_mixed else prediction


def _difference(op: str, input: Tensor, target: Tensor) -> Tensor:
    return check.typed(op, "input", input, Tensor) - check.typed(op, "target", target, Tensor)


@rounded_once
def mse_loss(input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    """Return the squared difference."""
    gaps = _difference("mse_loss", input, target)
    if reduction == "mean":
        return _core.total_of_squares(gaps, True)
    return narrowed(reduced("mse_loss", _core.square(wide(gaps)), reduction), gaps)


@rounded_once
def l1_loss(input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    """Return the absolute difference."""
    return reduced("l1_loss", _core.abs(_difference("l1_loss", input, target)), reduction)


@rounded_once
def smooth_l1_loss(
    input: Tensor, target: Tensor, beta: float = 1.0, reduction: str = "none"
) -> Tensor:
    """Return the absolute difference less `beta / 2`, rounded to a parabola within `beta` of 0."""
    input = widened_for("SmoothL1Loss", input, target)
    target = paired("SmoothL1Loss", input, target)
    is_plain = type(beta) is float and beta > 0
    if not is_plain and check.number("SmoothL1Loss", "beta", beta, 0) == 0:
        return l1_loss(input, target, reduction)
    return reduced("SmoothL1Loss", _core.smooth_l1(input, target, beta), reduction)


@_primitive(check=lambda op: check.number(op, "beta", op.beta, 0), renamed={"sigma": "beta"})
def SmoothL1Loss(
    prediction: Tensor, target: Tensor, *, beta: float = 1.0, reduction: Reduction = "none"
) -> Tensor:
    """Return the absolute difference less `beta / 2`, rounded to a parabola within `beta` of 0."""
    return smooth_l1_loss(prediction, target, beta, reduction)


@rounded_once
def huber_loss(
    input: Tensor, target: Tensor, reduction: str = "mean", delta: float = 1.0
) -> Tensor:
    """Return half the squared difference, continued as a line beyond `delta`."""
    delta = check.positive("huber_loss", "delta", delta)
    losses = _core.smooth_l1(floating("huber_loss", input), target, delta) * delta
    return reduced("huber_loss", losses, reduction)


@rounded_once
def gaussian_nll_loss(
    x: Tensor,
    target: Tensor,
    var: Tensor,
    full: bool = False,
    eps: float = 1e-6,
    reduction: str = "mean",
) -> Tensor:
    """Return minus the log-density of `target` under normals with means `x` and variances `var`."""
    op = "gaussian_nll_loss"
    gaps = _difference(op, floating(op, x), target)
    if floating(op, var).shape == x.shape[:-1]:
        var = var[..., None]
    elif var.shape != x.shape:
        shaped(op, "var", var, (*x.shape[:-1], 1))
    check.typed(op, "full", full, bool)
    # The lower bound changes the value, but the gradient is that of `var` itself.
    dtype, var = _core.result_type(gaps, var), wide(var)
    var = var + _core.stop_gradient(_core.relu(check.positive(op, "eps", eps) - var))
    losses = (_core.log(var) + _core.square(wide(gaps)) / var) / 2
    loss = reduced(op, losses + math.log(2 * math.pi) / 2 if full else losses, reduction)
    return _core.cast(loss, dtype)


@rounded_once
def soft_margin_loss(input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    """Return `log(1 + exp(-target * input))`."""
    losses = _core.softplus(-(paired("SoftMarginLoss", input, target) * input))
    return reduced("SoftMarginLoss", losses, reduction)


@_primitive
def SoftMarginLoss(input: Tensor, target: Tensor, *, reduction: Reduction = "mean") -> Tensor:
    """Return `log(1 + exp(-target * input))`."""
    return soft_margin_loss(input, target, reduction)


@rounded_once
def hinge_embedding_loss(
    inputs: Tensor, targets: Tensor, margin: float = 1.0, reduction: str = "mean"
) -> Tensor:
    """Return the input where the target is 1, and its shortfall from `margin` where it is -1."""
    op = "hinge_embedding_loss"
    signs = paired(op, inputs, targets)
    shortfall = _core.relu(check.number(op, "margin", margin) - inputs)
    losses = _core.where(signs == 1, inputs, _core.where(signs == -1, shortfall, 0))
    return reduced(op, losses, reduction)


@rounded_once
def margin_ranking_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0.0, reduction: str = "mean"
) -> Tensor:
    """Return `max(0, margin - target * (input1 - input2))`."""
    op = "margin_ranking_loss"
    gaps = _difference(op, floating(op, input1), input2)
    lead = gaps * _core.cast(check.typed(op, "target", target, Tensor), gaps.dtype)
    return reduced(op, _core.relu(check.number(op, "margin", margin) - lead), reduction)


@rounded_once
def cosine_embedding_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0.0, reduction: str = "mean"
) -> Tensor:
    """Return 1 - cosine where the target is 1, and its excess over `margin` where it is -1."""
    op = "cosine_embedding_loss"
    cosines = cosine_similarity(input1, paired(op, input1, input2), min(1, input1.ndim - 1))
    excess = _core.relu(cosines - check.number(op, "margin", margin, -1, 1))
    signs = check.typed(op, "target", target, Tensor)
    losses = _core.where(signs == 1, 1 - cosines, _core.where(signs == -1, excess, 0))
    return reduced(op, losses, reduction)


@rounded_once
def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float | Tensor = 1.0,
    p: int = 2,
    eps: float = 1e-6,
    swap: bool = False,
    reduction: str = "mean",
) -> Tensor:
    """Return by how much `negative` fails to be `margin` further from `anchor` than `positive`."""
    op = "TripletMarginLoss"

    def distance(a: Tensor, b: Tensor) -> Tensor:
        gaps = wide(_difference(op, a, b))
        return lp_norm(gaps + eps, p, min(1, gaps.ndim - 1), False)

    apart = distance(anchor, negative)
    if swap:
        apart = _core.minimum(apart, distance(positive, negative))
    loss = reduced(op, _core.relu(distance(anchor, positive) - apart + margin), reduction)
    return _core.cast(loss, anchor.dtype) if anchor.dtype in FLOATS else loss


@_primitive
def TripletMarginLoss(
    x: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: Tensor,
    *,
    p: int = 2,
    swap: bool = False,
    eps: float = 1e-6,
    reduction: Reduction = "mean",
) -> Tensor:
    """Return by how much `negative` fails to be `margin` further from `x` than `positive`."""
    return triplet_margin_loss(x, positive, negative, margin, p, eps, swap, reduction)


@rounded_once
def multi_margin_loss(
    input: Tensor,
    target: Tensor,
    p: int = 1,
    margin: float = 1,
    weight: Tensor | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Return the hinge loss of each row's target class against its other classes."""
    op = "MultiMarginLoss"
    rows, classes = floating(op, require_rank(op, "input", input, 2)).shape
    labels = shaped(op, "target", target, (rows,))[:, None]
    right = _core.gather(input, [labels], 1, True, False)
    hinges = _core.relu(input - right + check.number(op, "margin", margin))
    hinges = _core.where(labels == positions(classes, input), 0, hinges)
    losses = _core.mean(hinges ** check.one_of(op, "p", p, (1, 2)), 1, False)
    if weight is not None:
        losses = losses * _core.take(shaped(op, "weight", weight, (classes,)), target, 0)
    return reduced(op, losses, reduction)


@_primitive
def MultiMarginLoss(
    x: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    p: Literal[1, 2] = 1,
    margin: float = 1.0,
    reduction: Reduction = "mean",
) -> Tensor:
    """Return the hinge loss of each row's target class against its other classes."""
    return multi_margin_loss(x, target, p, margin, weight, reduction)


@_primitive
@own_precision
def MultilabelMarginLoss(
    x: Tensor, target: Tensor, *, reduction: Reduction = "mean"
) -> tuple[Tensor, Tensor]:
    """Return `multilabel_margin_loss`, and 1 for each class that is a target."""
    op = "MultilabelMarginLoss"
    shaped(op, "target", target, floating(op, require_rank(op, "x", x, 1, 2)).shape)
    listed = _core.cumsum(_core.cast(target < 0, mstype.int32), -1) == 0
    labels = _core.where(listed, target, 0)
    chosen = _core.full(x.shape, 0, mstype.int32, x)
    _core.scatter_into(chosen, [labels], listed, -1, True, False, "max")
    lengths = _core.sum(_core.cast(listed, mstype.int64), -1, True)
    longest = int(_core.amax(lengths, None, False)) if x.size else 0
    scores, listed, labels = precise(x), listed[..., :longest], labels[..., :longest]
    # A class pays its distance to each bar below it, so running sums of the sorted bars suffice.
    bars = _core.where(listed, _core.take_along_axis(scores, labels, -1) - 1, math.inf)
    bars = _core.sort(bars, -1, False)[0]
    below = _core.where(chosen == 0, _core.minimum(_bisect(bars, scores, False), lengths), 0)
    sums = _core.pad(_core.cumsum(bars, -1), [0] * (x.ndim - 1) + [1], [0] * x.ndim, 0)
    counted = _core.where((below > 0) | (scores != scores), scores, 0)
    hinges = below * counted - _core.take_along_axis(sums, below, -1)
    return narrowed(reduced(op, _core.mean(hinges, -1, False), reduction), x), chosen


def multilabel_margin_loss(input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    """Return the hinge loss of the classes that `target` lists before a -1 against the others."""
    return MultilabelMarginLoss(reduction)(input, target)[0]
