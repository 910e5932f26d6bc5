"""A layer that hands its settings to one function gives that function's result."""

import numpy as np
import pytest

import sporeling as ms
from optable.checks import RUNTIME, make_tensors
from optable.runtime import flat
from optable.thin_layers import ROWS


def evaluate(row, source):
    ms.set_seed(1)
    return flat(RUNTIME.evaluate(source, make_tensors(row, "float32", row.arrays("float32"))))


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.spellings[0])
def test_the_layer_is_its_function(row):
    *layers, function = row.spellings
    for layer in layers:
        for actual, expected in zip(evaluate(row, layer), evaluate(row, function), strict=True):
            assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
            np.testing.assert_allclose(actual.asnumpy(), expected.asnumpy(), 1e-5)
