"""Operators on sparse data that comes as plain tensors: coordinates, values and a shape."""

from typing import Any

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common.tensor import Tensor
from sporeling.ops._numeric import require_rank
from sporeling.ops._scatter import scatter_nd, tensor_scatter_add, tensor_scatter_update
from sporeling.ops._shapes import _ints
from sporeling.ops.primitive import _primitive

__all__ = ["SparseTensorDenseAdd", "SparseTensorDenseMatmul", "SparseToDense"]


@_primitive
def SparseToDense(indices: Tensor, values: Tensor, sparse_shape: Any) -> Tensor:
    """Return zeros of `sparse_shape` with the values at the coordinates `indices`."""
    zeros = require_rank("SparseToDense", "values", values, 1).new_zeros(sparse_shape)
    return tensor_scatter_update(zeros, indices, values)


@_primitive
def SparseTensorDenseAdd(
    x1_indices: Tensor, x1_values: Tensor, x1_shape: Any, x2: Tensor
) -> Tensor:
    """Return `x2` plus a sparse tensor of the same shape."""
    check.one_of("SparseTensorDenseAdd", "x1_shape", tuple(_ints(x1_shape)), [x2.shape])
    return tensor_scatter_add(x2, x1_indices, x1_values)


@_primitive
def SparseTensorDenseMatmul(
    indices: Tensor,
    values: Tensor,
    sparse_shape: Any,
    dense: Tensor,
    *,
    adjoint_st: bool = False,
    adjoint_dt: bool = False,
) -> Tensor:
    """Return the product of a sparse matrix and a dense one, either of them transposed."""
    op, order = "SparseTensorDenseMatmul", -1 if adjoint_st else 1
    right = require_rank(op, "dense", dense, 2).T if adjoint_dt else dense
    shape = _ints(sparse_shape)[::order]
    if shape[1:] != [len(right)] or indices.shape != (values.size, 2):
        found = f"shape {shape}, indices {indices.shape} and {values.size} values for {right.shape}"
        raise ValueError(check.rule(op, f"the matrices must fit each other, but got {found}"))
    rows, columns = _core.unbind(indices, 1)[::order]
    terms = _core.gather(right, [columns], 0, False, False) * values[:, None]
    return scatter_nd(rows[:, None], terms, (shape[0], right.shape[1]))
