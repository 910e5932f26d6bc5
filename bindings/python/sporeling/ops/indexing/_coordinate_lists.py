"""Operators on sparse data that comes as plain tensors: coordinates, values and a shape."""

from collections.abc import Callable, Sequence

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common._conversion import to_tensor
from sporeling.common._modes import own_precision
from sporeling.common._types import Ints, Operand, ShapeLike, Tensors
from sporeling.common.tensor import Tensor
from sporeling.ops.elementwise._arithmetic import tensor_div
from sporeling.ops.indexing._gather import _require_indices, gather_nd
from sporeling.ops.indexing._scatter import tensor_scatter_add, tensor_scatter_update
from sporeling.ops.indexing._sets import _groups, _row_order
from sporeling.ops.indexing._sparse_product import sparse_product
from sporeling.ops.machinery._layer_support import shaped
from sporeling.ops.machinery._numeric import floating, narrowed, require_rank, scaled, wide
from sporeling.ops.primitive import _Described, _primitive
from sporeling.ops.reduction._segments import unsorted_segment_max, unsorted_segment_sum
from sporeling.ops.shapes._shapes import _ints

_Combine = Callable[[Tensor, Tensor], Tensor]
_Sparse = tuple[Tensor, Tensor, ShapeLike]


def _checked_shape(op: str, indices: Tensor, values: Tensor, shape: ShapeLike) -> list[int]:
    """Require a row of coordinates within `shape` for each value, and return that shape."""
    sizes = _ints(shape)
    shaped(op, "indices", indices, (len(require_rank(op, "values", values, 1)), len(sizes)))
    places = _require_indices(op, indices)
    if _core.any((places < 0) | (places >= to_tensor(sizes, places.dtype, places)), None, False):
        raise ValueError(check.rule(op, f"the indices must lie within {sizes}, but got {indices}"))
    return sizes


@_primitive
def SparseToDense(indices: Tensor, values: Tensor, sparse_shape: ShapeLike) -> Tensor:
    """Return zeros of `sparse_shape` with the values at the coordinates `indices`."""
    zeros = require_rank("SparseToDense", "values", values, 1).new_zeros(sparse_shape)
    return tensor_scatter_update(zeros, indices, values)


@_primitive
def SparseToDenseV2(
    indices: Tensor,
    output_shape: ShapeLike,
    values: Tensor,
    default_value: Operand,
    *,
    validate_indices: bool = True,
) -> Tensor:
    """Return `default_value` with the values, or one for all, at the coordinates `indices`.

    `validate_indices` requires those to be distinct and in row-major order.
    """
    op = "SparseToDenseV2"
    require_rank(op, "indices", indices, 0, 2)
    rows = indices if indices.ndim == 2 else indices.reshape(-1, 1)
    values = values if values.ndim else _core.broadcast_to(values, len(rows))
    shape = _checked_shape(op, rows, values, output_shape)
    if validate_indices and _groups(rows)[0].tolist() != list(range(len(rows))):
        raise ValueError(check.rule(op, f"the indices must ascend, but got {indices}"))
    background = _core.broadcast_to(_core.tensor_like(default_value, values), shape)
    return tensor_scatter_update(background, rows, values)


@_primitive
def SparseTensorDenseAdd(
    x1_indices: Tensor, x1_values: Tensor, x1_shape: ShapeLike, x2: Tensor
) -> Tensor:
    """Return `x2` plus a sparse tensor of the same shape."""
    check.one_of("SparseTensorDenseAdd", "x1_shape", tuple(_ints(x1_shape)), [x2.shape])
    return tensor_scatter_add(x2, x1_indices, x1_values)


@_primitive
def SparseTensorDenseMatmul(
    indices: Tensor,
    values: Tensor,
    sparse_shape: ShapeLike,
    dense: Tensor,
    *,
    adjoint_st: bool = False,
    adjoint_dt: bool = False,
) -> Tensor:
    """Return the product of a sparse matrix and a dense one, or of the adjoint of either."""
    op, order = "SparseTensorDenseMatmul", -1 if adjoint_st else 1
    right = require_rank(op, "dense", dense, 2).H if adjoint_dt else dense
    values = _core.conj(values) if adjoint_st else values
    shape = _ints(sparse_shape)[::order]
    if shape[1:] != [len(right)] or indices.shape != (values.size, 2):
        found = f"shape {shape}, indices {indices.shape} and {values.size} values for {right.shape}"
        raise ValueError(check.rule(op, f"the matrices must fit each other, but got {found}"))
    rows, columns = _core.unbind(indices, 1)[::order]
    return sparse_product(rows, columns, values, shape[0], right)


@_primitive
def SparseAddmm(
    x1_indices: Tensor,
    x1_values: Tensor,
    x1_shape: ShapeLike,
    x2: Tensor,
    x3: Tensor,
    alpha: Operand,
    beta: Operand,
) -> Tensor:
    """Return `alpha` times the product of a sparse matrix and `x2`, plus `beta * x3`."""
    product = SparseTensorDenseMatmul()(x1_indices, x1_values, x1_shape, x2)
    return scaled(product, alpha) + scaled(shaped("SparseAddmm", "x3", x3, product.shape), beta)


def _with_dense(name: str, combine: _Combine, word: str) -> type[_Described[Tensor]]:
    def run(x1_indices: Tensor, x1_values: Tensor, x1_shape: ShapeLike, x2: Tensor) -> Tensor:
        shape = _checked_shape(name, x1_indices, x1_values, x1_shape)
        return combine(x1_values, gather_nd(_core.broadcast_to(x2, shape), x1_indices))

    run.__doc__ = f"Return each value {word} the element of `x2`, broadcast, at its coordinates."
    return _primitive(run, name)


SparseDenseCwiseAdd = _with_dense("SparseDenseCwiseAdd", _core.add, "plus")
SparseDenseCwiseMul = _with_dense("SparseDenseCwiseMul", _core.mul, "times")
SparseDenseCwiseDiv = _with_dense("SparseDenseCwiseDiv", tensor_div, "over")


@own_precision
def segment_softmax(values: Tensor, lines: Tensor, count: int) -> Tensor:
    """Return the softmax of the values that share one of `count` lines."""
    x = wide(floating("SparseSoftmax", values))
    powers = _core.exp(x - unsorted_segment_max(_core.stop_gradient(x), lines, count)[lines])
    return narrowed(powers / unsorted_segment_sum(powers, lines, count)[lines], values)


@_primitive
def SparseSoftmax(indices: Tensor, values: Tensor, shape: ShapeLike) -> Tensor:
    """Return the softmax of the values that share all but their last coordinate."""
    _checked_shape("SparseSoftmax", indices, floating("SparseSoftmax", values), shape)
    firsts, lines, _ = _groups(indices[:, :-1])
    return segment_softmax(values, lines, len(firsts))


@_primitive
def SparseReorder(indices: Tensor, values: Tensor, shape: ShapeLike) -> Tensors:
    """Return the coordinates and the values in row-major order."""
    _checked_shape("SparseReorder", indices, values, shape)
    order = _row_order(indices)
    return indices[order], values[order]


def coalesce(x_indices: Tensor, x_values: Tensor, x_shape: Tensor) -> Tensors:
    """Sort a sparse tensor, and sum the values at one place. Coordinates are columns here."""
    rows = require_rank("Coalesce", "x_indices", x_indices, 2).T
    _checked_shape("Coalesce", rows, x_values, x_shape)
    firsts, places, _ = _groups(rows)
    return x_indices[:, firsts], unsorted_segment_sum(x_values, places, len(firsts)), x_shape


Coalesce = _primitive(coalesce, "Coalesce")


def _merged(op: str, combine: _Combine, first: _Sparse, second: _Sparse) -> Tensors:
    """Combine two (indices, values, shape) wherever either has a value, in row-major order."""
    check.one_of(op, "x2_shape", _checked_shape(op, *second), [_checked_shape(op, *first)])
    indices = _core.concat([first[0], second[0]], 0)
    firsts, places, _ = _groups(indices)
    of_each = _core.split(places, (len(first[1]), len(second[1])), 0)
    values = map(unsorted_segment_sum, (first[1], second[1]), of_each, [len(firsts)] * 2)
    return indices[firsts], combine(*values)


@_primitive
def SparseAdd(
    x1_indices: Tensor,
    x1_values: Tensor,
    x1_shape: Tensor,
    x2_indices: Tensor,
    x2_values: Tensor,
    x2_shape: Tensor,
    thresh: Operand,
) -> Tensors:
    """Return the sum of two sparse tensors, less the values whose magnitude is below `thresh`."""
    first, second = (x1_indices, x1_values, x1_shape), (x2_indices, x2_values, x2_shape)
    indices, values = _merged("SparseAdd", _core.add, first, second)
    kept = ~(_core.abs(values) < thresh)
    return indices[kept], values[kept], x1_shape


def _of_two(name: str, choose: _Combine, word: str) -> type[_Described[Tensors]]:
    def run(
        x1_indices: Tensor,
        x1_values: Tensor,
        x1_shape: ShapeLike,
        x2_indices: Tensor,
        x2_values: Tensor,
        x2_shape: ShapeLike,
    ) -> Tensors:
        first, second = (x1_indices, x1_values, x1_shape), (x2_indices, x2_values, x2_shape)
        return _merged(name, choose, first, second)

    run.__doc__ = f"Return the coordinates at which either has a value, and the {word} value there."
    return _primitive(run, name)


SparseSparseMaximum = _of_two("SparseSparseMaximum", _core.maximum, "larger")
SparseSparseMinimum = _of_two("SparseSparseMinimum", _core.minimum, "smaller")


@_primitive
def SparseConcat(
    sp_input_indices: Sequence[Tensor],
    sp_input_values: Sequence[Tensor],
    sp_input_shapes: Sequence[ShapeLike],
    *,
    concat_dim: int = 0,
) -> Tensors:
    """Join sparse tensors along an axis. The coordinates come in row-major order."""
    op = "SparseConcat"
    values = _core.concat(sp_input_values, 0)
    parts = zip(sp_input_indices, sp_input_values, sp_input_shapes, strict=True)
    shapes = [_checked_shape(op, *part) for part in parts]
    axis = _core.wrap_axis(op, concat_dim, len(shapes[0]))
    moved, whole = [], [0 if i == axis else n for i, n in enumerate(shapes[0])]
    for indices, shape in zip(sp_input_indices, shapes, strict=True):
        if shape[:axis] + shape[axis + 1 :] != whole[:axis] + whole[axis + 1 :]:
            rule = f"the shapes must agree but for axis {axis}, but got {shapes}"
            raise _core.OperatorValueError(check.rule(op, rule))
        start = [n * (i == axis) for i, n in enumerate(whole)]
        moved.append(indices + to_tensor(start, indices.dtype, indices))
        whole[axis] += shape[axis]
    places = _core.concat(moved, 0)
    return *SparseReorder()(places, values, whole), to_tensor(whole, places.dtype, places)


@_primitive
def SparseSlice(
    indices: Tensor, values: Tensor, shape: ShapeLike, start: Ints, size: ShapeLike
) -> Tensors:
    """Return the coordinates, the values and the shape of the part in the box at `start`."""
    op = "SparseSlice"
    whole = _checked_shape(op, indices, values, shape)
    starts, sizes = _ints(start), _ints(size)
    if not len(whole) == len(starts) == len(sizes) or min(starts + sizes, default=0) < 0:
        rule = f"each axis of {whole} needs a start and a size from 0 on, but got {starts}, {sizes}"
        raise ValueError(check.rule(op, rule))
    lengths = [max(min(n - at, size), 0) for n, at, size in zip(whole, starts, sizes, strict=True)]
    corner, extent = (to_tensor(x, indices.dtype, indices) for x in (starts, lengths))
    moved = indices - corner
    inside = _core.all((moved >= 0) & (moved < extent), 1, False)
    return moved[inside], values[inside], extent


@_primitive
def SparseFillEmptyRows(
    indices: Tensor, values: Tensor, dense_shape: ShapeLike, default_value: Operand
) -> Tensors:
    """Start each empty row of a sparse matrix with `default_value`.

    Return the coordinates and values by row, which rows were empty, and where each value went.
    """
    op = "SparseFillEmptyRows"
    height, _ = _checked_shape(op, shaped(op, "indices", indices, (None, 2)), values, dense_shape)
    rows = indices[:, 0]
    is_empty = unsorted_segment_sum(_core.full_like(rows, 1), rows, height) == 0
    added = _core.pad(_core.cast(_core.nonzero(is_empty), indices.dtype), (0, 0), (0, 1), 0)
    filler = _core.broadcast_to(_core.tensor_like(default_value, values), len(added))
    places = _core.concat([indices, added], 0)
    order = _row_order(places[:, :1])
    moves = _core.sort(order, 0, False)[1][: len(values)]
    return places[order], _core.concat([values, filler], 0)[order], is_empty, moves
