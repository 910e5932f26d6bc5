"""Saves a small decoder's golden run, its weights and its exported model, for decoder_test.cpp."""

import numpy as np

import sporeling as ms
from sporeling import nn, ops
from sporeling.common.initializer import Normal
from sporeling.mint.nn import functional as F

WORDS, WIDTH, HIDDEN, BLOCKS, SHARED_HEADS, HEAD_SIZE = 32, 16, 24, 4, 2, 4


def projection(inputs, outputs):
    return nn.Dense(inputs, outputs, has_bias=False)


class RMSNorm(nn.Cell):
    def __init__(self):
        super().__init__()
        self.weight = ms.Parameter(ops.rand(WIDTH) + 0.5)

    def construct(self, x):
        return ops.rms_norm(x, self.weight, 1e-5)[0]


class Attention(nn.Cell):
    def __init__(self):
        super().__init__()
        self.q_proj = projection(WIDTH, WIDTH)
        self.k_proj = projection(WIDTH, SHARED_HEADS * HEAD_SIZE)
        self.v_proj = projection(WIDTH, SHARED_HEADS * HEAD_SIZE)
        self.o_proj = projection(WIDTH, WIDTH)

    def construct(self, x, cos, sin):
        query, key, value = (
            dense(x).reshape(*x.shape[:2], -1, HEAD_SIZE).swapaxes(1, 2)
            for dense in (self.q_proj, self.k_proj, self.v_proj)
        )
        query, key = (ops.rotary_position_embedding(y, cos, sin) for y in (query, key))
        attended = F.scaled_dot_product_attention(
            query, key, value, is_causal=True, enable_gqa=True
        )
        return self.o_proj(attended.swapaxes(1, 2).reshape(x.shape))


class FeedForward(nn.Cell):
    def __init__(self):
        super().__init__()
        self.gate_proj = projection(WIDTH, HIDDEN)
        self.up_proj = projection(WIDTH, HIDDEN)
        self.down_proj = projection(HIDDEN, WIDTH)

    def construct(self, x):
        return self.down_proj(F.silu(self.gate_proj(x)) * self.up_proj(x))


class Block(nn.Cell):
    def __init__(self):
        super().__init__()
        self.input_layernorm = RMSNorm()
        self.self_attn = Attention()
        self.post_attention_layernorm = RMSNorm()
        self.mlp = FeedForward()

    def construct(self, x, cos, sin):
        y = x + self.self_attn(self.input_layernorm(x), cos, sin)
        return y + self.mlp(self.post_attention_layernorm(y))


class Decoder(nn.Cell):
    def __init__(self):
        super().__init__()
        self.embed_tokens = nn.Embedding(WORDS, WIDTH, embedding_table=Normal(0.3))
        self.layers = nn.CellList([Block() for _ in range(BLOCKS)])
        self.norm = RMSNorm()

    def construct(self, tokens):
        rates = 100 ** (-np.arange(0, HEAD_SIZE, 2) / HEAD_SIZE)
        turns = np.tile(np.outer(np.arange(tokens.shape[1]), rates), 2)
        cos, sin = (ms.Tensor(f(turns), ms.float32) for f in (np.cos, np.sin))
        x = self.embed_tokens(tokens)
        for layer in self.layers:
            x = layer(x, cos, sin)
        return F.linear(self.norm(x), self.embed_tokens.embedding_table)


if __name__ == "__main__":
    ms.set_seed(0)
    net, tokens = Decoder(), ops.randint(0, WORDS, (2, 6))
    ms.golden.record(net, "decoder.golden", tokens)
    ms.save_checkpoint(net, "decoder.ckpt")
    ms.export(net, tokens, file_name="decoder", file_format="MINDIR")
