"""What built-in transforms share, and how a list of transforms is run."""

from collections.abc import Callable, Sequence
from typing import Any, TypeGuard, TypeVar, cast

import numpy as np

from sporeling import _arguments as check
from sporeling.dataset._random import stream
from sporeling.dataset.transforms._values import Value, as_array, is_pil

# A transform, or a function of the user's
Operation = Callable[..., object]
Operations = Sequence[Operation]
_Call = TypeVar("_Call", bound=Operation)
_built_in_calls: set[Operation] = set()


def built_in(call: _Call) -> _Call:
    """Mark a `__call__` that keeps no state, and runs no code of the user's but `transforms`."""
    _built_in_calls.add(call)
    return call


class Transform:
    """A built-in transform. It is called with the values of one row."""

    # The transforms that this one calls
    transforms: Sequence[Callable[..., Any]] = ()
    # What it chooses at random. Transforms that say the same draw alike in different columns.
    _chooses = ""
    # Whether it makes a Pillow image of something else
    to_pil = False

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


def makes_pillow_images(operation: Transform) -> bool:
    """Tell whether a built-in transform may turn an array into a Pillow image."""
    return operation.to_pil or any(map(makes_pillow_images, cast(Any, operation.transforms)))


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


class Sometimes(Choosing):
    """Applies all of `transforms` with probability `prob`, and otherwise none."""

    def __init__(self, transforms: Operations, prob: float = 0.5) -> None:
        super().__init__(transforms)
        self.prob = check.number(self, "prob", prob, 0, 1)

    def _choose(self) -> Operations:
        return self.transforms if stream().random() < self.prob else []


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
