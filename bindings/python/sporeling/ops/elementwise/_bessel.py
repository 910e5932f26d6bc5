"""Bessel functions of orders 0 and 1, in float64, from integrals summed in equal steps.

Small arguments of I and J take Poisson's integral over half a circle. K, Y and the large arguments
of J take Hankel's integral, whose variable is stepped through geometrically.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial

from sporeling import _core
from sporeling.common._methods import TensorMethods
from sporeling.common._modes import own_precision
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._numeric import narrowed, precise
from sporeling.ops.primitive import _Described, _primitive

_LARGE = 25
_ANGLES = 40
_ASYMPTOTIC_TERMS = 20
_Unary = Callable[[Tensor], Tensor]
_Form = Callable[[Tensor, int], Tensor]


def _poisson(wave: _Unary, x: Tensor, order: int) -> Tensor:
    angles = [(i + 0.5) * math.pi / _ANGLES for i in range(_ANGLES)]
    total = sum(wave(x * math.cos(t)) * math.sin(t) ** (2 * order) for t in angles)
    return x**order * total / _ANGLES


def _hankel_nodes(order: int) -> Iterator[tuple[float, float]]:
    """Yield points and weights for a mean under the gamma distribution of shape `order + 1/2`."""
    for step in range(-304, 17):
        s = math.exp(step / 4)
        yield s, math.exp(-s) * s ** (order + 0.5) / (4 * math.gamma(order + 0.5))


def _oscillating(wave: _Unary, x: Tensor, order: int) -> Tensor:
    """Return J for the cosine, or Y for the sine."""
    total: Tensor | float = 0
    for s, weight in _hankel_nodes(order):
        slope = s / 2 / x
        phase = x + (order - 0.5) * _core.atan(slope) - (order + 0.5) * math.pi / 2
        total += weight * (1 + slope * slope) ** (order / 2 - 0.25) * wave(phase)
    return _core.where(x == math.inf, 0, total * _core.sqrt(2 / math.pi / x))


def _by_size(x: Tensor, order: int, small: _Form, large: _Form) -> Tensor:
    """Join two forms of a function that is even or odd as `order` is."""
    is_large = _core.abs(x) > _LARGE
    far = large(_core.where(is_large, _core.abs(x), _LARGE), order) * _core.sign(x) ** order
    return _core.where(is_large, far, small(_core.where(is_large, 0, x), order))


def _i(x: Tensor, order: int, scaled: bool = False) -> Tensor:
    def small(x: Tensor, order: int) -> Tensor:
        result = _poisson(_core.exp, x, order)
        return result * _core.exp(-_core.abs(x)) if scaled else result

    def large(x: Tensor, order: int) -> Tensor:
        total = term = _core.rsqrt(2 * math.pi * x)
        for k in range(1, _ASYMPTOTIC_TERMS):
            term = term * (((2 * k - 1) ** 2 - 4 * order**2) / (8 * k)) / x
            total += term
        return total if scaled else _core.where(x == math.inf, x, total * _core.exp(x))

    return _by_size(x, order, small, large)


def _j(x: Tensor, order: int) -> Tensor:
    return _by_size(x, order, partial(_poisson, _core.cos), partial(_oscillating, _core.cos))


def _y(x: Tensor, order: int) -> Tensor:
    return _core.where(x == 0, -math.inf, _oscillating(_core.sin, x, order))


def _k_scaled(x: Tensor, order: int) -> Tensor:
    total = sum(weight * (1 + s / 2 / x) ** (order - 0.5) for s, weight in _hankel_nodes(order))
    return _core.where(x == 0, math.inf, total * _core.sqrt(math.pi / 2 / x))


def _k(x: Tensor, order: int) -> Tensor:
    return _k_scaled(x, order) * _core.exp(-x)


def _spellings(name: str, family: _Form, what: str = "") -> tuple[_Unary, type[_Described[Tensor]]]:
    """Return the function and the primitive for a name such as 'I0e'."""

    def function(x: Tensor) -> Tensor:
        return narrowed(family(precise(x), int(name[1])), x)

    function.__name__ = function.__qualname__ = f"bessel_{name.lower()}"
    function.__doc__ = f"Return the Bessel function {name[:2]}{what}."
    exact = own_precision(function)
    return exact, _primitive(exact, f"Bessel{name}")


bessel_i0, BesselI0 = _spellings("I0", _i)
bessel_i1, BesselI1 = _spellings("I1", _i)
bessel_i0e, BesselI0e = _spellings("I0e", partial(_i, scaled=True), " times `exp(-abs(x))`")
bessel_i1e, BesselI1e = _spellings("I1e", partial(_i, scaled=True), " times `exp(-abs(x))`")
bessel_j0, BesselJ0 = _spellings("J0", _j)
bessel_j1, BesselJ1 = _spellings("J1", _j)
bessel_y0, BesselY0 = _spellings("Y0", _y)
bessel_y1, BesselY1 = _spellings("Y1", _y)
bessel_k0, BesselK0 = _spellings("K0", _k)
bessel_k1, BesselK1 = _spellings("K1", _k)
bessel_k0e, BesselK0e = _spellings("K0e", _k_scaled, " times `exp(x)`")
bessel_k1e, BesselK1e = _spellings("K1e", _k_scaled, " times `exp(x)`")


def i0(input: Tensor) -> Tensor:
    """Return the Bessel function I0."""
    return bessel_i0(input)


class _Methods(TensorMethods):
    i0 = i0
