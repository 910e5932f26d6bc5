"""The layers of MindSpore 1.0 that simulate quantisation while they train."""

from typing import Any

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._types import Ints
from sporeling.common.tensor import Tensor
from sporeling.nn.cell import Cell
from sporeling.nn.convolution._convolution import Conv2d
from sporeling.nn.elementwise._activations import Activation
from sporeling.nn.linalg._dense import Dense
from sporeling.nn.machinery._parameters import Init, parameter
from sporeling.ops.elementwise import _quantization as quant


class FakeQuantWithMinMax(Cell):
    """Rounds to `2 ** num_bits` levels between `minq` and `maxq`, which follow training inputs."""

    def __init__(
        self,
        min_init: float = -6,
        max_init: float = 6,
        ema: bool = False,
        ema_decay: float = 0.999,
        per_channel: bool = False,
        channel_axis: int = 1,
        num_channels: int = 1,
        num_bits: int = 8,
        symmetric: bool = False,
        narrow_range: bool = False,
        quant_delay: int = 0,
    ) -> None:
        super().__init__()
        check.number(self, "max_init", max_init, check.number(self, "min_init", min_init))
        size = num_channels if per_channel else 1
        self.minq = parameter(min_init, size, None, requires_grad=False)
        self.maxq = parameter(max_init, size, None, requires_grad=False)
        axis = {"channel_axis": channel_axis} if per_channel else {}
        update = quant.MinMaxUpdatePerChannel if per_channel else quant.MinMaxUpdatePerLayer
        rounding = quant.FakeQuantPerChannel if per_channel else quant.FakeQuantPerLayer
        levels = (num_bits, ema, ema_decay, quant_delay, symmetric, narrow_range)
        self.ema_update = update(ema, ema_decay, **axis)
        self.fake_quant_train = rounding(*levels, True, **axis)
        self.fake_quant_infer = rounding(*levels, False, **axis)

    def construct(self, x: Tensor) -> Tensor:
        if not self.training:
            return self.fake_quant_infer(x, self.minq, self.maxq)
        low, high = self.ema_update(_core.stop_gradient(x), self.minq, self.maxq)
        _core.assign(self.minq, low)
        _core.assign(self.maxq, high)
        return self.fake_quant_train(x, low, high)


class ActQuant(Cell):
    """`activation`, then FakeQuantWithMinMax with a moving range. `options` go to the latter."""

    def __init__(self, activation: Cell, ema_decay: float = 0.999, **options: Any) -> None:
        super().__init__()
        self.act = check.typed(self, "activation", activation, Cell)
        self.fake_quant_act = FakeQuantWithMinMax(0, 6, True, ema_decay, **options)

    def construct(self, x: Tensor) -> Tensor:
        return self.fake_quant_act(self.act(x))


class DenseQuant(Dense):
    """Dense with a weight that passes through FakeQuantWithMinMax, which takes `options`."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        weight_init: Init = "normal",
        bias_init: Init = "zeros",
        has_bias: bool = True,
        activation: Activation = None,
        **options: Any,
    ) -> None:
        super().__init__(in_channels, out_channels, weight_init, bias_init, has_bias, activation)
        self.fake_quant_weight = FakeQuantWithMinMax(
            channel_axis=0, num_channels=out_channels, **options
        )

    def construct(self, x: Tensor) -> Tensor:
        y = _core.linear(x, self.fake_quant_weight(self.weight), self.bias)
        return self.activation(y) if self.activation_flag else y


class Conv2dBnFoldQuant(Conv2d):
    """Conv2d and batch norm, with the norm's scale folded into the weight before it is rounded.

    After `freeze_bn` training steps, the moving statistics stay. `options` go to the rounding.
    """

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
        eps: float = 1e-05,
        momentum: float = 0.997,
        has_bias: bool = False,
        weight_init: Init = "normal",
        bias_init: Init = "zeros",
        beta_init: Init = "zeros",
        gamma_init: Init = "ones",
        mean_init: Init = "zeros",
        var_init: Init = "ones",
        *,
        freeze_bn: int = 100000,
        fake: bool = True,
        **options: Any,
    ) -> None:
        sliding = (kernel_size, stride, pad_mode, padding, dilation)
        super().__init__(
            in_channels, out_channels, *sliding, group, has_bias, weight_init, bias_init
        )
        self.eps = check.number(self, "eps", eps, 0)
        self.momentum = check.number(self, "momentum", momentum, 0, 1)
        self.freeze_bn = check.integer(self, "freeze_bn", freeze_bn)
        self.fake = check.typed(self, "fake", fake, bool)
        self.gamma = parameter(gamma_init, out_channels, None)
        self.beta = parameter(beta_init, out_channels, None)
        self.moving_mean = parameter(mean_init, out_channels, None, requires_grad=False)
        self.moving_variance = parameter(var_init, out_channels, None, requires_grad=False)
        self.step = parameter(0, 1, mstype.int32, requires_grad=False)
        self.fake_quant_weight = FakeQuantWithMinMax(
            channel_axis=0, num_channels=out_channels, **options
        )

    def construct(self, x: Tensor) -> Tensor:
        mean: Tensor = self.moving_mean
        variance: Tensor = self.moving_variance
        if self.training:
            if int(self.step) < self.freeze_bn:
                mean, variance = self._batch_statistics(super().construct(x))
            _core.assign(self.step, self.step + 1)
        # The weight takes the moving deviation, so that its rounding does not jump between batches.
        deviation = _core.sqrt(self.moving_variance + self.eps)
        weight = self.weight * _core.reshape(self.gamma / deviation, (-1, 1, 1, 1))
        weight = self.fake_quant_weight(weight) if self.fake else weight
        y = _core.convolution(x, weight, None, self._sliding, self.group)
        inverse = _core.rsqrt(variance + self.eps)
        shift = self.beta + self.gamma * inverse * (self.bias - mean if self.has_bias else -mean)
        return y * (deviation * inverse)[:, None, None] + shift[:, None, None]

    def _batch_statistics(self, y: Tensor) -> tuple[Tensor, Tensor]:
        """Return each channel's mean and variance, and move the kept ones towards them."""
        axes = (0, 2, 3)
        statistics = (self.moving_mean, self.moving_variance, 1 - self.momentum, self.eps)
        _core.batch_norm_train(_core.stop_gradient(y), None, None, *statistics)
        return _core.mean(y, axes, False), _core.variance(y, axes, False, 0)
