"""The product of a sparse matrix and a dense one, at a cost that follows the stored values."""

from sporeling import _core
from sporeling.common._modes import _no_grad
from sporeling.common._types import Tensors
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._in_blocks import blocks_of
from sporeling.ops.machinery._precision import rounded_once


def _picked(matrix: Tensor, rows: Tensor) -> Tensor:
    return _core.gather(matrix, [rows], 0, False, False)


@rounded_once
def sparse_product(
    rows: Tensor, columns: Tensor, values: Tensor, height: int, dense: Tensor
) -> Tensor:
    """Multiply the matrix with `height` rows and these entries by `dense`, a block at a time."""
    width = dense.shape[1]

    def rule(inputs: Tensors, _: Tensors, arriving: Tensors, needs: tuple[bool, ...]) -> Tensors:
        (rows, columns, values, dense), (g,) = inputs, arriving
        leaving: list[Tensor | None] = [None] * 4
        if needs[2]:
            blocks, right = blocks_of((rows, columns), 0, width), _core.conj(dense)
            dots = [_core.sum(_picked(g, i) * _picked(right, j), 1, False) for i, j in blocks]
            leaving[2] = _core.concat(dots, 0)
        if needs[3]:
            leaving[3] = sparse_product(columns, rows, _core.conj(values), len(dense), g)
        return tuple(leaving)  # type: ignore[arg-type]

    with _no_grad():
        result = _core.full((height, width), 0, _core.result_type(values, dense), dense)
        packed = _core.contiguous(dense)
        for i, j, factors in blocks_of((rows, columns, values[:, None]), 0, width):
            _core.scatter_into(result, [i], _picked(packed, j) * factors, 0, False, False, "add")
    inputs = rows, columns, values, dense
    return _core.attach_rule("SparseTensorDenseMatmul", inputs, [result], rule, False)[0]
