"""The values that transforms take and give: arrays, Pillow images, and what converts to them."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from sporeling import _arguments as check
from sporeling.common import dtype as mstype
from sporeling.common._types import DTypeLike, Operand

if TYPE_CHECKING:
    from PIL.Image import Image
    from typing_extensions import TypeIs

PilImage: TypeAlias = "Image"
Picture: TypeAlias = "np.ndarray | Image"
# What a column may hold in one row
Value: TypeAlias = "Operand | np.generic | str | bytes | bytearray | Image"
Filler = float | str | bytes


def is_pil(value: object) -> "TypeIs[Image]":
    """Tell a Pillow image, without importing Pillow."""
    if type(value) is np.ndarray:
        return False
    module = sys.modules.get("PIL.Image")
    return module is not None and isinstance(value, getattr(module, "Image", ()))


def as_array(value: object) -> np.ndarray:
    """View a Tensor, an image, a list or a number as an array."""
    if type(value) is np.ndarray:
        return value
    if is_pil(value):
        return np.array(value)
    return np.asarray(value.asnumpy() if hasattr(value, "asnumpy") else value)


def numpy_type(owner: object, kind: DTypeLike) -> np.dtype:
    """Accept a dtype of ours or of NumPy's."""
    if kind is None:
        raise TypeError(check.rule(owner, "the dtype must be given, but got None"))
    return np.dtype(mstype.dtype_to_nptype(kind) if isinstance(kind, mstype.Type) else kind)


def padded_to(array: np.ndarray, shape: Sequence[int], fill: Filler | None) -> np.ndarray:
    """Pad or cut the end of each axis. A `fill` of None is zero or the empty string."""
    text = array.dtype.kind in "SU"
    filler = np.array(fill or "", array.dtype.kind) if text else np.array(fill or 0, array.dtype)
    result = np.full(shape, filler, np.result_type(array, filler))
    shared: Any = (*map(slice, map(min, array.shape, shape)), ...)
    result[shared] = array[shared]
    return result
