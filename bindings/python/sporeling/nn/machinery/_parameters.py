"""How layers make their parameters."""

import contextlib
import math
import os
from collections.abc import Iterator
from typing import Any, TypeAlias

from sporeling.common._splitting import hook
from sporeling.common._types import Ints
from sporeling.common.dtype import Type, float32
from sporeling.common.initializer import HeUniform, Uniform, _Init, initializer
from sporeling.common.parameter import Parameter
from sporeling.communication.management import get_group_size

Init: TypeAlias = _Init
# A layer's settings decide this, and its user knows them. With `Any` in place of None, a type
# checker asks nobody to narrow a union.
ParameterOrNone = Parameter | Any


@contextlib.contextmanager
def no_init_parameters() -> Iterator[None]:
    """Make no first values in this block until they are needed, or known to be cut among ranks.

    So a model that `AutoParallel` will split need not fit one process. On one rank it does nothing.

    >>> with nn.no_init_parameters():
    ...     net = nn.Dense(2, 1, weight_init="ones")
    >>> net.weight.tolist()
    [[1.0, 1.0]]
    """
    defers = get_group_size() > 1
    hook.deferrals += defers
    try:
        yield
    finally:
        hook.deferrals -= defers


def parameter(
    init: Init, shape: Ints, dtype: Type | None, name: str | None = None, requires_grad: bool = True
) -> Parameter:
    """Return a parameter filled by `init`. No `dtype` means float32."""
    return Parameter(initializer(init, shape, dtype or float32), name, requires_grad)


def fan_in_uniform(fan_in: int) -> Uniform:
    """Return the initializer that keeps a sum of `fan_in` products at a steady scale."""
    return Uniform(1 / math.sqrt(max(fan_in, 1)))


def default_inits(weight: Init | None, bias: Init | None, fan_in: int) -> tuple[Init, Init]:
    """Replace None by the default of Conv and Dense, which SPORELING_LEGACY_INIT=1 makes 1.x's."""
    if os.environ.get("SPORELING_LEGACY_INIT") == "1":
        defaults: tuple[Init, Init] = ("normal", "zeros")
    else:
        defaults = (HeUniform(math.sqrt(5)), fan_in_uniform(fan_in))
    return defaults[0] if weight is None else weight, defaults[1] if bias is None else bias


def parameter_if(wanted: bool, init: Init, shape: Ints, dtype: Type | None) -> ParameterOrNone:
    """Return a trainable parameter if it is `wanted`, and else None."""
    return parameter(init, shape, dtype) if wanted else None
