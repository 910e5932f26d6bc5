"""Decorators that keep the inner values of a composition out of 16 bits."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._modes import own_precision
from sporeling.common.tensor import Tensor

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def _floats_as(dtype: mstype.Type, value: object) -> object:
    if type(value) is tuple:
        return tuple(_floats_as(dtype, item) for item in value)
    if isinstance(value, Tensor) and value.dtype.is_floating_point:
        return _core.cast(value, dtype)
    return value


def rounded_once(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Make a composition act as one kernel does: 16-bit floats are computed on in float32.

    The floating results get the dtype that all floating arguments share, or that of `to_float`.
    Arguments of several dtypes are left to the function's own rules.
    """
    exact: Callable[..., object] = own_precision(function)

    @functools.wraps(function)
    def call(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        dtype = _core.composition_dtype((*args, *kwargs.values()) if kwargs else args)
        if dtype is None:
            return function(*args, **kwargs)
        wide = mstype.float32 if dtype.itemsize == 2 else dtype
        named = {name: _floats_as(wide, x) for name, x in kwargs.items()}
        result = exact(*[_floats_as(wide, x) for x in args], **named)
        return cast(_Result, _floats_as(dtype, result))

    return call
