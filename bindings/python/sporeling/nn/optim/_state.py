"""What an optimizer holds between steps. All of it is Parameters, so checkpoints find it."""

from collections.abc import Iterable
from typing import Generic, Protocol, TypeVar

from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._splitting import device_of_first_values
from sporeling.common._types import Axes
from sporeling.common.parameter import Parameter, ParameterTuple
from sporeling.common.tensor import Tensor, _adopt

_Number = TypeVar("_Number", bool, int, float)


def state_of(weight: Parameter, prefix: str, value: float = 0, shape: Axes = None) -> Parameter:
    """Return a state of `weight`, full of `value`. 16 bits would underflow, so it has 32."""
    dtype = mstype.float32 if weight.dtype in (mstype.float16, mstype.bfloat16) else weight.dtype
    device = device_of_first_values()
    sizes = weight.shape if shape is None else shape
    values = _core.full(sizes, value, dtype, weight if device is None else device)
    attributes = {**vars(weight), "_name": prefix + weight.name, "_widened_from": weight.dtype}
    return _adopt(Parameter, values, attributes)


def states_of(weights: Iterable[Parameter], prefix: str, value: float = 0) -> ParameterTuple:
    return tuple.__new__(ParameterTuple, [state_of(w, prefix, value) for w in weights])


class _Updater(Protocol):
    parameters: ParameterTuple

    def __setattr__(self, name: str, value: object) -> None: ...


def keep_progress(optimizer: _Updater, name: str, value: Tensor) -> Parameter:
    """Return `value` as state of `optimizer` that MindSpore's lacks, so files need not hold it."""
    # Named after a weight, so that two optimizers in one Cell do not clash.
    path = ".".join([*(w.name for w in optimizer.parameters[:1]), name])
    kept = Parameter(value, path, requires_grad=False)
    kept._is_optional = True
    optimizer._progress = ParameterTuple([*vars(optimizer).get("_progress", ()), kept])
    return kept


class KeptNumber(Generic[_Number]):
    """An attribute that reads as a Python number. Once given a Parameter, it is stored there."""

    def __init__(self, kind: type[_Number]) -> None:
        self._kind: type[_Number] = kind

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type | None = None) -> _Number:
        return self if instance is None else self._kind(vars(instance)[self._name])  # type: ignore[return-value]

    def __set__(self, instance: object, value: _Number | Parameter) -> None:
        if isinstance(kept := vars(instance).get(self._name), Parameter):
            kept.set_data(value)
        else:
            vars(instance)[self._name] = value
