"""A number in the place of `keep_dims` is an axis that was left out of its tuple."""

import numpy as np
import pytest

import sporeling as ms
from sporeling import mint, ops

X = ops.ones((2, 3, 4))
METHODS = """mean prod all any max min amax amin argmax argmin median nanmedian ptp nansum nanmean
    logsumexp count_nonzero argmax_with_value sum""".split()
CALLS = [
    *(f"X.{name}(1, flag)" for name in METHODS),
    *(f"ops.{name}(X, 1, flag)" for name in "sum mean prod max amin argmax median".split()),
    *(f"mint.{name}(X, 1, flag)" for name in "sum mean any max argmin median".split()),
    "X.std(dim=1, keepdim=flag)",
    "X.kthvalue(1, 1, flag)",
    "ops.norm(X, 2, 1, flag)",
    "ops.var(X, 1, 0, flag)",
    "ms.numpy.mean(X, 1, flag)",
]


def shape_of(call, flag):
    result = eval(call, {"X": X, "ms": ms, "ops": ops, "mint": mint, "flag": flag})
    return (result[0] if isinstance(result, tuple) else result).shape


@pytest.mark.parametrize("call", CALLS)
def test_only_a_bool_keeps_axes(call):
    assert (shape_of(call, True), shape_of(call, False)) == ((2, 1, 4), (2, 4))
    for axis in 0, 1, 2, np.int64(2):
        with pytest.raises(TypeError):
            shape_of(call, axis)


def test_numpys_bool_is_one():
    assert shape_of("X.mean(1, flag)", np.True_) == (2, 1, 4)


@pytest.mark.parametrize(
    "call",
    [
        "ops.argmin(X, 1, flag)",
        "ms.numpy.sometrue(X, 1, flag)",
        *(f"ms.numpy.nan{name}(X, 1, keepdims=flag)" for name in "sum mean std max".split()),
    ],
)
def test_the_functions_that_take_a_number_in_mindspore(call):
    assert (shape_of(call, 1), shape_of(call, 0)) == ((2, 1, 4), (2, 4))
