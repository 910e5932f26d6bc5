"""Cells that wrap a network with its loss, its gradient or a whole training step."""

from collections.abc import Callable, Sequence
from typing import Any

from sporeling import _arguments as check
from sporeling import ops
from sporeling.common import dtype as mstype
from sporeling.common.parameter import Parameter, ParameterTuple
from sporeling.common.tensor import Tensor
from sporeling.context import get_auto_parallel_context
from sporeling.nn.cell import Cell
from sporeling.nn.optim._groups import Gradients
from sporeling.nn.wrap import _overlap
from sporeling.nn.wrap.grad_reducer import _REPLICATING_MODES, DistributedGradReducer, _start_alike

__all__ = [
    "ForwardValueAndGrad", "ParameterUpdate", "TrainOneStepCell", "WithEvalCell", "WithGradCell",
    "WithLossCell",
]  # fmt: skip

# The loss is a Tensor, or several. Cells are callables too.
LossFn = Callable[..., Any]


class WithLossCell(Cell):
    """Computes `loss_fn(backbone(data), label)`.

    This is the network that `nn.TrainOneStepCell` expects. The parameters keep their names. For
    more inputs than these two, write a Cell that returns the loss.

    >>> with_loss = nn.WithLossCell(nn.ReLU(), nn.MSELoss())
    >>> with_loss(Tensor([-1.0, 3.0]), Tensor([0.0, 1.0])).item()
    2.0
    """

    def __init__(self, backbone: Cell, loss_fn: LossFn) -> None:
        super().__init__(auto_prefix=False)
        self._backbone, self._loss_fn = backbone, loss_fn

    def construct(self, data: object, label: object) -> Tensor:
        return self._loss_fn(self._backbone(data), label)

    @property
    def backbone_network(self) -> Cell:
        """The network without its loss."""
        return self._backbone


class WithEvalCell(Cell):
    """Returns (loss, outputs, label). `add_cast_fp32` first makes the outputs float32."""

    def __init__(self, network: Cell, loss_fn: LossFn, add_cast_fp32: bool = False) -> None:
        super().__init__(auto_prefix=False)
        self._network, self._loss_fn = network, loss_fn
        self.add_cast_fp32 = check.typed(self, "add_cast_fp32", add_cast_fp32, bool)

    def construct(self, data: object, label: Tensor) -> tuple[Tensor, Any, Tensor]:
        outputs = self._network(data)
        if self.add_cast_fp32:
            outputs = outputs.astype(mstype.float32)
            label = label.astype(mstype.float32) if label.dtype.is_floating_point else label
        return self._loss_fn(outputs, label), outputs, label


class WithGradCell(Cell):
    """Returns the gradients of the loss for the trainable parameters, starting from `sens`."""

    def __init__(self, network: Cell, loss_fn: LossFn | None = None, sens: object = None) -> None:
        super().__init__(auto_prefix=False)
        self.network, self.loss_fn, self.sens = network, loss_fn, sens
        self.weights = ParameterTuple(network.trainable_params())
        self.grad = ops.GradOperation(get_by_list=True, sens_param=sens is not None)
        self.network_with_loss = network if loss_fn is None else WithLossCell(network, loss_fn)
        self.network_with_loss.set_train()

    def construct(self, *inputs: Any) -> tuple[Tensor, ...]:
        sens = () if self.sens is None else (self.sens,)
        return self.grad(self.network_with_loss, self.weights)(*inputs, *sens)


class ForwardValueAndGrad(Cell):
    """Returns the network's output, and the gradients of a `GradOperation` with these flags."""

    def __init__(
        self,
        network: Callable[..., Any],
        weights: Sequence[Parameter] | None = None,
        get_all: bool = False,
        get_by_list: bool = False,
        sens_param: bool = False,
    ) -> None:
        super().__init__(auto_prefix=False)
        self.network = check.function(self, "network", network)
        if get_by_list:
            check.typed(self, "weights", weights, ParameterTuple)
        self.weights = weights
        self.grad = ops.GradOperation(get_all, get_by_list, sens_param)

    def construct(self, *inputs: Any) -> tuple[Any, Any]:
        outputs = []

        def forward(*arguments: object) -> object:
            outputs.append(self.network(*arguments))
            return outputs[0]

        grads = self.grad(forward, self.weights)(*inputs)
        return outputs[0], grads


def _times(outputs: Any, scale: Tensor | float) -> Any:
    """Scale a loss, or each of several. Half precision cannot hold the product, so it widens."""
    if isinstance(outputs, tuple | list):
        return tuple(_times(output, scale) for output in outputs)
    return (outputs.astype(mstype.float32) if outputs.itemsize < 4 else outputs) * scale


class TrainOneStepCell(Cell):
    """Runs `network` for the loss, and has `optimizer` apply its gradients times `sens`.

    Returns the loss, and with `return_grad` also a dict of the gradients by name. In the
    data-parallel mode the gradients are first reduced over the ranks.

    A call passes its inputs to `network`, and the loss is the one before the update. `sens` scales
    the gradients, so give the optimizer the same `loss_scale`. Call `set_train` first, for layers
    such as dropout.

    >>> net = nn.Dense(1, 1, weight_init="ones", has_bias=False)
    >>> optimizer = nn.SGD(net.trainable_params(), learning_rate=0.25)
    >>> step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), optimizer).set_train()
    >>> [step(Tensor([[1.0]]), Tensor([[5.0]])).item() for _ in range(3)]
    [16.0, 4.0, 1.0]
    """

    # Subclasses know the classes of these two, and read their attributes.
    network: Any
    optimizer: Any

    def __init__(
        self, network: Cell, optimizer: Cell, sens: float | None = None, return_grad: bool = False
    ) -> None:
        super().__init__(auto_prefix=False)
        self.network, self.optimizer = network, optimizer
        self.weights: ParameterTuple = self.optimizer.parameters
        self.sens, self.return_grad = 1.0 if sens is None else sens, return_grad
        self.grad = ops.GradOperation(get_by_list=True, sens_param=True)
        self.grad_no_sens = ops.GradOperation(get_by_list=True)
        # A subclass calls the network and then `self.grad`, which must not run it again.
        if type(self).construct is not type(self)._whole_step:
            network.set_grad()
        self.parallel_mode = get_auto_parallel_context("parallel_mode")
        self.reducer_flag = self.parallel_mode in _REPLICATING_MODES
        self.grad_reducer: Any = tuple
        if self.reducer_flag:
            self.grad_reducer = DistributedGradReducer(self.weights)
            self.mean, self.degree = self.grad_reducer.mean, self.grad_reducer.degree
        _start_alike(self)

    def _loss_and_grads(
        self,
        inputs: Sequence[object],
        scale: Tensor | float | None,
        prepare: _overlap.Prepare = lambda grad: grad,
    ) -> tuple[Any, Gradients]:
        """The gradients are those of the scaled loss, after `prepare` and then the reducer."""
        losses = []

        def forward() -> object:
            losses.append(self.network(*inputs))
            return losses[0] if scale is None else _times(losses[0], scale)

        if _overlap.can_overlap(self.grad_reducer, self.weights):
            grads = _overlap.reduced_gradients(forward, self.weights, self.grad_reducer, prepare)
        else:
            own = self.grad_no_sens(forward, self.weights)()
            grads = self.grad_reducer(tuple(map(prepare, own)))
        return losses[0], grads

    def construct(self, *inputs: Any) -> Any:
        loss, grads = self._loss_and_grads(inputs, None if self.sens == 1 else self.sens)
        self.optimizer(grads)
        if self.return_grad:
            return loss, {weight.name: g for weight, g in zip(self.weights, grads, strict=True)}
        return loss

    # The `construct` that is known to get the loss and its gradients from one call of the network
    _whole_step = construct


class ParameterUpdate(Cell):
    """Writes its input into `param`."""

    def __init__(self, param: Parameter) -> None:
        super().__init__(auto_prefix=False)
        self._param = check.typed(self, "param", param, Parameter)

    def construct(self, x: Tensor) -> Tensor:
        self._param.set_data(x)
        return x


class _VirtualDatasetCell(Cell):
    """Calls `backbone`. MindSpore uses it to tell its graph compiler how the inputs are split."""

    def __init__(self, backbone: Cell) -> None:
        super().__init__(auto_prefix=False)
        self._backbone = backbone

    def construct(self, *inputs: Any) -> Any:
        return self._backbone(*inputs)
