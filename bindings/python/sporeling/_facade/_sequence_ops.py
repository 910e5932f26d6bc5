"""Primitives on Python's tuples and lists, which MindSpore's compiler uses for them."""

import math
import operator
from collections.abc import Sequence
from typing import Any, TypeVar

from sporeling import _core
from sporeling._facade._scalar_ops import binary, unary
from sporeling.common.tensor import Tensor
from sporeling.ops.elementwise._casting import TensorToTuple as TensorToTuple
from sporeling.ops.primitive import _primitive

_T = TypeVar("_T")
_Items = list[Any] | tuple[Any, ...]

InSequence = binary("InSequence", lambda item, items: item in items, "`x in y`")
ListAppend = binary("ListAppend", lambda items, item: [*items, item], "`[*x, y]`")
ListToTensor = binary("ListToTensor", Tensor, "the numbers `x` as a tensor of the dtype `y`")
ListToTuple = unary("ListToTuple", tuple, "`tuple(x)`")
SequenceAdd = binary("SequenceAdd", operator.add, "`x` followed by `y`")
SequenceAddN = unary("SequenceAddN", sum, "`sum(x)`")
SequenceCount = binary("SequenceCount", operator.countOf, "`x.count(y)`")
SequenceMax = unary("SequenceMax", max, "`max(x)`")
SequenceMin = unary("SequenceMin", min, "`min(x)`")
SequenceMul = binary("SequenceMul", operator.mul, "`x` repeated `y` times")
TensorToList = unary("TensorToList", Tensor.tolist, "a vector as a list")
TensorToScalar = unary("TensorToScalar", _core.item, "the only element as a number")
TupleToList = unary("TupleToList", lambda items: [*items], "`list(x)`")
TupleToTensor = binary("TupleToTensor", Tensor, "the numbers `x` as a tensor of the dtype `y`")
list_equal = tuple_equal = binary("tuple_equal", operator.eq, "`x == y`")
list_greater_equal = tuple_greater_equal = binary("tuple_greater_equal", operator.ge, "`x >= y`")
list_greater_than = tuple_greater_than = binary("tuple_greater_than", operator.gt, "`x > y`")
list_le = tuple_le = binary("tuple_le", operator.le, "`x <= y`")
list_lt = tuple_lt = binary("tuple_lt", operator.lt, "`x < y`")
sequence_len = unary("sequence_len", len, "`len(x)`")
shape_mul = unary("shape_mul", math.prod, "the product of the sizes")


@_primitive
def make_range(*bounds: int) -> range:
    """Return `range(*bounds)`."""
    return range(*bounds)


@_primitive
def ListInsert(items: list[_T], index: int, item: _T) -> list[_T]:
    """Return a new list with `item` before `index`."""
    return [*items[:index], item, *items[index:]]


@_primitive
def SequenceIndex(items: Sequence[_T], item: _T, start: int, end: int) -> int:
    """Return where `item` first is, from `start` up to `end`."""
    return items.index(item, start, end)


@_primitive
def SequenceSlice(items: Sequence[_T], start: int, stop: int, step: int) -> Sequence[_T]:
    """Return `items[start:stop:step]`."""
    return items[start:stop:step]


@_primitive
def SequenceSliceSetItem(items: _Items, values: _Items, start: int, stop: int, step: int) -> _Items:
    """Return a copy with `values` in a slice."""
    changed = list(items)
    changed[start:stop:step] = values
    return type(items)(changed)


@_primitive
def SequenceZerosLike(items: _Items) -> _Items:
    """Return a zero like each number or tensor."""
    return type(items)(_core.full_like(x, 0) if isinstance(x, Tensor) else type(x)() for x in items)


@_primitive
def SequenceStack(tensors: Sequence[Tensor], *, axis: int = 0) -> Tensor:
    """Join tensors along a new axis."""
    return _core.stack(tensors, axis)
