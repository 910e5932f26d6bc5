"""What the image transforms share: their base class, cropping and padding."""

import functools
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from sporeling._extras import require
from sporeling.dataset.transforms._base import Transform, built_in, unwrapped
from sporeling.dataset.transforms._values import Picture, Value, as_array, is_pil
from sporeling.dataset.vision._kinds import Border, get_image_size
from sporeling.dataset.vision._pixels import picked


@functools.cache
def pillow(module: str = "Image") -> ModuleType:
    """Return a module of Pillow."""
    return require(f"PIL.{module}", "vision")


def check_image(owner: Transform, shape: tuple[int, ...]) -> None:
    """Require the shape (H, W) or (..., H, W, C)."""
    if len(shape) < 2 or 0 in shape:
        hint = "; decode the file's bytes first" if len(shape) == 1 else ""
        raise owner._error(f"the input must be an image (H, W) or (H, W, C), not {shape}{hint}")


class ImageTransform(Transform):
    """Gives a Pillow image for a Pillow image, and otherwise an array.

    A random transform draws once for a row, so several columns are all changed alike.
    """

    # Takes one image, and after it what `_draw` returned.
    _apply: Callable[..., Any]

    def _draw(self, height: int, width: int) -> tuple[Any, ...]:
        """Choose the arguments of `_apply` for an image of this size."""
        return ()

    @built_in
    def __call__(self, *inputs: Value) -> Any:
        images = [image if is_pil(image) else as_array(image) for image in inputs]
        if not images:
            raise self._error("an image must be given")
        for image in images:
            if not is_pil(image):
                check_image(self, image.shape)
        drawn = self._draw(*get_image_size(images[0]))
        return unwrapped(tuple(self._apply(image, *drawn) for image in images))


def through_array(function: Callable[[np.ndarray], np.ndarray], image: Picture) -> Picture:
    """Apply a function of arrays that keeps the channels, to either kind of image."""
    if not is_pil(image):
        return function(image)
    array = function(np.asarray(image))
    if image.mode == "1":
        return pillow().fromarray(array)
    result = pillow().frombytes(image.mode, (array.shape[1], array.shape[0]), array.tobytes())
    if image.mode == "P":
        result.putpalette(image.getpalette())
    return result


def crop(image: Picture, *box: int) -> Picture:
    """Cut out a box (top, left, height, width) that lies inside the image."""
    part = window(image, *box)
    return part.copy() if isinstance(part, np.ndarray) else part


def window(image: Picture, top: int, left: int, height: int, width: int) -> Picture:
    """Do as `crop`, but give a view of an array."""
    rows, columns = get_image_size(image)
    if top + height > rows or left + width > columns:
        raise RuntimeError(
            f"A crop of {height} x {width} at ({top}, {left}) must lie inside the image, which is "
            f"{rows} x {columns}."
        )
    if is_pil(image):
        return image.crop((left, top, left + width, top + height))
    box = slice(top, top + height), slice(left, left + width)
    return image[box] if image.ndim == 2 else image[..., box[0], box[1], :]


@functools.lru_cache(256)
def padded_places(size: int, before: int, after: int, mode: Border) -> np.ndarray:
    """Return where each position of a padded axis comes from."""
    return np.pad(np.arange(size, dtype=np.int32), (before, after), mode.value)


def pad(
    image: Picture,
    sides: Sequence[int],
    fill: Sequence[int] = (0, 0, 0),
    mode: Border = Border.CONSTANT,
) -> Picture:
    """Add borders of the widths (left, top, right, bottom)."""
    left, top, right, bottom = sides

    def pad_array(array: np.ndarray) -> np.ndarray:
        if array.ndim == 2:
            return pad_array(array[..., None])[..., 0]
        *frames, height, width, channels = array.shape
        if mode != Border.CONSTANT:
            rows = padded_places(height, top, bottom, mode)
            return picked(array, rows, padded_places(width, left, right, mode))
        shape = *frames, top + height + bottom, left + width + right, channels
        result = np.zeros(shape, array.dtype)
        if any(fill):  # whole rows, since NumPy is slow along an axis as short as the channels
            result[...] = np.tile(np.resize(fill, channels).astype(array.dtype), (shape[-2], 1))
        result[..., top : top + height, left : left + width, :] = array
        return result

    if not any(sides):
        return image
    if is_pil(image) and mode == Border.CONSTANT:
        pixel = (*fill, *fill)[: len(image.getbands())]
        return pillow("ImageOps").expand(image, tuple(sides), pixel if pixel[1:] else pixel[0])
    return through_array(pad_array, image)
