"""Primitives that apply an optimizer's rule to some rows of a weight, in place.

`grad[i]` belongs to the row `indices[i]`, and the gradients of a repeated row are summed first.
"""

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common._types import Scalar, Tensors
from sporeling.common.sparse_tensor import RowTensor
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._numeric import require_index_dtype
from sporeling.ops.primitive import _Described, _primitive
from sporeling.ops.updates import _update_rules as rules
from sporeling.ops.updates._updates import (
    Adam,
    ApplyCenteredRMSProp,
    ApplyMomentum,
    _alike,
    _scalars,
)


def _check_rows(op: str, var: Tensor, grad: Tensor, indices: Tensor) -> None:
    check.typed(op, "grad", grad, Tensor)
    require_index_dtype(op, "indices", check.typed(op, "indices", indices, Tensor).dtype)
    if indices.ndim != 1 or not var.ndim or grad.shape != (*indices.shape, *var.shape[1:]):
        found = f"var {var.shape}, grad {grad.shape} and indices {indices.shape}"
        raise ValueError(check.rule(op, f"'grad' needs a row of 'var' per index, but got {found}"))


def _run(
    op: str, rule: rules.Rule, targets: Tensors, grad: Tensor, indices: Tensor, *values: Scalar
) -> Tensors:
    _alike(op, targets)
    _check_rows(op, targets[0], grad, indices)
    rules.on_rows(rule, targets, grad, indices, *_scalars(op, *values))
    return targets


def _proximal_adagrad(
    var: Tensor,
    accum: Tensor,
    lr: Scalar,
    l1: Scalar,
    l2: Scalar,
    grad: Tensor,
    indices: Tensor,
    *,
    use_locking: bool = False,
) -> Tensors:
    """Take a step of `nn.ProximalAdagrad` on the rows at `indices`, and return (var, accum)."""
    op = "SparseApplyProximalAdagrad"
    return _run(op, rules.proximal_adagrad, (var, accum), grad, indices, lr, l1, l2)


SparseApplyProximalAdagrad = _primitive(_proximal_adagrad, "SparseApplyProximalAdagrad")
FusedSparseProximalAdagrad = _primitive(_proximal_adagrad, "FusedSparseProximalAdagrad")


@_primitive
def SparseApplyAdagrad(
    var: Tensor,
    accum: Tensor,
    grad: Tensor,
    indices: Tensor,
    *,
    lr: float,
    update_slots: bool = True,
    use_locking: bool = False,
) -> Tensors:
    """Take a step of `nn.Adagrad` on the rows at `indices`, and return (var, accum)."""
    options = lr, 0.0, update_slots
    return _run("SparseApplyAdagrad", rules.adagrad, (var, accum), grad, indices, *options)


@_primitive
def SparseApplyAdagradV2(
    var: Tensor,
    accum: Tensor,
    grad: Tensor,
    indices: Tensor,
    *,
    lr: float,
    epsilon: float,
    use_locking: bool = False,
    update_slots: bool = True,
) -> Tensors:
    """`SparseApplyAdagrad` with `epsilon` added under the root."""
    options = lr, 0.0, update_slots, epsilon
    return _run("SparseApplyAdagradV2", rules.adagrad, (var, accum), grad, indices, *options)


@_primitive
def SparseApplyAdadelta(
    var: Tensor,
    accum: Tensor,
    accum_update: Tensor,
    lr: Scalar,
    rho: Scalar,
    grad: Tensor,
    indices: Tensor,
    *,
    epsilon: float,
    use_locking: bool = False,
) -> Tensors:
    """Take a step of `nn.Adadelta` on the rows at `indices`. Returns (var, accum, accum_update)."""
    targets = var, accum, accum_update
    return _run("SparseApplyAdadelta", rules.adadelta, targets, grad, indices, lr, rho, epsilon)


@_primitive
def SparseApplyRMSProp(
    var: Tensor,
    ms: Tensor,
    mom: Tensor,
    lr: Scalar,
    grad: Tensor,
    indices: Tensor,
    *,
    rho: float,
    momentum: float,
    epsilon: float,
    use_locking: bool = False,
) -> Tensors:
    """Take a step of `nn.RMSProp` on the rows at `indices`, and return (var, ms, mom).

    An element whose gradient is 0 keeps its mean square.
    """
    targets, options = (var, ms, mom), (lr, rho, momentum, epsilon)
    return _run("SparseApplyRMSProp", rules.sparse_rmsprop, targets, grad, indices, *options)


def _check_ftrl(op: _Described) -> None:
    check.positive(op, "lr", op.lr)
    check.number(op, "l1", op.l1, 0)
    check.number(op, "l2", op.l2, 0)
    check.number(op, "lr_power", op.lr_power, high=0)


def _ftrl(
    var: Tensor,
    accum: Tensor,
    linear: Tensor,
    grad: Tensor,
    indices: Tensor,
    *,
    lr: float,
    l1: float,
    l2: float,
    lr_power: float,
    use_locking: bool = False,
) -> Tensors:
    """Take a step of `nn.FTRL` on the rows at `indices`, and return (var, accum, linear)."""
    options = lr, l1, l2, lr_power
    return _run("SparseApplyFtrl", rules.ftrl, (var, accum, linear), grad, indices, *options)


SparseApplyFtrl = _primitive(_ftrl, "SparseApplyFtrl", check=_check_ftrl)
FusedSparseFtrl = _primitive(_ftrl, "FusedSparseFtrl", check=_check_ftrl)


@_primitive(check=_check_ftrl)
def SparseApplyFtrlV2(
    var: Tensor,
    accum: Tensor,
    linear: Tensor,
    grad: Tensor,
    indices: Tensor,
    *,
    lr: float,
    l1: float,
    l2: float,
    l2_shrinkage: float,
    lr_power: float,
    use_locking: bool = False,
) -> Tensors:
    """`SparseApplyFtrl` whose linear term also gathers `2 * l2_shrinkage * var`."""
    options = lr, l1, l2, lr_power, l2_shrinkage
    return _run("SparseApplyFtrlV2", rules.ftrl, (var, accum, linear), grad, indices, *options)


def _sparse_adam(op: str, lazy: bool, summary: str) -> type[_Described[Tensors]]:
    def run(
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
        indices: Tensor,
        *,
        use_locking: bool = False,
        use_nesterov: bool = False,
    ) -> Tensors:
        def step(*tensors: Tensor) -> Tensors:
            options = beta1_power, beta2_power, lr, beta1, beta2, epsilon
            return Adam._function(*tensors[:3], *options, tensors[3], use_nesterov=use_nesterov)

        if lazy:
            return _run(op, step, (var, m, v), gradient, indices)
        _check_rows(op, var, gradient, indices)
        return step(var, m, v, RowTensor(indices, _core.cast(gradient, var.dtype), var.shape))

    run.__doc__ = summary
    return _primitive(run, op)


FusedSparseAdam = _sparse_adam("FusedSparseAdam", False, "`Adam`, with zeros but at `indices`.")
FusedSparseLazyAdam = _sparse_adam("FusedSparseLazyAdam", True, "`Adam` on the rows at `indices`.")


@_primitive
def SparseApplyMomentum(
    var: Tensor,
    accum: Tensor,
    lr: Scalar,
    grad: Tensor,
    indices: Tensor,
    momentum: Scalar,
    *,
    use_locking: bool = False,
    use_nesterov: bool = False,
) -> Tensor:
    """Take a step of `nn.Momentum` on the rows at `indices`, and return `var`."""

    def rule(w: Tensor, moment: Tensor, g: Tensor) -> None:
        ApplyMomentum._function(w, moment, lr, g, momentum, use_nesterov=use_nesterov)

    return _run("SparseApplyMomentum", rule, (var, accum), grad, indices)[0]


@_primitive
def SparseApplyProximalGradientDescent(
    var: Tensor,
    alpha: Scalar,
    l1: Scalar,
    l2: Scalar,
    grad: Tensor,
    indices: Tensor,
    *,
    use_locking: bool = False,
) -> Tensor:
    """`ApplyProximalGradientDescent` on the rows at `indices`."""
    op = "SparseApplyProximalGradientDescent"
    return _run(op, rules.proximal_descent, (var,), grad, indices, alpha, l1, l2)[0]


@_primitive
def SparseApplyAdagradDA(
    var: Tensor,
    grad_accum: Tensor,
    grad_square_accum: Tensor,
    grad: Tensor,
    indices: Tensor,
    lr: Scalar,
    l1: Scalar,
    l2: Scalar,
    global_step: Scalar,
    *,
    use_locking: bool = False,
) -> Tensor:
    """`ApplyAdagradDA` on the rows at `indices`."""
    targets, options = (var, grad_accum, grad_square_accum), (lr, l1, l2, global_step)
    return _run("SparseApplyAdagradDA", rules.dual_averaging, targets, grad, indices, *options)[0]


@_primitive
def SparseApplyCenteredRMSProp(
    var: Tensor,
    mg: Tensor,
    ms: Tensor,
    mom: Tensor,
    lr: Scalar,
    rho: Scalar,
    momentum: Scalar,
    epsilon: Scalar,
    grad: Tensor,
    indices: Tensor,
    *,
    use_locking: bool = False,
) -> Tensor:
    """`ApplyCenteredRMSProp` on the rows at `indices`."""
    rule, options = ApplyCenteredRMSProp._function, (lr, rho, momentum, epsilon)
    return _run("SparseApplyCenteredRMSProp", rule, (var, mg, ms, mom), grad, indices, *options)[0]
