"""Pooling to a given size, and the inverse of max pooling."""

import math
from collections.abc import Sequence
from typing import Any

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._types import Ints, Tensors
from sporeling.common.tensor import Tensor
from sporeling.ops.convolution._sliding import (
    Sizes,
    batched,
    channels_first,
    in_format,
    spatial,
    unbatched,
)
from sporeling.ops.machinery._layer_support import of_rank, shaped, zeros
from sporeling.ops.primitive import _Described, _primitive


def _output_size(op: str, x: Tensor, size: Ints, rank: int) -> tuple[int, ...]:
    if isinstance(size, tuple | list) and len(size) == rank:
        size = [n if s in (None, -1) else s for n, s in zip(x.shape[2:], size, strict=True)]
    return spatial(op, "output_size", size, rank)


def _adaptive_avg_pool(op: str, rank: int, x: Tensor, size: Ints) -> Tensor:
    batch = batched(op, x, rank)
    return unbatched(_core.adaptive_avg_pool(batch, _output_size(op, batch, size, rank)), x)


def adaptive_max_pool(rank: int, x: Tensor, size: Ints, return_indices: bool) -> Any:
    """Pool `rank` axes to `size`. Indices are int64, but int32 for volumes."""
    op = f"adaptive_max_pool{rank}d"
    batch = batched(op, x, rank)
    values, indices = _core.adaptive_max_pool(batch, _output_size(op, batch, size, rank))
    if not check.typed(op, "return_indices", return_indices, bool):
        return unbatched(values, x)
    indices = indices if rank == 3 else _core.cast(indices, mstype.int64)
    return unbatched(values, x), unbatched(indices, x)


def adaptive_avg_pool1d(input: Tensor, output_size: int) -> Tensor:
    """Average a sequence over `output_size` even windows."""
    return _adaptive_avg_pool("adaptive_avg_pool1d", 1, input, output_size)


def adaptive_avg_pool2d(input: Tensor, output_size: Sizes) -> Tensor:
    """Average an image over a grid of even windows. None keeps an axis's size."""
    return _adaptive_avg_pool("adaptive_avg_pool2d", 2, input, output_size)


def adaptive_avg_pool3d(input: Tensor, output_size: Sizes) -> Tensor:
    """Average a volume over a grid of even windows. None keeps an axis's size."""
    return _adaptive_avg_pool("adaptive_avg_pool3d", 3, input, output_size)


def adaptive_max_pool1d(input: Tensor, output_size: int) -> Tensor:
    """Return the maxima of `output_size` even windows of a sequence."""
    return adaptive_max_pool(1, input, output_size, False)


def adaptive_max_pool2d(input: Tensor, output_size: Sizes, return_indices: bool = False) -> Any:
    """Return the maxima of a grid of even windows of an image and, if asked, their positions."""
    return adaptive_max_pool(2, input, output_size, return_indices)


def adaptive_max_pool3d(input: Tensor, output_size: Sizes, return_indices: bool = False) -> Any:
    """Return the maxima of a grid of even windows of a volume and, if asked, their positions."""
    return adaptive_max_pool(3, input, output_size, return_indices)


@_primitive
def AdaptiveAvgPool2D(input_x: Tensor, *, output_size: Sizes) -> Tensor:
    """Average an image over a grid of even windows."""
    return _adaptive_avg_pool("AdaptiveAvgPool2D", 2, input_x, output_size)


@_primitive
def AdaptiveAvgPool3D(x: Tensor, *, output_size: Sizes) -> Tensor:
    """Average a volume over a grid of even windows."""
    return _adaptive_avg_pool("AdaptiveAvgPool3D", 3, x, output_size)


@_primitive
def AdaptiveMaxPool2D(input: Tensor, *, output_size: Sizes) -> Tensors:
    """Return the maxima of a grid of even windows of an image, and their positions."""
    return adaptive_max_pool(2, input, output_size, True)


@_primitive
def AdaptiveMaxPool3D(x: Tensor, output_size: Ints) -> Tensors:
    """Return the maxima of a grid of even windows of a volume, and their positions."""
    return adaptive_max_pool(3, x, output_size, True)


def _max_unpool(
    x: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sequence[int] | None = None,
    *,
    rank: int = 0,
) -> Tensor:
    """Put pooled maxima back at their positions in {} of zeros."""
    op = f"max_unpool{rank}d"
    batch = batched(op, x, rank)
    indices = batched(op, shaped(op, "indices", indices, x.shape), rank)
    size = spatial(op, "kernel_size", kernel_size, rank)
    stride = spatial(op, "stride", stride or size, rank)
    padding = spatial(op, "padding", padding, rank, 0)
    sizes = zip(batch.shape[2:], size, stride, padding, strict=True)
    natural = tuple((n - 1) * s + k - 2 * p for n, k, s, p in sizes)
    wanted = spatial(op, "output_size", output_size[-rank:] if output_size else natural, rank)
    if any(abs(w - n) >= s for w, n, s in zip(wanted, natural, stride, strict=True)):
        rule = f"'output_size' must be within a stride of {natural}, but got {output_size}"
        raise ValueError(check.rule(op, rule))
    result = zeros((*batch.shape[:2], math.prod(wanted)), x)
    indices, values = _core.flatten(indices, 2, -1), _core.flatten(batch, 2, -1)
    _core.scatter_into(result, [indices], values, 2, True, False, "assign")
    return unbatched(_core.reshape(result, (*batch.shape[:2], *wanted)), x)


max_unpool1d = of_rank(1, _max_unpool)
max_unpool2d = of_rank(2, _max_unpool)
max_unpool3d = of_rank(3, _max_unpool)


def _unpooling(rank: int, first: str, last: str) -> type[_Described[Tensor]]:
    op = f"MaxUnpool{rank}D"

    def run(
        x: Tensor,
        argmax: Tensor,
        *,
        ksize: Sizes,
        strides: Sizes = 0,
        pads: Sizes = 0,
        output_shape: tuple = (),
        data_format: str = first,
    ) -> Tensor:
        """Put pooled maxima back at their positions in a batch of zeros."""
        x, argmax = (channels_first(op, t, rank, data_format) for t in (x, argmax))
        shape = output_shape if data_format == first else output_shape[1:-1]
        stride = strides if any(spatial("MaxUnpool", "strides", strides, rank, 0)) else None
        return in_format(_max_unpool(x, argmax, ksize, stride, pads, shape, rank=rank), data_format)

    def check_format(operator: _Described) -> None:
        check.one_of(op, "data_format", operator.data_format, (first, last))

    return _primitive(run, op, check=check_format)


MaxUnpool2D = _unpooling(2, "NCHW", "NHWC")
MaxUnpool3D = _unpooling(3, "NCDHW", "NDHWC")
