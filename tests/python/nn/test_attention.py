"""Attention for queries that see no key, and for scores beyond the range of float16."""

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
