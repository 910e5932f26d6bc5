"""Mixed precision: half-precision networks, and loss scalers for hand-written training steps."""

import abc
from collections.abc import Callable
from typing import Any

from sporeling import _arguments as check
from sporeling.common import dtype as mstype
from sporeling.common.parameter import Parameter
from sporeling.common.tensor import Tensor
from sporeling.nn.wrap.loss_scale import _all_finite, _rescale, _scaled, _unscaled
from sporeling.train.amp import (
    auto_mixed_precision,
    build_train_network,
    custom_mixed_precision,
    get_black_list,
    get_white_list,
)
from sporeling.train.loss_scale_manager import (
    DynamicLossScaleManager,
    FixedLossScaleManager,
    LossScaleManager,
)

__all__ = [
    "DynamicLossScaleManager",
    "DynamicLossScaler",
    "FixedLossScaleManager",
    "LossScaleManager",
    "LossScaler",
    "StaticLossScaler",
    "all_finite",
    "auto_mixed_precision",
    "build_train_network",
    "custom_mixed_precision",
    "get_black_list",
    "get_white_list",
]


def all_finite(inputs: Any) -> Tensor:
    """Return a bool Tensor that says whether all of `inputs` are free of NaN and infinity."""
    return _all_finite(inputs)


def _each(function: Callable[[Tensor, Tensor], Tensor], inputs: Any, scale: Tensor) -> Any:
    if isinstance(inputs, Tensor):
        return function(inputs, scale)
    kind = list if isinstance(inputs, list) else tuple
    return kind(_each(function, item, scale) for item in inputs)


class LossScaler(abc.ABC):
    """The base of the scalers for hand-written steps."""

    @abc.abstractmethod
    def scale(self, inputs: Any) -> Any:
        """Multiply a loss, or a tuple of them, by the scale."""

    @abc.abstractmethod
    def unscale(self, inputs: Any) -> Any:
        """Divide a loss or gradients by the scale."""

    @abc.abstractmethod
    def adjust(self, grads_finite: Any) -> bool:
        """Update the scale after a step."""


class StaticLossScaler(LossScaler):
    """A constant scale."""

    def __init__(self, scale_value: float) -> None:
        scale = Tensor(check.number(self, "scale_value", scale_value, 1), mstype.float32)
        self.scale_value = Parameter(scale, name="scale_value", requires_grad=False)

    def scale(self, inputs: Any) -> Any:
        """Multiply a loss, or a tuple of them, by the scale."""
        return _each(_scaled, inputs, self.scale_value)

    def unscale(self, inputs: Any) -> Any:
        """Divide a loss or gradients by the scale."""
        return _each(_unscaled, inputs, self.scale_value)

    def adjust(self, grads_finite: Any) -> bool:
        """Leave the scale as it is."""
        return False


class DynamicLossScaler(StaticLossScaler):
    """A scale that falls by `scale_factor` at an overflow, and rises after `scale_window` steps."""

    def __init__(self, scale_value: float, scale_factor: float, scale_window: int) -> None:
        super().__init__(scale_value)
        self.scale_factor = check.positive(self, "scale_factor", scale_factor)
        self.scale_window = check.integer(self, "scale_window", scale_window, 1)
        self.counter = Parameter(Tensor(0, mstype.int32), name="counter", requires_grad=False)

    def adjust(self, grads_finite: Any) -> bool:
        """Lower the scale unless `grads_finite`, or raise it at the end of a window."""
        steps = (int(self.counter) + 1) % self.scale_window if grads_finite else 0
        if not steps:
            _rescale(self.scale_value, self.scale_factor, bool(grads_finite))
        self.counter.set_data(Tensor(steps, mstype.int32))
        return True
