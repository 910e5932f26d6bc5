"""Scopes that change how the calling thread runs ops."""

import contextlib
from collections.abc import Callable
from typing import Any

from sporeling import _core


class _no_grad(contextlib.ContextDecorator):
    """Record nothing for gradients, within a `with` block or a decorated function."""

    # No Python code runs in either, so Ctrl-C cannot part them.
    __enter__ = staticmethod(_core.pause)
    __exit__ = staticmethod(_core.resume)


class autocast(contextlib.ContextDecorator):
    """Cast floating inputs to `dtype` as ops consume them. None turns that off.

    Not a generator, which after Ctrl-C would restore an old dtype whenever it was collected.
    """

    def __init__(self, dtype: Any) -> None:
        self._dtype = dtype

    def _recreate_cm(self) -> "autocast":
        return autocast(self._dtype)

    def __enter__(self) -> None:
        self._previous = _core.swap_autocast(self._dtype)

    def __exit__(self, *error: object) -> None:
        _core.swap_autocast(self._previous)


def call_selectively(
    dtype: Any, function: Callable[..., object], /, *args: object, **kwargs: object
) -> object:
    """Call `function` with its products in `dtype`, and the ops that need range in float32."""
    return _core.call_autocast(lambda: function(*args, **kwargs), dtype, True)
