"""A result behaves as a row-major one, whatever layout the device chose for it."""

import itertools
import threading

import numpy as np
import pytest

import sporeling as ms
from sporeling import Tensor, ops

VALUES = np.arange(2 * 4 * 3 * 2, dtype=np.float32).reshape(2, 4, 3, 2)
SOURCES = {
    "convolution": lambda x: ops.conv2d(x, ops.eye(4).reshape(4, 4, 1, 1)),
    "elementwise": lambda x: x.permute(2, 0, 3, 1).contiguous().permute(1, 3, 0, 2) * 1,
}
# Each works on arrays and tensors alike.
STEPS = [
    lambda y: y.reshape(y.shape[0], -1),
    lambda y: y.reshape(-1),
    lambda y: y.reshape(-1, y.shape[-1]),
    lambda y: y.reshape(*y.shape[:-2], -1),
    lambda y: y.transpose(0, *range(2, y.ndim), 1) if y.ndim > 2 else y.T,
    lambda y: y[1:],
    lambda y: y[..., ::2],
    lambda y: y[None][:, -1],
]


def chains():
    return itertools.product(STEPS, repeat=3)


def through(chain, y):
    views = [y]
    for step in chain:
        views.append(step(views[-1]) if views[-1].size > 1 else views[-1])
    return views


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
@pytest.mark.parametrize("written", [0, 2, 3])
def test_a_write_reaches_what_it_does_in_numpy(source, written):
    for chain in chains():
        arrays, tensors = through(chain, VALUES.copy()), through(chain, source(Tensor(VALUES)))
        for _ in range(2):
            assert [t.is_contiguous() for t in tensors] == [a.flags.c_contiguous for a in arrays]
            arrays[written][...] = -2 * arrays[written]
            tensors[written].mul_(-2)
        for tensor, array in zip(tensors, arrays, strict=True):
            assert tensor.tolist() == array.tolist()


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_the_gradient_of_such_a_write_is_that_of_a_row_major_tensor(source):
    def loss(make, chain, x):
        views = through(chain, make(x))
        before = sum(v.square().sum() for v in views)
        views[-1][...] = views[-1] * 3
        return before + sum(v.square().sum() for v in views)

    for chain in chains():
        found, expected = (
            ms.grad(loss, 2)(make, chain, Tensor(VALUES)) for make in (source, Tensor.copy)
        )
        assert found.tolist() == expected.tolist()


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
@pytest.mark.parametrize("lend", [Tensor.asnumpy, np.asarray, np.from_dlpack, memoryview])
def test_other_libraries_share_the_memory(source, lend):
    y = source(Tensor(VALUES))
    column = y[:, 1]
    assert (y.strides, y[1].storage_offset()) == (VALUES.strides, 24) and y.contiguous() is y
    array = np.asarray(lend(y))
    assert array.flags.c_contiguous and (array == VALUES).all()
    array[0, 1, 2, 0] = -1
    assert column[0, 2, 0] == -1


def test_one_thread_may_lend_what_another_computes_with():
    x = ops.randn(8, 4, 96, 96)
    expected, totals = x.square().sum().item(), []
    for _ in range(20):
        y = SOURCES["convolution"](x)
        reader = threading.Thread(target=lambda y=y: totals.append((y * y).sum().item()))
        reader.start()
        y.asnumpy()
        reader.join()
    np.testing.assert_allclose(totals, expected, 1e-5)
