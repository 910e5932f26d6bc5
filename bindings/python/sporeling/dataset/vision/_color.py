"""Transforms of colour, contrast and sharpness. Integer arrays saturate; float arrays do not."""

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from sporeling import _arguments as check
from sporeling.dataset._random import stream
from sporeling.dataset.transforms._base import Sometimes
from sporeling.dataset.transforms._values import Picture, PilImage, is_pil
from sporeling.dataset.vision._forms import Range, Size, pair, span, span_around
from sporeling.dataset.vision._image import ImageTransform, by_channel, like, pillow, through_array
from sporeling.dataset.vision.utils import ConvertMode


def _channels(image: np.ndarray) -> np.ndarray:
    """Return the red, green and blue planes as floats."""
    if image.ndim < 3 or image.shape[-1] != 3:
        raise RuntimeError(f"This transform needs an image (H, W, 3), but got {image.shape}.")
    return np.moveaxis(image, -1, 0).astype(np.result_type(image, np.float32), order="C")


def _luma(image: np.ndarray) -> np.ndarray:
    """Return the grey level of ITU-R BT.601, in a shape that broadcasts against the image."""
    if image.ndim == 2 or image.shape[-1] == 1:
        return image
    red, green, blue = _channels(image)
    return (0.299 * red + 0.587 * green + 0.114 * blue)[..., None]


def _filtered(image: np.ndarray, down: np.ndarray, across: np.ndarray) -> np.ndarray:
    """Apply a separable filter, mirroring the image at its edges."""
    result = image.astype(np.result_type(image, np.float32))
    for axis, kernel in zip((-3, -2) if image.ndim > 2 else (0, 1), (down, across), strict=True):
        size = image.shape[axis]
        places = np.pad(np.arange(size), len(kernel) // 2, "reflect")
        terms = (w * result.take(places[i : i + size], axis) for i, w in enumerate(kernel.tolist()))
        result = sum(terms, np.zeros_like(result))
    return result


def _smoothed(image: np.ndarray) -> np.ndarray:
    """Weigh each inner pixel 5 and its neighbours 1, and keep the edge."""
    result = (_filtered(image, np.ones(3), np.ones(3)) + 4.0 * image) / 13
    for axis in (-3, -2) if image.ndim > 2 else (0, 1):
        np.moveaxis(result, axis, 0)[[0, -1]] = np.moveaxis(image, axis, 0)[[0, -1]]
    return result


# Under Pillow's name for each adjustment, the image that it gives at the factor 0
_FADED: dict[str, Callable[[np.ndarray], np.ndarray | float]] = {
    "Brightness": lambda image: 0,
    "Contrast": lambda image: float(_luma(image).mean()),
    "Color": _luma,
    "Sharpness": _smoothed,
}


def _hue(image: np.ndarray, turn: float) -> np.ndarray:
    if image.ndim == 2 or image.shape[-1] == 1:
        return image
    red, green, blue = planes = _channels(image)
    top = planes.max(0)
    spread = top - planes.min(0)
    lean = np.where(top == red, green - blue, np.where(top == green, blue - red, red - green))
    sector = np.where(top == red, 0, np.where(top == green, 2, 4)).astype(planes.dtype)
    sixths = sector + lean / np.where(spread == 0, 1, spread) + 6 * turn
    for plane, offset in zip(planes, (5, 3, 1), strict=True):
        phase = sixths + offset
        phase -= 6 * np.floor(phase / 6)
        plane[...] = top - spread * np.minimum(phase, 4 - phase).clip(0, 1)
    return like(np.stack(list(planes), -1), image.dtype)


def _adjusted(image: Picture, what: str, amount: float) -> Picture:
    if what not in _FADED:  # "Hue", for which pickles of db3eda7 hold the function `_hue`
        return through_array(lambda array: _hue(array, amount), image)
    if is_pil(image):
        return getattr(pillow("ImageEnhance"), what)(image).enhance(amount)
    result = np.multiply(image, amount, dtype=np.result_type(image, np.float32))
    result += (1 - amount) * _FADED[what](image)
    return like(result, image.dtype)


class _Adjustment(ImageTransform):
    """Adjusts one property by an amount drawn from a range."""

    def __init__(self, adjust: str, name: str, amounts: Range) -> None:
        self._adjust = adjust
        self._amounts = span(self, name, amounts, *((-0.5, 0.5) if adjust == "Hue" else (0,)))

    def _draw(self, height: int, width: int) -> tuple[Any, ...]:
        return (stream().uniform(*self._amounts),)

    def _apply(self, image: Picture, amount: float) -> Picture:
        return _adjusted(image, self._adjust, amount)


class AdjustBrightness(_Adjustment):
    """Multiplies the pixels by a factor."""

    def __init__(self, brightness_factor: float) -> None:
        super().__init__("Brightness", "brightness_factor", [brightness_factor] * 2)


class AdjustContrast(_Adjustment):
    """Multiplies the distance from the mean grey level by a factor."""

    def __init__(self, contrast_factor: float) -> None:
        super().__init__("Contrast", "contrast_factor", [contrast_factor] * 2)


class AdjustSaturation(_Adjustment):
    """Multiplies each pixel's distance from its grey level by a factor."""

    def __init__(self, saturation_factor: float) -> None:
        super().__init__("Color", "saturation_factor", [saturation_factor] * 2)


class AdjustHue(_Adjustment):
    """Turns the hue by a share of the colour circle, from -0.5 to 0.5."""

    def __init__(self, hue_factor: float) -> None:
        super().__init__("Hue", "hue_factor", [hue_factor] * 2)


class AdjustSharpness(_Adjustment):
    """Blurs for a factor below 1, and sharpens for one above."""

    def __init__(self, sharpness_factor: float) -> None:
        super().__init__("Sharpness", "sharpness_factor", [sharpness_factor] * 2)


class RandomColor(_Adjustment):
    """Adjusts the saturation by a factor in the range `degrees`."""

    _chooses = "color"

    def __init__(self, degrees: Range = (0.1, 1.9)) -> None:
        super().__init__("Color", "degrees", degrees)


class RandomSharpness(_Adjustment):
    """Adjusts the sharpness by a factor in the range `degrees`."""

    _chooses = "sharpness"

    def __init__(self, degrees: Range = (0.1, 1.9)) -> None:
        super().__init__("Sharpness", "degrees", degrees)


class RandomColorAdjust(ImageTransform):
    """Adjusts four properties by random amounts, in a random order.

    Each argument is a range, or how far to go to either side of no change.

    No change is the factor 1 for `brightness`, `contrast` and `saturation`, so 0.4 means (0.6,
    1.4). `hue` is a share of the colour circle, from -0.5 to 0.5. The image is a Pillow image or an
    array (H, W, 3).

    >>> pixel = np.array([[[10, 100, 200]]], np.uint8)
    >>> dataset.vision.RandomColorAdjust(brightness=(2, 2))(pixel).tolist()
    [[[20, 200, 255]]]
    """

    _chooses = "jitter"

    def __init__(
        self,
        brightness: float | Range = (1, 1),
        contrast: float | Range = (1, 1),
        saturation: float | Range = (1, 1),
        hue: float | Range = (0, 0),
    ) -> None:
        steps = [
            ("Brightness", span_around(self, "brightness", brightness, 1, 0), 1),
            ("Contrast", span_around(self, "contrast", contrast, 1, 0), 1),
            ("Color", span_around(self, "saturation", saturation, 1, 0), 1),
            ("Hue", span_around(self, "hue", hue, 0, -0.5, 0.5), 0),
        ]
        self._steps = [(adjust, reach) for adjust, reach, none in steps if reach != (none, none)]

    def _draw(self, height: int, width: int) -> tuple[Any, ...]:
        steps = stream().sample(self._steps, len(self._steps))
        return tuple((adjust, stream().uniform(*reach)) for adjust, reach in steps)

    def _apply(self, image: Picture, *drawn: tuple[str, float]) -> Picture:
        for adjust, amount in drawn:
            image = _adjusted(image, adjust, amount)
        return image


class _PixelTransform(ImageTransform):
    """A transform whose `_change` works on arrays and keeps the channels."""

    _needs_bytes = True
    _change: Callable[..., np.ndarray]

    def _apply(self, image: Picture, *drawn: float) -> Picture:
        def change(array: np.ndarray) -> np.ndarray:
            if self._needs_bytes and array.dtype != np.uint8:
                raise self._error(f"the image must be uint8, but got {array.dtype}")
            return self._change(array, *drawn)

        return through_array(change, image)


class AdjustGamma(_PixelTransform):
    """Computes `gain * x ** gamma` on the scale from 0 to 1, where 255 stands for 1 in integers."""

    _needs_bytes = False

    def __init__(self, gamma: float, gain: float = 1) -> None:
        self.gamma = check.number(self, "gamma", gamma, 0)
        self.gain = check.number(self, "gain", gain)

    def _change(self, image: np.ndarray) -> np.ndarray:
        white = 1 if image.dtype.kind == "f" else 255
        return like(white * (self.gain * (image / white) ** self.gamma).clip(0, 1), image.dtype)


class GaussianBlur(_PixelTransform):
    """Blurs with a kernel of odd size (x, y), whose deviation follows from that unless given."""

    _needs_bytes = False

    def __init__(self, kernel_size: Size, sigma: float | Range | None = None) -> None:
        sizes = pair(self, "kernel_size", kernel_size)
        if any(size % 2 == 0 for size in sizes):
            raise ValueError(check.rule(self, f"'kernel_size' must be odd, but got {kernel_size}"))
        sigmas = sigma if isinstance(sigma, list | tuple) else [sigma or 0] * 2
        self._kernels = []
        for size, given in zip(sizes, sigmas, strict=True):
            deviation = check.number(self, "sigma", given, 0) or 0.15 * size + 0.35
            kernel = np.exp(-0.5 * ((np.arange(size) - size // 2) / deviation) ** 2)
            self._kernels.append(kernel / kernel.sum())

    def _change(self, image: np.ndarray) -> np.ndarray:
        return like(_filtered(image, self._kernels[1], self._kernels[0]), image.dtype)


class Invert(_PixelTransform):
    """Computes `255 - x`."""

    def _change(self, image: np.ndarray) -> np.ndarray:
        return 255 - image


class AutoContrast(_PixelTransform):
    """Stretches each channel to the full range, less `cutoff` percent of pixels at each end."""

    def __init__(self, cutoff: float = 0.0, ignore: int | Sequence[int] | None = None) -> None:
        self.cutoff, self.ignore = check.number(self, "cutoff", cutoff, 0, 50), ignore

    def _change(self, image: np.ndarray) -> np.ndarray:
        stretch = pillow("ImageOps").autocontrast
        return by_channel(lambda plane, _: stretch(plane, self.cutoff, self.ignore), image)


class Equalize(_PixelTransform):
    """Flattens each channel's histogram."""

    def _apply(self, image: Picture, *drawn: float) -> Picture:
        return pillow("ImageOps").equalize(image) if is_pil(image) else super()._apply(image)

    def _change(self, image: np.ndarray) -> np.ndarray:
        def flatten(plane: PilImage, channel: int) -> PilImage:
            darkest, brightest = cast(tuple[int, int], plane.getextrema())
            if darkest == brightest:
                return plane
            ranks = np.cumsum(plane.histogram())
            ranks -= ranks[darkest]
            return plane.point(like(ranks * (255 / ranks[-1]), image.dtype).tolist())

        return by_channel(flatten, image)


class RandomPosterize(_PixelTransform):
    """Keeps the highest bits of each value, as many as a draw from the range `bits`."""

    _chooses = "bits"

    def __init__(self, bits: Size = (8, 8)) -> None:
        self.bits = pair(self, "bits", bits, 0)
        span(self, "bits", self.bits, 0, 8)

    def _draw(self, height: int, width: int) -> tuple[Any, ...]:
        return (stream().randint(*self.bits),)

    def _change(self, image: np.ndarray, bits: int) -> np.ndarray:
        return image & np.uint8(256 - 2 ** (8 - bits))


class Posterize(RandomPosterize):
    """Keeps the highest `bits` of each value."""

    _chooses = ""

    def __init__(self, bits: int) -> None:
        super().__init__(check.integer(self, "bits", bits))


class Solarize(_PixelTransform):
    """Inverts the values in the range `threshold`, or those from a single threshold upwards."""

    def __init__(self, threshold: float | Range) -> None:
        bounds = threshold if isinstance(threshold, list | tuple) else (threshold, 255)
        self.threshold = span(self, "threshold", bounds, 0, 255)

    def _draw(self, height: int, width: int) -> tuple[Any, ...]:
        return self.threshold

    def _change(self, image: np.ndarray, low: float, high: float) -> np.ndarray:
        return np.where((image >= low) & (image <= high), 255 - image, image)


class RandomSolarize(Solarize):
    """Inverts the values in a random part of the range `threshold`."""

    _chooses = "thresholds"

    def __init__(self, threshold: Range = (0, 255)) -> None:
        super().__init__(threshold)

    def _draw(self, height: int, width: int) -> tuple[Any, ...]:
        low, high = sorted(stream().randint(*map(int, self.threshold)) for _ in range(2))
        return low, 255 if low == high else high


class Grayscale(ImageTransform):
    """Converts to grey levels, in one channel or in three equal ones."""

    def __init__(self, num_output_channels: int = 1) -> None:
        self.num_output_channels = check.one_of(
            self, "num_output_channels", num_output_channels, [1, 3]
        )

    def _apply(self, image: Picture) -> Picture:
        if is_pil(image):
            levels = image.convert("L")
            return levels if self.num_output_channels == 1 else levels.convert("RGB")
        grey = like(np.atleast_3d(_luma(image)), image.dtype)
        return grey[..., 0] if self.num_output_channels == 1 else grey.repeat(3, -1)


class RandomGrayscale(Sometimes):
    """Converts to grey levels with probability `prob`, and keeps the number of channels."""

    _chooses = "grayscale"

    def __init__(self, prob: float = 0.1) -> None:
        super().__init__([AdjustSaturation(0)], prob)


class ConvertColor(ImageTransform):
    """Converts an array between RGB, BGR and grey, with or without an alpha channel."""

    def __init__(self, convert_mode: ConvertMode) -> None:
        self.convert_mode = check.typed(self, "convert_mode", convert_mode, ConvertMode)

    def _apply(self, image: Picture) -> np.ndarray:
        source, target = self.convert_mode.name[6:].replace("GRAY", "Y").split("2")
        array = np.atleast_3d(np.asarray(image))
        if array.shape[-1] != len(source):
            raise self._error(f"the image must have {len(source)} channels, not {array.shape}")
        planes = dict(zip(source, np.moveaxis(array, -1, 0), strict=True))
        planes = dict.fromkeys("RGB", array[..., 0]) | planes
        if target == "Y":
            return like(_luma(np.stack([planes[c] for c in "RGB"], -1))[..., 0], array.dtype)
        opaque = 1 if array.dtype.kind == "f" else np.iinfo(array.dtype).max
        planes.setdefault("A", np.full_like(array[..., 0], opaque))
        return np.stack([planes[channel] for channel in target], -1)


class RandomAdjustSharpness(Sometimes):
    """Adjusts the sharpness by the factor `degree`, with probability `prob`."""

    _chooses = "sharpening"

    def __init__(self, degree: float, prob: float = 0.5) -> None:
        super().__init__([AdjustSharpness(degree)], prob)


class RandomAutoContrast(Sometimes):
    """Applies `AutoContrast` with probability `prob`."""

    _chooses = "contrast"

    def __init__(
        self, cutoff: float = 0.0, ignore: int | Sequence[int] | None = None, prob: float = 0.5
    ) -> None:
        super().__init__([AutoContrast(cutoff, ignore)], prob)


class RandomEqualize(Sometimes):
    """Applies `Equalize` with probability `prob`."""

    _chooses = "equalizing"

    def __init__(self, prob: float = 0.5) -> None:
        super().__init__([Equalize()], prob)


class RandomInvert(Sometimes):
    """Applies `Invert` with probability `prob`."""

    _chooses = "inversion"

    def __init__(self, prob: float = 0.5) -> None:
        super().__init__([Invert()], prob)
