"""What an optimizer is given: weights, alone or in groups, with their rates and decays."""

import functools
import numbers
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, SupportsFloat, TypeAlias

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common.parameter import Parameter
from sporeling.common.tensor import Tensor
from sporeling.nn.cell import Cell

# Type checkers take a list of groups with different keys for a list of objects.
Weights: TypeAlias = Iterable[Parameter | dict[str, Any]] | Sequence[object]
Rate: TypeAlias = float | Tensor | SupportsFloat | Iterable[SupportsFloat] | Cell
Decay: TypeAlias = float | Cell
Gradients: TypeAlias = Sequence[Tensor]
_Ints: TypeAlias = tuple[int, ...]
_GROUP_KEYS = ("params", "lr", "weight_decay", "grad_centralization", "order_params")


class Setting(NamedTuple):
    """How one weight is updated. The rate and the decay are tensors, or Cells of the step."""

    weight: Parameter
    rate: Parameter | Cell
    decay: Tensor | Cell
    decayed: bool
    centralized: bool = False


class ListedRate(Cell):
    """The schedule that an optimizer makes of a list of rates. It gives the entry for a step.

    >>> optimizer = nn.SGD([Parameter([1.0], "w")], [0.5, 0.25])
    >>> optimizer.learning_rate(Tensor(1)).item()
    0.25
    """

    def __init__(self, rates: Parameter) -> None:
        super().__init__(auto_prefix=False)
        self.learning_rate = rates

    def construct(self, global_step: Tensor) -> Tensor:
        if self.learning_rate.ndim == 0:
            return self.learning_rate
        try:
            return _core.take(self.learning_rate, global_step, 0)
        except IndexError:
            rule = f"there are rates for {len(self.learning_rate)} steps, and all are used up"
            raise IndexError(check.rule("Optimizer", rule)) from None


class ScaledDecay(Cell):
    """An optimizer's schedule of weight decay, times its loss scale.

    >>> decay = nn.WarmUpLR(0.5, 2)
    >>> optimizer = nn.SGD([Parameter([1.0], "w")], weight_decay=decay, loss_scale=8.0)
    >>> optimizer.weight_decay(Tensor(1)).item()
    2.0
    """

    def __init__(self, schedule: Cell, loss_scale: float) -> None:
        super().__init__(auto_prefix=False)
        self.weight_decay = schedule
        self.loss_scale = loss_scale

    def construct(self, global_step: Tensor) -> Tensor:
        return self.weight_decay(global_step) * self.loss_scale


# Pickles of db3eda7 have these names.
_ListedRate, _ScaledDecay = ListedRate, ScaledDecay


def as_rate(owner: object, rate: Rate, name: str) -> Parameter | Cell:
    """Return a fixed rate as a Parameter, and any other as a Cell."""
    if isinstance(rate, Cell):
        return rate
    values: Any = rate
    if isinstance(rate, numbers.Real):
        values = check.number(owner, "learning_rate", rate, 0)
    elif isinstance(rate, str) or not check.is_iterable(rate):
        rule = f"'learning_rate' must be a number, a sequence or a Cell, but got {rate!r}"
        raise TypeError(check.rule(owner, rule))
    elif not hasattr(rate, "ndim"):
        values = [float(value) for value in values]
    rates = Parameter(Tensor(values, mstype.float32), name)
    if rates.ndim > 1:
        rule = f"'learning_rate' must have at most one axis, but got shape {rates.shape}"
        raise ValueError(check.rule(owner, rule))
    return ListedRate(rates) if rates.ndim else rates


def as_decay(owner: object, decay: Decay, loss_scale: float) -> tuple[Tensor | Cell, bool]:
    """Return the decay that is added to a gradient still scaled, and whether there is any."""
    if isinstance(decay, Cell):
        return ScaledDecay(decay, loss_scale), True
    value = check.number(owner, "weight_decay", decay, 0)
    return Tensor(value * loss_scale, mstype.float32), value > 0


def as_list(owner: object, name: str, members: object, *types: type) -> list[Any]:
    """Return the members of an iterable that is not empty, each of one of `types`."""
    if members is not None and (isinstance(members, Tensor) or not check.is_iterable(members)):
        rule = f"'{name}' must be a list, but got {type(members).__name__}"
        raise TypeError(check.rule(owner, rule))
    listed = [check.typed(owner, f"each of {name}", member, *types) for member in members or ()]
    if not listed:
        raise ValueError(check.rule(owner, f"'{name}' must not be empty"))
    return listed


def require_distinct(owner: object, weights: Iterable[Parameter]) -> None:
    """Refuse a weight that is listed twice, as it would take two steps in one."""
    seen = set()
    for weight in weights:
        if id(weight) in seen:
            rule = f"each parameter must be listed once, but got '{weight.name}' twice"
            raise ValueError(check.rule(owner, rule))
        seen.add(id(weight))


@functools.lru_cache(maxsize=32)
def alike(rates: _Ints, decays: _Ints, decayed: _Ints, updated: _Ints) -> list[list[int]]:
    """Sort the places of the `updated` weights into sets that share a rate and a decay.

    Rates and decays are given by their ids. An empty tuple means the same for every weight.
    """
    columns = (column or (0,) * len(updated) for column in (rates, decays, decayed))
    places: dict[tuple[int, int | None], list[int]] = {}
    for i, (rate, decay, is_decayed) in enumerate(zip(*columns, strict=True)):
        if updated[i]:
            places.setdefault((rate, decay if is_decayed else None), []).append(i)
    return list(places.values())


def grouped_settings(
    owner: object, groups: list[Any], rate: Parameter | Cell, decay: Decay, loss_scale: float
) -> list[Setting]:
    """Return the settings of the weights in `groups`, in the order that gradients will come."""
    settings: dict[Parameter, Setting] = {}
    order = None
    for number, group in enumerate(groups):
        check.typed(owner, "group", group, dict)
        if unknown := [key for key in group if key not in _GROUP_KEYS]:
            rule = f"a group's keys must be among {_GROUP_KEYS}, but got {unknown}"
            raise KeyError(check.rule(owner, rule))
        if "order_params" in group:
            if len(group) > 1:
                raise ValueError(check.rule(owner, "'order_params' must be alone in its group"))
            order = as_list(owner, "order_params", group["order_params"], Parameter)
            continue
        name = f"learning_rate_group_{number}"
        centralized = group.get("grad_centralization", False)
        shared = (
            as_rate(owner, group["lr"], name) if "lr" in group else rate,
            *as_decay(owner, group.get("weight_decay", decay), loss_scale),
            check.typed(owner, "grad_centralization", centralized, bool),
        )
        for weight in as_list(owner, "params", group["params"], Parameter):
            if weight in settings:
                rule = f"a parameter belongs to one group, but got '{weight.name}' twice"
                raise RuntimeError(check.rule(owner, rule))
            settings[weight] = Setting(weight, *shared)
    if order is None:
        return list(settings.values())
    if len(order) != len(settings) or set(order) != set(settings):
        rule = "'order_params' must hold each parameter of the groups once, and no other"
        raise ValueError(check.rule(owner, rule))
    return [settings[weight] for weight in order]
