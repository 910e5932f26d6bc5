"""The native loops of the image transforms, against SciPy and NumPy, on every kind of array."""

import colorsys
import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps
from scipy import ndimage

from sporeling.dataset import vision
from sporeling.dataset.vision import Border, ConvertMode, Inter

# Wider than a tile of the loops, and no multiple of a vector
WHOLE = np.random.default_rng(0).integers(0, 256, (13, 301, 5), np.uint8)
DTYPES = ["uint8", "float32", "float64", "int16", "float16", ">f4"]
LAYOUTS = {
    "plain": lambda x: x.copy(),
    "window": lambda x: np.pad(x, [(1, 1), (2, 3)] + [(0, 0)] * (x.ndim - 2))[1:-1, 2:-3],
    "upside down": lambda x: x[::-1].copy()[::-1],
    "planar": np.asfortranarray,
}


def image_of(channels, dtype):
    return (WHOLE[..., :channels] if channels else WHOLE[..., 0]).astype(dtype)


def assert_computes(transform, image, expected):
    if image.dtype == np.uint8:
        expected = expected.clip(0, 255)
    # A few roundings of a level, or in float64 one of a position times the steepest slope
    tolerance = {"float16": 0.13, "float32": 3e-4, "float64": 1e-10}.get(image.dtype.name, 0.501)
    for arrange in LAYOUTS.values():
        result = transform(arrange(image))
        assert (result.shape, result.dtype.name) == (expected.shape, image.dtype.name)
        assert_allclose(result, expected, 0, tolerance)


def sampled(image, rows, columns, order, **options):
    planes = np.moveaxis(np.atleast_3d(image).astype(float), -1, 0)
    results = [ndimage.map_coordinates(x, [rows, columns], order=order, **options) for x in planes]
    return np.dstack(results).reshape(rows.shape + image.shape[2:])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("channels", [0, 1, 2, 3, 4, 5])
class TestAnyChannels:
    def test_resize(self, channels, dtype):
        image = image_of(channels, dtype)
        for height, width in (5, 77), (20, 333):
            rows, columns = np.mgrid[:height, :width] + 0.5
            places = rows * 13 / height - 0.5, columns * 301 / width - 0.5
            expected = sampled(image, *places, 1, mode="nearest")
            assert_computes(vision.Resize((height, width)), image, expected)

    def test_blur(self, channels, dtype):
        image, radii = image_of(channels, dtype), (1, 3)
        expected = ndimage.gaussian_filter(
            image.astype(float), 2, 0, None, "mirror", radius=radii, axes=(0, 1)
        )
        assert_computes(vision.GaussianBlur((7, 3), 2), image, expected)

    @pytest.mark.parametrize(("mode", "order"), [(Inter.NEAREST, 0), (Inter.BILINEAR, 1)])
    def test_rotation(self, channels, dtype, mode, order):
        image, (down, across) = image_of(channels, dtype), np.mgrid[-6:7, -150:151]
        cos, sin = np.cos(np.radians(3)), np.sin(np.radians(3))
        places = 6 + down * cos + across * sin, 150 + across * cos - down * sin
        expected = sampled(image, *places, order, mode="grid-constant", cval=9)
        assert_computes(vision.Rotate(3, mode, fill_value=9), image, expected)

    def test_copies(self, channels, dtype):
        image = image_of(channels, dtype)
        assert_computes(vision.HorizontalFlip(), image, image[:, ::-1])
        assert_computes(vision.Resize((26, 43), Inter.NEAREST), image, image.repeat(2, 0)[:, ::7])
        for mode in Border.EDGE, Border.REFLECT, Border.SYMMETRIC:
            widths = [(20, 4), (1, 3), (0, 0)][: image.ndim]
            expected = np.pad(image, widths, mode.value)
            assert_computes(vision.Pad((1, 20, 3, 4), 0, mode), image, expected)

    def test_brightness(self, channels, dtype):
        image = image_of(channels, dtype)
        assert_computes(vision.AdjustBrightness(1.3), image, image.astype(float) * 1.3)


@pytest.mark.parametrize("dtype", DTYPES)
def test_colours(dtype):
    image, exact = image_of(3, dtype), image_of(3, float)
    grey = exact @ [[0.299], [0.587], [0.114]]
    assert_computes(vision.AdjustSaturation(1.4), image, 1.4 * exact - 0.4 * grey)
    assert_computes(vision.AdjustContrast(0.7), image, 0.7 * exact + 0.3 * grey.mean())
    assert_computes(vision.Grayscale(), image, grey[..., 0])
    assert_computes(vision.ConvertColor(ConvertMode.COLOR_BGR2GRAY), image[..., ::-1], grey[..., 0])

    def turned(pixel):
        hue, saturation, value = colorsys.rgb_to_hsv(*pixel)
        return colorsys.hsv_to_rgb((hue - 0.4) % 1, saturation, value)

    assert_computes(vision.AdjustHue(-0.4), image[:3], np.apply_along_axis(turned, 2, exact[:3]))


def test_the_mean_of_a_tall_bright_image():
    image = np.repeat(np.uint8([255, 201]), 300)[:, None]
    assert_array_equal(vision.AdjustContrast(0)(image), np.full_like(image, 228))


def test_alpha_channels():
    def converted(name, image):
        return vision.ConvertColor(ConvertMode[f"COLOR_{name}"])(image)

    rgba, opaque = WHOLE[..., :4], np.full_like(WHOLE[..., :1], 255)
    assert_array_equal(converted("RGBA2BGRA", rgba), rgba[..., [2, 1, 0, 3]])
    assert_array_equal(converted("RGBA2BGR", rgba), rgba[..., [2, 1, 0]])
    assert_array_equal(converted("RGB2RGBA", rgba[..., :3]), np.dstack([rgba[..., :3], opaque]))
    assert_array_equal(
        converted("GRAY2RGBA", rgba[..., 0]), np.dstack([rgba[..., [0] * 3], opaque])
    )
    assert_array_equal(
        converted("RGB2BGR", np.array([[[np.nan, 1, np.inf]]])), [[[np.inf, 1, np.nan]]]
    )


def test_bicubic_weights():
    # Keys' kernel with a = -0.75 is 19/32 at half a pixel, and -3/32 at one and a half.
    dot = np.eye(1, 8, 3) * 32
    shifted = vision.Affine(0, (1 / 16, 0), 1, 0, Inter.BICUBIC)(dot)
    assert_allclose(shifted, [[0, 0, -3, 19, 19, -3, 0, 0]], atol=1e-12)
    assert_allclose(vision.Resize((1, 4), Inter.BICUBIC)(dot), [[0, 19, -3, 0]], atol=1e-12)


def test_a_perspective_through_infinity_stays_inside_the_image():
    corners = [[0, 0], [300, 0], [300, 12], [0, 12]]
    for mode in Inter.NEAREST, Inter.BILINEAR, Inter.BICUBIC:
        warp = vision.Perspective(corners, [[149, 6], [151, 6], [300, 12], [0, 12]], mode)
        result = warp(np.ones((13, 301)))
        assert abs(result).max() < 1.5 and result[12, 150] == pytest.approx(1) and result[9, 0] == 0


@pytest.mark.parametrize(("cutoff", "ignore"), [(0, None), (7.5, None), (3, [20, 21]), (49, 20)])
def test_histograms_of_each_frame(cutoff, ignore):
    frames = np.stack([WHOLE[..., :3] // 2 + 20, WHOLE[..., 2:] // 9, WHOLE[..., :3] * 0 + 7])
    expected = [ImageOps.autocontrast(Image.fromarray(x), cutoff, ignore) for x in frames]
    assert_array_equal(vision.AutoContrast(cutoff, ignore)(frames), expected)
    assert_array_equal(vision.Equalize()(frames[2]), frames[2])


DIGEST = """
import numpy as np, zlib
from sporeling.dataset.vision import *
image = np.random.default_rng(0).integers(0, 256, (37, 301, 3), np.uint8)
for transform in Resize(50), AdjustHue(0.1), AdjustSaturation(1.3), Rotate(9, Inter.BICUBIC):
    print([zlib.crc32(transform(image.astype(dtype))) for dtype in ("u1", "f4")])
"""


def test_every_instruction_set_gives_the_same_pixels():
    printed = {
        subprocess.check_output(
            [sys.executable, "-c", DIGEST], env=os.environ | {"SPORELING_ISA": isa}
        )
        for isa in ("baseline", "avx2", "avx512")
    }
    assert len(printed) == 1
