"""The parts of a `RowTensor` as functions, which is how MindSpore's graphs spell them."""

from collections.abc import Sequence

from sporeling import _arguments as check
from sporeling.common.sparse_tensor import RowTensor
from sporeling.common.tensor import Tensor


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
