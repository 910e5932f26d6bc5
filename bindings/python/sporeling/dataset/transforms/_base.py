"""What built-in transforms share, and how a list of transforms is run."""

import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard, TypeVar

import numpy as np

from sporeling import _arguments as check
from sporeling.common import dtype as mstype
from sporeling.common._types import DTypeLike, Operand

if TYPE_CHECKING:
    from PIL.Image import Image
    from typing_extensions import TypeIs

Picture: TypeAlias = "np.ndarray | Image"
# What a column may hold in one row
Value: TypeAlias = "Operand | np.generic | str | bytes | bytearray | Image"
# A transform, or a function of the user's
Operation = Callable[..., object]
Operations = Sequence[Operation]
Filler = float | str | bytes | None
_Call = TypeVar("_Call", bound=Operation)
_built_in_calls: set[Operation] = set()


def built_in(call: _Call) -> _Call:
    """Mark a `__call__` that keeps no state, and runs no code of the user's but `transforms`."""
    _built_in_calls.add(call)
    return call


def is_pil(value: object) -> "TypeIs[Image]":
    """Tell a Pillow image, without importing Pillow."""
    module = sys.modules.get("PIL.Image")
    return module is not None and isinstance(value, getattr(module, "Image", ()))


def as_array(value: object) -> np.ndarray:
    """View a Tensor, an image, a list or a number as an array."""
    if is_pil(value):
        return np.array(value)
    return np.asarray(value.asnumpy() if hasattr(value, "asnumpy") else value)


def numpy_type(owner: object, kind: DTypeLike) -> np.dtype:
    """Accept a dtype of ours or of NumPy's."""
    if kind is None:
        raise TypeError(check.rule(owner, "the dtype must be given, but got None"))
    return np.dtype(mstype.dtype_to_nptype(kind) if isinstance(kind, mstype.Type) else kind)


def padded_to(array: np.ndarray, shape: Sequence[int], fill: Filler) -> np.ndarray:
    """Pad or cut the end of each axis. A `fill` of None is zero or the empty string."""
    text = array.dtype.kind in "SU"
    filler = np.array(fill or "", array.dtype.kind) if text else np.array(fill or 0, array.dtype)
    result = np.full(shape, filler, np.result_type(array, filler))
    shared: Any = (*map(slice, map(min, array.shape, shape)), ...)
    result[shared] = array[shared]
    return result


class Transform:
    """A built-in transform. It is called with the values of one row."""

    # The transforms that this one calls
    transforms: Sequence[Callable[..., Any]] = ()
    # What it chooses at random. Transforms that say the same draw alike in different columns.
    _chooses = ""

    def __call__(self, *inputs: Value) -> Any:
        raise NotImplementedError

    def _error(self, text: str) -> RuntimeError:
        return RuntimeError(check.rule(self, text))

    def device(self, device_target: str = "CPU") -> "Transform":
        """Accept a device for the transform. Transforms run on the CPU, whichever is named."""
        check.one_of(self, "device_target", device_target, ["CPU", "Ascend"])
        return self


class StackTransform(Transform):
    """A transform that treats many rows at once, exactly as it would each alone."""

    def _apply_stack(self, stack: np.ndarray) -> np.ndarray:
        """Transform each entry along the first axis."""
        raise NotImplementedError

    @built_in
    def __call__(self, *inputs: Value) -> np.ndarray:
        if len(inputs) != 1:
            raise self._error(f"the input must be one column, but got {len(inputs)}")
        return self._apply_stack(as_array(inputs[0])[None])[0, ...]


def takes_stacks(operation: object) -> bool:
    """Tell whether `_apply_stack` may stand in for calling `operation`."""
    return isinstance(operation, StackTransform) and is_built_in(operation)


def is_built_in(operation: object) -> bool:
    """Tell whether `operation` runs no code of the user's."""
    return _has_built_in_call(operation) and all(map(is_built_in, operation.transforms))


def _has_built_in_call(operation: object) -> TypeGuard[Transform]:
    return isinstance(operation, Transform) and type(operation).__call__ in _built_in_calls


def random_kind(operation: object) -> str:
    """Say what `operation` may choose at random."""
    if not _has_built_in_call(operation):
        return "anything"
    inner = dict.fromkeys(filter(None, map(random_kind, operation.transforms)))
    return " ".join([operation._chooses, *inner]).strip()


def callables(owner: object, operations: Operations) -> list[Operation]:
    """Accept a list of one or more transforms."""
    if not check.typed(owner, "transforms", operations, list, tuple):
        raise ValueError(check.rule(owner, "the list of transforms must not be empty"))
    return [check.function(owner, "transforms", operation) for operation in operations]


def run_chain(operations: Operations, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    """Feed each transform what the one before returned. A tuple is several columns."""
    for operation in operations:
        result = operation(*inputs)
        inputs = result if isinstance(result, tuple) else (result,)
    return inputs


def unwrapped(outputs: tuple[Any, ...]) -> Any:
    """Return a lone output bare."""
    return outputs[0] if len(outputs) == 1 else outputs


class Compose(Transform):
    """Applies `transforms` in turn.

    As in MindSpore, a chain that handles Pillow images returns a tuple even for one output.

    >>> chain = dataset.transforms.Compose([dataset.vision.Rescale(2, 1), np.flip])
    >>> chain(np.array([0, 1, 2])).tolist()
    [5.0, 3.0, 1.0]
    """

    def __init__(self, transforms: Operations) -> None:
        self.transforms = callables(self, transforms)

    @built_in
    def __call__(self, *inputs: object) -> Any:
        saw_pil = any(map(is_pil, inputs))
        for transform in self.transforms:
            inputs = run_chain([transform], inputs)
            saw_pil = saw_pil or any(map(is_pil, inputs))
        return inputs if saw_pil else unwrapped(inputs)


class Choosing(Transform):
    """Applies some of `transforms` in turn, which a subclass draws for each row."""

    def __init__(self, transforms: Operations) -> None:
        self.transforms = callables(self, transforms)

    def _choose(self) -> Operations:
        raise NotImplementedError

    @built_in
    def __call__(self, *inputs: object) -> Any:
        return unwrapped(run_chain(self._choose(), inputs))


def flattened(owner: object, operations: Operation | Operations | None) -> list[Any]:
    """Accept one transform or a list, and open up the `Compose`s in it."""
    result: list[Any] = []
    given: list[Any] = operations if isinstance(operations, list) else [operations]
    for item in callables(owner, given):
        if isinstance(item, Compose) and _has_built_in_call(item):
            result += flattened(owner, list(item.transforms))
        else:
            result.append(item)
    return result
