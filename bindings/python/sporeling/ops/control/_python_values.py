"""Python's own numbers, containers and control flow, under the names of MindSpore's compiler."""

import math
import operator
from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any, TypeVar

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._types import Axes, DTypeLike
from sporeling.common.tensor import Tensor
from sporeling.ops.primitive import _primitive

_Value = TypeVar("_Value")
_Key = TypeVar("_Key")
_Function = Callable[..., Any]

bool_and = operator.and_
bool_not = operator.not_
bool_or = operator.or_
dict_getitem = list_getitem = tuple_getitem = operator.getitem
is_ = operator.is_
is_not = operator.is_not
list_len = tuple_len = len
scalar_add = string_concat = operator.add
scalar_div = operator.truediv
scalar_eq = bool_eq = list_equal = string_eq = tuple_equal = operator.eq
scalar_floordiv = operator.floordiv
scalar_ge = operator.ge
scalar_gt = operator.gt
scalar_le = operator.le
scalar_lt = operator.lt
scalar_mod = operator.mod
scalar_mul = operator.mul
scalar_ne = operator.ne
scalar_pow = operator.pow
scalar_sub = operator.sub
scalar_uadd = operator.pos
scalar_usub = operator.neg
shape_mul = math.prod


def scalar_log(x: float) -> float:
    """Return the natural logarithm of a number."""
    return math.log(x)


def scalar_max(x: float, y: float) -> float:
    """Return the larger number."""
    return max(x, y)


def scalar_min(x: float, y: float) -> float:
    """Return the smaller number."""
    return min(x, y)


def array_to_scalar(x: Tensor) -> float:
    """Return the only element as a Python number."""
    return _core.item(x)


def make_tuple(*items: object) -> tuple[Any, ...]:
    """Return the arguments as a tuple."""
    return items


def make_list(*items: _Value) -> list[_Value]:
    """Return the arguments as a list."""
    return list(items)


def make_dict(keys: Sequence[_Key], values: Sequence[_Value]) -> dict[_Key, _Value]:
    """Return the dict that pairs the keys with the values."""
    return dict(zip(keys, values, strict=True))


def make_range(*bounds: int) -> tuple[int, ...]:
    """Return `range(*bounds)` as a tuple.

    >>> ops.make_range(3), ops.make_range(1, 6, 2)
    ((0, 1, 2), (1, 3, 5))
    """
    return tuple(range(*bounds))


def make_slice(*bounds: int | None) -> slice:
    """Return `slice(*bounds)`."""
    return slice(*bounds)


def in_dict(key: object, mapping: Container[object]) -> bool:
    """Return `key in mapping`."""
    return key in mapping


def not_in_dict(key: object, mapping: Container[object]) -> bool:
    """Return `key not in mapping`."""
    return key not in mapping


def tuple_setitem(items: Sequence[_Value], index: int, value: _Value) -> tuple[_Value, ...]:
    """Return the items as a tuple, with `value` at `index`."""
    changed = list(items)
    changed[index] = value
    return tuple(changed)


def tuple_reversed(items: Sequence[_Value]) -> tuple[_Value, ...]:
    """Return the items in reverse order."""
    return tuple(reversed(items))


def tuple_div(dividends: Sequence[int], divisors: Sequence[int]) -> tuple[int, ...]:
    """Divide one shape by another, size by size."""
    return tuple(a // b for a, b in zip(dividends, divisors, strict=True))


def reduced_shape(shape: Sequence[int], axis: Axes) -> tuple[int, ...]:
    """Return the shape that a reduction over `axis` leaves if it keeps its axes."""
    axes = _core.wrap_axes("reduced_shape", axis, len(shape))
    return tuple(1 if i in axes or not axes else size for i, size in enumerate(shape))


def switch(condition: object, if_true: _Value, if_false: _Value) -> _Value:
    """Return one of two values."""
    return if_true if condition else if_false


def typeof(x: object) -> mstype.Type:
    """Return the type of a value."""
    return mstype.get_py_obj_dtype(x)


def isconstant(x: object) -> bool:
    """Return True: every value is known when an operator runs."""
    return True


def is_sequence_value_unknown(shape: Sequence[object]) -> bool:
    """Return False: no shape is open when an operator runs."""
    return False


is_sequence_shape_unknown = is_sequence_value_unknown


def mixed_precision_cast(dst_dtype: DTypeLike, x: object) -> Any:
    """Cast the floating tensors in `x`, which may nest, and leave all else as it is."""
    if isinstance(x, tuple | list):
        return tuple(mixed_precision_cast(dst_dtype, item) for item in x)
    return _core.cast(x, dst_dtype) if isinstance(x, Tensor) and x.dtype.is_floating_point else x


@_primitive
def ForiLoop(
    lower: int | Tensor,
    upper: int | Tensor,
    loop_func: _Function,
    init_val: object,
    unroll: bool = True,
) -> Any:
    """Replace a value by `loop_func(i, value)` for each i from `lower` up to `upper`."""
    check.function("ForiLoop", "loop_func", loop_func)
    for i in range(lower, upper):
        init_val = loop_func(i, init_val)
    return init_val


@_primitive
def WhileLoop(cond_func: _Function, loop_func: _Function, init_val: object) -> Any:
    """Replace a value by `loop_func(value)` for as long as `cond_func(value)` holds."""
    while cond_func(init_val):
        init_val = loop_func(init_val)
    return init_val


@_primitive
def Scan(
    loop_func: _Function,
    init: object,
    xs: Iterable[object] | None,
    length: int | None = None,
    unroll: bool = True,
) -> tuple[Any, list[Any]]:
    """Run `carry, y = loop_func(carry, x)` over `xs`. Return the last carry and every y."""
    outputs = []
    for x in [None] * check.integer("Scan", "length", length) if xs is None else xs:
        init, y = loop_func(init, x)
        outputs.append(y)
    return init, outputs
