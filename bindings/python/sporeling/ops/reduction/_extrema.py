"""The largest and smallest elements over axes, and their positions. NaN beats every number."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Protocol, cast, overload

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._extremes import Extremes
from sporeling.common._methods import TensorMethods
from sporeling.common._types import Axes, MaybeOperand, Pair
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._numeric import keeps, require_index_dtype
from sporeling.ops.primitive import _primitive


class _Method(Protocol):
    """What `Tensor.max` and `Tensor.min` return, by the form of the call."""

    @overload
    def __call__(self, dim: int, keepdim: bool = False) -> Extremes: ...
    @overload
    def __call__(self, *args: object, return_indices: Literal[True], **options: object) -> Pair: ...
    @overload
    def __call__(self, *args: Axes, **options: MaybeOperand) -> Tensor: ...


class _Extreme(NamedTuple):
    """One end of the order, as the native ops that find it."""

    name: str
    reduce: Callable[[Tensor, Axes, bool], Tensor]
    locate: Callable[[Tensor, int, bool], Tensor]
    choose: Callable[[Tensor, Tensor], Tensor]

    def candidates(self, x: Tensor, initial: MaybeOperand, where: MaybeOperand) -> Tensor:
        """Return `x` with `initial` wherever that beats it or `where` is false."""
        is_masked = where is not None and where is not True
        if initial is None:
            if is_masked:
                raise ValueError(check.rule(self.name, "'where' needs an 'initial' value"))
            return x
        initial = _core.tensor_like(initial, x)
        return _core.where(where if is_masked else True, self.choose(x, initial), initial)

    def position(self, x: Tensor, axis: int | None, keep_dims: bool) -> Tensor:
        """Return the positions along `axis`, or the one in the flattened tensor."""
        if axis is None:
            keeps(self.name, keep_dims)
            return self.locate(_core.reshape(x, -1), 0, False)
        return self.locate(x, axis, keep_dims)

    def with_position(self, x: Tensor, axis: int | None, keep_dims: bool) -> Pair:
        """Return (values, positions). With no axis, the position is just 0."""
        if axis is None:
            return self.reduce(x, None, False), _core.full((), 0, mstype.int64, x)
        index = self.locate(x, axis, True)
        keep_dims = keeps(self.name, keep_dims)
        if x.ndim == 0:
            return _core.clone(x), index
        values = _core.take_along_axis(x, index, axis)
        if keep_dims:
            return values, index
        return _core.squeeze(values, axis), _core.squeeze(index, axis)

    def position_first(self, x: Tensor, axis: int = 0, keep_dims: bool = False) -> Pair:
        """Return (positions, values), as `ops.max` and `ops.min` did in MindSpore 1.x."""
        values, positions = self.with_position(x, axis, keep_dims)
        return positions, values

    def method(self) -> _Method:
        """Return `Tensor.max` or `Tensor.min`."""

        def overloads(
            x: Tensor,
            dim: Any = None,
            keepdim: bool = False,
            *,
            axis: Axes = None,
            keepdims: bool | None = None,
            initial: MaybeOperand = None,
            where: MaybeOperand = None,
            return_indices: bool | None = None,
        ) -> Tensor | Pair:
            """Return the extremes over `axis`, or (values, positions) for just an int `dim`."""
            as_numpy = (axis, keepdims, initial, where, return_indices)
            if hasattr(dim, "__index__") and all(option is None for option in as_numpy):
                return Extremes(self.with_position(x, dim, keepdim))
            reduce: Callable = self.with_position if return_indices else self.reduce
            keep = keepdim if keepdims is None else keepdims
            return reduce(self.candidates(x, initial, where), dim if axis is None else axis, keep)

        overloads.__name__ = overloads.__qualname__ = self.name
        return cast(_Method, overloads)


LARGEST = _Extreme("max", _core.amax, _core.argmax, _core.maximum)
SMALLEST = _Extreme("min", _core.amin, _core.argmin, _core.minimum)


@_primitive
def ReduceMax(x: Tensor, axis: Axes = (), *, keep_dims: bool = False) -> Tensor:
    """Return the largest elements over `axis`. Ties share the gradient.

    `axis` is an int or several, and `()` means all axes. They go from the shape, or with
    `keep_dims` stay with size 1.

    >>> x = Tensor([[1.0, 7.0, 3.0], [9.0, 5.0, 6.0]])
    >>> ops.ReduceMax()(x).item()
    9.0
    >>> ops.ReduceMax(keep_dims=True)(x, 1).tolist()
    [[7.0], [9.0]]
    """
    return _core.amax(x, axis, keep_dims)


@_primitive
def ReduceMin(x: Tensor, axis: Axes = (), *, keep_dims: bool = False) -> Tensor:
    """Return the smallest elements over `axis`. Ties share the gradient."""
    return _core.amin(x, axis, keep_dims)


def reduce_max(x: Tensor, axis: Axes = ()) -> Tensor:
    """Return the largest elements over `axis`."""
    return _core.amax(x, axis, False)


def reduce_min(x: Tensor, axis: Axes = ()) -> Tensor:
    """Return the smallest elements over `axis`."""
    return _core.amin(x, axis, False)


@check.renamed(x="input", keep_dims="keepdims")
def amax(
    input: Tensor,
    axis: Axes = None,
    keepdims: bool = False,
    *,
    initial: MaybeOperand = None,
    where: MaybeOperand = None,
) -> Tensor:
    """Return the largest of `initial` and the elements over `axis` that `where` admits."""
    return _core.amax(LARGEST.candidates(input, initial, where), axis, keepdims)


@check.renamed(x="input", keep_dims="keepdims")
def amin(
    input: Tensor,
    axis: Axes = None,
    keepdims: bool = False,
    *,
    initial: MaybeOperand = None,
    where: MaybeOperand = None,
) -> Tensor:
    """Return the smallest of `initial` and the elements over `axis` that `where` admits."""
    return _core.amin(SMALLEST.candidates(input, initial, where), axis, keepdims)


def aminmax(input: Tensor, *, axis: int | None = 0, keepdims: bool = False) -> Pair:
    """Return the smallest and the largest elements along `axis`."""
    return _core.amin(input, axis, keepdims), _core.amax(input, axis, keepdims)


@check.formerly(LARGEST.position_first, "keep_dims")
def max(
    input: Tensor,
    axis: int | None = None,
    keepdims: bool = False,
    *,
    initial: MaybeOperand = None,
    where: MaybeOperand = None,
) -> Pair:
    """Return the largest elements along `axis`, and their positions.

    The result is always a pair, with int64 positions. With no axis it is the largest of all, and 0.
    `initial` competes with the elements, and stands in wherever the mask `where` is false.
    `ops.amax` gives the values alone.

    >>> x = Tensor([[1.0, 7.0, 3.0], [9.0, 5.0, 6.0]])
    >>> values, positions = ops.max(x, 1)
    >>> values.tolist(), positions.tolist()
    ([7.0, 9.0], [1, 0])
    """
    return LARGEST.with_position(LARGEST.candidates(input, initial, where), axis, keepdims)


@check.formerly(SMALLEST.position_first, "keep_dims")
def min(
    input: Tensor,
    axis: int | None = None,
    keepdims: bool = False,
    *,
    initial: MaybeOperand = None,
    where: MaybeOperand = None,
) -> Pair:
    """Return the smallest elements along `axis`, and their positions."""
    return SMALLEST.with_position(SMALLEST.candidates(input, initial, where), axis, keepdims)


@check.renamed(x="input", axis="dim", keepdims="keepdim")
def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """Return the int64 position of the first largest element along `dim`, or among all."""
    return LARGEST.position(input, dim, keepdim)


def argmin(input: Tensor, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """Return the int32 position of the first smallest element along `axis`, or among all."""
    return _core.cast(SMALLEST.position(input, axis, bool(keepdims)), mstype.int32)


def _check_output_type(op: Any) -> None:
    require_index_dtype(op, "output_type", op.output_type)


@_primitive(check=_check_output_type)
def Argmax(input_x: Tensor, *, axis: int = -1, output_type: Any = mstype.int32) -> Tensor:
    """Return the position of the first largest element along `axis`.

    The axis goes from the shape. `output_type` is int32 or int64.

    >>> x = Tensor([[1.0, 7.0, 3.0], [9.0, 5.0, 6.0]])
    >>> ops.Argmax(axis=1)(x).tolist()
    [1, 0]
    """
    return _core.cast(_core.argmax(input_x, axis, False), output_type)


@_primitive(check=_check_output_type)
def Argmin(x: Tensor, *, axis: int = -1, output_type: Any = mstype.int32) -> Tensor:
    """Return the position of the first smallest element along `axis`."""
    return _core.cast(_core.argmin(x, axis, False), output_type)


@_primitive
def ArgMaxWithValue(input: Tensor, *, axis: int = 0, keep_dims: bool = False) -> Pair:
    """Return the positions of the largest elements along `axis`, and then those elements.

    That is the reverse of the order of `ops.max`. With `keep_dims`, the axis stays with size 1.

    >>> x = Tensor([[1.0, 7.0, 3.0], [9.0, 5.0, 6.0]])
    >>> positions, values = ops.ArgMaxWithValue(axis=1)(x)
    >>> positions.tolist(), values.tolist()
    ([1, 0], [7.0, 9.0])
    """
    return LARGEST.with_position(input, axis, keep_dims)[::-1]


@_primitive
def ArgMinWithValue(input: Tensor, *, axis: int = 0, keep_dims: bool = False) -> Pair:
    """Return the positions of the smallest elements along `axis`, and then those elements."""
    return SMALLEST.with_position(input, axis, keep_dims)[::-1]


class _Methods(TensorMethods):
    amax = amax
    amin = amin
    aminmax = aminmax
    max = LARGEST.method()
    min = SMALLEST.method()

    def argmax(
        self: Tensor,
        axis: int | None = None,
        keepdims: bool = False,
        *,
        dim: int | None = None,
        keepdim: bool = False,
    ) -> Tensor:
        """Return the int64 position of the first largest element along `axis`, or among all."""
        keep = keepdim if keepdims is False else keepdims
        return LARGEST.position(self, axis if dim is None else dim, keep)

    def argmin(
        self: Tensor,
        axis: int | None = None,
        keepdims: bool = False,
        *,
        dim: int | None = None,
        keepdim: bool = False,
    ) -> Tensor:
        """Return the int32 position of the first smallest element along `axis`, or among all."""
        keepdim = keeps("argmin", keepdim if keepdims is False else keepdims)
        return argmin(self, axis if dim is None else dim, keepdim)

    def argmax_with_value(self: Tensor, axis: int | None = 0, keep_dims: bool = False) -> Pair:
        """Return the largest elements along `axis`, and their positions."""
        return LARGEST.with_position(self, axis, keep_dims)

    def argmin_with_value(self: Tensor, axis: int | None = 0, keep_dims: bool = False) -> Pair:
        """Return the smallest elements along `axis`, and their positions."""
        return SMALLEST.with_position(self, axis, keep_dims)

    def ptp(self: Tensor, axis: Axes = None, keepdims: bool = False) -> Tensor:
        """Return the distance from the smallest element to the largest over `axis`."""
        return _core.amax(self, axis, keepdims) - _core.amin(self, axis, keepdims)
