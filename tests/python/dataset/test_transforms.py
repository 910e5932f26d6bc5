"""Transforms against NumPy, Pillow and hand calculation."""

import colorsys
import io

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageEnhance, ImageOps

import sporeling as ms
import sporeling.dataset as ds
from sporeling.dataset import transforms, vision
from sporeling.dataset.vision import Border, Inter

X = np.random.default_rng(0).integers(20, 230, (8, 12, 3), np.uint8)
PICTURE = Image.fromarray(X)
GREY = np.asarray(PICTURE.convert("L"))
HALVED = X.reshape(4, 2, 6, 2, 3).mean((1, 3))
CORNERS = [(0, 0), (11, 0), (11, 7), (0, 7)]


def turned_hue(pixel):
    hue, saturation, value = colorsys.rgb_to_hsv(*pixel.astype(float))
    return colorsys.hsv_to_rgb((hue + 0.2) % 1, saturation, value)


def blurred():
    padded, side = np.pad(X, [(0, 0), (1, 1), (0, 0)], "reflect"), np.exp(-0.5)
    return (side * padded[:, :-2] + X + side * padded[:, 2:]) / (1 + 2 * side)


def enhanced(name, factor):
    return getattr(ImageEnhance, name)(PICTURE).enhance(factor)


def framed(*widths, **options):
    return np.pad(X, [*widths, (0, 0)], **options)


EXACT = [
    (vision.Resize((4, 6), Inter.NEAREST), X[::2, ::2]),
    (vision.Resize((5, 7), Inter.PILCUBIC), PICTURE.resize((7, 5), Image.BICUBIC)),
    (vision.RandomResize(8), X),
    (vision.Crop((1, 2), (3, 4)), X[1:4, 2:6]),
    (vision.ResizedCrop(1, 2, 1, 1, 2), np.tile(X[1, 2], (2, 2, 1))),
    (vision.CenterCrop(4), X[2:6, 4:8]),
    (vision.CenterCrop((10, 12)), framed((1, 1), (0, 0))),
    (vision.Pad((1, 2, 3, 4), 7), framed((2, 4), (1, 3), constant_values=7)),
    (vision.Pad(2, padding_mode=Border.REFLECT), framed((2, 2), (2, 2), mode="reflect")),
    (vision.PadToSize((10, 13), (2, 0)), framed((2, 0), (0, 1))),
    (vision.RandomCrop((10, 14), 1), framed((1, 1), (1, 1))),
    (vision.RandomResizedCrop((8, 12), (1, 1), (1.5, 1.5)), X),
    (vision.HorizontalFlip(), X[:, ::-1]),
    (vision.VerticalFlip(), X[::-1]),
    (vision.RandomHorizontalFlip(1), X[:, ::-1]),
    (vision.RandomVerticalFlip(0), X),
    (vision.RandomRotation((90, 90), expand=True), np.rot90(X)),
    (vision.Rotate(180), X[::-1, ::-1]),
    (vision.RandomAffine(0, (0.25, 0.25)), framed((0, 0), (3, 0))[:, :12]),
    (vision.Affine(180, (0, 0), 1, 0), X[::-1, ::-1]),
    (vision.Perspective(CORNERS, np.roll(CORNERS, 2, 0), Inter.NEAREST), X[::-1, ::-1]),
    (vision.RandomPerspective(0, 1, Inter.NEAREST), X),
    (vision.Invert(), 255 - X),
    (vision.RandomInvert(1), 255 - X),
    (vision.AutoContrast(5), ImageOps.autocontrast(PICTURE, 5)),
    (vision.RandomAutoContrast(prob=1), ImageOps.autocontrast(PICTURE)),
    (vision.Posterize(3), X // 32 * 32),
    (vision.RandomPosterize((2, 2)), X // 64 * 64),
    (vision.Solarize(100), ImageOps.solarize(PICTURE, 100)),
    (vision.RandomSolarize((100, 100)), ImageOps.solarize(PICTURE, 100)),
    (vision.ConvertColor(vision.ConvertMode.COLOR_RGB2BGR), X[..., ::-1]),
    (vision.Erase(0, 2, 8, 10), X * (np.arange(12) < 2)[:, None]),
    (vision.HWC2CHW(), X.transpose(2, 0, 1)),
    (vision.RandomSelectSubpolicy([[(vision.Invert(), 1), (vision.Pad(1), 0)]]), 255 - X),
    (vision.UniformAugment([vision.Pad(0)], 1), X),
    (transforms.Compose([vision.ToPIL(), vision.Invert(), vision.ToNumpy()]), 255 - X),
    (transforms.RandomApply([vision.Invert()], 1), 255 - X),
    (transforms.RandomChoice([vision.Invert()] * 2), 255 - X),
    (transforms.RandomOrder([vision.Invert(), vision.VerticalFlip()]), 255 - X[::-1]),
]

# Within a rounding of the integer pixels
ROUNDED = [
    (vision.Resize(4), HALVED),
    (vision.Resize((2, 3), Inter.AREA), X.reshape(2, 4, 3, 4, 3).mean((1, 3))),
    (vision.Resize((16, 30)), PICTURE.resize((30, 16), Image.BILINEAR)),
    (vision.Grayscale(), GREY),
    (vision.RandomGrayscale(1), np.dstack([GREY] * 3)),
    (vision.AdjustBrightness(1.5), np.minimum(X * 1.5, 255)),
    (vision.AdjustContrast(0.5), (X + GREY.mean()) / 2),
    (vision.AdjustSaturation(0.5), enhanced("Color", 0.5)),
    (vision.RandomColor((0.5, 0.5)), enhanced("Color", 0.5)),
    (vision.RandomColorAdjust(brightness=(0.5, 0.5)), X / 2),
    (vision.AdjustHue(0.2), np.apply_along_axis(turned_hue, 2, X)),
    (vision.AdjustSharpness(1.5), enhanced("Sharpness", 1.5)),
    (vision.RandomSharpness((0.5, 0.5)), enhanced("Sharpness", 0.5)),
    (vision.RandomAdjustSharpness(0.5, 1), enhanced("Sharpness", 0.5)),
    (vision.AdjustGamma(2), (X / 255) ** 2 * 255),
    (vision.GaussianBlur((3, 1), 1), blurred()),
]

FLOATING = [
    (vision.Rescale(0.5, -1), X / 2 - 1),
    (vision.Normalize([1, 2, 3], [4, 5, 6]), (X - [1, 2, 3]) / [4, 5, 6]),
    (vision.NormalizePad([0], [2]), np.dstack([X / 2, GREY * 0])),
    (vision.ToTensor(), X.transpose(2, 0, 1) / 255),
    (vision.ToType(np.float32), X),
    (transforms.TypeCast(ms.float32), X),
]


@pytest.mark.parametrize(
    ("transform", "expected", "dtype", "tolerance"),
    [
        pytest.param(*case, *kind, id=type(case[0]).__name__)
        for cases, *kind in [
            (EXACT, "uint8", 0),
            (ROUNDED, "uint8", 1),
            (FLOATING, "float32", 1e-5),
        ]
        for case in cases
    ],
)
def test_images_alone_and_in_a_pipeline(transform, expected, dtype, tolerance):
    image = X.copy()
    rows = ds.NumpySlicesDataset(np.array([X] * 5), "image").map(transform).batch(5)
    (batch,) = next(rows.create_tuple_iterator(output_numpy=True))
    for result in *batch, np.reshape(transform(image), batch.shape[1:]):
        assert result.dtype == dtype
        assert_allclose(result, np.asarray(expected, float), 0, tolerance)
    assert_array_equal(image, X)


@pytest.mark.parametrize(
    ("transform", "expected"),
    [
        (vision.Resize(4), PICTURE.resize((6, 4), Image.BILINEAR)),
        (vision.CenterCrop(4), X[2:6, 4:8]),
        (vision.Pad(1), ImageOps.expand(PICTURE, 1)),
        (vision.RandomHorizontalFlip(1), X[:, ::-1]),
        (vision.RandomRotation((30, 30)), PICTURE.rotate(30)),
        (vision.Equalize(), ImageOps.equalize(PICTURE)),
        (vision.RandomColorAdjust(contrast=(2, 2)), enhanced("Contrast", 2)),
    ],
)
def test_pillow_images_stay_so(transform, expected):
    result = transform(PICTURE)
    assert isinstance(result, Image.Image)
    assert_array_equal(result, expected)


@pytest.mark.parametrize(
    ("transform", "value", "expected"),
    [
        (transforms.OneHot(3), 1, [0, 1, 0]),
        (transforms.OneHot(2, 0.5), [1, 0], [[0.25, 0.75], [0.75, 0.25]]),
        (transforms.Fill(7), [1, 2], [7, 7]),
        (transforms.Mask(transforms.Relational.GT, 1), [1, 2], [False, True]),
        (transforms.PadEnd([3], 9), [1, 2], [1, 2, 9]),
        (transforms.Slice([2, 0]), [5, 6, 7], [7, 5]),
        (transforms.Concatenate(0, np.array([1]), np.array([3])), [2], [1, 2, 3]),
        (transforms.Duplicate(), [1], ([1], [1])),
        (transforms.Unique(), [5, 3, 5], ([5, 3], [0, 1, 0], [2, 1])),
        (vision.Equalize(), np.uint8([[9, 10], [11, 50]]), [[0, 85], [170, 255]]),
        (vision.RandomEqualize(1), np.uint8([[9, 10]]), [[0, 255]]),
        (vision.FiveCrop(1), np.arange(9).reshape(3, 3), tuple([[n]] for n in (0, 2, 6, 8, 4))),
        (vision.TenCrop(1), [[7]], ([[7]],) * 10),
    ],
)
def test_values(transform, value, expected):
    result = transform(np.array(value))
    found = (
        tuple(part.tolist() for part in result) if isinstance(result, tuple) else result.tolist()
    )
    assert found == expected


def test_decoding_and_the_old_paths():
    from sporeling.dataset.transforms import c_transforms, py_transforms

    file = io.BytesIO()
    PICTURE.save(file, "png")
    data = np.frombuffer(file.getvalue(), np.uint8)
    assert_array_equal(vision.c_transforms.Decode()(data), X)
    assert_array_equal(vision.RandomCropDecodeResize((8, 12), (1, 1), (1.5, 1.5))(data), X)
    old = vision.py_transforms
    chain = py_transforms.Compose([old.Decode(), old.ToTensor(), old.Normalize([0.5] * 3, [2] * 3)])
    assert_allclose(chain(data)[0], (X.transpose(2, 0, 1) / 255 - 0.5) / 2, atol=1e-6)
    assert c_transforms.TypeCast is transforms.TypeCast
    assert (vision.get_image_size(PICTURE), vision.get_image_num_channels(X)) == ([8, 12], 3)


def test_random_choices_cover_their_range():
    ms.set_seed(0)
    grid = np.arange(9).reshape(3, 3)
    assert {vision.RandomCrop(2)(grid)[0, 0] for _ in range(60)} == {0, 1, 3, 4}
    flips = sum(vision.RandomHorizontalFlip(0.25)(grid)[0, 0] == 2 for _ in range(400))
    assert 70 < flips < 130
    white = np.ones((3, 20, 20))
    erased = [1 - vision.RandomErasing(1, (0.1, 0.2))(white).mean() for _ in range(50)]
    assert 0.08 < min(erased) < 0.125 and 0.175 < max(erased) < 0.23
    cut = {(vision.CutOut(4, is_hwc=False)(white) == 0).sum() for _ in range(50)}
    assert max(cut) == 48 and min(cut) >= 12 and white.all()


@pytest.mark.parametrize(
    "mix", [vision.MixUpBatch(), vision.CutMixBatch(vision.ImageBatchFormat.NHWC)]
)
def test_mixed_labels_follow_the_pixels(mix):
    ms.set_seed(0)
    images, labels = mix(np.ones((8, 9, 9, 1)) * np.arange(8).reshape(8, 1, 1, 1), np.eye(8))
    assert_allclose(images.mean((1, 2, 3)), labels @ np.arange(8), atol=1e-5)
    assert labels.diagonal().min() < 1


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda: vision.Resize(0), ValueError),
        (lambda: vision.Resize(2)(X.ravel()), RuntimeError),
        (lambda: vision.Normalize([1, 1], [1, 1])(X), RuntimeError),
        (lambda: vision.Normalize([1], [0]), ValueError),
        (lambda: vision.RandomCrop(9)(X), RuntimeError),
        (lambda: vision.Decode()(X.ravel()), RuntimeError),
        (lambda: transforms.OneHot(3)(np.array(3)), RuntimeError),
    ],
)
def test_bad_arguments(call, error):
    with pytest.raises(error):
        call()
