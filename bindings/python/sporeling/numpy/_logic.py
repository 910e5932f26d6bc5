"""Comparisons, tests of elements, and sets."""

import numbers

from sporeling import _core, ops
from sporeling.common import dtype as mstype
from sporeling.common._types import MaybeDType, Operand, Outputs, Pair
from sporeling.common.tensor import Tensor
from sporeling.numpy._elementwise import _binary, _unary
from sporeling.numpy._operands import as_indices, as_tensor, as_vector, converted, unified
from sporeling.ops.indexing._sets import _as_rows, _groups, _isin


def _truths(a: Operand, b: Operand) -> Pair:
    return as_tensor(a, bool), as_tensor(b, bool)


equal = _binary("equal", _core.equal, "`x1 == x2`")
not_equal = _binary("not_equal", _core.not_equal, "`x1 != x2`")
less = _binary("less", _core.less, "`x1 < x2`")
less_equal = _binary("less_equal", _core.less_equal, "`x1 <= x2`")
greater = _binary("greater", _core.greater, "`x1 > x2`")
greater_equal = _binary("greater_equal", _core.greater_equal, "`x1 >= x2`")
logical_and = _binary("logical_and", _core.logical_and, "where neither is zero", _truths)
logical_or = _binary("logical_or", _core.logical_or, "where either is not zero", _truths)
logical_xor = _binary("logical_xor", _core.logical_xor, "where just one is zero", _truths)
isnan = _unary("isnan", ops.isnan, "where `x` is NaN")
isinf = _unary("isinf", ops.isinf, "where `x` is infinite")
isfinite = _unary("isfinite", ops.isfinite, "where `x` is neither infinite nor NaN")
signbit = _unary("signbit", ops.signbit, "where `x` has a minus sign")


def logical_not(a: Operand, dtype: MaybeDType = None) -> Tensor:
    """Return where `a` is zero."""
    return converted(_core.logical_not(as_tensor(a, bool)), dtype)


def isposinf(x: Operand) -> Tensor:
    """Return where `x` is plus infinity."""
    return ops.isposinf(as_tensor(x))


def isneginf(x: Operand) -> Tensor:
    """Return where `x` is minus infinity."""
    return ops.isneginf(as_tensor(x))


def isscalar(element: object) -> bool:
    """Return whether this is a number or a string. A tensor never is."""
    return isinstance(element, numbers.Number | str)


def isclose(
    a: Operand, b: Operand, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False
) -> Tensor:
    """Return where `abs(a - b) <= atol + rtol * abs(b)`."""
    a, b = unified(a, b)
    return ops.isclose(a, b, rtol, atol, equal_nan)


def array_equal(a1: Operand, a2: Operand, equal_nan: bool = False) -> Tensor:
    """Return whether the shapes and all the elements are equal."""
    a, b = unified(a1, a2)
    if a.shape != b.shape:
        return _core.full((), False, mstype.bool_, a)
    return _core.all((a == b) | ((a != a) & (b != b)) if equal_nan else a == b, None, False)


def array_equiv(a1: Operand, a2: Operand) -> Tensor:
    """Return whether the shapes broadcast and all the elements are then equal."""
    a, b = unified(a1, a2)
    if all(m == n or 1 in (m, n) for m, n in zip(a.shape[::-1], b.shape[::-1], strict=False)):
        return _core.all(a == b, None, False)
    return _core.full((), False, mstype.bool_, a)


def isin(element: Operand, test_elements: Operand, invert: bool = False) -> Tensor:
    """Return where an element is among `test_elements`, or with `invert` where it is not."""
    found = _isin(*unified(element, test_elements))
    return ~found if invert else found


def in1d(ar1: Operand, ar2: Operand, invert: bool = False) -> Tensor:
    """Return `isin` as a vector."""
    return isin(as_vector(ar1), ar2, invert)


def unique(x: Operand, return_inverse: bool = False) -> Outputs:
    """Return the distinct elements in order of appearance, and if asked each element's place."""
    values, places = ops.unique(as_vector(x))
    return (values, places) if return_inverse else values


def _firsts(x: Tensor) -> Tensor:
    """Return where each distinct element first occurs, from the smallest element up."""
    return _groups(_as_rows(x, None))[0]


def intersect1d(
    ar1: Operand, ar2: Operand, assume_unique: bool = False, return_indices: bool = False
) -> Outputs:
    """Return the elements that both have, in order, and if asked where each first has them."""
    a, b = unified(as_vector(ar1), as_vector(ar2))
    in_a, in_b = (_firsts(x) for x in (a, b))
    in_a, in_b = in_a[_isin(a[in_a], b)], in_b[_isin(b[in_b], a)]
    return (a[in_a], as_indices(in_a), as_indices(in_b)) if return_indices else a[in_a]


def setdiff1d(ar1: Operand, ar2: Operand, assume_unique: bool = False) -> Tensor:
    """Return the elements of `ar1` that `ar2` lacks: in order and once, unless `assume_unique`."""
    a = as_vector(ar1)
    a = a if assume_unique else a[_firsts(a)]
    return a[isin(a, ar2, invert=True)]
