import math

import numpy as np

from optable import FLOATS, In, N, Op, everywhere, spelled

WIDE = FLOATS[:2]
SQUARE, RIGHT = In((N, 4, 4), -1, 1), (N, 4, 2)
# Expressions in `x`, and the same in NumPy, for matrices that are far from singular.
REGULAR = "(x + 4 * ops.eye(4))"
POSITIVE = "(x @ x.mH + ops.eye(4))"


def swapped(x):
    return x.swapaxes(-1, -2)


def regular(x):
    return x + 4 * np.eye(4)


def positive(x):
    return x @ swapped(x) + np.eye(4)


def row(spellings, reference, x=SQUARE, **options):
    return Op(spellings, reference, x=x, **{"dtypes": WIDE, "large": False, **options})


def orthogonal_factors(shape):
    """Singular vectors are compared by products in which their signs cancel."""

    def products(x):
        u, s, vt = np.linalg.svd(x, full_matrices=False)
        return s, u**2, swapped(vt) ** 2, x

    check = "(lambda s, u, v: (s, u * u.conj(), v * v.conj(), u * s[..., None, :] @ v.mH))"
    return [
        row(
            [*spelled("ops.qr .qr Qr mint.linalg.qr")],
            lambda x: tuple(np.linalg.qr(x)),
            x=shape,
            raises={"ops.qr(x, 'x')": TypeError, "ops.qr(x[0, 0])": ValueError},
        ),
        row(
            ["ops.qr(x, 'complete')", "x.qr(False)", "P.Qr(True)(x)"],
            lambda x: tuple(np.linalg.qr(x, "complete")),
            x=shape,
            grad=0,
        ),
        row([f"{check}(*{call})" for call in spelled("ops.svd .svd Svd")], products, x=shape),
        row(
            "[m.mH @ m for m in ops.svd(x, True)[1:]]",
            lambda x: [np.eye(n) + np.zeros((len(x), 1, 1)) for n in x.shape[1:]],
            x=shape,
            grad=0,
        ),
        row(
            "ops.pinv(x)",
            np.linalg.pinv,
            x=shape,
        ),
        row(
            [
                *spelled("ops.lstsq .lstsq Lstsq", "x, y"),
                "P.MatrixSolveLs(False)(x, y, Tensor(1.0, ms.float64))",
            ],
            lambda x, y: np.linalg.lstsq(x, y, None)[0],
            x=shape[1:],
            y=(shape[1], 2),
        ),
    ]


def reflectors(x):
    packed, scales = np.linalg.qr(x, "raw")
    return swapped(packed), scales


def unpacked(x):
    """The pivots 3, 3, 4, 4 leave the rows in the order 2, 0, 3, 1."""
    return np.eye(4)[:, [2, 0, 3, 1]], np.tril(x, -1) + np.eye(4), np.triu(x)


def exponential(x):
    values, vectors = np.linalg.eig(x)
    return (vectors * np.exp(values)[..., None, :] @ np.linalg.inv(vectors)).real


def inverse_factors(x):
    a = x @ x.T + np.eye(len(x))
    size = min(len(a), 128)
    blocks = [a[i : i + size, i : i + size] for i in range(0, len(a) - size + 1, size)]
    return np.linalg.inv(swapped(np.linalg.cholesky(blocks)))


PIVOTS = np.array([3, 3, 4, 4], np.int32)

ROWS = [
    row(
        [
            *spelled("ops.cholesky .cholesky Cholesky", POSITIVE),
            f"ops.cholesky({POSITIVE}, True).mH",
        ],
        lambda x: np.linalg.cholesky(positive(x)),
        large=400,
        raises={
            f"ops.cholesky(-{POSITIVE})": RuntimeError,
            "ops.cholesky(x[:, :2])": ValueError,
            "ops.cholesky(x > 0)": TypeError,
        },
    ),
    row(
        everywhere("inverse", "MatrixInverse", REGULAR, "mint.linalg.inv"),
        lambda x: np.linalg.inv(regular(x)),
        raises={"ops.inverse(x * 0)": ValueError, "ops.inverse(x[:, :2])": ValueError},
    ),
    row(
        "P.MatrixInverse(True)(x)", lambda x: np.linalg.inv(x.T), x=[[1, 2], [3, 4]], dtypes=FLOATS
    ),
    row(
        spelled("ops.det .det ops.matrix_determinant .matrix_determinant MatrixDeterminant"),
        np.linalg.det,
    ),
    row(
        "ops.det(x)",
        np.linalg.det,
        x=[[[1, 2], [2, 4]], [[1, 2], [3, 4]], [[0, 1], [0, 2]]],
        grad=1,
    ),
    row("ops.det(x), ops.det(x[:0, :0])", lambda x: (0.0, 1.0), x=[[1, 2], [2, 4]], grad=0),
    row(
        spelled(
            "ops.slogdet .slogdet ops.log_matrix_determinant .log_matrix_determinant "
            "LogMatrixDeterminant"
        ),
        lambda x: tuple(np.linalg.slogdet(x)),
    ),
    row(spelled("ops.logdet .logdet", POSITIVE), lambda x: np.log(np.linalg.det(positive(x)))),
    row(
        [f"ops.matrix_solve({REGULAR}, y)", f"P.MatrixSolve(True)({REGULAR}.mH, y)"],
        lambda x, y: np.linalg.solve(regular(x), y),
        y=(4, 2),
        raises={"ops.matrix_solve(x, y[:2])": ValueError, "ops.matrix_solve(x * 0, y)": ValueError},
    ),
    row(
        [
            f"P.MatrixTriangularSolve()({REGULAR}, y)",
            f"P.MatrixTriangularSolve(False, True)({REGULAR}.mH, y)",
            f"y.triangular_solve({REGULAR}, False)[0]",
        ],
        lambda x, y: np.linalg.solve(np.tril(regular(x)), y),
        y=RIGHT,
    ),
    row(
        "mint.triangular_solve(y, x, unitriangular=True)",
        lambda x, y: (np.linalg.solve(np.triu(x, 1) + np.eye(4), y), x),
        y=RIGHT,
    ),
    row(
        spelled("ops.cholesky_solve .cholesky_solve CholeskySolve", f"y, {POSITIVE}.cholesky()"),
        lambda x, y: np.linalg.solve(positive(x), y),
        y=RIGHT,
    ),
    row(
        [
            *spelled("ops.cholesky_inverse .cholesky_inverse", f"{POSITIVE}.cholesky()"),
            f"P.CholeskyInverse(True)({POSITIVE}.cholesky(True))",
        ],
        lambda x: np.linalg.inv(positive(x)),
    ),
    *orthogonal_factors((N, 5, 3)),
    *orthogonal_factors((N, 3, 5)),
    row(
        ["ops.svd(x, compute_uv=False)", "P.Svd(compute_uv=False)(x)[0]"],
        lambda x: np.linalg.svd(x, compute_uv=False),
        x=(40, 30),
    ),
    row(
        "ops.svd(x)[0], P.Eigh(False)(x)",
        lambda x: (np.full(2, np.nan),) * 2,
        x=[[1, 0], [np.nan, 1]],
        grad=0,
    ),
    row("ops.qr(x)", lambda x: tuple(np.linalg.qr(x)), x=(150, 120), grad=1),
    row("mint.linalg.qr(x, 'r')", lambda x: (np.zeros(0), np.linalg.qr(x, "r")), x=(4, 3)),
    row("ops.pinv(x)", np.linalg.pinv, x=np.eye(3).tolist()),
    row(
        "ops.pinv(x), ops.pinv(x, atol=9.0)", lambda x: (x / 25, 0 * x), x=[[1, 2], [2, 4]], grad=0
    ),
    row(
        "ops.pinv(x, hermitian=True)", lambda x: np.linalg.inv([[1, 3], [3, 4]]), x=[[1, 2], [3, 4]]
    ),
    row(
        "P.MatrixSolveLs()(x, y, Tensor(0.5, ms.float64))",
        lambda x, y: swapped(x) @ np.linalg.solve(x @ swapped(x) + np.eye(4) / 2, y),
        y=RIGHT,
    ),
    row(
        [
            f"(lambda w, v: (w, v * v.conj()))(*{call})"
            for call in spelled("Eigh SelfAdjointEig", "x + x.mH")
        ],
        lambda x: (np.linalg.eigh(x + swapped(x))[0], np.linalg.eigh(x + swapped(x))[1] ** 2),
    ),
    row("P.Eigh(False, False)(x)", lambda x: np.linalg.eigvalsh(x, "U"), grad=0),
    row(
        spelled("ops.geqrf .geqrf Geqrf"),
        reflectors,
        x=(2, 5, 3),
        grad=0,
        raises={"ms.grad(ops.geqrf)(x)": RuntimeError},
    ),
    row(
        [*spelled("ops.orgqr Orgqr", "*x.geqrf()"), "x.geqrf()[0].orgqr(x.geqrf()[1])"],
        lambda x: np.linalg.qr(x)[0],
        x=(2, 5, 3),
        grad=0,
    ),
    row(
        [
            "ops.ormqr(*x.geqrf(), y)",
            "P.Ormqr(False, True)(*x.geqrf(), y.mH).mH",
            "x.geqrf()[0].ormqr(x.geqrf()[1], y)",
        ],
        lambda x, y: np.linalg.qr(x, "complete")[0] @ y,
        x=(5, 3),
        y=(5, 2),
        grad=0,
    ),
    row(
        spelled("ops.lu_unpack LuUnpack", "x, p"),
        lambda x, p: unpacked(x),
        x=(4, 4),
        p=PIVOTS,
        raises={"ops.lu_unpack(x, p + 1)": ValueError},
    ),
    row(
        spelled("ops.lu_solve .lu_solve LuSolve", f"y, {REGULAR}, p"),
        lambda x, y, p: np.linalg.solve(np.linalg.multi_dot(unpacked(regular(x))), y),
        x=(4, 4),
        y=(4, 2),
        p=PIVOTS,
    ),
    *(
        row(
            [
                *spelled("ops.matrix_power .matrix_power", f"{REGULAR}, {n}"),
                f"P.MatrixPower({n})({REGULAR})",
            ],
            lambda x, n=n: np.linalg.matrix_power(regular(x), n),
        )
        for n in (-2, 0, 1, 5)
    ),
    row(spelled("ops.matrix_exp MatrixExp"), exponential, x=(N, 4, 4)),
    row(
        everywhere("trace", "Trace"),
        np.trace,
        x=(4, 5),
        dtypes=(*FLOATS, "int64"),
        raises={"ops.trace(x[None])": ValueError},
    ),
    row("x.trace(1, 2, 0)", lambda x: x.trace(1, 2, 0), x=(4, 2, 3), dtypes=("int8",)),
    row("G.TraceGrad()(x, Tensor([2, 3]))", lambda x: x * np.eye(2, 3), x=()),
    row("ops.vander(x, 4)", lambda x: np.vander(x, 4), x=(N,), dtypes=(*FLOATS, "int64")),
    row(
        "ops.vander(x, 4)",
        lambda x: np.vander(x, 4).astype(np.int64),
        x=In((N,), 0, 99),
        dtypes=("int8",),
    ),
    row(
        "P.TridiagonalMatMul()(d[:1], d[1:2], d[2:], x)",
        lambda x, d: (np.diag(d[0, :-1], 1) + np.diag(d[1]) + np.diag(d[2, 1:], -1)) @ x,
        x=(4, 2),
        d=(3, 4),
    ),
    *(
        row(
            spelled(
                "ops.matrix_norm mint.linalg.matrix_norm ops.norm", f"x, {source}, (2, 0), True"
            ),
            lambda x, order=order: np.linalg.norm(x, order, (2, 0), True),
            x=(3, 2, 4),
        )
        for source, order in {
            **{repr(order): order for order in ("fro", "nuc", 1, -1, 2, -2)},
            "np.inf": math.inf,
            "-np.inf": -math.inf,
        }.items()
    ),
    row(
        ["P.NuclearNorm()(x)", "mint.norm(x, 'nuc')", "x.norm('nuc')"],
        lambda x: np.linalg.norm(x, "nuc"),
        x=(3, 4),
        raises={
            "x.norm(3)": ValueError,
            "x.norm('fro', 1)": TypeError,
            "x[None].norm(2)": ValueError,
        },
    ),
    row(
        f"[ops.cond({REGULAR}, p) for p in (None, -2, 1)]",
        lambda x: [np.linalg.cond(regular(x), p) for p in (None, -2, 1)],
        x=(4, 4),
    ),
    row(
        "P.CusMatMulCube(True, True)(x, y)",
        lambda x, y: x.T @ y.T,
        x=(4, N),
        y=(5, 4),
        dtypes=("float16", "float32"),
        result="float32",
    ),
    row("P.CusBatchMatMul()(x, y)", lambda x, y: x @ swapped(y), y=SQUARE),
    row("P.CusCholeskyTrsm()(x @ x.mH + ops.eye(5))", inverse_factors, x=(5, 3)),
    row(
        "P.CusCholeskyTrsm()(x @ x.mH + ops.eye(260))",
        inverse_factors,
        x=In((260, 3), -0.5, 0.5),
        grad=0,
    ),
    row(
        "P.CusMatrixCombine()(x)",
        lambda x: np.block([[x[0], 0 * x[0]], [0 * x[0], x[1]]]),
        x=(2, 3, 3),
    ),
    row("P.CusFusedAbsMax1()(x)", lambda x: abs(x).max(keepdims=True)[0], x=(3, 4)),
    row(
        "P.CusFusedAbsMax1([3, 3])(x)",
        lambda x: np.full((32, 64), 6.0),
        x=[[[1, 2], [3, 4]], [[-6, 0], [0, 9]]],
        grad=0,
    ),
]
