"""Activation functions as layers."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sporeling import _arguments as check
from sporeling import _core, ops
from sporeling.common import dtype as mstype
from sporeling.common._types import Number
from sporeling.common.tensor import Tensor
from sporeling.nn.cell import Cell
from sporeling.nn.machinery._parameters import parameter
from sporeling.nn.machinery._settings import PlainCell, check_rank, offered
from sporeling.ops.machinery._layer_support import class_axis

Activation = str | Cell | ops.Primitive | None


class ReLU(PlainCell):
    """`max(x, 0)`, for each element.

    >>> nn.ReLU()(Tensor([-1.0, 0.0, 2.0])).tolist()
    [0.0, 0.0, 2.0]
    """

    relu = offered("ReLU")

    def construct(self, input: Tensor) -> Tensor:
        return _core.relu(input)


class ReLU6(PlainCell):
    """`x` clipped to [0, 6].

    >>> nn.ReLU6()(Tensor([-1.0, 3.0, 8.0])).tolist()
    [0.0, 3.0, 6.0]
    """

    def construct(self, x: Tensor) -> Tensor:
        return ops.relu6(x)


class Sigmoid(PlainCell):
    """`1 / (1 + exp(-x))`, for each element.

    >>> [round(y, 3) for y in nn.Sigmoid()(Tensor([0.0, 2.0])).tolist()]
    [0.5, 0.881]
    """

    sigmoid = offered("Sigmoid")

    def construct(self, x: Tensor) -> Tensor:
        return _core.sigmoid(x)


class Tanh(PlainCell):
    """The hyperbolic tangent of each element.

    >>> [round(y, 3) for y in nn.Tanh()(Tensor([0.0, 1.0])).tolist()]
    [0.0, 0.762]
    """

    tanh = offered("Tanh")

    def construct(self, x: Tensor) -> Tensor:
        return _core.tanh(x)


class SiLU(PlainCell):
    """`x * sigmoid(x)`."""

    def construct(self, x: Tensor) -> Tensor:
        return _core.silu(x)


class HSwish(PlainCell):
    """`x * relu6(x + 3) / 6`."""

    def construct(self, input: Tensor) -> Tensor:
        return ops.hardswish(input)


class HSigmoid(PlainCell):
    """`relu6(x + 3) / 6`."""

    def construct(self, input: Tensor) -> Tensor:
        return ops.hardsigmoid(input)


class FastGelu(PlainCell):
    """An approximation of GELU by a sigmoid."""

    def construct(self, x: Tensor) -> Tensor:
        return ops.fast_gelu(x)


class SeLU(PlainCell):
    """ELU with the scale and alpha that keep the variance at 1."""

    def construct(self, input_x: Tensor) -> Tensor:
        return ops.selu(input_x)


class Mish(PlainCell):
    """`x * tanh(softplus(x))`."""

    def construct(self, input_x: Tensor) -> Tensor:
        return ops.mish(input_x)


class LogSigmoid(PlainCell):
    """`log(sigmoid(x))`."""

    def construct(self, input_x: Tensor) -> Tensor:
        return ops.logsigmoid(input_x)


class Softsign(PlainCell):
    """`x / (1 + abs(x))`."""

    def construct(self, x: Tensor) -> Tensor:
        return ops.softsign(x)


class Tanhshrink(PlainCell):
    """`x - tanh(x)`."""

    def construct(self, x: Tensor) -> Tensor:
        return ops.tanhshrink(x)


class Softmax2d(PlainCell):
    """Softmax over the channels of (N, C, H, W) or (C, H, W)."""

    def construct(self, x: Tensor) -> Tensor:
        check_rank(self, x, 3, 4)
        return _core.softmax(x, -3)


class GELU(Cell):
    """`x` times the probability that a standard normal value is below it.

    By default this is approximated with tanh. `approximate=False` gives the exact form.

    >>> round(nn.GELU()(Tensor(1.0)).item(), 4)
    0.8412
    >>> round(nn.GELU(approximate=False)(Tensor(1.0)).item(), 4)
    0.8413
    """

    gelu = offered("GeLU")

    def __init__(self, approximate: bool = True) -> None:
        super().__init__()
        self.approximate = "tanh" if check.typed(self, "approximate", approximate, bool) else "none"

    def construct(self, x: Tensor) -> Tensor:
        return _core.gelu_tanh(x) if self.approximate == "tanh" else _core.gelu(x)


class LeakyReLU(Cell):
    """`x` where positive, and `alpha * x` elsewhere. `alpha` is 0.2 by default.

    >>> nn.LeakyReLU(0.25)(Tensor([-2.0, 3.0])).tolist()
    [-0.5, 3.0]
    """

    def __init__(self, alpha: float = 0.2) -> None:
        super().__init__()
        self.alpha = check.typed(self, "alpha", alpha, float, int)

    def construct(self, x: Tensor) -> Tensor:
        if x.dtype.is_floating_point:
            return _core.leaky_relu(x, self.alpha)
        return _core.where(x > 0, x, x * int(self.alpha))


class ELU(Cell):
    """`x` where positive, and `alpha * (exp(x) - 1)` elsewhere."""

    def __init__(self, alpha: float = 1.0) -> None:
        super().__init__()
        self.alpha = check.typed(self, "alpha", alpha, float)

    def construct(self, x: Tensor) -> Tensor:
        return _core.elu(x, self.alpha)


class CELU(Cell):
    """`x` where positive, and `alpha * (exp(x / alpha) - 1)` elsewhere."""

    def __init__(self, alpha: float = 1.0) -> None:
        super().__init__()
        if alpha == 0:
            raise ValueError(check.rule(self, "'alpha' must not be 0"))
        self.alpha = check.typed(self, "alpha", alpha, float)

    def construct(self, x: Tensor) -> Tensor:
        return ops.celu(x, self.alpha)


class RReLU(Cell):
    """LeakyReLU with a slope per element, drawn between `lower` and `upper`."""

    def __init__(self, lower: float = 1 / 8, upper: float = 1 / 3) -> None:
        super().__init__()
        self.lower = check.number(self, "lower", lower)
        self.upper = check.number(self, "upper", upper, lower)

    def construct(self, x: Tensor) -> Tensor:
        return ops.rrelu(x, self.lower, self.upper)


class Hardtanh(Cell):
    """`x` clipped to [min_val, max_val]."""

    def __init__(self, min_val: float = -1.0, max_val: float = 1.0) -> None:
        super().__init__()
        check.number(self, "max_val", max_val, check.number(self, "min_val", min_val))
        self.min_val = min_val
        self.max_val = max_val

    def construct(self, x: Tensor) -> Tensor:
        return ops.hardtanh(x, self.min_val, self.max_val)


class _Shrink(Cell):
    def __init__(self, lambd: float = 0.5) -> None:
        super().__init__()
        self.lambd = lambd


class HShrink(_Shrink):
    """0 within `lambd` of 0, and `x` elsewhere."""

    def construct(self, input: Tensor) -> Tensor:
        return ops.hardshrink(input, self.lambd)


class SoftShrink(_Shrink):
    """`x` moved towards 0 by `lambd`, and no further."""

    def construct(self, input: Tensor) -> Tensor:
        return ops.softshrink(input, self.lambd)


class Threshold(Cell):
    """`x` where above `threshold`, and `value` elsewhere."""

    def __init__(self, threshold: float, value: float) -> None:
        super().__init__()
        self.threshold = check.typed(self, "threshold", threshold, float, int)
        self.value = check.typed(self, "value", value, float, int)

    def construct(self, input_x: Tensor) -> Tensor:
        return ops.threshold(input_x, self.threshold, self.value)


class _AlongAxis(Cell):
    def __init__(self, axis: int = -1) -> None:
        super().__init__()
        self.axis = axis


class GLU(_AlongAxis):
    """The first half along `axis`, times the sigmoid of the second."""

    def construct(self, x: Tensor) -> Tensor:
        return ops.glu(x, self.axis)


class Softmax(Cell):
    """Exponentials that sum to 1 along `axis`, by default the last.

    >>> [round(y, 3) for y in nn.Softmax()(Tensor([0.0, 1.0])).tolist()]
    [0.269, 0.731]
    """

    softmax = functools.cached_property(lambda self: ops.Softmax(self.axis))

    def __init__(self, axis: int | Sequence[int] = -1) -> None:
        super().__init__()
        self.axis = check.typed(self, "axis", axis, int, tuple, list)

    def construct(self, input: Tensor) -> Tensor:
        if isinstance(self.axis, int):
            return _core.softmax(input, self.axis)
        return ops.Softmax(self.axis)(input)


class Softmin(_AlongAxis):
    """The softmax of `-x`."""

    def construct(self, x: Tensor) -> Tensor:
        return ops.softmin(x, self.axis)


class LogSoftmax(_AlongAxis):
    """The logarithm of the softmax along `axis`, which stays finite where that rounds to 0.

    >>> nn.LogSoftmax()(Tensor([0.0, -200.0])).tolist()[1]
    -200.0
    """

    def construct(self, x: Tensor) -> Tensor:
        return _core.log_softmax(x, self.axis)


class _AlongDim(Cell):
    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        self.dim = dim


class LogSoftmaxExt(_AlongDim):
    """The logarithm of the softmax along `dim`: by default 0 for 1 or 3 axes, and else 1."""

    def construct(self, x: Tensor) -> Tensor:
        return _core.log_softmax(x, class_axis(x, self.dim))


class PReLU(Cell):
    """LeakyReLU with a learnt slope for each channel, or one for all."""

    def __init__(self, channel: int = 1, w: Number | list[float] | Tensor = 0.25) -> None:
        super().__init__()
        check.integer(self, "channel", channel, 1)
        check.typed(self, "w", w, float, np.float32, list, Tensor)
        if isinstance(w, list):
            w = Tensor([check.typed(self, "each slope", s, float, np.float32) for s in w])
        if isinstance(w, Tensor) and not w.dtype.is_floating_point:
            raise ValueError(check.rule(self, f"'w' must be floating, but got {w.dtype}"))
        self.w = parameter(w, channel, mstype.float32, "a")

    def construct(self, x: Tensor) -> Tensor:
        return ops.prelu(x, _core.cast(self.w, x.dtype))


class PReLUExt(Cell):
    """LeakyReLU with a learnt slope for each channel, or one for all."""

    def __init__(
        self, num_parameters: int = 1, init: float = 0.25, dtype: mstype.Type | None = None
    ) -> None:
        super().__init__()
        self.num_parameters = check.integer(self, "num_parameters", num_parameters, 1)
        self.weight = parameter(init, num_parameters, dtype)

    def construct(self, input: Tensor) -> Tensor:
        return ops.prelu(input, self.weight)


_activation: dict[str, Callable[[], Cell]] = {
    "elu": ELU,
    "fast_gelu": FastGelu,
    "gelu": GELU,
    "hardtanh": Hardtanh,
    "hshrink": HShrink,
    "hsigmoid": HSigmoid,
    "hswish": HSwish,
    "leakyrelu": LeakyReLU,
    "logsigmoid": LogSigmoid,
    "logsoftmax": LogSoftmax,
    "logsoftmaxExt": LogSoftmaxExt,
    "mish": Mish,
    "prelu": PReLU,
    "preluExt": PReLUExt,
    "relu": ReLU,
    "relu6": ReLU6,
    "rrelu": RReLU,
    "sigmoid": Sigmoid,
    "silu": SiLU,
    "softmax": Softmax,
    "softmax2d": Softmax2d,
    "softmin": Softmin,
    "softshrink": SoftShrink,
    "softsign": Softsign,
    "tanh": Tanh,
    "tanhshrink": Tanhshrink,
}


def get_activation(name: str | None, prim_name: str | None = None) -> Cell | None:
    """Return a new activation layer, with its default settings, by a name such as 'relu'.

    None, or '' as in MindSpore 1.x, gives None. An unknown name raises a KeyError that lists the
    known ones, and names `prim_name` as the caller.

    >>> nn.get_activation("relu6")(Tensor([-1.0, 8.0])).tolist()
    [0.0, 6.0]
    """
    if name is None or name == "":
        return None
    if name not in _activation:
        rule = f"the activation must be one of {list(_activation)}, but got {name!r}"
        raise KeyError(check.rule(prim_name or "get_activation", rule))
    return _activation[name]()


def as_activation(owner: object, activation: Activation) -> Cell | Any:
    """Return what a layer's `activation` argument stands for."""
    if isinstance(activation, str | None):
        return get_activation(activation, type(owner).__name__)
    return check.typed(owner, "activation", activation, str, Cell, ops.Primitive)
