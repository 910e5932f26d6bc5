import numpy as np

from optable import ALL, FLOATS, NUMBERS, In, N, Op, Values, everywhere, spelled

NAN, INF = np.nan, np.inf
BLOCK = In((4, N, 5))
SIGNED = (*FLOATS, "int32", "int8")
GAPS = [[3, NAN, 1, 2], [4, 6, 5, 7], [NAN, 9, NAN, 8]]


def row(spellings, reference, x=BLOCK, **options):
    return Op(spellings, reference, x=x, **{"large": False, "empty": False, **options})


def extremes(name):
    """The rows of 'max' or of 'min'."""
    pick, locate, title = getattr(np, name), getattr(np, f"arg{name}"), name.title()
    position = "int64" if name == "max" else "int32"
    return [
        row(
            [
                f"P.Reduce{title}()(x, (0, -1))",
                *everywhere(f"a{name}", "", "x, (0, 2)", f"ops.reduce_{name} .{name}"),
            ],
            lambda x: pick(x, (0, 2)),
            dtypes=ALL,
            raises={f"x[:0].{name}()": ValueError},
        ),
        row([f"x.{name}()", f"mint.{name}(x)", f"P.Reduce{title}()(x)", f"ops.{name}(x)[0]"], pick),
        row(
            [
                f"x.{name}(axis=1, keepdims=True)",
                f"x.{name}(1, keepdims=True)",
                f"P.Reduce{title}(True)(x, 1)",
                f"ops.a{name}(x, 1, keep_dims=True)",
            ],
            lambda x: pick(x, 1, keepdims=True),
        ),
        row(
            [
                *everywhere(name, "", "x, 1", f".arg{name}_with_value"),
                f"x.{name}(axis=1, return_indices=True)",
                f"P.Arg{title}WithValue(1)(x)[::-1]",
            ],
            lambda x: (pick(x, 1), locate(x, 1)),
            dtypes=NUMBERS,
            raises={f"ops.{name}(x, (0, 1))": TypeError, f"ops.{name}(x, 3)": ValueError},
        ),
        row(
            [f"x.{name}(dim=-1, keepdim=True)", f"P.Arg{title}WithValue(-1, True)(x)[::-1]"],
            lambda x: (pick(x, -1, keepdims=True), locate(x, -1, keepdims=True)),
        ),
        row(
            [f"ops.a{name}(x, 0, initial=1, where=m)", f"x.{name}(0, initial=1, where=m)"],
            lambda x, m: pick(x, 0, initial=1, where=m),
            x=(4, 5),
            m=In((4, 5), dtype="bool"),
            raises={f"ops.a{name}(x, where=m)": ValueError},
        ),
        row(
            [*spelled(f"ops.arg{name} .arg{name}", "x, 1"), f"x.arg{name}(dim=1)"],
            lambda x: locate(x, 1),
            result=position,
            grad=0,
        ),
        row([f"mint.arg{name}(x)", f"P.Arg{name}(0, ms.int64)(x.reshape(-1))"], locate, grad=0),
        row(
            f"P.Arg{name}()(x)",
            lambda x: locate(x, -1),
            result="int32",
            grad=0,
            raises={f"P.Arg{name}(0, ms.float32)": TypeError},
        ),
    ]


def spread(name):
    """The rows of 'var' or of 'std'."""
    statistic = getattr(np, name)
    return [
        row([f"ops.{name}(x)", f"x.{name}()", f"mint.{name}(x, correction=0)"], statistic),
        row(
            [
                *spelled(f"ops.{name} .{name}", "x, 1, 1, True"),
                *spelled(f"mint.{name} .{name}", "x, dim=1, keepdim=True"),
            ],
            lambda x: statistic(x, 1, ddof=1, keepdims=True),
        ),
        row(
            [f"ops.{name}_mean(x, (0, 2), 1)", f"mint.{name}_mean(x, (0, 2))"],
            lambda x: (statistic(x, (0, 2), ddof=1), x.mean((0, 2))),
        ),
    ]


def lower_median(x, axis):
    index = np.argsort(x, axis).take([(x.shape[axis] - 1) // 2], axis)
    return np.take_along_axis(x, index, axis).squeeze(axis), index.squeeze(axis)


def distances(x, y, p):
    return np.linalg.norm(x[..., None, :] - y[..., None, :, :], p, -1)


def length(x, axis):
    return np.linalg.norm(x, axis=axis, keepdims=True)


ROWS = [
    row(
        [
            "P.ReduceSum()(x, (0, -1))",
            "P.ReduceSum()(x, Tensor([0, 2]))",
            "ops.reduce_sum(x, [2, 0])",
        ],
        lambda x: x.sum((0, 2), x.dtype),
        dtypes=NUMBERS,
        empty=True,
        raises={
            "P.ReduceSum()(x, 3)": ValueError,
            "P.ReduceSum()(x, 1.0)": TypeError,
            "P.ReduceSum(1)": TypeError,
        },
    ),
    row(
        ["P.ReduceSum()(x)", "P.ReduceSum()(x, None)", *everywhere("sum")],
        np.sum,
        x=In((4, 5), 0, 2),
    ),
    row("P.ReduceSum(skip_mode=True)(x, ())", lambda x: x),
    row("x.sum_to_size(1, 5)", lambda x: x.sum((0, 1))[None], dtypes=("int8", "bool")),
    row(
        [
            *everywhere("sum", "", "x, 1, True"),
            "x.sum(axis=1, keepdims=True)",
            "x.sum(dim=1, keepdim=True)",
            "x.sum_to_size(4, 1, 5)",
        ],
        lambda x: x.sum(1, keepdims=True),
        dtypes=(*SIGNED, "bool"),
    ),
    row(
        ["x.sum(0, ms.float64, initial=2)", "ops.sum(x, 0, dtype=ms.float64) + 2"],
        lambda x: x.sum(0) + 2,
        result="float64",
    ),
    row(
        [
            *everywhere("mean", "", "x, 1, True"),
            "P.ReduceMean(True)(x, 1)",
            "x.mean(dim=1, keepdim=True)",
            "ops.reduce_mean(x, 1)[:, None]",
        ],
        lambda x: x.mean(1, keepdims=True),
    ),
    row(spelled("mint.mean .mean", "x, dtype=ms.float32"), np.mean, x=[1, 2], dtypes=("int32",)),
    row(
        [*everywhere("prod", "ReduceProd", "x, 1"), "x.prod(dim=1)"],
        lambda x: x.prod(1),
        dtypes=SIGNED,
        empty=True,
    ),
    row(
        [*everywhere("all", "ReduceAll", "x, 1"), "x.all(dim=1)"],
        lambda x: x.all(1),
        dtypes=("bool", "int32"),
        empty=True,
    ),
    row(
        [*everywhere("any", "ReduceAny", "x, 1"), "x.any(dim=1)"],
        lambda x: x.any(1),
        dtypes=("bool", "int32"),
        empty=True,
    ),
    row(
        spelled("ops.count_nonzero .count_nonzero", "x, 1"),
        lambda x: np.count_nonzero(x, 1),
        dtypes=("int8", "bool"),
        result="int32",
    ),
    row(
        ["mint.count_nonzero(x, 1)", "P.CountNonZero(1)(x)"],
        lambda x: np.count_nonzero(x, 1),
        x=[[0, NAN, 0.5]],
        grad=0,
    ),
    row([*everywhere("nansum", "", "x, 1"), "x.nansum(dim=1)"], lambda x: np.nansum(x, 1), x=GAPS),
    row(
        spelled("ops.nanmean .nanmean", "x, 1, True"),
        lambda x: np.nanmean(x, 1, keepdims=True),
        x=GAPS,
    ),
    row(
        ["x.sum(1, True, dtype=ms.float64)", "x.sum(1, ms.float64, True)"],
        lambda x: x.sum(1, np.float64, keepdims=True),
        result="float64",
        raises={"x.sum(1, ms.float64, dtype=ms.float64)": TypeError, "x.sum(1, 2)": TypeError},
    ),
    row(
        "ops.std(x, 1, keep_dims=True)",
        lambda x: (x.std(1, ddof=1, keepdims=True), x.mean(1, keepdims=True)),
    ),
    row("ops.median(x, axis=2, keep_dims=True)[0]", lambda x: np.median(x, 2, keepdims=True)),
    row("ops.argmax(x, axis=1, keepdims=True)", lambda x: x.argmax(1, keepdims=True), grad=0),
    row(everywhere("logsumexp", "", "x, 1"), lambda x: np.log(np.exp(x).sum(1)), empty=True),
    row(
        ["ops.logsumexp(x, 1, True)", "ops.logsumexp(x, axis=1, keep_dims=True)"],
        lambda x: np.logaddexp(x[:, :1], x[:, 1:]),
        x=[[1000, 1000], [-INF, -INF], [INF, 0], [NAN, 0]],
        grad=0,
    ),
    *extremes("max"),
    *extremes("min"),
    row(spelled("ops.aminmax .aminmax", "x, axis=1"), lambda x: (x.min(1), x.max(1))),
    row("x.ptp(1)", lambda x: np.ptp(x, 1)),
    *spread("var"),
    *spread("std"),
    row("P.ReduceStd(1)(x)", lambda x: (x.std(1, ddof=1), x.mean(1))),
    row(
        "ms.grad(ops.std)(x), ms.grad(ops.norm)(x * 0)", lambda x: (0 * x, 0 * x), x=[2, 2], grad=0
    ),
    row(
        spelled("ops.cov .cov", "x, fweights=f, aweights=a"),
        lambda x, f, a: np.cov(x, fweights=f, aweights=a),
        x=(3, 4),
        f=np.array([1, 2, 3, 1]),
        a=In((4,), 0.5, 1),
    ),
    row("ops.cov(x, correction=0)", np.var, x=(6,)),
    row(
        [*everywhere("median", "", "x, 0"), "P.Median()(x)"],
        lambda x: lower_median(x, 0),
        dtypes=FLOATS[:2],
        raises={"x[:0].median(0)": ValueError},
    ),
    row(
        ["mint.median(x)", "P.Median(True)(x)[0]"],
        lambda x: np.sort(x, None)[9],
        x=(4, 5),
        dtypes=NUMBERS,
    ),
    row("x.median()", lambda x: (np.array([NAN, 5, NAN]), np.array([1, 2, 0])), x=GAPS, grad=0),
    row(
        spelled("ops.nanmedian .nanmedian"),
        lambda x: (np.array([2.0, 5, 8]), np.array([3, 2, 3])),
        x=GAPS,
    ),
    row(
        [*spelled("ops.quantile .quantile", "x, q, 1, True"), "P.Quantile(1, True)(x, q)"],
        lambda x, q: np.quantile(x, q, 1, keepdims=True),
        q=np.array([0, 0.3, 1]),
        raises={"ops.quantile(x, 2.0)": ValueError},
    ),
    row(
        "ops.quantile(x, 0.3), x.quantile(0.3, 1)",
        lambda x: (np.quantile(x, 0.3), np.quantile(x, 0.3, 1)),
        x=GAPS,
        grad=0,
    ),
    row(
        spelled("ops.nanquantile .nanquantile", "x, 0.3, 1"),
        lambda x: np.nanquantile(x, 0.3, 1),
        x=GAPS,
        grad=0,
    ),
    row(
        spelled("ops.bincount .bincount", "x, None, 7"),
        lambda x: np.bincount(x, minlength=7),
        x=In((N,), 0, 5),
        dtypes=("int32", "uint8"),
        result="float32",
        empty=True,
        raises={"ops.bincount(-1 - x)": ValueError, "ops.bincount(x * 0.5)": TypeError},
    ),
    row("mint.bincount(x)", np.bincount, x=In((20,), 0, 5), dtypes=("int64",)),
    row(
        ["ops.bincount(i, x)[:3]", "P.Bincount()(i, Tensor(3).int(), x)"],
        lambda x, i: np.bincount(i, x)[:3],
        x=(4,),
        i=Values([2, 0, 5, 2], "int32"),
        dtypes=FLOATS[:2],
    ),
    row(
        [*everywhere("histc", "", "x, 4, -1.0, 1.0"), "P.Histogram(4, -1.0, 1.0)(x)"],
        lambda x: np.histogram(x, 4, (-1, 1))[0].astype(x.dtype),
        dtypes=(*FLOATS[:2], "int32"),
        grad=0,
        empty=True,
        raises={"ops.histc(x, 4, 1, 0)": ValueError},
    ),
    row(
        "ops.histc(x, 3)",
        lambda x: np.histogram(x, 3)[0],
        dtypes=("float16",),
        result="float32",
        grad=0,
    ),
    row(
        "P.HistogramFixedWidth(4)(x, Tensor([-1.0, 1.0]))",
        lambda x: np.histogram(x.clip(-1, 1), 4, (-1, 1))[0],
        result="int32",
        grad=0,
    ),
    *(
        row(
            spelled(
                "ops.vector_norm mint.linalg.vector_norm ops.norm .norm mint.norm",
                f"x, {order}, 1, True",
            ),
            lambda x, order=order: np.linalg.norm(x, order, 1, True),
            x=(4, 5),
        )
        for order in (0, 0.5, 1, 2, 3, -1.5)
    ),
    row(
        "ops.vector_norm(x, np.inf), ops.vector_norm(x, -np.inf)",
        lambda x: (abs(x).max(), abs(x).min()),
    ),
    row(
        [*everywhere("norm"), "mint.linalg.norm(x)", "ops.dist(x, 0)"],
        np.linalg.norm,
        x=In((4, N, 5), 200, 300),
        empty=True,
    ),
    row(
        ["P.LpNorm(1)(x)", "P.EuclideanNorm()(x, Tensor([1]))"], lambda x: np.linalg.norm(x, axis=1)
    ),
    row(
        "P.L2Normalize(1, 2.0)(x)",
        lambda x: x / np.maximum(length(x, 1), 2**0.5),
        raises={"P.L2Normalize()(x > 0)": TypeError},
    ),
    row(
        "G.L2NormalizeGrad(1)(x, P.L2Normalize(1)(x), g)",
        lambda x, g: g / length(x, 1) - x * (x * g).sum(1, keepdims=True) / length(x, 1) ** 3,
        g=BLOCK,
    ),
    row("P.L2Loss()(x)", lambda x: (x**2).sum() / 2),
    row("P.SquareSumAll()(x, y)", lambda x, y: ((x**2).sum(), (y**2).sum()), y=BLOCK),
    row(
        ["ops.cdist(x, y, 3.0)", "mint.cdist(x, y, 3.0)", "P.Cdist(3.0)(x, y)"],
        lambda x, y: distances(x, y, 3),
        y=(2, 5),
        empty=True,
        raises={"ops.cdist(x, y[:, :1])": ValueError},
    ),
    row(
        "ops.cdist(x, y)",
        lambda x, y: distances(x, y, 2),
        x=(20, 64),
        y=(4000, 64),
        dtypes=("float32",),
        grad=0,
    ),
    row(spelled("ops.pdist Pdist"), lambda x: distances(x, x, 2)[np.triu_indices(4, 1)], x=(4, 3)),
    row(
        "ops.cosine_similarity(x, y)",
        lambda x, y: (x / length(x, 1) * y / length(y, 1)).sum(1),
        x=(4, 5),
        y=(1, 5),
    ),
    Op(
        ["P.ConfusionMatrix(3)(i, j)", "P.ConfusionMatrix(3)(i, j, ops.ones(4))"],
        lambda i, j: np.int32([[0, 1, 0], [0, 0, 2], [0, 0, 1]]),
        i=np.int32([0, 1, 2, 1]),
        j=np.int32([1, 2, 2, 2]),
        raises={"P.ConfusionMatrix(2)(i, j)": IndexError},
    ),
]
