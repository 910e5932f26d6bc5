"""Policies for scaling the loss, which keeps small float16 gradients from vanishing."""

from sporeling import _arguments as check
from sporeling.nn.cell import Cell
from sporeling.nn.wrap.loss_scale import DynamicLossScaleUpdateCell, FixedLossScaleUpdateCell

__all__ = ["DynamicLossScaleManager", "FixedLossScaleManager", "LossScaleManager"]

_MAX_OVERFLOWS_IN_A_ROW = 1000


class LossScaleManager:
    """The base of the policies that `Model` and `build_train_network` take."""

    def get_loss_scale(self) -> float:
        """Return the present scale."""
        raise NotImplementedError

    def update_loss_scale(self, overflow: bool) -> None:
        """Take note of a step and whether its gradients overflowed."""

    def get_update_cell(self) -> Cell | None:
        """Return the Cell that updates the scale, or None if overflows are not looked for."""
        return None

    def get_drop_overflow_update(self) -> bool:
        """Tell whether a step that overflows is left out."""
        return True


class FixedLossScaleManager(LossScaleManager):
    """A constant scale.

    Without `drop_overflow_update` the gradients stay scaled: give the optimizer that `loss_scale`.

    With it, a step whose gradients are not finite is left out, and the others are scaled back.
    Pass the manager to `Model` or `amp.build_train_network`.

    >>> net = nn.Dense(1, 1, weight_init="ones", has_bias=False)
    >>> optimizer = nn.SGD(net.trainable_params(), learning_rate=0.25)
    >>> manager = ms.FixedLossScaleManager(1024.0)
    >>> step = ms.build_train_network(net, optimizer, nn.MSELoss(), loss_scale_manager=manager)
    >>> loss, overflow, scale = step(Tensor([[1.0]]), Tensor([[5.0]]))
    >>> scale.item(), net.weight.item()
    (1024.0, 3.0)
    """

    def __init__(self, loss_scale: float = 128.0, drop_overflow_update: bool = True) -> None:
        check.number(self, "loss_scale", loss_scale, 1)
        self._loss_scale, self._drop_overflow_update = loss_scale, drop_overflow_update

    def get_loss_scale(self) -> float:
        """Return the scale."""
        return self._loss_scale

    def get_drop_overflow_update(self) -> bool:
        """Tell whether a step that overflows is left out."""
        return self._drop_overflow_update

    def get_update_cell(self) -> Cell | None:
        """Return the Cell that holds the scale, or None if overflows are not looked for."""
        return FixedLossScaleUpdateCell(self._loss_scale) if self._drop_overflow_update else None


class DynamicLossScaleManager(LossScaleManager):
    """A scale that falls by `scale_factor` at an overflow, and rises after `scale_window` steps.

    Pass it to `Model` or `amp.build_train_network` as `loss_scale_manager`. Steps that overflow
    are left out, as the first few are while the scale falls from its high start.

    >>> manager = ms.DynamicLossScaleManager(1024.0, scale_factor=2, scale_window=2)
    >>> for overflow in True, False, False:
    ...     manager.update_loss_scale(overflow)
    ...     print(manager.get_loss_scale())
    512.0
    512.0
    1024.0
    """

    # The attributes that a backup keeps
    _resumed = "loss_scale", "_good_steps", "_bad_steps"

    def __init__(
        self, init_loss_scale: float = 2**24, scale_factor: float = 2, scale_window: int = 2000
    ) -> None:
        check.number(self, "init_loss_scale", init_loss_scale, 1)
        check.positive(self, "scale_factor", scale_factor)
        self.loss_scale, self.scale_factor = init_loss_scale, scale_factor
        self.scale_window = check.integer(self, "scale_window", scale_window, 1)
        self._good_steps = self._bad_steps = 0

    def get_loss_scale(self) -> float:
        """Return the present scale."""
        return self.loss_scale

    def update_loss_scale(self, overflow: bool) -> None:
        """Lower or raise the scale. A thousand overflows in a row raise RuntimeError."""
        self._good_steps = 0 if overflow else self._good_steps + 1
        self._bad_steps = self._bad_steps + 1 if overflow else 0
        if overflow:
            self.loss_scale = max(self.loss_scale / self.scale_factor, 1)
        elif self._good_steps % self.scale_window == 0:
            self.loss_scale *= self.scale_factor
        if self._bad_steps > _MAX_OVERFLOWS_IN_A_ROW:
            raise RuntimeError(check.rule(self, f"the last {self._bad_steps} steps all overflowed"))

    def get_update_cell(self) -> Cell:
        """Return a Cell that follows this policy."""
        return DynamicLossScaleUpdateCell(self.loss_scale, self.scale_factor, self.scale_window)
