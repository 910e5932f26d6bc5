"""Transforms of an image together with the boxes around the things in it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sporeling import _arguments as check
from sporeling.dataset._random import stream
from sporeling.dataset.transforms._base import Operation, Transform, built_in, run_chain
from sporeling.dataset.transforms._values import Value, as_array
from sporeling.dataset.vision._crop import (
    HorizontalFlip,
    RandomCrop,
    RandomResize,
    RandomResizedCrop,
    Resize,
    VerticalFlip,
)
from sporeling.dataset.vision._image import ImageTransform, check_image
from sporeling.dataset.vision._kinds import Inter, get_image_size
from sporeling.dataset.vision._resize import resize

# How far a box may stick out, since scaling and flipping round it
_SLACK = 0.01


def _image_and_boxes(owner: Transform, inputs: Sequence[Value]) -> tuple[np.ndarray, np.ndarray]:
    """Check the two columns, and copy the boxes."""
    if len(inputs) != 2:
        raise owner._error(f"the input must be an image and its boxes, not {len(inputs)} columns")
    image, boxes = map(as_array, inputs)
    check_image(owner, image.shape)
    if boxes.ndim != 2 or boxes.shape[1] < 4 or boxes.dtype.kind not in "iuf":
        found = f"{boxes.dtype} {boxes.shape}"
        raise owner._error(f"each box must be a row (x, y, width, height, ...), but got {found}")
    boxes = boxes.astype(np.float64 if boxes.dtype == np.float64 else np.float32)
    height, width = get_image_size(image)
    fits = boxes[:, :2] + boxes[:, 2:4] <= (width + _SLACK, height + _SLACK)
    if not (inside := fits.all(1) & (boxes[:, :4] >= -_SLACK).all(1)).all():
        raise owner._error(
            f"a box (x, y, width, height) must lie inside the image, which is {width} wide and "
            f"{height} high, but got {boxes[~inside][0, :4].tolist()}"
        )
    return image, boxes


def _scaled(boxes: np.ndarray, old: Sequence[int], new: Sequence[int]) -> np.ndarray:
    boxes[:, :4] *= np.array([new[1] / old[1], new[0] / old[0]] * 2, boxes.dtype)
    return boxes


def _cropped(boxes: np.ndarray, top: int, left: int, height: int, width: int) -> np.ndarray:
    """Cut the boxes as their image was, and drop those of which nothing is left."""
    corners = boxes[:, :2] - np.array([left, top], boxes.dtype)
    boxes[:, :2] = np.maximum(corners, 0)
    boxes[:, 2:4] = np.minimum(corners + boxes[:, 2:4], (width, height)) - boxes[:, :2]
    return boxes[(boxes[:, 2:4] > 0).all(1)]


class _WithBoxes(ImageTransform):
    # Takes the boxes, the image's size before and after, and what `_draw` returned.
    _move: Callable[..., np.ndarray]

    @built_in
    def __call__(self, *inputs: Value) -> tuple[np.ndarray, np.ndarray]:
        image, boxes = _image_and_boxes(self, inputs)
        drawn = self._draw(*(size := get_image_size(image)))
        result = self._apply(image, *drawn)
        return result, self._move(boxes, size, get_image_size(result), *drawn)


class _Scaling(_WithBoxes):
    def _move(self, boxes: np.ndarray, old: list[int], new: list[int], *_: object) -> np.ndarray:
        return _scaled(boxes, old, new)


class ResizeWithBBox(_Scaling):
    """Resizes an image as `Resize` does, and its boxes with it.

    The two columns are the image and an array with a row (x, y, width, height) for each box, in
    pixels from the top left corner. More entries may follow in a row, and are kept. The boxes must
    lie inside the image, and come back as floats.

    >>> image, boxes = np.zeros((10, 20, 3), np.uint8), np.float32([[4, 2, 6, 8, 1]])
    >>> dataset.vision.ResizeWithBBox(5)(image, boxes)[1].tolist()
    [[2.0, 1.0, 3.0, 4.0, 1.0]]
    """

    def __init__(self, size: int | Sequence[int], interpolation: Inter = Inter.BILINEAR) -> None:
        self._resize = Resize(size, interpolation)

    def _apply(self, image: np.ndarray) -> np.ndarray:
        return self._resize(image)


class RandomResizeWithBBox(_Scaling, RandomResize):
    """Does as `ResizeWithBBox`, with an interpolation chosen at random.

    >>> image, boxes = np.zeros((10, 20, 3), np.uint8), np.float32([[4, 2, 6, 8]])
    >>> dataset.vision.RandomResizeWithBBox((20, 20))(image, boxes)[1].tolist()
    [[4.0, 4.0, 6.0, 16.0]]
    """


class RandomCropWithBBox(_WithBoxes, RandomCrop):
    """Crops an image as `RandomCrop` does. Its boxes are cut with it, or dropped if outside.

    The boxes are as for `ResizeWithBBox`.

    >>> image, boxes = np.zeros((8, 8, 3), np.uint8), np.float32([[0, 0, 8, 8]])
    >>> dataset.vision.RandomCropWithBBox((4, 6))(image, boxes)[1].tolist()
    [[0.0, 0.0, 6.0, 4.0]]
    """

    def _move(
        self, boxes: np.ndarray, _: object, new: list[int], sides: list[int], top: int, left: int
    ) -> np.ndarray:
        return _cropped(boxes, top - sides[1], left - sides[0], *new)


class RandomResizedCropWithBBox(_WithBoxes, RandomResizedCrop):
    """Does as `RandomResizedCrop`. The boxes are cut and resized too, or dropped if outside.

    The boxes are as for `ResizeWithBBox`.

    >>> image, boxes = np.zeros((8, 8, 3), np.uint8), np.float32([[0, 0, 8, 8]])
    >>> dataset.vision.RandomResizedCropWithBBox(16)(image, boxes)[1].round().tolist()
    [[0.0, 0.0, 16.0, 16.0]]
    """

    def _move(self, boxes: np.ndarray, _: object, new: list[int], *part: int) -> np.ndarray:
        return _scaled(_cropped(boxes, *part), part[2:], new)


class RandomHorizontalFlipWithBBox(_WithBoxes):
    """Swaps left and right with probability `prob`, in an image and its boxes.

    The boxes are as for `ResizeWithBBox`.

    >>> image, boxes = np.zeros((10, 20, 3), np.uint8), np.float32([[4, 2, 6, 7]])
    >>> dataset.vision.RandomHorizontalFlipWithBBox(1)(image, boxes)[1].tolist()
    [[10.0, 2.0, 6.0, 7.0]]
    """

    _chooses, _axis = "horizontal flip", 0
    _flip: Transform = HorizontalFlip()

    def __init__(self, prob: float = 0.5) -> None:
        self.prob = check.number(self, "prob", prob, 0, 1)

    def _draw(self, height: int, width: int) -> tuple[Any, ...]:
        return (stream().random() < self.prob,)

    def _apply(self, image: np.ndarray, flips: bool) -> np.ndarray:
        return self._flip(image) if flips else image

    def _move(self, boxes: np.ndarray, size: list[int], _: object, flips: bool) -> np.ndarray:
        if flips:
            axis = self._axis
            boxes[:, axis] = size[1 - axis] - boxes[:, axis] - boxes[:, axis + 2]
        return boxes


class RandomVerticalFlipWithBBox(RandomHorizontalFlipWithBBox):
    """Swaps top and bottom with probability `prob`, in an image and its boxes.

    >>> image, boxes = np.zeros((10, 20, 3), np.uint8), np.float32([[4, 2, 6, 7]])
    >>> dataset.vision.RandomVerticalFlipWithBBox(1)(image, boxes)[1].tolist()
    [[4.0, 1.0, 6.0, 7.0]]
    """

    _chooses, _flip, _axis = "vertical flip", VerticalFlip(), 1


class BoundingBoxAugment(Transform):
    """Applies `transform` to what each box holds, with probability `ratio`. The boxes stay.

    The boxes are as for `ResizeWithBBox`. A result of another size is resized to fit its box.

    >>> image, boxes = np.zeros((1, 4), np.uint8), np.float32([[1, 0, 2, 1]])
    >>> dataset.vision.BoundingBoxAugment(dataset.vision.Invert(), 1)(image, boxes)[0].tolist()
    [[0, 255, 255, 0]]
    """

    _chooses = "boxes"

    def __init__(self, transform: Operation, ratio: float = 0.3) -> None:
        self.transforms = [check.function(self, "transform", transform)]
        self.ratio = check.number(self, "ratio", ratio, 0, 1)

    @built_in
    def __call__(self, *inputs: Value) -> tuple[np.ndarray, np.ndarray]:
        image, boxes = _image_and_boxes(self, inputs)
        image = image.copy()
        for left, top, width, height in boxes[:, :4].astype(int).tolist():
            part = image[top : top + height, left : left + width]
            if stream().random() < self.ratio and part.size:
                changed = as_array(run_chain(self.transforms, (part.copy(),))[0])
                part[...] = resize(changed, part.shape[:2], Inter.BILINEAR)
        return image, boxes
