"""Primitives on Python's numbers, which MindSpore's compiler uses for them."""

import math
import operator
from collections.abc import Callable

from sporeling.ops.primitive import _Described, _primitive, _Result


def unary(name: str, function: Callable[..., _Result], result: str) -> type[_Described[_Result]]:
    """Make an operator class from a built-in function of one value."""

    def run(x: object) -> _Result:
        return function(x)

    run.__doc__ = f"Return {result}."
    return _primitive(run, name)


def binary(name: str, function: Callable[..., _Result], result: str) -> type[_Described[_Result]]:
    """Make an operator class from a built-in function of two values."""

    def run(x: object, y: object) -> _Result:
        return function(x, y)

    run.__doc__ = f"Return {result}."
    return _primitive(run, name)


ScalarAdd = binary("ScalarAdd", operator.add, "`x + y`")
ScalarBool = unary("ScalarBool", bool, "`bool(x)`")
ScalarDiv = binary("ScalarDiv", operator.truediv, "`x / y`")
ScalarEq = binary("ScalarEq", operator.eq, "`x == y`")
ScalarFloorDiv = binary("ScalarFloorDiv", operator.floordiv, "`x // y`")
ScalarGe = binary("ScalarGe", operator.ge, "`x >= y`")
ScalarGt = binary("ScalarGt", operator.gt, "`x > y`")
ScalarLe = binary("ScalarLe", operator.le, "`x <= y`")
ScalarLog = unary("ScalarLog", math.log, "the natural logarithm")
ScalarLt = binary("ScalarLt", operator.lt, "`x < y`")
ScalarMax = binary("ScalarMax", max, "the larger number")
ScalarMin = binary("ScalarMin", min, "the smaller number")
ScalarMod = binary("ScalarMod", operator.mod, "`x % y`")
ScalarMul = binary("ScalarMul", operator.mul, "`x * y`")
ScalarPow = binary("ScalarPow", operator.pow, "`x ** y`")
ScalarSub = binary("ScalarSub", operator.sub, "`x - y`")
ScalarUadd = unary("ScalarUadd", operator.pos, "`+x`")
ScalarUsub = unary("ScalarUsub", operator.neg, "`-x`")
bit_and = binary("bit_and", operator.and_, "`x & y`")
bit_or = binary("bit_or", operator.or_, "`x | y`")
bool_not = unary("bool_not", operator.not_, "`not x`")
