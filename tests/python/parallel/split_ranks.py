"""What each rank of a job with a split model runs. One process on the whole batch is the judge."""

import contextlib
import itertools
import json
import math
import os
import random
import sys
import warnings

import mindspore as ms
import numpy as np
from mindspore import Layout, Parameter, Tensor, communication, dataset, nn, ops
from mindspore.parallel.auto_parallel import AutoParallel
from pytest import raises, warns

warnings.simplefilter("error")
warnings.filterwarnings("ignore", "Strategies are ignored")
communication.init()
RANK, N = communication.get_rank(), communication.get_group_size()
FOLDER = os.environ["FOLDER"]
# The ranks that share a batch, and those that share a weight
DP, MP = (2, N // 2) if N > 3 else (1, N)
WIDTH = 12


def draw(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape)


def mine(x, axis=0):
    return np.split(x, N, axis)[RANK]


def assert_close(found, expected, tolerance=1e-9):
    found, expected = (
        np.asarray(x.asnumpy() if isinstance(x, Tensor) else x) for x in (found, expected)
    )
    assert found.shape == expected.shape, (found.shape, expected.shape)
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


def everyones(x):
    return ops.AllGather()(Tensor(np.asarray(x)[None])).asnumpy()


@contextlib.contextmanager
def split(**options):
    ms.set_auto_parallel_context(parallel_mode="semi_auto_parallel", **options)
    try:
        yield
    finally:
        ms.reset_auto_parallel_context()


def saved(net, **options):
    ms.save_checkpoint(net, path := f"{FOLDER}/{RANK}.ckpt", **options)
    return {name: x.asnumpy() for name, x in ms.load_checkpoint(path).items()}


def trained(make, batches, optimizer, is_split, options, step=nn.TrainOneStepCell):
    """The losses and the whole state after a step on each batch."""
    with split(**options) if is_split else contextlib.nullcontext():
        ms.set_seed(3)
        net = make()
        step = step(net, optimizer(net.trainable_params())).set_train()
        share = mine if is_split and not options.get("full_batch") else lambda x: x
        losses = [step(*(Tensor(share(x)) for x in batch)).item() for batch in batches]
        return net, losses, saved(step)


def adam(weights):
    return nn.Adam(weights, 0.01, eps=1e-4)


def assert_trains_alike(
    make, batches, optimizer=adam, tolerance=1e-8, step=nn.TrainOneStepCell, **options
):
    _, expected, wanted = trained(make, batches, optimizer, False, options, step)
    net, losses, state = trained(make, batches, optimizer, True, options, step)
    assert_close(losses, expected, tolerance)
    assert state.keys() == wanted.keys()
    for name in wanted:
        assert_close(state[name], wanted[name], tolerance)
    return net


class Fn(nn.Cell):
    def __init__(self, function, **weights):
        super().__init__()
        self.function = function
        for name, value in weights.items():
            setattr(self, name, Parameter(Tensor(value), name))

    def construct(self, *inputs):
        return self.function(self, *inputs)


def dense(rows, columns, cut, **options):
    layer = nn.Dense(columns, rows, dtype=ms.float64, **options)
    by_columns = cut == "columns"
    layer.matmul.shard(((DP, MP), (1, MP)) if by_columns else ((DP, 1), (MP, 1)))
    layer.bias_add.shard(((DP, 1), (1,)) if by_columns else ((DP, MP), (MP,)))
    return layer


class Megatron(nn.Cell):
    """A table cut by rows, attention cut by heads, and a feed-forward cut in the middle."""

    def __init__(self, fused=False):
        super().__init__()
        self.fused = fused
        self.embedding = nn.Embedding(24, WIDTH, dtype=ms.float64)
        self.embedding.gather.shard(((N, 1), (1,)))
        self.norms = nn.CellList([nn.LayerNorm((WIDTH,), dtype=ms.float64) for _ in range(2)])
        self.qkv = nn.CellList([dense(WIDTH, WIDTH, "rows") for _ in range(3)])
        self.out = dense(WIDTH, WIDTH, "columns")
        self.up, self.down = dense(48, WIDTH, "rows"), dense(WIDTH, 48, "columns")
        self.head = dense(24, WIDTH, "rows", has_bias=False)
        self.scores = ops.BatchMatMul(transpose_b=True).shard(((DP, MP, 1, 1),) * 2)
        self.softmax = ops.Softmax().shard(((DP, MP, 1, 1),))

    def construct(self, ids, labels):
        x = self.embedding(ids)
        batch, length, _ = x.shape
        normal = self.norms[0](x)
        q, k, v = (f(normal).reshape(batch, length, 6, -1).swapaxes(1, 2) for f in self.qkv)
        if self.fused:
            heads = ms.mint.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        else:
            heads = self.softmax(self.scores(q, k) + ops.triu(ops.full((length,) * 2, -9.0), 1)) @ v
        x = x + self.out(heads.swapaxes(1, 2).reshape(x.shape))
        x = x + self.down(ops.gelu(self.up(self.norms[1](x))))
        return ops.cross_entropy(self.head(x).reshape(-1, 24), labels.reshape(-1))


def tokens(steps, length=5):
    return np.random.default_rng(0).integers(0, 24, (steps, 2, 2 * N, length), np.int32)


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


def affine():
    """A layer cut along its inputs, with a bias, and what NumPy says of the mean of its square."""
    x, w, b = draw(2 * N, WIDTH), draw(WIDTH, 3), draw(3)
    product = ops.MatMul().shard(((1, N), (N, 1)))
    net = Fn(lambda net, x: (product(x, net.w) + net.b).square().mean(), w=w, b=b)
    dy = 2 * (x @ w + b) / (6 * N)
    return net, x, (x.T @ dy, dy.sum(0), dy @ w.T)


def check_gradients_outside_a_graph():
    net, x, (dw, db, dx) = affine()
    w, b = net.w.asnumpy().copy(), net.b.asnumpy().copy()
    optimizer = nn.SGD(net.trainable_params(), 0.5)
    with split():
        of_x, gradients = ms.grad(net, 0, net.trainable_params())(Tensor(mine(x)))
        for found, expected in zip([of_x, *gradients], [mine(dx), mine(dw), db], strict=True):
            assert_close(found, expected)
        norm = math.hypot(np.linalg.norm(dw), np.linalg.norm(db))
        for clip in ops.clip_by_global_norm, ms.jit(ops.clip_by_global_norm):
            clipped = clip(tuple(g * 2 for g in gradients), 0.25)
            assert_close(clipped[0], mine(dw) / norm / 4)
        assert_close(gradients[0].square().sum(), np.square(dw).sum())
        with raises(RuntimeError, match="slice of a gradient"):
            gradients[0].sum(0)
        optimizer(clipped)
        ops.assign_sub(net.w, gradients[0])
    assert_close(net.w, mine(w - dw / norm / 8 - dw))
    assert_close(net.b, b - db / norm / 8)
    net.load_state_dict({"w": Tensor(w), "b": Tensor(b)})
    assert_close(net.w, mine(w))
    with raises(RuntimeError, match="only this rank's slice"):
        net(Tensor(mine(x, 1)))
    with split():
        with raises(RuntimeError, match="only this rank's slice"):
            ms.export(net, Tensor(x), file_name=f"{FOLDER}/cut{RANK}", file_format="MINDIR")
        whole = nn.Dense(2, 1, "ones", "zeros")
        ms.export(whole, ops.ones((1, 2)), file_name=f"{FOLDER}/{RANK}", file_format="MINDIR")
    assert nn.GraphCell(ms.load(f"{FOLDER}/{RANK}.mindir"))(ops.ones((1, 2))).item() == 2


def check_a_frozen_weight_that_is_cut():
    net, x, _ = affine()
    net.w.requires_grad = False
    optimizer = nn.SGD([net.w, net.b], 0.5)
    with split(strategy_ckpt_config={"save_file": (strategy := f"{FOLDER}/frozen.json")}):
        gradients = ms.grad(net, None, optimizer.parameters)(Tensor(mine(x)))
        assert_close(gradients[0], np.zeros((WIDTH // N, 3)))
        optimizer(gradients)
    files = [f"{FOLDER}/frozen{rank}.ckpt" for rank in range(N)]
    ms.save_checkpoint(net, files[RANK], integrated_save=False)
    ops.Barrier()()
    restored, *_ = affine()
    restored.w.set_data(Tensor(np.zeros((WIDTH, 3))))
    ms.load_distributed_checkpoint(restored, files, None, strategy)
    assert_close(restored.w, draw(WIDTH, 3))
    with open(bare := f"{FOLDER}/bare{RANK}.json", "w") as file:
        json.dump({"parallel_layout_item": {"b": {"dev_matrix": [N], "tensor_map": [-1]}}}, file)
    with warns(UserWarning) as caught:
        ms.load_distributed_checkpoint(net, files, None, bare)
    assert "'w' is left out" in str(caught[0].message)
    assert_close(net.w, mine(draw(WIDTH, 3)))


def check_a_strategy_file_among_models_with_the_same_names():
    def product(strategy):
        matmul = ops.MatMul().shard(strategy)
        return Fn(lambda net, x: matmul(x, net.w), w=draw(WIDTH, WIDTH))

    nets = product(((1, N), (N, 1))), product(((1, 1), (1, N)))
    for turn, net in enumerate(nets * 2):
        strategy = f"{FOLDER}/turn{turn}.json"
        with split(full_batch=True, strategy_ckpt_config={"save_file": strategy}):
            net(Tensor(draw(2, WIDTH)))
        files = [f"{FOLDER}/turn{turn}-{rank}.ckpt" for rank in range(N)]
        ms.save_checkpoint(net, files[RANK], integrated_save=False)
        ops.Barrier()()
        restored = Fn(None, w=np.zeros((WIDTH, WIDTH)))
        ms.load_distributed_checkpoint(restored, files, None, strategy)
        assert_close(restored.w, draw(WIDTH, WIDTH))


def check_the_factors_on_gradients():
    for options, factors in [
        ({"gradients_mean": True}, (1, 1 / N)),
        ({"loss_repeated_mean": False}, (N, N)),
    ]:
        net, x, (dw, db, _) = affine()
        with split(full_batch=True, **options):
            found = ms.grad(net, None, net.trainable_params())(Tensor(x))
        assert_close(found[0], mine(dw) * factors[0])
        assert_close(found[1], db * factors[1])
    x, mean = draw(2 * N, 3), ops.ReduceMean().add_prim_attr("cross_batch", True)
    with split():
        net = Fn(lambda net, x: mean(x * net.w), w=np.ones(3))
        loss, gradient = ms.value_and_grad(net, None, net.w)(Tensor(mine(x)))
    assert_close(loss, mine(x).mean())
    assert_close(gradient, x.mean(0) / 3)


def check_what_is_fed_and_returned():
    x, shapes = draw(2 * N, WIDTH), []
    tanh = ops.Tanh().shard(((1, N),))
    net = Fn(lambda _, x: shapes.append(x.shape) or (tanh(x), x.sum()))
    for strategy, fed, training, expected in [
        ("data_parallel", mine(x), False, mine(x)),
        ("data_parallel", mine(x), True, mine(x, 1)),
        ("full_batch", x, False, x),
        (((1, MP),), np.split(x, MP, 1)[RANK % MP], False, mine(x, 1)),
        ((Layout((N,), ("a",))("a", "None"),), mine(x), False, mine(x, 1)),
    ]:
        with split(dataset_strategy=strategy):
            y, total = net.set_train(training)(Tensor(fed))
        assert shapes.pop() == x.shape
        assert_close(y, np.tanh(expected))
        assert_close(total, x.sum())


def check_layouts_and_functions():
    x, w = draw(WIDTH, WIDTH), draw(WIDTH, WIDTH, seed=1)
    layout = Layout((DP, MP), ("dp", "mp"))
    product = ops.MatMul().shard((layout("dp", "None"), layout("None", ("mp", "dp"))))
    with split(full_batch=True):
        net = Fn(lambda net, x: ms.reshard(product(x, net.w), layout("mp", "dp")), w=w).set_train()
        assert_close(net(Tensor(x)), np.split(np.split(x @ w, MP)[RANK % MP], DP, 1)[RANK // MP])
        assert_close(net.w, np.split(w, N, 1)[RANK % MP * DP + RANK // MP])
        for wrap in ms.shard, nn.Cell.shard:
            inner = Fn(lambda net, x: x @ net.w, w=w)
            assert_close(wrap(inner, ((1, N),), None, {"self.w": (N, 1)})(Tensor(x)), x @ w)
            assert_close(inner.w, mine(w))
        assert_close(ms.shard(lambda a, b: a * b, ((N, 1), None))(Tensor(x), Tensor(w)), x * w)
        assert_close(product(Tensor(x), Tensor(w)), x @ w)
        # As MindSpore does, a strategy sees a weight through its cast.
        net = Fn(lambda net, x: product(x, net.w.astype(ms.float64)), w=np.float32(w))
        assert_close(net(Tensor(x)), x @ np.float32(w))
        assert net.w.shape == (WIDTH, WIDTH // N)


def check_auto_parallel_and_model():
    def rows(**shard):
        ids, labels = np.concatenate(tokens(2), 1)
        return dataset.NumpySlicesDataset((ids, labels), shuffle=False, **shard)

    states = []
    for is_split in False, True:
        ms.set_seed(3)
        with nn.no_init_parameters():
            net = Megatron()
            optimizer = adam(net.trainable_params())
        outer = AutoParallel(net) if is_split else net
        data = rows(num_shards=N, shard_id=RANK).batch(2) if is_split else rows().batch(2 * N)
        model = ms.Model(outer, optimizer=optimizer)
        layouts = model.infer_train_layout(data)
        assert ("moment1.up.weight" in layouts) == is_split
        assert optimizer.global_step.item() == 0
        model.train(1, data)
        states.append(saved(model.train_network))
        assert ms.get_auto_parallel_context("parallel_mode") == "stand_alone"
    assert layouts["moment1.up.weight"][2] == [48 // MP, WIDTH]
    for name, expected in states[0].items():
        assert_close(states[1][name], expected, 1e-8)


def check_ranks_start_and_draw_alike():
    ms.set_seed(RANK)
    by_halves = ops.ReLU().shard(((MP, 1),))
    concrete = nn.Dense(4, 4)
    with split(full_batch=True):
        pending = nn.Dense(4, 4, weight_init="truncatednormal")
        nn.SequentialCell(concrete, pending)(ops.ones((2, 4)))
        net = Fn(lambda _, x: ops.dropout(by_halves(x), 0.5, training=True) + ops.rand(1))
        masks = everyones(net.set_train()(ops.ones((MP * 8, 64))).asnumpy())
    for weights in (everyones(layer.weight.asnumpy()) for layer in (concrete, pending)):
        assert (weights == weights[0]).all() and weights.std() > 0
    for a, b in itertools.product(range(N), repeat=2):
        assert (masks[a] == masks[b]).all() == (a // DP == b // DP)


def check_checkpoints():
    spreading = {"parallel_optimizer_threshold": 0}
    for name in "strategy.json", "strategy.ckpt":
        options = {"enable_parallel_optimizer": True, "parallel_optimizer_config": spreading}
        options["strategy_ckpt_config"] = {"save_file": f"{FOLDER}/{name}"}
        net, _, _ = trained(Megatron, tokens(1), adam, True, options)
        whole = saved(net)
        os.makedirs(f"{FOLDER}/rank_{RANK}", exist_ok=True)
        ms.save_checkpoint(net, f"{FOLDER}/rank_{RANK}/net.ckpt", integrated_save=False)
        ops.Barrier()()
        files = [f"{FOLDER}/rank_{rank}/net.ckpt" for rank in range(N)]
        assert ms.load_checkpoint(files[RANK])["up.weight"].size * N == 48 * WIDTH
        alone, other = Megatron(), Megatron()
        with split():
            layouts = ms.Model(other).infer_predict_layout(*map(Tensor, tokens(1)[0, :, :2]))
        assert other.up.weight.shape == (48 // MP, WIDTH)
        ms.load_distributed_checkpoint(alone, files, None, f"{FOLDER}/{name}")
        ms.load_distributed_checkpoint(other, files, layouts, f"{FOLDER}/{name}")
        ms.load_param_into_net(net, {k: Parameter(v * 2) for k, v in whole.items()})
        for loaded, factor in (alone, 1), (other, 1), (net, 2):
            assert all((x == whole[k] * factor).all() for k, x in saved(loaded).items())
        with raises(ValueError, match="number of checkpoints"):
            ms.load_distributed_checkpoint(alone, files[1:], None, f"{FOLDER}/{name}")
        ops.Barrier()()
    if RANK == 0:
        layout = {"dev_matrix": [3, 2], "tensor_map": [0, 1]}
        with open(wanted := f"{FOLDER}/six.json", "w") as file:
            json.dump({"parallel_layout_item": {"up.weight": layout}}, file)
        ms.transform_checkpoints(FOLDER, f"{FOLDER}/six", "net", f"{FOLDER}/{name}", wanted)
        fifth = ms.load_checkpoint(f"{FOLDER}/six/rank_5/net5.ckpt")
        assert_close(fifth["up.weight"], whole["up.weight"][24:, 8:])
        assert_close(fifth["down.weight"], whole["down.weight"])


def check_misfits_and_disagreements():
    x = ops.ones((WIDTH, WIDTH))
    with split(full_batch=True):
        for op, inputs in [
            (ops.MatMul().shard(((1, N), (1, 1))), (x, x)),
            (ops.MatMul().shard(((N, 1), (1, N))), (x, x)),
            (ops.MatMul().shard(((N, 1),)), (x, x)),
            (ops.MatMul().shard(((1, N), (N, 1)), ((1, N),)), (x, x)),
            (ops.Add().shard(((N, 1), (1, N))), (x, x)),
            (ops.ReLU().shard(((N,),)), (x,)),
            (ops.ReLU().shard(((N, 1),)), (x[1:],)),
            (ops.ReLU().shard(((0, 1),)), (x,)),
            (ops.ReLU().shard((Layout((2 * N,), ("a",))("None", "None"),)), (x,)),
            (ops.Softmax().shard(((1, N),)), (x,)),
            (ops.Reshape().shard(((N, 1),)), (x, (-1,))),
            (ops.Gather().shard(((N, 1), (N,))), (x, ops.arange(WIDTH), 0)),
            # Only one rank's is wrong.
            (ops.Tanh().shard(((N, 1 + RANK * 4),)), (x,)),
        ]:
            with raises(RuntimeError, match=op.name):
                Fn(lambda _, op=op, inputs=inputs: op(*inputs))()
        first, second = ops.Sin().shard(((N, 1),)), ops.Cos().shard(((1, N),))
        with raises(RuntimeError, match="'w' must cut it alike"):
            Fn(lambda net: first(net.w) + second(net.w), w=x)()
        for differing in [
            lambda _: (first if RANK else second)(x).sum(),
            lambda _: first(x).sum().item() if RANK else 1,
            lambda _: ops.ReLU().shard(((MP, DP) if RANK else (1, MP),))(x).cumsum(1),
        ]:
            with raises(RuntimeError, match="same call"):
                Fn(differing)()
        with raises(RuntimeError, match="same call"):
            nn.ReLU()(x[RANK:])
        with raises(NotImplementedError, match="pipeline"):
            ms.set_auto_parallel_context(pipeline_stages=2)
        with raises(NotImplementedError, match="search"):
            ms.set_auto_parallel_context(parallel_mode="auto_parallel")
        assert first(x).shape == x.shape


def resident_bytes():
    with open("/proc/self/status") as file:
        return {
            line[:5]: int(line.split()[1]) * 1024 for line in file if line[:5] in ("VmRSS", "VmHWM")
        }


def check_memory():
    """First of all, since it reads the process's peak."""
    before, width, layers = resident_bytes(), 1536, 8
    with split(enable_parallel_optimizer=True):
        net = nn.SequentialCell([nn.Dense(width, width) for _ in range(layers)])
        for layer in net[: layers // 2]:
            layer.matmul.shard(((1, 1), (N, 1)))
        loss = nn.WithLossCell(net, nn.MSELoss())
        step = nn.TrainOneStepCell(loss, nn.Adam(net.trainable_params())).set_train()
        for _ in range(2):
            step(ops.ones((2, width)), ops.ones((2, width)))
    ms.empty_cache()
    after, weights = resident_bytes(), 4 * layers * width**2
    held, peak = ((after[key] - before["VmRSS"]) / weights for key in ("VmRSS", "VmHWM"))
    print(f"held {held / 3:.2f} of weights and state, and at most {peak / 4:.2f} with gradients")
    assert held < 3 / N + 0.25 and peak < 4 / N + 0.5


checks = {name: x for name, x in globals().items() if name.startswith("check_")}
for name in sys.argv[1:] or sorted(checks, key=lambda name: name != "check_memory"):
    checks[name]()
os.write(1, f"rank {RANK} passed\n".encode())
