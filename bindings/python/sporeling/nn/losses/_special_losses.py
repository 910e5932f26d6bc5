"""Losses for overlapping masks, for rare classes and for very many classes."""

import math

from sporeling import _arguments as check
from sporeling import _core, ops
from sporeling.common import dtype as mstype
from sporeling.common._types import Tensors
from sporeling.common.tensor import Tensor
from sporeling.nn.elementwise._activations import Activation, _activation, as_activation
from sporeling.nn.losses._losses import LossBase
from sporeling.nn.machinery._settings import check_rank
from sporeling.ops.machinery._precision import rounded_once


def _check_same_shape(owner: object, logits: Tensor, label: Tensor) -> None:
    check.typed(owner, "logits", logits, Tensor)
    if logits.shape != check.typed(owner, "label", label, Tensor).shape:
        rule = f"the inputs must have one shape, but got {logits.shape} and {label.shape}"
        raise ValueError(check.rule(owner, rule))


_dice_loss = rounded_once(_core.dice_loss)


class DiceLoss(LossBase):
    """One minus the Dice overlap of two masks."""

    def __init__(self, smooth: float = 1e-05) -> None:
        super().__init__()
        self.smooth = check.positive(self, "smooth", check.typed(self, "smooth", smooth, float))

    def construct(self, logits: Tensor, label: Tensor) -> Tensor:
        _check_same_shape(self, logits, label)
        return _dice_loss(logits, label, None, self.smooth)


class MultiClassDiceLoss(LossBase):
    """The mean DiceLoss of the classes on axis 1, after `activation`."""

    def __init__(
        self,
        weights: Tensor | None = None,
        ignore_indiex: int | None = None,
        activation: Activation = "softmax",
    ) -> None:
        super().__init__()
        self.weights = check.typed(self, "weights", weights, Tensor, type(None))
        if weights is not None:
            check_rank(self, weights, 2)
        self.ignore_indiex = check.typed(self, "ignore_indiex", ignore_indiex, int, type(None))
        if isinstance(activation, str):
            check.one_of(self, "activation", activation, _activation)
        self.activation = as_activation(self, activation)

    def construct(self, logits: Tensor, label: Tensor) -> Tensor:
        _check_same_shape(self, logits, label)
        check.integer(self, "the rank of the inputs", logits.ndim, 2)
        if self.activation is not None:
            logits = self.activation(logits)
        losses = _dice_loss(logits, label, (0, *range(2, label.ndim)), 1e-05)
        if self.ignore_indiex is not None:
            classes = _core.arange(0, len(losses), 1, mstype.int64, losses)
            losses = _core.where(classes == self.ignore_indiex, 0, losses)
        if self.weights is not None:
            losses = _core.unsqueeze(losses, 1) * self.weights
        return _core.mean(losses, 0, False)


class FocalLoss(LossBase):
    """Cross-entropy, scaled by `(1 - p) ** gamma`. Labels of size 1 on axis 1 are indices."""

    def __init__(
        self, weight: Tensor | None = None, gamma: float = 2.0, reduction: str = "mean"
    ) -> None:
        super().__init__(reduction)
        self.weight = check.typed(self, "weight", weight, Tensor, type(None))
        if weight is not None:
            check_rank(self, weight, 1)
        self.gamma = check.number(self, "gamma", check.typed(self, "gamma", gamma, float), 0)

    @rounded_once
    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        check_rank(self, logits, 2, 3, 4)
        check_rank(self, labels, logits.ndim)
        classes = check.integer(self, "the number of classes", logits.shape[1], 2)
        check.one_of(self, "size 1 of the labels", labels.shape[1], [1, classes])
        logits, labels = (_core.flatten(_core.unsqueeze(x, -1), 2, -1) for x in (logits, labels))
        log_p = _core.log_softmax(logits, 1)
        shares = 1 if self.weight is None else _core.unsqueeze(self.weight, 1)
        if labels.shape[1] == 1:
            indices = _core.cast(labels[:, 0], mstype.int64)
            log_p = -_core.nll_loss(log_p, indices, None)
            shares = 1 if self.weight is None else _core.take(self.weight, indices, 0)
        else:
            # A class with no share may be impossible, and 0 * inf would be NaN.
            log_p = _core.where((labels == 0) & (log_p == -math.inf), 0, log_p)
            shares = shares * labels
        # At a certain class the loss is 0, but a power below 1 has no finite slope.
        doubt = _core.where(log_p == 0, 1, -_core.expm1(log_p))
        focus = _core.where(log_p == 0, 0.0**self.gamma, doubt**self.gamma)
        return self.get_loss(_core.mean(-focus * log_p * shares, -1, False))


class SampledSoftmaxLoss(LossBase):
    """Cross-entropy over the true classes and a log-uniform sample of the others.

    `sampled_values` fixes the sample: (classes, expected counts of the true ones, of the sampled).
    `remove_accidental_hits` drops the true classes from a drawn sample, but not from a fixed one.
    """

    def __init__(
        self,
        num_sampled: int,
        num_classes: int,
        num_true: int = 1,
        sampled_values: Tensors | list[Tensor] | None = None,
        remove_accidental_hits: bool = True,
        seed: int = 0,
        reduction: str = "none",
    ) -> None:
        super().__init__(reduction)
        self.num_classes = check.integer(self, "num_classes", num_classes, 1)
        self.num_sampled = check.integer(self, "num_sampled", num_sampled, 1, num_classes)
        self.num_true = check.integer(self, "num_true", num_true, 1, num_classes)
        self.sampled_values = check.typed(
            self, "sampled_values", sampled_values, tuple, list, type(None)
        )
        if sampled_values is None:
            self.sampler = ops.LogUniformCandidateSampler(
                num_true, num_sampled, True, num_classes, seed
            )
        else:
            check.integer(self, "the length of 'sampled_values'", len(sampled_values), 3, 3)
        self.remove_accidental_hits = remove_accidental_hits

    def construct(self, weights: Tensor, biases: Tensor, labels: Tensor, logits: Tensor) -> Tensor:
        labels = _core.reshape(_core.cast(labels, mstype.int64), (-1, self.num_true))
        sampled, true_counts, sampled_counts = self.sampled_values or self.sampler(labels)
        true = _core.sum(_core.take(weights, labels, 0) * _core.unsqueeze(logits, 1), -1, False)
        true = true + _core.take(biases, labels, 0) - _core.log(true_counts)
        others = _core.linear(
            logits, _core.take(weights, sampled, 0), _core.take(biases, sampled, 0)
        )
        others = others - _core.log(sampled_counts)
        if self.remove_accidental_hits and self.sampled_values is None:
            hits = _core.any(_core.unsqueeze(labels, -1) == sampled, 1, False)
            others = _core.where(hits, -math.inf, others)
        log_p = _core.log_softmax(_core.concat([true, others], 1), 1)
        return self.get_loss(-_core.mean(log_p[:, : self.num_true], 1, False))
