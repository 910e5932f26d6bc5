"""What the scripts with split models share. One process on the whole batch is the judge."""

import contextlib
import os
import sys
import warnings

import mindspore as ms
import numpy as np
from mindspore import Parameter, Tensor, communication, nn, ops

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


def affine():
    """A layer cut along its inputs, with a bias, and what NumPy says of the mean of its square."""
    x, w, b = draw(2 * N, WIDTH), draw(WIDTH, 3), draw(3)
    product = ops.MatMul().shard(((1, N), (N, 1)))
    net = Fn(lambda net, x: (product(x, net.w) + net.b).square().mean(), w=w, b=b)
    dy = 2 * (x @ w + b) / (6 * N)
    return net, x, (x.T @ dy, dy.sum(0), dy @ w.T)


def run_checks(script):
    """Run those of a script's globals that the arguments name, or else all its checks in order."""
    for name in sys.argv[1:] or [name for name in script if name.startswith("check_")]:
        script[name]()
    os.write(1, f"rank {RANK} passed\n".encode())
