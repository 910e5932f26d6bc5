"""Schedulers, whose `step` sets the rate of each of an optimizer's groups for the next epoch."""

import bisect
import math
from collections.abc import Callable, Sequence
from typing import Any, SupportsFloat

from sporeling import _arguments as check
from sporeling.common import dtype as mstype
from sporeling.common.parameter import Parameter
from sporeling.common.tensor import Tensor
from sporeling.experimental.optim.optimizer import Optimizer
from sporeling.nn.optim._state import KeptNumber, keep_progress

__all__ = [
    "ConstantLR", "CosineAnnealingLR", "CosineAnnealingWarmRestarts", "CyclicLR", "ExponentialLR",
    "LRScheduler", "LambdaLR", "LinearLR", "MultiStepLR", "MultiplicativeLR", "PolynomialLR",
    "ReduceLROnPlateau", "SequentialLR", "StepLR",
]  # fmt: skip


_Rate = Tensor | float
_ByGroup = float | Sequence[float]
_Lambda = Callable[[int], _Rate]


def _are_close(rates: Sequence[_Rate], others: Sequence[_Rate]) -> bool:
    pairs = zip(rates, others, strict=True)
    return all(math.isclose(float(a), float(b), rel_tol=2e-7) for a, b in pairs)


class _Rates:
    def __init__(self, optimizer: Optimizer) -> None:
        self.optimizer = check.typed(self, "optimizer", optimizer, Optimizer)

    def _keep(self, dtype: mstype.Type, **numbers: float) -> None:
        """Set attributes that the optimizer holds too, so that its checkpoints resume this."""
        optimizer = self.optimizer
        for name, number in numbers.items():
            value = Tensor(number, dtype, device="CPU")
            path = f"scheduler{optimizer._scheduler_count}_{name}"
            setattr(self, name, keep_progress(optimizer, path, value))
        optimizer._scheduler_count += 1

    @property
    def _last_lr(self) -> list[Tensor]:
        return [Tensor(group["lr"]) for group in self.optimizer.param_groups]

    def get_last_lr(self) -> list[Tensor]:
        """Return the present rate of each group."""
        return self._last_lr

    def _set(self, rates: Sequence[_Rate]) -> None:
        optimizer = self.optimizer
        for group, kept, rate in zip(optimizer.param_groups, optimizer.lrs, rates, strict=True):
            group["lr"] = kept.set_data(rate)

    def _per_group(self, name: str, value: object) -> list[Any]:
        count = len(self.optimizer.param_groups)
        values = list(value) if isinstance(value, list | tuple) else [value] * count
        if len(values) != count:
            rule = f"'{name}' needs a value for each of {count} groups, but got {len(values)}"
            raise ValueError(check.rule(self, rule))
        return values


class LRScheduler(_Rates):
    """The base of schedulers. A subclass gives `get_lr`.

    The optimizer's checkpoints hold its progress. To resume by `last_epoch` instead, each group
    needs 'initial_lr'.
    """

    last_epoch: Parameter
    # Whether a rate can be had only from the one before it
    _is_cumulative = True

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        super().__init__(optimizer)
        groups = optimizer.param_groups
        for group, saved in zip(groups, optimizer._initial_rates, strict=False):
            if "initial_lr" not in group and saved >= 0 and isinstance(group["lr"], Parameter):
                # The optimizer was loaded from a run that had a scheduler.
                group["initial_lr"] = Tensor(saved)
                if last_epoch == -1:
                    group["lr"].set_data(saved)
        for group in groups:
            if last_epoch == -1:
                group.setdefault("initial_lr", Tensor(group["lr"]))
            elif "initial_lr" not in group:
                raise KeyError(check.rule(self, "to resume, each group must have 'initial_lr'"))
        self.base_lrs = [group["initial_lr"] for group in groups]
        for saved, base in zip(optimizer._initial_rates, self.base_lrs, strict=False):
            saved.set_data(base)
        self._keep(mstype.float32, last_epoch=last_epoch)
        present = list(map(float, self._last_lr))
        if last_epoch == -1:
            self.step()
        elif _are_close(present, self.base_lrs) or present == optimizer._caught_up_rates:
            self._catch_up(last_epoch + 1)
            optimizer._caught_up_rates = list(map(float, self._last_lr))
        else:
            self._resume(last_epoch + 1)

    def _catch_up(self, epoch: int) -> None:
        """Go to `epoch` from rates on which this scheduler has not acted yet."""
        first = 0 if self._is_cumulative else epoch
        self.last_epoch.set_data(first - 1)
        for _ in range(first, epoch + 1):
            self.step()

    def _resume(self, epoch: int) -> None:
        """Go to `epoch` from rates that were saved with it, or with the one before."""
        self.step()

    def get_lr(self) -> Sequence[_Rate]:
        """Return the rate of each group for `last_epoch`."""
        return [self._rate(i, float(self.last_epoch)) for i in range(len(self.base_lrs))]

    def _rate(self, group: int, epoch: float) -> _Rate:
        raise NotImplementedError(check.rule(self, "the method 'get_lr' must be defined"))

    def _get_closed_form_lr(self) -> Sequence[_Rate]:
        return self.get_lr()

    def step(self, epoch: float | None = None) -> None:
        """Go on by one epoch, or jump to `epoch`."""
        self.last_epoch.set_data(self.last_epoch + 1 if epoch is None else epoch)
        self._set(self.get_lr() if epoch is None else self._get_closed_form_lr())


class _Factor(LRScheduler):
    """Multiplies the present rates by the change of `_factor`, so that several can be chained."""

    # Only the part of a rate above this is multiplied.
    eta_min = 0.0

    def _factor(self, epoch: float) -> float:
        raise NotImplementedError

    def _rate(self, group: int, epoch: float) -> _Rate:
        before = self._factor(epoch - 1) if epoch else 1
        base, present = self.base_lrs[group], self.optimizer.param_groups[group]["lr"]
        # A rate that nothing else has changed is computed afresh, so that rounding cannot add up.
        if not before or present == self._scaled(base, before):
            return self._scaled(base, self._factor(epoch))
        return self._scaled(present, self._factor(epoch) / before)

    def _get_closed_form_lr(self) -> Sequence[_Rate]:
        return [self._scaled(base, self._factor(float(self.last_epoch))) for base in self.base_lrs]

    def _catch_up(self, epoch: int) -> None:
        if type(self).get_lr is not LRScheduler.get_lr:
            super()._catch_up(epoch)
            return
        self.last_epoch.set_data(epoch)
        self._set([self._scaled(rate, self._factor(epoch)) for rate in self._last_lr])

    def _resume(self, epoch: int) -> None:
        wanted = [self._scaled(base, self._factor(epoch)) for base in self.base_lrs]
        self.step(epoch if _are_close(self._last_lr, wanted) else None)

    def _scaled(self, rate: _Rate, factor: float) -> _Rate:
        return self.eta_min + (rate - self.eta_min) * factor


class StepLR(_Factor):
    """Multiplies the rates by `gamma` every `step_size` epochs."""

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self.step_size = check.integer(self, "step_size", step_size, 1)
        self.gamma = check.number(self, "gamma", gamma)
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: float) -> float:
        return self.gamma ** (epoch // self.step_size)


class ExponentialLR(StepLR):
    """Multiplies the rates by `gamma` in every epoch."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        super().__init__(optimizer, 1, gamma, last_epoch)


class MultiStepLR(_Factor):
    """Multiplies the rates by `gamma` at each of `milestones`."""

    def __init__(
        self, optimizer: Optimizer, milestones: list[int], gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self.milestones = sorted(check.integer(self, "milestones", epoch) for epoch in milestones)
        self.gamma = check.number(self, "gamma", gamma)
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: float) -> float:
        return self.gamma ** bisect.bisect(self.milestones, epoch)


class ConstantLR(_Factor):
    """Multiplies the rates by `factor` for the first `total_iters` epochs."""

    def __init__(
        self,
        optimizer: Optimizer,
        factor: float = 1 / 3,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        self.factor, self.total_iters = check.number(self, "factor", factor, 0, 1), total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: float) -> float:
        return self.factor if epoch < self.total_iters else 1


class LinearLR(_Factor):
    """Multiplies the rates by a factor that moves evenly over `total_iters` epochs."""

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        check.positive(self, "start_factor", start_factor)
        self.start_factor = check.number(self, "start_factor", start_factor, 0, 1)
        self.end_factor = check.number(self, "end_factor", end_factor, 0, 1)
        self.total_iters = check.integer(self, "total_iters", total_iters, 1)
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: float) -> float:
        done = min(epoch / self.total_iters, 1)
        return self.start_factor + (self.end_factor - self.start_factor) * done


class PolynomialLR(_Factor):
    """Lowers the rates to zero at `total_iters`, by a power law."""

    def __init__(
        self, optimizer: Optimizer, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1
    ) -> None:
        self.total_iters = check.integer(self, "total_iters", total_iters, 1)
        self.power = check.number(self, "power", power)
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: float) -> float:
        return max(1 - epoch / self.total_iters, 0) ** self.power


class LambdaLR(LRScheduler):
    """Sets each rate to its first value times `lr_lambda(epoch)`, which may be a list by group."""

    _is_cumulative = False

    def __init__(
        self, optimizer: Optimizer, lr_lambda: _Lambda | Sequence[_Lambda], last_epoch: int = -1
    ) -> None:
        _Rates.__init__(self, optimizer)
        self.lr_lambdas = self._per_group("lr_lambda", lr_lambda)
        super().__init__(optimizer, last_epoch)

    def _rate(self, group: int, epoch: float) -> _Rate:
        return self.base_lrs[group] * self.lr_lambdas[group](int(epoch))


class MultiplicativeLR(LambdaLR):
    """Multiplies the rates by `lr_lambda(epoch)` in each epoch after the first."""

    _is_cumulative = True

    def _rate(self, group: int, epoch: float) -> _Rate:
        factor = self.lr_lambdas[group](int(epoch)) if epoch else 1
        return self.optimizer.param_groups[group]["lr"] * factor


def _cosine(share: float) -> float:
    """Fall from 1 at a `share` of 0 to 0 at 1."""
    return (1 + math.cos(math.pi * share)) / 2


class CosineAnnealingLR(_Factor):
    """Moves the rates along a cosine that reaches `eta_min` at `T_max`."""

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        self.T_max = check.integer(self, "T_max", T_max, 1)
        self.eta_min = check.number(self, "eta_min", eta_min)
        super().__init__(optimizer, last_epoch)

    def _resume(self, epoch: int) -> None:
        self.step(epoch)

    def _factor(self, epoch: float) -> float:
        return _cosine(epoch / self.T_max)


class CosineAnnealingWarmRestarts(LRScheduler):
    """Lowers the rates along half a cosine in `T_0` epochs, then again `T_mult` times as slowly."""

    _is_cumulative = False

    def __init__(
        self,
        optimizer: Optimizer,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0,
        last_epoch: int = -1,
    ) -> None:
        self.T_0 = check.integer(self, "T_0", T_0, 1)
        self.T_mult = check.integer(self, "T_mult", T_mult, 1)
        self.eta_min = check.number(self, "eta_min", eta_min)
        super().__init__(optimizer, last_epoch)

    def _rate(self, group: int, epoch: float) -> _Rate:
        period = self.T_0
        while self.T_mult > 1 and epoch >= period:
            epoch, period = epoch - period, period * self.T_mult
        height = self.base_lrs[group] - self.eta_min
        return self.eta_min + height * _cosine(epoch % period / period)


class CyclicLR(LRScheduler):
    """Moves the rates up and down between `base_lr` and `max_lr`. `mode` lowers the peaks."""

    _is_cumulative = False

    def __init__(
        self,
        optimizer: Optimizer,
        base_lr: _ByGroup,
        max_lr: _ByGroup,
        step_size_up: int = 2000,
        step_size_down: int | None = None,
        mode: str = "triangular",
        gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        last_epoch: int = -1,
    ) -> None:
        _Rates.__init__(self, optimizer)
        self._lows = self._per_group("base_lr", base_lr)
        self.max_lrs = self._per_group("max_lr", max_lr)
        self._up = check.positive(self, "step_size_up", step_size_up)
        self._down = step_size_down or step_size_up
        if scale_fn is None:
            check.one_of(self, "mode", mode, ["triangular", "triangular2", "exp_range"])
        self.mode, self.gamma, self.scale_fn, self.scale_mode = mode, gamma, scale_fn, scale_mode
        super().__init__(optimizer, last_epoch)

    def _rate(self, group: int, epoch: float) -> _Rate:
        cycles, place = divmod(epoch, self._up + self._down)
        height = min(place / self._up, 1 - (place - self._up) / self._down)
        if self.scale_fn is not None:
            height *= self.scale_fn(cycles + 1 if self.scale_mode == "cycle" else epoch)
        elif self.mode != "triangular":
            height *= 0.5**cycles if self.mode == "triangular2" else self.gamma**epoch
        return self._lows[group] + (self.max_lrs[group] - self._lows[group]) * height


class SequentialLR(_Rates):
    """Follows each of `schedulers` in turn, changing at `milestones`."""

    last_epoch = KeptNumber(int)

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:
        super().__init__(optimizer)
        foreign = any(scheduler.optimizer is not optimizer for scheduler in schedulers)
        if foreign or len(milestones) != len(schedulers) - 1:
            rule = "the schedulers must be this optimizer's, with a milestone between each two"
            raise ValueError(check.rule(self, rule))
        self._schedulers, self._starts = schedulers, [0, *milestones]
        # `step` jumps to an epoch, which only a closed form can do from any rate.
        jumps = all(isinstance(s, _Factor) or not s._is_cumulative for s in schedulers)
        self._keep(mstype.int64, last_epoch=last_epoch if jumps else -1)
        for _ in range(self.last_epoch, last_epoch + 1):
            self.step()

    def step(self) -> None:
        """Go on by one epoch."""
        self.last_epoch += 1
        turn = bisect.bisect(self._starts, self.last_epoch) - 1
        self._schedulers[turn].step(self.last_epoch - self._starts[turn])


class ReduceLROnPlateau(_Rates):
    """Multiplies the rates by `factor` after over `patience` epochs without a better metric."""

    best, wait = KeptNumber(float), KeptNumber(int)
    cooldown_counter, last_epoch = KeptNumber(int), KeptNumber(int)

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: _ByGroup = 0,
        eps: float = 1e-8,
    ) -> None:
        super().__init__(optimizer)
        if check.number(self, "factor", factor) >= 1:
            raise ValueError(check.rule(self, f"'factor' must be below 1, but got {factor}"))
        self._sign = 1 if check.one_of(self, "mode", mode, ["min", "max"]) == "max" else -1
        self.threshold_mode = check.one_of(self, "threshold_mode", threshold_mode, ["rel", "abs"])
        self.factor, self.patience, self.threshold = factor, patience, threshold
        self.cooldown, self.eps, self.min_lrs = cooldown, eps, self._per_group("min_lr", min_lr)
        worst = -self._sign * math.inf
        self._keep(mstype.float64, best=worst, wait=0, cooldown_counter=0, last_epoch=0)

    def step(self, metrics: SupportsFloat) -> None:
        """Take note of an epoch's metric."""
        margin = self._sign * self.threshold
        bar = self.best * (1 + margin) if self.threshold_mode == "rel" else self.best + margin
        self.last_epoch += 1
        self.wait += 1
        if self._sign * (float(metrics) - bar) > 0:
            self.best, self.wait = float(metrics), 0
        if self.cooldown_counter:
            self.cooldown_counter, self.wait = self.cooldown_counter - 1, 0
        if self.wait > self.patience:
            self.cooldown_counter, self.wait = self.cooldown, 0
            self._set(list(map(self._lowered, map(float, self._last_lr), self.min_lrs)))

    def _lowered(self, rate: float, least: float) -> float:
        lower = max(rate * self.factor, least)
        return lower if rate - lower > self.eps else rate
