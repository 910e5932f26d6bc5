"""Sparse data as coordinates, values and a shape, and segments of picked rows."""

import numpy as np

from optable import FLOATS, Op
from optable.references import softmax

S = "P.sparse_ops"
SOME = (*FLOATS, "int32")
# Four cells of a matrix of SHAPE, out of order. Its row 1 is empty.
CELLS = np.array([[2, 1], [0, 3], [2, 0], [0, 1]])
ORDER = [3, 1, 2, 0]
SHAPE = "Tensor([3, 4])"
PICKED = {"x": (4, 2), "i": np.int32([3, 0, 3, 1]), "ids": np.int32([0, 0, 0, 1])}


def row(spellings, reference, **options):
    return Op(spellings, reference, **{"i": CELLS, "v": (4,), "dtypes": SOME, **options})


def dense(i, v, background=0):
    result = np.full((3, 4), background, v.dtype)
    result[tuple(i.T)] = v
    return result


def by_segment(spelling, counted, divisor):
    def reference(x, i, ids):
        return np.stack([x[i[:3]].sum(0) / divisor, x[i[3]]])

    yield Op(f"{spelling}()(x, i, ids)", reference, **PICKED)
    counted = f"{counted}()(x, i, ids, Tensor([3], ms.int32))"
    yield Op(
        counted,
        lambda *inputs: np.pad(reference(*inputs), [(0, 1), (0, 0)]),
        **PICKED,
        raises={counted.replace("ids", "1 - ids"): ValueError},
    )


def of_two(name, combine, more=""):
    """Where a result is 0, `SparseAdd` with a threshold drops it."""

    def reference(i, v, j, w):
        cells = np.unique(np.concatenate([i, j]), axis=0)
        values = combine(dense(i, v), dense(j, w))[tuple(cells.T)]
        return (cells[values != 0], values[values != 0], [3, 4]) if more else (cells, values)

    call = f"{S}.{name}()(i, v, {SHAPE}, j, w, {SHAPE}{more})"
    inputs = {"i": CELLS[ORDER], "v": [1, -2, 3, 4], "j": np.array([[0, 3], [1, 1]]), "w": [2, -5]}
    return row(call, reference, **inputs)


ROWS = [
    row(
        f"{S}.SparseToDenseV2(False)(i, {SHAPE}, v, Tensor(7, v.dtype))",
        lambda i, v: dense(i, v, 7),
        raises={f"{S}.SparseToDenseV2()(i, {SHAPE}, v, Tensor(7, v.dtype))": ValueError},
    ),
    row(
        f"{S}.SparseToDenseV2()(i, Tensor([4]), v, v * 0)",
        lambda i, v: v * np.array([0, 1, 0, 1], v.dtype),
        i=np.array([1, 3]),
        v=(),
    ),
    row(
        f"{S}.SparseAddmm()(i, v, {SHAPE}, x, y, Tensor([2], v.dtype), Tensor([3], v.dtype))",
        lambda i, v, x, y: 2 * dense(i, v) @ x + 3 * y,
        x=(4, 2),
        y=(3, 2),
    ),
    *(
        row(
            f"{S}.SparseDenseCwise{name}()(i, v, {SHAPE}, x)",
            lambda i, v, x, combine=combine: combine(v, x[i[:, 1]]),
            x=[1, 2, -4, 0.5],
            dtypes=FLOATS,
        )
        for name, combine in {"Add": np.add, "Mul": np.multiply, "Div": np.divide}.items()
    ),
    row(
        f"{S}.SparseSoftmax()(i, v, {SHAPE})",
        lambda i, v: softmax(v.reshape(2, 2)).ravel(),
        i=CELLS[ORDER],
        dtypes=FLOATS,
    ),
    row(
        f"{S}.SparseReorder()(i, v, {SHAPE})",
        lambda i, v: (i[ORDER], v[ORDER]),
        raises={f"{S}.SparseReorder()(i, v[1:], {SHAPE})": ValueError},
    ),
    row(
        [f"{call}(i, v, {SHAPE})" for call in ("P.Coalesce()", "ops.coalesce")],
        lambda i, v: (i[:, [1, 3, 0]], np.array([v[1], v[3], v[0] + v[2]]), [3, 4]),
        i=np.array([[2, 0, 2, 0], [1, 2, 1, 3]]),
        raises={f"P.Coalesce()(i + 1, v, {SHAPE})": ValueError},
    ),
    row(
        f"P.SparseSlice()(i, v, {SHAPE}, Tensor([0, 1]), Tensor([9, 2]))",
        lambda i, v: ([[2, 0], [0, 0]], v[[0, 3]], [3, 2]),
    ),
    row(
        f"{S}.SparseFillEmptyRows()(i, v, {SHAPE}, Tensor(7, v.dtype))",
        lambda i, v: (
            [[0, 3], [0, 1], [1, 0], [2, 1], [2, 0]],
            np.insert(v[[1, 3, 0, 2]], 2, 7),
            [False, True, False],
            [3, 0, 4, 1],
        ),
    ),
    *by_segment(f"{S}.SparseSegmentSum", f"{S}.SparseSegmentSumWithNumSegments", 1),
    *by_segment("P.math_ops.SparseSegmentMean", f"{S}.SparseSegmentMeanWithNumSegments", 3),
    *by_segment(f"{S}.SparseSegmentSqrtN", f"{S}.SparseSegmentSqrtNWithNumSegments", 3**0.5),
    of_two("SparseAdd", np.add, ", Tensor(0.5)"),
    of_two("SparseSparseMaximum", np.maximum),
    of_two("SparseSparseMinimum", np.minimum),
    row(
        f"{S}.SparseConcat(1)((i, i[:1]), (v, v[:1]), ({SHAPE}, Tensor([3, 2])))",
        lambda i, v: (np.insert(i, 2, [0, 5], 0), v[[0, 1, 0, 2, 3]], [3, 6]),
        i=CELLS[ORDER],
        raises={
            f"{S}.SparseConcat()((i, i[:1]), (v, v[:1]), ({SHAPE}, Tensor([3, 2])))": ValueError
        },
    ),
    *(
        Op(
            f"{name}()(g, i, ids, Tensor(5, ms.int32))",
            lambda g, i, ids, n=divisor: np.stack(
                [g[0] / n, g[1], 0 * g[0], 2 * g[0] / n, 0 * g[0]]
            ),
            g=(2, 2),
            i=PICKED["i"],
            ids=PICKED["ids"],
        )
        for name, divisor in {
            "G.SparseSegmentMeanGrad": 3,
            "G.SparseSegmentSqrtNGrad": 3**0.5,
        }.items()
    ),
]
