"""Split models of every class of op train as they do whole."""

import math
import os
import random

import mindspore as ms
import numpy as np
from mindspore import Tensor, nn, ops
from pytest import raises

from parallel.splitting import (
    DP,
    MP,
    WIDTH,
    Fn,
    Megatron,
    N,
    adam,
    assert_close,
    assert_trains_alike,
    draw,
    mine,
    run_checks,
    split,
    tokens,
)


def check_a_transformer_block():
    for full_batch in False, True:
        net = assert_trains_alike(Megatron, tokens(3), full_batch=full_batch)
    assert net.up.weight.shape == (48 // MP, WIDTH) and net.down.weight.shape == (WIDTH, 48 // MP)
    assert net.up.weight.sliced and net.down.bias.shape == (WIDTH,)
    assert net.parameter_layout_dict["down.weight"][:3] == ([DP, MP, 1], [0, 1], [WIDTH, 48 // MP])
    assert_trains_alike(lambda: Megatron(True), tokens(1, 260))
    spreading = {"parallel_optimizer_threshold": 0}
    net = assert_trains_alike(
        Megatron, tokens(3), enable_parallel_optimizer=True, parallel_optimizer_config=spreading
    )
    assert net.up.weight.size * N == 48 * WIDTH and net.norms[0].gamma.size * N == WIDTH


def check_every_optimizer():
    makers = [
        lambda w: nn.Momentum(w, 0.05, 0.9, weight_decay=0.1),
        lambda w: nn.AdamWeightDecay(w, nn.CosineDecayLR(0.0, 0.01, 5), eps=1e-3, weight_decay=0.1),
        lambda w: nn.Lamb(w, 0.01, eps=1e-3),
        lambda w: nn.RMSProp(w, 0.01, epsilon=1e-3),
        lambda w: nn.AdaFactor([x for x in w if x.ndim > 1]),
        lambda w: ms.experimental.optim.AdamW(w, eps=1e-3),
    ]
    for optimizer in makers:
        assert_trains_alike(Megatron, tokens(2), optimizer, 1e-6)


class OwnStep(nn.TrainOneStepCell):
    """As programs of the first generation write it."""

    def construct(self, *inputs):
        loss = self.network(*inputs)
        gradients = self.grad(self.network, self.weights)(*inputs, ops.ones_like(loss))
        self.optimizer(ops.clip_by_global_norm(self.grad_reducer(gradients), 0.1))
        return loss


class ScaledStep(nn.TrainOneStepWithLossScaleCell):
    def __init__(self, network, optimizer):
        super().__init__(network, optimizer, nn.DynamicLossScaleUpdateCell(2.0**8, 2, 2))

    def construct(self, *inputs):
        return super().construct(*inputs)[0]


def check_other_steps_and_modes():
    def recomputed():
        (net := Megatron()).recompute()
        return net

    def with_a_penalty():
        (net := Megatron()).head.weight.requires_grad = False
        slope = ms.grad(net, None, net.up.weight)
        outer = Fn(lambda _, *x: net(*x) + ms.vmap(ops.norm)(slope(*x)).sum())
        outer.net = net
        return outer

    for step in OwnStep, ScaledStep:
        assert_trains_alike(Megatron, tokens(3), step=step)
    assert_trains_alike(recomputed, tokens(2))
    assert_trains_alike(with_a_penalty, tokens(2))
    assert_trains_alike(lambda: Megatron().to_float(ms.float32), tokens(2), tolerance=1e-4)
    ms.set_context(mode=ms.GRAPH_MODE)
    assert_trains_alike(Megatron, tokens(2), step=OwnStep)
    ms.set_context(mode=ms.PYNATIVE_MODE)


def check_layers_without_strategies():
    def make():
        layers = nn.Conv2d(2, 4, 3, has_bias=True), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2, 2)
        net = Fn(lambda net, x: net.lstm(net.features(x).flatten(start_dim=2))[0].square().mean())
        net.features, net.lstm = nn.SequentialCell(*layers), nn.LSTM(4, 3, batch_first=True)
        return net

    batches = [[np.float32(draw(2 * N, 2, 4, 4, seed=seed))] for seed in range(2)]
    assert_trains_alike(make, batches, lambda w: nn.SGD(w, 0.1), 1e-5)


def check_tables():
    class Lookup(nn.Cell):
        def __init__(self, mode):
            super().__init__()
            self.lookup = nn.EmbeddingLookup(24, WIDTH, slice_mode=mode, dtype=ms.float64)

        def construct(self, ids, _):
            return (self.lookup(ids) - 1).square().mean()

    for mode, shape in (
        ("table_row_slice", (24 // N, WIDTH)),
        ("table_column_slice", (24, WIDTH // N)),
    ):
        for optimizer in adam, lambda w: nn.LazyAdam(w, 0.1):
            net = assert_trains_alike(lambda mode=mode: Lookup(mode), tokens(3, 2), optimizer)
            assert net.lookup.embedding_table.shape == shape
    table, gather = draw(24, 2), ops.Gather().shard(((N, 1), (1,)))
    with split(full_batch=True):
        net = Fn(lambda net, ids: gather(net.table, ids, 0), table=table)
        assert_close(net(Tensor([23, 0, -2])), table[[23, 0, -2]])
        assert_close(net.table, mine(table))
        with raises(IndexError, match="24"):
            net(Tensor([1, 24]))


def cuts(rng, count):
    """Counts whose product divides the number of ranks."""
    counts, left = [1] * count, N
    for axis in rng.sample(range(count), count):
        counts[axis] = rng.choice([n for n in range(1, left + 1) if left % n == 0])
        left //= counts[axis]
    return tuple(counts)


def random_model(seed):
    """A chain with an op of each class, in a random order and with random strategies."""
    rng = random.Random(seed)
    shape = (WIDTH, WIDTH)

    def product():
        a, b, c = cuts(rng, 3)
        flips = rng.choice([1, -1]), rng.choice([1, -1])
        op = ops.MatMul(flips[0] < 0, flips[1] < 0)
        out = rng.choice([None, ((a * b, c),)])
        return op.shard(((a, b)[:: flips[0]], (b, c)[:: flips[1]]), out), shape

    def broadcast():
        a, b = cuts(rng, 2)
        return rng.choice([ops.Add, ops.Mul, ops.Maximum])().shard(((a, b), (b,))), shape[1:]

    def reduction():
        op = rng.choice([ops.ReduceSum, ops.ReduceMean, ops.ReduceMax])(True).shard((cuts(rng, 2),))
        axis = rng.choice([0, 1, ()])
        return lambda x, w: x - op(x, axis) * w, shape

    def gather():
        op = ops.Gather().shard(rng.choice([((N, 1), (1,)), ((1, MP), (DP,)), ((DP, MP), (1,))]))
        ids = Tensor([rng.randrange(WIDTH) for _ in range(WIDTH)])
        return lambda x, w: x + op(w, ids, 0), shape

    def views():
        op, order = ops.Transpose().shard((cuts(rng, 2),)), rng.choice([(1, 0, 2), (2, 1, 0)])
        parts = rng.choice([(2, 6, -1), (6, 4, -1), (3, 12, -1)])

        def moved(x, w):
            y = op(x, (1, 0)).reshape(parts).permute(order).reshape(shape)
            y[1:3] = y[::6] * w
            return ops.cat([y[:, 3:], y[:, :3]], 1)

        return moved, shape[1:]

    def norms():
        op, norm = ops.Tanh().shard((cuts(rng, 2),)), ops.LayerNorm().shard(((DP, 1), (1,), (1,)))
        return lambda x, w: norm(ops.softmax(op(x), rng_axis), w, w)[0] + op(x).std(0), shape[1:]

    def convolution():
        n, i, h, o = cuts(rng, 4)
        op = ops.Conv2D(12, 3, pad_mode="same").shard(((n, i, h, 1), (o, i, 1, 1)))

        def convolved(x, w):
            y = op(x.reshape(1, 12, 12, 1) * x.reshape(12, 12, 1, 1), w)
            y = ops.batch_norm(y, *[ops.ones(12, ms.float64) for _ in range(4)], training=True)
            return ops.max_pool2d(y, (2, 1)).mean((2, 3))

        return convolved, (12, 12, 3, 3)

    def rare():
        op = ops.Sin().shard((cuts(rng, 2),))
        return lambda x, w: ops.inverse(op(x) / 9 + ops.eye(WIDTH)) * ops.cumsum(op(w), 0), shape

    rng_axis = rng.choice([0, 1])
    kinds = [product, product, broadcast, reduction, gather, views, norms, convolution, rare]
    steps = [kind() for kind in rng.sample(kinds, len(kinds))]

    def loss(net, x):
        for i, (op, _) in enumerate(steps):
            x = ops.tanh(op(x, getattr(net, f"w{i}"))) + x / 2
        return x.square().mean()

    return Fn(loss, **{f"w{i}": draw(*size, seed=i) / 3 for i, (_, size) in enumerate(steps)})


def check_random_strategies():
    for seed in range(int(os.environ.get("SEEDS", "8"))):
        batches = [[draw(WIDTH, WIDTH, seed=seed + i)] for i in range(2)]
        spreading = {"parallel_optimizer_threshold": 0, "optimizer_weight_shard_size": MP}
        assert_trains_alike(
            lambda seed=seed: random_model(seed),
            batches,
            lambda w: nn.Momentum(w, 0.1, 0.9),
            full_batch=seed % 2 == 0,
            enable_parallel_optimizer=seed % 3 == 0,
            parallel_optimizer_config=spreading,
        )


def random_view(rng, x, array):
    """The same view of a tensor and of an array."""
    for _ in range(rng.randrange(4)):
        axes, kind = range(x.ndim), rng.choice(["permute", "slice", "split", "merge", "pick"])
        axis = rng.choice(axes)
        size, before = x.shape[axis], (slice(None),) * axis
        part = rng.choice([n for n in range(1, size + 1) if size % n == 0])
        if kind == "permute":
            x, array = x.permute(order := rng.sample(axes, x.ndim)), array.transpose(order)
        elif kind == "slice":
            start = rng.randrange(size // part) * part
            key = (*before, rng.choice([slice(start, start + part), slice(part - 1, None, part)]))
            x, array = x[key], array[key]
        elif kind == "pick" and x.ndim > 1:
            x, array = x[(*before, part - 1)], array[(*before, part - 1)]
        elif kind == "split" or array.flags.c_contiguous:
            shape = (*x.shape[:axis], part, -1, *x.shape[axis + 1 + (kind != "split") :])
            x, array = x.reshape(shape), array.reshape(shape)
    return x, array


def check_views_and_writes():
    def run(net, seed):
        rng, array = random.Random(seed), net.w.asnumpy()
        x = ms.reshard(net.w if seed % 2 else net.w * 1, cuts(rng, 3))
        for step in range(3):
            view, part = random_view(rng, x, array)
            assert_close(view * 2, part * 2)
            values = draw(*part.shape, seed=step)
            wanted = tuple(map(math.gcd, cuts(rng, part.ndim), part.shape))
            view.add_(ms.reshard(Tensor(values), wanted))
            part += values
        assert_close(x, array)

    with split():
        for seed in range(12 * int(os.environ.get("SEEDS", "8"))):
            Fn(run, w=draw(12, 12, 12))(seed)


run_checks(globals())
