"""Rounding to the levels of a narrow integer, for training that is aware of quantisation."""

import functools
from collections.abc import Callable
from typing import Any

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common._types import Pair
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._layer_support import along, shaped, with_gradient
from sporeling.ops.machinery._numeric import floating, narrowed, wide
from sporeling.ops.primitive import _primitive

_Op = Callable[..., Tensor]


class _Delay(int):
    """An operator's `quant_delay`, which counts the training steps that it has seen."""

    steps = 0


def _check(op: Any) -> None:
    check.integer(op, "num_bits", op.attrs.get("num_bits", 8), 2, 16)
    check.number(op, "ema_decay", op.attrs.get("ema_decay", 0), 0, 1)
    if "quant_delay" in op.attrs:
        op.quant_delay = _Delay(check.integer(op, "quant_delay", op.quant_delay))


def _is_delayed(delay: Any, training: bool) -> bool:
    delay.steps += training
    return training and delay.steps <= delay


def _bound(op: str, x: Tensor, bound: Tensor, axis: int | None) -> Tensor:
    """Shape one bound, or one for each channel on `axis`, to broadcast against `x`."""
    floating(op, x)
    if axis is None:
        return _core.reshape(wide(bound), ())
    axis = _core.wrap_axis(op, axis, x.ndim) if x.ndim > 1 else 0
    return along(wide(shaped(op, "min and max", bound, (x.shape[axis],))), axis, x.ndim)


def _quantized(
    x: Tensor, low: Tensor, high: Tensor, bits: int, narrow: bool, learned: bool = False
) -> Tensor:
    """Round to even levels that include 0. If `learned`, clipped elements move the bounds."""
    first, last = int(narrow), 2**bits - 1
    least = _core.stop_gradient(low)
    step = (_core.stop_gradient(high) - least) / (last - first)
    divisor = _core.where(step == 0, 1, step)
    zero = _core.floor(_core.clamp(first - least / divisor, first, last) + 0.5)
    bottom, top = (first - zero) * step, (last - zero) * step
    clipped = _core.clamp(wide(_core.stop_gradient(x)), bottom, top)
    result = narrowed(_core.floor((clipped - bottom) / divisor + 0.5) * step + bottom, x)

    def gradient(g: Tensor, x: Tensor, low: Tensor, high: Tensor) -> list[Tensor | None]:
        of_bounds = [
            _core.sum_to_shape(_core.where(beyond, wide(g), 0), low.shape) if learned else None
            for beyond in (x < bottom, x > top)
        ]
        return [_core.where((x >= bottom) & (x <= top), g, 0), *of_bounds]

    return with_gradient("FakeQuant", result, gradient, x, low, high)


def _fake_quant(
    x: Tensor, low: Tensor, high: Tensor, axis: int | None, bits: int, symmetric: bool, narrow: bool
) -> Tensor:
    low, high = (_bound("FakeQuant", x, bound, axis) for bound in (low, high))
    if symmetric:
        high = _core.maximum(-low, high)
        low = -high
    return _quantized(x, low, high, bits, narrow)


@_primitive(check=_check)
def FakeQuantPerLayer(
    x: Tensor,
    min: Tensor,
    max: Tensor,
    *,
    num_bits: int = 8,
    ema: bool = False,
    ema_decay: float = 0.999,
    quant_delay: int = 0,
    symmetric: bool = False,
    narrow_range: bool = False,
    training: bool = True,
) -> Tensor:
    """Round to `2 ** num_bits` levels from `min` to `max`, after `quant_delay` training steps."""
    if _is_delayed(quant_delay, training):
        return _core.clone(x)
    return _fake_quant(x, min, max, None, num_bits, symmetric, narrow_range)


@_primitive(check=_check)
def FakeQuantPerChannel(
    x: Tensor,
    min: Tensor,
    max: Tensor,
    *,
    num_bits: int = 8,
    ema: bool = False,
    ema_decay: float = 0.999,
    quant_delay: int = 0,
    symmetric: bool = False,
    narrow_range: bool = False,
    training: bool = True,
    channel_axis: int = 1,
) -> Tensor:
    """Do what `FakeQuantPerLayer` does, with a range for each channel."""
    if _is_delayed(quant_delay, training):
        return _core.clone(x)
    return _fake_quant(x, min, max, channel_axis, num_bits, symmetric, narrow_range)


FakeQuantWithMinMax = _primitive(FakeQuantPerLayer._function, "FakeQuantWithMinMax", check=_check)


@_primitive(check=_check)
def FakeQuantWithMinMaxVars(
    x: Tensor, min: Tensor, max: Tensor, *, num_bits: int = 8, narrow_range: bool = False
) -> Tensor:
    """Round to `2 ** num_bits` levels. `min` and `max` get the gradient of what they clip."""
    low, high = (_bound("FakeQuant", x, bound, None) for bound in (min, max))
    return _quantized(x, low, high, num_bits, narrow_range, True)


@_primitive(check=_check)
def FakeQuantWithMinMaxVarsPerChannel(
    x: Tensor, min: Tensor, max: Tensor, *, num_bits: int = 8, narrow_range: bool = False
) -> Tensor:
    """Do what `FakeQuantWithMinMaxVars` does, with a range for each position on the last axis."""
    low, high = (_bound("FakeQuant", x, bound, -1) for bound in (min, max))
    return _quantized(x, low, high, num_bits, narrow_range, True)


def _updated_range(x: Tensor, low: Tensor, high: Tensor, axis: int | None, decay: float) -> Pair:
    def updated(old: Tensor, extreme: _Op, including_zero: _Op) -> Tensor:
        bound = _bound("MinMaxUpdate", x, old, axis)
        others = [i for i in range(-x.ndim, 0) if i != -bound.ndim]
        found = _core.reshape(extreme(x, others, False) if others else x, bound.shape)
        moved = including_zero(bound * decay + found * (1 - decay) if decay else found, 0)
        return _core.stop_gradient(_core.reshape(_core.cast(moved, old.dtype), old.shape))

    return updated(low, _core.amin, _core.minimum), updated(high, _core.amax, _core.maximum)


@_primitive(check=_check)
def MinMaxUpdatePerLayer(
    x: Tensor, min: Tensor, max: Tensor, *, ema: bool = False, ema_decay: float = 0.999
) -> Pair:
    """Return the range of `x`, or with `ema` its moving average, widened to include 0."""
    return _updated_range(x, min, max, None, ema_decay if ema else 0)


@_primitive(check=_check)
def MinMaxUpdatePerChannel(
    x: Tensor,
    min: Tensor,
    max: Tensor,
    *,
    ema: bool = False,
    ema_decay: float = 0.999,
    channel_axis: int = 1,
) -> Pair:
    """Return what `MinMaxUpdatePerLayer` does, for each channel."""
    return _updated_range(x, min, max, channel_axis, ema_decay if ema else 0)


@_primitive(check=_check)
@functools.wraps(FakeQuantPerLayer._function, assigned=["__annotations__"])
def FakeQuantWithMinMaxUpdate(
    x: Tensor, min: Tensor, max: Tensor, *, ema: bool = False, ema_decay: float = 0.999, **_: object
) -> Pair:
    """The former name of `MinMaxUpdatePerLayer`, with the attributes of `FakeQuantWithMinMax`."""
    return _updated_range(x, min, max, None, ema_decay if ema else 0)
