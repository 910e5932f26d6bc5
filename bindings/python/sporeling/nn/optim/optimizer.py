"""The base class of optimizers."""

import enum
import functools
import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ParamSpec, TypeVar

from sporeling import _arguments as check
from sporeling import _core, ops
from sporeling.common import dtype as mstype
from sporeling.common.parameter import Parameter, ParameterTuple
from sporeling.common.sparse_tensor import RowTensor, by_rows, filled_in
from sporeling.common.tensor import Tensor
from sporeling.nn.cell import Cell
from sporeling.nn.control._containers import CellList
from sporeling.nn.optim import _groups
from sporeling.nn.optim._groups import Decay, Gradients, ListedRate, Rate, ScaledDecay, Weights
from sporeling.ops.machinery._numeric import wide
from sporeling.ops.updates._update_rules import picked_rows, require_inexact

__all__ = ["ListedRate", "Optimizer", "ScaledDecay"]

_Arguments = ParamSpec("_Arguments")
_Value = TypeVar("_Value")
_Factor = Tensor | float
# Weights that are updated alike: the columns (weights, each kind of state, gradients), and the
# rate, decay and scale. The gradient to apply is `g * scale + decay * w`.
_Batch = tuple[Sequence[Sequence[Tensor]], _Factor, _Factor, _Factor]
_NO_DECAY = 0.0
_LISTS = tuple, list


class _Sparse(enum.Enum):
    """What an optimizer makes of a RowTensor."""

    # The step of the dense gradient
    DENSE = enum.auto()
    # The same. It leaves a row without gradient or decay alone, so such rows are skipped.
    SKIPS_ZEROS = enum.auto()
    # A step of all rows, of which only those held are decayed
    DECAYS_ROWS = enum.auto()
    # A step of the rows held
    LAZY = enum.auto()


def keeps_arguments(fn: Callable[_Arguments, None]) -> Callable[_Arguments, None]:
    """Decorate an optimizer's `__init__`, so that it keeps its arguments as `init_args`."""

    @functools.wraps(fn)
    def initialise(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> None:
        bound = inspect.signature(fn).bind(*args, **kwargs)
        bound.apply_defaults()
        given = dict(list(bound.arguments.items())[1:])
        vars(args[0]).update(
            init_params={"params": given.pop("params", None)},
            init_learning_rate=given.pop("learning_rate", None),
            init_args=given,
        )
        fn(*args, **kwargs)

    return initialise


def opt_init_args_register(fn: Callable[_Arguments, None]) -> Callable[_Arguments, None]:
    """Decorate an optimizer's `__init__`, so that it keeps its arguments as `init_args`.

    As in MindSpore, its signature then shows no options. Factories of optimizers rely on that.
    """
    initialise = keeps_arguments(fn)
    del vars(initialise)["__wrapped__"]
    return initialise


def _writes_to(tensors: Iterable[Tensor]) -> list[tuple[int, int]]:
    """Return a mark that changes when any of `tensors` is written."""
    return [(x._address, x._version) for x in tensors]


def _check_count(owner: object, gradients: Gradients, weights: Sequence[Tensor]) -> None:
    if isinstance(gradients, Tensor) or len(gradients) != len(weights):
        found = "one Tensor" if isinstance(gradients, Tensor) else len(gradients)
        rule = f"there must be a tuple of {len(weights)} gradients, but got {found}"
        raise ValueError(check.rule(owner, rule))


def _check_gradients(owner: object, gradients: Gradients, weights: Sequence[Parameter]) -> None:
    """Check what the fused steps check for themselves, before any weight has changed."""
    _check_count(owner, gradients, weights)
    for gradient, w in zip(gradients, weights, strict=True):
        require_inexact(owner, w)
        if check.typed(owner, "each gradient", gradient, Tensor).shape != w.shape:
            rule = f"'{w.name}' needs a gradient of shape {w.shape}, but got {gradient.shape}"
            raise ValueError(check.rule(owner, rule))


def _decayed(g: Tensor, w: Tensor, decay: _Factor) -> Tensor:
    """Return `g + decay * w`, in only the rows that a RowTensor holds."""
    if not isinstance(g, RowTensor):
        return g + _core.cast(wide(w) * decay, _core.result_type(g, w))
    rows, values = (g := g._merged())._rows()
    return g._with(_decayed(values, _core.take(w, rows, 0), decay))


def _centered(g: Tensor) -> Tensor:
    return g - _core.mean(g, tuple(range(1, g.ndim)), True)


def _ids(setting: object) -> tuple[int, ...]:
    return tuple(map(id, setting)) if isinstance(setting, _LISTS) else ()


class Optimizer(Cell):
    """The base of optimizers: Cells that are called with a gradient for each of `parameters`.

    `parameters` are Parameters, or dicts with the keys 'params', 'lr', 'weight_decay' and
    'grad_centralization', or 'order_params'. A rate is a number, a sequence with one entry per
    step, or a Cell of the step. A flat list is not decayed where a name has 'beta' or 'gamma'.

    A call updates the weights in place, and counts the step in `global_step`. The gradients are a
    tuple in the order of `parameters`, each of its weight's shape. They are divided by
    `loss_scale`, and get `weight_decay` times the weight added. The state is Parameters, so
    `save_checkpoint` takes it.

    A subclass defines `construct(gradients)`, with the help of `get_lr`, `decay_weight` and
    `scale_grad`:

    >>> class SignDescent(nn.Optimizer):
    ...     def construct(self, gradients):
    ...         for w, g in zip(self.parameters, gradients):
    ...             ops.assign_sub(w, self.get_lr() * g.sign())
    >>> w = Parameter([1.0, 1.0], "w")
    >>> SignDescent(0.25, [w])((Tensor([3.0, -7.0]),))
    >>> w.tolist()
    [0.75, 1.25]
    """

    _updates_weights = True
    _target = "CPU"
    unique = True
    use_parallel = False
    param_rank = None
    dynamic_lr = dynamic_weight_decay = False
    _undecayed_names: tuple[str, ...] = ("beta", "gamma")
    # Whether the decay shrinks the weights directly, and is no part of the gradient
    _decouples_decay = False
    _counts_steps = False
    _sparse = _Sparse.DENSE

    def __init__(
        self,
        learning_rate: Rate,
        parameters: Weights,
        weight_decay: Decay = 0.0,
        loss_scale: float = 1.0,
    ) -> None:
        super().__init__(auto_prefix=False)
        given = _groups.as_list(self, "parameters", parameters, Parameter, dict)
        self.loss_scale = check.positive(self, "loss_scale", loss_scale)
        self.need_scale = self.loss_scale != 1
        self.reciprocal_scale = Tensor(1 / self.loss_scale)
        self.global_step = Parameter(Tensor([0], mstype.int32), "global_step")
        self.global_step_increase_tensor = Tensor([1], mstype.int32)
        self.is_group = isinstance(given[0], dict)
        self.is_group_lr = self.is_group and any("lr" in group for group in given)
        self.is_group_params_ordered = self.is_group and any("order_params" in g for g in given)

        rate = _groups.as_rate(self, learning_rate, "learning_rate")
        if self.is_group:
            settings = _groups.grouped_settings(self, given, rate, weight_decay, self.loss_scale)
            self.exec_weight_decay = any(setting.decayed for setting in settings)
        else:
            decay, self.exec_weight_decay = _groups.as_decay(self, weight_decay, self.loss_scale)
            settings = [
                _groups.Setting(w, rate, decay, not any(n in w.name for n in self._undecayed_names))
                for w in _groups.as_list(self, "parameters", given, Parameter)
            ]
        weights, rates, decay_values, self.decay_flags, centralized = zip(*settings, strict=True)
        _groups.require_distinct(self, weights)
        self._keep_rates(rates)
        self._keep_decays(decay_values)
        self.parameters = self._parameters = ParameterTuple(weights)
        self.param_length = len(weights)
        self.optim_filter = (True,) * len(weights)
        self.grad_centralization = any(centralized)
        self.grad_centralization_flags = centralized

    @property
    def target(self) -> str:
        """Where MindSpore would run sparse updates. Subclasses override its setter."""
        return self._target

    @target.setter
    def target(self, value: str) -> None:
        self._set_base_target(value)

    def _set_base_target(self, value: str) -> None:
        self._target = check.one_of(self, "target", value, ["CPU", "GPU", "Ascend"])

    def __call__(self, *args: object, **kwargs: object) -> Any:
        if self._counts_steps or not self._is_dynamic_lr_or_weight_decay():
            return super().__call__(*args, **kwargs)
        # In MindSpore 1.x `get_lr` counted the updates, so optimizers written then do not.
        step, weights = _writes_to([self.global_step]), _writes_to(self.parameters)
        result = super().__call__(*args, **kwargs)
        self._counts_steps = _writes_to([self.global_step]) != step
        if not self._counts_steps and _writes_to(self.parameters) != weights:
            _core.assign(self.global_step, self.global_step + 1)
        return result

    def _keep_rates(self, rates: Sequence[Any]) -> None:
        self.dynamic_lr = any(isinstance(rate, Cell) for rate in rates)
        if self.dynamic_lr:
            schedules = {id(x): x if isinstance(x, Cell) else ListedRate(x) for x in rates}
            rates = [schedules[id(rate)] for rate in rates]
        if not self.is_group_lr:
            self.learning_rate = rates[0]
        elif self.dynamic_lr:
            self.learning_rate = CellList(list(rates), auto_prefix=False)
        else:
            self.learning_rate = ParameterTuple(rates)
        if self.is_group:
            self.group_lr = list(rates)

    def _keep_decays(self, decays: Sequence[Any]) -> None:
        dynamic = tuple(isinstance(decay, Cell) for decay in decays)
        self.dynamic_weight_decay = any(dynamic)
        self.dynamic_decay_flags = dynamic if self.is_group else dynamic[0]
        self.weight_decay = tuple(decays) if self.is_group else decays[0]

    # Made on first use, since only optimizers that users write need them.
    hyper_map = functools.cached_property(lambda self: ops.HyperMap())
    hyper_map_reverse = functools.cached_property(lambda self: ops.HyperMap(reverse=True))
    map_ = functools.cached_property(lambda self: ops.Map())
    map_reverse = functools.cached_property(lambda self: ops.Map(reverse=True))
    assignadd = functools.cached_property(lambda self: ops.AssignAdd())

    def _at_this_step(self, setting: Any, is_grouped: bool) -> Tensor | tuple[Tensor, ...]:
        values = list(setting) if is_grouped else [setting]
        now = {
            id(cell): _core.reshape(Tensor(cell(self.global_step), mstype.float32), ())
            for cell in dict.fromkeys(values)
            if isinstance(cell, Cell)
        }
        found = tuple(now.get(id(value), value) for value in values)
        return found if is_grouped else found[0]

    def get_lr(self) -> Any:
        """Return this step's rate, or one for each parameter if groups have their own."""
        rate = self.learning_rate
        return self._at_this_step(rate, self.is_group_lr) if self.dynamic_lr else rate

    def get_weight_decay(self) -> Any:
        """Return this step's decay times the loss scale, or one for each parameter of groups."""
        decay = self.weight_decay
        return self._at_this_step(decay, self.is_group) if self.dynamic_weight_decay else decay

    def get_lr_parameter(self, param: Parameter | list[Parameter]) -> Any:
        """Return the Parameter or Cell that holds the rate of `param`, or of each in a list."""
        if isinstance(param := check.typed(self, "param", param, Parameter, list), list):
            return [self.get_lr_parameter(member) for member in param]
        for i, weight in enumerate(self.parameters):
            if weight is param:
                return self.learning_rate[i] if self.is_group_lr else self.learning_rate
        raise ValueError(check.rule(self, f"'{param.name}' is not among its parameters"))

    def flatten_gradients(self, gradients: _Value) -> _Value:
        """Return `gradients`: weights are never fused into chunks."""
        return gradients

    def decay_weight(self, gradients: Gradients) -> Gradients:
        """Return `gradients` with the weight decay added, to only the rows of a `RowTensor`."""
        if not self.exec_weight_decay:
            return gradients
        decays = self._per_weight(self.get_weight_decay())
        return tuple(
            _decayed(g, w, d) if decayed else g
            for g, w, d, decayed in zip(
                gradients, self.parameters, decays, self.decay_flags, strict=True
            )
        )

    def gradients_centralization(self, gradients: Gradients) -> Gradients:
        """Return `gradients`, with a mean of zero per output channel where a group asks for it.

        As in MindSpore, only weights with a multiple of 16 input channels are changed.
        """
        if not self.grad_centralization:
            return gradients
        return tuple(
            by_rows(_centered, g) if wanted and g.ndim > 1 and g.shape[1] % 16 == 0 else g
            for g, wanted in zip(gradients, self.grad_centralization_flags, strict=True)
        )

    def scale_grad(self, gradients: Gradients) -> Gradients:
        """Return `gradients` divided by the loss scale."""
        if not self.need_scale:
            return gradients
        scale = self.reciprocal_scale
        return tuple(by_rows(lambda x: _core.cast(wide(x) * scale, x.dtype), g) for g in gradients)

    def broadcast_params(self, optim_result: _Value) -> _Value:
        """Return `optim_result`: each process updates every weight itself."""
        return optim_result

    def _grad_sparse_indices_deduplicate(self, gradients: Gradients) -> Gradients:
        return tuple(g._merged() if isinstance(g, RowTensor) else g for g in gradients)

    _plain_preparation = decay_weight, gradients_centralization, scale_grad

    def _is_dynamic_lr_or_weight_decay(self) -> bool:
        return self.dynamic_lr or self.dynamic_weight_decay

    def construct(self, *hyper_params: Any) -> Any:
        """Update the parameters from their gradients."""
        raise NotImplementedError(check.rule(self, "the method 'construct' must be defined"))

    def _per_weight(self, setting: Tensor | tuple[Tensor, ...]) -> Sequence[Tensor]:
        return setting if isinstance(setting, _LISTS) else [setting] * len(self.parameters)

    def _prepares_plainly(self) -> bool:
        """Return whether a fused step does all that the three methods on gradients would."""
        methods = self.decay_weight, self.gradients_centralization, self.scale_grad
        functions = tuple([getattr(method, "__func__", None) for method in methods])
        return functions == self._plain_preparation and not self.grad_centralization

    def _batches(self, gradients: Gradients, *states: Sequence[Tensor]) -> Sequence[_Batch]:
        """Start a step, with the settings as they are now.

        Unless `_sparse` is DENSE, a RowTensor has a batch of its own, and only its rows may change.
        """
        _check_count(self, gradients, self.parameters)
        is_scaled, is_decayed = self.need_scale, self.exec_weight_decay or self._decouples_decay
        if self._decouples_decay:
            if self.grad_centralization:
                gradients = self.gradients_centralization(gradients)
        elif not self._prepares_plainly():
            if self._sparse in (_Sparse.DENSE, _Sparse.SKIPS_ZEROS):
                gradients = tuple(map(filled_in, gradients))
            gradients = self.decay_weight(tuple(by_rows(wide, g) for g in gradients))
            gradients = self.scale_grad(self.gradients_centralization(gradients))
            is_scaled = is_decayed = False
        scale = self.reciprocal_scale if is_scaled else 1.0
        rate, decay = self.get_lr(), self.get_weight_decay() if is_decayed else _NO_DECAY
        _core.assign(self.global_step, self.global_step + 1)
        # Reading a value costs nothing on the host, and saves splitting the step by the flags.
        if isinstance(decay, Tensor) and decay.device == "CPU" and not decay:
            decay = _NO_DECAY
        whole, batches = [self.parameters, *states, gradients], []
        flags = () if decay is _NO_DECAY else tuple(self.decay_flags)
        for places in _groups.alike(_ids(rate), _ids(decay), flags, tuple(self.optim_filter)):
            first = places[0]
            own_rate = rate[first] if isinstance(rate, _LISTS) else rate
            own_decay: _Factor = _NO_DECAY
            if flags and flags[first]:
                own_decay = decay[first] if isinstance(decay, _LISTS) else decay
                own_decay = own_decay * scale if is_scaled else own_decay
            is_whole = len(places) == len(gradients)
            columns = whole if is_whole else [[c[i] for i in places] for c in whole]
            batches.append((columns, own_rate, own_decay, scale))
        if RowTensor not in map(type, gradients) or self._sparse is _Sparse.DENSE:
            return batches
        _check_gradients(self, gradients, self.parameters)
        return [part for batch in batches for part in self._rows_apart(*batch)]

    def _rows_apart(
        self, columns: Sequence[Sequence[Tensor]], rate: _Factor, decay: _Factor, scale: _Factor
    ) -> Iterator[_Batch]:
        dense = []
        for *targets, g in zip(*columns, strict=True):
            is_decayed = decay is not _NO_DECAY
            if type(g) is not RowTensor:
                dense.append((*targets, g))
            elif self._sparse is _Sparse.DECAYS_ROWS and is_decayed:
                g = _decayed(by_rows(wide, g) * scale, targets[0], decay)
                yield [[x] for x in (*targets, filled_in(g))], rate, _NO_DECAY, 1.0
            elif self._sparse is _Sparse.LAZY or (
                self._sparse is _Sparse.SKIPS_ZEROS and not is_decayed
            ):
                yield [[x] for x in (*targets, g)], rate, decay, scale
            else:
                dense.append((*targets, filled_in(g)))
        if dense:
            yield list(zip(*dense, strict=True)), rate, decay, scale

    def _each(self, gradients: Gradients, *states: Sequence[Tensor]) -> Iterator[tuple[Any, ...]]:
        """Start a step, and yield (weight, states..., wide gradient to apply, rate).

        A decay that is decoupled comes last, instead of in the gradient. Where only some rows are
        to change, the tensors are those rows, which are written back when the next is asked for.
        """
        _check_gradients(self, gradients, self.parameters)
        for columns, rate, decay, scale in self._batches(gradients, *states):
            for *targets, g in zip(*columns, strict=True):
                if type(g) is not RowTensor or self._sparse is _Sparse.DENSE:
                    yield self._terms(targets, filled_in(g), rate, decay, scale)
                    continue
                rows, values = g._merged()._rows()
                with picked_rows(targets, rows) as picked:
                    yield self._terms(picked, values, rate, decay, scale)

    def _terms(
        self, targets: Sequence[Tensor], g: Tensor, rate: _Factor, decay: _Factor, scale: _Factor
    ) -> tuple[Tensor | float, ...]:
        g = wide(g) * scale if self.need_scale else wide(g)
        if self._decouples_decay:
            return *targets, g, rate, decay
        return *targets, g if decay is _NO_DECAY else g + wide(targets[0]) * decay, rate
