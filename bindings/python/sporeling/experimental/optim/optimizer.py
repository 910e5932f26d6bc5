"""The base class of optimizers that have `param_groups`."""

import collections
import re
from collections.abc import Iterator
from typing import Any, ClassVar

from sporeling import _arguments as check
from sporeling import _core, ops
from sporeling.common import dtype as mstype
from sporeling.common.parameter import Parameter, ParameterTuple
from sporeling.common.tensor import Tensor
from sporeling.nn.cell import Cell
from sporeling.nn.optim._groups import Gradients, Weights, as_list, require_distinct
from sporeling.nn.optim._state import keep_progress, states_of
from sporeling.nn.optim.optimizer import _check_count, _check_gradients
from sporeling.ops.machinery._numeric import wide

__all__ = ["Optimizer", "ParamGroup"]

Group = dict[str, Any]
_SCHEDULED = re.compile(r"\bscheduler\d+_\w+$")


class ParamGroup(Group):
    """A group's settings. A rate that is set by hand also goes to the Parameter that is saved.

    >>> optimizer = mint.optim.SGD([Parameter([1.0], "w")], lr=0.5)
    >>> optimizer.param_groups[0]["lr"] = 0.25
    >>> optimizer.lrs[0].item()
    0.25
    """

    saved_rate: Parameter | None = None

    def __setitem__(self, name: str, value: Any) -> None:
        if name == "lr" and self.saved_rate is not None and value is not self.saved_rate:
            self.saved_rate.set_data(value)
        super().__setitem__(name, value)


class Optimizer(Cell):
    """The base of these optimizers. `params` are Parameters, or dicts that override `defaults`."""

    _updates_weights = True
    # The kinds of state that each weight has, with their first values
    _states: ClassVar[dict[str, float]] = {}
    # Each group's 'initial_lr' as checkpoints have it, which is negative without a scheduler
    _initial_rates: tuple[Parameter, ...] = ()
    _scheduler_count = 0
    # The rates at which the last scheduler that resumed on fresh rates left the groups
    _caught_up_rates: list[float] | None = None

    def __init__(self, params: Weights, defaults: Group) -> None:
        super().__init__(auto_prefix=False)
        self.defaults = defaults
        self.param_groups: list[Group] = []
        self.lrs: list[Parameter] = []
        self.group_start_id = [0]
        self.state: dict[Any, Any] = collections.defaultdict(dict)
        self.hyper_map, self.map_ = ops.HyperMap(), ops.Map()
        self.parameters = ParameterTuple(())
        given = as_list(self, "params", params, Parameter, dict)
        for group in given if isinstance(given[0], dict) else [{"params": given}]:
            self.add_param_group(group)

    def add_param_group(self, param_group: Group) -> None:
        """Add parameters with settings of their own. Their gradients come after the others."""
        weights = check.typed(self, "param_group", param_group, dict)["params"]
        weights = [weights] if isinstance(weights, Parameter) else list(weights)
        require_distinct(self, [*self.parameters, *weights])
        group = ParamGroup({"params": weights, **self.defaults, **param_group})
        group["params"] = weights
        for name in group.keys() & {"eps", "weight_decay", "momentum", "lr_decay", "alpha"}:
            check.number(self, name, group[name], 0)
        for beta in group.get("betas", ()):
            if not 0 <= check.number(self, "betas", beta) < 1:
                raise ValueError(check.rule(self, f"'betas' must be in [0, 1), but got {beta}"))
        rate = group.get("lr", 0.0)
        rate = rate if isinstance(rate, Tensor) else check.number(self, "lr", rate, 0)
        self.parameters = ParameterTuple([*self.parameters, *weights])
        group["lr"], initial = (
            keep_progress(self, f"{name}_group_{len(self.lrs)}", Tensor(value, mstype.float32))
            for name, value in (("learning_rate", rate), ("initial_lr", -1.0))
        )
        group.saved_rate = group["lr"]
        self._initial_rates += (initial,)
        for name in self._states:
            added = states_of(weights, f"{name}.", self._first_value(name, group))
            setattr(self, name, ParameterTuple([*getattr(self, name, ()), *added]))
        self.param_groups.append(group)
        self.lrs.append(group["lr"])
        self.group_start_id.append(len(self.parameters))

    def _load(self, state: dict[str, Any], prefix: str, *reports: Any) -> None:
        # A scheduler may be made after the loading, and is then told its epoch.
        own = self._own_state(prefix)
        kept = {path: x for path, x in state.items() if path in own or not _SCHEDULED.search(path)}
        super()._load(kept, prefix, *reports)

    def _first_value(self, state: str, group: Group) -> float:
        return self._states[state]

    def construct(self, *hyper_params: Any) -> Any:
        """Update the parameters from their gradients."""
        raise NotImplementedError(check.rule(self, "the method 'construct' must be defined"))

    def _groups(self, gradients: Gradients) -> Iterator[tuple[Group, list[Any]]]:
        """Yield each group with its weights, each kind of its state, and its gradients."""
        _check_count(self, gradients, self.parameters)
        whole = [self.parameters, *(getattr(self, name) for name in self._states), gradients]
        for i, group in enumerate(self.param_groups):
            start, stop = self.group_start_id[i : i + 2]
            yield group, [column[start:stop] for column in whole]

    def _each(self, gradients: Gradients) -> Iterator[tuple[Any, ...]]:
        """Yield (group, weight, states..., wide gradient to descend with the decay added)."""
        _check_gradients(self, gradients, self.parameters)
        for group, columns in self._groups(gradients):
            for weight, *states, g in zip(*columns, strict=True):
                g = _core.neg(wide(g)) if group.get("maximize") else wide(g)
                decay = group.get("weight_decay")
                yield group, weight, *states, g + wide(weight) * decay if decay else g

    def extend_repr(self) -> str:
        """Return the settings of each group."""
        return "\n".join(
            ", ".join(
                f"{name}={value.item() if isinstance(value, Tensor) else value}"
                for name, value in group.items()
                if name != "params"
            )
            for group in self.param_groups
        )
