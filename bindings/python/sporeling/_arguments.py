"""Checks of arguments. Each returns the value that it accepted."""

import functools
import inspect
import math
import numbers
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, TypeGuard, TypeVar, cast

import numpy as np

from sporeling._core import OperatorValueError, TensorBase, item

T = TypeVar("T")
# For a count of layers or passes, each of which takes a turn of a loop in Python.
MOST_REPEATS = 10_000


def rule(owner: object, text: str) -> str:
    """Word an error for `owner`, which is a name or an object to be named by its class."""
    return f"For '{owner if isinstance(owner, str) else type(owner).__name__}', {text}."


def is_iterable(value: object) -> TypeGuard[Iterable[Any]]:
    """Tell whether `for` can run over `value`, as it also can over what is only subscriptable."""
    return isinstance(value, Iterable) or (
        hasattr(type(value), "__getitem__") and not isinstance(value, np.generic)
    )


def typed(owner: object, name: str, value: T, *types: type) -> T:
    """Require an instance of one of `types`. A range serves as a tuple, as in a 1.x graph."""
    if not isinstance(value, types):
        if isinstance(value, range) and tuple in types:
            return cast(T, tuple(value))
        if Iterable in types and is_iterable(value):
            return cast(T, value)
        wanted = " or ".join(kind.__name__ for kind in types)
        raise TypeError(rule(owner, f"'{name}' must be {wanted}, but got {type(value).__name__}"))
    return value


def function(owner: object, name: str, value: T) -> T:
    """Require something callable."""
    if not callable(value):
        raise TypeError(rule(owner, f"'{name}' must be callable, but got {type(value).__name__}"))
    return value


def number(
    owner: object, name: str, value: Any, low: float = -math.inf, high: float = math.inf
) -> float:
    """Require a real number from `low` to `high`, both included."""
    is_plain = type(value) is float or type(value) is int
    if not is_plain and (isinstance(value, bool) or not isinstance(value, numbers.Real)):
        raise TypeError(rule(owner, f"'{name}' must be a number, but got {type(value).__name__}"))
    if not low <= float(value) <= high:
        bounds = f"at least {low}" if high == math.inf else f"in [{low}, {high}]"
        raise OperatorValueError(rule(owner, f"'{name}' must be {bounds}, but got {value}"))
    return float(value)


def positive(owner: object, name: str, value: Any) -> float:
    """Require a real number above zero."""
    if number(owner, name, value) <= 0:
        raise OperatorValueError(rule(owner, f"'{name}' must be positive, but got {value}"))
    return float(value)


def integer(owner: object, name: str, value: Any, low: float = 0, high: float = math.inf) -> int:
    """Require an integer from `low` to `high`, both included. A Tensor without axes may hold it."""
    # A test against an abstract class costs more than a small op.
    if type(value) is int and low <= float(value) <= high:
        return value
    if isinstance(value, TensorBase) and value.ndim == 0:
        value = item(cast(Any, value))
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(rule(owner, f"'{name}' must be int, but got {type(value).__name__}"))
    number(owner, name, value, low, high)
    return int(value)


def whole(sizes: T) -> T:
    """Turn the whole floats of a tuple or list into ints: in a 1.x graph, `32 / 16` was one."""
    if not isinstance(sizes, tuple | list):
        return sizes
    return cast(T, [int(n) if isinstance(n, float) and n.is_integer() else n for n in sizes])


def one_of(owner: object, name: str, value: T, choices: Collection[Any]) -> T:
    """Require a member of `choices`."""
    if value not in list(choices):
        raise ValueError(rule(owner, f"'{name}' must be one of {list(choices)}, but got {value!r}"))
    return value


def formerly(older: Callable[..., Any], keywords: str) -> Callable[[T], T]:
    """Decorate a function, so that a call with one of MindSpore 1.x's `keywords` runs `older`."""
    dropped = frozenset(keywords.split())

    def decorate(current: Any) -> Any:
        @functools.wraps(current)
        def either(*args: Any, **kwargs: Any) -> Any:
            if not kwargs:
                return current(*args)
            return (current if dropped.isdisjoint(kwargs) else older)(*args, **kwargs)

        return either

    return decorate


def renamed(**former: str) -> Callable[[T], T]:
    """Decorate a function, so that it takes the keywords of MindSpore 1.x, given as old="new"."""

    def decorate(current: Any) -> Any:
        @functools.wraps(current)
        def either(*args: Any, **kwargs: Any) -> Any:
            if not kwargs:
                return current(*args)
            if former.keys().isdisjoint(kwargs):
                return current(*args, **kwargs)
            keywords = {former.get(name, name): value for name, value in kwargs.items()}
            if len(keywords) < len(kwargs):
                found = f"each argument may be given once, but got {list(kwargs)}"
                raise TypeError(rule(current.__name__, found))
            return current(*args, **keywords)

        return either

    return decorate


def unset(owner: object, **options: Any) -> None:
    """Refuse options that are not honoured, unless they were left empty."""
    for name, value in options.items():
        if value:
            raise NotImplementedError(rule(owner, f"'{name}' is not supported"))


class ArgumentTypeError(TypeError, AttributeError):
    """An argument lacked an attribute of tensors. Code may catch that as either."""


def blame_argument(
    owner: object,
    function: Callable[..., object],
    error: AttributeError,
    args: Sequence[object],
    kwargs: Mapping[str, object],
) -> None:
    """Raise TypeError if an argument of this call was taken for a tensor, and is none.

    So operators and layers need not check, on every call, what they are about to read anyway.
    """
    is_of_tensors = any(hasattr(kind, error.name or "") for kind in TensorBase.__subclasses__())
    if isinstance(error.obj, TensorBase) or not is_of_tensors:
        return
    try:
        signature = inspect.signature(function)
        given = signature.bind(*args, **kwargs).arguments
    except TypeError:  # A hook has changed them on the way.
        return
    for name, value in given.items():
        # There is only one None, so an optional argument would be blamed for any other.
        if value is None and signature.parameters[name].default is None:
            continue
        items = value if isinstance(value, tuple | list) else ()
        if any(item is error.obj for item in (value, *items)):
            found = type(error.obj).__name__
            text = (
                f"must be Tensor, but got {found}"
                if value is error.obj
                else f"takes no {found}, but got one"
            )
            raise ArgumentTypeError(
                rule(owner, f"'{name}' {text}. It has no '{error.name}'")
            ) from error
