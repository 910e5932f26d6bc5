"""State that can go stale or be shared by mistake: layouts, packed weights, memory and streams."""

import os
import subprocess
import sys

import numpy as np
import pytest

import sporeling as ms
from hazards.cases import SIZES, each, evaluate
from sporeling import Parameter, Tensor, _core, nn, ops


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape).astype(np.float32)


@pytest.mark.parametrize("channels", [2, 32])
def test_a_convolutions_output_behaves_as_nchw(channels):
    x, w = normal(2, channels, 9, 9), normal(3, channels, 3, 3)
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (2, 3))
    expected = np.einsum("nchwij,ocij->nohw", windows, w)
    y = ops.conv2d(Tensor(x), Tensor(w))
    for use in (
        lambda y: y,
        lambda y: y.reshape(2, -1),
        lambda y: y[:, 1:, ::-2],
        lambda y: y.mean(1),
        lambda y: y.reshape(-1).argmax(),
        lambda y: (ops.cat if isinstance(y, Tensor) else np.concatenate)([y, y], 1),
    ):
        np.testing.assert_allclose(use(y).asnumpy(), use(expected), atol=1e-3)
    assert y.asnumpy().flags.c_contiguous


PACKING_LAYERS = [
    (lambda: nn.Dense(256, 256, has_bias=False), (8, 256)),
    (lambda: nn.Conv2d(32, 32, 3), (2, 32, 16, 16)),
    (lambda: nn.Conv2d(32, 32, 2, 2), (2, 32, 16, 16)),
    (lambda: nn.Conv2d(32, 32, 2, 2).to_float(ms.float16), (2, 32, 16, 16)),
]


# Each gives what to hold while the layer warms up, and a write that makes the weight zero.
@each("""
    w, lambda w: w.set_data(w * 0)
    w, lambda w: w.assign_value(w * 0)
    w, lambda w: ops.assign_sub(w, w)
    w, lambda w: w.__setitem__(..., 0)
    w, lambda w: w.uniform_(0, 1e-30).mul_(1e-30)
    w.T, lambda view: view.zero_()
    w, lambda w: ops.scatter_update(w, ops.arange(len(w)), w * 0)
    w, lambda w: nn.Momentum([w], 1.0, 0.0)((w,))
    w, lambda w: P.ApplyGradientDescent()(w, 1.0, w)
    layer, lambda layer: ms.load_param_into_net(layer, {'weight': ms.Parameter(w * 0)})
    w, lambda w: w.asnumpy().fill(0)
    w.asnumpy(), lambda array: array.fill(0)
    np.from_dlpack(w), lambda array: array.fill(0)
    memoryview(w), lambda buffer: np.asarray(buffer).fill(0)
    Tensor.from_numpy(w.asnumpy()), lambda twin: twin.zero_()
""")
def test_packed_weights_follow_every_kind_of_write(source):
    for make, shape in PACKING_LAYERS:
        layer, x = make(), Tensor(normal(*shape))
        held, write = evaluate(source, layer=layer, w=layer.weight)
        for _ in range(3):
            assert all(result.any() for result in ms.value_and_grad(layer)(x))
        write(held)
        assert not any(result.any() for result in ms.value_and_grad(layer)(x))


@pytest.mark.parametrize("size", SIZES)
def test_overlapping_writes_read_first(size):
    values = np.arange(size, dtype=np.float32)
    x = Tensor(values)
    x[1:] = x[:-1]
    np.testing.assert_array_equal(x, [0, *values[:-1]])
    array = values.copy()
    Tensor.from_numpy(array[1:]).add_(Tensor.from_numpy(array[:-1]))
    np.testing.assert_array_equal(array[1:], values[1:] + values[:-1])


@each("""
    w.add_(w.T)
    ops.assign_add(w, w.T)
    core.momentum_step([w], [w * 0], [w.T], -1.0, 0.0, 1.0, 0.0, 1.0, False)
""")
def test_a_matrix_may_be_updated_by_its_transpose(source):
    for size in (2, 37, 400):
        values = normal(size, size)
        evaluate(source, w=(w := Parameter(Tensor(values), "w")))
        np.testing.assert_array_equal(w, values + values.T)


def test_dropout_masks():
    layer, x = nn.Dropout(p=0.5).set_train(), ops.ones((64, 4096))
    before, masks = _core.num_threads(), []
    try:
        for threads in (1, 5):
            _core.set_num_threads(threads)
            ms.set_seed(3)
            y, gradient = ms.value_and_grad(layer)(x)
            np.testing.assert_array_equal(gradient, y)
            masks.append(np.concatenate([y, layer(x)]))
    finally:
        _core.set_num_threads(before)
    np.testing.assert_array_equal(*masks)
    assert len({block.tobytes() for block in masks[0].reshape(-1, 64)}) == masks[0].size // 64


THREADS = """
import os
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:{cores}])
from sporeling import ops

def threads():
    return len(os.listdir("/proc/self/task"))

before, x = threads(), ops.ones((8, 4))
for i in range(100):
    (x[i % 8] + x[0]).tanh().sum(), x @ x.T
assert threads() == before, "tiny work woke the pool"
ops.ones((512, 512)) @ ops.ones((512, 512))
ops.conv2d(ops.ones((8, 32, 32, 32)), ops.ones((32, 32, 5, 5)))
assert threads() - before < {most}, threads() - before
"""


@pytest.mark.parametrize(("cores", "setting", "most"), [(1, "", 1), (2, "", 2), (64, "1", 1)])
def test_threads_follow_the_affinity_and_sleep_through_tiny_work(cores, setting, most):
    script = THREADS.format(cores=cores, most=most)
    environment = os.environ | {"SPORELING_NUM_THREADS": setting}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True, timeout=120)
