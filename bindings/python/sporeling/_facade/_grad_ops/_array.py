"""The gradients of the operators that select, move and pad elements."""

import itertools
import math
from collections.abc import Sequence
from typing import Literal

from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._conversion import to_tensor
from sporeling.common._types import Ints
from sporeling.common.tensor import Tensor
from sporeling.ops.indexing import _slicing
from sporeling.ops.machinery._layer_support import transposed
from sporeling.ops.machinery._numeric import positions
from sporeling.ops.primitive import _Described, _primitive
from sporeling.ops.reduction import _segments
from sporeling.ops.shapes import _padding
from sporeling.ops.shapes._shapes import _ints, reshape


def _unpadded(op: str, dy: Tensor, widths: Sequence[Sequence[int]], mode: str) -> Tensor:
    if mode == "constant":
        return _padding._pad(op, dy, [(-before, -after) for before, after in widths], mode)
    growth = [0] * (dy.ndim - len(widths)) + [sum(pair) for pair in widths]
    shape = [size - grown for size, grown in zip(dy.shape, growth, strict=True)]
    count = math.prod(shape)
    sources = _padding._pad(op, _core.reshape(positions(count, dy), shape), widths, mode)
    return _core.reshape(_segments.unsorted_segment_sum(dy, sources, count), shape)


@_primitive
def SliceGrad(dy: Tensor, x: Tensor, begin: Ints, size: Ints) -> Tensor:
    """Return zeros of the shape of `x`, with `dy` in the box that `Slice` took."""
    result = dy.new_zeros(x.shape)
    box = _slicing.slice(result, begin, size)
    _core.copy_into(box, dy.reshape(box.shape))
    return result


@_primitive
def StridedSliceGrad(
    dy: Tensor,
    shapex: Ints,
    begin: Ints,
    end: Ints,
    strides: Ints,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Tensor:
    """Return zeros of the shape `shapex`, with `dy` in the part that `StridedSlice` took."""
    result = dy.new_zeros(shapex)
    masks = (begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    key = _slicing._subscripts(result.ndim, begin, end, strides, *masks)
    result[key] = dy.reshape(result[key].shape)
    return result


@_primitive
def GatherDGradV2(x: Tensor, dim: int, index: Tensor, dout: Tensor) -> Tensor:
    """Return zeros of the shape of `x`, with `dout` added where `GatherD` read."""
    return dout.new_zeros(x.shape).scatter_add_(dim, index, dout)


@_primitive
def MaskedSelectGrad(input: Tensor, mask: Tensor, grad: Tensor) -> Tensor:
    """Return `grad` where the mask, broadcast with `input`, is true, and zeros elsewhere."""
    return grad.new_zeros(input.shape).masked_scatter(mask, grad)


@_primitive
def MirrorPadGrad(
    dy: Tensor, paddings: _padding.Paddings, *, mode: Literal["REFLECT", "SYMMETRIC"] = "REFLECT"
) -> Tensor:
    """Fold the border of `dy` back onto the elements that it mirrors."""
    widths = _padding._pair_per_axis("MirrorPadGrad", dy, paddings)
    return _unpadded("MirrorPadGrad", dy, widths, mode.lower())


@_primitive
def PadV3Grad(
    x: Tensor,
    paddings: _padding.Paddings,
    *,
    mode: Literal["constant", "reflect", "edge", "circular"] = "reflect",
    paddings_contiguous: bool = True,
) -> Tensor:
    """Fold the border of the gradient `x` back onto the elements that it came from."""
    widths = _padding._flat_pairs("PadV3Grad", paddings, paddings_contiguous)
    return _unpadded("PadV3Grad", x, widths, mode)


@_primitive
def ConcatOffset(input_x: Sequence[Tensor], *, N: int = 2, axis: int = 0) -> Tensor:
    """Return, in a row per tensor, the coordinates at which `Concat` puts it."""
    rank = input_x[0].ndim
    axis = _core.wrap_axis("ConcatOffset", axis, rank)
    starts = itertools.accumulate((x.shape[axis] for x in input_x[:-1]), initial=0)
    return to_tensor([[start * (i == axis) for i in range(rank)] for start in starts], mstype.int64)


def _of_picked_rows(name: str) -> type[_Described[Tensor]]:
    def run(x: Tensor, indices: Tensor, segment_ids: Tensor, output_dim0: Ints) -> Tensor:
        shape = (*_ints(output_dim0), *x.shape[1:])
        forward = getattr(_segments, f"{name}WithNumSegments")()
        return transposed(forward, x, shape, indices, segment_ids, len(x))

    run.__doc__ = f"Return the gradient of `{name}` for an input of `output_dim0` rows."
    return _primitive(run, f"{name}Grad")


SparseSegmentMeanGrad = _of_picked_rows("SparseSegmentMean")
SparseSegmentSqrtNGrad = _of_picked_rows("SparseSegmentSqrtN")
FlattenGrad = _primitive(reshape, "FlattenGrad")


@_primitive
def GatherDGrad(index: Tensor, dout: Tensor, *, dim: int = 0, shape: tuple = ()) -> Tensor:
    """`GatherDGradV2` as MindSpore 1.x has it, with the input's shape as an attribute."""
    return dout.new_zeros(shape).scatter_add_(dim, index, dout)
