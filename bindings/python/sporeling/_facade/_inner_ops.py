"""The few of MindSpore's internal operators that programs reach for."""

from collections.abc import Sequence

from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._conversion import to_tensor
from sporeling.common._types import IntList, Ints
from sporeling.common.tensor import Tensor
from sporeling.ops.control._first_years import IsInstance, IsSubClass, SameTypeShape
from sporeling.ops.control._python_values import isconstant, mixed_precision_cast
from sporeling.ops.convolution._patches import ExtractImagePatches
from sporeling.ops.elementwise._activations import SiLU
from sporeling.ops.elementwise._casting import Cast
from sporeling.ops.elementwise._clipping import ClipByNorm
from sporeling.ops.indexing._slicing import Roll, strided_slice
from sporeling.ops.primitive import _primitive
from sporeling.ops.reduction._scan import Cummin
from sporeling.ops.shapes._creation import sequence_mask
from sporeling.ops.shapes._diagonals import diag_embed, matrix_diag_part, matrix_set_diag
from sporeling.ops.shapes._shapes import _ints, broadcast_to

__all__ = [
    "Cast", "ClipByNorm", "ConvertToDynamic", "Cummin", "DynamicBroadcastGradientArgs",
    "DynamicBroadcastTo", "DynamicStitch", "ExtractImagePatches", "GpuConvertToDynamicShape",
    "IsConstant", "IsInstance", "IsSubClass", "MatrixDiag", "MatrixDiagPart", "MatrixSetDiag",
    "MixedPrecisionCast", "Roll", "SameTypeShape", "SequenceMask", "SiLU", "TensorCopySlices",
]  # fmt: skip


@_primitive
def GpuConvertToDynamicShape(input: Tensor) -> Tensor:
    """Return `input`. In MindSpore this hides its shape from the graph compiler."""
    return input


@_primitive
def ConvertToDynamic(input: Tensor, *, is_dynamic_rank: bool = False) -> Tensor:
    """Return `input`. In MindSpore this hides its shape or rank from the graph compiler."""
    return input


@_primitive
def DynamicBroadcastGradientArgs(s0: IntList, s1: IntList) -> tuple[Tensor, ...]:
    """Return, for each of two shapes that broadcast, the axes to sum its gradient over."""
    rank = len(_core.broadcast_shapes("DynamicBroadcastGradientArgs", s0, s1))
    padded = ([1] * (rank - len(shape)) + _ints(shape) for shape in (s0, s1))
    return tuple(
        to_tensor([axis for axis, size in enumerate(shape) if size == 1], mstype.int64)
        for shape in padded
    )


@_primitive
def DynamicStitch(indices: Sequence[Tensor], data: Sequence[Tensor]) -> Tensor:
    """Return a tensor whose rows `indices[i]` are `data[i]`. The last one to name a row wins."""
    row = data[0].shape[indices[0].ndim :]
    places = _core.concat([index.reshape(-1) for index in indices], 0)
    parts = [x.reshape(index.size, *row) for index, x in zip(indices, data, strict=True)]
    result = data[0].new_zeros((int(_core.amax(places, None, False)) + 1, *row))
    _core.scatter_into(result, [places], _core.concat(parts, 0), 0, False, False, "assign")
    return result


@_primitive
def TensorCopySlices(x: Tensor, value: Tensor, begin: Ints, end: Ints, strides: Ints) -> Tensor:
    """Return a copy with `value` in the ranges of its first axes."""
    result = _core.clone(x)
    ranges = zip(_ints(begin), _ints(end), _ints(strides), strict=True)
    key = tuple(slice(*bounds) for bounds in ranges)
    result[key] = value.reshape(strided_slice(x, begin, end, strides).shape)
    return result


@_primitive
def MatrixDiag(x: Tensor, assist: Tensor) -> Tensor:
    """Return matrices with the last axis of `x` on their diagonal, times the mask `assist`."""
    return diag_embed(x) * assist


@_primitive
def MatrixDiagPart(x: Tensor, assist: Tensor) -> Tensor:
    """Return the diagonal of `x` times the mask `assist`."""
    return matrix_diag_part(x * assist)


@_primitive
def MatrixSetDiag(x: Tensor, diagonal: Tensor, assist: Tensor) -> Tensor:
    """Return a copy with a new diagonal. `assist` is the identity, which only Ascend needs."""
    return matrix_set_diag(x, diagonal)


DynamicBroadcastTo = _primitive(broadcast_to, "DynamicBroadcastTo")
IsConstant = _primitive(isconstant, "IsConstant")
MixedPrecisionCast = _primitive(mixed_precision_cast, "MixedPrecisionCast")
SequenceMask = _primitive(sequence_mask, "SequenceMask")
