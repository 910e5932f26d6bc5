"""The gradients of the activations and of dropout."""

from sporeling import _core
from sporeling.common.tensor import Tensor
from sporeling.ops.elementwise import _activations as forward
from sporeling.ops.elementwise._activations import ABOVE_ZERO, SELU_ALPHA, SELU_SCALE
from sporeling.ops.machinery._layer_support import pull_back
from sporeling.ops.machinery._precision import rounded_once
from sporeling.ops.primitive import _primitive


@_primitive
def ReluGrad(y_backprop: Tensor, x: Tensor) -> Tensor:
    """Return the gradient of `ReLU` from its input or its output."""
    return _core.relu_grad(y_backprop, x)


@_primitive
def ReLU6Grad(y_backprop: Tensor, x: Tensor) -> Tensor:
    """Return the gradient of `ReLU6` from its input."""
    return _core.clamp_grad(y_backprop, x, ABOVE_ZERO, 6)


@_primitive
def LeakyReLUGrad(dy: Tensor, x: Tensor, *, alpha: float = 0.2) -> Tensor:
    """Return the gradient of `leaky_relu` from its input."""
    return _core.leaky_relu_grad(dy, x, alpha)


@_primitive
def PReLUGrad(dy: Tensor, x: Tensor, weight: Tensor) -> tuple[Tensor, ...]:
    """Return the gradients of both inputs of `PReLU`."""
    return pull_back(forward.prelu, dy, x, weight)


@_primitive
def SigmoidGrad(y: Tensor, dy: Tensor) -> Tensor:
    """Return the gradient of `Sigmoid` from its output."""
    if y.dtype.is_complex:
        return dy * _core.conj(y * (1 - y))
    return _core.sigmoid_grad(dy, y)


@_primitive
def TanhGrad(y: Tensor, dy: Tensor) -> Tensor:
    """Return the gradient of `Tanh` from its output."""
    if y.dtype.is_complex:
        return dy * _core.conj(1 - y * y)
    return _core.tanh_grad(dy, y)


@_primitive
def EluGrad(dout: Tensor, out: Tensor) -> Tensor:
    """Return the gradient of `Elu` from its output."""
    return _core.where(out < 0, dout * (out + 1), dout)


@_primitive
def SeluGrad(gradient: Tensor, result: Tensor) -> Tensor:
    """Return the gradient of `SeLU` from its output."""
    return gradient * _core.where(result < 0, result + SELU_SCALE * SELU_ALPHA, SELU_SCALE)


@_primitive
def GeLUGrad(dy: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Return the gradient of `GeLU` from its input."""
    return pull_back(_core.gelu_tanh, dy, x)[0]


@_primitive
def FastGeLUGrad(dy: Tensor, x: Tensor) -> Tensor:
    """Return the gradient of `FastGeLU` from its input."""
    return pull_back(forward.fast_gelu, dy, x)[0]


@_primitive
def SiLUGrad(dout: Tensor, x: Tensor) -> Tensor:
    """Return the gradient of `silu` from its input."""
    return pull_back(_core.silu, dout, x)[0]


@_primitive
def SoftplusGrad(dout: Tensor, x: Tensor) -> Tensor:
    """Return the gradient of `Softplus` from its input."""
    return dout * _core.sigmoid(x)


@_primitive
def HSigmoidGrad(grads: Tensor, input_x: Tensor) -> Tensor:
    """Return the gradient of `HSigmoid` from its input."""
    return _core.cast(_core.masked_scale(_core.abs(input_x) < 3, grads, 1 / 6), input_x.dtype)


@_primitive
def HSwishGrad(y_grad: Tensor, x: Tensor) -> Tensor:
    """Return the gradient of `HSwish` from its input."""
    slope = _core.where(x < -3, 0, _core.where(x > 3, 1, x / 3 + 0.5))
    return _core.cast(y_grad * slope, x.dtype)


@_primitive
def HShrinkGrad(gradients: Tensor, features: Tensor, *, lambd: float = 0.5) -> Tensor:
    """Return the gradient of `HShrink` from its input."""
    return _core.where(_core.abs(features) <= lambd, 0, gradients)


@_primitive
def SoftShrinkGrad(input_grad: Tensor, input_x: Tensor, *, lambd: float = 0.5) -> Tensor:
    """Return the gradient of `SoftShrink` from its input."""
    return _core.where(_core.abs(input_x) <= lambd, 0, input_grad)


@_primitive
def GluGrad(grads: Tensor, x: Tensor, *, axis: int) -> Tensor:
    """Return the gradient of `GLU` from its input."""
    return pull_back(lambda x: forward.glu(x, axis), grads, x)[0]


@_primitive
@rounded_once
def SoftmaxGrad(y: Tensor, dy: Tensor) -> Tensor:
    """Return the gradient of `Softmax` over the last axis from its output."""
    return y * (dy - _core.sum(y * dy, -1, True))


@_primitive
@rounded_once
def LogSoftmaxGrad(logits: Tensor, grad: Tensor, *, axis: int = -1) -> Tensor:
    """Return the gradient of `LogSoftmax` from its output."""
    return grad - _core.exp(logits) * _core.sum(grad, axis, True)


@_primitive
def DropoutGrad(dy: Tensor, mask: Tensor, *, keep_prob: float = 0.5) -> Tensor:
    """Return the gradient of `Dropout` from its mask."""
    return dy * mask / keep_prob


FastGeluGrad = FastGeLUGrad
GeluGrad = GeLUGrad
