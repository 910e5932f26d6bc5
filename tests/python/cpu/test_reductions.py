"""The paths that reductions, scans and sorts take by layout and size."""

import itertools

import numpy as np
import pytest

from cpu.kernels import array, layouts, normal, same_bits_on_any_threads, tensor
from sporeling import _core, bfloat16, float32

# Below a vector, with a tail, narrow and tall, wider than a strip, and several blocks long.
SHAPES = [(3,), (1, 1), (5, 37), (9001, 3), (131, 1030), (3, 20011), (7, 130, 19), (6, 5, 4, 33)]
FOLDS = [(_core.sum, np.sum), (_core.amax, np.max), (_core.amin, np.min)]
SEARCHES = [(_core.argmax, np.argmax), (_core.argmin, np.argmin)]
INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]


def axis_sets(rank):
    return [axes for n in range(1, rank + 1) for axes in itertools.combinations(range(rank), n)]


def anywhere_in_range(dtype, shape):
    if dtype == "bool":
        return normal(shape) > 1.5
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        return np.random.default_rng(0).integers(limits.min, limits.max, shape, dtype, True)
    return normal(shape, dtype)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int32"])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_every_layout_and_set_of_axes(shape, dtype):
    # Whole numbers add up exactly in any order, and tie often.
    for x in layouts(normal(shape).round().astype(dtype)):
        for axes, (ours, theirs) in itertools.product(axis_sets(x.ndim), FOLDS):
            expected = theirs(x.astype(np.float64), axes).astype(dtype)
            np.testing.assert_array_equal(array(ours(tensor(x), axes, False)), expected)
        for axis, (ours, theirs) in itertools.product(range(x.ndim), SEARCHES):
            found = array(ours(tensor(x), axis, True))
            np.testing.assert_array_equal(found, theirs(x, axis, keepdims=True))


@pytest.mark.parametrize("shape", [(5, 37), (9001, 3)], ids=str)
def test_bfloat16_folds_as_float32(shape):
    x = normal(shape).round()
    narrow = _core.cast(tensor(x), bfloat16)
    for axes, (ours, theirs) in itertools.product(axis_sets(2), FOLDS):
        result = ours(narrow, axes, False)
        assert result.dtype == bfloat16
        np.testing.assert_allclose(array(_core.cast(result, float32)), theirs(x, axes), rtol=2**-8)


@pytest.mark.parametrize("dtype", ["bool", *INTEGERS])
@pytest.mark.parametrize("axis", [0, 1])
def test_integers_stay_exact(dtype, axis):
    x = anywhere_in_range(dtype, (150, 70))
    odd = x if dtype == "bool" else x | 1
    for ours, theirs, values in [(_core.sum, np.sum, x), (_core.prod, np.prod, odd)]:
        result = array(ours(tensor(values), axis, False))
        np.testing.assert_array_equal(result, theirs(values, axis, dtype))
    for ours, theirs, values in [(_core.cumsum, np.cumsum, x), (_core.cumprod, np.cumprod, odd)]:
        np.testing.assert_array_equal(
            array(ours(tensor(values), axis)), theirs(values, axis, dtype)
        )
    for ours, theirs in FOLDS[1:] + SEARCHES:
        np.testing.assert_array_equal(array(ours(tensor(x), axis, False)), theirs(x, axis))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_mean_of_integers_does_not_overflow(dtype):
    x = anywhere_in_range(dtype, (40, 5))
    sums = x.astype(object).sum(0)
    expected = [abs(total) // 40 * (1 if total > 0 else -1) for total in sums]
    assert array(_core.mean(tensor(x), 0, False)).tolist() == expected


@pytest.mark.parametrize("length", [2, 16, 21, 200, 20000])
def test_nan_wins_from_any_position(length):
    for position in {0, 1, length // 2, length - 1}:
        x = normal((length, 3))
        x[[position, -1], 1] = np.nan
        x[:, 2] = -np.inf
        for laid_out, (ours, theirs) in itertools.product(layouts(x), FOLDS[1:] + SEARCHES):
            result = array(ours(tensor(laid_out), 0, False))
            np.testing.assert_array_equal(result, theirs(laid_out, 0))


def test_sums_do_not_drift():
    ones = np.ones((20_000_000, 2), np.float32)
    assert array(_core.sum(tensor(ones), 0, False)).tolist() == [2e7, 2e7]
    assert array(_core.sum(tensor(ones), (), False)) == 4e7
    assert array(_core.sum(tensor(ones[:, :1]), 0, False)) == 2e7
    assert array(_core.cumsum(tensor(ones.ravel()[:20_000_000]), 0))[-1] == 2e7
    assert array(_core.mean(tensor(np.ones(100_000, np.float16)), 0, False)) == 1
    tenths = np.broadcast_to(np.full(20, 0.1, np.float32), (1_000_000, 20))
    np.testing.assert_allclose(array(_core.sum(tensor(tenths), 0, False)), 1e5, rtol=2e-6)


def test_more_elements_than_int32_counts():
    # Pages of zeros that are only read take no memory.
    x = np.zeros(2**31 + 8, np.uint8)
    x[-1] = 7
    assert array(_core.amax(tensor(x), (), False)) == 7
    assert array(_core.argmax(tensor(x), 0, False)) == 2**31 + 7


@pytest.mark.parametrize("shape", [(700_001,), (70_001, 6), (300, 2100), (40, 30, 500)], ids=str)
def test_sums_do_not_depend_on_the_threads(shape):
    x = tensor(normal(shape))
    same_bits_on_any_threads(lambda: [_core.sum(x, axes, False) for axes in axis_sets(len(shape))])


@pytest.mark.parametrize("shape", [(3,), (5, 37), (70, 1030), (7, 13, 19)], ids=str)
def test_scans_in_every_layout(shape):
    for x, axis in itertools.product(layouts(1 + normal(shape) / 50), range(len(shape))):
        for ours, theirs in [(_core.cumsum, np.cumsum), (_core.cumprod, np.cumprod)]:
            expected = theirs(x, axis, np.float64)
            np.testing.assert_allclose(array(ours(tensor(x), axis)), expected, rtol=1e-7)


def assert_first_in_stable_order(x, k, axis):
    # Ranks stand in for the values, since they can be negated.
    ranks = np.searchsorted(np.unique(x), x)
    for largest in (False, True):
        order = np.argsort(-ranks if largest else ranks, axis, kind="stable").take(range(k), axis)
        values, positions = _core.topk(tensor(x), k, axis, largest)
        np.testing.assert_array_equal(array(positions), order)
        assert array(values).tobytes() == np.take_along_axis(x, order, axis).tobytes()


@pytest.mark.parametrize("dtype", ["bool", *INTEGERS, "float16", "float32", "float64"])
@pytest.mark.parametrize("length", [1, 7, 40, 150, 3001])
def test_sorting_by_counting_by_radix_and_after_a_threshold(dtype, length):
    x = anywhere_in_range(dtype, (3, length))
    x[1] = x[1, np.arange(length) % 5 % length]
    if x.dtype.kind == "f":
        x[2, ::2] = np.resize([np.nan, 0.0, -np.inf, -0.0, -np.nan, np.inf], (length + 1) // 2)
    for k in {1, min(5, length), length // 10 + 1, length}:
        assert_first_in_stable_order(x, k, 1)


@pytest.mark.parametrize("dtype", ["int8", "float32", "int64", "float64"])
@pytest.mark.parametrize("threads", [2, 5])
def test_sorting_long_lines_in_groups(dtype, threads, set_threads):
    set_threads(threads)
    x = anywhere_in_range(dtype, (5, 70_001))
    x[1] = x[1, np.arange(x.shape[1]) % 5]
    x[2] = x[2, 0]
    x[3, 1:] = normal(70_000) * 20
    if x.dtype.kind == "f":
        x[4, ::2] = np.resize([np.nan, 0.0, -np.inf, -0.0, -np.nan, np.inf], 35_001)
    for lines in (*np.split(x, 5), x[3:]):
        assert_first_in_stable_order(lines, x.shape[1], 1)


def test_sorting_in_every_layout():
    for x, axis in itertools.product(layouts(normal((9, 70, 40))), range(3)):
        assert_first_in_stable_order(x, 4, axis)
