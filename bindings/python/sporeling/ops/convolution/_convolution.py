"""Convolutions over one to three axes, and their transposes."""

from collections.abc import Callable
from typing import Literal

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common._types import IntList, Ints
from sporeling.common.tensor import Tensor
from sporeling.ops.convolution._sliding import (
    Format2D,
    Sizes,
    batched,
    channels_first,
    in_format,
    sliding,
    spatial,
    unbatched,
)
from sporeling.ops.machinery._layer_support import of_rank, shaped
from sporeling.ops.machinery._numeric import require_rank
from sporeling.ops.primitive import _Described, _primitive


def checker(rank: int) -> Callable[[_Described], None]:
    """Return the check of a convolution primitive's attributes."""

    def check_attributes(op: _Described) -> None:
        sliding(op, rank, op.pad_mode, op.pad, op.stride, op.dilation)
        for name in ("in_channel", "out_channel", "channel_multiplier", "group"):
            check.integer(op, name, getattr(op, name, 1), 1)
        op.kernel_size = spatial(op, "kernel_size", op.kernel_size, rank)

    return check_attributes


def _conv(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    pad_mode: str = "valid",
    padding: Sizes = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    *,
    rank: int = 0,
) -> Tensor:
    """Convolve a batch with `weight`, shaped (out, in / groups, window...). A sample is {}."""
    op = f"conv{rank}d"
    options = sliding(op, rank, pad_mode, padding, stride, dilation)
    require_rank(op, "input", input, rank + 2)
    return _core.convolution(input, weight, bias, options, groups)


conv1d = of_rank(1, _conv)
conv2d = of_rank(2, _conv)
conv3d = of_rank(3, _conv)


def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Tensor:
    """Apply the transpose of `conv2d`. `weight` is shaped (in, out / groups, height, width)."""
    x = batched("conv_transpose2d", input, 2)
    options = (stride, padding, dilation)
    return unbatched(_core.conv_transpose(x, weight, bias, options, groups, output_padding), input)


def conv3d_transpose(
    inputs: Tensor,
    weight: Tensor,
    pad_mode: str = "valid",
    padding: Sizes = 0,
    stride: Sizes = 1,
    dilation: Sizes = 1,
    group: int = 1,
    output_padding: Sizes = 0,
) -> Tensor:
    """Apply the transpose of `conv3d`. `weight` is shaped (in, out / group, window...)."""
    op = "Conv3DTranspose"
    options = sliding(op, 3, pad_mode, padding, stride, dilation)
    extra = spatial(op, "output_padding", output_padding, 3, 0)
    require_rank(op, "x", inputs, 5)
    return _core.conv_transpose(inputs, weight, None, options, group, extra)


@_primitive(check=checker(2))
def Conv2D(
    x: Tensor,
    w: Tensor,
    *,
    out_channel: int,
    kernel_size: Sizes,
    mode: Literal[1] = 1,
    pad_mode: str = "valid",
    pad: Sizes = 0,
    stride: Sizes = 1,
    dilation: Sizes = 1,
    group: int = 1,
    data_format: Format2D = "NCHW",
) -> Tensor:
    """Convolve a batch of images. With "NHWC", the weight has its input channels last too.

    `x` is (N, C, H, W), and `w` is (out_channel, C / group, *kernel_size). There is no bias:
    `nn.Conv2d` holds both. The `pad_mode` "valid" adds no padding, "same" enough for a result of
    `ceil(H / stride)` rows, and "pad" adds `pad`, one width or (top, bottom, left, right).

    >>> conv = ops.Conv2D(out_channel=1, kernel_size=2)
    >>> conv(Tensor([[[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]]]), ops.ones((1, 1, 2, 2))).tolist()
    [[[[12.0, 16.0]]]]
    """
    x = channels_first("Conv2D", x, 2, data_format)
    w = channels_first("Conv2D", w, 2, data_format)
    shaped("Conv2D", "w", w, (out_channel, w.shape[1], *kernel_size))
    options = sliding("Conv2D", 2, pad_mode, pad, stride, dilation)
    return in_format(_core.convolution(x, w, None, options, group), data_format)


@_primitive(check=checker(2))
def Conv2DBackpropInput(
    dout: Tensor,
    w: Tensor,
    input_sizes: IntList,
    *,
    out_channel: int,
    kernel_size: Sizes,
    pad_mode: str = "valid",
    pad: Sizes = 0,
    pad_list: tuple | None = None,
    mode: Literal[1] = 1,
    stride: Sizes = 1,
    dilation: Sizes = 1,
    group: int = 1,
    data_format: Format2D = "NCHW",
) -> Tensor:
    """Apply the transpose of `Conv2D`, for an input of the shape `input_sizes`."""
    op = "Conv2DBackpropInput"
    if pad_list and any(pad_list):
        pad_mode, pad = "pad", pad_list
    options = sliding(op, 2, pad_mode, pad, stride, dilation)
    dout, w = channels_first(op, dout, 2, data_format), channels_first(op, w, 2, data_format)
    shape = first_shape(input_sizes, data_format)
    return in_format(_core.conv_input_grad(dout, w, shape, options, group), data_format)


def first_shape(sizes: IntList, data_format: str) -> list[int]:
    """Return a shape that is given in `data_format` with its channels on axis 1."""
    shape = [int(size) for size in sizes]
    return shape if data_format[1] == "C" else [shape[0], shape[-1], *shape[1:-1]]


Conv2DTranspose = _primitive(Conv2DBackpropInput._function, "Conv2DTranspose", check=checker(2))


@_primitive(check=checker(2))
def DepthwiseConv2dNative(
    x: Tensor,
    w: Tensor,
    *,
    channel_multiplier: int,
    kernel_size: Sizes,
    mode: Literal[3] = 3,
    pad_mode: str = "valid",
    pad: Sizes = 0,
    stride: Sizes = 1,
    dilation: Sizes = 1,
    group: int = 1,
) -> Tensor:
    """Convolve each channel by itself. `w` is shaped (multiplier, channels, height, width)."""
    op = "DepthwiseConv2dNative"
    channels = require_rank(op, "x", x, 4).shape[1]
    shaped(op, "w", w, (channel_multiplier, channels, *kernel_size))
    w = _core.reshape(_core.transpose(w, 0, 1), (-1, 1, *kernel_size))
    return _core.convolution(x, w, None, sliding(op, 2, pad_mode, pad, stride, dilation), channels)


@_primitive(check=checker(3))
def Conv3D(
    x: Tensor,
    w: Tensor,
    *,
    out_channel: int,
    kernel_size: Sizes,
    mode: Literal[1] = 1,
    pad_mode: str = "valid",
    pad: Sizes = 0,
    stride: Sizes = 1,
    dilation: Sizes = 1,
    group: int = 1,
    data_format: Literal["NCDHW"] = "NCDHW",
) -> Tensor:
    """Convolve a batch of volumes."""
    shaped("Conv3D", "w", w, (out_channel, None, *kernel_size))
    return conv3d(x, w, None, stride, pad_mode, pad, dilation, group)


@_primitive(check=checker(3))
def Conv3DBackpropInput(
    w: Tensor,
    dout: Tensor,
    input_size: Ints,
    *,
    out_channel: int,
    kernel_size: Sizes,
    mode: Literal[1] = 1,
    pad_mode: str = "valid",
    pad: Sizes = 0,
    stride: Sizes = 1,
    dilation: Sizes = 1,
    group: int = 1,
    data_format: Literal["NCDHW"] = "NCDHW",
) -> Tensor:
    """Apply the transpose of `Conv3D`, for an input of the shape `input_size`."""
    options = sliding("Conv3DBackpropInput", 3, pad_mode, pad, stride, dilation)
    return _core.conv_input_grad(dout, w, input_size, options, group)


@_primitive(check=checker(3))
def Conv3DTranspose(
    x: Tensor,
    w: Tensor,
    *,
    in_channel: int,
    out_channel: int,
    kernel_size: Sizes,
    mode: Literal[1] = 1,
    pad_mode: str = "valid",
    pad: Sizes = 0,
    stride: Sizes = 1,
    dilation: Sizes = 1,
    group: int = 1,
    output_padding: Sizes = 0,
    data_format: Literal["NCDHW"] = "NCDHW",
) -> Tensor:
    """Apply the transpose of `Conv3D`."""
    shaped("Conv3DTranspose", "w", w, (in_channel, None, *kernel_size))
    return conv3d_transpose(x, w, pad_mode, pad, stride, dilation, group, output_padding)
