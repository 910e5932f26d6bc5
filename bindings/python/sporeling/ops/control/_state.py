"""Writing to variables, and the operators that steer a program without computing."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from sporeling import _arguments as check
from sporeling import _core
from sporeling._autograd import overflow
from sporeling._autograd.trees import map_tensors
from sporeling.common import dtype as mstype
from sporeling.common._modes import autocast
from sporeling.common._types import DTypeLike, Operand, ShapeLike, Tensors
from sporeling.common.sparse_tensor import RowTensor, by_rows
from sporeling.common.tensor import Tensor
from sporeling.ops.primitive import _primitive

_Value = TypeVar("_Value")


def _fitted(value: Operand) -> Operand:
    """Counters are written as () and as (1,), and programs mix the two."""
    if isinstance(value, Tensor) and value.size == 1 and value.ndim:
        return _core.reshape(value, ())
    return value


def assign(variable: Tensor, value: Operand) -> Tensor:
    """Overwrite `variable` with `value`, converted to its dtype, and return it.

    `value` is a number, or a tensor that broadcasts to the variable. The write is in place and no
    gradient records it, so it may change a weight inside `construct`.

    >>> steps = Parameter(Tensor([0, 0]), name="steps", requires_grad=False)
    >>> ops.assign(steps, Tensor([1, 2])).tolist()
    [1, 2]
    >>> _ = ops.Assign()(steps, 5)
    >>> steps.tolist()
    [5, 5]
    """
    _core.assign(variable, _fitted(value))
    return variable


def _update(op: str, variable: Tensor, value: Operand) -> Tensor:
    if not (isinstance(variable, Tensor) and _core.try_update(op, variable, value)):
        with autocast(None):
            _core.assign(variable, getattr(_core, op)(variable, value))
    return variable


def assign_add(variable: Tensor, value: Operand) -> Tensor:
    """Add `value` to `variable` in place, and return it."""
    return _update("add", variable, _fitted(value))


def assign_sub(variable: Tensor, value: Operand) -> Tensor:
    """Subtract `value` from `variable` in place, and return it."""
    return _update("sub", variable, _fitted(value))


def depend(value: _Value, expr: object) -> _Value:
    """Return `value`. Python has already evaluated `expr`, which is all that this asks for.

    MindSpore's graphs need it to order side effects. Here ops run in the order of their calls.

    >>> count = Parameter(Tensor(0), name="count", requires_grad=False)
    >>> ops.depend(Tensor(1.5), ops.assign_add(count, 1)).item(), count.item()
    (1.5, 1)
    """
    return value


def control_depend(src: object, dst: object, *, depend_mode: int = 0) -> bool:
    """Return True. Operators run in the order of their calls, so there is nothing to arrange."""
    return True


def stop_gradient(value: _Value) -> _Value:
    """Return a tensor, or a container of them, as constants that no gradient passes.

    Setting elements of a result leaves its input alone.

    >>> ms.grad(lambda x: x * ops.stop_gradient(x))(Tensor(3.0)).item()  # Not 6.
    3.0
    """
    if isinstance(value, RowTensor):
        return by_rows(stop_gradient, value)  # type: ignore[return-value]
    if isinstance(value, Tensor):
        return _core.sparing_alias(_core.stop_gradient(value))  # type: ignore[return-value]
    return map_tensors(stop_gradient, value)


def identity(x: _Value) -> _Value:
    """Return a copy of a tensor, and any other value as it is.

    Gradients flow through, and a write to the copy leaves the original alone.

    >>> x = Tensor([1, 2])
    >>> ops.identity(x)[0] = 9
    >>> x.tolist(), ops.identity("text")
    ([1, 2], 'text')
    """
    return _core.clone(x) if isinstance(x, Tensor) else x  # type: ignore[return-value]


def print_(*input_x: object) -> None:
    """Print each value on a line of its own, tensors with their shape and dtype.

    Python's own `print` also works everywhere, in `construct` and in graph mode too.

    >>> ops.Print()("step", 3)
    step
    3
    """
    for value in input_x:
        print(repr(value) if isinstance(value, Tensor) else value)


@_primitive
def Identity(input_x: Tensor) -> Tensor:
    """Return the values in new memory.

    Gradients flow through.

    >>> ops.Identity()(Tensor([1, 2])).tolist()
    [1, 2]
    """
    return _core.clone(input_x)


@_primitive
def IdentityN(x: Sequence[Tensor]) -> Tensors:
    """Return a copy of each tensor."""
    return tuple(map(_core.clone, check.typed("IdentityN", "x", x, tuple, list)))


@_primitive
def UpdateState(state: object, *values: object) -> Any:
    """Return `state`. The values have already been evaluated."""
    return state


@_primitive
def Assert(condition: Tensor | bool, input_data: Sequence[Tensor], *, summarize: int = 3) -> None:
    """Raise RuntimeError unless `condition` holds, showing the first elements of each tensor."""
    if not condition:
        shown = [x.reshape(-1)[:summarize].tolist() for x in input_data]
        raise RuntimeError(check.rule("Assert", f"assert failed with the input data {shown}"))


@_primitive
def CheckNumerics(x: Tensor) -> Tensor:
    """Return a copy of `x`, or raise RuntimeError if it holds NaN or an infinity."""
    if not check.typed("CheckNumerics", "x", x, Tensor).dtype.is_floating_point:
        raise TypeError(check.rule("CheckNumerics", f"'x' must hold floats, but got {x.dtype}"))
    if not _core.all(abs(x) < math.inf, None, False):
        raise RuntimeError(check.rule("CheckNumerics", "'x' must be finite, but got NaN or Inf"))
    return _core.clone(x)


@_primitive
def PyFunc(
    *inputs: Tensor,
    fn: Callable[..., object],
    in_types: tuple[DTypeLike, ...],
    in_shapes: tuple[ShapeLike, ...],
    out_types: tuple[DTypeLike, ...],
    out_shapes: tuple[ShapeLike, ...],
    stateful: bool = True,
) -> Tensors:
    """Call `fn` on the inputs as arrays, and return its results as tensors. No gradient flows."""
    results = fn(*(x.asnumpy() for x in inputs))
    if not isinstance(results, tuple):
        results = () if results is None else (results,)
    check.one_of("PyFunc", "the number of results", len(results), [len(out_types)])
    return tuple(
        Tensor(result, dtype).reshape(shape)
        for result, dtype, shape in zip(results, out_types, out_shapes, strict=True)
    )


@_primitive
def NPUAllocFloatStatus() -> Tensor:
    """Return the eight overflow flags of a saturating device, all clear.

    Programs written for Ascend clear them with `NPUClearFloatStatus` before the backward pass, and
    read them with `NPUGetFloatStatus` after it. New code can ask `amp.all_finite` about the
    gradients.

    >>> status = ops.NPUAllocFloatStatus()()
    >>> status.shape, status.sum().item()
    ((8,), 0.0)
    """
    return _core.full(8, 0, mstype.float32, None)


@_primitive
def NPUClearFloatStatus(x: Tensor) -> Tensor:
    """Clear the flags in `x`, and return eight zeros.

    It also forgets every overflow so far, so call it before the backward pass.

    >>> status = ops.ones(8)
    >>> _ = ops.NPUClearFloatStatus()(status)
    >>> status.sum().item()
    0.0
    """
    overflow.flag.clear()
    _core.assign(x, 0)
    return _core.full_like(x, 0)


@_primitive
def NPUGetFloatStatus(x: Tensor) -> Tensor:
    """Set the flags in `x` if a gradient since their clearing was not finite. Return zeros.

    The answer is in `x`, not in the result: a sum above 0 means overflow.

    >>> status = ops.NPUAllocFloatStatus()()
    >>> _ = ops.NPUClearFloatStatus()(status)
    >>> _ = ms.grad(ops.log)(Tensor(0.0))  # The gradient is infinite.
    >>> _ = ops.NPUGetFloatStatus()(status)
    >>> status.sum().item() > 0
    True
    """
    if overflow.flag.read():
        _core.assign(x, 1)
    return _core.full_like(x, 0)


Assign = _primitive(assign, "Assign")
AssignAdd = _primitive(assign_add, "AssignAdd")
AssignSub = _primitive(assign_sub, "AssignSub")
ControlDepend = _primitive(control_depend, "ControlDepend")
Depend = _primitive(depend, "Depend")
DynamicAssign = _primitive(assign, "DynamicAssign")
Print = _primitive(print_, "Print")
StopGradient = _primitive(stop_gradient, "StopGradient")
