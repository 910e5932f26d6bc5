"""Scopes that change how the calling thread runs ops."""

import contextlib
import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from sporeling import _core
from sporeling.common.dtype import Type

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class _no_grad(contextlib.ContextDecorator):
    """Record nothing for gradients, within a `with` block or a decorated function."""

    # No Python code runs in either, so Ctrl-C cannot part them.
    __enter__ = staticmethod(_core.pause)
    __exit__ = staticmethod(_core.resume)


class autocast(contextlib.ContextDecorator):
    """Cast floating inputs to `dtype` as ops consume them. None turns that off.

    Not a generator, which after Ctrl-C would restore an old dtype whenever it was collected.
    """

    def __init__(self, dtype: Type | None) -> None:
        self._dtype = dtype

    def _recreate_cm(self) -> "autocast":
        return autocast(self._dtype)

    def __enter__(self) -> None:
        self._previous = _core.swap_autocast(self._dtype)

    def __exit__(self, *error: object) -> None:
        _core.swap_autocast(self._previous)


def call_selectively(
    dtype: Type | None, function: Callable[..., object], /, *args: object, **kwargs: object
) -> object:
    """Call `function` with its products in `dtype`, and the ops that need range in float32."""
    return _core.call_autocast(lambda: function(*args, **kwargs), dtype, True)


def own_precision(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """For a composition that picks its dtypes itself, which `to_float` would undo at each step."""

    @functools.wraps(function)
    def call(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        outer = _core.autocast_dtype()
        if outer is None:
            return function(*args, **kwargs)
        try:
            _core.swap_autocast(None)
            return function(*args, **kwargs)
        finally:
            _core.swap_autocast(outer)

    return call
