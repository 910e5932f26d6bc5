"""What the numeric compositions share: dtypes to compute in, and roots with finite gradients."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._types import DTypeLike, MaybeDType, Operand, Pair
from sporeling.common.tensor import Tensor

FLOATS = frozenset(mstype.float_type)
INEXACT = FLOATS.union(mstype.complex_type)
# dtype -> (the gap above 1, the largest finite value)
LIMITS: dict[mstype.Type, tuple[float, float]] = {
    mstype.float16: (2.0**-10, (2 - 2.0**-10) * 2.0**15),
    mstype.bfloat16: (2.0**-7, (2 - 2.0**-7) * 2.0**127),
    mstype.float32: (2.0**-23, (2 - 2.0**-23) * 2.0**127),
    mstype.float64: (2.0**-52, (2 - 2.0**-52) * 2.0**1023),
}


def finite_range(dtype: mstype.Type) -> tuple[Any, Any]:
    """Return the lowest and the highest finite value of a dtype."""
    if dtype.is_floating_point:
        return -LIMITS[dtype][1], LIMITS[dtype][1]
    count = 2 if dtype is mstype.bool_ else 256**dtype.itemsize
    return (-count // 2, count // 2 - 1) if dtype.is_signed else (0, count - 1)


def tensor(op: str, x: Any) -> Tensor:
    """Require a Tensor."""
    return check.typed(op, "input", x, Tensor)


def floating(op: str, x: object) -> Tensor:
    """Require a Tensor of floats."""
    if isinstance(x, Tensor) and x.dtype in FLOATS:
        return x
    rule = f"the input must have a floating dtype, but got {tensor(op, x).dtype}"
    raise TypeError(check.rule(op, rule))


def inexact(op: str, x: Tensor) -> Tensor:
    """Require a Tensor of floats or of complex numbers."""
    return x if isinstance(x, Tensor) and x.dtype.is_complex else floating(op, x)


def require_rank(op: str, name: str, x: Any, low: int, high: float | None = None) -> Tensor:
    """Require a Tensor with `low` axes, or with `low` to `high` of them."""
    if isinstance(x, Tensor) and (x.ndim == low if high is None else low <= x.ndim <= high):
        return x
    wanted = low if high is None else f"at least {low}" if high == math.inf else f"{low} to {high}"
    rule = f"'{name}' needs {wanted} axes, but got shape {check.typed(op, name, x, Tensor).shape}"
    raise _core.OperatorValueError(check.rule(op, rule))


def require_index_dtype(owner: object, name: str, dtype: DTypeLike) -> DTypeLike:
    """Require int32 or int64."""
    if dtype not in (mstype.int32, mstype.int64):
        raise TypeError(check.rule(owner, f"'{name}' must be int32 or int64, but got {dtype}"))
    return dtype


def keeps(op: str, keep_dims: object) -> bool:
    """Require a bool, as the kernels of reductions do, for those that keep axes by themselves."""
    if not isinstance(keep_dims, bool | np.bool_):
        rule = "'keep_dims' must be a bool (several axes go in one tuple), but got"
        raise TypeError(check.rule(op, f"{rule} {type(keep_dims).__name__}"))
    return bool(keep_dims)


def holding(op: str, dtype: DTypeLike, most: int) -> mstype.Type:
    """Require a dtype of numbers in which the counts or positions up to `most` are exact."""
    dtype = _core.empty(0, dtype, "CPU").dtype
    if dtype is mstype.bool_ or dtype in mstype.complex_type:
        raise TypeError(check.rule(op, f"'dtype' must hold counts, but got {dtype}"))
    if most > (2 / LIMITS[dtype][0] if dtype in FLOATS else finite_range(dtype)[1]):
        raise ValueError(check.rule(op, f"'dtype' must hold numbers up to {most}, but got {dtype}"))
    return dtype


def require_room(shape: Sequence[int], dtype: DTypeLike, device: Tensor) -> None:
    """Raise at once if a result that is built in many steps could never fit."""
    _core.empty(shape, dtype, device)


def converted(x: Tensor, dtype: MaybeDType) -> Tensor:
    """Return `x` as `dtype`, unless that is None."""
    return x if dtype is None else _core.cast(x, dtype)


def wide(x: Tensor) -> Tensor:
    """Return `x` as float32, unless it is float64."""
    is_wide = isinstance(x, Tensor) and x.dtype in (mstype.float32, mstype.float64)
    return x if is_wide else _core.cast(x, mstype.float32)


def precise(x: Tensor) -> Tensor:
    """Return `x` as float64."""
    return _core.cast(x, mstype.float64)


def narrowed(result: Tensor, x: Tensor) -> Tensor:
    """Return `result` in the dtype of `x`, or as float32 if that is no float."""
    dtype = x.dtype if x.dtype in FLOATS else mstype.float32
    return result if result.dtype is dtype else _core.cast(result, dtype)


def promoted(a: Operand, b: Operand) -> Pair:
    """Return two operands, of which either may be a number, as tensors of their common dtype."""
    device = a if isinstance(a, Tensor) else b if isinstance(b, Tensor) else None
    like = _core.empty(0, _core.result_type(a, b), device)
    return _core.tensor_like(a, like), _core.tensor_like(b, like)


def scaled(x: Tensor, factor: Operand) -> Tensor:
    """Return `x * factor` in the dtype of `x`."""
    if isinstance(factor, Tensor) or x.dtype not in FLOATS:
        return x * _core.tensor_like(factor, x)
    return x if factor == 1 else x * factor


def root(x: Tensor, degree: float = 2) -> Tensor:
    """Return `x ** (1 / degree)`, with a gradient of zero at zero."""
    if not _core.is_recording():
        return x ** (1 / degree)
    zero = x == 0
    return _core.where(zero, 0, _core.where(zero, 1, x) ** (1 / degree))


def swapped(x: Tensor) -> Tensor:
    """Return each matrix transposed."""
    return _core.transpose(x, -1, -2)


def positions(count: int, device: Tensor | None) -> Tensor:
    """Return 0, 1, ... as int64."""
    return _core.arange(0, count, 1, mstype.int64, device)


def runs(firsts: Tensor, lengths: Tensor, step: int | Tensor = 1) -> Tensor:
    """Join runs of int64 along the last axis. Each goes from one of `firsts` by `step`."""
    ends = _core.cumsum(lengths, 0)
    starts, total = ends - lengths, int(ends[-1]) if ends.size else 0
    # Each run is a line, so the sums of the steps need only jump from one line to the next.
    lines = firsts - (starts + 1) * step
    steps = _core.empty((*lines.shape[:-1], total), mstype.int64, lines).copy_(step)
    if total == 0:
        return steps
    batch = [0] * (lines.ndim - 1)
    jumps = lines - _core.pad(lines, [*batch, 1], [*batch, -1], 0)
    places = _core.minimum(starts, total - 1)
    _core.scatter_into(steps, [places], jumps * (places == starts), -1, False, False, "add")
    return _core.cumsum(steps, -1)


def below_diagonal(matrix: Tensor) -> Tensor:
    """Return how far each position of a matrix is below the diagonal."""
    rows, columns = matrix.shape[-2:]
    return positions(rows, matrix)[:, None] - positions(columns, matrix)


def identity(matrix: Tensor) -> Tensor:
    """Return one matrix like those of `matrix`, with ones on the diagonal and zeros elsewhere."""
    return _core.cast(below_diagonal(matrix) == 0, matrix.dtype)


def require_square(op: str, x: Tensor) -> None:
    """Require square matrices."""
    if tensor(op, x).ndim < 2 or x.shape[-1] != x.shape[-2]:
        raise ValueError(check.rule(op, f"the matrices must be square, but got shape {x.shape}"))
