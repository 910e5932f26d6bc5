"""Transforms of a signal's samples: their rate, and their mu-law codes."""

import math

import numpy as np

from sporeling import _arguments as check
from sporeling import ops
from sporeling.common import dtype as mstype
from sporeling.common.tensor import Tensor
from sporeling.dataset.audio._signal import AudioTransform, on_cpu
from sporeling.dataset.audio.utils import ResampleMethod

# How many neighbouring samples of the result one product makes
_GROUP = 64
_KAISER_BETA = 14.769656459379492


class Resample(AudioTransform):
    """Changes the sample rate of signals (..., time), by interpolating with a windowed sinc.

    Frequencies are kept up to `rolloff` times half the lower rate. The filter reaches over
    `lowpass_filter_width` zero crossings to each side, and `beta` shapes Kaiser's window. Both
    rates are whole numbers up to 2**20.

    >>> dataset.audio.Resample(44100, 16000)(np.zeros((2, 44100))).shape
    (2, 16000)
    """

    def __init__(
        self,
        orig_freq: float = 16000,
        new_freq: float = 16000,
        resample_method: ResampleMethod = ResampleMethod.SINC_INTERPOLATION,
        lowpass_filter_width: int = 6,
        rolloff: float = 0.99,
        beta: float | None = None,
    ) -> None:
        self.orig_freq = self._rate("orig_freq", orig_freq)
        self.new_freq = self._rate("new_freq", new_freq)
        self.resample_method = check.typed(self, "resample_method", resample_method, ResampleMethod)
        self.lowpass_filter_width = check.integer(
            self, "lowpass_filter_width", lowpass_filter_width, 1
        )
        self.rolloff = check.number(self, "rolloff", check.positive(self, "rolloff", rolloff), 0, 1)
        self.beta = check.number(self, "beta", _KAISER_BETA if beta is None else beta)
        # The weights repeat after a period of `_old` samples, which become `_new`.
        common = math.gcd(self.orig_freq, self.new_freq)
        repeats = max(1, _GROUP * common // max(self.orig_freq, self.new_freq))
        self._old, self._new = (n // common * repeats for n in (self.orig_freq, self.new_freq))
        self._cutoff = self.rolloff * min(1, self._new / self._old)
        self._reach = math.ceil(lowpass_filter_width / self._cutoff)
        self._groups = [self._group(first) for first in range(0, self._new, _GROUP)]

    def _rate(self, name: str, rate: float) -> int:
        if check.number(self, name, rate, 1, 1 << 20) % 1:
            raise ValueError(check.rule(self, f"'{name}' must be a whole number, but got {rate}"))
        return int(rate)

    def _group(self, first: int) -> tuple[int, np.ndarray]:
        """Return where some of a period's results start to read, and their weights."""
        places = np.arange(first, min(first + _GROUP, self._new)) * self._old / self._new
        start, crossings = int(places[0]), self.lowpass_filter_width
        samples = np.arange(start - self._reach, int(places[-1]) + self._reach + 1)
        distances = ((samples[:, None] - places) * self._cutoff).clip(-crossings, crossings)
        if self.resample_method == ResampleMethod.KAISER_WINDOW:
            window = np.i0(self.beta * np.sqrt(1 - (distances / crossings) ** 2)) / np.i0(self.beta)
        else:
            window = np.cos(distances / crossings * np.pi / 2) ** 2
        return start, self._cutoff * np.sinc(distances) * window

    def _apply(self, x: np.ndarray) -> Tensor:
        if self._old == self._new:
            return on_cpu(x)
        length, span = x.shape[-1], self._old + 2 * self._reach
        padded = np.zeros((*x.shape[:-1], (length - 1) // self._old * self._old + span), x.dtype)
        padded[..., self._reach : self._reach + length] = x
        windows = np.lib.stride_tricks.sliding_window_view(padded, span, -1)
        periods = on_cpu(windows[..., :: self._old, :])
        parts = [
            periods.narrow(-1, start, len(weights)) @ on_cpu(weights, periods)
            for start, weights in self._groups
        ]
        result = ops.cat(parts, -1).reshape(*x.shape[:-1], -1)
        return result.narrow(-1, 0, -(-length * self._new // self._old))


class MuLawEncoding(AudioTransform):
    """Turns samples from -1 to 1 into int32 codes below `quantization_channels`, by the mu-law.

    >>> dataset.audio.MuLawEncoding()(np.array([-1, 0, 0.3, 1])).tolist()
    [0, 128, 228, 255]
    """

    def __init__(self, quantization_channels: int = 256) -> None:
        self._mu = check.integer(self, "quantization_channels", quantization_channels, 2) - 1

    def _apply(self, x: np.ndarray) -> Tensor:
        samples, mu = on_cpu(x), self._mu
        squeezed = ops.sign(samples) * ops.log1p(abs(samples) * mu) / math.log1p(mu)
        return ((squeezed + 1) / 2 * mu + 0.5).astype(mstype.int32)


class MuLawDecoding(MuLawEncoding):
    """Turns the codes of `MuLawEncoding` back into samples.

    >>> dataset.audio.MuLawDecoding()(np.array([0, 255])).round(3).tolist()
    [-1.0, 1.0]
    """

    def _apply(self, x: np.ndarray) -> Tensor:
        squeezed, mu = on_cpu(x) * (2 / self._mu) - 1, self._mu
        return ops.sign(squeezed) * ops.expm1(abs(squeezed) * math.log1p(mu)) / mu
