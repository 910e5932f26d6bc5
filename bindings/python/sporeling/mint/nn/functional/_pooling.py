"""Pooling and resizing."""

from typing import Any

from sporeling.common import dtype as mstype
from sporeling.common._types import Axes
from sporeling.common.tensor import Tensor
from sporeling.ops.convolution import _adaptive_pooling
from sporeling.ops.convolution._pooling import avg_pool, max_pool
from sporeling.ops.convolution._sliding import Sizes
from sporeling.ops.machinery._layer_support import of_rank
from sporeling.ops.vision._resize import Scales, interpolated


def adaptive_max_pool1d(
    input: Tensor, output_size: Sizes, return_indices: bool = False
) -> Tensor | Any:
    """Return the maxima of even windows of a sequence and, if asked, their positions."""
    return _adaptive_pooling.adaptive_max_pool(1, input, output_size, return_indices)


def avg_pool1d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """Average each window of a sequence."""
    return avg_pool(1, input, kernel_size, stride, padding, ceil_mode, count_include_pad)


def _avg_pool(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    *,
    rank: int = 0,
) -> Tensor:
    """Average each window of {}, or of a batch of them."""
    options = (stride, padding, ceil_mode, count_include_pad, divisor_override)
    return avg_pool(rank, input, kernel_size, *options)


avg_pool2d = of_rank(2, _avg_pool)
avg_pool3d = of_rank(3, _avg_pool)


def max_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Tensor | Any:
    """Return each window's maximum and, if asked, its position within its channel."""
    index_type = mstype.int64 if return_indices else None
    return max_pool(2, input, kernel_size, stride, padding, dilation, ceil_mode, index_type)


def max_unpool2d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: tuple | None = None,
) -> Tensor:
    """Put pooled maxima back at their positions in an image of zeros."""
    return _adaptive_pooling.max_unpool2d(input, indices, kernel_size, stride, padding, output_size)


def interpolate(
    input: Tensor,
    size: Axes = None,
    scale_factor: Scales = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
) -> Tensor:
    """Resize the spatial axes to `size`, or by `scale_factor`. `ops.interpolate` has the modes."""
    return interpolated(
        input, size, scale_factor, mode, align_corners, recompute_scale_factor, True
    )


def upsample(
    input: Tensor,
    size: Axes = None,
    scale_factor: Scales = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
) -> Tensor:
    """The same as `interpolate`."""
    return interpolate(input, size, scale_factor, mode, align_corners)
