"""Recurrent and attention layers, against NumPy that takes one sample and one head at a time."""

import inspect

import numpy as np
import pytest

import sporeling as ms
from optable.checks import check_finite_differences, weighted_sum
from sporeling import nn

RANDOM = np.random.default_rng(0)
DOUBLE = {"dtype": ms.float64}


def randomized(cell):
    """Give `cell` random parameters, and return them by name."""
    for parameter in cell.get_parameters():
        parameter.set_data(RANDOM.uniform(-1, 1, parameter.shape))
    return {name: parameter.asnumpy() for name, parameter in cell.parameters_and_names()}


def assert_close(actual, expected):
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual.asnumpy(), expected, 1e-10, 1e-12)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def step(kind, x, h, c, weights, suffix=""):
    from_x = weights[f"weight_ih{suffix}"] @ x + weights.get(f"bias_ih{suffix}", 0)
    from_h = weights[f"weight_hh{suffix}"] @ h + weights.get(f"bias_hh{suffix}", 0)
    if kind == "LSTM":
        i, f, g, o = np.split(from_x + from_h, 4)
        c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
        return sigmoid(o) * np.tanh(c), c
    if kind == "GRU":
        r, z, _ = np.split(sigmoid(from_x + from_h), 3)
        new = np.tanh(from_x[-len(h) :] + r * from_h[-len(h) :])
        return (1 - z) * new + z * h, c
    return np.maximum(from_x + from_h, 0) if kind == "relu" else np.tanh(from_x + from_h), c


def two_bidirectional_layers(kind, x, h, c, weights):
    """Run one sample, and leave its last states in `h` and `c`."""
    for layer in range(2):
        halves = np.zeros((len(x), 2, h.shape[-1]))
        for direction, suffix in enumerate([f"_l{layer}", f"_l{layer}_reverse"]):
            i = 2 * layer + direction
            for t in range(len(x))[:: -1 if direction else 1]:
                h[i], c[i] = step(kind, x[t], h[i], c[i], weights, suffix)
                halves[t, direction] = h[i]
        x = halves.reshape(len(x), -1)
    return x


def recurrent(kind, **options):
    if kind in ("tanh", "relu"):
        return nn.RNN(3, 4, nonlinearity=kind, **options, **DOUBLE)
    return {"GRU": nn.GRU, "LSTM": nn.LSTM}[kind](3, 4, **options, **DOUBLE)


KINDS = pytest.mark.parametrize("kind", ["tanh", "relu", "GRU", "LSTM"])


@KINDS
@pytest.mark.parametrize(("has_bias", "lengths"), [(True, [5, 2]), (False, None)])
def test_stacked_bidirectional_layers(kind, has_bias, lengths):
    net = recurrent(kind, num_layers=2, has_bias=has_bias, batch_first=True, bidirectional=True)
    weights = randomized(net)
    x, h, c = RANDOM.normal(size=(2, 5, 3)), *RANDOM.normal(size=(2, 4, 2, 4))
    first = (ms.Tensor(h), ms.Tensor(c)) if kind == "LSTM" else ms.Tensor(h)
    y, last = net(ms.Tensor(x), first, lengths and ms.Tensor(lengths))
    expected = np.zeros((2, 5, 8))
    for n, length in enumerate(lengths or [5, 5]):
        expected[n, :length] = two_bidirectional_layers(
            kind, x[n, :length], h[:, n], c[:, n], weights
        )
    assert_close(y, expected)
    assert_close(last[0] if kind == "LSTM" else last, h)
    if kind == "LSTM":
        assert_close(last[1], c)


@KINDS
def test_recurrent_gradients(kind):
    net = recurrent(kind, bidirectional=True)

    def loss(x, w_ih, w_hh, b_hh):
        vars(net).update(w_ih_list=(w_ih,) * 2, w_hh_list=(w_hh,) * 2, b_hh_list=(b_hh,) * 2)
        return weighted_sum(net(x, None, ms.Tensor([3, 2])))

    shapes = [(3, 2, 3), net.weight_ih_l0.shape, net.weight_hh_l0.shape, net.bias_hh_l0.shape]
    check_finite_differences(loss, [ms.Tensor(RANDOM.normal(size=s)) for s in shapes], kind)


@KINDS
def test_cells(kind):
    if kind in ("tanh", "relu"):
        cell = nn.RNNCell(3, 4, True, kind, ms.float64)
    else:
        cell = {"GRU": nn.GRUCell, "LSTM": nn.LSTMCell}[kind](3, 4, **DOUBLE)
    assert isinstance(cell, nn.RNNCellBase)
    weights = randomized(cell)
    x, h, c = (RANDOM.normal(size=(1, n)) for n in (3, 4, 4))
    result = cell(ms.Tensor(x), (ms.Tensor(h), ms.Tensor(c)) if kind == "LSTM" else ms.Tensor(h))
    expected = step(kind, x[0], h[0], c[0], weights)
    for actual, wanted in zip(result if kind == "LSTM" else [result], expected, strict=False):
        assert_close(actual[0], wanted)


@pytest.mark.parametrize("layer", [nn.RNN, nn.GRU, nn.LSTM])
def test_help_shows_the_settings_of_recurrent_layers(layer):
    assert list(inspect.signature(layer).parameters)[:3] == [
        "input_size",
        "hidden_size",
        "num_layers",
    ]


def test_recurrent_dropout_acts_between_layers_while_training():
    x = ms.Tensor(RANDOM.normal(size=(4, 2, 3)))
    for layers, training, varies in [(2, True, True), (2, False, False), (1, True, False)]:
        net = recurrent("GRU", num_layers=layers, dropout=0.5).set_train(training)
        assert bool((net(x)[0] != net(x)[0]).any()) == varies


def test_recurrent_weights_follow_the_dtype_of_the_input():
    y, (h, c) = nn.LSTM(3, 4)(ms.Tensor(np.ones((2, 1, 3), np.float16)))
    assert y.dtype == h.dtype == c.dtype == ms.float16


def test_recurrent_inputs_are_checked():
    x, h = ms.Tensor(np.ones((2, 1, 3))), ms.Tensor(np.ones((1, 1, 4)))
    for arguments, error in [
        ((x[0],), ValueError),
        ((x[:0],), ValueError),
        ((x, h), TypeError),
        ((x, (h, h[0])), ValueError),
        ((x, None, ms.Tensor([1.0])), TypeError),
        ((x, None, ms.Tensor([1, 1])), ValueError),
    ]:
        with pytest.raises(error):
            recurrent("LSTM")(*arguments)


def below(weights, prefix):
    return {
        k.removeprefix(f"{prefix}."): v for k, v in weights.items() if k.startswith(f"{prefix}.")
    }


def attention(weights, query, key, value, mask=0):
    """Two heads on one sample. Returns the output and each head's weights."""
    if "in_proj_weight" in weights:
        matrices = np.split(weights["in_proj_weight"], 3)
    else:
        matrices = [weights[f"{name}_proj_weight"] for name in "qkv"]
    parts = zip((query, key, value), matrices, np.split(weights["in_proj_bias"], 3), strict=True)
    q, k, v = (np.split(x @ w.T + b, 2, 1) for x, w, b in parts)
    scores = [np.exp(q[i] @ k[i].T / np.sqrt(q[i].shape[1]) + mask) for i in range(2)]
    shares = np.array([s / s.sum(1, keepdims=True) for s in scores])
    joined = np.hstack([shares[i] @ v[i] for i in range(2)])
    return joined @ weights["out_proj.weight"].T + weights["out_proj.bias"], shares


@pytest.mark.parametrize("sizes", [(4, 4), (3, 5)])
def test_multihead_attention(sizes):
    net = nn.MultiheadAttention(4, 2, kdim=sizes[0], vdim=sizes[1], batch_first=True, **DOUBLE)
    weights = randomized(net)
    arrays = [RANDOM.normal(size=shape) for shape in [(2, 3, 4), *((2, 5, n) for n in sizes)]]
    hidden = np.array([[False] * 5, [False, True, False, False, True]])
    inputs = [ms.Tensor(array) for array in (*arrays, hidden)]
    y, shares = net(*inputs)
    for n in range(2):
        expected = attention(weights, *(a[n] for a in arrays), np.where(hidden[n], -np.inf, 0))
        assert_close(y[n], expected[0])
        assert_close(shares[n], expected[1].mean(0))
    assert len(net(*inputs, need_weights=False)) == 1


def norm(weights, x):
    centred = x - x.mean(1, keepdims=True)
    return centred / np.sqrt(x.var(1, keepdims=True) + 1e-5) * weights["gamma"] + weights["beta"]


def transformer_layer(weights, x, norm_first, mask=0, memory=None):
    def feed_forward(x):
        inner = np.maximum(x @ weights["dense1.weight"].T + weights["dense1.bias"], 0)
        return inner @ weights["dense2.weight"].T + weights["dense2.bias"]

    blocks = [lambda x: attention(below(weights, "self_attn"), x, x, x, mask)[0], feed_forward]
    if memory is not None:
        blocks.insert(
            1, lambda x: attention(below(weights, "multihead_attn"), x, memory, memory)[0]
        )
    for i, block in enumerate(blocks, 1):
        scales = below(weights, f"norm{i}")
        x = x + block(norm(scales, x)) if norm_first else norm(scales, x + block(x))
    return x


@pytest.mark.parametrize("norm_first", [False, True])
def test_transformer(norm_first):
    net = nn.Transformer(4, 2, 2, 1, 6, norm_first=norm_first, **DOUBLE)
    assert isinstance(net.encoder, nn.TransformerEncoder)
    assert isinstance(net.encoder.layers[1], nn.TransformerEncoderLayer)
    assert isinstance(net.decoder, nn.TransformerDecoder)
    assert isinstance(net.decoder.layers[0], nn.TransformerDecoderLayer)
    weights = randomized(net)
    source, target = RANDOM.normal(size=(5, 1, 4)), RANDOM.normal(size=(3, 1, 4))
    causal = np.triu(np.full((3, 3), -np.inf), 1)
    memory = source[:, 0]
    for i in range(2):
        memory = transformer_layer(below(weights, f"encoder.layers.{i}"), memory, norm_first)
    memory = norm(below(weights, "encoder.norm"), memory)
    y = transformer_layer(
        below(weights, "decoder.layers.0"), target[:, 0], norm_first, causal, memory
    )
    result = net(ms.Tensor(source), ms.Tensor(target), tgt_mask=ms.Tensor(causal))
    assert_close(result[:, 0], norm(below(weights, "decoder.norm"), y))
