"""The native loops, for arrays (H, W) or (..., H, W, C) of any dtype."""

from collections.abc import Callable, Sequence

import numpy as np

from sporeling import _core

# For each position of a result along one axis: where its taps are, and their weights
Taps = tuple[np.ndarray, np.ndarray]
LEVELS = np.arange(256, dtype=np.uint8)


def like(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Store computed pixels, which are overwritten, as `dtype`: integers round and saturate."""
    if dtype.kind in "iu" and values.dtype.kind == "f":
        limits = np.iinfo(dtype)
        np.rint(values, out=values).clip(limits.min, limits.max, out=values)
    return values.astype(dtype, copy=False)


def channels_of(image: np.ndarray) -> int:
    """Return the number of channels."""
    return image.shape[-1] if image.ndim > 2 else 1


def _stacked(image: np.ndarray) -> np.ndarray:
    return image[None, ..., None] if image.ndim == 2 else image.reshape(-1, *image.shape[-3:])


def _unstacked(stack: np.ndarray, image: np.ndarray) -> np.ndarray:
    if image.ndim == 2 and stack.shape[-1] == 1:
        return stack[0, ..., 0]
    return stack.reshape(image.shape[:-3] + stack.shape[1:])


def _for_loops(image: np.ndarray) -> np.ndarray:
    if image.dtype != np.uint8:
        image = image.astype(np.result_type(image, np.float32), copy=False)
    return _stacked(image)


def _computed(loop: Callable[..., np.ndarray], image: np.ndarray, *arguments: object) -> np.ndarray:
    result = _unstacked(loop(_for_loops(image), *arguments), image)
    return result if result.dtype == image.dtype else like(result, image.dtype)


def weighted_sum(image: np.ndarray, shares: list[float]) -> float:
    """Sum all the values, each times the share of its channel."""
    frames = _core.sum_channels(_for_loops(image)).tolist()
    return sum(x * share for sums in frames for x, share in zip(sums, shares, strict=True))


def filtered(image: np.ndarray, down: Taps, across: Taps) -> np.ndarray:
    """Sum weighted rows, and then weighted columns."""
    return _computed(_core.filter_pixels, image, *down, *across)


def mixed(image: np.ndarray, matrix: list[list[float]]) -> np.ndarray:
    """Make a channel from each row of `matrix`: a weight for each channel, and then an offset."""
    return _computed(_core.mix_channels, image, matrix)


def rearranged(image: np.ndarray, channels: int, swaps: bool) -> np.ndarray:
    """Give a grey or coloured image 3 or 4 `channels`, and swap red and blue if asked to."""
    opaque = np.iinfo(image.dtype).max if image.dtype.kind in "iu" else 1
    return _computed(_core.arrange_channels, image, channels, swaps, opaque)


def with_hue_turned(image: np.ndarray, turn: float) -> np.ndarray:
    """Turn the hue by a share of the colour circle."""
    return _computed(_core.turn_hue, image, turn)


def warped(
    image: np.ndarray, back: np.ndarray, taps: int, fill: Sequence[int], height: int, width: int
) -> np.ndarray:
    """Sample the image where the matrix `back` takes each (column, row, 1) of the result."""
    pixel = [fill[channel % len(fill)] for channel in range(channels_of(image))]
    return _computed(_core.warp_pixels, image, back, taps, pixel, height, width)


def picked(image: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Copy the pixels at some rows and columns."""
    return _unstacked(_core.pick_pixels(_stacked(image), rows, columns), image)


def by_level(image: np.ndarray, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Apply a function of single values. Bytes have only 256, so they go through a table."""
    if image.dtype != np.uint8:
        return function(image)
    table = function(LEVELS)
    result = np.empty(image.shape, table.dtype)
    _core.look_up_levels(image.reshape(1, 1, -1, 1), table, result.reshape(1, 1, -1, 1))
    return result


def by_histogram(image: np.ndarray, tables: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Give bytes the levels that `tables` makes from their counts. Both are (channels, 256)."""
    stack = _stacked(image)
    result = np.empty(stack.shape, np.uint8)
    for i, counts in enumerate(_core.count_levels(stack)):
        _core.look_up_levels(stack[i : i + 1], tables(counts), result[i : i + 1])
    return _unstacked(result, image)
