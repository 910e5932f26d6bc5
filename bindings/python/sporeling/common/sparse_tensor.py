"""A tensor that holds only some of its rows, as the gradient of a lookup in a large table does."""

import copy
import math
import numbers
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar, final

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._types import DTypeLike, Operand
from sporeling.common.tensor import Tensor, _Shape

__all__ = ["RowTensor", "RowTensorInner"]

_Function = Callable[[Tensor], Tensor]
_Operator = Callable[[Tensor, Operand], Tensor]
_OnRows = Callable[["RowTensor", Operand], Tensor]
# The mark of a dense form that the rows do not describe
_UNMATCHED = (-1, -1)
_Self = TypeVar("_Self", bound="SparseValues")


class SparseValues:
    """What gradient queries know of COOTensor and CSRTensor: values, at places that stay."""

    values: Tensor

    def _with(self: _Self, values: Tensor) -> _Self:
        other = copy.copy(self)
        other.values = values
        return other


def _fact(name: str, of_rows: Callable[["RowTensor"], object]) -> property:
    """Return Tensor's property `name`, answered without making the dense form."""
    dense = getattr(Tensor, name)
    return property(
        lambda self: of_rows(self) if self._dense_mark is None else dense.__get__(self),
        doc=dense.__doc__,
    )


def _scaling(dense: _Operator) -> _OnRows:
    def scale(self: "RowTensor", other: Operand) -> Tensor:
        is_one = isinstance(other, Tensor) and other.size == 1 and other.ndim <= self.ndim
        if not (is_one or isinstance(other, numbers.Real)):
            return dense(self, other)
        return by_rows(lambda values: dense(values, other), self)

    return scale


def _summing(dense: _Operator, sign: _Function) -> _OnRows:
    def add(self: "RowTensor", other: Operand) -> Tensor:
        if not isinstance(other, RowTensor) or other.shape != self.shape:
            return dense(self, other)
        (rows, values), (more_rows, more) = self._rows(), other._rows()
        joined = _core.concat([rows, more_rows], 0), _core.concat([values, sign(more)], 0)
        return _made(*joined, self.shape, False)._merged()

    return add


@final
class RowTensor(Tensor):
    """A tensor of `shape` that is zero but for `values[i]` at the row `indices[i]`.

    The values of a repeated index add up. The gradient of a sparse lookup is a RowTensor that has
    each row once, in order:

    >>> lookup = nn.EmbeddingLookup(1000, 2)
    >>> (g,) = ms.grad(lookup, None, lookup.trainable_params())(Tensor([7, 3, 7]))
    >>> g.indices.tolist(), g.values.tolist(), g.dense_shape
    ([3, 7], [[1.0, 1.0], [2.0, 2.0]], (1000, 2))

    Scaling it by one number, adding another, `astype`, `copy`, clipping and loss scaling give a
    RowTensor. To everything else it is the Tensor with the zeros filled in:

    >>> g = ms.RowTensor(Tensor([2, 2]), Tensor([3.0, 4.0]), (3,))
    >>> (g / 2).values.tolist(), g.square().tolist()
    ([3.5], [0.0, 0.0, 49.0])
    """

    __slots__ = ()
    _indices: Tensor
    _values: Tensor
    _dense_shape: tuple[int, ...]
    # Whether the indices increase
    _is_merged = False
    # None while there is no dense form. Otherwise its address and version when it matched the rows.
    _dense_mark: tuple[int, int] | None = None

    def __init__(
        self,
        indices: Tensor | None = None,
        values: Tensor | None = None,
        shape: Sequence[int] | None = None,
        row_tensor: "RowTensor | None" = None,
        *,
        dense_shape: Sequence[int] | None = None,
    ) -> None:
        if row_tensor is not None:
            given = check.typed(self, "row_tensor", row_tensor, RowTensor)
            indices, values, shape = given.indices, given.values, given.shape
        shape = dense_shape if shape is None else shape
        if indices is None or values is None or shape is None:
            raise TypeError(check.rule(self, "give 'indices', 'values' and 'shape'"))
        sizes = check.typed(self, "shape", shape, tuple, list)
        self._dense_shape = tuple(check.integer(self, "each size", size) for size in sizes)
        self._indices = rows = check.typed(self, "indices", indices, Tensor)
        self._values = check.typed(self, "values", values, Tensor)
        if not isinstance(rows.dtype, mstype.Int | mstype.UInt):
            raise TypeError(check.rule(self, f"'indices' must be integers, but got {rows.dtype}"))
        if not sizes or rows.ndim != 1 or values.shape != (rows.size, *sizes[1:]):
            found = f"indices {rows.shape}, values {values.shape} and shape {self._dense_shape}"
            rule = f"'values' needs a row for each of a vector of indices, but got {found}"
            raise ValueError(check.rule(self, rule))

    @property
    def indices(self) -> Tensor:
        """The number of each row that is held."""
        return self._lent_rows()[0]

    @property
    def values(self) -> Tensor:
        """The rows that are held, one for each index."""
        return self._lent_rows()[1]

    @property
    def dense_shape(self) -> tuple[int, ...]:
        """The shape with all rows, which `shape` is too."""
        return tuple(self.shape)

    def to_dense(self) -> Tensor:
        """Return a plain Tensor with the zeros filled in.

        >>> ms.RowTensor(Tensor([1]), Tensor([5.0]), (3,)).to_dense().tolist()
        [0.0, 5.0, 0.0]
        """
        if self._dense_mark is not None:
            return _core.clone(self)
        dense = _core.full(self._dense_shape, 0, self._values.dtype, self._values)
        _core.scatter_into(dense, [self._indices], self._values, 0, False, False, "add")
        return dense

    def _make_dense(self) -> None:
        """The core calls this when it first needs the elements."""
        _core.rebind(self, self.to_dense())
        self._dense_mark = self._address, self._version

    def _rows(self) -> tuple[Tensor, Tensor]:
        """Return the indices and values, after whatever has happened to the dense form."""
        if self._dense_mark is not None and (
            self._dense_mark != (self._address, self._version)
            or self._exposed
            or _core.is_tracked(self)
        ):
            kept = _core.any(_core.unsqueeze(self != 0, -1), tuple(range(1, self.ndim + 1)), False)
            _core.scatter_into(kept, [self._indices], True, 0, False, False, "assign")
            self._indices = _core.cast(_core.nonzero(kept)[:, 0], self._indices.dtype)
            self._values, self._is_merged = _core.take(self, self._indices, 0), True
            self._dense_shape, self._dense_mark = self.shape, (self._address, self._version)
        return self._indices, self._values

    def _lent_rows(self) -> tuple[Tensor, Tensor]:
        """The same for a caller who may write to them, which a dense form would not follow."""
        rows = self._rows()
        _core.rebind(self, None)
        self._dense_mark = None
        return rows

    def _with(self, values: Tensor) -> "RowTensor":
        return _made(self._indices, values, self._dense_shape, self._is_merged)

    def _merged(self) -> "RowTensor":
        """Return these rows with each index once, and up to date."""
        rows = self._rows()
        if self._is_merged:
            return self
        return _made(*_core.merge_rows(*rows, self._dense_shape[0]), self._dense_shape, True)

    if not TYPE_CHECKING:
        shape = _fact("shape", lambda self: _Shape(self._dense_shape))
        size = _fact("size", lambda self: math.prod(self._dense_shape))
        dtype = _fact("dtype", operator.attrgetter("_values.dtype"))
        ndim = _fact("ndim", operator.attrgetter("_values.ndim"))
        device = _fact("device", operator.attrgetter("_values.device"))
        _birth = _fact("_birth", operator.attrgetter("_values._birth"))

        __mul__ = __imul__ = _scaling(Tensor.__mul__)
        __rmul__ = _scaling(Tensor.__rmul__)
        __truediv__ = __itruediv__ = _scaling(Tensor.__truediv__)
        __add__ = __iadd__ = _summing(Tensor.__add__, _core.clone)
        __sub__ = __isub__ = _summing(Tensor.__sub__, _core.neg)

    def __len__(self) -> int:
        return self.shape[0]

    def __neg__(self) -> Tensor:
        return by_rows(_core.neg, self)

    def astype(self, dtype: DTypeLike, copy: bool = True) -> Tensor:
        """Return the same rows as `dtype`. Without `copy`, they may share memory."""
        return by_rows(lambda values: values.astype(dtype, copy), self)

    def copy(self) -> Tensor:
        """Return the same rows in new memory."""
        indices, values = map(_core.clone, self._rows())
        return _made(indices, values, self._dense_shape, self._is_merged)

    def __deepcopy__(self, memo: dict[int, object]) -> Tensor:
        return self.copy()

    def __reduce__(self) -> tuple[object, ...]:
        return RowTensor, (*self._rows(), self.dense_shape)

    def __repr__(self) -> str:
        indices, values = self._rows()
        fields = f"shape={list(self.shape)}, dtype={self.dtype}"
        return f"RowTensor({fields}, indices={indices!r}, values={values!r})"

    __str__ = __repr__


RowTensorInner = RowTensor


def _made(indices: Tensor, values: Tensor, shape: tuple[int, ...], is_merged: bool) -> RowTensor:
    made = RowTensor.__new__(RowTensor)
    vars(made).update(_indices=indices, _values=values, _dense_shape=shape, _is_merged=is_merged)
    return made


def by_rows(function: _Function, x: Tensor) -> Tensor:
    """Return `function(x)`, for a function that treats rows apart and leaves zeros as they are."""
    if not isinstance(x, RowTensor):
        return function(x)
    merged = x._merged()
    return merged._with(function(merged._values))


def held(x: Tensor) -> Tensor:
    """Return the elements of `x`, less any rows of zeros that it does not hold."""
    return x._merged()._values if isinstance(x, RowTensor) else x


def filled_in(x: Tensor) -> Tensor:
    """Return `x` as a plain Tensor."""
    return x.to_dense() if isinstance(x, RowTensor) else x


def as_rows_like(dense: Tensor, model: RowTensor) -> RowTensor:
    """Return `dense` as holding the rows of `model`, and any other that is not zero."""
    result = model._with(model._values)
    _core.rebind(result, dense)
    result._dense_mark = _UNMATCHED
    return result


def row_gradient(indices: Tensor, values: Tensor, height: int, hooked: Tensor | None) -> RowTensor:
    """Return what a query's lookups gave a table, or else what hooks have made of that."""
    gradient = _made(indices, values, (height, *values.shape[1:]), True)
    return gradient if hooked is None else as_rows_like(hooked, gradient)
