"""The checks that every rank of one launch makes: `mpirun -n N python -m sporeling ranks.py`.

Arguments name the checks to make. The default is all.
"""

import os
import sys
from fractions import Fraction
from unittest import mock

import mindspore as ms
import numpy as np
from mindspore import Tensor, communication, nn, ops
from mindspore import dataset as ds
from mindspore.communication import comm_func
from numpy.testing import assert_allclose, assert_array_equal
from pytest import raises

from sporeling.communication import _mpi

communication.init()
RANK, SIZE = communication.get_rank(), communication.get_group_size()
DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64"
REDUCTIONS = {"sum": np.sum, "max": np.max, "min": np.min, "prod": np.prod}


def everyones(*shape, seed=0):
    """Row r is rank r's value."""
    return np.random.default_rng(seed).standard_normal((SIZE, *shape))


def check_the_place():
    assert (int(os.environ["PMI_RANK"]), int(os.environ["PMI_SIZE"])) == (RANK, SIZE)
    assert (os.environ["RANK_ID"], os.environ["RANK_SIZE"]) == (str(RANK), str(SIZE))
    assert (communication.get_local_rank(), communication.get_local_rank_size()) == (RANK, SIZE)
    assert ms.get_auto_parallel_context("device_num") == ops.AllGather().rank_size == SIZE
    assert ms.get_num_threads() == max(1, int(os.environ["THREADS_ALONE"]) // SIZE)


def check_every_dtype():
    drawn = np.random.default_rng(0).integers(0, 4, (SIZE, 2 * SIZE, SIZE))
    for name in DTYPES.split():
        dtype = getattr(ms, name)
        values = drawn > 0 if name == "bool" else drawn
        x = Tensor(values[RANK].T.copy(), dtype).transpose(1, 0)
        cases = [
            (ops.AllGather()(x), np.concatenate(values)),
            (ops.Broadcast(1)((x,))[0], values[1]),
            (ops.AlltoAll(SIZE, 0, -1)(x), np.hstack(values[:, 2 * RANK : 2 * RANK + 2])),
            (ops.CollectiveScatter(1)(x), np.split(values[1], SIZE)[RANK]),
            (ops.CollectiveGather(0)(x), np.concatenate(values)),
            (ops.Reduce(0, "max")(x), values.max(0)),
        ]
        for op, reduce in REDUCTIONS.items():
            total = reduce(values, 0).astype(values.dtype)
            cases.append((ops.AllReduce(op)(x), total))
            cases.append((ops.ReduceScatter(op)(x), np.split(total, SIZE)[RANK]))
        for got, expected in cases:
            assert (got.dtype, got.tolist()) == (dtype, expected.tolist()), name
        assert x.tolist() == values[RANK].tolist()


def check_edges():
    assert ops.AllReduce()(Tensor(2**60 + 1)).item() == SIZE * (2**60 + 1)
    assert ops.AllReduce("avg")(Tensor(60000, ms.float16)).item() == 60000
    assert ops.AllGather()(Tensor(RANK)).tolist() == list(range(SIZE))
    assert ops.AllReduce()(Tensor(np.ones((0, 3)))).shape == (0, 3)
    assert ops.AllGather()(Tensor(np.ones((0, 3)))).shape == (0, 3)
    one_nan = Tensor(np.where(np.arange(SIZE + 1) == RANK, np.nan, 1))
    for op in ("max", "min"):
        assert_array_equal(ops.AllReduce(op)(one_nan).asnumpy(), [np.nan] * SIZE + [1])
    with raises(ValueError, match="must divide among"):
        ops.ReduceScatter()(Tensor(np.ones(SIZE + 1)))
    with raises(ValueError, match="split_count"):
        ops.AlltoAll(SIZE + 1, 0, 0)(Tensor(np.ones(SIZE)))


def check_long_and_complex_tensors():
    """Long ones are combined in shares, which here are uneven."""
    values = everyones(3, 7001) + 1j * everyones(3, 7001, seed=1)
    assert_allclose(ops.AllReduce()(Tensor(values[RANK])).asnumpy(), values.sum(0), atol=1e-12)
    assert_array_equal(ops.AllGather()(Tensor(values[RANK, :, :2])), np.vstack(values[..., :2]))
    highest = ops.AllReduce("max")(Tensor(values[RANK].real))
    assert_array_equal(highest.asnumpy(), values.real.max(0))


def check_that_a_precision_leaves_sums_alone():
    class Sum(nn.Cell):
        def construct(self):
            return ops.AllReduce("avg")(x)

    x = Tensor([100001.0 + 2 * RANK])
    assert Sum().to_float(ms.float16)().item() == 100000 + SIZE


def check_exchanges_in_pieces():
    with mock.patch.object(_mpi, "_MOST_BYTES", 24):
        check_every_dtype()
        check_groups_and_messages()
        grads = (Tensor(everyones(5, 7)[RANK]),)
        (total,) = nn.DistributedGradReducer([ms.Parameter(grads[0])], False)(grads)
        assert_allclose(total.asnumpy(), everyones(5, 7).sum(0))


def check_integers_at_their_limits():
    for name in DTYPES.split()[1:9]:
        limits = np.iinfo(name)
        values = np.random.default_rng(0).integers(limits.min, limits.max, (SIZE, 99), name, True)
        values[:, 0], values[:, 1] = limits.min, limits.max
        x = Tensor(values[RANK])
        for op, reduce in REDUCTIONS.items():
            expected = reduce(values, 0).astype(name)
            assert_array_equal(ops.AllReduce(op)(x).asnumpy(), expected, f"{op} of {name}")
        means = [int(Fraction(sum(column), SIZE)) for column in values.T.tolist()]
        assert ops.AllReduce("avg")(x).tolist() == means, name


def check_that_calls_which_differ_raise_everywhere():
    odd = RANK == SIZE - 1
    reducer = nn.DistributedGradReducer([ms.Parameter(Tensor(0.0))] * 30)
    exchanges = [
        ops.AllReduce(),
        ops.AllGather(),
        ops.ReduceScatter(),
        ops.AlltoAll(SIZE, 0, 1),
        ops.CollectiveScatter(),
        lambda x: ops.Broadcast(0)((x,)),
        lambda x: reducer((ops.ones(1),) * 29 + (x,)),
    ]
    usual = ops.ones((SIZE, 2, 3))
    for other in usual.int(), usual.half(), usual.reshape(SIZE, 3, 2), usual[:, :0]:
        for exchange in exchanges:
            with raises(ValueError, match=f"rank 0 has .* and rank {SIZE - 1} has"):
                exchange(other if odd else usual)
        if RANK == 0:
            comm_func.send(other, 1)
        elif RANK == 1:
            with raises(ValueError, match=rf"rank 0 has '{other.dtype} .* rank 1 has 'Float32"):
                comm_func.recv(usual, 0)
    with raises(ValueError, match=r"AllReduce\(sum\) Float32 .* 'AllReduce\(max\)"):
        ops.AllReduce("max" if odd else "sum")(usual)
    with raises(ValueError, match="from rank 1"):
        comm_func.broadcast(usual, int(odd))
    with raises(ValueError, match="Barrier"):
        ops.Barrier()() if odd else ops.AllGather()(usual)
    assert ops.AllReduce()(Tensor(1)).item() == SIZE


def check_that_tied_ranks_share_a_gradient():
    for op in "max", "min":
        assert ms.grad(ops.AllReduce(op))(Tensor(2.0)).item() == 1


def check_gradients():
    """Against central differences of the sum of all the ranks' losses, in NumPy."""
    cases = [
        (ops.AllGather(), lambda xs, r: np.concatenate(xs)),
        (lambda x: ops.Broadcast(1)((x,))[0], lambda xs, r: xs[1]),
        (ops.AlltoAll(SIZE, 0, 1), lambda xs, r: np.hstack(xs[:, r : r + 1])),
    ]
    for op, f in {**REDUCTIONS, "avg": np.mean}.items():
        cases.append((ops.AllReduce(op), lambda xs, r, f=f: f(xs, 0)))
        cases.append((ops.ReduceScatter(op), lambda xs, r, f=f: f(xs, 0)[r : r + 1]))
    xs = everyones(SIZE, 2)
    xs[0, 0, 0] = 0
    for operator, reference in cases:
        weights = everyones(*reference(xs, 0).shape, seed=1)
        expected = np.zeros(xs.shape[1:])
        for place in np.ndindex(expected.shape):
            step = np.zeros_like(xs)
            step[(RANK, *place)] = 1e-6
            for r in range(SIZE):
                change = reference(xs + step, r) - reference(xs - step, r)
                expected[place] += (weights[r] * change).sum() / 2e-6
        gradient = ops.GradOperation(sens_param=True)(operator)
        got = gradient(Tensor(xs[RANK]), Tensor(weights[RANK]))
        assert_allclose(got.asnumpy(), expected, atol=1e-7)

    # With s the sum of the ranks' x, the losses add up to SIZE * s**3.
    second = ms.grad(ms.grad(lambda x: ops.AllReduce()(x) ** 3))(Tensor(xs[RANK]))
    assert_allclose(second.asnumpy(), 6 * SIZE**2 * xs.sum(0))


def check_groups_and_messages():
    mine = [rank for rank in reversed(range(SIZE)) if rank // 2 == RANK // 2]
    communication.create_group("pair", mine)
    assert communication.get_process_group_ranks("pair") == mine
    assert communication.get_rank("pair") == mine.index(RANK)
    assert communication.get_world_rank_from_group_rank("pair", 0) == mine[0]
    assert communication.get_group_rank_from_world_rank(mine[1], "pair") == 1
    assert ops.AllGather("pair")(Tensor([RANK])).tolist() == mine
    assert comm_func.broadcast(Tensor(RANK), mine[1], "pair").item() == mine[1]
    total, handle = comm_func.all_reduce(Tensor(RANK), group="pair", async_op=True)
    handle.wait()
    assert total.item() == sum(mine)
    if mine[0] == RANK:
        comm_func.send(Tensor([RANK, 7] * 9), mine[1], "pair", tag=3)
    else:
        assert comm_func.recv(Tensor([0] * 18), mine[0], "pair", 3).tolist() == [mine[0], 7] * 9
    communication.destroy_group("pair")
    ops.Barrier()()


def check_the_reducer():
    shapes = [(3, 2), (1100, 1000), (), (4,), (5,), (2,)]
    dtypes = [np.float32, np.float32, np.float64, np.float16, np.float32, np.float32]
    values = [everyones(*shape).astype(dtype) for shape, dtype in zip(shapes, dtypes, strict=True)]
    weights = [ms.Parameter(Tensor(0.0), layerwise_parallel=i == 4) for i in range(len(values))]
    grads = tuple(Tensor(value[RANK]) for value in values)
    for mean, degree, divisor in [(False, None, 1), (True, None, SIZE), (True, 8, 8)]:
        reduced = nn.DistributedGradReducer(weights, mean, degree)(grads)
        for i, (got, value) in enumerate(zip(reduced, values, strict=True)):
            expected = value[RANK] if i == 4 else value.sum(0, np.float64) / divisor
            assert_allclose(got.asnumpy(), expected.astype(value.dtype), atol=1e-6, strict=True)
            assert_array_equal(grads[i].asnumpy(), value[RANK])


def check_the_reducer_of_rows():
    """Rank r holds the rows below r of one table, and only rank 0 has rows of the other."""
    rows = ms.RowTensor(ops.arange(RANK), ops.ones((RANK, 2), ms.float16), (SIZE + 1, 2))
    weights = [ms.Parameter(Tensor(0.0)) for _ in range(3)]
    reducer = nn.DistributedGradReducer(weights, True, 2)
    nothing = ms.RowTensor(rows.indices[:0], rows.values[:0], rows.shape)
    sparse, mixed, empty = reducer((rows, rows.to_dense() if RANK else rows, nothing))
    expected = [[max(SIZE - 1 - r, 0) / 2] * 2 for r in range(SIZE + 1)]
    assert (sparse.indices.tolist(), sparse.dtype) == (list(range(SIZE - 1)), ms.float16)
    assert (type(mixed), empty.indices.size) == (Tensor, 0)
    assert sparse.tolist() == mixed.tolist() == expected


def check_uneven_batch_norm():
    """Rank r has r samples, far from zero, and ranks share statistics in pairs."""
    batches = [everyones(r, 3, 4, seed=r)[0].astype(np.float32) + 1000 for r in range(SIZE)]
    pairs = [[r, r + 1] for r in range(0, SIZE, 2)]
    norm = nn.SyncBatchNorm(3, process_groups=pairs).set_train()
    joined = np.concatenate([batches[r] for r in pairs[RANK // 2]]).astype(np.float64)
    mean, variance = joined.mean((0, 2), keepdims=True), joined.var((0, 2), keepdims=True)
    expected = (batches[RANK] - mean) / np.sqrt(variance + 1e-5)
    assert_allclose(norm(Tensor(batches[RANK])).asnumpy(), expected, atol=1e-3)
    assert_allclose(norm.moving_variance.asnumpy(), 0.9 + 0.1 * joined.var((0, 2), ddof=1), 1e-4)


def trained(norm, seed, **shard):
    """The parameters after 20 steps, of which each takes the same 8 samples over all shards."""
    ms.set_seed(seed)
    net = nn.SequentialCell(nn.Conv2d(2, 3, 3), norm(3), nn.Tanh(), nn.Flatten(), nn.Dense(48, 2))
    x, y = everyones(80, 2, 4, 4)[0], everyones(80, 2, seed=1)[0]
    data = ds.NumpySlicesDataset((np.float32(x), np.float32(y)), shuffle=False, **shard)
    optimizer = nn.Momentum(net.trainable_params(), 0.05, 0.9)
    ms.Model(net, nn.MSELoss(), optimizer).train(2, data.batch(8 // shard.get("num_shards", 1)))
    return np.concatenate([weight.asnumpy().ravel() for weight in net.get_parameters()])


def check_training():
    alone = trained(nn.BatchNorm2d, seed=1)
    ms.set_auto_parallel_context(
        parallel_mode=ms.ParallelMode.DATA_PARALLEL, gradients_mean=True, parameter_broadcast=True
    )
    together = trained(nn.SyncBatchNorm, seed=1 + RANK, num_shards=SIZE, shard_id=RANK)
    assert_allclose(together, alone, atol=1e-5)


def check_that_buffers_start_alike():
    net = nn.Dense(1, 1)
    net.register_buffer("shift", Tensor([RANK + 5]))
    net.register_buffer("mine", Tensor([RANK]), persistent=False)
    nn.TrainOneStepCell(net, nn.SGD(net.trainable_params()))(Tensor([[1.0]]))
    assert (net.shift.item(), net.mine.item()) == (5, RANK)


def check_that_all_skip_an_overflow():
    net = nn.Dense(1, 1, "ones", has_bias=False)
    optimizer = nn.SGD(net.trainable_params(), 1.0)
    step = nn.TrainOneStepWithLossScaleCell(net, optimizer, Tensor(4.0))
    assert step(Tensor([[np.inf if RANK == 1 else 1.0]]))[1]
    assert not step(Tensor([[float(RANK)]]))[1]
    assert net.weight.item() == 1 - (SIZE - 1) / 2


for name, function in list(globals().items()):
    if name.startswith("check_") and (name[6:] in sys.argv or not sys.argv[1:]):
        function()
assert all(f"check_{name}" in globals() for name in sys.argv[1:])
print(f"rank {RANK} passed")
