"""Activations, softmax among them."""

import math
from collections.abc import Callable

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._methods import TensorMethods
from sporeling.common._types import MaybeDType, Tensors
from sporeling.common.tensor import Tensor, _in_place
from sporeling.ops.machinery._layer_support import along, overwrite, with_gradient
from sporeling.ops.machinery._numeric import FLOATS, converted, floating, scaled
from sporeling.ops.machinery._precision import rounded_once
from sporeling.ops.primitive import _primitive

SELU_ALPHA = 1.6732632423543772
SELU_SCALE = 1.0507009873554805
ABOVE_ZERO = 1e-37
# Beyond this, every gate is 0 or 1 in float64.
_SATURATED = 1000.0


def _on_floats(function: Callable[..., Tensor], x: Tensor, *args: float) -> Tensor:
    """Apply a function of floats, and give integers their dtype back."""
    if check.typed("activation", "input", x, Tensor).dtype in FLOATS:
        return function(x, *args)
    return _core.cast(function(_core.cast(x, mstype.float64), *args), x.dtype)


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """Replace negative elements with 0.

    The shape and the dtype stay, and so does NaN. The gradient at 0 is 0. With `inplace`, the
    result overwrites `input`.

    >>> ops.relu(Tensor([-1.0, 2.0])).tolist()
    [0.0, 2.0]
    """
    return overwrite(input, _core.relu(input)) if inplace else _core.relu(input)


@_primitive
def ReLU(input: Tensor) -> Tensor:
    """Replace negative elements with 0.

    The primitive of `ops.relu`.

    >>> relu = ops.ReLU()
    >>> relu(Tensor([-1.0, 2.0])).tolist()
    [0.0, 2.0]
    """
    return _core.relu(input)


def relu6(x: Tensor) -> Tensor:
    """Limit the elements to [0, 6]."""
    y = _core.clamp(floating("ReLU6", x), 0, 6)
    # Unlike that of a clamp, the gradient stops at 0.
    return with_gradient("ReLU6", y, lambda g, x: [_core.clamp_grad(g, x, ABOVE_ZERO, 6)], x)


def leaky_relu(input: Tensor, alpha: float = 0.2) -> Tensor:
    """Multiply the negative elements by `alpha`."""
    y = _on_floats(_core.leaky_relu, input, alpha)
    return y if y.dtype in FLOATS else _core.where(input > 0, input, y)


def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """Multiply the negative elements by `weight`, which has one value, or one per channel."""
    channels = input.shape[1] if floating("PReLU", input).ndim > 1 else 1
    if floating("PReLU", weight).ndim > 1 or weight.size not in (1, channels):
        rule = f"'weight' needs 1 or {channels} values in a vector, but got shape {weight.shape}"
        raise ValueError(check.rule("PReLU", rule))
    slope = along(weight, 1, input.ndim) if input.ndim > 1 else _core.reshape(weight, ())
    return _core.leaky_relu(input, _core.cast(slope, input.dtype))


def rrelu(input: Tensor, lower: float = 1 / 8, upper: float = 1 / 3) -> Tensor:
    """Multiply each negative element by its own random slope between `lower` and `upper`."""
    check.number("rrelu", "lower", lower, high=check.number("rrelu", "upper", upper))
    x = floating("rrelu", input)
    return _core.leaky_relu(x, _core.random("uniform", x.shape, lower, upper, x.dtype, None, x))


def elu(input_x: Tensor, alpha: float = 1.0) -> Tensor:
    """Replace each negative x with `alpha * (exp(x) - 1)`."""
    return _core.elu(floating("Elu", input_x), alpha)


@rounded_once
def celu(x: Tensor, alpha: float = 1.0) -> Tensor:
    """Replace each negative x with `alpha * (exp(x / alpha) - 1)`."""
    if check.number("CeLU", "alpha", alpha) == 0:
        raise ValueError(check.rule("CeLU", "'alpha' must not be 0"))
    if alpha == 1:
        return _core.elu(floating("CeLU", x), 1)
    positive = floating("CeLU", x) > 0
    return _core.where(positive, x, _core.expm1(_core.where(positive, 0, x) / alpha) * alpha)


def selu(input_x: Tensor) -> Tensor:
    """Apply the scaled ELU of self-normalising networks."""
    return _on_floats(lambda x: _core.elu(x, SELU_ALPHA) * SELU_SCALE, input_x)


def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """Multiply by the normal distribution function, or by its "tanh" approximation."""
    if approximate == "none":
        return _core.gelu(floating("gelu", input))
    check.one_of("gelu", "approximate", approximate, ("none", "tanh"))
    return _core.gelu_tanh(floating("gelu", input))


@_primitive
def GeLU(input: Tensor) -> Tensor:
    """Apply GELU in its tanh approximation."""
    return _core.gelu_tanh(floating("GeLU", input))


def _gated(x: Tensor, gate: Callable[[Tensor], Tensor]) -> Tensor:
    """Return `x * gate(x)`, with no infinity left to meet a gate or a slope of 0."""
    x = _core.clamp(x, -_SATURATED, math.inf)
    return x * gate(_core.clamp(x, -math.inf, _SATURATED) if _core.is_recording() else x)


@rounded_once
def fast_gelu(x: Tensor) -> Tensor:
    """Return `x * sigmoid(1.702 * x)`."""
    return _gated(floating("FastGeLU", x), lambda x: _core.sigmoid(x * 1.702))


def sigmoid(input: Tensor) -> Tensor:
    """Return `1 / (1 + exp(-input))`.

    The results lie between 0 and 1. Floats keep their dtype, and integers give float32.

    >>> x = Tensor([1.0, -1.0])
    >>> print(ops.sigmoid(x).asnumpy().round(3), ops.Sigmoid()(x).asnumpy().round(3))
    [0.731 0.269] [0.731 0.269]
    """
    return _core.sigmoid(input)


def logsigmoid(x: Tensor) -> Tensor:
    """Return the logarithm of the sigmoid."""
    return -_core.softplus(-floating("logsigmoid", x))


def silu(input: Tensor) -> Tensor:
    """Return `input * sigmoid(input)`."""
    return _core.silu(floating("SiLU", input))


def tanh(input: Tensor) -> Tensor:
    """Return the hyperbolic tangent.

    The results lie between -1 and 1. Floats keep their dtype, and integers give float32.

    >>> x = Tensor([1.0, -1.0])
    >>> print(ops.tanh(x).asnumpy().round(3), ops.Tanh()(x).asnumpy().round(3))
    [ 0.762 -0.762] [ 0.762 -0.762]
    """
    return _core.tanh(input)


def tanh_(input: Tensor) -> Tensor:
    """Overwrite `input` with its hyperbolic tangent."""
    return overwrite(input, _core.tanh(input))


@rounded_once
def tanhshrink(input: Tensor) -> Tensor:
    """Return `input - tanh(input)`."""
    return _core.sub(input, _core.tanh(input))


@rounded_once
def softplus(input: Tensor, beta: float = 1, threshold: float = 20) -> Tensor:
    """Return `log(1 + exp(beta * x)) / beta`, or x where `beta * x` is above `threshold`."""
    steep = scaled(floating("softplus", input), beta)
    return _core.where(
        steep > threshold, input, scaled(_core.softplus(steep), 1 / beta if beta else math.inf)
    )


@_primitive
def Softplus(input_x: Tensor) -> Tensor:
    """Return `log(1 + exp(input_x))`."""
    return _core.softplus(floating("Softplus", input_x))


@rounded_once
def mish(x: Tensor) -> Tensor:
    """Return `x * tanh(softplus(x))`."""
    return _gated(floating("Mish", x), lambda x: _core.tanh(_core.softplus(x)))


def softsign(x: Tensor) -> Tensor:
    """Return `x / (1 + abs(x))`."""
    return _core.softsign(floating("Softsign", x))


def hardsigmoid(input: Tensor) -> Tensor:
    """Return `(input + 3) / 6`, limited to [0, 1]."""
    return _on_floats(_core.hard_sigmoid, input)


def hardswish(input: Tensor) -> Tensor:
    """Return `input * hardsigmoid(input)`."""
    return _on_floats(_core.hard_swish, input)


def hardtanh(input: Tensor, min_val: float = -1.0, max_val: float = 1.0) -> Tensor:
    """Limit the elements to [min_val, max_val]."""
    check.typed("hardtanh", "input", input, Tensor)
    low, high = (check.number("hardtanh", "bounds", bound) for bound in (min_val, max_val))
    if input.dtype not in FLOATS:
        low, high = int(low), int(high)
    return _core.clamp(input, low, high)


def hardshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """Replace the elements in [-lambd, lambd] with 0."""
    bound = check.number("HShrink", "lambd", lambd)
    return _core.hard_shrink(input, _core.tensor_like(bound, floating("HShrink", input)))


def softshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """Move each element towards 0 by at most `lambd`."""
    bound = check.number("SoftShrink", "lambd", lambd, 0)
    return _core.soft_shrink(floating("SoftShrink", input), bound)


def threshold(input: Tensor, thr: float, value: float) -> Tensor:
    """Replace the elements that are not above `thr` with `value`."""
    check.typed("threshold", "input", input, Tensor)
    check.number("threshold", "thr", thr)
    check.number("threshold", "value", value)
    if input.dtype in FLOATS:
        return _core.threshold(input, _core.tensor_like(thr, input), value)
    return _core.where(input <= thr, _core.full((), value, input.dtype, input), input)


def _halves(op: str, x: Tensor, axis: int) -> Tensors:
    size = x.shape[_core.wrap_axis(op, axis, x.ndim)] if floating(op, x).ndim else 1
    if size % 2:
        raise ValueError(check.rule(op, f"axis {axis} needs an even size, but got shape {x.shape}"))
    return _core.split(x, (size // 2, size // 2), axis)


def glu(x: Tensor, axis: int = -1) -> Tensor:
    """Multiply the first half along `axis` by the sigmoid of the second."""
    values, gates = _halves("GLU", x, axis)
    return values * _core.sigmoid(gates)


def swiglu(input: Tensor, dim: int = -1) -> Tensor:
    """Multiply the SiLU of the first half along `dim` by the second."""
    gates, values = _halves("swiglu", input, dim)
    return _core.silu(gates) * values


def softmax(input: Tensor, axis: int = -1, *, dtype: MaybeDType = None) -> Tensor:
    """Return the exponentials, scaled to sum to 1 along `axis`.

    Large scores do not overflow, and one of minus infinity gets a share of 0. With `dtype`, the
    input is converted first.

    >>> scores = Tensor([[1000.0, 1000.0], [0.0, 1.0]])
    >>> print(ops.softmax(scores).asnumpy().round(3))
    [[0.5   0.5  ]
     [0.269 0.731]]
    """
    return _core.softmax(input if dtype is None else _core.cast(input, dtype), axis)


@_primitive
def Softmax(input: Tensor, *, axis: int | tuple = -1) -> Tensor:
    """Return the exponentials, scaled to sum to 1 along `axis`.

    The primitive of `ops.softmax`. `axis` is an int, or a tuple of one.

    >>> down_columns = ops.Softmax(axis=0)
    >>> print(down_columns(Tensor([[0.0], [1.0]])).asnumpy().round(3))
    [[0.269]
     [0.731]]
    """
    if not isinstance(axis, tuple | list):
        return _core.softmax(input, axis)
    if len(axis) != 1:
        raise ValueError(check.rule("Softmax", f"'axis' must name one axis, but got {axis}"))
    return _core.softmax(input, axis[0])


def softmin(x: Tensor, axis: int = -1, *, dtype: MaybeDType = None) -> Tensor:
    """Return the softmax of `-x`."""
    return softmax(_core.neg(x), axis, dtype=dtype)


def log_softmax(logits: Tensor, axis: int = -1) -> Tensor:
    """Return the logarithm of the softmax."""
    return _core.log_softmax(logits, axis)


@_primitive
def LogSoftmax(logits: Tensor, *, axis: int = -1) -> Tensor:
    """Return the logarithm of the softmax.

    It works along `axis`, and stays finite where the softmax itself would round to 0.

    >>> log_softmax = ops.LogSoftmax(axis=-1)
    >>> log_softmax(Tensor([0.0, -200.0])).tolist()[1]
    -200.0
    """
    return _core.log_softmax(logits, axis)


@_primitive
def LogSoftmaxExt(input: Tensor, dim: int | None = None, dtype: MaybeDType = None) -> Tensor:
    """Return the logarithm of the softmax, worked out in `dtype`."""
    return _core.log_softmax(converted(input, dtype), -1 if dim is None else dim)


@rounded_once
def gumbel_softmax(logits: Tensor, tau: float = 1.0, hard: bool = False, dim: int = -1) -> Tensor:
    """Draw a relaxed sample of the classes. A `hard` one is one-hot, with the same gradient."""
    shape = floating("gumbel_softmax", logits).shape
    check.positive("gumbel_softmax", "tau", tau)
    check.typed("gumbel_softmax", "hard", hard, bool)
    uniform = _core.random("uniform", shape, ABOVE_ZERO, 1, mstype.float32, None, logits)
    noise = _core.cast(_core.log(-_core.log(uniform)), logits.dtype)
    soft = _core.softmax((logits - noise) / tau, dim)
    if not hard:
        return soft
    one_hot = _core.full_like(soft, 0)
    _core.scatter_into(one_hot, [_core.argmax(soft, dim, True)], 1, dim, True, False, "assign")
    return one_hot + (soft - _core.stop_gradient(soft))


soft_shrink = softshrink
Gelu = GeLU
ReLUV3 = ReLU
FastGeLU = FastGelu = _primitive(fast_gelu, "FastGeLU")
HSigmoid = _primitive(hardsigmoid, "HSigmoid")
HSwish = _primitive(hardswish, "HSwish")
Mish = _primitive(mish, "Mish")
PReLU = _primitive(prelu, "PReLU")
ReLU6 = _primitive(relu6, "ReLU6")
SeLU = _primitive(selu, "SeLU")
SiLU = _primitive(silu, "SiLU")
Sigmoid = _primitive(sigmoid, "Sigmoid")
Softsign = _primitive(softsign, "Softsign")
Tanh = _primitive(tanh, "Tanh")
Elu = _primitive(elu, "Elu", attributes_from="alpha")
CeLU = _primitive(celu, "CeLU", attributes_from="alpha")
HShrink = _primitive(hardshrink, "HShrink", attributes_from="lambd")
SoftShrink = _primitive(softshrink, "SoftShrink", attributes_from="lambd")
GLU = _primitive(glu, "GLU", attributes_from="axis")


class _Methods(TensorMethods):
    def softmax(self: Tensor, axis: int, dtype: MaybeDType = None) -> Tensor:
        """Return the exponentials, scaled to sum to 1 along `axis`."""
        return softmax(self, axis, dtype=dtype)

    hardshrink = hardshrink
    sigmoid = sigmoid
    soft_shrink = softshrink
    tanh = tanh
    sigmoid_ = _in_place(sigmoid)
    tanh_ = _in_place(tanh)
