"""Adding up the gradients of several small batches before one update."""

from collections.abc import Sequence
from typing import TypeVar

from sporeling import _arguments as check
from sporeling import ops
from sporeling.common import dtype as mstype
from sporeling.common.parameter import Parameter
from sporeling.common.tensor import Tensor
from sporeling.nn.cell import Cell
from sporeling.nn.optim import Optimizer
from sporeling.nn.wrap.loss_scale import _state

__all__ = ["GradientAccumulation", "gradient_accumulation_op", "gradient_clear_op"]

_Loss = TypeVar("_Loss")

gradient_accumulation_op = ops.MultitypeFuncGraph("gradient_accumulation_op")
gradient_clear_op = ops.MultitypeFuncGraph("gradient_clear_op")


@gradient_accumulation_op.register("Number", "Tensor", "Tensor")
def _accumulate(steps: int, total: Parameter, grad: Tensor) -> Parameter:
    total.set_data(total + grad / steps)
    return total


@gradient_clear_op.register("Tensor")
def _clear(total: Parameter) -> Parameter:
    total.set_data(ops.zeros_like(total))
    return total


class GradientAccumulation(Cell):
    """Called with (loss, grads). Every `max_accumulation_step` calls, applies their mean."""

    def __init__(self, max_accumulation_step: int, optimizer: Optimizer) -> None:
        super().__init__(auto_prefix=False)
        steps = check.integer(self, "max_accumulation_step", max_accumulation_step, 1)
        self._max_accumulation_step, self.optimizer = steps, optimizer
        # Subclasses use these, and the private names too.
        self.weights, self.hyper_map = optimizer.parameters, ops.HyperMap()
        self._grad_accumulation = optimizer.parameters.clone("grad_accumulation", "zeros")
        self._accumulation_step = _state(0, mstype.int32, "accumulation_step")

    def construct(self, loss: _Loss, grads: Sequence[Tensor]) -> _Loss:
        steps = self._max_accumulation_step
        for total, grad in zip(self._grad_accumulation, grads, strict=True):
            _accumulate(steps, total, grad)
        self._accumulation_step.set_data((self._accumulation_step + 1) % steps)
        if not self._accumulation_step:
            self.optimizer(self._grad_accumulation)
            for total in self._grad_accumulation:
                _clear(total)
        return loss
