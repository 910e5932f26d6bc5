"""Resizing. As in MindSpore, arrays are sampled without smoothing and Pillow images with it."""

import functools
from typing import TYPE_CHECKING

import numpy as np

from sporeling.dataset.transforms._values import Picture, is_pil
from sporeling.dataset.vision._image import by_channel, like, pillow
from sporeling.dataset.vision.utils import Inter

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


@functools.lru_cache(64)
def _taps(old: int, new: int, mode: Inter, run: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the source positions and weights, each (taps, new * run), of runs of `run` values."""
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
    places = places.clip(0, old - 1).astype(np.intp)[..., None] * run + np.arange(run)
    return places.reshape(len(places), -1), weights.repeat(run, axis=1)


def _resample(rows: np.ndarray, axis: int, new: int, mode: Inter, run: int = 1) -> np.ndarray:
    """Resize one of the last two axes, each of whose positions is a run of `run` values."""
    places, weights = _taps(rows.shape[axis] // run, new, mode, run)
    if mode == Inter.NEAREST:
        return rows.take(places[0], axis, mode="clip")
    weights = weights.astype(np.result_type(rows, np.float32))
    result = None
    for place, weight in zip(places, weights if axis == -1 else weights[..., None], strict=True):
        term = rows.take(place, axis, mode="clip").astype(weights.dtype, copy=False)
        term *= weight
        result = term if result is None else np.add(result, term, out=result)
    assert result is not None
    return result


def resize(image: Picture, size: tuple[int, int], mode: Inter) -> Picture:
    """Resize a Pillow image, or an array (H, W) or (..., H, W, C), to (height, width)."""
    height, width = size
    if is_pil(image):
        return image.resize((width, height), pillow_filter(mode))
    if mode in (Inter.ANTIALIAS, Inter.PILCUBIC):
        return by_channel(lambda plane, _: resize(plane, size, mode), image)
    if image.ndim == 2:
        return np.asarray(resize(image[..., None], size, mode))[..., 0]
    *frames, old_height, old_width, channels = image.shape
    if (old_height, old_width) == size:
        return image.copy()
    rows = image.reshape(*frames, old_height, old_width * channels)
    # Gathering along a row costs most, so it is done on the smaller number of rows.
    if height < old_height:
        rows = _resample(_resample(rows, -2, height, mode), -1, width, mode, channels)
    else:
        rows = _resample(_resample(rows, -1, width, mode, channels), -2, height, mode)
    return like(rows, image.dtype).reshape(*frames, height, width, channels)
