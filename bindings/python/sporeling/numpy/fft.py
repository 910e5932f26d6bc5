"""NumPy's discrete Fourier transforms on tensors."""

from typing import Protocol

from sporeling import ops
from sporeling.common._types import Axes, Operand
from sporeling.common.tensor import Tensor
from sporeling.numpy._operands import as_tensor
from sporeling.ops import fftfreq, rfftfreq

__all__ = [
    "fft", "fft2", "fftfreq", "fftn", "fftshift", "hfft", "hfft2", "hfftn", "ifft", "ifft2",
    "ifftn", "ifftshift", "ihfft", "ihfft2", "ihfftn", "irfft", "irfft2", "irfftn", "rfft", "rfft2",
    "rfftfreq", "rfftn",
]  # fmt: skip


class _AlongOne(Protocol):
    def __call__(
        self, a: Operand, n: int | None = ..., axis: int = -1, norm: str | None = ...
    ) -> Tensor: ...


class _AlongMany(Protocol):
    def __call__(
        self, a: Operand, s: Axes = ..., axes: Axes = ..., norm: str | None = ...
    ) -> Tensor: ...


def _family(name: str) -> tuple[_AlongOne, _AlongMany, _AlongMany]:
    """Return the three functions of `ops` for a transform, with NumPy's names for parameters."""
    originals = [getattr(ops, name + suffix) for suffix in ("", "2", "n")]

    def one(a: Operand, n: int | None = None, axis: int = -1, norm: str | None = None) -> Tensor:
        return originals[0](as_tensor(a), n, axis, norm)

    def two(a: Operand, s: Axes = None, axes: Axes = (-2, -1), norm: str | None = None) -> Tensor:
        return originals[1](as_tensor(a), s, axes, norm)

    def many(a: Operand, s: Axes = None, axes: Axes = None, norm: str | None = None) -> Tensor:
        return originals[2](as_tensor(a), s, axes, norm)

    for function, original in zip((one, two, many), originals, strict=True):
        function.__name__ = function.__qualname__ = original.__name__
        function.__doc__ = original.__doc__
    return one, two, many


fft, fft2, fftn = _family("fft")
ifft, ifft2, ifftn = _family("ifft")
rfft, rfft2, rfftn = _family("rfft")
irfft, irfft2, irfftn = _family("irfft")
hfft, hfft2, hfftn = _family("hfft")
ihfft, ihfft2, ihfftn = _family("ihfft")


def fftshift(x: Operand, axes: Axes = None) -> Tensor:
    """Move the frequency zero to the middle of `axes`, by default all."""
    return ops.fftshift(as_tensor(x), axes)


def ifftshift(x: Operand, axes: Axes = None) -> Tensor:
    """Undo `fftshift`."""
    return ops.ifftshift(as_tensor(x), axes)
