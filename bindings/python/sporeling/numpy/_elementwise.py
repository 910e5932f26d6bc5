"""Functions of each element, or of each pair. `dtype` converts the result."""

import math
from collections.abc import Callable, Sequence
from typing import Protocol

from sporeling import _arguments as check
from sporeling import _core, ops
from sporeling.common import dtype as mstype
from sporeling.common._types import MaybeDType, MaybeOperand, Operand, Pair
from sporeling.common.tensor import Tensor
from sporeling.numpy._operands import as_floats, as_tensor, converted, pair, unified
from sporeling.ops.elementwise import _bitwise
from sporeling.ops.machinery._numeric import INEXACT, floating

_Function = Callable[..., Tensor]
_ReadPair = Callable[[Operand, Operand], Sequence[Operand]]


class _Unary(Protocol):
    def __call__(self, x: Operand, dtype: MaybeDType = None) -> Tensor: ...


class _Binary(Protocol):
    def __call__(self, x1: Operand, x2: Operand, dtype: MaybeDType = None) -> Tensor: ...


def _named(function: _Function, name: str, result: str) -> _Function:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"Return {result}."
    return function


def _unary(name: str, op: _Function, result: str, read: _Function = as_floats) -> _Unary:
    def function(x: Operand, dtype: MaybeDType = None) -> Tensor:
        return converted(op(read(x)), dtype)

    return _named(function, name, result)


def _binary(name: str, op: _Function, result: str, read: _ReadPair = pair) -> _Binary:
    def function(x1: Operand, x2: Operand, dtype: MaybeDType = None) -> Tensor:
        return converted(op(*read(x1, x2)), dtype)

    return _named(function, name, result)


def _floats(a: Operand, b: Operand) -> list[Tensor]:
    return [as_floats(x) for x in unified(a, b)]


def _bounded(a: Operand, b: Operand) -> Sequence[Operand]:
    """Return two operands, with a number in the dtype of the tensor that it limits."""
    if isinstance(a, Tensor) and isinstance(b, int | float):
        return a, _core.tensor_like(b, a)
    if isinstance(b, Tensor) and isinstance(a, int | float):
        return _core.tensor_like(a, b), b
    return pair(a, b)


def _cube_root(x: Tensor) -> Tensor:
    return _core.sign(floating("cbrt", x)) * _core.abs(x) ** (1 / 3)


def _reciprocal(x: Tensor) -> Tensor:
    return _core.reciprocal(x) if x.dtype in INEXACT else _core.trunc_div(1, x)


def _on_integers(op: _Function) -> _Function:
    return lambda a, b: _core.cast(op(_core.cast(a, "int64"), _core.cast(b, "int64")), a.dtype)


def _with_sign(x: Tensor, other: Tensor) -> Tensor:
    return _core.where(_bitwise.signbit(other), -_core.abs(x), _core.abs(x))


abs = fabs = absolute = _unary("absolute", _core.abs, "the magnitudes", as_tensor)
square = _unary("square", _core.square, "the squares", as_tensor)
reciprocal = _unary("reciprocal", _reciprocal, "`1 / x`, truncated for integers", as_tensor)
exp2 = _unary("exp2", lambda x: 2**x, "`2 ** x`", as_tensor)
bitwise_not = invert = _unary("invert", _bitwise.bitwise_not, "each bit flipped", as_tensor)
sign = _unary("sign", _core.sign, "-1, 0 or 1 as floats, by the sign of `x`")
sqrt = _unary("sqrt", _core.sqrt, "the square roots")
cbrt = _unary("cbrt", _cube_root, "the cube roots")
exp = _unary("exp", _core.exp, "`e ** x`")
expm1 = _unary("expm1", _core.expm1, "`e ** x - 1`, accurately near 0")
log1p = _unary("log1p", _core.log1p, "`log(1 + x)`, accurately near 0")
log2 = _unary("log2", ops.log2, "the logarithms to base 2")
log10 = _unary("log10", ops.log10, "the logarithms to base 10")
sin = _unary("sin", _core.sin, "the sines")
cos = _unary("cos", _core.cos, "the cosines")
tan = _unary("tan", _core.tan, "the tangents")
arcsin = _unary("arcsin", _core.asin, "the inverse sines")
arctan = _unary("arctan", _core.atan, "the inverse tangents")
sinh = _unary("sinh", _core.sinh, "the hyperbolic sines")
cosh = _unary("cosh", _core.cosh, "the hyperbolic cosines")
tanh = _unary("tanh", _core.tanh, "the hyperbolic tangents")
arcsinh = _unary("arcsinh", _core.asinh, "the inverse hyperbolic sines")
arccosh = _unary("arccosh", _core.acosh, "the inverse hyperbolic cosines")
arctanh = _unary("arctanh", _core.atanh, "the inverse hyperbolic tangents")
radians = deg2rad = _unary("deg2rad", ops.deg2rad, "degrees as radians")
rad2deg = _unary("rad2deg", ops.rad2deg, "radians as degrees")
floor = _unary("floor", _core.floor, "the values rounded down")
ceil = _unary("ceil", _core.ceil, "the values rounded up")
trunc = _unary("trunc", _core.trunc, "the values rounded towards 0")
rint = _unary("rint", _core.round, "the nearest whole numbers, and on a tie the even one")

add = _binary("add", _core.add, "`x1 + x2`")
subtract = _binary("subtract", _core.sub, "`x1 - x2`")
multiply = _binary("multiply", _core.mul, "`x1 * x2`")
true_divide = divide = _binary("divide", _core.div, "`x1 / x2` as floats", _floats)
floor_divide = _binary("floor_divide", _core.floor_div, "`x1 // x2`")
mod = remainder = _binary("remainder", _core.floor_mod, "the remainders, with the sign of `x2`")
fmod = _binary("fmod", _core.trunc_mod, "the remainders, with the sign of `x1`")
power = _binary("power", _core.pow, "`x1 ** x2`")
float_power = _binary("float_power", _core.pow, "`x1 ** x2` as floats", _floats)
maximum = _binary("maximum", _core.maximum, "the larger of each pair", _bounded)
minimum = _binary("minimum", _core.minimum, "the smaller of each pair", _bounded)
hypot = _binary("hypot", ops.hypot, "`sqrt(x1 ** 2 + x2 ** 2)`, without overflow", _floats)
arctan2 = _binary("arctan2", _core.atan2, "the angles of the points (`x2`, `x1`)", _floats)
logaddexp = _binary("logaddexp", ops.logaddexp, "`log(exp(x1) + exp(x2))`", _floats)
logaddexp2 = _binary("logaddexp2", ops.logaddexp2, "`log2(2 ** x1 + 2 ** x2)`", _floats)
copysign = _binary("copysign", _with_sign, "`x1` with the sign of `x2`", unified)
heaviside = _binary("heaviside", ops.heaviside, "0, `x2` or 1, by the sign of `x1`", unified)
gcd = _binary("gcd", _on_integers(ops.gcd), "the greatest common divisors", unified)
lcm = _binary("lcm", _on_integers(ops.lcm), "the least common multiples", unified)
bitwise_and = _binary("bitwise_and", _core.bitwise_and, "the bits that both have")
bitwise_or = _binary("bitwise_or", _core.bitwise_or, "the bits that either has")
bitwise_xor = _binary("bitwise_xor", _core.bitwise_xor, "the bits that just one has")


def log(x: Operand, dtype: MaybeDType = None) -> Tensor:
    """Return the natural logarithms: minus infinity for 0, and NaN below it.

    Integers and booleans give float32. `dtype` converts the result.

    >>> [round(value, 3) for value in ms.numpy.log([1, 100, 0]).tolist()]
    [0.0, 4.605, -inf]
    """
    return converted(_core.log(as_floats(x)), dtype)


def arccos(input: Operand, dtype: MaybeDType = None) -> Tensor:
    """Return the inverse cosines."""
    return converted(_core.acos(as_floats(input)), dtype)


def negative(a: Operand, dtype: MaybeDType = None) -> Tensor:
    """Return `-a`."""
    return converted(-as_tensor(a), dtype)


def positive(a: Operand, dtype: MaybeDType = None) -> Tensor:
    """Return a copy."""
    return converted(_core.clone(as_tensor(a)), dtype)


def fix(x: Operand) -> Tensor:
    """Return the values rounded towards 0."""
    return trunc(x)


def around(a: Operand, decimals: int = 0) -> Tensor:
    """Round to so many decimal places, and on a tie to the even digit."""
    a = as_tensor(a)
    if a.dtype in INEXACT:
        return ops.round(a, decimals=decimals)
    if check.integer("around", "decimals", decimals, -math.inf) >= 0:
        return _core.clone(a)
    return _core.cast(ops.round(_core.cast(a, mstype.float64), decimals=decimals), a.dtype)


round = around


def divmod(x1: Operand, x2: Operand, dtype: MaybeDType = None) -> Pair:
    """Return `x1 // x2` and the remainders."""
    return floor_divide(x1, x2, dtype), remainder(x1, x2, dtype)


def clip(x: Operand, xmin: MaybeOperand, xmax: MaybeOperand, dtype: MaybeDType = None) -> Tensor:
    """Limit the values to a range. One of its ends may be None."""
    if xmin is None and xmax is None:
        raise ValueError(check.rule("clip", "'xmin' or 'xmax' is needed, but got neither"))
    x = as_tensor(x)
    low, high = (None if end is None else _bounded(x, end)[1] for end in (xmin, xmax))
    return converted(ops.clamp(x, low, high), dtype)
