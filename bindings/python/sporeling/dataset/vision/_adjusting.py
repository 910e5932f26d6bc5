"""The formulas of brightness, contrast, saturation, sharpness and blur, for arrays."""

import functools
from collections.abc import Callable

import numpy as np

from sporeling.dataset.vision._image import padded_places
from sporeling.dataset.vision._kinds import Border, get_image_size
from sporeling.dataset.vision._pixels import Taps, channels_of, filtered, like, mixed, weighted_sum

# The shares of red, green and blue in the grey level of ITU-R BT.601
LUMA = [0.299, 0.587, 0.114]


def is_grey(image: np.ndarray) -> bool:
    """Tell one channel from three, and refuse any other number."""
    if channels_of(image) not in (1, 3):
        raise RuntimeError(f"This transform needs an image (H, W, 3), but got {image.shape}.")
    return channels_of(image) == 1


@functools.lru_cache(64)
def _mirrored_taps(size: int, *kernel: float) -> Taps:
    places = padded_places(size, len(kernel) // 2, len(kernel) // 2, Border.REFLECT)
    return places[np.arange(size)[:, None] + np.arange(len(kernel))], np.tile(kernel, size)


def convolved(image: np.ndarray, down: np.ndarray, across: np.ndarray) -> np.ndarray:
    """Apply a separable filter, mirroring the image at its edges."""
    height, width = get_image_size(image)
    return filtered(image, _mirrored_taps(height, *down), _mirrored_taps(width, *across))


def _brightness(image: np.ndarray, factor: float, offset: float = 0) -> np.ndarray:
    return mixed(image.reshape(1, -1), [[factor, offset]]).reshape(image.shape)


def _contrast(image: np.ndarray, factor: float) -> np.ndarray:
    shares = [1.0] if is_grey(image) else LUMA
    total = weighted_sum(image, shares)
    return _brightness(image, factor, (1 - factor) * total * len(shares) / image.size)


def _saturation(image: np.ndarray, factor: float) -> np.ndarray:
    if is_grey(image):
        return image.copy()
    matrix = [[(1 - factor) * share for share in LUMA] + [0] for _ in range(3)]
    for channel, row in enumerate(matrix):
        row[channel] += factor
    return mixed(image, matrix)


def _sharpness(image: np.ndarray, factor: float) -> np.ndarray:
    """At the factor 0, weigh each inner pixel 5 and its neighbours 1. The edge is kept."""
    floats, share = image.astype(np.result_type(image, np.float32)), (1 - factor) / 13
    sums = convolved(floats, np.full(3, share), np.ones(3))
    floats *= factor + 4 * share
    sums += floats
    result = like(sums, image.dtype)
    for axis in (-3, -2) if image.ndim > 2 else (0, 1):
        result.swapaxes(axis, 0)[[0, -1]] = image.swapaxes(axis, 0)[[0, -1]]
    return result


# Under Pillow's name for each
ADJUSTMENTS: dict[str, Callable[[np.ndarray, float], np.ndarray]] = {
    "Brightness": _brightness,
    "Contrast": _contrast,
    "Color": _saturation,
    "Sharpness": _sharpness,
}
