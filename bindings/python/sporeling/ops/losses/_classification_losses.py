"""Losses that compare predicted probabilities with classes or with other probabilities."""

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common.tensor import Tensor
from sporeling.ops.losses._losses import Reduction, paired, reduced, widened_for
from sporeling.ops.machinery._layer_support import shaped, with_gradient
from sporeling.ops.machinery._numeric import FLOATS, floating, positions, require_rank, wide
from sporeling.ops.machinery._precision import rounded_once
from sporeling.ops.primitive import _Described, _primitive


def _options(
    op: str, x: Tensor, weight: Tensor | None, reduction: str, smoothing: float
) -> tuple[str, float, Tensor | None]:
    """Check the options of a loss over the classes on axis 1 of `x`."""
    return (
        check.one_of(op, "reduction", reduction, ("none", "mean", "sum")),
        check.number(op, "label_smoothing", smoothing, 0, 1) if smoothing else 0,
        None if weight is None else shaped(op, "weight", weight, x.shape[1:2]),
    )


def _class_loss(
    x: Tensor,
    are_logits: bool,
    target: Tensor,
    weight: Tensor | None,
    ignore_index: int,
    reduction: str,
    smoothing: float,
) -> Tensor:
    op = "cross_entropy" if are_logits else "nll_loss"
    if floating(op, x).ndim == 1:
        options = (weight, ignore_index, reduction, smoothing)
        return _core.reshape(
            _class_loss(x[None], are_logits, _core.reshape(target, 1), *options), ()
        )
    if isinstance(target, Tensor) and target.ndim == x.ndim and target.shape[1] == 1:
        target = target[:, 0]
    x = widened_for(op, x, weight)
    checked = _options(op, x, weight, reduction, smoothing)
    return _core.class_loss(x, are_logits, target, ignore_index, *checked)[0]


@rounded_once
def nll_loss(
    inputs: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """Return minus the log-probability of each target class. Classes lie on axis 1."""
    return _class_loss(inputs, False, target, weight, ignore_index, reduction, label_smoothing)


@_primitive
@rounded_once
def NLLLoss(
    logits: Tensor,
    labels: Tensor,
    weight: Tensor,
    *,
    reduction: Reduction = "mean",
    ignore_index: int = -100,
) -> tuple[Tensor, Tensor]:
    """Return minus the weighted log-probability of each label, and the labels' total weight."""
    if require_rank("NLLLoss", "logits", logits, 1, 2).ndim == 1:
        logits, labels = logits[None], _core.reshape(labels, 1)
    options = _options("NLLLoss", logits, weight, reduction, 0)
    loss, total = _core.class_loss(logits, False, labels, ignore_index, *options)
    return loss, _core.cast(total, loss.dtype)


@rounded_once
def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """Return the cross-entropy of logits and a target of classes, or of their probabilities."""
    op = "cross_entropy"
    if check.typed(op, "target", target, Tensor).dtype not in FLOATS:
        return _class_loss(input, True, target, weight, ignore_index, reduction, label_smoothing)
    x = _core.log_softmax(widened_for(op, input, target), 0 if input.ndim == 1 else 1)
    shaped(op, "target", target, x.shape)
    if x.ndim == 1:
        x, target = x[None], target[None]
    smoothing = check.number(op, "label_smoothing", label_smoothing, 0, 1)
    loss = _core.expected_surprise(x, target, *_options(op, x, weight, reduction, smoothing))
    return _core.reshape(loss, ()) if input.ndim == 1 else loss


@_primitive
def SoftmaxCrossEntropyWithLogits(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Return each row's cross-entropy, and `softmax(logits) - labels`, which is its gradient.

    Both inputs are (batch, classes), and a row of `labels` is one-hot or holds probabilities. For
    class numbers, use `ops.cross_entropy`.

    >>> loss, slopes = ops.SoftmaxCrossEntropyWithLogits()(ops.zeros((1, 2)), Tensor([[1.0, 0.0]]))
    >>> round(loss.item(), 3), [round(slope, 3) for slope in slopes[0].tolist()]
    (0.693, [-0.5, 0.5])
    """
    op = "SoftmaxCrossEntropyWithLogits"
    labels = paired(op, require_rank(op, "logits", logits, 2), labels)
    return _core.dense_cross_entropy(logits, labels)


def _sparse_slopes(logits: Tensor, labels: Tensor) -> Tensor:
    return _core.softmax(logits, 1) - (labels[:, None] == positions(logits.shape[1], labels))


@_primitive
@rounded_once
def SparseSoftmaxCrossEntropyWithLogits(
    logits: Tensor, labels: Tensor, *, is_grad: bool = False
) -> Tensor:
    """Return the mean cross-entropy of rows and their classes or, with `is_grad`, its gradient."""
    op = "SparseSoftmaxCrossEntropyWithLogits"
    losses = _core.cross_entropy(require_rank(op, "logits", logits, 2), labels, None)
    if not is_grad:
        return _core.mean(losses, None, False)
    # Early programs train on this result, and expect it to be passed back as the gradient.
    slopes = _core.stop_gradient(_sparse_slopes(logits, labels) / logits.shape[0])
    return with_gradient(op, slopes, lambda _, __, slopes: [slopes, None], logits, slopes)


@_primitive
@rounded_once
def SparseSoftmaxCrossEntropyWithLogitsV2(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Return the cross-entropy of each row and its class, and the gradient of that."""
    require_rank("SparseSoftmaxCrossEntropyWithLogitsV2", "logits", logits, 2)
    return _core.cross_entropy(logits, labels, None), _sparse_slopes(logits, labels)


@rounded_once
def binary_cross_entropy(
    logits: Tensor, labels: Tensor, weight: Tensor | None = None, reduction: str = "mean"
) -> Tensor:
    """Return the cross-entropy of two sets of probabilities. Logarithms get 1e-12 added inside."""
    op = "BinaryCrossEntropy"
    losses = _core.binary_cross_entropy(logits, paired(op, logits, labels))
    return reduced(op, _core.weighted(op, "weight", losses, weight), reduction)


@_primitive
def BinaryCrossEntropy(
    input: Tensor, target: Tensor, weight: Tensor | None = None, *, reduction: Reduction = "mean"
) -> Tensor:
    """Return the cross-entropy of two sets of probabilities.

    `input` and `target` have one shape and lie in [0, 1]: for logits, use `BCEWithLogitsLoss`.
    `weight` scales each element's loss, before `reduction` takes the "mean", the "sum" or "none".

    >>> losses = ops.BinaryCrossEntropy("none")(Tensor([0.5, 0.9]), Tensor([1.0, 0.0]))
    >>> [round(loss, 3) for loss in losses.tolist()]
    [0.693, 2.303]
    """
    return binary_cross_entropy(input, target, weight, reduction)


@_primitive
def SigmoidCrossEntropyWithLogits(logits: Tensor, label: Tensor) -> Tensor:
    """Return the cross-entropy of each `sigmoid(logits)` and its label, which gets no gradient.

    The labels lie in [0, 1], and they and the result have the shape of `logits`. Large logits do
    not overflow.

    >>> losses = ops.SigmoidCrossEntropyWithLogits()(Tensor([0.0, 100.0]), Tensor([1.0, 0.0]))
    >>> [round(loss, 3) for loss in losses.tolist()]
    [0.693, 100.0]
    """
    label = paired("SigmoidCrossEntropyWithLogits", logits, label)
    return _core.logistic_loss(logits, _core.stop_gradient(label))


@rounded_once
def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    pos_weight: Tensor | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Return the cross-entropy of `sigmoid(input)`. `pos_weight` scales the positive term."""
    check.one_of("BCEWithLogitsLoss", "reduction", reduction, ("none", "mean", "sum"))
    return _core.binary_cross_entropy_with_logits(input, target, reduction, weight, pos_weight)


@_primitive
def BCEWithLogitsLoss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    posWeight: Tensor | None = None,
    *,
    reduction: Reduction = "mean",
) -> Tensor:
    """Return the cross-entropy of `sigmoid(input)`. `posWeight` scales the positive term."""
    return binary_cross_entropy_with_logits(input, target, weight, posWeight, reduction)


@rounded_once
def multilabel_soft_margin_loss(
    input: Tensor, target: Tensor, weight: Tensor | None = None, reduction: str = "mean"
) -> Tensor:
    """Return the binary cross-entropy of logits, averaged over each sample's classes."""
    op = "multilabel_soft_margin_loss"
    losses = _core.logistic_loss(require_rank(op, "input", input, 1, 2), paired(op, input, target))
    return reduced(
        op, _core.mean(_core.weighted(op, "weight", losses, weight), -1, False), reduction
    )


def reduced_divergence(losses: Tensor, reduction: str) -> Tensor:
    """Reduce as any loss does, or for "batchmean" divide the sum by the size of the batch."""
    if reduction != "batchmean":
        return reduced("kl_div", losses, reduction)
    total = _core.sum(wide(losses), None, False) / (losses.shape[0] if losses.ndim else 1)
    return _core.cast(total, losses.dtype)


def divergences(log_probabilities: Tensor, target: Tensor) -> Tensor:
    """Return the terms of the KL divergence. A target that is not positive gives 0."""
    absent = target <= 0
    gaps = _core.log(_core.where(absent, 1, target)) - _core.where(absent, 0, log_probabilities)
    return _core.where(absent, 0, target * gaps)


@rounded_once
def kl_div(logits: Tensor, labels: Tensor, reduction: str = "mean") -> Tensor:
    """Return the Kullback-Leibler divergence of the log-probabilities `logits` from `labels`."""
    target = _core.stop_gradient(paired("kl_div", logits, labels))
    return reduced_divergence(divergences(logits, target), reduction)


def _check_divergence(op: _Described) -> None:
    check.one_of(op, "reduction", op.reduction, ("none", "mean", "sum", "batchmean"))


KLDivLoss = _primitive(kl_div, "KLDivLoss", attributes_from="reduction", check=_check_divergence)
