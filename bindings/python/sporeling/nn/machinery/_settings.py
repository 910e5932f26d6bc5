"""What layers share in reading their arguments."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from sporeling import _arguments as check
from sporeling import ops
from sporeling.common._types import Ints
from sporeling.common.tensor import Tensor
from sporeling.nn.cell import Cell

# Decided by a layer's settings. With `Any` for the pair, nobody has to narrow a union.
TensorOrPair = Tensor | Any


class PlainCell(Cell):
    """The base of layers that have no settings."""

    def __init__(self) -> None:
        super().__init__()


def per_axis(owner: object, name: str, value: Ints, count: int, low: int = 1) -> tuple[int, ...]:
    """Return `count` integers, from that many or from one."""
    values = value if isinstance(value, tuple | list) else [value]
    if len(values) not in (1, count):
        raise ValueError(check.rule(owner, f"'{name}' must hold {count} sizes, but got {value}"))
    return tuple(check.integer(owner, name, v, low) for v in values) * (count // len(values))


def keyword(owner: object, name: str, value: str, choices: Sequence[str]) -> str:
    """Return the one of `choices` that `value` spells, in either case."""
    spelled = check.typed(owner, name, value, str)
    return check.one_of(
        owner, name, spelled.lower() if choices[0].islower() else spelled.upper(), choices
    )


def check_rank(owner: object, x: Tensor, *ranks: int) -> None:
    """Require a tensor with one of these numbers of axes."""
    if check.typed(owner, "the input", x, Tensor).ndim not in ranks:
        wanted = " or ".join(map(str, ranks))
        raise ValueError(check.rule(owner, f"the input must have {wanted} axes, but got {x.shape}"))


def offered(primitive: str, **attributes: object) -> functools.cached_property[Callable[..., Any]]:
    """Declare a primitive that subclasses expect to inherit. It is made if one of them uses it."""
    return functools.cached_property(lambda _: getattr(ops, primitive)(**attributes))


def has_strategy(layer: Cell) -> bool:
    """Return whether the program has called `shard` on one of the layer's offered primitives."""
    return any(isinstance(x, ops.Primitive) and x.in_strategy for x in vars(layer).values())


def describe(cell: object, *names: str) -> str:
    """Return `name=value` for these attributes, for `extend_repr`."""
    return ", ".join(f"{name}={getattr(cell, name)}" for name in names)
