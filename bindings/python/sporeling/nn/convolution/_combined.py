"""A layer, its batch norm and its activation as one Cell."""

from typing import Any

from sporeling import _arguments as check
from sporeling.common._types import Ints
from sporeling.common.tensor import Tensor
from sporeling.nn.cell import Cell
from sporeling.nn.convolution._convolution import Conv2d
from sporeling.nn.elementwise._activations import Activation, LeakyReLU, as_activation
from sporeling.nn.linalg._dense import Dense
from sporeling.nn.machinery._parameters import Init
from sporeling.nn.normalization._batch_norm import BatchNorm1d, BatchNorm2d


class _BnAct(Cell):
    def _follow_with(
        self, norm: Cell | None, activation: Activation, alpha: float, after_fake: bool
    ) -> None:
        self.has_bn = norm is not None
        self.after_fake = check.typed(self, "after_fake", after_fake, bool)
        self.batchnorm: Cell | Any = norm
        is_leaky = isinstance(activation, str) and activation.lower() == "leakyrelu"
        self.activation = LeakyReLU(alpha) if is_leaky else as_activation(self, activation)
        self.has_act = self.activation is not None

    def _finish(self, x: Tensor) -> Tensor:
        x = self.batchnorm(x) if self.has_bn else x
        return self.activation(x) if self.has_act else x


class Conv2dBnAct(_BnAct):
    """Conv2d, then BatchNorm2d if `has_bn`, then `activation`."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        pad_mode: str = "same",
        padding: Ints = 0,
        dilation: Ints = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: Init = "normal",
        bias_init: Init = "zeros",
        has_bn: bool = False,
        momentum: float = 0.997,
        eps: float = 1e-05,
        activation: Activation = None,
        alpha: float = 0.2,
        after_fake: bool = True,
    ) -> None:
        super().__init__()
        sliding = (kernel_size, stride, pad_mode, padding, dilation)
        weights = (group, has_bias, weight_init, bias_init)
        self.conv = Conv2d(in_channels, out_channels, *sliding, *weights)
        check.typed(self, "has_bn", has_bn, bool)
        norm = BatchNorm2d(out_channels, eps, momentum) if has_bn else None
        self._follow_with(norm, activation, alpha, after_fake)

    def construct(self, x: Tensor) -> Tensor:
        return self._finish(self.conv(x))


class DenseBnAct(_BnAct):
    """Dense, then BatchNorm1d if `has_bn`, then `activation`."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        weight_init: Init = "normal",
        bias_init: Init = "zeros",
        has_bias: bool = True,
        has_bn: bool = False,
        momentum: float = 0.9,
        eps: float = 1e-05,
        activation: Activation = None,
        alpha: float = 0.2,
        after_fake: bool = True,
    ) -> None:
        super().__init__()
        self.dense = Dense(in_channels, out_channels, weight_init, bias_init, has_bias)
        check.typed(self, "has_bn", has_bn, bool)
        norm = BatchNorm1d(out_channels, eps, momentum) if has_bn else None
        self._follow_with(norm, activation, alpha, after_fake)

    def construct(self, x: Tensor) -> Tensor:
        return self._finish(self.dense(x))
