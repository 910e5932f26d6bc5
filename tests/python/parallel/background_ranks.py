"""What every rank of one launch checks of exchanges that go on while the program does."""

import contextlib
import threading
import time
from unittest import mock

import mindspore as ms
import numpy as np
from mindspore import Tensor, communication, mint, nn, ops
from mindspore.communication import comm_func
from mindspore.mint import distributed as dist
from numpy.testing import assert_allclose, assert_array_equal
from pytest import raises

from sporeling.communication import _transport

communication.init()
RANK, SIZE = communication.get_rank(), communication.get_group_size()
RANKS, NEXT, PREVIOUS = range(SIZE), (RANK + 1) % SIZE, (RANK - 1) % SIZE
TOTAL = sum(RANKS)


@contextlib.contextmanager
def in_turns():
    """A rank enters only once the one before has left, so a call that blocks would hang."""
    if RANK > 0:
        dist.recv(Tensor(0), PREVIOUS, tag=99)
    yield
    if NEXT > 0:
        dist.send(Tensor(0), NEXT, tag=99)


def check_that_functions_return_before_the_others_come():
    x = mint.full((SIZE, 2), RANK)
    with in_turns():
        started = [
            comm_func.all_reduce(x, async_op=True),
            comm_func.all_gather_into_tensor(x[0], async_op=True),
            comm_func.reduce_scatter_tensor(x, "max", async_op=True),
        ]
        assert [y.shape for y, _ in started] == [(SIZE, 2), (2 * SIZE,), (1, 2)]
        assert RANK == SIZE - 1 or not any(handle.is_completed() for _, handle in started)
        x[:] = -1
    # A blocking call comes after them.
    assert ops.AllReduce()(Tensor(1)).item() == SIZE
    assert all(handle.is_completed() for _, handle in started)
    for _, handle in reversed(started):
        handle.wait()
    expected = [[[TOTAL] * 2] * SIZE, np.repeat(RANKS, 2).tolist(), [[SIZE - 1] * 2]]
    assert [y.tolist() for y, _ in started] == expected


def check_that_writing_forms_return_before_the_others_come():
    own, blanks = lambda: Tensor([RANK]), lambda: [Tensor([-1]) for _ in RANKS]
    ones = [own() for _ in range(6)]
    lists, rows = [blanks() for _ in range(3)], [mint.cat(blanks()) for _ in range(2)]
    mine = [Tensor([10 * RANK + r]) for r in RANKS]
    with in_turns():
        handles = [
            dist.all_reduce(ones[0], async_op=True),
            dist.broadcast(ones[1], 1, async_op=True),
            dist.reduce(ones[2], 0, async_op=True),
            dist.scatter(ones[3], mine, 1, async_op=True),
            dist.reduce_scatter(ones[4], mine, "max", async_op=True),
            dist.reduce_scatter_tensor(ones[5], mint.cat(mine), "min", async_op=True),
            dist.all_gather(lists[0], own(), async_op=True),
            dist.gather(own(), lists[1], 0, async_op=True),
            dist.all_to_all(lists[2], mine, async_op=True),
            dist.all_gather_into_tensor(rows[0], own(), async_op=True),
            dist.all_to_all_single(rows[1], mint.cat(mine), async_op=True),
            dist.barrier(async_op=True),
        ]
        for x in mine:
            x[:] = -5
    for handle in handles:
        handle.wait()
    expected = [TOTAL, 1, RANK or TOTAL, 10 + RANK, 10 * (SIZE - 1) + RANK, RANK]
    assert [x.item() for x in ones] == expected
    all_ranks, mixed = list(RANKS), [10 * r + RANK for r in RANKS]
    found = [x.tolist() for x in (*map(mint.cat, lists), *rows)]
    assert found == [all_ranks, [-1] * SIZE if RANK else all_ranks, mixed, all_ranks, mixed]


def check_that_whatever_touches_a_result_waits():
    def written(x):
        x[1] = 7
        return x.tolist() == [TOTAL, 7]

    uses = [
        lambda x: x.tolist() == [TOTAL] * 2,
        lambda x: (x + 1).tolist() == [TOTAL + 1] * 2,
        lambda x: x[1].item() == TOTAL,
        lambda x: np.from_dlpack(x)[0] == TOTAL,
        lambda x: ms.grad(lambda y: (y * x).sum())(Tensor(1.0)).item() == 2 * TOTAL,
        written,
    ]
    for use in uses:
        flat = mint.full((3,), float(RANK))
        older_view = flat[:2]
        with in_turns():
            result, _ = comm_func.all_reduce(older_view, async_op=True)
            handle = dist.all_reduce(flat[:2], async_op=True)
            # It lies beside the target, and so need not wait.
            assert flat[2].item() == RANK
        assert use(result) and use(older_view)
        kept = flat.tolist()
        handle.wait()
        assert flat.tolist() == kept


def check_that_writes_to_one_tensor_keep_their_order():
    for order in (0, 1), (1, 0), ():
        whole = mint.full((SIZE,), -1)
        handles = [dist.all_gather_into_tensor(whole, Tensor([i]), async_op=True) for i in (1, 2)]
        for i in order:
            handles[i].wait()
        assert whole.tolist() == [2] * SIZE
    dist.all_reduce(whole, async_op=True)
    dist.all_reduce(whole, async_op=True)
    assert whole.tolist() == [2 * SIZE**2] * SIZE


def check_that_an_exchange_ends_unattended():
    result, handle = comm_func.all_reduce(mint.full((300_000,), RANK), async_op=True)
    deadline = time.monotonic() + 60
    while not handle.is_completed():
        assert time.monotonic() < deadline
        time.sleep(0.01)
    assert (result == TOTAL).all()


def check_that_calls_which_differ_raise():
    x = mint.ones(3 if RANK else 2)
    _, handle = comm_func.all_reduce(x, async_op=True)
    for _ in range(2):
        with raises(ValueError, match=r"rank 0 has 'AllReduce\(sum\) Float32 \(2,\)'"):
            handle.wait()
    dist.all_reduce(x, async_op=True)
    with raises(ValueError, match="the same call"):
        x.sum()
    assert x.tolist() == [1] * len(x)
    sent = dist.isend(mint.ones(100_000), NEXT)
    with raises(ValueError, match=r"\(100000,\)"):
        dist.irecv(x, PREVIOUS).wait()
    sent.wait()
    # One rank may block where another does not.
    result, _ = comm_func.all_reduce(Tensor(1), async_op=RANK == 0)
    assert result.item() == SIZE


def check_gradients():
    def loss(x):
        result, handle = comm_func.all_reduce(x, async_op=True)
        handle.wait()
        return result * (RANK + 1)

    assert ms.grad(loss)(Tensor(1.0)).item() == TOTAL + SIZE


def check_that_a_trace_does_not_skip_an_exchange():
    @ms.jit(capture_mode="trace")
    def total(x):
        return comm_func.all_reduce(x + RANK, async_op=True)[0] * 2

    assert [total(Tensor(i)).item() for i in range(4)] == [2 * (TOTAL + i * SIZE) for i in range(4)]


def check_messages():
    """They are too long for MPI to send before the receiver has come."""
    long = mint.full((100_000,), RANK)
    sent = [comm_func.isend(long + i, NEXT, tag=tag) for i, tag in enumerate((1, 1, 2))]
    last = comm_func.recv(long, PREVIOUS, tag=2)
    first, handle = comm_func.irecv(long, PREVIOUS, tag=1)
    second = comm_func.recv(long, PREVIOUS, tag=1)
    for each in *sent, handle:
        each.wait()
    assert [int(x[-1]) for x in (first, second, last, long)] == [
        *range(PREVIOUS, PREVIOUS + 3),
        RANK,
    ]

    ring = [dist.P2POp(dist.irecv, long, PREVIOUS), dist.P2POp("isend", long, NEXT)]
    for each in dist.batch_isend_irecv(ring):
        each.wait()
    assert (long == PREVIOUS).all()
    ring = [
        comm_func.P2POp("irecv", (2,), NEXT, recv_dtype=ms.int64),
        comm_func.P2POp(comm_func.isend, Tensor([RANK, 5]), PREVIOUS),
    ]
    assert [x.tolist() for x in comm_func.batch_isend_irecv(ring)] == [[NEXT, 5], 0]
    with raises(ValueError, match="isend or irecv"):
        dist.P2POp(dist.send, long, NEXT)
    with raises(TypeError, match="p2p_op_list"):
        dist.batch_isend_irecv([long])


class Gate(nn.Cell):
    """Calls `action` in the backward pass."""

    def __init__(self):
        super().__init__()
        self.action = lambda: None

    def construct(self, x):
        return x * 1

    def bprop(self, x, out, dout):
        self.action()
        return (dout,)


class Branches(nn.Cell):
    """Its loss is linear, and each large weight fills a bucket. `order` says which it uses."""

    def __init__(self):
        super().__init__()
        self.first = ms.Parameter(mint.zeros(()), "first")
        self.large = ms.ParameterTuple(ms.Parameter(mint.zeros(600_000), f"w{i}") for i in range(4))
        self.gate = Gate()

    def construct(self, order):
        loss = self.gate(self.first)
        for i in order:
            # The gradient of this exchange lies between the buckets.
            loss = loss + (self.large[i] * (RANK + i)).sum() if i >= 0 else ops.AllReduce()(loss)
        return loss


def branches(kind=nn.TrainOneStepCell, *arguments):
    ms.set_seed(0)
    ms.set_auto_parallel_context(parallel_mode="data_parallel", gradients_mean=True)
    net = Branches()
    step = kind(net, nn.SGD(net.trainable_params(), 1.0), *arguments)
    step(range(4))
    return net, step


def assert_moves(net, step, orders):
    """Take a step in which rank r uses `orders[r]`, and compare it with the calculation by hand."""
    before = [weight.asnumpy().copy() for weight in net.large]
    step(orders[RANK])
    for i, weight in enumerate(net.large):
        mean = sum((r + i) * list(orders[r]).count(i) for r in RANKS) / SIZE
        assert_allclose(weight.asnumpy(), before[i] - mean, atol=1e-5)


def check_that_buckets_travel_during_the_backward_pass():
    for kind in (nn.TrainOneStepCell,), (nn.TrainOneStepWithLossScaleCell, Tensor(64.0)):
        net, step = branches(*kind)
        arrived, plain = threading.Semaphore(0), _transport.sum_bucket

        def counted(*arguments, plain=plain, arrived=arrived):
            total = plain(*arguments)
            arrived.release()
            return total

        def await_three(arrived=arrived):
            assert all(arrived.acquire(timeout=60) for _ in range(3))

        net.gate.action = await_three
        with mock.patch.object(_transport, "sum_bucket", counted):
            assert_moves(net, step, [range(4)] * SIZE)


def check_buckets_where_the_ranks_take_other_paths():
    net, step = branches()
    assert_moves(net, step, [[0, 1, 2, 3], [3, 2, 1, 0], [1, 3, 1]])
    assert_moves(net, step, [[-1, 0, 1, 2, 3], [-1, 0], [-1]])
    net.large[3].register_hook(lambda grad: grad * 1)
    net.large[2].requires_grad = False
    frozen = net.large[2].asnumpy().copy()
    step([3, 2, -1, 1, 0] if RANK else [-1, 0, 1, 2, 3])
    assert_array_equal(net.large[2].asnumpy(), frozen)
    for weight in net.large:
        assert len(set(ops.AllGather()(weight[:1]).tolist())) == 1


def check_that_a_failed_step_leaves_no_bucket_behind():
    net, step = branches()
    with raises(ValueError, match="the same call"):
        step(range(4)) if RANK else ops.Barrier()()
    assert_moves(net, step, [range(4)] * SIZE)
    net.gate.action = lambda: 1 / 0
    with raises(ZeroDivisionError):
        step(range(4))
    net.gate.action = lambda: None
    assert_moves(net, step, [range(4)] * SIZE)
    # Without its first bucket, no rank has started any when the error comes.
    net.gate.action = lambda: 1 / RANK
    with raises(ValueError if RANK else ZeroDivisionError):
        step([0])
    net.gate.action = lambda: None
    assert_moves(net, step, [range(4)] * SIZE)


def check_that_the_programs_reducer_sees_all_gradients():
    class Doubling(nn.DistributedGradReducer):
        def construct(self, grads):
            return super().construct([2 * grad for grad in grads])

    net, step = branches()
    hooked = nn.DistributedGradReducer(step.weights)
    hooked.register_forward_hook(lambda cell, inputs, grads: tuple(2 * grad for grad in grads))
    for reducer in Doubling(step.weights), hooked:
        step.grad_reducer = reducer
        for _ in range(2):
            before = net.large[3][0].item()
            step(range(4))
            assert_allclose(net.large[3][0].item(), before - 2 * (TOTAL / SIZE + 3), 1e-6)


def check_that_model_gets_the_bits_of_a_step_by_hand():
    draw = np.random.default_rng(RANK).standard_normal
    batches = [(Tensor(draw((2, 800), "f")), Tensor(draw((2, 800), "f"))) for _ in range(3)]
    nets = []
    for _ in range(2):
        ms.set_seed(3)
        nets.append(nn.SequentialCell([nn.Dense(800, 800, activation="tanh") for _ in range(3)]))
    step = ms.Model(nets[0], nn.MSELoss(), nn.SGD(nets[0].trainable_params())).train_network
    weights = nets[1].trainable_params()
    reducer, optimizer = nn.DistributedGradReducer(weights), nn.SGD(weights)
    for batch in batches:
        step(*batch)
        optimizer(reducer(ms.grad(nn.WithLossCell(nets[1], nn.MSELoss()), None, weights)(*batch)))
    assert len(step.grad_reducer._early_order) == 6
    for found, expected in zip(nets[0].trainable_params(), weights, strict=True):
        assert_array_equal(found.asnumpy(), expected.asnumpy())


for name, function in list(globals().items()):
    if name.startswith("check_"):
        function()
# Nobody waits for this, and the sender ends first.
if RANK == 0:
    dist.isend(mint.ones(100_000), 1)
elif RANK == 1:
    time.sleep(0.2)
    assert comm_func.recv(mint.zeros(100_000), 0).sum() == 100_000
print(f"rank {RANK} passed")
