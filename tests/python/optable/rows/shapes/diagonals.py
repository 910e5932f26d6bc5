import numpy as np

from optable import ALL, N, Op

# The diagonals 2, 1, 0 and -1 of a 3 by 4 matrix as flat positions, aligned 'RIGHT_LEFT'.
BAND = np.array([[-1, 2, 7], [1, 6, 11], [0, 5, 10], [4, 9, -1]])

OFFSETS = "Tensor([-1, 2], ms.int32)"


def with_band(x, band):
    x.ravel()[BAND[BAND >= 0]] = band[BAND >= 0]
    return x


def filled(x, wrap):
    np.fill_diagonal(x, 7, wrap)
    return x


ROWS = [
    Op(
        [
            "ops.tril(x, 1)",
            "P.Tril(1)(x)",
            "x.tril(1)",
            "mint.tril(x, 1)",
            "x.tril(Tensor(1))",
            "ops.matrix_band_part(x, -1, 1)",
            "P.MatrixBandPart()(x, Tensor(3), Tensor(1))",
        ],
        lambda x: np.tril(x, 1),
        x=(N, 3, 4),
        dtypes=ALL,
        raises={"ops.tril(x[0, 0])": ValueError, "ops.tril(x, 1.0)": TypeError},
    ),
    Op(
        [
            "ops.triu(x, -1)",
            "P.Triu(-1)(x)",
            "x.triu(-1)",
            "mint.triu(x, -1)",
            "ops.matrix_band_part(x, 1, -1)",
        ],
        lambda x: np.triu(x, -1),
        x=(N, 4),
    ),
    Op(
        ["ops.tril_indices(3, 4, 1)", "P.TrilIndices(3, 4, 1, ms.int64)()"],
        lambda: np.stack(np.tril_indices(3, 1, 4)),
        dtypes=["float32"],
    ),
    Op(
        ["ops.triu_indices(3, 4)", "P.TriuIndices(3, 4, 0, ms.int64)()"],
        lambda: np.stack(np.triu_indices(3, 0, 4)),
        dtypes=["float32"],
    ),
    Op(
        ["ops.diagonal(x, 1, 2, 0)", "x.diagonal(1, 2, 0)"],
        lambda x: np.diagonal(x, 1, 2, 0),
        x=(4, N, 3),
    ),
    Op(
        ["mint.diag(x)", "P.DiagPart()(x)", "x.diag(0)", "inner.MatrixDiagPart()(x, ops.eye(3))"],
        np.diag,
        x=(3, 3),
        raises={"P.DiagPart()(x[:2])": ValueError},
    ),
    Op(
        ["ops.diag(x)", "P.Diag()(x)", "x.diag()"],
        lambda x: np.diagflat(x).reshape(2, 3, 2, 3),
        x=(2, 3),
        dtypes=ALL,
    ),
    Op(
        [
            "ops.diagflat(x, -1)",
            "x.diagflat(-1)",
            "mint.diag(x, -1)",
            "ops.diag_embed(x, 1, 1, 0)",
            "ops.matrix_diag(x, -1)",
            "ops.zeros((4, 4)).diagonal_scatter(x, -1)",
        ],
        lambda x: np.diag(x, -1),
        x=(3,),
    ),
    Op(
        [
            "inner.MatrixDiag()(x, ops.eye(3, dtype=x.dtype))",
            "inner.MatrixSetDiag()(ops.zeros((2, 3, 3)), x, ops.eye(3))",
        ],
        lambda x: x[..., None] * np.eye(3),
        x=(2, 3),
    ),
    Op(
        "ops.block_diag(x, y)",
        lambda x, y: np.block([[x, np.zeros((2, 2))], [np.zeros(3), y]]),
        x=(2, 3),
        y=(2,),
    ),
    Op(
        ["x.fill_diagonal(7.0, True)", "x.fill_diagonal_(7, True)", "P.FillDiagonal(7.0, True)(x)"],
        lambda x: filled(x, True),
        x=(7, 3),
    ),
    Op("x.fill_diagonal(7.0)", lambda x: filled(x, False), x=(7, 3)),
    Op(
        "x.fill_diagonal(7)",
        lambda x: filled(x, False),
        x=(3, 3, 3),
        raises={"x[:2].fill_diagonal(7.0)": ValueError},
    ),
    Op(
        [
            "ops.matrix_diag_part(x, (-1, 2), 9)",
            f"P.MatrixDiagPartV3()(x, {OFFSETS}, Tensor(9.0))",
        ],
        lambda x: np.append(x, 9)[BAND],
        x=(3, 4),
        raises={
            "ops.matrix_diag_part(x, Tensor(4, ms.int32), Tensor(0.0))": ValueError,
            "ops.matrix_diag_part(x, Tensor([1, 0], ms.int32), Tensor(0.0))": ValueError,
        },
    ),
    Op(
        f"ops.matrix_diag_part(x, {OFFSETS}, Tensor(9.0), 'LEFT_RIGHT')",
        lambda x: np.append(x, 9)[[[2, 7, -1], [1, 6, 11], [0, 5, 10], [-1, 4, 9]]],
        x=(3, 4),
    ),
    Op(
        ["ops.matrix_set_diag(x, band, (-1, 2))", f"P.MatrixSetDiagV3()(x, band, {OFFSETS})"],
        with_band,
        x=(3, 4),
        band=(4, 3),
        raises={"ops.matrix_set_diag(x, band)": ValueError},
    ),
    Op(
        f"P.MatrixDiagV3()(band, {OFFSETS}, *Tensor([3, 4], ms.int32), Tensor(9.0))",
        lambda band: with_band(np.full((3, 4), 9.0), band),
        band=(4, 3),
    ),
]
