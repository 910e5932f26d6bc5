"""What the tests of CPU kernels share. They call `_core`, so that a layout reaches the kernel."""

import numpy as np

from sporeling import _core
from sporeling.common.dtype import pytype_to_dtype


def normal(shape, dtype="float32", seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def tensor(x):
    """A tensor with the memory and the strides of `x`."""
    return _core.share_array(x, pytype_to_dtype(x.dtype.type))


def array(x):
    return x.asnumpy()


def layouts(x, broadcast=True):
    """`x` row-major, column-major, channels-last, stepped and cropped, and one slice broadcast."""
    yield x.copy()
    yield x.copy("F")
    if x.ndim > 2:
        yield np.moveaxis(np.moveaxis(x, 1, -1).copy(), -1, 1)
    yield np.repeat(x, 2, -1)[..., ::2]
    yield np.pad(x, [(0, 1)] * x.ndim)[tuple(map(slice, x.shape))]
    if broadcast:
        yield np.broadcast_to(x[:1], x.shape)
        yield np.broadcast_to(x[..., :1], x.shape)


def with_gradients(function, arrays, seed):
    """The result, then the gradient of each argument."""
    query = _core.begin_query([])
    try:
        result = function(*[_core.add_argument(query, tensor(x)) for x in arrays])
        _core.finish_query(query, [result])
    finally:
        _core.stop_query(query)
    return [result, *_core.gradients(query, [tensor(seed)], list(range(len(arrays))), False, None)]


def same_bits_on_any_threads(compute):
    """Asserts that of the tensors from `compute()`, and returns them as arrays."""
    before = _core.num_threads()
    runs = []
    try:
        for threads in (1, 2, 5):
            _core.set_num_threads(threads)
            runs.append([array(result) for result in compute()])
    finally:
        _core.set_num_threads(before)
    for results in zip(*runs, strict=True):
        assert len({result.tobytes() for result in results}) == 1
    return runs[0]
