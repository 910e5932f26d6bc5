"""MindSpore's ways to ask for compilation. All but tracing run the same code eagerly."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, overload

from sporeling._autograd.graph_calls import call_as_graph
from sporeling._autograd.replaying import Traced
from sporeling._autograd.trees import mutable as mutable
from sporeling.common._modes import _no_grad as _no_grad
from sporeling.common._splitting import hook

__all__ = [
    "JitConfig", "Symbol", "enable_dynamic", "jit", "jit_class", "lazy_inline", "ms_class",
    "ms_function", "mutable", "no_inline",
]  # fmt: skip

_Function = TypeVar("_Function", bound=Callable[..., object])


@overload
def jit(function: _Function, *args: object, **options: object) -> _Function: ...
@overload
def jit(
    function: None = None, *args: object, **options: object
) -> Callable[[_Function], _Function]: ...
def jit(function: Callable[..., Any] | None = None, *args: object, **options: Any) -> Any:
    """Mark a function as compiled. Works as a decorator, with or without options.

    It still runs eagerly, on every call. But as in a graph, `x[i] = v` on an argument spares the
    caller's tensor, a weight that is returned is a copy, and a generator becomes a list.

    With `capture_mode="trace"`, its Python code runs once for each kind of arguments, and later
    calls replay its ops, fused. Weights, Cells and branches on tensors stay right; other Python
    values that it captures are frozen.

    >>> double = ms.jit(lambda x: print("traced") or x * 2, capture_mode="trace")
    >>> [double(Tensor(float(i))).item() for i in range(3)]
    traced
    [0.0, 2.0, 4.0]
    """
    target = function if function is not None else options.get("fn")
    if target is None:
        return functools.partial(jit, **options | {"fn": None})
    if not inspect.isroutine(target):
        # A Cell, a class or an operator must keep its attributes.
        return target

    body = Traced(target) if options.get("capture_mode") == "trace" else target

    @functools.wraps(target)
    def compiled(*args: object, **kwargs: object) -> object:
        if not hook.splitter:
            return call_as_graph(body, *args, **kwargs)
        if hook.splitter.is_outside():
            return hook.splitter.call(compiled, *args, **kwargs)
        return call_as_graph(target, *args, **kwargs)

    return compiled


def lazy_inline(fn: Any = None, attrs: Any = None, policy: Any = None) -> Any:
    """Return the function as it is. Works as a decorator, with or without options."""
    return fn or lazy_inline


def enable_dynamic(**kwargs: object) -> Any:
    """Return a decorator that leaves a function as it is: every shape runs."""
    return lazy_inline


ms_function = jit
no_inline = lazy_inline


def jit_class(cls: type) -> type:
    """Return the class as it is."""
    if not isinstance(cls, type):
        raise TypeError(f"For 'jit_class', a class is needed, but got {type(cls).__name__}.")
    return cls


ms_class = jit_class


class JitConfig:
    """Holds options for the graph compiler, which have no effect."""

    def __init__(self, jit_level: str = "", *args: object, **kwargs: object) -> None:
        self.jit_config_dict = {"jit_level": jit_level, **kwargs}


class Symbol:
    """Stands for an open size in the shape of a placeholder Tensor."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        self.options = kwargs
