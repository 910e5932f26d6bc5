"""Bookkeeping on ids and tokens, for sharded tables and for beam search."""

from typing import Any

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common.tensor import Tensor
from sporeling.ops._joining import repeat_interleave
from sporeling.ops._numeric import LIMITS, floating, positions, require_rank
from sporeling.ops.primitive import _primitive

__all__ = ["MapUniform", "NoRepeatNGram", "RaggedRange", "SubAndFilter"]


@_primitive
def MapUniform(input: Tensor, per_group_size: int, group_num: int) -> Tensor:
    """Deal ids out in turn to `group_num` groups that are `per_group_size` long."""
    return input % group_num * per_group_size + input // group_num


@_primitive
def SubAndFilter(input_x: Tensor, max_num: int, offset: int) -> tuple[Tensor, Tensor]:
    """Return the ids less `offset` that then lie in [0, max_num), and their positions."""
    ids = _core.reshape(input_x, -1) - offset
    kept = _core.reshape(_core.nonzero((ids >= 0) & (ids < max_num)), -1)
    return ids[kept], _core.cast(kept, ids.dtype)


@_primitive(check=lambda op: check.integer(op, "ngram_size", op.ngram_size, 1))
def NoRepeatNGram(state_seq: Tensor, log_probs: Tensor, *, ngram_size: int = 1) -> Tensor:
    """Give the lowest finite score to each token that would repeat an n-gram of its beam."""
    op = "NoRepeatNGram"
    length = require_rank(op, "state_seq", state_seq, 3).shape[-1]
    check.one_of(
        op, "log_probs.shape[:-1]", floating(op, log_probs).shape[:-1], [state_seq.shape[:-1]]
    )
    count = length - check.integer(op, "ngram_size", ngram_size, 1, length) + 1
    repeats = _core.full((*state_seq.shape[:-1], count), True, mstype.bool_, state_seq)
    for i in range(ngram_size - 1):
        repeats = repeats & (state_seq[..., i : i + count] == state_seq[..., count + i, None])
    hits = _core.full(log_probs.shape, 0, mstype.int32, log_probs)
    _core.scatter_into(hits, [state_seq[..., -count:]], repeats, 2, True, False, "add")
    return _core.where(hits > 0, -LIMITS[log_probs.dtype][1], log_probs)


@_primitive
def RaggedRange(
    starts: Tensor, limits: Tensor, deltas: Tensor, *, Tsplits: Any
) -> tuple[Tensor, Tensor]:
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
