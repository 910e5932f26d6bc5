"""Gradients that users write themselves."""

import contextlib
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sporeling import _core
from sporeling._autograd.trees import map_tensors, tensors_in, with_tensors
from sporeling.common._modes import _no_grad
from sporeling.common.sparse_tensor import SparseValues
from sporeling.common.tensor import Tensor


def in_order(
    function: Callable[..., object], args: Sequence[object], kwargs: Mapping[str, object]
) -> tuple[object, ...]:
    """Return a call's arguments in the order of the parameters, with any defaults among them."""
    if not kwargs:
        return tuple(args)
    parameters = list(inspect.signature(function).parameters.values())[len(args) :]
    while parameters and parameters[-1].name not in kwargs:
        parameters.pop()
    named = {p.name: p.default for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD}
    named |= {p.name: kwargs[p.name] for p in parameters if p.name in kwargs}
    return (*args, *(named | dict(kwargs)).values())


def forward_scope() -> contextlib.AbstractContextManager[None]:
    """Return the scope for a forward that has a gradient of its own.

    It is recorded only if an outer query will differentiate that gradient, and so needs the
    history of whatever the forward leaves for it.
    """
    return contextlib.nullcontext() if _core.open_queries() > 1 else _no_grad()


def without_tensors(tree: Any) -> Any:
    """Return the nesting of `tree`, for a rule to keep. The tensors are the tape's to release."""
    blank = _core.empty(0, bool, "CPU")
    return map_tensors(lambda _: blank, tree)


def per_tensor(name: str, values: Sequence[Any], gradients: Any) -> list[Tensor | None]:
    """Spread one gradient per value, nested as the value is, over the values' tensors."""
    if not isinstance(gradients, tuple | list):
        gradients = (gradients,)
    if len(gradients) != len(values):
        values = [value for value in values if tensors_in(value)]
    if len(gradients) != len(values):
        raise TypeError(
            f"For '{name}', 'bprop' must return one gradient for each of the {len(values)} inputs, "
            f"but got {len(gradients)}."
        )
    flat: list[Tensor | None] = []
    for value, gradient in zip(values, gradients, strict=True):
        if gradient is None or not tensors_in(value):
            flat += [None] * len(tensors_in(value))
        elif isinstance(value, Tensor):
            flat.append(
                gradient if isinstance(gradient, Tensor) else _core.tensor_like(gradient, value)
            )
        elif isinstance(value, SparseValues):
            flat += tensors_in(gradient)
        else:
            flat += per_tensor(
                name, list(value.values() if isinstance(value, dict) else value), gradient
            )
    return flat


def call_with_bprop(
    name: str,
    forward: Callable[[], Any],
    bprop: Callable[..., Any],
    args: Sequence[Any],
    weights: Sequence[Tensor] = (),
) -> Any:
    """Run `forward`, and give its result the gradient `bprop(*args, out, dout)`.

    For `weights` too, `bprop` returns (the gradients of the inputs, {weight: gradient}).
    """
    # Listed first, since `forward` may change the lists that it is given.
    inputs, nesting = [*tensors_in(args), *weights], without_tensors(args)
    with forward_scope():
        result = forward()
    result_nesting = without_tensors(result)

    def rule(
        inputs: tuple[Tensor, ...],
        outputs: tuple[Tensor, ...],
        arriving: tuple[Tensor, ...],
        needs: tuple[bool, ...],
    ) -> list[Tensor | None]:
        out, dout = with_tensors(result_nesting, outputs), with_tensors(result_nesting, arriving)
        saved = with_tensors(nesting, inputs)
        leaving = bprop(*saved, out, dout)
        by_weight = {}
        if isinstance(leaving, tuple) and len(leaving) == 2 and isinstance(leaving[1], dict):
            leaving, by_weight = leaving[0], {id(w): g for w, g in leaving[1].items()}
        return per_tensor(name, saved, leaving) + [by_weight.get(id(w)) for w in weights]

    return with_tensors(result, _core.attach_rule(name, inputs, tensors_in(result), rule, True))


def intercept(name: str, tree: Any, hook: Callable[[tuple[Tensor, ...]], Any]) -> Any:
    """Return `tree` with the same values. `hook` sees all their gradients at once, and a result
    other than None replaces them."""

    def rule(
        inputs: tuple[Tensor, ...],
        outputs: tuple[Tensor, ...],
        arriving: tuple[Tensor, ...],
        needs: tuple[bool, ...],
    ) -> Any:
        replaced = hook(arriving)
        if replaced is None:
            return arriving
        replaced = replaced if isinstance(replaced, tuple | list) else (replaced,)
        if len(replaced) != len(arriving):
            raise TypeError(
                f"For '{name}', the hook must return {len(arriving)} gradients, but got "
                f"{len(replaced)}."
            )
        return replaced

    tensors = tensors_in(tree)
    return with_tensors(tree, _core.attach_rule(name, tensors, tensors, rule, False))
