"""The optimizers that have `param_groups`. With `maximize` they climb the gradient."""

from typing import ClassVar

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common.parameter import Parameter
from sporeling.common.tensor import Tensor
from sporeling.experimental.optim.optimizer import Group, Optimizer
from sporeling.nn.optim._groups import Gradients, Weights
from sporeling.nn.optim.optimizer import _check_gradients
from sporeling.ops.updates import _update_rules as rules

_Pair = tuple[float, float]


def _settings(arguments: Group) -> tuple[Weights, Group]:
    """Split the `locals()` of a constructor into the parameters and the defaults."""
    skipped = ("self", "params", "__class__")
    return arguments["params"], {n: x for n, x in arguments.items() if n not in skipped}


def _sign(group: Group) -> float:
    return -1.0 if group["maximize"] else 1.0


class _Counting(Optimizer):
    _counter = "step_t"

    def __init__(self, params: Weights, defaults: Group) -> None:
        super().__init__(params, defaults)
        setattr(self, self._counter, Parameter(Tensor(0, mstype.int32)))

    def _next_step(self) -> Tensor:
        counter = getattr(self, self._counter)
        return _core.cast(rules.store(counter, counter + 1), mstype.float32)


class SGD(Optimizer):
    """Gradient descent. With momentum, gradients after the first weigh `1 - dampening`."""

    _states: ClassVar = {"accum": 0, "stat": 1}

    def __init__(
        self,
        params: Weights,
        lr: float | Tensor,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0.0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(*_settings(locals()))
        rules.check_nesterov(self, nesterov, momentum, dampening)

    def construct(self, gradients: Gradients) -> bool:
        """Update the parameters from their gradients."""
        for group, (w, a, stat, g) in self._groups(gradients):
            options = group["lr"], group["momentum"], group["dampening"], group["nesterov"]
            rules.sgd(w, a, stat, g, *options, group["weight_decay"], _sign(group))
        return True


class Adam(_Counting):
    """Steps by the mean gradient over its root mean square, as `nn.Adam` does."""

    _states: ClassVar = {"exp_avg": 0, "exp_avg_sq": 0, "max_exp_avg_sq": 0}
    _counter = "state_step"
    _decoupled = False
    # Whether epsilon meets the root mean square after its bias has been corrected
    _corrects_first = False

    def __init__(
        self,
        params: Weights,
        lr: float | Tensor = 1e-3,
        betas: _Pair = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(*_settings(locals()))

    def construct(self, gradients: Gradients) -> bool:
        """Update the parameters from their gradients."""
        step = self._next_step()
        for group, (weights, means, squares, peaks, given) in self._groups(gradients):
            beta1, beta2 = group["betas"]
            rate, eps = _core.corrected_adam(step, group["lr"], beta1, beta2, group["eps"])
            options = rate, beta1, beta2, eps if self._corrects_first else group["eps"]
            decay, shrink = group["weight_decay"], 1.0
            if self._decoupled:
                decay, shrink = 0.0, 1 - group["lr"] * decay
            if not group["amsgrad"]:
                terms = shrink, decay, _sign(group)
                _core.adam_step(weights, means, squares, given, *options, *terms, False)
                continue
            _check_gradients(self, given, weights)
            for w, m, v, peak, g in zip(weights, means, squares, peaks, given, strict=True):
                g = rules.wide(g) * _sign(group) + rules.wide(w) * decay
                rules.store(w, rules.wide(w) * shrink)
                rules.amsgrad(w, m, v, peak, g, *options)
        return True


class AdamW(Adam):
    """Adam whose weight decay stays out of the moving means."""

    _decoupled = _corrects_first = True

    def __init__(
        self,
        params: Weights,
        lr: float | Tensor = 1e-3,
        betas: _Pair = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(params, lr, betas, eps, weight_decay, amsgrad, maximize=maximize)


class Adamax(_Counting):
    """Adam with a decaying maximum of the gradient's size in place of its root mean square."""

    _states: ClassVar = {"exp_avg": 0, "exp_inf": 0}

    def __init__(
        self,
        params: Weights,
        lr: float | Tensor = 2e-3,
        betas: _Pair = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(*_settings(locals()))

    def construct(self, gradients: Gradients) -> bool:
        """Update the parameters from their gradients."""
        step = self._next_step()
        for group, w, m, v, g in self._each(gradients):
            beta1, beta2 = group["betas"]
            rate = group["lr"] / _core.gathered_share(beta1, step)
            rules.adamax(w, m, v, g, rate, beta1, beta2, 0.0, group["eps"])
        return True


class NAdam(_Counting):
    """Adam with Nesterov's momentum, which grows towards the first beta by `momentum_decay`."""

    _states: ClassVar = {"exp_avg": 0, "exp_avg_sq": 0}

    def __init__(
        self,
        params: Weights,
        lr: float | Tensor = 2e-3,
        betas: _Pair = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        momentum_decay: float = 4e-3,
    ) -> None:
        self.mu_product = Parameter(_core.empty(0, mstype.float32, None))
        super().__init__(*_settings(locals()))
        check.number(self, "momentum_decay", momentum_decay, 0)

    def add_param_group(self, param_group: Group) -> None:
        """Add parameters with settings of their own. Their gradients come after the others."""
        super().add_param_group(param_group)
        self.mu_product.set_data(_core.pad(self.mu_product, 0, 1, 1), slice_shape=True)

    def construct(self, gradients: Gradients) -> bool:
        """Update the parameters from their gradients."""
        _check_gradients(self, gradients, self.parameters)
        step = self._next_step()
        for i, (group, columns) in enumerate(self._groups(gradients)):
            beta1, beta2 = group["betas"]
            now, then = (
                beta1 * (1 - 0.5 * 0.96 ** (t * group["momentum_decay"])) for t in (step, step + 1)
            )
            self.mu_product[i] = product = self.mu_product[i] * now
            for w, m, v, g in zip(*columns, strict=True):
                g = rules.wide(g) + rules.wide(w) * group["weight_decay"]
                move = g * ((1 - now) / (1 - product))
                move += rules.average(m, g, beta1) * (then / (1 - product * then))
                size = _core.sqrt(
                    rules.average(v, g * g, beta2) / _core.gathered_share(beta2, step)
                )
                rules.store(w, w - group["lr"] * move / (size + group["eps"]))
        return True


class RAdam(_Counting):
    """Adam that steps by the mean alone until the mean square can be trusted."""

    _states: ClassVar = {"exp_avg": 0, "exp_avg_sq": 0}

    def __init__(
        self,
        params: Weights,
        lr: float | Tensor = 1e-3,
        betas: _Pair = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(*_settings(locals()))

    def construct(self, gradients: Gradients) -> bool:
        """Update the parameters from their gradients."""
        step = self._next_step()
        for group, w, m, v, g in self._each(gradients):
            beta1, beta2 = group["betas"]
            weight = _core.gathered_share(beta2, step)
            limit = 2 / (1 - beta2) - 1
            length = limit - 2 * step * (1 - weight) / weight
            trust = (length - 4) * (length - 2) * limit / ((limit - 4) * (limit - 2) * length)
            size = _core.sqrt(rules.average(v, g * g, beta2)) + group["eps"]
            factor = _core.where(length > 5, _core.sqrt(trust * weight) / size, 1.0)
            rate = group["lr"] / _core.gathered_share(beta1, step)
            rules.store(w, w - rate * rules.average(m, g, beta1) * factor)
        return True


class Adagrad(_Counting):
    """Divides each gradient by the root of the sum of its squares."""

    _states: ClassVar = {"accum": 0}

    def __init__(
        self,
        params: Weights,
        lr: float | Tensor = 1e-2,
        lr_decay: float = 0.0,
        weight_decay: float = 0.0,
        initial_accumulator_value: float = 0.0,
        eps: float = 1e-10,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(*_settings(locals()))

    def _first_value(self, state: str, group: Group) -> float:
        name = "initial_accumulator_value"
        return check.number(self, name, group[name], 0)

    def construct(self, gradients: Gradients) -> bool:
        """Update the parameters from their gradients."""
        done = self._next_step() - 1
        for group, w, total, g in self._each(gradients):
            rate = group["lr"] / (1 + done * group["lr_decay"])
            rules.adagrad(w, total, g, rate, group["eps"], True)
        return True


class Adadelta(Optimizer):
    """Scales each gradient by the root mean square of the updates over that of the gradients."""

    _states: ClassVar = {"accum": 0, "accum_update": 0}

    def __init__(
        self,
        params: Weights,
        lr: float | Tensor = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0.0,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(*_settings(locals()))
        check.number(self, "rho", rho, 0, 1)

    def construct(self, gradients: Gradients) -> bool:
        """Update the parameters from their gradients."""
        for group, w, squares, moves, g in self._each(gradients):
            rules.adadelta(w, squares, moves, g, group["lr"], group["rho"], group["eps"])
        return True


class RMSprop(Optimizer):
    """Divides each gradient by its running root mean square, or by its deviation if `centered`."""

    _states: ClassVar = {"mean_grad": 0, "mean_square": 0, "moment": 0}

    def __init__(
        self,
        params: Weights,
        lr: float | Tensor = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        momentum: float = 0.0,
        centered: bool = False,
        maximize: bool = False,
    ) -> None:
        super().__init__(*_settings(locals()))

    def construct(self, gradients: Gradients) -> bool:
        """Update the parameters from their gradients."""
        for group, w, mean, square, moment, g in self._each(gradients):
            spread = rules.spread(square, mean if group["centered"] else None, g, group["alpha"])
            move = g / (_core.sqrt(spread) + group["eps"])
            if group["momentum"]:
                move = rules.store(moment, moment * group["momentum"] + move)
            rules.store(w, w - group["lr"] * move)
        return True


class Rprop(_Counting):
    """Steps by each gradient's sign. `etas` shrink and grow the steps, within `step_sizes`."""

    _states: ClassVar = {"prev": 0, "step_size": 0}

    def __init__(
        self,
        params: Weights,
        lr: float | Tensor = 1e-2,
        etas: _Pair = (0.5, 1.2),
        step_sizes: _Pair = (1e-6, 50),
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(*_settings(locals()))
        rules.check_rprop(self, etas, step_sizes)

    def construct(self, gradients: Gradients) -> bool:
        """Update the parameters from their gradients."""
        first = self._next_step() == 1
        for group, w, last, size, g in self._each(gradients):
            rules.rprop(w, last, size, g, group["lr"], group["etas"], group["step_sizes"], first)
        return True


class ASGD(_Counting):
    """Gradient descent with a falling rate, which averages the weights in `ax` from step `t0`."""

    _states: ClassVar = {"ax": 0}

    def __init__(
        self,
        params: Weights,
        lr: float | Tensor = 1e-2,
        lambd: float = 1e-4,
        alpha: float = 0.75,
        t0: float = 1e6,
        weight_decay: float = 0.0,
        maximize: bool = False,
    ) -> None:
        super().__init__(*_settings(locals()))

    def construct(self, gradients: Gradients) -> bool:
        """Update the parameters from their gradients."""
        done = self._next_step() - 1
        for group, w, mean, g in self._each(gradients):
            rate = group["lr"] / (1 + group["lambd"] * group["lr"] * done) ** group["alpha"]
            rules.asgd(w, mean, g, rate, group["lambd"], 1 / _core.maximum(done - group["t0"], 1))
        return True
