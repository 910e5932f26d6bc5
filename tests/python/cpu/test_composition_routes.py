"""Compositions that take another route at a large size, against NumPy and SciPy."""

from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist, squareform

from cpu.kernels import normal
from sporeling import Tensor, grad, mint, ops


@pytest.mark.parametrize("steps", [2, 7, 100, 3001])
@pytest.mark.parametrize(
    "ends", [(0, 1), (-1, 1), (-1, 2), (0.7, 0), (0.3, -0.6), (5, 1e-20), (3, 3), (1e15, 1e15 + 1)]
)
def test_linspace_is_within_a_rounding(ends, steps):
    start, end = map(Fraction, ends)
    exact = [float(start + (end - start) * i / (steps - 1)) for i in range(steps)]
    for linspace in ops.linspace, mint.linspace:
        assert_allclose(linspace(*ends, steps).asnumpy(), exact, 6e-8)


@pytest.mark.parametrize("count", [384, 385, 700])
def test_pdist_in_bands(count):
    x = normal((2, count, 3), "float64")
    assert_allclose(ops.pdist(Tensor(x)).asnumpy(), [pdist(rows) for rows in x])
    g = normal(count * (count - 1) // 2, "float64")
    found = grad(lambda x: (ops.pdist(x, 1.0) * Tensor(g)).sum())(Tensor(x[0]))
    expected = (squareform(g)[..., None] * np.sign(x[0, :, None] - x[0])).sum(1)
    assert_allclose(found.asnumpy(), expected, atol=1e-10)


@pytest.mark.parametrize("shapes", [((40, 30), (2, 3)), ((9, 120), (2, 1, 4)), ((1100,), (3,))])
def test_kron_with_a_small_block(shapes):
    a, b = (normal(shape, "float64") for shape in shapes)
    assert_array_equal(ops.kron(Tensor(a), Tensor(b)).asnumpy(), np.kron(a, b))
    of_a, of_b = grad(lambda a, b: ops.kron(a, b).sum(), (0, 1))(Tensor(a), Tensor(b))
    assert_allclose(of_a.asnumpy(), b.sum())
    assert_allclose(of_b.asnumpy(), a.sum())


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("count", [20, 2000])
def test_searchsorted_by_pairs_and_by_bisection(count, side):
    ordered = np.array([-np.inf, -1, 0, 0, 2, np.inf, np.nan, np.nan])
    values = np.resize([*ordered, -0.5, 1, 3], count)
    found = ops.searchsorted(Tensor(ordered), Tensor(values), side=side)
    assert_array_equal(found.asnumpy(), np.searchsorted(ordered, values, side))
