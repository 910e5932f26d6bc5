"""Boxes, policies and the rarer image transforms, against Pillow and hand calculation."""

import collections
import colorsys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageEnhance, ImageOps

import sporeling as ms
import sporeling.dataset as ds
from sporeling.dataset import vision
from sporeling.dataset.vision import Inter

X = np.random.default_rng(0).integers(20, 230, (24, 40, 3), np.uint8)
BOXES = np.float32([[4, 2, 10, 8, 1], [30, 15, 10, 9, 2], [0, 20, 3, 3, 3]])


def painted(boxes, shape):
    image = np.zeros(shape, np.uint8)
    for x, y, width, height, label in boxes.round().astype(int):
        image[y : y + height, x : x + width] = label
    return image


@pytest.mark.parametrize(
    "transform",
    [
        vision.ResizeWithBBox((48, 120), Inter.NEAREST),
        vision.RandomHorizontalFlipWithBBox(),
        vision.RandomVerticalFlipWithBBox(),
        vision.RandomCropWithBBox((14, 20), (1, 2, 3, 4)),
        vision.RandomCropWithBBox((30, 20), pad_if_needed=True),
        vision.RandomResizedCropWithBBox((32, 48), (4 / 15, 4 / 15), (1, 1), Inter.NEAREST),
    ],
    ids=lambda transform: type(transform).__name__,
)
def test_boxes_stay_around_their_things(transform):
    ms.set_seed(0)
    given = [(painted(BOXES, X.shape), BOXES)] * 40
    data = ds.GeneratorDataset(given, ["x", "boxes"]).map(transform, ["x", "boxes"])
    seen = set()
    for image, boxes in data.create_tuple_iterator(output_numpy=True):
        assert boxes.dtype == np.float32 and set(boxes[:, 4]) == set(image.ravel()) - {0}
        assert_array_equal(painted(boxes, image.shape), image)
        assert (boxes[:, :2] + boxes[:, 2:4] <= image.shape[1::-1]).all()
        seen.add(boxes.tobytes())
    assert (len(seen) > 1) == type(transform).__name__.startswith("Random")


def test_boxes_are_copied_scaled_and_may_be_none():
    boxes = BOXES.astype(np.int64)
    assert_array_equal(vision.RandomResizeWithBBox(12)(X, boxes)[1], BOXES * [*[0.5] * 4, 1])
    vision.RandomHorizontalFlipWithBBox(1)(X, boxes := BOXES.copy())
    assert_array_equal(boxes, BOXES)
    assert vision.RandomResizedCropWithBBox(8)(X, BOXES[:0])[1].shape == (0, 5)


def test_a_mask_follows_an_image_with_boxes():
    ms.set_seed(0)
    data = ds.GeneratorDataset([(X, BOXES, X)] * 20, ["x", "boxes", "mask"])
    steps = [vision.RandomCropWithBBox(9), vision.RandomHorizontalFlipWithBBox()]
    data = data.map(steps, ["x", "boxes"])
    for image, _, mask in data.map([vision.RandomCrop(9), vision.RandomHorizontalFlip()], "mask"):
        assert_array_equal(image.asnumpy(), mask.asnumpy())


def test_augmenting_inside_boxes():
    inside = painted(BOXES, X.shape) > 0
    image, boxes = vision.BoundingBoxAugment(vision.Invert(), 1)(X, BOXES)
    assert_array_equal(image, np.where(inside, 255 - X, X))
    assert_array_equal(boxes, BOXES)
    image, _ = vision.BoundingBoxAugment(lambda part: np.full((1, 1, 3), 7, "u1"), 1)(X, BOXES)
    assert_array_equal(image, np.where(inside, 7, X))
    assert_array_equal(vision.BoundingBoxAugment(vision.Invert(), 0)(X, BOXES)[0], X)


@pytest.mark.parametrize("boxes", [BOXES[0], BOXES[:, :3], BOXES + 1, BOXES - 1, BOXES * np.nan])
def test_bad_boxes(boxes):
    with pytest.raises(RuntimeError, match=r"'ResizeWithBBox'.*\(x, y, width, height"):
        vision.ResizeWithBBox(8)(X, boxes)


def changes(strength, shear, shift, angle, factor, bits):
    """What Pillow makes of each change, either way."""
    picture, fill = Image.fromarray(X), {"fillcolor": (1, 2, 3)}
    found = {"Identity": [picture], "AutoContrast": [ImageOps.autocontrast(picture)]}
    found["Equalize"] = [vision.Equalize()(X)]
    found["Posterize"] = [ImageOps.posterize(picture, bits)]
    found["Solarize"] = [ImageOps.solarize(picture, 255 * (1 - strength))]
    for sign in strength, -strength:
        slope, pixels = np.tan(sign * shear), [int(sign * reach) for reach in shift]
        for name, terms in {
            "ShearX": (1, slope, -12 * slope, 0, 1, 0),
            "ShearY": (1, 0, 0, slope, 1, -20 * slope),
            "TranslateX": (1, 0, pixels[0], 0, 1, 0),
            "TranslateY": (1, 0, 0, 0, 1, pixels[1]),
        }.items():
            moved = picture.transform(picture.size, Image.AFFINE, terms, **fill)
            found.setdefault(name, []).append(moved)
        found.setdefault("Rotate", []).append(picture.rotate(sign * angle, **fill))
        for name in "Brightness", "Color", "Contrast", "Sharpness":
            enhanced = getattr(ImageEnhance, name)(picture).enhance(1 + sign * factor)
            found.setdefault(name, []).append(enhanced)
    return {(name, i): np.array(x, int) for name, both in found.items() for i, x in enumerate(both)}


def tally(transform, expected, draws):
    ms.set_seed(0)
    counts = collections.Counter()
    for _ in range(draws):
        result = transform(X)
        errors = {name: abs(result - image).mean() for name, image in expected.items()}
        name = min(errors, key=errors.get)
        # A turn by 135 degrees puts a diagonal of samples halfway between two pixels.
        assert (abs(result - expected[name]) > 1).mean() < 0.05
        counts[name] += 1
    return counts


def test_rand_augment_draws_each_change_alike():
    expected = changes(0.5, 0.3, (40 * 150 / 331, 24 * 150 / 331), 30, 0.9, 6)
    counts = tally(vision.RandAugment(1, 15, fill_value=(1, 2, 3)), expected, 1400)
    for name, way in expected:
        assert counts[name, way] == pytest.approx(50 if (name, 1) in expected else 100, abs=28)
    assert_array_equal(vision.RandAugment(0)(Image.fromarray(X)), X, strict=True)


def test_trivial_augment_draws_the_strength_too():
    expected = changes(1, 0.99, (32, 32), 135, 0.99, 2)
    counts = tally(vision.TrivialAugmentWide(2, fill_value=(1, 2, 3)), expected, 1400)
    # The weakest strength changes nothing, except in two of the 14.
    assert counts["Identity", 0] == pytest.approx(650, abs=60)
    assert len({name for name, _ in counts}) == 14


def test_auto_augment_follows_the_published_probabilities():
    ms.set_seed(0)
    augment, white = vision.AutoAugment(vision.AutoAugmentPolicy.SVHN), X * 0 + 255
    # On white, only Invert and Solarize change the middle. The paper's sub-policies have these
    # chances of exactly one of them.
    chances = [0.2, 0.7, 0.6, 0.9, 0.4, 0.2, 0.9, 0.3, 0.7, 0.9, 0.8, 0.4, 0.6, 0.6, 0.7, 0.8, 0.1]
    black = np.mean([augment(white)[12, 20, 0] == 0 for _ in range(1500)])
    assert black == pytest.approx(sum(chances) / 25, abs=0.04)
    for policy in vision.AutoAugmentPolicy:
        augment = vision.AutoAugment(policy, Inter.BILINEAR)
        assert len({augment(X).tobytes() for _ in range(300)}) > 35


def test_lighting_follows_imagenets_covariance():
    ms.set_seed(0)
    shifts = np.array([vision.RandomLighting(1)(np.zeros((1, 1, 3)))[0, 0] for _ in range(2000)])
    variances, directions = np.linalg.eigh(np.cov(shifts.T))
    assert_allclose(variances**0.5, [1.148, 4.794, 55.46], rtol=0.06)
    assert_allclose(abs(directions[:, 2]), [0.5675, 0.5808, 0.5836], atol=0.01)


def test_patches():
    grid = np.arange(15, dtype=np.uint8).reshape(3, 5)
    patches = vision.SlicePatches(2, 2, fill_value=99)(grid)
    expected = np.pad(grid, (0, 1), constant_values=99)
    assert_array_equal(np.block([[*patches[:2]], [*patches[2:]]]), expected)
    patches = vision.SlicePatches(2, 2, vision.SliceMode.DROP)(grid)
    assert [patch.tolist() for patch in patches] == [[[0, 1]], [[2, 3]], [[5, 6]], [[7, 8]]]


def test_hsv_and_whitening():
    rgb = X[:3, :4] / 255
    hsv = np.apply_along_axis(lambda pixel: colorsys.rgb_to_hsv(*pixel), 2, rgb)
    assert_allclose(vision.RgbToHsv(is_hwc=True)(rgb), hsv)
    assert_allclose(vision.HsvToRgb()(hsv.transpose(2, 0, 1)[None])[0], rgb.transpose(2, 0, 1))
    whiten = vision.LinearTransformation(np.array([[1.0, 2], [3, 4]]), np.array([1.0, 2]))
    assert whiten(np.array([[[2], [4]]])).tolist() == [[[7], [10]]]


def test_mix_up():
    ms.set_seed(0)
    images = np.arange(4.0).reshape(4, 1, 1, 1) * np.ones((3, 2, 2))
    mixed, labels = vision.MixUp(4, 1.0)(images, np.eye(4))
    assert_allclose(mixed[:, 0, 0, 0], labels @ np.arange(4))
    assert_array_equal(labels > 0, np.eye(4) + np.roll(np.eye(4), 1, 1))
    across = vision.MixUp(4, 1.0, is_single=False)
    assert_allclose(across(images, np.eye(4, 8))[0], images)
    mixed, labels = across(images + 4, np.eye(4, 8, 4))
    assert_allclose(mixed[:, 0, 0, 0], labels @ np.arange(8))
    assert_array_equal(labels > 0, np.tile(np.eye(4), 2))


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda: vision.RandAugment(2, 31), ValueError),
        (lambda: vision.TrivialAugmentWide(1), ValueError),
        (lambda: vision.AutoAugment("imagenet"), TypeError),
        (lambda: vision.AutoAugment()(X / 255), RuntimeError),
        (lambda: vision.RandomLighting()(X[..., 0]), RuntimeError),
        (lambda: vision.SlicePatches(25)(X), RuntimeError),
        (lambda: vision.RgbToHsv()(X), TypeError),
        (lambda: vision.LinearTransformation(np.ones((2, 3)), np.ones(2)), ValueError),
        (lambda: vision.MixUp(3, 1)(X, X), RuntimeError),
        (lambda: vision.RandomCropWithBBox(4)(X), RuntimeError),
        (lambda: vision.AutoContrast(ignore=256), ValueError),
    ],
)
def test_bad_arguments(call, error):
    with pytest.raises(error, match="For '"):
        call()
