"""Layers that follow the range of a tensor and round to it, and the choice among them."""

import enum
import functools
from collections.abc import Callable
from typing import NamedTuple

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common.tensor import Tensor
from sporeling.nn.cell import Cell
from sporeling.nn.machinery._parameters import parameter
from sporeling.ops.elementwise import _quantization as quant

__all__ = [
    "FakeQuantWithMinMax", "FakeQuantWithMinMaxObserver", "QuantConfig", "QuantDtype",
    "quant_config_default",
]  # fmt: skip


class QuantDtype(enum.Enum):
    """The integers that a layer rounds to.

    >>> nn.QuantDtype.INT4.num_bits
    4
    """

    INT2, INT3, INT4, INT5, INT6, INT7, INT8 = (f"INT{bits}" for bits in range(2, 9))
    UINT2, UINT3, UINT4, UINT5, UINT6, UINT7, UINT8 = (f"UINT{bits}" for bits in range(2, 9))

    @property
    def num_bits(self) -> int:
        """The bits of one value."""
        return int(self.name[-1])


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


class _Partial(functools.partial[Cell]):
    """An observer's class with some of its arguments."""

    def partial_init(self, **kwargs: object) -> "_Partial":
        return _Partial(self, **kwargs)

    def __reduce__(self) -> tuple[object, ...]:
        return functools.partial(self.func.partial_init, **self.keywords), ()  # type: ignore[attr-defined]


class FakeQuantWithMinMaxObserver(FakeQuantWithMinMax):
    """FakeQuantWithMinMax with the arguments of MindSpore 1.1 on. Learned scales are refused.

    >>> nn.FakeQuantWithMinMaxObserver(0, 255)(Tensor([1.3, 300.0])).tolist()
    [1.0, 255.0]
    """

    def __init__(
        self,
        min_init: float = -6,
        max_init: float = 6,
        ema: bool = False,
        ema_decay: float = 0.999,
        per_channel: bool = False,
        channel_axis: int = 1,
        num_channels: int = 1,
        quant_dtype: QuantDtype = QuantDtype.INT8,
        symmetric: bool = False,
        narrow_range: bool = False,
        quant_delay: int = 0,
        neg_trunc: bool = False,
        mode: str = "DEFAULT",
    ) -> None:
        check.one_of(self, "mode", mode, ["DEFAULT", "LEARNED_SCALE"])
        if mode != "DEFAULT":
            raise NotImplementedError(check.rule(self, f"the 'mode' {mode!r} is not supported"))
        bits = check.typed(self, "quant_dtype", quant_dtype, QuantDtype).num_bits
        ranges = min_init, max_init, ema, ema_decay, per_channel, channel_axis, num_channels
        super().__init__(*ranges, bits, symmetric, narrow_range, quant_delay)
        self.quant_dtype, self.num_bits, self.per_channel = quant_dtype, bits, per_channel
        self.symmetric, self.narrow_range = symmetric, narrow_range

    @classmethod
    def partial_init(cls, **kwargs: object) -> _Partial:
        """Return a function that makes this observer with these arguments, for a `QuantConfig`."""
        return _Partial(cls, **kwargs)


class QuantConfig(NamedTuple):
    """The functions that make a layer's observers: of its weight, and of its activations.

    >>> per_row = nn.FakeQuantWithMinMaxObserver.partial_init(per_channel=True)
    >>> config = nn.QuantConfig(per_row, nn.FakeQuantWithMinMaxObserver)
    >>> nn.DenseQuant(3, 2, quant_config=config).fake_quant_weight.minq.shape
    (2,)
    """

    weight: Callable[..., Cell]
    activation: Callable[..., Cell]


quant_config_default = QuantConfig(*[FakeQuantWithMinMaxObserver.partial_init()] * 2)


def observer(
    role: str, config: QuantConfig | None, dtype: QuantDtype | None, arguments: dict[str, object]
) -> Cell:
    """Make the observer for a 'weight' or an 'activation'. With neither setting, it is 1.0's."""
    make: Callable[..., Cell] = FakeQuantWithMinMax
    if config or dtype:
        make = getattr(config or quant_config_default, role)
    return make(**arguments | ({"quant_dtype": dtype} if dtype else {}))
