"""The four operations, in all their spellings."""

from typing import Any

from sporeling import _core
from sporeling.common.tensor import Tensor, _TensorMethods
from sporeling.ops.primitive import _primitive

__all__ = ["Add", "Mul", "Sub", "TensorAdd", "add", "mul", "sub"]


def add(input: Any, other: Any) -> Tensor:
    """Return `input + other`."""
    return _core.add(input, other)


def sub(input: Any, other: Any) -> Tensor:
    """Return `input - other`."""
    return _core.sub(input, other)


def mul(input: Any, other: Any) -> Tensor:
    """Return `input * other`."""
    return _core.mul(input, other)


Add = TensorAdd = _primitive(add, "Add")
Sub = _primitive(sub, "Sub")
Mul = _primitive(mul, "Mul")


class _Methods(_TensorMethods, in_place="add sub mul"):
    def add(self, other: Any, *, alpha: float = 1) -> Tensor:
        """Return `self + alpha * other`."""
        return _core.add(self, other if alpha == 1 else other * alpha)

    def sub(self, other: Any, *, alpha: float = 1) -> Tensor:
        """Return `self - alpha * other`."""
        return _core.sub(self, other if alpha == 1 else other * alpha)

    mul = mul
