import numpy as np

from optable import FLOATS, NUMBERS, In, N, Op, everywhere, spelled

NAN, INF = np.nan, np.inf
SIGNED = (*FLOATS, "int32", "int8")


def row(spellings, reference, x=(2, N, 5), **options):
    return Op(spellings, reference, x=x, large=False, **options)


def from_the_end(function, start):
    """The scan along axis 1 of the elements that come after each."""

    def reference(x):
        padded = np.concatenate([np.full_like(x[:, :1], start), x[:, :0:-1]], 1)
        return function.accumulate(padded, 1, x.dtype)[:, ::-1]

    return reference


def running(function):
    def reference(x):
        best = function.accumulate(x, 1)
        places = np.where(x == best, np.arange(x.shape[1])[:, None], 0)
        return best, np.maximum.accumulate(places, 1)

    return reference


ROWS = [
    row(
        spelled("ops.cumsum CumSum", "x, 1"),
        lambda x: x.cumsum(1, x.dtype),
        dtypes=NUMBERS,
        raises={"ops.cumsum(x, 3)": ValueError, "P.CumSum()(x, 1.0)": TypeError},
    ),
    row(
        ["mint.cumsum(x, -1)", "x.cumsum(dim=2, dtype=ms.int64)"],
        lambda x: x.cumsum(2),
        dtypes=("int8", "bool"),
    ),
    row("x.cumsum()", np.cumsum, dtypes=("int8", "bool", "int32"), result="int32"),
    row(everywhere("cumprod", "CumProd", "x, 1"), lambda x: x.cumprod(1), dtypes=SIGNED),
    row("P.CumSum(True, True)(x, 1)", from_the_end(np.add, 0), dtypes=SIGNED),
    row("P.CumProd(True, True)(x, 1)", from_the_end(np.multiply, 1), dtypes=SIGNED),
    row(
        spelled("ops.logcumsumexp .logcumsumexp CumulativeLogsumexp", "x, 2"),
        lambda x: np.logaddexp.accumulate(x, 2),
    ),
    row("ops.logcumsumexp(x, 0)", np.logaddexp.accumulate, x=[-INF, -1000, 0, 1000, 1000], grad=0),
    row(
        "P.CumulativeLogsumexp(True, True)(x, Tensor(1))[:, :-1]",
        lambda x: from_the_end(np.logaddexp, -INF)(x)[:, :-1],
    ),
    row(
        [*everywhere("cummax", "", "x, 1"), "P.Cummax(1)(x)"],
        running(np.maximum),
        x=(2, 11, 3),
        dtypes=SIGNED,
    ),
    row("mint.cummin(x, 1)", running(np.minimum), dtypes=SIGNED),
    row(
        [*spelled("ops.cummin .cummin", "x, 1"), "P.Cummin(1)(x)"],
        running(np.minimum),
        dtypes=("float32",),
        result=("float32", "int32"),
    ),
    row(
        "ops.cummax(x, 0)",
        lambda x: (np.array([1, 1, NAN, NAN, NAN]), np.array([0, 1, 2, 2, 4])),
        x=[1, 1, NAN, 2, NAN],
        grad=0,
    ),
    row(everywhere("diff", "", "x, 1, 1"), lambda x: np.diff(x, 1, 1), dtypes=(*SIGNED, "bool")),
    row(
        "ops.diff(x, 2, -1, a, b)", lambda x, a, b: np.diff(x, 2, -1, a, b), x=(4,), a=(1,), b=(2,)
    ),
    row("ops.trapz(x, dx=0.5, dim=1)", lambda x: (x[:, 1:] + x[:, :-1]).sum(1) / 4),
    row(
        "ops.trapz(x, t, dim=0)",
        lambda x, t: np.diff(t) @ (x[1:] + x[:-1]) / 2,
        x=(4, 3),
        t=In((4,)),
    ),
]
