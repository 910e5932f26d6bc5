"""What the neural network operators share: checks of their tensors, and small compositions."""

import inspect
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any, TypeVar

from sporeling import _arguments as check
from sporeling import _core
from sporeling._autograd.recording import Recording
from sporeling.common._types import IntList
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._numeric import require_rank, tensor

_Function = TypeVar("_Function", bound=Callable[..., object])


def of_rank(rank: int, function: _Function) -> _Function:
    """Make `name2d` from `_name`, whose last parameter is the keyword `rank`.

    In its help, `{}` is what has that many axes. A copy, unlike a wrapper, costs a call nothing.
    """
    name = f"{function.__name__[1:]}{rank}d"
    copy: Any = FunctionType(function.__code__, function.__globals__, name, function.__defaults__)
    copy.__qualname__, copy.__kwdefaults__ = name, {"rank": rank}
    copy.__doc__ = (function.__doc__ or "").format(("a sequence", "an image", "a volume")[rank - 1])
    whole = inspect.signature(function)
    copy.__signature__ = whole.replace(parameters=list(whole.parameters.values())[:-1])
    return copy


def shaped(op: str, name: str, x: Tensor, shape: Sequence[int | None]) -> Tensor:
    """Require a Tensor of this shape, where None is any size."""
    if isinstance(x, Tensor) and x.shape == shape:
        return x
    sizes = require_rank(op, name, x, len(shape)).shape
    if any(wanted not in (None, size) for wanted, size in zip(shape, sizes, strict=True)):
        wanted = ", ".join("any" if size is None else str(size) for size in shape)
        rule = f"'{name}' needs the shape ({wanted}), but got {sizes}"
        raise _core.OperatorValueError(check.rule(op, rule))
    return x


def along(values: Tensor, axis: int, rank: int) -> Tensor:
    """Shape a vector so that it broadcasts along `axis` of a tensor with `rank` axes."""
    return _core.reshape(values, (values.size,) + (1,) * (rank - 1 - axis))


def class_axis(x: Tensor, dim: int | None) -> int:
    """Return the axis of a softmax: `dim`, or by default that of the channels."""
    return int(tensor("softmax", x).ndim not in (0, 1, 3)) if dim is None else dim


def zeros(shape: Sequence[int], like: Tensor) -> Tensor:
    """Return zeros with the dtype and the device of `like`."""
    return _core.full(shape, 0, like.dtype, like)


def overwrite(target: Tensor, value: Tensor, wanted: bool = True) -> Tensor:
    """Return `value`, or if `wanted`, `target` with `value` written into it."""
    if not wanted:
        return value
    _core.copy_into(target, value)
    return target


def with_gradient(
    name: str, result: Tensor, rule: Callable[..., Sequence[Tensor | None]], *inputs: Tensor
) -> Tensor:
    """Return `result` with the gradients `rule(arriving gradient, *inputs)` in place of its own."""
    if not _core.is_recording():
        return result
    return _core.attach_rule(
        name, inputs, [_core.stop_gradient(result)], lambda x, _, g, __: rule(g[0], *x), False
    )[0]


def pull_back(
    function: Callable[..., Any], gradient: Tensor | Sequence[Tensor] | None, *inputs: Tensor
) -> tuple[Tensor, ...]:
    """Return the gradients of the inputs of `function`, given that of its result."""
    indices = range(len(inputs))
    return Recording(function, inputs, indices, ()).gradients(gradient, indices, ())[0]


def transposed(
    linear: Callable[..., Tensor], dout: Tensor, shape: IntList, *args: object
) -> Tensor:
    """Apply the transpose of `linear(x, *args)`, for an x of `shape`."""
    return pull_back(lambda x: linear(x, *args), dout, zeros([int(n) for n in shape], dout))[0]
