import numpy as np

from optable import N, Op, spelled
from optable.rows.elementwise.complex_numbers import PARTS, row

VOLUMES = (N, 3, 4, 6)


def real(spellings, reference, x=VOLUMES, dtypes=PARTS, large=False, **options):
    return Op(spellings, reference, x=x, dtypes=dtypes, large=large, **options)


def hermitian(name, x, sizes, axes, norm):
    """NumPy has these for one axis only. They are the real transforms of the other direction."""
    opposite = {None: "forward", "forward": "backward", "ortho": "ortho"}[norm]
    if name == "hfft":
        return np.fft.irfftn(x.conj(), sizes, axes, opposite)
    return np.fft.rfftn(x, sizes, axes, opposite).conj()


def family(name, make):
    def calls(suffix, arguments):
        signal = "x" if make is real else "z"
        return spelled(f"ops.{name}{suffix} mnp.fft.{name}{suffix}", signal + arguments)

    def several(*arguments):
        if "hfft" in name:
            return lambda x: hermitian(name, x, *arguments)
        return lambda x: getattr(np.fft, f"{name}n")(x, *arguments)

    one = getattr(np.fft, name)
    return [
        make(calls("", ""), one, VOLUMES),
        make(calls("", ", 7, 2, 'ortho'"), lambda x: one(x, 7, 2, "ortho"), VOLUMES),
        make(calls("2", ""), several(None, (-2, -1), None), VOLUMES),
        make(
            calls("n", ", (4, 5), (3, 1), 'forward'"), several((4, 5), (3, 1), "forward"), VOLUMES
        ),
    ]


def frames(x, size, hop, window):
    """The spectra of the frames, as (..., frequency, frame)."""
    windows = np.lib.stride_tricks.sliding_window_view(x, size, -1)[..., ::hop, :]
    return np.fft.fft(windows * window).swapaxes(-1, -2)


def centred(x):
    spectra = frames(np.pad(x, [(0, 0), (4, 4)], "reflect"), 8, 2, 1)[:, :5]
    return np.stack([spectra.real, spectra.imag], -1)


ROWS = [
    *(entry for name in ("fft", "ifft", "irfft", "hfft") for entry in family(name, row)),
    *(entry for name in ("rfft", "ihfft") for entry in family(name, real)),
    real(
        "ops.fftn(x)",
        np.fft.fftn,
        (2, 1, 5),
        dtypes=(*PARTS, "float16", "int32"),
        raises={
            "ops.fft(x, 0)": ValueError,
            "ops.fft(x, norm='none')": ValueError,
            "ops.fft(x, dim=3)": ValueError,
            "ops.fftn(x, (2, 2), (0,))": ValueError,
        },
    ),
    # Lengths with small factors, and with a large one.
    row("ops.fft(z, dim=0)", lambda z: np.fft.fft(z, axis=0), (60, N), large=None),
    row("ops.ifft(z)", np.fft.ifft, (N, 2 * 37), large=None),
    row("P.FFTWithSize(2, False, False)(z)", np.fft.fft2, VOLUMES),
    row("P.FFTWithSize(1, True, False, 'ortho')(z)", lambda z: np.fft.ifft(z, norm="ortho")),
    real(
        "P.FFTWithSize(2, False, True, 'ortho')(x)",
        lambda x: np.fft.rfft2(x, norm="ortho"),
        raises={"P.FFTWithSize(4, False, True)(x)": ValueError},
    ),
    real("P.FFTWithSize(1, False, True, onesided=False)(x)", np.fft.fft),
    row("P.FFTWithSize(3, True, True)(z)", lambda z: np.fft.irfftn(z, axes=(1, 2, 3)), VOLUMES),
    row(
        "P.FFTWithSize(2, True, True, 'forward', signal_sizes=(4, 11))(z)",
        lambda z: np.fft.irfft2(z, (4, 11), norm="forward"),
        VOLUMES,
        raises={"P.FFTWithSize(2, True, True, signal_sizes=(4, 9))(z)": ValueError},
    ),
    real(spelled("ops.fftshift mnp.fft.fftshift"), np.fft.fftshift, (3, 4)),
    real(spelled("ops.ifftshift mnp.fft.ifftshift", "x, 1"), lambda x: np.fft.ifftshift(x, 1)),
    Op(
        spelled("ops.fftfreq mnp.fft.fftfreq", "6, 0.5"),
        lambda: np.fft.fftfreq(6, 0.5),
        dtypes=("float32",),
    ),
    Op(
        spelled("ops.rfftfreq mnp.fft.rfftfreq", "7"),
        lambda: np.fft.rfftfreq(7),
        dtypes=("float32",),
    ),
    real("ops.stft(x, 8)", centred, (N, 21), raises={"ops.stft(x, 32, center=False)": ValueError}),
    real(
        [
            "ops.stft(x, 8, 3, 6, a, False, normalized=True, return_complex=True)",
            "P.STFT(8, 3, 6, True, True, True)(x, a)",
        ],
        lambda x, a: frames(x, 8, 3, np.pad(a, 1))[:, :5] / np.sqrt(8),
        (N, 21),
        a=(6,),
    ),
    row("ops.stft(z, 4, 2, center=False)", lambda z: frames(z, 4, 2, 1), (11,)),
]
