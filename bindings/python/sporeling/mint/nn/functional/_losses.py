"""Losses."""

from sporeling import _core
from sporeling.common.tensor import Tensor
from sporeling.ops.losses import _classification_losses, _losses
from sporeling.ops.losses._classification_losses import divergences, reduced_divergence
from sporeling.ops.machinery._numeric import floating
from sporeling.ops.machinery._precision import rounded_once


def binary_cross_entropy(
    input: Tensor, target: Tensor, weight: Tensor | None = None, reduction: str = "mean"
) -> Tensor:
    """Return the cross-entropy of two sets of probabilities."""
    return _classification_losses.binary_cross_entropy(input, target, weight, reduction)


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """Return the cross-entropy of `sigmoid(input)`. `pos_weight` scales the positive term."""
    options = (weight, pos_weight, reduction)
    return _classification_losses.binary_cross_entropy_with_logits(input, target, *options)


@rounded_once
def kl_div(
    input: Tensor, target: Tensor, reduction: str = "mean", log_target: bool = False
) -> Tensor:
    """Return the Kullback-Leibler divergence of the log-probabilities `input` from `target`."""
    input, target = floating("kl_div", input), floating("kl_div", target)
    terms = _core.exp(target) * (target - input) if log_target else divergences(input, target)
    return reduced_divergence(terms, reduction)


def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
) -> Tensor:
    """Return minus the log-probability of each target class. Classes lie on axis 1."""
    return _classification_losses.nll_loss(input, target, weight, ignore_index, reduction)


def smooth_l1_loss(
    input: Tensor, target: Tensor, reduction: str = "mean", beta: float = 1.0
) -> Tensor:
    """Return the absolute difference less `beta / 2`, rounded to a parabola within `beta` of 0."""
    return _losses.smooth_l1_loss(input, target, beta, reduction)
