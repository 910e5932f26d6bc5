"""Arithmetic on two or more operands, which broadcast and promote."""

import functools
from collections.abc import Sequence

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common._methods import TensorMethods
from sporeling.common._modes import own_precision
from sporeling.common._types import OMITTED, Operand
from sporeling.common.tensor import Tensor, _in_place
from sporeling.ops.machinery._numeric import INEXACT, narrowed, precise, promoted, wide
from sporeling.ops.machinery._precision import rounded_once
from sporeling.ops.primitive import _primitive


def add(input: Operand, other: Operand) -> Tensor:
    """Return `input + other`.

    The operands broadcast to one shape and promote to one dtype. Either may be a number.

    >>> x = Tensor([1.0, 4.0])
    >>> ops.add(x, 2).tolist()
    [3.0, 6.0]
    >>> ops.Add()(x, Tensor([[10.0], [20.0]])).tolist()
    [[11.0, 14.0], [21.0, 24.0]]
    """
    return _core.add(input, other)


def sub(input: Operand, other: Operand) -> Tensor:
    """Return `input - other`.

    The operands broadcast to one shape and promote to one dtype. Either may be a number.

    >>> x = Tensor([1.0, 4.0])
    >>> ops.sub(x, 2).tolist()
    [-1.0, 2.0]
    >>> ops.Sub()(10, x).tolist()
    [9.0, 6.0]
    """
    return _core.sub(input, other)


def add_multiple(input: Operand, other: Operand, *, alpha: float = 1) -> Tensor:
    """Return `input + alpha * other`."""
    return _core.add(input, other) if alpha == 1 else _core.addcmul(input, other, alpha, 1)


def subtract(input: Operand, other: Operand, *, alpha: float = 1) -> Tensor:
    """Return `input - alpha * other`."""
    return _core.sub(input, other) if alpha == 1 else _core.addcmul(input, other, alpha, -1)


def mul(input: Operand, other: Operand) -> Tensor:
    """Return `input * other`.

    The operands broadcast to one shape and promote to one dtype. Either may be a number.

    >>> x = Tensor([1.0, 4.0])
    >>> ops.mul(x, 2).tolist()
    [2.0, 8.0]
    >>> ops.Mul()(x, x).tolist()
    [1.0, 16.0]
    """
    return _core.mul(input, other)


def div(input: Operand, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
    """Return `input / other`, or that rounded by 'floor' or 'trunc' in the operands' dtype."""
    if rounding_mode is None:
        return _core.div(input, other)
    check.one_of("div", "rounding_mode", rounding_mode, (None, "floor", "trunc"))
    return (_core.floor_div if rounding_mode == "floor" else _core.trunc_div)(input, other)


@_primitive
def DivMod(input: Operand, other: Operand, rounding_mode: str | None = None) -> Tensor:
    """Return `input / other`, or that rounded by 'floor' or 'trunc' in the operands' dtype."""
    return div(input, other, rounding_mode=rounding_mode)


def true_divide(dividend: Operand, divisor: Operand) -> Tensor:
    """Return `dividend / divisor`. Integers give float32.

    The operands broadcast to one shape and promote to one dtype. Either may be a number.

    >>> x = Tensor([1, 7])
    >>> ops.true_divide(x, 2).tolist()
    [0.5, 3.5]
    >>> ops.Div()(x, 2).tolist()
    [0.5, 3.5]
    """
    return _core.div(dividend, divisor)


def tensor_div(x: Operand, y: Operand) -> Tensor:
    """Return `x / y` in the operands' dtype, so truncated for integers.

    The operands broadcast to one shape and promote to one dtype. Either may be a number.

    >>> ops.tensor_div(Tensor([7, -7]), 2).tolist()
    [3, -3]
    >>> ops.RealDiv()(Tensor([7.0, -7.0]), 2).tolist()
    [3.5, -3.5]
    """
    dtype = _core.result_type(x, y)
    if dtype not in INEXACT:
        return _core.trunc_div(x, y)
    if isinstance(x, Tensor) and isinstance(y, Tensor) and x.dtype is not y.dtype:
        # Unlike in `/`, a tensor without axes promotes like any other.
        x, y = _core.cast(x, dtype), _core.cast(y, dtype)
    return _core.div(x, y)


def floor_divide(input: Operand, other: Operand) -> Tensor:
    """Return `input / other` rounded down."""
    return _core.floor_div(input, other)


def floor_div(x: Operand, y: Operand) -> Tensor:
    """Return `x / y` rounded down."""
    return _core.floor_div(x, y)


def truncate_div(x: Operand, y: Operand) -> Tensor:
    """Return `x / y` rounded towards zero."""
    return _core.trunc_div(x, y)


def remainder(input: Operand, other: Operand) -> Tensor:
    """Return the remainder that has the sign of `other`."""
    return _core.floor_mod(input, other)


def floor_mod(x: Operand, y: Operand) -> Tensor:
    """Return the remainder that has the sign of `y`."""
    return _core.floor_mod(x, y)


def fmod(input: Operand, other: Operand) -> Tensor:
    """Return the remainder that has the sign of `input`."""
    return _core.trunc_mod(input, other)


def truncate_mod(x: Operand, y: Operand) -> Tensor:
    """Return the remainder that has the sign of `x`."""
    return _core.trunc_mod(x, y)


def pow(input: Operand, exponent: Operand) -> Tensor:
    """Return `input ** exponent`.

    The operands broadcast to one shape and promote to one dtype. Either may be a number. A negative
    base with a fractional exponent gives NaN.

    >>> x = Tensor([1.0, 3.0])
    >>> ops.pow(x, 2).tolist()
    [1.0, 9.0]
    >>> ops.Pow()(Tensor([2, 3]), Tensor([3, 2])).tolist()
    [8, 9]
    """
    return _core.pow(input, exponent)


@own_precision
def float_power(input: Operand, exponent: Operand) -> Tensor:
    """Return `input ** exponent`, computed in float64."""
    operands = input, exponent
    if not any(isinstance(x, Tensor) for x in operands):
        raise TypeError(check.rule("float_power", "one of the operands must be a Tensor"))
    return _core.pow(*(precise(x) if isinstance(x, Tensor) else x for x in operands))


@own_precision
def ldexp(x: Tensor, other: Tensor) -> Tensor:
    """Return `x * 2 ** other`."""
    x, other = promoted(x, other)
    return narrowed(wide(x) * _core.pow(2.0, wide(other)), x)


def maximum(input: Operand, other: Operand) -> Tensor:
    """Return the larger of each pair, or NaN if either is.

    The operands broadcast to one shape and promote to one dtype. Either may be a number. For the
    largest element of one tensor, see `ops.amax`.

    >>> x = Tensor([1.0, 4.0])
    >>> ops.maximum(x, 2).tolist()
    [2.0, 4.0]
    >>> ops.Maximum()(x, Tensor([3.0, 0.0])).tolist()
    [3.0, 4.0]
    """
    return _core.maximum(input, other)


def minimum(input: Operand, other: Operand) -> Tensor:
    """Return the smaller of each pair, or NaN if either is.

    The operands broadcast to one shape and promote to one dtype. Either may be a number. For the
    smallest element of one tensor, see `ops.amin`.

    >>> x = Tensor([1.0, 4.0])
    >>> ops.minimum(x, 2).tolist()
    [1.0, 2.0]
    >>> ops.Minimum()(x, Tensor([3.0, 0.0])).tolist()
    [1.0, 0.0]
    """
    return _core.minimum(input, other)


def fmax(input: Tensor, other: Tensor) -> Tensor:
    """Return the larger of each pair, passing over NaN."""
    return _core.where((input >= other) | (other != other), input, other)


def fmin(input: Tensor, other: Tensor) -> Tensor:
    """Return the smaller of each pair, passing over NaN."""
    return _core.where((input <= other) | (other != other), input, other)


@_primitive
def DivNoNan(x1: Operand, x2: Operand) -> Tensor:
    """Return `x1 / x2`, but zero wherever `x2` is zero."""
    x1, x2 = promoted(x1, x2)
    zero = x2 == 0
    return _core.where(zero, False, tensor_div(x1, _core.where(zero, True, x2)))


@_primitive
def MulNoNan(x: Operand, y: Operand) -> Tensor:
    """Return `x * y`, but zero wherever `y` is zero."""
    x, y = promoted(x, y)
    return _core.where((y == 0) & (x - x != 0), False, x) * y


def xdivy(x: Operand, y: Operand) -> Tensor:
    """Return `x / y`, but zero wherever `x` is zero."""
    zero = _core.equal(x, 0)
    return _core.where(zero, 0, _core.div(x, _core.where(zero, 1, promoted(x, y)[1])))


def xlogy(input: Operand, other: Operand) -> Tensor:
    """Return `input * log(other)`, but zero wherever `input` is zero and `other` is a number."""
    x, y = promoted(input, other)
    has_no_logarithm = (y <= 0) | (y == float("inf"))
    return x * _core.log(_core.where((x == 0) & has_no_logarithm, 1, y))


@_primitive
def SquaredDifference(x: Operand, y: Operand) -> Tensor:
    """Return `(x - y) ** 2`."""
    return _core.square(_core.sub(x, y))


def lerp(input: Tensor, end: Tensor, weight: Operand) -> Tensor:
    """Return the point that is the fraction `weight` of the way from `input` to `end`."""
    return _core.lerp(input, end, weight)


def _factor(value: Operand, a: Operand, b: Operand) -> Operand:
    """Return `value` so that it does not change the dtype of a product of `a` and `b`."""
    dtype = _core.result_type(a, b)
    if isinstance(value, Tensor):
        return _core.cast(value, dtype)
    return value if dtype in INEXACT else _core.tensor_like(value, promoted(a, b)[0])


def addcmul(input: Tensor, tensor1: Tensor, tensor2: Tensor, value: Operand = 1) -> Tensor:
    """Return `input + value * tensor1 * tensor2`."""
    return _core.addcmul(input, tensor1, tensor2, _factor(value, tensor1, tensor2))


def addcdiv(input: Tensor, tensor1: Tensor, tensor2: Tensor, value: Operand = 1) -> Tensor:
    """Return `input + value * tensor1 / tensor2`."""
    factor = _factor(value, tensor1, tensor2)
    if _core.result_type(tensor1, tensor2) in INEXACT:
        return _core.addcdiv(input, tensor1, tensor2, factor)
    return input + _core.trunc_div(tensor1, tensor2) * factor


def addn(x: Sequence[Tensor]) -> Tensor:
    """Return the sum of tensors that have one shape and one dtype."""
    if not check.typed("AddN", "x", x, tuple, list):
        raise ValueError(check.rule("AddN", "there must be at least one input"))
    for term in x:
        if check.typed("AddN", "x", term, Tensor).dtype is not x[0].dtype:
            found = f"{x[0].dtype} and {term.dtype}"
            raise TypeError(check.rule("AddN", f"the dtypes must agree, but got {found}"))
        if term.shape != x[0].shape:
            found = f"{x[0].shape} and {term.shape}"
            raise ValueError(check.rule("AddN", f"the shapes must agree, but got {found}"))
    return _total(*x) if len(x) > 1 else _core.clone(x[0])


@rounded_once
def _total(*terms: Tensor) -> Tensor:
    return functools.reduce(_core.add, terms)


accumulate_n = addn
divide = div
floordiv = tensor_floordiv = floor_divide
floormod = tensor_mod = floor_mod
multiply = tensor_mul = tensor_muls = mul
pows = tensor_pow = pow
tensor_add = add
tensor_sub = sub

Add = AddV2 = TensorAdd = _primitive(add, "Add")
Sub = _primitive(sub, "Sub")
Mul = _primitive(mul, "Mul")
Div = _primitive(true_divide, "Div")
RealDiv = _primitive(tensor_div, "RealDiv")
FloorDiv = _primitive(floor_divide, "FloorDiv")
TruncateDiv = _primitive(truncate_div, "TruncateDiv")
FloorMod = _primitive(floor_mod, "FloorMod")
Mod = _primitive(truncate_mod, "Mod")
TruncateMod = _primitive(truncate_mod, "TruncateMod")
Pow = _primitive(pow, "Pow")
Maximum = _primitive(maximum, "Maximum")
Minimum = _primitive(minimum, "Minimum")
Fmax = _primitive(fmax, "Fmax")
Fmin = _primitive(fmin, "Fmin")
Xdivy = _primitive(xdivy, "Xdivy")
Xlogy = _primitive(xlogy, "Xlogy")
Lerp = _primitive(lerp, "Lerp")
LerpScalar = _primitive(lerp, "LerpScalar")
Addcmul = _primitive(addcmul, "Addcmul")
Addcdiv = _primitive(addcdiv, "Addcdiv")
AddN = _primitive(addn, "AddN")
AccumulateNV2 = _primitive(addn, "AccumulateNV2")


class _Methods(TensorMethods):
    subtract = subtract
    mul = mul
    div = divide = div
    floor_divide = floor_divide
    fmod = fmod
    pow = pow
    ldexp = ldexp
    maximum = maximum
    minimum = minimum
    fmax = fmax
    fmin = fmin
    xdivy = xdivy
    xlogy = xlogy
    lerp = lerp
    addcmul = addcmul
    addcdiv = addcdiv

    def add(self: Tensor, other: Operand, *, alpha: float = 1) -> Tensor:
        """Return `self + alpha * other`."""
        return _core.add(self, other) if alpha == 1 else add_multiple(self, other, alpha=alpha)

    def sub(
        self: Tensor, other: Operand = OMITTED, *, alpha: float = 1, y: Operand = OMITTED
    ) -> Tensor:
        """Return `self - alpha * other`. `y` is the former name of `other`."""
        return subtract(self, other if y is None else y, alpha=alpha)

    def float_power(self: Tensor, other: Operand) -> Tensor:
        """Return `self ** other`, computed in float64."""
        return float_power(self, other)

    def multiply(self: Tensor, value: Operand) -> Tensor:
        """Return `self * value`."""
        return _core.mul(self, value)

    def true_divide(self: Tensor, other: Operand) -> Tensor:
        """Return `self / other`. Integers give float32."""
        return _core.div(self, other)

    def remainder(self: Tensor, other: Operand = OMITTED, *, divisor: Operand = OMITTED) -> Tensor:
        """Return the remainder that has the sign of `other`, formerly called `divisor`."""
        return _core.floor_mod(self, other if divisor is None else divisor)

    add_ = _in_place(add, "add")
    sub_ = _in_place(sub, "sub")
    mul_ = _in_place(mul, "mul")
    div_ = _in_place(div)
    floor_divide_ = _in_place(floor_divide)
    remainder_ = _in_place(remainder)
