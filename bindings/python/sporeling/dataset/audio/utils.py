"""The enumerations of the audio transforms, and the matrices of filter banks."""

import enum

import numpy as np

from sporeling import _arguments as check

__all__ = [
    "BorderType", "MelType", "NormMode", "NormType", "ResampleMethod", "ScaleType", "WindowType",
    "create_dct", "linear_fbanks", "melscale_fbanks",
]  # fmt: skip


class BorderType(str, enum.Enum):
    """Ways to extend a signal past its ends, named as in `numpy.pad`.

    >>> dataset.audio.BorderType.REFLECT.value
    'reflect'
    """

    CONSTANT = "constant"
    EDGE = "edge"
    REFLECT = "reflect"
    SYMMETRIC = "symmetric"


class MelType(str, enum.Enum):
    """Mel scales: HTK's is logarithmic throughout, and Slaney's is linear below 1000 Hz.

    >>> dataset.audio.MelScale(40, mel_type=dataset.audio.MelType.SLANEY)(np.ones((201, 3))).shape
    (40, 3)
    """

    HTK = "htk"
    SLANEY = "slaney"


class NormMode(str, enum.Enum):
    """Whether a cosine transform is made orthonormal.

    >>> dataset.audio.create_dct(1, 4, dataset.audio.NormMode.ORTHO).ravel().tolist()
    [0.5, 0.5, 0.5, 0.5]
    """

    ORTHO = "ortho"
    NONE = "none"


class NormType(str, enum.Enum):
    """Whether mel filters all have the area 1, as Slaney's do, or the height 1.

    >>> dataset.audio.MelScale(40, norm=dataset.audio.NormType.SLANEY)(np.ones((201, 3))).shape
    (40, 3)
    """

    SLANEY = "slaney"
    NONE = "none"


class ResampleMethod(str, enum.Enum):
    """The window on the sinc function with which `Resample` interpolates: Hann's or Kaiser's.

    >>> dataset.audio.Resample(2, 1, dataset.audio.ResampleMethod.KAISER_WINDOW)(np.ones(8)).shape
    (4,)
    """

    SINC_INTERPOLATION = "sinc_interpolation"
    KAISER_WINDOW = "kaiser_window"


class ScaleType(str, enum.Enum):
    """What a spectrogram holds. Tenfold power is 10 dB, and tenfold magnitude 20 dB.

    >>> dataset.audio.AmplitudeToDB(dataset.audio.ScaleType.MAGNITUDE)(np.array([[10]])).round()
    array([[20.]], dtype=float32)
    """

    POWER = "power"
    MAGNITUDE = "magnitude"


class WindowType(str, enum.Enum):
    """Periodic windows for a spectrogram's frames. Kaiser's has a beta of 12.

    >>> dataset.audio.Spectrogram(window=dataset.audio.WindowType.HAMMING)(np.ones(400)).shape
    (201, 3)
    """

    BARTLETT = "bartlett"
    BLACKMAN = "blackman"
    HAMMING = "hamming"
    HANN = "hann"
    KAISER = "kaiser"


# Slaney's scale has 15 mels up to 1000 Hz, and then 27 for each factor of 6.4.
_KNEE_HERTZ, _KNEE_MELS, _LOG_STEP = 1000, 15, np.log(6.4) / 27


def _mels(hertz: float, scale: MelType) -> float:
    if scale == MelType.HTK:
        return 2595 * np.log10(1 + hertz / 700)
    ratio = hertz / _KNEE_HERTZ
    return _KNEE_MELS * ratio if ratio < 1 else _KNEE_MELS + np.log(ratio) / _LOG_STEP


def _hertz(mels: np.ndarray, scale: MelType) -> np.ndarray:
    if scale == MelType.HTK:
        return 700 * (10 ** (mels / 2595) - 1)
    above = np.exp((mels - _KNEE_MELS) * _LOG_STEP)
    return _KNEE_HERTZ * np.where(mels < _KNEE_MELS, mels / _KNEE_MELS, above)


def _band(owner: str, f_min: float, f_max: float) -> tuple[float, float]:
    if check.number(owner, "f_min", f_min, 0) >= check.number(owner, "f_max", f_max):
        raise ValueError(check.rule(owner, f"'f_min' {f_min} must be below 'f_max' {f_max}"))
    return f_min, f_max


def _triangles(owner: str, n_freqs: int, sample_rate: int, corners: np.ndarray) -> np.ndarray:
    """Return a column for each three `corners` in a row: 0 at the outer two, and 1 between."""
    nyquist = check.integer(owner, "sample_rate", sample_rate, 1) // 2
    hertz = np.linspace(0, nyquist, check.integer(owner, "n_freqs", n_freqs, 1))[:, None]
    gaps = np.diff(corners)
    return np.minimum((hertz - corners[:-2]) / gaps[:-1], (corners[2:] - hertz) / gaps[1:]).clip(0)


def melscale_fbanks(
    n_freqs: int,
    f_min: float,
    f_max: float,
    n_mels: int,
    sample_rate: int,
    norm: NormType = NormType.NONE,
    mel_type: MelType = MelType.HTK,
) -> np.ndarray:
    """Return triangular filters, evenly spaced in mels, as a float32 matrix (n_freqs, n_mels).

    >>> dataset.audio.melscale_fbanks(201, 0, 8000, 40, 16000).shape
    (201, 40)
    """
    op = "melscale_fbanks"
    check.typed(op, "mel_type", mel_type, MelType)
    low, high = (_mels(hertz, mel_type) for hertz in _band(op, f_min, f_max))
    corners = _hertz(np.linspace(low, high, check.integer(op, "n_mels", n_mels, 1) + 2), mel_type)
    filters = _triangles(op, n_freqs, sample_rate, corners)
    if check.typed(op, "norm", norm, NormType) == NormType.SLANEY:
        filters *= 2 / (corners[2:] - corners[:-2])
    return filters.astype(np.float32)


def linear_fbanks(
    n_freqs: int, f_min: float, f_max: float, n_filter: int, sample_rate: int
) -> np.ndarray:
    """Return triangular filters, evenly spaced in hertz, as a float32 matrix (n_freqs, n_filter).

    >>> dataset.audio.linear_fbanks(5, 0, 4, 1, 8).ravel().tolist()
    [0.0, 0.5, 1.0, 0.5, 0.0]
    """
    op = "linear_fbanks"
    corners = np.linspace(*_band(op, f_min, f_max), check.integer(op, "n_filter", n_filter, 1) + 2)
    return _triangles(op, n_freqs, sample_rate, corners).astype(np.float32)


def create_dct(n_mfcc: int, n_mels: int, norm: NormMode = NormMode.NONE) -> np.ndarray:
    """Return the cosine transform of type II as a float32 matrix (n_mels, n_mfcc).

    >>> dataset.audio.create_dct(1, 3).ravel().tolist()
    [2.0, 2.0, 2.0]
    """
    op = "create_dct"
    orders = np.arange(check.integer(op, "n_mfcc", n_mfcc, 1))
    middles = (np.arange(check.integer(op, "n_mels", n_mels, 1)) + 0.5) / n_mels
    is_ortho = check.typed(op, "norm", norm, NormMode) == NormMode.ORTHO
    scale = np.sqrt(np.where(orders, 2, 1) / n_mels) if is_ortho else 2
    return (scale * np.cos(np.pi * np.outer(middles, orders))).astype(np.float32)
