"""Maxima and averages over sliding windows."""

import math
from typing import Any, Literal

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._modes import own_precision
from sporeling.common._types import Ints, Tensors
from sporeling.common.tensor import Tensor
from sporeling.ops.convolution._patches import _windows
from sporeling.ops.convolution._sliding import (
    Format2D,
    Sizes,
    Sliding,
    batched,
    channels_first,
    in_format,
    padding_of,
    sliding,
    spatial,
    unbatched,
)
from sporeling.ops.machinery._layer_support import along, of_rank, shaped
from sporeling.ops.machinery._numeric import (
    floating,
    narrowed,
    precise,
    require_index_dtype,
    require_rank,
    root,
    wide,
)
from sporeling.ops.primitive import _Described, _primitive
from sporeling.ops.reduction._vector_norm import lp_norm

OLD_KEYWORDS = {"ksize": "kernel_size", "padding": "pad_mode"}


def max_pool(
    rank: int,
    x: Tensor,
    kernel_size: Ints,
    stride: Ints | None,
    padding: Ints,
    dilation: Ints,
    ceil_mode: bool,
    index_type: mstype.Type | None = None,
) -> Any:
    """Pool over `rank` axes. With an `index_type`, also return the positions within a channel."""
    op = f"max_pool{rank}d"
    size = spatial(op, "kernel_size", kernel_size, rank)
    options = sliding(op, rank, "pad", padding, size if stride is None else stride, dilation)
    if index_type is None:
        return unbatched(_core.max_pool(batched(op, x, rank), size, options, ceil_mode), x)
    values, indices = _core.max_pool_with_indices(batched(op, x, rank), size, options, ceil_mode)
    return unbatched(values, x), unbatched(_core.cast(indices, index_type), x)


def _sums_over(
    divisor: int, x: Tensor, size: tuple[int, ...], options: Sliding, ceil_mode: bool
) -> Tensor:
    before, after = padding_of(x.shape, size, options)
    padding = []
    axes = zip(x.shape[2:], size, options[0], before[2:], after[2:], strict=True)
    for n, k, s, low, high in axes:
        # A window that hangs over the end gets padding, so that all have one divisor.
        last = -((k - n - low - high) // s) * s
        padding += [low, last + k - n - low if ceil_mode and last < n + low else high]
    means = _core.avg_pool(x, size, (options[0], padding, 1), False, True)
    return means * (math.prod(size) / divisor)


def avg_pool(
    rank: int,
    x: Tensor,
    kernel_size: Ints,
    stride: Ints | None,
    padding: Ints,
    ceil_mode: bool,
    count_padding: bool,
    divisor: int | None = None,
    pad_mode: str = "pad",
) -> Tensor:
    """Average over `rank` axes, or divide each window's sum by `divisor`."""
    op = f"avg_pool{rank}d"
    size = spatial(op, "kernel_size", kernel_size, rank)
    options = sliding(op, rank, pad_mode, padding, size if stride is None else stride)
    batch = batched(op, x, rank)
    if not divisor:
        return unbatched(_core.avg_pool(batch, size, options, ceil_mode, count_padding), x)
    check.integer(op, "divisor_override", divisor)
    return unbatched(_sums_over(divisor, batch, size, options, ceil_mode), x)


def max_pool2d(
    x: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    return_indices: bool = False,
    ceil_mode: bool = False,
) -> Tensor | Any:
    """Return each window's maximum and, if asked, its position within its channel."""
    index_type = mstype.int64 if return_indices else None
    return max_pool(2, x, kernel_size, stride, padding, dilation, ceil_mode, index_type)


def max_pool3d(
    x: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Tensor | Any:
    """Return each window's maximum and, if asked, its position within its channel."""
    index_type = mstype.int64 if return_indices else None
    return max_pool(3, x, kernel_size, stride, padding, dilation, ceil_mode, index_type)


def avg_pool1d(
    input_x: Tensor,
    kernel_size: Sizes = 1,
    stride: Sizes = 1,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """Average each window of a batch of sequences."""
    return avg_pool(1, input_x, kernel_size, stride, padding, ceil_mode, count_include_pad)


def _avg_pool(
    input_x: Tensor,
    kernel_size: Sizes = 1,
    stride: Sizes = 1,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int = 0,
    *,
    rank: int = 0,
) -> Tensor:
    """Average each window of {}, or of a batch of them."""
    options = (stride, padding, ceil_mode, count_include_pad, divisor_override)
    return avg_pool(rank, input_x, kernel_size, *options)


avg_pool2d = of_rank(2, _avg_pool)
avg_pool3d = of_rank(3, _avg_pool)


def _lp_pool(
    x: Tensor,
    norm_type: float,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    ceil_mode: bool = False,
    *,
    rank: int = 0,
) -> Tensor:
    """Return `sum(x ** norm_type) ** (1 / norm_type)` over each window of {}."""
    op, power, size = f"lp_pool{rank}d", norm_type, kernel_size
    if check.number(op, "norm_type", power) == 0:
        raise ValueError(check.rule(op, "'norm_type' must not be 0"))
    # Squares fit float32 in units of the largest element. Other powers soon need more range.
    values = wide(floating(op, x)) if 0 < power <= 2 else precise(floating(op, x))
    unit = lp_norm(_core.stop_gradient(values), math.inf)
    unit = _core.where((unit > 0) & (unit < math.inf), unit, 1)
    means = avg_pool(rank, (values / unit) ** power, size, stride, 0, ceil_mode, True)
    sums = means * math.prod(spatial(op, "kernel_size", size, rank))
    return narrowed(root(sums, power) * unit, x)


lp_pool1d = own_precision(of_rank(1, _lp_pool))
lp_pool2d = own_precision(of_rank(2, _lp_pool))


def check_2d(op: _Described) -> None:
    """Check the attributes of `MaxPool` and its kin, and spell them as `_core` takes them."""
    op.pad_mode = check.one_of(op, "pad_mode", op.pad_mode.upper(), ("VALID", "SAME"))
    op.kernel_size = spatial(op, "kernel_size", op.kernel_size, 2)
    op.strides = spatial(op, "strides", op.strides, 2)


@_primitive(check=check_2d, renamed=OLD_KEYWORDS)
def MaxPool(
    x: Tensor,
    *,
    kernel_size: Sizes = 1,
    strides: Sizes = 1,
    pad_mode: str = "valid",
    data_format: Format2D = "NCHW",
) -> Tensor:
    """Return the maximum of each window of a batch of images."""
    x = channels_first("MaxPool", x, 2, data_format)
    options = (strides, "same" if pad_mode == "SAME" else 0, 1)
    return in_format(_core.max_pool(x, kernel_size, options, False), data_format)


@_primitive(check=check_2d, renamed=OLD_KEYWORDS)
def AvgPool(
    x: Tensor,
    *,
    kernel_size: Sizes = 1,
    strides: Sizes = 1,
    pad_mode: str = "VALID",
    data_format: Format2D = "NCHW",
) -> Tensor:
    """Average each window of a batch of images. Padding does not count."""
    x = channels_first("AvgPool", x, 2, data_format)
    options = (strides, "same" if pad_mode == "SAME" else 0, 1)
    return in_format(_core.avg_pool(x, kernel_size, options, False, False), data_format)


@_primitive(check=check_2d, renamed=OLD_KEYWORDS)
def MaxPoolWithArgmax(
    x: Tensor,
    *,
    kernel_size: Sizes = 1,
    strides: Sizes = 1,
    pad_mode: str = "valid",
    data_format: Format2D = "NCHW",
) -> tuple[Tensor, Tensor]:
    """Return each window's maximum, and its row-major position within its sample."""
    x = channels_first("MaxPoolWithArgmax", x, 2, data_format)
    options = (strides, "same" if pad_mode == "SAME" else 0, 1)
    values, pixels = _core.max_pool_with_indices(x, kernel_size, options, False)
    _, count, height, width = x.shape
    channels = along(_core.arange(0, count, 1, mstype.int32, x), 1, 4)
    first = data_format == "NCHW"
    indices = pixels + channels * (height * width) if first else pixels * count + channels
    return in_format(values, data_format), in_format(indices, data_format)


def _index_type(op: _Described) -> None:
    require_index_dtype(op, "argmax_type", op.argmax_type)


@_primitive(check=_index_type)
def MaxPoolWithArgmaxV2(
    x: Tensor,
    *,
    kernel_size: Sizes,
    strides: Sizes | None = None,
    pads: Sizes = 0,
    dilation: Sizes = (1, 1),
    ceil_mode: bool = False,
    argmax_type: mstype.Type = mstype.int64,
) -> Tensors:
    """Return each window's maximum, and its row-major position within its channel."""
    require_rank("MaxPoolWithArgmaxV2", "x", x, 4)
    return max_pool(2, x, kernel_size, strides, pads, dilation, ceil_mode, argmax_type)


@_primitive(check=_index_type)
def MaxPool3DWithArgmax(
    x: Tensor,
    *,
    ksize: Sizes,
    strides: Sizes,
    pads: Sizes,
    dilation: Sizes = (1, 1, 1),
    ceil_mode: bool = False,
    data_format: Literal["NCDHW"] = "NCDHW",
    argmax_type: mstype.Type = mstype.int64,
) -> Tensors:
    """Return each window's maximum, and its row-major position within its channel."""
    require_rank("MaxPool3DWithArgmax", "x", x, 5)
    return max_pool(3, x, ksize, strides, pads, dilation, ceil_mode, argmax_type)


def _check_3d(op: _Described) -> None:
    spatial(op, "kernel_size", op.kernel_size, 3)
    sliding(op, 3, op.pad_mode, op.attrs.get("pad", op.attrs.get("pad_list", 0)), op.strides)
    check.integer(op, "divisor_override", op.attrs.get("divisor_override", 0))


@_primitive(check=_check_3d)
def MaxPool3D(
    x: Tensor,
    *,
    kernel_size: Sizes = 1,
    strides: Sizes = 1,
    pad_mode: str = "VALID",
    pad_list: Sizes = 0,
    ceil_mode: bool | None = None,
    data_format: Literal["NCDHW"] = "NCDHW",
) -> Tensor:
    """Return the maximum of each window of a batch of volumes."""
    size = spatial("MaxPool3D", "kernel_size", kernel_size, 3)
    options = sliding("MaxPool3D", 3, pad_mode, pad_list, strides)
    return _core.max_pool(require_rank("MaxPool3D", "x", x, 5), size, options, bool(ceil_mode))


@_primitive(check=_check_3d)
def AvgPool3D(
    x: Tensor,
    *,
    kernel_size: Sizes = 1,
    strides: Sizes = 1,
    pad_mode: str = "valid",
    pad: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int = 0,
    data_format: Literal["NCDHW"] = "NCDHW",
) -> Tensor:
    """Average each window of a batch of volumes."""
    options = (strides, pad, ceil_mode, count_include_pad, divisor_override, pad_mode)
    return avg_pool(3, require_rank("AvgPool3D", "x", x, 5), kernel_size, *options)


@_primitive
def Dilation2D(
    x: Tensor,
    filter: Tensor,
    *,
    stride: Sizes,
    dilation: Sizes,
    pad_mode: str = "SAME",
    data_format: Literal["NCHW"] = "NCHW",
) -> Tensor:
    """Return the maximum of each window plus `filter`, shaped (channels, height, width)."""
    op = "Dilation2D"
    channels = floating(op, require_rank(op, "x", x, 4)).shape[1]
    size = shaped(op, "filter", filter, (channels, None, None)).shape[1:]
    options = sliding(op, 2, pad_mode, 0, stride, dilation)
    padded = _core.pad(x, *padding_of(x.shape, size, options), -math.inf)
    sums = _windows(op, padded, size, options[0], options[2]) + filter[..., None, None]
    return _core.amax(sums, (2, 3), False)
