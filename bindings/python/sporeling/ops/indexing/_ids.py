"""Bookkeeping on ids and tokens, for sharded tables, beam search and the scoring of sequences."""

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._types import DTypeLike, Pair, ShapeLike
from sporeling.common.tensor import Tensor
from sporeling.ops.indexing._scatter import scatter_nd, scatter_update
from sporeling.ops.machinery._layer_support import shaped, zeros
from sporeling.ops.machinery._numeric import LIMITS, floating, positions, require_rank
from sporeling.ops.primitive import _primitive
from sporeling.ops.shapes._joining import repeat_interleave
from sporeling.ops.shapes._shapes import _ints


@_primitive
def MapUniform(input: Tensor, per_group_size: int, group_num: int) -> Tensor:
    """Deal ids out in turn to `group_num` groups that are `per_group_size` long."""
    return input % group_num * per_group_size + input // group_num


@_primitive
def SubAndFilter(input_x: Tensor, max_num: int, offset: int) -> Pair:
    """Return the ids less `offset` that then lie in [0, max_num), and their positions."""
    ids = _core.reshape(input_x, -1) - offset
    kept = _core.reshape(_core.nonzero((ids >= 0) & (ids < max_num)), -1)
    return ids[kept], _core.cast(kept, ids.dtype)


@_primitive
def UpdateCache(input_x: Tensor, indices: Tensor, updates: Tensor, max_num: int | Tensor) -> Tensor:
    """Overwrite those of the rows `indices` of a variable that lie in [0, max_num). Return [0]."""
    shaped("UpdateCache", "updates", updates, indices.shape + input_x.shape[1:])
    held = (indices >= 0) & (indices < max_num)
    scatter_update(input_x, indices[held], updates[held])
    return zeros((1,), input_x)


@_primitive(check=lambda op: check.integer(op, "ngram_size", op.ngram_size, 1))
def NoRepeatNGram(state_seq: Tensor, log_probs: Tensor, *, ngram_size: int = 1) -> Tensor:
    """Give the lowest finite score to each token that would repeat an n-gram of its beam."""
    op = "NoRepeatNGram"
    length = require_rank(op, "state_seq", state_seq, 3).shape[-1]
    beams = state_seq.shape[:-1]
    check.one_of(op, "log_probs.shape[:-1]", floating(op, log_probs).shape[:-1], [beams])
    count = length - check.integer(op, "ngram_size", ngram_size, 1, length) + 1
    repeats = _core.full((*beams, count), True, mstype.bool_, state_seq)
    for i in range(ngram_size - 1):
        repeats = repeats & (state_seq[..., i : i + count] == state_seq[..., count + i, None])
    hits = _core.full(log_probs.shape, 0, mstype.int32, log_probs)
    _core.scatter_into(hits, [state_seq[..., -count:]], repeats, 2, True, False, "add")
    return _core.where(hits > 0, -LIMITS[log_probs.dtype][1], log_probs)


@_primitive
def RaggedRange(starts: Tensor, limits: Tensor, deltas: Tensor, *, Tsplits: DTypeLike) -> Pair:
    """Return where each of several ranges begins and the last one ends, and all their numbers."""
    if not _core.all(deltas, None, False):
        raise ValueError(check.rule("RaggedRange", f"no delta may be 0, but got {deltas}"))
    spans = require_rank("RaggedRange", "limits", limits - starts, 0, 1)
    counts = _core.cast(_core.maximum(-(-spans // deltas), 0), mstype.int64).reshape(-1)
    splits = _core.pad(_core.cumsum(counts, 0), 1, 0, 0)
    start, step, first = (
        repeat_interleave(_core.broadcast_to(x, counts.shape), counts)
        for x in (starts, deltas, splits[:-1])
    )
    values = start + step * (positions(first.size, first) - first)
    return _core.cast(splits, Tsplits), _core.cast(values, starts.dtype)


def _token_rows(indices: Tensor, values: Tensor, shape: list[int]) -> Pair:
    """Return sparse sequences as padded rows, and their lengths."""
    present = scatter_nd(indices, _core.full(values.shape, 1, mstype.int64, values), shape)
    # Tokens keep their order, but a gap in their positions is no token.
    order = _core.sort(present, -1, True)[1]
    tokens = _core.take_along_axis(scatter_nd(indices, values, shape), order, -1)
    return tokens, _core.sum(present, -1, True)


@_primitive
def EditDistance(
    hypothesis_indices: Tensor,
    hypothesis_values: Tensor,
    hypothesis_shape: ShapeLike,
    truth_indices: Tensor,
    truth_values: Tensor,
    truth_shape: ShapeLike,
    *,
    normalize: bool = True,
) -> Tensor:
    """Return Levenshtein's distances between sparse sequences that lie along the last axis.

    `normalize` divides each by the length of its truth.
    """
    shapes = _ints(hypothesis_shape), _ints(truth_shape)
    if not 2 <= len(shapes[0]) == len(shapes[1]):
        rule = f"the shapes must have one rank of at least 2, but got {shapes}"
        raise ValueError(check.rule("EditDistance", rule))
    batch = list(map(max, *shapes))[:-1]
    guess, guessed = _token_rows(hypothesis_indices, hypothesis_values, batch + shapes[0][-1:])
    truth, length = _token_rows(truth_indices, truth_values, batch + shapes[1][-1:])
    # costs[..., j] turns the tokens read so far into the first j of the truth.
    steps = positions(truth.shape[-1] + 1, truth)
    costs = _core.broadcast_to(steps, (*batch, len(steps)))
    for i in range(int(_core.amax(guessed, None, False)) if guessed.size else 0):
        replaced = costs[..., :-1] + (truth != guess[..., i, None])
        best = _core.concat([costs[..., :1] + 1, _core.minimum(replaced, costs[..., 1:] + 1)], -1)
        inserted = _core.cummin(best - steps, -1)[0] + steps
        costs = _core.where(i < guessed, inserted, costs)
    edits = _core.cast(_core.take_along_axis(costs, length, -1), mstype.float32)
    return _core.squeeze(_core.where(edits == 0, 0, edits / length) if normalize else edits, -1)
