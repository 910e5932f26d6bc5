"""The features that speech models take: decibels, mel spectra, cepstra and their deltas."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from sporeling import _arguments as check
from sporeling import ops
from sporeling.common.tensor import Tensor
from sporeling.dataset.audio._signal import AudioTransform, on_cpu
from sporeling.dataset.audio._spectra import Spectrogram
from sporeling.dataset.audio.utils import (
    BorderType,
    MelType,
    NormMode,
    NormType,
    ScaleType,
    WindowType,
    create_dct,
    linear_fbanks,
    melscale_fbanks,
)


def _combined(spectra: Tensor, matrix: np.ndarray) -> Tensor:
    """Make a row of each spectrogram from each column of `matrix`."""
    return on_cpu(matrix, spectra).T @ spectra


class AmplitudeToDB(AudioTransform):
    """Turns spectrograms (..., frequency, time) into decibels above `ref_value`.

    Values below `amin` count as that. Nothing ends more than `top_db` below the loudest value of
    its last three axes, which are one recording's channels.

    >>> dataset.audio.AmplitudeToDB(top_db=30)(np.array([[1e-9, 1, 100]])).round().tolist()
    [[-10.0, 0.0, 20.0]]
    """

    _axes = ("frequency", "time")

    def __init__(
        self,
        stype: ScaleType = ScaleType.POWER,
        ref_value: float = 1.0,
        amin: float = 1e-10,
        top_db: float = 80.0,
    ) -> None:
        self.stype = check.typed(self, "stype", stype, ScaleType)
        self.ref_value = check.positive(self, "ref_value", ref_value)
        self.amin = check.positive(self, "amin", amin)
        self.top_db = check.number(self, "top_db", top_db, 0)

    def _decibels(self, x: Tensor) -> Tensor:
        step = 10 if self.stype == ScaleType.POWER else 20
        reference = math.log10(max(self.ref_value, self.amin))
        levels = (ops.log10(x.clamp(self.amin)) - reference) * step
        loudest = ops.amax(levels, tuple(range(-min(x.ndim, 3), 0)), True)
        return ops.maximum(levels, loudest - self.top_db)

    def _apply(self, x: np.ndarray) -> Tensor:
        return self._decibels(on_cpu(x))


class DBToAmplitude(AudioTransform):
    """Computes `ref * 10 ** (x / 10 * power)`: powers for a `power` of 1, and magnitudes for 0.5.

    >>> dataset.audio.DBToAmplitude(ref=2, power=0.5)(np.array([0, 20])).round(3).tolist()
    [2.0, 20.0]
    """

    def __init__(self, ref: float, power: float) -> None:
        self.ref, self.power = check.number(self, "ref", ref), check.number(self, "power", power)

    def _apply(self, x: np.ndarray) -> Tensor:
        return ops.exp(on_cpu(x) * (self.power * math.log(10) / 10)) * self.ref


class MelScale(AudioTransform):
    """Turns spectrograms (..., n_stft, time) into (..., n_mels, time), by `melscale_fbanks`.

    `f_max` is half the sample rate by default.

    >>> dataset.audio.MelScale(n_mels=40)(np.ones((201, 7))).shape
    (40, 7)
    """

    _axes = ("frequency", "time")

    def __init__(
        self,
        n_mels: int = 128,
        sample_rate: int = 16000,
        f_min: float = 0.0,
        f_max: float | None = None,
        n_stft: int = 201,
        norm: NormType = NormType.NONE,
        mel_type: MelType = MelType.HTK,
    ) -> None:
        f_max = check.integer(self, "sample_rate", sample_rate, 1) // 2 if f_max is None else f_max
        self._filters = melscale_fbanks(n_stft, f_min, f_max, n_mels, sample_rate, norm, mel_type)

    def _apply(self, x: np.ndarray) -> Tensor:
        if x.shape[-2] != len(self._filters):
            raise self._error(f"'n_stft' is {len(self._filters)}, but the input is {x.shape}")
        return _combined(on_cpu(x), self._filters)


class MelSpectrogram(Spectrogram):
    """Turns signals (..., time) into (..., n_mels, frame): `Spectrogram`, and then `MelScale`.

    >>> dataset.audio.MelSpectrogram(16000, hop_length=160, n_mels=80)(np.ones(16000)).shape
    (80, 101)
    """

    def __init__(
        self,
        sample_rate: int = 16000,
        n_fft: int = 400,
        win_length: int | None = None,
        hop_length: int | None = None,
        f_min: float = 0.0,
        f_max: float | None = None,
        pad: int = 0,
        n_mels: int = 128,
        window: WindowType = WindowType.HANN,
        power: float = 2.0,
        normalized: bool = False,
        center: bool = True,
        pad_mode: BorderType = BorderType.REFLECT,
        onesided: bool = True,
        norm: NormType = NormType.NONE,
        mel_scale: MelType = MelType.HTK,
    ) -> None:
        # The filters cover one side, whatever `onesided` says.
        check.typed(self, "onesided", onesided, bool)
        power = check.positive(self, "power", power)
        sizes = n_fft, win_length, hop_length, pad
        super().__init__(*sizes, window, power, normalized, center, pad_mode)
        scale = MelScale(n_mels, sample_rate, f_min, f_max, n_fft // 2 + 1, norm, mel_scale)
        self._filters = scale._filters

    def _apply(self, x: np.ndarray) -> Tensor:
        return _combined(super()._apply(x), self._filters)


class _Cepstrum(AudioTransform):
    """The cosine transform of the logarithms of a spectrogram's bands."""

    def __init__(
        self, bands: int, count: int, dct_type: int, norm: NormMode, natural: bool
    ) -> None:
        check.one_of(self, "dct_type", dct_type, [2])
        check.integer(self, "the number of coefficients", count, 1, bands)
        self._cosines = create_dct(count, bands, norm)
        self._natural = check.typed(self, "the choice of logarithm", natural, bool)

    def _bands(self, x: np.ndarray) -> Tensor:
        raise NotImplementedError

    def _apply(self, x: np.ndarray) -> Tensor:
        bands = self._bands(x)
        levels = ops.log(bands + 1e-6) if self._natural else AmplitudeToDB()._decibels(bands)
        return _combined(levels, self._cosines).float()


class MFCC(_Cepstrum):
    """Turns signals (..., time) into mel-frequency cepstral coefficients (..., n_mfcc, frame).

    They are the cosine transform of a `MelSpectrogram`, whose arguments `melkwargs` holds, in
    decibels or, with `log_mels`, as natural logarithms. The result is float32.

    >>> dataset.audio.MFCC(16000, 13, melkwargs={"n_mels": 40})(np.ones(16000)).shape
    (13, 81)
    """

    def __init__(
        self,
        sample_rate: int = 16000,
        n_mfcc: int = 40,
        dct_type: int = 2,
        norm: NormMode = NormMode.ORTHO,
        log_mels: bool = False,
        melkwargs: Mapping[str, Any] | None = None,
    ) -> None:
        self._mels = MelSpectrogram(sample_rate, **(melkwargs or {}))
        super().__init__(self._mels._filters.shape[1], n_mfcc, dct_type, norm, log_mels)

    def _bands(self, x: np.ndarray) -> Tensor:
        return self._mels._apply(x)


class LFCC(_Cepstrum):
    """Does as `MFCC`, with `n_filter` bands of equal width. `speckwargs` go to `Spectrogram`.

    >>> dataset.audio.LFCC(16000, n_filter=40, n_lfcc=13)(np.ones(16000)).shape
    (13, 81)
    """

    def __init__(
        self,
        sample_rate: int = 16000,
        n_filter: int = 128,
        n_lfcc: int = 40,
        f_min: float = 0.0,
        f_max: float | None = None,
        dct_type: int = 2,
        norm: NormMode = NormMode.ORTHO,
        log_lf: bool = False,
        speckwargs: Mapping[str, Any] | None = None,
    ) -> None:
        self._spectra = Spectrogram(**{**(speckwargs or {}), "onesided": True})
        check.positive(self, "power", self._spectra.power)
        f_max = check.integer(self, "sample_rate", sample_rate, 1) // 2 if f_max is None else f_max
        frequencies = self._spectra.n_fft // 2 + 1
        self._filters = linear_fbanks(frequencies, f_min, f_max, n_filter, sample_rate)
        super().__init__(n_filter, n_lfcc, dct_type, norm, log_lf)

    def _bands(self, x: np.ndarray) -> Tensor:
        return _combined(self._spectra._apply(x), self._filters)


class ComputeDeltas(AudioTransform):
    """Returns the slopes of features (..., frequency, time), fitted over `win_length` frames.

    >>> dataset.audio.ComputeDeltas(3)(np.array([[0, 2, 4, 6]])).tolist()
    [[1.0, 2.0, 2.0, 1.0]]
    """

    _axes = ("frequency", "time")

    def __init__(self, win_length: int = 5, pad_mode: BorderType = BorderType.EDGE) -> None:
        self.win_length = check.integer(self, "win_length", win_length, 3, check.MOST_REPEATS)
        self.pad_mode = check.typed(self, "pad_mode", pad_mode, BorderType)

    def _apply(self, x: np.ndarray) -> Tensor:
        reach, frames = (self.win_length - 1) // 2, x.shape[-1]
        padded = on_cpu(np.pad(x, [(0, 0)] * (x.ndim - 1) + [(reach, reach)], self.pad_mode.value))
        lags = range(-reach, reach + 1)
        total = sum(lag * lag for lag in lags)
        terms = (padded.narrow(-1, reach + lag, frames) * (lag / total) for lag in lags if lag)
        return sum(terms, next(terms))
