"""Activations and dropout."""

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common._types import MaybeDType
from sporeling.common.tensor import Tensor
from sporeling.ops.elementwise import _activations
from sporeling.ops.elementwise._activations import relu
from sporeling.ops.machinery._layer_support import class_axis, overwrite
from sporeling.ops.random import _dropout


def relu_(input: Tensor) -> Tensor:
    """Overwrite negative elements with 0."""
    return relu(input, True)


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """Limit the elements to [0, 6]."""
    return overwrite(input, _activations.relu6(input), inplace)


def leaky_relu(input: Tensor, negative_slope: float = 0.01) -> Tensor:
    """Multiply the negative elements by `negative_slope`."""
    return _activations.leaky_relu(input, negative_slope)


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """Replace each negative x with `alpha * (exp(x) - 1)`."""
    return overwrite(input, _activations.elu(input, alpha), inplace)


def elu_(input: Tensor, alpha: float = 1.0) -> Tensor:
    """Overwrite each negative x with `alpha * (exp(x) - 1)`."""
    return elu(input, alpha, True)


def selu(input: Tensor) -> Tensor:
    """Apply the scaled ELU of self-normalising networks."""
    return _activations.selu(input)


def gelu(input: Tensor, *, approximate: str = "none") -> Tensor:
    """Multiply by the normal distribution function, or by its "tanh" approximation."""
    return _activations.gelu(input, approximate)


def glu(input: Tensor, dim: int = -1) -> Tensor:
    """Multiply the first half along `dim` by the sigmoid of the second."""
    return _activations.glu(input, dim)


def sigmoid_(input: Tensor) -> Tensor:
    """Overwrite `input` with its sigmoid."""
    return overwrite(input, _core.sigmoid(input))


def logsigmoid(input: Tensor) -> Tensor:
    """Return the logarithm of the sigmoid."""
    return _activations.logsigmoid(input)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """Return `input * sigmoid(input)`."""
    return overwrite(input, _core.silu(input), inplace)


def mish(input: Tensor) -> Tensor:
    """Return `input * tanh(softplus(input))`."""
    return _activations.mish(input)


def hardtanh(
    input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Tensor:
    """Limit the elements to [min_val, max_val]."""
    check.number("hardtanh", "max_val", max_val, min_val)
    return overwrite(input, _activations.hardtanh(input, min_val, max_val), inplace)


def hardtanh_(input: Tensor, min_val: float = -1, max_val: float = 1) -> Tensor:
    """Limit the elements to [min_val, max_val], in place."""
    return hardtanh(input, min_val, max_val, True)


def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False) -> Tensor:
    """Replace the elements that are not above `threshold` with `value`."""
    return overwrite(input, _activations.threshold(input, threshold, value), inplace)


def threshold_(input: Tensor, threshold: float, value: float) -> Tensor:
    """Overwrite the elements that are not above `threshold` with `value`."""
    return overwrite(input, _activations.threshold(input, threshold, value))


def softmax(input: Tensor, dim: int | None = None, dtype: MaybeDType = None) -> Tensor:
    """Return the exponentials, scaled to sum to 1 along `dim`: by default the channels."""
    x = input if dtype is None else _core.cast(input, dtype)
    return _core.softmax(x, class_axis(x, dim))


def log_softmax(input: Tensor, dim: int | None = None, *, dtype: MaybeDType = None) -> Tensor:
    """Return the logarithm of the softmax."""
    x = input if dtype is None else _core.cast(input, dtype)
    return _core.log_softmax(x, class_axis(x, dim))


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Zero each element with probability `p`, and scale the others up to keep the mean."""
    result = _dropout.dropout(input, p, training)
    return overwrite(input, result, inplace and result is not input)


def dropout2d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Zero each channel of an image with probability `p`, and scale the others up."""
    result = _dropout.dropout2d(input, p, training)
    return overwrite(input, result, inplace and result is not input)
