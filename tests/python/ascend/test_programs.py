"""The operators and the models that must run on the card alone."""

import numpy as np
import pytest

import sporeling as ms
from ascend.double import NO_FALLBACK, assert_agree, count, isolated, with_gradients
from sporeling import nn, ops

RANDOM = np.random.default_rng(0)
ROWS = np.array([2, 0, 2], np.int32)
# Expressions of x, shaped (3, 4) and positive, of y, shaped (4,), and of i, three rows of x.
OPERATORS = [
    "x + y, x - y, x * y, x / y, ops.RealDiv()(y, x), x**y, ops.maximum(x, y)",
    "ops.ReduceSum()(x, 0), ops.ReduceMean()(x, 1), ops.ReduceProd()(x, 1)",
    "ops.ReduceMax()(x), ops.ReduceMin(True)(x, 0)",
    "ops.MatMul(transpose_b=True)(x, x * y)",
    "ops.ScatterAdd()(x, i, x * y)",
    "ops.ScatterUpdate()(x, i, x * y)",
    "ops.ScatterNd()(i[:, None], x, (5, 4))",
    "ops.Gather()(x, i, 1)",
    "ops.Concat(0)((x, y[None])), ops.Split(1, 2)(x), ops.Slice()(x, (1, 1), (2, 2))",
    "ops.Pad(((1, 0), (2, 1)))(x)",
    "nn.LeakyReLU(0.1)(x - 1), ops.Sigmoid()(x), ops.Sqrt()(x)",
    "x * ops.Fill()(ms.float32, (3, 4), 2.5)",
    "nn.SmoothL1Loss()(x, x * y), nn.BCEWithLogitsLoss('none')(x * y, x / 4)",
    "nn.BCELoss(reduction='none')(ops.sigmoid(x * y), x / 4)",
    "[ops.interpolate(x[None, None], (5, 2), mode=m) for m in ('nearest', 'bilinear', 'bicubic')]",
]


def normal(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


@isolated(**NO_FALLBACK)
def test_operators_and_their_gradients_need_no_fallback():
    for source in OPERATORS:
        function = with_gradients(eval(f"lambda x, y, i: ({source})"))
        assert_agree(source, function, np.abs(normal(3, 4)) + 0.5, normal(4), ROWS, atol=1e-5)

    def sparse_step(var, accum, gradient, rows):
        state = ms.Parameter(var), ms.Parameter(accum)
        return ops.SparseApplyProximalAdagrad()(*state, 0.1, 0.01, 0.02, gradient, rows)

    arrays = normal(4, 2), np.abs(normal(4, 2)), normal(3, 2), ROWS
    assert_agree("SparseApplyProximalAdagrad", sparse_step, *arrays, atol=1e-6)

    def lazy_steps(table, rows):
        w = ms.Parameter(table)
        optimizer = nn.LazyAdam([w], 0.1)
        wrapped = ms.grad(lambda: ops.SparseGatherV2()(w, rows - 3, 0) ** 2, None, [w])
        shifted = ms.grad(lambda: ops.EmbeddingLookup()(w, rows, 1) ** 2, None, [w])
        for gradient in wrapped, shifted:
            optimizer(gradient())
        return w, *optimizer.moment1

    assert_agree("LazyAdam", lazy_steps, normal(4, 2), ROWS, atol=1e-6)


@isolated(**NO_FALLBACK)
def test_dynamic_gru_needs_no_fallback():
    gru = with_gradients(lambda *inputs: ops.DynamicGRUV2()(*inputs[:5], None, inputs[5]))
    arrays = normal(3, 2, 5), normal(5, 12), normal(4, 12), normal(12), normal(12), normal(2, 4)
    assert_agree("DynamicGRUV2", gru, *arrays, rtol=1e-4, atol=1e-4)


@isolated(**NO_FALLBACK, SPORELING_DEVICE="Ascend")
def test_truncated_normal_needs_no_fallback():
    x = ops.TruncatedNormal()(ms.Tensor([50, 40]))
    assert (x.device, x.shape) == ("Ascend:0", (50, 40))
    assert 1.8 < np.abs(x.asnumpy()).max() <= 2


def lenet():
    layers = []
    for inputs, outputs in ((1, 6), (6, 16)):
        layers += [nn.Conv2d(inputs, outputs, 5, pad_mode="valid"), nn.ReLU(), nn.MaxPool2d(2, 2)]
    layers += [nn.Flatten(), nn.Dense(400, 120), nn.ReLU(), nn.Dense(120, 84), nn.ReLU()]
    return nn.SequentialCell(*layers, nn.Dense(84, 10))


def convolve_and_normalize(inputs, outputs, size, stride):
    return nn.SequentialCell(nn.Conv2d(inputs, outputs, size, stride), nn.BatchNorm2d(outputs))


class ResNet(nn.Cell):
    def __init__(self):
        super().__init__()
        self.stem = convolve_and_normalize(3, 4, 3, 2)
        self.pool = nn.MaxPool2d(3, 2, "same")
        self.first = convolve_and_normalize(4, 8, 3, 2)
        self.second = convolve_and_normalize(8, 8, 3, 1)
        self.shortcut = convolve_and_normalize(4, 8, 1, 2)
        self.head = nn.Dense(8, 10)

    def construct(self, x):
        x = self.pool(ops.relu(self.stem(x)))
        x = ops.relu(self.second(ops.relu(self.first(x))) + self.shortcut(x))
        return self.head(x.mean((2, 3)))


class Bert(nn.Cell):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(20, 16)
        self.positions = nn.Embedding(6, 16)
        self.norm = nn.LayerNorm((16,))
        layer = nn.TransformerEncoderLayer(16, 2, 32, 0.0, "gelu", batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 2)
        self.pooler = nn.Dense(16, 16, activation="tanh")
        self.head = nn.Dense(16, 10)

    def construct(self, tokens):
        x = self.norm(self.words(tokens) + self.positions(ops.arange(tokens.shape[1])))
        x = self.encoder(x, src_key_padding_mask=tokens == 0)
        return self.head(self.pooler(x[:, 0]))


def momentum(weights):
    return nn.Momentum(weights, [0.05, 0.02, 0.01], 0.9, weight_decay=1e-3)


def adam(weights):
    # With a smaller epsilon, Adam would blow the rounding of a gradient of 0 up to a whole step.
    return nn.AdamWeightDecay(weights, 1e-2, eps=1e-3, weight_decay=0.01)


MODELS = {
    "LeNet": (lenet, momentum, normal(4, 1, 32, 32)),
    "ResNet": (ResNet, momentum, normal(4, 3, 24, 24)),
    "BERT": (Bert, adam, np.tril(RANDOM.integers(1, 20, (4, 6), np.int32), 2)),
}


@pytest.mark.parametrize("name", MODELS)
@isolated(**NO_FALLBACK)
def test_training_matches_the_cpu_and_never_waits(name):
    build, optimizer, batch = MODELS[name]
    ms.set_seed(1)
    start = [weight.asnumpy() for weight in build().get_parameters()]

    def train(x, labels):
        net = build()
        for weight, values in zip(net.get_parameters(), start, strict=True):
            weight.set_data(ms.Tensor(values))
        loss = nn.WithLossCell(net, nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean"))
        step = nn.TrainOneStepCell(loss, optimizer(net.trainable_params())).set_train()
        waits, launches = count("synchronizations"), count("launches")
        losses = [step(x, labels) for _ in range(3)]
        assert count("synchronizations") == waits
        assert (count("launches") > launches) == (x.device != "CPU")
        assert losses[2] < losses[0]
        return losses, list(net.get_parameters())

    assert_agree(name, train, batch, np.array([3, 1, 4, 1], np.int32), rtol=1e-4, atol=1e-5)
