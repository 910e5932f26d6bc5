"""Complex numbers from their parts, and back. The gradient for x + iy is d/dx + i d/dy."""

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common._methods import TensorMethods
from sporeling.common._modes import autocast
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._numeric import tensor
from sporeling.ops.primitive import _primitive


@_primitive
def Complex(real: Tensor, imag: Tensor) -> Tensor:
    """Return `real + 1j * imag`, of two float32 or two float64 tensors."""
    return _core.make_complex(real, imag)


@autocast(None)
def polar(abs: Tensor, angle: Tensor) -> Tensor:
    """Return the complex numbers that have these magnitudes and angles."""
    if tensor("Polar", abs).dtype is not tensor("Polar", angle).dtype:
        found = f"{abs.dtype} and {angle.dtype}"
        raise TypeError(check.rule("Polar", f"the inputs must have one dtype, but got {found}"))
    return _core.make_complex(abs * _core.cos(angle), abs * _core.sin(angle))


def real(input: Tensor) -> Tensor:
    """Return a view of the real parts."""
    return _core.real(input)


def imag(input: Tensor) -> Tensor:
    """Return a view of the imaginary parts, or zeros for a real tensor."""
    return _core.imag(input)


def conj(input: Tensor) -> Tensor:
    """Return the complex conjugates. A real tensor is its own."""
    return _core.conj(input)


def angle(input: Tensor) -> Tensor:
    """Return the angles from the positive real axis, from -pi to pi."""
    return _core.angle(input)


@_primitive
def ComplexAbs(x: Tensor) -> Tensor:
    """Return the magnitudes of complex numbers."""
    if not tensor("ComplexAbs", x).dtype.is_complex:
        raise TypeError(check.rule("ComplexAbs", f"the input must be complex, but got {x.dtype}"))
    return _core.abs(x)


def view_as_real(input: Tensor) -> Tensor:
    """Return a view with a new last axis for the real and the imaginary part."""
    return _core.view_as_real(input)


Angle = _primitive(angle, "Angle")
Conj = _primitive(conj, "Conj")
Imag = _primitive(imag, "Imag")
Polar = _primitive(polar, "Polar")
Real = _primitive(real, "Real")


class _Methods(TensorMethods):
    angle = angle
    conj = conj
    imag = imag
    real = real

    def __complex__(self: Tensor) -> complex:
        return complex(_core.item(self))
