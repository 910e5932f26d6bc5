"""The gradients of pooling. A class has the attributes of the operator that it derives from."""

# mypy takes the classes that `_primitive` makes for functions, which cannot be base classes.
# mypy: disable-error-code="valid-type, misc, override"

from typing import Literal

from sporeling import _core
from sporeling.common._types import IntList
from sporeling.common.tensor import Tensor
from sporeling.ops.convolution import _adaptive_pooling, _pooling
from sporeling.ops.convolution._fractional_pooling import pool_cells
from sporeling.ops.convolution._sliding import Sizes
from sporeling.ops.machinery._layer_support import pull_back, transposed, zeros
from sporeling.ops.primitive import _Described, _primitive


class _FromInput(_Described[Tensor]):
    def __call__(self, x: Tensor, out: Tensor, dout: Tensor) -> Tensor:
        return pull_back(self._run, dout, x)[0]


class AvgPoolGrad(_FromInput, _pooling.AvgPool):
    """The gradient of `AvgPool` from its input."""


class MaxPoolGrad(_FromInput, _pooling.MaxPool):
    """The gradient of `MaxPool` from its input."""


class MaxPool3DGrad(_FromInput, _pooling.MaxPool3D):
    """The gradient of `MaxPool3D` from its input."""


class _AtMaxima(_Described[Tensor]):
    def __call__(self, x: Tensor, out: Tensor, grad: Tensor) -> Tensor:
        return transposed(lambda dout: pull_back(self._run, dout, x)[0], grad, out.shape)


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
def AdaptiveAvgPool2DGrad(input_grad: Tensor, orig_input_shape: IntList) -> Tensor:
    """Return the gradient of `AdaptiveAvgPool2D` from its input's shape."""
    pool = _adaptive_pooling.adaptive_avg_pool2d
    return transposed(pool, input_grad, orig_input_shape, input_grad.shape[-2:])


@_primitive
def AdaptiveAvgPool3DGrad(y_grad: Tensor, orig_input_shape: IntList) -> Tensor:
    """Return the gradient of `AdaptiveAvgPool3D` from its input's shape."""
    pool = _adaptive_pooling.adaptive_avg_pool3d
    return transposed(pool, y_grad, orig_input_shape, y_grad.shape[-3:])


@_primitive
def AvgPool3DGrad(
    origin_input_shape: IntList,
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
    return transposed(pool, grads, origin_input_shape)


class _Unpooling(_Described[Tensor]):
    def __call__(self, x: Tensor, grads: Tensor, argmax: Tensor) -> Tensor:
        return transposed(self._run, grads, x.shape, argmax)


class MaxUnpool2DGrad(_Unpooling, _adaptive_pooling.MaxUnpool2D):
    """The gradient of `MaxUnpool2D`."""


class MaxUnpool3DGrad(_Unpooling, _adaptive_pooling.MaxUnpool3D):
    """The gradient of `MaxUnpool3D`."""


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
    x_shape: IntList, dout: Tensor, rows: Tensor, columns: Tensor, *, overlapping: bool = False
) -> Tensor:
    """Return the gradient of `FractionalAvgPool` from its input's shape and its cells' bounds."""
    return transposed(pool_cells, dout, x_shape, (rows, columns), overlapping, True)


AvgPoolGradCpu = AvgPoolGradGpu = AvgPoolGrad
