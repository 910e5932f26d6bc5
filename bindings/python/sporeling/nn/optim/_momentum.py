"""Gradient descent with momentum."""

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common.parameter import Parameter
from sporeling.nn.optim._groups import Decay, Gradients, Rate, Weights
from sporeling.nn.optim._state import states_of
from sporeling.nn.optim.optimizer import Optimizer, keeps_arguments
from sporeling.ops.updates import _update_rules as rules


class Momentum(Optimizer):
    """Keeps `a = momentum * a + g`, and moves each weight by `-learning_rate * a`.

    With `use_nesterov` the move is `-learning_rate * (g + momentum * a)`. `nn.Optimizer` explains
    groups of `params`, schedules, `weight_decay` and `loss_scale`.

    >>> w = Parameter([10.0], "w")
    >>> optimizer = nn.Momentum([w], learning_rate=1.0, momentum=0.5)
    >>> for _ in range(2):
    ...     _ = optimizer((Tensor([2.0]),))
    ...     print(w.item())
    8.0
    5.0
    """

    @keeps_arguments
    def __init__(
        self,
        params: Weights,
        learning_rate: Rate,
        momentum: float,
        weight_decay: Decay = 0.0,
        loss_scale: float = 1.0,
        use_nesterov: bool = False,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.momentum = Parameter(check.number(self, "momentum", momentum, 0), "momentum")
        self.use_nesterov = check.typed(self, "use_nesterov", use_nesterov, bool)
        self.params = self.parameters
        self.moments = states_of(self.parameters, "moments.")

    def construct(self, gradients: Gradients) -> bool:
        """Update the parameters from their gradients."""
        for (w, a, g), rate, decay, scale in self._batches(gradients, self.moments):
            _core.momentum_step(w, a, g, rate, self.momentum, 1.0, decay, scale, self.use_nesterov)
        return True


class SGD(Optimizer):
    """Gradient descent. With momentum, gradients after the first weigh `1 - dampening`.

    Without momentum a step is `w -= learning_rate * (g + weight_decay * w)`. `nesterov` needs
    momentum and no dampening. `nn.Optimizer` explains groups of `params` and schedules.

    >>> w = Parameter([1.0, 2.0], "w")
    >>> optimizer = nn.SGD([w], learning_rate=0.25)
    >>> gradients = ms.grad(lambda: (w * w).sum(), None, optimizer.parameters)
    >>> _ = optimizer(gradients())
    >>> w.tolist()
    [0.5, 1.0]
    """

    @keeps_arguments
    def __init__(
        self,
        params: Weights,
        learning_rate: Rate = 0.1,
        momentum: float = 0.0,
        dampening: float = 0.0,
        weight_decay: Decay = 0.0,
        nesterov: bool = False,
        loss_scale: float = 1.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.momentum = Parameter(check.number(self, "momentum", momentum, 0), "momentum")
        self.dampening = check.number(self, "dampening", dampening, 0)
        self.nesterov = check.typed(self, "nesterov", nesterov, bool)
        rules.check_nesterov(self, nesterov, momentum, dampening)
        self.accum = states_of(self.parameters, "accum.")
        self.stat = states_of(self.parameters, "stat.", 1)

    def construct(self, gradients: Gradients) -> bool:
        """Update the parameters from their gradients."""
        options = self.momentum, self.dampening, self.nesterov
        for (w, a, stat, g), rate, decay, scale in self._batches(gradients, self.accum, self.stat):
            rules.sgd(w, a, stat, g, rate, *options, decay, scale)
        return True
