"""Factors of the matrices in the last two axes, and what can be rebuilt from them."""

import math
from typing import Any

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._conversion import to_tensor
from sporeling.common._methods import TensorMethods
from sporeling.common._modes import own_precision
from sporeling.common._types import Pair, Tensors
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._numeric import (
    below_diagonal,
    floating,
    identity,
    positions,
    require_rank,
    swapped,
)
from sporeling.ops.machinery._precision import rounded_once
from sporeling.ops.primitive import _primitive

_REFLECTIONS_AT_ONCE = 64


def cholesky(input_x: Tensor, upper: bool = False) -> Tensor:
    """Return the lower L with `L @ L.T == input_x`, or with `upper` its transpose."""
    require_rank("Cholesky", "input_x", input_x, 2, math.inf)
    if check.typed("Cholesky", "upper", upper, bool):
        return _core.adjoint(_core.cholesky(_core.adjoint(input_x)))
    return _core.cholesky(input_x)


def qr(input: Tensor, mode: str = "reduced") -> Tensors:
    """Return Q with orthonormal columns and the upper R. In the mode 'complete', Q is square."""
    if mode not in ("reduced", "complete"):
        raise TypeError(check.rule("qr", f"'mode' must be 'reduced' or 'complete', but got {mode}"))
    return _core.qr(input, mode == "complete")


@_primitive
def Qr(x: Tensor, *, full_matrices: bool = False) -> Tensors:
    """Return Q with orthonormal columns and the upper R. With `full_matrices`, Q is square."""
    return _core.qr(x, full_matrices)


def svd(input: Tensor, full_matrices: bool = False, compute_uv: bool = True) -> Any:
    """Return (s, u, v) with `u @ diag(s) @ v.T == input`, or without `compute_uv` only s."""
    return _core.svd(input, full_matrices) if compute_uv else _core.singular_values(input)


@_primitive
def Svd(input: Tensor, *, full_matrices: bool = False, compute_uv: bool = True) -> Tensors:
    """Return (s, u, v) with `u @ diag(s) @ v.T == input`. Without `compute_uv`, u and v are [0]."""
    if compute_uv:
        return svd(input, full_matrices)
    return svd(input, compute_uv=False), *(_core.full(1, 0, input.dtype, input) for _ in "uv")


@_primitive
def Eigh(A: Tensor, *, compute_eigenvectors: bool = True, lower: bool = True) -> Tensor | Any:
    """Return the ascending eigenvalues of a symmetric matrix, and its eigenvectors as columns."""
    a = A if lower else _core.adjoint(A)
    return _core.eigh(a) if compute_eigenvectors else _core.eigvalsh(a)


@_primitive
def SelfAdjointEig(x: Tensor, *, compute_v: bool = True) -> Tensors:
    """Return the ascending eigenvalues of a symmetric matrix, and its eigenvectors as columns."""
    return _core.eigh(x)


def eig(A: Tensor) -> Tensors:
    """Return the eigenvalues of square matrices, and unit eigenvectors as columns: all complex."""
    return _core.eig(A)


def eigvals(A: Tensor) -> Tensor:
    """Return the complex eigenvalues of square matrices."""
    return _core.eigvals(A)


@_primitive
def Eig(x: Tensor, *, compute_v: bool = False) -> Tensors:
    """Return the eigenvalues, and with `compute_v` the eigenvectors, or else a zero."""
    if compute_v:
        return _core.eig(x)
    values = _core.eigvals(x)
    return values, _core.full((), 0, values.dtype, x)


def geqrf(input: Tensor) -> Tensors:
    """Return R with the Householder vectors of Q below its diagonal, and their scales."""
    return _core.householder(input)


def _reflected(op: str, vectors: Tensor, tau: Tensor, x: Tensor, transpose: bool) -> Tensor:
    """Multiply `x` by the Q that Householder vectors and their scales stand for."""
    if floating(op, tau).ndim != vectors.ndim - 1 or tau.shape[-1] > min(vectors.shape[-2:]):
        found = f"{tau.shape} for vectors of {vectors.shape}"
        raise ValueError(check.rule(op, f"each scale needs a column, but got {found}"))
    vectors = _core.where(below_diagonal(vectors) > 0, vectors, identity(vectors))
    # Each reflection takes a multiple of its vector from what the earlier ones have left. So the
    # multiples solve a triangular system in the vectors' products.
    count = tau.shape[-1]
    for start in range(0, count, _REFLECTIONS_AT_ONCE)[:: 1 if transpose else -1]:
        block = slice(start, min(start + _REFLECTIONS_AT_ONCE, count))
        v, scales = vectors[..., block], tau[..., block, None]
        products = scales * (swapped(v) @ v)
        system = _core.where(below_diagonal(products) == 0, 1, products)
        mixing = _core.solve_triangular(system, scales * identity(system), transpose)
        x = x - v @ (mixing @ (swapped(v) @ x))
    return x


@rounded_once
def orgqr(input: Tensor, input2: Tensor) -> Tensor:
    """Return the first columns of Q from the results of `geqrf`."""
    require_rank("Orgqr", "input", floating("Orgqr", input), 2, math.inf)
    start = _core.broadcast_to(identity(input), input.shape)
    return _reflected("Orgqr", input, input2, start, False)


@rounded_once
def ormqr(
    input: Tensor, tau: Tensor, other: Tensor, left: bool = True, transpose: bool = False
) -> Tensor:
    """Multiply `other`, on the `left` or right, by the Q of `geqrf` or by its transpose."""
    require_rank("Ormqr", "input", floating("Ormqr", input), 2, math.inf)
    if left:
        return _reflected("Ormqr", input, tau, other, transpose)
    return swapped(_reflected("Ormqr", input, tau, swapped(other), not transpose))


@_primitive
def Ormqr(
    x: Tensor, tau: Tensor, other: Tensor, *, left: bool = True, transpose: bool = False
) -> Tensor:
    """Multiply `other`, on the `left` or right, by the Q of `Geqrf` or by its transpose."""
    return ormqr(x, tau, other, left, transpose)


def _permutation(lu: Tensor, pivots: Tensor) -> Tensor:
    """Return the matrix that undoes the row swaps. Row i was swapped with row `pivots[i] - 1`."""
    rows = lu.shape[-2]
    shape = check.typed("LuUnpack", "LU_pivots", pivots, Tensor).shape
    if shape != (*lu.shape[:-2], min(lu.shape[-2:])) or ((pivots < 1) | (pivots > rows)).any():
        rule = f"a matrix of {lu.shape} needs one pivot in [1, {rows}] per step, but got {pivots}"
        raise ValueError(check.rule("LuUnpack", rule))
    orders = []
    for swaps in _core.reshape(pivots - 1, (math.prod(shape[:-1]), shape[-1])).tolist():
        orders.append(order := list(range(rows)))
        for i, other in enumerate(swaps):
            order[i], order[other] = order[other], order[i]
    columns = _core.reshape(to_tensor(orders, mstype.int32, lu), (*lu.shape[:-2], 1, rows))
    return _core.cast(_core.arange(0, rows, 1, mstype.int32, lu)[:, None] == columns, lu.dtype)


def triangles(packed: Tensor) -> Pair:
    """Return the L, with its ones, and the U that one matrix holds."""
    is_lower, steps = below_diagonal(packed) > 0, min(packed.shape[-2:])
    lower = _core.where(is_lower, packed, identity(packed))
    return lower[..., :steps], _core.where(is_lower, 0, packed)[..., :steps, :]


@own_precision
def pivoted_lu(a: Tensor) -> tuple[Tensor, Tensor, list[int]]:
    """Return the packed L and U of a matrix, the order of its rows in `L @ U`, and the swaps.

    It halves the columns again and again, so that most of the work is matrix products.
    """
    steps = min(a.shape)
    if steps > 1:
        half = steps // 2
        left, order, swaps = pivoted_lu(a[:, :half])
        right = _core.take(a[:, half:], order, 0)
        unit = _core.where(below_diagonal(left[:half]) == 0, 1, left[:half])
        upper = _core.solve_triangular(unit, right[:half], True)
        rest, later, more = pivoted_lu(right[half:] - left[half:] @ upper)
        moved = _core.concat([positions(half, a), later + half], 0)
        packed = _core.concat([_core.take(left, moved, 0), _core.concat([upper, rest], 0)], 1)
        return packed, _core.take(order, moved, 0), swaps + [half + i for i in more]
    order = positions(len(a), a)
    if steps == 0:
        return a, order, []
    row = int(_core.argmax(abs(a[:, 0]), 0, False))
    order[0], order[row] = row, 0
    a = _core.take(a, order, 0)
    # A column of zeros has nothing to eliminate.
    return _core.concat([a[:1], a[1:] / a[0, 0]], 0) if a[0, 0] != 0 else a, order, [row]


def lu_unpack(
    LU_data: Tensor, LU_pivots: Tensor, unpack_data: bool = True, unpack_pivots: bool = True
) -> tuple[Any, Any, Any]:
    """Return (P, L, U) from a packed LU factorization. Those not asked for are None."""
    require_rank("LuUnpack", "LU_data", LU_data, 2, math.inf)
    permutation = _permutation(LU_data, LU_pivots) if unpack_pivots else None
    if not unpack_data:
        return permutation, None, None
    return permutation, *triangles(LU_data)


@_primitive
def LuUnpack(
    LU_data: Tensor, LU_pivots: Tensor, *, unpack_data: bool = True, unpack_pivots: bool = True
) -> Tensors:
    """Return (P, L, U) from a packed LU factorization: all three, whatever the attributes."""
    return lu_unpack(LU_data, LU_pivots)


Geqrf = _primitive(geqrf, "Geqrf")
Orgqr = _primitive(orgqr, "Orgqr")
Cholesky = _primitive(cholesky, "Cholesky", attributes_from="upper")


class _Methods(TensorMethods):
    cholesky = cholesky
    eigvals = eigvals
    svd = svd
    geqrf = geqrf
    orgqr = orgqr

    def qr(self: Tensor, some: bool = True) -> Tensors:
        """Return Q with orthonormal columns and the upper R. Without `some`, Q is square."""
        return _core.qr(self, not some)

    def ormqr(
        self: Tensor, input2: Tensor, input3: Tensor, left: bool = True, transpose: bool = False
    ) -> Tensor:
        """Multiply `input3` by the Q that this tensor and the scales `input2` stand for."""
        return ormqr(self, input2, input3, left, transpose)
