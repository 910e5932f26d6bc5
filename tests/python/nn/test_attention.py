"""Attention in blocks, for queries that see no key, and for scores beyond the range of float16."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sporeling as ms
from sporeling import Tensor, mint, nn, ops

HIDDEN = np.array([[0, 1, 0], [1, 1, 1], [1, 1, 0]], bool)
SPELLINGS = {
    "boolean": lambda q, k, v: mint.nn.functional.scaled_dot_product_attention(
        q, k, v, Tensor(~HIDDEN), scale=0.5
    ),
    "added": lambda q, k, v: mint.nn.functional.scaled_dot_product_attention(
        q, k, v, Tensor(np.where(HIDDEN, -np.inf, 0)), scale=0.5
    ),
    "flash": lambda q, k, v: ops.flash_attention_score(
        q, k, v, 2, attn_mask=Tensor(HIDDEN), scalar_value=0.5, input_layout="BNSD"
    ),
}


@pytest.mark.parametrize(("dtype", "size"), [(ms.float32, 1), (ms.float16, 400)])
@pytest.mark.parametrize("attend", SPELLINGS.values(), ids=SPELLINGS)
def test_a_blind_query_gives_zeros_and_takes_no_gradient(attend, dtype, size):
    inputs = Tensor(np.random.default_rng(0).standard_normal((3, 1, 2, 3, 4)) * size, dtype)
    q, k, v = inputs.asnumpy().astype(np.float64)
    scores = np.where(HIDDEN, -1e30, q @ k.swapaxes(-1, -2) / 2)
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    expected = weights / weights.sum(-1, keepdims=True) @ v * [[1], [0], [1]]
    assert_allclose(attend(*inputs).asnumpy(), expected, 2e-3)
    gradient = ms.grad(lambda x: attend(*x).sum())(inputs).asnumpy()
    assert np.isfinite(gradient).all()
    assert not gradient[0, :, :, 1].any()
    assert_allclose(gradient[2].sum(-2), 2, 2e-3)


@pytest.mark.parametrize("average", [False, True])
def test_two_masks_of_different_kinds_blind_a_query_together(average):
    layer, x = nn.MultiheadAttention(4, 2), ops.randn(2, 1, 4)
    future = Tensor([[0, -np.inf], [0, 0]])
    output, weights = layer(x, x, x, Tensor([[True, False]]), True, future, average)
    assert_allclose(output[0, 0].asnumpy(), layer.out_proj.bias.asnumpy())
    assert_array_equal(weights.asnumpy(), np.broadcast_to([[0, 0], [0, 1]], weights.shape))


def test_a_decoder_survives_an_empty_memory():
    layer = nn.TransformerDecoderLayer(4, 2, 8, 0.0, batch_first=True)
    x, padding = ops.randn(2, 3, 4), Tensor([[False] * 3, [True] * 3])
    result = layer(x, x, memory_key_padding_mask=padding).asnumpy()
    assert np.isfinite(result).all()
    assert_allclose(result[:1], layer(x[:1], x[:1]).asnumpy(), atol=1e-5)


sdpa = mint.nn.functional.scaled_dot_product_attention


def by_hand(q, k, v, bias, dout, scale):
    """The output, and the gradients of q, k, v and the bias before they are summed to shape."""
    scores = scale * q @ k.mT + bias
    powers = np.exp(scores - np.maximum(scores.max(-1, keepdims=True), -1e300))
    weights = powers / np.maximum(powers.sum(-1, keepdims=True), 1e-300)
    of_weights = dout @ v.mT
    of_scores = weights * (of_weights - (weights * of_weights).sum(-1, keepdims=True))
    return (
        weights @ v,
        scale * of_scores @ k,
        scale * of_scores.mT @ q,
        weights.mT @ dout,
        of_scores,
    )


def padding(batch, queries, keys, rng):
    """The first sample's keys begin late, and the last one's end early."""
    visible = np.ones((batch, 1, 1, keys), bool)
    visible[0, ..., : keys * 2 // 3] = visible[-1, ..., keys * 5 // 6 + 1 :] = False
    return visible


MASKS = {
    "none": lambda batch, queries, keys, rng: None,
    "padding": padding,
    "scattered": lambda batch, queries, keys, rng: rng.random((keys, queries)).T > 0.5,
    "whole rows": lambda batch, queries, keys, rng: rng.random((queries, 1)) > 0.3,
    "added": lambda batch, queries, keys, rng: rng.standard_normal((batch, 1, queries, keys)),
}


@pytest.mark.parametrize(("dtype", "tolerance"), [(ms.float32, 2e-5), (ms.float64, 1e-12)])
@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize("mask_for", MASKS.values(), ids=MASKS)
@pytest.mark.parametrize(
    ("batch", "queries", "keys", "features", "values"),
    [(2, 33, 301, 64, 64), (2, 97, 257, 1, 3), (3, 130, 259, 33, 130), (1, 1100, 700, 8, 17)],
)
def test_blocks_give_the_values_and_gradients_of_the_formula(
    batch, queries, keys, features, values, mask_for, is_causal, dtype, tolerance
):
    rng = np.random.default_rng(0)
    # Two heads share the keys, and the queries are stored with the heads inside.
    q = rng.standard_normal((batch, queries, 2, features)).swapaxes(1, 2)
    k = rng.standard_normal((batch, 1, keys, features))
    v = rng.standard_normal((batch, 2, keys, values))
    dout = rng.standard_normal((batch, 2, queries, values))
    mask = mask_for(batch, queries, keys, rng)
    bias = 0 if mask is None else np.where(mask, 0, -np.inf) if mask.dtype == bool else mask
    if is_causal:
        bias = bias + np.where(np.tri(queries, keys, dtype=bool), 0, -np.inf)
    output, of_q, of_k, of_v, _ = by_hand(q, k, v, bias, dout, 0.25)

    given = None if mask is None else Tensor(mask.T).permute(*reversed(range(mask.ndim)))
    inputs = Tensor(q.swapaxes(1, 2), dtype).swapaxes(1, 2), Tensor(k, dtype), Tensor(v, dtype)
    found, pull = ms.vjp(lambda *x: sdpa(*x, given, is_causal=is_causal, scale=0.25), *inputs)
    expected = output, of_q, of_k.sum(1, keepdims=True), of_v
    for got, wanted in zip((found, *pull(Tensor(dout, dtype))), expected, strict=True):
        assert_allclose(got.asnumpy(), wanted, 0, tolerance * max(abs(wanted).max(), 1))


@pytest.mark.parametrize("call", [lambda f, x: f(x), ms.recompute], ids=["plain", "recomputed"])
def test_a_learned_bias_gets_its_gradient(call):
    q, k, v, bias = np.random.default_rng(0).standard_normal((4, 260, 260)) / 4
    found = ms.grad(lambda b: call(lambda b: sdpa(*map(Tensor, (q, k, v)), b, scale=1), b))
    expected = by_hand(q, k, v, bias, np.ones_like(q), 1)[4]
    assert_allclose(found(Tensor(bias)).asnumpy(), expected, atol=1e-12)


@pytest.mark.parametrize("keys", [2, 300])
def test_a_hidden_key_may_hold_nan(keys):
    k, v, visible = np.full((keys, 4), np.nan), np.arange(keys)[:, None] + 1.0, np.arange(keys) == 1
    k[1] = 1
    assert sdpa(*map(Tensor, (np.ones((40, 4)), k, v, visible))).tolist() == [[2]] * 40


def test_long_scores_stay_out_of_float16():
    x = ops.full((300, 64), 100, dtype=ms.float16)
    assert_array_equal(sdpa(x, x, x, is_causal=True).asnumpy(), 100)


@pytest.mark.parametrize(
    "call",
    [
        "ms.mint.nn.functional.scaled_dot_product_attention(x, x, x, None, 0.1, True)",
        "ms.ops.FlashAttentionScore(2, input_layout='BNSD', sparse_mode=3)"
        "(x, x, x, attn_mask=x[0, 0] > 0)[3]",
    ],
)
def test_long_causal_attention_stores_no_scores(call):
    source = f"""
import re, sporeling as ms
ms.grad(lambda x: {call})(ms.ops.randn(1, 2, 8192, 32))
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
    peak = int(subprocess.check_output([sys.executable, "-c", source])) << 10
    assert peak < 2 * 8192 * 8192 * 4


def arrays(*shapes):
    rng = np.random.default_rng(0)
    return [rng.standard_normal(shape) for shape in shapes]


@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize(("queries", "keys"), [(1, 300), (5, 7), (130, 40), (600, 280)])
@pytest.mark.parametrize("value_heads", [2, 3])
def test_heads_share_their_keys(queries, keys, value_heads, is_causal):
    shapes = (2, 6, queries, 8), (2, 2, keys, 8), (1, value_heads, keys, 5), (6, queries, keys)
    q, k, v, bias, dout = arrays(*shapes, (2, 6, queries, 5))
    hidden = np.where(np.tri(queries, keys, dtype=bool) | (not is_causal), 0, -np.inf)
    output, of_q, of_k, of_v, _ = by_hand(
        q, k.repeat(3, 1), v.repeat(6 // value_heads, 1), bias + hidden, dout, 0.5
    )
    of_k = of_k.reshape(2, 2, 3, keys, 8).sum(2)
    of_v = of_v.reshape(2, value_heads, -1, keys, 5).sum((0, 2))[None]

    def attend(*inputs):
        return sdpa(*inputs, Tensor(bias), is_causal=is_causal, scale=0.5, enable_gqa=True)

    inputs = list(map(Tensor, (q, k, v)))
    assert_allclose(attend(*inputs).asnumpy(), output, atol=1e-12)
    found = ms.vjp(attend, *inputs)[1](Tensor(dout))
    for got, wanted in zip(found, (of_q, of_k, of_v), strict=True):
        assert_allclose(got.asnumpy(), wanted, atol=1e-11)


@pytest.mark.parametrize(("queries", "keys"), [(3, 5), (5, 3), (100, 400), (400, 300)])
@pytest.mark.parametrize("mode", [2, 3])
def test_the_corner_of_a_causal_mask_and_the_statistics(queries, keys, mode):
    q, k, v = arrays((1, 2, queries, 4), (1, 1, keys, 4), (1, 1, keys, 4))
    visible = np.tri(queries, keys, 0 if mode == 2 else keys - queries, bool)
    scores = np.where(visible, q @ k.mT, -np.inf)
    largest = scores.max(-1, keepdims=True)
    powers = np.exp(scores - np.maximum(largest, -1e300))
    total = powers.sum(-1, keepdims=True)
    op = ops.FlashAttentionScore(2, input_layout="BNSD", sparse_mode=mode)

    def attend(q):
        return op(q, Tensor(k), Tensor(v), attn_mask=ops.ones((8, 8), ms.bool_))

    for found in attend(Tensor(q)), ms.vjp(attend, Tensor(q))[0]:
        assert_allclose(found[0].asnumpy(), largest.repeat(8, -1), atol=1e-12)
        assert_allclose(found[1].asnumpy(), total.repeat(8, -1), atol=1e-12)
        assert_allclose(found[3].asnumpy(), powers / np.maximum(total, 1e-300) @ v, atol=1e-12)

    def log_of_sum(q):
        largest, total = (x[:, :, Tensor(visible.any(-1)), 0] for x in attend(q)[:2])
        return largest + total.log()

    of_q = powers / np.maximum(total, 1e-300) @ k
    assert_allclose(ms.grad(log_of_sum)(Tensor(q)).asnumpy(), of_q, atol=1e-12)


@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize(("queries", "keys"), [(1, 50), (40, 30), (210, 1100)])
def test_dropout_has_one_mask_for_the_values_and_each_order_of_gradient(queries, keys, is_causal):
    q, k, v, dout = arrays((4, queries, 8), (2, keys, 8), (2, keys, 3), (4, queries, 3))

    def attend(q, k, v):
        ms.set_seed(1)
        return sdpa(q, k, v, None, 0.25, is_causal, 0.5, enable_gqa=True)

    bias = np.where(np.tri(queries, keys, dtype=bool) | (not is_causal), 0, -np.inf)
    weights = by_hand(q, k.repeat(2, 0), np.eye(keys), bias, np.zeros((queries, keys)), 0.5)[0]
    dropped = attend(Tensor(q), Tensor(k), Tensor(np.eye(keys)[None].repeat(2, 0))).asnumpy()
    kept = dropped != 0
    assert_allclose(dropped, weights * kept / 0.75, atol=1e-12)
    assert abs(kept[weights > 0].mean() - 0.75) < 2 / np.sqrt((weights > 0).sum())

    of_weights = dout @ v.repeat(2, 0).mT * kept / 0.75
    of_scores = weights * (of_weights - (weights * of_weights).sum(-1, keepdims=True)) / 2
    of_k, of_v = (x.reshape(2, 2, keys, -1).sum(1) for x in (of_scores.mT @ q, dropped.mT @ dout))

    def gradients(*inputs):
        return ms.vjp(attend, *inputs)[1](Tensor(dout))

    inputs = list(map(Tensor, (q, k, v)))
    for found in gradients(*inputs), ms.vjp(gradients, *inputs)[0]:
        for got, wanted in zip(found, (of_scores @ k.repeat(2, 0), of_k, of_v), strict=True):
            assert_allclose(got.asnumpy(), wanted, atol=1e-11)
