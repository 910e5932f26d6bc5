"""Products with a Jacobian, whole Jacobians, and `vmap`."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from sporeling import _arguments as check
from sporeling import _core
from sporeling._autograd.queries import Weights, listed_positions, listed_weights
from sporeling._autograd.recording import Recording
from sporeling._autograd.trees import map_tensors, tensors_in, with_children, with_tensors
from sporeling.common._streams import in_slice
from sporeling.common.sparse_tensor import SparseValues
from sporeling.common.tensor import Tensor

__all__ = ["jacfwd", "jacrev", "jvp", "linearize", "vjp", "vmap"]

_Function = Callable[..., Any]
Tensors = Tensor | Sequence["Tensors"]
_Axes = int | Sequence["_Axes"] | None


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


def _unit_directions(tensors: Sequence[Tensor], which: int) -> Iterator[list[Tensor]]:
    """Yield zeros like `tensors`, with a one at each position of `tensors[which]` in turn."""
    zeros = [_core.full_like(x, 0) for x in tensors]
    like = tensors[which]
    for position in range(like.size):
        unit = _core.full(like.size, 0, like.dtype, like)
        unit[position] = 1
        yield [*zeros[:which], unit.reshape(like.shape), *zeros[which + 1 :]]


def _block(slices: Sequence[Tensor], axis: int, output: Tensor, source: Tensor) -> Tensor:
    shape = output.shape + source.shape
    if not slices:
        return _core.empty(shape, source.dtype, source)
    return _core.stack(slices, axis).reshape(shape)


def _by_rows(recording: Recording, positions: Sequence[int], inputs: list[Tensor]) -> Any:
    outputs = tensors_in(recording.outputs)
    for i, y in enumerate(outputs):
        seeds = (with_tensors(recording.outputs, unit) for unit in _unit_directions(outputs, i))
        rows = [recording.gradients(seed, positions, (), True)[0] for seed in seeds]
        yield [_block([row[j] for row in rows], 0, y, x) for j, x in enumerate(inputs)]


def _by_columns(recording: Recording, positions: Sequence[int], inputs: list[Tensor]) -> Any:
    push_forward = _forward_map(recording, positions)
    columns = [
        [tensors_in(push_forward(unit)) for unit in _unit_directions(inputs, j)]
        for j in range(len(inputs))
    ]
    for i, y in enumerate(tensors_in(recording.outputs)):
        yield [_block([c[i] for c in columns[j]], -1, y, x) for j, x in enumerate(inputs)]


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
    """Return a function that gives the Jacobians of `fn`, with one pass per output element."""
    return _jacobian("jacrev", _by_rows, fn, grad_position, has_aux)


def jacfwd(
    fn: _Function, grad_position: int | tuple[int, ...] = 0, has_aux: bool = False
) -> _Function:
    """Return a function that gives the Jacobians of `fn`, with one pass per input element."""
    return _jacobian("jacfwd", _by_columns, fn, grad_position, has_aux)


def _axis_per_tensor(name: str, axes: _Axes, tree: object) -> list[int | None]:
    if axes is None or isinstance(axes, int):
        return [axes] * len(tensors_in(tree))
    check.typed("vmap", name, axes, int, tuple, list)
    parts = tree if isinstance(tree, tuple | list) else (tree,)
    if len(axes) != len(parts):
        rule = f"'{name}' needs {len(parts)} entries, but got {axes}"
        raise _core.OperatorValueError(check.rule("vmap", rule))
    return [
        a
        for axis, part in zip(axes, parts, strict=True)
        for a in _axis_per_tensor(name, axis, part)
    ]


def _numbers_as_tensors(tree: object) -> Any:
    if isinstance(tree, tuple | list):
        return with_children(tree, list(map(_numbers_as_tensors, tree)))
    return Tensor(tree) if isinstance(tree, int | float) else tree


def vmap(fn: Any, in_axes: _Axes = 0, out_axes: _Axes = 0) -> _Function:
    """Return a function that applies `fn` along an axis of its inputs, one slice after another.

    `fn` may be a CellList with one Cell per slice.
    """

    def mapped(*args: object) -> Any:
        inputs = list(
            zip(tensors_in(args), _axis_per_tensor("in_axes", in_axes, args), strict=True)
        )
        sizes = {x.shape[_core.wrap_axis("vmap", a, x.ndim)] for x, a in inputs if a is not None}
        per_slice = getattr(fn, "_one_cell_per_slice", False)
        sizes |= {len(fn)} if per_slice else set()
        if len(sizes) != 1 or 0 in sizes:
            rule = f"the mapped axes must have one size above 0, but got {sorted(sizes)}"
            raise _core.OperatorValueError(check.rule("vmap", rule))
        results = []
        for i in range(sizes.pop()):
            slices = (x if axis is None else _core.select(x, axis, i) for x, axis in inputs)
            with in_slice(i):
                result = (fn[i] if per_slice else fn)(*with_tensors(args, slices))
            results.append(_numbers_as_tensors(result))
        columns = zip(*map(tensors_in, results), strict=True)
        axes = _axis_per_tensor("out_axes", out_axes, results[0])
        stacked = (
            c[0] if a is None else _core.stack(c, a) for c, a in zip(columns, axes, strict=True)
        )
        return with_tensors(results[0], stacked)

    return mapped
