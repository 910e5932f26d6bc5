"""Attention for generating text: rotary positions, caches in blocks, and ragged batches."""

from collections.abc import Sequence
from typing import Literal

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._conversion import to_tensor
from sporeling.common._modes import _no_grad
from sporeling.common._types import IntList, Pair, Tensors
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._layer_support import shaped
from sporeling.ops.machinery._numeric import floating, require_rank
from sporeling.ops.primitive import _primitive
from sporeling.ops.sequence._attention import (
    _UNLIMITED,
    FlashAttentionScore,
    _as_heads,
    _as_layout,
    as_mask,
    attend_apart,
    visibility,
)
from sporeling.ops.shapes._shapes import _ints

__all__ = [
    "ApplyRotaryPosEmb", "IncreFlashAttention", "PagedAttention", "PagedAttentionMask",
    "PromptFlashAttention", "ReshapeAndCache", "apply_rotary_pos_emb_",
    "fused_infer_attention_score", "incre_flash_attention", "prompt_flash_attention",
    "reshape_and_cache", "speed_fusion_attention",
]  # fmt: skip

_Maybe = Tensor | None
_Lengths = IntList | None
# One tensor for the batch, or one for each sequence.
_Cache = Tensor | Sequence[Tensor]


def _positions_from_lengths(op: str, lengths: list[int], tokens: tuple[int, ...]) -> list[int]:
    if sum(lengths) == tokens[0] * tokens[1]:
        return [i for length in lengths for i in range(length)]
    check.one_of(op, "the number of lengths", len(lengths), [tokens[0]])
    return [n - 1 for n in lengths] if tokens[1] == 1 else list(range(tokens[1])) * tokens[0]


def apply_rotary_pos_emb_(
    query: Tensor, key: Tensor, cos: Tensor, sin: Tensor, position_ids: Tensor, cos_format: int = 0
) -> Pair:
    """Return `query` and `key`, of shape (batch, length, features), with each head turned.

    An even `cos_format` pairs features that lie half a head apart, and an odd one neighbours. With
    0 or 1, `position_ids` picks a row of `cos` and `sin` for each token. With 2 or 3, these have a
    row for each token, or else are tables, and `position_ids` has the length of each sequence.

    >>> x, cos, sin = Tensor([[[1.0, 2.0]]]), Tensor([[1.0, 1], [0, 0]]), Tensor([[0.0, 0], [1, 1]])
    >>> ops.ApplyRotaryPosEmb()(x, x, cos, sin, Tensor([1]))[0].tolist()
    [[[-2.0, 1.0]]]
    """
    op = "ApplyRotaryPosEmb"
    check.integer(op, "cos_format", cos_format, 0, 3)
    rank = require_rank(op, "query", query, 2, 4).ndim
    tokens = (len(query), 1) if rank == 2 else tuple(query.shape[:2])
    size = require_rank(op, "cos", cos, 2, 4).shape[-1]
    tables = [_core.flatten(x, 0, -2) for x in (cos, shaped(op, "sin", sin, cos.shape))]
    if cos_format < 2 or len(tables[0]) != tokens[0] * tokens[1]:
        ids = to_tensor(position_ids)
        if cos_format >= 2:
            ids = to_tensor(_positions_from_lengths(op, _ints(ids), tokens), mstype.int64, cos)
        check.one_of(op, "the number of positions", ids.size, [tokens[0] * tokens[1], tokens[1]])
        tables = [_core.gather(x, [ids], 0, False, False) for x in tables]
    angles = [_core.reshape(x, (-1, tokens[1], 1, size)) for x in tables]

    def turned(x: Tensor) -> Tensor:
        shaped(op, "key", x, (*tokens[: rank - 1], None, None)[:rank])
        heads = _core.reshape(x, (*tokens, -1, size))
        result = _core.rotary(heads, angles[0], angles[1], cos_format % 2 == 1)
        return _core.cast(_core.reshape(result, x.shape), x.dtype)

    return turned(query), turned(key)


ApplyRotaryPosEmb = _primitive(
    apply_rotary_pos_emb_, "ApplyRotaryPosEmb", attributes_from="cos_format"
)


def reshape_and_cache(
    key: Tensor,
    value: _Maybe = None,
    key_cache: _Maybe = None,
    value_cache: _Maybe = None,
    slot_mapping: _Maybe = None,
) -> Tensor:
    """Write each token's key and value into its slot of caches shaped (blocks, slots, ...).

    Slots are counted through all blocks, and a token with a negative one is left out. Return `key`.

    >>> cache = ops.zeros((2, 2, 1))
    >>> _ = ops.ReshapeAndCache()(Tensor([[5.0], [6.0]]), None, cache, None, Tensor([2, -1]))
    >>> cache.flatten().tolist()
    [0.0, 0.0, 5.0, 0.0]
    """
    op = "ReshapeAndCache"
    slots = _core.reshape(require_rank(op, "slot_mapping", slot_mapping, 1, 2), -1)
    kept = _core.nonzero(slots >= 0)[:, 0]
    pairs = [(key, key_cache)] + ([] if value is None else [(value, value_cache)])
    with _no_grad():
        for x, given in pairs:
            cache = require_rank(op, "each cache", given, 3, 4)
            rows = _core.reshape(x, (len(slots), *cache.shape[2:]))[kept]
            places = slots[kept] // cache.shape[1], slots[kept] % cache.shape[1]
            _core.scatter_into(cache, places, rows, 0, False, False, "assign")
    return key


ReshapeAndCache = _primitive(reshape_and_cache, "ReshapeAndCache")


def _from_blocks(op: str, cache: Tensor, table: Tensor, length: int, heads: int) -> Tensor:
    """Return the first `length` tokens in the blocks `table`, as (length, heads, features)."""
    slots = require_rank(op, "each cache", cache, 3, 4).shape[1]
    check.integer(op, "each length", length, 0, len(table) * slots)
    blocks = _core.gather(cache, [table[: -(-length // slots)]], 0, False, False)
    features = _core.flatten(cache, 2, -1).shape[-1] // heads
    return _core.reshape(blocks, (len(blocks) * slots, heads, features))[:length]


def _paged(
    op: str,
    query: Tensor,
    caches: tuple[Tensor, _Maybe],
    block_tables: _Maybe,
    lengths: tuple[_Lengths, _Lengths],
    masks: tuple[_Maybe, _Maybe],
    settings: tuple[int, float, int, int],
) -> Tensor:
    (hidden, alibi), (heads, scale, kv_heads, value_size) = masks, settings
    contexts = _ints(check.typed(op, "context_lens", lengths[0], Tensor, tuple, list))
    tables = shaped(op, "block_tables", block_tables, (len(contexts), None))  # type: ignore[arg-type]
    check.integer(op, "kv_head_num", kv_heads, 1, heads)
    size = (
        _core.flatten(require_rank(op, "key_cache", caches[0], 3, 4), 2, -1).shape[-1] // kv_heads
    )
    rows = _core.reshape(query, (-1, heads, size))
    counts = (
        [len(rows) // len(contexts)] * len(contexts) if lengths[1] is None else _ints(lengths[1])
    )
    check.one_of(op, "the number of query lengths", len(counts), [len(contexts)])

    def parts(i: int, tokens: slice) -> tuple[Tensor, Tensor, list[Tensor], str]:
        k = _from_blocks(op, caches[0], tables[i], contexts[i], kv_heads)
        if caches[1] is None:
            v = k[..., : check.integer(op, "mla_v_dim", value_size, 1, size)]
        else:
            v = _from_blocks(op, caches[1], tables[i], contexts[i], kv_heads)
        added = []
        if hidden is not None:
            added.append(as_mask(hidden.reshape(len(rows), -1)[tokens, : len(k)]))
        if alibi is not None:
            by_token = _core.transpose(alibi, 1, 2) if alibi.ndim == 4 else alibi
            by_token = by_token.reshape(len(rows), -1, alibi.shape[-1])[tokens, :, : len(k)]
            added.append(floating(op, _core.transpose(by_token, 0, 1)))
        return k, v, added, "from_end" if hidden is None else "no"

    result = attend_apart(op, rows, counts, parts, scale)
    has_heads = query.shape[-2:] == (heads, size)
    return result.reshape(*query.shape[:-1], result.shape[-1] * (1 if has_heads else heads))


@_primitive
def PagedAttention(
    query: Tensor,
    key_cache: Tensor,
    value_cache: _Maybe = None,
    block_tables: _Maybe = None,
    context_lens: _Lengths = None,
    antiquant_scale: None = None,
    antiquant_offset: None = None,
    attn_mask: _Maybe = None,
    q_seq_lens: _Lengths = None,
    alibi_mask: _Maybe = None,
    *,
    head_num: int,
    scale_value: float,
    kv_head_num: int,
    kv_cache_quant_mode: Literal["DEFAULT", "PERTOKEN"] = "DEFAULT",
    mask_mode: Literal["MASK_DEFAULT", "TRAPEZOIDAL"] = "MASK_DEFAULT",
    mla_v_dim: int = 0,
) -> Tensor:
    """Attend from each sequence's last tokens to its first `context_lens` in `block_tables`.

    `q_seq_lens` says how many tokens of `query` each sequence has. A token sees no later one,
    unless `attn_mask` (tokens, keys) decides: floats are added to the scores, and others hide keys.
    Without `value_cache`, a value is the first `mla_v_dim` features of its key.

    >>> keys, values = ops.zeros((2, 2, 1, 1)), ops.arange(4.0).reshape(2, 2, 1, 1)
    >>> attend = ops.PagedAttention(1, 1.0, 1)
    >>> attend(ops.ones((1, 1, 1)), keys, values, Tensor([[1]]), Tensor([2])).tolist()
    [[[2.5]]]
    """
    op = "PagedAttention"
    _refuse(op, antiquant_scale=antiquant_scale, antiquant_offset=antiquant_offset)
    settings = head_num, scale_value, kv_head_num, mla_v_dim
    lengths, masks = (context_lens, q_seq_lens), (attn_mask, alibi_mask)
    return _paged(op, query, (key_cache, value_cache), block_tables, lengths, masks, settings)


@_primitive
def PagedAttentionMask(
    query: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    block_tables: Tensor,
    context_lens: IntList,
    antiquant_scale: None = None,
    antiquant_offset: None = None,
    alibi_mask: _Maybe = None,
    *,
    head_num: int,
    scale_value: float,
    kv_head_num: int,
    kv_cache_quant_mode: Literal["DEFAULT", "PERTOKEN"] = "DEFAULT",
) -> Tensor:
    """`PagedAttention`, with `alibi_mask` (batch, heads, queries, keys) added to the scores.

    >>> keys, values = ops.zeros((1, 2, 1, 1)), ops.arange(2.0).reshape(1, 2, 1, 1)
    >>> given = ops.ones((1, 1, 1)), keys, values, Tensor([[0]]), Tensor([2]), None, None
    >>> ops.PagedAttentionMask(1, 1.0, 1)(*given, Tensor([[[[-200.0, 0.0]]]])).tolist()
    [[[1.0]]]
    """
    inputs = query, key_cache, value_cache, block_tables, context_lens
    attend = PagedAttention(head_num, scale_value, kv_head_num, kv_cache_quant_mode)
    return attend(*inputs, antiquant_scale, antiquant_offset, None, None, alibi_mask)


def _refuse(op: str, **given: object) -> None:
    check.unset(op, **{name: value is not None for name, value in given.items()})


def fused_infer_attention_score(
    query: Tensor,
    key: _Cache,
    value: _Cache,
    *,
    pse_shift: _Maybe = None,
    atten_mask: _Maybe = None,
    actual_seq_lengths: _Lengths = None,
    actual_seq_lengths_kv: _Lengths = None,
    block_table: _Maybe = None,
    kv_padding_size: _Maybe = None,
    num_heads: int = 1,
    scale: float = 1.0,
    pre_tokens: int = _UNLIMITED,
    next_tokens: int = _UNLIMITED,
    input_layout: str = "BSH",
    num_key_value_heads: int = 0,
    sparse_mode: int = 0,
    inner_precise: int = 1,
    block_size: int = 0,
    antiquant_mode: int = 0,
    key_antiquant_mode: int = 0,
    value_antiquant_mode: int = 0,
    softmax_lse_flag: bool = False,
    **unsupported: None,
) -> Pair:
    """Return attention over padded sequences, and with `softmax_lse_flag` each log of its sum.

    Only the first `actual_seq_lengths` queries and `actual_seq_lengths_kv` keys of a sequence
    count, or the keys that end `kv_padding_size` from the right. With `block_table`, `key` and
    `value` are caches in blocks. `pse_shift` is added to the scaled scores. The mask, the window
    and `sparse_mode` are those of `flash_attention_score`. Quantisation is refused.

    >>> q, k, v = ops.ones((1, 1, 1)), ops.zeros((1, 3, 1)), Tensor([[[1.0], [2.0], [9.0]]])
    >>> ops.fused_infer_attention_score(q, k, v, actual_seq_lengths_kv=[2])[0].tolist()
    [[[1.5]]]
    """
    op = "FusedInferAttentionScore"
    _refuse(op, **unsupported)
    layout = check.one_of(op, "input_layout", input_layout, ("BSH", "BSND", "BNSD"))
    check.integer(op, "sparse_mode", sparse_mode, 0, 4)
    size = require_rank(op, "query", query, len(layout)).shape[-1]
    size //= check.integer(op, "num_heads", num_heads, 1, size) if layout == "BSH" else 1
    q = _as_heads(query, layout, size)
    batch, _, count, _ = shaped(op, "query's heads", q, (None, num_heads, None, None)).shape
    kv_heads = check.integer(op, "num_key_value_heads", num_key_value_heads) or num_heads

    def each(given: _Lengths, default: Sequence[int]) -> list[int]:
        lengths = list(default) if given is None else _ints(given)
        check.one_of(op, "the number of lengths", len(lengths), [1, batch])
        return lengths * (batch // len(lengths))

    def sequences(given: _Cache) -> list[Tensor]:
        """Return the keys or the values of each sequence, as (length, heads, features)."""
        caches = [given] if isinstance(given, Tensor) else list(given)
        if block_table is not None:
            tables = shaped(op, "block_table", block_table, (batch, None))
            lengths = each(actual_seq_lengths_kv, ())
            return [
                _from_blocks(op, caches[0], tables[i], n, kv_heads) for i, n in enumerate(lengths)
            ]
        heads = [_as_heads(require_rank(op, "key", x, len(layout)), layout, size) for x in caches]
        found = [x for part in heads for x in _core.unbind(_core.transpose(part, 1, 2), 0)]
        check.one_of(op, "the batch of the keys", len(found), [batch])
        return [shaped(op, "key's heads", x, (None, kv_heads, None)) for x in found]

    def of_sequence(mask: Tensor, i: int) -> Tensor:
        if require_rank(op, "each mask", mask, 2, 4).ndim == 2:
            mask = mask[:, None] if count == 1 else mask[None]
        return mask[i if len(mask) > 1 else 0]

    keys, values = sequences(key), sequences(value)
    contexts = each(actual_seq_lengths_kv, list(map(len, keys)))
    counts = each(actual_seq_lengths, [count])
    results, logs = [], []
    for i, (k, v, context, queries) in enumerate(zip(keys, values, contexts, counts, strict=True)):
        spare = len(k) - check.integer(op, "each length of keys", context, 0, len(k))
        first = 0 if kv_padding_size is None else spare - min(max(int(kv_padding_size), 0), spare)
        queries = check.integer(op, "each length of queries", queries, 0, count)
        seen = slice(first, first + context)
        asking, (k, v) = q[i, :, :queries], (_core.transpose(x[seen], 0, 1) for x in (k, v))
        hidden = atten_mask
        if hidden is not None and sparse_mode < 2:
            hidden = of_sequence(hidden, i)[..., :queries, seen]
        masks, causal = visibility(asking, k, hidden, (pre_tokens, next_tokens), sparse_mode)
        if pse_shift is not None:
            masks.append(floating(op, of_sequence(pse_shift, i)[..., :queries, seen]))
        y, *sums = _core.attend(asking, k, v, masks, scale, causal, 0, True, softmax_lse_flag)
        padding = (0, 0, 0), (0, count - queries, 0)
        results.append(_core.pad(y, *padding, 0))
        logs += [_core.pad(sums[0] + _core.log(sums[1]), *padding, 0)] if sums else []
    sums_of_all = _core.stack(logs, 0) if logs else _core.full(1, 0, mstype.float32, query)
    return _as_layout(_core.stack(results, 0), layout), sums_of_all


def prompt_flash_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: _Maybe = None,
    actual_seq_lengths: _Lengths = None,
    actual_seq_lengths_kv: _Lengths = None,
    pse_shift: _Maybe = None,
    deq_scale1: None = None,
    quant_scale1: None = None,
    deq_scale2: None = None,
    quant_scale2: None = None,
    quant_offset2: None = None,
    num_heads: int = 1,
    scale_value: float = 1.0,
    pre_tokens: int = _UNLIMITED,
    next_tokens: int = 0,
    input_layout: str = "BSH",
    num_key_value_heads: int = 0,
    sparse_mode: int = 0,
    inner_precise: int = 1,
) -> Tensor:
    """Attend over whole prompts, as `fused_infer_attention_score` does. Padding gives zeros.

    >>> x, values = ops.zeros((1, 2, 1)), Tensor([[[1.0], [2.0]]])
    >>> ops.prompt_flash_attention(x, x, values, Tensor([[0, 1], [0, 0]], ms.uint8)).tolist()
    [[[1.0], [1.5]]]
    """
    return fused_infer_attention_score(
        query, key, value, atten_mask=attn_mask, actual_seq_lengths=actual_seq_lengths,
        actual_seq_lengths_kv=actual_seq_lengths_kv, pse_shift=pse_shift, deq_scale1=deq_scale1,
        quant_scale1=quant_scale1, deq_scale2=deq_scale2, quant_scale2=quant_scale2,
        quant_offset2=quant_offset2, num_heads=num_heads, scale=scale_value, pre_tokens=pre_tokens,
        next_tokens=next_tokens, input_layout=input_layout, num_key_value_heads=num_key_value_heads,
        sparse_mode=sparse_mode,
    )[0]  # fmt: skip


def incre_flash_attention(
    query: Tensor,
    key: _Cache,
    value: _Cache,
    attn_mask: _Maybe = None,
    actual_seq_lengths: _Lengths = None,
    pse_shift: _Maybe = None,
    dequant_scale1: None = None,
    quant_scale1: None = None,
    dequant_scale2: None = None,
    quant_scale2: None = None,
    quant_offset2: None = None,
    antiquant_scale: None = None,
    antiquant_offset: None = None,
    block_table: _Maybe = None,
    num_heads: int = 1,
    input_layout: str = "BSH",
    scale_value: float = 1.0,
    num_key_value_heads: int = 0,
    block_size: int = 0,
    inner_precise: int = 1,
    kv_padding_size: _Maybe = None,
) -> Tensor:
    """Attend from one new token of each sequence to its first `actual_seq_lengths` keys.

    The other arguments are those of `fused_infer_attention_score`.

    >>> q, k, v = ops.ones((1, 1, 1)), ops.zeros((1, 3, 1)), Tensor([[[1.0], [2.0], [9.0]]])
    >>> ops.incre_flash_attention(q, [k], [v], actual_seq_lengths=[2]).tolist()
    [[[1.5]]]
    """
    return fused_infer_attention_score(
        query, key, value, atten_mask=attn_mask, actual_seq_lengths_kv=actual_seq_lengths,
        pse_shift=pse_shift, dequant_scale1=dequant_scale1, quant_scale1=quant_scale1,
        dequant_scale2=dequant_scale2, quant_scale2=quant_scale2, quant_offset2=quant_offset2,
        antiquant_scale=antiquant_scale, antiquant_offset=antiquant_offset, block_table=block_table,
        num_heads=num_heads, input_layout=input_layout, scale=scale_value,
        num_key_value_heads=num_key_value_heads,
        kv_padding_size=None if actual_seq_lengths is None else kv_padding_size,
    )[0]  # fmt: skip


PromptFlashAttention = _primitive(
    prompt_flash_attention, "PromptFlashAttention", attributes_from="num_heads"
)
IncreFlashAttention = _primitive(
    incre_flash_attention, "IncreFlashAttention", attributes_from="num_heads"
)


def speed_fusion_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    head_num: int,
    input_layout: str,
    *,
    pse: _Maybe = None,
    padding_mask: None = None,
    atten_mask: _Maybe = None,
    scale: float = 1.0,
    keep_prob: float = 1.0,
    pre_tokens: int = _UNLIMITED,
    next_tokens: int = _UNLIMITED,
    inner_precise: int = 0,
    prefix: None = None,
    actual_seq_qlen: _Lengths = None,
    actual_seq_kvlen: _Lengths = None,
    sparse_mode: int = 0,
    gen_mask_parallel: bool = True,
    sync: bool = False,
    pse_type: int = 1,
    q_start_idx: None = None,
    kv_start_idx: None = None,
) -> Tensors:
    """Return the result of `FlashAttentionScore`, each softmax's maximum and sum, and four empty
    tensors for the accelerator's inner state.

    `pse` is added to the scores after `scale` with a `pse_type` of 0, and before it with 1.

    >>> q, k, v = ops.ones((1, 1, 1)), ops.zeros((1, 2, 1)), Tensor([[[1.0], [2.0]]])
    >>> ops.speed_fusion_attention(q, k, v, 1, "BSH")[0].tolist()
    [[[1.5]]]
    """
    op = "speed_fusion_attention"
    _refuse(op, q_start_idx=q_start_idx, kv_start_idx=kv_start_idx)
    if check.one_of(op, "pse_type", pse_type, (0, 1)) == 0:
        query, scale = query * scale, 1.0
    options = keep_prob, scale, pre_tokens, next_tokens, inner_precise, input_layout, sparse_mode
    masks = pse, None, padding_mask, atten_mask, prefix, actual_seq_qlen, actual_seq_kvlen
    largest, total, _, result = FlashAttentionScore(head_num, *options)(query, key, value, *masks)
    return result, largest, total, *(query.new_zeros(0) for _ in range(4))
