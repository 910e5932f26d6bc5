"""The gamma and Bessel families and their slopes against SciPy, from tiny to huge arguments."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

from sporeling import Tensor, grad, ops

POSITIVE = np.concatenate([np.geomspace(1e-30, 1e9, 400), np.linspace(0.01, 40, 997)])
BOTH_SIGNS = np.concatenate([POSITIVE, -POSITIVE[POSITIVE < 1e6] - 1e-3])
# The reference, its slope, the arguments, and the size below which errors count as absolute.
FUNCTIONS = {
    "lgamma": (special.gammaln, special.digamma, BOTH_SIGNS, 1),
    "digamma": (special.digamma, lambda x: special.polygamma(1, x), POSITIVE, 1),
    "bessel_i0": (special.i0, special.i1, BOTH_SIGNS[np.abs(BOTH_SIGNS) < 80], 0),
    "bessel_i1": (special.i1, lambda x: special.ivp(1, x), BOTH_SIGNS[np.abs(BOTH_SIGNS) < 80], 0),
    "bessel_i0e": (special.i0e, None, BOTH_SIGNS, 0),
    "bessel_i1e": (special.i1e, None, BOTH_SIGNS, 0),
    "bessel_j0": (special.j0, lambda x: -special.j1(x), BOTH_SIGNS[BOTH_SIGNS < 1e3], 1),
    "bessel_j1": (special.j1, lambda x: special.jvp(1, x), BOTH_SIGNS[abs(BOTH_SIGNS) < 1e3], 1),
    "bessel_y0": (special.y0, lambda x: -special.y1(x), POSITIVE[POSITIVE < 1e3], 1),
    "bessel_y1": (special.y1, lambda x: special.yvp(1, x), POSITIVE[POSITIVE < 1e3], 1),
    "bessel_k0": (special.k0, lambda x: -special.k1(x), POSITIVE[POSITIVE < 80], 0),
    "bessel_k1": (special.k1, lambda x: special.kvp(1, x), POSITIVE[POSITIVE < 80], 0),
    "bessel_k0e": (special.k0e, None, POSITIVE, 0),
    "bessel_k1e": (special.k1e, None, POSITIVE, 0),
}


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-7), (np.float64, 1e-12)])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_values(name, dtype, tolerance):
    reference, _, x, floor = FUNCTIONS[name]
    x = x.astype(dtype)
    found = getattr(ops, name)(Tensor(x)).asnumpy()
    assert_allclose(found, reference(x.astype(float)), tolerance, tolerance * floor)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_slopes(name):
    reference, slope, x, floor = FUNCTIONS[name]
    found, tolerance = grad(getattr(ops, name))(Tensor(x)).asnumpy(), 1e-9
    if slope is None:
        chosen = (np.abs(x) > 0.01) & (np.abs(x) < 100)
        x, found, floor, tolerance = x[chosen], found[chosen], 1, 1e-7
        expected = (reference(x + 1e-6) - reference(x - 1e-6)) / 2e-6
    else:
        expected = slope(x)
    assert_allclose(found, expected, tolerance, tolerance * floor)


def test_ends_of_the_bessel_functions():
    x, inf, nan = Tensor([0, np.inf, -np.inf, np.nan]), np.inf, np.nan
    ends = {"i0": [1, inf, inf], "i1": [0, inf, -inf], "i0e": [1, 0, 0], "i1e": [0, 0, 0]}
    ends |= {"j0": [1, 0, 0], "j1": [0, 0, 0], "y0": [-inf, 0, nan], "y1": [-inf, 0, nan]}
    ends |= {name: [inf, 0, nan] for name in ("k0", "k1", "k0e", "k1e")}
    for name, values in ends.items():
        assert_array_equal(getattr(ops, f"bessel_{name}")(x).asnumpy(), [*values, nan], name)


def test_zeta():
    s, q = np.meshgrid([1.001, 1.5, 2, 3, 7.25, 40], np.geomspace(1e-3, 1e5, 50))
    assert_allclose(ops.zeta(Tensor(s), Tensor(q)).asnumpy(), special.zeta(s, q), 1e-11)
    s, q = np.meshgrid([2.0, 3, 6], [-0.3, -7.25, -1000.75])
    assert_allclose(ops.zeta(Tensor(s), Tensor(q)).asnumpy(), special.zeta(s, q), 1e-11)


@pytest.mark.parametrize("name", ["igamma", "igammac"])
def test_incomplete_gamma(name):
    a, ratio = np.meshgrid(np.geomspace(1e-2, 1e4, 40), [0, 1e-3, 0.5, 0.99, 1, 1.01, 2, 9, np.inf])
    expected = (special.gammainc if name == "igamma" else special.gammaincc)(a, a * ratio)
    assert_allclose(
        getattr(ops, name)(Tensor(a), Tensor(a * ratio)).asnumpy(), expected, 1e-9, 1e-300
    )
    with pytest.raises(ValueError, match="at most"):
        getattr(ops, name)(Tensor([1e9]), Tensor([1e9]))


def test_slope_of_the_incomplete_gamma_along_its_end():
    a, x = np.meshgrid([0.5, 1, 7], [0.25, 3, 20])
    found = grad(ops.igamma, 1)(Tensor(a), Tensor(x)).asnumpy()
    assert_allclose(found, x ** (a - 1) * np.exp(-x) / special.gamma(a), 1e-12)
    assert_allclose(grad(ops.igammac, 1)(Tensor(a), Tensor(x)).asnumpy(), -found)
