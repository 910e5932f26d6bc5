import numpy as np

from optable import NUMBERS, N, Op

ROWS = [
    Op(
        ["x + y", "ops.add(x, y)", "P.Add()(x, y)", "P.TensorAdd()(x, y)", "x.add(y)", "x.add_(y)"],
        np.add,
        x=(N, 5),
        y=(5,),
        dtypes=NUMBERS,
        raises={"x + y[:2]": ValueError, "ops.add(x, 'a')": TypeError},
    ),
    Op(
        ["x - y", "ops.sub(x, y)", "P.Sub()(x, y)"], np.subtract, x=(N, 5), y=(N, 1), dtypes=NUMBERS
    ),
    Op(["x * y", "ops.mul(x, y)", "P.Mul()(x, y)"], np.multiply, x=(N, 5), y=(), dtypes=NUMBERS),
]
