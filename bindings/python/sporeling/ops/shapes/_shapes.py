"""Views with another shape or another order of the axes."""

import math
import operator
from collections.abc import Callable
from typing import Any

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._methods import TensorMethods
from sporeling.common._types import OMITTED, Axes, Ints, OneOrMore, ShapeLike
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._numeric import require_rank, swapped
from sporeling.ops.primitive import _primitive


def _sizes(arguments: tuple[Any, ...]) -> Ints:
    """Return the ints of a call that takes them one by one or as one sequence."""
    return arguments[0] if len(arguments) == 1 else arguments


def _ints(value: object) -> list[int]:
    """Return an int, or a sequence or tensor of them, as a list."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if not isinstance(value, (tuple, list, range)):
        value = [value]
    try:
        return list(map(operator.index, value))
    except TypeError:
        raise TypeError(f"An int or a sequence of ints is needed, but got {value!r}.") from None


def reshape(input: Tensor, shape: ShapeLike) -> Tensor:
    """Return the elements in a new shape, in which one size may be -1.

    They are read in row-major order, and -1 stands for the size that is left. The result is a view
    where the layout allows, and else a copy.

    >>> x = ops.arange(4)
    >>> ops.reshape(x, (2, -1)).tolist()
    [[0, 1], [2, 3]]
    >>> ops.Reshape()(x, (1, 4)).tolist()
    [[0, 1, 2, 3]]
    """
    return _core.reshape(input, shape)


def view_as(input: Tensor, other: Tensor) -> Tensor:
    """Return the elements in the shape of `other`."""
    return _core.reshape(input, check.typed("view_as", "other", other, Tensor).shape)


def ravel(input: Tensor) -> Tensor:
    """Return the elements as a vector."""
    return _core.reshape(input, -1)


def flatten(input: Tensor, order: str = "C", *, start_dim: int = 1, end_dim: int = -1) -> Tensor:
    """Merge the axes from `start_dim` to `end_dim`. Order 'F' reverses all the axes first."""
    if order != "C":
        check.one_of("flatten", "order", check.typed("flatten", "order", order, str), "CF")
        input = check.typed("flatten", "input", input, Tensor).T
    if start_dim == 1 and isinstance(input, Tensor) and input.ndim < 2:
        start_dim = 0
    return _core.flatten(input, start_dim, end_dim)


def expand_dims(input_x: Tensor, axis: int) -> Tensor:
    """Insert an axis of size 1.

    `axis` is its place in the result, so -1 makes it the last. The result is a view.

    >>> x = ops.zeros((2, 3))
    >>> ops.expand_dims(x, 0).shape, ops.ExpandDims()(x, -1).shape, x.expand_dims(1).shape
    ((1, 2, 3), (2, 3, 1), (2, 1, 3))
    """
    return _core.unsqueeze(input_x, axis)


def unsqueeze(input: Tensor, dim: int) -> Tensor:
    """Insert an axis of size 1."""
    return _core.unsqueeze(input, dim)


def squeeze(input: Tensor, axis: Axes = None) -> Tensor:
    """Drop those of the given axes, or of all, that have size 1."""
    if axis is None or axis == () or axis == []:
        return _core.squeeze(input, None)
    shape = check.typed("Squeeze", "input", input, Tensor).shape or (1,)
    axes = [i for i in _core.wrap_axes("Squeeze", axis, len(shape)) if shape[i] == 1]
    return _core.squeeze(input, axes) if axes else input


def transpose(input: Tensor, dims: Axes = None, *, input_perm: Axes = None) -> Tensor:
    """Return the axes in the order `dims`.

    Axis i of the result is axis `dims[i]` of the input, and every axis is named once. The result is
    a view. To swap two axes, see `ops.swapaxes`.

    >>> x = ops.zeros((2, 3, 4))
    >>> ops.transpose(x, (2, 0, 1)).shape
    (4, 2, 3)
    """
    return _core.permute(input, input_perm if dims is None else dims)


def permute(input: Tensor, axis: Axes) -> Tensor:
    """Return the axes in the order `axis`."""
    return _core.permute(input, axis)


def swapaxes(input: Tensor, axis0: int, axis1: int) -> Tensor:
    """Swap two axes.

    The result is a view. A negative axis counts from the end.

    >>> x = ops.zeros((2, 3, 4))
    >>> x.swapaxes(0, -1).shape
    (4, 3, 2)
    """
    return _core.transpose(input, axis0, axis1)


def swapdims(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """Swap two axes."""
    return _core.transpose(input, dim0, dim1)


def t(input: Tensor) -> Tensor:
    """Transpose a matrix, and leave other tensors as they are."""
    return input.T if check.typed("t", "input", input, Tensor).ndim == 2 else input


def adjoint(x: Tensor) -> Tensor:
    """Swap the last two axes, and conjugate."""
    return _core.conj(_core.transpose(x, -2, -1))


def movedim(x: Tensor, source: Ints, destination: Ints) -> Tensor:
    """Move the axes `source` to the places `destination`. The others keep their order."""
    rank = check.typed("movedim", "x", x, Tensor).ndim
    moved, places = (_core.wrap_axes("movedim", axes, rank) for axes in (source, destination))
    if len(moved) != len(places):
        found = f"each source needs one destination, but got {source} and {destination}"
        raise ValueError(check.rule("movedim", found))
    order = [axis for axis in range(rank) if axis not in moved]
    for place, axis in sorted(zip(places, moved, strict=True)):
        order.insert(place, axis)
    return _core.permute(x, order)


def broadcast_to(input: Tensor, shape: ShapeLike) -> Tensor:
    """Repeat axes of size 1, without a copy, to reach `shape`. A size of -1 keeps the axis."""
    return _core.broadcast_to(input, shape)


def expand(input_x: Tensor, size: ShapeLike) -> Tensor:
    """The same as `broadcast_to`."""
    return _core.broadcast_to(input_x, size)


def expand_as(input: Tensor, other: Tensor) -> Tensor:
    """Broadcast `input` to the shape of `other`."""
    return _core.broadcast_to(input, check.typed("expand_as", "other", other, Tensor).shape)


def _each(op: str, inputs: OneOrMore, new_shape: Callable[[tuple[int, ...]], Ints]) -> OneOrMore:
    if isinstance(inputs, Tensor):
        return _core.reshape(inputs, new_shape(inputs.shape))
    several = check.typed(op, "inputs", inputs, Tensor, tuple, list)
    return tuple(_each(op, x, new_shape) for x in several)


def atleast_1d(inputs: OneOrMore) -> OneOrMore:
    """Give a tensor, or each of several, at least one axis."""
    return _each("atleast_1d", inputs, lambda shape: shape or 1)


def atleast_2d(inputs: OneOrMore) -> OneOrMore:
    """Give a tensor, or each of several, at least two axes. A vector becomes a row."""
    return _each("atleast_2d", inputs, lambda shape: (1,) * (2 - len(shape)) + shape)


def atleast_3d(inputs: OneOrMore) -> OneOrMore:
    """Give a tensor, or each of several, at least three axes. A matrix gets a last one."""
    return _each("atleast_3d", atleast_2d(inputs), lambda shape: shape + (1,) * (3 - len(shape)))


@_primitive
def Flatten(input_x: Tensor) -> Tensor:
    """Keep the first axis, and merge the others into one.

    A vector becomes a column.

    >>> x = ops.zeros((2, 3, 4))
    >>> ops.Flatten()(x).shape
    (2, 12)
    """
    if require_rank("Flatten", "input_x", input_x, 1, math.inf).ndim == 1:
        return _core.unsqueeze(input_x, 1)
    return _core.flatten(input_x, 1, -1)


@_primitive
def Squeeze(input: Tensor, *, axis: int | tuple[int, ...] = ()) -> Tensor:
    """Drop those of the given axes, or of all, that have size 1.

    The result is a view. A named axis of another size stays. Without `axis`, a batch of one loses
    its first axis too.

    >>> x = ops.zeros((1, 3, 1))
    >>> ops.Squeeze()(x).shape, ops.Squeeze(axis=2)(x).shape
    ((3,), (1, 3))
    """
    return squeeze(input, axis)


@_primitive
def Transpose(input: Tensor, dims: Ints) -> Tensor:
    """Return the axes in the order `dims`.

    Axis i of the result is axis `dims[i]` of the input, and every axis is named once. The result is
    a view.

    >>> to_channels_last = ops.Transpose()
    >>> to_channels_last(ops.zeros((8, 3, 5, 6)), (0, 2, 3, 1)).shape
    (8, 5, 6, 3)
    """
    return _core.permute(input, dims)


@_primitive
def BroadcastTo(input: Tensor, *, shape: tuple[int, ...]) -> Tensor:
    """Repeat axes of size 1, without a copy, to reach `shape`. A size of -1 keeps the axis.

    The shapes line up at their ends, and new axes go in front.

    >>> ops.BroadcastTo((2, -1))(Tensor([[1, 2]])).tolist()
    [[1, 2], [1, 2]]
    """
    return _core.broadcast_to(input, shape)


@_primitive
def ConjugateTranspose(x: Tensor, perm: Ints) -> Tensor:
    """Return the conjugates, with the axes in the order `perm`."""
    return _core.conj(_core.permute(x, perm))


Expand = _primitive(expand, "Expand")
ExpandDims = _primitive(expand_dims, "ExpandDims")
Reshape = _primitive(reshape, "Reshape")
TransposeExtView = _primitive(swapdims, "TransposeExtView")
TransposeView = _primitive(permute, "TransposeView")
moveaxis = movedim
reshape_ = reshape


class _Methods(TensorMethods):
    @property
    def T(self: Tensor) -> Tensor:
        """This tensor with its axes in reverse order."""
        return _core.permute(self, range(self.ndim - 1, -1, -1))

    def view(self: Tensor, *shape: Ints | mstype.Type, dtype: mstype.Type | None = None) -> Tensor:
        """Return the elements in a new shape or, given a dtype, a copy of the bytes as that.

        The sizes come one by one or in a tuple, and one may be -1. As with `reshape`, a tensor
        whose layout allows no view is copied.

        >>> x = ops.arange(6)
        >>> x.view(2, -1).shape, x.view((3, 2)).shape
        ((2, 3), (3, 2))
        >>> hex(Tensor([1.0]).view(ms.int32).item())
        '0x3f800000'
        """
        target = shape[0] if len(shape) == 1 else dtype or shape
        if isinstance(target, mstype.Type):
            return _core.bitcast(self, target)
        return _core.reshape(self, target)

    def flatten(
        self: Tensor,
        first: int | str | None = None,
        last: int | None = None,
        /,
        *,
        start_dim: int = 0,
        end_dim: int = -1,
        order: str = "C",
    ) -> Tensor:
        """Merge the axes from `start_dim` to `end_dim`. Order 'F' reverses all the axes first.

        By position come either those two axes, or the order.
        """
        if isinstance(first, str):
            order = first
        elif first is not None:
            start_dim = first
        if last is not None:
            end_dim = last
        if order == "C":
            return _core.flatten(self, start_dim, end_dim)
        return flatten(self, order, start_dim=start_dim, end_dim=end_dim)

    def squeeze(self: Tensor, *axes: Ints, axis: Axes = None, dim: Axes = None) -> Tensor:
        """Drop those of the given axes, or of all, that have size 1.

        The result is a view. A named axis of another size stays. `dim` is another name for `axis`.

        >>> x = ops.zeros((1, 3, 1))
        >>> x.squeeze().shape, x.squeeze(0).shape, x.squeeze(1).shape
        ((3,), (3, 1), (1, 3, 1))
        """
        return squeeze(self, _sizes(axes) if axes else dim if axis is None else axis)

    def transpose(
        self: Tensor, *axes: Any, dim0: int | None = None, dim1: int | None = None
    ) -> Tensor:
        """Swap two axes given as ints. Anything else is their new order, reversed by default.

        The result is a view. Two ints always swap, so `transpose(0, 1)` transposes a matrix, but
        `transpose((0, 1))` leaves it as it is.

        >>> x = ops.zeros((2, 3, 4))
        >>> x.transpose(0, 1).shape, x.transpose(2, 0, 1).shape, x.transpose().shape
        ((3, 2, 4), (4, 2, 3), (4, 3, 2))
        """
        if dim1 is not None:
            axes = (*axes, dim1) if dim0 is None else (dim0, dim1)
        if len(axes) == 2:
            return _core.transpose(self, *axes)
        order = axes[0] if len(axes) == 1 else axes or None
        return self.T if order is None else _core.permute(self, order)

    def permute(self: Tensor, *axis: Ints, dims: Axes = None) -> Tensor:
        """Return the axes in a new order.

        Every axis is named once, one by one or in a tuple. The result is a view.

        >>> x = ops.zeros((2, 3, 4))
        >>> x.permute(2, 0, 1).shape
        (4, 2, 3)
        """
        return _core.permute(self, axis[0] if len(axis) == 1 else axis or dims)

    def expand(self: Tensor, *size: ShapeLike) -> Tensor:
        """Repeat axes of size 1, without a copy, to reach `size`. A size of -1 keeps the axis."""
        return _core.broadcast_to(self, _sizes(size))

    def broadcast_to(self: Tensor, *sizes: ShapeLike, shape: ShapeLike = OMITTED) -> Tensor:
        """The same as `expand`."""
        return _core.broadcast_to(self, _sizes(sizes) if shape is None else shape)

    def resize(self: Tensor, *new_shape: ShapeLike) -> Tensor:
        """Return the elements in a new shape, cut short or continued with zeros to fit."""
        result = _core.full(_sizes(new_shape), 0, self.dtype, self)
        kept = min(self.size, result.size)
        ravel(result)[:kept] = ravel(self)[:kept]
        return result

    def unsqueeze(self: Tensor, dim: int = OMITTED, *, axis: int = OMITTED) -> Tensor:
        """Insert an axis of size 1.

        `dim` is its place in the result, so -1 makes it the last. The result is a view.

        >>> x = ops.zeros((2, 3))
        >>> x.unsqueeze(0).shape, x.unsqueeze(-1).shape
        ((1, 2, 3), (2, 3, 1))
        """
        return _core.unsqueeze(self, axis if dim is None else dim)

    def expand_as(self: Tensor, other: Tensor = OMITTED, *, x: Tensor = OMITTED) -> Tensor:
        """Broadcast this tensor to the shape of `other`.

        Axes of size 1 repeat without a copy, and new axes go in front.

        >>> Tensor([1, 2]).expand_as(ops.zeros((2, 2))).tolist()
        [[1, 2], [1, 2]]
        """
        return expand_as(self, x if other is None else other)

    @property
    def H(self: Tensor) -> Tensor:
        """The conjugate transpose of a matrix."""
        return adjoint(require_rank("H", "self", self, 2))

    @property
    def mT(self: Tensor) -> Tensor:
        """Each matrix transposed."""
        return swapped(self)

    @property
    def mH(self: Tensor) -> Tensor:
        """The conjugate transpose of each matrix."""
        return adjoint(self)

    adjoint = adjoint
    expand_dims = expand_dims
    moveaxis = movedim = movedim
    ravel = ravel
    reshape_as = view_as = view_as
    swapaxes = swapaxes
    swapdims = swapdims
    t = t
