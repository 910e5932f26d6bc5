"""The primitives of `ops.auto_generate` that stand behind `mint`."""

import numpy as np

from optable import FLOATS, N, Op
from optable.references import resized

SOME = (*FLOATS, "int32")
LINES, IMAGES = (N, 2, 4), (N, 2, 4, 3)


def row(call, reference, x=(2, 3, 4), **options):
    return Op(f"ops.auto_generate.{call}", reference, x=x, large=False, **options)


ROWS = [
    row("AddExt()(x, y, 2)", lambda x, y: x + 2 * y, y=(4,), dtypes=SOME),
    row("SubExt()(x, y, 2)", lambda x, y: x - 2 * y, y=(4,), dtypes=SOME),
    row("Muls()(x, 3)", lambda x: 3 * x, dtypes=SOME),
    row("SumExt()(x, (0, 2), True)", lambda x: x.sum((0, 2), keepdims=True), dtypes=SOME),
    row("MeanExt()(x, (1,), False, ms.float64)", lambda x: x.mean(1), result="float64"),
    row("ProdExt()(x, 1, True)", lambda x: x.prod(1, keepdims=True), dtypes=SOME),
    row("Max()(x)", np.max, dtypes=SOME),
    row("Min()(x)", np.min, dtypes=SOME),
    row("Contiguous()(x.T)", np.transpose),
    row("Copy()(x)", np.copy),
    row("TraceV2()(x, 1)", lambda x: x.trace(1, 1, 0), (4, 3, 2), dtypes=SOME),
    row("ClampScalar()(x, None, 1)", lambda x: np.minimum(x, 1), dtypes=SOME),
    row("ClampTensor()(x, y, y + 1)", lambda x, y: x.clip(y, y + 1), y=(4,)),
    row("MatMulExt()(x, y)", np.matmul, y=(4,)),
    row("BatchMatMulExt()(x, y)", np.matmul, y=(2, 4, 5)),
    row("UpsampleNearest1D()(x, (7,))", lambda x: resized(x, [7], "asymmetric", None), LINES),
    row(
        "UpsampleNearest2D()(x, None, (2.0, 2.0))",
        lambda x: x.repeat(2, 2).repeat(2, 3),
        IMAGES,
        raises={"ops.auto_generate.UpsampleNearest2D()(x[0], (2, 2))": ValueError},
    ),
    row("UpsampleLinear1D()(x, (7,))", lambda x: resized(x, [7], "half_pixel"), LINES),
    row(
        "UpsampleBilinear2D()(x, (3, 5), None, True)",
        lambda x: resized(x, (3, 5), "align_corners"),
        IMAGES,
    ),
]
