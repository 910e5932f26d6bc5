"""What the image transforms share: their base class, cropping and padding."""

import functools
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from sporeling._extras import require
from sporeling.dataset.transforms._base import Transform, built_in, unwrapped
from sporeling.dataset.transforms._values import Picture, PilImage, Value, as_array, is_pil
from sporeling.dataset.vision.utils import Border, get_image_size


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


def by_channel(function: Callable[[PilImage, int], Picture], image: np.ndarray) -> np.ndarray:
    """Apply `function(Pillow image, channel)` to each plane of an array of any dtype."""
    if image.ndim > 3:
        return np.stack([by_channel(function, frame) for frame in image])
    planes = np.atleast_3d(image if image.dtype == np.uint8 else image.astype(np.float32))
    results = [
        np.asarray(function(pillow().fromarray(planes[..., channel]), channel))
        for channel in range(planes.shape[-1])
    ]
    return like(np.stack(results, -1) if image.ndim == 3 else results[0].copy(), image.dtype)


def like(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Store computed pixels, which are overwritten, as `dtype`: integers round and saturate."""
    if dtype.kind in "iu" and values.dtype.kind == "f":
        limits = np.iinfo(dtype)
        np.rint(values, out=values).clip(limits.min, limits.max, out=values)
    return values.astype(dtype, copy=False)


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


def crop(image: Picture, top: int, left: int, height: int, width: int) -> Picture:
    """Cut out a box that lies inside the image."""
    rows, columns = get_image_size(image)
    if top + height > rows or left + width > columns:
        raise RuntimeError(
            f"A crop of {height} x {width} at ({top}, {left}) must lie inside the image, which is "
            f"{rows} x {columns}."
        )
    if is_pil(image):
        return image.crop((left, top, left + width, top + height))
    box = slice(top, top + height), slice(left, left + width)
    return (image[box] if image.ndim == 2 else image[..., box[0], box[1], :]).copy()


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
            widths = [*[(0, 0)] * len(frames), (top, bottom), (left, right), (0, 0)]
            return np.pad(array, widths, mode.value)
        shape = *frames, top + height + bottom, left + width + right, channels
        result = np.zeros(shape, array.dtype)
        if any(fill):
            result[...] = np.resize(fill, channels)
        result[..., top : top + height, left : left + width, :] = array
        return result

    return through_array(pad_array, image) if any(sides) else image
