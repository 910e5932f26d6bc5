"""A script written for many processes also runs as one."""

import numpy as np
import pytest

import sporeling as ms
from sporeling import Tensor, communication, nn, ops
from sporeling.parallel import _utils
from sporeling.parallel._auto_parallel_context import auto_parallel_context


@pytest.fixture(autouse=True)
def job_of_one():
    communication.init("nccl")
    yield
    communication.release()
    ms.reset_auto_parallel_context()


def test_every_exchange_returns_its_input():
    world = communication.GlobalComm.WORLD_COMM_GROUP
    assert (communication.get_rank(world), communication.get_group_size(world)) == (0, 1)
    x = Tensor([[1.0, 2.0]])
    for exchange in [
        ops.AllReduce(ops.ReduceOp.MAX),
        ops.AllGather(),
        ops.ReduceScatter(),
        ops.AlltoAll(1, 0, 1),
        ops.Reduce(0),
        ops.CollectiveGather(0),
        ops.CollectiveScatter(),
        lambda x: ops.Broadcast(0)((x,))[0],
    ]:
        assert exchange(x).tolist() == [[1, 2]] and exchange(x)._address != x._address
        assert ms.grad(exchange)(x).tolist() == [[1, 1]]
    assert ops.Barrier()() is None


def test_a_hard_coded_device_count_does_not_shrink_the_step():
    ms.set_auto_parallel_context(parallel_mode="data_parallel", gradients_mean=True, device_num=8)
    net = nn.Dense(1, 1, "ones", has_bias=False)
    step = nn.TrainOneStepCell(net, nn.SGD(net.trainable_params(), 1.0))
    assert isinstance(step.grad_reducer, nn.DistributedGradReducer)
    step(Tensor([[3.0]]))
    assert net.weight.item() == -2


def test_sync_batch_norm_is_batch_norm():
    y = nn.SyncBatchNorm(1, eps=0.0).set_train()(Tensor([[1.0], [3.0]]))
    np.testing.assert_allclose(y.asnumpy(), [[-1], [1]], 1e-6)


def test_options():
    ms.context.set_auto_parallel_context(parallel_mode="auto_parallel", mirror_mean=True)
    assert (_utils._get_parallel_mode(), _utils._get_gradients_mean()) == ("auto_parallel", True)
    auto_parallel_context().set_all_reduce_fusion_split_indices([85, 160], "hccl_world_groupsum1")
    assert ms.get_auto_parallel_context("all_reduce_fusion_config") == [85, 160]
    assert not auto_parallel_context().get_device_num_is_set()
    ms.reset_auto_parallel_context()
    assert ms.get_auto_parallel_context("parallel_mode") == ms.ParallelMode.STAND_ALONE
    ms.parallel.set_algo_parameters(tensor_slice_align_size=32)
    assert ms.get_algo_parameters("tensor_slice_align_size") == 32
    ms.reset_algo_parameters()


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("ms.set_auto_parallel_context(gradient_mean=True)", ValueError),
        ("ms.set_auto_parallel_context(gradients_mean=1)", TypeError),
        ("ms.set_auto_parallel_context(parallel_mode='fast')", ValueError),
        ("ms.set_auto_parallel_context(device_num=0)", ValueError),
        ("communication.init('gloo')", RuntimeError),
        ("communication.get_rank('absent')", ValueError),
        ("communication.create_group('pair', [0, 1])", ValueError),
        ("communication.destroy_group('hccl_world_group')", ValueError),
        ("ops.AllReduce('median')", ValueError),
        ("ops.AllReduce()(1.0)", TypeError),
        ("ops.Broadcast(0)(Tensor(1.0))", TypeError),
        ("ops.Broadcast(1)((Tensor(1.0),))", ValueError),
        ("nn.DistributedGradReducer([])((Tensor(1.0),))", ValueError),
        ("nn.SyncBatchNorm(1, process_groups=[[0, 0]])", ValueError),
        ("ms.parallel.unified_safetensors()", NotImplementedError),
    ],
)
def test_bad_input(source, error):
    with pytest.raises(error, match=r"For '|not provided"):
        eval(source)
