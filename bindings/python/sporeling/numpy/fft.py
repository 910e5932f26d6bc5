"""NumPy's discrete Fourier transforms on tensors."""

from collections.abc import Callable as _Callable
from typing import Any as _Any

from sporeling import ops as _ops
from sporeling.common.tensor import Tensor as _Tensor
from sporeling.numpy._operands import as_tensor as _as_tensor
from sporeling.ops import fftfreq, rfftfreq

__all__ = [
    "fft", "fft2", "fftfreq", "fftn", "fftshift", "hfft", "hfft2", "hfftn", "ifft", "ifft2",
    "ifftn", "ifftshift", "ihfft", "ihfft2", "ihfftn", "irfft", "irfft2", "irfftn", "rfft", "rfft2",
    "rfftfreq", "rfftn",
]  # fmt: skip


def _family(name: str) -> list[_Callable[..., _Tensor]]:
    """Return the three functions of `ops` for a transform, with NumPy's names for parameters."""
    originals = [getattr(_ops, name + suffix) for suffix in ("", "2", "n")]

    def one(a: _Any, n: int | None = None, axis: int = -1, norm: str | None = None) -> _Tensor:
        return originals[0](_as_tensor(a), n, axis, norm)

    def two(a: _Any, s: _Any = None, axes: _Any = (-2, -1), norm: str | None = None) -> _Tensor:
        return originals[1](_as_tensor(a), s, axes, norm)

    def many(a: _Any, s: _Any = None, axes: _Any = None, norm: str | None = None) -> _Tensor:
        return originals[2](_as_tensor(a), s, axes, norm)

    functions: list[_Any] = [one, two, many]
    for function, original in zip(functions, originals, strict=True):
        function.__name__ = function.__qualname__ = original.__name__
        function.__doc__ = original.__doc__
    return functions


fft, fft2, fftn = _family("fft")
ifft, ifft2, ifftn = _family("ifft")
rfft, rfft2, rfftn = _family("rfft")
irfft, irfft2, irfftn = _family("irfft")
hfft, hfft2, hfftn = _family("hfft")
ihfft, ihfft2, ihfftn = _family("ihfft")


def fftshift(x: _Any, axes: _Any = None) -> _Tensor:
    """Move the frequency zero to the middle of `axes`, by default all."""
    return _ops.fftshift(_as_tensor(x), axes)


def ifftshift(x: _Any, axes: _Any = None) -> _Tensor:
    """Undo `fftshift`."""
    return _ops.ifftshift(_as_tensor(x), axes)
