"""Joining tensors, cutting them into pieces and repeating them."""

import itertools
import math
from collections.abc import Sequence
from types import EllipsisType
from typing import Any

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._conversion import to_tensor
from sporeling.common._methods import TensorMethods
from sporeling.common._types import OMITTED, Axes, Ints, Tensors
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._numeric import require_rank
from sporeling.ops.primitive import _primitive
from sporeling.ops.shapes._shapes import _ints, _sizes, atleast_1d, atleast_2d, atleast_3d


def _length(op: str, x: Tensor, axis: int) -> int:
    return check.typed(op, "input", x, Tensor).shape[_core.wrap_axis(op, axis, x.ndim)]


def _several(op: str, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    check.typed(op, "tensors", tensors, tuple, list)
    return [check.typed(op, "tensors", x, Tensor) for x in tensors]


def cat(tensors: Sequence[Tensor], axis: int = 0) -> Tensor:
    """Join tensors along an axis that they have.

    `tensors` is a tuple or a list, whose sizes agree on every other axis. `ops.stack` makes a new
    axis instead.

    >>> a, b = Tensor([[1, 2]]), Tensor([[3, 4]])
    >>> ops.cat([a, b]).tolist(), ops.cat([a, b], axis=1).tolist()
    ([[1, 2], [3, 4]], [[1, 2, 3, 4]])
    """
    return _core.concat(tensors, axis)


def stack(tensors: Sequence[Tensor], axis: int = 0) -> Tensor:
    """Join tensors of one shape along a new axis.

    `axis` is its place in the result, and its size is the number of tensors.

    >>> a, b = Tensor([1, 2]), Tensor([3, 4])
    >>> ops.stack([a, b]).tolist(), ops.stack([a, b], axis=1).tolist()
    ([[1, 2], [3, 4]], [[1, 3], [2, 4]])
    """
    return _core.stack([tensors] if isinstance(tensors, Tensor) else tensors, axis)


def hstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join vectors end to end, and other tensors along their second axis."""
    parts = atleast_1d(_several("hstack", tensors))
    return _core.concat(parts, 1 if parts and parts[0].ndim > 1 else 0)


def vstack(inputs: Sequence[Tensor]) -> Tensor:
    """Join tensors along the first axis, with vectors as rows."""
    return _core.concat(atleast_2d(_several("vstack", inputs)), 0)


def row_stack(tensors: Sequence[Tensor]) -> Tensor:
    """The same as `vstack`."""
    return vstack(tensors)


def dstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join tensors along the third axis."""
    return _core.concat(atleast_3d(_several("dstack", tensors)), 2)


def column_stack(tensors: Sequence[Tensor]) -> Tensor:
    """Join tensors along the second axis, with vectors as columns."""
    parts = atleast_1d(_several("column_stack", tensors))
    return _core.concat([x if x.ndim > 1 else _core.unsqueeze(x, 1) for x in parts], 1)


def unstack(input_x: Tensor, axis: int = 0) -> Tensors:
    """Return the slices along an axis, without that axis."""
    return _core.unbind(input_x, axis)


def unbind(input: Tensor, dim: int = 0) -> Tensors:
    """Return the slices along an axis, without that axis."""
    return _core.unbind(input, dim)


def _equal_pieces(x: Tensor, axis: Any, count: int) -> Tensors:
    size, rest = divmod(_length("Split", x, axis), check.integer("Split", "output_num", count, 1))
    if rest:
        found = f"{count} pieces must divide axis {axis} evenly, but got shape {x.shape}"
        raise ValueError(check.rule("Split", found))
    return _core.split(x, [size] * count, axis)


def split(
    tensor: Tensor,
    split_size_or_sections: Ints = OMITTED,
    axis: int = 0,
    *,
    output_num: int | None = None,
) -> Tensors:
    """Cut an axis into pieces of one size, the last perhaps smaller, or of the listed sizes.

    The pieces are views, in a tuple. An int is the size of a piece, unlike in `ops.Split`. For a
    number of equal pieces, give `output_num` by name.

    >>> [piece.tolist() for piece in ops.split(ops.arange(5), 2)]
    [[0, 1], [2, 3], [4]]
    >>> [piece.tolist() for piece in ops.split(ops.arange(5), [1, 4])]
    [[0], [1, 2, 3, 4]]
    """
    sizes = split_size_or_sections
    if output_num is not None:
        # MindSpore 1.x took the axis in second place.
        return _equal_pieces(tensor, axis if sizes is None else sizes, output_num)
    if not isinstance(sizes, tuple | list):
        size = check.integer("split", "split_size_or_sections", sizes, 1)
        count, rest = divmod(_length("split", tensor, axis), size)
        sizes = [size] * count + [rest] * (rest > 0 or count == 0)
    return _core.split(tensor, sizes, axis)


def chunk(input: Tensor, chunks: int, axis: int = 0) -> Tensors:
    """Cut an axis into at most `chunks` pieces of one size, the last perhaps smaller."""
    size = -(-_length("chunk", input, axis) // check.integer("chunk", "chunks", chunks, 1))
    return split(input, size, axis) if size else _core.split(input, [0] * chunks, axis)


def tensor_split(input: Tensor, indices_or_sections: Ints, axis: int = 0) -> Tensors:
    """Cut an axis into that many pieces of nearly one size, or at the listed positions."""
    length = _length("tensor_split", input, axis)
    if isinstance(indices_or_sections, tuple | list):
        cuts = itertools.pairwise([0, *_ints(indices_or_sections), length])
        spans = [range(length)[start:stop] for start, stop in cuts]
        return tuple(_core.narrow(input, axis, span.start, len(span)) for span in spans)
    count = check.integer("tensor_split", "indices_or_sections", indices_or_sections, 1)
    size, rest = divmod(length, count)
    return _core.split(input, [size + 1] * rest + [size] * (count - rest), axis)


def vsplit(input: Tensor, indices_or_sections: Ints) -> Tensors:
    """Apply `tensor_split` to the first axis."""
    return tensor_split(require_rank("vsplit", "input", input, 1, math.inf), indices_or_sections, 0)


def hsplit(input: Tensor, indices_or_sections: Ints) -> Tensors:
    """Apply `tensor_split` to the second axis."""
    return tensor_split(require_rank("hsplit", "input", input, 2, math.inf), indices_or_sections, 1)


def dsplit(input: Tensor, indices_or_sections: Ints) -> Tensors:
    """Apply `tensor_split` to the third axis."""
    return tensor_split(require_rank("dsplit", "input", input, 3, math.inf), indices_or_sections, 2)


def tile(input: Tensor, dims: Ints) -> Tensor:
    """Repeat the whole tensor `dims` times along each axis, counted from the last.

    More counts than axes add axes in front. The result is a copy: `ops.broadcast_to` repeats an
    axis of size 1 without one.

    >>> x = Tensor([1, 2])
    >>> ops.tile(x, (2,)).tolist()
    [1, 2, 1, 2]
    >>> ops.Tile()(x, (2, 1)).tolist()
    [[1, 2], [1, 2]]
    """
    return _core.tile(input, dims)


def repeat_interleave(input: Tensor, repeats: Ints, axis: int | None = None) -> Tensor:
    """Repeat each slice along `axis`, or each element, a number of times or its own number."""
    if axis is None:
        input, axis = _core.reshape(input, -1), 0
    length = _length("repeat_interleave", input, axis)
    counts = _ints(repeats)
    if len(counts) not in (1, length) or min(counts, default=0) < 0:
        found = f"1 or {length} counts are needed, none negative, but got {repeats}"
        raise ValueError(check.rule("repeat_interleave", found))
    axis %= input.ndim
    if len(counts) == 1:
        counts += [1] * (input.ndim - axis - 1)
        return _core.flatten(_core.tile(_core.unsqueeze(input, axis + 1), counts), axis, axis + 1)
    # A mark where each run ends: the marks up to a place count the slice that belongs there.
    ends = _core.cumsum(to_tensor(counts, mstype.int64, input), 0)
    marks = _core.full(sum(counts) + 1, 0, mstype.int64, input)
    _core.scatter_into(marks, [ends], 1, 0, False, False, "add")
    return _core.take(input, _core.cumsum(marks[:-1], 0), axis)


def repeat_elements(x: Tensor, rep: int, axis: int = 0) -> Tensor:
    """Repeat each slice along `axis` `rep` times."""
    return repeat_interleave(x, check.integer("repeat_elements", "rep", rep, 1), axis)


@_primitive
def Concat(tensors: Sequence[Tensor], *, axis: int = 0) -> Tensor:
    """Join tensors along an axis that they have.

    The primitive of `ops.cat`. The tensors come in one tuple or list, and their sizes agree on
    every other axis.

    >>> a, b = Tensor([[1, 2]]), Tensor([[3, 4]])
    >>> ops.Concat(axis=1)((a, b)).tolist()
    [[1, 2, 3, 4]]
    """
    return _core.concat(tensors, axis)


@_primitive
def Stack(tensors: Sequence[Tensor], *, axis: int = 0) -> Tensor:
    """Join tensors of one shape along a new axis.

    The primitive of `ops.stack`. The tensors come in one tuple or list.

    >>> a, b = Tensor([1, 2]), Tensor([3, 4])
    >>> ops.Stack(axis=1)((a, b)).tolist()
    [[1, 3], [2, 4]]
    """
    return _core.stack(tensors, axis)


@_primitive
def ParallelConcat(values: Sequence[Tensor]) -> Tensor:
    """Join tensors whose first axis has size 1 along that axis."""
    return _core.stack([_core.squeeze(x, 0) for x in _several("ParallelConcat", values)], 0)


@_primitive
def Unstack(input_x: Tensor, *, axis: int = 0, num: int | None = None) -> Tensors:
    """Return the slices along an axis, without that axis. `num` is their expected count."""
    if num is not None and num != _length("Unstack", input_x, axis):
        found = f"'num' must be the size of axis {axis} of {input_x.shape}, but got {num}"
        raise ValueError(check.rule("Unstack", found))
    return _core.unbind(input_x, axis)


@_primitive
def Split(input_x: Tensor, *, axis: int = 0, output_num: int = 1) -> Tensors:
    """Cut an axis into `output_num` equal pieces.

    The pieces are views, in a tuple. A size that `output_num` does not divide raises.

    >>> left, right = ops.Split(axis=1, output_num=2)(Tensor([[1, 2, 3, 4]]))
    >>> left.tolist(), right.tolist()
    ([[1, 2]], [[3, 4]])
    """
    return _equal_pieces(input_x, axis, output_num)


@_primitive
def SplitV(
    input_x: Tensor, *, size_splits: tuple[int, ...], split_dim: int, num_split: int
) -> Tensors:
    """Cut an axis into pieces of the listed sizes, of which one may be -1 for the rest."""
    sizes = _ints(size_splits)
    check.one_of("SplitV", "num_split", num_split, [len(sizes)])
    if -1 in sizes:
        sizes[sizes.index(-1)] = _length("SplitV", input_x, split_dim) - sum(sizes) - 1
    return _core.split(input_x, sizes, split_dim)


Pack = Stack
Unpack = Unstack
Tile = _primitive(tile, "Tile")
concat = cat


class _Methods(TensorMethods):
    def split(
        self: Tensor,
        split_size_or_sections: Ints = OMITTED,
        axis: int = 0,
        *,
        split_size: Ints | None = None,
        dim: int | None = None,
        output_num: int | None = None,
    ) -> Tensors:
        """Cut an axis into pieces of one size, the last perhaps smaller, or of the listed sizes."""
        sizes = split_size_or_sections if split_size is None else split_size
        return split(self, sizes, axis if dim is None else dim, output_num=output_num)

    def chunk(self: Tensor, chunks: int, dim: int = 0, *, axis: int | None = None) -> Tensors:
        """Cut an axis into at most `chunks` pieces of one size, the last perhaps smaller."""
        return chunk(self, chunks, dim if axis is None else axis)

    def tile(self: Tensor, *counts: Ints, dims: Axes = None, reps: Ints | None = None) -> Tensor:
        """Repeat the whole tensor along each axis, counted from the last."""
        return _core.tile(self, _sizes(counts) if counts else reps if dims is None else dims)

    def repeat(
        self: Tensor,
        *counts: Any,
        repeats: Ints | None = None,
        axis: int | EllipsisType | None = ...,
    ) -> Tensor:
        """Tile with a count per axis. Arguments that suit only NumPy's `repeat` do as that does.

        With at least a count per axis, the whole tensor is repeated, as by `tile`. With `axis`, or
        with fewer counts, each slice or element is repeated where it is, as by `repeat_interleave`.

        >>> x = Tensor([[1, 2]])
        >>> x.repeat(1, 2).tolist(), x.repeat(2, axis=1).tolist()
        ([[1, 2, 1, 2]], [[1, 1, 2, 2]])
        """
        if axis is ... and len(counts) == 2:
            per_slice = isinstance(counts[0], tuple | list)
            if per_slice or self.ndim > 2 or counts[1] <= 0:
                return repeat_interleave(self, *counts)
        sizes = _ints(_sizes(counts) if repeats is None else repeats)
        if axis is ... and len(sizes) >= self.ndim:
            return _core.tile(self, sizes)
        return repeat_interleave(self, sizes, None if axis is ... else axis)

    def repeat_interleave(
        self: Tensor, repeats: Ints, dim: int | None = None, *, output_size: int | None = None
    ) -> Tensor:
        """Repeat each slice along `dim`, or each element, a number of times or its own number."""
        result = repeat_interleave(self, repeats, dim)
        length = result.shape[dim or 0]
        check.one_of("repeat_interleave", "output_size", output_size, [None, length])
        return result

    dsplit = dsplit
    hsplit = hsplit
    tensor_split = tensor_split
    unbind = unbind
    vsplit = vsplit
