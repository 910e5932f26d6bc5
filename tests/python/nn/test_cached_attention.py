"""Attention over caches and ragged batches, against one sequence at a time in NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import sporeling as ms
from sporeling import Tensor, ops

HEADS, KV_HEADS, SIZE, SCALE = 4, 2, 6, 0.4
LENGTHS = [7, 3]
RANDOM = np.random.default_rng(0)
# (batch, length, heads, features)
Q, K, V = (RANDOM.normal(size=(2, 8, n, SIZE)) for n in (HEADS, KV_HEADS, KV_HEADS))
TABLES = Tensor([[3, 1], [2, -1]], ms.int32)


def scores(q, k, bias=0):
    return np.einsum("qhd,khd->hqk", q, k.repeat(HEADS // KV_HEADS, 1)) * SCALE + bias


def attention(q, k, v, bias=0):
    return np.einsum("hqk,khd->qhd", special.softmax(scores(q, k, bias), -1), v.repeat(2, 1))


def causal(queries, keys):
    return np.where(np.tri(queries, keys, keys - queries), 0, -np.inf)


def flat(x):
    return Tensor(x.reshape(*x.shape[:-2], -1))


def close(found, expected):
    assert_allclose(found.asnumpy().reshape(np.shape(expected)), expected, 0, 1e-12)


def caches():
    keys, values = (
        ms.Parameter(np.full((4, 4, KV_HEADS, SIZE), np.nan), requires_grad=False) for _ in "kv"
    )
    slots = Tensor([12, 13, 14, 15, 4, 5, 6, -1, 8, 9, 10, -1, -1, -1, -1, -1])
    ops.ReshapeAndCache()(flat(K), flat(V), keys, values, slots)
    assert keys[0].isnan().all() and keys[3, 3].tolist() == K[0, 3].tolist()
    return keys, values


def last(count, bias=lambda i, n: 0):
    return [
        attention(Q[i, :count], K[i, :n], V[i, :n], causal(count, n) + bias(i, n))
        for i, n in enumerate(LENGTHS)
    ]


def test_paged_attention():
    given, attend = (*caches(), TABLES, Tensor(LENGTHS)), ops.PagedAttention(HEADS, SCALE, KV_HEADS)
    for query in flat(Q[:, :1]), Tensor(Q[:, 0]):
        assert attend(query, *given).shape == query.shape
        close(attend(query, *given), last(1))
    ragged, expected = flat(np.vstack([Q[0, :3], Q[1, :2]])), np.vstack([last(3)[0], last(2)[1]])
    close(attend(ragged, *given, q_seq_lens=Tensor([3, 2])), expected)
    mask = np.vstack([causal(3, 7), np.pad(causal(2, 3), [(0, 0), (0, 4)])])
    close(attend(ragged, *given, None, None, Tensor(mask), Tensor([3, 2])), expected)
    alibi = RANDOM.normal(size=(2, HEADS, 1, 8))
    biased = ops.PagedAttentionMask(HEADS, SCALE, KV_HEADS)(
        flat(Q[:, :1]), *given, None, None, Tensor(alibi)
    )
    close(biased, last(1, lambda i, n: alibi[i, ..., :n]))
    latent = ops.PagedAttention(HEADS, SCALE, KV_HEADS, mla_v_dim=2)(
        Tensor(Q[:, 0]), given[0], None, *given[2:]
    )
    close(latent, [attention(Q[i, :1], K[i, :n], K[i, :n, :, :2]) for i, n in enumerate(LENGTHS)])


def test_incremental_attention():
    options = {"num_heads": HEADS, "num_key_value_heads": KV_HEADS, "scale_value": SCALE}
    q, k, v = flat(Q[:, :1]), flat(K), flat(V)
    hidden = Tensor(np.arange(8) >= np.array(LENGTHS)[:, None])
    close(ops.incre_flash_attention(q, [k], [v], hidden, **options), last(1))
    close(ops.IncreFlashAttention(**options)(q, [k], [v], None, LENGTHS), last(1))
    close(ops.PromptFlashAttention(**options)(q, k, v, None, None, LENGTHS), last(1))
    apart = ([flat(x[i : i + 1, :n]) for i, n in enumerate(LENGTHS)] for x in (K, V))
    close(ops.incre_flash_attention(q, *apart, **options), last(1))
    paged = ops.incre_flash_attention(q, *caches(), None, LENGTHS, block_table=TABLES, **options)
    close(paged, last(1))
    q, k, v = (Tensor(x.swapaxes(1, 2)) for x in (Q[:, :1], K, V))
    options |= {"input_layout": "BNSD", "kv_padding_size": Tensor([1])}
    found = ops.incre_flash_attention(q, k, v, None, LENGTHS, **options)
    close(
        found,
        [attention(Q[i, :1], K[i, 7 - n : 7], V[i, 7 - n : 7]) for i, n in enumerate(LENGTHS)],
    )


@pytest.mark.parametrize("sparse_mode", range(5))
def test_prompt_attention(sparse_mode):
    shift, counts = RANDOM.normal(size=(1, HEADS, 8, 8)), [5, 2]
    options = {"num_heads": HEADS, "num_key_value_heads": KV_HEADS, "sparse_mode": sparse_mode}
    inputs = flat(Q), flat(K), flat(V), Tensor(np.tri(8) == 0), counts, LENGTHS, Tensor(shift)
    found = ops.prompt_flash_attention(*inputs, scale_value=SCALE, pre_tokens=2, **options)
    for i, (m, n) in enumerate(zip(counts, LENGTHS, strict=True)):
        own = n - m if sparse_mode > 2 else 0
        seen = np.tri(m, n, own) - (np.tri(m, n, own - 3) if sparse_mode in (0, 4) else 0)
        bias = np.where(seen, shift[0, :, :m, :n], -np.inf)
        close(found[i, :m], attention(Q[i, :m], K[i, :n], V[i, :n], bias))
        assert not found[i, m:].any()


@pytest.mark.parametrize("pse_type", [0, 1])
def test_a_shift_before_or_after_the_scale(pse_type):
    shift = RANDOM.normal(size=(1, HEADS, 8, 8))
    options = {"pse": Tensor(shift), "scale": SCALE, "pse_type": pse_type}
    found = ops.speed_fusion_attention(*map(Tensor, (Q, K, V)), HEADS, "BSND", **options)[0]
    close(found[1], attention(Q[1], K[1], V[1], shift[0] * SCALE**pse_type))


def test_the_logarithm_of_each_sum():
    options = {"num_heads": HEADS, "num_key_value_heads": KV_HEADS, "input_layout": "BSND"}
    _, logs = ops.fused_infer_attention_score(
        *map(Tensor, (Q, K, V)), scale=SCALE, softmax_lse_flag=True, **options
    )
    close(logs, [special.logsumexp(scores(q, k), -1) for q, k in zip(Q, K, strict=True)])


@pytest.mark.parametrize(
    ("layout", "lengths", "sparse_mode"),
    [("TND", [7, 10], 3), ("TND", [7, 10], 0), ("TH", [7, 3], 0)],
)
def test_sequences_end_to_end(layout, lengths, sparse_mode):
    form = flat if layout == "TH" else Tensor
    packed = [form(np.vstack([x[0, :7], x[1, :3]])) for x in (Q, K, V)]
    attend = ops.FlashAttentionScore(
        HEADS, 1.0, SCALE, input_layout=layout, sparse_mode=sparse_mode
    )
    found = attend(*packed, None, None, None, Tensor(np.tri(8) == 0), None, lengths, lengths)[3]
    assert found.shape == packed[0].shape
    close(
        found,
        np.vstack(
            [attention(Q[i, :n], K[i, :n], V[i, :n], causal(n, n)) for i, n in enumerate(LENGTHS)]
        ),
    )


@pytest.mark.parametrize(
    ("cos_format", "length", "ids", "places"),
    [
        (0, 2, [[4, 1], [0, 9]], [[4, 1], [0, 9]]),
        (1, 2, [4, 1], [[4, 1], [4, 1]]),
        (2, 2, [3, 1], [[0, 1], [2, 0]]),
        (2, 2, [2, 1], [[0, 1], [0, 1]]),
        (3, 1, [7, 3], [[6], [2]]),
        (2, 5, [5, 5], [range(5), range(5, 10)]),
    ],
)
def test_rotary_positions_turn_pairs_as_complex_numbers(cos_format, length, ids, places):
    angles = RANDOM.normal(size=(10, SIZE // 2))
    spread = angles.repeat(2, 1) if cos_format % 2 else np.tile(angles, 2)
    q, k, tables = Q[:, :length], K[:, :length], (Tensor(np.cos(spread)), Tensor(np.sin(spread)))
    found = ops.ApplyRotaryPosEmb(cos_format)(flat(q), flat(k), *tables, Tensor(ids))
    same = ops.apply_rotary_pos_emb_(Tensor(q), Tensor(k), *tables, Tensor(ids), cos_format)

    def pairs(x):
        return x[..., ::2] + 1j * x[..., 1::2] if cos_format % 2 else x[..., :3] + 1j * x[..., 3:]

    for x, y in zip((q, k, q, k), (*found, *same), strict=True):
        expected = pairs(x) * np.exp(1j * angles[np.array(places)])[:, :, None]
        assert_allclose(pairs(y.asnumpy().reshape(x.shape)), expected, 0, 1e-12)


def test_what_cannot_be_done_is_refused():
    q, (keys, values) = flat(Q[:, :1]), caches()
    attend = ops.PagedAttention(HEADS, SCALE, KV_HEADS)
    with pytest.raises(ValueError, match="'each length' must be in"):
        attend(q, keys, values, TABLES, Tensor([9, 1]))
    with pytest.raises(IndexError):
        attend(q, keys, values, TABLES, Tensor([7, 5]))
    with pytest.raises(IndexError):
        ops.reshape_and_cache(flat(K[0, :1]), None, keys, None, Tensor([16]))
    with pytest.raises(NotImplementedError, match="antiquant_scale"):
        attend(q, keys, values, TABLES, Tensor(LENGTHS), ops.ones(2))
    with pytest.raises(NotImplementedError, match="quant_scale2"):
        ops.prompt_flash_attention(q, q, q, quant_scale2=ops.ones(1))
