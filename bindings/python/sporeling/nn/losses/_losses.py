"""The base of losses, and the losses of regression."""

import math
from typing import Any

from sporeling import _arguments as check
from sporeling import _core, ops
from sporeling.common import dtype as mstype
from sporeling.common.tensor import Tensor
from sporeling.nn.cell import Cell
from sporeling.nn.machinery._settings import offered
from sporeling.ops.machinery._numeric import narrowed, wide
from sporeling.ops.machinery._precision import rounded_once


class LossBase(Cell):
    """The base of losses. A subclass defines `construct`, and ends it with `get_loss`.

    That weights the losses of the elements and applies the `reduction`: 'mean', 'sum' or 'none'.

    >>> class CubicLoss(nn.LossBase):
    ...     def construct(self, logits, labels):
    ...         return self.get_loss(ops.abs(logits - labels) ** 3)
    >>> CubicLoss("sum")(Tensor([1.0, 2.0]), Tensor([0.0, 0.0])).item()
    9.0
    """

    reduce_mean = offered("ReduceMean")
    reduce_sum = offered("ReduceSum")
    mul = offered("Mul")

    def __init__(self, reduction: str = "mean") -> None:
        super().__init__()
        reduction = "none" if reduction is None else reduction
        self.reduction = check.one_of(self, "reduction", reduction, ["mean", "sum", "none"])
        self.average = reduction != "sum"
        self.reduce = reduction != "none"

    def get_axis(self, x: Tensor) -> tuple[int, ...]:
        """Return all the axes of `x`."""
        return tuple(range(x.ndim))

    def get_loss(self, x: Tensor, weights: Tensor | float = 1.0) -> Tensor:
        """Weight the losses of the elements, and reduce them."""
        dtype = x.dtype
        if not (type(weights) is float and weights == 1 and dtype.is_floating_point):
            x = _core.cast(x, _core.result_type(x, _core.full((), 0, mstype.float32, x))) * weights
        if self.reduce:
            x = (_core.mean if self.average else _core.sum)(x, None, False)
        return x if x.dtype is dtype else _core.cast(x, dtype)

    def construct(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(check.rule(self, "the method 'construct' must be defined"))


_Loss = LossBase


def _difference(owner: object, logits: Tensor, labels: Tensor) -> Tensor:
    check.typed(owner, "logits", logits, Tensor)
    return logits - check.typed(owner, "labels", labels, Tensor)


class L1Loss(LossBase):
    """The absolute error of two tensors that broadcast, reduced by 'mean', 'sum' or 'none'.

    >>> nn.L1Loss()(Tensor([1.0, 5.0]), Tensor([2.0, 2.0])).item()
    2.0
    """

    @rounded_once
    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return self.get_loss(_core.abs(_difference(self, logits, labels)))


class MAELoss(LossBase):
    """The absolute error."""

    @rounded_once
    def construct(self, logits: Tensor, label: Tensor) -> Tensor:
        return self.get_loss(_core.abs(_difference(self, logits, label)))


class MSELoss(LossBase):
    """The squared error of two tensors that broadcast, reduced by 'mean', 'sum' or 'none'.

    >>> nn.MSELoss()(Tensor([1.0, 5.0]), Tensor([2.0, 2.0])).item()
    5.0
    """

    @rounded_once
    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        gaps = _difference(self, logits, labels)
        if not gaps.dtype.is_floating_point:
            return self.get_loss(_core.square(gaps))
        if self.reduce and type(self).get_loss is LossBase.get_loss:
            return _core.total_of_squares(gaps, self.average)
        return narrowed(self.get_loss(_core.square(wide(gaps))), gaps)


class L1LossExt(L1Loss):
    """The absolute error."""


class RMSELoss(LossBase):
    """The root of the mean squared error."""

    def __init__(self) -> None:
        super().__init__()

    @rounded_once
    def construct(self, logits: Tensor, label: Tensor) -> Tensor:
        gaps = _difference(self, logits, label)
        return narrowed(_core.norm(gaps, None, False, gaps.size, 0), gaps)


class SmoothL1Loss(LossBase):
    """The absolute error `d`, smoothed: `d**2 / (2 * beta)` below `beta`, else `d - beta / 2`.

    By default it is not reduced: `reduction` is 'none', 'mean' or 'sum'.

    >>> nn.SmoothL1Loss()(Tensor([0.5, 3.0]), Tensor([0.0, 0.0])).tolist()
    [0.125, 2.5]
    """

    def __init__(self, beta: float = 1.0, reduction: str = "none") -> None:
        super().__init__(reduction)
        self.beta = check.number(self, "beta", beta, 0)

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return ops.smooth_l1_loss(logits, labels, self.beta, self.reduction)


class HuberLoss(LossBase):
    """Half the squared error, continued as a line beyond `delta`."""

    def __init__(self, reduction: str = "mean", delta: float = 1.0) -> None:
        super().__init__(reduction)
        self.delta = delta

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return ops.huber_loss(logits, labels, self.reduction, self.delta)


class KLDivLoss(LossBase):
    """The divergence of `labels` from the distribution whose logarithm is `logits`."""

    def __init__(self, reduction: str = "mean") -> None:
        super().__init__("sum" if reduction == "batchmean" else reduction)
        self.reduction = reduction

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return ops.kl_div(logits, labels, self.reduction)


class PoissonNLLLoss(LossBase):
    """The negative log-likelihood of counts under Poisson rates."""

    def __init__(
        self,
        log_input: bool = True,
        full: bool = False,
        eps: float = 1e-08,
        reduction: str = "mean",
    ) -> None:
        super().__init__(reduction)
        self.log_input = log_input
        self.full = full
        self.eps = eps

    @rounded_once
    def construct(self, input: Tensor, target: Tensor) -> Tensor:
        rank = min(check.typed(self, "input", x, Tensor).ndim for x in (input, target))
        check.integer(self, "the rank of the inputs", rank, 1)
        target = _core.cast(target, input.dtype)
        if self.log_input:
            loss = _core.exp(input) - target * input
        else:
            loss = input - target * _core.log(input + self.eps)
        if self.full:
            counts = _core.maximum(target, 1)
            stirling = counts * _core.log(counts) - counts + 0.5 * _core.log(2 * math.pi * counts)
            loss = loss + _core.where(target > 1, stirling, 0)
        return self.get_loss(loss)


class GaussianNLLLoss(LossBase):
    """The negative log-likelihood under normal distributions of variance `var`."""

    def __init__(self, *, full: bool = False, eps: float = 1e-06, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.full = check.typed(self, "full", full, bool)
        self.eps = check.positive(self, "eps", check.typed(self, "eps", eps, float))

    def construct(self, logits: Tensor, labels: Tensor, var: Tensor) -> Tensor:
        return ops.gaussian_nll_loss(logits, labels, var, self.full, self.eps, self.reduction)
