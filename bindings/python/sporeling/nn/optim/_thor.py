"""Momentum on gradients that each layer's curvature has rescaled."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from sporeling import _arguments as check
from sporeling import _core, ops
from sporeling._autograd.custom import intercept
from sporeling.common._modes import _no_grad, autocast
from sporeling.common._types import Operand
from sporeling.common.parameter import Parameter
from sporeling.common.tensor import Tensor
from sporeling.nn.cell import Cell
from sporeling.nn.convolution._convolution import Conv2d
from sporeling.nn.indexing._embedding import Embedding
from sporeling.nn.linalg._dense import Dense
from sporeling.nn.optim._groups import Decay, Gradients, Rate
from sporeling.nn.optim._momentum import Momentum
from sporeling.nn.optim._state import KeptNumber, keep_progress
from sporeling.nn.optim._thor_layers import Conv2dThor, EmbeddingLookupThor
from sporeling.nn.optim.optimizer import _check_count
from sporeling.ops.machinery._numeric import identity, wide
from sporeling.parallel._utils import _get_device_num

_Table = Embedding | EmbeddingLookupThor


def _weight_of(layer: Cell) -> Parameter | None:
    """Return the weight of a layer whose curvature can be measured."""
    forward = type(layer).construct
    if isinstance(layer, _Table) and forward in (
        Embedding.construct,
        EmbeddingLookupThor.construct,
    ):
        return layer.embedding_table
    if isinstance(layer, Conv2d) and type(layer) in (Conv2d, Conv2dThor):
        return layer.weight if layer.group == 1 and layer.data_format == "NCHW" else None
    return layer.weight if isinstance(layer, Dense) and forward is Dense.construct else None


def _rows(layer: Cell, x: Tensor) -> Tensor:
    """Return a row of channels for each sample and position."""
    x = _core.move_axis(x, 1, -1) if isinstance(layer, Conv2d) else x
    return _core.reshape(wide(x), (-1, x.shape[-1]))


def _input_moments(layer: Cell, x: Tensor) -> Tensor:
    """Return the mean outer product of the weight's inputs; for ids, just its diagonal."""
    if isinstance(layer, _Table):
        return ops.bincount(_core.reshape(x, -1), minlength=layer.vocab_size) / x.size
    if isinstance(layer, Conv2d):
        window = layer.weight.shape[1:]
        picker = _core.reshape(ops.eye(math.prod(window)), (-1, *window))
        x = _core.convolution(_core.cast(x, picker.dtype), picker, None, layer._sliding, 1)
    rows = _rows(layer, x)
    return rows.T @ rows / len(rows)


class Curvature:
    """A forward hook that measures a layer's curvature as a Kronecker product of two factors.

    `thor` puts one on each layer whose gradient it rescales, and a copy of the layer has it too.

    >>> net = nn.Dense(2, 3)
    >>> optimizer = nn.thor(net, 0.1, 0.01, 0.9)
    >>> [w.shape for w in optimizer.get_parameters() if "curvature0" in w.name]
    [(), (3, 3), (2, 2)]
    """

    is_due = KeptNumber(bool)

    def __init__(self, optimizer: Momentum, place: int, layer: Cell, gain: float) -> None:
        def keep(name: str, value: Tensor) -> Parameter:
            return keep_progress(optimizer, f"curvature{place}_{name}", value)

        weight = wide(optimizer.parameters[place])
        rows, columns = len(weight), math.prod(weight.shape[1:])

        def eye(size: int) -> Tensor:
            return identity(_core.empty((size, size), weight.dtype, weight))

        if isinstance(layer, _Table):
            outputs, inputs = eye(columns), _core.full(rows, 1, weight.dtype, weight)
        else:
            outputs, inputs = eye(rows), eye(columns)
        self.gain = gain
        self.is_due = keep("due", Tensor(1, "int32", device="CPU"))
        self.factors: list[Tensor] = []
        self.inverses = [keep("outputs", outputs), keep("inputs", inputs)]

    def __call__(self, layer: Cell, args: Sequence[Tensor], output: Tensor) -> Tensor:
        if not (self.is_due and _core.is_recording()):
            return output
        x = _core.stop_gradient(args[0])

        def measure(gradients: Gradients) -> None:
            with _no_grad(), autocast(None):
                rows = _rows(layer, gradients[0])
                self.factors = [rows.T @ rows * self.gain, _input_moments(layer, x)]

        if not (isinstance(layer, Dense) and layer.activation_flag):
            return intercept("thor", output, measure)
        # The factor belongs to the values before the activation.
        linear = _core.cast(_core.linear(args[0], layer.weight, layer.bias), output.dtype)
        return layer.activation(intercept("thor", linear, measure))

    def rescale(self, gradient: Tensor, damping: Tensor) -> Tensor:
        """Return `gradient` between the inverses of the damped factors."""
        # A step whose scaled loss overflowed is measured again.
        if self.factors and all(factor.isfinite().all() for factor in self.factors):
            shift = damping**0.5
            inverses: list[Any] = [
                1 / (f + shift) if f.ndim == 1 else _core.inverse(f + shift * identity(f))
                for f in self.factors
            ]
            for kept, inverse in zip(self.inverses, inverses, strict=False):
                _core.assign(kept, inverse)
            self.inverses = self.inverses or inverses
            self.factors, self.is_due = [], False
        if not self.inverses:
            return gradient
        outputs, inputs = self.inverses
        g = _core.flatten(wide(gradient), 1, -1)
        result = inputs[:, None] * g @ outputs if inputs.ndim == 1 else outputs @ g @ inputs
        return _core.reshape(result, gradient.shape)


# Pickles of db3eda7 have this name.
_Curvature = Curvature


class thor(Momentum):
    """Momentum on `inv(G + s) @ g @ inv(A + s)`, for dense, Conv2d and embedding weights.

    `A` is the mean outer product of a layer's inputs, `G` that of each sample's gradient at its
    outputs, and `s` the square root of `damping`, which may have an entry per step. They are
    measured every `frequency` steps, from a loss that is a mean over `batch_size` samples.
    """

    def __init__(
        self,
        net: Cell,
        learning_rate: Rate,
        damping: Operand,
        momentum: float,
        weight_decay: Decay = 0.0,
        loss_scale: float = 1.0,
        batch_size: int = 32,
        use_nesterov: bool = False,
        decay_filter: Callable[[Parameter], bool] = lambda x: True,
        split_indices: Sequence[int] | None = None,
        enable_clip_grad: bool = False,
        frequency: int = 100,
    ) -> None:
        if _get_device_num() > 1:
            raise NotImplementedError(check.rule(self, "curvature is not shared among ranks"))
        weights = check.typed(self, "net", net, Cell).trainable_params()
        groups = [
            {"params": members, "weight_decay": weight_decay if decays else 0.0}
            for decays in (True, False)
            if (members := [w for w in weights if bool(decay_filter(w)) is decays])
        ]
        groups.append({"order_params": weights})
        super().__init__(groups, learning_rate, momentum, 0.0, loss_scale, use_nesterov)
        self.damping = Tensor(damping, "float32").reshape(-1)
        self.frequency = check.integer(self, "frequency", frequency, 1)
        self.enable_clip_grad = check.typed(self, "enable_clip_grad", enable_clip_grad, bool)
        gain = check.integer(self, "batch_size", batch_size, 1) / loss_scale**2
        places = {id(weight): i for i, weight in enumerate(weights)}
        self._curvatures: dict[int, Curvature] = {}
        for _, layer in net.cells_and_names():
            # A weight that two layers share follows the first.
            if (place := places.pop(id(_weight_of(layer)), None)) is not None:
                self._curvatures[place] = Curvature(self, place, layer, gain)
                layer.register_forward_hook(self._curvatures[place])

    def construct(self, gradients: Gradients) -> bool:
        """Update the parameters from their gradients."""
        _check_count(self, gradients, self.parameters)
        step, gradients = int(self.global_step), list(gradients)
        damping = self.damping[min(step, len(self.damping) - 1)]
        for place, curvature in self._curvatures.items():
            gradients[place] = curvature.rescale(gradients[place], damping)
            curvature.is_due |= (step + 1) % self.frequency == 0
        if self.enable_clip_grad:
            gradients = ops.clip_by_global_norm(gradients, self.loss_scale)
        return super().construct(gradients)
