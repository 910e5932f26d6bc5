"""Activation functions as layers."""

from sporeling import _arguments as check
from sporeling import _core, nn
from sporeling.common.tensor import Tensor
from sporeling.mint.nn import functional as F
from sporeling.nn.cell import Cell
from sporeling.nn.elementwise._activations import _AlongDim
from sporeling.nn.machinery._settings import PlainCell

Hardshrink = nn.HShrink
Hardsigmoid = nn.HSigmoid
Hardswish = nn.HSwish
LogSoftmax = nn.LogSoftmaxExt
PReLU = nn.PReLUExt
Softshrink = nn.SoftShrink


class LogSigmoid(PlainCell):
    """`log(sigmoid(x))`."""

    def construct(self, input: Tensor) -> Tensor:
        return F.logsigmoid(input)


class Mish(Cell):
    """`x * tanh(softplus(x))`."""

    def construct(self, input: Tensor) -> Tensor:
        return F.mish(input)


class SELU(Cell):
    """ELU with the scale and alpha that keep the variance at 1."""

    def construct(self, input: Tensor) -> Tensor:
        return F.selu(input)


class Sigmoid(PlainCell):
    """`1 / (1 + exp(-x))`."""

    def construct(self, input: Tensor) -> Tensor:
        return _core.sigmoid(input)


class Tanh(PlainCell):
    """The hyperbolic tangent."""

    def construct(self, input: Tensor) -> Tensor:
        return _core.tanh(input)


class _InPlace(Cell):
    def __init__(self, inplace: bool = False) -> None:
        super().__init__()
        self.inplace = inplace


class ELU(_InPlace):
    """`x` where positive, and `alpha * (exp(x) - 1)` elsewhere."""

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.alpha = alpha

    def construct(self, input: Tensor) -> Tensor:
        return F.elu(input, self.alpha, self.inplace)


class GELU(Cell):
    """The Gaussian error linear unit, exact unless `approximate` is 'tanh'."""

    def __init__(self, approximate: str = "none") -> None:
        super().__init__()
        self.approximate = check.one_of(self, "approximate", approximate, ["none", "tanh"])

    def construct(self, input: Tensor) -> Tensor:
        return _core.gelu_tanh(input) if self.approximate == "tanh" else _core.gelu(input)


class GLU(Cell):
    """The first half along `dim`, times the sigmoid of the second."""

    def __init__(self, dim: int = -1) -> None:
        super().__init__()
        self.dim = dim

    def construct(self, input: Tensor) -> Tensor:
        return F.glu(input, self.dim)


class Hardtanh(_InPlace):
    """`x` clipped to [min_val, max_val]."""

    def __init__(self, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.min_val = min_val
        self.max_val = max_val

    def construct(self, input: Tensor) -> Tensor:
        return F.hardtanh(input, self.min_val, self.max_val, self.inplace)


class ReLU6(_InPlace):
    """`x` clipped to [0, 6]."""

    def construct(self, input: Tensor) -> Tensor:
        return F.relu6(input, self.inplace)


class SiLU(_InPlace):
    """`x * sigmoid(x)`."""

    def construct(self, x: Tensor) -> Tensor:
        return F.silu(x, self.inplace)


class Softmax(_AlongDim):
    """Exponentials that sum to 1 along `dim`."""

    def construct(self, input: Tensor) -> Tensor:
        return F.softmax(input, self.dim)


class Threshold(_InPlace):
    """`x` where above `threshold`, and `value` elsewhere."""

    def __init__(self, threshold: float, value: float, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.threshold = threshold
        self.value = value

    def construct(self, input: Tensor) -> Tensor:
        return F.threshold(input, self.threshold, self.value, self.inplace)
