"""Connectionist temporal classification. Scores are shaped (time, batch, classes)."""

from typing import Literal

from sporeling import _arguments as check
from sporeling import _core
from sporeling._autograd.recording import Recording
from sporeling.common import dtype as mstype
from sporeling.common._modes import own_precision
from sporeling.common._types import Ints
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._layer_support import pull_back, shaped, with_gradient
from sporeling.ops.machinery._numeric import floating, narrowed, positions, require_rank, wide
from sporeling.ops.primitive import _primitive


def _counts(lengths: Ints) -> Tensor:
    return lengths if isinstance(lengths, Tensor) else Tensor(lengths, mstype.int64)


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
    lengths = _counts(input_lengths), _counts(target_lengths)
    check.one_of("ctc_loss", "reduction", reduction, ("none", "mean", "sum"))
    return _core.ctc_loss(log_probs, targets, *lengths, blank, reduction, bool(zero_infinity))


@_primitive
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
    return ctc_loss(log_probs, targets, input_lengths, target_lengths, blank, "none")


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
    steps = _core.ctc_lengths(op, "sequence_length", _counts(sequence_length), x, times)
    if not ignore_longer_outputs_than_inputs and _core.any(lengths > steps, None, False):
        rule = f"no label may be longer than its input, but got lengths {lengths} and {steps}"
        raise ValueError(check.rule(op, rule))

    def losses_of(logits: Tensor) -> Tensor:
        scores = _core.log_softmax(wide(logits), 2)
        losses, _ = _core.ctc_alignments(scores, targets, steps, lengths, blank, ctc_merge_repeated)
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
    steps = _core.ctc_lengths(op, "sequence_length", _counts(sequence_length), inputs, times)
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
