"""Pooling a grid of bins from each region of interest."""

import collections
import math
from collections.abc import Sequence
from typing import Literal

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._conversion import to_tensor
from sporeling.common._modes import own_precision
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._layer_support import along, shaped
from sporeling.ops.machinery._numeric import (
    floating,
    positions,
    precise,
    require_rank,
    swapped,
    wide,
)
from sporeling.ops.primitive import _Described, _primitive
from sporeling.ops.vision._image_sampling import _Images, _linear_taps, _steps, _Taps

_MOST_SAMPLES = 1024
# Samples are averaged in blocks of about this many elements, which stay in the cache.
_BLOCK_ELEMENTS = 1 << 18
# What a few small ops cost, in elements.
_CALL_ELEMENTS = 1 << 14


def _by_samples(widths: Tensor, sample_num: int) -> dict[tuple[int, ...], Sequence[int]]:
    """Group the regions by their numbers of samples down and across a bin."""
    groups = collections.defaultdict(list)
    if sample_num > 0:
        groups[sample_num, sample_num] = list(range(len(widths)))
    else:
        for region, counts in enumerate(_core.maximum(_core.floor(widths), 1).tolist()):
            groups[tuple(counts)].append(region)
    for count in (count for counts in groups for count in counts):
        if not count <= _MOST_SAMPLES:
            rule = f"a bin may have {_MOST_SAMPLES} samples along a side, but got {count}"
            raise ValueError(check.rule("ROIAlign", rule))
    return {tuple(map(int, counts)): regions for counts, regions in groups.items()}


def _bin_taps(start: Tensor, width: Tensor, bins: int, count: int, length: int) -> _Taps:
    """Return the taps (samples, regions, bins) that average evenly spread samples of each bin."""
    bin_starts = start[:, None] + _steps(bins, start) * width[:, None]
    position = bin_starts + width[:, None] * (along(_steps(count, start), 0, 3) + 0.5) / count
    share = _core.cast((position >= -1) & (position <= length), position.dtype) / count
    near = _linear_taps(_core.clamp(position, 0, length - 1), length)
    return [(index, weight * share) for index, weight in near]


def _check_regions(op: _Described) -> None:
    check.positive(op, "spatial_scale", op.spatial_scale)
    for name in op.attrs.keys() & {"pooled_height", "pooled_width", "group_size", "output_dim"}:
        check.integer(op, name, op.attrs[name], 1)


@_primitive(check=_check_regions)
@own_precision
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
    _, channels, *lengths = floating(op, require_rank(op, "features", features, 4)).shape
    bins = [pooled_height, pooled_width]
    rois = wide(_core.stop_gradient(shaped(op, "rois", rois, (None, 5))))
    image, first, last = _core.cast(rois[:, 0], mstype.int64), rois[:, [2, 1]], rois[:, [4, 3]]
    spans = (last + roi_end_mode - first) * spatial_scale
    widths = (spans if roi_end_mode else _core.maximum(spans, 1)) / to_tensor(bins, None, rois)
    starts, groups = first * spatial_scale, _by_samples(widths, sample_num)
    samples = sum(math.prod(counts) * len(regions) for counts, regions in groups.items())
    images = _Images(_core.move_axis(features, 1, -1), 2, 4 * samples * math.prod(bins))
    dtype = _core.result_type(features, rois)
    pooled = _core.full((len(rois), *bins, channels), 0, dtype, features)
    for counts, regions in groups.items():
        chosen = to_tensor(regions, mstype.int64, rois)
        down, across = (
            _bin_taps(starts[chosen, i], widths[chosen, i], bins[i], counts[i], lengths[i])
            for i in range(2)
        )
        # A block has whole rows of samples, and whole regions if they fit.
        rows = max(1, _BLOCK_ELEMENTS // max(1, counts[1] * math.prod(bins) * channels))
        for these in _slices(len(regions), max(1, rows // counts[0])):
            batch = image[chosen[these], None, None]
            for some in _slices(counts[0], rows):
                y, x = (some, None, these, slice(None), None), (None, slice(None), these, None)
                axes = [(i[y], w[y]) for i, w in down], [(i[x], w[x]) for i, w in across]
                total = _core.sum(images.sample([batch], axes), (0, 1), False)
                _core.scatter_into(pooled, [chosen[these]], total, 0, False, False, "add")
    return _core.move_axis(_core.cast(pooled, features.dtype), -1, 1)


def _slices(count: int, step: int) -> list[slice]:
    return [slice(start, start + step) for start in range(0, count, step)]


def _bin_bounds(first: Tensor, last: Tensor, bins: int, length: int) -> tuple[Tensor, Tensor]:
    """Return the first pixel of each bin of each region, and the one after its last."""
    width = _core.maximum(last - first, 0.1) / bins
    steps = _steps(bins, first)
    bounds = _core.floor(steps * width + first), _core.ceil((steps + 1) * width + first)
    start, end = (_core.cast(_core.clamp(x, 0, length - 1), mstype.int64) for x in bounds)
    return start, end


def _box_sums(features: Tensor, planes: Sequence[Tensor], box: Sequence[Tensor]) -> Tensor:
    """Return the sum in each box (top, bottom, left, right) of its image and channel."""
    # Four reads of the running sums give any box's sum. In float64, they cancel well enough.
    sums = _core.pad(precise(features), (0, 0, 1, 1), (0, 0, 0, 0), 0)
    sums = _core.cumsum(_core.cumsum(sums, 2), 3)
    top, bottom, left, right = box

    def before(row: Tensor, column: Tensor) -> Tensor:
        return _core.gather(sums, [*planes, row, column], 0, False, False)

    return before(bottom, right) - before(bottom, left) - (before(top, right) - before(top, left))


@_primitive(check=_check_regions)
@own_precision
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
    image, channel = _core.cast(rois[:, 0], mstype.int64), positions(math.prod(grid), rois)
    channel = _core.reshape(channel, grid)
    corner_y, corner_x = top[:, :, :1], left[..., :1]
    heights, widths = bottom[:, :, -1:] - corner_y, right[..., -1:] - corner_x
    cropped = _core.sum(heights * widths, None, False) * channel.size + len(rois) * _CALL_ELEMENTS
    if not 0 < cropped < features.size:
        total = _box_sums(features, (image, channel), (top, bottom, left, right))
    else:
        box = top - corner_y, bottom - corner_y, left - corner_x, right - corner_x
        totals = []
        for i, place in enumerate(_core.concat([image, corner_y, corner_x, heights, widths], 3)):
            n, y, x, height, width = place[0, 0].tolist()
            check.integer(op, "a region's image", n, 0, len(features) - 1)
            crop = features[n : n + 1, :, y : y + height, x : x + width]
            totals.append(_box_sums(crop, (image[i] * 0, channel), [side[i] for side in box]))
        total = _core.stack(totals, 0)
    return _core.cast(total / _core.maximum((bottom - top) * (right - left), 1), features.dtype)
