"""The gradients of convolutions, pooling, norms and resizing.

A class that derives from an operator has its attributes, and runs it as `self._run`.
"""

# mypy takes the classes that `_primitive` makes for functions, which cannot be base classes.
# mypy: disable-error-code="valid-type, misc"

from typing import Any, Literal

from sporeling import _core
from sporeling.common.tensor import Tensor
from sporeling.ops import _adaptive_pooling, _image_sampling, _normalization, _pooling, _resize
from sporeling.ops._convolution import Format2D, checker, first_shape
from sporeling.ops._fractional_pooling import pool_cells
from sporeling.ops._layer_support import along, pull_back, zeros
from sporeling.ops._numeric import narrowed, wide
from sporeling.ops._sliding import Sizes, channels_first, in_format, sliding
from sporeling.ops.primitive import _primitive

__all__ = [
    "AdaptiveAvgPool2DGrad", "AdaptiveAvgPool3DGrad", "AdaptiveMaxPool2DGrad",
    "AdaptiveMaxPool3DGrad", "AffineGridGrad", "AvgPool3DGrad", "AvgPoolGrad", "AvgPoolGradCpu",
    "AvgPoolGradGpu", "BatchNormGrad", "Conv2DBackpropFilter", "Conv3DBackpropFilter",
    "FractionalAvgPoolGrad", "FractionalMaxPool3DGradWithFixedKsize", "FractionalMaxPoolGrad",
    "FractionalMaxPoolGradWithFixedKsize", "GridSampler2DGrad", "GridSampler3DGrad", "LRNGrad",
    "LayerNormGrad", "MaxPool3DGrad", "MaxPool3DGradGrad", "MaxPool3DGradWithArgmax", "MaxPoolGrad",
    "MaxPoolGradGrad", "MaxPoolGradGradWithArgmax", "MaxPoolGradWithArgmax",
    "MaxPoolGradWithArgmaxV2", "MaxUnpool2DGrad", "MaxUnpool3DGrad", "ROIAlignGrad",
    "ResizeBicubicGrad", "ResizeBilinearGrad", "ResizeLinear1DGrad", "ResizeNearestNeighborGrad",
    "ResizeNearestNeighborV2Grad", "ResizeV2Grad", "RmsNormGrad", "UpsampleNearest3DGrad",
    "UpsampleTrilinear3DGrad",
]  # fmt: skip

_Tensors = tuple[Tensor, ...]


def _transposed(linear: Any, dout: Tensor, shape: Any, *args: Any) -> Tensor:
    """Apply the transpose of `linear(x, *args)`, for an x of `shape`."""
    return pull_back(lambda x: linear(x, *args), dout, zeros([int(n) for n in shape], dout))[0]


@_primitive(check=checker(2))
def Conv2DBackpropFilter(
    dout: Tensor,
    x: Tensor,
    filter_sizes: Any,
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
    filter_size: Any,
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


class _FromInput:
    _run: Any

    def __call__(self, x: Tensor, out: Tensor, dout: Tensor) -> Tensor:
        return pull_back(self._run, dout, x)[0]


class AvgPoolGrad(_FromInput, _pooling.AvgPool):
    """The gradient of `AvgPool` from its input."""


class MaxPoolGrad(_FromInput, _pooling.MaxPool):
    """The gradient of `MaxPool` from its input."""


class MaxPool3DGrad(_FromInput, _pooling.MaxPool3D):
    """The gradient of `MaxPool3D` from its input."""


class _AtMaxima:
    _run: Any

    def __call__(self, x: Tensor, out: Tensor, grad: Tensor) -> Tensor:
        return _transposed(lambda dout: pull_back(self._run, dout, x)[0], grad, out.shape)


class MaxPoolGradGrad(_AtMaxima, _pooling.MaxPool):
    """The element of `grad` at the maximum of each window of `x`."""


class MaxPool3DGradGrad(_AtMaxima, _pooling.MaxPool3D):
    """The element of `grad` at the maximum of each window of `x`."""


def _routed(x: Tensor, grad: Tensor, argmax: Tensor, axis: int) -> Tensor:
    """Add `grad` up at the positions `argmax`, which count through the axes of `x` from `axis`."""
    result = _core.flatten(zeros(x.shape, grad), axis, -1)
    argmax, grad = _core.flatten(argmax, axis, -1), _core.flatten(grad, axis, -1)
    _core.scatter_into(result, [argmax], grad, -1, True, False, "add")
    return _core.reshape(result, x.shape)


class MaxPoolGradWithArgmax(_pooling.MaxPoolWithArgmax):
    """The gradient of `MaxPoolWithArgmax` from its positions."""

    def __call__(self, x: Tensor, grad: Tensor, argmax: Tensor) -> Tensor:
        return _routed(x, grad, argmax, 1)


class MaxPoolGradGradWithArgmax(_pooling.MaxPoolWithArgmax):
    """The elements of `grad` at the positions from `MaxPoolWithArgmax`."""

    def __call__(self, x: Tensor, grad: Tensor, argmax: Tensor) -> Tensor:
        picked = _core.take_along_axis(_core.flatten(grad, 1, -1), _core.flatten(argmax, 1, -1), 1)
        return _core.reshape(picked, argmax.shape)


class MaxPoolGradWithArgmaxV2(_pooling.MaxPoolWithArgmaxV2):
    """The gradient of `MaxPoolWithArgmaxV2` from its positions."""

    def __call__(self, x: Tensor, grad: Tensor, argmax: Tensor) -> Tensor:
        return _routed(x, grad, argmax, -2)


class MaxPool3DGradWithArgmax(_pooling.MaxPool3DWithArgmax):
    """The gradient of `MaxPool3DWithArgmax` from its positions."""

    def __call__(self, x: Tensor, grad: Tensor, argmax: Tensor) -> Tensor:
        return _routed(x, grad, argmax, -3)


@_primitive
def AdaptiveMaxPool2DGrad(y_grad: Tensor, x: Tensor, argmax: Tensor) -> Tensor:
    """Return the gradient of `AdaptiveMaxPool2D` from its positions."""
    return _routed(x, y_grad, argmax, -2)


@_primitive
def AdaptiveMaxPool3DGrad(input_grad: Tensor, x: Tensor, argmax: Tensor) -> Tensor:
    """Return the gradient of `AdaptiveMaxPool3D` from its positions."""
    return _routed(x, input_grad, argmax, -3)


@_primitive
def AdaptiveAvgPool2DGrad(input_grad: Tensor, orig_input_shape: Any) -> Tensor:
    """Return the gradient of `AdaptiveAvgPool2D` from its input's shape."""
    pool = _adaptive_pooling.adaptive_avg_pool2d
    return _transposed(pool, input_grad, orig_input_shape, input_grad.shape[-2:])


@_primitive
def AdaptiveAvgPool3DGrad(y_grad: Tensor, orig_input_shape: Any) -> Tensor:
    """Return the gradient of `AdaptiveAvgPool3D` from its input's shape."""
    pool = _adaptive_pooling.adaptive_avg_pool3d
    return _transposed(pool, y_grad, orig_input_shape, y_grad.shape[-3:])


@_primitive
def AvgPool3DGrad(
    origin_input_shape: Any,
    grads: Tensor,
    *,
    kernel_size: Sizes = 1,
    strides: Sizes = 1,
    pads: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int = 0,
    data_format: Literal["NCDHW"] = "NCDHW",
    pad_mode: str = "pad",
) -> Tensor:
    """Return the gradient of `AvgPool3D` from its input's shape."""
    options = (pads, ceil_mode, count_include_pad, divisor_override)
    pool = _pooling.AvgPool3D(kernel_size, strides, pad_mode, *options)
    return _transposed(pool, grads, origin_input_shape)


class _Unpooling:
    _run: Any

    def __call__(self, x: Tensor, grads: Tensor, argmax: Tensor) -> Tensor:
        return _transposed(self._run, grads, x.shape, argmax)


class MaxUnpool2DGrad(_Unpooling, _adaptive_pooling.MaxUnpool2D):
    """The gradient of `MaxUnpool2D`."""


class MaxUnpool3DGrad(_Unpooling, _adaptive_pooling.MaxUnpool3D):
    """The gradient of `MaxUnpool3D`."""


def _through_statistics(scaled: Tensor, normal: Tensor, axes: Any) -> Tensor:
    """Take out of a norm's gradient what its mean and its variance absorb."""
    return (
        scaled - _core.mean(scaled, axes, True) - normal * _core.mean(scaled * normal, axes, True)
    )


@_primitive
def BatchNormGrad(
    dout: Tensor,
    x: Tensor,
    scale: Tensor,
    saved_mean: Tensor,
    saved_variance: Tensor,
    reserve: Tensor | None = None,
    *,
    is_training: bool = False,
    epsilon: float = 1e-5,
    data_format: Format2D = "NCHW",
) -> _Tensors:
    """Return the gradients of the input, the scale and the bias of `BatchNorm`."""
    axis = 1 if data_format == "NCHW" else x.ndim - 1
    others = [i for i in range(x.ndim) if i != axis]
    gain, mean, variance = (
        along(wide(t), axis, x.ndim) for t in (scale, saved_mean, saved_variance)
    )
    inverse = _core.rsqrt(variance + epsilon)
    g, normal = wide(dout), (x - mean) * inverse
    of_x = (_through_statistics(g, normal, others) if is_training else g) * (gain * inverse)
    of_parameters = (narrowed(_core.sum(t, others, False), scale) for t in (g * normal, g))
    return narrowed(of_x, x), *of_parameters


@_primitive
def LayerNormGrad(
    x: Tensor,
    dy: Tensor,
    variance: Tensor,
    mean: Tensor,
    gamma: Tensor,
    *,
    begin_norm_axis: int = 1,
    begin_params_axis: int = 1,
) -> _Tensors:
    """Return the gradients of the input, gamma and beta of `LayerNorm`."""
    first = _core.wrap_axis("LayerNormGrad", begin_norm_axis, x.ndim)
    shape = x.shape[:first] + (1,) * (x.ndim - first)
    inverse = _core.rsqrt(_core.reshape(wide(variance), shape) + 1e-12)
    g, normal = wide(dy), (x - _core.reshape(wide(mean), shape)) * inverse
    of_x = _through_statistics(g * gamma, normal, tuple(range(first, x.ndim))) * inverse
    of_parameters = (narrowed(_core.sum_to_shape(t, gamma.shape), gamma) for t in (g * normal, g))
    return narrowed(of_x, x), *of_parameters


@_primitive
def RmsNormGrad(dy: Tensor, x: Tensor, rstd: Tensor, gamma: Tensor) -> _Tensors:
    """Return the gradients of the input and gamma of `RmsNorm`."""
    normal, scaled = wide(x) * rstd, wide(dy) * gamma
    absorbed = normal * _core.mean(scaled * normal, tuple(range(-gamma.ndim, 0)), True)
    return narrowed((scaled - absorbed) * rstd, x), _core.sum_to_shape(dy * normal, gamma.shape)


class LRNGrad(_normalization.LRN):
    """The gradient of `LRN` from its input."""

    def __call__(self, grads: Tensor, x: Tensor, y: Tensor) -> Tensor:
        return pull_back(self._run, grads, x)[0]


class _FromImage:
    _run: Any

    def __call__(self, grads: Tensor, image: Tensor) -> Tensor:
        return narrowed(_transposed(self._run, grads, image.shape, grads.shape[2:]), image)


class ResizeBilinearGrad(_FromImage, _resize.ResizeBilinearV2):
    """The gradient of `ResizeBilinearV2` from its input."""


class ResizeBicubicGrad(_FromImage, _resize.ResizeBicubic):
    """The gradient of `ResizeBicubic` from its input."""


class ResizeLinear1DGrad(_FromImage, _resize.ResizeLinear1D):
    """The gradient of `ResizeLinear1D` from its input."""


class ResizeNearestNeighborV2Grad(_resize.ResizeNearestNeighborV2):
    """The gradient of `ResizeNearestNeighborV2` from its input's height and width."""

    def __call__(self, grads: Tensor, size: Any) -> Tensor:
        return _transposed(self._run, grads, (*grads.shape[:2], *size), grads.shape[2:])


class ResizeNearestNeighborGrad(ResizeNearestNeighborV2Grad):
    """The gradient of `ResizeNearestNeighbor` from its input's height and width."""


class _FromInputSize:
    _run: Any

    def __call__(
        self, dy: Tensor, input_size: Any, output_size: Any = None, scales: Any = None
    ) -> Tensor:
        return _transposed(self._run, dy, input_size, output_size, scales)


class UpsampleNearest3DGrad(_FromInputSize, _resize.UpsampleNearest3D):
    """The gradient of `UpsampleNearest3D` from its input's shape."""


class UpsampleTrilinear3DGrad(_FromInputSize, _resize.UpsampleTrilinear3D):
    """The gradient of `UpsampleTrilinear3D` from its input's shape."""


@_primitive
def GridSampler2DGrad(
    grad: Tensor,
    input_x: Tensor,
    grid: Tensor,
    *,
    interpolation_mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = False,
    output_mask: tuple = (1, 1),
) -> _Tensors:
    """Return the gradients of both inputs of a grid sampler."""
    options = (interpolation_mode, padding_mode, align_corners)
    return pull_back(
        lambda x, points: _image_sampling.grid_sample(x, points, *options), grad, input_x, grid
    )


GridSampler3DGrad = _primitive(GridSampler2DGrad._function, "GridSampler3DGrad")


class AffineGridGrad(_image_sampling.AffineGrid):
    """The gradient of `AffineGrid`."""

    def __call__(self, y_grad: Tensor, x_size: Any) -> Tensor:
        rank = y_grad.shape[-1]
        return _transposed(self._run, y_grad, (len(y_grad), rank, rank + 1), x_size)


class ROIAlignGrad(_image_sampling.ROIAlign):
    """The gradient of the features of `ROIAlign` from their shape."""

    def __call__(self, dy: Tensor, rois: Tensor, xdiff_shape: Any) -> Tensor:
        return _transposed(self._run, dy, xdiff_shape, rois)


@_primitive
def FractionalMaxPoolGradWithFixedKsize(
    origin_input: Tensor,
    out_backprop: Tensor,
    argmax: Tensor,
    *,
    data_format: Literal["NCHW"] = "NCHW",
) -> Tensor:
    """Return the gradient of `FractionalMaxPoolWithFixedKsize` from its positions."""
    return _routed(origin_input, out_backprop, argmax, -2)


@_primitive
def FractionalMaxPool3DGradWithFixedKsize(
    origin_input: Tensor,
    out_backprop: Tensor,
    argmax: Tensor,
    *,
    data_format: Literal["NCDHW"] = "NCDHW",
) -> Tensor:
    """Return the gradient of `FractionalMaxPool3DWithFixedKsize` from its positions."""
    return _routed(origin_input, out_backprop, argmax, -3)


@_primitive
def FractionalMaxPoolGrad(
    x: Tensor,
    out: Tensor,
    dout: Tensor,
    rows: Tensor,
    columns: Tensor,
    *,
    overlapping: bool = False,
) -> Tensor:
    """Return the gradient of `FractionalMaxPool` from its input and the bounds of its cells."""
    return pull_back(lambda x: pool_cells(x, (rows, columns), overlapping, False), dout, x)[0]


@_primitive
def FractionalAvgPoolGrad(
    x_shape: Any, dout: Tensor, rows: Tensor, columns: Tensor, *, overlapping: bool = False
) -> Tensor:
    """Return the gradient of `FractionalAvgPool` from its input's shape and its cells' bounds."""
    return _transposed(pool_cells, dout, x_shape, (rows, columns), overlapping, True)


class ResizeV2Grad(_resize.ResizeV2):
    """The gradient of `ResizeV2` from its input's shape."""

    def __call__(self, grads: Tensor, roi: Any, scales: Any, original_size: Any) -> Tensor:
        return _transposed(self._run, grads, original_size, roi, scales, grads.shape)


AvgPoolGradCpu = AvgPoolGradGpu = AvgPoolGrad
