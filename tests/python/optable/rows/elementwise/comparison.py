import numpy as np

from optable import ALL, FLOATS, NUMBERS, In, N, Op, everywhere, spelled

NAN, INF = np.nan, np.inf
SPECIAL = [0, -1.5, NAN, INF, -INF]
MASK = In((N, 1), dtype="bool")


def predicate(spellings, reference, **inputs):
    inputs = inputs or {"x": [[0], [1], [2]], "y": [0, 1, 2], "dtypes": ALL}
    return Op(spellings, reference, grad=0, **inputs)


def ordering(name, short, primitive):
    calls = everywhere(name, primitive, "x, y", f"ops.tensor_{short}")
    return predicate(calls + everywhere(short, "", "x, y"), getattr(np, name))


def jointly_clipped(limit, margin=0):
    def reference(*arrays):
        norm = np.sqrt(sum(np.sum(x**2) for x in arrays))
        return [x * min(1, limit / (norm + margin)) for x in arrays]

    return reference


def lengths(x, axis):
    return np.sqrt((x**2).sum(axis, keepdims=True))


ROWS = [
    predicate(everywhere("eq", "Equal", "x, y", "ops.equal .equal"), np.equal),
    predicate(
        everywhere("ne", "NotEqual", "x, y") + everywhere("not_equal", "", "x, y"), np.not_equal
    ),
    ordering("less", "lt", "Less"),
    ordering("less_equal", "le", "LessEqual"),
    ordering("greater", "gt", "Greater"),
    ordering("greater_equal", "ge", "GreaterEqual"),
    predicate(
        [*everywhere("logical_and", "LogicalAnd", "x, y"), "x.logical_and(y=y)"], np.logical_and
    ),
    predicate([*everywhere("logical_or", "LogicalOr", "x, y"), "x.logical_or(y=y)"], np.logical_or),
    predicate(everywhere("logical_xor", "LogicalXor", "x, y"), np.logical_xor),
    predicate(everywhere("logical_not", "LogicalNot"), np.logical_not, x=SPECIAL),
    predicate(everywhere("isnan", "IsNan"), np.isnan, x=SPECIAL),
    predicate(everywhere("isinf", "IsInf"), np.isinf, x=SPECIAL),
    predicate(everywhere("isfinite", "IsFinite"), np.isfinite, x=SPECIAL),
    predicate("ops.isfinite(x)", np.isfinite, x=(N,), dtypes=ALL, large=False),
    predicate(everywhere("isneginf"), np.isneginf, x=SPECIAL),
    predicate(spelled("ops.isposinf .isposinf"), np.isposinf, x=SPECIAL),
    predicate(spelled("ops.isreal .isreal"), np.isreal, x=SPECIAL),
    predicate(
        "ops.is_nonzero(x[1]), ops.is_nonzero(x[0])",
        lambda x: (True, False),
        x=SPECIAL,
        raises={"ops.is_nonzero(x)": ValueError},
    ),
    predicate(
        "mint.equal(x, x), mint.equal(x, -x), mint.equal(x, x[None])",
        lambda x: (True, False, False),
        x=(3,),
    ),
    predicate(
        [
            *everywhere("isclose", "", "x, y, 0.25, 0.5, True"),
            "x.isclose(x2=y, rtol=0.25, atol=0.5, equal_nan=True)",
            "P.IsClose(0.25, 0.5, True)(x, y)",
        ],
        lambda x, y: np.isclose(x, y, 0.25, 0.5, True),
        x=[[v] for v in (*SPECIAL, 8, 11)],
        y=[*SPECIAL, 8, 11],
    ),
    predicate(
        "ops.isclose(x, x + 1, 0, 0)", lambda x: np.array([False]), x=[2**24], dtypes=("int32",)
    ),
    predicate("mint.allclose(x, x + 1e-9), x.allclose(x + 1)", lambda x: (True, False), x=(3,)),
    predicate(
        [
            *spelled("ops.approximate_equal .approximate_equal", "x, y, 1.0"),
            "P.ApproximateEqual(1.0)(x, y)",
        ],
        lambda x, y: abs(x - y) < 1,
        x=[0, 0.5, 1, NAN],
        y=[0],
    ),
    predicate(
        "P.EqualCount()(x, y)",
        lambda x, y: np.array([2], x.dtype),
        x=[1, 2, 3],
        y=[1, 0, 3],
        dtypes=NUMBERS,
    ),
    predicate(
        spelled("ops.heaviside .heaviside Heaviside", "x, y"), np.heaviside, x=[-2, 0, 3], y=[0.5]
    ),
    predicate(
        [*everywhere("nan_to_num", "", "x, 1.0, 2.0, 3.0"), "P.NanToNum(1.0, 2.0, 3.0)(x)"],
        lambda x: np.array([0, -1.5, 1, 2, 3]),
        x=SPECIAL,
    ),
    predicate(
        "ops.nan_to_num(x)",
        lambda x: np.array([0, -1.5, 0, 65504, -65504]),
        x=SPECIAL,
        dtypes=("float16",),
    ),
    predicate(
        "P.FloatStatus()(x), P.FloatStatus()(x[:2])",
        lambda x: ([1.0], [0.0]),
        x=SPECIAL,
        result="float32",
    ),
    predicate(
        "P.AllFinite()([x[:2], x[3:]]), P.AllFinite()([x[:2]])", lambda x: (True, False), x=SPECIAL
    ),
    Op(
        "P.CheckNumerics()(x)",
        lambda x: x,
        x=(3,),
        raises={"P.CheckNumerics()(x / 0)": RuntimeError},
    ),
    predicate(spelled("ops.eps Eps"), lambda x: np.full(3, 2.0**-23), x=(3,), dtypes=("float32",)),
    Op(
        [
            *spelled("ops.where mint.where ops.select Select", "m, x, y"),
            "x.where(m, y)",
            "x.where(m, other=y)",
        ],
        np.where,
        m=MASK,
        x=(N, 5),
        y=(5,),
        dtypes=ALL,
        large=False,
        raises={"ops.where(x, x, y)": TypeError},
    ),
    predicate("mint.where(x)", np.where, x=(4, 3), dtypes=("bool",)),
    Op(
        [
            *everywhere("clamp", "", "x, 0, 1", ".clamp_ ops.clamp_ ops.clip_by_value"),
            *everywhere("clip", "", "x, Tensor(0), Tensor(1)"),
            "x.clip(xmin=0, xmax=1)",
        ],
        lambda x: np.clip(x, 0, 1),
        x=In((N, 5), -1, 3),
        dtypes=NUMBERS,
        large=False,
        raises={"ops.clamp(x)": ValueError, "ops.clip_by_value(1, 0, 1)": TypeError},
    ),
    Op(
        "x.clamp(min=y), x.clamp(max=y)",
        lambda x, y: (np.maximum(x, y), np.minimum(x, y)),
        x=(N, 5),
        y=(5,),
        dtypes=NUMBERS,
        large=False,
    ),
    Op(
        "ops.clip_by_value([x, y], Tensor(0.0), Tensor(1.0))",
        lambda x, y: (x.clip(0, 1), y.clip(0, 1)),
        x=(4,),
        y=(2, 3),
        dtypes=NUMBERS,
    ),
    Op(
        "ops.clip_by_global_norm((x, y), 0.5)",
        jointly_clipped(0.5),
        x=(N, 5),
        y=(4,),
        large=False,
        raises={"ops.clip_by_global_norm(x, -1)": ValueError},
    ),
    Op("ops.clip_by_global_norm(x, 1000)", jointly_clipped(1000), x=[300, 400]),
    Op(
        "ops.clip_by_norm([x, y], 0.5)",
        jointly_clipped(0.5, 1e-6),
        x=(2, 5),
        y=(4,),
        raises={"ops.clip_by_norm(x / 0, 1, 2, True)": RuntimeError},
    ),
    Op(
        "inner.ClipByNorm(1)(x, 1.5)",
        lambda x: x * 1.5 / np.maximum(lengths(x, 1), 1.5),
        x=(9, 2),
        dtypes=FLOATS[:2],
    ),
    Op(
        [*spelled("ops.renorm .renorm", "x, 2, 1, 2.0"), "P.Renorm(2, 1, 2.0)(x)"],
        lambda x: x * np.where(lengths(x, (0, 2)) > 2, 2 / (lengths(x, (0, 2)) + 1e-7), 1),
        x=(2, 9, 2),
    ),
]
