"""Bessel functions of orders 0 and 1."""

from collections.abc import Callable

from sporeling import _core
from sporeling.common._methods import TensorMethods
from sporeling.common._modes import own_precision
from sporeling.common.tensor import Tensor
from sporeling.ops.primitive import _Described, _primitive

_Unary = Callable[[Tensor], Tensor]


def _spellings(name: str, what: str = "") -> tuple[_Unary, type[_Described[Tensor]]]:
    """Return the function and the primitive for a name such as 'I0e'."""

    kernel: _Unary = getattr(_core, f"bessel_{name.lower()}")

    @own_precision
    def function(x: Tensor) -> Tensor:
        return kernel(x)

    function.__name__ = function.__qualname__ = f"bessel_{name.lower()}"
    function.__doc__ = f"Return the Bessel function {name[:2]}{what}."
    return function, _primitive(function, f"Bessel{name}")


bessel_i0, BesselI0 = _spellings("I0")
bessel_i1, BesselI1 = _spellings("I1")
bessel_i0e, BesselI0e = _spellings("I0e", " times `exp(-abs(x))`")
bessel_i1e, BesselI1e = _spellings("I1e", " times `exp(-abs(x))`")
bessel_j0, BesselJ0 = _spellings("J0")
bessel_j1, BesselJ1 = _spellings("J1")
bessel_y0, BesselY0 = _spellings("Y0")
bessel_y1, BesselY1 = _spellings("Y1")
bessel_k0, BesselK0 = _spellings("K0")
bessel_k1, BesselK1 = _spellings("K1")
bessel_k0e, BesselK0e = _spellings("K0e", " times `exp(x)`")
bessel_k1e, BesselK1e = _spellings("K1e", " times `exp(x)`")


def i0(input: Tensor) -> Tensor:
    """Return the Bessel function I0."""
    return bessel_i0(input)


class _Methods(TensorMethods):
    i0 = i0
