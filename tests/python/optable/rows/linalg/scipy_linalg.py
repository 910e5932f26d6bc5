"""`scipy.linalg` against SciPy's."""

import numpy as np
from scipy import linalg

from optable import Op

WIDE = ("float32", "float64")
# Positive definite, and far from singular
DEFINITE = "(x @ x.mH + 3 * ops.eye(4, 4, x.dtype))"


def definite(x):
    return x @ x.T + 3 * np.eye(4)


def row(spellings, reference, **options):
    return Op(spellings, reference, **{"dtypes": WIDE, "condition": 30, "x": (4, 4), **options})


def factored(x):
    permutation, lower, upper = linalg.lu(x)
    return np.int32(permutation), lower, upper


def pencil(kind):
    def reference(x, y):
        w, v = linalg.eigh(y + y.T, definite(x), type=kind, subset_by_index=(1, 2))
        return w**2, v**2

    call = f"sla.eigh(y + y.mH, {DEFINITE}, False, type={kind}, eigvals=(1, 2))"
    return row(f"[abs(part) ** 2 for part in {call}]", reference, y=(4, 4), grad=1, condition=100)


def fitted(x, y):
    solution, errors, rank, values = linalg.lstsq(x, y)
    return solution, errors, np.int64(rank), values


ROWS = [
    row("sla.block_diag(x, y)", linalg.block_diag, y=(3,)),
    row(f"sla.inv({DEFINITE})", lambda x: linalg.inv(definite(x))),
    row(
        [
            f"sla.cholesky({DEFINITE})",
            f"sla.cho_factor({DEFINITE})[0]",
            f"sla.cholesky({DEFINITE}, True).T",
        ],
        lambda x: linalg.cholesky(definite(x)),
    ),
    row(
        [f"sla.cho_solve(sla.cho_factor({DEFINITE}, {lower}), y)" for lower in (False, True)],
        lambda x, y: linalg.solve(definite(x), y),
        y=(4,),
    ),
    row(
        f"sla.solve_triangular({DEFINITE}, y, 'T', True)",
        lambda x, y: linalg.solve_triangular(definite(x), y, "T", True),
        y=(4, 2),
    ),
    row("sla.eigh(x + x.mH, eigvals_only=True)", lambda x: linalg.eigvalsh(x + x.T)),
    row("sla.eigh(x, lower=False)[0]", lambda x: linalg.eigvalsh(x, lower=False), grad=0),
    *map(pencil, (1, 2, 3)),
    row("sla.lu_factor(x)", linalg.lu_factor, x=(5, 5)),
    *(row("sla.lu(x)", factored, x=shape) for shape in [(5, 5), (6, 3), (3, 6)]),
    row("sla.lu(x, True)", lambda x: linalg.lu(x, True)),
    *(
        row(
            f"sla.lu_solve(sla.lu_factor({DEFINITE}.flip([0])), y, {trans})",
            lambda x, y, trans=trans: linalg.lu_solve(
                linalg.lu_factor(definite(x)[::-1]), y, trans
            ),
            y=(4, 2),
        )
        for trans in (0, 1)
    ),
    row("sla.lstsq(x, y, driver='gelsd')", fitted, x=(6, 3), y=(6, 2), grad=1),
    row(
        "sla.lstsq(x, y)",
        lambda x, y: (linalg.lstsq(x, y)[0], np.zeros(0), np.int64(3), np.zeros(0)),
        x=(3, 6),
        y=(3,),
        grad=1,
    ),
]
