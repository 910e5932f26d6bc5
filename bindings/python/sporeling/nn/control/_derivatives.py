"""Derivatives of a function, as Cells."""

from collections.abc import Callable
from typing import Any

from sporeling._autograd.jacobians import jvp, vjp
from sporeling.common._types import Tensors
from sporeling.common.tensor import Tensor
from sporeling.nn.cell import Cell


class _Derivative(Cell):
    def __init__(self, fn: Callable[..., Any]) -> None:
        super().__init__(auto_prefix=False)
        self.fn = fn


class Jvp(_Derivative):
    """Called with the inputs and a direction; gives the result and its derivative along that."""

    def construct(self, *args: Tensor | Tensors) -> tuple[Any, Any]:
        return jvp(self.fn, args[:-1], args[-1])


class Vjp(_Derivative):
    """Called with the inputs and the result's gradient; gives the result and the inputs' ones."""

    def construct(self, *args: Tensor | Tensors) -> tuple[Any, Any]:
        result, pull_back = vjp(self.fn, *args[:-1])
        gradients = pull_back(args[-1])
        return result, gradients[0] if len(gradients) == 1 else gradients
