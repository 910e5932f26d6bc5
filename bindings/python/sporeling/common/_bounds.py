"""Rounding random draws without leaving their bounds."""

import functools

from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._conversion import to_tensor
from sporeling.common._modes import own_precision
from sporeling.common.tensor import Tensor

_Bound = float | Tensor


def _above(x: Tensor) -> Tensor:
    """Return the next float above each element."""
    bits = _core.bitcast(x + 0, f"int{8 * x.itemsize}")
    return _core.bitcast(_core.where(x >= 0, bits + 1, bits - 1), x.dtype)


def _limits(a: _Bound, b: _Bound, dtype: mstype.Type, closed: bool) -> tuple[Tensor, Tensor]:
    """Return the least and the greatest value of `dtype` between two bounds, on the CPU."""
    a, b = (_core.stop_gradient(to_tensor(x, mstype.float64, "CPU")) for x in (a, b))
    low, high = _core.minimum(a, b), _core.maximum(a, b)
    least, most = _core.cast(low, dtype), _core.cast(high, dtype)
    least = _core.where(least < low, _above(least), least)
    most = _core.where(most > high if closed else most >= high, -_above(-most), most)
    return least, _core.maximum(least, most)


@functools.lru_cache(maxsize=256)
def _limits_of_numbers(a: float, b: float, dtype: mstype.Type, closed: bool) -> tuple[float, ...]:
    return tuple(map(float, _limits(a, b, dtype, closed)))


@own_precision
def within(
    draws: Tensor, low: _Bound, high: _Bound, dtype: mstype.Type, closed: bool = False
) -> Tensor:
    """Round draws to a floating `dtype` without leaving [low, high), or [low, high] if `closed`."""
    result = _core.cast(draws, dtype)
    if all(isinstance(x, int | float) or getattr(x, "size", 0) == 1 for x in (low, high)):
        numbers = (x if isinstance(x, int | float) else x.item() for x in (low, high))
        kept = _core.clamp(result, *_limits_of_numbers(*numbers, dtype, closed))
    else:
        limits = _limits(low, high, dtype, closed)
        kept = _core.clamp(result, *(_core.to_device(x, draws) for x in limits))
    if not _core.is_recording():
        return kept
    return _core.attach_rule("Within", [result], [kept], lambda _, __, g, ___: g, False)[0]
