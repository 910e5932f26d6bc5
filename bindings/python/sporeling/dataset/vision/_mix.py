"""Transforms that erase parts of an image, mix the images of a batch, or pick other transforms."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sporeling import _arguments as check
from sporeling.dataset._random import array_stream, stream
from sporeling.dataset.transforms._base import Choosing, Operation, Operations, Transform, built_in
from sporeling.dataset.transforms._values import Picture, Value, as_array
from sporeling.dataset.vision._crop import random_box
from sporeling.dataset.vision._forms import Range, pair, span
from sporeling.dataset.vision._image import ImageTransform, through_array
from sporeling.dataset.vision._kinds import ImageBatchFormat
from sporeling.dataset.vision._pixels import filtered, like


def _box_around_random_point(height: int, width: int, rows: int, columns: int) -> tuple[slice, ...]:
    """Place a box with its middle anywhere in the image, and cut off what sticks out."""
    starts = stream().randrange(height) - rows // 2, stream().randrange(width) - columns // 2
    return tuple(
        slice(max(start, 0), min(start + size, limit))
        for start, size, limit in zip(starts, (rows, columns), (height, width), strict=True)
    )


class Erase(ImageTransform):
    """Fills a box of an image (H, W, C) with `value`."""

    def __init__(
        self,
        top: int,
        left: int,
        height: int,
        width: int,
        value: float | Sequence[float] = 0.0,
        inplace: bool = False,
    ) -> None:
        top, left = pair(self, "top and left", (top, left), 0)
        height, width = pair(self, "height and width", (height, width))
        self._box = slice(top, top + height), slice(left, left + width)
        self.value, self.inplace = value, inplace

    def _erase(self, image: np.ndarray) -> np.ndarray:
        image = image if self.inplace and image.flags.writeable else image.copy()
        image[self._box] = self.value
        return image

    def _apply(self, image: Picture) -> Picture:
        return through_array(self._erase, image)


class CutOut(Transform):
    """Zeroes `num_patches` random squares of an array."""

    _chooses = "holes"

    def __init__(self, length: int, num_patches: int = 1, is_hwc: bool = True) -> None:
        self.length = check.integer(self, "length", length, 1)
        self.num_patches = check.integer(self, "num_patches", num_patches, 1)
        self.is_hwc = check.typed(self, "is_hwc", is_hwc, bool)

    @built_in
    def __call__(self, *inputs: Value) -> np.ndarray:
        (image,) = (as_array(item).copy() for item in inputs)
        if image.ndim != 3:
            raise self._error(f"the input must have 3 axes, but got {image.shape}")
        pixels = image if self.is_hwc else image.transpose(1, 2, 0)
        height, width, _ = pixels.shape
        if self.length > min(height, width):
            raise self._error(f"a square of {self.length} does not fit into {(height, width)}")
        for _ in range(self.num_patches):
            pixels[_box_around_random_point(height, width, self.length, self.length)] = 0
        return image


class RandomErasing(Transform):
    """With probability `prob`, fills a random box of an array (C, H, W).

    `value` is a number, a number for each channel, or "random" for normal noise.
    """

    _chooses = "erasure"

    def __init__(
        self,
        prob: float = 0.5,
        scale: Range = (0.02, 0.33),
        ratio: Range = (0.3, 3.3),
        value: float | Sequence[float] | str = 0,
        inplace: bool = False,
        max_attempts: int = 10,
    ) -> None:
        self.prob = check.number(self, "prob", prob, 0, 1)
        self.scale, self.ratio = span(self, "scale", scale, 0), span(self, "ratio", ratio, 1e-9)
        self.value = check.one_of(self, "value", value, ["random"]) if type(value) is str else value
        self.inplace = check.typed(self, "inplace", inplace, bool)
        self.max_attempts = check.integer(self, "max_attempts", max_attempts, 1)

    @built_in
    def __call__(self, *inputs: Value) -> np.ndarray:
        (image,) = map(as_array, inputs)
        if image.ndim != 3:
            raise self._error(f"the input must be (C, H, W), but got {image.shape}")
        if stream().random() >= self.prob:
            return image
        # Seen from the side, since `ratio` is here the height over the width
        _, rows, columns = image.shape
        if box := random_box(columns, rows, self.scale, self.ratio, self.max_attempts):
            left, top, width, height = box
            image = image if self.inplace else image.copy()
            region = image[:, top : top + height, left : left + width]
            if isinstance(self.value, str):
                region[...] = like(array_stream().normal(size=region.shape), image.dtype)
            else:
                region[...] = np.reshape(self.value, (-1, 1, 1))
        return image


class MixUpBatch(Transform):
    """Blends a batch of images and one-hot labels with a shuffled copy of itself."""

    _chooses = "blend"

    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = check.positive(self, "alpha", alpha)

    def _batch(self, inputs: tuple[Any, ...]) -> tuple[np.ndarray, np.ndarray, list[int]]:
        arrays = [as_array(item) for item in inputs]
        shapes = [array.shape for array in arrays]
        if len(arrays) != 2 or len(shapes[0]) != 4 or len(shapes[1]) < 2:
            raise self._error(f"the inputs must be a batch of images and one-hot labels: {shapes}")
        count = len(arrays[0])
        return arrays[0], arrays[1].astype(np.float32), stream().sample(range(count), count)

    @built_in
    def __call__(self, *inputs: Value) -> tuple[np.ndarray, np.ndarray]:
        images, labels, partners = self._batch(inputs)
        share = stream().betavariate(self.alpha, self.alpha)
        # Each image is a row of one pixel, and is summed with its partner's.
        pairs = np.c_[range(len(images)), partners], np.tile([share, 1 - share], len(images))
        rows = images.reshape(len(images), 1, -1)
        mixed = filtered(rows, pairs, (np.zeros((1, 1)), np.ones(1))).reshape(images.shape)
        return mixed, share * labels + (1 - share) * labels[partners]


class CutMixBatch(MixUpBatch):
    """Pastes a box from another image of the batch into each, and blends the labels by area."""

    _chooses = "patch"

    def __init__(
        self, image_batch_format: ImageBatchFormat, alpha: float = 1.0, prob: float = 1.0
    ) -> None:
        super().__init__(alpha)
        self.format = check.typed(self, "image_batch_format", image_batch_format, ImageBatchFormat)
        self.prob = check.number(self, "prob", prob, 0, 1)

    @built_in
    def __call__(self, *inputs: Value) -> tuple[np.ndarray, np.ndarray]:
        images, labels, partners = self._batch(inputs)
        mixed, mixed_labels = images.copy(), labels.copy()
        axes = (0, 2, 3, 1) if self.format == ImageBatchFormat.NCHW else (0, 1, 2, 3)
        source, target = images.transpose(axes), mixed.transpose(axes)
        height, width = source.shape[1:3]
        for row, partner in enumerate(partners):
            if stream().random() < self.prob:
                side = math.sqrt(1 - stream().betavariate(self.alpha, self.alpha))
                box = _box_around_random_point(height, width, int(height * side), int(width * side))
                target[row][box] = patch = source[partner][box]
                share = patch.size / source[row].size
                mixed_labels[row] += share * (labels[partner] - labels[row])
        return mixed, mixed_labels


class MixUp:
    """Blends each image and one-hot label of a batch with another, by a share of its own.

    The other is the next one of the batch or, without `is_single`, the one at the same place in
    the result before. The shares follow a beta distribution of `alpha`. Results are float64.

    >>> images, labels = dataset.vision.MixUp(2, 0.4)(np.ones((2, 3, 4, 4)), np.eye(2))
    >>> images.shape, labels.sum(1).round(6).tolist()
    ((2, 3, 4, 4), [1.0, 1.0])
    """

    def __init__(self, batch_size: int, alpha: float, is_single: bool = True) -> None:
        self.batch_size = check.integer(self, "batch_size", batch_size, 1)
        self.alpha = check.positive(self, "alpha", alpha)
        self.is_single = check.typed(self, "is_single", is_single, bool)
        self._last: list[np.ndarray] = []

    def __call__(self, image: Value, label: Value) -> tuple[np.ndarray, ...]:
        batch = [as_array(image), as_array(label)]
        if any(array.shape[:1] != (self.batch_size,) for array in batch):
            found = [array.shape for array in batch]
            rule = f"the inputs must be batches of {self.batch_size}, but got {found}"
            raise RuntimeError(check.rule(self, rule))
        others = [np.roll(array, -1, 0) for array in batch] if self.is_single else self._last
        shares = array_stream().beta(self.alpha, self.alpha, self.batch_size)
        mixed = [np.empty(array.shape) for array in batch]
        for result, own, other in zip(mixed, batch, others or batch, strict=True):
            for row, share in enumerate(shares):  # A row at a time stays in the cache.
                np.multiply(own[row], share, out=result[row, ...])
                result[row] += other[row] * (1 - share)
        self._last = [] if self.is_single else [array.copy() for array in mixed]
        return tuple(mixed)


class RandomSelectSubpolicy(Choosing):
    """Picks one list of (transform, probability), and applies each entry with its probability."""

    _chooses = "policy"

    def __init__(self, policy: Sequence[Sequence[tuple[Operation, float]]]) -> None:
        self.policy = [
            [(transform, check.number(self, "prob", prob, 0, 1)) for transform, prob in steps]
            for steps in check.typed(self, "policy", policy, list)
        ]
        super().__init__([step[0] for steps in self.policy for step in steps])

    def _choose(self) -> Operations:
        steps = stream().choice(self.policy)
        return [op for op, prob in steps if stream().random() < prob]


class UniformAugment(Choosing):
    """Picks `num_ops` of `transforms`, and applies each of them half of the time."""

    _chooses = "several"

    def __init__(self, transforms: Operations, num_ops: int = 2) -> None:
        super().__init__(transforms)
        self.num_ops = check.integer(self, "num_ops", num_ops, 1, len(self.transforms))

    def _choose(self) -> Operations:
        picked = stream().sample(self.transforms, self.num_ops)
        return [op for op in picked if stream().random() < 0.5]
