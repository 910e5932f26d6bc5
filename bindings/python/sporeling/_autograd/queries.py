"""`GradOperation`, `grad` and `value_and_grad`."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, cast

from sporeling import _arguments as check
from sporeling import _core
from sporeling._autograd.recording import Call, Recording
from sporeling._autograd.trees import INPUT_KINDS, tensors_in
from sporeling.common._splitting import hook
from sporeling.common.parameter import Parameter, all_parameters
from sporeling.common.tensor import Tensor

__all__ = ["GradOperation", "get_grad", "grad", "value_and_grad"]

_Function = Callable[..., Any]
Positions = int | tuple[int, ...] | None
Weights = Tensor | Sequence[Tensor] | None


def listed_weights(op: str, weights: Weights) -> tuple[Tensor, ...]:
    """Return None, one Parameter or several as a tuple."""
    if weights is None:
        return ()
    if isinstance(weights, Tensor):
        return (weights,)
    members = tuple(check.typed(op, "weights", weights, tuple, list))
    for member in members:
        if not isinstance(member, Tensor):
            found = type(member).__name__
            raise TypeError(check.rule(op, f"'weights' must hold Parameters, but got {found}"))
    return members


def listed_positions(op: str, grad_position: Positions) -> tuple[int, ...]:
    """Return None, one position or several as a tuple."""
    if grad_position is None:
        return ()
    several = grad_position if isinstance(grad_position, tuple) else (grad_position,)
    positions = tuple(check.integer(op, "grad_position", position) for position in several)
    if len(set(positions)) < len(positions):
        raise ValueError(check.rule(op, f"'grad_position' must not repeat, but got {positions}"))
    return positions


def _take_sens(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[tuple[Any, ...], Any]:
    if "sens" in kwargs:
        return args, kwargs.pop("sens")
    if not args:
        raise TypeError("For 'grad', with 'sens_param' the last argument must be the gradient.")
    return args[:-1], args[-1]


def _record(
    call: Call, positions: Sequence[int], weights: Sequence[Tensor], has_aux: bool = False
) -> Recording:
    """Make a call, unless it is of a Cell that has kept this very one."""
    fn: Any = call.function
    kept = getattr(fn, "_kept_forward", None)
    if kept is not None:
        serves = not (has_aux or _core.is_recording()) and kept.serves(call, positions, weights)
        fn._kept_forward = None
        if serves:
            return kept.recording
    return Recording(
        call.by_position if call.names else fn, call.values, positions, weights, has_aux
    )


def _possible_weights(fn: Any) -> list[Parameter]:
    """Return the weights among which a call of `fn` will find those that it uses."""
    has_kept = getattr(fn, "_kept_forward", None) is not None
    return fn.trainable_params() if has_kept else all_parameters()


class GradOperation:
    """Turns a function into one that returns its gradients.

    By default that is the gradient of the first input. `get_all` gives a tuple for every input,
    and `get_by_list` one for the weights; both together give the two tuples. Without a list, the
    weights are the Parameters that the call uses, in the order of their first use. With
    `sens_param`, the last argument is the gradient of the outputs, in place of ones.

    >>> product, x, y = (lambda x, y: x * y), Tensor(2.0), Tensor(5.0)
    >>> print(ops.GradOperation()(product)(x, y))
    5.0
    >>> [g.item() for g in ops.GradOperation(get_all=True)(product)(x, y)]
    [5.0, 2.0]
    >>> net = nn.Dense(3, 1)
    >>> gradient = ops.GradOperation(get_by_list=True)(net, net.trainable_params())
    >>> [g.shape for g in gradient(ops.ones((4, 3)))]
    [(1, 3), (1,)]
    """

    def _set_flags(
        self, get_all: bool = False, get_by_list: bool = False, sens_param: bool = False
    ) -> None:
        self.get_all = check.typed(self, "get_all", get_all, bool)
        self.get_by_list = check.typed(self, "get_by_list", get_by_list, bool)
        self.sens_param = check.typed(self, "sens_param", sens_param, bool)

    def __init__(self, *args: Any, name: str = "", **kwargs: Any) -> None:
        # Before MindSpore 1.0, a name came first.
        self._set_flags(*(args[1:] if args and isinstance(args[0], str) else args), **kwargs)

    # For `help`. As a decorator, this would make pyright ask for `self`.
    functools.update_wrapper(__init__, _set_flags, assigned=())

    def __call__(self, fn: _Function, weights: Weights = None) -> _Function:
        check.function(self, "fn", fn)
        finds_weights = self.get_by_list and weights is None
        members = listed_weights("GradOperation", weights) if self.get_by_list else ()

        def gradient(*args: object, **kwargs: object) -> Any:
            if hook.splitter and hook.splitter.is_outside():
                return hook.splitter.call(gradient, *args, **kwargs)
            args, sens = _take_sens(args, kwargs) if self.sens_param else (args, None)
            args = (call := Call(fn, args, kwargs)).values
            positions = [i for i, arg in enumerate(args) if isinstance(arg, INPUT_KINDS)]
            if not self.get_all:
                positions = [] if self.get_by_list else positions[:1]
            followed = _possible_weights(fn) if finds_weights else members
            recording = _record(call, positions, followed)
            asked = recording.used_weights() if finds_weights else members
            of_inputs, of_weights = recording.gradients(sens, positions, asked)
            if not self.get_by_list:
                return of_inputs if self.get_all or not of_inputs else of_inputs[0]
            by_list = of_weights[0] if isinstance(weights, Tensor) else of_weights
            return (of_inputs, by_list) if self.get_all else by_list

        return gradient


def _query(
    op: str,
    fn: _Function,
    grad_position: Positions,
    weights: Weights,
    has_aux: bool,
    return_ids: bool,
    sens_param: bool,
) -> Callable[..., tuple[Any, Any]]:
    check.function(op, "fn", fn)
    check.typed(op, "has_aux", has_aux, bool)
    check.typed(op, "return_ids", return_ids, bool)
    if grad_position is None and weights is None:
        raise ValueError(check.rule(op, "'grad_position' and 'weights' must not both be None"))
    wanted = listed_positions(op, grad_position)
    members = listed_weights(op, weights)

    def value_and_gradient(*args: object, **kwargs: object) -> tuple[Any, Any]:
        if hook.splitter and hook.splitter.is_outside():
            return cast(tuple[Any, Any], hook.splitter.call(value_and_gradient, *args, **kwargs))
        args, sens = _take_sens(args, kwargs) if sens_param else (args, None)
        args = (call := Call(fn, args, kwargs)).values
        if args and wanted and max(wanted) >= len(args):
            rule = f"'grad_position' must be below the {len(args)} arguments, but got {wanted}"
            raise IndexError(check.rule(op, rule))
        positions = [i for i in wanted if args and tensors_in(args[i])]
        recording = _record(call, positions, members, has_aux)
        of_inputs, of_weights = recording.gradients(sens, positions, members)
        by_position: Any = (
            tuple(zip(positions, of_inputs, strict=True)) if return_ids else of_inputs
        )
        by_weight: Any = of_weights
        if return_ids:
            by_weight = tuple(
                (cast(Parameter, w).name, g) for w, g in zip(members, of_weights, strict=True)
            )
        if len(by_position) == 1:
            by_position = by_position[0]
        if isinstance(weights, Tensor):
            by_weight = by_weight[0]
        if weights is None:
            return recording.value, by_position
        return recording.value, by_weight if grad_position is None else (by_position, by_weight)

    return value_and_gradient


def value_and_grad(
    fn: _Function,
    grad_position: Positions = 0,
    weights: Weights = None,
    has_aux: bool = False,
    return_ids: bool = False,
    sens_param: bool = False,
) -> _Function:
    """Return a function that gives `fn`'s result and the gradients, arranged as `grad` does.

    For a training step, pass None for `grad_position` and the optimizer's parameters as `weights`.

    >>> w = Parameter(Tensor([3.0]), "w")
    >>> step = ms.value_and_grad(lambda x: (w * x).square().sum(), None, [w])
    >>> loss, (gradient,) = step(Tensor([2.0]))
    >>> print(loss, gradient)
    36.0 [24.]
    """
    return _query("value_and_grad", fn, grad_position, weights, has_aux, return_ids, sens_param)


def grad(
    fn: _Function,
    grad_position: Positions = 0,
    weights: Weights | bool = None,
    has_aux: bool = False,
    return_ids: bool = False,
    sens_param: bool = False,
) -> _Function:
    """Return a function that gives the gradients of the sum of `fn`'s results.

    They are those of the arguments at `grad_position`, of `weights`, or a pair of both. With
    `has_aux`, only the first result counts and the others come back beside the gradients. With
    `return_ids`, each gradient is paired with its position or its parameter's name.

    >>> print(ms.grad(ms.grad(lambda x: x**3))(Tensor(2.0)))
    12.0
    """
    if isinstance(weights, bool):
        # MindSpore 1.8 had `sens_param` here.
        return grad(fn, grad_position, None, has_aux, return_ids, weights)
    query = _query("grad", fn, grad_position, weights, has_aux, return_ids, sens_param)

    def gradient(*args: object, **kwargs: object) -> Any:
        value, gradients = query(*args, **kwargs)
        return (gradients, value[1:]) if has_aux else gradients

    return gradient


def _search(gradients: Any, key: int | str) -> Any:
    if not isinstance(gradients, tuple):
        return None
    if len(gradients) == 2 and isinstance(gradients[0], int | str):
        return gradients[1] if gradients[0] == key else None
    return next((g for part in gradients if (g := _search(part, key)) is not None), None)


def get_grad(gradients: Any, identifier: int | Parameter) -> Any:
    """Find the gradient of a position or a Parameter in a result made with `return_ids`."""
    check.typed("get_grad", "identifier", identifier, int, Tensor)
    key = identifier if isinstance(identifier, int) else identifier.name
    found = _search(gradients, key)
    if found is None:
        raise RuntimeError(f"For 'get_grad', there is no gradient for {key!r}.")
    return found
