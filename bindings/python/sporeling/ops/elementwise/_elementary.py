"""The elementary functions, each of which has a kernel. Most give float32 for integers."""

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common._methods import TensorMethods
from sporeling.common._modes import own_precision
from sporeling.common._types import Operand
from sporeling.common.tensor import Tensor, _in_place
from sporeling.ops.elementwise._arithmetic import tensor_div
from sporeling.ops.machinery._numeric import FLOATS, precise, tensor, wide
from sporeling.ops.primitive import _primitive


def abs(input: Tensor) -> Tensor:
    """Return the absolute values.

    The dtype stays, but complex numbers give their real magnitudes. The gradient at 0 is 0.

    >>> x = Tensor([-2, 0, 3])
    >>> ops.abs(x).tolist()
    [2, 0, 3]
    >>> ops.Abs()(x).tolist()
    [2, 0, 3]
    """
    return _core.abs(input)


def neg(input: Tensor) -> Tensor:
    """Return `-input`.

    The shape and the dtype stay.

    >>> x = Tensor([-2, 0, 3])
    >>> ops.neg(x).tolist()
    [2, 0, -3]
    >>> ops.Neg()(x).tolist()
    [2, 0, -3]
    """
    return _core.neg(input)


def sign(input: Tensor) -> Tensor:
    """Return -1, 0 or 1 by the sign of each element."""
    return _core.sign(input)


def square(input: Tensor) -> Tensor:
    """Return `input * input`.

    The shape and the dtype stay, so narrow integers may overflow.

    >>> x = Tensor([-2, 3])
    >>> ops.square(x).tolist()
    [4, 9]
    >>> ops.Square()(x).tolist()
    [4, 9]
    """
    return _core.square(input)


def reciprocal(input: Tensor) -> Tensor:
    """Return `1 / input`.

    Floats keep their dtype, and integers give float32. Zero gives infinity.

    >>> x = Tensor([2.0, -4.0])
    >>> ops.reciprocal(x).tolist()
    [0.5, -0.25]
    >>> ops.Reciprocal()(x).tolist()
    [0.5, -0.25]
    """
    return _core.reciprocal(input)


def sqrt(x: Tensor) -> Tensor:
    """Return the square roots.

    Floats keep their dtype, and integers give float32. A negative element gives NaN.

    >>> x = Tensor([4.0, 2.25])
    >>> ops.sqrt(x).tolist()
    [2.0, 1.5]
    >>> ops.Sqrt()(x).tolist()
    [2.0, 1.5]
    """
    return _core.sqrt(x)


def rsqrt(input: Tensor) -> Tensor:
    """Return `1 / sqrt(input)`."""
    return _core.rsqrt(input)


def exp(input: Tensor) -> Tensor:
    """Return e to the power of each element.

    Floats keep their dtype, and integers give float32.

    >>> x = Tensor([1.0, -1.0])
    >>> print(ops.exp(x).asnumpy().round(3), ops.Exp()(x).asnumpy().round(3))
    [2.718 0.368] [2.718 0.368]
    """
    return _core.exp(input)


def expm1(input: Tensor) -> Tensor:
    """Return `exp(input) - 1`, accurately near zero."""
    return _core.expm1(input)


def log(input: Tensor) -> Tensor:
    """Return the natural logarithms.

    Floats keep their dtype, and integers give float32. Zero gives minus infinity, and a negative
    element NaN.

    >>> x = Tensor([2.0, 10.0])
    >>> print(ops.log(x).asnumpy().round(3), ops.Log()(x).asnumpy().round(3))
    [0.693 2.303] [0.693 2.303]
    """
    return _core.log(input)


def log1p(input: Tensor) -> Tensor:
    """Return `log(1 + input)`, accurately near zero."""
    return _core.log1p(input)


def sin(input: Tensor) -> Tensor:
    """Return the sines of angles in radians.

    Floats keep their dtype, and integers give float32.

    >>> x = Tensor([1.0, 2.0])
    >>> print(ops.sin(x).asnumpy().round(3), ops.Sin()(x).asnumpy().round(3))
    [0.841 0.909] [0.841 0.909]
    """
    return _core.sin(input)


def cos(input: Tensor) -> Tensor:
    """Return the cosines of angles in radians."""
    return _core.cos(input)


def tan(input: Tensor) -> Tensor:
    """Return the tangents of angles in radians."""
    return _core.tan(input)


def asin(input: Tensor) -> Tensor:
    """Return the inverse sines."""
    return _core.asin(input)


def acos(input: Tensor) -> Tensor:
    """Return the inverse cosines."""
    return _core.acos(input)


def atan(input: Tensor) -> Tensor:
    """Return the inverse tangents."""
    return _core.atan(input)


def sinh(input: Tensor) -> Tensor:
    """Return the hyperbolic sines."""
    return _core.sinh(input)


def cosh(input: Tensor) -> Tensor:
    """Return the hyperbolic cosines."""
    return _core.cosh(input)


def asinh(input: Tensor) -> Tensor:
    """Return the inverse hyperbolic sines."""
    return _core.asinh(input)


def acosh(input: Tensor) -> Tensor:
    """Return the inverse hyperbolic cosines."""
    return _core.acosh(input)


def atanh(input: Tensor) -> Tensor:
    """Return the inverse hyperbolic tangents."""
    return _core.atanh(input)


def erf(input: Tensor) -> Tensor:
    """Return the error function of each element."""
    return _core.erf(input)


def erfc(input: Tensor) -> Tensor:
    """Return `1 - erf(input)`, accurately for large input."""
    return _core.erfc(input)


def erfinv(input: Tensor) -> Tensor:
    """Return the inverse of the error function."""
    return _core.erfinv(input)


def floor(input: Tensor) -> Tensor:
    """Return each element rounded down.

    The dtype stays, and the gradient is zero.

    >>> x = Tensor([1.5, -1.5])
    >>> ops.floor(x).tolist()
    [1.0, -2.0]
    >>> ops.Floor()(x).tolist()
    [1.0, -2.0]
    """
    return _core.floor(input)


def ceil(input: Tensor) -> Tensor:
    """Return each element rounded up."""
    return _core.ceil(input)


def trunc(input: Tensor) -> Tensor:
    """Return each element rounded towards zero."""
    return _core.trunc(input)


def positive(input: Tensor) -> Tensor:
    """Return `input` itself."""
    return tensor("positive", input)


def inv(x: Tensor) -> Tensor:
    """Return `1 / x` in the dtype of `x`."""
    return tensor_div(1, tensor("Inv", x))


def arcsin(x: Tensor) -> Tensor:
    """Return the inverse sines."""
    return _core.asin(x)


def atan2(input: Operand, other: Operand) -> Tensor:
    """Return the angle of the point with ordinate `input` and abscissa `other`."""
    return _core.atan2(input, other)


def erfinv_(input: Tensor) -> Tensor:
    """Overwrite `input` with the inverse of the error function, and return it."""
    return tensor("erfinv_", input).erfinv_()


def frac(x: Tensor) -> Tensor:
    """Return what is left of each element without its whole part."""
    return _core.frac(x)


@own_precision
def _round(input: Tensor, decimals: int = 0) -> Tensor:
    """Round to `decimals` places. Halves go to the even neighbour.

    The dtype stays, and the gradient is zero. Negative `decimals` round to tens, hundreds and so
    on.

    >>> ops.Round()(Tensor([0.5, 1.5, 2.6])).tolist()
    [0.0, 2.0, 3.0]
    >>> Tensor([14, 26]).round(-1).tolist()
    [10, 30]
    """
    if decimals == 0:
        return _core.round(input)
    scale = 10.0 ** max(check.integer("Round", "decimals", decimals, -308, 308), -decimals)
    x = wide(input) if tensor("Round", input).dtype in FLOATS and scale < 1e38 else precise(input)
    if decimals < 0:
        return _core.cast(_core.round(x / scale) * scale, input.dtype)
    rounded = _core.round(x * scale) / scale
    # Where scaling overflows, there are no digits that far right.
    rounded = _core.where(rounded - rounded == 0, rounded, _core.stop_gradient(x))
    return _core.cast(rounded, input.dtype)


def round(input: Tensor, *, decimals: int = 0) -> Tensor:
    """Round to `decimals` places. Halves go to the even neighbour."""
    return _round(input, decimals)


absolute = abs
negative = neg
sgn = sign
arccos = acos
arctan = atan
arcsinh = asinh
arccosh = acosh
arctanh = atanh
arctan2 = atan2
tensor_exp = exp
tensor_expm1 = expm1

Abs = _primitive(abs, "Abs")
Neg = _primitive(neg, "Neg")
Sign = _primitive(sign, "Sign")
Square = _primitive(square, "Square")
Reciprocal = _primitive(reciprocal, "Reciprocal")
Sqrt = _primitive(sqrt, "Sqrt")
Rsqrt = _primitive(rsqrt, "Rsqrt")
Exp = _primitive(exp, "Exp")
Expm1 = _primitive(expm1, "Expm1")
Log = _primitive(log, "Log")
Log1p = _primitive(log1p, "Log1p")
Sin = _primitive(sin, "Sin")
Cos = _primitive(cos, "Cos")
Tan = _primitive(tan, "Tan")
Asin = _primitive(asin, "Asin")
ACos = _primitive(acos, "ACos")
Atan = _primitive(atan, "Atan")
Sinh = _primitive(sinh, "Sinh")
Cosh = _primitive(cosh, "Cosh")
Asinh = _primitive(asinh, "Asinh")
Acosh = _primitive(acosh, "Acosh")
Atanh = _primitive(atanh, "Atanh")
Erf = _primitive(erf, "Erf")
Erfc = _primitive(erfc, "Erfc")
Erfinv = _primitive(erfinv, "Erfinv")
Floor = _primitive(floor, "Floor")
Ceil = _primitive(ceil, "Ceil")
Trunc = _primitive(trunc, "Trunc")
Inv = _primitive(inv, "Inv")
Atan2 = _primitive(atan2, "Atan2")
Round = _primitive(_round, "Round")
Rint = _primitive(_round, "Rint")


class _Methods(TensorMethods):
    abs = absolute = abs
    neg = negative = neg
    sign = sgn = sign
    square = square
    reciprocal = reciprocal
    sqrt = sqrt
    rsqrt = rsqrt
    exp = exp
    expm1 = expm1
    log = log
    log1p = log1p
    sin = sin
    cos = cos
    tan = tan
    asin = arcsin = asin
    acos = arccos = acos
    atan = arctan = atan
    sinh = sinh
    cosh = cosh
    asinh = arcsinh = asinh
    acosh = arccosh = acosh
    atanh = arctanh = atanh
    erf = erf
    erfc = erfc
    erfinv = erfinv
    floor = floor
    ceil = ceil
    trunc = trunc
    positive = positive
    inv = inv
    atan2 = arctan2 = atan2
    frac = frac
    round = _round
    exp_ = _in_place(exp)
    log_ = _in_place(log)
    floor_ = _in_place(floor)
    erfinv_ = _in_place(erfinv)
    sign_ = _in_place(sign)
