"""Inverses, determinants and solutions, for the matrices in the last two axes."""

import math

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._methods import TensorMethods
from sporeling.common._modes import _no_grad, own_precision
from sporeling.common._types import Scalar, Tensors
from sporeling.common.tensor import Tensor
from sporeling.ops.linalg._decomposition import lu_unpack
from sporeling.ops.machinery._numeric import (
    INEXACT,
    LIMITS,
    below_diagonal,
    identity,
    inexact,
    positions,
    precise,
    require_rank,
    require_square,
    swapped,
)
from sporeling.ops.machinery._precision import rounded_once
from sporeling.ops.primitive import _primitive


def _matrices(op: str, x: Tensor) -> Tensor:
    require_rank(op, "input", inexact(op, x), 2, math.inf)
    return _core.cast(x, mstype.complex128) if x.dtype.is_complex else precise(x)


def _rounding_gap(x: Tensor) -> float:
    return min(LIMITS[_core.real(x).dtype][0], LIMITS[mstype.float32][0])


def inverse(input: Tensor) -> Tensor:
    """Return the inverses. A singular matrix raises ValueError."""
    return _core.inverse(input)


@_primitive
def MatrixInverse(x: Tensor, *, adjoint: bool = False) -> Tensor:
    """Return the inverses, or with `adjoint` their conjugate transposes."""
    return _core.adjoint(_core.inverse(x)) if adjoint else _core.inverse(x)


def slogdet(input: Tensor) -> Tensors:
    """Return the signs of the determinants, and the logarithms of their magnitudes."""
    return _core.slogdet(input)


def _determinant_rule(inputs: Tensors, outputs: Tensors, arriving: Tensors, _: object) -> Tensors:
    (a,), (determinant,), (g,) = inputs, outputs, arriving
    if determinant.all():
        return ((g * _core.conj(determinant))[..., None, None] * _core.adjoint(_core.inverse(a)),)
    # A singular matrix has no inverse, but its cofactors follow from its singular values.
    s, u, v = _core.svd(a, False)
    others = _core.where(below_diagonal(a) == 0, 1, s[..., None]).prod(-2, True)
    orientation = _core.slogdet(v @ _core.adjoint(u))[0]
    return ((g * orientation)[..., None, None] * (u * others) @ _core.adjoint(v),)


@own_precision
def det(input: Tensor) -> Tensor:
    """Return the determinants."""
    a = _matrices("MatrixDeterminant", input)
    with _no_grad():
        sign, logarithm = _core.slogdet(a)
        result = sign * _core.exp(logarithm)
    (result,) = _core.attach_rule("det", [a], [result], _determinant_rule, True)
    return _core.cast(result, input.dtype)


def logdet(input: Tensor) -> Tensor:
    """Return the logarithms of the determinants: NaN for a negative one."""
    sign, logarithm = _core.slogdet(input)
    return logarithm + _core.log(sign)


def matrix_solve(matrix: Tensor, rhs: Tensor, adjoint: bool = False) -> Tensor:
    """Return x with `matrix @ x == rhs`. `adjoint` takes the conjugate transpose first."""
    return _core.solve(_core.adjoint(matrix) if adjoint else matrix, rhs)


@_primitive
def MatrixTriangularSolve(
    matrix: Tensor, rhs: Tensor, *, lower: bool = True, adjoint: bool = False
) -> Tensor:
    """Solve with one triangle of `matrix`, which `adjoint` transposes and conjugates."""
    matrix = _core.adjoint(matrix) if adjoint else matrix
    return _core.solve_triangular(matrix, rhs, lower != adjoint)


def triangular_solve(
    b: Tensor, A: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> Tensors:
    """Return x with `A @ x == b` for one triangle of `A`, and a copy of `A`."""
    require_square("triangular_solve", A)
    matrix = _core.where(below_diagonal(A) == 0, 1, A) if unitriangular else A
    x = _core.solve_triangular(swapped(matrix) if transpose else matrix, b, upper == transpose)
    return x, _core.clone(_core.broadcast_to(A, x.shape[:-2] + A.shape[-2:]))


@rounded_once
def cholesky_solve(input: Tensor, input2: Tensor, upper: bool = False) -> Tensor:
    """Return x with `A @ x == input`, given the Cholesky factor `input2` of A."""
    require_square("CholeskySolve", input2)
    lower = _core.adjoint(input2) if check.typed("CholeskySolve", "upper", upper, bool) else input2
    forward = _core.solve_triangular(lower, input, True)
    return _core.solve_triangular(_core.adjoint(lower), forward, False)


@rounded_once
def cholesky_inverse(input_x: Tensor, upper: bool = False) -> Tensor:
    """Return the inverse of the matrix whose Cholesky factor is `input_x`."""
    require_square("CholeskyInverse", input_x)
    is_upper = check.typed("CholeskyInverse", "upper", upper, bool)
    lower = _core.adjoint(input_x) if is_upper else input_x
    half = _core.solve_triangular(lower, identity(input_x), True)
    return _core.adjoint(half) @ half


@_primitive
def CholeskySolve(x1: Tensor, x2: Tensor, *, upper: bool = False) -> Tensor:
    """Return x with `A @ x == x1`, given the Cholesky factor `x2` of A."""
    return cholesky_solve(x1, x2, upper)


@rounded_once
def lu_solve(b: Tensor, LU_data: Tensor, LU_pivots: Tensor) -> Tensor:
    """Return x with `A @ x == b`, given the packed LU factorization of A."""
    require_square("LuSolve", LU_data)
    permutation, lower, upper = lu_unpack(LU_data, LU_pivots)
    forward = _core.solve_triangular(lower, swapped(permutation) @ b, True)
    return _core.solve_triangular(upper, forward, False)


def _pseudo_inverse_rule(
    inputs: Tensors, outputs: Tensors, arriving: Tensors, _: object
) -> Tensors:
    # The gradient of `svd` cannot always be found where singular values are equal.
    (a,), (p,), (g,) = inputs, outputs, arriving
    adjoint = _core.adjoint
    # The products below are grouped so that only the shorter side is ever squared.
    if a.shape[-2] < a.shape[-1]:
        (turned,) = _pseudo_inverse_rule((adjoint(a),), (adjoint(p),), (adjoint(g),), None)
        return (adjoint(turned),)
    left, right = adjoint(g) @ (p @ adjoint(p)), adjoint(p) @ (p @ adjoint(g))
    return (left - a @ (p @ left) + right - right @ (p @ a) - adjoint(p) @ (g @ adjoint(p)),)


@own_precision
def pinv(
    x: Tensor, *, atol: Scalar | None = None, rtol: Scalar | None = None, hermitian: bool = False
) -> Tensor:
    """Return the pseudo-inverses. Singular values up to `max(atol, rtol * largest)` count as 0."""
    a = _matrices("pinv", x)
    if check.typed("pinv", "hermitian", hermitian, bool):
        require_square("pinv", a)
        a = _core.where(below_diagonal(a) >= 0, a, _core.adjoint(a))
    atol = _core.tensor_like(0 if atol is None else atol, _core.real(a))
    if rtol is None:
        rtol = _core.cast(atol <= 0, atol.dtype) * (_rounding_gap(x) * max(a.shape[-2:]))
    with _no_grad():
        if x.dtype is mstype.float32:  # Its factors are quicker to find.
            s, u, v = map(precise, _core.svd(_core.cast(a, x.dtype), False))
        else:
            s, u, v = _core.svd(a, False)
        cutoff = _core.maximum(atol[..., None], _core.tensor_like(rtol, s)[..., None] * s[..., :1])
        result = (v * _core.where(s <= cutoff, 0, 1 / s)[..., None, :]) @ _core.adjoint(u)
    (result,) = _core.attach_rule("pinv", [a], [result], _pseudo_inverse_rule, True)
    return _core.cast(result, x.dtype)


@own_precision
def _least_squares(op: str, matrix: Tensor, rhs: Tensor, penalty: Scalar) -> Tensor:
    """Return the shortest x that minimizes `|matrix @ x - rhs|² + penalty * |x|²`."""
    is_vector = inexact(op, rhs).ndim == 1
    a, b = _matrices(op, matrix), _matrices(op, rhs[:, None] if is_vector else rhs)
    if penalty and a.shape[-2] < a.shape[-1]:
        gram = a @ _core.adjoint(a)
        x = _core.adjoint(a) @ _core.solve(gram + identity(gram) * penalty, b)
    elif penalty:
        gram = _core.adjoint(a) @ a
        x = _core.solve(gram + identity(gram) * penalty, _core.adjoint(a) @ b)
    else:
        x = pinv(a, rtol=_rounding_gap(matrix)) @ b
    return _core.cast(x[..., 0] if is_vector else x, matrix.dtype)


def lstsq(input: Tensor, A: Tensor) -> Tensor:
    """Return the shortest x that brings `input @ x` closest to `A`."""
    return _least_squares("Lstsq", input, A, 0)


@_primitive
def Lstsq(x: Tensor, a: Tensor, *, fast: bool = True, l2_regularizer: float = 0.0) -> Tensor:
    """Return the shortest solution that minimizes the residual plus its own weighted norm."""
    return _least_squares("Lstsq", x, a, l2_regularizer)


@_primitive
def MatrixSolveLs(
    matrix: Tensor, rhs: Tensor, l2_regularizer: Scalar, *, fast: bool = True
) -> Tensor:
    """Return the least-squares solution. Its weighted norm counts too, but only if `fast`."""
    return _least_squares("MatrixSolveLs", matrix, rhs, l2_regularizer if fast else 0)


matrix_determinant = det
log_matrix_determinant = slogdet
MatrixDeterminant = _primitive(det, "MatrixDeterminant")
LogMatrixDeterminant = _primitive(slogdet, "LogMatrixDeterminant")
LuSolve = _primitive(lu_solve, "LuSolve")
MatrixSolve = _primitive(matrix_solve, "MatrixSolve", attributes_from="adjoint")
CholeskyInverse = _primitive(cholesky_inverse, "CholeskyInverse", attributes_from="upper")


def _eliminated(rows: Tensor) -> list[Tensor]:
    """Make a tridiagonal system triangular, swapping neighbouring rows for the larger pivot.

    A row holds its three entries and then its right side. In the result they start at the diagonal.
    """

    def shifted(row: Tensor) -> Tensor:
        return _core.concat([row[..., 1:3], _core.full_like(row[..., :1], 0), row[..., 3:]], -1)

    first, *later = _core.unbind(rows, -2)
    pivots, current = [], shifted(first)
    for row in later:
        swap = abs(row[..., :1]) > abs(current[..., :1])
        pivot, other = _core.where(swap, row, current), _core.where(swap, current, row)
        pivots.append(pivot)
        current = shifted(other - pivot * (other[..., :1] / pivot[..., :1]))
    return [*pivots, current]


@_primitive
@own_precision
def TridiagonalSolve(diagonals: Tensor, rhs: Tensor, *, partial_pivoting: bool = True) -> Tensor:
    """Solve with matrices given by three rows: the diagonal above, the main one, the one below."""
    op = "TridiagonalSolve"
    bands, b = _matrices(op, diagonals), _matrices(op, rhs)
    if bands.shape[-2:] != (3, b.shape[-2]):
        rule = f"'diagonals' needs the shape (..., 3, {b.shape[-2]}), but got {bands.shape}"
        raise ValueError(check.rule(op, rule))
    if b.size == 0:
        return _core.clone(rhs)
    leading = _core.broadcast_shapes(op, bands.shape[:-2], b.shape[:-2])
    # The last entry above the diagonal lies outside the matrix.
    is_outside = positions(bands.shape[-1], b) == b.shape[-2] - 1 + positions(3, b)[:, None]
    entries = swapped(_core.flip(_core.where(is_outside, 0, bands), -2))
    parts = [_core.broadcast_to(x, leading + x.shape[-2:]) for x in (entries, b)]
    rows = _eliminated(_core.concat(parts, -1))
    if (_core.stack(rows, 0)[..., 0] == 0).any():
        raise ValueError(check.rule(op, "the matrix must be invertible, but it is singular"))
    solved = [_core.full_like(rows[0][..., 3:], 0)] * 2
    for row in reversed(rows):
        known = row[..., 1:2] * solved[-1] + row[..., 2:3] * solved[-2]
        solved.append((row[..., 3:] - known) / row[..., :1])
    return _core.cast(_core.stack(solved[:1:-1], -2), rhs.dtype)


@_primitive
def SolveTriangular(
    a: Tensor, b: Tensor, trans: int = 0, lower: bool = False, unit_diagonal: bool = False
) -> Tensor:
    """Return x with `a @ x == b` for one triangle of `a`. `trans` is 1 for `a.T`, 2 for `a.H`."""
    if a.dtype not in INEXACT:
        dtype = mstype.float64 if a.dtype is mstype.int64 else mstype.float32
        a, b = _core.cast(a, dtype), _core.cast(b, dtype)
    is_vector = b.ndim == a.ndim - 1
    columns = b[..., None] if is_vector else b
    matrix = _core.conj(a) if trans == 2 else a
    x, _ = triangular_solve(columns, matrix, not lower, trans != 0, unit_diagonal)
    return x[..., 0] if is_vector else x


class _Methods(TensorMethods):
    inverse = inverse
    det = matrix_determinant = det
    slogdet = log_matrix_determinant = slogdet
    logdet = logdet
    triangular_solve = triangular_solve
    cholesky_solve = cholesky_solve
    cholesky_inverse = cholesky_inverse
    lu_solve = lu_solve
    lstsq = lstsq
