"""Spectrograms, and the transforms of their complex numbers, which a last axis of 2 holds."""

import numpy as np

from sporeling import _arguments as check
from sporeling import ops
from sporeling.common import dtype as mstype
from sporeling.common.tensor import Tensor
from sporeling.dataset.audio._signal import AudioTransform, on_cpu
from sporeling.dataset.audio.utils import BorderType, WindowType


def _raised(squares: Tensor, power: float) -> Tensor:
    """Return magnitudes to a power, given their squares."""
    return squares if power == 2 else squares ** (power / 2)


def _squares(pairs: Tensor) -> Tensor:
    real, imaginary = pairs.unbind(-1)
    return real * real + imaginary * imaginary


def _angles(pairs: Tensor) -> Tensor:
    return ops.atan2(pairs[..., 1], pairs[..., 0])


class Spectrogram(AudioTransform):
    """Turns signals (..., time) into the magnitudes of their spectra, as (..., frequency, frame).

    A frame has `n_fft` samples, under a window of `win_length` (all of them by default), and the
    next begins `hop_length` later (half a window). `pad` zeros are added at each end, and with
    `center` half a frame more, by `pad_mode`. Magnitudes are raised to `power`; with 0 the complex
    numbers are given instead, on a last axis of 2. `normalized` divides by the window's norm.

    >>> tone = np.sin(2 * np.pi * 1000 * np.arange(16000) / 16000)
    >>> spectra = dataset.audio.Spectrogram(n_fft=400)(tone)
    >>> spectra.shape, int(spectra[:, 40].argmax()) * 16000 // 400
    ((201, 81), 1000)
    """

    def __init__(
        self,
        n_fft: int = 400,
        win_length: int | None = None,
        hop_length: int | None = None,
        pad: int = 0,
        window: WindowType = WindowType.HANN,
        power: float = 2.0,
        normalized: bool = False,
        center: bool = True,
        pad_mode: BorderType = BorderType.REFLECT,
        onesided: bool = True,
    ) -> None:
        self.n_fft = check.integer(self, "n_fft", n_fft, 1)
        self.win_length = check.integer(self, "win_length", win_length or n_fft, 1, n_fft)
        self.hop_length = check.integer(self, "hop_length", hop_length or self.win_length // 2, 1)
        self.pad, self.power = (
            check.integer(self, "pad", pad),
            check.number(self, "power", power, 0),
        )
        self.center = check.typed(self, "center", center, bool)
        self.pad_mode = check.typed(self, "pad_mode", pad_mode, BorderType)
        self.onesided = check.typed(self, "onesided", onesided, bool)
        make = getattr(ops, f"{check.typed(self, 'window', window, WindowType).value}_window")
        self._window = np.array(make(self.win_length, dtype=mstype.float64).asnumpy())
        if check.typed(self, "normalized", normalized, bool):
            self._window /= np.linalg.norm(self._window)

    def _apply(self, x: np.ndarray) -> Tensor:
        rows = x.reshape(-1, x.shape[-1])
        if self.pad:
            rows = np.pad(rows, [(0, 0), (self.pad, self.pad)])
        if self.center:
            rows = np.pad(rows, [(0, 0), (self.n_fft // 2,) * 2], self.pad_mode.value)
        if rows.shape[1] < self.n_fft:
            raise self._error(f"a frame needs {self.n_fft} samples, but got {rows.shape[1]}")
        signals, sizes = on_cpu(rows), (self.n_fft, self.hop_length, self.win_length)
        window = on_cpu(self._window, signals)
        pairs = ops.stft(signals, *sizes, window, center=False, onesided=self.onesided)
        result = _raised(_squares(pairs), self.power) if self.power else pairs
        return result.reshape(*x.shape[:-1], *result.shape[1:])


class ComplexNorm(AudioTransform):
    """Returns the magnitudes of complex numbers (..., 2), raised to `power`.

    >>> dataset.audio.ComplexNorm()(np.array([[3, 4]])).tolist()
    [5.0]
    """

    _axes = ("2",)

    def __init__(self, power: float = 1.0) -> None:
        self.power = check.number(self, "power", power, 0)

    def _apply(self, x: np.ndarray) -> Tensor | tuple[Tensor, ...]:
        return _raised(_squares(on_cpu(x)), self.power)


class Angle(AudioTransform):
    """Returns the angles of complex numbers (..., 2), in radians.

    >>> np.degrees(dataset.audio.Angle()(np.array([[0.0, 1.0]]))).tolist()
    [90.0]
    """

    _axes = ("2",)

    def _apply(self, x: np.ndarray) -> Tensor:
        return _angles(on_cpu(x))


class Magphase(ComplexNorm):
    """Returns two columns: what `ComplexNorm` gives, and what `Angle` does.

    >>> [part.tolist() for part in dataset.audio.Magphase(2)(np.array([[3, 0]]))]
    [[9.0], [0.0]]
    """

    def _apply(self, x: np.ndarray) -> tuple[Tensor, Tensor]:
        return _raised(_squares(pairs := on_cpu(x)), self.power), _angles(pairs)


class TimeStretch(AudioTransform):
    """Speeds up a complex spectrogram (..., n_freq, frame, 2) by `fixed_rate`, at the same pitch.

    It is a phase vocoder. `hop_length` is that of the spectrogram, `n_freq - 1` by default.

    >>> dataset.audio.TimeStretch(n_freq=5, fixed_rate=2)(np.ones((5, 8, 2))).shape
    (5, 4, 2)
    """

    _axes = ("frequency", "time", "2")

    def __init__(
        self, hop_length: int | None = None, n_freq: int = 201, fixed_rate: float | None = None
    ) -> None:
        self.n_freq = check.integer(self, "n_freq", n_freq, 1)
        self.hop_length = check.integer(self, "hop_length", hop_length or n_freq - 1, 1)
        self.fixed_rate = check.positive(
            self, "fixed_rate", 1 if fixed_rate is None else fixed_rate
        )

    def _apply(self, x: np.ndarray) -> Tensor:
        if x.shape[-3] != self.n_freq:
            raise self._error(f"the input must have {self.n_freq} frequencies, but got {x.shape}")
        if self.fixed_rate == 1:
            return on_cpu(x)
        pairs = ops.pad(on_cpu(x), (0, 0, 0, 1))
        parts, frames = np.modf(np.arange(0, x.shape[-2], self.fixed_rate))
        before = on_cpu(frames.astype(np.int64))
        sizes, angles = _raised(_squares(pairs), 1), _angles(pairs)
        size = ops.lerp(sizes[..., before], sizes[..., before + 1], on_cpu(parts, pairs))
        # Unwrapping the advances, for which the hop is needed, would only add whole turns.
        advances = angles[..., before + 1] - angles[..., before]
        phase = ops.cumsum(ops.cat([angles[..., :1], advances[..., :-1]], -1), -1)
        return ops.stack([size * ops.cos(phase), size * ops.sin(phase)], -1)
