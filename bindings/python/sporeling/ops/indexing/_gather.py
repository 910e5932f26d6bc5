"""Reading elements by index or by mask."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, Literal, overload

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._conversion import to_tensor
from sporeling.common._methods import TensorMethods
from sporeling.common._types import OMITTED, Operand, Pair, Tensors
from sporeling.common.tensor import Tensor, _in_place
from sporeling.ops.machinery._numeric import positions, require_rank, tensor
from sporeling.ops.primitive import _primitive


def _require_mask(op: str, mask: Tensor) -> Tensor:
    if check.typed(op, "mask", mask, Tensor).dtype is not mstype.bool_:
        raise TypeError(check.rule(op, f"the mask must hold booleans, but got {mask.dtype}"))
    return mask


def _require_indices(op: str, indices: Tensor) -> Tensor:
    """Require a tensor of integers, and return it as int64."""
    if not isinstance(check.typed(op, "indices", indices, Tensor).dtype, mstype.Int | mstype.UInt):
        raise TypeError(check.rule(op, f"indices must be integers, but got {indices.dtype}"))
    return _core.cast(_core.stop_gradient(indices), mstype.int64)


def _coordinates(op: str, indices: Tensor) -> Tensors:
    """Turn rows of coordinates into one tensor of positions per axis."""
    return _core.unbind(require_rank(op, "indices", indices, 1, math.inf), -1)


def _gather_batches(x: Tensor, indices: Tensor, axis: int, batch_dims: int) -> Tensor:
    axis = _core.wrap_axis("Gather", axis, check.typed("Gather", "input_params", x, Tensor).ndim)
    rank = check.typed("Gather", "input_indices", indices, Tensor).ndim
    count = batch_dims + rank if batch_dims < 0 else batch_dims
    if not 0 <= count <= min(axis, rank) or x.shape[:count] != indices.shape[:count]:
        found = f"{batch_dims} with axis {axis} and shapes {x.shape} and {indices.shape}"
        rule = f"'batch_dims' must count shared axes that come before 'axis', but got {found}"
        raise ValueError(check.rule("Gather", rule))
    batch, picked = x.shape[:count], indices.shape[count:]
    batches, between = math.prod(batch), math.prod(x.shape[count:axis])
    places = [
        _core.reshape(positions(batches, x), (batches, 1, 1)),
        _core.reshape(positions(between, x), (between, 1)),
        _core.reshape(indices, (batches, 1, math.prod(picked))),
    ]
    rows = _core.reshape(x, (batches, between, *x.shape[axis:]))
    result = _core.gather(rows, places, 0, False, True)
    return _core.reshape(result, x.shape[:axis] + picked + x.shape[axis + 1 :])


def gather(input_params: Tensor, input_indices: Tensor, axis: int, batch_dims: int = 0) -> Tensor:
    """Pick slices along `axis`. The first `batch_dims` axes of both tensors go together."""
    if batch_dims:
        return _gather_batches(input_params, input_indices, axis, batch_dims)
    return _core.take(input_params, input_indices, axis)


@_primitive
def Gather(
    input_params: Tensor, input_indices: Tensor, axis: int, *, batch_dims: int = 0
) -> Tensor:
    """Pick slices along `axis`. The first `batch_dims` axes of both tensors go together.

    In the result, the shape of the indices takes the place of `axis`. A negative index counts from
    the end, and one outside the axis raises.

    >>> table = Tensor([[1, 2], [3, 4], [5, 6]])
    >>> ops.Gather()(table, Tensor([2, 0]), 0).tolist()
    [[5, 6], [1, 2]]
    """
    if batch_dims:
        return _gather_batches(input_params, input_indices, axis, batch_dims)
    return _core.take(input_params, input_indices, axis)


def index_select(input: Tensor, axis: int, index: Tensor) -> Tensor:
    """Pick the slices along `axis` that the vector `index` lists."""
    return _core.take(input, require_rank("index_select", "index", index, 1), axis)


def take(input: Tensor, index: Tensor) -> Tensor:
    """Pick elements by their row-major positions."""
    return _core.take(_core.reshape(input, -1), index, 0)


def gather_d(x: Tensor, dim: int, index: Tensor) -> Tensor:
    """Pick, for each element of `index`, the one that it names along `dim`.

    `index` has as many axes as `x`, and gives the result its shape. For `dim` 1, `result[i, j]` is
    `x[i, index[i, j]]`.

    >>> x, index = Tensor([[1, 2], [3, 4]]), Tensor([[1], [0]])
    >>> ops.gather_d(x, 1, index).tolist()
    [[2], [3]]
    >>> ops.GatherD()(x, 1, index).tolist()
    [[2], [3]]
    """
    return _core.take_along_axis(x, index, dim)


def gather_elements(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """Pick, for each element of `index`, the one that it names along `dim`."""
    return _core.take_along_axis(input, index, dim)


def gather_nd(input_x: Tensor, indices: Tensor) -> Tensor:
    """Pick the slices whose leading coordinates lie along the last axis of `indices`.

    With k coordinates in a row, the result has the shape `indices.shape[:-1] + input_x.shape[k:]`.

    >>> x = Tensor([[1, 2], [3, 4]])
    >>> ops.gather_nd(x, Tensor([[0, 1], [1, 0]])).tolist()
    [2, 3]
    >>> ops.GatherNd()(x, Tensor([[1]])).tolist()
    [[3, 4]]
    """
    coordinates = _coordinates("GatherNd", indices)
    if not coordinates:
        return _core.clone(_core.broadcast_to(input_x, indices.shape[:-1] + input_x.shape))
    return _core.gather(input_x, coordinates, 0, False, False)


@_primitive
def EmbeddingLookup(input_params: Tensor, input_indices: Tensor, offset: int) -> Tensor:
    """Pick rows from the part of a table that starts at `offset`. Other parts' rows are zeros.

    The table's gradient is a `RowTensor`.

    >>> ops.EmbeddingLookup()(Tensor([[1.0], [2.0]]), Tensor([5, 4, 0]), 4).tolist()
    [[2.0], [1.0], [0.0]]
    """
    table = require_rank("EmbeddingLookup", "input_params", input_params, 1, math.inf)
    rows = _require_indices("EmbeddingLookup", input_indices) - offset
    held = (rows >= 0) & (rows < table.shape[0])
    if input_indices.dtype is mstype.int32 and table.shape[0] < 2**31:
        rows = _core.cast(rows, mstype.int32)
    # Training would pay for two more passes over the rows, and a look costs nothing on the host.
    if _core.is_tracked(table) and table.device == "CPU" and _core.all(held, None, False):
        return _core.lookup(table, rows, False, None)
    picked = _core.lookup(table, _core.where(held, rows, 0), False, held)
    return _core.where(_core.reshape(held, held.shape + (1,) * (table.ndim - 1)), picked, False)


@_primitive
def SparseGatherV2(
    input_params: Tensor, input_indices: Tensor, axis: int, *, batch_dims: int = 0
) -> Tensor:
    """`Gather`, whose gradient along the first axis is a `RowTensor`.

    >>> table = Parameter(ops.ones((100, 2)), "table")
    >>> g = ms.grad(lambda ids: ops.SparseGatherV2()(table, ids, 0), None, table)(Tensor([9, 9]))
    >>> g.indices.tolist(), g.values.tolist()
    ([9], [[2.0, 2.0]])
    """
    rank = check.typed("SparseGatherV2", "input_params", input_params, Tensor).ndim
    if batch_dims or _core.wrap_axis("SparseGatherV2", axis, rank):
        return gather(input_params, input_indices, axis, batch_dims)
    return _core.lookup(input_params, input_indices, True, None)


@overload
def nonzero(input: Tensor, *, as_tuple: Literal[False] = False) -> Tensor: ...
@overload
def nonzero(input: Tensor, *, as_tuple: Literal[True]) -> Tensors: ...
def nonzero(input: Tensor, *, as_tuple: bool = False) -> Tensor | Tensors:
    """Return a row of coordinates per non-zero element, or a vector of positions per axis."""
    if not check.typed("nonzero", "as_tuple", as_tuple, bool):
        return _core.nonzero(input)
    return _core.unbind(_core.nonzero(_core.reshape(input, tensor("nonzero", input).shape or 1)), 1)


def argwhere(input: Tensor) -> Tensor:
    """Return a row of coordinates per non-zero element."""
    return _core.nonzero(input)


def masked_fill(input_x: Tensor, mask: Tensor, value: Operand) -> Tensor:
    """Return `value` where the mask is true, and `input_x` elsewhere."""
    if type(value) is not float or not getattr(input_x, "dtype", mstype.bool_).is_floating_point:
        value = _core.tensor_like(value, input_x)
    return _core.where(_require_mask("MaskedFill", mask), value, input_x)


def _flat_selection(op: str, x: Tensor, mask: Tensor) -> Pair:
    """Return `x` broadcast with the mask, and the row-major positions where that is true."""
    own = check.typed(op, "input", x, Tensor).shape
    shape = _core.broadcast_shapes(op, own, _require_mask(op, mask).shape)
    chosen = _core.nonzero(_core.reshape(_core.broadcast_to(mask, shape), -1))
    return _core.broadcast_to(x, shape), _core.reshape(chosen, -1)


def masked_select(input: Tensor, mask: Tensor) -> Tensor:
    """Return the elements where the mask is true, as a vector."""
    return take(*_flat_selection("MaskedSelect", input, mask))


def _masked_scatter(input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """Replace the elements where the mask is true with those of `source`, in order."""
    x, chosen = _flat_selection("MaskedScatter", input, mask)
    if check.typed("MaskedScatter", "source", source, Tensor).size < chosen.size:
        found = f"the source must have {chosen.size} elements or more, but got {source.size}"
        raise ValueError(check.rule("MaskedScatter", found))
    result = _core.clone(_core.reshape(x, -1))
    values = source.reshape(-1)[: chosen.size]
    _core.scatter_into(result, [chosen], values, 0, False, False, "assign")
    return _core.reshape(result, x.shape)


def _fitted(op: str, indices: Tensor, length: int, mode: str, like: Tensor) -> Tensor:
    """Apply one of NumPy's rules for positions outside an axis."""
    places = _require_indices(op, to_tensor(indices, None, like))
    if check.one_of(op, "mode", mode, ("raise", "wrap", "clip")) == "raise" or length == 0:
        return places
    return places % length if mode == "wrap" else _core.clamp(places, 0, length - 1)


GatherV2 = Gather
GatherD = _primitive(gather_d, "GatherD")
GatherNd = _primitive(gather_nd, "GatherNd")
MaskedFill = _primitive(masked_fill, "MaskedFill")
MaskedScatter = _primitive(_masked_scatter, "MaskedScatter")
MaskedSelect = _primitive(masked_select, "MaskedSelect")
NonZero = _primitive(argwhere, "NonZero")


class _Methods(TensorMethods):
    def gather(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        """With `(dim, index)` this is `gather_elements`, and with `(indices, axis)` `gather`."""
        by_element = not isinstance(args[0], Tensor) if args else "dim" in kwargs
        return (gather_elements if by_element else gather)(self, *args, **kwargs)

    def index(self: Tensor, indices: Sequence[Tensor]) -> Tensor:
        """Return `self[indices[0], indices[1], ...]`, for tensors of positions or masks."""
        check.typed("index", "indices", indices, tuple, list)
        return self[tuple(check.typed("index", "each of indices", x, Tensor) for x in indices)]

    def index_select(
        self: Tensor, dim: int = OMITTED, index: Tensor = OMITTED, *, axis: int = OMITTED
    ) -> Tensor:
        """Pick the slices along `dim` that the vector `index` lists."""
        return index_select(self, axis if dim is None else dim, index)

    def take(
        self: Tensor,
        indices: Operand = OMITTED,
        axis: int | None = None,
        mode: str = "clip",
        *,
        index: Operand = OMITTED,
    ) -> Tensor:
        """Pick slices along `axis`, or elements. `mode` may 'wrap' or 'raise' on positions outside.

        Negative positions count from the end. `index` is PyTorch's name for `indices`.
        """
        x, axis = (_core.reshape(self, -1), 0) if axis is None else (self, axis)
        length = x.shape[_core.wrap_axis("take", axis, x.ndim)]
        places = _require_indices("take", to_tensor(index if indices is None else indices, None, x))
        if mode == "clip":
            places = _core.where(places < 0, places.long() + length, places)
        return _core.take(x, _fitted("take", places, length, mode, x), axis)

    def choose(self: Tensor, choices: Iterable[Operand], mode: str = "clip") -> Tensor:
        """Take each element from that of the `choices` which this tensor names at its place."""
        options = [to_tensor(choice, None, self) for choice in choices]
        shape = self.shape
        for option in options:
            shape = _core.broadcast_shapes("choose", shape, option.shape)
        table = _core.stack([_core.broadcast_to(option, shape) for option in options], 0)
        places = _core.broadcast_to(_fitted("choose", self, len(options), mode, self), shape)
        return _core.take_along_axis(table, places[None], 0)[0]

    argwhere = argwhere
    gather_elements = gather_elements
    gather_nd = gather_nd
    masked_fill = masked_fill
    masked_scatter = _masked_scatter
    masked_select = masked_select
    nonzero = nonzero
    masked_fill_ = _in_place(masked_fill)
    masked_scatter_ = _in_place(masked_scatter)
