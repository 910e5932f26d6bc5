"""The gradients of the weights of convolutions."""

from typing import Literal

from sporeling import _core
from sporeling.common._types import IntList, Ints
from sporeling.common.tensor import Tensor
from sporeling.ops.convolution._convolution import checker, first_shape
from sporeling.ops.convolution._sliding import Format2D, Sizes, channels_first, in_format, sliding
from sporeling.ops.primitive import _primitive


@_primitive(check=checker(2))
def Conv2DBackpropFilter(
    dout: Tensor,
    x: Tensor,
    filter_sizes: IntList,
    *,
    out_channel: int,
    kernel_size: Sizes,
    pad_mode: str = "valid",
    pad: Sizes = 0,
    pad_list: tuple = (0, 0, 0, 0),
    mode: Literal[1] = 1,
    stride: Sizes = (1, 1),
    dilation: Sizes = (1, 1, 1, 1),
    group: int = 1,
    data_format: Format2D = "NCHW",
) -> Tensor:
    """Return the gradient of the weight of `Conv2D`, which has the shape `filter_sizes`."""
    op = "Conv2DBackpropFilter"
    if any(pad_list):
        pad_mode, pad = "pad", pad_list
    options = sliding(op, 2, pad_mode, pad, stride, dilation)
    x, dout = channels_first(op, x, 2, data_format), channels_first(op, dout, 2, data_format)
    shape = first_shape(filter_sizes, data_format)
    return in_format(_core.conv_weight_grad(x, dout, shape, options, group), data_format)


@_primitive(check=checker(3))
def Conv3DBackpropFilter(
    x: Tensor,
    dout: Tensor,
    filter_size: Ints,
    *,
    out_channel: int,
    kernel_size: Sizes,
    mode: Literal[1] = 1,
    pad_mode: str = "valid",
    pad: Sizes = 0,
    stride: Sizes = (1, 1, 1, 1, 1),
    dilation: Sizes = (1, 1, 1, 1, 1),
    group: int = 1,
    data_format: Literal["NCDHW"] = "NCDHW",
) -> Tensor:
    """Return the gradient of the weight of `Conv3D`, which has the shape `filter_size`."""
    options = sliding("Conv3DBackpropFilter", 3, pad_mode, pad, stride, dilation)
    return _core.conv_weight_grad(x, dout, filter_size, options, group)
