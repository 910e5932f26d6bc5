"""`vmap`: one slice is watched, and its calls are then made for all the slices at once."""

from collections.abc import Callable, Sequence
from typing import Any

from sporeling import _arguments as check
from sporeling import _core
from sporeling._autograd.trees import tensors_in, with_children, with_tensors
from sporeling.common._streams import in_slice
from sporeling.common.tensor import Tensor

__all__ = ["vmap"]

_Axes = int | Sequence["_Axes"] | None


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


def vmap(fn: Any, in_axes: _Axes = 0, out_axes: _Axes = 0) -> Callable[..., Any]:
    """Return a function that applies `fn` to each slice along an axis of its inputs.

    The Python code of `fn` runs once, and each op then takes all the slices together. If `fn`
    writes to its inputs or to weights, or if slices take different branches, it is called for each
    slice. So is a CellList, which has one Cell per slice.

    >>> ms.vmap(ops.dot, in_axes=(0, None))(ops.ones((2, 1, 3)), ops.ones((3, 1))).tolist()
    [[[3.0]], [[3.0]]]
    """
    per_slice = getattr(fn, "_one_cell_per_slice", False)

    def mapped(*args: object) -> Any:
        inputs = tensors_in(args)
        wholes = {
            i: _core.move_axis(inputs[i], _core.wrap_axis("vmap", axis, inputs[i].ndim), 0)
            for i, axis in enumerate(_axis_per_tensor("in_axes", in_axes, args))
            if axis is not None
        }
        sizes = {x.shape[0] for x in wholes.values()} | ({len(fn)} if per_slice else set())
        if len(sizes) != 1 or 0 in sizes:
            rule = f"the mapped axes must have one size above 0, but got {sorted(sizes)}"
            raise _core.OperatorValueError(check.rule("vmap", rule))
        count = sizes.pop()

        def slices_at(position: int) -> dict[int, Tensor]:
            return {i: _core.select(x, 0, position) for i, x in wholes.items()}

        def call(position: int, slices: dict[int, Tensor]) -> object:
            given = with_tensors(args, (slices.get(i, x) for i, x in enumerate(inputs)))
            with in_slice(position):
                return _numbers_as_tensors((fn[position] if per_slice else fn)(*given))

        slices = slices_at(0)
        watch = None if per_slice or count == 1 else _core.Watch(False)
        first = watch.call(lambda: call(0, slices)) if watch else call(0, slices)
        outputs = tensors_in(first)
        axes = _axis_per_tensor("out_axes", out_axes, first)
        places = [
            (i, _core.wrap_axis("vmap", axis, outputs[i].ndim + 1))
            for i, axis in enumerate(axes)
            if axis is not None
        ]
        wanted = [outputs[i] for i, _ in places]
        found = watch.run_over(wanted, [*slices.values()], [*wholes.values()]) if watch else None
        if found is None:
            rows = [outputs, *(tensors_in(call(i, slices_at(i))) for i in range(1, count))]
            columns = list(zip(*rows, strict=True))
            found = [_core.stack(columns[i], 0) for i, _ in places]
        for (i, axis), y in zip(places, found, strict=True):
            outputs[i] = _core.contiguous(_core.move_axis(y, 0, axis) if axis else y)
        return with_tensors(first, outputs)

    return mapped
