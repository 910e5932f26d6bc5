"""Learning rates worked out by hand."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import sporeling as ms
from sporeling import Parameter, Tensor, nn
from sporeling.experimental import optim
from sporeling.experimental.optim import lr_scheduler as lr

# The list (with an epoch of two steps), the Cell, and the first rates of both.
SCHEDULES = [
    (nn.exponential_decay_lr(8, 0.25, 8, 2, 2), nn.ExponentialDecayLR(8, 0.25, 2), [8, 4, 2, 1]),
    (
        nn.natural_exp_decay_lr(1, 0.5, 8, 2, 2, True),
        nn.NaturalExpDecayLR(1, 0.5, 2, True),
        [1, 1, 1 / np.e, 1 / np.e],
    ),
    (nn.inverse_decay_lr(12, 2, 8, 2, 2), nn.InverseDecayLR(12, 2, 2), [12, 6, 4, 3]),
    (nn.cosine_decay_lr(1, 5, 10, 2, 3), nn.CosineDecayLR(1, 5, 3), [5, 4, 2, 1, 1]),
    (nn.polynomial_decay_lr(5, 1, 8, 2, 2, 2), nn.PolynomialDecayLR(5, 1, 2, 2), [5, 2, 1, 1]),
    (
        nn.polynomial_decay_lr(5, 1, 10, 2, 2, 1, True),
        nn.PolynomialDecayLR(5, 1, 2, 1, True),
        [5, 3, 1, 2, 1],
    ),
    (nn.warmup_lr(4, 8, 2, 2), nn.WarmUpLR(4, 2), [0, 2, 4, 4]),
]


@pytest.mark.parametrize(("listed", "cell", "rates"), SCHEDULES)
def test_lists_and_cells(listed, cell, rates):
    assert_allclose(listed, np.repeat(rates, 2))
    assert isinstance(cell, nn.LearningRateSchedule)
    assert_allclose([float(cell(Tensor(i, ms.int32))) for i in range(len(rates))], rates, 1e-6)


def test_piecewise_constant():
    assert nn.piecewise_constant_lr([2, 3], [0.5, 0.25]) == [0.5, 0.5, 0.25]
    with pytest.raises(ValueError):
        nn.piecewise_constant_lr([3, 2], [0.5, 0.25])


class Halving(lr.LRScheduler):
    def get_lr(self):
        return [rate / 2 if self.last_epoch > 0 else rate for rate in self._last_lr]


def optimizer():
    return optim.SGD([Parameter([0.0], "w")], 8.0)


def rates_of(optimizer, step, count, start=0.0):
    """Read the rates from the steps that the optimizer really takes."""
    places = [start]
    for i in range(count):
        optimizer((Tensor([-1.0]),))
        places.append(float(optimizer.parameters[0]))
        step(i)
    return np.diff(places)


@pytest.mark.parametrize(
    ("make", "rates"),
    [
        (lambda o: lr.StepLR(o, 2, 0.5), [8, 8, 4, 4, 2]),
        (lambda o: lr.ExponentialLR(o, 0.5), [8, 4, 2]),
        (lambda o: lr.MultiStepLR(o, [3, 1, 3], 0.5), [8, 4, 4, 1, 1]),
        (lambda o: lr.ConstantLR(o, 0.25, 2), [2, 2, 8, 8]),
        (lambda o: lr.LinearLR(o, 0.25, 1.0, 3), [2, 4, 6, 8, 8]),
        (lambda o: lr.PolynomialLR(o, 2, 2.0), [8, 2, 0, 0]),
        (lambda o: lr.LambdaLR(o, lambda epoch: epoch + 1), [8, 16, 24]),
        (lambda o: lr.MultiplicativeLR(o, lambda epoch: epoch + 1), [8, 16, 48]),
        (lambda o: lr.CosineAnnealingLR(o, 3), [8, 6, 2, 0, 2]),
        (lambda o: lr.CosineAnnealingWarmRestarts(o, 1, 3), [8, 8, 6, 2, 8]),
        (lambda o: lr.CyclicLR(o, 1, 5, 2, 1, "triangular2"), [1, 3, 5, 1, 2, 3]),
        (
            lambda o: lr.SequentialLR(o, [lr.ConstantLR(o, 0.25), lr.ExponentialLR(o, 0.5)], [2]),
            [2, 2, 8, 4],
        ),
        (Halving, [8, 4, 2]),
    ],
)
def test_schedulers(make, rates):
    scheduler = make(optimizer())
    assert_allclose(float(scheduler.get_last_lr()[0]), rates[0])
    found = rates_of(scheduler.optimizer, lambda _: scheduler.step(), len(rates))
    assert_allclose(found, rates, atol=1e-5)


@pytest.mark.parametrize(
    ("make", "rates"),
    [
        (lambda o: lr.StepLR(o, 2, 0.25), [8, 4, 0.5]),
        (lambda o: lr.CosineAnnealingLR(o, 3), [8, 3, 0.5]),
    ],
)
def test_schedulers_chain(make, rates):
    o = optimizer()
    both = lr.ExponentialLR(o, 0.5), make(o)
    assert_allclose(rates_of(o, lambda _: [each.step() for each in both], 3), rates)


def test_a_cosine_resumes_on_a_new_optimizer():
    o = optimizer()
    o.param_groups[0]["initial_lr"] = 8.0
    scheduler = lr.CosineAnnealingLR(o, 3, 4.0, last_epoch=1)
    assert_allclose(rates_of(o, lambda _: scheduler.step(), 4), [5, 4, 5, 7])


def chain(o, last):
    both = lr.StepLR(o, 2, 0.5, last), lr.ExponentialLR(o, 0.75, last)
    return SimpleNamespace(step=lambda: [scheduler.step() for scheduler in both])


def sequence(o, last):
    stages = [lr.ConstantLR(o, 0.5, 2), lr.MultiplicativeLR(o, lambda _: 0.75)]
    return lr.SequentialLR(o, stages, [2], last)


SCHEDULERS = [
    lambda o, last: lr.StepLR(o, 2, 0.5, last),
    lambda o, last: lr.MultiStepLR(o, [1, 4], 0.5, last),
    lambda o, last: lr.ConstantLR(o, 0.5, 5, last),
    lambda o, last: lr.LinearLR(o, 0.25, 1.0, 6, last),
    lambda o, last: lr.PolynomialLR(o, 9, 2.0, last),
    lambda o, last: lr.LambdaLR(o, lambda epoch: 1 / (1 + epoch), last),
    lambda o, last: lr.MultiplicativeLR(o, lambda epoch: 1 / epoch, last),
    lambda o, last: lr.CosineAnnealingLR(o, 6, 1.0, last),
    lambda o, last: lr.CosineAnnealingWarmRestarts(o, 2, 2, 1.0, last),
    lambda o, last: lr.CyclicLR(o, 1.0, 4.0, 3, last_epoch=last),
    Halving,
    chain,
    sequence,
]


def plateau(o, last):
    scheduler = lr.ReduceLROnPlateau(o, factor=0.5, patience=1, cooldown=2)
    return SimpleNamespace(step=lambda: scheduler.step(1.0))


def by_hand(o, last):
    group = o.param_groups[0]
    return SimpleNamespace(step=lambda: group.__setitem__("lr", float(group["lr"]) - 1))


def follow(o, scheduler, count):
    return rates_of(o, lambda _: scheduler.step(), count, float(o.parameters[0]))


@pytest.mark.parametrize("make", SCHEDULERS)
def test_last_epoch_resumes_on_a_new_optimizer(make):
    unbroken, resumed = optimizer(), optimizer()
    resumed.param_groups[0]["initial_lr"] = 8.0
    wanted = follow(unbroken, make(unbroken, -1), 8)[4:]
    assert_allclose(follow(resumed, make(resumed, 3), 4), wanted, 1e-4, 1e-5)


@pytest.mark.parametrize("epoch", [3, 4])
def test_last_epoch_resumes_from_the_rate_before_or_after_the_step(epoch):
    o = optim.SGD([Parameter([0.0], "w")], 8 * 0.5**epoch)
    o.param_groups[0]["initial_lr"] = 8.0
    assert_allclose(follow(o, lr.ExponentialLR(o, 0.5, 3), 2), [0.5, 0.25])


@pytest.mark.parametrize("as_file", [False, True])
@pytest.mark.parametrize("make", [*SCHEDULERS, plateau, by_hand])
def test_the_optimizers_checkpoint_resumes_its_schedule(make, as_file, tmp_path):
    unbroken, resumed = optimizer(), optimizer()
    first, second = make(unbroken, -1), make(resumed, -1)
    follow(unbroken, first, 4)
    if as_file:
        ms.save_checkpoint(unbroken, tmp_path / "o.ckpt")
        ms.load_checkpoint(tmp_path / "o.ckpt", resumed, True)
    else:
        resumed.load_state_dict(unbroken.state_dict())
    assert_allclose(follow(resumed, second, 4), follow(unbroken, first, 4))


@pytest.mark.parametrize(("last_epoch", "skipped"), [(2, 0), (-1, 3)])
def test_a_scheduler_that_is_made_after_loading(last_epoch, skipped):
    saved, loaded = optimizer(), optimizer()
    follow(saved, lr.ExponentialLR(saved, 0.5), 3)
    loaded.load_state_dict(saved.state_dict())
    scheduler = lr.ExponentialLR(loaded, 0.5, last_epoch)
    for _ in range(skipped):
        scheduler.step()
    assert_allclose(follow(loaded, scheduler, 2), [1, 0.5])


@pytest.mark.filterwarnings("error")
def test_a_checkpoint_need_not_hold_the_schedule():
    o = optimizer()
    lr.StepLR(o, 2)
    values = {name: Parameter([3.0], name) for name in ("w", "accum.w", "stat.w")}
    assert ms.load_param_into_net(o, values, True) == ([], [])
    assert o.load_state_dict(values) == ([], [])


def test_plateau():
    o, losses = optimizer(), [3, 2, 2, 2, 2, 2, 2, 2]
    scheduler = lr.ReduceLROnPlateau(o, factor=0.5, patience=1, cooldown=1, min_lr=3)
    assert_allclose(rates_of(o, lambda i: scheduler.step(losses[i]), 8), [8] * 4 + [4] * 3 + [3])


def test_a_long_cosine_rises_again_from_its_floor():
    scheduler = lr.CosineAnnealingLR(optimizer(), 100_000, 4.0)
    scheduler.step(100_000)
    for _ in range(1000):
        scheduler.step()
    assert_allclose(float(scheduler.get_last_lr()[0]), 6 - 2 * np.cos(np.pi / 100), 1e-6)
