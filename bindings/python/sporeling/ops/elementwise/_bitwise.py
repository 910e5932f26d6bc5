"""Operators on the bits of integers and floats, and on the divisors of integers."""

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._methods import TensorMethods
from sporeling.common._types import Operand
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._numeric import FLOATS, INEXACT, floating, promoted, tensor
from sporeling.ops.primitive import _primitive

_SIGNED_BY_SIZE = {dtype.itemsize: dtype for dtype in mstype.int_type}


def _bits(x: Tensor) -> Tensor:
    return _core.bitcast(_core.stop_gradient(x), _SIGNED_BY_SIZE[x.dtype.itemsize])


def _integers(op: str, x: Tensor) -> Tensor:
    if tensor(op, x).dtype in INEXACT:
        raise TypeError(check.rule(op, f"the input must hold integers, but got {x.dtype}"))
    return x


def bitwise_and(input: Operand, other: Operand) -> Tensor:
    """Return `input & other`."""
    return _core.bitwise_and(input, other)


def bitwise_or(input: Operand, other: Operand) -> Tensor:
    """Return `input | other`."""
    return _core.bitwise_or(input, other)


def bitwise_xor(input: Operand, other: Operand) -> Tensor:
    """Return `input ^ other`."""
    return _core.bitwise_xor(input, other)


def bitwise_not(input: Tensor) -> Tensor:
    """Return `input` with every bit flipped."""
    if _integers("Invert", input).dtype is mstype.bool_:
        return _core.logical_not(input)
    return _core.sub(-1, input)


def invert(x: Tensor) -> Tensor:
    """Return `x` with every bit flipped."""
    return bitwise_not(x)


def bitwise_left_shift(input: Operand, other: Operand) -> Tensor:
    """Return `input << other`."""
    return _core.shift_left(input, other)


def bitwise_right_shift(input: Operand, other: Operand) -> Tensor:
    """Return `input >> other`, which keeps the sign."""
    return _core.shift_right(input, other)


def population_count(input_x: Tensor) -> Tensor:
    """Return how many bits of each element are set, as uint8."""
    count = _integers("PopulationCount", input_x) & 1
    for position in range(1, 8 * input_x.dtype.itemsize):
        count = count + ((input_x >> position) & 1)
    return _core.cast(count, mstype.uint8)


@_primitive
def CompareAndBitpack(x: Tensor, threshold: Tensor) -> Tensor:
    """Pack `x > threshold` along the last axis, eight to a uint8, with the first as the top bit."""
    if tensor("CompareAndBitpack", x).ndim == 0 or x.shape[-1] % 8:
        rule = f"the last size must be a multiple of 8, but got shape {x.shape}"
        raise ValueError(check.rule("CompareAndBitpack", rule))
    bits = _core.reshape(x > threshold, (*x.shape[:-1], x.shape[-1] // 8, 8))
    return _core.sum(bits * (128 >> _core.arange(0, 8, 1, mstype.uint8, x)), -1, False)


def gcd(input: Tensor, other: Tensor) -> Tensor:
    """Return the greatest common divisor of each pair."""
    a, b = promoted(input, other)
    return _core.gcd(_integers("Gcd", a), b)


def lcm(input: Tensor, other: Tensor) -> Tensor:
    """Return the least common multiple of each pair."""
    return _core.abs(_core.trunc_div(input, gcd(input, other)) * other)


def signbit(input: Tensor) -> Tensor:
    """Return where the sign is negative, as that of -0.0 is."""
    return (_bits(input) if tensor("signbit", input).dtype in FLOATS else input) < 0


def copysign(x: Tensor, other: Operand) -> Tensor:
    """Return the magnitudes of `x` with the signs of `other`."""
    return _core.copy_sign(*promoted(x, other))


def nextafter(input: Tensor, other: Tensor) -> Tensor:
    """Return the float next to `input` in the direction of `other`."""
    return _core.next_after(*promoted(floating("NextAfter", input), other))


BitwiseAnd = _primitive(bitwise_and, "BitwiseAnd")
BitwiseOr = _primitive(bitwise_or, "BitwiseOr")
BitwiseXor = _primitive(bitwise_xor, "BitwiseXor")
Invert = _primitive(invert, "Invert")
LeftShift = _primitive(bitwise_left_shift, "LeftShift")
RightShift = _primitive(bitwise_right_shift, "RightShift")
PopulationCount = _primitive(population_count, "PopulationCount")
Gcd = _primitive(gcd, "Gcd")
Lcm = _primitive(lcm, "Lcm")
NextAfter = _primitive(nextafter, "NextAfter")


class _Methods(TensorMethods):
    bitwise_and = bitwise_and
    bitwise_or = bitwise_or
    bitwise_xor = bitwise_xor
    bitwise_not = invert = bitwise_not
    bitwise_left_shift = bitwise_left_shift
    bitwise_right_shift = bitwise_right_shift
    gcd = gcd
    lcm = lcm
    signbit = signbit
    copysign = copysign
    nextafter = nextafter
