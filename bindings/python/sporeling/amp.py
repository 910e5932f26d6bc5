"""Mixed precision: half-precision networks, and loss scalers for hand-written training steps."""

import abc
from collections.abc import Callable
from typing import Any, TypeVar

from sporeling import _arguments as check
from sporeling.common import dtype as mstype
from sporeling.common.tensor import Tensor
from sporeling.nn.wrap.loss_scale import Tensors, _rescale, _scaled, _state, _unscaled, all_finite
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
    "DynamicLossScaleManager", "DynamicLossScaler", "FixedLossScaleManager", "LossScaleManager",
    "LossScaler", "StaticLossScaler", "all_finite", "auto_mixed_precision", "build_train_network",
    "custom_mixed_precision", "get_black_list", "get_white_list",
]  # fmt: skip


_Scaled = TypeVar("_Scaled", bound=Tensors)


def _each(function: Callable[[Tensor, Tensor], Tensor], inputs: Tensors, scale: Tensor) -> Any:
    if isinstance(inputs, Tensor):
        return function(inputs, scale)
    kind = list if isinstance(inputs, list) else tuple
    return kind(_each(function, item, scale) for item in inputs)


class LossScaler(abc.ABC):
    """The base of the scalers for hand-written steps."""

    @abc.abstractmethod
    def scale(self, inputs: _Scaled) -> _Scaled:
        """Multiply a loss, or a tuple of them, by the scale."""

    @abc.abstractmethod
    def unscale(self, inputs: _Scaled) -> _Scaled:
        """Divide a loss or gradients by the scale."""

    @abc.abstractmethod
    def adjust(self, grads_finite: Tensor | bool) -> bool:
        """Update the scale after a step."""


class StaticLossScaler(LossScaler):
    """A constant scale."""

    def __init__(self, scale_value: float) -> None:
        scale = check.number(self, "scale_value", scale_value, 1)
        self.scale_value = _state(scale, mstype.float32, "scale_value")

    def scale(self, inputs: _Scaled) -> _Scaled:
        """Multiply a loss, or a tuple of them, by the scale."""
        return _each(_scaled, inputs, self.scale_value)

    def unscale(self, inputs: _Scaled) -> _Scaled:
        """Divide a loss or gradients by the scale."""
        return _each(_unscaled, inputs, self.scale_value)

    def adjust(self, grads_finite: Tensor | bool) -> bool:
        """Leave the scale as it is."""
        return False


class DynamicLossScaler(StaticLossScaler):
    """A scale that falls by `scale_factor` at an overflow, and rises after `scale_window` steps."""

    def __init__(self, scale_value: float, scale_factor: float, scale_window: int) -> None:
        super().__init__(scale_value)
        self.scale_factor = check.positive(self, "scale_factor", scale_factor)
        self.scale_window = check.integer(self, "scale_window", scale_window, 1)
        self.counter = _state(0, mstype.int32, "counter")

    def adjust(self, grads_finite: Tensor | bool) -> bool:
        """Lower the scale unless `grads_finite`, or raise it at the end of a window."""
        steps = (int(self.counter) + 1) % self.scale_window if grads_finite else 0
        if not steps:
            _rescale(self.scale_value, self.scale_factor, bool(grads_finite))
        self.counter.set_data(Tensor(steps, mstype.int32))
        return True
