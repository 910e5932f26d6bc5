"""Functions of each element beyond the elementary ones."""

import math

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common._methods import TensorMethods
from sporeling.common._modes import own_precision
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._numeric import narrowed, tensor, wide
from sporeling.ops.primitive import _primitive


def exp2(input: Tensor) -> Tensor:
    """Return 2 to the power of each element."""
    return _core.exp2(input)


def log2(input: Tensor) -> Tensor:
    """Return the logarithms to base 2."""
    return _core.log2(input)


def log10(input: Tensor) -> Tensor:
    """Return the logarithms to base 10."""
    return _core.log10(input)


def logaddexp(input: Tensor, other: Tensor) -> Tensor:
    """Return `log(exp(input) + exp(other))`, without overflow."""
    return _core.log_add_exp(input, other)


def logaddexp2(input: Tensor, other: Tensor) -> Tensor:
    """Return `log2(2 ** input + 2 ** other)`, without overflow."""
    return _core.log_add_exp2(input, other)


def hypot(input: Tensor, other: Tensor) -> Tensor:
    """Return `sqrt(input ** 2 + other ** 2)`, without overflow."""
    return _core.hypot(input, other)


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
    if eps is not None and 0 <= check.number("Logit", "eps", eps) <= 0.5:
        p = _core.clamp(p, eps, 1 - eps)
    elif eps is not None and eps > 0.5:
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
