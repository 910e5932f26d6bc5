"""The paths that gather, scatter and nonzero take by layout and size."""

import itertools

import numpy as np
import pytest

from cpu.kernels import array, layouts, normal, same_bits_on_any_threads, tensor
from sporeling import _core

UFUNCS = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}
# The shape of the tensor and of each index tensor, the first indexed axis, and how many there are.
CASES = [
    ((5,), (9,), 0, 1),
    ((6, 3), (2, 4), 0, 1),
    ((50, 70), (1000,), 0, 1),
    ((300, 20), (150,), 1, 1),
    ((130, 40), (50, 41), 0, 1),
    ((9, 8, 40), (2000,), 0, 2),
    ((3, 6, 2, 11), (), 1, 1),
    ((3, 6, 5, 11), (4, 7), 1, 2),
]


def positions(size, shape, dtype="int64"):
    return np.random.default_rng(size).integers(-size, size, shape).astype(dtype)


def along(index, axis):
    key = list(np.indices(index.shape, sparse=True))
    key[axis] = index
    return tuple(key)


def assert_moves_like_numpy(x, indices, key, axis, is_along):
    ours = [tensor(index) for index in indices]
    gathered = _core.gather(tensor(x), ours, axis, is_along, True)
    np.testing.assert_array_equal(array(gathered), x[key])
    if not x.flags.writeable:
        return
    updates = np.sign(normal(x[key].shape)).astype(x.dtype)
    for mode in ["assign", *UFUNCS]:
        expected = x.copy()
        if mode == "assign":
            expected[key] = updates
        else:
            UFUNCS[mode].at(expected, key, updates)
        target = tensor(x)
        _core.scatter_into(target, ours, tensor(updates), axis, is_along, True, mode)
        np.testing.assert_array_equal(array(target), expected)
        x[...] = 3 * normal(x.shape).round()


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "int64"])
@pytest.mark.parametrize(("shape", "index_shape", "axis", "count"), CASES, ids=str)
def test_whole_slices_in_every_layout(shape, index_shape, axis, count, dtype):
    kinds = zip(shape[axis : axis + count], ["int32", "int64"], strict=False)
    indices = [positions(size, index_shape, kind) for size, kind in kinds]
    for x in layouts((3 * normal(shape)).round().astype(dtype)):
        assert_moves_like_numpy(x, indices, (*[slice(None)] * axis, *indices), axis, False)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_along_an_axis_in_every_layout(axis):
    shape = (6, 7, 40)
    every_index = layouts(positions(shape[axis], (6, 5, 37)))
    for x, index in itertools.product(layouts((3 * normal(shape)).round()), every_index):
        assert_moves_like_numpy(x, [index], along(index, axis), axis, True)


@pytest.mark.parametrize("spread", [1, 0.01, 0], ids=["even", "crowded", "single"])
@pytest.mark.parametrize(("size", "width"), [(7, 1), (7, 3), (7, 200), (900, 9), (900, 200)])
def test_repeated_updates_keep_their_order_on_any_threads(size, width, spread):
    index, updates = positions(size, 300_000 // width), normal((300_000 // width, width))
    index[2:-2] = index[2:-2] * spread + 1 - spread
    is_crowded = np.bincount(index % size).max() > 2048
    expected = np.zeros((size, width), np.float64 if is_crowded else np.float32)
    np.add.at(expected, index, updates)
    expected = expected.astype(np.float32)

    def scattered():
        target = tensor(np.zeros_like(expected))
        _core.scatter_into(target, [tensor(index)], tensor(updates), 0, False, True, "add")
        return [target]

    np.testing.assert_array_equal(same_bits_on_any_threads(scattered)[0], expected)


@pytest.mark.parametrize("size", [2, 100_000])
def test_halves_are_rounded_once(size):
    target, index = tensor(np.ones(size, np.float16)), tensor(np.zeros(4095, np.int32))
    _core.scatter_into(target, [index], 1, 0, False, True, "add")
    assert array(target).tolist() == [4096] + [1] * (size - 1)


@pytest.mark.parametrize(("bad", "wrap"), [(5, True), (-6, True), (-1, False), (2**32 + 1, True)])
@pytest.mark.parametrize("shape", [(5,), (5, 40), (5, 5)], ids=str)
def test_an_index_out_of_range_raises_before_any_write(bad, wrap, shape):
    index = np.ones(40_000, np.int64)
    index[-1] = bad
    indices = [tensor(index)] * shape.count(5)
    x = tensor(np.zeros(shape, np.float32))
    with pytest.raises(IndexError, match=f"'Gather'.* size 5, but got {bad}") as caught:
        _core.gather(x, indices, 0, False, wrap)
    # MindSpore's programs catch one of these.
    assert isinstance(caught.value, RuntimeError)
    assert isinstance(caught.value, ValueError)
    with pytest.raises(IndexError, match=f"'Scatter'.* size 5, but got {bad}"):
        _core.scatter_into(x, indices, 1, 0, False, wrap, "assign")
    assert not array(x).any()


@pytest.mark.parametrize(
    "shape", [(1,), (70,), (9, 1), (4, 5, 33), (70_001,), (7, 90, 211)], ids=str
)
@pytest.mark.parametrize("limit", [-9, 0.5, 9])
def test_nonzero_is_row_major_in_every_layout(shape, limit):
    for mask in layouts(normal(shape) > limit):
        np.testing.assert_array_equal(array(_core.nonzero(tensor(mask))), np.argwhere(mask))
