"""Resizing. As in MindSpore, arrays are sampled without smoothing and Pillow images with it."""

import functools
from typing import TYPE_CHECKING

import numpy as np

from sporeling.dataset.transforms._values import Picture, is_pil
from sporeling.dataset.vision._image import pillow
from sporeling.dataset.vision._kinds import Inter, get_image_size
from sporeling.dataset.vision._pixels import Taps, filtered, like, picked

if TYPE_CHECKING:
    from PIL.Image import Resampling

_PILLOW_FILTERS = {
    Inter.NEAREST: "NEAREST",
    Inter.ANTIALIAS: "LANCZOS",
    Inter.BILINEAR: "BILINEAR",
    Inter.BICUBIC: "BICUBIC",
    Inter.AREA: "BOX",
    Inter.PILCUBIC: "BICUBIC",
}


def pillow_filter(mode: Inter) -> "Resampling":
    """Return Pillow's name for `mode`."""
    return pillow().Resampling[_PILLOW_FILTERS[mode]]


def _cubic(distance: np.ndarray) -> np.ndarray:
    """Keys' cubic convolution kernel with a = -0.75."""
    near = (1.25 * distance - 2.25) * distance**2 + 1
    return np.where(distance <= 1, near, -0.75 * (distance - 1) * (distance - 2) ** 2)


@functools.lru_cache(1024)  # Random crops come in hundreds of sizes.
def _taps(old: int, new: int, mode: Inter) -> Taps:
    scale = old / new
    starts = np.arange(new) * scale
    if mode == Inter.NEAREST:
        places, weights = np.floor(starts)[None], np.ones((1, new))
    elif mode == Inter.AREA:
        places = np.floor(starts) + np.arange(int(np.ceil(scale)) + 1)[:, None]
        weights = (np.minimum(places + 1, starts + scale) - np.maximum(places, starts)) / scale
        weights = weights.clip(0)
    else:
        centers = starts + (scale - 1) / 2
        places = np.floor(centers) + np.c_[[0, 1] if mode == Inter.BILINEAR else [-1, 0, 1, 2]]
        distance = np.abs(places - centers)
        weights = 1 - distance if mode == Inter.BILINEAR else _cubic(distance)
    return places.clip(0, old - 1).T.astype(np.int32, "C"), np.ascontiguousarray(weights.T)


def _through_pillow(image: np.ndarray, size: tuple[int, int], mode: Inter) -> np.ndarray:
    if image.ndim > 3:
        return np.stack([_through_pillow(frame, size, mode) for frame in image])
    is_bytes = image.dtype == np.uint8
    if image.ndim == 3 and not (is_bytes and image.shape[-1] == 3):
        return np.dstack([_through_pillow(x, size, mode) for x in np.moveaxis(image, -1, 0)])
    picture = pillow().fromarray(image if is_bytes else image.astype(np.float32))
    return like(np.array(resize(picture, size, mode)), image.dtype)


def resize(image: Picture, size: tuple[int, int], mode: Inter) -> Picture:
    """Resize a Pillow image, or an array (H, W) or (..., H, W, C), to (height, width)."""
    height, width = size
    if is_pil(image):
        return image.resize((width, height), pillow_filter(mode))
    if mode in (Inter.ANTIALIAS, Inter.PILCUBIC):
        return _through_pillow(image, size, mode)
    old_height, old_width = get_image_size(image)
    if (old_height, old_width) == size:
        return image.copy()
    down, across = _taps(old_height, height, mode), _taps(old_width, width, mode)
    if mode == Inter.NEAREST:
        return picked(image, down[0], across[0])
    return filtered(image, down, across)
