"""What every rank of one launch checks of HCCL, on the doubles."""

import contextlib
from unittest import mock

import mindspore as ms
import numpy as np
from mindspore import Tensor, communication, mint, nn, ops
from mindspore.communication import comm_func
from mindspore.mint import distributed as dist
from numpy.testing import assert_allclose

from ascend import decoder
from ascend.double import count
from sporeling.nn.wrap import grad_reducer

communication.init()
ms.set_device("Ascend")
RANK, SIZE = communication.get_rank(), communication.get_group_size()
COLLECTIVES = "AllReduce ReduceScatter AllGather AlltoAll Broadcast".split()


@contextlib.contextmanager
def on_the_card():
    """Nothing within waits for the card, or copies to or from the host."""
    names = ["synchronizations", "aclrtMemcpy", "aclrtMemcpyAsync"]
    before = list(map(count, names))
    yield
    assert list(map(count, names)) == before


def check_that_collectives_stay_on_the_card():
    drawn = np.random.default_rng(0).integers(0, 4, (SIZE, SIZE, 3))
    before = [count(f"Hccl{name}") for name in COLLECTIVES]
    for name in "bool int8 int32 int64 uint8 uint32 float16 bfloat16 float32 float64".split():
        values = drawn > 0 if name == "bool" else drawn
        x = Tensor(values[RANK], getattr(ms, name))
        with on_the_card():
            cases = [
                (ops.AllGather()(x), np.concatenate(values)),
                (ops.Broadcast(1)((x,))[0], values[1]),
                (ops.AlltoAll(SIZE, 0, 0)(x), values[:, RANK]),
                (comm_func.all_reduce(x[1], async_op=True)[0], values[:, 1].sum(0, values.dtype)),
            ]
            for op in "sum", "prod", "max", "min":
                total = getattr(values, op)(0).astype(values.dtype)
                cases += [(ops.AllReduce(op)(x), total), (ops.ReduceScatter(op)(x), total[[RANK]])]
            dist.all_reduce(written := x.copy(), "max", async_op=True).wait()
        for got, expected in *cases, (written, values.max(0)):
            assert (got.device, got.dtype) == (x.device, x.dtype)
            assert got.tolist() == expected.tolist(), name
    assert all(count(f"Hccl{name}") > n for name, n in zip(COLLECTIVES, before, strict=True))


def check_a_group():
    ends = [SIZE - 1, 0]
    if RANK in ends:
        groups, x = count("HcclCommInitRootInfo"), Tensor([RANK])
        communication.create_group("ends", ends)
        with on_the_card():
            both = ops.AllGather("ends")(x)
        communication.destroy_group("ends")
        assert both.tolist() == ends
        assert (count("HcclCommInitRootInfo"), count("HcclCommDestroy")) == (groups + 1, 1)


def check_that_one_rank_may_read_while_the_others_go_on():
    total = ops.AllReduce()(Tensor(1.0))
    if RANK == 0:
        assert total.item() == SIZE
    ops.Barrier()()


def check_tensors_of_the_host():
    for device in "CPU", "CPU" if RANK else "Ascend":
        x = Tensor([RANK]).move_to(device)
        found = ops.AllGather()(x)
        assert (found.device, found.tolist()) == (x.device, list(range(SIZE)))


def check_messages():
    x = Tensor([RANK])
    ring = [dist.P2POp("irecv", x, (RANK - 1) % SIZE), dist.P2POp("isend", x, (RANK + 1) % SIZE)]
    dist.batch_isend_irecv(ring)
    assert (x + 0).item() == (RANK - 1) % SIZE


def check_that_a_trace_does_not_skip_an_exchange():
    total = ms.jit(lambda x: ops.AllReduce()(x + 1) * 2, capture_mode="trace")
    assert [total(Tensor(1.0 * i)).item() for i in range(4)] == [2 * SIZE * i for i in range(1, 5)]


def check_the_reducer():
    values = np.random.default_rng(0).standard_normal((SIZE, 2, 3), np.float32)
    grads = (
        Tensor(values[RANK]).T,
        Tensor(values[RANK], ms.float16),
        Tensor(values[RANK], ms.float64),
    )
    reducer = nn.DistributedGradReducer([ms.Parameter(mint.zeros(1))] * 3, True)
    with on_the_card():
        reduced = reducer(grads)
    assert_allclose(reduced[0].asnumpy(), values.mean(0).T, atol=1e-6)
    assert_allclose(reduced[1].asnumpy(), values.astype("e").mean(0, "f").astype("e"), strict=True)
    assert_allclose(reduced[2].asnumpy(), values.mean(0, "d"), strict=True)


def check_that_a_decoder_trains_as_one_process_does_on_the_cpu():
    """The ranks take two samples each, and neither falls back nor waits within a step."""
    ms.set_device("CPU")
    alone, whole = decoder.Decoder(), decoder.batch(2 * SIZE)
    step = decoder.training_step(alone)
    expected = [step(*map(Tensor, whole)).item() for _ in range(3)]
    ms.set_device("Ascend")
    net, share = decoder.Decoder(), [Tensor(x[2 * RANK : 2 * RANK + 2]) for x in whole]
    step = decoder.training_step(
        net, reduce=nn.DistributedGradReducer(net.trainable_params(), True)
    )
    names = "synchronizations", "aclrtMemcpy", "HcclAllReduce"
    before = list(map(count, names))
    losses = [step(*share) for _ in range(3)]
    assert [count(name) - n for name, n in zip(names, before, strict=True)] == [0, 0, 3]
    assert_allclose(ops.AllReduce("avg")(ops.stack(losses)).asnumpy(), expected, 1e-4)
    assert expected[2] < expected[0]
    for found, wanted in zip(net.trainable_params(), alone.trainable_params(), strict=True):
        assert found.device.startswith("Ascend")
        assert_allclose(found.asnumpy(), wanted.asnumpy(), 1e-4, 1e-5)


def check_that_a_split_decoder_trains_as_one_process_does_on_the_cpu():
    ms.set_device("CPU")
    alone, whole = decoder.Decoder(), decoder.batch()
    step = decoder.training_step(alone)
    expected = [step(*map(Tensor, whole)).item() for _ in range(3)]
    ms.set_device("Ascend")
    net, fed = decoder.Decoder(), list(map(Tensor, whole))
    for layer in net.layers:
        for by_outputs in [layer.gate, layer.up] + [layer.query, layer.key, layer.value] * (
            SIZE < 3
        ):
            by_outputs.matmul.shard(((1, 1), (SIZE, 1)))
        layer.down.matmul.shard(((1, SIZE), (1, SIZE)))
    ms.set_auto_parallel_context(parallel_mode="semi_auto_parallel", full_batch=True)
    step = ms.jit(decoder.training_step(net))
    # The first hands back the memory of the whole weights.
    losses, before = [step(*fed)], count("synchronizations")
    losses += [step(*fed) for _ in range(2)]
    assert count("synchronizations") == before
    ms.reset_auto_parallel_context()
    assert_allclose(ops.stack(losses).asnumpy(), expected, 1e-4)
    found, wanted = net.layers[0].up.weight, alone.layers[0].up.weight.asnumpy()
    assert found.device.startswith("Ascend")
    assert_allclose(found.asnumpy(), np.split(wanted, SIZE)[RANK], 1e-4, 1e-5)


def check_a_training_step_of_several_buckets():
    class Linear(nn.Cell):
        def __init__(self):
            super().__init__()
            self.weights = ms.ParameterTuple(
                ms.Parameter(mint.full((3,), 1.0 * RANK), n) for n in "ab"
            )

        def construct(self):
            return sum(weight.sum() for weight in self.weights) * RANK

    ms.set_auto_parallel_context(parallel_mode="data_parallel", parameter_broadcast=True)
    net = Linear()
    step = nn.TrainOneStepCell(net, nn.SGD(net.trainable_params(), 1.0))
    before = count("synchronizations"), count("HcclAllReduce") + 4
    with mock.patch.object(grad_reducer, "_BUCKET_ELEMENTS", 3):
        step(), step()
    assert (count("synchronizations"), count("HcclAllReduce")) == before
    assert [weight.tolist() for weight in net.weights] == [[-2 * sum(range(SIZE))] * 3] * 2


def check_that_hccl_learns_of_determinism():
    assert count("HcclSetConfig") == 0
    ms.set_deterministic(True)
    assert ops.AllReduce()(Tensor(1.0)).item() == SIZE
    assert count("HcclSetConfig") == 1


for name, function in list(globals().items()):
    if name.startswith("check_"):
        function()
# It is still queued when the program ends.
ops.AllReduce()(Tensor(1.0))
print(f"rank {RANK} passed")
