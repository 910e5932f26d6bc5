"""Optimizers, other than Adam's family, that keep a rate for each element or an average."""

from typing import Any

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common.parameter import Parameter, ParameterTuple
from sporeling.nn.optim._groups import Decay, Gradients, Rate, Weights
from sporeling.nn.optim._state import states_of
from sporeling.nn.optim.optimizer import Optimizer, _Sparse, opt_init_args_register
from sporeling.ops.updates import _update_rules as rules


class Adagrad(Optimizer):
    """Divides each gradient by the root of the sum of its squares, which starts at `accum`."""

    _sparse = _Sparse.SKIPS_ZEROS

    @opt_init_args_register
    def __init__(
        self,
        params: Weights,
        accum: float = 0.1,
        learning_rate: Rate = 0.001,
        update_slots: bool = True,
        loss_scale: float = 1.0,
        weight_decay: Decay = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.update_slots = check.typed(self, "update_slots", update_slots, bool)
        self.accum = states_of(self.parameters, "accum.", check.number(self, "accum", accum, 0))

    def construct(self, grads: Gradients) -> bool:
        """Update the parameters from their gradients."""
        # The smallest normal float32 keeps 0 / 0 away from a weight that has had no gradient yet.
        for w, total, g, rate in self._each(grads, self.accum):
            rules.adagrad(w, total, g, rate, 1.2e-38, self.update_slots)
        return True


class ProximalAdagrad(Optimizer):
    """Adagrad that then shrinks the weights by the penalties `l1` and `l2`.

    With a `RowTensor` for a gradient, only its rows change.
    """

    _sparse = _Sparse.LAZY

    @opt_init_args_register
    def __init__(
        self,
        params: Weights,
        accum: float = 0.1,
        learning_rate: Rate = 0.001,
        l1: float = 0.0,
        l2: float = 0.0,
        use_locking: bool = False,
        loss_scale: float = 1.0,
        weight_decay: Decay = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.l1, self.l2 = check.number(self, "l1", l1, 0), check.number(self, "l2", l2, 0)
        self.use_locking = check.typed(self, "use_locking", use_locking, bool)
        self.accum = states_of(self.parameters, "accum.", check.number(self, "accum", accum, 0))

    def construct(self, grads: Gradients) -> bool:
        """Update the parameters from their gradients."""
        for w, total, g, rate in self._each(grads, self.accum):
            rules.proximal_adagrad(w, total, g, rate, self.l1, self.l2)
        return True


class FTRL(Optimizer):
    """Follows the regularized leader: each weight is solved for anew, and `l1` makes many zero.

    With a `RowTensor` for a gradient, only its rows change.
    """

    _sparse = _Sparse.LAZY
    _undecayed_names = ()

    @opt_init_args_register
    def __init__(
        self,
        params: Weights,
        initial_accum: float = 0.1,
        learning_rate: Rate = 0.001,
        lr_power: float = -0.5,
        l1: float = 0.0,
        l2: float = 0.0,
        use_locking: bool = False,
        loss_scale: float = 1.0,
        weight_decay: Decay = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.l1, self.l2 = check.number(self, "l1", l1, 0), check.number(self, "l2", l2, 0)
        self.lr_power = check.number(self, "lr_power", lr_power, high=0)
        self.use_locking = check.typed(self, "use_locking", use_locking, bool)
        start = check.number(self, "initial_accum", initial_accum, 0)
        self.moments = states_of(self.parameters, "moments.", start)
        self.linear = states_of(self.parameters, "linear.")

    def construct(self, grads: Gradients) -> bool:
        """Update the parameters from their gradients."""
        for w, total, linear, g, rate in self._each(grads, self.moments, self.linear):
            rules.ftrl(w, total, linear, g, rate, self.l1, self.l2, self.lr_power)
        return True


class Adadelta(Optimizer):
    """Scales each gradient by the root mean square of the updates over that of the gradients."""

    @opt_init_args_register
    def __init__(
        self,
        params: Weights,
        learning_rate: Rate = 1.0,
        rho: float = 0.9,
        epsilon: float = 1e-6,
        loss_scale: float = 1.0,
        weight_decay: Decay = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.rho = check.number(self, "rho", rho, 0, 1)
        self.epsilon = check.number(self, "epsilon", epsilon, 0)
        self.accum = states_of(self.parameters, "accum.")
        self.accum_update = states_of(self.parameters, "accum_update.")

    def construct(self, grads: Gradients) -> bool:
        """Update the parameters from their gradients."""
        for w, squares, moves, g, rate in self._each(grads, self.accum, self.accum_update):
            rules.adadelta(w, squares, moves, g, rate, self.rho, self.epsilon)
        return True


class RMSProp(Optimizer):
    """Divides each gradient by its running root mean square, or by its deviation if `centered`.

    The mean square starts at 1, and keeps the share `decay` at each step. `epsilon` is added
    under the root. `momentum` adds that share of the last move to the next. `nn.Optimizer`
    explains the other arguments.

    >>> w = Parameter([1.0], "w")
    >>> optimizer = nn.RMSProp([w], learning_rate=0.5, decay=0.5)
    >>> _ = optimizer((Tensor([7.0]),))  # The mean square is now (1 + 49) / 2.
    >>> round(w.item(), 4)
    0.3
    """

    @opt_init_args_register
    def __init__(
        self,
        params: Weights,
        learning_rate: Rate = 0.1,
        decay: float = 0.9,
        momentum: float = 0.0,
        epsilon: float = 1e-10,
        use_locking: bool = False,
        centered: bool = False,
        loss_scale: float = 1.0,
        weight_decay: Decay = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.decay = check.number(self, "decay", decay, 0)
        self.momentum = check.number(self, "momentum", momentum, 0)
        self.epsilon = check.positive(self, "epsilon", epsilon)
        self.use_locking = check.typed(self, "use_locking", use_locking, bool)
        self.centered = check.typed(self, "centered", centered, bool)
        if centered:
            self.mg = states_of(self.parameters, "mean_grad.")
        self.ms = states_of(self.parameters, "mean_square.", 1)
        self.moment = states_of(self.parameters, "moment.")

    def construct(self, gradients: Gradients) -> bool:
        """Update the parameters from their gradients."""
        means: Any = self.mg if self.centered else [None] * self.param_length
        options = self.decay, self.momentum, self.epsilon
        for w, mean, square, moment, g, rate in self._each(gradients, means, self.ms, self.moment):
            rules.rmsprop(w, square, moment, g, rate, *options, mean)
        return True


def _member_of(pair: str, place: int) -> property:
    def replace(self: Optimizer, value: float) -> None:
        first, second = getattr(self, pair)
        setattr(self, pair, (first, value) if place else (value, second))

    return property(lambda self: getattr(self, pair)[place], replace)


class Rprop(Optimizer):
    """Steps by each gradient's sign. `etas` shrink and grow the steps, within `step_sizes`."""

    etaminus, etaplus = _member_of("etas", 0), _member_of("etas", 1)
    step_size_min, step_size_max = _member_of("step_sizes", 0), _member_of("step_sizes", 1)

    @opt_init_args_register
    def __init__(
        self,
        params: Weights,
        learning_rate: Rate = 0.1,
        etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50.0),
        weight_decay: Decay = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay)
        rules.check_rprop(self, etas, step_sizes)
        self.etas, self.step_sizes = etas, step_sizes
        self.prev = states_of(self.parameters, "prev.")
        self.step_size = states_of(self.parameters, "step_size.")

    def construct(self, gradients: Gradients) -> bool:
        """Update the parameters from their gradients."""
        first = self.global_step.reshape(()) == 0
        for w, previous, size, g, rate in self._each(gradients, self.prev, self.step_size):
            rules.rprop(w, previous, size, g, rate, self.etas, self.step_sizes, first)
        return True


class ASGD(Optimizer):
    """Gradient descent with a falling rate, which averages the weights in `ax` from step `t0`."""

    @opt_init_args_register
    def __init__(
        self,
        params: Weights,
        learning_rate: Rate = 0.1,
        lambd: float = 1e-4,
        alpha: float = 0.75,
        t0: float = 1e6,
        weight_decay: Decay = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay)
        self.lambd = check.number(self, "lambd", lambd)
        self.alpha, self.t0 = check.number(self, "alpha", alpha), check.number(self, "t0", t0)
        self.mu = ParameterTuple(Parameter(1.0, f"mu_{w.name}") for w in self.parameters)
        self.eta = ParameterTuple(Parameter(0.0, f"eta_{w.name}") for w in self.parameters)
        self.ax = states_of(self.parameters, "ax_.")

    def construct(self, gradients: Gradients) -> bool:
        """Update the parameters from their gradients."""
        step = self.global_step.reshape(()) + 1.0
        for weight, mu, eta, ax, g, rate in self._each(gradients, self.mu, self.eta, self.ax):
            rules.asgd(weight, ax, g, _core.where(step == 1, rate, eta), self.lambd, mu)
            rules.store(eta, rate / (1 + self.lambd * rate * step) ** self.alpha)
            rules.store(mu, 1 / _core.maximum(step - self.t0, 1))
        return True
