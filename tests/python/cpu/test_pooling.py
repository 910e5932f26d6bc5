"""The paths that pooling takes by layout, channel count and window."""

import itertools
import math

import numpy as np
import pytest

from cpu.kernels import array, layouts, normal, same_bits_on_any_threads, tensor, with_gradients
from sporeling import _core

# The spatial shape, then the window's size, stride, padding and dilation, and the ceiling mode.
WINDOWS = [
    ((9,), 3, 1, 1, 1, False),
    ((8, 6), 2, 2, 0, 1, False),
    ((7, 9), 2, 2, 0, 1, True),
    ((7, 9), 2, 3, 0, 1, False),
    ((9, 12), 3, 2, 1, 1, True),
    ((9, 8), 3, 1, 2, 2, False),
    ((13, 13), 13, 1, 0, 1, False),
    ((14, 13), 13, 1, 0, 1, False),
    ((4, 5, 6), 3, 2, 1, 1, False),
]


def sliding_taps(length, size, stride, padding, dilation, ceil_mode):
    """For each window along one axis, its taps in the input and its count of padded cells."""
    room = (length + 2 * padding - dilation * (size - 1) - 1) / stride
    count = (math.ceil(room) if ceil_mode else math.floor(room)) + 1
    starts = [i * stride - padding for i in range(count) if i * stride - padding < length]
    windows = [range(start, start + size * dilation, dilation) for start in starts]
    return [
        ([tap for tap in taps if 0 <= tap < length], sum(tap < length + padding for tap in taps))
        for taps in windows
    ]


def adaptive_taps(length, count):
    windows = [range(i * length // count, -(-(i + 1) * length // count)) for i in range(count)]
    return [(list(taps), len(taps)) for taps in windows]


def assert_pools(x, axes, maximum, average, count_padding=False):
    """`axes` has the taps of each spatial axis, and the two functions are under test."""
    flat = x.reshape(*x.shape[:2], -1).astype(float)
    shape = (*x.shape[:2], *map(len, axes))
    g = normal(shape, x.dtype, seed=1)
    positions, means = np.empty(shape, int), np.empty(shape)
    of_mean, of_maximum = np.zeros_like(flat), np.zeros_like(flat)
    for at in np.ndindex(shape[2:]):
        taps, cells = zip(*(axis[i] for axis, i in zip(axes, at, strict=True)), strict=True)
        window = np.ravel_multi_index(np.ix_(*taps), x.shape[2:]).ravel()
        divisor = math.prod(cells) if count_padding else len(window)
        positions[(..., *at)] = window[flat[..., window].argmax(-1)]
        means[(..., *at)] = flat[..., window].sum(-1) / divisor
        of_mean[..., window] += g[(..., *at, None)] / divisor
        of_maximum[(*np.indices(shape[:2]), positions[(..., *at)])] += g[(..., *at)]
    maxima = np.take_along_axis(flat, positions.reshape(*shape[:2], -1), -1)

    np.testing.assert_array_equal(array(maximum(tensor(x))[1]), positions)
    results = with_gradients(lambda t: maximum(t)[0], [x], g) + with_gradients(average, [x], g)
    tolerance = 50 * np.finfo(x.dtype).eps
    for ours, theirs in zip(results, [maxima, of_maximum, means, of_mean], strict=True):
        np.testing.assert_allclose(array(ours).reshape(theirs.shape), theirs, atol=tolerance)


@pytest.mark.parametrize(("channels", "dtype"), [(2, "f4"), (6, "f4"), (35, "f4"), (11, "f8")])
@pytest.mark.parametrize("window", WINDOWS, ids=str)
def test_sliding_windows_in_every_layout(window, channels, dtype):
    spatial, size, stride, padding, dilation, ceil_mode = window
    axes = [sliding_taps(length, *window[1:]) for length in spatial]
    options = (size, (stride, padding, dilation), ceil_mode)
    # Rounding makes ties, and the shift makes zero padding larger than every value.
    values = normal((2, channels, *spatial), dtype).round() - 6
    for x, count_padding in zip(layouts(values), itertools.cycle([True, False])):
        assert_pools(
            x,
            axes,
            lambda t: _core.max_pool_with_indices(t, *options),
            lambda t, counted=count_padding: _core.avg_pool(t, *options, counted),
            count_padding,
        )


@pytest.mark.parametrize("output", [(1, 1), (3, 4), (7, 5), (9, 23)], ids=str)
def test_adaptive_windows_in_every_layout(output):
    axes = [adaptive_taps(7, output[0]), adaptive_taps(10, output[1])]
    for x in layouts(normal((2, 5, 7, 10))):
        assert_pools(
            x,
            axes,
            lambda t: _core.adaptive_max_pool(t, output),
            lambda t: _core.adaptive_avg_pool(t, output),
        )


@pytest.mark.parametrize("channels", [1, 20])
def test_nan_wins_and_minus_infinity_survives(channels):
    image = [[1, np.nan, -np.inf, -np.inf, np.nan, 5], [3, np.nan, -np.inf, -np.inf, 6, 7]]
    x = tensor(np.tile(np.float32(image), (1, channels, 1, 1)))
    maxima, positions = _core.max_pool_with_indices(x, 2, (2, 0, 1), False)
    for values in (maxima, _core.max_pool(x, 2, (2, 0, 1), False)):
        np.testing.assert_array_equal(array(values)[0, -1], [[np.nan, -np.inf, np.nan]])
    assert array(positions)[0, -1].tolist() == [[1, 2, 4]]


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("channels", [3, 16])
def test_results_keep_the_layout_on_any_threads(channels_last, channels):
    x, g = normal((9, 48, 48, channels)), normal((9, 24, 24, channels))
    x, g = (
        np.moveaxis(a, -1, 1) if channels_last else np.moveaxis(a, -1, 1).copy() for a in (x, g)
    )

    def pooled():
        return [
            *with_gradients(lambda t: _core.max_pool(t, 3, (2, 1, 1), False), [x], g),
            *with_gradients(lambda t: _core.avg_pool(t, 3, (2, 1, 1), False, False), [x], g),
        ]

    same_bits_on_any_threads(pooled)
    assert [result._strides[1] == 1 for result in pooled()] == [channels_last] * 4
