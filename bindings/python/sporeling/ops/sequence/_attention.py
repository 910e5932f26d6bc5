"""Dot-product attention."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, Literal

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._modes import own_precision
from sporeling.common._types import DTypeLike, Ints
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._layer_support import shaped
from sporeling.ops.machinery._numeric import FLOATS, floating, positions, require_rank, wide
from sporeling.ops.primitive import _primitive
from sporeling.ops.shapes._shapes import _ints

_UNLIMITED = 2**31 - 1
_Layout = Literal["BSH", "SBH", "BSND", "BNSD", "TH", "TND"]


def as_mask(mask: Tensor) -> Tensor:
    """Return floats, which are added to the scores, or booleans, which hide keys where true."""
    return mask if mask.dtype in FLOATS else _core.cast(mask, mstype.bool_)


def rotary_position_embedding(x: Tensor, cos: Tensor, sin: Tensor, mode: int = 0) -> Tensor:
    """Return `x * cos + turned(x) * sin`, where each pair (a, b) of features turns into (-b, a).

    With a `mode` of 0 a pair lies half of the last axis apart, and with 1 side by side. `cos` and
    `sin` have the last size of `x`, and broadcast along its other axes.

    >>> x, cos, sin = Tensor([1.0, 2.0, 3.0, 4.0]), ops.zeros(4), ops.ones(4)
    >>> ops.rotary_position_embedding(x, cos, sin).tolist()
    [-3.0, -4.0, 1.0, 2.0]
    >>> ops.rotary_position_embedding(x, cos, sin, mode=1).tolist()
    [-2.0, 1.0, -4.0, 3.0]
    """
    return _core.rotary(
        x, cos, sin, check.integer("rotary_position_embedding", "mode", mode, 0, 1) == 1
    )


def multi_head_attention_forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: Tensor | None,
    in_proj_bias: Tensor | None,
    bias_k: Tensor | None,
    bias_v: Tensor | None,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: Tensor | None,
    out_proj_bias: Tensor | None,
    training: bool = True,
    key_padding_mask: Tensor | None = None,
    attn_mask: Tensor | None = None,
    use_separate_proj_weight: bool = False,
    q_proj_weight: Tensor | None = None,
    k_proj_weight: Tensor | None = None,
    v_proj_weight: Tensor | None = None,
    static_k: Tensor | None = None,
    static_v: Tensor | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
    k_is_v: bool = False,
    q_is_k: bool = False,
    dtype: DTypeLike = mstype.float32,
    *,
    need_weights: bool = True,
) -> tuple[Tensor, Any]:
    """Attend over sequences shaped (length[, batch], features). Return the result and weights.

    A mask of floats is added to the scores, and a boolean one is true for the keys to ignore.
    Without `out_proj_weight`, the result is the joined heads.
    """
    op = "MultiheadAttention"
    rank = require_rank(op, "query", query, 2, 3).ndim
    inputs = [query, require_rank(op, "key", key, rank), require_rank(op, "value", value, rank)]
    same = (query is key or q_is_k) and (key is value or k_is_v)
    if rank == 2:
        inputs = [x[:, None] for x in inputs]
    length, count, features = shaped(op, "query", inputs[0], (None, None, embed_dim_to_check)).shape
    keys = len(shaped(op, "key", inputs[1], (None, count, None)))
    shaped(op, "value", inputs[2], (keys, count, None))
    check.integer(op, "num_heads", num_heads, 1)
    if features % num_heads or (bias_k is None) != (bias_v is None):
        rule = f"{num_heads} heads must divide {features} features, and 'bias_k' needs 'bias_v'"
        raise ValueError(check.rule(op, rule))

    separate = (q_proj_weight, k_proj_weight, v_proj_weight)
    weights = separate if use_separate_proj_weight else (in_proj_weight,)
    q, k, v = _core.project_heads(inputs, weights, in_proj_bias, num_heads, bool(same))
    size = features // num_heads

    def completed(x: Tensor, static: Tensor | None, bias: Tensor | None) -> Tensor:
        if static is not None:
            x = _core.reshape(static, (count, num_heads, -1, size))
        if bias is not None:
            row = _core.reshape(_core.cast(bias, x.dtype), (num_heads, 1, size))
            x = _core.concat([x, _core.broadcast_to(row, (count, num_heads, 1, size))], 2)
        return _core.pad(x, (0, 0, 0, 0), (0, 0, 1, 0), 0) if add_zero_attn else x

    keys = keys if static_k is None else require_rank(op, "static_k", static_k, 3).shape[1]
    k, v = completed(k, static_k, bias_k), completed(v, static_v, bias_v)
    if attn_mask is not None:
        axes = require_rank(op, "attn_mask", attn_mask, 2, 3).ndim
        shaped(op, "attn_mask", attn_mask, (count * num_heads, length, keys)[-axes:])
    if key_padding_mask is not None:
        shaped(op, "key_padding_mask", key_padding_mask, (count, keys)[3 - rank :])

    wanted = "none" if not need_weights else "mean" if average_attn_weights else "each"
    drop = dropout_p if training else 0
    result, shares = _core.attend_by_heads(
        (q, k, v), attn_mask, key_padding_mask, bool(is_causal), drop, wanted
    )
    if out_proj_weight is not None:
        result = _core.linear(result, out_proj_weight, out_proj_bias)
    if rank == 3:
        return result, shares
    return result[:, 0], shares[0] if need_weights else None


def _as_heads(x: Tensor, layout: str, head_size: int) -> Tensor:
    if layout.endswith("H"):
        x = x if layout == "SBH" else _core.transpose(x, 0, 1)
        return _core.split_heads(x, x.shape[-1] // head_size)
    return x if layout == "BNSD" else _core.transpose(x, 1, 2)


def _as_layout(heads: Tensor, layout: str) -> Tensor:
    if layout == "SBH":
        return _core.join_heads(heads)
    result = heads if layout == "BNSD" else _core.transpose(heads, 1, 2)
    return _core.flatten(result, 2, 3) if layout == "BSH" else result


def visibility(
    q: Tensor, k: Tensor, hidden: Tensor | None, window: tuple[int, int], sparse_mode: int
) -> tuple[list[Tensor], str]:
    """Return the masks and the causal rule that `attn_mask` stands for in a `sparse_mode`."""
    if hidden is None:
        return [], "no"
    if sparse_mode in (2, 3):
        return [], "from_start" if sparse_mode == 2 else "from_end"
    queries, keys = q.shape[-2], k.shape[-2]
    masks = [] if sparse_mode == 4 else [_core.cast(hidden, mstype.bool_)]
    if sparse_mode == 4 or (sparse_mode == 0 and (window[0] < queries or window[1] < keys)):
        ahead = positions(keys, k) - positions(queries, q)[:, None]
        ahead = ahead - (keys - queries) if sparse_mode == 4 else ahead
        masks.append((ahead > window[1]) | (ahead < -window[0]))
    return masks, "no"


def attend_apart(
    op: str,
    queries: Tensor,
    counts: Sequence[int],
    parts: Callable[[int, slice], tuple[Tensor, Tensor, list[Tensor], str]],
    scale: float,
    drop: float = 0,
) -> Tensor:
    """Attend within each of several sequences that lie end to end as (tokens, heads, features).

    `parts(sequence, its tokens)` gives its keys and values in that layout, masks and causal rule.
    """
    if sum(counts) != len(queries) or min(counts, default=-1) < 0:
        rule = f"the sequences' lengths must add up to the {len(queries)} queries, but got {counts}"
        raise ValueError(check.rule(op, rule))
    results = []
    for i, end in enumerate(itertools.accumulate(counts)):
        k, v, masks, causal = parts(i, tokens := slice(end - counts[i], end))
        q, k, v = (_core.transpose(x, 0, 1) for x in (queries[tokens], k, v))
        results.append(_core.attend(q, k, v, masks, scale, causal, drop, True, False)[0])
    return _core.transpose(_core.concat(results, 1), 0, 1)


def _packed(
    inputs: tuple[Tensor, ...],
    hidden: Tensor | None,
    lengths: tuple[Ints | None, ...],
    layout: str,
    heads: int,
    scale: float,
    window: tuple[int, int],
    sparse_mode: int,
    keep_prob: float,
) -> Tensor:
    """'TND' comes with the end of each sequence. 'TH' has lengths, and any mask means causal."""
    op = "FlashAttentionScore"
    size = require_rank(op, "query", inputs[0], len(layout)).shape[-1]
    size //= check.integer(op, "head_num", heads, 1, size) if layout == "TH" else 1
    q, k, v = (x.reshape(len(x), -1, size) if layout == "TH" else x for x in inputs)
    counts, contexts = (
        [len(x)] if n is None else _ints(n) for n, x in zip(lengths, (q, k), strict=True)
    )
    if layout == "TND":
        counts, contexts = (
            [b - a for a, b in itertools.pairwise([0, *n])] for n in (counts, contexts)
        )
    check.one_of(op, "the number of 'actual_seq_kvlen'", len(contexts), [len(counts)])
    keys, values = _core.split(k, contexts, 0), _core.split(v, contexts, 0)

    def parts(i: int, tokens: slice) -> tuple[Tensor, Tensor, list[Tensor], str]:
        own = None if hidden is None else hidden[..., : counts[i], : contexts[i]]
        mode = 3 if layout == "TH" else sparse_mode
        return keys[i], values[i], *visibility(q[tokens, 0], keys[i][:, 0], own, window, mode)

    result = attend_apart(
        op, shaped(op, "query's heads", q, (None, heads, None)), counts, parts, scale, 1 - keep_prob
    )
    return _core.flatten(result, 1, 2) if layout == "TH" else result


def _flash(
    inputs: tuple[Tensor, ...],
    given_masks: tuple[Tensor | None, ...],
    ragged: tuple[Ints | None, ...],
    layout: str,
    heads: int,
    scale: float,
    window: tuple[int, int],
    sparse_mode: int,
    keep_prob: float,
    statistics: bool,
) -> tuple[Tensor, ...]:
    """Return the result and, with `statistics`, each softmax's maximum and sum."""
    op = "FlashAttentionScore"
    shift, drop_mask, padding_mask, hidden = given_masks
    is_packed = layout.startswith("T")
    refused = {"drop_mask": drop_mask, "padding_mask": padding_mask, "prefix": ragged[0]}
    lengths = {"actual_seq_qlen": ragged[1], "actual_seq_kvlen": ragged[2]}
    others = {"real_shift": shift} if is_packed else lengths
    check.unset(op, **{name: value is not None for name, value in (refused | others).items()})
    if is_packed:
        options = heads, scale, window, sparse_mode, keep_prob
        unmeasured = _core.empty((0, 0, 0, 1), mstype.float32, inputs[0])
        return _packed(inputs, hidden, ragged[1:], layout, *options), unmeasured, unmeasured
    size = require_rank(op, "query", inputs[0], len(layout)).shape[-1]
    if layout.endswith("H"):
        size //= check.integer(op, "head_num", heads, 1, size)
    q, k, v = (_as_heads(x, layout, size) for x in inputs)
    shaped(op, "query's heads", q, (None, heads, None, None))
    masks, causal = visibility(q, k, hidden, window, sparse_mode)
    masks += [] if shift is None else [_scaled_shift(floating(op, shift), scale)]
    result, *rest = _core.attend(q, k, v, masks, scale, causal, 1 - keep_prob, True, statistics)
    return _as_layout(result, layout), *rest


@own_precision
def _scaled_shift(shift: Tensor, scale: float) -> Tensor:
    return wide(shift) * scale


@_primitive
def FlashAttentionScore(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    real_shift: Tensor | None = None,
    drop_mask: Tensor | None = None,
    padding_mask: Tensor | None = None,
    attn_mask: Tensor | None = None,
    prefix: Ints | None = None,
    actual_seq_qlen: Ints | None = None,
    actual_seq_kvlen: Ints | None = None,
    *,
    head_num: int,
    keep_prob: float = 1.0,
    scale_value: float = 1.0,
    pre_tokens: int = _UNLIMITED,
    next_tokens: int = _UNLIMITED,
    inner_precise: int = 0,
    input_layout: _Layout = "BSH",
    sparse_mode: Literal[0, 1, 2, 3, 4] = 0,
) -> tuple[Tensor, ...]:
    """Return each softmax's maximum and sum, a placeholder, and the result of attention.

    The first two are empty in the layouts 'TH' and 'TND'.
    """
    masks = (real_shift, drop_mask, padding_mask, attn_mask)
    ragged = (prefix, actual_seq_qlen, actual_seq_kvlen)
    options = (head_num, scale_value, (pre_tokens, next_tokens), sparse_mode, keep_prob, True)
    result, *statistics = _flash((query, key, value), masks, ragged, input_layout, *options)
    largest, total = (_core.tile(x, (1, 1, 1, 8)) for x in statistics)
    return largest, total, _core.full(1, 0, query.dtype, query), result


def flash_attention_score(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    head_num: int,
    real_shift: Tensor | None = None,
    drop_mask: Tensor | None = None,
    padding_mask: Tensor | None = None,
    attn_mask: Tensor | None = None,
    prefix: Ints | None = None,
    actual_seq_qlen: Ints | None = None,
    actual_seq_kvlen: Ints | None = None,
    keep_prob: float = 1.0,
    scalar_value: float = 1.0,
    pre_tokens: int = _UNLIMITED,
    next_tokens: int = _UNLIMITED,
    inner_precise: int = 0,
    input_layout: str = "BSH",
    sparse_mode: int = 0,
) -> Tensor:
    """Attend with `head_num` heads, ignoring the keys where `attn_mask` is true.

    With a mask, the `sparse_mode` 0 also hides keys outside the window of `pre_tokens` and
    `next_tokens`. In place of the mask, 2 is causal from the first key, 3 from the last, and 4 is
    the window from the last. In the layout 'TND', sequences lie end to end, and `actual_seq_qlen`
    and `actual_seq_kvlen` give their ends. In 'TH' those give lengths, and any mask means causal.
    """
    options = (keep_prob, scalar_value, pre_tokens, next_tokens, inner_precise, input_layout)
    masks = (real_shift, drop_mask, padding_mask, attn_mask)
    FlashAttentionScore(head_num, *options, sparse_mode)  # It checks the options.
    ragged = (prefix, actual_seq_qlen, actual_seq_kvlen)
    settings = (head_num, scalar_value, (pre_tokens, next_tokens), sparse_mode, keep_prob, False)
    return _flash((query, key, value), masks, ragged, input_layout, *settings)[0]
