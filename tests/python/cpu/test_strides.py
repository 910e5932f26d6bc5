"""Elementwise ops, copies and optimizer steps on views of every kind."""

import numpy as np
import pytest

from sporeling import Tensor, _core

check = np.testing.assert_array_equal
SIZES = [np.uint8, np.float16, np.float32, np.float64]
CHANNELS_LAST = (0, 2, 3, 1)


@pytest.fixture(autouse=True)
def _three_threads():
    before = _core.num_threads()
    _core.set_num_threads(3)
    yield
    _core.set_num_threads(before)


def in_order(values, order):
    """A tensor of these values with its axes nested as in `order`."""
    return _core.permute(Tensor(values.transpose(order).copy()), np.argsort(order).tolist())


def random_shape(rng):
    while True:
        shape = rng.choice([1, 2, 3, 3, 4, 7, 16, 33, 70, 300, 1100], rng.integers(1, 5)).tolist()
        if np.prod(shape) < 200_000:
            return tuple(shape)


def random_view(rng, shape, dtype, broadcast=True):
    """Returns the whole array and tensor, and a function that takes the same view of either."""
    shape = [1 if broadcast and rng.random() < 0.25 else size for size in shape]
    steps = [2 if rng.random() < 0.1 else 1 for _ in shape]
    starts = [int(rng.random() < 0.15) for _ in shape]
    key = tuple(slice(start, None, step) for start, step in zip(starts, steps, strict=True))
    whole = rng.integers(0, 10, np.multiply(shape, steps) + starts).astype(dtype)
    order = rng.permutation(len(shape)) if rng.random() < 0.5 else np.arange(len(shape))
    return whole, in_order(whole, order), key


def random_operand(rng, shape, dtype, broadcast=True):
    whole, tensor, key = random_view(rng, shape, dtype, broadcast)
    return whole[key], tensor[key]


@pytest.mark.parametrize("dtype", SIZES)
def test_random_views(dtype):
    rng = np.random.default_rng(np.dtype(dtype).itemsize)
    for _ in range(100):
        shape = random_shape(rng)
        a, x = random_operand(rng, shape, dtype, broadcast=False)
        b, y = random_operand(rng, shape, rng.choice([dtype, np.uint8]))
        mask, flags = random_operand(rng, shape, np.bool_)
        check(_core.contiguous(x).asnumpy(), a)
        check((x - y).asnumpy(), a - b)
        check((y < x).asnumpy(), b < a)
        check(_core.where(flags, y, 3).asnumpy(), np.where(mask, b, 3))
        axes = [axis for axis in range(len(shape)) if rng.random() < 0.5] or [0]
        check(_core.flip(x, axes).asnumpy(), np.flip(a, axes))
        c, z = random_operand(rng, shape, dtype, broadcast=False)
        check(_core.concat([x, z, x], axes[-1]).asnumpy(), np.concatenate([a, c, a], axes[-1]))

        whole, target, key = random_view(rng, shape, dtype, broadcast=False)
        whole[key] = b
        _core.copy_into(target[key], y)
        check(target.asnumpy(), whole)
        whole[key] += a
        target[key] += x
        check(target.asnumpy(), whole)


@pytest.mark.parametrize("dtype", SIZES)
@pytest.mark.parametrize("channels", [2, 3, 5, 16, 21, 300])
def test_between_planes_and_pixels(channels, dtype):
    values = np.random.default_rng(0).integers(0, 200, (2, channels, 19, 23)).astype(dtype)
    pixels = values.transpose(CHANNELS_LAST)
    check(_core.contiguous(in_order(values, CHANNELS_LAST)).asnumpy(), values)
    check(_core.contiguous(_core.permute(Tensor(values), CHANNELS_LAST)).asnumpy(), pixels)


@pytest.mark.parametrize("width", [2048, 2051])
def test_results_larger_than_the_cache(width):
    a = np.arange(2200 * width, dtype=np.float32).reshape(-1, width)
    x = Tensor(a)
    assert np.array_equal((x + x[0]).asnumpy(), a + a[0])
    assert np.array_equal((x[:, 1:] > x[:, :-1] * 1.001).asnumpy(), a[:, 1:] > a[:, :-1] * 1.001)
    assert np.array_equal(_core.cast(x, np.float64).asnumpy(), a)
    assert np.array_equal(_core.concat([x, x[:, 3:]], 1).asnumpy(), np.hstack([a, a[:, 3:]]))
    assert np.array_equal((x * in_order(a, (1, 0))).asnumpy(), a * a)


def test_windows_that_overlap():
    values = np.arange(9000, dtype=np.float32)
    windows = np.lib.stride_tricks.as_strided(values, (50, 70), (32 * 4, 4))
    x = _core.as_strided(Tensor(values), (50, 70), (32, 1), 0)
    check((Tensor(windows.copy()) + x + in_order(windows, (1, 0))).asnumpy(), 3 * windows)
    check(_core.clamp(x, in_order(windows, (1, 0)), x).asnumpy(), windows)


def test_results_follow_the_layout_of_full_size_inputs():
    values = np.ones((2, 3, 4, 5), np.float32)
    planes, pixels = Tensor(values), in_order(values, CHANNELS_LAST)
    bias = _core.broadcast_to(Tensor(values[0, :, :1, :1]), values.shape)
    for result in (
        _core.relu(pixels),
        planes + pixels,
        pixels + planes,
        bias + pixels,
        _core.cast(pixels, np.float16),
        _core.concat([planes[:, :1], pixels[:, 1:]], 1),
    ):
        assert result._strides == pixels._strides
    for result in (planes + pixels[:1], bias * 2, _core.concat([planes, planes], 1)):
        assert result._contiguous
    assert (in_order(values[0, 0], (1, 0)) + 1)._strides == (1, 4)


@pytest.mark.parametrize(("dtype", "rtol"), [(np.float16, 1e-3), (np.float32, 1e-6)])
@pytest.mark.parametrize("nesterov", [False, True])
def test_optimizer_steps_on_views(nesterov, dtype, rtol):
    rng = np.random.default_rng(0)
    shapes = [(3,), (5, 3, 3, 7), (130, 301), (1,), (77, 201)]

    def operands():
        pairs = [random_operand(rng, shape, dtype, broadcast=False) for shape in shapes]
        return np.concatenate([a.ravel() for a, _ in pairs]).astype(float), [x for _, x in pairs]

    def check_all(tensors, expected):
        result = np.concatenate([x.asnumpy().ravel() for x in tensors])
        np.testing.assert_allclose(result, expected, rtol=rtol, atol=2e-6)

    (w, weights), (a, accumulators), (g, gradients) = operands(), operands(), operands()
    _core.momentum_step(weights, accumulators, gradients, 0.1, 0.9, 0.7, 0.01, 0.5, nesterov)
    step = 0.5 * g + 0.01 * w
    a = 0.9 * a + 0.7 * step
    check_all(accumulators, a)
    check_all(weights, w - 0.1 * (step + 0.9 * a if nesterov else a))

    (w, weights), (m, means), (v, squares) = operands(), operands(), operands()
    _core.adam_step(weights, means, squares, gradients, 0.1, 0.9, 0.99, 1, 0.8, 0.01, 0.5, nesterov)
    step = 0.5 * g + 0.01 * w
    m, v = 0.9 * m + 0.1 * step, 0.99 * v + 0.01 * step**2
    check_all(means, m)
    check_all(squares, v)
    check_all(weights, 0.8 * w - 0.1 * (0.9 * m + 0.1 * step if nesterov else m) / (v**0.5 + 1))
    check_all(gradients, g)
