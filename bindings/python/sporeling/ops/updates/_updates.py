"""Primitives that apply one optimizer's rule to one weight, in place."""

import functools
from typing import Any

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common._types import Scalar, Tensors
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._numeric import wide
from sporeling.ops.primitive import _Described, _primitive
from sporeling.ops.updates import _update_rules as rules


def _alike(op: str, targets: Tensors, *gradients: Tensor) -> None:
    """Require a weight and its states to be floats, and to have one shape with any gradient."""
    weight = targets[0]
    for x in *targets, *gradients:
        if check.typed(op, "a weight, state or gradient", x, Tensor).shape != weight.shape:
            rule = f"the states and the gradient must have shape {weight.shape}, but got {x.shape}"
            raise ValueError(check.rule(op, rule))
    for x in targets:
        rules.require_inexact(op, x)


def _scalars(op: str, *values: Scalar) -> list[Any]:
    """Return hyperparameters as numbers and 0-d tensors."""
    for value in values:
        check.typed(op, "a hyperparameter", value, Tensor, float, int)
        if isinstance(value, Tensor) and value.size != 1:
            rule = f"a hyperparameter must be one number, but got shape {value.shape}"
            raise ValueError(check.rule(op, rule))
    return [_core.reshape(x, ()) if isinstance(x, Tensor) else x for x in values]


def _correction(op: str, beta1_power: Scalar, beta2_power: Scalar = 0.0) -> Scalar:
    """Return Adam's factor on the rate. Tensors go unchecked, as reading waits for the device."""
    first, second = _scalars(op, beta1_power, beta2_power)
    if not isinstance(first, Tensor) and first == 1:
        raise ValueError(check.rule(op, f"'beta1_power' must not be 1, but got {first}"))
    if not isinstance(second, Tensor) and second > 1:
        raise ValueError(check.rule(op, f"'beta2_power' must be at most 1, but got {second}"))
    return _core.adam_correction(first, second)


def _run(op: str, rule: rules.Rule, tensors: Tensors, *values: Scalar) -> Tensors:
    """Apply `rule` to (weight, states..., gradient), and return all but the gradient."""
    _alike(op, tensors[:-1], tensors[-1])
    rule(*tensors, *_scalars(op, *values))
    return tensors[:-1]


@_primitive
def ApplyGradientDescent(var: Tensor, alpha: Scalar, delta: Tensor) -> Tensor:
    """Subtract `alpha * delta` from `var`, and return it."""
    _alike("ApplyGradientDescent", (var,), delta)
    rules.store(var, var - delta * _scalars("ApplyGradientDescent", alpha)[0])
    return var


@_primitive
def ApplyProximalGradientDescent(
    var: Tensor, alpha: Scalar, l1: Scalar, l2: Scalar, delta: Tensor
) -> Tensor:
    """Subtract `alpha * delta` from `var`, shrink it by the two penalties, and return it."""
    op = "ApplyProximalGradientDescent"
    return _run(op, rules.proximal_descent, (var, delta), alpha, l1, l2)[0]


@_primitive
def ApplyMomentum(
    variable: Tensor,
    accumulation: Tensor,
    learning_rate: Scalar,
    gradient: Tensor,
    momentum: Scalar,
    *,
    use_nesterov: bool = False,
    use_locking: bool = False,
    gradient_scale: float = 1.0,
) -> Tensor:
    """Take a step of `nn.Momentum`, and return `variable`."""
    options = learning_rate, momentum, 1.0, 0.0, gradient_scale, use_nesterov
    _core.momentum_step([variable], [accumulation], [gradient], *options)
    return variable


@_primitive
def FusedWeightScaleApplyMomentum(
    weight_decay: Scalar,
    loss_scale: Scalar,
    variable: Tensor,
    accumulation: Tensor,
    learning_rate: Scalar,
    gradient: Tensor,
    momentum: Scalar,
) -> Tensor:
    """`ApplyMomentum` of `(gradient + weight_decay * variable) * loss_scale`."""
    options = learning_rate, momentum, 1.0, weight_decay * loss_scale, loss_scale, False
    _core.momentum_step([variable], [accumulation], [gradient], *options)
    return variable


@_primitive
def ApplyKerasMomentum(
    var: Tensor,
    accum: Tensor,
    lr: Scalar,
    grad: Tensor,
    momentum: Scalar,
    *,
    use_locking: bool = False,
    use_nesterov: bool = False,
) -> Tensors:
    """Take a step of momentum whose accumulator holds the move itself. Returns (var, accum)."""
    _core.momentum_step([var], [accum], [grad], -1.0, momentum, 1.0, 0.0, -lr, use_nesterov)
    return var, accum


def _check_sgd(op: _Described) -> None:
    rules.check_nesterov(op, op.nesterov, 1, op.dampening)


@_primitive(check=_check_sgd)
def SGD(
    parameters: Tensor,
    gradient: Tensor,
    learning_rate: Scalar,
    accum: Tensor,
    momentum: Scalar,
    stat: Tensor,
    *,
    dampening: float = 0.0,
    weight_decay: float = 0.0,
    nesterov: bool = False,
) -> Tensor:
    """Take a step of `nn.SGD`, and return `parameters`. A positive `stat` marks the first."""
    _alike("SGD", (parameters, accum), gradient, stat)
    rate, momentum = _scalars("SGD", learning_rate, _core.tensor_like(momentum, parameters))
    moved = _core.where(stat > 0, 0.0, accum)
    options = rate, momentum, dampening, nesterov, weight_decay, 1.0
    rules.sgd([parameters], [moved], [stat], [gradient], *options)
    rules.store(accum, _core.where(momentum == 0, accum, moved))
    return parameters


@_primitive
def Adam(
    var: Tensor,
    m: Tensor,
    v: Tensor,
    beta1_power: Scalar,
    beta2_power: Scalar,
    lr: Scalar,
    beta1: Scalar,
    beta2: Scalar,
    epsilon: Scalar,
    gradient: Tensor,
    *,
    use_locking: bool = False,
    use_nesterov: bool = False,
) -> Tensors:
    """Take a step of `nn.Adam`, and return (var, m, v)."""
    rate = lr * _correction("Adam", beta1_power, beta2_power)
    options = rate, beta1, beta2, epsilon, 1.0, 0.0, 1.0, use_nesterov
    _core.adam_step([var], [m], [v], [gradient], *options)
    return var, m, v


@_primitive
def AdamNoUpdateParam(
    m: Tensor,
    v: Tensor,
    beta1_power: Scalar,
    beta2_power: Scalar,
    lr: Scalar,
    beta1: Scalar,
    beta2: Scalar,
    epsilon: Scalar,
    gradient: Tensor,
    *,
    use_locking: bool = False,
    use_nesterov: bool = False,
) -> Tensor:
    """Update `m` and `v` as `Adam` does, and return the change that it would make to a weight."""
    inputs = m, v, beta1_power, beta2_power, lr, beta1, beta2, epsilon, gradient
    return Adam._function(_core.full_like(m, 0), *inputs, use_nesterov=use_nesterov)[0]


@_primitive
def AdamWeightDecay(
    var: Tensor,
    m: Tensor,
    v: Tensor,
    lr: Scalar,
    beta1: Scalar,
    beta2: Scalar,
    epsilon: Scalar,
    decay: Scalar,
    gradient: Tensor,
    *,
    use_locking: bool = False,
) -> Tensors:
    """Take a step of `nn.AdamWeightDecay`, and return (var, m, v). `var` may be narrower."""
    _alike("AdamWeightDecay", (var, m, v), gradient)
    weight = var if var.dtype is m.dtype else _core.cast(var, m.dtype)
    rules.adam_weight_decay([weight], [m], [v], [gradient], lr, beta1, beta2, epsilon, decay)
    if weight is not var:
        rules.store(var, weight)
    return var, m, v


@_primitive
def FusedCastAdamWeightDecay(
    var: Tensor,
    m: Tensor,
    v: Tensor,
    lr: Scalar,
    beta1: Scalar,
    beta2: Scalar,
    epsilon: Scalar,
    decay: Scalar,
    gradient: Tensor,
    global_norm: Scalar = 1.0,
    *,
    use_locking: bool = False,
) -> Tensors:
    """`AdamWeightDecay` of `gradient / global_norm`."""
    (norm,) = _scalars("FusedCastAdamWeightDecay", global_norm)
    options = lr, beta1, beta2, epsilon, decay
    return AdamWeightDecay._function(var, m, v, *options, wide(gradient) / norm)


@_primitive
def ApplyAdamWithAmsgradV2(
    var: Tensor,
    m: Tensor,
    v: Tensor,
    vhat: Tensor,
    beta1_power: Scalar,
    beta2_power: Scalar,
    lr: Scalar,
    beta1: Scalar,
    beta2: Scalar,
    epsilon: Scalar,
    grad: Tensor,
    *,
    use_locking: bool = False,
) -> Tensors:
    """Take a step of `nn.Adam` with `use_amsgrad`, and return (var, m, v, vhat)."""
    op = "ApplyAdamWithAmsgrad"
    rate = lr * _correction(op, beta1_power, beta2_power)
    return _run(op, rules.amsgrad, (var, m, v, vhat, grad), rate, beta1, beta2, epsilon)


@_primitive
def ApplyAdamWithAmsgrad(
    var: Tensor,
    m: Tensor,
    v: Tensor,
    vhat: Tensor,
    beta1_power: Scalar,
    beta2_power: Scalar,
    lr: Scalar,
    grad: Tensor,
    *,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    use_locking: bool = False,
) -> Tensors:
    """`ApplyAdamWithAmsgradV2` with the betas and epsilon as attributes."""
    options = beta1_power, beta2_power, lr, beta1, beta2, epsilon
    return ApplyAdamWithAmsgradV2._function(var, m, v, vhat, *options, grad)


@_primitive
def ApplyAdaMax(
    var: Tensor,
    m: Tensor,
    v: Tensor,
    beta1_power: Scalar,
    lr: Scalar,
    beta1: Scalar,
    beta2: Scalar,
    epsilon: Scalar,
    grad: Tensor,
) -> Tensors:
    """Take a step of `nn.AdaMax`, and return (var, m, v)."""
    options = lr * _correction("ApplyAdaMax", beta1_power), beta1, beta2, epsilon
    return _run("ApplyAdaMax", rules.adamax, (var, m, v, grad), *options)


@_primitive
def ApplyAdadelta(
    var: Tensor,
    accum: Tensor,
    accum_update: Tensor,
    lr: Scalar,
    rho: Scalar,
    epsilon: Scalar,
    grad: Tensor,
) -> Tensors:
    """Take a step of `nn.Adadelta`, and return (var, accum, accum_update)."""
    return _run("ApplyAdadelta", rules.adadelta, (var, accum, accum_update, grad), lr, rho, epsilon)


@_primitive
def ApplyAdagrad(
    var: Tensor, accum: Tensor, lr: Scalar, grad: Tensor, *, update_slots: bool = True
) -> Tensors:
    """Take a step of `nn.Adagrad`, and return (var, accum)."""
    return _run("ApplyAdagrad", rules.adagrad, (var, accum, grad), lr, 0.0, update_slots)


@_primitive
def ApplyAdagradV2(
    var: Tensor,
    accum: Tensor,
    lr: Scalar,
    grad: Tensor,
    *,
    epsilon: float,
    update_slots: bool = True,
) -> Tensors:
    """`ApplyAdagrad` with `epsilon` added to the divisor."""
    return _run("ApplyAdagradV2", rules.adagrad, (var, accum, grad), lr, epsilon, update_slots)


@_primitive
def ApplyAdagradDA(
    var: Tensor,
    gradient_accumulator: Tensor,
    gradient_squared_accumulator: Tensor,
    grad: Tensor,
    lr: Scalar,
    l1: Scalar,
    l2: Scalar,
    global_step: Scalar,
    *,
    use_locking: bool = False,
) -> Tensor:
    """Take a step of Adagrad with dual averaging, and return `var`."""
    tensors = var, gradient_accumulator, gradient_squared_accumulator, grad
    return _run("ApplyAdagradDA", rules.dual_averaging, tensors, lr, l1, l2, global_step)[0]


@_primitive
def ApplyProximalAdagrad(
    var: Tensor,
    accum: Tensor,
    lr: Scalar,
    l1: Scalar,
    l2: Scalar,
    grad: Tensor,
    *,
    use_locking: bool = False,
) -> Tensors:
    """Take a step of `nn.ProximalAdagrad`, and return (var, accum)."""
    return _run("ApplyProximalAdagrad", rules.proximal_adagrad, (var, accum, grad), lr, l1, l2)


@_primitive
def ApplyFtrl(
    var: Tensor,
    accum: Tensor,
    linear: Tensor,
    grad: Tensor,
    lr: Scalar = 0.001,
    l1: Scalar = 0.0,
    l2: Scalar = 0.0,
    lr_power: Scalar = -0.5,
    *,
    use_locking: bool = False,
) -> Tensor:
    """Take a step of `nn.FTRL`, and return `var`."""
    return _run("ApplyFtrl", rules.ftrl, (var, accum, linear, grad), lr, l1, l2, lr_power)[0]


@_primitive
def ApplyRMSProp(
    var: Tensor,
    mean_square: Tensor,
    moment: Tensor,
    learning_rate: Scalar,
    grad: Tensor,
    decay: Scalar,
    momentum: Scalar,
    epsilon: Scalar,
    *,
    use_locking: bool = False,
) -> Tensor:
    """Take a step of `nn.RMSProp`, and return `var`."""
    options = learning_rate, decay, momentum, epsilon
    return _run("ApplyRMSProp", rules.rmsprop, (var, mean_square, moment, grad), *options)[0]


@_primitive
def ApplyCenteredRMSProp(
    var: Tensor,
    mean_gradient: Tensor,
    mean_square: Tensor,
    moment: Tensor,
    grad: Tensor,
    learning_rate: Scalar,
    decay: Scalar,
    momentum: Scalar,
    epsilon: Scalar,
    *,
    use_locking: bool = False,
) -> Tensor:
    """Take a step of `nn.RMSProp` with `centered`, and return `var`."""
    _alike("ApplyCenteredRMSProp", (var, mean_gradient))
    rule = functools.partial(rules.rmsprop, means=mean_gradient)
    options = learning_rate, decay, momentum, epsilon
    return _run("ApplyCenteredRMSProp", rule, (var, mean_square, moment, grad), *options)[0]


def _agreement(op: str, var: Tensor, m: Tensor, grad: Tensor, beta: Scalar) -> Tensor:
    _alike(op, (var, m), grad)
    return _core.sign(grad) * _core.sign(rules.average(m, grad, beta))


@_primitive
def ApplyAddSign(
    var: Tensor,
    m: Tensor,
    lr: Scalar,
    alpha: Scalar,
    sign_decay: Scalar,
    beta: Scalar,
    grad: Tensor,
) -> Tensors:
    """Step by `grad` times `alpha`, plus or minus `sign_decay` as it agrees with its mean `m`."""
    lr, alpha, sign_decay, beta = _scalars("ApplyAddSign", lr, alpha, sign_decay, beta)
    factor = alpha + sign_decay * _agreement("ApplyAddSign", var, m, grad, beta)
    rules.store(var, var - lr * factor * grad)
    return var, m


@_primitive
def ApplyPowerSign(
    var: Tensor,
    m: Tensor,
    lr: Scalar,
    logbase: Scalar,
    sign_decay: Scalar,
    beta: Scalar,
    grad: Tensor,
) -> Tensors:
    """Step by `grad` times or over `exp(logbase * sign_decay)`, as it agrees with its mean `m`."""
    lr, logbase, sign_decay, beta = _scalars("ApplyPowerSign", lr, logbase, sign_decay, beta)
    factor = _core.exp(logbase * sign_decay * _agreement("ApplyPowerSign", var, m, grad, beta))
    rules.store(var, var - lr * factor * grad)
    return var, m


@_primitive
def LARSUpdate(
    weight: Tensor,
    gradient: Tensor,
    norm_weight: Scalar,
    norm_gradient: Scalar,
    weight_decay: Scalar,
    learning_rate: Scalar,
    *,
    epsilon: float = 1e-5,
    hyperpara: float = 0.001,
    use_clip: bool = False,
) -> Tensor:
    """Return the gradient that `nn.LARS` would apply. The two norms are sums of squares."""
    _alike("LARSUpdate", (weight,), gradient)
    norms = (_core.sqrt(_core.tensor_like(x, weight)) for x in (norm_weight, norm_gradient))
    of_weight, of_gradient, decay, rate = _scalars(
        "LARSUpdate", *norms, weight_decay, learning_rate
    )
    options = decay, rate, epsilon, hyperpara, use_clip
    return rules.lars(weight, gradient, of_weight, of_gradient, *options)
