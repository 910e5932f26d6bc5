"""Reading images between their pixels: on grids, in boxes, and under a deformed kernel."""

import functools
import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any, Literal

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common.tensor import Tensor
from sporeling.ops._layer_support import along, pull_back, shaped
from sporeling.ops._numeric import (
    floating,
    positions,
    precise,
    require_rank,
    require_room,
    swapped,
    wide,
)
from sporeling.ops._sliding import sides, spatial
from sporeling.ops.primitive import _primitive

__all__ = [
    "AffineGrid", "CropAndResize", "CropAndResizeGradBoxes", "CropAndResizeGradImage",
    "DeformableOffsets", "GridSampler2D", "GridSampler3D", "PSROIPooling", "ROIAlign",
    "affine_grid", "crop_and_resize", "deformable_conv2d", "grid_sample",
]  # fmt: skip

# The (indices, weights) of the elements of one axis that make up each sample.
_Taps = list[tuple[Tensor, Tensor]]
_Mode = Literal["bilinear", "nearest"]
_Padding = Literal["zeros", "border", "reflection"]
_MOST_SAMPLES = 1024


def _tap(index: Tensor, weight: Tensor, length: int) -> tuple[Tensor, Tensor]:
    """Send an index outside the axis to the border of zeros that `_sample` adds. NaN is kept."""
    inside = (index >= 0) & (index < length)
    weight = _core.where(inside, weight, _core.where(index == index, 0, index))
    return _core.cast(_core.where(inside, index, length), mstype.int64), weight


def _linear_taps(position: Tensor, length: int) -> _Taps:
    low = _core.stop_gradient(_core.floor(position))
    fraction = position - low
    return [_tap(low, 1 - fraction, length), _tap(low + 1, fraction, length)]


def _nearest_taps(rounded: Tensor, length: int) -> _Taps:
    return [_tap(_core.stop_gradient(rounded), _core.full_like(rounded, 1), length)]


def _sample(images: Tensor, batch: Tensor, axes: Sequence[_Taps]) -> Tensor:
    """Sum the taps of channels-last `images`. The channels stay last."""
    images = _core.contiguous(_core.pad(images, [0] * images.ndim, [0, *[1] * len(axes), 0], 0))

    def term(taps: Sequence[tuple[Tensor, Tensor]]) -> Tensor:
        indices, weights = zip(*taps, strict=True)
        pixels = _core.gather(images, [batch, *indices], 0, False, False)
        return pixels * functools.reduce(operator.mul, weights)[..., None]

    return functools.reduce(operator.add, map(term, itertools.product(*axes)))


def _within(position: Tensor, length: int) -> Tensor:
    """Clamp to the axis, with no gradient at its ends."""
    inside = (position > 0) & (position < length - 1)
    return _core.where(inside, position, _core.stop_gradient(_core.clamp(position, 0, length - 1)))


def _grid_taps(unit: Tensor, length: int, mode: str, padding: str, corners: bool) -> _Taps:
    first, span = (0.0, length - 1) if corners else (-0.5, length)
    offset = (unit + 1) * (span / 2)
    if padding == "reflection" and span:
        offset = span - _core.abs(offset % (2 * span) - span)
    position = offset + first if padding == "zeros" else _within(offset + first, length)
    if mode == "nearest":
        return _nearest_taps(_core.round(position), length)
    return _linear_taps(position, length)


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
    axes = [
        _grid_taps(unit, length, mode, padding_mode, bool(align_corners))
        for unit, length in zip(_core.unbind(wide(grid), -1)[::-1], lengths, strict=True)
    ]
    batch = along(positions(count, input), 0, rank + 1)
    samples = _sample(_core.move_axis(input, 1, -1), batch, axes)
    return _core.move_axis(_core.cast(samples, input.dtype), -1, 1)


@_primitive
def GridSampler2D(
    input_x: Tensor,
    grid: Tensor,
    *,
    interpolation_mode: _Mode = "bilinear",
    padding_mode: _Padding = "zeros",
    align_corners: bool = False,
) -> Tensor:
    """Read images at the points of `grid`, given as (x, y) from -1 to 1."""
    require_rank("GridSampler2D", "input_x", input_x, 4)
    return grid_sample(input_x, grid, interpolation_mode, padding_mode, align_corners)


@_primitive
def GridSampler3D(
    input_x: Tensor,
    grid: Tensor,
    *,
    interpolation_mode: _Mode = "bilinear",
    padding_mode: _Padding = "zeros",
    align_corners: bool = False,
) -> Tensor:
    """Read volumes at the points of `grid`, given as (x, y, z) from -1 to 1."""
    require_rank("GridSampler3D", "input_x", input_x, 5)
    return grid_sample(input_x, grid, interpolation_mode, padding_mode, align_corners)


def _steps(count: int, like: Tensor) -> Tensor:
    """Return 0, 1, ... in the dtype of `like`."""
    return _core.arange(0, count, 1, like.dtype, like)


def affine_grid(theta: Tensor, size: Any, align_corners: bool = False) -> Tensor:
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
def AffineGrid(theta: Tensor, output_size: Any, *, align_corners: bool = False) -> Tensor:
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


def crop_and_resize(
    image: Tensor,
    boxes: Tensor,
    box_indices: Tensor,
    crop_size: Any,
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
    for i, (length, size) in enumerate(
        zip(lengths, spatial(op, "crop_size", crop_size, 2), strict=True)
    ):
        position = _crop_positions(corners[i], corners[i + 2], length, size, method)
        position = _core.unsqueeze(position, 2 - i)
        outside.append((position < 0) | (position > length - 1))
        if method == "nearest":
            axes.append(_nearest_taps(_core.floor(position + 0.5), length))
        else:
            axes.append(_linear_taps(position, length))
    crops = _sample(wide(image), batch, axes)
    crops = _core.where((outside[0] | outside[1])[..., None], extrapolation_value, crops)
    return _core.cast(crops, mstype.float32)


@_primitive
def CropAndResize(
    x: Tensor,
    boxes: Tensor,
    box_index: Tensor,
    crop_size: Any,
    *,
    method: Literal["bilinear", "nearest", "bilinear_v2"] = "bilinear",
    extrapolation_value: float = 0.0,
) -> Tensor:
    """Resize boxes (y1, x1, y2, x2), from 0 to 1, of channels-last images, to float32."""
    return crop_and_resize(x, boxes, box_index, crop_size, method, extrapolation_value)


def _bin_taps(
    start: Tensor, span: Tensor, bins: int, samples: int, length: int, axis: int
) -> _Taps:
    """Return the taps that average evenly spread samples of each bin of each region."""
    width = span / bins
    counts = _core.full_like(width, samples) if samples > 0 else _core.floor(width)
    counts = _core.maximum(counts, 1)
    most = samples if samples > 0 else int(_core.amax(counts, None, False)) if len(span) else 1
    check.integer("ROIAlign", "the number of samples along a bin", most, 1, _MOST_SAMPLES)
    bin_starts = start + along(_steps(bins, start), axis, 3) * width
    taps = []
    for i in range(most):
        position = bin_starts + width * (i + 0.5) / counts
        share = ((position >= -1) & (position <= length) & (i < counts)) / counts
        near = _linear_taps(_core.clamp(position, 0, length - 1), length)
        taps += [(index, weight * share) for index, weight in near]
    return taps


def _check_regions(op: Any) -> None:
    check.positive(op, "spatial_scale", op.spatial_scale)
    for name in op.attrs.keys() & {"pooled_height", "pooled_width", "group_size", "output_dim"}:
        check.integer(op, name, op.attrs[name], 1)


@_primitive(check=_check_regions)
def ROIAlign(
    features: Tensor,
    rois: Tensor,
    *,
    pooled_height: int,
    pooled_width: int,
    spatial_scale: float,
    sample_num: int = 2,
    roi_end_mode: Literal[0, 1] = 1,
) -> Tensor:
    """Average bilinear samples over a grid of bins in each region (image, x1, y1, x2, y2)."""
    op = "ROIAlign"
    height, width = floating(op, require_rank(op, "features", features, 4)).shape[2:]
    rois = wide(_core.stop_gradient(shaped(op, "rois", rois, (None, 5))))
    image, left, top, right, bottom = _core.unbind(rois[..., None, None], 1)
    axes = []
    for axis, first, last, bins, length in (
        (1, top, bottom, pooled_height, height),
        (2, left, right, pooled_width, width),
    ):
        span = (last + roi_end_mode - first) * spatial_scale
        span = span if roi_end_mode else _core.maximum(span, 1)
        axes.append(_bin_taps(first * spatial_scale, span, bins, sample_num, length, axis))
    pooled = _sample(_core.move_axis(features, 1, -1), _core.cast(image, mstype.int64), axes)
    return _core.move_axis(_core.cast(pooled, features.dtype), -1, 1)


def _bin_bounds(first: Tensor, last: Tensor, bins: int, length: int) -> tuple[Tensor, Tensor]:
    """Return the first pixel of each bin of each region, and the one after its last."""
    width = _core.maximum(last - first, 0.1) / bins
    steps = _steps(bins, first)
    bounds = _core.floor(steps * width + first), _core.ceil((steps + 1) * width + first)
    start, end = (_core.cast(_core.clamp(x, 0, length - 1), mstype.int64) for x in bounds)
    return start, end


@_primitive(check=_check_regions)
def PSROIPooling(
    features: Tensor, rois: Tensor, *, spatial_scale: float, group_size: int, output_dim: int
) -> Tensor:
    """Average each bin of a region from a channel of its own. The last row and column never count.

    `rois` is (batch, 5, regions), with (image, x1, y1, x2, y2) on axis 1.
    """
    op, grid = "PSROIPooling", (output_dim, group_size, group_size)
    shaped(op, "features", floating(op, features), (None, math.prod(grid), None, None))
    rois = wide(_core.stop_gradient(shaped(op, "rois", rois, (None, 5, None))))
    rois = _core.flatten(_core.transpose(rois, 1, 2), 0, 1)[..., None, None, None]
    corners = rois[:, 1:] * spatial_scale
    x1, y1, x2, y2 = _core.unbind(_core.trunc(corners + _core.sign(corners) / 2), 1)
    top, bottom = map(swapped, _bin_bounds(y1, y2, group_size, features.shape[2]))
    left, right = _bin_bounds(x1, x2, group_size, features.shape[3])
    # Four reads of the running sums give any box's sum. In float64, they cancel well enough.
    sums = _core.pad(precise(features), (0, 0, 1, 1), (0, 0, 0, 0), 0)
    sums = _core.cumsum(_core.cumsum(sums, 2), 3)
    planes = _core.cast(rois[:, 0], mstype.int64), positions(math.prod(grid), rois).reshape(grid)

    def before(row: Tensor, column: Tensor) -> Tensor:
        return _core.gather(sums, [*planes, row, column], 0, False, False)

    total = before(bottom, right) - before(bottom, left) - (before(top, right) - before(top, left))
    return _core.cast(total / _core.maximum((bottom - top) * (right - left), 1), features.dtype)


def _deformed_windows(
    op: str,
    x: Tensor,
    offsets: Tensor,
    kernel_size: Any,
    strides: Any,
    padding: Any,
    dilations: Any,
    deformable_groups: int,
) -> Tensor:
    """Return (N, C, *kernel, *positions): what each moved tap of each window reads."""
    count, channels, *lengths = floating(op, require_rank(op, "x", x, 4)).shape
    size, pads = spatial(op, "kernel_size", kernel_size, 2), sides(op, padding, 2)
    strides, dilations = spatial(op, "strides", strides, 2), spatial(op, "dilations", dilations, 2)
    outputs = [
        (lengths[i] + pads[2 * i] + pads[2 * i + 1] - (size[i] - 1) * dilations[i] - 1)
        // strides[i]
        + 1
        for i in range(2)
    ]
    parts = check.integer(op, "deformable_groups", deformable_groups, 1)
    shaped(op, "offsets", offsets, (count, 3 * parts * math.prod(size), *outputs))
    # Each group of channels becomes an image of its own.
    images = _core.reshape(x, (count * parts, channels // parts, *lengths))
    shift_x, shift_y, factors = (
        _core.reshape(part, (count * parts, *size, *outputs))
        for part in _core.unbind(
            _core.reshape(wide(offsets), (count, 3, parts, *size, *outputs)), 1
        )
    )
    axes = []
    for i, shift in enumerate((shift_y, shift_x)):
        taps = along(_steps(size[i], shift), 1 + i, 5) * dilations[i]
        origins = along(_steps(outputs[i], shift), 3 + i, 5) * strides[i] - pads[2 * i]
        axes.append(_linear_taps(origins + taps + shift, lengths[i]))
    batch = along(positions(count * parts, x), 0, 5)
    columns = _sample(_core.move_axis(images, 1, -1), batch, axes) * factors[..., None]
    columns = _core.move_axis(_core.cast(columns, x.dtype), -1, 1)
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
    image_size: Any,
    *,
    T: Any,
    method: str = "bilinear",
) -> Tensor:
    """Return the gradient of the images of `CropAndResize`, in the dtype `T`."""
    options = boxes, box_index, grads.shape[1:3], method
    images = _core.full([int(size) for size in image_size], 0, T, grads)
    return pull_back(
        lambda x: crop_and_resize(x, *options), _core.cast(grads, mstype.float32), images
    )[0]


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
