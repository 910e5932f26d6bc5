"""Discrete Fourier transforms, all composed from the one along an axis."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._modes import autocast
from sporeling.common._types import Axes, MaybeDType
from sporeling.common.tensor import Tensor
from sporeling.ops.indexing._slicing import roll
from sporeling.ops.machinery._numeric import require_rank, swapped, tensor
from sporeling.ops.primitive import _primitive
from sporeling.ops.shapes._padding import _pad

# The side of a transform that is conjugate-symmetric, and so keeps one half of its last axis.
_Half = Literal["input", "output"] | None
_Lengths = int | Sequence[int] | None
_Norm = str | None


def _axes_and_sizes(
    op: str, x: Tensor, s: _Lengths, dim: Axes, half: _Half
) -> list[tuple[int, int]]:
    require_rank(op, "input", x, 1, math.inf)
    s = (s,) if isinstance(s, int) else s
    count = x.ndim if s is None else len(check.typed(op, "s", s, tuple, list))
    axes = _core.wrap_axes(op, range(-count, 0) if dim is None else dim, x.ndim)
    if not axes or (s is not None and len(s) != len(axes)):
        rule = f"one axis or more is needed, each with a size, but got sizes {s} and axes {axes}"
        raise ValueError(check.rule(op, rule))
    if s is None:
        s = [x.shape[axis] for axis in axes]
        s[-1] = 2 * (s[-1] - 1) if half == "input" else s[-1]
    return [(axis, check.integer(op, "n", n, 1)) for axis, n in zip(axes, s, strict=True)]


@autocast(None)
def _transform(
    op: str, x: Tensor, s: _Lengths, dim: Axes, norm: _Norm, *, inverse: bool, half: _Half
) -> Tensor:
    check.one_of(op, "norm", norm, (None, "backward", "forward", "ortho"))
    *others, (last, length) = steps = _axes_and_sizes(op, x, s, dim, half)
    if half == "output":
        x = _core.fourier_to_half(x, last, inverse, length)
    for axis, size in others if half else steps:
        x = _core.fourier(x, axis, inverse, size)
    if half == "input":
        x = _core.fourier_of_half(x, last, inverse, length)
    count = math.prod(size for _, size in steps)
    if norm == "ortho":
        return x / math.sqrt(count)
    return x / count if inverse != (norm == "forward") else x


def _family(name: str, result: str, inverse: bool, half: _Half) -> list[Callable[..., Tensor]]:
    """Return the functions of a transform over one, two and any number of axes."""
    run = functools.partial(_transform, inverse=inverse, half=half)

    def one(input: Tensor, n: int | None = None, dim: int = -1, norm: _Norm = None) -> Tensor:
        return run(name, input, None if n is None else (n,), (dim,), norm)

    def two(input: Tensor, s: _Lengths = None, dim: Axes = (-2, -1), norm: _Norm = None) -> Tensor:
        return run(f"{name}2", input, s, dim, norm)

    def many(input: Tensor, s: _Lengths = None, dim: Axes = None, norm: _Norm = None) -> Tensor:
        return run(f"{name}n", input, s, dim, norm)

    variants: dict[str, Any] = {"": one, "2": two, "n": many}
    for suffix, function in variants.items():
        function.__name__ = function.__qualname__ = name + suffix
        function.__doc__ = f"Return {result}, with the signal cut or padded to the given length."
    return list(variants.values())


fft, fft2, fftn = _family("fft", "the Fourier transform", False, None)
ifft, ifft2, ifftn = _family("ifft", "the inverse Fourier transform", True, None)
rfft, rfft2, rfftn = _family("rfft", "the first half of the Fourier transform", False, "output")
irfft, irfft2, irfftn = _family("irfft", "the real signal for half a spectrum", True, "input")
hfft, hfft2, hfftn = _family("hfft", "the real spectrum for half a signal", False, "input")
ihfft, ihfft2, ihfftn = _family("ihfft", "the first half of the inverse transform", True, "output")


@_primitive
def FFTWithSize(
    x: Tensor,
    *,
    signal_ndim: int,
    inverse: bool,
    real: bool,
    norm: Literal["backward", "forward", "ortho"] = "backward",
    onesided: bool = True,
    signal_sizes: tuple[int, ...] = (),
) -> Tensor:
    """Transform the last `signal_ndim` axes. A `real` signal may have a `onesided` spectrum."""
    op = "FFTWithSize"
    require_rank(op, "x", x, check.integer(op, "signal_ndim", signal_ndim, 1, 3), math.inf)
    takes_reals = real and not inverse
    if x.dtype.is_complex == takes_reals:
        wanted = "real" if takes_reals else "complex"
        raise TypeError(check.rule(op, f"'x' must be {wanted}, but got {x.dtype}"))
    half: _Half = ("input" if inverse else "output") if real and onesided else None
    sizes = (signal_sizes or None) if half == "input" else None
    if sizes and (*sizes[:-1], sizes[-1] // 2 + 1) != x.shape[-signal_ndim:]:
        found = f"{sizes} for shape {x.shape}"
        raise ValueError(check.rule(op, f"'signal_sizes' must fit the spectrum, but got {found}"))
    result = _transform(op, x, sizes, range(-signal_ndim, 0), norm, inverse=inverse, half=half)
    return _core.contiguous(_core.real(result)) if real and inverse else result


@autocast(None)
def _frequencies(op: str, n: int, d: float, dtype: MaybeDType, signed: bool) -> Tensor:
    n = check.integer(op, "n", n, 1)
    dtype = dtype or mstype.float32
    # float32 holds the whole numbers up to 2**24.
    exact = dtype if dtype is mstype.float32 and n <= 2**24 else mstype.float64
    turns = _core.arange(0, (n + 1) // 2 if signed else n // 2 + 1, 1, exact, None)
    if signed:
        turns = _core.concat([turns, _core.arange(-(n // 2), 0, 1, exact, None)], 0)
    turns /= n * check.number(op, "d", d)
    return _core.cast(turns, dtype)


def fftfreq(n: int, d: float = 1.0, dtype: MaybeDType = None) -> Tensor:
    """Return the frequency of each element of `fft`, for `n` samples that are `d` apart."""
    return _frequencies("fftfreq", n, d, dtype, True)


def rfftfreq(n: int, d: float = 1.0, dtype: MaybeDType = None) -> Tensor:
    """Return the frequency of each element of `rfft`, for `n` samples that are `d` apart."""
    return _frequencies("rfftfreq", n, d, dtype, False)


def _shifted(op: str, x: Tensor, dim: Axes, direction: int) -> Tensor:
    axes: Sequence[int] = _core.wrap_axes(op, dim, tensor(op, x).ndim) or range(x.ndim)
    return roll(x, [direction * (x.shape[axis] // 2) for axis in axes], list(axes))


def fftshift(input: Tensor, dim: Axes = None) -> Tensor:
    """Move the frequency zero to the middle of the axes `dim`, by default all."""
    return _shifted("fftshift", input, dim, 1)


def ifftshift(input: Tensor, dim: Axes = None) -> Tensor:
    """Undo `fftshift`."""
    return _shifted("ifftshift", input, dim, -1)


@autocast(None)
def stft(
    x: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: str = "REFLECT",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
) -> Tensor:
    """Return the transforms of overlapping frames, as (..., frequency, frame).

    With `center`, the signal is padded by half a frame at each end. Unless `return_complex`, which
    is the default for a complex signal, a last axis holds the real and the imaginary part.
    """
    op = "STFT"
    require_rank(op, "x", x, 1, 2)
    n_fft = check.integer(op, "n_fft", n_fft, 1)
    hop = check.integer(op, "hop_length", n_fft // 4 if hop_length is None else hop_length, 1)
    width = check.integer(op, "win_length", n_fft if win_length is None else win_length, 1, n_fft)
    window = _core.full(width, 1, x.dtype, x) if window is None else tensor(op, window)
    if center:
        mode = check.typed(op, "pad_mode", pad_mode, str).lower()
        x = _pad(op, x, [(0, 0)] * (x.ndim - 1) + [(n_fft // 2, n_fft // 2)], mode)
    if window.shape != (width,) or x.shape[-1] < n_fft:
        wanted = f"a window of {width} and a signal of at least {n_fft} elements are needed"
        raise ValueError(check.rule(op, f"{wanted}, but got shapes {window.shape} and {x.shape}"))
    count, length = (x.shape[-1] - n_fft) // hop + 1, x.shape[-1]
    margin = (n_fft - width) // 2
    frames = _core.as_strided(x, (*x.shape[:-1], count, n_fft), (length, hop, 1)[2 - x.ndim :], 0)
    frames = frames * _core.pad(window, margin, n_fft - width - margin, 0)
    is_complex = frames.dtype.is_complex
    transform = rfft if (not is_complex if onesided is None else onesided) else fft
    spectra = swapped(transform(frames, norm="ortho" if normalized else None))
    keeps_complex = is_complex if return_complex is None else return_complex
    return spectra if keeps_complex else _core.view_as_real(spectra)


@_primitive
def STFT(
    x: Tensor,
    window: Tensor,
    *,
    n_fft: int,
    hop_length: int,
    win_length: int,
    normalized: bool,
    onesided: bool,
    return_complex: bool,
) -> Tensor:
    """Return the transforms of overlapping frames, as `stft` does without `center`."""
    return stft(
        x, n_fft, hop_length, win_length, window, False, "", normalized, onesided, return_complex
    )
