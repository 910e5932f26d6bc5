"""Window functions. A periodic window is the symmetric one of the next length, less its end."""

import math
from collections.abc import Callable
from typing import Any

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._modes import autocast, own_precision
from sporeling.common._types import Count, Scalar
from sporeling.common.tensor import Tensor
from sporeling.ops.primitive import _primitive
from sporeling.ops.shapes._creation import _count

_DType = mstype.Type | None


@autocast(None)
@own_precision
def _window(
    op: str, length: Count, periodic: bool, dtype: _DType, height: Callable[[Tensor], Tensor]
) -> Tensor:
    """Sample `height`, an even function from -1 at the window's start to 1 at its end."""
    count = _count(op, "window_length", length)
    span = count - 1 + check.typed(op, "periodic", periodic, bool)
    if dtype not in mstype.float_type:
        raise TypeError(check.rule(op, f"'dtype' must be a floating type, but got {dtype}"))
    if count <= 1:
        return _core.full(count, 1, dtype, None)
    rising = _core.cast(height(_core.arange(-span, 1, 2.0, mstype.float64, None) / span), dtype)
    falling = _core.flip(rising[span + 1 - count : (span + 1) // 2], 0)
    return _core.concat([rising, falling], 0)


def _cosines(level: float, first: float, second: float = 0) -> Callable[[Tensor], Tensor]:
    def height(x: Tensor) -> Tensor:
        c = _core.cos(x * math.pi)
        # The cosine of twice the angle is 2 * c ** 2 - 1.
        slope = _core.addcmul(first, c, second, 2) if second else first
        return _core.addcmul(level - second, c, slope, 1)

    return height


def bartlett_window(window_length: Count, periodic: bool = True, *, dtype: _DType = None) -> Tensor:
    """Return a triangle, float32 by default."""
    dtype = dtype or mstype.float32
    return _window("BartlettWindow", window_length, periodic, dtype, lambda x: 1 - abs(x))


def blackman_window(window_length: Count, periodic: bool = True, *, dtype: _DType = None) -> Tensor:
    """Return Blackman's sum of three cosines, float32 by default."""
    height = _cosines(0.42, 0.5, 0.08)
    return _window("BlackmanWindow", window_length, periodic, dtype or mstype.float32, height)


def hamming_window(
    window_length: Count,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    *,
    dtype: _DType = None,
) -> Tensor:
    """Return a cosine of amplitude `beta` raised by `alpha`, float32 by default."""
    height = _cosines(alpha, beta)
    return _window("HammingWindow", window_length, periodic, dtype or mstype.float32, height)


def hann_window(window_length: int, periodic: bool = True, *, dtype: _DType = None) -> Tensor:
    """Return a raised cosine that starts at 0, float64 by default."""
    height = _cosines(0.5, 0.5)
    return _window("hann_window", window_length, periodic, dtype or mstype.float64, height)


@own_precision
def kaiser_window(
    window_length: int, periodic: bool = True, beta: float = 12.0, *, dtype: _DType = None
) -> Tensor:
    """Return Kaiser's window, narrower for a larger `beta`, float64 by default."""
    check.number("kaiser_window", "beta", beta, -700, 700)

    def bessel(square: Scalar) -> Any:
        """The power series of I0 at `beta * sqrt(square)`, in Horner's form."""
        total: Scalar = 1.0
        for k in range(int(abs(beta)) + 20, 0, -1):
            total = 1 + total * (square * (beta / (2 * k)) ** 2)
        return total

    op, dtype = "kaiser_window", dtype or mstype.float64
    return _window(op, window_length, periodic, dtype, lambda x: bessel(1 - x * x) / bessel(1))


@_primitive
def BartlettWindow(
    window_length: Count, *, periodic: bool = True, dtype: _DType = mstype.float32
) -> Tensor:
    """Return a triangle."""
    return bartlett_window(window_length, periodic, dtype=dtype)


@_primitive
def BlackmanWindow(
    window_length: Count, *, periodic: bool = True, dtype: _DType = mstype.float32
) -> Tensor:
    """Return Blackman's sum of three cosines."""
    return blackman_window(window_length, periodic, dtype=dtype)


@_primitive
def HammingWindow(
    length: Count,
    *,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    dtype: _DType = mstype.float32,
) -> Tensor:
    """Return a cosine of amplitude `beta` raised by `alpha`."""
    return hamming_window(length, periodic, alpha, beta, dtype=dtype)
