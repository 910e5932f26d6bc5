"""Functions of each element or pair of elements. Most are those of `ops`."""

from typing import Any

from sporeling import _arguments as check
from sporeling import _core, ops
from sporeling.common.tensor import Tensor
from sporeling.ops.elementwise._arithmetic import (
    add_multiple,
    div,
    divide,
    float_power,
    floor_divide,
    fmod,
    lerp,
    maximum,
    minimum,
    mul,
    pow,
    remainder,
    xlogy,
)
from sporeling.ops.elementwise._arithmetic import subtract as sub
from sporeling.ops.elementwise._bitwise import bitwise_and, bitwise_not, bitwise_or, bitwise_xor, gcd
from sporeling.ops.elementwise._clipping import clamp, clip
from sporeling.ops.elementwise._comparison import (
    allclose,
    eq,
    ge,
    greater,
    greater_equal,
    gt,
    isclose,
    isfinite,
    isinf,
    isneginf,
    le,
    less,
    less_equal,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
    lt,
    nan_to_num,
    ne,
    not_equal,
)
from sporeling.ops.elementwise._complex import imag, polar, real
from sporeling.ops.elementwise._composed_math import exp2, log2, log10, logaddexp, logaddexp2, sinc
from sporeling.ops.elementwise._elementary import (
    abs,
    acos,
    acosh,
    arccos,
    arccosh,
    arcsin,
    arcsinh,
    arctan,
    arctan2,
    arctanh,
    asin,
    asinh,
    atan,
    atan2,
    atanh,
    ceil,
    cos,
    cosh,
    erf,
    erfc,
    erfinv,
    exp,
    expm1,
    floor,
    log,
    log1p,
    neg,
    negative,
    reciprocal,
    round,
    rsqrt,
    sign,
    sin,
    sinh,
    square,
    tan,
    trunc,
)
from sporeling.ops.elementwise._elementary import trunc as fix

__all__ = [
    "abs",
    "acos",
    "acosh",
    "add",
    "addcdiv",
    "addcmul",
    "allclose",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "bitwise_and",
    "bitwise_not",
    "bitwise_or",
    "bitwise_xor",
    "ceil",
    "clamp",
    "clip",
    "cos",
    "cosh",
    "div",
    "divide",
    "eq",
    "equal",
    "erf",
    "erfc",
    "erfinv",
    "exp",
    "exp2",
    "expm1",
    "fix",
    "float_power",
    "floor",
    "floor_divide",
    "fmod",
    "frac",
    "gcd",
    "ge",
    "greater",
    "greater_equal",
    "gt",
    "imag",
    "isclose",
    "isfinite",
    "isinf",
    "isnan",
    "isneginf",
    "le",
    "lerp",
    "less",
    "less_equal",
    "log",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
    "logaddexp2",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "lt",
    "maximum",
    "minimum",
    "mul",
    "nan_to_num",
    "ne",
    "neg",
    "negative",
    "not_equal",
    "polar",
    "pow",
    "real",
    "reciprocal",
    "remainder",
    "round",
    "rsqrt",
    "sign",
    "sin",
    "sinc",
    "sinh",
    "sqrt",
    "square",
    "sub",
    "tan",
    "trunc",
    "where",
    "xlogy",
]  # fmt: skip


def add(input: Any, other: Any, *, alpha: float = 1) -> Tensor:
    """Return `input + alpha * other`."""
    return add_multiple(input, other, alpha=alpha)


def sqrt(input: Tensor) -> Tensor:
    """Return the square roots."""
    return _core.sqrt(input)


def frac(input: Tensor) -> Tensor:
    """Return what is left of each element without its whole part."""
    return ops.frac(input)


def isnan(tensor: Tensor) -> Tensor:
    """Return where `tensor` is NaN."""
    return ops.isnan(tensor)


def addcmul(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: float = 1) -> Tensor:
    """Return `input + value * tensor1 * tensor2`."""
    return ops.addcmul(input, tensor1, tensor2, value)


def addcdiv(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: float = 1) -> Tensor:
    """Return `input + value * tensor1 / tensor2`."""
    return ops.addcdiv(input, tensor1, tensor2, value)


def equal(input: Tensor, other: Tensor) -> bool:
    """Return whether the two have the same shape and the same elements."""
    first, second = (check.typed("equal", "input", x, Tensor).shape for x in (input, other))
    return first == second and bool(_core.all(input == other, None, False))


def where(condition: Tensor, input: Any = None, other: Any = None) -> Any:
    """Return `input` where `condition` holds, else `other`. Alone, it gives those coordinates."""
    if input is None and other is None:
        return ops.nonzero(condition, as_tuple=True)
    return _core.where(condition, input, other)
