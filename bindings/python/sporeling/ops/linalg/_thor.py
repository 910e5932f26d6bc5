"""The operators with which the THOR optimizer inverts its block-diagonal curvature matrices."""

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._numeric import (
    identity,
    positions,
    require_rank,
    require_square,
    swapped,
    wide,
)
from sporeling.ops.primitive import _Described, _primitive

__all__ = [
    "CusBatchMatMul", "CusCholeskyTrsm", "CusFusedAbsMax1", "CusMatMulCube", "CusMatrixCombine",
]  # fmt: skip

_BLOCK = 128
_PARTIAL_MAXIMA = (32, 64)


@_primitive
def CusMatMulCube(
    x1: Tensor, x2: Tensor, *, transpose_a: bool = False, transpose_b: bool = False
) -> Tensor:
    """Return the product of two matrices, in float32 even if they are 16-bit."""
    require_rank("CusMatMulCube", "x1", x1, 2)
    require_rank("CusMatMulCube", "x2", x2, 2)
    return _core.matmul(wide(x1), wide(x2), transpose_a, transpose_b)


@_primitive
def CusBatchMatMul(x1: Tensor, x2: Tensor) -> Tensor:
    """Return each matrix of `x1` times the transpose of that of `x2`."""
    require_rank("CusBatchMatMul", "x1", x1, 3)
    require_rank("CusBatchMatMul", "x2", x2, 3)
    return _core.matmul(x1, x2, False, True)


@_primitive
def CusCholeskyTrsm(x: Tensor) -> Tensor:
    """Return the inverse of U for each whole diagonal block `U.T @ U` of up to 128 rows."""
    require_rank("CusCholeskyTrsm", "x", x, 2)
    require_square("CusCholeskyTrsm", x)
    size = min(len(x), _BLOCK)
    count = len(x) // max(size, 1)
    grid = _core.reshape(x[: count * size, : count * size], (count, size, count, size))
    lower = _core.cholesky(_core.move_axis(_core.diagonal(grid, 0, 0, 2), -1, 0))
    return swapped(_core.solve_triangular(lower, identity(lower), True))


@_primitive
def CusMatrixCombine(x: Tensor) -> Tensor:
    """Return the matrix that has the square matrices of `x` along its diagonal."""
    require_rank("CusMatrixCombine", "x", x, 3)
    require_square("CusMatrixCombine", x)
    count, size, _ = x.shape
    blocks = positions(count, x)
    grid = _core.where((blocks[:, None] == blocks)[:, None, :, None], x[:, :, None, :], False)
    return _core.reshape(grid, (count * size, count * size))


def _check_origin(op: _Described) -> None:
    if len(op.origin_shape) != 2:
        rule = f"'origin_shape' must be a pair, but got {op.origin_shape}"
        raise ValueError(check.rule(op, rule))


@_primitive(check=_check_origin)
def CusFusedAbsMax1(x: Tensor, *, origin_shape: tuple[int, ...] = (-1, -1)) -> Tensor:
    """Return the largest magnitude: as shape (1,) for a matrix, and else filling shape (32, 64).

    `origin_shape` is that of the matrix whose diagonal blocks `x` holds, before it was padded.
    """
    magnitudes = _core.abs(x)
    if x.ndim == 3 and origin_shape[0] > 0:
        rows = _core.reshape(positions(x.shape[0] * x.shape[1], x), (*x.shape[:2], 1))
        magnitudes = _core.where(rows < origin_shape[0], magnitudes, 0)
    largest = _core.amax(magnitudes, None, False)
    return _core.clone(_core.broadcast_to(largest, (1,) if x.ndim == 2 else _PARTIAL_MAXIMA))
