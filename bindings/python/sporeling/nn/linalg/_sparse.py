"""Layers that take sparse tensors."""

from sporeling import _arguments as check
from sporeling import ops
from sporeling.common._types import ShapeLike
from sporeling.common.tensor import Tensor
from sporeling.nn.cell import Cell
from sporeling.ops.indexing._sparse_tensors import COOTensor, CSRTensor

__all__ = ["SparseTensorDenseMatmul", "SparseToDense"]


class SparseToDense(Cell):
    """Fills in the zeros of a COOTensor or a CSRTensor.

    >>> nn.SparseToDense()(ms.COOTensor(Tensor([[0, 1]]), Tensor([5.0]), (1, 2))).tolist()
    [[0.0, 5.0]]
    """

    def construct(self, sparse_tensor: COOTensor | CSRTensor) -> Tensor:
        return check.typed(self, "sparse_tensor", sparse_tensor, COOTensor, CSRTensor).to_dense()


class SparseTensorDenseMatmul(Cell):
    """Multiplies the parts of a COOTensor by a dense matrix, or the adjoint of either.

    >>> parts = Tensor([[0, 1]]), Tensor([5.0]), (1, 2)
    >>> nn.SparseTensorDenseMatmul()(*parts, Tensor([[2.0], [3.0]])).tolist()
    [[15.0]]
    """

    def __init__(self, adjoint_st: bool = False, adjoint_dt: bool = False) -> None:
        super().__init__()
        self.adj_st, self.adj_dt = adjoint_st, adjoint_dt
        self.sparse_tensor_dense_matmul = ops.SparseTensorDenseMatmul(adjoint_st, adjoint_dt)

    def construct(
        self, indices: Tensor, values: Tensor, sparse_shape: ShapeLike, dense: Tensor
    ) -> Tensor:
        return self.sparse_tensor_dense_matmul(indices, values, sparse_shape, dense)
