"""The functions of `ops` on `COOTensor` and `CSRTensor`."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common._types import DTypeLike, Operand
from sporeling.common.tensor import Tensor
from sporeling.ops.elementwise import _activations, _comparison, _elementary
from sporeling.ops.indexing._coordinate_lists import SparseConcat, segment_softmax
from sporeling.ops.indexing._sparse_tensors import (
    COOTensor,
    CSRTensor,
    SparseTensor,
    _Sparse,
    rows_of,
    starts_of,
)

__all__ = [
    "coo2csr", "coo_abs", "coo_acos", "coo_acosh", "coo_add", "coo_asin", "coo_asinh", "coo_atan",
    "coo_atanh", "coo_ceil", "coo_concat", "coo_cos", "coo_cosh", "coo_exp", "coo_expm1",
    "coo_floor", "coo_inv", "coo_isfinite", "coo_isinf", "coo_isnan", "coo_log", "coo_log1p",
    "coo_neg", "coo_relu", "coo_relu6", "coo_round", "coo_sigmoid", "coo_sin", "coo_sinh",
    "coo_softsign", "coo_sqrt", "coo_square", "coo_tan", "coo_tanh", "coo_tensor_get_dense_shape",
    "coo_tensor_get_indices", "coo_tensor_get_values", "csr2coo", "csr_abs", "csr_acos",
    "csr_acosh", "csr_add", "csr_asin", "csr_asinh", "csr_atan", "csr_atanh", "csr_ceil", "csr_cos",
    "csr_cosh", "csr_div", "csr_exp", "csr_expm1", "csr_floor", "csr_gather", "csr_inv",
    "csr_isfinite", "csr_isinf", "csr_isnan", "csr_log", "csr_log1p", "csr_mm", "csr_mul", "csr_mv",
    "csr_neg", "csr_reduce_sum", "csr_relu", "csr_relu6", "csr_round", "csr_sigmoid", "csr_sin",
    "csr_sinh", "csr_softmax", "csr_softsign", "csr_sqrt", "csr_square", "csr_tan", "csr_tanh",
    "csr_tensor_get_dense_shape", "csr_tensor_get_indices", "csr_tensor_get_indptr",
    "csr_tensor_get_values", "csr_to_coo", "csr_to_dense", "dense_to_sparse_coo",
    "dense_to_sparse_csr", "make_coo_tensor", "make_csr_tensor", "make_sparse_tensor",
]  # fmt: skip

_Function = Callable[[Tensor], Tensor]
_Kind = TypeVar("_Kind", bound=_Sparse)


def _on_values(kind: type[_Kind], function: _Function) -> Callable[[_Kind], _Kind]:
    form, name = kind.__name__[:3].lower(), function.__name__

    def mapped(x: _Kind) -> _Kind:
        return check.typed(mapped.__name__, "x", x, kind)._with(function(x.values))

    mapped.__name__ = mapped.__qualname__ = f"{form}_{name}"
    mapped.__doc__ = f"""Return the same places with `{name}` of each stored value.

    >>> x = Tensor([[0.0, 1.0]]).to_{form}()
    >>> ops.{form}_{name}(x).values.tolist() == ops.{name}(x.values).tolist()
    True
    """
    return mapped


def _both(
    function: _Function,
) -> tuple[Callable[[COOTensor], COOTensor], Callable[[CSRTensor], CSRTensor]]:
    return _on_values(COOTensor, function), _on_values(CSRTensor, function)


coo_abs, csr_abs = _both(_elementary.abs)
coo_acos, csr_acos = _both(_elementary.acos)
coo_acosh, csr_acosh = _both(_elementary.acosh)
coo_asin, csr_asin = _both(_elementary.asin)
coo_asinh, csr_asinh = _both(_elementary.asinh)
coo_atan, csr_atan = _both(_elementary.atan)
coo_atanh, csr_atanh = _both(_elementary.atanh)
coo_ceil, csr_ceil = _both(_elementary.ceil)
coo_cos, csr_cos = _both(_elementary.cos)
coo_cosh, csr_cosh = _both(_elementary.cosh)
coo_exp, csr_exp = _both(_elementary.exp)
coo_expm1, csr_expm1 = _both(_elementary.expm1)
coo_floor, csr_floor = _both(_elementary.floor)
coo_inv, csr_inv = _both(_elementary.inv)
coo_isfinite, csr_isfinite = _both(_comparison.isfinite)
coo_isinf, csr_isinf = _both(_comparison.isinf)
coo_isnan, csr_isnan = _both(_comparison.isnan)
coo_log, csr_log = _both(_elementary.log)
coo_log1p, csr_log1p = _both(_elementary.log1p)
coo_neg, csr_neg = _both(_elementary.neg)
coo_relu, csr_relu = _both(_activations.relu)
coo_relu6, csr_relu6 = _both(_activations.relu6)
coo_round, csr_round = _both(_elementary.round)
coo_sigmoid, csr_sigmoid = _both(_activations.sigmoid)
coo_sin, csr_sin = _both(_elementary.sin)
coo_sinh, csr_sinh = _both(_elementary.sinh)
coo_softsign, csr_softsign = _both(_activations.softsign)
coo_sqrt, csr_sqrt = _both(_elementary.sqrt)
coo_square, csr_square = _both(_elementary.square)
coo_tan, csr_tan = _both(_elementary.tan)
coo_tanh, csr_tanh = _both(_activations.tanh)


def _part(kind: type[_Sparse], part: str) -> Callable[[_Sparse], Tensor | tuple[int, ...]]:
    form = kind.__name__[:3].lower()
    attribute = part.removeprefix("dense_")

    def get(x: _Sparse) -> Tensor | tuple[int, ...]:
        return getattr(check.typed(get.__name__, "x", x, kind), attribute)

    get.__name__ = get.__qualname__ = f"{form}_tensor_get_{part}"
    get.__doc__ = f"""Return `x.{attribute}`.

    >>> x = Tensor([[0.0, 1.0]]).to_{form}()
    >>> ops.{get.__name__}(x) is x.{attribute}
    True
    """
    return get


coo_tensor_get_indices = _part(COOTensor, "indices")
coo_tensor_get_values = _part(COOTensor, "values")
coo_tensor_get_dense_shape = _part(COOTensor, "dense_shape")
csr_tensor_get_indptr = _part(CSRTensor, "indptr")
csr_tensor_get_indices = _part(CSRTensor, "indices")
csr_tensor_get_values = _part(CSRTensor, "values")
csr_tensor_get_dense_shape = _part(CSRTensor, "dense_shape")
make_coo_tensor, make_csr_tensor = COOTensor, CSRTensor


def make_sparse_tensor(indices: Tensor, values: Tensor, dense_shape: Sequence[int]) -> SparseTensor:
    """Return the `SparseTensor` of these parts.

    >>> ops.make_sparse_tensor(Tensor([[1]]), Tensor([5.0]), (2,)).to_dense().tolist()
    [0.0, 5.0]
    """
    return SparseTensor(indices, values, dense_shape)


def dense_to_sparse_coo(tensor: Tensor) -> COOTensor:
    """Return the elements that are not zero, with their coordinates.

    >>> ops.dense_to_sparse_coo(Tensor([[0, 7], [8, 0]])).indices.tolist()
    [[0, 1], [1, 0]]
    """
    return COOTensor._from_dense(tensor)


def dense_to_sparse_csr(tensor: Tensor) -> CSRTensor:
    """Return the elements of a matrix that are not zero, row by row.

    >>> ops.dense_to_sparse_csr(Tensor([[6, 7], [8, 0]])).indptr.tolist()
    [0, 2, 3]
    """
    return CSRTensor._from_dense(tensor)


def csr_to_coo(tensor: CSRTensor) -> COOTensor:
    """Return the same values by their coordinates.

    >>> ops.csr_to_coo(Tensor([[0, 7]]).to_csr()).indices.tolist()
    [[0, 1]]
    """
    return check.typed("csr_to_coo", "tensor", tensor, CSRTensor).to_coo()


def csr_to_dense(csr_tensor: CSRTensor) -> Tensor:
    """Return a Tensor with the zeros filled in.

    >>> ops.csr_to_dense(Tensor([[0, 7]]).to_csr()).tolist()
    [[0, 7]]
    """
    return check.typed("csr_to_dense", "csr_tensor", csr_tensor, CSRTensor).to_dense()


def csr2coo(indptr: Tensor, nnz: int) -> Tensor:
    """Return the row of each of `nnz` values, from where each row starts.

    >>> ops.csr2coo(Tensor([0, 2, 2, 3]), 3).tolist()
    [0, 0, 2]
    """
    return rows_of(indptr, check.integer("csr2coo", "nnz", nnz))


def coo2csr(row_indices: Tensor, height: int) -> Tensor:
    """Return where each of `height` rows starts, and the last ends, from each value's row.

    >>> ops.coo2csr(Tensor([0, 0, 2]), 3).tolist()
    [0, 2, 2, 3]
    """
    rows = check.typed("coo2csr", "row_indices", row_indices, Tensor)
    return starts_of(rows, check.integer("coo2csr", "height", height))


def coo_add(x1: COOTensor, x2: COOTensor, thresh: Operand) -> COOTensor:
    """Return the sum, less the values whose magnitude is below `thresh`.

    >>> ops.coo_add(Tensor([[1, 2]]).to_coo(), Tensor([[-1, 3]]).to_coo(), 1).values.tolist()
    [5]
    """
    return check.typed("coo_add", "x1", x1, COOTensor).add(x2, thresh)


def coo_concat(sp_input: Sequence[COOTensor], concat_dim: int = 0) -> COOTensor:
    """Join sparse tensors along an axis. The coordinates come in row-major order.

    >>> ops.coo_concat([Tensor([[0, 7]]).to_coo()] * 2, 1).to_dense().tolist()
    [[0, 7, 0, 7]]
    """
    parts = [check.typed("coo_concat", "each input", x, COOTensor).to_tuple() for x in sp_input]
    check.integer("coo_concat", "the number of inputs", len(parts), 1)
    indices, values, shape = SparseConcat(concat_dim)(*zip(*parts, strict=True))
    return COOTensor(indices, values, shape.tolist())


def csr_add(a: CSRTensor, b: CSRTensor, alpha: Operand, beta: Operand) -> CSRTensor:
    """Return `alpha * a + beta * b`.

    >>> ops.csr_add(Tensor([[1, 0]]).to_csr(), Tensor([[1, 1]]).to_csr(), 2, 3).values.tolist()
    [5, 3]
    """
    return check.typed("csr_add", "a", a, CSRTensor).add(b, alpha, beta)


def csr_mul(x: CSRTensor, y: Operand) -> CSRTensor:
    """Multiply each stored value by the element of `y`, broadcast, at its place.

    >>> ops.csr_mul(Tensor([[0, 7]]).to_csr(), Tensor([2, 3])).values.tolist()
    [21]
    """
    return check.typed("csr_mul", "x", x, CSRTensor) * y


def csr_div(x: CSRTensor, y: Operand) -> Tensor:
    """Return the stored values of `x / y`, as a plain Tensor.

    >>> ops.csr_div(Tensor([[0.0, 7.0]]).to_csr(), Tensor([0.0, 2.0])).tolist()
    [3.5]
    """
    return (check.typed("csr_div", "x", x, CSRTensor) / y).values


def csr_gather(
    indptr: Tensor, indices: Tensor, dense: Tensor, sparse_shape: Sequence[int]
) -> Tensor:
    """Return the elements of `dense` at the places of a CSRTensor.

    >>> ops.csr_gather(Tensor([0, 1, 2]), Tensor([1, 0]), Tensor([[1, 2], [3, 4]]), (2, 2)).tolist()
    [2, 3]
    """
    count = len(check.typed("csr_gather", "indices", indices, Tensor))
    blank = _core.empty((count, *sparse_shape[2:]), bool, indices)
    matrix = check.typed("csr_gather", "dense", dense, Tensor)
    return CSRTensor(indptr, indices, blank, sparse_shape)._picked(matrix)


def csr_mv(csr_tensor: CSRTensor, dense: Tensor) -> Tensor:
    """Return the product with a column, of shape (columns, 1).

    >>> ops.csr_mv(Tensor([[0.0, 7.0]]).to_csr(), Tensor([[2.0], [3.0]])).tolist()
    [[21.0]]
    """
    return check.typed("csr_mv", "csr_tensor", csr_tensor, CSRTensor).mv(dense)


def _turned(x: _Kind, transpose: bool, adjoint: bool) -> _Kind:
    if not (transpose or adjoint):
        return x
    values = _core.conj(x.values) if adjoint else x.values
    return x._merging(x._places()[::-1], values, x.shape[::-1])


def csr_mm(
    a: CSRTensor,
    b: CSRTensor | Tensor,
    trans_a: bool = False,
    trans_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
) -> CSRTensor | Tensor:
    """Return the matrix product, which is sparse if `b` is. Either may be transposed first.

    >>> x = Tensor([[0.0, 2.0], [3.0, 0.0]]).to_csr()
    >>> ops.csr_mm(x, x, trans_b=True).to_dense().tolist()
    [[4.0, 0.0], [0.0, 9.0]]
    """
    left = _turned(check.typed("csr_mm", "a", a, CSRTensor), trans_a, adjoint_a)
    if isinstance(b, Tensor):
        return left.mm(b.H if adjoint_b else b.T if trans_b else b)
    return left.mm(_turned(check.typed("csr_mm", "b", b, CSRTensor), trans_b, adjoint_b))


def csr_reduce_sum(csr_tensor: CSRTensor, axis: int) -> Tensor:
    """Return the dense sums along axis 0 or 1, which stays with a size of 1.

    >>> ops.csr_reduce_sum(Tensor([[6, 7], [8, 0]]).to_csr(), 1).tolist()
    [[13], [8]]
    """
    return check.typed("csr_reduce_sum", "csr_tensor", csr_tensor, CSRTensor).sum(axis)


def csr_softmax(logits: CSRTensor, dtype: DTypeLike) -> CSRTensor:
    """Return the softmax of the stored values of each row, as `dtype`.

    >>> ops.csr_softmax(Tensor([[5.0, 0.0, 5.0]]).to_csr(), ms.float32).to_dense().tolist()
    [[0.5, 0.0, 0.5]]
    """
    x = check.typed("csr_softmax", "logits", logits, CSRTensor).astype(dtype)
    return x._with(segment_softmax(x.values, x._places()[0], x.shape[0]))
