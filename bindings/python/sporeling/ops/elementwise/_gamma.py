"""The gamma function's logarithm, derivatives and incomplete forms, and beta and zeta functions.

The kernels of zeta and the incomplete gamma functions have no gradient for their first operand.
Where that is wanted, the same series are composed here, in float64.
"""

import math

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common._methods import TensorMethods
from sporeling.common._modes import own_precision
from sporeling.common._types import Operand
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._layer_support import shaped
from sporeling.ops.machinery._numeric import floating, narrowed, precise, promoted, wide
from sporeling.ops.primitive import _primitive

_SHIFT = 12
# The terms of an incomplete function grow in number with the root of its shape.
_LARGEST_SHAPE = 10**8
_BERNOULLI = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30, 10: 5 / 66, 12: -691 / 2730, 14: 7 / 6}


@own_precision
def lgamma(input: Tensor) -> Tensor:
    """Return the logarithm of the magnitude of the gamma function."""
    return _core.lgamma(input)


@own_precision
def mvlgamma(input: Tensor, p: int) -> Tensor:
    """Return the logarithm of the multivariate gamma function of dimension `p`."""
    x = precise(input)
    if (x <= (check.integer("Mvlgamma", "p", p, 1) - 1) / 2).any():
        rule = f"every element must exceed {(p - 1) / 2}, but got {x.min()}"
        raise ValueError(check.rule("Mvlgamma", rule))
    constant = p * (p - 1) / 4 * math.log(math.pi)
    return narrowed(sum((lgamma(x - i / 2) for i in range(1, p)), lgamma(x) + constant), input)


@_primitive
def Mvlgamma(x: Tensor, *, p: int) -> Tensor:
    """Return the logarithm of the multivariate gamma function of dimension `p`."""
    return mvlgamma(x, p)


@own_precision
def digamma(input: Tensor) -> Tensor:
    """Return the derivative of `lgamma`."""
    return _core.digamma(input)


def _positive_zeta(s: Tensor, q: Tensor) -> Tensor:
    z = q + _SHIFT
    series, rising = z / (s - 1) + 0.5, s
    for n, b in _BERNOULLI.items():
        series += rising * (b / math.factorial(n)) * z ** (1 - n)
        rising = rising * (s + n - 1) * (s + n)
    return sum(((q + i) ** -s for i in range(_SHIFT)), series * z**-s)


@own_precision
def zeta(input: Operand, other: Operand) -> Tensor:
    """Return the sum of `(other + k) ** -input` over k = 0, 1, 2..."""
    input, other = promoted(input, other)
    if not _core.is_tracked(input):
        return _core.zeta(input, other)
    s, q = precise(input), precise(other)
    # The terms with a negative base are a difference of two series.
    negative = q < 0
    fraction = _core.where(negative, q - _core.floor(q), 0.5)
    mirrored = _positive_zeta(s, 1 - fraction) - _positive_zeta(s, _core.where(negative, 1 - q, 1))
    sign = (-1.0) ** _core.stop_gradient(_core.where(negative, s, 0))
    result = _positive_zeta(s, _core.where(negative, fraction, q))
    result += _core.where(negative, sign * mirrored, 0)
    return narrowed(_core.where(s == 1, math.inf, _core.where(s < 1, math.nan, result)), input)


@own_precision
def polygamma(n: int | Tensor, input: Tensor) -> Tensor:
    """Return the `n`-th derivative of `digamma`."""
    order = check.integer("Polygamma", "n", n.item() if isinstance(n, Tensor) else n, 0, 170)
    if order == 0:
        return digamma(input)
    scale = (-1.0) ** (order + 1) * math.factorial(order)
    return narrowed(scale * zeta(order + 1, precise(input)), input)


def _term_numbers(op: str, shapes: Tensor) -> range:
    """Count down from the last term that an incomplete function of these shapes needs."""
    largest = float(_core.amax(shapes, None, False)) if shapes.size else 1
    if largest > _LARGEST_SHAPE:
        rule = f"a shape may be {_LARGEST_SHAPE} at most, but got {largest}"
        raise ValueError(check.rule(op, rule))
    return range(80 + 9 * math.isqrt(math.ceil(max(largest, 0))), 0, -1)


def _gamma_share(op: str, shape: Tensor, end: Tensor, above: bool) -> Tensor:
    """Return the share of the gamma integral below or above `end`."""
    first, second = promoted(shape, end)
    if not _core.is_tracked(first):
        _term_numbers(op, _core.nan_to_num(wide(first), 0, 0, 0))
        return (_core.igammac if above else _core.igamma)(first, second)
    valid = (first > 0) & (first < math.inf) & (second >= 0)
    inside = valid & (second > 0) & (second < math.inf)
    a, x = (precise(_core.where(inside, value, 1)) for value in (first, second))
    # A series converges fast below a + 1, and a continued fraction above. Both go from their tails.
    low = x < a + 1
    near, far = _core.where(low, x, 0), _core.where(low, a + 1, x)
    series = fraction = a * 0
    for n in _term_numbers(op, a):
        series = (series + 1) * near / (a + n)
        fraction = n * (a - n) / (far + (2 * n + 1) - a + fraction)
    weight = _core.exp(a * _core.log(x) - x - lgamma(a))
    share = weight * _core.where(low, (series + 1) / a, 1 / (far + 1 - a + fraction))
    share, low = _core.where(inside, share, 0), _core.where(inside, low, second == 0)
    share = _core.where(valid, share, math.nan)
    return narrowed(_core.where(low != above, share, 1 - share), first)


@own_precision
def igamma(input: Tensor, other: Tensor) -> Tensor:
    """Return the regularised lower incomplete gamma function of shape `input`, at `other`."""
    return _gamma_share("Igamma", input, other, False)


@own_precision
def igammac(input: Tensor, other: Tensor) -> Tensor:
    """Return `1 - igamma(input, other)`, without cancellation."""
    return _gamma_share("Igammac", input, other, True)


@_primitive
@own_precision
def Betainc(a: Tensor, b: Tensor, x: Tensor) -> Tensor:
    """Return the regularised incomplete beta function of the shapes `a` and `b`, at `x`."""
    for name, operand in ("b", b), ("x", x):
        shaped("Betainc", name, floating("Betainc", operand), floating("Betainc", a).shape)
    valid = (a > 0) & (a < math.inf) & (b > 0) & (b < math.inf) & (x >= 0) & (x <= 1)
    inside = valid & (x > 0) & (x < 1)
    p, q, t = (precise(_core.where(inside, value, 0.5)) for value in (a, b, x))
    # The continued fraction converges fast below the mean. Above it, the other tail is taken.
    low = t < (p + 1) / (p + q + 2)
    p, q, t = _core.where(low, p, q), _core.where(low, q, p), _core.where(low, t, 1 - t)
    fraction = t * 0
    for n in _term_numbers("Betainc", _core.maximum(p, q)):
        fraction = n * (q - n) * t / ((p + (2 * n - 1)) * (p + 2 * n) * (1 + fraction))
        odd = (p + (n - 1)) * (p + q + (n - 1)) / ((p + (2 * n - 2)) * (p + (2 * n - 1)))
        fraction = -odd * t / (1 + fraction)
    logarithm = p * _core.log(t) + q * _core.log1p(-t) + lgamma(p + q) - lgamma(p) - lgamma(q)
    tail = _core.exp(logarithm) / (p * (1 + fraction))
    ends = _core.where(valid, precise(_core.stop_gradient(x)), math.nan)
    return narrowed(_core.where(inside, _core.where(low, tail, 1 - tail), ends), a)


Igamma = _primitive(igamma, "Igamma")
Igammac = _primitive(igammac, "Igammac")
Lgamma = _primitive(lgamma, "Lgamma")
Digamma = _primitive(digamma, "Digamma")
Polygamma = _primitive(polygamma, "Polygamma")
Zeta = _primitive(zeta, "Zeta")


class _Methods(TensorMethods):
    lgamma = lgamma
    digamma = digamma
    mvlgamma = mvlgamma
    igamma = igamma
    igammac = igammac
