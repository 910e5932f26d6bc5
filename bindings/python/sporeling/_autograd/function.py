"""A function with a gradient of its own, written as two static methods."""

from collections.abc import Callable, Sequence

from sporeling import _arguments as check
from sporeling import _core
from sporeling._autograd.custom import forward_scope, in_order, per_tensor, without_tensors
from sporeling._autograd.trees import map_tensors, tensors_in, with_tensors
from sporeling.common.parameter import Parameter
from sporeling.common.tensor import Tensor

_Tensors = Sequence[Tensor]


class _Context:
    """Carries values from `forward` to `backward`, in `saved_tensors` or any attribute."""

    saved_tensors: tuple[Tensor | None, ...] = ()
    _constants: tuple[int, ...] = ()
    _dirty: tuple[int, ...] = ()
    _materializes = True

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep tensors as `saved_tensors`, with the values that they have when `forward` ends."""
        self.saved_tensors = tensors

    def mark_non_differentiable(self, *tensors: Tensor) -> None:
        """Make these outputs constants."""
        self._constants += tuple(map(id, tensors))

    def mark_dirty(self, *tensors: Tensor) -> None:
        """Say that `forward` overwrites these inputs, and returns them."""
        self._dirty += tuple(map(id, tensors))

    def set_materialize_grads(self, value: bool) -> None:
        """With False, the gradient of an output that was not used is None, and not zeros."""
        self._materializes = check.typed("set_materialize_grads", "value", value, bool)


def _checked(name: str, args: Sequence[object], gradients: object) -> object:
    listed = gradients if isinstance(gradients, tuple | list) else (gradients,)
    for i, (arg, gradient) in enumerate(zip(args, listed, strict=False)):
        fits = isinstance(gradient, Tensor) if isinstance(arg, Tensor) else tensors_in(arg)
        if len(listed) == len(args) and gradient is not None and not fits:
            found = f"{type(gradient).__name__} for input {i}, a {type(arg).__name__}"
            rule = f"'backward' must give a Tensor or None for a Tensor, else None, but got {found}"
            raise TypeError(check.rule(name, rule))
    return gradients


class _Function:
    """Define `forward(ctx, *inputs)` and `backward(ctx, *gradients)`, and call `apply`."""

    forward: Callable[..., object]
    backward: Callable[..., object]

    @classmethod
    def apply(cls, *args: object, **kwargs: object) -> object:
        """Return the result of `forward`, whose gradient is then `backward`."""
        name, given = cls.__name__, in_order(cls.forward, (None, *args), kwargs)[1:]
        ctx = _Context(tuple(any(map(_core.is_tracked, tensors_in(arg))) for arg in given))
        inputs = tensors_in(given)
        # A forward that is recorded may overwrite them, and their history with that.
        sources = list(map(_core.clone, inputs)) if _core.open_queries() > 1 else inputs
        with forward_scope():
            result = cls.forward(ctx, *args, **kwargs)
        outputs = tensors_in(result)
        if not set(ctx._dirty) <= set(map(id, inputs)) & set(map(id, outputs)):
            raise RuntimeError(check.rule(name, "what is marked dirty must be input and output"))
        if not any(ctx.needs_input_grad):
            return result

        # The tape keeps the context's tensors, as it does any op's.
        state = {n: v for n, v in vars(ctx).items() if not isinstance(v, Parameter)}
        kept = tensors_in(state)
        places = {id(y): i for i, y in enumerate(outputs) if id(y) not in ctx._constants}
        saved_outputs = [places.get(id(x)) for x in kept]
        others = [x for x in kept if id(x) not in places]
        count, given, state = len(inputs), without_tensors(given), without_tensors(state)
        vars(ctx).update(state)
        nesting = without_tensors(result if isinstance(result, tuple | list) else (result,))

        def rule(
            inputs: _Tensors, outputs: _Tensors, arriving: _Tensors, needs: object
        ) -> Sequence[Tensor | None]:
            rest = iter(inputs[count:])
            values = (next(rest) if i is None else outputs[i] for i in saved_outputs)
            vars(ctx).update(with_tensors(state, values))
            parts = zip(nesting, with_tensors(nesting, arriving), strict=True)
            try:
                leaving = cls.backward(ctx, *(g if tensors_in(y) else None for y, g in parts))
            finally:
                vars(ctx).update(state)
            return per_tensor(name, given, _checked(name, given, leaving))

        attach = _core.attach_rule if ctx._materializes else _core.attach_partial_rule
        followed = iter(attach(name, [*sources, *others], outputs, rule, len(others) < len(kept)))

        def in_place_of(plain: Tensor) -> Tensor:
            y = next(followed)
            y = _core.stop_gradient(y) if id(plain) in ctx._constants else y
            return plain.copy_(y) if id(plain) in ctx._dirty else y

        return map_tensors(in_place_of, result)
