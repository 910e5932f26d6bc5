"""A function that is replayed often keeps what it computes on the way in one block."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import sporeling as ms
from cpu.kernels import normal
from sporeling import Tensor, nn, runtime

ROWS = 2048
WIDTHS = [8, 500, 400, 320, 250, 200, 160, 8]


def traced(net):
    return ms.jit(lambda x: net(x), capture_mode="trace")


@pytest.fixture
def funnel():
    return nn.SequentialCell(
        [nn.Dense(inputs, outputs) for inputs, outputs in itertools.pairwise(WIDTHS)]
    )


def reserved_by(function, x):
    for _ in range(5):
        function(x)
    runtime.ms_memory_recycle()
    runtime.reset_peak_memory_stats()
    before = runtime.memory_reserved()
    function(x)
    return runtime.max_memory_reserved() - before


def test_it_takes_the_memory_of_what_lives_at_once(funnel):
    x = Tensor(normal((ROWS, 8)))
    assert reserved_by(funnel, x) > 4 * ROWS * sum(WIDTHS[1:-1])
    # The allocator rounds a block up by an eighth at most.
    assert reserved_by(traced(funnel), x) < 4 * ROWS * (500 + 400 + 8) * 1.125


def test_results_that_are_kept_hold_only_themselves(funnel):
    function, x = traced(funnel), Tensor(normal((ROWS, 8)))
    kept = [function(x * i) for i in range(5)]
    before = runtime.memory_allocated()
    kept += [function(x * i) for i in range(5, 15)]
    assert runtime.memory_allocated() - before <= 10 * 4 * ROWS * 8
    for i, y in enumerate(kept):
        np.testing.assert_array_equal(y, funnel(x * i))


def test_kernels_may_take_other_routes_and_pack_again():
    layers = [x for _ in range(3) for x in (nn.Conv2d(64, 64, 3), nn.ReLU())]
    net = nn.SequentialCell(layers)
    function, dense = traced(net), normal((1, 64, 24, 24))
    images = [dense, dense * (dense > 2), np.round(dense), np.where(dense > 4, np.inf, dense)]
    for i in [0, 0, 0, 0, 0, 1, 2, 3, 0] * 2:
        x = Tensor(images[i], ms.float32)
        np.testing.assert_array_equal(function(x), net(x))
        if i == 2:
            layers[2].weight.mul_(1.5)


def test_threads_replay_at_once(funnel):
    function = traced(funnel)
    inputs = [Tensor(normal((256, 8), seed=i)) for i in range(40)]
    function(inputs[0])
    with ThreadPoolExecutor(4) as pool:
        for x, y in zip(inputs, pool.map(function, inputs), strict=True):
            np.testing.assert_array_equal(y, funnel(x))
