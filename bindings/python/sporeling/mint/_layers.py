"""The layer functions that `mint` has at its top level."""

from typing import Any

from sporeling import _core
from sporeling.common.tensor import Tensor
from sporeling.mint.nn.functional._linear import conv2d
from sporeling.ops import _activations
from sporeling.ops._activations import sigmoid, tanh
from sporeling.ops._layer_support import ranked

__all__ = ["conv2d", "conv_tbc", "sigmoid", "softmax", "tanh"]


def softmax(input: Tensor, dim: int, *, dtype: Any = None) -> Tensor:
    """Return the exponentials, scaled to sum to 1 along `dim`."""
    return _activations.softmax(input, dim, dtype=dtype)


def conv_tbc(input: Tensor, weight: Tensor, bias: Tensor, pad: int = 0) -> Tensor:
    """Convolve (time, batch, channels) over time with `weight`, shaped (width, in, out)."""
    x = _core.move_axis(ranked("conv_tbc", "input", input, 3), 0, 2)
    y = _core.convolution(x, _core.transpose(weight, 0, 2), bias, (1, pad, 1), 1)
    return _core.move_axis(y, 2, 0)
