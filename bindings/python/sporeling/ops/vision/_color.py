"""Colours of images whose last axis holds red, green and blue, or hue, saturation and value."""

import math

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common._modes import own_precision
from sporeling.common._types import Scalar
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._numeric import floating, narrowed, require_rank, wide
from sporeling.ops.primitive import _primitive


def _pixels(op: str, x: Tensor, least_rank: int) -> Tensor:
    require_rank(op, "the image", floating(op, x), least_rank, math.inf)
    check.one_of(op, "the number of channels", x.shape[-1], [3])
    return wide(x)


def _amount(op: str, name: str, value: Scalar, like: Tensor) -> Tensor:
    return require_rank(op, name, _core.tensor_like(value, like), 0)


def _hue_and_range(pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the hue in turns, and the lowest and the highest channel. Grey has the hue 0."""
    red, green, blue = _core.unbind(pixels, -1)
    low, high = _core.amin(pixels, -1, False), _core.amax(pixels, -1, False)
    spread = _core.where(high == low, 1, high - low)
    sixths = _core.where(green == high, 2 + (blue - red) / spread, 4 + (red - green) / spread)
    sixths = _core.where(red == high, (green - blue) / spread, sixths)
    return _core.where(sixths < 0, sixths + 6, sixths) / 6, low, high


def _saturation(low: Tensor, high: Tensor) -> Tensor:
    return _core.where(high > 0, (high - low) / _core.where(high > 0, high, 1), 0)


def _rgb(hue: Tensor, spread: Tensor, high: Tensor) -> Tensor:
    """A channel is highest within a sixth of a turn of its own hue, and lowest beyond a third."""
    distances = (_core.abs((hue * 6 - own + 3) % 6 - 3) for own in (0, 2, 4))
    return _core.stack([high - spread * _core.clamp(d - 1, 0, 1) for d in distances], -1)


@_primitive
@own_precision
def RGBToHSV(images: Tensor) -> Tensor:
    """Return the hue, the saturation and the value of each pixel. Hues lie in [0, 1]."""
    hue, low, high = _hue_and_range(_pixels("RGBToHSV", images, 1))
    return narrowed(_core.stack([hue, _saturation(low, high), high], -1), images)


@_primitive
@own_precision
def HSVToRGB(x: Tensor) -> Tensor:
    """Return the red, green and blue of each pixel. The inverse of `RGBToHSV`."""
    hue, saturation, value = _core.unbind(_pixels("HSVToRGB", x, 1), -1)
    return narrowed(_rgb(hue, saturation * value, value), x)


@_primitive
@own_precision
def AdjustHue(image: Tensor, delta: Scalar) -> Tensor:
    """Move each pixel's hue round by `delta` turns."""
    hue, low, high = _hue_and_range(_pixels("AdjustHue", image, 3))
    return narrowed(_rgb(hue + _amount("AdjustHue", "delta", delta, hue), high - low, high), image)


@_primitive
@own_precision
def AdjustSaturation(image: Tensor, scale: Scalar) -> Tensor:
    """Multiply each pixel's saturation by `scale`, and keep it in [0, 1]."""
    hue, low, high = _hue_and_range(_pixels("AdjustSaturation", image, 3))
    saturation = _saturation(low, high) * _amount("AdjustSaturation", "scale", scale, hue)
    return narrowed(_rgb(hue, _core.clamp(saturation, 0, 1) * high, high), image)


@_primitive
@own_precision
def AdjustContrastv2(images: Tensor, contrast_factor: Scalar) -> Tensor:
    """Scale each channel's distance from its mean over the image."""
    pixels = _pixels("AdjustContrastv2", images, 3)
    factor = _amount("AdjustContrastv2", "contrast_factor", contrast_factor, pixels)
    means = _core.mean(pixels, (-3, -2), True)
    return narrowed((pixels - means) * factor + means, images)
