"""The update rules that optimizers and their primitives share.

Each overwrites a weight and its states, and takes them first, then the gradient, then the
hyperparameters as numbers or 0-d tensors. Those with plural names take lists.
"""

from collections.abc import Sequence
from typing import Any

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common.tensor import Tensor

_Tensors = Sequence[Tensor]


def store(target: Tensor, value: Tensor) -> Tensor:
    """Overwrite `target`, and return `value`, which may be of a wider dtype."""
    _core.assign(target, value)
    return value


def wide(x: Tensor) -> Tensor:
    """Return a half-precision tensor as float32, in which squares and epsilons survive."""
    return _core.cast(x, mstype.float32) if x.dtype.itemsize == 2 else x


def average(mean: Tensor, value: Tensor, keep: Any) -> Tensor:
    """Move a running mean towards `value`."""
    return store(mean, wide(mean) * keep + value * (1 - keep))


def norm(x: Tensor) -> Tensor:
    """Return the Euclidean norm of all the elements."""
    return _core.sqrt(_core.sum(_core.square(wide(x)), None, False))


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
    rate: Any,
    momentum: Tensor,
    dampening: float,
    nesterov: bool,
    decay: Any,
    scale: Any,
) -> None:
    """Momentum whose first step, which `unstarted` marks with ones, is not dampened."""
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
        marker._cleared_at = marker._address, marker._version


def adam_correction(beta1_power: Any, beta2_power: Any) -> Any:
    """Return the factor on the rate that undoes the bias of both means."""
    correction = (1 - beta2_power) ** 0.5 / (1 - beta1_power)
    return _core.reshape(correction, ()) if isinstance(correction, Tensor) else correction


def adam_weight_decay(
    weights: _Tensors,
    means: _Tensors,
    squares: _Tensors,
    gradients: _Tensors,
    rate: Any,
    beta1: Any,
    beta2: Any,
    eps: Any,
    decay: Any,
) -> None:
    """Adam with decoupled decay and no bias correction."""
    shrink = 1 - rate * decay
    _core.adam_step(
        weights, means, squares, gradients, rate, beta1, beta2, eps, shrink, 0.0, 1.0, False
    )


def amsgrad(
    w: Tensor, m: Tensor, v: Tensor, peak: Tensor, g: Tensor, rate: Any, b1: Any, b2: Any, eps: Any
) -> None:
    """Adam that divides by the largest mean square so far."""
    g = wide(g)
    largest = store(peak, _core.maximum(peak, average(v, g * g, b2)))
    store(w, w - rate * average(m, g, b1) / (_core.sqrt(largest) + eps))


def adamax(
    w: Tensor, m: Tensor, v: Tensor, g: Tensor, rate: Any, b1: Any, b2: Any, eps: Any
) -> None:
    """Adam in the maximum norm."""
    g = wide(g)
    store(w, w - rate * average(m, g, b1) / (store(v, _core.maximum(v * b2, abs(g))) + eps))


def lamb(
    w: Tensor,
    m: Tensor,
    v: Tensor,
    g: Tensor,
    rate: Any,
    b1: Any,
    b2: Any,
    eps: Any,
    decay: Any,
    step: Any,
) -> None:
    """Adam with decoupled decay, times the ratio of the weight's norm to the update's."""
    g = wide(g)
    mean = average(m, g, b1) / (1 - b1**step)
    square = average(v, g * g, b2) / (1 - b2**step)
    update = mean / (_core.sqrt(square) + eps) + w * decay
    weight_norm, update_norm = norm(w), norm(update)
    trust = _core.where((weight_norm > 0) & (update_norm > 0), weight_norm / update_norm, 1.0)
    store(w, w - update * (rate * _core.clamp(trust, 0.0, 10.0)))
