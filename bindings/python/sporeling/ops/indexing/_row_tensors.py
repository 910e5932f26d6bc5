"""The parts of a `RowTensor` as functions, and the ways from a Tensor to the sparse formats."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from sporeling import _arguments as check
from sporeling.common._methods import TensorMethods
from sporeling.common.sparse_tensor import RowTensor
from sporeling.common.tensor import Tensor

if TYPE_CHECKING:
    from sporeling.ops.indexing._sparse_tensors import COOTensor, CSRTensor


def make_row_tensor(indices: Tensor, values: Tensor, dense_shape: Sequence[int]) -> RowTensor:
    """Return the `RowTensor` of these parts.

    >>> ops.make_row_tensor(Tensor([1]), Tensor([5.0]), (3,)).tolist()
    [0.0, 5.0, 0.0]
    """
    return RowTensor(indices, values, dense_shape)


make_row_tensor_inner = make_row_tensor


def row_tensor_add(x: RowTensor, y: Tensor) -> Tensor:
    """Return `x + y`, which is a `RowTensor` if both are.

    >>> ops.row_tensor_add(ms.RowTensor(Tensor([1]), Tensor([5.0]), (2,)), ops.ones(2)).tolist()
    [1.0, 6.0]
    """
    return check.typed("row_tensor_add", "x", x, RowTensor) + y


def row_tensor_get_indices(x: RowTensor) -> Tensor:
    """Return `x.indices`.

    >>> ops.row_tensor_get_indices(ms.RowTensor(Tensor([1]), Tensor([5.0]), (3,))).tolist()
    [1]
    """
    return check.typed("row_tensor_get_indices", "x", x, RowTensor).indices


def row_tensor_get_values(x: RowTensor) -> Tensor:
    """Return `x.values`.

    >>> ops.row_tensor_get_values(ms.RowTensor(Tensor([1]), Tensor([5.0]), (3,))).tolist()
    [5.0]
    """
    return check.typed("row_tensor_get_values", "x", x, RowTensor).values


def row_tensor_get_dense_shape(x: RowTensor) -> tuple[int, ...]:
    """Return `x.dense_shape`.

    >>> ops.row_tensor_get_dense_shape(ms.RowTensor(Tensor([1]), Tensor([5.0]), (3,)))
    (3,)
    """
    return check.typed("row_tensor_get_dense_shape", "x", x, RowTensor).dense_shape


class _Methods(TensorMethods):
    # Few programs use these formats, so they are imported on first use.
    def to_coo(self: Tensor) -> "COOTensor":
        """Return the elements that are not zero, with their coordinates.

        >>> Tensor([[0, 7]]).to_coo().indices.tolist()
        [[0, 1]]
        """
        from sporeling.ops.indexing._sparse_tensors import COOTensor

        return COOTensor._from_dense(self)

    def to_csr(self: Tensor) -> "CSRTensor":
        """Return the elements of a matrix that are not zero, row by row.

        >>> Tensor([[0, 7]]).to_csr().indptr.tolist()
        [0, 1]
        """
        from sporeling.ops.indexing._sparse_tensors import CSRTensor

        return CSRTensor._from_dense(self)
