"""Dot-product attention."""

import math
from typing import Any, Literal

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common.tensor import Tensor
from sporeling.ops._layer_support import shaped
from sporeling.ops._numeric import FLOATS, floating, positions, require_rank, wide
from sporeling.ops.primitive import _primitive

__all__ = ["FlashAttentionScore", "flash_attention_score", "multi_head_attention_forward"]

_UNLIMITED = 2**31 - 1
_Layout = Literal["BSH", "SBH", "BSND", "BNSD"]


def scores_of(query: Tensor, key: Tensor, scale: float | None = None) -> Tensor:
    """Return the scaled products of all queries and keys."""
    scale = query.shape[-1] ** -0.5 if scale is None else scale
    return _core.matmul(query * scale, key, False, True)


def masked(scores: Tensor, mask: Tensor | None) -> Tensor:
    """Add a mask of floats to the scores, or rule out those where another mask is true."""
    if mask is None:
        return scores
    if mask.dtype in FLOATS:
        return scores + _core.cast(mask, scores.dtype)
    return _core.where(_core.cast(mask, mstype.bool_), -math.inf, scores)


def distances(scores: Tensor) -> Tensor:
    """Return how far each key lies after each query."""
    return positions(scores.shape[-1], scores) - positions(scores.shape[-2], scores)[:, None]


def attend(scores: Tensor, value: Tensor, dropout: float) -> tuple[Tensor, Tensor]:
    """Return the weighted sums of the values, and the weights."""
    weights = _core.softmax(scores, -1)
    if dropout:
        weights = _core.dropout(weights, dropout, None)[0]
    return _core.matmul(weights, value, False, False), weights


def shared_heads(x: Tensor, heads: int) -> Tensor:
    """Repeat each head, on axis -3, for the queries' heads that share it."""
    own = x.shape[-3]
    if own == heads:
        return x
    if own == 0 or heads % own:
        rule = f"the heads of keys and values must divide the {heads} of queries, but got {own}"
        raise _core.OperatorValueError(check.rule("attention", rule))
    return _core.take(x, positions(heads, x) // max(heads // own, 1), -3)


def _split_heads(x: Tensor, heads: int) -> Tensor:
    """View (length, batch, features) as (batch, heads, length, features of a head)."""
    length, count, features = x.shape
    return _core.permute(_core.reshape(x, (length, count, heads, features // heads)), (1, 2, 0, 3))


def _join_heads(x: Tensor) -> Tensor:
    return _core.flatten(_core.permute(x, (2, 0, 1, 3)), 2, 3)


def _projections(inputs: list[Tensor], weights: Any, bias: Tensor | None, same: bool) -> Any:
    """Project the query, key and value by three weights, or by the thirds of one."""
    thirds = (inputs[0].shape[-1],) * 3
    if isinstance(weights, Tensor):
        if same:
            return _core.split(_core.linear(inputs[0], weights, bias), thirds, -1)
        weights = _core.split(weights, thirds, 0)
    biases = [None] * 3 if bias is None else _core.split(bias, thirds, 0)
    return map(_core.linear, inputs, weights, biases)


def _extended(mask: Tensor, keys: int) -> Tensor:
    """Let a mask admit the keys that were appended."""
    before = [0] * mask.ndim
    extra = keys - mask.shape[-1]
    return _core.pad(mask, before, [*before[1:], extra], 0) if extra else mask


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
    out_proj_weight: Tensor,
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
    dtype: Any = mstype.float32,
    *,
    need_weights: bool = True,
) -> tuple[Tensor, Any]:
    """Attend over sequences shaped (length[, batch], features). Return the result and weights.

    A mask of floats is added to the scores, and a boolean one is true for the keys to ignore.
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
    weights = separate if use_separate_proj_weight else in_proj_weight
    q, k, v = (
        _split_heads(x, num_heads) for x in _projections(inputs, weights, in_proj_bias, same)
    )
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
    scores = scores_of(q, k)
    if attn_mask is not None:
        if require_rank(op, "attn_mask", attn_mask, 2, 3).ndim == 2:
            shaped(op, "attn_mask", attn_mask, (length, keys))
        else:
            shaped(op, "attn_mask", attn_mask, (count * num_heads, length, keys))
            attn_mask = _core.reshape(attn_mask, (count, num_heads, length, keys))
        scores = masked(scores, _extended(attn_mask, k.shape[2]))
    if key_padding_mask is not None:
        shaped(op, "key_padding_mask", key_padding_mask, (count, keys)[3 - rank :])
        padding = _core.reshape(key_padding_mask, (count, 1, 1, keys))
        scores = masked(scores, _extended(padding, k.shape[2]))
    if is_causal:
        scores = masked(scores, distances(scores) > 0)

    heads, shares = attend(scores, v, dropout_p if training else 0)
    result = _core.linear(_join_heads(heads), out_proj_weight, out_proj_bias)
    result = result if rank == 3 else result[:, 0]
    if not need_weights:
        return result, None
    shares = _core.mean(shares, 1, False) if average_attn_weights else shares
    return result, shares if rank == 3 else shares[0]


def _as_heads(x: Tensor, layout: str, head_size: int) -> Tensor:
    if layout.endswith("H"):
        x = x if layout == "SBH" else _core.transpose(x, 0, 1)
        return _split_heads(x, x.shape[-1] // head_size)
    return x if layout == "BNSD" else _core.transpose(x, 1, 2)


def _as_layout(heads: Tensor, layout: str) -> Tensor:
    if layout == "SBH":
        return _join_heads(heads)
    result = heads if layout == "BNSD" else _core.transpose(heads, 1, 2)
    return _core.flatten(result, 2, 3) if layout == "BSH" else result


@_primitive
def FlashAttentionScore(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    real_shift: Tensor | None = None,
    drop_mask: Tensor | None = None,
    padding_mask: Tensor | None = None,
    attn_mask: Tensor | None = None,
    prefix: Any = None,
    actual_seq_qlen: Any = None,
    actual_seq_kvlen: Any = None,
    *,
    head_num: int,
    keep_prob: float = 1.0,
    scale_value: float = 1.0,
    pre_tokens: int = _UNLIMITED,
    next_tokens: int = _UNLIMITED,
    inner_precise: int = 0,
    input_layout: _Layout = "BSH",
    sparse_mode: Literal[0, 1, 2, 3] = 0,
) -> tuple[Tensor, ...]:
    """Return each softmax's maximum and sum, a placeholder, and the result of attention."""
    op = "FlashAttentionScore"
    check.unset(
        op,
        drop_mask=drop_mask is not None,
        padding_mask=padding_mask is not None,
        prefix=prefix is not None,
        actual_seq_qlen=actual_seq_qlen is not None,
        actual_seq_kvlen=actual_seq_kvlen is not None,
    )
    size = require_rank(op, "query", query, len(input_layout)).shape[-1]
    if input_layout.endswith("H"):
        size //= check.integer(op, "head_num", head_num, 1, size)
    q, k, v = (_as_heads(x, input_layout, size) for x in (query, key, value))
    scores = scores_of(q, shared_heads(k, head_num), scale_value)
    if real_shift is not None:
        scores = masked(scores, floating(op, real_shift) * scale_value)
    if attn_mask is not None:
        ahead = distances(scores)
        if sparse_mode > 1:
            attn_mask = ahead > (0 if sparse_mode == 2 else k.shape[2] - q.shape[2])
        elif sparse_mode == 0:
            attn_mask = (attn_mask != 0) | (ahead > next_tokens) | (ahead < -pre_tokens)
        scores = masked(scores, attn_mask != 0)
    heads, _ = attend(scores, shared_heads(v, head_num), 1 - keep_prob)
    scores = wide(_core.stop_gradient(scores))
    largest = _core.amax(scores, -1, True)
    total = _core.sum(_core.exp(scores - largest), -1, True)
    statistics = (_core.tile(x, (1, 1, 1, 8)) for x in (largest, total))
    return *statistics, _core.full(1, 0, query.dtype, query), _as_layout(heads, input_layout)


def flash_attention_score(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    head_num: int,
    real_shift: Tensor | None = None,
    drop_mask: Tensor | None = None,
    padding_mask: Tensor | None = None,
    attn_mask: Tensor | None = None,
    prefix: Any = None,
    actual_seq_qlen: Any = None,
    actual_seq_kvlen: Any = None,
    keep_prob: float = 1.0,
    scalar_value: float = 1.0,
    pre_tokens: int = _UNLIMITED,
    next_tokens: int = _UNLIMITED,
    inner_precise: int = 0,
    input_layout: str = "BSH",
    sparse_mode: int = 0,
) -> Tensor:
    """Attend with `head_num` heads, ignoring the keys where `attn_mask` is true."""
    options = (keep_prob, scalar_value, pre_tokens, next_tokens, inner_precise, input_layout)
    masks = (real_shift, drop_mask, padding_mask, attn_mask)
    attention = FlashAttentionScore(head_num, *options, sparse_mode)
    return attention(query, key, value, *masks, prefix, actual_seq_qlen, actual_seq_kvlen)[3]
