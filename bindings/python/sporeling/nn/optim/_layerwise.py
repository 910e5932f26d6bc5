"""Optimizers that scale the step of each weight as a whole."""

from collections.abc import Callable

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._types import Ints
from sporeling.common.parameter import Parameter, ParameterTuple
from sporeling.common.tensor import Tensor
from sporeling.nn.cell import Cell
from sporeling.nn.optim._groups import Decay, Gradients, Rate, Weights
from sporeling.nn.optim._state import state_of
from sporeling.nn.optim.optimizer import Optimizer, _check_gradients, keeps_arguments
from sporeling.ops.updates import _update_rules as rules


def _is_no_norm_or_bias(weight: Parameter) -> bool:
    return "LayerNorm" not in weight.name and "bias" not in weight.name


class LARS(Optimizer):
    """Scales the gradients that `lars_filter` picks to their weights' norms, for `optimizer`.

    It takes over that optimizer's weight decay and loss scale.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        epsilon: float = 1e-5,
        coefficient: float = 0.001,
        use_clip: bool = False,
        lars_filter: Callable[[Parameter], bool] = _is_no_norm_or_bias,
    ) -> None:
        Cell.__init__(self, auto_prefix=False)
        # The Parameters and schedules are shared, so the steps and rates of the two stay one.
        members = vars(check.typed(self, "optimizer", optimizer, Optimizer))
        own = set(dir(Cell)) - {"parameters"}
        self.__setstate__({name: x for name, x in members.items() if name not in own})
        optimizer.exec_weight_decay = optimizer.need_scale = False
        optimizer.reciprocal_scale = Tensor(1.0)
        optimizer.decay_flags = (False,) * len(self.parameters)
        self.opt = optimizer
        self.epsilon = check.number(self, "epsilon", epsilon)
        self.coefficient = check.number(self, "coefficient", coefficient)
        self.use_clip = check.typed(self, "use_clip", use_clip, bool)
        self.lars_flag = tuple(map(lars_filter, self.parameters))

    def construct(self, gradients: Gradients) -> bool:
        """Update the parameters from their gradients."""
        _check_gradients(self, gradients, self.parameters)
        rates, decays = map(self._per_weight, (self.get_lr(), self.get_weight_decay()))
        scale = self.reciprocal_scale if self.need_scale else 1.0
        fixed = self.epsilon, self.coefficient, self.use_clip
        scaled = list(self.scale_grad(tuple(map(rules.wide, gradients))))
        for i, (w, g) in enumerate(zip(self.parameters, scaled, strict=True)):
            if self.lars_flag[i]:
                decay = decays[i] * scale if self.decay_flags[i] else 0.0
                scaled[i] = rules.lars(w, g, rules.norm(w), rules.norm(g), decay, rates[i], *fixed)
        return self.opt(tuple(scaled))


def _root_mean_square(x: Tensor) -> Tensor:
    return _core.sqrt(_core.mean(_core.square(x), None, False))


class AdaFactor(Optimizer):
    """Adam that keeps a matrix's mean squares by row and by column only, and clips its updates.

    With `relative_step` the rate follows the step, and with `scale_parameter` each weight's size.
    `compression` keeps the state in float16.
    """

    _undecayed_names = ()
    _decouples_decay = True

    @keeps_arguments
    def __init__(
        self,
        params: Weights,
        learning_rate: Rate | None = None,
        eps: tuple[float, float] = (1e-30, 1e-3),
        clip_threshold: float = 1.0,
        decay_rate: float = 0.8,
        beta1: float | None = 0.9,
        weight_decay: Decay = 0.0,
        scale_parameter: bool = True,
        relative_step: bool = True,
        warmup_init: bool = False,
        compression: bool = False,
        loss_scale: float = 1.0,
    ) -> None:
        if (learning_rate is None) != relative_step or (warmup_init and not relative_step):
            rule = "give either 'learning_rate' or 'relative_step', which 'warmup_init' needs"
            raise ValueError(check.rule(self, rule))
        rate = 0.0 if learning_rate is None else learning_rate
        super().__init__(rate, params, weight_decay, loss_scale)
        self.eps = tuple(check.number(self, "eps", value, 0) for value in eps)
        self.clip_threshold = check.number(self, "clip_threshold", clip_threshold, 0)
        self.decay_rate = check.number(self, "decay_rate", decay_rate, 0, 1)
        self.beta1 = check.number(self, "beta1", beta1 or 0, 0, 1)
        self.scale_parameter = check.typed(self, "scale_parameter", scale_parameter, bool)
        self.relative_step, self.warmup_init = relative_step, warmup_init
        self.compression = check.typed(self, "compression", compression, bool)
        self.exp_avg = self._zeros("exp_avg.", lambda s: s if self.beta1 else 1)
        self.exp_avg_sq_row = self._zeros("exp_avg_sq_row_", lambda s: s[:-1] or 1)
        self.exp_avg_sq_col = self._zeros("exp_avg_sq_col_", lambda s: s[:-2] + s[1:][-1:] or 1)
        self.exp_avg_sq = self._zeros("exp_avg_sq_", lambda s: 1 if len(s) > 1 else s)
        self.step = Parameter([0.0], "afactor_step")

    def _zeros(self, prefix: str, shape: Callable[[tuple[int, ...]], Ints]) -> ParameterTuple:
        states = [state_of(w, prefix, 0, shape(w.shape)) for w in self.parameters]
        if self.compression:
            states = [Parameter(_core.cast(x, mstype.float16), x.name) for x in states]
        return ParameterTuple(states)

    def construct(self, gradients: Gradients) -> bool:
        """Update the parameters from their gradients."""
        step = rules.store(self.step, self.step + 1).reshape(())
        keep = 1 - step**-self.decay_rate
        relative = _core.minimum(1e-6 * step if self.warmup_init else 1e-2, _core.rsqrt(step))
        states = self.exp_avg, self.exp_avg_sq_row, self.exp_avg_sq_col, self.exp_avg_sq
        for w, mean, *squares, g, given, decay in self._each(gradients, *states):
            rate, before = relative if self.relative_step else given, rules.wide(w)
            if self.scale_parameter:
                rate = rate * _core.maximum(_root_mean_square(before), self.eps[1])
            update = rate * self._normalised(g, keep, *squares)
            if self.beta1:
                update = rules.average(mean, update, self.beta1)
            rules.store(w, before - update - rate * decay * before)
        return True

    def _normalised(
        self, g: Tensor, keep: Tensor, rows: Tensor, columns: Tensor, whole: Tensor
    ) -> Tensor:
        square = g * g + self.eps[0]
        if g.ndim > 1:
            by_row = rules.average(rows, _core.mean(square, -1, False), keep)
            by_column = rules.average(columns, _core.mean(square, -2, False), keep)
            share = by_row / _core.mean(by_row, -1, True)
            update = g * _core.rsqrt(share)[..., None] * _core.rsqrt(by_column)[..., None, :]
        else:
            update = g * _core.rsqrt(rules.average(whole, square, keep))
        return update / _core.maximum(_root_mean_square(update) / self.clip_threshold, 1)
