"""Augmentation by policy: a few changes, drawn from a set, each at some strength."""

import math
from typing import Any, ClassVar

import numpy as np

from sporeling import _arguments as check
from sporeling.dataset._random import stream
from sporeling.dataset.transforms._base import Transform
from sporeling.dataset.transforms._values import Picture
from sporeling.dataset.vision import _color
from sporeling.dataset.vision._forms import MAX_SIDE, Fill, color
from sporeling.dataset.vision._image import ImageTransform
from sporeling.dataset.vision._kinds import AutoAugmentPolicy, Inter, get_image_size
from sporeling.dataset.vision._policies import subpolicies
from sporeling.dataset.vision._warp import Affine, Rotate

_PLAIN = {"AutoContrast": _color.AutoContrast, "Equalize": _color.Equalize, "Invert": _color.Invert}
_FACTORS = {
    "Brightness": _color.AdjustBrightness,
    "Color": _color.AdjustSaturation,
    "Contrast": _color.AdjustContrast,
    "Sharpness": _color.AdjustSharpness,
}
_SIGNED = [*_FACTORS, "Rotate", "ShearX", "ShearY", "TranslateX", "TranslateY"]
_CHANGES = [*_SIGNED, "Posterize", "Solarize", "AutoContrast", "Equalize", "Identity"]


class _Augment(ImageTransform):
    """`_draw` gives steps: the name of a change, and its share of the full strength."""

    # At full strength: the slope of a shear, an angle, the change of a factor, and the bits lost
    _full: ClassVar = {"shear": 0.3, "angle": 30, "factor": 0.9, "bits": 4}

    def __init__(self, interpolation: Inter, fill_value: Fill) -> None:
        self.interpolation = check.typed(self, "interpolation", interpolation, Inter)
        self.fill_value = color(self, fill_value)

    @staticmethod
    def _longest_shift(side: int) -> float:
        return side * 150 / 331

    def _step(self, name: str, strength: float) -> tuple[str, float]:
        return name, strength * (stream().choice((1, -1)) if name in _SIGNED else 1)

    def _apply(self, image: Picture, *steps: tuple[str, float]) -> np.ndarray:
        pixels = np.array(image)
        if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,):
            found = f"{pixels.dtype} {pixels.shape}"
            raise self._error(f"the image must be uint8 (H, W, 3), but got {found}")
        for name, strength in steps:
            if name != "Identity":
                pixels = self._change(name, strength, *get_image_size(pixels))(pixels)
        return pixels

    def _change(self, name: str, strength: float, height: int, width: int) -> Transform:
        full, warp = self._full, (self.interpolation, self.fill_value)
        if name in _PLAIN:
            return _PLAIN[name]()
        if name in _FACTORS:
            return _FACTORS[name](1 + full["factor"] * strength)
        if name == "Posterize":
            return _color.Posterize(8 - round(full["bits"] * strength))
        if name == "Solarize":
            return _color.Solarize(255 * (1 - strength))
        if name == "Rotate":
            return Rotate(full["angle"] * strength, self.interpolation, fill_value=self.fill_value)
        along = np.array([name.endswith("X"), name.endswith("Y")])
        if name.startswith("Shear"):
            slant = along * math.degrees(full["shear"] * strength)
            return Affine(0, (0, 0), 1, slant.tolist(), *warp)
        side = width if name == "TranslateX" else height
        shift = along * np.clip(int(self._longest_shift(side) * strength) / side, -1, 1)
        return Affine(0, shift.tolist(), 1, 0, *warp)


class AutoAugment(_Augment):
    """Applies a random one of the 25 pairs of changes that were learned on a dataset.

    The image is uint8 (H, W, 3) or a Pillow image, and the result an array. What a turn, a shear
    or a shift uncovers gets `fill_value`.

    >>> cifar = dataset.vision.AutoAugment(dataset.vision.AutoAugmentPolicy.CIFAR10)
    >>> cifar(np.zeros((32, 32, 3), np.uint8)).shape
    (32, 32, 3)
    """

    _chooses = "learned changes"

    def __init__(
        self,
        policy: AutoAugmentPolicy = AutoAugmentPolicy.IMAGENET,
        interpolation: Inter = Inter.NEAREST,
        fill_value: Fill = 0,
    ) -> None:
        super().__init__(interpolation, fill_value)
        self.policy = check.typed(self, "policy", policy, AutoAugmentPolicy)
        self._subpolicies = subpolicies(policy)

    def _draw(self, height: int, width: int) -> tuple[Any, ...]:
        steps = [step for step in stream().choice(self._subpolicies) if stream().random() < step[1]]
        return tuple(self._step(name, magnitude / 9) for name, _, magnitude in steps)


class RandAugment(_Augment):
    """Applies `num_ops` changes, each a random one of 14, at one strength.

    The strength is `magnitude`, on a scale from 0 to `num_magnitude_bins - 1`. The image and the
    other arguments are as for `AutoAugment`.

    >>> dataset.vision.RandAugment(2, 9)(np.zeros((32, 32, 3), np.uint8)).shape
    (32, 32, 3)
    """

    _chooses = "changes"

    def __init__(
        self,
        num_ops: int = 2,
        magnitude: int = 9,
        num_magnitude_bins: int = 31,
        interpolation: Inter = Inter.NEAREST,
        fill_value: Fill = 0,
    ) -> None:
        super().__init__(interpolation, fill_value)
        self.num_ops = check.integer(self, "num_ops", num_ops, 0, check.MOST_REPEATS)
        bins = check.integer(self, "num_magnitude_bins", num_magnitude_bins, 2, MAX_SIDE)
        self.magnitude = check.integer(self, "magnitude", magnitude, 0, bins - 1)
        self.num_magnitude_bins = bins

    def _draw(self, height: int, width: int) -> tuple[Any, ...]:
        strength = self.magnitude / (self.num_magnitude_bins - 1)
        return tuple(self._step(stream().choice(_CHANGES), strength) for _ in range(self.num_ops))


class TrivialAugmentWide(_Augment):
    """Applies a random one of 14 changes, at a random one of `num_magnitude_bins` strengths.

    The strongest go further than those of `RandAugment`. The image and the other arguments are as
    for `AutoAugment`.

    >>> dataset.vision.TrivialAugmentWide()(np.zeros((32, 32, 3), np.uint8)).shape
    (32, 32, 3)
    """

    _chooses = "one change"
    _full: ClassVar = {"shear": 0.99, "angle": 135, "factor": 0.99, "bits": 6}

    def __init__(
        self,
        num_magnitude_bins: int = 31,
        interpolation: Inter = Inter.NEAREST,
        fill_value: Fill = 0,
    ) -> None:
        super().__init__(interpolation, fill_value)
        bins = check.integer(self, "num_magnitude_bins", num_magnitude_bins, 2, MAX_SIDE)
        self.num_magnitude_bins = bins

    @staticmethod
    def _longest_shift(side: int) -> float:
        return 32

    def _draw(self, height: int, width: int) -> tuple[Any, ...]:
        last = self.num_magnitude_bins - 1
        return (self._step(stream().choice(_CHANGES), stream().randint(0, last) / last),)
