"""Transforms for sound, as signals (..., time) and spectrograms (..., frequency, time)."""

from sporeling.dataset.audio import utils
from sporeling.dataset.audio._features import (
    LFCC, MFCC, AmplitudeToDB, ComputeDeltas, DBToAmplitude, MelScale, MelSpectrogram,
)  # fmt: skip
from sporeling.dataset.audio._masking import (
    FrequencyMasking, MaskAlongAxis, MaskAlongAxisIID, TimeMasking,
)  # fmt: skip
from sporeling.dataset.audio._spectra import (
    Angle, ComplexNorm, Magphase, Spectrogram, TimeStretch,
)  # fmt: skip
from sporeling.dataset.audio._waves import (
    MuLawDecoding, MuLawEncoding, Resample,
)  # fmt: skip
from sporeling.dataset.audio.utils import (
    BorderType, MelType, NormMode, NormType, ResampleMethod, ScaleType, WindowType, create_dct,
    linear_fbanks, melscale_fbanks,
)  # fmt: skip

__all__ = [
    "LFCC", "MFCC", "AmplitudeToDB", "Angle", "BorderType", "ComplexNorm", "ComputeDeltas",
    "DBToAmplitude", "FrequencyMasking", "Magphase", "MaskAlongAxis", "MaskAlongAxisIID",
    "MelScale", "MelSpectrogram", "MelType", "MuLawDecoding", "MuLawEncoding", "NormMode",
    "NormType", "Resample", "ResampleMethod", "ScaleType", "Spectrogram", "TimeMasking",
    "TimeStretch", "WindowType", "create_dct", "linear_fbanks", "melscale_fbanks", "utils",
]  # fmt: skip
