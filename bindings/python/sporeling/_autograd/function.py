"""A function with a gradient of its own, written as two static methods."""

from typing import Any

from sporeling import _core
from sporeling._autograd.custom import _per_tensor
from sporeling._autograd.modes import _no_grad
from sporeling._autograd.trees import tensors_in, with_tensors


class _Context:
    """Carries values from `forward` to `backward`, in `saved_tensors` or any attribute."""

    saved_tensors: tuple[Any, ...] = ()
    _constants: tuple[Any, ...] = ()

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad

    def save_for_backward(self, *tensors: Any) -> None:
        """Keep tensors as `saved_tensors`."""
        self.saved_tensors = tensors

    def mark_non_differentiable(self, *tensors: Any) -> None:
        """Make these outputs constants."""
        self._constants += tensors


class _Function:
    """Define `forward(ctx, *inputs)` and `backward(ctx, *gradients)`, and call `apply`."""

    forward: Any
    backward: Any

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        """Return the result of `forward`, whose gradient is then `backward`."""
        ctx = _Context(tuple(any(map(_core.is_tracked, tensors_in(arg))) for arg in args))
        with _no_grad():
            result = cls.forward(ctx, *args, **kwargs)

        def rule(inputs: Any, outputs: Any, arriving: Any, needs: Any) -> Any:
            return _per_tensor(cls.__name__, args, cls.backward(ctx, *arriving))

        plain = tensors_in(result)
        followed = _core.attach_rule(cls.__name__, tensors_in(args), plain, rule, False)
        constants = set(map(id, ctx._constants))
        pairs = zip(plain, followed, strict=True)
        return with_tensors(result, (x if id(x) in constants else y for x, y in pairs))
