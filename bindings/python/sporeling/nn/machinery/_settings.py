"""What layers share in reading their arguments and making their parameters."""

import contextlib
import functools
import math
import os
from collections.abc import Iterator, Sequence
from typing import Any

from sporeling import _arguments as check
from sporeling import ops
from sporeling.common import dtype as mstype
from sporeling.common.initializer import HeUniform, Uniform, initializer
from sporeling.common.parameter import Parameter
from sporeling.common.tensor import Tensor
from sporeling.nn.cell import Cell


@contextlib.contextmanager
def no_init_parameters() -> Iterator[None]:
    """Mark layers whose values will be loaded. They are initialised all the same."""
    yield


class PlainCell(Cell):
    """The base of layers that have no settings."""

    def __init__(self) -> None:
        super().__init__()


def per_axis(owner: object, name: str, value: Any, count: int, low: int = 1) -> tuple[int, ...]:
    """Return `count` integers, from that many or from one."""
    values = value if isinstance(value, tuple | list) else [value]
    if len(values) not in (1, count):
        raise ValueError(check.rule(owner, f"'{name}' must hold {count} sizes, but got {value}"))
    return tuple(check.integer(owner, name, v, low) for v in values) * (count // len(values))


def keyword(owner: object, name: str, value: Any, choices: Sequence[str]) -> str:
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


def parameter(
    init: Any, shape: Any, dtype: Any, name: str | None = None, requires_grad: bool = True
) -> Parameter:
    """Return a parameter filled by `init`. No `dtype` means float32."""
    return Parameter(initializer(init, shape, dtype or mstype.float32), name, requires_grad)


def fan_in_uniform(fan_in: int) -> Uniform:
    """Return the initializer that keeps a sum of `fan_in` products at a steady scale."""
    return Uniform(1 / math.sqrt(max(fan_in, 1)))


def default_inits(weight_init: Any, bias_init: Any, fan_in: int) -> tuple[Any, Any]:
    """Replace None by the default of Conv and Dense, which SPORELING_LEGACY_INIT=1 makes 1.x's."""
    if os.environ.get("SPORELING_LEGACY_INIT") == "1":
        defaults: tuple[Any, Any] = ("normal", "zeros")
    else:
        defaults = (HeUniform(math.sqrt(5)), fan_in_uniform(fan_in))
    return (
        defaults[0] if weight_init is None else weight_init,
        defaults[1] if bias_init is None else bias_init,
    )


def offered(primitive: str, **attributes: Any) -> Any:
    """Declare a primitive that subclasses expect to inherit. It is made if one of them uses it."""
    return functools.cached_property(lambda _: getattr(ops, primitive)(**attributes))


def describe(cell: object, *names: str) -> str:
    """Return `name=value` for these attributes, for `extend_repr`."""
    return ", ".join(f"{name}={getattr(cell, name)}" for name in names)
