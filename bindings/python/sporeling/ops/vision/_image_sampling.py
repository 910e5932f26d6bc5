"""Reading images between their pixels: on grids, in boxes, and under a deformed kernel."""

import functools
import itertools
import math
import operator
from collections.abc import Sequence
from typing import Literal

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._modes import own_precision
from sporeling.common._types import DTypeLike, IntList, Ints
from sporeling.common.tensor import Tensor
from sporeling.ops.convolution._sliding import sides, spatial
from sporeling.ops.machinery._layer_support import along, pull_back, shaped
from sporeling.ops.machinery._numeric import (
    floating,
    positions,
    precise,
    require_rank,
    require_room,
    wide,
)
from sporeling.ops.primitive import _Described, _primitive

# The (indices, weights) of the elements of one axis that make up each sample.
_Taps = list[tuple[Tensor, Tensor]]


def _tap(index: Tensor, weight: Tensor, length: int) -> tuple[Tensor, Tensor]:
    """Turn an index outside the axis into `length`, where zeros are read. NaN is kept."""
    inside = (index >= 0) & (index < length)
    weight = _core.where(inside, weight, _core.where(index == index, 0, index))
    return _core.cast(_core.where(inside, index, length), mstype.int64), weight


def _linear_taps(position: Tensor, length: int) -> _Taps:
    low = _core.stop_gradient(_core.floor(position))
    fraction = position - low
    return [_tap(low, 1 - fraction, length), _tap(low + 1, fraction, length)]


def _nearest_taps(rounded: Tensor, length: int) -> _Taps:
    return [_tap(_core.stop_gradient(rounded), _core.full_like(rounded, 1), length)]


class _Images:
    """Images (*batch, *axes, channels), of which about `reads` pixels will be read."""

    def __init__(self, images: Tensor, rank: int, reads: int) -> None:
        self._lengths = images.shape[-1 - rank : -1]
        # A packed copy with a border of zeros is faster to read, if enough is read to repay it.
        self._bordered = 8 * reads >= math.prod(images.shape[:-1])
        if self._bordered:
            border = [0] * (images.ndim - rank - 1) + [1] * rank + [0]
            images = _core.contiguous(_core.pad(wide(images), [0] * images.ndim, border, 0))
        self._images = images

    def _pixels(self, batch: Sequence[Tensor], indices: Sequence[Tensor]) -> Tensor:
        if self._bordered:
            return _core.gather(self._images, [*batch, *indices], 0, False, False)
        pairs = list(zip(indices, self._lengths, strict=True))
        nearest = [_core.minimum(index, length - 1) for index, length in pairs]
        inside = functools.reduce(operator.and_, (index < length for index, length in pairs))
        pixels = _core.gather(self._images, [*batch, *nearest], 0, False, False)
        return _core.where(inside[..., None], wide(pixels), 0)

    def sample(self, batch: Sequence[Tensor], axes: Sequence[_Taps]) -> Tensor:
        """Sum the taps. The channels stay last."""

        def term(taps: Sequence[tuple[Tensor, Tensor]]) -> Tensor:
            indices, weights = zip(*taps, strict=True)
            return self._pixels(batch, indices) * functools.reduce(operator.mul, weights)[..., None]

        return functools.reduce(operator.add, map(term, itertools.product(*axes)))


def _sample(images: Tensor, batch: Sequence[Tensor], axes: Sequence[_Taps]) -> Tensor:
    shape = map(max, *(taps[0][0].shape for taps in axes))
    reads = math.prod(shape) * math.prod(map(len, axes))
    return _Images(images, len(axes), reads).sample(batch, axes)


def _within(position: Tensor, length: int) -> Tensor:
    """Clamp to the axis, with no gradient at its ends."""
    inside = (position > 0) & (position < length - 1)
    return _core.where(inside, position, _core.stop_gradient(_core.clamp(position, 0, length - 1)))


def _grid_positions(unit: Tensor, length: int, padding: str, corners: bool) -> Tensor:
    first, span = (0.0, length - 1) if corners else (-0.5, length)
    offset = (unit + 1) * (span / 2)
    if padding == "reflection" and span:
        offset = span - _core.abs(offset % (2 * span) - span)
    return offset + first if padding == "zeros" else _within(offset + first, length)


@own_precision
def grid_sample(
    input: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
) -> Tensor:
    """Read images or volumes at the points of `grid`, given as (x, y[, z]) from -1 to 1."""
    op = "grid_sample"
    count, _, *lengths = floating(op, require_rank(op, "input", input, 4, 5)).shape
    rank = len(lengths)
    shaped(op, "grid", floating(op, grid), (count, *[None] * rank, rank))
    check.one_of(op, "mode", mode, ("bilinear", "nearest"))
    check.one_of(op, "padding_mode", padding_mode, ("zeros", "border", "reflection"))
    is_precise = mstype.float64 in (input.dtype, grid.dtype)
    images, units = (precise(input), precise(grid)) if is_precise else (input, wide(grid))
    units = _core.flatten(units, 1, rank)
    axes = [
        _grid_positions(unit, length, padding_mode, bool(align_corners))
        for unit, length in zip(_core.unbind(units, -1)[::-1], lengths, strict=True)
    ]
    nearest = mode == "nearest"
    samples = _core.sample(images, list(map(_core.round, axes)) if nearest else axes, nearest)
    return _core.cast(_core.reshape(samples, input.shape[:2] + grid.shape[1:-1]), input.dtype)


def _grid_sampler(name: str, rank: int) -> type[_Described[Tensor]]:
    def run(
        input_x: Tensor,
        grid: Tensor,
        *,
        interpolation_mode: Literal["bilinear", "nearest"] = "bilinear",
        padding_mode: Literal["zeros", "border", "reflection"] = "zeros",
        align_corners: bool = False,
    ) -> Tensor:
        """Read images or volumes at the points of `grid`, given as (x, y[, z]) from -1 to 1."""
        require_rank(name, "input_x", input_x, rank + 2)
        return grid_sample(input_x, grid, interpolation_mode, padding_mode, align_corners)

    return _primitive(run, name)


GridSampler2D = _grid_sampler("GridSampler2D", 2)
GridSampler3D = _grid_sampler("GridSampler3D", 3)


def _steps(count: int, like: Tensor) -> Tensor:
    """Return 0, 1, ... in the dtype of `like`."""
    return _core.arange(0, count, 1, like.dtype, like)


@own_precision
def affine_grid(theta: Tensor, size: IntList, align_corners: bool = False) -> Tensor:
    """Return the grid on which `grid_sample` applies the affine maps `theta`, to give `size`."""
    op = "affine_grid"
    if len(size) not in (4, 5):
        raise ValueError(check.rule(op, f"'size' needs 4 or 5 values, but got {size}"))
    rank = len(size) - 2
    lengths = spatial(op, "size", size, rank)
    maps = wide(shaped(op, "theta", floating(op, theta), (int(size[0]), rank, rank + 1)))
    columns = _core.unbind(_core.reshape(maps, (len(maps), *[1] * rank, rank, rank + 1)), -1)
    require_room((len(maps), *lengths, rank), maps.dtype, maps)
    grid = columns[rank]
    for axis, length in enumerate(lengths):
        span = max(length - 1, 1) if align_corners else length
        unit = (2 * _steps(length, maps) - (length - 1)) / span
        grid = grid + along(unit, axis, rank + 1) * columns[rank - 1 - axis]
    return _core.cast(grid, theta.dtype)


@_primitive
def AffineGrid(theta: Tensor, output_size: IntList, *, align_corners: bool = False) -> Tensor:
    """Return the grid on which a grid sampler applies the affine maps `theta`."""
    return affine_grid(theta, output_size, align_corners)


def _crop_positions(first: Tensor, last: Tensor, length: int, size: int, method: str) -> Tensor:
    steps = _steps(size, first)
    if method == "bilinear_v2":
        first, last = _core.trunc(first * length), _core.trunc(last * length)
        span = _core.maximum(last - first + 1, 1)
        offset = _core.clamp((steps + 0.5) * span / size - 0.5, 0, span - 1)
        return _core.clamp(first + offset, 0, length - 1)
    # In this form the two ends are exact, and so never fall just outside the image.
    share = steps / (size - 1) if size > 1 else steps + 0.5
    return (first * (1 - share) + last * share) * (length - 1)


@own_precision
def crop_and_resize(
    image: Tensor,
    boxes: Tensor,
    box_indices: Tensor,
    crop_size: Ints,
    method: str = "bilinear",
    extrapolation_value: float = 0.0,
) -> Tensor:
    """Resize boxes (y1, x1, y2, x2), from 0 to 1, of channels-last images, to float32."""
    op = "CropAndResize"
    check.one_of(op, "method", method, ("bilinear", "nearest", "bilinear_v2"))
    lengths = require_rank(op, "image", image, 4).shape[1:3]
    corners = _core.unbind(wide(shaped(op, "boxes", boxes, (None, 4)))[..., None], 1)
    batch = along(shaped(op, "box_indices", box_indices, boxes.shape[:1]), 0, 3)
    axes, outside = [], []
    sizes = spatial(op, "crop_size", crop_size, 2)
    for i, length in enumerate(lengths):
        position = _crop_positions(corners[i], corners[i + 2], length, sizes[i], method)
        position = _core.unsqueeze(position, 2 - i)
        outside.append((position < 0) | (position > length - 1))
        if method == "nearest":
            axes.append(_nearest_taps(_core.floor(position + 0.5), length))
        else:
            axes.append(_linear_taps(position, length))
    crops = _sample(image, [batch], axes)
    crops = _core.where((outside[0] | outside[1])[..., None], extrapolation_value, crops)
    return _core.cast(crops, mstype.float32)


@_primitive
def CropAndResize(
    x: Tensor,
    boxes: Tensor,
    box_index: Tensor,
    crop_size: Ints,
    *,
    method: Literal["bilinear", "nearest", "bilinear_v2"] = "bilinear",
    extrapolation_value: float = 0.0,
) -> Tensor:
    """Resize boxes (y1, x1, y2, x2), from 0 to 1, of channels-last images, to float32."""
    return crop_and_resize(x, boxes, box_index, crop_size, method, extrapolation_value)


def _deformed_windows(
    op: str,
    x: Tensor,
    offsets: Tensor,
    kernel_size: Ints,
    strides: Ints,
    padding: Ints,
    dilations: Ints,
    deformable_groups: int,
) -> Tensor:
    """Return (N, C, *kernel, *positions): what each moved tap of each window reads."""
    count, channels, *lengths = floating(op, require_rank(op, "x", x, 4)).shape
    size, pads = spatial(op, "kernel_size", kernel_size, 2), sides(op, padding, 2)
    strides, dilations = spatial(op, "strides", strides, 2), spatial(op, "dilations", dilations, 2)
    padded = [length + pads[2 * i] + pads[2 * i + 1] for i, length in enumerate(lengths)]
    outputs = [(padded[i] - (size[i] - 1) * dilations[i] - 1) // strides[i] + 1 for i in range(2)]
    parts = check.integer(op, "deformable_groups", deformable_groups, 1)
    shaped(op, "offsets", offsets, (count, 3 * parts * math.prod(size), *outputs))
    # Each group of channels becomes an image of its own.
    images = _core.reshape(x, (count, parts, channels // parts, *lengths))
    offsets = _core.reshape(wide(offsets), (count, 3, parts, *size, *outputs))
    shift_x, shift_y, factors = _core.unbind(offsets, 1)
    axes = []
    for i, shift in enumerate((shift_y, shift_x)):
        taps = along(_steps(size[i], shift), 2 + i, 6) * dilations[i]
        origins = along(_steps(outputs[i], shift), 4 + i, 6) * strides[i] - pads[2 * i]
        axes.append(_linear_taps(origins + taps + shift, lengths[i]))
    batch = along(positions(count, x), 0, 6), along(positions(parts, x), 1, 6)
    columns = _sample(_core.move_axis(images, 2, -1), batch, axes) * factors[..., None]
    columns = _core.move_axis(_core.cast(columns, x.dtype), -1, 2)
    return _core.reshape(columns, (count, channels, *size, *outputs))


def deformable_conv2d(
    x: Tensor,
    weight: Tensor,
    offsets: Tensor,
    kernel_size: tuple,
    strides: tuple,
    padding: tuple,
    bias: Tensor | None = None,
    dilations: tuple = (1, 1, 1, 1),
    groups: int = 1,
    deformable_groups: int = 1,
    modulated: bool = True,
) -> Tensor:
    """Convolve with moving taps. `offsets` holds all their x shifts, y shifts and then factors."""
    op = "deformable_conv2d"
    check.one_of(op, "modulated", modulated, [True])
    options = (kernel_size, strides, padding, dilations, deformable_groups)
    windows = _deformed_windows(op, x, offsets, *options)
    kernels = _core.flatten(shaped(op, "weight", weight, (None, None, *windows.shape[2:4])), 1, -1)
    columns = _core.flatten(windows, 1, 3)
    return _core.convolution(columns, kernels[..., None, None], bias, (1, 0, 1), groups)


@_primitive
def DeformableOffsets(
    x: Tensor,
    offsets: Tensor,
    *,
    strides: tuple,
    pads: tuple,
    ksize: tuple,
    dilations: tuple = (1, 1, 1, 1),
    data_format: Literal["NCHW"] = "NCHW",
    deformable_groups: int = 1,
    modulated: Literal[True] = True,
) -> Tensor:
    """Return the windows that `deformable_conv2d` reads, side by side in one image."""
    options = (ksize, strides, pads, dilations, deformable_groups)
    windows = _deformed_windows("DeformableOffsets", x, offsets, *options)
    return _core.flatten(_core.flatten(_core.permute(windows, (0, 1, 4, 2, 5, 3)), 4, 5), 2, 3)


@_primitive
def CropAndResizeGradImage(
    grads: Tensor,
    boxes: Tensor,
    box_index: Tensor,
    image_size: IntList,
    *,
    T: DTypeLike,
    method: str = "bilinear",
) -> Tensor:
    """Return the gradient of the images of `CropAndResize`, in the dtype `T`."""
    options = boxes, box_index, grads.shape[1:3], method
    images = _core.full([int(size) for size in image_size], 0, T, grads)
    arriving = _core.cast(grads, mstype.float32)
    return pull_back(lambda x: crop_and_resize(x, *options), arriving, images)[0]


@_primitive
def CropAndResizeGradBoxes(
    grads: Tensor,
    images: Tensor,
    boxes: Tensor,
    box_index: Tensor,
    *,
    method: Literal["bilinear"] = "bilinear",
) -> Tensor:
    """Return the gradient of the boxes of `CropAndResize`."""
    options = box_index, grads.shape[1:3], method
    arriving = _core.cast(grads, mstype.float32)
    of_boxes = pull_back(lambda x: crop_and_resize(images, x, *options), arriving, boxes)[0]
    return _core.cast(of_boxes, grads.dtype)
