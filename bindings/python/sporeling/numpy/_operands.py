"""Arguments as tensors, by the dtype rules of `mindspore.numpy`."""

import functools
from collections.abc import Sequence

import numpy as np

from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._conversion import _first_leaf, to_tensor
from sporeling.common._types import DTypeLike, MaybeDType, Operand
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._numeric import INEXACT

_NUMBERS: dict[object, mstype.Type] = {bool: mstype.bool_, int: mstype.int32, float: mstype.float32}
_NAMED = _NUMBERS | {"int": mstype.int32, "uint": mstype.uint32, "float": mstype.float32}


def as_dtype(dtype: DTypeLike) -> mstype.Type:
    """Return the type for a Python class, a NumPy type or a name."""
    return _NAMED.get(dtype) or mstype.pytype_to_dtype(dtype)


def as_tensor(x: Operand, dtype: MaybeDType = None) -> Tensor:
    """Return a tensor as it is, and other data in 32 bits unless its integers need more."""
    if isinstance(x, Tensor):
        return converted(x, dtype)
    if isinstance(_first_leaf(x), Tensor):
        return converted(to_tensor(x), dtype)
    data = np.asarray(x)
    if data.dtype == np.float64:
        dtype = dtype or float
    elif data.dtype == np.int64 and np.array_equal(data, data.astype(np.int32)):
        dtype = dtype or int
    return to_tensor(data, dtype and as_dtype(dtype))


def converted(x: Tensor, dtype: MaybeDType) -> Tensor:
    """Return `x` as `dtype`, unless that is None."""
    return x if dtype is None else _core.cast(x, as_dtype(dtype))


def as_floats(x: Operand) -> Tensor:
    """Return `x` as a tensor: of float32, unless it has a floating or a complex dtype."""
    x = as_tensor(x)
    return x if x.dtype in INEXACT else _core.cast(x, mstype.float32)


def as_vector(x: Operand) -> Tensor:
    """Return the elements in one axis."""
    return _core.reshape(as_tensor(x), -1)


def along(x: Operand, axis: int | None) -> tuple[Tensor, int]:
    """Return a tensor and the axis to work on. No axis stands for all elements in one."""
    x = as_tensor(x)
    return (as_vector(x), axis or 0) if axis is None or x.ndim == 0 else (x, axis)


@functools.cache
def promote(first: mstype.Type, second: mstype.Type) -> mstype.Type:
    """Return the dtype of arithmetic between tensors of two dtypes."""
    if first not in INEXACT and second not in INEXACT:
        return mstype.pytype_to_dtype(np.result_type(*map(mstype.dtype_to_nptype, (first, second))))
    return _core.result_type(_core.empty(1, first, "CPU"), _core.empty(1, second, "CPU"))


def unified(*operands: Operand) -> list[Tensor]:
    """Return tensors of the operands' common dtype. A number is rounded only to that."""
    tensors = [as_tensor(x) for x in operands]
    dtype = functools.reduce(promote, (x.dtype for x in tensors))
    like = _core.empty(0, dtype, next((x for x in operands if isinstance(x, Tensor)), None))
    return [
        _core.tensor_like(given, like) if type(given) in _NUMBERS else _core.cast(x, dtype)
        for given, x in zip(operands, tensors, strict=True)
    ]


def pair(a: Operand, b: Operand) -> Sequence[Operand]:
    """Return two operands that the native promotion takes to the dtype of `unified`."""
    for x, other in ((a, b), (b, a)):
        if isinstance(x, Tensor):
            if isinstance(other, Tensor) and other.dtype is x.dtype:
                return a, b
            if x.dtype is mstype.float32 and type(other) in _NUMBERS:
                return a, b
    return unified(a, b)


def as_indices(x: Tensor) -> Tensor:
    """Return positions or counts as int32."""
    return _core.cast(x, mstype.int32)
