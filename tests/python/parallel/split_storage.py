"""What a rank holds of a split model, in memory and in checkpoints."""

import json
import os

import mindspore as ms
import numpy as np
from mindspore import Parameter, Tensor, nn, ops
from pytest import raises, warns

from parallel.splitting import (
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
    mine,
    run_checks,
    saved,
    split,
    tokens,
    trained,
)


def resident_bytes():
    with open("/proc/self/status") as file:
        return {
            line[:5]: int(line.split()[1]) * 1024 for line in file if line[:5] in ("VmRSS", "VmHWM")
        }


# It comes first, as a peak cannot be undone.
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


run_checks(globals())
