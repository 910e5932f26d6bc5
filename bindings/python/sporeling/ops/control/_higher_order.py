"""Operators that take functions: maps, overloads by type, and hooks on gradients."""

import functools
import numbers
from collections.abc import Callable, Iterable
from typing import Any

from sporeling import _arguments as check
from sporeling._autograd.compiling import jit
from sporeling._autograd.custom import intercept
from sporeling.common import dtype as mstype
from sporeling.common._types import Operand
from sporeling.common.sparse_tensor import RowTensor, as_rows_like
from sporeling.common.tensor import Tensor
from sporeling.ops.primitive import _primitive

_Function = Callable[..., Any]
_Overload = tuple[tuple[Any, ...], _Function]
_Kind = str | type | mstype.Type

_CLASSES: dict[str, Any] = {
    "Tensor": Tensor,
    "RowTensor": RowTensor,
    "Number": numbers.Number,
    "Bool": bool,
    "Int": numbers.Integral,
    "Float": float,
    "String": str,
    "Tuple": tuple,
    "List": list,
    "Dictionary": dict,
    "Slice": slice,
    "Ellipsis": type(...),
    "None": type(None),
    "TypeType": mstype.Type,
    "Function": Callable,
    "Cell": Callable,
}
# Types of values that do not exist here. Libraries register for them, and nothing matches.
_ABSENT = ("SparseTensor", "COOTensor", "CSRTensor", "MapTensor", "IndexedSlices")


def _class_for(kind: _Kind) -> type | tuple[()]:
    if isinstance(kind, type):
        return kind
    check.typed("MultitypeFuncGraph", "each type", kind, str, mstype.Type)
    name = str(kind).partition("[")[0].rstrip("0123456789")
    if name not in (*_CLASSES, *_ABSENT):
        raise ValueError(f"For 'MultitypeFuncGraph', there is no type called '{kind}'.")
    return _CLASSES.get(name, ())


class MultitypeFuncGraph:
    """A function with overloads. A call runs the first one registered for its arguments' types.

    `name` appears in errors. If only one overload is registered, it runs whatever the types.
    Training code maps such a function over gradients with `HyperMap`. A `RowTensor` goes to an
    overload for "Tensor" only if there is none for "RowTensor", and a result of its shape is then
    a RowTensor again.

    >>> scale = ops.MultitypeFuncGraph("scale")
    >>> @scale.register("Number", "Tensor")
    ... def scale_tensor(factor, x):
    ...     return x * factor
    >>> scale(2, Tensor([1, 2])).tolist()
    [2, 4]
    """

    def __init__(self, name: str, read_value: bool = False) -> None:
        self.name = name
        self.entries: list[_Overload] = []

    def register(self, *type_names: _Kind) -> Callable[[_Function], _Function]:
        """Return a decorator that adds an overload, for types such as "Tensor" and "Number".

        Give one type per argument: a class, or a name such as "Bool", "Int", "Float", "String",
        "Tuple", "List", "Function" or "None". The decorator returns the function unchanged.

        >>> size = ops.MultitypeFuncGraph("size")
        >>> _ = size.register("Tensor")(lambda x: x.size)
        >>> _ = size.register("Number")(lambda x: 1)
        >>> size(ops.zeros((2, 3))), size(0.5)
        (6, 1)
        """
        classes = tuple(map(_class_for, type_names))

        def add(function: _Function) -> _Function:
            self.entries.append((classes, function))
            return function

        return add

    def __call__(self, *args: object) -> Any:
        if RowTensor not in map(type, args):
            return self._overload(args, self.entries)[1](*args)
        sparse_first = sorted(self.entries, key=lambda entry: -entry[0].count(RowTensor))
        classes, function = self._overload(args, sparse_first)
        result = function(*args)
        rows = next(arg for arg in args if isinstance(arg, RowTensor))
        # Or a lazy optimizer would turn dense behind a clipping that was written for Tensors.
        if RowTensor not in classes and type(result) is Tensor and result.shape == rows.shape:
            return as_rows_like(result, rows)
        return result

    def _overload(self, args: tuple[object, ...], entries: list[_Overload]) -> _Overload:
        if len(entries) == 1:
            return entries[0]
        for classes, function in entries:
            if len(classes) == len(args) and all(map(isinstance, args, classes)):
                return classes, function
        known = all(isinstance(arg, tuple(_CLASSES.values())) for arg in args)
        rule = f"no overload is registered for {[type(arg).__name__ for arg in args]}"
        raise (ValueError if known else TypeError)(check.rule(self.name, rule))


class Map:
    """Applies a function to the items of tuples or lists, side by side, and returns a tuple.

    The function is `ops`, or else the first argument of the call.
    """

    def __init__(self, ops: _Function | None = None, reverse: bool = False) -> None:
        self.ops = ops
        self.reverse = reverse

    def __call__(self, *args: Any) -> Any:
        function, operands = (args[0], args[1:]) if self.ops is None else (self.ops, args)
        return self._apply(function, *operands)

    def _apply(self, function: _Function, *operands: Any) -> Any:
        lengths = [len(check.typed(self, "each operand", x, tuple, list)) for x in operands]
        if len(set(lengths)) > 1:
            raise ValueError(check.rule(self, f"the lengths must agree, but got {lengths}"))
        order = slice(None, None, -1 if self.reverse else 1)
        return tuple(map(function, *(operand[order] for operand in operands)))[order]


class HyperMap(Map):
    """Like `Map`, but down to the leaves of nested tuples and lists.

    The function goes to the constructor, or comes first in the call. It gets one leaf of each
    operand, and those must nest alike. The results nest in the same way, in tuples.

    >>> ops.HyperMap()(lambda a, b: a * b, (1, [2, 3]), (10, [20, 30]))
    (10, (40, 90))
    >>> grads = Tensor([2.0]), Tensor([4.0])
    >>> [g.item() for g in ops.HyperMap(ops.partial(ops.mul, 0.5))(grads)]
    [1.0, 2.0]
    """

    def _apply(self, function: _Function, *operands: Any) -> Any:
        def visit(*items: object) -> Any:
            if isinstance(items[0], tuple | list):
                return Map._apply(self, visit, *items)
            return function(*items)

        return visit(*operands)


hyper_map = HyperMap()


def hyper_add(x: Operand, y: Operand) -> Any:
    """Add two values that nest alike, leaf by leaf."""
    return hyper_map(lambda a, b: a + b, x, y)


def zip_operation(*sequences: Iterable[object]) -> tuple[Any, ...]:
    """Return `zip` of the sequences as a tuple."""
    return tuple(zip(*sequences, strict=False))


def partial(func: _Function, *args: object) -> _Function:
    """Return `func` with its first arguments fixed.

    It gives `HyperMap` the arguments that all leaves share.

    >>> from_ten = ops.partial(ops.sub, 10)
    >>> from_ten(Tensor([1, 2])).tolist()
    [9, 8]
    """
    return functools.partial(func, *args)


Partial = _primitive(partial, "Partial")


def add_flags(fn: _Function | None = None, **flags: object) -> _Function:
    """Return the function as it is: the flags only guide MindSpore's graph compiler."""
    return jit(fn)


core = add_flags


@_primitive
def InsertGradientOf(x: object, *, f: _Function) -> Any:
    """Return `x`. On the way back, its gradient becomes `f(gradient)`."""
    return intercept("InsertGradientOf", x, lambda g: f(g[0] if isinstance(x, Tensor) else g))


@_primitive
def HookBackward(*inputs: object, hook_fn: _Function, cell_id: str = "") -> Any:
    """Return the inputs. On the way back, `hook_fn` sees the tuple of their gradients."""
    return intercept("HookBackward", inputs[0] if len(inputs) == 1 else inputs, hook_fn)
