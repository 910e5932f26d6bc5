"""The cast of a value that is being loaded, which may round but never wraps or overflows."""

import numpy as np

from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common.tensor import Tensor


def cast_or_refuse(name: str, value: Tensor, dtype: mstype.Type) -> Tensor:
    """Return `value` as `dtype`. An element that `dtype` cannot hold raises OverflowError."""
    if value.dtype is dtype:
        return value
    result = _core.cast(value, dtype)
    if dtype.is_floating_point or dtype.is_complex:
        # Zero times a finite number is zero, and times any other is NaN.
        lost = (value * 0 == 0) & (result * 0 != 0)
    else:
        lost = _core.cast(result, value.dtype) != value
        if not value.dtype.is_floating_point:
            lost = lost | ((result < 0) != (value < 0))
        elif dtype is not mstype.bool_:
            # The largest integer rounds up to this on its way back.
            beyond = float(np.iinfo(mstype.dtype_to_nptype(dtype)).max + 1)
            lost = lost | (_core.cast(value, mstype.float64) >= beyond)
    if lost.any():
        example = value.reshape(-1)[_core.cast(lost, mstype.int8).argmax()].item()
        raise OverflowError(f"the values of '{name}' must fit {dtype}, but got {example}")
    return result
