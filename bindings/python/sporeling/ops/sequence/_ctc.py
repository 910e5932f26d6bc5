"""Connectionist temporal classification. Scores are shaped (time, batch, classes)."""

import math
from typing import Literal

from sporeling import _arguments as check
from sporeling import _core
from sporeling._autograd.recording import Recording
from sporeling.common import dtype as mstype
from sporeling.common._modes import own_precision
from sporeling.common._types import Ints
from sporeling.common.tensor import Tensor
from sporeling.ops.losses._losses import reduced
from sporeling.ops.machinery._layer_support import pull_back, shaped, with_gradient
from sporeling.ops.machinery._numeric import floating, narrowed, positions, require_rank, wide
from sporeling.ops.primitive import _primitive

# The logarithm of 0, but finite, so that gradients stay numbers.
_NEVER = -1e30


def _log_sum(terms: list[Tensor]) -> Tensor:
    stacked = _core.stack(terms, 0)
    largest = _core.amax(_core.stop_gradient(stacked), 0, False)
    return _core.log(_core.sum(_core.exp(stacked - largest), 0, False)) + largest


def _lengths(op: str, name: str, lengths: Ints, x: Tensor, longest: int) -> Tensor:
    lengths = shaped(op, name, Tensor(lengths, mstype.int64, device=x.device), x.shape[1:2])
    if _core.any((lengths < 0) | (lengths > longest), None, False):
        rule = f"'{name}' must be in [0, {longest}], but got {lengths}"
        raise _core.OperatorValueError(check.rule(op, rule))
    return lengths


def _alignments(
    x: Tensor, targets: Tensor, steps: Tensor, lengths: Tensor, blank: int, merge: bool = True
) -> tuple[Tensor, Tensor]:
    """Return each sample's loss, and the log-probability of each state at each time.

    The states are the target's labels, with a blank before, between and after them.
    """
    count, width = targets.shape
    states = _core.full((count, 2 * width + 1), blank, mstype.int64, x)
    states[:, 1::2] = _core.where(positions(width, x) < lengths[:, None], targets, blank)
    is_label = positions(2 * width + 1, x) % 2 == 1
    differs = states != _core.pad(states, (0, 2), (0, 0), -1)[:, :-2]
    may_skip, may_stay = (is_label & differs, None) if merge else (is_label, ~is_label)
    classes = _core.broadcast_to(states, (len(x), *states.shape))
    emissions = _core.clamp(_core.gather(x, [classes], 2, True, False), _NEVER, math.inf)

    alphas = [_core.pad(_core.full((count, 1), 0, x.dtype, x), (0, 0), (0, 2 * width), _NEVER)]
    for emission in _core.unbind(emissions, 0):
        last = alphas[-1]
        shifted = _core.pad(last, (0, 2), (0, 0), _NEVER)
        stay = last if may_stay is None else _core.where(may_stay, last, _NEVER)
        skip = _core.where(may_skip, shifted[:, :-2], _NEVER)
        alphas.append(_log_sum([stay, shifted[:, 1:-1], skip]) + emission)
    alpha = _core.stack(alphas, 1)
    samples = positions(count, x)
    final = _core.pad(alpha[samples, steps], (0, 1), (0, 0), _NEVER)
    total = _log_sum([final[samples, 2 * lengths], final[samples, 2 * lengths + 1]])
    alpha = _core.stop_gradient(alpha[:, 1:])
    losses = _core.where(total < _NEVER / 2, math.inf, -total)
    return losses, _core.where(alpha < _NEVER / 2, -math.inf, alpha)


def _ctc(
    log_probs: Tensor, targets: Tensor, input_lengths: Ints, target_lengths: Ints, blank: int
) -> tuple[Tensor, Tensor, Tensor]:
    op = "CTCLossV2"
    x = wide(floating(op, require_rank(op, "log_probs", log_probs, 3)))
    check.integer(op, "blank", blank, 0, x.shape[2] - 1)
    steps = _lengths(op, "input_lengths", input_lengths, x, len(x))
    shaped(op, "targets", targets, (x.shape[1], None))
    lengths = _lengths(op, "target_lengths", target_lengths, x, targets.shape[1])
    losses, alpha = _alignments(x, targets, steps, lengths, blank)
    # As in MindSpore and PyTorch, the gradient is that of the logits behind `log_probs`.
    counted = (positions(len(x), x)[:, None] < steps) & (losses < math.inf)
    mass = _core.sum(_core.exp(_core.where(counted[..., None], x, -math.inf)), (0, 2), False)
    return losses + (mass - _core.stop_gradient(mass)), narrowed(alpha, log_probs), lengths


@own_precision
def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Ints,
    target_lengths: Ints,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> tuple[Tensor, Tensor]:
    """Return the CTC loss and its forward variables. "mean" first divides by target lengths."""
    losses, alpha, lengths = _ctc(log_probs, targets, input_lengths, target_lengths, blank)
    if zero_infinity:
        losses = _core.where(losses == math.inf, 0, losses)
    if reduction == "mean":
        losses = losses / _core.maximum(lengths, 1)
    return narrowed(reduced("ctc_loss", losses, reduction), log_probs), alpha


@_primitive
@own_precision
def CTCLossV2(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Ints,
    target_lengths: Ints,
    *,
    blank: int = 0,
    reduction: Literal["none"] = "none",
    zero_infinity: bool = False,
) -> tuple[Tensor, Tensor]:
    """Return each sample's CTC loss and the forward variables. An infinite loss has no gradient."""
    losses, alpha, _ = _ctc(log_probs, targets, input_lengths, target_lengths, blank)
    return narrowed(losses, log_probs), alpha


def _repeats(labels: Tensor) -> Tensor:
    """Return where a row repeats its previous label."""
    return labels == _core.pad(labels, (0, 1), (0, 0), -1)[:, :-1]


def _packed(labels: Tensor, kept: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the (row, place) of each kept label once moved to the front, and the rows' lengths."""
    counts = _core.cast(kept, mstype.int64)
    rows = _core.nonzero(kept)[:, 0]
    places = (_core.cumsum(counts, 1) - 1)[kept]
    return _core.stack([rows, places], 1), labels[kept], _core.sum(counts, 1, False)


def _dense(indices: Tensor, values: Tensor, count: int, filler: int) -> Tensor:
    width = int(_core.amax(indices[:, 1], None, False)) + 1 if len(indices) else 0
    labels = _core.full((count, width), filler, mstype.int64, values)
    _core.scatter_into(labels, _core.unbind(indices, 1), values, 0, False, False, "assign")
    return labels


@_primitive
@own_precision
def CTCLoss(
    x: Tensor,
    labels_indices: Tensor,
    labels_values: Tensor,
    sequence_length: Tensor,
    *,
    preprocess_collapse_repeated: bool = False,
    ctc_merge_repeated: bool = True,
    ignore_longer_outputs_than_inputs: bool = False,
) -> tuple[Tensor, Tensor]:
    """Return the CTC losses of logits and sparse labels, and their gradient. The blank is last."""
    op = "CTCLoss"
    times, count, classes = floating(op, require_rank(op, "x", x, 3)).shape
    blank = classes - 1
    values = shaped(op, "labels_values", labels_values, (None,))
    if _core.any((values < 0) | (values > blank), None, False):
        raise ValueError(check.rule(op, f"the labels must be in [0, {blank}], but got {values}"))
    shaped(op, "labels_indices", labels_indices, (len(values), 2))
    labels = _dense(labels_indices, values, count, blank)
    kept = (labels < blank) & ~_repeats(labels) if preprocess_collapse_repeated else labels < blank
    indices, values, lengths = _packed(labels, kept)
    targets = _dense(indices, values, count, blank)
    steps = _lengths(op, "sequence_length", sequence_length, x, times)
    if not ignore_longer_outputs_than_inputs and _core.any(lengths > steps, None, False):
        rule = f"no label may be longer than its input, but got lengths {lengths} and {steps}"
        raise ValueError(check.rule(op, rule))

    def losses_of(logits: Tensor) -> Tensor:
        scores = _core.log_softmax(wide(logits), 2)
        losses, _ = _alignments(scores, targets, steps, lengths, blank, ctc_merge_repeated)
        return narrowed(_core.where(lengths > steps, 0, losses), logits)

    recording = Recording(losses_of, [_core.stop_gradient(x)], [0], ())
    slopes = recording.gradients(None, [0], ())[0][0]

    def gradient(g: Tensor, x: Tensor, slopes: Tensor) -> list[Tensor | None]:
        if _core.is_recording():
            slopes = pull_back(losses_of, None, x)[0]
        return [slopes * g[:, None], None]

    return with_gradient(op, recording.value, gradient, x, slopes), slopes


def ctc_greedy_decoder(
    inputs: Tensor, sequence_length: Tensor, merge_repeated: bool = True
) -> tuple[Tensor, ...]:
    """Return the best path's labels as (indices, values, shape), and minus its total score."""
    op = "CTCGreedyDecoder"
    times, count, classes = floating(op, require_rank(op, "inputs", inputs, 3)).shape
    scores = _core.transpose(inputs, 0, 1)
    steps = _lengths(op, "sequence_length", sequence_length, inputs, times)
    running = positions(times, inputs) < steps[:, None]
    labels = _core.argmax(scores, 2, False)
    kept = running & (labels != classes - 1)
    indices, values, lengths = _packed(labels, kept & ~_repeats(labels) if merge_repeated else kept)
    shape = Tensor([count, max(lengths.tolist(), default=0)], device=inputs.device)
    total = _core.sum(_core.where(running, _core.amax(scores, 2, False), 0), 1, True)
    return indices, values, shape, -total


class CTCLossV2Grad(CTCLossV2):  # type: ignore[valid-type]
    """The gradient of `CTCLossV2` from its inputs."""

    def __call__(
        self,
        grad_out: Tensor,
        log_probs: Tensor,
        targets: Tensor,
        input_lengths: Ints,
        target_lengths: Ints,
        neg_log_likelihood: Tensor,
        log_alpha: Tensor,
    ) -> Tensor:
        others = targets, input_lengths, target_lengths
        return pull_back(lambda x: self._run(x, *others)[0], grad_out, log_probs)[0]


CTCGreedyDecoder = _primitive(
    ctc_greedy_decoder, "CTCGreedyDecoder", attributes_from="merge_repeated"
)
