"""Batches that are made in a Tensor's memory, and so become Tensors without a copy."""

import numpy as np

from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common.tensor import Tensor


def empty(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Return an array to fill. Our allocator also reuses memory that NumPy's would map anew."""
    if dtype not in (np.uint8, np.float16, np.float32):
        return np.empty(shape, dtype)
    return _core.empty(shape, mstype.pytype_to_dtype(dtype), "CPU").asnumpy()


def to_tensor(value: object) -> object:
    """Turn a value, for which the pipeline has no further use, into Tensors."""
    # A view has the array as its base, so this one is the whole of the Tensor.
    if isinstance(value, np.ndarray) and isinstance(owner := getattr(value.base, "obj", 0), Tensor):
        return _core.to_device(owner, None)
    return _copied(value)


def _copied(value: object) -> object:
    if isinstance(value, dict):
        return {key: _copied(entry) for key, entry in value.items()}
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind not in "OSU":
        return Tensor(value)
    return Tensor(np.asarray(value)) if isinstance(value, int | float) else value
