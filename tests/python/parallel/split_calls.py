"""What a split call takes, returns and refuses, through each interface."""

import itertools
import math

import mindspore as ms
import numpy as np
from mindspore import Layout, Tensor, dataset, nn, ops
from mindspore.parallel.auto_parallel import AutoParallel
from pytest import raises

from parallel.splitting import (
    DP,
    FOLDER,
    MP,
    RANK,
    WIDTH,
    Fn,
    Megatron,
    N,
    adam,
    affine,
    assert_close,
    draw,
    everyones,
    mine,
    run_checks,
    saved,
    split,
    tokens,
)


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


run_checks(globals())
