"""Linear algebra, with the signatures of SciPy. Integers are computed on as float64.

The options `overwrite_*`, `check_finite` and `turbo` are hints, and change nothing.
"""

import math

from sporeling import _arguments as check
from sporeling import _core, ops
from sporeling.common import dtype as mstype
from sporeling.common._modes import own_precision
from sporeling.common._types import Outputs, Pair, Tensors
from sporeling.common.tensor import Tensor
from sporeling.ops.linalg._decomposition import pivoted_lu, triangles
from sporeling.ops.linalg._linear_systems import _rounding_gap
from sporeling.ops.machinery._numeric import INEXACT, positions, precise, require_rank, tensor
from sporeling.ops.shapes._diagonals import block_diag as _block_diag

__all__ = [
    "block_diag", "cho_factor", "cho_solve", "cholesky", "eigh", "inv", "lstsq", "lu", "lu_factor",
    "lu_solve", "solve_triangular",
]  # fmt: skip

_TRANSPOSES = {0: 0, 1: 1, 2: 2, "N": 0, "T": 1, "C": 2}


def _inexact(op: str, x: Tensor) -> Tensor:
    return x if tensor(op, x).dtype in INEXACT else precise(x)


def block_diag(*arrs: Tensor) -> Tensor:
    """Return a matrix with the inputs along its diagonal, and zeros elsewhere.

    >>> ms.scipy.linalg.block_diag(Tensor([[1, 2]]), Tensor([[3]])).tolist()
    [[1, 2, 0], [0, 0, 3]]
    """
    return _block_diag(*arrs)


def inv(a: Tensor, overwrite_a: bool = False, check_finite: bool = True) -> Tensor:
    """Return the inverses of square matrices.

    >>> ms.scipy.linalg.inv(Tensor([[4]])).tolist()
    [[0.25]]
    """
    return _core.inverse(_inexact("inv", a))


def cholesky(
    a: Tensor, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> Tensor:
    """Return the upper U with `U.H @ U == a`, or with `lower` its adjoint.

    >>> ms.scipy.linalg.cholesky(Tensor([[4.0, 2.0], [2.0, 10.0]])).tolist()
    [[2.0, 1.0], [0.0, 3.0]]
    """
    return ops.cholesky(_inexact("cholesky", a), not check.typed("cholesky", "lower", lower, bool))


def cho_factor(
    a: Tensor, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Tensor, bool]:
    """Return the result of `cholesky` and `lower`, as `cho_solve` takes them.

    >>> print(*ms.scipy.linalg.cho_factor(Tensor([[4.0]])))
    [[2.]] False
    """
    return cholesky(a, lower), lower


def cho_solve(
    c_and_lower: tuple[Tensor, bool],
    b: Tensor,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Tensor:
    """Return x with `a @ x == b`, given `cho_factor(a)`.

    >>> from sporeling.scipy.linalg import cho_factor, cho_solve
    >>> cho_solve(cho_factor(Tensor([[4.0]])), Tensor([2.0])).tolist()
    [0.5]
    """
    factor, lower = c_and_lower
    factor, b = _inexact("cho_solve", factor), _inexact("cho_solve", b)
    half = solve_triangular(factor, b, 0 if lower else 2, lower)
    return solve_triangular(factor, half, 2 if lower else 0, lower)


def solve_triangular(
    a: Tensor,
    b: Tensor,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    debug: None = None,
    check_finite: bool = True,
) -> Tensor:
    """Return x with `a @ x == b` for one triangle of `a`. `trans` is 'T' for `a.T`, 'C' for `a.H`.

    Integers other than int64 are computed on as float32.

    >>> a = Tensor([[2.0, 1.0], [0.0, 4.0]])
    >>> ms.scipy.linalg.solve_triangular(a, Tensor([4.0, 8.0])).tolist()
    [1.0, 2.0]
    """
    turn = _TRANSPOSES[check.one_of("solve_triangular", "trans", trans, _TRANSPOSES)]
    return ops.SolveTriangular()(a, b, turn, lower, unit_diagonal)


@own_precision
def eigh(
    a: Tensor,
    b: Tensor | None = None,
    lower: bool = True,
    eigvals_only: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    turbo: bool = True,
    eigvals: tuple[int, int] | None = None,
    type: int = 1,
    check_finite: bool = True,
) -> Outputs:
    """Return the ascending eigenvalues w of a Hermitian matrix, and its eigenvectors v as columns.

    With a positive definite `b`, the `type` 1, 2 or 3 solves `a v = w b v`, `a b v = w v` or
    `b a v = w v`. `eigvals` gives the positions of the first and the last value to return.

    >>> ms.scipy.linalg.eigh(Tensor([[3.0, 0.0], [0.0, 2.0]]), eigvals_only=True).tolist()
    [2.0, 3.0]
    """
    check.integer("eigh", "type", type, 1, 3)
    a = require_rank("eigh", "a", _inexact("eigh", a), 2, math.inf)
    a = a if lower else _core.adjoint(a)
    if b is None:
        w, v = _core.eigh(a)
    else:
        factor = cholesky(b, True) if lower else _core.adjoint(cholesky(b))
        sides = _core.inverse(factor) if type == 1 else _core.adjoint(factor)
        whole = ops.tril(a) + _core.adjoint(ops.tril(a, -1))
        w, v = _core.eigh(sides @ whole @ _core.adjoint(sides))
        v = factor @ v if type == 3 else _core.solve_triangular(_core.adjoint(factor), v, False)
    if eigvals is not None:
        first = check.integer("eigh", "eigvals[0]", eigvals[0])
        end = check.integer("eigh", "eigvals[1]", eigvals[1], first, w.shape[-1] - 1) + 1
        w, v = w[..., first:end], v[..., first:end]
    return w if eigvals_only else (w, v)


def lu_factor(a: Tensor, overwrite_a: bool = False, check_finite: bool = True) -> Pair:
    """Return L and U in one matrix, without L's ones, and the row that each row was swapped with.

    >>> print(*ms.scipy.linalg.lu_factor(Tensor([[1.0, 3.0], [2.0, 4.0]])))
    [[2.  4. ]
     [0.5 1. ]] [1 1]
    """
    packed, _, swaps = pivoted_lu(require_rank("lu_factor", "a", _inexact("lu_factor", a), 2))
    return packed, Tensor(swaps, mstype.int32, device=a.device)


def lu(
    a: Tensor, permute_l: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> Tensors:
    """Return (P, L, U) with `P @ L @ U == a`, or with `permute_l` (P @ L, U). P holds int32.

    >>> ms.scipy.linalg.lu(Tensor([[1.0, 3.0], [2.0, 4.0]]))[0].tolist()
    [[0, 1], [1, 0]]
    """
    packed, order, _ = pivoted_lu(require_rank("lu", "a", _inexact("lu", a), 2))
    lower, upper = triangles(packed)
    if permute_l:
        return lower[_core.sort(order, 0, False)[1]], upper
    return _core.cast(positions(len(a), a)[:, None] == order, mstype.int32), lower, upper


def lu_solve(
    lu_and_piv: Pair,
    b: Tensor,
    trans: int = 0,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Tensor:
    """Return x with `a @ x == b`, given `lu_factor(a)`. `trans` is 1 for `a.T`, 2 for `a.H`.

    >>> from sporeling.scipy.linalg import lu_factor, lu_solve
    >>> lu_solve(lu_factor(Tensor([[1.0, 3.0], [2.0, 4.0]])), Tensor([4.0, 6.0])).tolist()
    [1.0, 1.0]
    """
    packed, swaps = lu_and_piv
    b = _inexact("lu_solve", b)
    check.one_of("lu_solve", "the length of 'b'", len(b), [len(packed)])
    rows = list(range(len(packed)))
    for i, j in enumerate(swaps.tolist()):
        rows[i], rows[j] = rows[j], rows[i]
    order = Tensor(rows, mstype.int64, device=b.device)
    if not trans:
        return solve_triangular(packed, solve_triangular(packed, b[order], 0, True, True))
    x = solve_triangular(packed, solve_triangular(packed, b, trans), trans, True, True)
    return x[_core.sort(order, 0, False)[1]]


@own_precision
def lstsq(A: Tensor, B: Tensor, rcond: float | None = None, driver: str | None = None) -> Tensors:
    """Return the shortest x that brings `A @ x` closest to `B`, the squared errors, the rank of `A`
    and its singular values. Those up to `rcond` times the largest count as 0.

    As in LAPACK, some are empty: the errors for 'gelsy' (the default) and unless `A` is tall, the
    rank for 'gels', and the singular values for both.

    >>> a = Tensor([[2.0], [0.0]])
    >>> ms.scipy.linalg.lstsq(a, Tensor([4.0, 3.0]), driver="gelsd")[1].tolist()
    [9.0]
    """
    driver = check.one_of("lstsq", "driver", driver or "gelsy", ("gels", "gelsy", "gelss", "gelsd"))
    a, b = require_rank("lstsq", "A", _inexact("lstsq", A), 2, math.inf), _inexact("lstsq", B)
    is_vector = require_rank("lstsq", "B", b, a.ndim - 1, a.ndim).ndim < a.ndim
    columns = b[..., None] if is_vector else b
    share = _rounding_gap(a) * max(a.shape[-2:]) if rcond is None else rcond
    x = ops.pinv(a, rtol=share) @ columns
    values = _core.svd(a, False)[0]
    rank = _core.sum(_core.cast(values > share * values[..., :1], mstype.int64), -1, False)
    has_errors = driver != "gelsy" and a.shape[-2] > a.shape[-1]
    nothing = values.new_zeros(0)
    return (
        x[..., 0] if is_vector else x,
        _core.sum(abs(a @ x - columns) ** 2, -2, False) if has_errors else nothing,
        rank.new_zeros(0) if driver == "gels" else rank,
        values if driver in ("gelss", "gelsd") else nothing,
    )
