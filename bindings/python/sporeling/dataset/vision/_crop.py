"""Transforms that resize, crop, pad and flip."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sporeling import _arguments as check
from sporeling.dataset._random import stream
from sporeling.dataset.transforms._base import Sometimes, StackTransform, built_in, unwrapped
from sporeling.dataset.transforms._values import Picture, Value, is_pil
from sporeling.dataset.vision._decoding import ImageFile
from sporeling.dataset.vision._forms import Fill, Range, Size, color, pair, sides_of, span
from sporeling.dataset.vision._image import ImageTransform, check_image, crop, pad, pillow, window
from sporeling.dataset.vision._kinds import Border, Inter, SliceMode, get_image_size
from sporeling.dataset.vision._pixels import picked
from sporeling.dataset.vision._resize import resize


class _Fixed(ImageTransform, StackTransform):
    """A transform without chance whose `_apply` takes arrays (..., H, W, C)."""

    def _apply_stack(self, stack: np.ndarray) -> np.ndarray:
        check_image(self, stack.shape[1:])
        return self._apply(stack[..., None])[..., 0] if stack.ndim == 3 else self._apply(stack)


class Resize(_Fixed):
    """Resizes to (height, width), or the shorter side to `size` while keeping the proportions.

    The image is a Pillow image, or an array (H, W) or (H, W, C), whose dtype is kept. Pillow images
    are smoothed as they shrink, and arrays only with `Inter.AREA`, `ANTIALIAS` or `PILCUBIC`.

    >>> image = np.zeros((4, 6, 3), np.uint8)
    >>> dataset.vision.Resize((2, 2))(image).shape, dataset.vision.Resize(2)(image).shape
    ((2, 2, 3), (2, 3, 3))
    """

    def __init__(self, size: Size, interpolation: Inter = Inter.BILINEAR) -> None:
        self.size = size
        self._size = pair(self, "size", size)
        self.interpolation = check.typed(self, "interpolation", interpolation, Inter)

    def _target(self, image: Picture) -> tuple[int, int]:
        if isinstance(self.size, list | tuple):
            return self._size
        height, width = get_image_size(image)
        shorter, side = min(height, width), self._size[0]
        return side * height // shorter, side * width // shorter

    def _apply(self, image: Picture) -> Picture:
        return resize(image, self._target(image), self.interpolation)


class RandomResize(ImageTransform):
    """Resizes as `Resize` does, with an interpolation chosen at random."""

    _chooses = "interpolation"

    def __init__(self, size: Size) -> None:
        modes = Inter.NEAREST, Inter.BILINEAR, Inter.BICUBIC, Inter.AREA
        self.transforms = [Resize(size, mode) for mode in modes]

    def _draw(self, height: int, width: int) -> tuple[Any, ...]:
        return (stream().choice(self.transforms),)

    def _apply(self, image: Picture, resized: Resize) -> Picture:
        return resized(image)


class Crop(_Fixed):
    """Cuts out a box of `size` whose top left corner is at `coordinates` (row, column)."""

    def __init__(self, coordinates: Sequence[int], size: Size) -> None:
        self.coordinates = pair(self, "coordinates", coordinates, 0)
        self.size = pair(self, "size", size)

    def _apply(self, image: Picture) -> Picture:
        return crop(image, *self.coordinates, *self.size)


class ResizedCrop(_Fixed):
    """Cuts out a box and resizes it."""

    def __init__(
        self,
        top: int,
        left: int,
        height: int,
        width: int,
        size: Size,
        interpolation: Inter = Inter.BILINEAR,
    ) -> None:
        self.transforms = [Crop((top, left), (height, width)), Resize(size, interpolation)]

    def _apply(self, image: Picture) -> Picture:
        return self.transforms[1](self.transforms[0](image))


def _margins(image: Picture, size: tuple[int, int]) -> tuple[int, int]:
    height, width = get_image_size(image)
    return height - size[0], width - size[1]


def _middle(image: Picture, size: tuple[int, int]) -> Picture:
    rows, columns = _margins(image, size)
    above, left = max(-rows, 0), max(-columns, 0)
    image = pad(image, (left - left // 2, above - above // 2, left // 2, above // 2))
    # MindSpore rounds an odd margin down for arrays, and to even for Pillow images.
    halve = round if is_pil(image) else math.floor
    return crop(image, halve(max(rows, 0) / 2), halve(max(columns, 0) / 2), *size)


class CenterCrop(_Fixed):
    """Cuts out the middle. A smaller image is padded with zeros.

    `size` is (height, width), or one number for a square.

    >>> dataset.vision.CenterCrop(2)(np.arange(16).reshape(4, 4)).tolist()
    [[5, 6], [9, 10]]
    """

    def __init__(self, size: Size) -> None:
        self.size = pair(self, "size", size)

    def _apply(self, image: Picture) -> Picture:
        return _middle(image, self.size)


class FiveCrop(ImageTransform):
    """Cuts out the four corners and the middle."""

    def __init__(self, size: Size) -> None:
        self.size = pair(self, "size", size)

    def _apply(self, image: Picture) -> tuple[Picture, ...]:
        bottom, right = _margins(image, self.size)
        corners = [crop(image, top, left, *self.size) for top in (0, bottom) for left in (0, right)]
        return *corners, _middle(image, self.size)


class TenCrop(FiveCrop):
    """Takes the five crops of an image and the five of its mirror image."""

    def __init__(self, size: Size, use_vertical_flip: bool = False) -> None:
        super().__init__(size)
        self._flip = VerticalFlip() if use_vertical_flip else HorizontalFlip()

    def _apply(self, image: Picture) -> tuple[Picture, ...]:
        return super()._apply(image) + super()._apply(self._flip(image))


class SlicePatches(ImageTransform):
    """Cuts an image into a grid of equal patches, which it gives row by row as several columns.

    >>> [x.tolist() for x in dataset.vision.SlicePatches(1, 2, fill_value=9)(np.uint8([[1, 2, 3]]))]
    [[[1, 2]], [[3, 9]]]
    """

    def __init__(
        self,
        num_height: int = 1,
        num_width: int = 1,
        slice_mode: SliceMode = SliceMode.PAD,
        fill_value: int = 0,
    ) -> None:
        self.num_height = check.integer(self, "num_height", num_height, 1)
        self.num_width = check.integer(self, "num_width", num_width, 1)
        self.slice_mode = check.typed(self, "slice_mode", slice_mode, SliceMode)
        self.fill_value = color(self, fill_value)

    def _apply(self, image: Picture) -> "Picture | tuple[Picture, ...]":
        (height, width), down, across = get_image_size(image), self.num_height, self.num_width
        if down > height or across > width:
            raise self._error(f"{down} x {across} patches do not fit an image of {(height, width)}")
        if self.slice_mode == SliceMode.PAD:
            image = pad(image, (0, 0, -width % across, -height % down), self.fill_value)
            height, width = get_image_size(image)
        rows, columns = height // down, width // across
        corners = itertools.product(
            range(0, rows * down, rows), range(0, columns * across, columns)
        )
        return unwrapped(tuple(crop(image, *corner, rows, columns) for corner in corners))


class Pad(_Fixed):
    """Adds a border of one width, of (horizontal, vertical), or of (left, top, right, bottom)."""

    def __init__(
        self, padding: Size, fill_value: Fill = 0, padding_mode: Border = Border.CONSTANT
    ) -> None:
        self.padding, self.fill_value = sides_of(self, padding), color(self, fill_value)
        self.padding_mode = check.typed(self, "padding_mode", padding_mode, Border)

    def _apply(self, image: Picture) -> Picture:
        return pad(image, self.padding, self.fill_value, self.padding_mode)


class PadToSize(Pad):
    """Pads to `size`, with the image at `offset` (row, column) or in the middle."""

    def __init__(
        self,
        size: Size,
        offset: Size | None = None,
        fill_value: Fill = 0,
        padding_mode: Border = Border.CONSTANT,
    ) -> None:
        super().__init__(0, fill_value, padding_mode)
        self.size = pair(self, "size", size)
        self.offset = None if offset is None else pair(self, "offset", offset, 0)

    def _apply(self, image: Picture) -> Picture:
        rows, columns = np.subtract(self.size, get_image_size(image)).tolist()
        top, left = self.offset or (rows // 2, columns // 2)
        if min(sides := (left, top, columns - left, rows - top)) < 0:
            raise self._error(f"an image of {get_image_size(image)} does not fit into {self.size}")
        return pad(image, sides, self.fill_value, self.padding_mode)


class RandomCrop(ImageTransform):
    """Pads, and then cuts out a box of `size` at a random place.

    `size` is (height, width), or one number for a square. `padding` is one width, (horizontal,
    vertical) or (left, top, right, bottom). An image that is still too small raises, unless
    `pad_if_needed` is set.

    >>> dataset.vision.RandomCrop(32, padding=4)(np.zeros((32, 32, 3), np.uint8)).shape
    (32, 32, 3)
    """

    _chooses = "corner"

    def __init__(
        self,
        size: Size,
        padding: Size | None = None,
        pad_if_needed: bool = False,
        fill_value: Fill = 0,
        padding_mode: Border = Border.CONSTANT,
    ) -> None:
        self.size, self.padding = pair(self, "size", size), sides_of(self, padding or 0)
        self.pad_if_needed = check.typed(self, "pad_if_needed", pad_if_needed, bool)
        self.fill_value = color(self, fill_value)
        self.padding_mode = check.typed(self, "padding_mode", padding_mode, Border)

    def _draw(self, height: int, width: int) -> tuple[Any, ...]:
        left, top, right, bottom = self.padding
        rows, columns = height + top + bottom - self.size[0], width + left + right - self.size[1]
        if min(rows, columns) < 0 and not self.pad_if_needed:
            raise self._error(f"a crop of {self.size} does not fit an image of {(height, width)}")
        # What is missing is added on both sides, which leaves that much play.
        down, across = max(-rows, 0), max(-columns, 0)
        sides = left + across, top + down, right + across, bottom + down
        return sides, stream().randint(0, abs(rows)), stream().randint(0, abs(columns))

    def _apply(self, image: Picture, sides: Sequence[int], top: int, left: int) -> Picture:
        return crop(pad(image, sides, self.fill_value, self.padding_mode), top, left, *self.size)


def random_box(
    height: int, width: int, scale: Range, ratio: Range, attempts: int
) -> tuple[int, int, int, int] | None:
    """Draw (top, left, height, width) by its share of the area and its width over its height."""
    random = stream()
    for _ in range(attempts):
        area = height * width * random.uniform(*scale)
        aspect = math.exp(random.uniform(*map(math.log, ratio)))
        rows, columns = round(math.sqrt(area / aspect)), round(math.sqrt(area * aspect))
        if 0 < rows <= height and 0 < columns <= width:
            top, left = random.randint(0, height - rows), random.randint(0, width - columns)
            return top, left, rows, columns
    return None


class RandomResizedCrop(ImageTransform):
    """Cuts out a random box and resizes it to `size`.

    `scale` bounds the box's share of the area, and `ratio` its width over its height.

    `size` is (height, width), or one number for a square. If no box fits in `max_attempts` draws,
    one in the middle is taken.

    >>> dataset.vision.RandomResizedCrop(8, scale=(0.5, 1))(np.zeros((20, 30, 3), np.uint8)).shape
    (8, 8, 3)
    """

    _chooses = "box"

    def __init__(
        self,
        size: Size,
        scale: Range = (0.08, 1.0),
        ratio: Range = (3 / 4, 4 / 3),
        interpolation: Inter = Inter.BILINEAR,
        max_attempts: int = 10,
    ) -> None:
        self.size = pair(self, "size", size)
        self.scale, self.ratio = span(self, "scale", scale, 0), span(self, "ratio", ratio, 1e-9)
        self.interpolation = check.typed(self, "interpolation", interpolation, Inter)
        self.max_attempts = check.integer(self, "max_attempts", max_attempts, 1)

    def _draw(self, height: int, width: int) -> tuple[Any, ...]:
        if box := random_box(height, width, self.scale, self.ratio, self.max_attempts):
            return box
        rows = max(1, min(height, round(width / self.ratio[0])))
        columns = max(1, min(width, round(height * self.ratio[1])))
        return (height - rows) // 2, (width - columns) // 2, rows, columns

    def _apply(self, image: Picture, *box: int) -> Picture:
        return resize(window(image, *box), self.size, self.interpolation)


class RandomCropDecodeResize(RandomResizedCrop):
    """Decodes an image file's bytes, cuts out a random box and resizes it.

    It gives what `Decode` followed by `RandomResizedCrop` does, and takes the latter's arguments.
    Of a JPEG it decodes only the box.

    >>> import io, PIL.Image
    >>> PIL.Image.new("RGB", (6, 4), "red").save(file := io.BytesIO(), "PNG")
    >>> dataset.vision.RandomCropDecodeResize(8)(file.getvalue()).shape
    (8, 8, 3)
    """

    @built_in
    def __call__(self, *inputs: Value) -> Any:
        if not (files := [ImageFile(self, data) for data in inputs]):
            raise self._error("an image must be given")
        box = self._draw(*files[0].size)
        return unwrapped(tuple(resize(f.read(*box), self.size, self.interpolation) for f in files))


class HorizontalFlip(_Fixed):
    """Swaps left and right."""

    def _apply(self, image: Picture) -> Picture:
        if is_pil(image):
            return image.transpose(pillow().Transpose.FLIP_LEFT_RIGHT)
        height, width = get_image_size(image)
        return picked(image, np.arange(height), np.arange(width - 1, -1, -1))


class VerticalFlip(_Fixed):
    """Swaps top and bottom."""

    def _apply(self, image: Picture) -> Picture:
        if is_pil(image):
            return image.transpose(pillow().Transpose.FLIP_TOP_BOTTOM)
        return np.flip(image, max(image.ndim - 3, 0)).copy()


class RandomHorizontalFlip(Sometimes):
    """Swaps left and right with probability `prob`.

    Columns that are passed together, such as an image and its mask, are flipped together.

    >>> dataset.vision.RandomHorizontalFlip(prob=1)(np.array([[1, 2, 3]])).tolist()
    [[3, 2, 1]]
    """

    _chooses = "horizontal flip"

    def __init__(self, prob: float = 0.5) -> None:
        super().__init__([HorizontalFlip()], prob)


class RandomVerticalFlip(Sometimes):
    """Swaps top and bottom with probability `prob`."""

    _chooses = "vertical flip"

    def __init__(self, prob: float = 0.5) -> None:
        super().__init__([VerticalFlip()], prob)
