"""Functions of each element or pair of elements. Most are those of `ops`."""

from sporeling import _arguments as check
from sporeling import _core, ops
from sporeling.common._types import MaybeOperand, Outputs
from sporeling.common.tensor import Tensor
from sporeling.ops.elementwise._arithmetic import add_multiple

add = add_multiple


def sqrt(input: Tensor) -> Tensor:
    """Return the square roots."""
    return _core.sqrt(input)


def frac(input: Tensor) -> Tensor:
    """Return what is left of each element without its whole part."""
    return ops.frac(input)


def isnan(tensor: Tensor) -> Tensor:
    """Return where `tensor` is NaN."""
    return ops.isnan(tensor)


def addcmul(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: float = 1) -> Tensor:
    """Return `input + value * tensor1 * tensor2`."""
    return ops.addcmul(input, tensor1, tensor2, value)


def addcdiv(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: float = 1) -> Tensor:
    """Return `input + value * tensor1 / tensor2`."""
    return ops.addcdiv(input, tensor1, tensor2, value)


def equal(input: Tensor, other: Tensor) -> bool:
    """Return whether the two have the same shape and the same elements."""
    first, second = (check.typed("equal", "input", x, Tensor).shape for x in (input, other))
    return first == second and bool(_core.all(input == other, None, False))


def where(condition: Tensor, input: MaybeOperand = None, other: MaybeOperand = None) -> Outputs:
    """Return `input` where `condition` holds, else `other`. Alone, it gives those coordinates."""
    if input is None and other is None:
        return ops.nonzero(condition, as_tuple=True)
    return _core.where(condition, input, other)
