"""The losses of classification and ranking."""

from collections.abc import Callable

from sporeling import _arguments as check
from sporeling import _core, ops
from sporeling.common._types import Ints
from sporeling.common.tensor import Tensor
from sporeling.nn.losses._losses import LossBase
from sporeling.nn.machinery._settings import check_rank
from sporeling.ops.machinery._precision import rounded_once


class SoftmaxCrossEntropyWithLogits(LossBase):
    """Cross-entropy of (N, C) logits with probabilities or, if `sparse`, with (N,) class indices.

    By default it gives a loss per sample: `reduction` is 'none', 'mean' or 'sum'. Unless that is
    'mean', a negative index has no loss, nor has 255 if it is no class, since segmentation masks
    mark unlabelled pixels so. Any other index that is no class raises.

    >>> loss = nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")
    >>> round(loss(ops.zeros((2, 4)), Tensor([0, 3])).item(), 3)  # log(4)
    1.386
    """

    def _init_before_1_0(
        self, is_grad: bool = True, sparse: bool = False, reduction: str = "none"
    ) -> None:
        SoftmaxCrossEntropyWithLogits.__init__(self, sparse, reduction)

    @check.formerly(_init_before_1_0, "is_grad")
    def __init__(self, sparse: bool = False, reduction: str = "none") -> None:
        super().__init__(reduction)
        self.sparse = check.typed(self, "sparse", sparse, bool)
        self.softmax_cross_entropy = ops.SoftmaxCrossEntropyWithLogits()

    @rounded_once
    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        if not self.sparse:
            return self.get_loss(self.softmax_cross_entropy(logits, labels)[0])
        check.typed(self, "labels", labels, Tensor)
        if self.reduction != "mean":
            check_rank(self, logits, 2)
            unlabelled = (labels < 0) | ((labels == 255) & (labels >= logits.shape[1]))
            labels = _core.where(unlabelled, -1, labels)
            return self.get_loss(_core.cross_entropy(logits, labels, -1))
        if check.typed(self, "logits", logits, Tensor).ndim > 2:
            logits, labels = _core.flatten(logits, 0, -2), _core.reshape(labels, -1)
        return _core.mean(_core.cross_entropy(logits, labels, None), None, False)


class CrossEntropyLoss(LossBase):
    """Cross-entropy of logits, whose classes are on axis 1, with indices or probabilities.

    For logits (N, C, ...), labels are integers (N, ...) or floats of the logits' shape. `weight`
    holds a factor for each class. Labels equal to `ignore_index` have no loss, and do not count in
    the mean. `label_smoothing` is the share of each label that is spread over all classes.

    >>> logits = Tensor([[0.0, 0.0], [9.0, 1.0]])
    >>> round(nn.CrossEntropyLoss()(logits, Tensor([1, -100])).item(), 3)  # log(2)
    0.693
    """

    def __init__(
        self,
        weight: Tensor | None = None,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(reduction)
        self.weight = check.typed(self, "weight", weight, Tensor, type(None))
        self.ignore_index = check.typed(self, "ignore_index", ignore_index, int)
        self.label_smoothing = check.number(self, "label_smoothing", label_smoothing, 0, 1)

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        options = (self.weight, self.ignore_index, self.reduction, self.label_smoothing)
        return ops.cross_entropy(logits, labels, *options)


class NLLLoss(LossBase):
    """The negated log-probability of each label."""

    def __init__(
        self, weight: Tensor | None = None, ignore_index: int = -100, reduction: str = "mean"
    ) -> None:
        super().__init__(reduction)
        self.weight = check.typed(self, "weight", weight, Tensor, type(None))
        self.ignore_index = check.typed(self, "ignore_index", ignore_index, int)

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return ops.nll_loss(logits, labels, self.weight, self.ignore_index, self.reduction)


class _Weighted(LossBase):
    def __init__(self, weight: Tensor | None = None, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.weight = weight


class BCELoss(_Weighted):
    """Binary cross-entropy of probabilities, with floating labels of the same shape.

    `weight` multiplies the loss of each element. For values that have not been through a sigmoid,
    use BCEWithLogitsLoss.

    >>> round(nn.BCELoss()(Tensor([0.25, 0.75]), Tensor([1.0, 0.0])).item(), 3)  # log(4)
    1.386
    """

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return ops.binary_cross_entropy(logits, labels, self.weight, self.reduction)


class BCEWithLogitsLoss(LossBase):
    """Binary cross-entropy of `sigmoid(logits)`, which stays accurate for large logits.

    The labels are floating and have the logits' shape. `weight` multiplies the loss of each
    element, and `pos_weight` only its positive term. Both broadcast.

    >>> loss = nn.BCEWithLogitsLoss("none", pos_weight=Tensor([2.0]))
    >>> [round(y, 3) for y in loss(ops.zeros(2), Tensor([0.0, 1.0])).tolist()]
    [0.693, 1.386]
    """

    def __init__(
        self,
        reduction: str = "mean",
        weight: Tensor | None = None,
        pos_weight: Tensor | None = None,
    ) -> None:
        super().__init__(reduction)
        self.weight = check.typed(self, "weight", weight, Tensor, type(None))
        self.pos_weight = check.typed(self, "pos_weight", pos_weight, Tensor, type(None))

    def construct(self, input: Tensor, target: Tensor) -> Tensor:
        return ops.binary_cross_entropy_with_logits(
            input, target, self.weight, self.pos_weight, self.reduction
        )


class CTCLoss(LossBase):
    """The connectionist temporal classification loss of (T, N, C) or (T, C) log-probabilities."""

    def __init__(
        self, blank: int = 0, reduction: str = "mean", zero_infinity: bool = False
    ) -> None:
        super().__init__(reduction)
        self.blank = check.integer(self, "blank", blank)
        self.zero_infinity = check.typed(self, "zero_infinity", zero_infinity, bool)

    def construct(
        self, log_probs: Tensor, targets: Tensor, input_lengths: Ints, target_lengths: Ints
    ) -> Tensor:
        check_rank(self, log_probs, 2, 3)
        batched = log_probs.ndim == 3
        if not batched:
            log_probs, targets = _core.unsqueeze(log_probs, 1), _core.reshape(targets, (1, -1))
        frames, labels = (_core.reshape(Tensor(n), -1) for n in (input_lengths, target_lengths))
        options = (self.blank, self.reduction, self.zero_infinity)
        loss = ops.ctc_loss(log_probs, targets, frames, labels, *options)[0]
        return loss if batched else _core.reshape(loss, ())


class SoftMarginLoss(LossBase):
    """`log(1 + exp(-labels * logits))`."""

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return ops.soft_margin_loss(logits, labels, self.reduction)


class MultiLabelSoftMarginLoss(_Weighted):
    """Binary cross-entropy of (N, C) logits, averaged over the classes."""

    def construct(self, x: Tensor, target: Tensor) -> Tensor:
        return ops.multilabel_soft_margin_loss(x, target, self.weight, self.reduction)


class MultiMarginLoss(LossBase):
    """The hinge loss of each wrong class against the right one."""

    def __init__(
        self, p: int = 1, margin: float = 1.0, reduction: str = "mean", weight: Tensor | None = None
    ) -> None:
        super().__init__(reduction)
        self.p = p
        self.margin = margin
        self.weight = weight

    def construct(self, x: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        weight = self.weight if weight is None else weight
        return ops.multi_margin_loss(x, target, self.p, self.margin, weight, self.reduction)


class MultilabelMarginLoss(LossBase):
    """The hinge loss of each wrong class against each right one."""

    def construct(self, x: Tensor, target: Tensor) -> Tensor:
        return ops.multilabel_margin_loss(x, target, self.reduction)


class HingeEmbeddingLoss(LossBase):
    """`logits` where the label is 1, and `max(0, margin - logits)` where it is -1."""

    def __init__(self, margin: float = 1.0, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.margin = check.number(self, "margin", margin)

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return ops.hinge_embedding_loss(logits, labels, self.margin, self.reduction)


class MarginRankingLoss(LossBase):
    """`max(0, margin - target * (input1 - input2))`."""

    def __init__(self, margin: float = 0.0, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.margin = margin

    def construct(self, input1: Tensor, input2: Tensor, target: Tensor) -> Tensor:
        return ops.margin_ranking_loss(input1, input2, target, self.margin, self.reduction)


class CosineEmbeddingLoss(LossBase):
    """Draws pairs labelled 1 together, and pushes those labelled -1 apart."""

    def __init__(self, margin: float = 0.0, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.margin = check.number(self, "margin", margin, -1, 1)

    def construct(self, logits_x1: Tensor, logits_x2: Tensor, labels: Tensor) -> Tensor:
        return ops.cosine_embedding_loss(logits_x1, logits_x2, labels, self.margin, self.reduction)


class TripletMarginLoss(LossBase):
    """How far `positive` is from being closer to `x` than `negative` is, by `margin`."""

    def __init__(
        self,
        p: int = 2,
        swap: bool = False,
        eps: float = 1e-06,
        reduction: str = "mean",
        margin: Tensor | float = 1.0,
    ) -> None:
        super().__init__(reduction)
        self.p = p
        self.swap = swap
        self.eps = eps
        self.margin = margin

    def construct(
        self, x: Tensor, positive: Tensor, negative: Tensor, margin: Tensor | float = 1.0
    ) -> Tensor:
        margin = margin if self.margin == 1 else self.margin
        return ops.triplet_margin_loss(
            x, positive, negative, margin, self.p, self.eps, self.swap, self.reduction
        )


class TripletMarginWithDistanceLoss(LossBase):
    """TripletMarginLoss with any distance, by default the Euclidean one."""

    def __init__(
        self,
        distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
        swap: bool = False,
        reduction: str = "mean",
        margin: float = 1.0,
    ) -> None:
        super().__init__(reduction)
        self.distance_function = distance_function or _euclidean
        self.swap = swap
        self.margin = margin

    def construct(self, x: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        # The caller's distance may hold weights of the inputs' dtype.
        loss = rounded_once(self._loss) if self.distance_function is _euclidean else self._loss
        return loss(x, positive, negative)

    def _loss(self, x: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        far = self.distance_function(x, negative)
        if self.swap:
            far = _core.minimum(far, self.distance_function(positive, negative))
        return self.get_loss(_core.relu(self.distance_function(x, positive) - far + self.margin))


def _euclidean(x: Tensor, y: Tensor) -> Tensor:
    return ops.norm(x - y, dim=-1)
