"""Products with a Jacobian, and whole Jacobians."""

from collections.abc import Callable, Sequence
from typing import Any

from sporeling import _arguments as check
from sporeling import _core
from sporeling._autograd.batching import vmap
from sporeling._autograd.queries import Weights, listed_positions, listed_weights
from sporeling._autograd.recording import Recording
from sporeling._autograd.trees import map_tensors, tensors_in, with_tensors
from sporeling.common.dtype import int64
from sporeling.common.sparse_tensor import SparseValues
from sporeling.common.tensor import Tensor

__all__ = ["jacfwd", "jacrev", "jvp", "linearize", "vjp"]

# `vmap` costs about as much as this many calls.
_MOST_LOOPED = 6

_Function = Callable[..., Any]
Tensors = Tensor | Sequence["Tensors"]


def _bare(values: Sequence[Any]) -> Any:
    return values[0] if len(values) == 1 else tuple(values)


def _record(
    op: str,
    fn: _Function,
    args: Sequence[Any],
    positions: Sequence[int],
    has_aux: bool,
    weights: Sequence[Tensor] = (),
) -> Recording:
    check.function(op, "fn", fn)
    check.typed(op, "has_aux", has_aux, bool)
    for position in positions:
        check.integer(op, "grad_position", position, 0, len(args) - 1)
        check.typed(op, "each input", args[position], Tensor, tuple, list, SparseValues)
    return Recording(fn, args, positions, weights, has_aux)


def _forward_map(recording: Recording, positions: Sequence[int]) -> _Function:
    """Return the function from the inputs' tangents to the outputs'.

    The backward pass is linear in the gradient that it starts from, so its own gradient with
    respect to that is the Jacobian, untransposed.
    """
    start = map_tensors(lambda y: _core.full_like(y, 0), recording.outputs)
    backward = Recording(lambda u: recording.gradients(u, positions, (), True)[0], [start], [0], ())
    return lambda tangents: backward.gradients(tangents, [0], (), True)[0][0]


def vjp(
    fn: _Function, *inputs: Tensors, weights: Weights = None, has_aux: bool = False
) -> tuple[Any, ...]:
    """Return `fn(*inputs)`, and a function from gradients of that to those of the inputs.

    With `weights`, that function returns a pair with theirs. With `has_aux`, the other results of
    `fn` come third.
    """
    members = listed_weights("vjp", weights)
    positions = range(len(inputs))
    recording = _record("vjp", fn, inputs, positions, has_aux, members)

    def pull_back(*gradients: Tensors) -> Any:
        of_inputs, of_weights = recording.gradients(_bare(gradients), positions, members, True)
        if weights is None:
            return of_inputs
        return of_inputs, of_weights[0] if isinstance(weights, Tensor) else of_weights

    if has_aux:
        return recording.outputs, pull_back, _bare(recording.value[1:])
    return recording.outputs, pull_back


def _tangents(op: str, inputs: Sequence[Any], v: Tensors) -> tuple[Any, ...]:
    tangents = tuple(v) if isinstance(v, tuple | list) else (check.typed(op, "v", v, Tensor),)
    shapes = [[x.shape for x in tensors_in(values)] for values in (inputs, tangents)]
    if shapes[0] != shapes[1]:
        raise ValueError(check.rule(op, "'v' must have the shapes {}, but got {}".format(*shapes)))
    return tangents


def jvp(fn: _Function, inputs: Tensors, v: Tensors, has_aux: bool = False) -> tuple[Any, ...]:
    """Return `fn(*inputs)` and its derivative along `v`, then the other results if `has_aux`."""
    args = tuple(inputs) if isinstance(inputs, tuple | list) else (inputs,)
    recording = _record("jvp", fn, args, range(len(args)), has_aux)
    derivative = _forward_map(recording, range(len(args)))(_tangents("jvp", args, v))
    if has_aux:
        return recording.outputs, derivative, _bare(recording.value[1:])
    return recording.outputs, derivative


def linearize(fn: _Function, inputs: Tensors) -> tuple[Any, _Function]:
    """Return `fn(*inputs)`, and a function that gives its derivative along any direction."""
    args = tuple(inputs) if isinstance(inputs, tuple | list) else (inputs,)
    recording = _record("linearize", fn, args, range(len(args)), False)
    push_forward = _forward_map(recording, range(len(args)))
    return recording.outputs, lambda *v: push_forward(_tangents("linearize", args, _bare(v)))


def _along_each_unit(
    linear: _Function, tensors: Sequence[Tensor], which: int, axis: int
) -> list[Tensor] | None:
    """Stack what `linear` makes of zeros like `tensors`, with a one at each place of one."""
    like = tensors[which]
    if like.size == 0:
        return None
    zeros = [_core.full_like(x, 0) for x in tensors]
    places = _core.arange(0, like.size, 1, int64, like).reshape(like.shape)

    def along(place: Tensor | int) -> list[Tensor]:
        unit = _core.cast(places == place, like.dtype)
        return tensors_in(linear([*zeros[:which], unit, *zeros[which + 1 :]]))

    if like.size <= _MOST_LOOPED:
        return [_core.stack(each, axis) for each in zip(*map(along, range(like.size)), strict=True)]
    stacks: list[Tensor] = vmap(along, 0, axis)(places.reshape(-1))
    return stacks


def _block(stacks: list[Tensor] | None, which: int, output: Tensor, source: Tensor) -> Tensor:
    shape = output.shape + source.shape
    return stacks[which].reshape(shape) if stacks else _core.empty(shape, source.dtype, source)


def _by_rows(recording: Recording, positions: Sequence[int], inputs: list[Tensor]) -> Any:
    def pull_back(seeds: list[Tensor]) -> object:
        return recording.gradients(with_tensors(recording.outputs, seeds), positions, (), True)[0]

    outputs = tensors_in(recording.outputs)
    for i, y in enumerate(outputs):
        rows = _along_each_unit(pull_back, outputs, i, 0)
        yield [_block(rows, j, y, x) for j, x in enumerate(inputs)]


def _by_columns(recording: Recording, positions: Sequence[int], inputs: list[Tensor]) -> Any:
    push_forward = _forward_map(recording, positions)
    columns = [_along_each_unit(push_forward, inputs, j, -1) for j in range(len(inputs))]
    for i, y in enumerate(tensors_in(recording.outputs)):
        yield [_block(columns[j], i, y, x) for j, x in enumerate(inputs)]


def _jacobian(
    op: str, blocks: _Function, fn: _Function, grad_position: int | tuple[int, ...], has_aux: bool
) -> _Function:
    positions = listed_positions(op, check.typed(op, "grad_position", grad_position, int, tuple))

    def jacobian(*args: object) -> Any:
        recording = _record(op, fn, args, positions, has_aux)
        inputs = [check.typed(op, "each input", args[i], Tensor) for i in positions]
        result = with_tensors(recording.outputs, map(_bare, blocks(recording, positions, inputs)))
        return (result, _bare(recording.value[1:])) if has_aux else result

    return jacobian


def jacrev(
    fn: _Function, grad_position: int | tuple[int, ...] = 0, has_aux: bool = False
) -> _Function:
    """Return a function that gives the Jacobians of `fn`, with a slice of `vmap` per output."""
    return _jacobian("jacrev", _by_rows, fn, grad_position, has_aux)


def jacfwd(
    fn: _Function, grad_position: int | tuple[int, ...] = 0, has_aux: bool = False
) -> _Function:
    """Return a function that gives the Jacobians of `fn`, with a slice of `vmap` per input."""
    return _jacobian("jacfwd", _by_columns, fn, grad_position, has_aux)
