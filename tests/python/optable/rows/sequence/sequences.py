"""Attention and the recurrent primitives."""

import numpy as np

from optable import N, Op
from optable.references import sigmoid, softmax

F = "mint.nn.functional"
LATER = np.triu(np.ones((3, 4), bool), 1)
PADDING = np.array([[False, False, True, True], [False] * 4])
HEADS = {"q": (N, 4, 3, 2), "k": (N, 2, 4, 2), "v": (N, 2, 4, 2), "large": False}


def attention(q, k, v, ignored=False, scale=None):
    scores = q @ k.swapaxes(-1, -2) * (scale or q.shape[-1] ** -0.5)
    weights = softmax(np.where(ignored, -np.inf, scores))
    return weights @ v, weights


def two_heads(q, k, v, w, b, out, ignored=False, appended=()):
    q, k, v = (
        x @ a.T + c for x, a, c in zip((q, k, v), np.split(w, 3), np.split(b, 3), strict=True)
    )
    for of_k, of_v in appended:
        k, v = (np.concatenate([x, 0 * x[:1] + row]) for x, row in ((k, of_k), (v, of_v)))
    heads = (x.reshape(*x.shape[:2], 2, 2).transpose(1, 2, 0, 3) for x in (q, k, v))
    y, weights = attention(*heads, ignored)
    return y.transpose(2, 0, 1, 3).reshape(q.shape) @ out.T, weights.mean(1)


def lstm(x, h, c, of_x, of_h, b, order, forget_bias=0.0):
    """Every step's h, c, gates and tanh(c). `order` is where the gates i, j, f and o lie."""
    steps = []
    for row in x:
        i, j, f, o = np.array(np.split(row @ of_x + h @ of_h + b, 4, 1))[order]
        i, j, f, o = sigmoid(i), np.tanh(j), sigmoid(f + forget_bias), sigmoid(o)
        c = f * c + i * j
        h = o * np.tanh(c)
        steps.append((h, c, i, j, f, o, np.tanh(c)))
    return list(map(np.array, zip(*steps, strict=True)))


def projecting(x, h, c, w):
    of_x, of_h, projection, b = np.split(w.ravel(), [36, 60, 66])
    h, c, outputs = h[0], c[0], []
    for row in x:
        step = lstm([row], h, c, of_x.reshape(12, 3).T, of_h.reshape(12, 2).T, b, [0, 2, 1, 3])
        h, c = step[0][0] @ projection.reshape(2, 3).T, step[1][0]
        outputs.append(h)
    return np.array(outputs), h[None], c[None]


def dynamic_rnn(x, w, b, h, c):
    results = lstm(x, h[0], c[0], w[:3], w[3:], b, [0, 1, 2, 3], 0.5)
    return results[0], *results


def both_ways(x, h, c, w):
    of_x, of_h, b = np.split(w.ravel(), [48, 80])
    weights = zip(of_x.reshape(2, 8, 3), of_h.reshape(2, 8, 2), b.reshape(2, 8), strict=True)
    ahead, back = (
        lstm(x[:: 1 - 2 * i], h[i], c[i], a.T, u.T, bias, [0, 2, 1, 3])
        for i, (a, u, bias) in enumerate(weights)
    )
    last = (np.array([ahead[i][-1], back[i][-1]]) for i in range(2))
    return np.concatenate([ahead[0], back[0][::-1]], 2), *last


def gru(x, w, u, b, c, h, swapped=False):
    steps = []
    for row in x:
        from_x, from_h = np.split(row @ w + b, 3, 1), np.split(h @ u + c, 3, 1)
        r, z = (sigmoid(from_x[i] + from_h[i]) for i in (swapped, 1 - swapped))
        new = np.tanh(from_x[2] + r * from_h[2])
        h = (1 - z) * new + z * h
        steps.append((h, h, z, r, new, from_h[2]))
    return list(map(np.array, zip(*steps, strict=True)))


def cut_short(*inputs):
    """The first of two samples ends after two steps."""
    y, h = gru(*inputs, swapped=True)[:2]
    y[2:, 0], h[2:, 0] = 0, h[1, 0]
    return y, h


def rotated(x, cos, sin, firsts, seconds):
    turned = np.empty_like(x)
    turned[..., firsts], turned[..., seconds] = -x[..., seconds], x[..., firsts]
    return x * cos + turned * sin


ANGLES = {"x": (N, 2, 38), "cos": (N, 1, 38), "sin": (38,), "condition": 4}
PROJECTIONS = {"w": (12, 4), "b": (12,), "out": (4, 4), "condition": 8}
GRU = {"w": (3, 6), "u": (2, 6), "b": (6,), "c": (6,)}
FORWARD = "ops.multi_head_attention_forward"

ROWS = [
    Op(
        "ops.rotary_position_embedding(x, cos, sin)",
        lambda *inputs: rotated(*inputs, np.s_[:19], np.s_[19:]),
        **ANGLES,
        raises={
            "ops.rotary_position_embedding(x[..., 1:], cos[..., 1:], sin[1:])": ValueError,
            "ops.rotary_position_embedding(x, cos, sin[:1])": ValueError,
            "ops.rotary_position_embedding(x, cos, sin, 2)": ValueError,
        },
    ),
    Op(
        "ops.rotary_position_embedding(x, cos, sin, 1)",
        lambda *inputs: rotated(*inputs, np.s_[::2], np.s_[1::2]),
        **ANGLES,
    ),
    Op(
        f"{F}.scaled_dot_product_attention(*(x.tile((1, 90, 1)) for x in (q, k, v)), ~rare)[:, :3]",
        lambda q, k, v, rare: attention(q, *(np.tile(x, (1, 90, 1)) for x in (k, v)), rare)[0],
        **dict.fromkeys("qkv", (N, 3, 2)),
        rare=np.arange(270) % 7 == 0,
        large=False,
    ),
    Op(
        [
            f"{F}.scaled_dot_product_attention(q, k, v, is_causal=True, scale=0.5, "
            f"enable_gqa=True)",
            f"{F}.scaled_dot_product_attention(q, k, v, ~later, scale=0.5, enable_gqa=True)",
            "ops.flash_attention_score(q, k, v, 4, attn_mask=later, scalar_value=0.5, "
            "input_layout='BNSD')",
            "P.FlashAttentionScore(4, 1.0, 0.5, sparse_mode=2)(*[x.swapaxes(1, "
            "2).flatten(start_dim=2) "
            "for x in (q, k, v)], attn_mask=later)[3].reshape(-1, 3, 4, 2).swapaxes(1, 2)",
        ],
        lambda q, k, v, later: attention(q, k.repeat(2, 1), v.repeat(2, 1), later, 0.5)[0],
        **HEADS,
        later=LATER,
        raises={
            "ops.flash_attention_score(q[:, :3], k, v, 3, input_layout='BNSD')": ValueError,
            "ops.flash_attention_score(q[0], k[0], v[0], 0)": ValueError,
        },
    ),
    Op(
        [
            f"{FORWARD}(q, k, v, 4, 2, w, b, None, None, False, 0.0, out, None, False, padding, "
            f"later)",
            f"{FORWARD}(q, k, v, 4, 2, None, b, None, None, False, 0.5, out, None, False, padding, "
            "None, True, *w.split(4), is_causal=True)",
        ],
        lambda q, k, v, padding, later, *weights: two_heads(
            q, k, v, *weights, later | padding[:, None, None]
        ),
        q=(3, 2, 4),
        k=(4, 2, 4),
        v=(4, 2, 4),
        padding=PADDING,
        later=LATER,
        **PROJECTIONS,
        raises={f"{FORWARD}(q, k, v, 4, 3, w, b, None, None, False, 0.0, out, None)": ValueError},
    ),
    Op(
        f"{FORWARD}(x, x, x, 4, 2, w, b, extra[0], extra[1], True, 0.0, out, None)",
        lambda x, extra, *weights: [
            result.squeeze()
            for result in two_heads(*[x[:, None]] * 3, *weights, appended=[extra, (0, 0)])
        ],
        x=(3, 4),
        extra=(2, 1, 1, 4),
        **PROJECTIONS,
    ),
    Op(
        "P.DynamicRNN(forget_bias=0.5)(x, w, b, None, h, c)",
        dynamic_rnn,
        x=(4, N, 3),
        w=(5, 8),
        b=(8,),
        h=(1, N, 2),
        c=(1, N, 2),
        large=False,
        raises={"P.DynamicRNN()(x, w[1:], b, None, h, c)": ValueError},
    ),
    Op(
        "P.LSTM(3, 2, 1, True, True, 0.0)(x, h, c, w)[:3]",
        both_ways,
        x=(4, N, 3),
        h=(2, N, 2),
        c=(2, N, 2),
        w=(96, 1, 1),
        large=False,
        raises={"P.LSTM(3, 2, 1, True, True, 0.0)(x, h, c, w[1:])": ValueError},
    ),
    Op(
        "P.LSTM(3, 3, 1, True, False, 0.0, 2)(x, h, c, w)[:3]",
        projecting,
        x=(4, N, 3),
        h=(1, N, 2),
        c=(1, N, 3),
        w=(78, 1, 1),
        large=False,
        raises={"P.LSTM(3, 3, 1, True, False, 0.0, 3)": ValueError},
    ),
    Op("P.DynamicGRUV2()(x, w, u, b, c, None, h)", gru, x=(4, N, 3), **GRU, h=(N, 2), large=False),
    Op(
        "P.DynamicGRUV2(gate_order='zrh')(x, w, u, b, c, Tensor([2, 4]), h)[:2]",
        cut_short,
        x=(4, 2, 3),
        **GRU,
        h=(2, 2),
    ),
]
