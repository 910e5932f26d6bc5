"""`COOTensor` and `CSRTensor`. Each says where its values lie, and all else follows from that."""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._types import DTypeLike, Operand, Tensors
from sporeling.common.sparse_tensor import SparseValues
from sporeling.common.tensor import Tensor
from sporeling.ops.indexing._sparse_product import sparse_product
from sporeling.ops.machinery._layer_support import shaped, zeros
from sporeling.ops.machinery._numeric import positions, require_rank, scaled
from sporeling.ops.reduction._segments import unsorted_segment_sum

__all__ = ["COOTensor", "CSRTensor", "SparseTensor"]

_Self = TypeVar("_Self", bound="_Sparse")
_Shape = tuple[int, ...]


def _integers(op: str, name: str, x: Tensor | None, shape: Sequence[int | None]) -> Tensor:
    x = shaped(op, name, require_rank(op, name, x, len(shape)), shape)
    if not isinstance(x.dtype, mstype.Int):
        raise TypeError(check.rule(op, f"'{name}' must be signed integers, but got {x.dtype}"))
    return x


def rows_of(indptr: Tensor, count: int) -> Tensor:
    """Return the row of each of `count` values, from where each row starts."""
    starts = _integers("CSRTensor", "indptr", indptr, (None,))
    if starts[0] != 0 or starts[-1] != count or (starts[1:] < starts[:-1]).any():
        rule = f"'indptr' must ascend from 0 to the {count} values, but got {indptr}"
        raise ValueError(check.rule("CSRTensor", rule))
    steps = zeros((count + 1,), starts)
    _core.scatter_into(steps, [starts[1:-1]], 1, 0, False, False, "add")
    return _core.cast(_core.cumsum(steps[:count], 0), starts.dtype)


def starts_of(rows: Tensor, height: int) -> Tensor:
    """Return where each row starts among values that are sorted by row, and where the last ends."""
    counts = _core.full(height + 1, 0, mstype.int64, rows)
    _core.scatter_into(counts[1:], [rows], 1, 0, False, False, "add")
    return _core.cast(_core.cumsum(counts, 0), rows.dtype)


class _Sparse(SparseValues):
    """What the formats share. The values at one place add up."""

    indices: Tensor
    shape: _Shape
    dtype = property(lambda self: self.values.dtype, doc="The dtype of the values.")
    size = property(lambda self: self.values.size, doc="The number of stored values.")
    itemsize = property(lambda self: self.values.itemsize, doc="The bytes of one value.")
    ndim = property(lambda self: len(self.shape), doc="The number of axes.")

    def _set_shape(self, shape: Sequence[int] | None, least_rank: int) -> None:
        sizes = check.typed(self, "shape", shape, tuple, list) or ()
        check.integer(self, "the length of 'shape'", len(sizes), least_rank)
        self.shape = tuple(check.integer(self, "each size", size) for size in sizes)

    def _places(self) -> Tensors:
        """Return each value's position on each sparse axis."""
        raise NotImplementedError

    @classmethod
    def _at(cls: type[_Self], places: Tensors, values: Tensor, shape: _Shape) -> _Self:
        """Make one from places in row-major order."""
        raise NotImplementedError

    @classmethod
    def _merging(cls: type[_Self], places: Tensors, values: Tensor, shape: _Shape) -> _Self:
        """Make one from places in any order, which may repeat."""
        sizes = shape[: len(places)]
        check.integer(cls.__name__, "the number of cells", math.prod(sizes), 0, 2**62)
        cells = _core.full(len(values), 0, mstype.int64, values)
        for at, size in zip(places, sizes, strict=True):
            if ((at < 0) | (at >= size)).any():
                rule = f"the indices must lie within {shape}, but got {at}"
                raise ValueError(check.rule(cls.__name__, rule))
            cells = cells * size + at
        cells, sums = _core.merge_rows(cells, values, math.prod(sizes))
        merged = [cells // math.prod(sizes[i + 1 :]) % n for i, n in enumerate(sizes)]
        return cls._at(tuple(_core.cast(at, places[0].dtype) for at in merged), sums, shape)

    @classmethod
    def _from_dense(cls: type[_Self], x: Tensor) -> _Self:
        found = _core.nonzero(require_rank(cls.__name__, "tensor", x, 1, math.inf))
        places = _core.unbind(found if x.size >> 31 else _core.cast(found, mstype.int32), 1)
        return cls._at(places, _core.gather(x, places, 0, False, False), tuple(x.shape))

    def _picked(self, dense: Operand) -> Tensor:
        """Return the elements of `dense`, broadcast, at the stored places."""
        dense = dense if isinstance(dense, Tensor) else _core.tensor_like(dense, self.values)
        return _core.gather(_core.broadcast_to(dense, self.shape), self._places(), 0, False, False)

    def _combined(self: _Self, op: Callable[..., Tensor], other: Operand) -> _Self:
        return self._with(op(self.values, self._picked(other) if _has_axes(other) else other))

    def _plus(self: _Self, other: "_Sparse") -> _Self:
        check.one_of(self, "the other's shape", other.shape, [self.shape])
        pairs = zip(self._places(), other._places(), strict=True)
        places = tuple(_core.concat(pair, 0) for pair in pairs)
        return self._merging(places, _core.concat([self.values, other.values], 0), self.shape)

    def _product(self, other: "Tensor | _Sparse") -> "Tensor | CSRTensor":
        check.typed(self, "the other matrix", other, Tensor, _Sparse)
        if not self.ndim == other.ndim == 2 or self.shape[1] != other.shape[0]:
            found = f"{self.shape} and {other.shape}"
            raise ValueError(check.rule(self, f"two matrices must fit each other, but got {found}"))
        rows, inner = self._places()
        if isinstance(other, Tensor):
            return sparse_product(rows, inner, self.values, self.shape[0], other)
        # Each value meets all those in one row of the other matrix.
        right = other.to_csr()
        ends = [_core.gather(right.indptr[k:], [inner], 0, False, False) for k in (0, 1)]
        starts = _core.pad(_core.cumsum(_core.cast(ends[1] - ends[0], mstype.int64), 0), 1, 0, 0)
        ours = rows_of(starts, int(starts[-1]))
        theirs = positions(len(ours), ours) + (ends[0] - starts[:-1])[ours]
        terms = self.values[ours] * right.values[theirs]
        shape = self.shape[0], right.shape[1]
        return CSRTensor._merging((rows[ours], right.indices[theirs]), terms, shape)

    def to_dense(self) -> Tensor:
        """Return a Tensor with the zeros filled in."""
        dense = zeros(self.shape, self.values)
        _core.scatter_into(dense, self._places(), self.values, 0, False, False, "add")
        return dense

    def to_coo(self) -> "COOTensor":
        """Return the same values by their coordinates."""
        return COOTensor._at(self._places(), self.values, self.shape)

    def to_csr(self) -> "CSRTensor":
        """Return the same matrix by rows, with each place once."""
        return CSRTensor._merging(self._places(), self.values, self.shape)

    def astype(self: _Self, dtype: DTypeLike) -> _Self:
        """Return the same places with the values as `dtype`."""
        return self._with(self.values.astype(dtype))

    def abs(self: _Self) -> _Self:
        """Return the same places with the magnitudes of the values."""
        return self._with(_core.abs(self.values))

    def __neg__(self: _Self) -> _Self:
        return self._with(-self.values)

    def __mul__(self: _Self, other: Operand) -> _Self:
        return self._combined(_core.mul, other)

    __rmul__ = __mul__

    def __truediv__(self: _Self, other: Operand) -> _Self:
        return self._combined(Tensor.__truediv__, other)

    def __add__(self: _Self, other: "Tensor | _Sparse") -> "Tensor | _Self":
        check.typed(self, "the other operand", other, Tensor, _Sparse)
        return self.to_dense() + other if isinstance(other, Tensor) else self._plus(other)

    def __sub__(self: _Self, other: "Tensor | _Sparse") -> "Tensor | _Self":
        return self + -other

    def __rsub__(self, other: Tensor) -> Tensor:
        return other - self.to_dense()

    __radd__ = __add__
    __matmul__ = _product

    def __repr__(self) -> str:
        parts = "".join(f", {k}={v!r}" for k, v in vars(self).items() if k != "shape")
        return f"{type(self).__name__}(shape={list(self.shape)}, dtype={self.dtype}{parts})"


def _has_axes(x: Operand) -> bool:
    return isinstance(x, Sequence) or getattr(x, "ndim", 0) > 0


class COOTensor(_Sparse):
    """A tensor of `shape` that is zero but for `values[i]` at the coordinates `indices[i]`.

    `*` and `/` act on the stored values. `+` and `-` give the kind of the other operand. The
    gradient of a COOTensor is one with the same places.

    >>> x = ms.COOTensor(Tensor([[0, 1], [1, 2]]), Tensor([1.0, 2.0]), (2, 3))
    >>> (x * 2).to_dense().tolist()
    [[0.0, 2.0, 0.0], [0.0, 0.0, 4.0]]
    >>> ms.grad(lambda x: x @ Tensor([[1.0], [2.0], [3.0]]))(x).values.tolist()
    [2.0, 3.0]
    """

    def __init__(
        self,
        indices: Tensor | None = None,
        values: Tensor | None = None,
        shape: Sequence[int] | None = None,
        coo_tensor: "COOTensor | None" = None,
    ) -> None:
        if coo_tensor is not None:
            given = check.typed(self, "coo_tensor", coo_tensor, COOTensor)
            indices, values, shape = given.to_tuple()
        self._set_shape(shape, 1)
        checked = require_rank("COOTensor", "values", values, 1)
        self.indices = _integers("COOTensor", "indices", indices, (len(checked), self.ndim))
        self.values = checked

    dense_shape = property(lambda self: self.shape, doc="The name of `shape` in MindSpore 1.x.")

    def _places(self) -> Tensors:
        return _core.unbind(self.indices, 1)

    @classmethod
    def _at(cls, places: Tensors, values: Tensor, shape: _Shape) -> "COOTensor":
        return COOTensor(_core.stack(places, 1), values, shape)

    def to_tuple(self) -> tuple[Tensor, Tensor, _Shape]:
        """Return the indices, the values and the shape."""
        return self.indices, self.values, self.shape

    def coalesce(self) -> "COOTensor":
        """Return the same tensor with each place once, in row-major order."""
        return self._merging(self._places(), self.values, self.shape)

    def add(self, other: "COOTensor", thresh: Operand) -> "COOTensor":
        """Return the sum, less the values whose magnitude is below `thresh`."""
        total = self._plus(check.typed(self, "other", other, COOTensor))
        kept = ~(_core.abs(total.values) < thresh)
        return COOTensor(total.indices[kept], total.values[kept], self.shape)


class SparseTensor(COOTensor):
    """The name of `COOTensor` in MindSpore 1.x.

    >>> ms.SparseTensor(Tensor([[1]]), Tensor([5.0]), dense_shape=(3,)).to_dense().tolist()
    [0.0, 5.0, 0.0]
    """

    @check.renamed(dense_shape="shape")
    def __init__(self, indices: Tensor, values: Tensor, shape: Sequence[int]) -> None:
        super().__init__(indices, values, shape)


class CSRTensor(_Sparse):
    """A matrix whose row `i` has `values[k]` in column `indices[k]`, for `k` from `indptr[i]` up to
    `indptr[i + 1]`. Further axes of `shape` are those of each value.

    It has the operators of `COOTensor`. A product's time follows the number of values.

    >>> x = ms.CSRTensor(Tensor([0, 1, 3]), Tensor([1, 0, 2]), Tensor([1.0, 2.0, 3.0]), (2, 3))
    >>> x.to_dense().tolist(), x.mm(ops.ones((3, 1))).tolist()
    ([[0.0, 1.0, 0.0], [2.0, 0.0, 3.0]], [[1.0], [5.0]])
    """

    def __init__(
        self,
        indptr: Tensor | None = None,
        indices: Tensor | None = None,
        values: Tensor | None = None,
        shape: Sequence[int] | None = None,
        csr_tensor: "CSRTensor | None" = None,
    ) -> None:
        if csr_tensor is not None:
            given = check.typed(self, "csr_tensor", csr_tensor, CSRTensor)
            indptr, indices, values, shape = given.to_tuple()
        op = "CSRTensor"
        self._set_shape(shape, 2)
        self.indptr = _integers(op, "indptr", indptr, (self.shape[0] + 1,))
        self.indices = _integers(op, "indices", indices, (None,))
        checked = require_rank(op, "values", values, self.ndim - 1)
        self.values = shaped(op, "values", checked, (len(self.indices), *self.shape[2:]))

    def _places(self) -> Tensors:
        return _core.cast(rows_of(self.indptr, len(self.values)), self.indices.dtype), self.indices

    @classmethod
    def _at(cls, places: Tensors, values: Tensor, shape: _Shape) -> "CSRTensor":
        check.one_of("CSRTensor", "the number of sparse axes", len(places), [2])
        return CSRTensor(starts_of(places[0], shape[0]), places[1], values, shape)

    def _plus(self, other: _Sparse) -> "CSRTensor":
        # A matrix and its gradient have the same places, and their sum needs no sorting.
        if isinstance(other, CSRTensor) and (other.shape, other.size) == (self.shape, self.size):
            pairs = (self.indptr, other.indptr), (self.indices, other.indices)
            if all(x is y or (x == y).all() for x, y in pairs):
                return self._with(self.values + other.values)
        return super()._plus(other)

    def to_tuple(self) -> tuple[Tensor, Tensor, Tensor, _Shape]:
        """Return the starts of the rows, the columns, the values and the shape."""
        return self.indptr, self.indices, self.values, self.shape

    def mm(self, matrix: "Tensor | CSRTensor") -> "Tensor | CSRTensor":
        """Return the matrix product, which is sparse if `matrix` is."""
        return self._product(matrix)

    def mv(self, dense_vector: Tensor) -> Tensor:
        """Return the product with a column, of shape (columns, 1)."""
        column = shaped("CSRTensor", "dense_vector", dense_vector, (self.shape[1], 1))
        return sparse_product(*self._places(), self.values, self.shape[0], column)  # type: ignore[call-arg, arg-type]

    def sum(self, axis: int) -> Tensor:
        """Return the dense sums along axis 0 or 1, which stays with a size of 1."""
        axis = check.integer(self, "axis", _core.wrap_axis("CSRTensor", axis, self.ndim), 0, 1)
        sums = unsorted_segment_sum(self.values, self._places()[1 - axis], self.shape[1 - axis])
        return _core.unsqueeze(sums, axis)

    def add(self, b: "CSRTensor", alpha: Operand, beta: Operand) -> "CSRTensor":
        """Return `alpha * self + beta * b`."""
        terms = (self, alpha), (check.typed(self, "b", b, CSRTensor), beta)
        first, second = (x._combined(scaled, factor) for x, factor in terms)
        return first._plus(second)


# For pickles of a program that has them from `to_coo` or `to_csr`, and never named them.
COOTensor.__module__ = CSRTensor.__module__ = SparseTensor.__module__ = "sporeling"
