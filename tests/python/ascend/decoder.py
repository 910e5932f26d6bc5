"""A small decoder in the style of Llama, and its training step, for checks on the card."""

import numpy as np

import sporeling as ms
from sporeling import nn, ops
from sporeling.mint.nn import functional as F

WORDS, WIDTH, HEADS, KEY_HEADS, LENGTH = 23, 16, 4, 2, 6
IGNORED = -100


class RmsNorm(nn.Cell):
    def __init__(self):
        super().__init__()
        self.weight = ms.Parameter(ops.ones(WIDTH))

    def construct(self, x):
        return ops.rms_norm(x, self.weight)[0]


def dense(inputs, outputs):
    return nn.Dense(inputs, outputs, has_bias=False)


class Layer(nn.Cell):
    def __init__(self, dropout):
        super().__init__()
        shared = WIDTH // HEADS * KEY_HEADS
        self.first_norm, self.second_norm = RmsNorm(), RmsNorm()
        self.query, self.key, self.value = (dense(WIDTH, n) for n in (WIDTH, shared, shared))
        self.joined = dense(WIDTH, WIDTH)
        self.gate, self.up, self.down = dense(WIDTH, 24), dense(WIDTH, 24), dense(24, WIDTH)
        self.dropout = dropout

    def construct(self, x, cos, sin):
        y = self.first_norm(x)
        query, key, value = (
            project(y).reshape(*y.shape[:2], -1, WIDTH // HEADS).swapaxes(1, 2)
            for project in (self.query, self.key, self.value)
        )
        query, key = (ops.rotary_position_embedding(z, cos, sin) for z in (query, key))
        heads = F.scaled_dot_product_attention(query, key, value, is_causal=True, enable_gqa=True)
        x = x + self.dropout(self.joined(heads.swapaxes(1, 2).reshape(x.shape)))
        y = self.second_norm(x)
        return x + self.dropout(self.down(F.silu(self.gate(y)) * self.up(y)))


class Decoder(nn.Cell):
    """Gives the loss for tokens and labels. Its first weights are the same on every device."""

    def __init__(self, dropout=lambda x: x):
        super().__init__()
        self.embedding = nn.Embedding(WORDS, WIDTH)
        self.layers = nn.CellList([Layer(dropout) for _ in range(2)])
        self.norm = RmsNorm()
        self.head = dense(WIDTH, WORDS)
        random = np.random.default_rng(0)
        for weight in self.trainable_params():
            values = random.normal(float(weight.ndim == 1), 0.25, weight.shape)
            weight.set_data(ms.Tensor(values, ms.float32))

    def construct(self, tokens, labels):
        shares = ops.arange(0, 1, 2 * HEADS / WIDTH, dtype=ms.float32)
        angles = ops.arange(tokens.shape[1], dtype=ms.float32)[:, None] / 10000**shares
        angles = ops.cat([angles, angles], -1)
        x = self.embedding(tokens)
        for layer in self.layers:
            x = layer(x, angles.cos(), angles.sin())
        logits = self.head(self.norm(x)).reshape(-1, WORDS)
        return F.cross_entropy(logits, labels.reshape(-1), ignore_index=IGNORED)


def batch(size=4):
    """Tokens and labels, as arrays. Every sample has as many labels that count."""
    text = np.random.default_rng(1).integers(0, WORDS, (size, LENGTH + 1), np.int32)
    return text[:, :-1].copy(), np.where(np.arange(LENGTH) == 0, IGNORED, text[:, 1:])


def adamw(weights):
    # With a smaller epsilon, Adam would blow the rounding of a tiny gradient up to a whole step.
    return ms.mint.optim.AdamW(weights, lr=1e-2, eps=1e-3, weight_decay=0.1)


def training_step(net, optimizer=adamw, reduce=lambda gradients: gradients):
    """A function of tokens and labels that updates `net` and gives the loss.

    `reduce` may average the gradients over ranks, before they are clipped.
    """
    weights = net.set_train().trainable_params()
    update = optimizer(weights)
    loss_and_gradients = ms.value_and_grad(net, None, weights)

    def step(tokens, labels):
        loss, gradients = loss_and_gradients(tokens, labels)
        update(ops.clip_by_global_norm(reduce(gradients), 0.5))
        return loss

    return step
