"""Cells that wrap a network with its loss, its gradient or a whole training step."""

from sporeling.nn.wrap.cell_wrapper import (
    ForwardValueAndGrad, ParameterUpdate, TrainOneStepCell, WithEvalCell, WithGradCell,
    WithLossCell,
)  # fmt: skip
from sporeling.nn.wrap.grad_reducer import DistributedGradReducer
from sporeling.nn.wrap.loss_scale import (
    DynamicLossScaleUpdateCell, FixedLossScaleUpdateCell, TrainOneStepWithLossScaleCell,
)  # fmt: skip

__all__ = [
    "DistributedGradReducer", "DynamicLossScaleUpdateCell", "FixedLossScaleUpdateCell",
    "ForwardValueAndGrad", "ParameterUpdate", "TrainOneStepCell", "TrainOneStepWithLossScaleCell",
    "WithEvalCell", "WithGradCell", "WithLossCell",
]  # fmt: skip
