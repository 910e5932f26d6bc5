import colorsys

import numpy as np

from optable import In, N, Op

IMAGES = In((N, 2, 2, 3), 0.05, 1)


def each_pixel(function):
    return lambda x: np.reshape([function(*pixel) for pixel in x.reshape(-1, 3)], x.shape)


def adjusted(turn=0, factor=1):
    def pixel(*rgb):
        hue, saturation, value = colorsys.rgb_to_hsv(*rgb)
        return colorsys.hsv_to_rgb((hue + turn) % 1, min(saturation * factor, 1), value)

    return each_pixel(pixel)


def row(spelling, reference, x=IMAGES, **options):
    return Op(spelling, reference, x=x, large=False, **options)


ROWS = [
    row(
        "P.RGBToHSV()(x)",
        each_pixel(colorsys.rgb_to_hsv),
        raises={"P.RGBToHSV()(x[..., :2])": ValueError, "P.RGBToHSV()(x.int())": TypeError},
    ),
    row(
        "P.RGBToHSV()(x)",
        each_pixel(colorsys.rgb_to_hsv),
        [[0, 0, 0], [0.5, 0.5, 0.5], [1, 1, 0], [1, 0, 1], [0, 1, 1]],
        grad=0,
    ),
    row("P.HSVToRGB()(x)", each_pixel(colorsys.hsv_to_rgb)),
    row(
        "P.AdjustHue()(x, Tensor(-0.375))",
        adjusted(turn=-0.375),
        raises={"P.AdjustHue()(x[0, 0], Tensor(0.5))": ValueError},
    ),
    row("P.AdjustSaturation()(x, Tensor(1.5))", adjusted(factor=1.5)),
    row(
        "P.image_ops.AdjustContrastv2()(x, Tensor(3.0, x.dtype))",
        lambda x: 3 * x - 2 * x.mean((1, 2), keepdims=True),
    ),
]
