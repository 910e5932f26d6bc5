"""Cells that give the learning rate for a step, counted from 0."""

import math

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common.tensor import Tensor
from sporeling.nn.cell import Cell

__all__ = [
    "CosineDecayLR", "ExponentialDecayLR", "InverseDecayLR", "LearningRateSchedule",
    "NaturalExpDecayLR", "PolynomialDecayLR", "WarmUpLR",
]  # fmt: skip


def _share(global_step: Tensor, steps: int) -> Tensor:
    return _core.cast(Tensor(global_step), mstype.float32) / steps


class LearningRateSchedule(Cell):
    """The base of schedules. `construct` takes the step as a Tensor, and returns the rate.

    An optimizer takes a schedule as its `learning_rate`, and calls it before each update with
    `global_step`: int32 of shape (1,), which starts at 0. The result holds one number.

    >>> class Halving(nn.learning_rate_schedule.LearningRateSchedule):
    ...     def construct(self, global_step):
    ...         return 0.5 ** global_step.float()
    >>> optimizer = nn.SGD([Parameter([1.0], "w")], Halving())
    >>> _ = optimizer((Tensor([1.0]),))
    >>> round(optimizer.get_lr().item(), 4)
    0.5
    """

    def construct(self, global_step: Tensor) -> Tensor:
        """Return the rate for `global_step`."""
        raise NotImplementedError(check.rule(self, "the method 'construct' must be defined"))


class _Decay(LearningRateSchedule):
    def __init__(
        self, learning_rate: float, decay_rate: float, decay_steps: int, is_stair: bool = False
    ) -> None:
        super().__init__()
        self.learning_rate = check.positive(self, "learning_rate", learning_rate)
        self.decay_rate = check.positive(self, "decay_rate", decay_rate)
        self.decay_steps = check.integer(self, "decay_steps", decay_steps, 1)
        self.is_stair = check.typed(self, "is_stair", is_stair, bool)

    def _periods(self, global_step: Tensor) -> Tensor:
        periods = _share(global_step, self.decay_steps)
        return _core.floor(periods) if self.is_stair else periods


class ExponentialDecayLR(_Decay):
    """`learning_rate * decay_rate ** p`, where p is `step / decay_steps`, whole if `is_stair`."""

    def construct(self, global_step: Tensor) -> Tensor:
        """Return the rate for `global_step`."""
        return self.learning_rate * self.decay_rate ** self._periods(global_step)


class NaturalExpDecayLR(_Decay):
    """`learning_rate * exp(-decay_rate * step)`, falling every `decay_steps` if `is_stair`."""

    def construct(self, global_step: Tensor) -> Tensor:
        """Return the rate for `global_step`."""
        steps = self._periods(global_step) * self.decay_steps
        return self.learning_rate * _core.exp(-self.decay_rate * steps)


class InverseDecayLR(_Decay):
    """`learning_rate / (1 + decay_rate * p)`, with p as in `ExponentialDecayLR`."""

    def construct(self, global_step: Tensor) -> Tensor:
        """Return the rate for `global_step`."""
        return self.learning_rate / (1 + self.decay_rate * self._periods(global_step))


class CosineDecayLR(LearningRateSchedule):
    """Falls along half a cosine from `max_lr` to `min_lr` at `decay_steps`, and stays there."""

    def __init__(self, min_lr: float, max_lr: float, decay_steps: int) -> None:
        super().__init__()
        self.min_lr = check.number(self, "min_lr", min_lr, 0)
        self.max_lr = check.positive(self, "max_lr", max_lr)
        self.decay_steps = check.integer(self, "decay_steps", decay_steps, 1)
        if min_lr >= max_lr:
            raise ValueError(check.rule(self, f"'min_lr' must be below {max_lr}, but got {min_lr}"))

    def construct(self, global_step: Tensor) -> Tensor:
        """Return the rate for `global_step`."""
        angle = math.pi * _core.minimum(_share(global_step, self.decay_steps), 1)
        return self.min_lr + (self.max_lr - self.min_lr) / 2 * (1 + _core.cos(angle))


class PolynomialDecayLR(LearningRateSchedule):
    """Falls by a power law until `decay_steps`, which `update_decay_steps` moves on each time.

    The rate is `(learning_rate - end_learning_rate) * (1 - step / decay_steps) ** power` above
    `end_learning_rate`, where it then stays. With `update_decay_steps`, the end is instead the
    next multiple of `decay_steps`.

    >>> schedule = nn.PolynomialDecayLR(1.0, 0.2, decay_steps=4, power=2.0)
    >>> [round(schedule(Tensor(step)).item(), 4) for step in (0, 2, 4, 6)]
    [1.0, 0.4, 0.2, 0.2]
    """

    def __init__(
        self,
        learning_rate: float,
        end_learning_rate: float,
        decay_steps: int,
        power: float,
        update_decay_steps: bool = False,
    ) -> None:
        super().__init__()
        self.learning_rate = check.positive(self, "learning_rate", learning_rate)
        self.end_learning_rate = check.number(self, "end_learning_rate", end_learning_rate, 0)
        self.decay_steps = check.integer(self, "decay_steps", decay_steps, 1)
        self.power = check.positive(self, "power", power)
        self.update_decay_steps = check.typed(self, "update_decay_steps", update_decay_steps, bool)

    def construct(self, global_step: Tensor) -> Tensor:
        """Return the rate for `global_step`."""
        done = _share(global_step, self.decay_steps)
        if self.update_decay_steps:
            done = done / _core.maximum(_core.ceil(done), 1)
        fall = self.learning_rate - self.end_learning_rate
        return fall * _core.relu(1 - done) ** self.power + self.end_learning_rate


class WarmUpLR(LearningRateSchedule):
    """Rises evenly from zero to `learning_rate` at `warmup_steps`, and stays there.

    Pass it as an optimizer's `learning_rate`. The first update, at step 0, has a rate of zero.

    >>> schedule = nn.WarmUpLR(0.5, warmup_steps=4)
    >>> [schedule(Tensor(step)).item() for step in (0, 1, 4, 9)]
    [0.0, 0.125, 0.5, 0.5]
    """

    def __init__(self, learning_rate: float, warmup_steps: int) -> None:
        super().__init__()
        self.learning_rate = check.number(self, "learning_rate", learning_rate, 0)
        self.warmup_steps = check.integer(self, "warmup_steps", warmup_steps, 1)

    def construct(self, global_step: Tensor) -> Tensor:
        """Return the rate for `global_step`."""
        return self.learning_rate * _core.minimum(_share(global_step, self.warmup_steps), 1)
