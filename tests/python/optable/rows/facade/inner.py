"""Primitives that only MindSpore's deeper modules export, most of them gradients."""

import numpy as np

from optable import In, Op
from optable.references import (
    first,
    lgamma,
    log_softmax,
    normalised,
    pulled_back,
    read_between,
    resized,
    transposed,
)

BY_DIFFERENCES = {"dtypes": ["float32"], "grad": 0, "condition": 8}
SOLVING = {"dtypes": ["float32", "float64"], "grad": 1, "condition": 8}
BOUNDS = {"rows": np.int64([0, 1, 3]), "columns": np.int64([0, 2, 3])}
BOXES = np.float32([[0.1, 0.2, 0.8, 0.9]])
PLACES = np.int64([0, 2, 2, 7])


def overlapping_cells(x, reduce):
    spans = [[x[:, r : r + 2, c:end] for c, end in ((0, 3), (2, 3))] for r in (0, 1)]
    return np.stack([np.stack([reduce(cell, (1, 2)) for cell in row], 1) for row in spans], 1)


def routed(x, g, places):
    return np.bincount(places.ravel(), g.ravel(), x.size).reshape(x.shape)


def corners_of(x, boxes):
    top, left, bottom, right = boxes[0] * 2
    points = [[read_between(first(x)[0], y, x_) for x_ in (left, right)] for y in (top, bottom)]
    return np.array([points])


def distances(x):
    return np.linalg.norm(x[:, None] - x, axis=-1)[np.triu_indices(len(x), 1)]


def lower_gamma(a, x):
    n = np.arange(60)[:, None]
    return np.exp((a + n) * np.log(x) - x - lgamma(a + n + 1)).sum(0)


def one_label_in_two_steps(x):
    p = np.exp(log_softmax(x))[:, 0]
    return -np.log(p[0, 1] * (p[1, 0] + p[1, 1]) + p[0, 0] * p[1, 1])


def second_order(axis, epsilon):
    """For a norm of a matrix along `axis`, with a gain per column."""

    def gradients(x, g, w, of_x, of_w, of_b):
        def weighted(x, g, w):
            normal, scaled = normalised(x, axis, epsilon), g * w
            absorbed = scaled.mean(axis, keepdims=True)
            absorbed = absorbed + normal * (scaled * normal).mean(axis, keepdims=True)
            dx = (scaled - absorbed) / np.sqrt(x.var(axis, keepdims=True) + epsilon)
            return np.sum(dx * of_x + g * normal * of_w + g * of_b)

        return (
            pulled_back(lambda v: weighted(v, g, w), 1, x),
            pulled_back(lambda v: weighted(x, v, w), 1, g),
            pulled_back(lambda v: weighted(x, g, v), 1, w),
        )

    return gradients


def tridiagonal(rows):
    return np.diag(rows[0, :-1], 1) + np.diag(rows[1]) + np.diag(rows[2, 1:], -1)


NORM = {"x": (4, 4), "g": (4, 4), "w": (4,), "a": (4, 4), "b": (4,), "c": (4,)}
ROWS = [
    Op(
        "G.FractionalAvgPoolGrad(True)(Tensor([1, 3, 3, 2]), g, rows, columns)",
        lambda g, *_: transposed(lambda x: overlapping_cells(x, np.mean), g, (1, 3, 3, 2)),
        g=(1, 2, 2, 2),
        **BOUNDS | BY_DIFFERENCES,
    ),
    Op(
        "G.FractionalMaxPoolGrad(True)(x, g, g, rows, columns)",
        lambda x, g, *_: pulled_back(lambda x: overlapping_cells(x, np.max), g, x),
        x=(1, 3, 3, 2),
        g=(1, 2, 2, 2),
        **BOUNDS | BY_DIFFERENCES,
    ),
    Op(
        "G.FractionalMaxPoolGradWithFixedKsize()(x, g, places)",
        routed,
        x=In((1, 1, 3, 3), dtype="int64"),
        g=(1, 1, 2, 2),
        places=PLACES.reshape(1, 1, 2, 2),
        **BY_DIFFERENCES,
    ),
    Op(
        "G.FractionalMaxPool3DGradWithFixedKsize()(x, g, places)",
        routed,
        x=(1, 1, 2, 2, 2),
        g=(1, 1, 1, 2, 2),
        places=PLACES.reshape(1, 1, 1, 2, 2),
        **BY_DIFFERENCES,
    ),
    Op(
        "G.ResizeV2Grad(mode='linear')(g, Tensor([0.0]), Tensor([0.0]), Tensor([1, 2, 1, 3]))",
        lambda g: transposed(lambda x: resized(x, (1, 5), "half_pixel"), g, (1, 2, 1, 3)),
        g=(1, 2, 1, 5),
        **BY_DIFFERENCES,
    ),
    Op(
        "P.image_ops.CropAndResizeGradImage(ms.float32)"
        "(g, boxes, Tensor([0]).int(), Tensor([1, 3, 3, 2]).int())",
        lambda g, boxes: transposed(lambda x: corners_of(x, boxes), g, (1, 3, 3, 2)),
        g=(1, 2, 2, 2),
        boxes=BOXES,
        **BY_DIFFERENCES,
    ),
    Op(
        "P.image_ops.CropAndResizeGradBoxes()(g, x, boxes, Tensor([0]).int())",
        lambda g, x, boxes: pulled_back(lambda b: corners_of(x, b), g, boxes),
        g=(1, 2, 2, 2),
        x=(1, 3, 3, 2),
        boxes=BOXES,
        **BY_DIFFERENCES,
    ),
    Op(
        "G.MvlgammaGrad(2)(g, x)",
        lambda g, x: pulled_back(lambda x: lgamma(x) + lgamma(x - 0.5), g, x),
        g=(3,),
        x=In((3,), 1, 5),
        **BY_DIFFERENCES,
    ),
    Op(
        "G.IgammaGradA()(a, x)",
        lambda a, x: pulled_back(lambda a: lower_gamma(a, x), 1, a),
        a=[0.5, 2.0, 3.0],
        x=[3.0, 1.0, 4.5],
        **BY_DIFFERENCES,
    ),
    Op(
        "G.PdistGrad()(g, x, ops.pdist(x))",
        lambda g, x: pulled_back(distances, g, x),
        g=(6,),
        x=(4, 2),
        **BY_DIFFERENCES,
    ),
    Op(
        [f"{m}.CdistGrad()(g, x, y, ops.cdist(x, y))" for m in ("ops.auto_generate", "G")],
        lambda g, x, y: pulled_back(lambda x: np.linalg.norm(x[:, None] - y, axis=-1), g, x),
        g=(3, 4),
        x=(3, 2),
        y=(4, 2),
        **BY_DIFFERENCES,
    ),
    Op(
        "G.GatherDGrad(0, (8,))(places, g)",
        lambda places, g: routed(np.zeros(8), g, places),
        places=PLACES,
        g=(4,),
        **BY_DIFFERENCES,
    ),
    Op(
        "G.MedianGrad(axis=1)(g, x, *ops.Median(axis=1)(x))",
        lambda g, x: pulled_back(lambda x: np.median(x, 1), g, x),
        g=(2,),
        x=(2, 5),
        **BY_DIFFERENCES,
    ),
    Op(
        "G.MedianGrad(True)(g, x, *ops.Median(True)(x))",
        lambda g, x: g * np.array([0, 0.5, 0.5, 0]),
        g=(),
        x=[1.0, 2.0, 2.0, 5.0],
        **BY_DIFFERENCES,
    ),
    Op(
        "G.LuUnpackGrad(True, True)(lower, upper, lower)",
        lambda lower, upper: (np.tril(lower, -1), np.pad(np.triu(upper), [(0, 1), (0, 0)])),
        lower=(3, 2),
        upper=(2, 2),
        **BY_DIFFERENCES,
    ),
    Op(
        "P.nn_ops.CTCLossV2Grad(0)(g, ops.log_softmax(x), labels, (2,), (1,), "
        "*P.CTCLossV2()(ops.log_softmax(x), labels, (2,), (1,)))",
        lambda g, x, _: pulled_back(one_label_in_two_steps, g, x),
        g=(1,),
        x=(2, 1, 3),
        labels=np.int32([[1]]),
        **BY_DIFFERENCES,
    ),
    Op(
        "G.LayerNormGradGrad()(x, g, *P.LayerNorm(epsilon=1e-12)(x, w, b)[:0:-1], w, a, b, c)",
        second_order(1, 0),
        **NORM | BY_DIFFERENCES,
    ),
    Op(
        "G.BatchNormGradGrad(True)(x, g, w, x.mean(0), x.var(0), a, b, c)",
        second_order(0, 1e-5),
        **NORM | BY_DIFFERENCES,
    ),
    Op(
        "P.math_ops.TridiagonalSolve()(rows, b)",
        lambda rows, b: np.linalg.solve(tridiagonal(rows), b),
        rows=[[1.0, -1.0, 9.0], [4.0, 5.0, 3.0], [9.0, 2.0, 1.0]],
        b=(3, 2),
        **SOLVING,
    ),
    Op(
        "ops.auto_generate.SolveTriangular()(a, b, 1, True)",
        lambda a, b: np.linalg.solve(np.tril(a).T, b),
        a=In((3, 3), 1, 2),
        b=(3,),
        **SOLVING,
    ),
    Op("ops.auto_generate.Diagonal(1)(x)", lambda x: x.diagonal(1), x=(3, 4)),
    Op("P.math_ops.AddV2()(x, y)", np.add, x=(3,), y=(3,), dtypes=["float32", "int32"]),
    Op(
        "P.array_ops.RangeV2()(start, start + 5, start * 2)",
        lambda start: np.int32([1, 3, 5]),
        start=np.array(1, np.int32),
        dtypes=["int32"],
    ),
    Op("inner.SiLU()(x)", lambda x: x / (1 + np.exp(-x)), x=(3,), dtypes=["float32"]),
]
