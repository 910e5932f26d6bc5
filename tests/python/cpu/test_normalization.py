"""The paths that softmax and the norms take by layout and size."""

import itertools

import numpy as np
import pytest

from cpu.kernels import array, layouts, normal, same_bits_on_any_threads, tensor, with_gradients
from sporeling import _core

TOLERANCES = {"float32": 2e-5, "float64": 1e-12}
EPSILON = 1e-5


def assert_close(results, expected, dtype):
    for ours, theirs in zip(results, expected, strict=True):
        assert ours.dtype == dtype
        limit = TOLERANCES[dtype] * max(np.abs(theirs).max(), 1)
        np.testing.assert_allclose(ours.reshape(theirs.shape), theirs, rtol=0, atol=limit)


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("shape", [(1,), (7, 10), (16, 37), (300, 270), (2, 5000, 3)], ids=str)
def test_softmax_in_every_layout(shape, dtype):
    g = normal(shape[::-1], dtype, seed=1).T
    for x, axis in itertools.product(layouts(4 * normal(shape, dtype)), range(len(shape))):
        log = x - np.log(np.exp(x, dtype=float).sum(axis, keepdims=True))
        y = np.exp(log)
        for ours, expected in [
            (_core.softmax, [y, y * (g - (g * y).sum(axis, keepdims=True))]),
            (_core.log_softmax, [log, g - y * g.sum(axis, float, keepdims=True)]),
        ]:
            results = with_gradients(lambda t, f=ours, a=axis: f(t, a), [x], g)
            assert_close(map(array, results), expected, dtype)


@pytest.mark.parametrize("shape", [(7, 10), (70, 37), (2, 300, 3)], ids=str)
def test_softmax_of_float16_rounds_once(shape):
    g = normal(shape, "float16", seed=1)
    for x, axis in itertools.product(layouts(normal(shape, "float16")), range(len(shape))):
        log = x - np.log(np.exp(x, dtype=float).sum(axis, keepdims=True))
        y, of_y = map(array, with_gradients(lambda t, a=axis: _core.softmax(t, a), [x], g))
        slope = y * (g - (g.astype(float) * y).sum(axis, keepdims=True))
        pairs = (y, np.exp(log)), (of_y, slope), (array(_core.log_softmax(tensor(x), axis)), log)
        for ours, exact in pairs:
            assert ours.dtype == np.float16
            np.testing.assert_allclose(ours, exact, rtol=2**-11 * 1.01, atol=1e-6)


@pytest.mark.parametrize(("dtype", "tolerance"), [*TOLERANCES.items(), ("float16", 2**-10)])
@pytest.mark.parametrize("shape", [(1, 2), (37, 10), (300, 270)], ids=str)
def test_dense_cross_entropy_in_every_layout(shape, dtype, tolerance):
    shares = np.abs(normal(shape, dtype, seed=1)) / shape[1]
    scores = normal(shape, dtype)
    scores[:, -1], shares[:, -1] = -np.inf, 0
    for x in layouts(scores, broadcast=False):
        log = x - np.log(np.exp(x, dtype=float).sum(1, keepdims=True))
        expected = [-(shares[:, :-1] * log[:, :-1]).sum(1), np.exp(log) - shares]
        results = _core.dense_cross_entropy(tensor(x), tensor(shares.copy("F")))
        for ours, exact in zip(map(array, results), expected, strict=True):
            assert ours.dtype == dtype
            np.testing.assert_allclose(ours, exact, rtol=tolerance, atol=tolerance / 100)


@pytest.mark.parametrize("length", [2, 19, 100])
@pytest.mark.parametrize("order", "CF")
def test_softmax_of_extreme_scores(length, order):
    x = np.full((3, length), -np.inf, np.float32, order)
    x[0, -1], x[1, :2], x[2, :2] = -3e38, (1000, 0), (np.nan, 1)
    y = array(_core.softmax(tensor(x), 1))
    np.testing.assert_array_equal(y[:2], np.eye(length)[[-1, 0]])
    assert np.isnan(y[2]).all()
    assert array(_core.log_softmax(tensor(x), 1))[1, :2].tolist() == [0, -1000]


@pytest.mark.parametrize("shape", [(3_000_000,), (1_500_000, 2)], ids=str)
def test_softmax_of_a_long_line_does_not_drift(shape):
    x = np.full(shape, -0.3, np.float32)
    x[0] = 0
    total = array(_core.softmax(tensor(x), 0)).sum(0, float)
    np.testing.assert_allclose(total, 1, rtol=3e-6)


def normalized(x, scale, shift, g, axes):
    """The result and the three gradients in float64, for parameters that broadcast to `x`."""
    # A shift changes nothing, and keeps rounding out of the mean of a constant row.
    x, g = x.astype(float) - x.max(axes, keepdims=True), g.astype(float)
    inverse = (x.var(axes, keepdims=True) + EPSILON) ** -0.5
    unit = (x - x.mean(axes, keepdims=True)) * inverse
    h = g * scale
    dx = (h - h.mean(axes, keepdims=True) - unit * (h * unit).mean(axes, keepdims=True)) * inverse
    shared = tuple(axis for axis in range(x.ndim) if scale.shape[axis] == 1)
    return [unit * scale + shift, dx, (g * unit).sum(shared), g.sum(shared)]


def batch_norm(x, scale, shift):
    return _core.batch_norm_train(x, scale, shift, None, None, 0.1, EPSILON)[0]


def layer_norm(x, scale, shift):
    return _core.layer_norm(x, scale, shift, -len(scale.shape), EPSILON)[0]


# Few channels in rows that do and do not pair up, small and large planes, and many channels.
BATCHES = [(5, 3), (16, 6, 14, 14), (7, 6, 9, 9), (70, 19, 2, 3), (3, 16, 60, 50), (300, 600)]


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("shape", BATCHES, ids=str)
def test_batch_norm_in_every_layout(shape, dtype):
    scale, shift = normal((2, shape[1]), dtype, seed=1)
    spread = (1, -1, *[1] * (len(shape) - 2))
    axes, g = (0, *range(2, len(shape))), normal(shape, dtype, seed=2)
    for x in layouts(3 + normal(shape, dtype), broadcast=False):
        expected = normalized(x, scale.reshape(spread), shift.reshape(spread), g, axes)
        assert_close(map(array, with_gradients(batch_norm, [x, scale, shift], g)), expected, dtype)
        statistics = [x.mean(axes, float).astype(dtype), x.var(axes, float).astype(dtype)]
        y = _core.batch_norm_infer(*map(tensor, [x, scale, shift, *statistics]), EPSILON)
        assert_close([array(y)], expected[:1], dtype)


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("shape", [(1, 3), (5, 16), (200, 37), (3, 4100), (70, 4, 9)], ids=str)
def test_layer_norm_in_every_layout(shape, dtype):
    scale, shift = normal((2, *shape[1:]), dtype, seed=1)
    g = normal(shape, dtype, seed=2)
    for x in layouts(3 + normal(shape, dtype)):
        expected = normalized(x, scale[None], shift[None], g, tuple(range(1, len(shape))))
        assert_close(map(array, with_gradients(layer_norm, [x, scale, shift], g)), expected, dtype)


@pytest.mark.parametrize("repeats", [1, 25_000])
@pytest.mark.parametrize("outlier", [False, True])
def test_variance_does_not_cancel(repeats, outlier):
    line = np.tile(np.float32([10001, 10002, 10003, 10004]), repeats)
    if outlier:
        line[:: 2 * repeats] = 0
    x = np.stack([line, np.full_like(line, 1234.567)])
    statistics = [
        _core.layer_norm(tensor(x), None, None, 1, EPSILON),
        _core.batch_norm_train(tensor(x[None]), None, None, None, None, 0.1, EPSILON),
        _core.batch_norm_train(tensor(x.T.copy()), None, None, None, None, 0.1, EPSILON),
    ]
    for _, mean, variance in statistics:
        np.testing.assert_allclose(array(mean).ravel(), x.mean(1, float), rtol=2e-7)
        np.testing.assert_allclose(array(variance).ravel(), x.var(1, float), rtol=1e-5, atol=1e-12)


def test_an_outlier_anywhere_leaves_the_variance_accurate():
    # Some channels have theirs among the values that the first estimate of the mean reads.
    x = normal((2000, 2000)) + 1e4 * np.eye(2000, dtype=np.float32)
    variance = _core.batch_norm_train(tensor(x), None, None, None, None, 0.1, EPSILON)[2]
    np.testing.assert_allclose(array(variance), x.var(0, float), rtol=2e-6)


@pytest.mark.parametrize("shape", [(16, 6, 40, 40), (4, 200, 16, 16), (1000, 300)], ids=str)
def test_results_do_not_depend_on_the_threads(shape):
    g = normal(shape, seed=1)
    by_channel, by_column = normal((2, shape[1])), normal((2, shape[-1]))
    for x in layouts(normal(shape)):
        same_bits_on_any_threads(
            lambda x=x: [
                *with_gradients(batch_norm, [x, *by_channel], g),
                *with_gradients(layer_norm, [x, *by_column], g),
                *with_gradients(lambda t: _core.softmax(t, 1), [x], g),
            ]
        )


def test_channels_last_is_kept():
    x = np.moveaxis(normal((2, 4, 5, 6)), -1, 1)
    for result in with_gradients(batch_norm, [x, *normal((2, 6))], normal(x.shape))[:2]:
        assert result._strides == (120, 1, 30, 6)
