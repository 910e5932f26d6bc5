"""Transforms of colour, contrast and sharpness. Integer arrays saturate; float arrays do not."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sporeling import _arguments as check
from sporeling.dataset._random import stream
from sporeling.dataset.transforms._base import Sometimes
from sporeling.dataset.transforms._values import Picture, is_pil
from sporeling.dataset.vision._adjusting import ADJUSTMENTS, LUMA, convolved, is_grey
from sporeling.dataset.vision._forms import Range, Size, pair, span, span_around
from sporeling.dataset.vision._image import ImageTransform, pillow, through_array
from sporeling.dataset.vision._kinds import ConvertMode
from sporeling.dataset.vision._pixels import (
    LEVELS,
    by_histogram,
    by_level,
    channels_of,
    like,
    mixed,
    rearranged,
    with_hue_turned,
)

# The principal components of ImageNet's colours, each as long as its eigenvalue on a scale of 255,
# from Krizhevsky, Sutskever and Hinton (2012)
_LIGHTS = np.array([[55.46], [4.794], [1.148]]) * [
    [-0.5675, -0.5808, -0.5836],
    [0.7192, -0.0045, -0.6948],
    [0.4009, -0.8140, 0.4203],
]


def _hue(image: np.ndarray, turn: float) -> np.ndarray:
    return image if is_grey(image) else with_hue_turned(image, turn)


def _adjusted(image: Picture, what: str, amount: float) -> Picture:
    if what not in ADJUSTMENTS:  # "Hue", for which pickles of db3eda7 hold the function `_hue`
        return through_array(lambda array: _hue(array, amount), image)
    if is_pil(image):
        return getattr(pillow("ImageEnhance"), what)(image).enhance(amount)
    return ADJUSTMENTS[what](image, amount)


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

        def curve(x: np.ndarray) -> np.ndarray:
            return like(white * (self.gain * (x / white) ** self.gamma).clip(0, 1), x.dtype)

        return by_level(image, curve)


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
        return convolved(image, self._kernels[1], self._kernels[0])


class Invert(_PixelTransform):
    """Computes `255 - x`."""

    def _change(self, image: np.ndarray) -> np.ndarray:
        return 255 - image


class AutoContrast(_PixelTransform):
    """Stretches each channel to the full range, less `cutoff` percent of pixels at each end."""

    def __init__(self, cutoff: float = 0.0, ignore: int | Sequence[int] | None = None) -> None:
        self.cutoff = check.number(self, "cutoff", cutoff, 0, 50)
        levels = np.ravel([] if ignore is None else ignore)
        self.ignore = [check.integer(self, "ignore", level, 0, 255) for level in levels]

    def _stretched(self, counts: np.ndarray) -> np.ndarray:
        if self.ignore is not None:
            counts[:, self.ignore] = 0
        below = counts.cumsum(1)
        cut = below[:, -1:] * self.cutoff // 100
        low = (below <= cut).sum(1, keepdims=True)
        high = (below < below[:, -1:] - cut).sum(1, keepdims=True)
        scale = 255 / np.maximum(high - low, 1)
        stretched = (LEVELS * scale - low * scale).clip(0, 255).astype(np.uint8)
        return np.where(high > low, stretched, LEVELS)

    def _change(self, image: np.ndarray) -> np.ndarray:
        return by_histogram(image, self._stretched)


class Equalize(_PixelTransform):
    """Flattens each channel's histogram."""

    def _apply(self, image: Picture, *drawn: float) -> Picture:
        return pillow("ImageOps").equalize(image) if is_pil(image) else super()._apply(image)

    def _change(self, image: np.ndarray) -> np.ndarray:
        def flattened(counts: np.ndarray) -> np.ndarray:
            darkest = np.take_along_axis(counts, (counts > 0).argmax(1)[:, None], 1)
            ranks = counts.cumsum(1) - darkest
            levels = like(ranks * (255 / np.maximum(ranks[:, -1:], 1)), image.dtype)
            return np.where(ranks[:, -1:] > 0, levels, LEVELS)

        return by_histogram(image, flattened)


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
        return by_level(image, lambda x: np.where((x >= low) & (x <= high), 255 - x, x))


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
        weights = [1.0] if is_grey(image) else LUMA
        grey = mixed(np.atleast_3d(image), [[*weights, 0]] * self.num_output_channels)
        return grey[..., 0] if self.num_output_channels == 1 else grey


class RandomLighting(_PixelTransform):
    """Adds one random colour to an RGB image, along the principal components of ImageNet's colours.

    The weight of each component is drawn from a normal distribution of deviation `alpha`.

    >>> grey = np.full((2, 2, 3), 128, np.uint8)
    >>> lit = dataset.vision.RandomLighting(0.5)(grey)
    >>> lit.shape, bool((lit == lit[0, 0]).all())
    ((2, 2, 3), True)
    """

    _chooses, _needs_bytes = "light", False

    def __init__(self, alpha: float = 0.05) -> None:
        self.alpha = check.number(self, "alpha", alpha, 0)

    def _draw(self, height: int, width: int) -> tuple[Any, ...]:
        return tuple([stream().normalvariate(0, self.alpha) for _ in range(3)] @ _LIGHTS)

    def _change(self, image: np.ndarray, red: float, green: float, blue: float) -> np.ndarray:
        if channels_of(image) != 3:
            raise self._error(f"the image must be (H, W, 3), but got {image.shape}")
        return mixed(image, [[1, 0, 0, red], [0, 1, 0, green], [0, 0, 1, blue]])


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
        if target == "Y":
            shares = dict(zip("RGB", LUMA, strict=True))
            return mixed(array, [[shares.get(name, 0) for name in source] + [0]])[..., 0]
        return rearranged(array, len(target), source[0] not in ("Y", target[0]))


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
