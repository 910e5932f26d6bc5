"""A training step that scales the loss and leaves out the updates that overflow."""

from collections.abc import Iterable
from typing import Any, TypeAlias, TypeVar

from sporeling import _arguments as check
from sporeling import _core, ops
from sporeling.common import dtype as mstype
from sporeling.common.parameter import Parameter
from sporeling.common.sparse_tensor import by_rows, held
from sporeling.common.tensor import Tensor
from sporeling.nn.cell import Cell
from sporeling.nn.wrap.cell_wrapper import TrainOneStepCell, _times

__all__ = [
    "DynamicLossScaleUpdateCell", "FixedLossScaleUpdateCell", "TrainOneStepWithLossScaleCell",
]  # fmt: skip


Tensors: TypeAlias = Tensor | Iterable["Tensors"]
_Value = TypeVar("_Value")
_LARGEST_SCALE = 2.0**127


def _scaled(value: Tensor, scale: Tensor) -> Tensor:
    return by_rows(lambda x: _core.cast(_times(x, scale), x.dtype), value)


def _unscaled(value: Tensor, scale: Tensor) -> Tensor:
    return by_rows(lambda x: _core.cast(x / scale, x.dtype), value)


def all_finite(inputs: Tensors) -> Tensor:
    """Return a bool Tensor that says whether all of `inputs` are free of NaN and infinity."""
    if isinstance(inputs, Tensor):
        # Zero times NaN or infinity is NaN, and times anything else cannot overflow.
        return _core.sum(held(inputs) * 0, None, False) == 0
    parts = [all_finite(item) for item in inputs]
    return _core.all(_core.stack(parts, 0), None, False) if parts else Tensor(True)


def _rescale(scale: Parameter, factor: float, upwards: bool) -> None:
    """Raise or lower a loss scale, keeping it finite and at least 1."""
    value = float(scale) * factor if upwards else max(float(scale) / factor, 1.0)
    if value <= _LARGEST_SCALE:
        scale.set_data(_core.full_like(scale, value))


def _state(value: Tensor | float, dtype: mstype.Type, name: str) -> Parameter:
    return Parameter(Tensor(value, dtype), name=name, requires_grad=False)


grad_scale = _grad_scale = ops.MultitypeFuncGraph("grad_scale")
grad_scale.register("Tensor", "Tensor")(lambda scale, grad: _unscaled(grad, scale))


class FixedLossScaleUpdateCell(Cell):
    """Holds a loss scale that never changes.

    Pass it as the `scale_sense` of `nn.TrainOneStepWithLossScaleCell`. It is called with the
    scale's Parameter and the overflow flag, and returns the flag.

    >>> update = nn.FixedLossScaleUpdateCell(1024.0)
    >>> scale = Parameter(update.get_loss_scale(), "scale")
    >>> update(scale, Tensor(True)).item(), scale.item()
    (True, 1024.0)
    """

    def __init__(self, loss_scale_value: float) -> None:
        super().__init__()
        self.loss_scale_value = loss_scale_value

    def get_loss_scale(self) -> float:
        """Return the scale to begin with."""
        return self.loss_scale_value

    def construct(self, loss_scale: Parameter, overflow: _Value) -> _Value:
        return overflow


class DynamicLossScaleUpdateCell(FixedLossScaleUpdateCell):
    """A loss scale that falls at an overflow, and rises after `scale_window` steps without one.

    It starts at `loss_scale_value`, is divided or multiplied by `scale_factor`, and never falls
    below 1. Pass the Cell as the `scale_sense` of `nn.TrainOneStepWithLossScaleCell`. It is called
    with the scale's Parameter and the overflow flag, and returns the flag.

    >>> update = nn.DynamicLossScaleUpdateCell(1024.0, scale_factor=2, scale_window=2)
    >>> scale = Parameter(update.get_loss_scale(), "scale")
    >>> for overflow in True, False, False:
    ...     _ = update(scale, Tensor(overflow))
    ...     print(scale.item())
    512.0
    512.0
    1024.0
    """

    def __init__(self, loss_scale_value: float, scale_factor: float, scale_window: int) -> None:
        super().__init__(loss_scale_value)
        self.scale_factor = check.positive(self, "scale_factor", scale_factor)
        self.scale_window = check.integer(self, "scale_window", scale_window, 1)
        self.cur_iter = _state(1, mstype.int32, "current_iterator_step")
        self.last_overflow_iter = _state(0, mstype.int32, "last_overflow_iterator_step")

    def construct(self, loss_scale: Parameter, overflow: _Value) -> _Value:
        if overflow or int(self.cur_iter) - int(self.last_overflow_iter) >= self.scale_window:
            _rescale(loss_scale, self.scale_factor, upwards=not overflow)
            self.last_overflow_iter.set_data(self.cur_iter)
        self.cur_iter.set_data(self.cur_iter + 1)
        return overflow


class TrainOneStepWithLossScaleCell(TrainOneStepCell):
    """A training step with a scaled loss, which is left out if a gradient is not finite.

    `scale_sense` is the scale as a Tensor, or a Cell that updates it. Returns the loss, whether the
    step overflowed, and the scale that it used.

    The gradients are divided by the scale again, so the optimizer needs no `loss_scale`.

    >>> net = nn.Dense(1, 1, weight_init="ones", has_bias=False)
    >>> optimizer = nn.SGD(net.trainable_params(), learning_rate=0.25)
    >>> with_loss = nn.WithLossCell(net, nn.MSELoss())
    >>> step = nn.TrainOneStepWithLossScaleCell(with_loss, optimizer, Tensor(1024.0))
    >>> [x.item() for x in step(Tensor([[1.0]]), Tensor([[5.0]]))], net.weight.item()
    ([16.0, False, 1024.0], 3.0)
    >>> [x.item() for x in step(Tensor([[1.0]]), Tensor([[np.inf]]))], net.weight.item()
    ([inf, True, 1024.0], 3.0)
    """

    loss_scaling_manager: Any
    _overflowed: Tensor | bool = False

    def __init__(self, network: Cell, optimizer: Cell, scale_sense: Cell | Tensor) -> None:
        super().__init__(network, optimizer)
        check.typed(self, "scale_sense", scale_sense, Cell, Tensor)
        self.loss_scaling_manager = scale_sense if isinstance(scale_sense, Cell) else None
        manager = self.loss_scaling_manager
        scale = scale_sense if isinstance(scale_sense, Tensor) else manager.get_loss_scale()
        self.scale_sense = _state(scale, mstype.float32, "scale_sense")
        if self.scale_sense.shape not in ((), (1,)):
            rule = f"the scale must be one number, but got shape {self.scale_sense.shape}"
            raise ValueError(check.rule(self, rule))
        # For subclasses
        self.hyper_map, self.base = ops.HyperMap(), Tensor(1, mstype.float32)
        self.reduce_sum, self.less_equal = ops.ReduceSum(), ops.LessEqual()
        self.is_distributed, self.gpu_target = self.parallel_mode != "stand_alone", False

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        # Here, so that it serves a subclass's `construct` too.
        network, self._overflowed = self.network, False
        held = (*network.untrainable_params(), *network.buffers())
        statistics = [(x, _core.Snapshot(x)) for x in held if x.dtype.is_floating_point]
        result = super().__call__(*args, **kwargs)
        for x, before in statistics if self._overflowed else ():
            if not all_finite(x):
                _core.assign(x, before.value())
        return result

    def construct(self, *inputs: Any) -> tuple[Any, Tensor, Tensor]:
        scale = self.scale_sense.copy()
        number = scale.reshape(())
        loss, grads = self._loss_and_grads(inputs, number, lambda grad: _unscaled(grad, number))
        overflow = self.get_overflow_status(False, grads)
        if not self.process_loss_scale(overflow):
            self.optimizer(grads)
        return loss, overflow, scale

    _whole_step = construct

    def set_sense_scale(self, sens: Tensor) -> None:
        """Set the scale."""
        self.scale_sense.set_data(check.typed(self, "sens", sens, Tensor))

    def start_overflow_check(
        self, pre_cond: object, compute_input: _Value
    ) -> tuple[Tensor, _Value]:
        """Return a status for `get_overflow_status`, and `compute_input` as it is."""
        return Tensor(False), compute_input

    def get_overflow_status(self, status: object, compute_output: Tensors) -> Tensor:
        """Tell whether any Tensor in `compute_output` holds NaN or infinity."""
        overflow = self._overflowed = _core.logical_not(all_finite(compute_output))
        return overflow

    def process_loss_scale(self, overflow: Tensor) -> Tensor:
        """Update the scale, and return `overflow`."""
        if self.loss_scaling_manager is None:
            return overflow
        return self.loss_scaling_manager(self.scale_sense, overflow)
