"""Functions of each element that are composed of the elementary ones."""

import math

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common._methods import TensorMethods
from sporeling.common._modes import own_precision
from sporeling.common.tensor import Tensor
from sporeling.ops.elementwise._comparison import isinf
from sporeling.ops.machinery._numeric import narrowed, promoted, root, tensor, wide
from sporeling.ops.primitive import _primitive


def exp2(input: Tensor) -> Tensor:
    """Return 2 to the power of each element."""
    return _core.pow(2.0, tensor("exp2", input))


@own_precision
def _logarithm(x: Tensor, base: float) -> Tensor:
    result = _core.log(wide(x)) / math.log(base)
    # Exact powers must give whole numbers, which callers then round up or down.
    whole = _core.round(result)
    error = _core.where((_core.pow(base, whole) == x) & (whole != result), whole - result, 0)
    return narrowed(result + _core.stop_gradient(error), x)


def log2(input: Tensor) -> Tensor:
    """Return the logarithms to base 2."""
    return _logarithm(input, 2.0)


def log10(input: Tensor) -> Tensor:
    """Return the logarithms to base 10."""
    return _logarithm(input, 10.0)


@own_precision
def _add_powers(first: Tensor, second: Tensor, log_base: float) -> Tensor:
    first, second = promoted(first, second)
    a, b = wide(first), wide(second)
    ordered = a >= b
    high, low = _core.where(ordered, a, b), _core.where(ordered, b, a)
    # The difference of equal infinities is NaN.
    gap = _core.where(isinf(high) & (a == b), 0, low - high)
    return narrowed(high + _core.log1p(_core.exp(gap * log_base)) / log_base, first)


def logaddexp(input: Tensor, other: Tensor) -> Tensor:
    """Return `log(exp(input) + exp(other))`, without overflow."""
    return _add_powers(input, other, 1.0)


def logaddexp2(input: Tensor, other: Tensor) -> Tensor:
    """Return `log2(2 ** input + 2 ** other)`, without overflow."""
    return _add_powers(input, other, math.log(2))


@own_precision
def hypot(input: Tensor, other: Tensor) -> Tensor:
    """Return `sqrt(input ** 2 + other ** 2)`, without overflow."""
    input, other = promoted(input, other)
    a, b = wide(input), wide(other)
    unit = _core.stop_gradient(_core.maximum(_core.abs(a), _core.abs(b)))
    unit = _core.where(unit == 0, 1, unit)
    length = unit * root(_core.square(a / unit) + _core.square(b / unit))
    return narrowed(_core.where(isinf(a) | isinf(b), math.inf, length), input)


@own_precision
def sinc(input: Tensor) -> Tensor:
    """Return `sin(pi * input) / (pi * input)`, which is 1 at zero."""
    angle = wide(input) * math.pi
    # Near zero the quotient's derivatives cancel, so the series takes over.
    near = _core.abs(angle) < 0.05
    square, far = _core.square(_core.where(near, angle, 0)), _core.where(near, 1, angle)
    series = 1 - square / 6 * (1 - square / 20 * (1 - square / 42))
    return narrowed(_core.where(near, series, _core.sin(far) / far), input)


@own_precision
def logit(input: Tensor, eps: float | None = None) -> Tensor:
    """Return `log(p / (1 - p))`, where `p` is `input` kept within `eps` and `1 - eps`."""
    p = wide(input)
    if eps is not None and check.number("Logit", "eps", eps) >= 0:
        p = _core.where(p < eps, eps, _core.where(p > 1 - eps, 1 - eps, p))
    return narrowed(_core.log(p / (1 - p)), input)


@_primitive
def Logit(input: Tensor, *, eps: float = -1.0) -> Tensor:
    """Return `log(p / (1 - p))`, where `p` is `input` kept within `eps` unless that is negative."""
    return logit(input, eps)


def deg2rad(x: Tensor) -> Tensor:
    """Convert degrees to radians."""
    return tensor("deg2rad", x) * (math.pi / 180)


def rad2deg(x: Tensor) -> Tensor:
    """Convert radians to degrees."""
    return tensor("rad2deg", x) * (180 / math.pi)


Hypot = _primitive(hypot, "Hypot")
Sinc = _primitive(sinc, "Sinc")


class _Methods(TensorMethods):
    log2 = log2
    log10 = log10
    logaddexp = logaddexp
    logaddexp2 = logaddexp2
    hypot = hypot
    sinc = sinc
    logit = logit
    deg2rad = deg2rad
    rad2deg = rad2deg
