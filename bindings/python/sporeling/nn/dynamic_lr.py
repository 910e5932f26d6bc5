"""Lists with a learning rate for each step."""

import math
from collections.abc import Sequence

from sporeling import _arguments as check

__all__ = [
    "cosine_decay_lr", "exponential_decay_lr", "inverse_decay_lr", "natural_exp_decay_lr",
    "piecewise_constant_lr", "polynomial_decay_lr", "warmup_lr",
]  # fmt: skip

# Each step takes an entry in a list.
_MOST_STEPS = 10**8


def _epochs(op: str, total_step: int, step_per_epoch: int, **span: int) -> list[int]:
    """Return the epoch of each step."""
    for name, count in {"total_step": total_step, "step_per_epoch": step_per_epoch, **span}.items():
        check.integer(op, name, count, 1)
    check.integer(op, "total_step", total_step, 1, _MOST_STEPS)
    return [step // step_per_epoch for step in range(total_step)]


def _periods(
    op: str, rate: float, decay: float, steps: int, per_epoch: int, period: int, is_stair: bool
) -> list[float]:
    """Return how many periods of decay each step has behind it."""
    check.positive(op, "learning_rate", rate)
    check.positive(op, "decay_rate", decay)
    check.typed(op, "is_stair", is_stair, bool)
    epochs = _epochs(op, steps, per_epoch, decay_epoch=period)
    return [epoch // period if is_stair else epoch / period for epoch in epochs]


def piecewise_constant_lr(milestone: Sequence[int], learning_rates: Sequence[float]) -> list[float]:
    """Return `learning_rates[i]` for the steps up to `milestone[i]`.

    The milestones count steps from the start, so the last one is the length of the list. An
    optimizer takes the list as its `learning_rate`, and raises once it is used up.

    >>> nn.piecewise_constant_lr([2, 5], [0.1, 0.01])
    [0.1, 0.1, 0.01, 0.01, 0.01]
    """
    op = "piecewise_constant_lr"
    check.typed(op, "milestone", milestone, list, tuple)
    if len(check.typed(op, "learning_rates", learning_rates, list, tuple)) != len(milestone):
        rule = f"each of {len(milestone)} milestones needs a rate, but got {len(learning_rates)}"
        raise ValueError(check.rule(op, rule))
    rates: list[float] = []
    for end, rate in zip(milestone, learning_rates, strict=True):
        count = check.integer(op, "milestone", end, max(len(rates), 1), _MOST_STEPS) - len(rates)
        rates += [check.number(op, "learning_rates", rate)] * count
    return rates


def exponential_decay_lr(
    learning_rate: float,
    decay_rate: float,
    total_step: int,
    step_per_epoch: int,
    decay_epoch: int,
    is_stair: bool = False,
) -> list[float]:
    """Return `learning_rate * decay_rate ** (epoch / decay_epoch)` for each step."""
    options = learning_rate, decay_rate, total_step, step_per_epoch, decay_epoch, is_stair
    return [learning_rate * decay_rate**p for p in _periods("exponential_decay_lr", *options)]


def natural_exp_decay_lr(
    learning_rate: float,
    decay_rate: float,
    total_step: int,
    step_per_epoch: int,
    decay_epoch: int,
    is_stair: bool = False,
) -> list[float]:
    """Return `learning_rate * exp(-decay_rate * epoch)`, falling every `decay_epoch` if stairs."""
    options = learning_rate, decay_rate, total_step, step_per_epoch, decay_epoch, is_stair
    periods = _periods("natural_exp_decay_lr", *options)
    return [learning_rate * math.exp(-decay_rate * p * decay_epoch) for p in periods]


def inverse_decay_lr(
    learning_rate: float,
    decay_rate: float,
    total_step: int,
    step_per_epoch: int,
    decay_epoch: int,
    is_stair: bool = False,
) -> list[float]:
    """Return `learning_rate / (1 + decay_rate * epoch / decay_epoch)` for each step."""
    options = learning_rate, decay_rate, total_step, step_per_epoch, decay_epoch, is_stair
    return [learning_rate / (1 + decay_rate * p) for p in _periods("inverse_decay_lr", *options)]


def cosine_decay_lr(
    min_lr: float, max_lr: float, total_step: int, step_per_epoch: int, decay_epoch: int
) -> list[float]:
    """Return rates that fall along half a cosine to `min_lr` at `decay_epoch`, and stay there."""
    op = "cosine_decay_lr"
    if check.number(op, "min_lr", min_lr, 0) >= check.positive(op, "max_lr", max_lr):
        raise ValueError(check.rule(op, f"'min_lr' must be below {max_lr}, but got {min_lr}"))
    return [
        min_lr + (max_lr - min_lr) / 2 * (1 + math.cos(math.pi * min(epoch / decay_epoch, 1)))
        for epoch in _epochs(op, total_step, step_per_epoch, decay_epoch=decay_epoch)
    ]


def polynomial_decay_lr(
    learning_rate: float,
    end_learning_rate: float,
    total_step: int,
    step_per_epoch: int,
    decay_epoch: int,
    power: float,
    update_decay_epoch: bool = False,
) -> list[float]:
    """Return rates that fall by a power law. `update_decay_epoch` moves the end on when reached."""
    op = "polynomial_decay_lr"
    fall = check.positive(op, "learning_rate", learning_rate)
    fall -= check.number(op, "end_learning_rate", end_learning_rate, 0)
    check.positive(op, "power", power)
    check.typed(op, "update_decay_epoch", update_decay_epoch, bool)

    def rate(epoch: int) -> float:
        periods = max(math.ceil(epoch / decay_epoch), 1) if update_decay_epoch else 1
        return fall * max(1 - epoch / (decay_epoch * periods), 0) ** power + end_learning_rate

    return list(map(rate, _epochs(op, total_step, step_per_epoch, decay_epoch=decay_epoch)))


def warmup_lr(
    learning_rate: float, total_step: int, step_per_epoch: int, warmup_epoch: int
) -> list[float]:
    """Return rates that rise evenly from zero to `learning_rate` at `warmup_epoch`."""
    check.number("warmup_lr", "learning_rate", learning_rate, 0)
    epochs = _epochs("warmup_lr", total_step, step_per_epoch, warmup_epoch=warmup_epoch)
    return [learning_rate * min(epoch, warmup_epoch) / warmup_epoch for epoch in epochs]
