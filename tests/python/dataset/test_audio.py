"""The audio transforms against SciPy, NumPy and hand calculation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import fft, signal

import sporeling as ms
import sporeling.dataset as ds
from sporeling.dataset import audio
from sporeling.dataset.audio import BorderType, MelType, NormType, ResampleMethod, WindowType

W = np.random.default_rng(0).uniform(-1, 1, (2, 3, 1003))


def spectra(x, size=400, hop=200, window="hann", mode="reflect"):
    padded = np.pad(x, [(0, 0)] * (x.ndim - 1) + [(size // 2, size // 2)], mode)
    frames = np.lib.stride_tricks.sliding_window_view(padded, size, -1)[..., ::hop, :]
    weights = signal.get_window(window, size) if isinstance(window, str | tuple) else window
    return np.fft.rfft(frames * weights).swapaxes(-1, -2)


def pairs(z):
    return np.stack([z.real, z.imag], -1)


@pytest.mark.parametrize("window", WindowType)
@pytest.mark.parametrize("mode", BorderType)
def test_spectrogram(window, mode):
    name = ("kaiser", 12) if window == WindowType.KAISER else window.value
    result = audio.Spectrogram(64, None, 10, window=window, pad_mode=mode)(W)
    assert_allclose(result, abs(spectra(W, 64, 10, name, mode.value)) ** 2, 1e-9, 1e-9)


def test_a_spectrograms_options():
    short = np.pad(signal.get_window("hann", 40), 12)
    expected = spectra(np.pad(W[0, 0], 5), 64, 20, short / np.linalg.norm(short))
    options = {"n_fft": 64, "win_length": 40, "pad": 5, "normalized": True}
    assert_allclose(audio.Spectrogram(**options, power=0)(W[0, 0]), pairs(expected), atol=1e-9)
    both = audio.Spectrogram(**options, power=1, onesided=False)(W[0, 0])
    assert_allclose(both, abs(np.concatenate([expected, expected[-2:0:-1]])), atol=1e-9)
    inner = audio.Spectrogram(center=False)((W * 1000).astype(np.int16))
    assert inner.dtype == np.float32
    assert_allclose(inner, abs(spectra(np.trunc(W * 1000))[..., 1:-1]) ** 2, 1e-3, 10)


@pytest.mark.parametrize(
    ("scale", "f_max", "corners"),
    [
        # Equal steps of log(700 + f); and 0, 10, 20 and 30 of Slaney's mels
        (MelType.HTK, 4900, [0, 700, 2100, 4900]),
        (
            MelType.SLANEY,
            1000 * 6.4 ** (15 / 27),
            1000 * np.r_[0, 2 / 3, 6.4 ** (np.r_[5, 15] / 27)],
        ),
    ],
)
def test_mel_filters(scale, f_max, corners):
    hertz = np.linspace(0, 8000, 201)
    expected = np.stack([np.interp(hertz, corners[i : i + 3], [0, 1, 0]) for i in (0, 1)], 1)
    assert_allclose(
        audio.melscale_fbanks(201, 0, f_max, 2, 16000, mel_type=scale), expected, 0, 1e-6
    )
    of_unit_area = audio.melscale_fbanks(201, 0, f_max, 2, 16000, NormType.SLANEY, scale)
    assert_allclose(of_unit_area.sum(0) * 40, 1, 0.005)
    power = abs(spectra(W)) ** 2
    scaled = audio.MelScale(2, f_max=f_max, mel_type=scale)(power)
    assert_allclose(scaled, expected.T @ power, 1e-6)
    assert_allclose(audio.MelSpectrogram(n_mels=2, f_max=f_max, mel_scale=scale)(W), scaled)


def test_cepstra():
    power = abs(spectra(W[0])) ** 2
    mels = audio.melscale_fbanks(201, 0, 8000, 30, 16000).T @ power
    expected = fft.dct(10 * np.log10(mels), axis=1, norm="ortho")[:, :13]
    assert_allclose(audio.MFCC(16000, 13, melkwargs={"n_mels": 30})(W[0]), expected, 1e-5, 1e-4)
    corners, hertz = np.linspace(0, 8000, 22), np.linspace(0, 8000, 201)
    bands = np.array([np.interp(hertz, corners[i : i + 3], [0, 1, 0]) for i in range(20)]) @ power
    result = audio.LFCC(16000, 20, 9, norm=audio.NormMode.NONE, log_lf=True)(W[0])
    assert_allclose(result, fft.dct(np.log(bands + 1e-6), axis=1)[:, :9], 1e-5, 1e-4)


def test_decibels():
    power = np.array([[1e-12, 1e-3, 1, 100], [0, 1e-7, 1e-5, 1e-3]]).reshape(2, 1, 1, 4)
    assert_allclose(
        audio.AmplitudeToDB(top_db=30)(power).ravel(), [-10, -10, 0, 20, -60, -60, -50, -30]
    )
    assert audio.AmplitudeToDB(top_db=30)(power[:, 0]).min() == pytest.approx(-10)
    of_magnitudes = audio.AmplitudeToDB(audio.ScaleType.MAGNITUDE, 10, 1e-4, 200)(power[0])
    assert_allclose(of_magnitudes.ravel(), [-100, -80, -20, 20])
    assert_allclose(audio.DBToAmplitude(10, 0.5)(of_magnitudes).ravel(), [1e-4, 1e-3, 1, 100])


@pytest.mark.parametrize("method", ResampleMethod)
@pytest.mark.parametrize("rates", [(48000, 16000), (8000, 44100), (44100, 16000), (16000, 15999)])
def test_resampling_keeps_a_tone(rates, method):
    def tones(rate, count):
        return np.sin(2 * np.pi * np.outer([440, 900], np.arange(count) / rate))

    old, new = rates
    result = audio.Resample(old, new, method)(tones(old, 20001))
    assert result.shape == (2, -(-20001 * new // old))
    assert_allclose(result[:, 99:-99], tones(new, result.shape[1])[:, 99:-99], atol=2e-3)


def test_resampling_drops_what_the_new_rate_cannot_hold():
    high = np.sin(2 * np.pi * 15000 * np.arange(4800) / 48000)
    assert abs(audio.Resample(48000, 16000)(high)[20:-20]).max() < 0.005
    assert_array_equal(audio.Resample(8000, 8000.0)(high), high)
    assert audio.Resample(3, 2)(np.ones(1)).shape == (1,)


def test_complex_numbers_and_deltas():
    z = spectra(W)
    assert_allclose(audio.ComplexNorm(1.5)(pairs(z)), abs(z) ** 1.5)
    assert_allclose(audio.Angle()(pairs(z)), np.angle(z))
    assert_allclose(audio.Magphase()(pairs(z)), (abs(z), np.angle(z)))
    slopes = signal.savgol_filter(W, 7, 1, deriv=1, mode="nearest")
    assert_allclose(audio.ComputeDeltas(7)(W), slopes, atol=1e-12)


def test_stretching_keeps_each_frequency():
    def tone(frames, growth):
        return (1 + growth * np.arange(frames)) * np.exp(
            1j * np.outer([0.3, 2.9], np.arange(frames))
        )

    result = audio.TimeStretch(n_freq=2, fixed_rate=1.5)(pairs(tone(10, 1)))
    assert_allclose(result, pairs(tone(7, 1.5)), atol=1e-9)


def test_mu_law():
    samples = np.linspace(-1, 1, 50)
    squeezed = np.sign(samples) * np.log(1 + 255 * abs(samples)) / np.log(256)
    codes = audio.MuLawEncoding()(samples)
    assert_array_equal(codes, np.round((squeezed + 1) * 127.5).astype(np.int32), strict=True)
    assert_allclose(audio.MuLawDecoding()(codes), samples, 0.03, 1e-3)


def test_masks():
    ones = np.ones((2, 4, 5), np.float32)
    assert audio.FrequencyMasking(False, 2, 1, 7)(ones)[1, :, 0].tolist() == [1, 7, 7, 1]
    assert audio.MaskAlongAxis(4, 1, 0, 2)(ones)[0, 0].tolist() == [1, 1, 1, 1, 0]
    ms.set_seed(0)
    for mask in audio.TimeMasking(True, 2), audio.MaskAlongAxisIID(2, 0, 2):
        rows = ds.NumpySlicesDataset(np.stack([ones] * 200), "x").map(mask)
        found = {tuple(np.flatnonzero(x.asnumpy()[1, 3] == 0)) for (x,) in rows}
        assert found == {(), *((i,) for i in range(5)), *((i, i + 1) for i in range(4))}
    assert ones.all()


def test_in_a_pipeline_with_workers():
    steps = [audio.Resample(2, 1), audio.MelSpectrogram(n_mels=20), audio.AmplitudeToDB()]
    signals = W.astype(np.float32).reshape(6, -1)
    data = ds.NumpySlicesDataset(signals, "x", shuffle=False).map(steps, num_parallel_workers=2)
    expected = [ds.transforms.Compose(steps)(x) for x in signals]
    assert_array_equal([x.asnumpy() for (x,) in data], expected)
    assert_array_equal(next(iter(data.batch(6)))[0].asnumpy(), expected)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda: audio.Spectrogram(64, 65), ValueError),
        (lambda: audio.Spectrogram(window="hann"), TypeError),
        (lambda: audio.Spectrogram(center=False)(np.ones(399)), RuntimeError),
        (lambda: audio.Spectrogram()(np.ones(0)), RuntimeError),
        (lambda: audio.Spectrogram()(np.array(["a"])), RuntimeError),
        (lambda: audio.MelScale()(np.ones((200, 3))), RuntimeError),
        (lambda: audio.MelScale(f_min=9000), ValueError),
        (lambda: audio.MFCC(n_mfcc=129), ValueError),
        (lambda: audio.AmplitudeToDB()(np.ones(3)), RuntimeError),
        (lambda: audio.Resample(1.5, 2), ValueError),
        (lambda: audio.Angle()(np.ones((2, 3))), RuntimeError),
        (lambda: audio.TimeMasking(False, 2, 2)(np.ones((1, 3))), RuntimeError),
    ],
)
def test_bad_arguments(call, error):
    with pytest.raises(error, match="For '"):
        call()
