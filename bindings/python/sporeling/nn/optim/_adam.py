"""Adam and its relatives."""

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common.parameter import Parameter
from sporeling.common.sparse_tensor import RowTensor
from sporeling.common.tensor import Tensor
from sporeling.nn.optim._groups import Decay, Gradients, Rate, Weights
from sporeling.nn.optim._state import states_of
from sporeling.nn.optim.optimizer import Optimizer, _Sparse, keeps_arguments
from sporeling.ops.updates import _update_rules as rules


class _WithBetas(Optimizer):
    def _keep_betas(self, shape: tuple[int, ...], beta1: float, beta2: float, eps: float) -> None:
        for name, beta in ("beta1", beta1), ("beta2", beta2):
            if not 0 < check.number(self, name, beta) < 1:
                raise ValueError(check.rule(self, f"'{name}' must be in (0, 1), but got {beta}"))
        self.beta1, self.beta2 = (Tensor(float(beta)).reshape(shape) for beta in (beta1, beta2))
        self.eps = Tensor(check.positive(self, "eps", eps)).reshape(shape)


def _advance(power: Parameter, beta: Tensor) -> Parameter:
    _core.assign(power, power * beta)
    return power


class Adam(_WithBetas):
    """Steps by the mean gradient over its root mean square, with the bias corrected in the rate.

    `params` are Parameters or groups of them, and `learning_rate` a number, a list with a rate for
    each step, or a schedule: see `nn.Optimizer`. `beta1` and `beta2` are the shares that the means
    of the gradient and of its square keep at each step, and `eps` is added to the root.
    `weight_decay` joins the gradient, where `nn.AdamWeightDecay` keeps it apart. `use_amsgrad`
    divides by the largest mean square so far. With a `RowTensor` for a gradient, only its rows are
    decayed, and `use_lazy=True` makes this `nn.LazyAdam`.

    Call it with a tuple of gradients. The first step moves each element by about the rate:

    >>> w = Parameter([1.0, 2.0], "w")
    >>> optimizer = nn.Adam([w], learning_rate=0.1)
    >>> gradients = ms.grad(lambda: (w * w).sum(), None, optimizer.parameters)
    >>> _ = optimizer(gradients())
    >>> print(w.asnumpy().round(3))
    [0.9 1.9]
    """

    _power_shape: tuple[int, ...] = ()
    _sparse = _Sparse.DECAYS_ROWS
    use_lazy = use_offload = False

    @keeps_arguments
    def __init__(
        self,
        params: Weights,
        learning_rate: Rate = 1e-3,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-8,
        use_locking: bool = False,
        use_nesterov: bool = False,
        weight_decay: Decay = 0.0,
        loss_scale: float = 1.0,
        use_amsgrad: bool = False,
        **kwargs: bool,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self._keep_betas((), beta1, beta2, eps)
        for name, value in kwargs.items():
            setattr(self, check.one_of(self, "a keyword", name, ["use_lazy", "use_offload"]), value)
        if self.use_lazy or self.use_offload:
            self._sparse = _Sparse.LAZY if self.use_lazy else _Sparse.DENSE
        self.use_locking = check.typed(self, "use_locking", use_locking, bool)
        self.use_nesterov = check.typed(self, "use_nesterov", use_nesterov, bool)
        self.use_amsgrad = check.typed(self, "use_amsgrad", use_amsgrad, bool)
        self.beta1_power = Parameter(Tensor(1.0).reshape(self._power_shape), "beta1_power")
        self.beta2_power = Parameter(Tensor(1.0).reshape(self._power_shape), "beta2_power")
        self.moment1 = states_of(self.parameters, "moment1.")
        self.moment2 = states_of(self.parameters, "moment2.")
        if use_amsgrad:
            self.vhat = states_of(self.parameters, "vhat.")

    def construct(self, gradients: Gradients) -> bool:
        """Update the parameters from their gradients."""
        correction = _core.adam_correction(
            _advance(self.beta1_power, self.beta1), _advance(self.beta2_power, self.beta2)
        )
        betas = self.beta1, self.beta2, self.eps
        if self.use_amsgrad:
            for w, m, v, peak, g, rate in self._each(
                gradients, self.moment1, self.moment2, self.vhat
            ):
                rules.amsgrad(w, m, v, peak, g, rate * correction, *betas)
            return True
        for (w, m, v, g), rate, decay, scale in self._batches(
            gradients, self.moment1, self.moment2
        ):
            rate, rest = rate * correction, (decay, scale, self.use_nesterov)
            if type(g[0]) is RowTensor and self._sparse is _Sparse.LAZY:
                rules.lazy_adam(w[0], m[0], v[0], g[0], rate, *betas, *rest)
            else:
                _core.adam_step(w, m, v, g, rate, *betas, 1.0, *rest)
        return True


class LazyAdam(Adam):
    """Adam that changes only the rows of a `RowTensor` gradient, and only their moving means.

    So a step on a large table costs what was looked up. With a dense gradient it is `nn.Adam`.

    >>> w = Parameter([1.0, 1.0], "w")
    >>> optimizer = nn.LazyAdam([w], learning_rate=0.25)
    >>> for row in 0, 1:
    ...     _ = optimizer((ms.RowTensor(Tensor([row]), Tensor([1.0]), (2,)),))
    >>> print(w.asnumpy().round(2))  # Adam's mean would have moved the first row again.
    [0.75 0.81]
    """

    _power_shape = (1,)
    _sparse = _Sparse.LAZY

    def __init__(
        self,
        params: Weights,
        learning_rate: Rate = 1e-3,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-8,
        use_locking: bool = False,
        use_nesterov: bool = False,
        weight_decay: Decay = 0.0,
        loss_scale: float = 1.0,
    ) -> None:
        options = use_locking, use_nesterov, weight_decay, loss_scale
        super().__init__(params, learning_rate, beta1, beta2, eps, *options)


class AdamOffload(LazyAdam):
    """Adam. Its state stays with the weights."""

    _sparse = _Sparse.DENSE


class AdamWeightDecay(_WithBetas):
    """Adam without bias correction, whose weight decay stays out of the moving means.

    A step is `w -= learning_rate * (m / (sqrt(v) + eps) + weight_decay * w)`, where `m` and `v`
    are the moving means of the gradient and of its square. In a flat list of `params`, names with
    'beta' or 'gamma' are not decayed; `nn.Optimizer` explains groups. For PyTorch's rule, which
    corrects the bias, use `mint.optim.AdamW`.

    >>> weight, bias = Parameter([2.0], "weight"), Parameter([2.0], "bias")
    >>> groups = [{"params": [weight], "weight_decay": 0.5}, {"params": [bias]}]
    >>> optimizer = nn.AdamWeightDecay(groups, learning_rate=0.5)
    >>> _ = optimizer((Tensor([0.0]), Tensor([0.0])))
    >>> weight.item(), bias.item()
    (1.5, 2.0)
    """

    _decouples_decay = True

    def __init__(
        self,
        params: Weights,
        learning_rate: Rate = 1e-3,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-6,
        weight_decay: Decay = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay)
        self._keep_betas((1,), beta1, beta2, eps)
        self.moments1 = states_of(self.parameters, "adam_m.")
        self.moments2 = states_of(self.parameters, "adam_v.")

    def construct(self, gradients: Gradients) -> bool:
        """Update the parameters from their gradients."""
        batches = self._batches(gradients, self.moments1, self.moments2)
        for (w, m, v, g), rate, decay, _ in batches:
            rules.adam_weight_decay(w, m, v, g, rate, self.beta1, self.beta2, self.eps, decay)
        return True


class AdaMax(_WithBetas):
    """Adam with a decaying maximum of the gradient's size in place of its root mean square."""

    @keeps_arguments
    def __init__(
        self,
        params: Weights,
        learning_rate: Rate = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-8,
        weight_decay: Decay = 0.0,
        loss_scale: float = 1.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self._keep_betas((), beta1, beta2, eps)
        self.beta1_power = Parameter([1.0], "beta1_power")
        self.moment1 = states_of(self.parameters, "moment1.")
        self.moment2 = states_of(self.parameters, "moment2.")

    def construct(self, gradients: Gradients) -> bool:
        """Update the parameters from their gradients."""
        bias = (1 - _advance(self.beta1_power, self.beta1)).reshape(())
        for w, m, v, g, rate in self._each(gradients, self.moment1, self.moment2):
            rules.adamax(w, m, v, g, rate / bias, self.beta1, self.beta2, self.eps)
        return True


class Lamb(_WithBetas):
    """Adam with decoupled decay, whose step for each weight is scaled to that weight's norm."""

    _decouples_decay = True

    @keeps_arguments
    def __init__(
        self,
        params: Weights,
        learning_rate: Rate,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-6,
        weight_decay: Decay = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay)
        self._keep_betas((), beta1, beta2, eps)
        self.params = self.parameters
        self.moments1 = states_of(self.parameters, "lamb_m.")
        self.moments2 = states_of(self.parameters, "lamb_v.")

    def construct(self, gradients: Gradients) -> bool:
        """Update the parameters from their gradients."""
        step = self.global_step.reshape(()) + 1
        for w, m, v, g, rate, decay in self._each(gradients, self.moments1, self.moments2):
            rules.lamb(w, m, v, g, rate, self.beta1, self.beta2, self.eps, decay, step)
        return True
