"""The base class of optimizers that have `param_groups`."""

import collections
from collections.abc import Iterator
from typing import Any, ClassVar

from sporeling import _arguments as check
from sporeling import _core, ops
from sporeling.common import dtype as mstype
from sporeling.common.parameter import Parameter, ParameterTuple
from sporeling.common.tensor import Tensor
from sporeling.nn.cell import Cell
from sporeling.nn.optim._groups import as_list
from sporeling.nn.optim.optimizer import _check_count, _check_shape, _states_of

__all__ = ["Optimizer"]

Group = dict[str, Any]


class Optimizer(Cell):
    """The base of these optimizers. `params` are Parameters, or dicts that override `defaults`."""

    # The kinds of state that each weight has, with their first values
    _states: ClassVar[dict[str, float]] = {}

    def __init__(self, params: Any, defaults: dict[str, Any]) -> None:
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
        if not set(weights).isdisjoint(self.parameters):
            raise ValueError(check.rule(self, "a parameter must not be in two groups"))
        group = {"params": weights, **self.defaults, **param_group} | {"params": weights}
        for name in group.keys() & {"eps", "weight_decay", "momentum", "lr_decay", "alpha"}:
            check.number(self, name, group[name], 0)
        for beta in group.get("betas", ()):
            if not 0 <= check.number(self, "betas", beta) < 1:
                raise ValueError(check.rule(self, f"'betas' must be in [0, 1), but got {beta}"))
        rate = group.get("lr", 0.0)
        rate = rate if isinstance(rate, Tensor) else check.number(self, "lr", rate, 0)
        group["lr"] = Parameter(
            Tensor(rate, mstype.float32), f"learning_rate_group_{len(self.lrs)}"
        )
        self.parameters = ParameterTuple([*self.parameters, *weights])
        for name in self._states:
            added = _states_of(weights, f"{name}.", self._first_value(name, group))
            setattr(self, name, ParameterTuple([*getattr(self, name, ()), *added]))
        self.param_groups.append(group)
        self.lrs.append(group["lr"])
        self.group_start_id.append(len(self.parameters))

    def _first_value(self, state: str, group: Group) -> float:
        return self._states[state]

    def construct(self, *hyper_params: Any) -> Any:
        """Update the parameters from their gradients."""
        raise NotImplementedError(check.rule(self, "the method 'construct' must be defined"))

    def _groups(self, gradients: Any) -> Iterator[tuple[Group, list[Any]]]:
        """Yield each group with its weights, each kind of its state, and its gradients."""
        _check_count(self, gradients, self.parameters)
        whole = [self.parameters, *(getattr(self, name) for name in self._states), gradients]
        for i, group in enumerate(self.param_groups):
            start, stop = self.group_start_id[i : i + 2]
            yield group, [column[start:stop] for column in whole]

    def _each(self, gradients: Any) -> Iterator[tuple[Any, ...]]:
        """Yield (group, weight, states..., gradient to descend with the decay added)."""
        for group, columns in self._groups(gradients):
            for weight, *states, g in zip(*columns, strict=True):
                _check_shape(self, g, weight)
                g = _core.neg(g) if group.get("maximize") else g
                decay = group.get("weight_decay")
                yield group, weight, *states, g + weight * decay if decay else g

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
