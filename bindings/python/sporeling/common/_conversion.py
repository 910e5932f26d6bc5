"""Python and NumPy values as tensors, and tensors as NumPy arrays."""

import contextlib
import numbers
from typing import TYPE_CHECKING, Any

import numpy as np

from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._extremes import Extremes

if TYPE_CHECKING:
    from sporeling._core import Tensor

_ARRAY_LIKE = (np.ndarray, np.generic, list, tuple, range, numbers.Complex)


def _plain_array(array: np.ndarray) -> tuple[np.ndarray, mstype.Type]:
    """Return an array that the buffer protocol can describe, and the type of its elements."""
    dtype = mstype._FROM_NUMPY.get(array.dtype)
    if dtype is None:
        if array.dtype.kind not in "biufcV" or array.dtype.names:
            kind = "ragged or non-numeric data" if array.dtype.kind == "O" else array.dtype
            raise TypeError(f"For 'Tensor', the data must be numbers, but got {kind}.")
        dtype = mstype.pytype_to_dtype(array.dtype)
        if dtype is mstype.bfloat16:
            return array.view(np.uint16), dtype
        array = array.astype(array.dtype.newbyteorder("="))
    return array, dtype


def _first_leaf(data: Any) -> Any:
    count = 1
    # The bound ends the walk down a list that holds itself.
    for _ in range(33):
        if not isinstance(data, list | tuple) or not data:
            # Lists that repeat one another can stand for more than fits, and take hours to walk.
            if count > 1 << 24:
                _core.empty(min(count, 1 << 58), mstype.float64, "CPU")
            return data
        count *= len(data)
        data = data[0]
    raise ValueError("For 'Tensor', lists may nest 32 deep at most, but got more.")


def _stacked(data: Any, like: "Tensor") -> "Tensor":
    if isinstance(data, list | tuple) and not isinstance(data, Extremes):
        return _core.stack([_stacked(item, like) for item in data], 0)
    return _core.tensor_like(data, like) if type(data) is int else to_tensor(data, None, like)


def to_tensor(data: Any, dtype: Any = None, device: Any = None, explicit: bool = False) -> "Tensor":
    """Copy an array, a number or nested lists into a new tensor.

    An `explicit` dtype is the user's own cast, which may drop an imaginary part.
    """
    if isinstance(data, _core.TensorBase):
        result: Any = data
    elif isinstance(data, Extremes):
        result = _core.clone(data.values)
    elif not isinstance(data, _ARRAY_LIKE):
        raise TypeError(
            "For 'Tensor', the data must be a Tensor, an array, a number, a tuple or a list, but "
            f"got {type(data).__name__}."
        )
    elif isinstance(leaf := _first_leaf(data), _core.TensorBase):
        result = _stacked(data, leaf)  # type: ignore[arg-type]
    else:
        try:
            array = np.asarray(data, order="C")
        except ValueError as error:
            raise TypeError(f"For 'Tensor', lists must not be ragged, but {error}") from None
        if array.dtype == np.float64 and not hasattr(data, "dtype"):
            if dtype is None:
                dtype = mstype.float32
            elif dtype is mstype.uint64:
                # NumPy reads a mix of small and very large integers as floats.
                with contextlib.suppress(OverflowError, ValueError):
                    array = np.asarray(data, np.uint64)
        array, found = _plain_array(array)
        if dtype is None or dtype is found:
            return _core.copy_array(array, found, device)
        # Converted on the host, which has every dtype.
        convert = _core.astype if explicit or isinstance(data, np.ndarray) else _core.cast
        return _core.to_device(convert(_core.copy_array(array, found, "CPU"), dtype), device)
    return result if dtype is None else _core.cast(result, dtype)


def share_array(array: np.ndarray) -> "Tensor":
    """Return a tensor on the array's memory, or on a copy if that cannot be shared."""
    if not isinstance(array, np.ndarray):
        raise TypeError(f"For 'from_numpy', an ndarray is needed, but got {type(array).__name__}.")
    plain, dtype = _plain_array(array)
    flags = plain.flags
    regular = flags.c_contiguous or all(n >= 0 and n % plain.itemsize == 0 for n in plain.strides)
    if not (regular and flags.behaved):
        return to_tensor(array)
    return _core.to_device(_core.share_array(plain, dtype), None)


def to_array(x: "Tensor") -> np.ndarray:
    """Return a C-contiguous array, on the tensor's own memory if that is possible."""
    packed = _core.visibly_packed(_core.to_device(_core.stop_gradient(x), "CPU"))
    array = np.asarray(memoryview(_core.buffer_alias(packed)))
    return array.view(mstype.dtype_to_nptype(x.dtype)) if x.dtype is mstype.bfloat16 else array


def as_operand(value: Any) -> Any:
    """Return the number or tensor that `value` stands for in arithmetic, or None."""
    if isinstance(value, np.number | np.bool_):
        return value.item()
    if isinstance(value, Extremes):
        return value.values
    return to_tensor(value) if isinstance(value, np.ndarray | list | tuple) else None


def as_subscript(value: Any) -> Any:
    """Return the int or tensor that `value` stands for between brackets."""
    if isinstance(value, bool | np.bool_ | np.ndarray | list | tuple | range):
        try:
            positions = to_tensor(value)
        except TypeError as error:
            raise IndexError(
                f"For 'Index', a list must hold integers or booleans. {error}"
            ) from None
        is_empty_list = positions.size == 0 and not isinstance(value, np.ndarray)
        return _core.cast(positions, mstype.int64) if is_empty_list else positions
    if hasattr(value, "__index__"):
        return int(value)
    raise IndexError(
        "For 'Index', a subscript must be an int, a slice, None, '...', a list or a Tensor, but "
        f"got {type(value).__name__}."
    )
