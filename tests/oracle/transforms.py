"""Compares the transforms of images and sound with the real MindSpore's.

    python tests/oracle/transforms.py PYTHON_WITH_MINDSPORE

Each side evaluates the same expressions. Fixed ones are compared value by value, and random ones by
the results that they can give, and how often.
"""

import collections
import importlib
import io
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

CORNERS = "[[0, 0], [63, 0], [63, 47], [0, 47]], [[5, 3], [60, 6], [58, 44], [2, 40]]"
EXACT = """
    Decode()(saved(X, "JPEG"))
    Decode()(saved(X, "JPEG", progressive=True, subsampling=1))
    Decode()(saved(X[..., 0], "JPEG"))
    [Decode(to_pil)(saved(X, kind, exif=TURNED)) for to_pil in (False, True) for kind in KINDS]
    [read_image(filed(X, kind, exif=TURNED), mode) for kind in KINDS[:2] for mode in NOT_GREY]
    [read_image(filed(X[..., 0], kind), mode) for kind in KINDS for mode in ImageReadMode]
    [read_image(filed(X[..., 0].astype("u2") * 200, "PNG"), mode) for mode in ImageReadMode]
    [read_image(filed(np.dstack([X, X[..., :1]]), "PNG"), mode) for mode in NOT_GREY]
    read_file(filed(np.uint8([[1]]), "BMP"))
    [opened(encode(x)) for encode in (encode_jpeg, encode_png) for x in (X, X[..., :1])]
    opened(encode_jpeg(X, 20)), opened(encode_png(X, 0))
    write_jpeg("f", X, 90) or opened(read_file("f")), write_png("f", X) or opened(read_file("f"))
    write_file("f", X[0, :, 0]) or read_file("f")
    Resize((21, 100), Inter.NEAREST)(X), HorizontalFlip()(X), VerticalFlip()(X)
    [Pad((1, 2, 3, 4), (7, 8, 9), mode)(X) for mode in Border]
    [SlicePatches(5, 3, mode, 9)(X) for mode in SliceMode], SlicePatches()(X)
    Equalize()(X), Solarize(100)(X), Posterize(3)(X)
    [ConvertColor(ConvertMode(n))(X) for n in (0, 2, 4)]
    [ConvertColor(ConvertMode(n))(np.dstack([X, X[..., :1]])) for n in (1, 3, 5)]
    [ConvertColor(ConvertMode(n))(X[..., 0]) for n in (8, 9)]
    RandomHorizontalFlipWithBBox(1)(X, boxes()), RandomVerticalFlipWithBBox(1)(X, boxes())
    RandomHorizontalFlipWithBBox(0)(X, boxes())
    BoundingBoxAugment(Invert(), 1.0)(X, boxes())
    MaskAlongAxis(1, 2, 9.0, 1)(S), MaskAlongAxis(1, 2, 9.0, 2)(S)
    FrequencyMasking(False, 3, 2, 1.0)(S), TimeMasking(False, 3, 2, 1.0)(S)
    MuLawEncoding()(W), MuLawEncoding(16)(W)
"""
# MindSpore computes 8-bit pixels in fixed point, and rounds between the steps.
ONE_LEVEL = """
    [Resize(size, Inter(n))(X) for size in (20, (70, 90)) for n in (2, 3)]
    Resize(20, Inter.AREA)(X)
    [read_image(filed(X, kind, exif=TURNED), ImageReadMode.GRAYSCALE) for kind in KINDS[:2]]
    AdjustBrightness(1.3)(X), AdjustContrast(1.3)(X), AdjustSaturation(1.3)(X)
    AdjustSharpness(1.8)(X), AdjustGamma(2.0)(X), GaussianBlur((5, 3), 1.5)(X)
    AutoContrast()(X), AutoContrast(5.0, [90, 91])(X)
    [ConvertColor(ConvertMode(n))(X) for n in (6, 7)]
    ResizeWithBBox((30, 50))(X, boxes())[0], BoundingBoxAugment(Pad(2), 1.0)(X, boxes())
"""
# OpenCV places samples on a grid of 1/32 pixel, which can pick another neighbour.
WARPED = f"""
    [Rotate(20, Inter(n), fill_value=(9, 8, 7))(X) for n in (0, 2, 3)]
    [Affine(20, (0.1, -0.2), 1.2, (5, 9), Inter(n))(X) for n in (0, 2, 3)]
    [Perspective({CORNERS}, Inter(n))(X) for n in (0, 2, 3)]
"""
FLOATS = """
    ResizeWithBBox((30, 50))(X, boxes())[1], RandomResizeWithBBox(20)(X, boxes())[1]
    [Resize(20, Inter(n))(X.astype("f4")) for n in (2, 3, 4)]
    mapped([Rescale(1 / 255, 0), Normalize([0.4, 0.5, 0.6], [0.2, 0.3, 0.4]), HWC2CHW()])
    mapped([ToTensor(), Normalize([0.4, 0.5, 0.6], [0.2, 0.3, 0.4], False)])
    RgbToHsv(True)(X / 255), HsvToRgb()(X.transpose(2, 0, 1)[None] / 255)
    LinearTransformation(S[0, :12, :12], S[1, 0, :12])(S[:, :2, :3])
    [Spectrogram(window=window)(W) for window in WindowType]
    [Spectrogram(64, 50, 7, 3, pad_mode=mode)(W[0]) for mode in BorderType]
    Spectrogram(power=1.0, normalized=True, center=False)(W), Spectrogram(65, onesided=False)(W)
    Spectrogram(power=0.0)(W), Spectrogram()(W.astype("f8")), Spectrogram()(W[:, :150])
    [melscale_fbanks(201, 20.0, 7e3, 40, 16000, n, m) for n in NormType for m in MelType]
    linear_fbanks(201, 20.0, 7e3, 40, 16000), [create_dct(13, 40, norm) for norm in NormMode]
    MelScale(40)(S), MelScale(20, 8000, 50.0, 3e3, 201, NormType.SLANEY, MelType.SLANEY)(S)
    MelSpectrogram()(W), MelSpectrogram(8000, 256, 200, 80, 20.0, 3e3, 5, 40, power=1.0)(W)
    MelSpectrogram(normalized=True, norm=NormType.SLANEY, mel_scale=MelType.SLANEY)(W)
    MFCC()(W), MFCC(8000, 13, norm=NormMode.NONE, log_mels=True)(W)
    LFCC()(W), LFCC(8000, 40, 13, 50.0, 3e3, log_lf=True)(W)
    AmplitudeToDB(top_db=20.0)(S), AmplitudeToDB(ScaleType.MAGNITUDE, 2.0, 0.1, 9.0)(S[:, None])
    DBToAmplitude(2.0, 0.5)(S)
    [Resample(*rates)(W) for rates in [(2, 1), (1, 3), (44100, 16000), (16000, 22050), (5, 5)]]
    Resample(48000, 16000, ResampleMethod.KAISER_WINDOW, 16, 0.9)(W)
    Resample(3, 2, ResampleMethod.KAISER_WINDOW, beta=5.0)(W[0].astype("f8"))
    ComplexNorm(1.5)(Z), Angle()(Z), Magphase()(Z), MuLawDecoding()(np.arange(256))
    [ComputeDeltas(7, mode)(S) for mode in BorderType], ComputeDeltas()(S)
    [TimeStretch(4, 5, rate)(Z.astype("f8")) for rate in (0.7, 1, 1.3)]
"""
# No box here just touches a crop, which MindSpore would keep with no area. `pad_if_needed` is left
# out, since there it moves the image and not the boxes.
DRAWN = """
    RandomCropWithBBox((45, 62), (1, 0, 0, 1))(X, boxes())
    RandomResizedCropWithBBox(9, (0.72, 0.72), (1, 1), Inter.NEAREST)(X, boxes())
    RandomHorizontalFlipWithBBox(0.3)(X, boxes())
    BoundingBoxAugment(Invert())(X, boxes())
    FrequencyMasking(True, 3)(S[:, :5])
    TimeMasking(True, 3)(S[:, :5, :6])
    MaskAlongAxisIID(2, 7.0, 2)(S[:, :5, :6])
"""
# MindSpore's shifts in these go that many widths and not pixels, and so leave a blank image. It
# also turns and shears one way twice as often as the other, and so only the results are compared.
AUGMENTED = """
    AutoAugment(AutoAugmentPolicy.IMAGENET, fill_value=(1, 2, 3))(X)
    AutoAugment(AutoAugmentPolicy.CIFAR10)(X)
    AutoAugment(AutoAugmentPolicy.SVHN)(X)
    RandAugment(1, 9)(X)
    RandAugment(1, 30, interpolation=Inter.BILINEAR)(X)
    TrivialAugmentWide(4)(X)
"""
# Compared by the mean and the covariance of the values
SPREAD = """
    RandomLighting(0.5)(np.full((1, 1, 3), 128, np.uint8))
    MixUp(3, 0.7)(np.arange(3.0).reshape(3, 1, 1, 1), np.eye(3))
"""
DRAWS = 4000


def lines(text):
    return [line.strip() for line in text.splitlines() if line.strip()]


def given(package):
    """The names that the expressions see."""
    data = importlib.import_module(f"{package}.dataset")
    audio, vision = (importlib.import_module(f"{data.__name__}.{x}") for x in ("audio", "vision"))
    random, (y, x) = np.random.RandomState(0), np.mgrid[:48, :64]
    smooth = np.dstack([40 + 2 * x + y / 2, 200 - 3 * y, 128 + 60 * np.sin(x / 5 + y / 7)])
    image = (smooth + random.randint(-12, 12, smooth.shape)).astype(np.uint8)
    (turned := Image.Exif())[0x0112] = 6

    def saved(pixels, kind, **options):
        Image.fromarray(pixels).save(file := io.BytesIO(), kind, **options)
        return np.frombuffer(file.getvalue(), np.uint8)

    def mapped(steps):
        rows = data.NumpySlicesDataset(np.tile(image, (2, 2, 2, 1)), "x").map(steps).batch(2)
        return next(rows.create_tuple_iterator(num_epochs=1, output_numpy=True))

    return vars(audio) | vars(vision) | {
        "np": np, "X": image, "TURNED": turned, "KINDS": ["JPEG", "PNG", "TIFF"],
        "NOT_GREY": [vision.ImageReadMode.UNCHANGED, vision.ImageReadMode.COLOR],
        "W": random.uniform(-1, 1, (2, 3001)).astype("f4"),
        "S": random.exponential(size=(2, 201, 12)).astype("f4"),
        "Z": random.normal(size=(2, 5, 11, 2)).astype("f4"),
        # MindSpore writes into the boxes that it is given.
        "boxes": lambda: np.float32([[4, 2, 9.5, 8, 7], [50.5, 35, 13, 9, 1], [0, 0, 1.5, 1.5, 2]]),
        "saved": saved, "mapped": mapped,
        "filed": lambda *args, **options: saved(*args, **options).tofile("f") or "f",
        "opened": lambda content: Image.open(io.BytesIO(content)),
    }  # fmt: skip


def arrays(result):
    if isinstance(result, tuple | list):
        return [array for part in result for array in arrays(part)]
    return [np.array(result)]


def answers(package):
    names, found = given(package), {}
    for source in lines(EXACT + ONE_LEVEL + WARPED + FLOATS):
        found[source] = arrays(eval(source, names))
    for source in lines(DRAWN + AUGMENTED + SPREAD):
        # The transform is made once, since MindSpore seeds it then.
        making, _, rest = source.rpartition(")(")
        names["op"], call = eval(f"{making})", names), compile(f"op({rest}", "", "eval")
        draws = (arrays(eval(call, names)) for _ in range(DRAWS))
        found[source] = collections.Counter(
            np.concatenate([x.ravel() for x in draw], dtype=np.float32).tobytes() for draw in draws
        )
    return found


def value_by_value(limit, measure=np.max, relative=False):
    def fault(ours, theirs):
        kinds = [[(x.shape, x.dtype.name) for x in side] for side in (ours, theirs)]
        if kinds[0] != kinds[1]:
            return f"{kinds[0]} against {kinds[1]}"
        errors = [
            measure(abs(a - b.astype(float))) / (abs(b).max() if relative else 1)
            for a, b in zip(ours, theirs, strict=True)
        ]
        return None if np.max(errors) <= limit else f"errors of {np.round(errors, 6).tolist()}"

    return fault


def outcomes(counter):
    return [np.frombuffer(key, np.float32) for key in counter], np.array(
        [*counter.values()]
    ) / DRAWS


def nearest(result, others):
    """Return the index of the most similar of `others`, and the mean error."""
    errors = [abs(x - result).mean() if x.shape == result.shape else np.inf for x in others]
    return np.argmin(errors), min(errors)


def same_outcomes(ours, theirs):
    (results, shares), (expected, expected_shares) = outcomes(ours), outcomes(theirs)
    places, errors = zip(*(nearest(result, results) for result in expected), strict=True)
    if len(results) != len(expected) or max(errors) > 1e-4:
        return f"{len(results)} results against {len(expected)}, with errors up to {max(errors)}"
    gap = abs(shares[list(places)] - expected_shares).max()
    return f"shares differ by {gap}" if gap > 0.06 else None


def among_ours(ours, theirs):
    # Our draws may well have missed a rarer one.
    expected = [x for x, share in zip(*outcomes(theirs), strict=True) if share > 20 / DRAWS]
    results = outcomes(ours)[0]
    errors = [nearest(x, results)[1] for x in expected if np.ptp(x.reshape(-1, 3), axis=0).any()]
    return f"errors of {np.round(sorted(errors)[-9:], 1)}" if max(errors) > 2 else None


def same_moments(ours, theirs):
    def moments(counter):
        results, shares = outcomes(counter)
        return np.average(results, 0, shares), np.cov(results, rowvar=False, aweights=shares)

    (mean, spread), (expected_mean, expected) = moments(ours), moments(theirs)
    scale = expected.max()
    gap = max(abs(mean - expected_mean).max() / scale**0.5, abs(spread - expected).max() / scale)
    return f"moments differ by {gap}" if gap > 0.15 else None


JUDGES = {
    EXACT: value_by_value(0),
    ONE_LEVEL: value_by_value(1),
    WARPED: value_by_value(0.5, np.mean),
    FLOATS: value_by_value(1e-4, relative=True),
    DRAWN: same_outcomes,
    AUGMENTED: among_ours,
    SPREAD: same_moments,
}


def run(python, package):
    with tempfile.TemporaryDirectory() as folder:
        command = [python, Path(__file__).resolve(), package, "answers"]
        subprocess.run(command, check=True, cwd=folder, env={**os.environ, "GLOG_v": "3"})
        return pickle.loads(Path(folder, "answers").read_bytes())


def compare(peer):
    ours, theirs = run(sys.executable, "sporeling"), run(peer, "mindspore")
    faults = {x: judge(ours[x], theirs[x]) for text, judge in JUDGES.items() for x in lines(text)}
    for source, fault in faults.items():
        if fault:
            print(f"DIFFERENT {source}\n    {fault}")
    different = sum(map(bool, faults.values()))
    print(f"Transforms: {len(faults) - different} of {len(faults)} expressions agree")
    return different


if __name__ == "__main__":
    match sys.argv[1:]:
        case [peer]:
            sys.exit(bool(compare(peer)))
        case [package, file]:
            Path(file).write_bytes(pickle.dumps(answers(package)))
        case _:
            sys.exit(__doc__)
