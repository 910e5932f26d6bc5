"""Comparisons, logic, tests for special values, and the choice between two operands."""

import math
from collections.abc import Sequence

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._methods import TensorMethods
from sporeling.common._modes import own_precision
from sporeling.common._types import OMITTED, Operand
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._numeric import FLOATS, LIMITS, floating, promoted, tensor, wide
from sporeling.ops.primitive import _primitive


def equal(input: Operand, other: Operand) -> Tensor:
    """Return where `input == other`.

    The operands broadcast, and either may be a number. The result holds booleans. NaN equals
    nothing. `mint.equal` gives one bool for whole tensors instead.

    >>> x = Tensor([1, 2, 3])
    >>> ops.equal(x, 2).tolist()
    [False, True, False]
    >>> ops.Equal()(x, 2).tolist()
    [False, True, False]
    """
    return _core.equal(input, other)


def not_equal(input: Operand, other: Operand) -> Tensor:
    """Return where `input != other`.

    The operands broadcast, and either may be a number. The result holds booleans. NaN differs from
    everything.

    >>> x = Tensor([1, 2, 3])
    >>> ops.not_equal(x, 2).tolist()
    [True, False, True]
    >>> ops.NotEqual()(x, 2).tolist()
    [True, False, True]
    """
    return _core.not_equal(input, other)


def less(input: Operand, other: Operand) -> Tensor:
    """Return where `input < other`.

    The operands broadcast, and either may be a number. The result holds booleans.

    >>> x = Tensor([1, 2, 3])
    >>> ops.less(x, 2).tolist()
    [True, False, False]
    >>> ops.Less()(x, 2).tolist()
    [True, False, False]
    """
    return _core.less(input, other)


def less_equal(input: Operand, other: Operand) -> Tensor:
    """Return where `input <= other`.

    The operands broadcast, and either may be a number. The result holds booleans.

    >>> x = Tensor([1, 2, 3])
    >>> ops.less_equal(x, 2).tolist()
    [True, True, False]
    >>> ops.LessEqual()(x, 2).tolist()
    [True, True, False]
    """
    return _core.less_equal(input, other)


def greater(input: Operand, other: Operand) -> Tensor:
    """Return where `input > other`.

    The operands broadcast, and either may be a number. The result holds booleans.

    >>> x = Tensor([1, 2, 3])
    >>> ops.greater(x, 2).tolist()
    [False, False, True]
    >>> ops.Greater()(x, 2).tolist()
    [False, False, True]
    """
    return _core.greater(input, other)


def greater_equal(input: Operand, other: Operand) -> Tensor:
    """Return where `input >= other`.

    The operands broadcast, and either may be a number. The result holds booleans.

    >>> x = Tensor([1, 2, 3])
    >>> ops.greater_equal(x, 2).tolist()
    [False, True, True]
    >>> ops.GreaterEqual()(x, 2).tolist()
    [False, True, True]
    """
    return _core.greater_equal(input, other)


def logical_and(input: Operand, other: Operand) -> Tensor:
    """Return where both are true, that is, not zero.

    The operands broadcast, and the result holds booleans.

    >>> x = Tensor([1, 2, 3])
    >>> ops.logical_and(x > 1, x < 3).tolist()
    [False, True, False]
    >>> ops.LogicalAnd()(x > 1, x < 3).tolist()
    [False, True, False]
    """
    return _core.logical_and(input, other)


def logical_or(input: Operand, other: Operand) -> Tensor:
    """Return where either is true, that is, not zero."""
    return _core.logical_or(input, other)


def logical_xor(input: Operand, other: Operand) -> Tensor:
    """Return where exactly one is true, that is, not zero."""
    return _core.logical_xor(input, other)


def logical_not(input: Tensor) -> Tensor:
    """Return where `input` is false or zero."""
    return _core.logical_not(input)


def where(condition: Tensor, input: Operand, other: Operand) -> Tensor:
    """Return `input` where `condition` holds, and `other` elsewhere.

    All three broadcast to one shape, and the two choices may be numbers. Both are computed
    everywhere, so an infinite slope in the one not chosen can still make a gradient NaN.

    >>> x = Tensor([-1.0, 2.0])
    >>> ops.where(x > 0, x, 0).tolist()
    [0.0, 2.0]
    >>> ops.Select()(x > 0, x, -x).tolist()
    [1.0, 2.0]
    """
    return _core.where(condition, input, other)


def isnan(input: Tensor) -> Tensor:
    """Return where `input` is NaN."""
    return _core.not_equal(tensor("IsNan", input), input)


def isinf(input: Tensor) -> Tensor:
    """Return where `input` is infinite."""
    if tensor("IsInf", input).dtype.is_complex:
        return _core.any(isinf(_core.view_as_real(input)), -1, False)
    return _core.abs(input) == math.inf


def isposinf(input: Tensor) -> Tensor:
    """Return where `input` is plus infinity."""
    return tensor("isposinf", input) == math.inf


def isneginf(input: Tensor) -> Tensor:
    """Return where `input` is minus infinity."""
    return tensor("isneginf", input) == -math.inf


def isfinite(input: Tensor) -> Tensor:
    """Return where `input` is neither infinite nor NaN."""
    if tensor("IsFinite", input).dtype.is_complex:
        return _core.all(isfinite(_core.view_as_real(input)), -1, False)
    return _core.abs(input) < math.inf


def isreal(input: Tensor) -> Tensor:
    """Return where the imaginary part is zero."""
    if tensor("isreal", input).dtype.is_complex:
        return _core.imag(input) == 0
    return _core.full(input.shape, True, mstype.bool_, input)


def is_nonzero(input: Tensor) -> bool:
    """Return whether the only element is not zero."""
    if tensor("is_nonzero", input).size != 1:
        found = input.shape
        raise ValueError(check.rule("is_nonzero", f"one element is needed, but got shape {found}"))
    return bool(input)


@own_precision
def isclose(
    input: Tensor, other: Tensor, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False
) -> Tensor:
    """Return where `input` is within `atol + rtol * abs(other)` of `other`."""
    rtol, atol = check.number("IsClose", "rtol", rtol, 0), check.number("IsClose", "atol", atol, 0)
    a, b = promoted(input, other)
    same = a == b
    if check.typed("IsClose", "equal_nan", equal_nan, bool):
        same = same | (isnan(a) & isnan(b))
    if not a.dtype.is_complex:
        a, b = (wide(x) if x.dtype in FLOATS else _core.cast(x, mstype.float64) for x in (a, b))
    distance = _core.abs(a - b)
    return same | ((distance <= atol + rtol * _core.abs(b)) & (distance < math.inf))


def allclose(
    input: Tensor, other: Tensor, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False
) -> bool:
    """Return whether `isclose` holds everywhere."""
    return bool(_core.all(isclose(input, other, rtol, atol, equal_nan), None, False))


def approximate_equal(x: Tensor, y: Tensor, tolerance: float = 1e-05) -> Tensor:
    """Return where `x` and `y` differ by less than `tolerance`."""
    return _core.abs(_core.sub(x, y)) < check.number("ApproximateEqual", "tolerance", tolerance)


@_primitive
def EqualCount(x: Tensor, y: Tensor) -> Tensor:
    """Return how many pairs are equal, with shape (1,) and the dtype of `x`."""
    count = _core.sum(_core.cast(_core.equal(x, y), mstype.int64), None, False)
    return _core.cast(_core.reshape(count, 1), x.dtype)


def heaviside(input: Tensor, values: Tensor) -> Tensor:
    """Return 0 where `input` is negative, 1 where it is positive, and `values` at zero."""
    return _core.where(tensor("Heaviside", input) == 0, values, _core.relu(_core.sign(input)))


def nan_to_num(
    input: Tensor,
    nan: float | None = None,
    posinf: float | None = None,
    neginf: float | None = None,
) -> Tensor:
    """Replace NaN and the infinities: by default with zero and the dtype's finite extremes."""
    if tensor("NanToNum", input).dtype.is_complex:
        parts = nan_to_num(_core.view_as_real(input), nan, posinf, neginf)
        return _core.make_complex(parts[..., 0], parts[..., 1])
    if input.dtype not in FLOATS:
        return _core.clone(input)
    largest = LIMITS[input.dtype][1]
    high, low = largest if posinf is None else posinf, -largest if neginf is None else neginf
    return _core.nan_to_num(input, 0 if nan is None else nan, high, low)


def _has_overflow(x: Tensor) -> Tensor:
    return _core.logical_not(_core.all(isfinite(x), None, False))


@_primitive
def FloatStatus(x: Tensor) -> Tensor:
    """Return [1.0] if any element is infinite or NaN, and [0.0] otherwise.

    The result is float32, whatever the dtype of `x`. Loss scaling sums it over the gradients.

    >>> status = ops.FloatStatus()
    >>> status(Tensor([1.0, 2.0])).tolist(), status(Tensor([1.0, np.inf])).tolist()
    ([0.0], [1.0])
    """
    return _core.cast(_core.reshape(_has_overflow(x), 1), mstype.float32)


@_primitive
def AllFinite(tensors: Sequence[Tensor]) -> Tensor:
    """Return true if an element of the tensors is infinite or NaN, which is to say on overflow."""
    return _core.any(_core.stack([_has_overflow(x) for x in tensors], 0), None, False)


def eps(x: Tensor) -> Tensor:
    """Return a tensor like `x` that holds the gap between 1 and the next float of its dtype."""
    return _core.full_like(x, LIMITS[floating("Eps", x).dtype][0])


eq = equal
ne = not_equal
lt = tensor_lt = less
le = tensor_le = less_equal
gt = tensor_gt = greater
ge = tensor_ge = greater_equal
select = where

Equal = _primitive(equal, "Equal")
NotEqual = _primitive(not_equal, "NotEqual")
Less = _primitive(less, "Less")
LessEqual = _primitive(less_equal, "LessEqual")
Greater = _primitive(greater, "Greater")
GreaterEqual = _primitive(greater_equal, "GreaterEqual")
LogicalAnd = _primitive(logical_and, "LogicalAnd")
LogicalOr = _primitive(logical_or, "LogicalOr")
LogicalXor = _primitive(logical_xor, "LogicalXor")
LogicalNot = _primitive(logical_not, "LogicalNot")
Select = _primitive(where, "Select")
IsNan = _primitive(isnan, "IsNan")
IsInf = _primitive(isinf, "IsInf")
IsFinite = _primitive(isfinite, "IsFinite")
Heaviside = _primitive(heaviside, "Heaviside")
Eps = _primitive(eps, "Eps")
IsClose = _primitive(isclose, "IsClose", attributes_from="rtol")
ApproximateEqual = _primitive(approximate_equal, "ApproximateEqual", attributes_from="tolerance")
NanToNum = _primitive(nan_to_num, "NanToNum", attributes_from="nan")


class _Methods(TensorMethods):
    equal = eq = equal
    not_equal = ne = not_equal
    less = lt = less
    less_equal = le = less_equal
    greater = gt = greater
    greater_equal = ge = greater_equal
    logical_and = check.renamed(y="other")(logical_and)
    logical_or = check.renamed(y="other")(logical_or)
    logical_xor = logical_xor
    logical_not = logical_not
    isnan = isnan
    isinf = isinf
    isposinf = isposinf
    isneginf = isneginf
    isfinite = isfinite
    isreal = isreal
    allclose = allclose
    heaviside = heaviside
    nan_to_num = nan_to_num

    def where(
        self: Tensor, condition: Tensor, y: Operand = OMITTED, *, other: Operand = OMITTED
    ) -> Tensor:
        """Return this tensor where `condition` holds, and `y`, or `other`, elsewhere."""
        return _core.where(condition, self, y if other is None else other)

    def isclose(
        self: Tensor,
        other: Tensor = OMITTED,
        rtol: float = 1e-05,
        atol: float = 1e-08,
        equal_nan: bool = False,
        *,
        x2: Tensor = OMITTED,
    ) -> Tensor:
        """Return where this tensor is close to `other`, formerly called `x2`."""
        return isclose(self, other if x2 is None else x2, rtol, atol, equal_nan)

    def approximate_equal(self: Tensor, other: Tensor, tolerance: float = 1e-05) -> Tensor:
        """Return where this tensor and `other` differ by less than `tolerance`."""
        return approximate_equal(self, other, tolerance)
