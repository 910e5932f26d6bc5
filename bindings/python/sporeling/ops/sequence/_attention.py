"""Dot-product attention."""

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

_UNLIMITED = 2**31 - 1
_Layout = Literal["BSH", "SBH", "BSND", "BNSD"]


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


def _flash(
    inputs: tuple[Tensor, ...],
    given_masks: tuple[Tensor | None, ...],
    ragged: tuple[object, ...],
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
    names = ("drop_mask", "padding_mask", "prefix", "actual_seq_qlen", "actual_seq_kvlen")
    refused = zip(names, (drop_mask, padding_mask, *ragged), strict=True)
    check.unset(op, **{name: value is not None for name, value in refused})
    size = require_rank(op, "query", inputs[0], len(layout)).shape[-1]
    if layout.endswith("H"):
        size //= check.integer(op, "head_num", heads, 1, size)
    q, k, v = (_as_heads(x, layout, size) for x in inputs)
    shaped(op, "query's heads", q, (None, heads, None, None))
    masks = [] if shift is None else [_scaled_shift(floating(op, shift), scale)]
    causal = "no"
    if hidden is not None and sparse_mode > 1:
        causal = "from_start" if sparse_mode == 2 else "from_end"
    elif hidden is not None:
        masks.append(_core.cast(hidden, mstype.bool_))
        if sparse_mode == 0 and (window[0] < q.shape[2] or window[1] < k.shape[2]):
            ahead = positions(k.shape[2], k) - positions(q.shape[2], q)[:, None]
            masks.append((ahead > window[1]) | (ahead < -window[0]))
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
    sparse_mode: Literal[0, 1, 2, 3] = 0,
) -> tuple[Tensor, ...]:
    """Return each softmax's maximum and sum, a placeholder, and the result of attention."""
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
    """Attend with `head_num` heads, ignoring the keys where `attn_mask` is true."""
    options = (keep_prob, scalar_value, pre_tokens, next_tokens, inner_precise, input_layout)
    masks = (real_shift, drop_mask, padding_mask, attn_mask)
    FlashAttentionScore(head_num, *options, sparse_mode)  # It checks the options.
    ragged = (prefix, actual_seq_qlen, actual_seq_kvlen)
    settings = (head_num, scalar_value, (pre_tokens, next_tokens), sparse_mode, keep_prob, False)
    return _flash((query, key, value), masks, ragged, input_layout, *settings)[0]
