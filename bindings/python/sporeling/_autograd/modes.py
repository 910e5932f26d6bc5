"""Scopes that change how the calling thread runs ops."""

import contextlib
from collections.abc import Iterator
from typing import Any

from sporeling import _core


class _no_grad(contextlib.ContextDecorator):
    """Record nothing for gradients, within a `with` block or a decorated function."""

    def __enter__(self) -> None:
        _core.pause()

    def __exit__(self, *error: object) -> None:
        _core.resume()


@contextlib.contextmanager
def autocast(dtype: Any) -> Iterator[None]:
    """Cast floating inputs to `dtype` as ops consume them. None turns that off."""
    previous = _core.swap_autocast(dtype)
    try:
        yield
    finally:
        _core.swap_autocast(previous)
