"""The update rules that optimizers and their primitives share.

Each overwrites a weight and its states, and takes them first, then the gradient, then the
hyperparameters as numbers or 0-d tensors. Those with plural names take lists.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common._types import Scalar
from sporeling.common.sparse_tensor import RowTensor
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._numeric import INEXACT
from sporeling.ops.machinery._numeric import wide as wide

_Tensors = Sequence[Tensor]
Rule = Callable[..., object]


def require_inexact(owner: object, x: Tensor) -> None:
    """Refuse a weight or state of integers, which would truncate each step."""
    if x.dtype not in INEXACT:
        rule = f"weights and their states must have a floating dtype, but got {x.dtype}"
        raise TypeError(check.rule(owner, rule))


def store(target: Tensor, value: Tensor) -> Tensor:
    """Overwrite `target`, and return `value`, which may be of a wider dtype."""
    _core.assign(target, value)
    return value


def average(mean: Tensor, value: Tensor, keep: Scalar) -> Tensor:
    """Move a running mean towards `value`."""
    return store(mean, wide(mean) * keep + value * (1 - keep))


def norm(x: Tensor) -> Tensor:
    """Return the Euclidean norm of all the elements."""
    return _core.norm(wide(x), None, False, 1, 0)


def check_nesterov(owner: object, nesterov: bool, momentum: float, dampening: float) -> None:
    """Refuse Nesterov's form where it is not defined."""
    if nesterov and (momentum <= 0 or dampening != 0):
        rule = f"'nesterov' needs momentum and no dampening, but got {momentum} and {dampening}"
        raise ValueError(check.rule(owner, rule))


def sgd(
    weights: _Tensors,
    accumulators: _Tensors,
    unstarted: _Tensors,
    gradients: _Tensors,
    rate: Scalar,
    momentum: Scalar,
    dampening: float,
    nesterov: bool,
    decay: Scalar,
    scale: Scalar,
) -> None:
    """Momentum whose first step, which `unstarted` marks with ones, is not dampened."""
    if not weights:
        return
    marker = unstarted[0]
    gain: Any = 1.0
    if dampening and marker.size:
        gain = _core.where((marker[(0,) * marker.ndim] > 0) | (momentum == 0), 1.0, 1 - dampening)
    _core.momentum_step(
        weights, accumulators, gradients, rate, momentum, gain, decay, scale, nesterov
    )
    # The markers are as large as the weights, so they are cleared only if something wrote them.
    if getattr(marker, "_cleared_at", None) != (marker._address, marker._version):
        for x in unstarted:
            _core.assign(x, x * (momentum == 0))
        marker.__dict__["_cleared_at"] = marker._address, marker._version


def adam_weight_decay(
    weights: _Tensors,
    means: _Tensors,
    squares: _Tensors,
    gradients: _Tensors,
    rate: Scalar,
    beta1: Scalar,
    beta2: Scalar,
    eps: Scalar,
    decay: Scalar,
) -> None:
    """Adam with decoupled decay and no bias correction."""
    shrink = 1 - rate * decay
    _core.adam_step(
        weights, means, squares, gradients, rate, beta1, beta2, eps, shrink, 0.0, 1.0, False
    )


def amsgrad(
    w: Tensor,
    m: Tensor,
    v: Tensor,
    peak: Tensor,
    g: Tensor,
    rate: Scalar,
    b1: Scalar,
    b2: Scalar,
    eps: Scalar,
) -> None:
    """Adam that divides by the largest mean square so far."""
    g = wide(g)
    largest = store(peak, _core.maximum(peak, average(v, g * g, b2)))
    store(w, w - rate * average(m, g, b1) / (_core.sqrt(largest) + eps))


def adamax(
    w: Tensor,
    m: Tensor,
    v: Tensor,
    g: Tensor,
    rate: Scalar,
    b1: Scalar,
    b2: Scalar,
    eps: Scalar,
    least: Scalar = 0,
) -> None:
    """Adam in the maximum norm. `least` is added to the gradient's size, and `eps` to the norm."""
    g = wide(g)
    peak = store(v, _core.maximum(v * b2, abs(g) + least))
    store(w, w - rate * average(m, g, b1) / (peak + eps))


def lamb(
    w: Tensor,
    m: Tensor,
    v: Tensor,
    g: Tensor,
    rate: Scalar,
    b1: Scalar,
    b2: Scalar,
    eps: Scalar,
    decay: Scalar,
    step: Scalar,
) -> None:
    """Adam with decoupled decay, times the ratio of the weight's norm to the update's."""
    g = wide(g)
    mean = average(m, g, b1) / (1 - b1**step)
    square = average(v, g * g, b2) / (1 - b2**step)
    update = mean / (_core.sqrt(square) + eps) + wide(w) * decay
    weight_norm, update_norm = norm(w), norm(update)
    trust = _core.where((weight_norm > 0) & (update_norm > 0), weight_norm / update_norm, 1.0)
    store(w, w - update * (rate * _core.clamp(trust, 0.0, 10.0)))


def adagrad(
    w: Tensor, total: Tensor, g: Tensor, rate: Scalar, eps: Scalar, update: bool, least: Scalar = 0
) -> None:
    """Divide by the root of the sum of the squared gradients and `least`, plus `eps`."""
    g = wide(g)
    total = store(total, total + g * g) if update else wide(total)
    store(w, w - rate * g / (_core.sqrt(total + least if least else total) + eps))


def _shrunk(x: Tensor, amount: Scalar) -> Tensor:
    return _core.sign(x) * _core.relu(abs(x) - amount)


def proximal_descent(w: Tensor, g: Tensor, rate: Scalar, l1: Scalar, l2: Scalar) -> None:
    """A plain step, and then the pull of both penalties towards zero."""
    store(w, _shrunk(wide(w) - rate * g, rate * l1) / (1 + rate * l2))


def proximal_adagrad(
    w: Tensor, total: Tensor, g: Tensor, rate: Scalar, l1: Scalar, l2: Scalar
) -> None:
    """`proximal_descent` with Adagrad's rate for each element."""
    g = wide(g)
    proximal_descent(w, g, rate * _core.rsqrt(store(total, total + g * g)), l1, l2)


def dual_averaging(
    w: Tensor,
    total: Tensor,
    squares: Tensor,
    g: Tensor,
    rate: Scalar,
    l1: Scalar,
    l2: Scalar,
    step: Scalar,
) -> None:
    """Adagrad that computes the weight afresh from the sums of the gradients and their squares."""
    g = wide(g)
    pull = _shrunk(store(total, total + g), l1 * step)
    store(w, -rate * pull / (l2 * step * rate + _core.sqrt(store(squares, squares + g * g))))


def ftrl(
    w: Tensor,
    total: Tensor,
    linear: Tensor,
    g: Tensor,
    rate: Scalar,
    l1: Scalar,
    l2: Scalar,
    power: Scalar,
    shrinkage: float = 0.0,
) -> None:
    """Follow the regularized leader."""
    g = wide(g)
    before = wide(total) ** -power
    after = store(total, total + g * g) ** -power
    pull = store(linear, linear + g + (2 * shrinkage - (after - before) / rate) * w)
    store(w, _core.where(abs(pull) <= l1, 0.0, -_shrunk(pull, l1) / (after / rate + 2 * l2)))


def adadelta(
    w: Tensor, squares: Tensor, moves: Tensor, g: Tensor, rate: Scalar, rho: Scalar, eps: Scalar
) -> None:
    """Scale the gradient by the root mean square of the updates over that of the gradients."""
    g = wide(g)
    update = g * _core.sqrt(wide(moves) + eps) * _core.rsqrt(average(squares, g * g, rho) + eps)
    average(moves, update * update, rho)
    store(w, w - rate * update)


def spread(squares: Tensor, means: Tensor | None, g: Tensor, keep: Scalar) -> Tensor:
    """Update the running mean square, and return it, less the squared mean if that is kept."""
    square = average(squares, g * g, keep)
    return square if means is None else square - _core.square(average(means, g, keep))


def rmsprop(
    w: Tensor,
    squares: Tensor,
    moment: Tensor,
    g: Tensor,
    rate: Scalar,
    keep: Scalar,
    momentum: Scalar,
    eps: Scalar,
    means: Tensor | None = None,
) -> None:
    """Divide by the running root mean square, or by the deviation if there are `means`."""
    g = wide(g)
    move = rate * g * _core.rsqrt(spread(squares, means, g, keep) + eps)
    store(w, w - store(moment, moment * momentum + move))


def sparse_rmsprop(w: Tensor, squares: Tensor, moment: Tensor, g: Tensor, *options: Scalar) -> None:
    """`rmsprop` that keeps the mean square of an element whose gradient is zero."""
    rate, keep, momentum, eps = options
    kept = _core.where(g == 0, 1.0, _core.full_like(g, keep))
    rmsprop(w, squares, moment, g, rate, kept, momentum, eps)


def check_rprop(owner: object, etas: Sequence[float], step_sizes: Sequence[float]) -> None:
    """Require a factor below 1 and one above, and a least and a greatest step."""
    for name, pair in ("etas", etas), ("step_sizes", step_sizes):
        if len(check.typed(owner, name, pair, tuple)) != 2 or pair[0] > pair[1]:
            raise ValueError(check.rule(owner, f"'{name}' must be (less, more), but got {pair}"))
    if not 0 < etas[0] < 1 < etas[1]:
        raise ValueError(check.rule(owner, f"'etas' must be in (0, 1) and above 1, but got {etas}"))


def rprop(
    w: Tensor,
    previous: Tensor,
    size: Tensor,
    g: Tensor,
    rate: Scalar,
    factors: Sequence[float],
    limits: Sequence[float],
    first: Tensor,
) -> None:
    """Step by the gradient's sign, further while it stays and shorter when it turns."""
    agreement = _core.sign(g) * _core.sign(previous)
    factor = _core.where(agreement > 0, factors[1], _core.where(agreement < 0, factors[0], 1.0))
    length = store(size, _core.clamp(_core.where(first, rate, size) * factor, *limits))
    store(w, w - length * _core.sign(store(previous, _core.where(agreement < 0, 0.0, g))))


def asgd(w: Tensor, mean: Tensor, g: Tensor, rate: Scalar, lambd: float, share: Scalar) -> None:
    """A plain step with decay, after which `mean` moves by `share` towards the weight."""
    moved = store(w, wide(w) * (1 - lambd * rate) - rate * g)
    store(mean, _core.where(share == 1, moved, mean + (moved - mean) * share))


def lars(
    w: Tensor,
    g: Tensor,
    weight_norm: Tensor,
    gradient_norm: Tensor,
    decay: Scalar,
    rate: Scalar,
    eps: float,
    coefficient: float,
    clip: bool,
) -> Tensor:
    """Return the decayed gradient, scaled to a share of the weight's norm. Nothing is written."""
    trust = coefficient * weight_norm / (gradient_norm + decay * weight_norm + eps)
    trust = _core.where((weight_norm > 0) & (gradient_norm > 0), trust, 1.0)
    factor = _core.minimum(trust / rate, 1) if clip else trust
    return _core.cast((wide(g) + decay * wide(w)) * factor, g.dtype)


@contextlib.contextmanager
def picked_rows(targets: _Tensors, rows: Tensor) -> Iterator[_Tensors]:
    """Give copies of the distinct `rows` of each target, and write them back afterwards."""
    tables = list(map(_core.stop_gradient, targets))
    picked = [_core.gather(table, [rows], 0, False, False) for table in tables]
    yield picked
    for table, updated in zip(tables, picked, strict=True):
        _core.scatter_into(table, [rows], updated, 0, False, False, "assign")


def on_rows(rule: Rule, targets: _Tensors, g: Tensor, indices: Tensor, *options: Scalar) -> None:
    """Apply `rule` to the rows of `targets` at `indices`. The gradients of one row are summed."""
    rows, sums = _core.merge_rows(indices, wide(g), len(targets[0]))
    with picked_rows(targets, rows) as picked:
        rule(*picked, sums, *options)


def lazy_adam(
    w: Tensor,
    m: Tensor,
    v: Tensor,
    g: RowTensor,
    rate: Scalar,
    beta1: Scalar,
    beta2: Scalar,
    eps: Scalar,
    decay: Scalar,
    scale: Scalar,
    nesterov: bool,
) -> None:
    """Adam on the rows that `g` holds."""
    rows, values = g._merged()._rows()
    if w.device == "CPU":
        _core.adam_row_step(w, m, v, values, rows, rate, beta1, beta2, eps, decay, scale, nesterov)
        return
    # The tables stay on their device.
    with picked_rows((w, m, v), rows) as (w, m, v):
        _core.adam_step(
            [w], [m], [v], [values], rate, beta1, beta2, eps, 1.0, decay, scale, nesterov
        )
