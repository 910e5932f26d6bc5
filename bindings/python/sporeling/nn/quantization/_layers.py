"""Layers that round their weights or their results.

Each takes its observers from `quant_config`, as from MindSpore 1.1 on. The keywords of 1.0, such as
`num_bits` and `per_channel`, go to the observers.
"""

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._types import Ints, Pair
from sporeling.common.tensor import Tensor
from sporeling.nn.cell import Cell
from sporeling.nn.convolution._convolution import Conv2d
from sporeling.nn.elementwise._activations import Activation
from sporeling.nn.linalg._dense import Dense
from sporeling.nn.machinery._parameters import Init, parameter
from sporeling.nn.normalization._batch_norm import BatchNorm2d
from sporeling.nn.quantization._observers import QuantConfig, QuantDtype, observer

__all__ = [
    "ActQuant", "Conv2dBnFoldQuant", "Conv2dBnFoldQuantOneConv", "Conv2dBnWithoutFoldQuant",
    "Conv2dQuant", "DenseQuant", "MulQuant", "TensorAddQuant",
]  # fmt: skip


def _of_weight(
    layer: Dense | Conv2d,
    config: QuantConfig | None,
    dtype: QuantDtype | None,
    options: dict[str, object],
) -> Cell:
    per_row = {"channel_axis": 0, "num_channels": len(layer.weight)}
    return observer("weight", config, dtype, options | per_row)


class ActQuant(Cell):
    """`activation`, then rounding, and with `fake_before` also rounding before it.

    Without `ema` and `quant_config` the range moves, and starts as [0, 6]. A number in the place of
    `ema` is `ema_decay`. Both are as in MindSpore 1.0.

    >>> nn.ActQuant(nn.ReLU(), num_bits=2)(Tensor([-1.0, 2.3])).tolist()
    [0.0, 2.0]
    """

    fake_before = False

    def __init__(
        self,
        activation: Cell,
        ema: bool | float | None = None,
        ema_decay: float = 0.999,
        fake_before: bool = False,
        quant_config: QuantConfig | None = None,
        quant_dtype: QuantDtype | None = None,
        **options: object,
    ) -> None:
        super().__init__()
        self.act = check.typed(self, "activation", activation, Cell)
        if ema is not None and not isinstance(ema, bool):
            ema_decay = ema
            ema = None
        is_first = ema is None and quant_config is None
        options |= {"ema": bool(is_first or ema), "ema_decay": ema_decay, "max_init": 6}
        kind = "activation", quant_config, quant_dtype
        self.fake_before = check.typed(self, "fake_before", fake_before, bool)
        if fake_before:
            self.fake_quant_act_before = observer(*kind, options | {"min_init": -6})
        self.fake_quant_act = observer(*kind, options | {"min_init": 0 if is_first else -6})

    def construct(self, x: Tensor) -> Tensor:
        return self.fake_quant_act(
            self.act(self.fake_quant_act_before(x) if self.fake_before else x)
        )


class _OfTwo(Cell):
    def __init__(
        self,
        ema_decay: float = 0.999,
        quant_config: QuantConfig | None = None,
        quant_dtype: QuantDtype | None = None,
        **options: object,
    ) -> None:
        super().__init__()
        options |= {"ema": True, "ema_decay": ema_decay}
        self.fake_quant_act = observer("activation", quant_config, quant_dtype, options)


class TensorAddQuant(_OfTwo):
    """Rounds a sum, to a moving range that starts as [-6, 6].

    >>> nn.TensorAddQuant(num_bits=2)(Tensor([1.0]), Tensor([2.5])).tolist()
    [4.0]
    """

    def construct(self, x1: Tensor, x2: Tensor) -> Tensor:
        return self.fake_quant_act(x1 + x2)


class MulQuant(_OfTwo):
    """Rounds a product, to a moving range that starts as [-6, 6].

    >>> nn.MulQuant(num_bits=2)(Tensor([1.0]), Tensor([-2.5])).tolist()
    [-4.0]
    """

    def construct(self, x1: Tensor, x2: Tensor) -> Tensor:
        return self.fake_quant_act(x1 * x2)


class DenseQuant(Dense):
    """Dense with a weight that is rounded.

    >>> nn.DenseQuant(1, 1, 3.0, num_bits=2)(Tensor([[1.0]])).tolist()
    [[4.0]]
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        weight_init: Init = "normal",
        bias_init: Init = "zeros",
        has_bias: bool = True,
        activation: Activation = None,
        quant_config: QuantConfig | None = None,
        quant_dtype: QuantDtype | None = None,
        **options: object,
    ) -> None:
        super().__init__(in_channels, out_channels, weight_init, bias_init, has_bias, activation)
        self.fake_quant_weight = _of_weight(self, quant_config, quant_dtype, options)

    def construct(self, x: Tensor) -> Tensor:
        y = _core.linear(x, self.fake_quant_weight(self.weight), self.bias)
        return self.activation(y) if self.activation_flag else y


class Conv2dQuant(Conv2d):
    """Conv2d with a weight that is rounded.

    >>> nn.Conv2dQuant(1, 1, 1, weight_init=3.0, num_bits=2)(ops.ones((1, 1, 1, 1))).item()
    4.0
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
        has_bias: bool = False,
        weight_init: Init = "normal",
        bias_init: Init = "zeros",
        quant_config: QuantConfig | None = None,
        quant_dtype: QuantDtype | None = None,
        **options: object,
    ) -> None:
        sliding = (kernel_size, stride, pad_mode, padding, dilation)
        weights = (group, has_bias, weight_init, bias_init)
        super().__init__(in_channels, out_channels, *sliding, *weights)
        self.fake_quant_weight = _of_weight(self, quant_config, quant_dtype, options)

    def construct(self, x: Tensor) -> Tensor:
        weight, bias = self.fake_quant_weight(self.weight), self.bias if self.has_bias else None
        return _core.convolution(x, weight, bias, self._sliding, self.group)


class Conv2dBnWithoutFoldQuant(Conv2dQuant):
    """Conv2dQuant, then BatchNorm2d.

    >>> nn.Conv2dBnWithoutFoldQuant(1, 2, 3)(ops.ones((1, 1, 4, 4))).shape
    (1, 2, 4, 4)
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
        has_bias: bool = False,
        eps: float = 1e-05,
        momentum: float = 0.997,
        weight_init: Init = "normal",
        bias_init: Init = "zeros",
        quant_config: QuantConfig | None = None,
        quant_dtype: QuantDtype | None = None,
        **options: object,
    ) -> None:
        sliding = (kernel_size, stride, pad_mode, padding, dilation)
        weights = (group, has_bias, weight_init, bias_init, quant_config, quant_dtype)
        settings = in_channels, out_channels, *sliding, *weights
        super().__init__(*settings, **options)  # type: ignore[arg-type]
        self.batchnorm = BatchNorm2d(out_channels, eps, momentum)

    def construct(self, x: Tensor) -> Tensor:
        return self.batchnorm(super().construct(x))


class Conv2dBnFoldQuant(Conv2d):
    """Conv2d and batch norm, with the norm's scale folded into the weight before it is rounded.

    After `freeze_bn` training steps, the moving statistics stay.

    >>> nn.Conv2dBnFoldQuant(1, 2, 3)(ops.ones((1, 1, 4, 4))).shape
    (1, 2, 4, 4)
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
        fake: bool = True,
        quant_config: QuantConfig | None = None,
        quant_dtype: QuantDtype | None = None,
        freeze_bn: int = 100000,
        **options: object,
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
        self.fake_quant_weight = _of_weight(self, quant_config, quant_dtype, options)

    def _folded(self, x: Tensor) -> Pair:
        """Convolve with the weight times `gamma / deviation`, rounded. Also return `deviation`."""
        # It is the moving one, so that the rounding does not jump between batches.
        deviation = _core.sqrt(self.moving_variance + self.eps)
        weight = self.weight * _core.reshape(self.gamma / deviation, (-1, 1, 1, 1))
        weight = self.fake_quant_weight(weight) if self.fake else weight
        return _core.convolution(x, weight, None, self._sliding, self.group), deviation

    def construct(self, x: Tensor) -> Tensor:
        mean: Tensor = self.moving_mean
        variance: Tensor = self.moving_variance
        if self.training:
            if int(self.step) < self.freeze_bn:
                mean, variance = self._batch_statistics(super().construct(x))
            _core.assign(self.step, self.step + 1)
        y, deviation = self._folded(x)
        inverse = _core.rsqrt(variance + self.eps)
        shift = self.beta + self.gamma * inverse * (self.bias - mean if self.has_bias else -mean)
        return y * (deviation * inverse)[:, None, None] + shift[:, None, None]

    def _batch_statistics(self, y: Tensor) -> tuple[Tensor, Tensor]:
        """Return each channel's mean and variance, and move the kept ones towards them."""
        axes = (0, 2, 3)
        statistics = (self.moving_mean, self.moving_variance, 1 - self.momentum, self.eps)
        _core.batch_norm_train(_core.stop_gradient(y), None, None, *statistics)
        return _core.mean(y, axes, False), _core.variance(y, axes, False, 0)


class Conv2dBnFoldQuantOneConv(Conv2dBnFoldQuant):
    """Conv2dBnFoldQuant in one convolution: it trains on the statistics of the rounded one.

    >>> nn.Conv2dBnFoldQuantOneConv(1, 2, 3).set_train()(ops.ones((1, 1, 4, 4))).shape
    (1, 2, 4, 4)
    """

    def construct(self, x: Tensor) -> Tensor:
        if not self.training:
            return super().construct(x)
        y, deviation = self._folded(x)
        y = y * (deviation / _core.where(self.gamma == 0, 1, self.gamma))[:, None, None]
        y = y + self.bias[:, None, None] if self.has_bias else y
        statistics = (self.moving_mean, self.moving_variance, 1 - self.momentum, self.eps)
        return _core.batch_norm_train(y, self.gamma, self.beta, *statistics)[0]
